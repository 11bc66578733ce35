//! Follows the packets that one side sends: which are new, late, repeated or sent again.

mod settling;

use super::content::{Channel, PacketContent, Piece};
use super::evidence::Missed;
use super::gaps::{Gap, Gaps, Report};
use super::loss::LossTally;
use super::offsets::{Offsets, PieceVerdict};
use super::sent::{Original, SentPacket, SentPackets};
use super::verdict::Verdict;
use crate::base::limits::{HOLES, UNACKNOWLEDGED_SEGMENTS};
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::{EventCount, TimeSpan};
use crate::proto::quic::frame::StreamId;
use crate::proto::quic::number_space::Space;
use crate::tcp::{AnalysisFlags, CongestionReports, RecoveryStats, Revision};

/// How many numbers below the first that is seen may be those of lost packets. It is a few initial windows.
const NUMBERS_BEFORE_FIRST: u64 = 64;
/// Every path carries datagrams of this size (RFC 9000 section 14).
const LEAST_FULL_LEN: u64 = 1200;

/// One side's packets in one space.
#[derive(Clone, Default)]
pub(super) struct Series {
    pub sent: SentPackets,
    pub gaps: Gaps,
    pub largest_seen: Option<u64>,
    pub largest_acked: Option<u64>,
    /// How many congestion marks the receiver has counted.
    pub congestion_marks: u64,
}

/// What the rest of the connection knows when a packet arrives.
pub(super) struct SendContext<'a> {
    pub rtt: Option<TimeDelta>,
    /// The packet's ACK covers about twice as many new packets as the ones before did.
    pub acks_double: bool,
    /// Gives the receiver's limit for a new stream.
    pub first_limit: &'a dyn Fn(StreamId) -> u64,
}

/// What a packet turned out to be.
#[derive(Clone, Copy, Default)]
pub(super) struct Sending {
    pub verdict: Verdict,
    /// The bytes by which it moved the connection's position on.
    pub new_bytes: u64,
    /// Some of those are of a stream that runs both ways, as requests and responses do.
    pub has_new_message_bytes: bool,
    /// They include the first byte of such a stream.
    pub begins_message: bool,
    pub ends_stream: bool,
    /// The number before its own has not been seen.
    pub follows_gap: bool,
    /// It is late, and a hole had been put down to its gap.
    fills_blamed_gap: bool,
}

/// The data that has drawn no ACK since it was first sent again.
#[derive(Clone, Copy)]
pub(super) struct Unanswered {
    span: TimeSpan,
    timeouts: u64,
}

/// Everything that is kept about one side's packets.
#[derive(Clone, Default)]
pub(super) struct Sender {
    pub series: [Series; Space::COUNT],
    pub offsets: Offsets,
    pub loss: LossTally,
    /// The counts of retransmissions, reordering and duplicates. Those of losses are in `loss`.
    pub stats: RecoveryStats,
    pub missed_bytes: EventCount,
    pub missed: Missed,
    pub congestion: Option<CongestionReports>,
    pub unanswered: Option<Unanswered>,
    pub packets: u64,
    pub data_packets: u64,
    /// The most bytes of streams in one packet.
    pub max_stream_bytes: u32,
    pub max_acked_len: u32,
    pub was_early_data_taken: bool,
    /// How many of its packets the receiver has reported missing, even if they came later.
    pub reported_missing: u64,
    /// How many of its packet numbers have gone unseen since its last ACK.
    pub unseen_since_ack: u64,
    /// The receiver has acknowledged a packet that the capture lacks.
    pub has_missed_packets: bool,
    /// It has come up against a limit of flow control.
    pub has_reached_limit: bool,
    probe_timeouts: u64,
    /// The connection's position after the highest packet that has been acknowledged.
    pub acked_position: i64,
    /// The time of its last packet, and whether that carried new data.
    previous: Option<(Timestamp, bool)>,
    /// When it last sent data, new or not.
    last_data: Timestamp,
    has_overflowed: bool,
}

impl Sender {
    pub(super) fn has_overflowed(&self) -> bool {
        self.has_overflowed || self.offsets.has_overflowed
    }

    /// Whether the capture has seen this packet before.
    pub(super) fn is_duplicate(&self, packet: &PacketContent) -> bool {
        let series = &self.series[packet.space as usize];
        Some(packet.number) <= series.largest_seen && !series.gaps.contains(packet.number)
    }

