//! The requests, failures and latency of one service or endpoint over time, with a cursor on one step.

use ratatui::layout::Rect;

use super::CHARTS;
use crate::base::text::{count, duration};
use crate::base::units::{Period, TimeDelta};
use crate::report::{RequestSeries, RequestStep};
use crate::tui::keys::Action;
use crate::tui::screen::{Cut, Screen, span};
use crate::tui::theme::{ACCENT, AMBER, BAD, BOLD, DIM, VIOLET};
use crate::tui::widgets::Strip;

const STRIP_COUNT: u16 = 4;
/// The rows that the charts need at least: one for each strip, and the axis.
pub(super) const LEAST_ROWS: u16 = STRIP_COUNT + 1;

/// The cursor of the charts.
#[derive(Default)]
pub(super) struct Charts {
    /// Counted from the capture's first frame. `None` stays on the last step, however many are added.
    cursor: Option<TimeDelta>,
}

impl Charts {
    /// The index of the step that the cursor is on, and how many steps there are.
    fn place(&self, series: &RequestSeries) -> (usize, usize) {
        let steps_until =
            |time: TimeDelta| ((time - series.period.start) / series.interval.0).0.max(0) as usize;
        let count = steps_until(series.period.end);
        (self.cursor.map_or(count, steps_until).min(count.saturating_sub(1)), count)
    }

    /// The time of the step that the cursor is on.
    pub(super) fn period_at_cursor(&self, series: &RequestSeries) -> Period {
        let (step, _) = self.place(series);
        Period::lasting(series.period.start + series.interval * step as i64, series.interval)
    }

    /// Moves the cursor right by `steps`, or left if that is negative.
    pub(super) fn move_by(&mut self, steps: isize, series: &RequestSeries) {
        let (step, _) = self.place(series);
        self.move_to(step.saturating_add_signed(steps), series);
    }

    pub(super) fn move_to(&mut self, step: usize, series: &RequestSeries) {
        let (_, count) = self.place(series);
        self.cursor = (step + 1 < count).then(|| series.period.start + series.interval * step as i64);
    }

    pub(super) fn draw(&self, screen: &mut Screen, mut area: Rect, series: &RequestSeries) {
        let steps = series.every_step();
        let (at, _) = self.place(series);
        let strip = |name, style, show, value_of: &dyn Fn(&RequestStep) -> Option<f64>| {
            let values: Vec<_> = steps.iter().map(value_of).collect();
            Strip { name, current: values.get(at).copied().flatten(), values, show, style }
        };
        let as_count: fn(f64) -> String = |requests| count(requests as u64);
        let as_time: fn(f64) -> String = |secs| duration(TimeDelta::from_secs_f64(secs));
        let strips = [
            strip("Requests", ACCENT, as_count, &|step| Some(step.count as f64)),
            strip("Failed", BAD, as_count, &|step| Some(step.failed as f64)),
            strip("Median", VIOLET, as_time, &|step| step.p50.map(TimeDelta::as_secs)),
            strip("95%", AMBER, as_time, &|step| step.p95.map(TimeDelta::as_secs)),
        ];

        let bars = Strip::bars_area(area, steps.len());
        let rows_each = area.height.saturating_sub(1) / STRIP_COUNT;
        for strip in strips {
            strip.draw(screen, area.cut_top(rows_each));
        }
        let mut after = area.cut_top(1);
        let axis_row = after;
        let mut before = after.cut_left(bars.x.saturating_sub(after.x));
        screen.write_right(&mut before, &[span(DIM, format!("{} ", duration(series.period.start)))]);
        screen.fill(after.cut_left(bars.width), DIM, '─');
        screen.text(after, DIM, &format!(" {}", duration(series.period.end)));
        for step in 0..steps.len() {
            let Some(bar) = Strip::bar(bars, step, steps.len()) else { continue };
            screen.on_click(bar, Action::Pick(CHARTS, step));
            if step == at && !axis_row.is_empty() {
                screen.put(bar.x, axis_row.y, BOLD, '▲');
            }
        }
    }
}
