//! One flow, page by page: its figures, its ladder, its charts and its bytes. The pages share one cursor.

mod charts;
mod stream;
mod stream_rows;

use ratatui::layout::Rect;

use self::charts::ChartPane;
use self::stream::StreamPane;
use super::tracing::{frames_of, read_trace};
use super::{Link, Subject, View, flows};
use crate::base::text::count;
use crate::base::units::{FlowId, FrameNo};
use crate::flow::{Pair, Side};
use crate::tcp::AnalysisFlags;
use crate::trace::charts::{FLOW_CHARTS, build_all};
use crate::trace::{FlowTrace, TracedFrame};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Cut, Line, Screen, span};
use crate::tui::task::BackgroundValue;
use crate::tui::theme::{BAD, DIM, PLAIN, STRONG, WARN};
use crate::tui::widgets::{Cursor, LadderLayout, scrolled};
use crate::view::Chart;

// The numbers by which a click names the pane that it hit.
const LADDER_PANE: usize = 10;
const CHART_PANE: usize = 11;
const TABS_PANE: usize = 200;

/// From this width on, the summary and the ladder have a chart beside them.
const COLUMNS_FOR_A_SIDE_CHART: u16 = 150;
/// The width that the summary or the ladder keeps when it has a chart beside it.
const COLUMNS_BESIDE_A_CHART: u16 = 86;
/// The summary's sentences are wrapped at this width at most, to stay easy to read.
const WIDEST_SUMMARY: u16 = 110;

/// One of the tabs of a flow's view.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FlowPage {
    Summary,
    Ladder,
    /// The chart at this index in [`FLOW_CHARTS`].
    Chart(usize),
    Stream,
}

impl FlowPage {
    /// The pages of `flow`, in the order of their tabs.
    fn all(flow: Option<&LoadedFlow>) -> Vec<FlowPage> {
        let has_pace = flow.is_some_and(|flow| flow.trace.has_pace());
        let charts = (0..FLOW_CHARTS.len()).filter(|&index| has_pace || !FLOW_CHARTS[index].needs_pace);
        let mut pages = vec![FlowPage::Summary, FlowPage::Ladder];
        pages.extend(charts.map(FlowPage::Chart));
        pages.push(FlowPage::Stream);
        pages
    }

    fn name(self) -> &'static str {
        match self {
            FlowPage::Summary => "Summary",
            FlowPage::Ladder => "Ladder",
            FlowPage::Chart(index) => FLOW_CHARTS[index].tab,
            FlowPage::Stream => "Stream",
        }
    }
}

/// What a background task has made of the flow, so that drawing need not go through all its frames.
struct LoadedFlow {
    trace: FlowTrace,
    /// How many of the flow's frames are not in `trace`.
    omitted_frames: usize,
    /// For the data of each side, a chart for each of [`FLOW_CHARTS`].
    charts: Pair<Vec<Chart>>,
    main_sender: Side,
    has_acks: bool,
}

impl LoadedFlow {
    /// The index of the first chart that suits the flow's protocol.
    fn main_chart(&self) -> usize {
        FLOW_CHARTS.iter().position(|chart| self.has_acks || !chart.needs_acks).unwrap_or(0)
    }

    /// The frame with this number, or else the next, or else the last. The trace must not be empty.
    fn frame_near(&self, number: FrameNo) -> &TracedFrame {
        &self.trace.frames[self.trace.index_of(number)]
    }

    /// The nearest frame after or before `from` that shows trouble.
    fn next_trouble(&self, from: FrameNo, way: Way) -> Option<FrameNo> {
        let (before, rest) = self.trace.frames.split_at(self.trace.index_of(from));
        let is_troubled = |frame: &&TracedFrame| frame.analysis_flags().intersects(AnalysisFlags::TROUBLE);
        let found = match way {
            Way::Forward => rest.iter().skip(1).find(is_troubled),
            Way::Backward => before.iter().rfind(is_troubled),
        };
        found.map(|frame| frame.number)
    }
}

/// The flow as last read in the background, or why it could not be read.
type Loading = BackgroundValue<(), Result<LoadedFlow, String>>;

/// The flow, once it is loaded and has any frames.
fn drawable(loading: &Loading) -> Option<&LoadedFlow> {
    let flow = loading.get()?.as_ref().ok()?;
    (!flow.trace.frames.is_empty()).then_some(flow)
}

/// The view of one flow.
pub(crate) struct FlowView {
    id: FlowId,
    /// Of a very long flow, the part around this frame is loaded.
    opened_from: FrameNo,
    page: FlowPage,
    loading: Loading,
    /// The frame at the cursor, which all pages share.
    frame: FrameNo,
    ladder_cursor: Cursor,
    summary_scroll: Cursor,
    charts: ChartPane,
    stream: StreamPane,
}

