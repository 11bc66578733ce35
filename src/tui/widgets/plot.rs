//! The axes of a chart over time, and what can be drawn within them.
//!
//! ```text
//!       4 kB┤      ⡇⠉⠉┊     values: `LABEL_COLUMNS` of labels, then the axis
//!       2 kB┤⡆⠒⠒⠒⠃    ┊     `Plot::area` is what lies inside the axes
//!           └┬────────▲──   the time axis, with the cursor
//!            0              its labels
//! ```

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use crate::base::amount::Unit;
use crate::base::units::TimeDelta;
use crate::render::text::diagram::canvas::{Canvas, Scale, block_bar};
use crate::render::text::diagram::{short_legend, ticks};
use crate::tui::keys::Action;
use crate::tui::screen::{Cut, Screen, cells, span, width};
use crate::tui::theme::{ACCENT, AMBER, BAD, BOLD, DIM, GOOD, PLAIN, VIOLET};
use crate::view::{Hue, Viewport};

/// The width of the labels of values. It is the same for every chart, so that stacked ones share their time axis.
const LABEL_COLUMNS: u16 = 11;
/// The columns that a label of the time axis needs, with the space around it.
const TIME_LABEL_COLUMNS: u16 = 10;

/// The UI's style for a hue of a chart.
fn hue_style(hue: Hue) -> Style {
    match hue {
        Hue::Blue | Hue::Teal => ACCENT,
        Hue::Orange => AMBER,
        Hue::Green => GOOD,
        Hue::Purple => VIOLET,
        Hue::Grey => DIM,
        Hue::Red => BAD,
    }
}

/// A pair of axes that are on the screen.
pub(crate) struct Plot {
    /// What lies inside the axes.
    area: Rect,
    scale: Scale,
}

impl Plot {
    /// The columns inside the axes of a chart that is given `area`.
    pub(crate) fn columns_in(area: Rect) -> u16 {
        // One column is the axis, and one is a margin at the right.
        area.width.saturating_sub(LABEL_COLUMNS + 2).max(1)
    }

    /// Draws the axes for `values` in `unit` over the times `during`. A click on a column picks it in `pane`.
    pub(crate) fn new(
        screen: &mut Screen,
        mut area: Rect,
        pane: usize,
        during: Range<TimeDelta>,
        values: Range<f64>,
        unit: Unit,
    ) -> Plot {
        screen.on_click(area, Action::Pane(pane));
        let time_labels = area.cut_bottom(1);
        let mut time_axis = area.cut_bottom(1);
        let value_labels = area.cut_left(LABEL_COLUMNS);
        let value_axis = area.cut_left(1);
        area.cut_right(1);
        let scale = Scale {
            x: during.start.as_millis()..during.end.as_millis(),
            y: if values.is_empty() { values.start..values.start + 1.0 } else { values },
            columns: area.width,
            rows: area.height,
        };
        let plot = Plot { area, scale };
        if area.is_empty() {
            return plot;
        }
        time_axis.cut_left(LABEL_COLUMNS);
        screen.fill(time_axis.cut_left(1), DIM, '└');
        plot.draw_value_axis(screen, value_axis, value_labels, unit);
        plot.draw_time_axis(screen, time_axis.cut_left(area.width), time_labels);
        for (index, column) in area.columns().enumerate() {
            screen.on_click(column, Action::Pick(pane, index));
        }
        plot
    }

    fn draw_value_axis(&self, screen: &mut Screen, axis: Rect, labels: Rect, unit: Unit) {
        screen.fill(axis, DIM, '│');
        let most_ticks = (self.area.height * 2 / 3).clamp(2, 10);
        for tick in ticks(unit, &self.scale.y, most_ticks) {
            let Some(row) = self.scale.row(tick.value) else { continue };
            let mut label = Rect { y: self.area.y + row, height: 1, ..labels };
            // In a low chart two ticks can share a row.
            screen.clear(label);
            screen.write_right(&mut label, &[span(DIM, tick.label)]);
            screen.put(axis.x, label.y, DIM, '┤');
        }
    }

    fn draw_time_axis(&self, screen: &mut Screen, axis: Rect, mut labels: Rect) {
        screen.fill(axis, DIM, '─');
        for tick in ticks(Unit::Time, &self.scale.x, self.area.width / TIME_LABEL_COLUMNS) {
            let x = self.area.x + self.scale.column(tick.value);
            let width = cells(tick.label.width());
            let label_x = x.saturating_sub(width / 2).min(labels.right().saturating_sub(width));
            // `labels` is what earlier labels have left of the row, and this one must not touch them.
            if label_x > labels.x {
                screen.put(x, axis.y, DIM, '┬');
                labels.cut_left(label_x - labels.x);
                screen.write_left(&mut labels, &[span(DIM, tick.label)]);
            }
        }
    }

    /// Draws the series of `viewport`, whose ranges must be those of the axes.
    pub(crate) fn series(&self, screen: &mut Screen, viewport: &Viewport) {
        let canvas = Canvas::draw(viewport, self.area.width, self.area.height);
        for row in 0..self.area.height {
            for column in 0..self.area.width {
                let Some(glyph) = canvas.glyph(column, row) else { continue };
                let style = if glyph.is_mark { hue_style(glyph.hue).bold() } else { hue_style(glyph.hue) };
                screen.put(self.area.x + column, self.area.y + row, style, glyph.symbol);
            }
        }
    }

    /// Draws a bar from zero for each of `values`, one to a column.
    pub(crate) fn bars(&self, screen: &mut Screen, values: impl Iterator<Item = f64>, style: Style) {
        for (column, value) in self.area.columns().zip(values) {
            Plot::column_bar(screen, column, value / self.scale.y.end, style);
        }
    }

    /// Fills `share` of the height of `area`. It stays empty only for zero.
    pub(crate) fn column_bar(screen: &mut Screen, area: Rect, share: f64, style: Style) {
        for (row, symbol) in area.rows().rev().zip(block_bar(share, area.height)) {
            screen.fill(row, style, symbol);
        }
    }

    /// Puts `symbol` over what is drawn at `time` and `value`, or on the time axis if there is no value.
    pub(crate) fn sign(
        &self,
        screen: &mut Screen,
        time: TimeDelta,
        value: Option<f64>,
        style: Style,
        symbol: char,
    ) {
        let row = value.map_or(Some(self.area.height), |value| self.scale.row(value));
        if let Some(row) = row
            && !self.area.is_empty()
        {
            screen.put(self.screen_x(time), self.area.y + row, style, symbol);
        }
    }

    /// Draws the cursor at `time`: a dotted line behind the data, and a pointer on the time axis.
    pub(crate) fn cursor(&self, screen: &mut Screen, time: TimeDelta) {
        let x = self.screen_x(time);
        for y in self.area.top()..self.area.bottom() {
            if screen.is_blank(x, y) {
                screen.put(x, y, DIM, '┊');
            }
        }
        self.sign(screen, time, None, BOLD, '▲');
    }

    fn screen_x(&self, time: TimeDelta) -> u16 {
        self.area.x + self.scale.column(time.as_millis())
    }
}

/// Draws the legend at the right of `row`, if all of it fits.
pub(crate) fn draw_legend(screen: &mut Screen, mut row: Rect, viewport: &Viewport) {
    let entries = short_legend(viewport);
    if entries.is_empty() {
        return;
    }
    let mut legend = vec![span(PLAIN, " ")];
    for (hue, text) in entries {
        legend.push(span(hue.map_or(DIM, hue_style), text));
    }
    if width(&legend) <= row.width {
        screen.write_right(&mut row, &legend);
    }
}
