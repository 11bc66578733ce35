//! Decides which of one sender's unacknowledged packets were lost, and counts them.
//!
//! A packet that was seen and that the receiver left out of its ACKs was lost after the capture point. A number that
//! was neither seen nor acknowledged was lost before it, unless the sender skipped it. A hole in a stream shows that
//! it was used. Without one it is *doubtful*, and only the count of such numbers tells loss from skipping.

use super::gaps::{Gap, Report};
use super::sent::SentPacket;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::{EventCount, TimeSpan};
use crate::proto::quic::number_space::Space;
use crate::proto::transport::SenderFigures;
use crate::tcp::Drops;

/// Stacks that skip numbers do so about once each time that their count doubles, from this power of two on.
const FIRST_SKIP_EXPONENT: u32 = 5;
/// No path that still delivers loses this many packets in a row without a trace in any stream.
const MAX_TRACELESS_RUN: u64 = 64;
/// Of this many packets that are late, one may come too late to be acknowledged at all.
const LATE_PER_UNACKNOWLEDGED: u64 = 10;
/// A handshake has fewer datagrams than this.
const MAX_HANDSHAKE_DATAGRAMS: usize = 32;

/// What is known of a sender when the fate of one of its packets is decided.
#[derive(Clone, Copy)]
pub(super) struct SenderFacts {
    pub space: Space,
    /// The largest packet that has been acknowledged.
    pub max_acked_len: u32,
    /// The server has acknowledged 0-RTT packets, so it did not refuse them all.
    pub was_early_data_taken: bool,
    /// The largest number of its Initial and Handshake packets. Some stacks have one series for all spaces.
    pub largest_in_handshake: Option<u64>,
}

/// What the whole connection showed, once it has ended.
#[derive(Clone, Copy)]
pub(super) struct ConnectionFacts {
    /// The sender's packets that were seen.
    pub packets: u64,
    /// Those of them that carried data.
    pub data_packets: u64,
    /// How often its probe timer ran out.
    pub probe_timeouts: u64,
    /// How many packets were overtaken in the other direction.
    pub reverse_reordered: u64,
    /// Packets in the other direction were certainly lost.
    pub has_reverse_loss: bool,
    /// The capture was taken on the receiver's host, or right beside it.
    pub is_at_receiver: bool,
}

/// The losses of one sender so far.
#[derive(Clone, Default)]
pub(super) struct LossTally {
    before: EventCount,
    after: EventCount,
    /// The part of `after` that carried no data.
    after_without_data: u64,
    /// The part of `after` with data that may only have been late. A receiver forgets the numbers below those whose
    /// ACK has been acknowledged, so it may not report a packet that is a round trip late.
    after_or_late: u64,
    /// How many packets were acknowledged after they had been reported missing, and the longest time between the two.
    late_packets: u64,
    longest_lateness: TimeDelta,
    /// The frames of the handshake that are in `after`. A datagram with several packets is one loss.
    lost_in_handshake: Vec<FrameNo>,
    /// The frames with the sender's part of the handshake, each with the space of that data.
    handshake_data: Vec<(FrameNo, Space)>,
    /// The time around the connection's latest move, in which packets may have gone to an address that was given up.
    moving: Option<TimeSpan>,
    /// The single numbers before a probe. Some stacks skip one there, to draw an ACK at once (RFC 9002 section 6.2.4).
    before_probes: EventCount,
    /// How many of the gaps in `before` ended with a timeout, and so hold a skipped number if the stack does that.
    runs_before_timeouts: u64,
    doubtful: EventCount,
    /// The part of `doubtful` that the packets around it speak for.
    suspicious: EventCount,
    span: Option<TimeSpan>,
    /// The time for which some data was waiting to be sent again.
    waited: TimeDelta,
    waited_until: Option<Timestamp>,
}

impl LossTally {
    pub(super) fn has_certain_loss(&self) -> bool {
        self.before.count + self.after.count > 0
    }

    fn widen_span(&mut self, at: Moment) {
        TimeSpan::new(at.time, at.time).add_to(&mut self.span);
    }

