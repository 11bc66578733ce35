//! The one analysis, for files, live capture and labs alike. It takes frames, does no I/O and reads no clock.
//!
//! Each frame gives [`Annotations`] at once. Flows and transactions come out as [`Record`]s when they are over, so
//! memory follows what is open and not what has been read. `pipeline` drives it.

mod annotations;
mod ended;
mod ending;
mod fallback;
mod feedback;
mod flow;
mod identity;
mod obstacles;
mod open_flows;
mod processes;
mod quic;
mod record;
mod routing;
mod secrets;
mod snapshot;
mod tcp;
mod udp;
mod udp_figures;

pub(crate) use annotations::{Amendment, Annotations, FlowAnnotations, TcpAnnotations};
pub(crate) use ended::Ended;
pub(crate) use snapshot::{FlowCopy, OpenFlowRecords, SharedStateCopy, Snapshot};

use self::fallback::Attempts;
use self::open_flows::OpenFlows;
use self::snapshot::ChangeLog;
use crate::base::limits::Cap;
use crate::base::ports::PortRule;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::capture::{Batch, Frame};
use crate::decode::{Packet, Transport, with_decoded};
use crate::flow::TimeWait;
use crate::flow::copies::CopyDetector;
use crate::flow::expiry::Watermark;
use crate::flow::fragments::FragmentReassembler;
use crate::metrics::capture::CaptureTotals;
use crate::metrics::frame::{FrameFigures, FrameRole};
use crate::metrics::lone_bounces::LoneBounceCounter;
use crate::metrics::neighbours::NeighbourTracker;
use crate::metrics::probes::{PingRecord, ProbeTracker, TraceRecord};
use crate::metrics::scope::ScopeTotals;
use crate::metrics::wifi::JoinTracker;
use crate::metrics::{FlowlessFailures, Record};
use crate::proto::decode_as::DecodeAs;
use crate::proto::dns::Lookups;
use crate::proto::http::{BodyFragments, BodyId};
use crate::proto::{EventSink, Keys};
use crate::tcp::Revision;

/// Ended flows and transactions per batch sent to the records thread: enough to make sending cheap, and few enough
/// to take little memory.
pub(crate) const ENDED_BATCH_LEN: usize = 256;

bitflags::bitflags! {
    /// The outputs that an analysis is asked for. It skips the work behind the others.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Needs: u8 {
        /// The part of [`Annotations`] that is about a frame's flow and its TCP header.
        const HEADERS = 1;
        /// Its messages and plaintext too, for which TCP's streams must be read.
        const MESSAGES = 1 << 5 | Needs::HEADERS.bits();
        /// All [`Annotations`] and [`Amendment`]s, as a store keeps them.
        const ANNOTATIONS = 1 << 6 | Needs::MESSAGES.bits();
        /// The [`Record`]s of flows. Without them, flows are tracked but not measured.
        const FLOW_RECORDS = 1 << 1;
        /// Those of transactions too.
        const RECORDS = 1 << 7 | Needs::FLOW_RECORDS.bits();
        /// The bytes of HTTP bodies.
        const BODIES = 1 << 2;
        /// A log of which flows have changed, for [`Analysis::take_changes`].
        const SNAPSHOTS = 1 << 3;
        /// The [`FrameFigures`] of each frame, for a sink of records.
        const FRAME_FIGURES = 1 << 4;
    }
}

/// What all flows of a capture share.
#[derive(Default)]
struct Shared {
    lookups: Lookups,
    events: EventSink,
    /// Bytes that wait behind holes in TCP streams, over all connections.
    held_bytes: usize,
    /// Bytes of unfinished messages, over all connections.
    buffered_bytes: usize,
    keys: Keys,
    decode_as: DecodeAs,
}

/// The results that belong to the capture as a whole, and so are known only at its end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conclusion {
    pub totals: CaptureTotals,
    pub pings: Vec<PingRecord>,
    pub traces: Vec<TraceRecord>,
    pub flowless: FlowlessFailures,
    /// How far the capture's time had come. On a silent interface that is beyond the last frame.
    pub now: Timestamp,
    /// Present if a scope has narrowed the records and the lists above.
    pub scope: Option<Box<ScopeTotals>>,
}

