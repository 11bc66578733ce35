//! Reads what one direction's estimators have found so far.

use super::Sender;
use crate::base::units::{Moment, Timestamp};
use crate::decode::tcp::Seq;
use crate::flow::{EventCount, SegmentCounts, TimeSpan};
use crate::tcp::loss::LossTracker;
use crate::tcp::scoreboard::Scoreboard;
use crate::tcp::{MinMax, RecoveryStats, StallStats, WireSegments};

// Sequence space.
impl Sender {
    #[inline]
    pub(in crate::tcp) fn scoreboard(&self) -> &Scoreboard {
        &self.scoreboard
    }

    /// The sequence number of offset 0. Without a handshake, it is the one before the first that was seen.
    pub(crate) fn isn(&self) -> Option<Seq> {
        self.scoreboard.isn()
    }

    /// Converts a sequence number of this direction to an offset.
    #[inline]
    pub(in crate::tcp) fn offset(&self, seq: Seq) -> i64 {
        self.scoreboard.offset(seq)
    }

    /// The highest cumulative ACK.
    pub(crate) fn snd_una(&self) -> Option<i64> {
        self.scoreboard.snd_una()
    }

    /// The offset after the highest byte seen.
    pub(crate) fn snd_max(&self) -> i64 {
        self.scoreboard.snd_max()
    }

    /// The higher of `snd_max` and `snd_una`. An ACK is ahead when the capture has missed data.
    #[inline]
    pub(crate) fn highest_offset(&self) -> i64 {
        self.scoreboard.highest_offset()
    }

    /// The offset of the FIN, if one was sent.
    pub(crate) fn fin(&self) -> Option<i64> {
        self.scoreboard.fin()
    }

    /// Whether it has sent a FIN, and the receiver has acknowledged it.
    pub(crate) fn is_fin_acked(&self) -> bool {
        self.fin().is_some() && self.snd_una() > self.fin()
    }

    /// The bytes that have been sent and not cumulatively acknowledged.
    pub(crate) fn in_flight(&self) -> Option<i64> {
        self.snd_una().map(|snd_una| (self.snd_max() - snd_una).max(0))
    }

    /// The offset after the last acknowledged byte of data. Unlike `snd_una`, it does not count a FIN.
    pub(crate) fn acked_data_end(&self) -> Option<i64> {
        self.scoreboard.acked_data_end()
    }

    /// The distinct bytes that were acknowledged while the capture ran.
    pub(crate) fn acked_bytes(&self) -> Option<u64> {
        let start = self.scoreboard.first_seen().unwrap_or(self.scoreboard.first_ack());
        Some((self.acked_data_end()? - start).max(0) as u64)
    }

    /// The payload bytes seen, each counted once however often it was sent.
    pub(crate) fn unique_bytes(&self) -> u64 {
        self.unique_bytes
    }

    /// The bytes that the receiver acknowledged and the capture never saw.
    pub(crate) fn missed_bytes(&self) -> EventCount {
        let Some(acked_end) = self.acked_data_end() else { return EventCount::default() };
        let mut missed = match &self.loss {
            Some(loss) => loss.missed_bytes(acked_end),
            None => EventCount::default(),
        };
        let seen_end = if self.scoreboard.first_seen().is_some() {
            self.snd_max()
        } else if self.has_sent_packet() {
            // The capture sees this side and none of its data, so that data was in flight when the capture began.
            acked_end
        } else {
            self.scoreboard.first_ack()
        };
        if acked_end > seen_end {
            missed.add((acked_end - seen_end) as u64, self.last_new_ack().map(|at| at.frame));
        }
        missed
    }

    /// Whether it had more holes or unacknowledged segments than are tracked.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.scoreboard.has_overflowed() || self.loss.as_ref().is_some_and(|loss| loss.has_overflowed())
    }
}

// Times.
impl Sender {
    /// When the capture saw its first data.
    pub(crate) fn first_data_time(&self) -> Option<Timestamp> {
        self.first_data.map(|first| first.at.time)
    }

    /// The last segment with data that the receiver did not have yet.
    pub(crate) fn last_data(&self) -> Option<Moment> {
        self.last_data
    }

    /// The time from its first data to its last.
    pub(crate) fn data_span(&self) -> Option<TimeSpan> {
        Some(TimeSpan::new(self.first_data_time()?, self.last_data?.time))
    }