    /// Adds the wait for a retransmission, as far as no other wait covers it.
    pub(super) fn on_repair(&mut self, lost: Timestamp, resent: Timestamp) {
        let start = self.waited_until.map_or(lost, |until| until.max(lost));
        self.waited += (resent - start).at_least_zero();
        self.waited_until = Some(resent.max(start));
    }

    pub(super) fn on_late_packet(&mut self, lateness: TimeDelta) {
        self.late_packets += 1;
        self.longest_lateness = self.longest_lateness.max(lateness);
    }

    /// Notes that the connection is moving, which takes the other side a round trip or two to learn.
    pub(super) fn on_move(&mut self, rtt: TimeDelta, now: Timestamp) {
        let first =
            self.moving.filter(|moving| now <= moving.last).map_or(now - rtt * 2, |moving| moving.first);
        self.moving = Some(TimeSpan::new(first, now + rtt));
    }

    fn was_moving(&self, at: Moment) -> bool {
        self.moving.is_some_and(|moving| (moving.first..=moving.last).contains(&at.time))
    }

    /// Notes a packet with handshake messages, from which the receiver gets the keys of the next space.
    pub(super) fn on_handshake_data(&mut self, frame: FrameNo, space: Space) {
        if self.handshake_data.len() < MAX_HANDSHAKE_DATAGRAMS {
            self.handshake_data.push((frame, space));
        }
    }

    /// Whether a packet came ahead of the handshake messages that its keys follow from. A receiver may discard it.
    pub(super) fn was_ahead_of_keys(&self, packet: &SentPacket, space: Space) -> bool {
        let frames = || {
            self.handshake_data.iter().filter(|&&(_, data_space)| data_space < space).map(|&(frame, _)| frame)
        };
        !packet.is_early
            && frames().any(|frame| frame > packet.at.frame)
            && !frames().any(|frame| frame == packet.at.frame)
    }

    /// Judges a packet that was seen, and that will not be acknowledged any more.
    pub(super) fn on_unacknowledged(&mut self, packet: &SentPacket, facts: SenderFacts) {
        let is_missing = match packet.report {
            Report::Missing => true,
            Report::Passed => packet.resent.is_some(),
            Report::Nothing => false,
        };
        let was_too_large = packet.may_be_mtu_probe && packet.len > facts.max_acked_len;
        let was_refused = packet.is_early && !facts.was_early_data_taken;
        if !is_missing
            || was_too_large
            || self.was_moving(packet.at)
            || was_refused
            || self.was_ahead_of_keys(packet, facts.space)
        {
            return;
        }
        if self.handshake_data.iter().any(|&(frame, _)| frame >= packet.at.frame) {
            if self.lost_in_handshake.contains(&packet.at.frame) {
                return;
            }
            if self.lost_in_handshake.len() < MAX_HANDSHAKE_DATAGRAMS {
                self.lost_in_handshake.push(packet.at.frame);
            }
        }
        self.after.add(1, [packet.at.frame]);
        if packet.pieces.is_empty() {
            self.after_without_data += 1;
        } else if packet.passed.is_some_and(|(_, rtt)| rtt <= self.longest_lateness) {
            self.after_or_late += 1;
        }
        self.widen_span(packet.at);
    }

    /// Judges numbers that were neither seen nor acknowledged. `is_hole_open` says that their data never came.
    pub(super) fn on_gap(&mut self, gap: &Gap, is_hole_open: bool, facts: SenderFacts) {
        let frames = [gap.shown_at.frame];
        let was_repaired = gap.with_data > 0 && !is_hole_open;
        // Without the receiver's word, data that was never sent again is more likely to be missing from the capture.
        let is_missing = match gap.report {
            Report::Missing => true,
            Report::Passed => was_repaired,
            // A connection may have moved on to ports where the capture cannot follow it.
            Report::Nothing => !is_hole_open && !self.was_moving(gap.shown_at),
        };
        if !is_missing {
            return;
        }
        let may_be_unused = gap.is_before_first
            || facts.space != Space::Application
            || Some(gap.first) <= facts.largest_in_handshake;
        let lost = if may_be_unused {
            gap.with_data
        } else if gap.with_data > 0 || (gap.len() > 1 && !gap.is_amid_data) {
            self.runs_before_timeouts += u64::from(gap.follows_silence && gap.len() > gap.with_data.max(1));
            gap.len().min(gap.with_data.saturating_mul(2) + MAX_TRACELESS_RUN)
        } else if gap.is_before_probe {
            self.before_probes.add(1, frames);
            0
        } else {
            self.doubtful.add(gap.len().min(MAX_TRACELESS_RUN), frames);
            // Of numbers in a row, at most one was skipped.
            let is_suspicious = gap.follows_silence || gap.acks_double;
            let suspicious = (gap.len().min(MAX_TRACELESS_RUN) - 1).max(is_suspicious.into());
            if suspicious > 0 {
                self.suspicious.add(suspicious, frames);
            }
            0
        };
        if lost > 0 {
            self.before.add(lost, frames);
            self.widen_span(gap.shown_at);
        }
    }

