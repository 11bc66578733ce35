//! A flow's charts over time. They share a cursor and a zoom, and a tall window stacks them.
//!
//! A chart is named by its index in [`FLOW_CHARTS`].

use std::ops::Range;

use ratatui::layout::Rect;

use super::{CHART_PANE, LoadedFlow};
use crate::base::text::rate;
use crate::base::units::{FrameNo, TimeDelta};
use crate::flow::Side;
use crate::trace::TracedFrame;
use crate::trace::charts::FLOW_CHARTS;
use crate::tui::keys::{Action, Motion};
use crate::tui::screen::{Cut, Screen, span};
use crate::tui::theme::{self, BOLD, DIM};
use crate::tui::widgets::{Plot, Zoom, draw_legend};
use crate::view::{Point, Viewport};

/// The rows that each chart under the first needs. The first gets twice as many.
const STACKED_ROWS: u16 = 9;
/// The columns by which PgUp and PgDn move the cursor.
const PAGE_COLUMNS: i64 = 10;

/// What the charts of a flow share.
#[derive(Default)]
pub(crate) struct ChartPane {
    zoom: Zoom,
    /// Whether the charts show the side that sent less.
    shows_other_side: bool,
    /// The columns inside the axes, as last drawn.
    columns: u16,
}

/// The times of a flow's first and last loaded frames.
fn lifetime(flow: &LoadedFlow) -> Range<TimeDelta> {
    match (flow.trace.frames.first(), flow.trace.frames.last()) {
        (Some(first), Some(last)) => first.time..last.time,
        _ => Range::default(),
    }
}

/// The index of the point of `frame`, or else of the next point, or else of the last. `None` if there are none.
fn index_near(points: &[Point], frame: FrameNo) -> Option<usize> {
    let last = points.len().checked_sub(1)?;
    Some(points.partition_point(|point| point.frame < Some(frame)).min(last))
}

impl ChartPane {
    fn sender(&self, flow: &LoadedFlow) -> Side {
        if self.shows_other_side { !flow.main_sender } else { flow.main_sender }
    }

