//! Joins the parts of one TCP connection: its TCP tracking, its two byte streams, its session and its meters.

mod conversation;
mod ending;
mod figures;
mod meters;
mod routing;
mod streams;

use serde::{Deserialize, Serialize};

use self::meters::Meters;
pub(super) use self::streams::FlowIdentity;
use super::annotations::TcpAnnotations;
use crate::base::units::Moment;
use crate::decode::tcp::Tcp;
use crate::flow::stream::StreamReassembler;
use crate::flow::{Pair, SegmentCounts, Side, Timeout};
use crate::metrics::conversation::Conversation;
use crate::metrics::frame::Measures;
use crate::proto::dns::Resolution;
use crate::proto::{Reply, StreamSession};
use crate::tcp::{AnalysisFlags, Connection, FlowClock, PauseTracker, SegmentVerdict, Teardown};

/// All that is kept of a TCP connection beyond what any flow has.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TcpFlow {
    pub connection: Connection,
    pub clock: FlowClock,
    pub session: StreamSession,
    pub pauses: PauseTracker,
    /// The DNS lookup that the client waited for before it connected.
    pub dns_wait: Option<Box<Resolution>>,
    /// The end that the link's header names as the capturing host.
    named_capture_host: Option<Side>,
    /// The session's part of [`super::Shared::buffered_bytes`].
    buffered_bytes: usize,
    streams: Pair<StreamReassembler>,
    meters: Meters,
    teardown: Teardown,
    /// Until when the capture watched the connection, with its last frame. It is set when the flow ends.
    watched_until: Option<Moment>,
    /// Present once it has carried data that no parser made transactions of.
    conversation: Option<Box<Conversation>>,
}

impl TcpFlow {
    /// How long the connection may be silent before it is over. `is_two_way` says that the capture has packets of
    /// both directions.
    #[inline]
    pub(crate) fn timeout(&self, is_two_way: bool) -> Timeout {
        let tcp = &self.connection;
        let first = tcp.sender(Side::First);
        let second = tcp.sender(Side::Second);
        if tcp.is_reset() {
            Timeout::Reset
        } else if tcp.handshake().is_under_way() && first.unique_bytes() == 0 {
            Timeout::Transitory
        } else if first.fin().is_none() && second.fin().is_none() {
            Timeout::Established
        } else if first.is_fin_acked() && second.is_fin_acked() {
            Timeout::Closed
        } else if tcp.is_closed() || !is_two_way {
            // With only one direction captured, the other side's FIN would not be seen.
            Timeout::Transitory
        } else {
            // A pool may keep a connection that the server has closed for as long as any other.
            Timeout::Established
        }
    }

    /// Frees the memory that a transfer needed. A closed connection stays only to recognise late segments.
    pub(crate) fn shrink(&mut self) {
        if self.meters.shrink() {
            self.connection.shrink();
        }
    }

    /// The losses of both directions so far.
    fn proven_losses(&self) -> SegmentCounts {
        Side::BOTH.into_iter().map(|side| self.connection.sender(side).proven_losses()).sum()
    }

    /// What a segment of `payload_len` that has just been tracked adds to the figures over time. `losses_before` is
    /// what [`TcpFlow::proven_losses`] gave before that.
    fn measures(
        &self,
        from: Side,
        payload_len: u32,
        verdict: &SegmentVerdict,
        losses_before: SegmentCounts,
    ) -> Measures {
        let data_len = if verdict.has_data { payload_len } else { 0 };
        let is_offloaded = verdict.flags.contains(AnalysisFlags::OFFLOADED);
        let segments = if is_offloaded {
            data_len.div_ceil(self.connection.sender(from).effective_mss())
        } else {
            data_len.min(1)
        };
        let counts = SegmentCounts::seen(segments) + self.proven_losses() - losses_before;
        Measures::new(counts, verdict.round_trip.filter(|&sample| sample >= self.clock_resolution()))
    }

    /// What is needed to show a segment that has just been tracked.
    fn annotations(&self, from: Side, segment: &Tcp, verdict: &SegmentVerdict) -> TcpAnnotations {
        let tcp = &self.connection;
        let sender = tcp.sender(from);
        let in_flight = if verdict.has_data { sender.in_flight() } else { None };
        let acked_segment = verdict.timed_ack.filter(|timed| timed.is_exact);
        TcpAnnotations {
            analysis_flags: verdict.flags,
            start: verdict.start,
            ack: verdict.ack,
            seq_base: sender.isn().unwrap_or(segment.seq),
            ack_base: tcp.sender(!from).isn().unwrap_or_default(),
            window_shift: tcp.handshake().window_shift(from),
            mss: sender.effective_mss(),
            in_flight: in_flight.filter(|&bytes| bytes > 0).map(|bytes| bytes as u32),
            acks: acked_segment.map(|timed| Reply { to: timed.frame, after: timed.elapsed }),
            round_trip: verdict.round_trip,
            handshake_rtt: tcp.handshake().rtt(),
            duplicate_ack: verdict.duplicate_ack,
        }
    }
}
