//! Finds the frames without which a filter's matches could not be read again: the other fragments of a datagram, and
//! the other segments of a message.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::base::units::{FlowId, FrameNo, Timestamp};
use crate::decode::Transport;
use crate::fields::filter::Filter;
use crate::fields::{AnnotatedFrame, whole_datagram};
use crate::flow::Side;
use crate::metrics::Record;
use crate::pipeline::RecordSink;
use crate::proto::http::{HttpTransaction, Version};
use crate::proto::{AppProtocol, Content};
use crate::store::{self, Store};

/// The bytes that one end of a flow sends.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct HalfFlow {
    flow: FlowId,
    is_first_side: bool,
}

impl HalfFlow {
    fn of(view: AnnotatedFrame) -> Option<HalfFlow> {
        let flow = view.annotations.flow?;
        Some(HalfFlow { flow: flow.id, is_first_side: flow.from == Side::First })
    }

    /// Whether any packet of `frame` belongs to it.
    fn is_in(self, frame: AnnotatedFrame) -> bool {
        frame.packets().any(|packet| HalfFlow::of(packet) == Some(self))
    }
}

/// The frames from the first to the last of an HTTP/1 message.
struct Span {
    flow: FlowId,
    first: FrameNo,
    last: FrameNo,
}

/// Collects the HTTP/1 messages that took several frames. Bodies are never joined, so annotations do not list theirs.
#[derive(Default)]
pub(crate) struct HttpSpans(Vec<Span>);

impl RecordSink for HttpSpans {
    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        for exchange in records.iter().filter_map(Record::transaction::<HttpTransaction>) {
            if !matches!(exchange.version, Version::Http10 | Version::Http11) {
                continue;
            }
            for message in [&exchange.turn.request, &exchange.turn.response].into_iter().flatten() {
                let (first, last) = (message.first.frame, message.last.frame);
                if first < last {
                    self.0.push(Span { flow: exchange.flow, first, last });
                }
            }
        }
        Ok(())
    }
}

/// The frames in `range` that pass `filter`, with the frames that they need, in order.
pub(crate) fn matches_with_their_parts(
    store: &Store,
    range: Range<u32>,
    filter: &mut Filter,
    spans: &HttpSpans,
) -> Result<Vec<FrameNo>, store::Error> {
    // A frame in the middle of a body stands for its message only if the filter looked into bodies.
    let searches_bodies = filter.reads("http.frame_data");
    let mut selection = Selection::default();
    let mut http_matches = BTreeSet::new();
    store.visit_range(range.clone(), |view| {
        if !filter.matches(view) {
            return;
        }
        for view in view.packets() {
            selection.add(view);
            if let Some(half) = HalfFlow::of(view)
                && (searches_bodies || has_http_message(view))
            {
                http_matches.insert((half, view.annotations.number));
            }
        }
    })?;

    let wanted = spans.with_match(store, &http_matches)?;
    if !wanted.is_empty() {
        selection.add_segments(store, range, &wanted)?;
    }
    selection.finish(store)
}

fn has_http_message(view: AnnotatedFrame) -> bool {
    view.annotations.messages.iter().any(|message| message.kind.dissector().protocol() == AppProtocol::Http)
}

/// For each half of a flow, the last frame of each wanted message by its first.
type WantedSpans = HashMap<HalfFlow, BTreeMap<FrameNo, FrameNo>>;

impl HttpSpans {
    /// The messages that have one of `matches` among their frames.
    fn with_match(
        &self,
        store: &Store,
        matches: &BTreeSet<(HalfFlow, FrameNo)>,
    ) -> Result<WantedSpans, store::Error> {
        let mut wanted = WantedSpans::default();
        for &Span { flow, first, last } in &self.0 {
            for is_first_side in [true, false] {
                let half = HalfFlow { flow, is_first_side };
                let has_match = matches.range((half, first)..=(half, last)).next().is_some();
                // Only the first frame says which end sent the message, so it is read last.
                if has_match && store.get(first)?.with_view(|view| half.is_in(view)) {
                    let known_last = wanted.entry(half).or_default().entry(first).or_insert(last);
                    *known_last = last.max(*known_last);
                }
            }
        }
        Ok(wanted)
    }
}

/// The frames chosen so far.
#[derive(Default)]
struct Selection {
    frames: Vec<FrameNo>,
    /// The frames from which the chosen ones' messages were joined. Each may itself end a fragmented datagram.
    segments: Vec<FrameNo>,
}

impl Selection {
    /// Adds a frame, with the frames that its datagram and its messages were joined from.
    fn add(&mut self, view: AnnotatedFrame) {
        self.add_with_fragments(view);
        for message in &view.annotations.messages {
            if let Content::Joined { frames, .. } = &message.content {
                self.segments.extend(frames);
            }
        }
    }

    fn add_with_fragments(&mut self, view: AnnotatedFrame) {
        self.frames.push(view.annotations.number);
        if let Some(datagram) = &view.annotations.datagram {
            self.frames.extend(&datagram.frames);
        }
    }

    /// Adds the segments that carry the `wanted` messages, leaving out exact retransmissions.
    fn add_segments(
        &mut self,
        store: &Store,
        range: Range<u32>,
        wanted: &WantedSpans,
    ) -> Result<(), store::Error> {
        let mut seen = HashSet::default();
        store.visit_range(range, |view| {
            let number = view.annotations.number;
            for view in view.packets() {
                if let Some(half) = HalfFlow::of(view)
                    && let Some(spans) = wanted.get(&half)
                    && spans.range(..=number).next_back().is_some_and(|(_, &last)| number <= last)
                    && let Some(bytes) = stream_bytes(view)
                    && seen.insert((half, bytes))
                {
                    self.add(view);
                }
            }
        })
    }

    fn finish(mut self, store: &Store) -> Result<Vec<FrameNo>, store::Error> {
        let mut segments = std::mem::take(&mut self.segments);
        segments.sort_unstable();
        segments.dedup();
        store.visit_frames(&segments, |view| self.add_with_fragments(view))?;
        self.frames.sort_unstable();
        self.frames.dedup();
        Ok(self.frames)
    }
}

/// The relative sequence numbers of a segment's data. `None` if it has none, or is the capture's copy of another.
fn stream_bytes(view: AnnotatedFrame) -> Option<Range<i64>> {
    let start = view.annotations.tcp?.start;
    let packet = view.decode();
    let transport = whole_datagram(view, &packet).map_or(packet.transport, |whole| whole.transport);
    let Some(Transport::Tcp(tcp)) = transport else { return None };
    let is_new_data = tcp.payload_len > 0 && view.annotations.copy_of.is_none();
    is_new_data.then(|| start..start + i64::from(tcp.payload_len))
}