/// The state of one capture's analysis. The default gives records and nothing else.
#[derive(Default)]
pub(crate) struct Analysis {
    annotates: bool,
    /// The annotations list messages and plaintext.
    shows_messages: bool,
    /// The annotations have each frame's measures.
    measures_frames: bool,
    skips_records: bool,
    skips_transactions: bool,
    /// Nobody needs what TCP's streams hold, or DNS's lookups.
    skips_streams: bool,
    /// The user's limit on open flows, if there is one.
    max_flows: Option<usize>,
    /// The frame last observed.
    at: Moment,
    /// How far the capture's time has come. On a silent interface that is beyond the last frame.
    now: Timestamp,
    /// The tick of the expiry timers in which flows were last expired.
    expired_tick: i64,
    totals: CaptureTotals,
    copies: CopyDetector,
    fragments: FragmentReassembler,
    flows: OpenFlows,
    time_wait: TimeWait,
    probes: ProbeTracker,
    neighbours: NeighbourTracker,
    wifi_joins: JoinTracker,
    lone_bounces: LoneBounceCounter,
    attempts: Attempts,
    listeners: feedback::Listeners,
    shared: Shared,
    /// Present once the source has brought notes, as only an interface does.
    notes: Option<Box<processes::Notes>>,
    /// The next `udp.stream` and the next `tcp.stream`, in that order.
    streams: [u32; 2],
    /// The annotations of the frame last observed.
    annotations: Annotations,
    /// The TCP flags of earlier frames that the frame last observed has changed.
    revisions: Vec<Revision>,
    /// Flows and transactions that are over, and have not been taken yet.
    ended: Vec<Ended>,
    /// Present with [`Needs::SNAPSHOTS`].
    change_log: Option<ChangeLog>,
}

impl Analysis {
    pub(crate) fn new(needs: Needs) -> Analysis {
        let measures_frames = needs.contains(Needs::ANNOTATIONS) || needs.contains(Needs::FRAME_FIGURES);
        let mut analysis = Analysis {
            // The change log learns a frame's flow from its annotations.
            annotates: needs.intersects(Needs::HEADERS | Needs::SNAPSHOTS | Needs::FRAME_FIGURES),
            // QUIC's measures are among the events that its parser reports with the messages.
            shows_messages: needs.contains(Needs::MESSAGES) || measures_frames,
            measures_frames,
            skips_streams: needs == Needs::HEADERS,
            skips_records: !needs.contains(Needs::FLOW_RECORDS),
            skips_transactions: !needs.contains(Needs::RECORDS),
            change_log: needs.contains(Needs::SNAPSHOTS).then(ChangeLog::default),
            ..Analysis::default()
        };
        analysis.shared.lookups.is_unneeded = analysis.skips_streams;
        analysis.shared.events.bodies = needs.contains(Needs::BODIES).then(BodyFragments::default);
        analysis
    }

    /// Has each open connection parked after each of its segments, to show that this changes nothing.
    #[cfg(any(test, fuzzing))]
    pub(crate) fn park_at_every_chance(&mut self) {
        self.flows.park_at_every_chance();
    }

    /// Whether an open connection has been parked and woken again.
    #[cfg(test)]
    pub(crate) fn has_woken_flows(&self) -> bool {
        let was_woken = |kept: &_| matches!(kept, open_flows::KeptFlow::Awake(flow) if flow.times_woken > 0);
        !self.flows.slots_by_id(was_woken).is_empty()
    }

    /// Has the protocols that `rules` name read on their ports. Call it before the first frame.
    pub(crate) fn set_port_rules(&mut self, rules: &[PortRule]) {
        self.shared.decode_as = DecodeAs::new(rules);
    }

    /// Receives what comes with `batch` besides frames: TLS secrets, notes, the limit on flows, and time that passed in
    /// silence. Call it before observing the batch's frames.
    pub(crate) fn begin_batch(&mut self, batch: &Batch) {
        self.shared.keys.add(&batch.tls_secrets);
        self.shared.keys.may_grow = batch.expects_secrets;
        if let Some(log) = &mut self.change_log
            && !batch.tls_secrets.is_empty()
        {
            log.on_secrets();
        }
        self.max_flows = batch.max_flows;
        self.begin_notes(batch);
        if let Some(silence) = batch.silence {
            let likely = self.at.time + silence.time;
            self.now = if silence.is_certain { likely } else { self.at.time };
            self.expire(Watermark { certain: self.now, likely });
        }
    }

    /// Moves the capture's time on to `time`, until which no frame has come.
    pub(crate) fn wait_until(&mut self, time: Timestamp) {
        self.now = self.now.max(time);
    }

    /// Analyzes the capture's next frame.
    pub(crate) fn observe(&mut self, frame: &Frame) {
        let has_notes = self.notes.is_some();
        if has_notes {
            self.next_note();
        }
        with_decoded(frame, |packet| self.on_packet(frame, packet));
        if has_notes {
            self.annotate_with_note();
        }
    }

