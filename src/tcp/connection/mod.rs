//! A connection's two directions, and the order in which its estimators receive each segment.
//!
//! [`Connection::on_segment`] is the entry point. A segment goes to the handshake (`opening`), then to its own
//! direction as data (`data`), and then to the other direction as an acknowledgment (`acks`). When it is over, `causes` sorts its
//! drops by what caused them.

mod acks;
mod causes;
mod data;
mod membership;
mod opening;

use serde::{Deserialize, Serialize};

pub(crate) use self::causes::{DropCauses, EndTimes, Silence, StalledOpening};
pub(crate) use self::membership::Membership;
use self::opening::HalfOpen;
use super::clock::FlowClock;
use super::ecn::CongestionReports;
use super::flags::{AnalysisFlags, Revision};
use super::handshake::Handshake;
use super::loss::RecoveryStats;
use super::min_max::MinMax;
use super::receiver::ReceiverState;
use super::rtt::{PathRtt, TimestampCarrier};
use super::segment::{Arrival, SegmentVerdict};
use super::sender::Sender;
use super::turns::TurnTracker;
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::{Pair, Side};

/// Stacks delay an ACK by up to 200 ms. One that is later than this was slowed by the network.
const LONGEST_ACK_DELAY: TimeDelta = TimeDelta::millis(250);

/// Everything that is tracked about one TCP connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Connection {
    handshake: Handshake,
    /// Each side as a sender of data.
    senders: Pair<Sender>,
    /// Each side as a sender of ACKs.
    receivers: Pair<ReceiverState>,
    path: PathRtt,
    turns: TurnTracker,
    /// Allocated at the first sign that the server did not take the client's ACK.
    half_open: Option<Box<HalfOpen>>,
    /// Data of this side has reached the capture point with a wrong checksum.
    has_damaged_data: Pair<bool>,
    has_sent_reset: Pair<bool>,
    is_reset: bool,
    /// How many of the latest segments had sequence numbers that were not this connection's.
    strays_in_a_row: u8,
}

impl Connection {
    /// What the capture shows of the handshake.
    pub(crate) fn handshake(&self) -> &Handshake {
        &self.handshake
    }

    /// The direction in which `side` sends data.
    #[inline]
    pub(crate) fn sender(&self, side: Side) -> &Sender {
        &self.senders[side]
    }

    /// What is known of the round-trip time.
    pub(crate) fn path(&self) -> &PathRtt {
        &self.path
    }

    /// How much of the wait for `host`'s answer was the network's. The request's last segment passed the capture
    /// point at `sent`, and the answer's first at `answered`.
    #[inline]
    pub(crate) fn network_share_of_wait(
        &self,
        host: Side,
        sent: Timestamp,
        answered: Timestamp,
    ) -> Option<TimeDelta> {
        let usual = self.path.response_leg(host, answered)?;
        // An ACK that came far later than usual shows that this request's round trip was slower than the path's.
        match self.senders[!host].last_new_ack() {
            Some(ack) if ack.time < answered && (ack.time - sent) - usual > LONGEST_ACK_DELAY => {
                Some(ack.time - sent)
            }
            _ => Some(usual),
        }
    }

    /// The range of the windows that `side` has advertised; `None` if their scale is unknown.
    pub(crate) fn window_range(&self, side: Side) -> Option<MinMax> {
        self.receivers[side].window_range()
    }

    /// Whether `side` has ever reported data that it received twice (RFC 2883).
    pub(crate) fn has_sent_dsack(&self, side: Side) -> bool {
        self.receivers[side].has_sent_dsack()
    }

    /// Whether `side` has ever reported missing data, by a SACK or by duplicate ACKs.
    pub(crate) fn has_reported_holes(&self, side: Side) -> bool {
        self.receivers[side].has_reported_holes()
    }

    /// The ACKs so far in which `side` reported ECN congestion marks.
    pub(super) fn congestion_signals(&self, side: Side) -> u32 {
        self.receivers[side].congestion_signals()
    }

    /// The reports in which `side` told of ECN congestion marks, if it made any.
    pub(crate) fn congestion_reports(&self, side: Side) -> Option<&CongestionReports> {
        self.receivers[side].congestion_reports().filter(|_| !self.handshake.has_declined_ecn())
    }

    /// Whether the capture holds a bare ACK from `side`. A capture that was filtered down to data holds none.
    pub(super) fn has_bare_ack_from(&self, side: Side) -> bool {
        self.receivers[side].has_sent_bare_ack()
    }

    fn has_any_bare_ack(&self) -> bool {
        self.receivers.0.iter().any(ReceiverState::has_sent_bare_ack)
    }

    /// Whether either side has sent a reset. One that refused only an earlier SYN does not count.
    pub(crate) fn is_reset(&self) -> bool {
        self.is_reset
    }

    /// Whether both sides have sent a FIN.
    pub(crate) fn is_closed(&self) -> bool {
        self.senders.0.iter().all(|sender| sender.fin().is_some())
    }