    /// Takes a packet that is no duplicate.
    #[inline]
    pub(super) fn on_packet(
        &mut self,
        packet: &PacketContent,
        cx: &SendContext,
        revisions: &mut Vec<Revision>,
    ) -> Sending {
        let mut sending = Sending::default();
        let largest_seen = self.series[packet.space as usize].largest_seen;
        sending.follows_gap = largest_seen.is_some_and(|largest| packet.number > largest + 1);
        sending.verdict.flags = self.place_number(packet, cx, &mut sending);
        let position_before = self.offsets.position();
        for piece in &packet.pieces {
            let first_limit = if let Channel::Stream(id) = piece.channel { (cx.first_limit)(id) } else { 0 };
            let judged = self.offsets.on_piece(piece, packet.number, first_limit, packet.at.time);
            self.on_piece(piece, &judged, packet, cx.rtt, &mut sending, revisions);
        }
        sending.new_bytes = (self.offsets.position() - position_before) as u64;
        if packet.is_blocked {
            sending.verdict.flags |= AnalysisFlags::WINDOW_FULL;
        }
        self.has_reached_limit |= sending.verdict.flags.contains(AnalysisFlags::WINDOW_FULL);
        self.count(packet, cx.rtt, &mut sending);

        let series = &mut self.series[packet.space as usize];
        if sending.verdict.flags.intersects(AnalysisFlags::TIMEOUT | AnalysisFlags::TAIL_PROBE)
            && let Some(previous) = packet.number.checked_sub(1)
            && let Some(gap) = series.gaps.within(previous..=previous).next()
        {
            gap.is_before_probe = true;
        }
        if packet.space != Space::Application && !packet.pieces.is_empty() {
            self.loss.on_handshake_data(packet.at.frame, packet.space);
        }
        series.sent.insert(SentPacket::new(packet, self.offsets.position()), series.largest_acked);
        if series.sent.len() > UNACKNOWLEDGED_SEGMENTS || series.gaps.len() > HOLES {
            self.has_overflowed = true;
            self.settle_lowest_packet(packet.space);
            self.settle_lowest_gap(packet.space);
        }
        sending
    }

    /// Notes the packet's number, and gives the flag for one that is not the next.
    fn place_number(
        &mut self,
        packet: &PacketContent,
        cx: &SendContext,
        sending: &mut Sending,
    ) -> AnalysisFlags {
        let series = &mut self.series[packet.space as usize];
        let previous = self.previous.replace((packet.at.time, !packet.pieces.is_empty()));
        if Some(packet.number) < series.largest_seen {
            sending.fills_blamed_gap = series.gaps.on_late_packet(packet.number, !packet.pieces.is_empty());
            self.stats.out_of_order.add(1, [packet.at.frame]);
            return AnalysisFlags::OUT_OF_ORDER;
        }
        let largest_seen = series.largest_seen.replace(packet.number);
        let first =
            largest_seen.map_or(packet.number.saturating_sub(NUMBERS_BEFORE_FIRST), |largest| largest + 1);
        if first == packet.number {
            return AnalysisFlags::empty();
        }
        let (previous_time, follows_data) = previous.unwrap_or((packet.at.time, false));
        let follows_silence = cx.rtt.is_some_and(|rtt| packet.at.time - previous_time > rtt);
        series.gaps.insert(Gap {
            first,
            last: packet.number - 1,
            shown_at: packet.at,
            report: if Some(packet.number) <= series.largest_acked {
                Report::Missing
            } else {
                Report::Nothing
            },
            with_data: 0,
            hole: None,
            is_amid_data: follows_data && !packet.pieces.is_empty() && !follows_silence,
            follows_silence,
            acks_double: cx.acks_double,
            is_before_probe: false,
            is_partly_missed: false,
            is_before_first: largest_seen.is_none(),
        });
        if largest_seen.is_some() {
            self.unseen_since_ack = self.unseen_since_ack.saturating_add(packet.number - first);
        }
        AnalysisFlags::empty()
    }

