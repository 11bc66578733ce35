//! The overview's chart of throughput over time, which can be zoomed and has a cursor.
//!
//! It is counted from the store's index of frames in the background, with one bin for each column of the screen.

use std::ops::Range;

use ratatui::layout::Rect;

use super::CHART;
use crate::base::amount::Unit;
use crate::base::text::{counted, duration, rate};
use crate::base::units::{FrameNo, Period, TimeDelta, Timestamp};
use crate::scope::Selection;
use crate::store::Store;
use crate::tcp::AnalysisFlags;
use crate::tui::capture::Capture;
use crate::tui::keys::Action;
use crate::tui::narrowing::ScopeId;
use crate::tui::rows::frame_chunks;
use crate::tui::screen::{Screen, span};
use crate::tui::task::{BackgroundValue, Progress};
use crate::tui::theme::{ACCENT, BAD, DIM, PLAIN};
use crate::tui::widgets::{Plot, Zoom};

/// The frames of one column of the chart.
#[derive(Clone, Copy, Default)]
struct Bin {
    bytes: u64,
    packets: u64,
    has_retransmission: bool,
    first_frame: Option<FrameNo>,
}

/// A stretch of the capture, divided evenly into bins.
struct Bins {
    /// Counted from the capture's start.
    period: Range<TimeDelta>,
    /// There is at least one.
    bins: Vec<Bin>,
}

impl Bins {
    fn new(period: Range<TimeDelta>, columns: u16) -> Bins {
        Bins { period, bins: vec![Bin::default(); usize::from(columns).max(1)] }
    }

    /// Adds those of `frames` that fall in the period, and that `selection` has if there is one. It stops early if the task
    /// is cancelled.
    fn count(
        &mut self,
        store: &Store,
        frames: Range<u32>,
        selection: Option<&Selection>,
        capture_start: Timestamp,
        progress: &Progress,
    ) {
        let strides = frame_chunks(frames);
        let stride_count = strides.len();
        for (done, stride) in strides.enumerate() {
            if !progress.report(done, stride_count) {
                break;
            }
            for frame in store.figures(stride) {
                let time = frame.time - capture_start;
                if (self.period.start..=self.period.end).contains(&time)
                    && selection.is_none_or(|selection| selection.has_frame(&frame))
                {
                    let index = self.index_at(time);
                    let bin = &mut self.bins[index];
                    bin.bytes += u64::from(frame.wire_len);
                    bin.packets += 1;
                    bin.has_retransmission |= frame.flags.contains(AnalysisFlags::RETRANSMISSION);
                    bin.first_frame.get_or_insert(frame.number);
                }
            }
        }
    }

    fn secs_per_bin(&self) -> f64 {
        (self.period.end - self.period.start).as_secs() / self.bins.len() as f64
    }

    /// The index of the bin that holds `time`, or of the nearest.
    fn index_at(&self, time: TimeDelta) -> usize {
        let index = (time - self.period.start).as_secs() / self.secs_per_bin();
        (index as usize).min(self.bins.len() - 1)
    }

    /// The time that lies `bins` bins after the start, which may be outside the period.
    fn time_after(&self, bins: f64) -> TimeDelta {
        self.period.start + TimeDelta::from_secs_f64(bins * self.secs_per_bin())
    }

    fn middle_of(&self, column: isize) -> TimeDelta {
        self.time_after(column as f64 + 0.5)
    }

    fn bits_per_sec(&self, bin: &Bin) -> f64 {
        bin.bytes as f64 * 8.0 / self.secs_per_bin()
    }
}

/// What the user chose that the bins depend on.
#[derive(PartialEq)]
struct BinsRequest {
    /// `None` for the whole capture, so that its growth is not taken for a new choice.
    zoomed_period: Option<Range<TimeDelta>>,
    columns: u16,
    scope: ScopeId,
}

/// The times of the frames that are held, within the scope's range, counted from the capture's start.
fn whole_period(capture: &Capture) -> Range<TimeDelta> {
    let totals = &capture.status.report.capture;
    let mut start = TimeDelta::ZERO;
    let has_let_frames_go = capture.frames.start > 1;
    if has_let_frames_go
        && let Some(oldest) = capture.store().entry(FrameNo(capture.frames.start))
        && let Some(capture_start) = totals.start
    {
        start = oldest.time - capture_start;
    }
    let range = capture.narrowing.scope.range.period(totals.start.unwrap_or_default());
    let start = start.max(range.start);
    start..totals.duration.unwrap_or_default().min(range.end).max(start)
}

/// The chart, with its zoom and its cursor.
#[derive(Default)]
pub(crate) struct ThroughputChart {
    bins: BackgroundValue<BinsRequest, Bins>,
    zoom: Zoom,
    /// The cursor's time, counted from the capture's start.
    cursor: TimeDelta,
}