impl FlowView {
    /// Opens `page` of a flow, with the cursor on `frame` or else at the start.
    pub(crate) fn new(id: FlowId, frame: Option<FrameNo>, page: FlowPage) -> FlowView {
        let frame = frame.unwrap_or_default();
        FlowView {
            id,
            opened_from: frame,
            page,
            loading: Loading::default(),
            frame,
            ladder_cursor: Cursor::default(),
            summary_scroll: Cursor::default(),
            charts: ChartPane::default(),
            stream: StreamPane::default(),
        }
    }

    /// Starts reading the flow in the background, if that is due.
    fn load(&mut self, screen: &mut Screen, capture: &Capture) {
        let store = capture.store().clone();
        let held = capture.frames.clone();
        let id = self.id;
        let near = self.opened_from;
        self.loading.update(screen, "Reading the flow", ((), capture.status.version), move |progress| {
            let frames = frames_of(&store, id, held);
            let (trace, omitted_frames) = read_trace(&store, id, &frames, near, progress)?;
            Ok(LoadedFlow {
                omitted_frames,
                charts: Pair(Side::BOTH.map(|sender| build_all(&trace, sender))),
                main_sender: trace.main_sender(),
                has_acks: trace.has_acks(),
                trace,
            })
        });
    }

    fn draw_tabs(&self, screen: &mut Screen, mut row: Rect) {
        screen.fill(row, DIM, '─');
        let pages = FlowPage::all(drawable(&self.loading));
        // Each tab has a space on either side and a rule before it, and the open one has brackets too.
        let needed = pages.iter().map(|page| page.name().len() + 3).sum::<usize>() + 2;
        let has_room_for_names = usize::from(row.width) >= needed;
        for (index, page) in pages.into_iter().enumerate() {
            let label = if page == self.page {
                span(STRONG, format!("[ {} ]", page.name()))
            } else if has_room_for_names {
                span(PLAIN, format!(" {} ", page.name()))
            } else {
                span(PLAIN, "·")
            };
            row.cut_left(1);
            let tab = screen.write_left(&mut row, &[label]);
            screen.on_click(tab, Action::Pick(TABS_PANE, index));
        }
    }

    fn draw_summary(&mut self, screen: &mut Screen, area: Rect, capture: &Capture) {
        let Some(flow) = capture.flow(self.id) else {
            let why = "This flow is not in the table of flows, so it has no summary. Tab shows its ladder and charts.";
            return screen.centred_message(area, DIM, why);
        };
        let lines = flows::summary(
            flow,
            capture.report_with(self.id),
            area.width.saturating_sub(3).min(WIDEST_SUMMARY),
        );
        scrolled(screen, area, &lines, &mut self.summary_scroll);
    }

    /// Cuts the room for a chart off the right of `area`, if this page has one beside it.
    fn cut_side_chart(&self, screen: &mut Screen, area: &mut Rect) -> Option<Rect> {
        if area.width < COLUMNS_FOR_A_SIDE_CHART || !matches!(self.page, FlowPage::Summary | FlowPage::Ladder)
        {
            return None;
        }
        let mut side = area.cut_right(area.width - COLUMNS_BESIDE_A_CHART);
        screen.fill(side.cut_left(1), DIM, '│');
        Some(side)
    }

    /// Handles an action that moves the cursor or changes a chart. Gives the frame that the cursor moves to.
    fn move_cursor(&mut self, action: Action) -> Option<FrameNo> {
        let flow = drawable(&self.loading)?;
        let frames = &flow.trace.frames;
        match (action, self.page) {
            (Action::Move(motion), FlowPage::Ladder) => {
                self.ladder_cursor.at = flow.trace.index_of(self.frame);
                self.ladder_cursor.move_by(motion, frames.len());
                Some(frames[self.ladder_cursor.at].number)
            }
            (Action::Pick(LADDER_PANE, index), _) => Some(frames.get(index)?.number),
            (Action::NextTrouble(way), _) => flow.next_trouble(self.frame, way),
            (_, FlowPage::Chart(chart)) => self.charts.act(action, flow, chart, self.frame),
            _ => self.charts.act(action, flow, flow.main_chart(), self.frame),
        }
    }
}