    #[inline(always)]
    fn on_packet(&mut self, frame: &Frame, packet: &Packet) {
        let previous = self.at;
        self.advance_to(frame);
        let is_damaged = frame.meta.has_crc_error() || packet.has_bad_fcs();
        self.totals.on_frame(frame, packet, self.at);
        self.revisions.clear();
        self.shared.events.answered.clear();
        self.analyze_packet(frame, packet, is_damaged, previous);
        if packet.next_subframe_start.is_some() {
            self.on_later_subframes(frame, packet, is_damaged, previous);
        }
    }

    /// Analyzes the packets of an A-MSDU that follow its `first`, and adds their annotations to that one's.
    #[cold]
    fn on_later_subframes(&mut self, frame: &Frame, first: &Packet, is_damaged: bool, previous: Moment) {
        let mut annotations = std::mem::take(&mut self.annotations);
        for packet in first.later_subframes() {
            let payload = packet.bytes(packet.payload());
            self.shared.events.later_subframe_payload = self.annotates.then(|| payload.to_vec());
            self.analyze_packet(frame, &packet, is_damaged, previous);
            if self.annotates {
                self.annotations.later_subframe_start = packet.later_subframe_start;
                annotations.later_subframes.push(std::mem::take(&mut self.annotations));
            }
        }
        self.shared.events.later_subframe_payload = None;
        self.annotations = annotations;
    }

    /// Analyzes one packet of `frame`, and leaves its annotations. `previous` is the frame before.
    #[inline(always)]
    fn analyze_packet(&mut self, frame: &Frame, packet: &Packet, is_damaged: bool, previous: Moment) {
        if self.annotates {
            self.begin_annotations(previous);
        }
        if is_damaged {
            self.on_damaged(packet);
        } else {
            self.route(packet, frame.meta.interface);
        }
        if !self.shared.events.notices.is_empty() {
            self.deliver_notices(None);
        }
        while let Some(lookup) = self.shared.lookups.take_excess() {
            self.end_lookup(lookup);
        }
        if self.annotates {
            // An ICMP error names the flow that it is about, and is none of that flow's own frames.
            if self.annotations.flow.is_none() || matches!(packet.transport, Some(Transport::Icmp(_))) {
                self.annotations.role = Some(FrameRole::outside_flows(packet));
            }
            self.finish_annotations();
        }
    }

    /// Moves the frame count and the time on to `frame`, and ends the flows that have timed out by then.
    #[inline(always)]
    fn advance_to(&mut self, frame: &Frame) {
        let previous = self.at;
        self.at = Moment {
            frame: FrameNo(previous.frame.0.saturating_add(1)),
            time: frame.meta.time.unwrap_or(previous.time),
        };
        self.now = self.at.time;
        // One frame with a wrong timestamp must not end every flow, so the frame before it has to agree.
        let agreed = self.at.time.min(previous.time);
        if Watermark::tick_of(agreed) != self.expired_tick {
            self.expired_tick = Watermark::tick_of(agreed);
            self.expire(Watermark::at(agreed));
        }
    }

    /// Starts the current frame's annotations, and has the parsers report their messages.
    #[inline(always)]
    fn begin_annotations(&mut self, previous: Moment) {
        let at = self.at;
        let since_first = self.totals.start.map_or(TimeDelta::ZERO, |start| at.time - start);
        let since_previous = if at.frame.0 > 1 { at.time - previous.time } else { TimeDelta::ZERO };
        self.annotations.clear();
        self.annotations.number = at.frame;
        self.annotations.since_first = since_first;
        self.annotations.since_previous = since_previous;
        if self.shows_messages {
            // The lists go back and forth, so that they are allocated only once.
            let events = &mut self.shared.events;
            events.frame = Some(at.frame);
            events.messages = std::mem::take(&mut self.annotations.messages);
            events.plaintext = Some(std::mem::take(&mut self.annotations.plaintext));
        }
    }

    /// Moves what the parsers reported into the current frame's annotations.
    #[inline(always)]
    fn finish_annotations(&mut self) {
        if self.shows_messages {
            self.annotations.messages = std::mem::take(&mut self.shared.events.messages);
            self.annotations.quic = self.shared.events.quic.take();
            self.annotations.plaintext = self.shared.events.plaintext.take().unwrap_or_default();
        }
        if let Some(log) = &mut self.change_log
            && let Some(flow) = &self.annotations.flow
        {
            log.on_packet(flow.id);
        }
    }

    /// The annotations of the frame last observed.
    pub(crate) fn annotations(&self) -> &Annotations {
        &self.annotations
    }

    /// The figures of the frame last observed, which was `wire_len` bytes long.
    pub(crate) fn frame_figures(&self, wire_len: u32) -> FrameFigures {
        let annotations = &self.annotations;
        FrameFigures {
            number: self.at.frame,
            time: self.at.time,
            wire_len,
            flow: annotations.flow.map(|flow| flow.id),
            role: annotations.role(),
            flags: annotations.analysis_flags_of_frame(),
            measures: annotations.measures,
            is_match: false,
        }
    }