impl ThroughputChart {
    /// Draws the chart under a heading that gives the figures at the cursor.
    pub(crate) fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture, has_focus: bool) {
        let mut rule = screen.heading(&mut area, "Throughput", "", has_focus);
        let Some(capture_start) = capture.report().capture.start else {
            return screen.centred_message(area, DIM, "The packets have no times.");
        };
        self.update_bins(screen, capture, capture_start, Plot::columns_in(area));
        let Some(bins) = self.bins.get() else { return };

        let rates = bins.bins.iter().map(|bin| bins.bits_per_sec(bin));
        let peak = rates.clone().fold(0.0, f64::max);
        let plot = Plot::new(screen, area, CHART, bins.period.clone(), 0.0..peak, Unit::Rate);
        plot.bars(screen, rates, ACCENT);
        for (column, bin) in (0..).zip(&bins.bins) {
            if bin.has_retransmission {
                plot.sign(screen, bins.middle_of(column), None, BAD, '×');
            }
        }
        plot.cursor(screen, self.cursor);

        if bins.bins.iter().any(|bin| bin.has_retransmission) {
            screen.write_left(&mut rule, &[span(BAD, "× resends ")]);
        }
        let index = bins.index_at(self.cursor);
        let bin = &bins.bins[index];
        let time = duration(bins.time_after(index as f64));
        let figures =
            format!(" ▲ {time}: {}, {} ", rate(bins.bits_per_sec(bin)), counted(bin.packets, "packet"));
        screen.write_right(&mut rule, &[span(PLAIN, figures), span(DIM, "─")]);
    }

    /// Has the bins counted again if the zoom, the width or the capture has changed.
    fn update_bins(
        &mut self,
        screen: &mut Screen,
        capture: &Capture,
        capture_start: Timestamp,
        columns: u16,
    ) {
        let whole = whole_period(capture);
        self.cursor = self.cursor.clamp(whole.start, whole.end);
        let period = self.zoom.window(whole.clone(), self.cursor);
        let request = BinsRequest {
            zoomed_period: (period != whole).then(|| period.clone()),
            columns,
            scope: capture.narrowing.id,
        };
        let store = capture.store().clone();
        let frames = capture.frames.clone();
        let narrowing = &capture.narrowing;
        let selection = narrowing.scope.filter.is_some().then(|| narrowing.rows.selection.clone());
        self.bins.update(screen, "Charting", (request, capture.report_version()), move |progress| {
            let selection = selection.map(|selection| selection.lock().clone());
            let mut bins = Bins::new(period, columns);
            bins.count(&store, frames, selection.as_ref(), capture_start, progress);
            bins
        });
    }

    /// Whether its bins are those of the present scope.
    pub(crate) fn is_ready(&self, capture: &Capture) -> bool {
        self.bins.key().is_some_and(|request| request.scope == capture.narrowing.id)
    }

    /// The time of the column that the cursor is in.
    pub(crate) fn period_at_cursor(&self) -> Option<Period> {
        let bins = self.bins.get()?;
        let column = self.cursor_column() as f64;
        Some(Period { start: bins.time_after(column), end: bins.time_after(column + 1.0) })
    }

    /// Zooms about the cursor if `action` asks for that, and tells whether it did.
    pub(crate) fn zoom(&mut self, action: Action, capture: &Capture) -> bool {
        self.zoom.on_action(action, whole_period(capture), self.cursor)
    }

    /// The column that the cursor is in.
    pub(crate) fn cursor_column(&self) -> usize {
        self.bins.get().map_or(0, |bins| bins.index_at(self.cursor))
    }

    /// Moves the cursor to `column`, which may lie outside a zoomed chart.
    pub(crate) fn move_to_column(&mut self, column: isize, capture: &Capture) {
        let Some(bins) = self.bins.get() else { return };
        let whole = whole_period(capture);
        self.cursor = bins.middle_of(column).clamp(whole.start, whole.end);
    }

    /// Moves the cursor right by `columns`, or left if that is negative.
    pub(crate) fn move_by(&mut self, columns: isize, capture: &Capture) {
        self.move_to_column(self.cursor_column() as isize + columns, capture);
    }

    pub(crate) fn move_to_start(&mut self, capture: &Capture) {
        self.cursor = whole_period(capture).start;
    }

    pub(crate) fn move_to_end(&mut self, capture: &Capture) {
        self.cursor = whole_period(capture).end;
    }

    /// The first frame of the cursor's bin. If that is empty, the next bin with a frame serves, or else the last.
    pub(crate) fn frame_at_cursor(&self) -> Option<FrameNo> {
        let (before, from_cursor) = self.bins.get()?.bins.split_at(self.cursor_column());
        from_cursor.iter().chain(before.iter().rev()).find_map(|bin| bin.first_frame)
    }
}