/// Draws the part of the flow's ladder that is around `cursor`.
fn draw_ladder(screen: &mut Screen, mut area: Rect, trace: &FlowTrace, cursor: &mut Cursor) {
    let Some(last) = trace.frames.last() else { return };
    let mut scroll_bar = area.cut_right(1);
    scroll_bar.cut_top(1);
    let shown = cursor.visible_rows(trace.frames.len(), scroll_bar.height);
    cursor.draw_scrollbar(screen, scroll_bar, trace.frames.len());

    let selected = cursor.at.checked_sub(shown.start);
    LadderLayout::up_to(last.number, last.time).draw(screen, area, &trace.ladder(shown.clone()), selected);
    for (row, index) in area.rows().skip(1).zip(shown) {
        screen.on_click(row, Action::Pick(LADDER_PANE, index));
    }
}

impl View for FlowView {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        self.draw_tabs(screen, area.cut_top(1));
        if self.page == FlowPage::Stream {
            return self.stream.draw(screen, area, capture, self.id, self.frame);
        }
        self.load(screen, capture);
        let side_chart = self.cut_side_chart(screen, &mut area);
        if self.page == FlowPage::Summary {
            self.draw_summary(screen, area, capture);
            // The summary needs no trace, so nothing that is said of the trace may cover it.
            area = Rect::ZERO;
        }

        let flow = match self.loading.get() {
            Some(Ok(flow)) if !flow.trace.frames.is_empty() => flow,
            Some(Ok(_)) => {
                return screen.centred_message(area, DIM, "This flow's packets are no longer held.");
            }
            Some(Err(failure)) => return screen.centred_message(area, BAD, failure),
            None => return,
        };
        if flow.omitted_frames > 0 {
            let omitted = count(flow.omitted_frames as u64);
            let warning =
                format!("{omitted} more of its frames are not shown; f on one of them shows that part.");
            screen.text(area.cut_top(1).padded(), WARN, &warning);
        }
        self.ladder_cursor.at = flow.trace.index_of(self.frame);
        match self.page {
            FlowPage::Chart(chart) => self.charts.draw_page(screen, area, flow, chart, self.frame),
            FlowPage::Ladder => draw_ladder(screen, area, &flow.trace, &mut self.ladder_cursor),
            FlowPage::Summary | FlowPage::Stream => {}
        }
        if let Some(area) = side_chart {
            self.charts.draw_beside(screen, area, flow, self.frame);
        }
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        let pages = FlowPage::all(drawable(&self.loading));
        match (action, self.page) {
            (Action::NextPane(way), _) => {
                let index = pages.iter().position(|&page| page == self.page).unwrap_or(0);
                self.page = pages[way.step(index, pages.len())];
            }
            (Action::Pick(TABS_PANE, index), _) => self.page = *pages.get(index)?,
            (Action::Stream, _) => self.page = FlowPage::Stream,
            (Action::Flow, _) => self.page = FlowPage::Ladder,
            (Action::Enter, _) => {
                return Some(Link::Packets(FrameSet::Flow(self.id), self.subject(capture).frame));
            }
            (_, FlowPage::Stream) => self.frame = self.stream.on_action(action)?,
            (Action::Move(motion), FlowPage::Summary) => self.summary_scroll.scroll(motion),
            _ => self.frame = self.move_cursor(action)?,
        }
        None
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        let of_page: &[_] = match self.page {
            FlowPage::Summary => &[(Action::Segments, "segments")],
            FlowPage::Ladder => {
                &[(Action::NextTrouble(Way::Forward), "next trouble"), (Action::Segments, "segments")]
            }
            FlowPage::Chart(_) => &[
                (Action::ZoomIn, "in"),
                (Action::ZoomOut, "out"),
                (Action::Direction, "other side"),
                (Action::Right, "cursor"),
                (Action::ZoomAll, "all"),
            ],
            FlowPage::Stream => &[(Action::Bytes, "text/hex"), (Action::Direction, "sides")],
        };
        [&[(Action::NextPane(Way::Forward), "page"), (Action::Enter, "packets")], of_page].concat()
    }

    fn subject(&self, _: &Capture) -> Subject {
        let marked_on_page = match (self.page, drawable(&self.loading)) {
            (FlowPage::Stream, _) => self.stream.frame(),
            (FlowPage::Chart(chart), Some(flow)) => self.charts.snapped(flow, chart, self.frame),
            _ => None,
        };
        Subject { flow: Some(self.id), frame: Some(marked_on_page.unwrap_or(self.frame)) }
    }

    fn place(&self) -> Line {
        let endpoints = match drawable(&self.loading) {
            Some(LoadedFlow { trace, .. }) => {
                format!("  {} → {}", trace.endpoints[trace.client], trace.endpoints[!trace.client])
            }
            None => String::new(),
        };
        vec![span(PLAIN, format!("Flow {}", self.id)), span(DIM, endpoints)]
    }

    fn is_flow(&self) -> bool {
        true
    }
}