    /// The points of a chart that the cursor stops at.
    fn stops<'a>(&self, flow: &'a LoadedFlow, chart: usize) -> &'a [Point] {
        flow.charts[self.sender(flow)][chart].main_points()
    }

    /// The stop at `frame`, or else the next, or else the last.
    fn stop_near<'a>(&self, flow: &'a LoadedFlow, chart: usize, frame: FrameNo) -> Option<&'a Point> {
        let stops = self.stops(flow, chart);
        stops.get(index_near(stops, frame)?)
    }

    /// The frame that the cursor marks on a chart's page, when the flow's cursor is at `frame`.
    pub(super) fn snapped(&self, flow: &LoadedFlow, chart: usize, frame: FrameNo) -> Option<FrameNo> {
        self.stop_near(flow, chart, frame)?.frame
    }

    /// Handles an action on a chart whose cursor is at `frame`. Gives the frame that the cursor moves to.
    pub(super) fn act(
        &mut self,
        action: Action,
        flow: &LoadedFlow,
        chart: usize,
        frame: FrameNo,
    ) -> Option<FrameNo> {
        if action == Action::Direction {
            self.shows_other_side = !self.shows_other_side;
        }
        let stops = self.stops(flow, chart);
        let current = index_near(stops, frame)?;
        let now = stops[current].time();
        if self.zoom.on_action(action, lifetime(flow), now) {
            return None;
        }

        let during = self.zoom.window(lifetime(flow), now);
        let per_column = (during.end - during.start) / self.columns.max(1).into();
        let first_from = |time: TimeDelta| stops.partition_point(|stop| stop.time() < time);
        // A move goes at least one stop, even where stops are further apart than columns.
        let ahead = |columns: i64| first_from(now + per_column * columns).max(current + 1);
        let behind = |columns: i64| first_from(now - per_column * columns).min(current.saturating_sub(1));
        let target = match action {
            Action::Right => ahead(1),
            Action::Left => behind(1),
            Action::Move(Motion::Down) => current + 1,
            Action::Move(Motion::Up) => current.saturating_sub(1),
            Action::Move(Motion::PageDown) => ahead(PAGE_COLUMNS),
            Action::Move(Motion::PageUp) => behind(PAGE_COLUMNS),
            Action::Move(Motion::First) => 0,
            Action::Move(Motion::Last) => stops.len() - 1,
            Action::Pick(CHART_PANE, column) => {
                let clicked = during.start + per_column * column as i64 + per_column / 2;
                let either_side = (first_from(clicked).saturating_sub(1)..stops.len()).take(2);
                either_side.min_by_key(|&index| (stops[index].time() - clicked).abs())?
            }
            _ => return None,
        };
        stops[target.min(stops.len() - 1)].frame
    }

    /// Draws the page of a chart. The cursor is put on one of that chart's points, and the last row reads it.
    pub(super) fn draw_page(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        flow: &LoadedFlow,
        chart: usize,
        frame: FrameNo,
    ) {
        let cursor = flow.frame_near(self.snapped(flow, chart, frame).unwrap_or(frame));
        let footer = area.cut_bottom(1).padded();
        if let Some(reading) = self.draw_stack(screen, area, flow, chart, cursor) {
            draw_footer(screen, footer, cursor, reading);
        }
    }

    /// Draws the flow's main chart beside another page, whose cursor may be on any frame.
    pub(super) fn draw_beside(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        flow: &LoadedFlow,
        frame: FrameNo,
    ) {
        let cursor = flow.frame_near(frame);
        let footer = area.cut_bottom(1).padded();
        if self.draw_stack(screen, area, flow, flow.main_chart(), cursor).is_some() {
            draw_footer(screen, footer, cursor, cursor.label());
        }
    }

    /// Draws the chart `first`, and under it as many others as there is room for. Gives what the first reads at the
    /// cursor, or `None` if it is empty.
    fn draw_stack(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        flow: &LoadedFlow,
        first: usize,
        cursor: &TracedFrame,
    ) -> Option<String> {
        let during = self.zoom.window(lifetime(flow), cursor.time);
        self.columns = Plot::columns_in(area);

        let mut others: Vec<_> = (0..FLOW_CHARTS.len()).collect();
        others.retain(|&other| other != first && !self.stops(flow, other).is_empty());
        // The charts of TCP's state explain each other, so they get the room first.
        others.sort_by_key(|&other| !FLOW_CHARTS[other].needs_acks);
        others.truncate((area.height.saturating_sub(2 * STACKED_ROWS) / STACKED_ROWS).into());

        let other_rows = area.height / (others.len() as u16 + 2);
        let first_area = area.cut_top(area.height - other_rows * others.len() as u16);
        let reading = self.draw_chart(screen, first_area, flow, first, &during, cursor);
        for other in others {
            self.draw_chart(screen, area.cut_top(other_rows), flow, other, &during, cursor);
        }
        reading
    }

    /// Draws one chart under its heading and legend. Gives what it reads at the cursor, or `None` if it is empty.
    fn draw_chart(
        &self,
        screen: &mut Screen,
        mut area: Rect,
        flow: &LoadedFlow,
        index: usize,
        during: &Range<TimeDelta>,
        cursor: &TracedFrame,
    ) -> Option<String> {
        let kind = &FLOW_CHARTS[index];
        let sender = self.sender(flow);
        let direction = format!("{} → {}", flow.trace.role(sender), flow.trace.role(!sender));
        let note = if kind.is_per_direction { &direction } else { "of the whole path" };
        let heading_rest = screen.heading(&mut area, kind.heading, note, false);
        let Some(stop) = self.stop_near(flow, index, cursor.number) else {
            screen.centred_message(area, DIM, why_empty(flow, index, sender));
            return None;
        };

        let chart = &flow.charts[sender][index];
        let x = during.start.as_millis()..during.end.as_millis();
        let viewport = Viewport::new(chart, x, Plot::columns_in(area).into());
        let plot = Plot::new(screen, area, CHART_PANE, during.clone(), viewport.y.clone(), chart.y_unit);
        plot.series(screen, &viewport);
        plot.cursor(screen, cursor.time);
        draw_legend(screen, heading_rest, &viewport);

        // A rate belongs to a step of time, and not to a frame.
        if let Some(layer) = viewport.rate_layer() {
            return Some(rate(viewport.rate_at(layer, cursor.time.as_millis())));
        }
        if stop.time() == cursor.time {
            plot.sign(screen, cursor.time, Some(stop.top()), BOLD, '◆');
        }
        Some((kind.describe)(flow.frame_near(stop.frame?)))
    }
}

/// Says why a chart of the data from `sender` has no points.
fn why_empty(flow: &LoadedFlow, chart: usize, sender: Side) -> &'static str {
    let kind = &FLOW_CHARTS[chart];
    if kind.needs_acks && !flow.has_acks {
        "Only TCP, and QUIC with its keys, have this chart."
    } else if kind.is_per_direction && flow.trace.frames_from(sender).all(|frame| frame.payload_len == 0) {
        "This side sent no data; d shows the other."
    } else {
        kind.why_empty
    }
}

/// Says which frame the cursor is on, what the chart reads there, and what the analysis says of the frame.
fn draw_footer(screen: &mut Screen, row: Rect, frame: &TracedFrame, reading: String) {
    let flags = frame.analysis_flags();
    let verdicts: String = flags.labels().map(|label| format!("  {label}")).collect();
    let line = [
        span(DIM, format!("▲ frame {} at {:.4} s  ", frame.number, frame.time.as_secs())),
        span(BOLD, reading),
        span(theme::trouble(flags).unwrap_or(DIM), verdicts),
    ];
    screen.line(row, &line);
}