    /// The losses and retransmissions of `side`'s data; `None` if there was no sign of any.
    ///
    /// If either direction has retransmitted or reordered, drops that could have left no trace are added as undecided.
    pub(crate) fn recovery_stats(&self, side: Side) -> Option<RecoveryStats> {
        let sender = &self.senders[side];
        let mut stats = sender.recovery_stats();
        if !sender.has_late_or_repeated_data() && !self.senders[!side].has_late_or_repeated_data() {
            return stats;
        }
        if !self.receivers[!side].has_sent_sack()
            && let Some(stats) = &mut stats
        {
            stats.undecide_losses_amid_reordering();
        }
        let tail_drops = u64::from(sender.possible_tail_drops());
        let possible_drops = tail_drops.max(self.drops_suggested_by_peer_timeouts(side));
        // One drop is always within the tolerated error, and must not give a clean direction empty statistics.
        if possible_drops > 1 {
            stats.get_or_insert_default().add_possible_drops(possible_drops);
        }
        stats
    }

    /// How many uncounted drops of `side`'s data would explain the other side's spurious timeouts.
    ///
    /// When `side`'s ACKs ride on its data, each dropped data segment takes an ACK with it, and the peer's timer fires
    /// in vain. A timer that is simply too short looks the same, so this is only an upper bound.
    fn drops_suggested_by_peer_timeouts(&self, side: Side) -> u64 {
        let sender = &self.senders[side];
        let drops_would_show = sender.has_per_connection_ids() || self.path.is_beside(side);
        if !self.receivers[side].mostly_piggybacks() || drops_would_show {
            return 0;
        }
        let Some(peer) = self.senders[!side].recovery_stats() else { return 0 };
        let by_timer = peer.timeouts + peer.tail_probes;
        let maybe_spurious = peer.spurious.count + peer.undecided.count;
        by_timer.min(maybe_spurious).saturating_sub(sender.lost_at_most())
    }

    /// Frees the spare capacity of the queues of unacknowledged segments.
    pub(crate) fn shrink(&mut self) {
        for sender in &mut self.senders.0 {
            sender.shrink();
        }
    }

    /// Analyzes a segment that belongs to this connection. Corrections to earlier frames are pushed to `revisions`.
    #[inline]
    pub(crate) fn on_segment(
        &mut self,
        arrival: &Arrival,
        clock: &FlowClock,
        revisions: &mut Vec<Revision>,
    ) -> SegmentVerdict {
        let &Arrival { from, ip, tcp, at, .. } = arrival;
        self.strays_in_a_row = 0;
        self.learn_isns(from, tcp);
        self.path.on_packet(from, ip.ttl);
        let mut verdict = self.verdict_with_offsets(from, tcp);
        if tcp.has(Flags::RST) {
            self.handshake.on_reset(from, at);
            self.is_reset = true;
            self.has_sent_reset[from] = self.handshake.refused().is_none();
            return verdict;
        }
        if tcp.has(Flags::SYN) || self.handshake.is_under_way() {
            self.on_handshake_segment(arrival, &mut verdict);
        }
        self.on_timestamps(arrival, &mut verdict);

        let mut has_next_ip_id = false;
        if let Some(probe) = self.senders[from].probe_flag(tcp, verdict.start) {
            verdict.flags |= probe;
            // A window probe's byte is the stream's next, whereas a keep-alive's is filler.
            verdict.has_data = probe == AnalysisFlags::WINDOW_PROBE && tcp.payload_len == 1;
            self.senders[from].on_probe(arrival, verdict.has_data);
        } else {
            has_next_ip_id = self.on_data(arrival, clock, &mut verdict, revisions);
        }
        if let Some(offset) = verdict.ack {
            self.on_ack(arrival, offset, has_next_ip_id, &mut verdict, revisions);
        }
        if let Some(turn) = verdict.turn_start
            && let Some(response_time) = turn.response_time
            && let Some(sample) = self.path.on_response(from, response_time, at.time)
        {
            verdict.round_trip = Some(sample);
        }
        verdict
    }

    /// A verdict that has only the segment's sequence and ACK numbers, as offsets.
    #[inline]
    fn verdict_with_offsets(&self, from: Side, tcp: &Tcp) -> SegmentVerdict {
        SegmentVerdict {
            start: self.senders[from].offset(tcp.seq) + i64::from(tcp.has(Flags::SYN)),
            ack: tcp.has(Flags::ACK).then(|| self.senders[!from].offset(tcp.ack)),
            ..SegmentVerdict::default()
        }
    }

    /// Passes the segment's timestamp option to the RTT estimator.
    #[inline]
    fn on_timestamps(&mut self, arrival: &Arrival, verdict: &mut SegmentVerdict) {
        let &Arrival { from, tcp, at, .. } = arrival;
        let Some(timestamps) = tcp.options.timestamps else { return };
        // The echo is valid only with the ACK bit (RFC 7323 section 3.2).
        if !tcp.has(Flags::ACK) {
            return;
        }
        let sender = &self.senders[from];
        let carrier = if tcp.payload_len == 0 && !tcp.has(Flags::SYN | Flags::FIN) {
            TimestampCarrier::BareAck
        } else if tcp.payload_len > 0 && verdict.start < sender.snd_max() {
            TimestampCarrier::Retransmission
        } else {
            TimestampCarrier::NewData
        };
        let sample = self.path.on_timestamps(from, timestamps, carrier, sender.was_last_full(), at.time);
        verdict.round_trip = verdict.round_trip.or(sample);
    }
}