    /// What the frame last observed showed about earlier frames.
    pub(crate) fn amendments(&self) -> impl Iterator<Item = (FrameNo, Amendment)> {
        let current = self.at.frame;
        let flags = self
            .revisions
            .iter()
            .map(|&Revision { frame, flag, is_set }| (frame, Amendment::Flag { flag, is_set }));
        let answered = self.shared.events.answered.iter();
        let requests = answered.map(|&(request, response)| (request, Amendment::AnsweredIn(response)));
        let datagrams = self.annotations.of_each_packet().flat_map(|packet| &packet.datagram);
        let fragments = datagrams.flat_map(|datagram| &datagram.frames);
        let earlier_fragments = fragments
            .filter(move |&&frame| frame != current)
            .map(move |&frame| (frame, Amendment::ReassembledIn(current)));
        flags.chain(requests).chain(earlier_fragments)
    }

    /// The time of the first frame, from which records count their starts.
    pub(crate) fn capture_start(&self) -> Option<Timestamp> {
        self.totals.start
    }

    /// Takes the parts of HTTP bodies that have been read. All of a body comes before its record.
    pub(crate) fn take_body_data(&mut self) -> impl Iterator<Item = (BodyId, Vec<u8>)> {
        self.shared.events.bodies.iter_mut().flat_map(|bodies| bodies.fragments.drain(..))
    }

    /// How many flows and transactions wait to be taken.
    pub(crate) fn ended_len(&self) -> usize {
        self.ended.len()
    }

    /// Takes the flows and transactions that are over, so that another thread can make their records.
    pub(crate) fn take_ended(&mut self) -> Vec<Ended> {
        // The next batch will be of about this size, and a quarter more saves growing it.
        let capacity = self.ended.len() * 5 / 4;
        std::mem::replace(&mut self.ended, Vec::with_capacity(capacity))
    }

    /// Takes the flows and transactions that are over, and makes their records on this thread.
    pub(crate) fn take_records(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        for ended in self.ended.drain(..) {
            ended.make_records(&mut records);
        }
        records
    }

    /// Ends every flow and lookup, and passes each record that has not been taken to `on_record`.
    pub(crate) fn finish(self, mut on_record: impl FnMut(Record)) -> Conclusion {
        self.finish_in_batches(|analysis| {
            for record in analysis.take_records() {
                on_record(record);
            }
        })
    }

    /// Ends every flow and lookup. `on_batch` must take what has ended. It is called whenever [`ENDED_BATCH_LEN`] are
    /// waiting, and once more at the end.
    pub(crate) fn finish_in_batches(mut self, mut on_batch: impl FnMut(&mut Analysis)) -> Conclusion {
        for slot in self.flows.slots_by_id(|_| true) {
            // No late segment can come now, so no connection is remembered as in TIME-WAIT.
            let flow = self.flows.remove(slot, |_| {});
            self.end_flow(flow);
            if self.ended.len() >= ENDED_BATCH_LEN {
                on_batch(&mut self);
            }
        }
        for lookup in self.shared.lookups.take_all() {
            self.end_lookup(lookup);
            if self.ended.len() >= ENDED_BATCH_LEN {
                on_batch(&mut self);
            }
        }
        on_batch(&mut self);
        let (pings, traces) = self.probes.records(self.totals.start.unwrap_or_default(), self.at.time);
        let mut totals = std::mem::take(&mut self.totals);
        self.write_drop_counts(&mut totals);
        let (wifi, wifi_bytes) = self.wifi_joins.finish(self.at.time);
        totals.wifi_joins = wifi_bytes;
        let flowless = FlowlessFailures {
            wifi,
            bounces: self.lone_bounces.into_list(),
            neighbours: self.neighbours.into_failures(),
            has_flows: self.streams != [0; 2],
            capture_start: totals.start.unwrap_or_default(),
        };
        Conclusion { totals, pings, traces, flowless, now: self.now, scope: None }
    }

    /// Writes to `totals` how many datagrams were never reassembled, and how often each cap on memory was reached.
    fn write_drop_counts(&self, totals: &mut CaptureTotals) {
        totals.incomplete_datagrams = self.fragments.incomplete();
        totals.caps_reached = self.shared.events.reached;
        totals.caps_reached.record(Cap::RecentPackets, self.copies.overflowed());
        totals.caps_reached.record(Cap::Fragments, self.fragments.evicted);
        totals.caps_reached.record(Cap::PendingLookups, self.shared.lookups.evicted);
    }
}
