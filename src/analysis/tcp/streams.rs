//! Passes a TCP connection's bytes to its session, in order.

use std::net::SocketAddr;

use super::TcpFlow;
use crate::analysis::Shared;
use crate::base::limits::{self, Cap};
use crate::base::units::{FlowId, Moment};
use crate::decode::VirtualNetwork;
use crate::decode::tcp::Flags;
use crate::flow::stream::{Chunk, SegmentPayload, StreamReassembler};
use crate::flow::{Pair, Side};
use crate::proto::dns::Lookups;
use crate::proto::{EventSink, StreamContext, StreamSession};
use crate::tcp::{Arrival, SegmentVerdict};

/// Which flow a connection is, as its parser is told.
#[derive(Clone, Copy)]
pub(in crate::analysis) struct FlowIdentity<'a> {
    pub id: FlowId,
    pub ends: &'a Pair<SocketAddr>,
    pub tenant: VirtualNetwork,
}

impl TcpFlow {
    /// Starts both streams at the byte after the SYN, whose relative sequence number is 1.
    fn start_streams(&mut self) {
        for stream in &mut self.streams.0 {
            stream.start_at(1);
        }
    }

    /// Passes a segment's bytes to the session, with any held bytes that it puts in order.
    #[inline]
    pub(super) fn deliver(
        &mut self,
        flow: FlowIdentity,
        arrival: &Arrival,
        verdict: &SegmentVerdict,
        shared: &mut Shared,
    ) {
        let &Arrival { from, tcp: header, at, .. } = arrival;
        if header.has(Flags::SYN) {
            self.start_streams();
        }
        let has_fin = header.has(Flags::FIN) && !header.has(Flags::RST);
        if !verdict.has_data && !has_fin {
            return;
        }
        let Shared { lookups, events, held_bytes, buffered_bytes, keys, decode_as } = shared;
        let tcp = &self.connection;
        let session = &mut self.session;
        let mut cx = StreamContext {
            flow: flow.id,
            ends: flow.ends,
            tenant: flow.tenant,
            tcp,
            lookups,
            events,
            keys,
            decode_as,
        };
        // A hole that the receiver has acknowledged was missed by the capture, and will never be filled.
        let acked = |side: Side| tcp.sender(side).snd_una().unwrap_or(i64::MIN);
        let (stream, peer_stream) = self.streams.split(from);

        if peer_stream.has_hole() {
            // What this segment answers must be read first. It is not shown on this frame, which goes the other way.
            let current_frame = cx.events.frame.take();
            peer_stream
                .skip_holes_to(acked(!from), held_bytes, &mut |chunk| session.on_data(!from, chunk, &mut cx));
            cx.events.frame = current_frame;
        }

        let segment = SegmentPayload {
            offset: verdict.start,
            captured: header.payload,
            len: header.payload_len,
            at,
            ack: verdict.ack,
        };
        let mut on_chunk = |chunk: Chunk| session.on_data(from, chunk, &mut cx);
        // A segment beyond a hole is held. If no hole is left after that, the cap on held bytes gave them all up.
        let mut is_held = stream.on_segment(segment, held_bytes, &mut on_chunk);
        let has_reached_cap = is_held && !stream.has_hole();
        if stream.has_hole() {
            stream.skip_holes_to(acked(from), held_bytes, &mut on_chunk);
            // Skipping the holes may have delivered this segment too.
            is_held &= stream.position() <= Some(verdict.start);
        }
        if has_reached_cap {
            cx.events.reached.record(Cap::ReorderedBytes, 1);
        }
        if tcp.sender(from).fin().is_some_and(|fin| stream.position() >= Some(fin)) {
            session.on_end_of_stream(from, &mut cx);
        }

        *buffered_bytes -= self.buffered_bytes;
        self.buffered_bytes = session.buffered_bytes();
        if limits::exceeds_message_budget(self.buffered_bytes, *buffered_bytes) {
            session.drop_buffers(&mut cx);
            cx.events.reached.record(Cap::UnfinishedMessages, 1);
            self.buffered_bytes = 0;
        }
        *buffered_bytes += self.buffered_bytes;

        if is_held && cx.events.is_frame_shown() && session.can_preview() {
            preview(from, segment, cx);
        }
    }

    /// No more segments will come: reads what is held behind holes, and closes the session.
    pub(in crate::analysis) fn close(
        &mut self,
        flow: FlowIdentity,
        client: Side,
        last: Moment,
        shared: &mut Shared,
    ) {
        shared.buffered_bytes -= std::mem::take(&mut self.buffered_bytes);
        // Nothing that is read now belongs on the current frame, but bodies and caps still count.
        let mut events = EventSink::default();
        events.bodies = shared.events.bodies.take();
        events.reached = shared.events.reached;
        let mut cx = StreamContext {
            flow: flow.id,
            ends: flow.ends,
            tenant: flow.tenant,
            tcp: &self.connection,
            lookups: &mut shared.lookups,
            events: &mut events,
            keys: &shared.keys,
            decode_as: &shared.decode_as,
        };
        for side in [client, !client] {
            let stream = &mut self.streams[side];
            let sender = self.connection.sender(side);
            let mut on_chunk = |chunk: Chunk| self.session.on_data(side, chunk, &mut cx);
            stream.flush(&mut shared.held_bytes, &mut on_chunk);
            // ACKs may show data at the end that the capture missed. A direction that is wholly absent is no gap.
            if sender.unique_bytes() > 0
                && let Some(end) = sender.acked_data_end()
            {
                stream.skip_to(end, last, &mut on_chunk);
            }
            if sender.fin().is_some() {
                self.session.on_end_of_stream(side, &mut cx);
            }
        }
        self.session.on_close(&mut cx);
        shared.events.bodies = events.bodies;
        shared.events.reached = events.reached;
    }
}

/// Reads an out-of-order segment by itself, so that a message at its start is shown on its own frame. Only the
/// messages are kept: the segment counts toward transactions later, when it is read in its place.
#[cold]
fn preview(from: Side, segment: SegmentPayload, cx: StreamContext) {
    let mut cx = StreamContext { lookups: &mut Lookups::default(), ..cx };
    let bodies = cx.events.bodies.take();
    let mut session = StreamSession::default();
    let mut held_bytes = 0;
    StreamReassembler::default()
        .on_segment(segment, &mut held_bytes, &mut |chunk| session.on_data(from, chunk, &mut cx));
    cx.events.bodies = bodies;
}