    /// How many of the doubtful numbers are taken for losses.
    fn likely_losses(&self, facts: ConnectionFacts) -> u64 {
        let plausible_skips = (facts.packets.max(1).ilog2() + 1).saturating_sub(FIRST_SKIP_EXPONENT).max(1);
        let are_too_many = self.doubtful.count > plausible_skips.into();
        let is_mostly_data = facts.data_packets * 2 > facts.packets;
        if self.before.count == 0 && is_mostly_data {
            // A path that drops packets before the capture point would have hit some data too.
            0
        } else if are_too_many {
            self.doubtful.count
        } else if self.before.count > 0 {
            self.plausible_losses_without_data(facts).max(self.suspicious.count).min(self.doubtful.count)
        } else if facts.has_reverse_loss && self.after.count == 0 {
            self.suspicious.count
        } else {
            0
        }
    }

    /// How many packets without data a path loses if it treats them as it does data, plus one standard deviation.
    fn plausible_losses_without_data(&self, facts: ConnectionFacts) -> u64 {
        let lost_per_delivered = self.before.count as f64 / facts.data_packets.max(1) as f64;
        let expected = lost_per_delivered * facts.packets.saturating_sub(facts.data_packets) as f64;
        (expected + expected.sqrt()).round() as u64
    }

    /// Whether reordering could explain all the packets that were seen and never acknowledged.
    fn may_be_only_late(&self, facts: ConnectionFacts) -> bool {
        let is_data_explained = self.after_or_late * LATE_PER_UNACKNOWLEDGED <= self.late_packets;
        // Nothing asks for an ACK of a packet that holds only an ACK, so those are forgotten far more often.
        let are_acks_explained = self.after_without_data * 2 <= facts.reverse_reordered + self.late_packets;
        self.after.count == self.after_or_late + self.after_without_data
            && is_data_explained
            && are_acks_explained
    }

    /// Adds the losses to the figures of the flow.
    pub(super) fn finish(&self, facts: ConnectionFacts, figures: &mut SenderFigures) {
        figures.stats.lost_before.merge(&self.before);
        let likely = self.likely_losses(facts);
        if likely > 0 {
            let numbers = if likely == self.suspicious.count { &self.suspicious } else { &self.doubtful };
            figures.stats.lost_before.add(likely, numbers.frames.iter().copied());
        }
        let skips_at_timeouts =
            self.before_probes.count > 0 && self.before_probes.count * 2 >= facts.probe_timeouts;
        if skips_at_timeouts {
            figures.stats.lost_before.retract(self.runs_before_timeouts, &[]);
        } else if self.before.count > 0 {
            figures.stats.lost_before.merge(&self.before_probes);
        }
        figures.stats.recovery_time += self.waited;
        if let Some(span) = self.span {
            span.add_to(&mut figures.loss_span);
        }
        if !facts.is_at_receiver && self.after.count > 0 && self.may_be_only_late(facts) {
            return figures.stats.undecided.merge(&self.after);
        }
        if !facts.is_at_receiver {
            return figures.stats.lost_after.merge(&self.after);
        }
        if self.after.count == 0 {
            return;
        }
        let drops: &mut Drops = figures.host_drops.get_or_insert_default();
        drops.segments.merge(&self.after);
        drops.span = self.span;
        // The waits are not kept by cause, so they are shared out by count.
        drops.waited += self.waited * self.after.count as i64 / (self.after.count + self.before.count) as i64;
    }
}