    /// When it last sent any packet but a reset.
    pub(in crate::tcp) fn last_packet_time(&self) -> Option<Timestamp> {
        self.last_packet
    }

    /// The last ACK that acknowledged new data.
    pub(crate) fn last_new_ack(&self) -> Option<Moment> {
        self.scoreboard.last_new_ack()
    }

    /// Whether the capture holds any packet from this side, other than a reset.
    pub(in crate::tcp) fn has_sent_packet(&self) -> bool {
        self.last_packet.is_some()
    }

    /// Whether all of its data is acknowledged, and nothing that it sent since `time` would draw a duplicate ACK.
    #[inline]
    pub(in crate::tcp) fn needs_no_ack_since(&self, time: Timestamp) -> bool {
        let last_out_of_sequence = self.loss.as_ref().and_then(|loss| loss.last_out_of_sequence());
        self.scoreboard.is_all_acked() && last_out_of_sequence < Some(time)
    }
}

// Segment sizes and IP ids.
impl Sender {
    /// The payload of a full segment, where the capture shows it.
    pub(crate) fn mss(&self) -> Option<u32> {
        self.sizes.mss()
    }

    /// The best guess at a full segment's payload; never 0.
    pub(crate) fn effective_mss(&self) -> u32 {
        self.sizes.effective_mss()
    }

    /// The smallest and the largest payload of a data frame.
    pub(crate) fn payload_range(&self) -> Option<MinMax> {
        self.sizes.payload_range()
    }

    /// Whether the last data frame was a whole number of full segments.
    pub(in crate::tcp) fn was_last_full(&self) -> bool {
        self.sizes.was_last_full()
    }

    /// Its data segments as the wire carried them, with each offloaded frame cut up by the MSS.
    pub(crate) fn wire_segments(&self) -> WireSegments {
        self.sizes.wire_segments()
    }

    /// Whether each of its IP ids stands for one packet of this connection, so that a skipped id is a missing packet.
    pub(in crate::tcp) fn has_per_connection_ids(&self) -> bool {
        self.ip_ids.are_per_connection()
    }

    pub(in crate::tcp) fn has_rising_ids(&self) -> bool {
        self.ip_ids.are_rising()
    }
}

// Losses and stalls.
impl Sender {
    /// The segments that were or may have been lost so far. Holes that are still open are not counted.
    #[inline]
    pub(crate) fn lost_at_most(&self) -> u64 {
        self.loss.as_ref().map_or(0, |loss| loss.lost_at_most(&self.ip_ids))
    }

    /// The segments that are shown to be lost so far. Holes that are still open are not counted.
    #[inline]
    pub(crate) fn proven_losses(&self) -> SegmentCounts {
        self.loss.as_ref().map(|loss| loss.proven_losses(&self.ip_ids)).unwrap_or_default()
    }

    /// Its losses and retransmissions; `None` if it had no holes, retransmissions, duplicate ACKs or SACKs.
    pub(in crate::tcp) fn recovery_stats(&self) -> Option<RecoveryStats> {
        Some(self.loss.as_ref()?.stats(&self.scoreboard, &self.ip_ids))
    }

    /// How many drops its long pauses could be hiding.
    pub(in crate::tcp) fn possible_tail_drops(&self) -> u32 {
        self.tail_loss.possible_drops()
    }

    /// Whether any of its data has been retransmitted or has come out of order.
    #[inline]
    pub(in crate::tcp) fn has_late_or_repeated_data(&self) -> bool {
        self.loss.as_ref().is_some_and(|loss| loss.ambiguous_below() > 0)
    }

    /// Whether it has a hole that no ACK has covered.
    pub(crate) fn has_open_holes(&self) -> bool {
        self.loss.as_ref().is_some_and(|loss| loss.has_open_holes(&self.scoreboard))
    }

    /// Its loss tracker, if it has shown any sign of loss or reordering.
    #[inline]
    pub(in crate::tcp) fn loss(&self) -> Option<&LossTracker> {
        self.loss.as_deref()
    }

    /// Its zero-window and delayed-ACK stalls up to `now`; `None` if there were none.
    pub(crate) fn stall_stats(&self, now: Timestamp) -> Option<StallStats> {
        self.stalls.as_ref()?.stats(now, self.unheld_writes.into())
    }

    /// Whether a zero window is holding this direction back.
    #[inline]
    pub(crate) fn is_window_closed(&self) -> bool {
        self.stalls.as_ref().is_some_and(|stalls| stalls.is_window_closed())
    }
}
