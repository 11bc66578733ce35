//! Which segment carried which bytes of an HTTP message, with sizes against the MSS, flights and retransmissions.
//!
//! ```text
//! ─ Response to GET example.com/report.txt ──────────     the heading
//!  19,542 B in 20 segments and 4 flights.                 a sentence
//!  ██▌██▌▓▓▌▓▓▌▓▓▌▓▓▌██▌██▌██▌                            the strip: the message, shaded by flight
//!  ▔▔▔            ×                                       the selected segment, and retransmissions
//!  Flight Frame After   Bytes  Size of MSS Carries        a row for each segment
//! ```

use ratatui::layout::Rect;
use ratatui::style::Style;

use super::tracing::{frames_of, read_trace};
use super::{Link, Subject, View};
use crate::base::text::{count, counted, duration};
use crate::base::units::{FlowId, FrameNo};
use crate::fields::whole_datagram;
use crate::listing::hex::glyph;
use crate::proto::http::{HttpTransaction, Version};
use crate::proto::transaction::Transaction;
use crate::store::Store;
use crate::tcp::AnalysisFlags;
use crate::trace::{HttpHalf, MappedSegment, SegmentMap};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Cut, Line, Screen, span};
use crate::tui::task::BackgroundValue;
use crate::tui::theme::{self, ACCENT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::tui::widgets::{Cursor, Grid, GridRows, bar};
use crate::view::UNKNOWN;
use crate::view::{Fit, Heading};

/// The width of the bar that shows a full segment.
const MSS_BAR_COLUMNS: u16 = 8;
/// More of a segment's bytes than this would not fit in a row.
const PREVIEW_BYTES: usize = 120;
/// With fewer rows than this, the table needs them all and there is no strip.
const ROWS_FOR_STRIP: u16 = 8;
/// The number by which a click names the strip.
const STRIP_PANE: usize = 1;

const HEADINGS: [Heading; 7] = [
    Heading::fixed("Flight", Fit::Right, 1),
    Heading::fixed("Frame", Fit::Right, 0),
    Heading::fixed("After", Fit::Right, 3),
    Heading::fixed("Bytes", Fit::Right, 0),
    Heading::fixed("Size", Fit::Right, 0),
    Heading::fixed("of MSS", Fit::Left, 2),
    Heading::fixed("Carries", Fit::Shrinks(12), 4),
];

/// What a background task has made of a message.
struct LoadedMap {
    map: SegmentMap,
    /// Whether the flow was too long for all of the message to be read.
    is_partial: bool,
}

/// The view of the segments of one half of an HTTP exchange.
pub(crate) struct SegmentsView {
    exchange: HttpTransaction,
    half: HttpHalf,
    /// It holds `None` if that half of the exchange is not in the capture.
    loading: BackgroundValue<HttpHalf, Result<Option<LoadedMap>, String>>,
    /// The frame to put the cursor on, once the map is ready.
    opened_from: Option<FrameNo>,
    cursor: Cursor,
    grid: Grid,
}

/// Whether two records, made at different times, are of one exchange. One frame may start several.
fn is_same_exchange(a: &HttpTransaction, b: &HttpTransaction) -> bool {
    let request_start = |exchange: &HttpTransaction| Some(exchange.turn.request.as_ref()?.bytes.start);
    a.frames.first() == b.frames.first() && request_start(a) == request_start(b)
}

fn is_in_odd_flight(segment: &MappedSegment) -> bool {
    segment.flight.unwrap_or(1) % 2 == 1
}

/// Flights alternate between two colours.
fn flight_style(segment: &MappedSegment) -> Style {
    if is_in_odd_flight(segment) { ACCENT } else { GOOD }
}

/// The first of the message's bytes in `segment`, as printable characters.
fn preview(segment: &MappedSegment, store: &Store) -> String {
    let Ok(stored) = store.get(segment.frame) else { return String::new() };
    let len = PREVIEW_BYTES.min((segment.bytes.end - segment.bytes.start) as usize);
    stored.with_view(|frame| {
        let mut packets = frame.packets();
        let view = packets.find(|view| view.annotations.later_subframe_start == segment.later_subframe_start);
        let view = view.unwrap_or(frame);
        let packet = view.decode();
        let packet = whole_datagram(view, &packet).unwrap_or(packet);
        let payload = packet.bytes(packet.payload());
        payload.iter().skip(segment.payload_offset as usize).take(len).copied().map(glyph).collect()
    })
}

/// The cells of the table's row for the segment at `index`.
fn row(map: &SegmentMap, index: usize, store: &Store) -> Line {
    let segment = &map.segments[index];
    let starts_flight = index == 0 || map.segments[index - 1].flight != segment.flight;
    let flight = match segment.flight {
        Some(flight) if starts_flight => format!("{flight} ┌"),
        Some(_) => "│".to_owned(),
        None => UNKNOWN.to_owned(),
    };
    let against_mss = match map.mss {
        Some(mss) if segment.analysis_flags.contains(AnalysisFlags::OFFLOADED) => {
            format!("{} × MSS", segment.payload_len.div_ceil(mss.max(1)))
        }
        // The lower block leaves a gap between the bars of adjacent rows.
        Some(mss) => bar(f64::from(segment.payload_len) / f64::from(mss), MSS_BAR_COLUMNS).replace('█', "▇"),
        None => UNKNOWN.to_owned(),
    };
    let verdicts: String = segment.analysis_flags.labels().map(|label| format!("[{label}] ")).collect();
    let trouble_style = theme::trouble(segment.analysis_flags);
    vec![
        span(flight_style(segment), flight),
        span(DIM, segment.frame.to_string()),
        span(DIM, duration(segment.time)),
        span(PLAIN, format!("{}–{}", count(segment.bytes.start), count(segment.bytes.end - 1))),
        span(PLAIN, count(segment.payload_len.into())),
        span(trouble_style.unwrap_or(flight_style(segment)), against_mss),
        span(trouble_style.unwrap_or(DIM), verdicts + &preview(segment, store)),
    ]
}

/// Sums the map up, as in "19,542 B in 20 segments and 4 flights, 1 resent; a full segment (MSS) holds 1,000 B."
fn summary(map: &SegmentMap) -> String {
    let mut sentence = format!("{} B in {}", count(map.len), counted(map.segments.len() as u64, "segment"));
    if let Some(flights) = map.flight_count() {
        sentence += &format!(" and {}", counted(flights.into(), "flight"));
    }
    let retransmissions = map.retransmissions();
    if retransmissions > 0 {
        sentence += &format!(", {} resent", count(retransmissions as u64));
    }
    if let Some(mss) = map.mss {
        sentence += &format!("; a full segment (MSS) holds {} B", count(mss.into()));
    }
    sentence + "."
}

/// The cells of `row` that a segment's bytes take when the whole message fills it. There is at least one.
fn strip_cells(row: Rect, map: &SegmentMap, segment: &MappedSegment) -> Rect {
    let column_of = |byte: u64| (byte as f64 / map.len.max(1) as f64 * f64::from(row.width)) as u16;
    let start = column_of(segment.bytes.start).min(row.width.saturating_sub(1));
    let width = column_of(segment.bytes.end).saturating_sub(start).max(1);
    Rect { x: row.x + start, width, ..row }
}

/// Draws the message from its first byte to its last, shaded by flight, and split by segment where each has room.
fn draw_strip(screen: &mut Screen, mut area: Rect, map: &SegmentMap, selected: usize) {
    let strip = area.cut_top(1);
    let marks = area.cut_top(1);
    screen.fill(strip, DIM, '·');
    let mut last_drawn = Rect::ZERO;
    for (index, segment) in map.segments.iter().enumerate() {
        if segment.is_retransmission() {
            screen.fill(strip_cells(marks, map, segment).cut_left(1), BAD, '×');
        }
        let mut cells = strip_cells(strip, map, segment);
        // In a long message thousands of segments share a cell.
        if cells == last_drawn {
            continue;
        }
        last_drawn = cells;
        screen.on_click(cells, Action::Pick(STRIP_PANE, index));
        screen.fill(cells, flight_style(segment), if is_in_odd_flight(segment) { '█' } else { '▓' });
        if cells.width > 1 {
            screen.fill(cells.cut_right(1), flight_style(segment), '▌');
        }
    }
    if let Some(segment) = map.segments.get(selected).or(map.segments.last()) {
        screen.fill(strip_cells(marks, map, segment), BOLD, '▔');
    }
}

impl SegmentsView {
    /// Opens the exchange of `flow` that `frame` is in or follows, or else its first. Gives `None` if it has none.
    ///
    /// The response is shown, unless the frame is within a request of several segments.
    pub(crate) fn new(flow: FlowId, frame: Option<FrameNo>, capture: &Capture) -> Option<SegmentsView> {
        let mut exchanges = capture.report_with(flow).http.iter().filter(|exchange| exchange.flow == flow);
        let latest_begun = exchanges.clone().rfind(|exchange| exchange.frames.first().copied() <= frame);
        let exchange = latest_begun.or(exchanges.next())?;
        let request = exchange.turn.request.as_ref();
        let is_in_upload =
            request.is_some_and(|request| request.segments > 1 && frame <= Some(request.last.frame));
        let shows_request = is_in_upload || exchange.turn.response.is_none();
        Some(SegmentsView {
            exchange: HttpTransaction::clone(exchange),
            half: if shows_request { HttpHalf::Request } else { HttpHalf::Response },
            loading: BackgroundValue::default(),
            opened_from: frame,
            cursor: Cursor::default(),
            grid: Grid::default(),
        })
    }

    fn segments(&self) -> &[MappedSegment] {
        match self.loading.get() {
            Some(Ok(Some(loaded))) => &loaded.map.segments,
            _ => &[],
        }
    }

    /// Starts mapping the message in the background, if that is due.
    fn load(&mut self, screen: &mut Screen, capture: &Capture) {
        let store = capture.store().clone();
        let held = capture.frames.clone();
        let report = capture.report_with(self.exchange.flow).clone();
        let flow = capture.flow(self.exchange.flow).cloned();
        let opened = self.exchange.clone();
        let half = self.half;
        self.loading.update(screen, "Reading the flow", (half, capture.status.version), move |progress| {
            // The message may have grown since it was opened.
            let mut exchanges = report.http.iter().map(Box::as_ref);
            let exchange = exchanges.find(|exchange| is_same_exchange(exchange, &opened)).unwrap_or(&opened);
            let first_frame = exchange.frames.first().copied().unwrap_or_default();
            let (trace, _) = read_trace(
                &store,
                exchange.flow,
                &frames_of(&store, exchange.flow, held),
                first_frame,
                progress,
            )?;
            let is_partial = trace.frames.last().map(|last| last.number) < exchange.frames.last().copied();
            let map = SegmentMap::of_http(&trace, exchange, half, flow.as_ref());
            Ok(map.map(|map| LoadedMap { map, is_partial }))
        });
    }

    fn show_other_half(&mut self) {
        self.half = match self.half {
            HttpHalf::Request => HttpHalf::Response,
            HttpHalf::Response => HttpHalf::Request,
        };
        self.loading = BackgroundValue::default();
        self.cursor = Cursor::default();
        self.grid = Grid::default();
    }

    /// The index of the nearest retransmission after or before the cursor.
    fn next_retransmission(&self, way: Way) -> Option<usize> {
        let segments = self.segments();
        let is_retransmission =
            |&index: &usize| segments.get(index).is_some_and(MappedSegment::is_retransmission);
        match way {
            Way::Forward => (self.cursor.at + 1..segments.len()).find(is_retransmission),
            Way::Backward => (0..self.cursor.at).rfind(is_retransmission),
        }
    }
}

impl View for SegmentsView {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        self.load(screen, capture);
        let title = if self.half == HttpHalf::Request { "Request" } else { "Response to" };
        screen.heading(&mut area, title, &self.exchange.describe(), false);
        let LoadedMap { map, is_partial } = match self.loading.get() {
            Some(Ok(Some(loaded))) => loaded,
            Some(Ok(None)) if self.exchange.version == Version::Http3 => {
                return screen.centred_message(
                    area,
                    DIM,
                    "It went over QUIC, which has no TCP segments to map.",
                );
            }
            Some(Ok(None)) => {
                return screen.centred_message(
                    area,
                    DIM,
                    "It is not in the capture; d shows the other half.",
                );
            }
            Some(Err(failure)) => return screen.centred_message(area, BAD, failure),
            None => return,
        };
        if let Some(frame) = self.opened_from.take() {
            self.cursor.at = map.segments.partition_point(|segment| segment.frame < frame);
        }

        let mut sentences = summary(map);
        if self.exchange.tls {
            sentences += " These are the encrypted bytes, with TLS's framing.";
        }
        if *is_partial {
            sentences += " Only its first segments are counted and shown.";
        }
        let mut rest = area.padded();
        screen.paragraph(&mut rest, PLAIN, &sentences);
        if rest.height >= ROWS_FOR_STRIP {
            rest.cut_top(1);
            draw_strip(screen, rest.cut_top(2), map, self.cursor.at);
        }

        let table = area.cut_bottom(rest.height);
        let state = GridRows { cursor: &mut self.cursor, len: map.segments.len(), has_focus: true };
        self.grid.draw(screen, table, &HEADINGS, state, |shown| {
            shown.map(|index| row(map, index, capture.store())).collect()
        });
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        match action {
            Action::Move(motion) => self.cursor.move_by(motion, self.segments().len()),
            Action::NextTrouble(way) => self.cursor.at = self.next_retransmission(way)?,
            Action::Direction | Action::NextPane(_) => self.show_other_half(),
            Action::Pick(Grid::HEADINGS, _) => {}
            // The first click on a segment selects it, and the second opens it.
            Action::Pick(_, index) if index != self.cursor.at => self.cursor.at = index,
            Action::Enter | Action::Pick(..) => {
                return Some(Link::Packets(FrameSet::Flow(self.exchange.flow), self.subject(capture).frame));
            }
            _ => {}
        }
        None
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        let other_half = if self.half == HttpHalf::Request { "response" } else { "request" };
        vec![
            (Action::Enter, "packet"),
            (Action::Direction, other_half),
            (Action::NextTrouble(Way::Forward), "next resend"),
            (Action::Flow, "flow"),
        ]
    }

    fn subject(&self, _: &Capture) -> Subject {
        let selected = self.segments().get(self.cursor.at);
        Subject { flow: Some(self.exchange.flow), frame: selected.map(|segment| segment.frame) }
    }

    fn place(&self) -> Line {
        vec![span(PLAIN, format!("Segments in flow {}", self.exchange.flow))]
    }
}
