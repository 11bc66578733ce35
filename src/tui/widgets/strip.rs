//! A low bar chart over time without axes of its own, so that several can stand above one another.
//!
//! ```text
//!  Failed       12/s          ▂▇█▇▃    to 40/s
//! ```

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::Plot;
use crate::tui::screen::{Cut, Screen, span};
use crate::tui::theme::{DIM, PLAIN};
use crate::view::or_unknown;

/// The room for a strip's name and its figure.
const LABEL_COLUMNS: u16 = 19;
/// The room for the figure of its highest bar.
const PEAK_COLUMNS: u16 = 16;

/// One figure over time.
pub(crate) struct Strip {
    pub name: &'static str,
    /// Its value in each step, or `None` where that is unknown.
    pub values: Vec<Option<f64>>,
    /// The value that is written beside its name.
    pub current: Option<f64>,
    pub show: fn(f64) -> String,
    pub style: Style,
}

impl Strip {
    /// The part of `area` in which `steps` bars of equal width are drawn. With too little room it holds only the last.
    pub(crate) fn bars_area(mut area: Rect, steps: usize) -> Rect {
        area.cut_left(LABEL_COLUMNS + 1);
        let steps = u16::try_from(steps).unwrap_or(u16::MAX).max(1);
        let bar_width = (area.width.saturating_sub(PEAK_COLUMNS) / steps).max(1);
        area.cut_left(bar_width.saturating_mul(steps))
    }

    /// The columns of the bar of `step` among `steps`, in the area that [`Strip::bars_area`] gave.
    pub(crate) fn bar(bars: Rect, step: usize, steps: usize) -> Option<Rect> {
        let width = (usize::from(bars.width) / steps.max(1)).max(1);
        let x = usize::from(bars.width).checked_sub(steps.checked_sub(step)? * width)?;
        Some(Rect { x: bars.x + x as u16, width: width as u16, ..bars })
    }

    /// Draws it in `area`, on a scale from zero to its highest bar.
    pub(crate) fn draw(&self, screen: &mut Screen, area: Rect) {
        let bars = Strip::bars_area(area, self.values.len());
        let mut baseline = { area }.cut_bottom(1);
        let mut label = baseline.cut_left(LABEL_COLUMNS);
        label.cut_left(1);
        screen.write_right(&mut label, &[span(PLAIN.bold(), or_unknown(self.current, self.show))]);
        screen.text(label, DIM, self.name);

        let peak = self.values.iter().flatten().copied().fold(0.0, f64::max);
        for (step, value) in self.values.iter().enumerate() {
            let Some(mut bar) = Strip::bar(bars, step, self.values.len()) else { continue };
            match value {
                Some(value) if *value > 0.0 => Plot::column_bar(screen, bar, value / peak, self.style),
                // A figure that is zero is told from one that is unknown.
                Some(_) => screen.fill(bar.cut_bottom(1), DIM, '·'),
                None => {}
            }
        }

        baseline.cut_left(bars.right().saturating_sub(baseline.x) + 1);
        let peak_text = format!("to {}", (self.show)(peak));
        if peak > 0.0 && peak_text.chars().count() <= baseline.width.into() {
            screen.text(baseline, DIM, &peak_text);
        }
    }
}