    /// Adds what one piece shows to `sending`.
    #[inline]
    fn on_piece(
        &mut self,
        piece: &Piece,
        judged: &PieceVerdict,
        packet: &PacketContent,
        rtt: Option<TimeDelta>,
        sending: &mut Sending,
        revisions: &mut Vec<Revision>,
    ) {
        let verdict = &mut sending.verdict;
        let gaps = &mut self.series[packet.space as usize].gaps;
        if let Channel::Stream(id) = piece.channel {
            verdict.add_data(judged.position, piece.len);
            verdict.flags.set(AnalysisFlags::WINDOW_FULL, judged.reaches_limit);
            sending.has_new_message_bytes |= judged.new_bytes > 0 && id.is_bidirectional();
            sending.begins_message |= judged.new_bytes > 0 && id.is_bidirectional() && piece.start == 0;
            sending.ends_stream |= piece.is_fin;
        }
        if let Some(hole) = &judged.opened {
            // Browsers scatter their hello over their first packets, which leaves holes where nothing was lost.
            let is_hello = packet.space == Space::Initial;
            if !is_hello
                && gaps.explain_hole(hole, packet.number, LEAST_FULL_LEN.max(self.max_stream_bytes.into()))
            {
                verdict.flags |= AnalysisFlags::AFTER_GAP;
            } else {
                self.offsets.excuse(hole.id);
                let missed_bytes = self.missed.on_unexplained(*hole, packet.number, &mut self.offsets);
                if missed_bytes > 0 {
                    self.missed_bytes.add(missed_bytes, [packet.at.frame]);
                }
            }
        }
        if let Some(hole) = judged.filled.filter(|hole| hole.is_loss && hole.shown_by > packet.number)
            && !sending.fills_blamed_gap
        {
            gaps.withdraw_blame(packet.number..=hole.shown_by);
        }
        if let Some(hole) = judged.filled.filter(|hole| hole.is_loss && hole.shown_by < packet.number) {
            if let Some(rtt) = rtt {
                gaps.explain_late_repair(hole.shown_by, hole.opened, rtt, packet.at.time);
            }
            self.loss.on_repair(hole.opened, packet.at.time);
            let was_reported = self.series[packet.space as usize].largest_acked >= Some(hole.shown_by);
            verdict.add_retransmission(if was_reported {
                AnalysisFlags::FAST
            } else {
                AnalysisFlags::TIMEOUT
            });
        } else if judged.is_repeat && !verdict.flags.contains(AnalysisFlags::OUT_OF_ORDER) {
            verdict.add_retransmission(self.on_repeated_data(piece, packet, revisions));
        }
    }

    /// Finds the packet whose data `piece` repeats, and gives the flags of the retransmission.
    fn on_repeated_data(
        &mut self,
        piece: &Piece,
        packet: &PacketContent,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        let original = match self.series[packet.space as usize].sent.find_original(piece) {
            Original::Found(original) => original,
            Original::Acknowledged => return AnalysisFlags::TIMEOUT | AnalysisFlags::SPURIOUS,
            Original::Unknown => return AnalysisFlags::FAST,
        };
        original.resent.get_or_insert(packet.at);
        if original.report == Report::Nothing {
            return AnalysisFlags::TIMEOUT;
        }
        // Refused 0-RTT data is sent again too, and was not lost.
        if !original.is_early || self.was_early_data_taken {
            self.loss.on_repair(original.at.time, packet.at.time);
            revisions.push(Revision::set(original.at.frame, AnalysisFlags::LOST));
        }
        AnalysisFlags::FAST
    }

    fn count(&mut self, packet: &PacketContent, rtt: Option<TimeDelta>, sending: &mut Sending) {
        self.packets += 1;
        let follows_pause = Some(packet.at.time - self.last_data) > rtt;
        if !packet.pieces.is_empty() {
            self.data_packets += 1;
            self.last_data = packet.at.time;
        }
        self.max_stream_bytes = self.max_stream_bytes.max(sending.verdict.data_len);
        let flags = sending.verdict.flags;
        if !flags.contains(AnalysisFlags::RETRANSMISSION) {
            return;
        }
        self.stats.retransmissions += 1;
        if flags.contains(AnalysisFlags::SPURIOUS) {
            self.stats.spurious.add(1, [packet.at.frame]);
        }
        if flags.contains(AnalysisFlags::FAST) {
            self.stats.fast += 1;
        } else {
            sending.verdict.flags = (flags - AnalysisFlags::TIMEOUT) | self.on_probe_timeout(packet);
            // A capture at the receiver cannot tell a probe from a needless resend, except by the pause before it.
            self.probe_timeouts += u64::from(follows_pause && packet.space == Space::Application);
        }
    }

    /// Counts a retransmission that no ACK asked for (RFC 9002 section 6.2), and gives the flag of its cause.
    fn on_probe_timeout(&mut self, packet: &PacketContent) -> AnalysisFlags {
        /// One timeout may send two packets.
        const SAME_TIMEOUT: TimeDelta = TimeDelta::millis(5);
        let now = packet.at.time;
        let is_first = self
            .unanswered
            .is_none_or(|earlier| earlier.timeouts == 1 && now - earlier.span.last < SAME_TIMEOUT);
        // The first probe is QUIC's tail loss probe. Only the later ones wait as long as a timeout of TCP.
        let cause = if is_first {
            self.stats.tail_probes += 1;
            AnalysisFlags::TAIL_PROBE
        } else {
            self.stats.timeouts += 1;
            AnalysisFlags::TIMEOUT
        };
        if packet.space != Space::Application {
            return cause;
        }
        let is_new_timeout = self.unanswered.is_none_or(|earlier| now - earlier.span.last >= SAME_TIMEOUT);
        let unanswered =
            self.unanswered.get_or_insert(Unanswered { span: TimeSpan::new(now, now), timeouts: 0 });
        unanswered.timeouts += u64::from(is_new_timeout);
        unanswered.span.last = now;
        cause
    }
}
