//! Waterfalls, shares and stacked bars in one form: rows of stripes on one axis. A picture and the web page both draw
//! them from this.

use crate::base::amount::Unit;
use crate::base::text::{duration, percent};
use crate::view::{Bar, Hue, Share, StackedBars, Waterfall, default_axis_title};

/// Rows of horizontal bars on one scale.
pub(super) struct BarRows {
    /// Empty if the heading above the diagram says enough.
    pub title: String,
    pub rows: Vec<BarRow>,
    pub unit: Unit,
    /// The value at which the longest row ends. It is above zero.
    pub end: f64,
    pub axis_title: String,
    /// What each hue stands for. It is empty if there is only one.
    pub legend: Vec<(Hue, String)>,
}

/// A label, some figures and a bar.
pub(super) struct BarRow {
    pub label: String,
    /// What stands between the label and the bar.
    pub figures: Vec<String>,
    pub stripes: Vec<Stripe>,
}

/// One coloured part of a row's bar, in the unit of the axis.
pub(super) struct Stripe {
    pub start: f64,
    pub length: f64,
    pub hue: Hue,
    /// What to say of it besides the row's figures, where there is room.
    pub detail: String,
}

impl BarRows {
    /// A row for each phase, with the longest in another colour, and one for the total.
    pub(super) fn of_waterfall(waterfall: &Waterfall) -> BarRows {
        let mut rows = Vec::new();
        for bar in waterfall.bars() {
            let stripe = Stripe {
                start: bar.start.as_millis(),
                length: bar.duration.as_millis(),
                hue: if waterfall.is_longest(bar) { Hue::Orange } else { Hue::Blue },
                detail: format!("from {}", duration(bar.start)),
            };
            let figures = vec![duration(bar.duration), percent(waterfall.share(bar.duration))];
            rows.push(BarRow { label: bar.phase.label().to_owned(), figures, stripes: vec![stripe] });
        }
        let figures = vec![duration(waterfall.total()), String::new()];
        rows.push(BarRow { label: "Total".to_owned(), figures, stripes: Vec::new() });
        let mut legend = vec![(Hue::Orange, "The longest phase".to_owned())];
        if waterfall.bars().iter().any(|bar| !waterfall.is_longest(bar)) {
            legend.push((Hue::Blue, "Other phases".to_owned()));
        }
        let end = waterfall.total().as_millis().max(f64::MIN_POSITIVE);
        BarRows {
            title: String::new(),
            rows,
            unit: Unit::Time,
            end,
            axis_title: "Time since the first phase began".to_owned(),
            legend,
        }
    }

    /// A row for each share, whose bar starts where the last one ended.
    pub(super) fn of_shares(shares: &[Share]) -> BarRows {
        let mut rows = Vec::new();
        let mut start = 0.0;
        for share in shares {
            let stripe = Stripe { start, length: share.share, hue: Hue::Blue, detail: share.name.to_owned() };
            let figures = vec![percent(share.share)];
            rows.push(BarRow { label: share.meaning.to_owned(), figures, stripes: vec![stripe] });
            start += share.share;
        }
        let axis_title = "Share of the whole".to_owned();
        BarRows { title: String::new(), rows, unit: Unit::Percent, end: 1.0, axis_title, legend: Vec::new() }
    }

    /// A row for each bar, with its total.
    pub(super) fn of_stacked(StackedBars { unit, legend, bars }: &StackedBars) -> BarRows {
        let mut rows = Vec::new();
        for bar in bars {
            let mut stripes = Vec::new();
            let mut start = 0.0;
            for (index, part) in bar.parts.iter().enumerate() {
                if let Some(length) = part.filter(|&length| length > 0.0) {
                    stripes.push(Stripe { start, length, hue: Hue::nth(index), detail: unit.show(*part) });
                    start += length;
                }
            }
            rows.push(BarRow { label: bar.label.clone(), figures: vec![unit.show(bar.total())], stripes });
        }
        // The name of a lone part is what the bars measure.
        let (title, legend) = match &legend[..] {
            [only] => (only.clone(), Vec::new()),
            names => (String::new(), (0..).map(Hue::nth).zip(names.iter().cloned()).collect()),
        };
        let axis_title = if title.is_empty() { default_axis_title(*unit).to_owned() } else { title.clone() };
        BarRows { title, rows, unit: *unit, end: Bar::largest_total(bars), axis_title, legend }
    }
}
