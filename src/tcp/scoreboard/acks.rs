//! Applies ACKs and SACKs to the scoreboard, and finds the segment that each one answers.

use std::ops::Range;

use super::{Scoreboard, SentSegment};
use crate::base::units::TimeDelta;
use crate::tcp::ack::{Ack, TimedAck};

/// An ACK that left before the next segment arrived was delayed by no more than the gap between the two segments. That
/// is negligible if the ACK's time is this many times the gap, since a bottleneck adds as much spacing anyway.
const NEGLIGIBLE_GAP_RATIO: i64 = 8;

/// What an ACK that advanced `snd_una` changed.
pub(in crate::tcp) struct AckProgress {
    /// Where the acknowledged bytes ended before this ACK.
    pub old_snd_una: i64,
    /// The duplicate ACKs at `old_snd_una`.
    pub duplicate_acks: u32,
    /// The segment that triggered the ACK and the time since then, unless that is ambiguous.
    pub answered: Option<(SentSegment, TimedAck)>,
    /// The first segment that it covers, if that was sent once and SACKs showed later ones to arrive before it.
    pub overtaken: Option<SentSegment>,
}

impl Scoreboard {
    /// Applies an ACK that advances `snd_una`. Data below `ambiguous_below` may have been retransmitted or reordered.
    #[inline]
    pub(crate) fn on_new_ack(&mut self, ack: &Ack, ambiguous_below: i64, mss: u32) -> AckProgress {
        let old_snd_una = match self.snd_una {
            Some(snd_una) => snd_una,
            None => {
                self.first_ack = ack.offset;
                // The first ACK is taken to cover all from the start of the view, and at least one byte.
                self.first_seen.unwrap_or(0).min(ack.offset - 1)
            }
        };
        let acks_one_byte = self.snd_una == Some(ack.offset - 1);
        self.acked_unseen_fin = acks_one_byte && self.unacked.is_empty() && ack.offset > self.snd_max;
        let acks_only_syn = ack.offset <= 1;
        let acks_only_fin = self.acked_unseen_fin || old_snd_una >= self.fin.unwrap_or(i64::MAX);
        if !acks_only_syn && !acks_only_fin {
            self.last_new_ack = Some(ack.at);
        }
        let overtaken = self.overtaken_segment(ack, old_snd_una);
        let duplicate_acks = std::mem::take(&mut self.duplicate_acks);
        self.snd_una = Some(ack.offset);
        self.snd_fack = self.snd_fack.max(ack.offset);
        let last_acked = self.remove_acked(ack.offset);

        // An ACK gives no time if it could answer a retransmission (Karn's rule, RFC 6298 section 3), or if it waited
        // for a hole to be filled.
        let is_ambiguous = duplicate_acks > 0 || old_snd_una < ambiguous_below;
        let exceeds_mss = ack.offset - old_snd_una > i64::from(mss);
        let answered = if is_ambiguous { None } else { self.time_ack(ack, last_acked, exceeds_mss) };
        AckProgress { old_snd_una, duplicate_acks, answered, overtaken }
    }

    /// The oldest outstanding segment, if `ack` shows that it arrived after later ones without being retransmitted.
    #[inline]
    fn overtaken_segment(&self, ack: &Ack, old_snd_una: i64) -> Option<SentSegment> {
        let oldest = self.unacked.front()?;
        let is_covered = oldest.start == old_snd_una && oldest.end() <= ack.offset;
        let was_reported_missing = ack.uses_sack && self.snd_fack > oldest.end() && !oldest.is_sacked;
        (is_covered && was_reported_missing && !oldest.is_retransmitted).then_some(*oldest)
    }

    /// Removes the segments that end at or below `offset`, and returns the last of them.
    #[inline]
    fn remove_acked(&mut self, offset: i64) -> Option<SentSegment> {
        let mut last = None;
        while let Some(sent) = self.unacked.pop_front_if(|sent| sent.end() <= offset) {
            if !sent.is_retransmitted {
                self.largest_acked_len = self.largest_acked_len.max(sent.len);
            }
            last = Some(sent);
        }
        self.note_arrived_part(i64::MIN..offset, 0);
        last
    }

    /// Notes how much of the unacknowledged frame at `index` lies in `arrived`. An offloaded frame may arrive in part.
    #[inline]
    fn note_arrived_part(&mut self, arrived: Range<i64>, index: usize) {
        if let Some(sent) = self.unacked.get(index)
            && !sent.is_retransmitted
        {
            let len = arrived.end.min(sent.end()) - arrived.start.max(sent.start);
            self.largest_acked_len = self.largest_acked_len.max(len.max(0) as u32);
        }
    }

    /// Times `ack` from the segment that holds its last acknowledged byte. Call this after removing what it covers.
    #[inline]
    fn time_ack(
        &self,
        ack: &Ack,
        last_acked: Option<SentSegment>,
        exceeds_mss: bool,
    ) -> Option<(SentSegment, TimedAck)> {
        let next = self.unacked.front();
        // An ACK of part of an offloaded frame answers a whole segment on the wire.
        let partly_acked = next.copied().filter(|sent| sent.start < ack.offset);
        let sent = partly_acked.or(last_acked)?;
        if sent.is_retransmitted || sent.is_sacked || sent.end() < ack.offset {
            return None;
        }
        let elapsed = ack.at.time - sent.at.time;
        let beat_next_segment = next.is_some_and(|next| {
            let is_adjacent = next.start <= ack.offset;
            let is_close = (next.at.time - sent.at.time) * NEGLIGIBLE_GAP_RATIO <= elapsed;
            // If only one segment follows, it may have been lost, and the receiver may have waited for it in vain.
            let has_no_reason_to_wait = exceeds_mss || self.unacked.len() > 1;
            is_adjacent && is_close && has_no_reason_to_wait && elapsed > TimeDelta::ZERO
        });
        let timed = TimedAck {
            frame: sent.at.frame,
            elapsed,
            is_exact: partly_acked.is_none(),
            trigger: ack.cumulative_trigger(beat_next_segment, exceeds_mss),
        };
        Some((sent, timed))
    }

    /// Counts a duplicate ACK. Without SACK, each one means that one more segment arrived beyond the hole (RFC 5681
    /// section 3.2).
    pub(crate) fn on_duplicate_ack(&mut self, ack: &Ack, mss: u32) {
        self.duplicate_acks = self.duplicate_acks.saturating_add(1);
        if ack.uses_sack {
            return;
        }
        let segment_len = i64::from(self.unacked.front().map_or(mss, |sent| sent.len.min(mss)));
        let hole_end = ack.offset + segment_len;
        let arrived_to = self.snd_fack.max(hole_end) + segment_len;
        self.snd_fack = arrived_to.min(self.snd_max.max(ack.offset));
    }

    /// Applies a SACK block (RFC 2018). Returns the segment that it answers: the one that was sent once and that the
    /// block newly shows to be the highest to have arrived.
    pub(crate) fn on_sack(&mut self, block: Range<i64>) -> Option<SentSegment> {
        let is_highest = block.end > self.snd_fack;
        self.snd_fack = self.snd_fack.max(block.end);
        let end_index = self.first_index_beyond(block.end);
        self.note_arrived_part(block.clone(), self.first_index_beyond(block.start));
        self.note_arrived_part(block.clone(), end_index);
        let mut answered = None;
        for sent in self.unacked.range_mut(..end_index).rev() {
            if sent.is_sacked || sent.start < block.start {
                break;
            }
            sent.is_sacked = true;
            if !sent.is_retransmitted {
                self.largest_acked_len = self.largest_acked_len.max(sent.len);
            }
            if is_highest && sent.end() == block.end && !sent.is_retransmitted {
                answered = Some(*sent);
            }
        }
        answered
    }

    /// Notes a SACK block that ends at `end`, beyond anything that the capture has seen.
    pub(crate) fn on_sack_of_unseen_data(&mut self, end: i64) {
        self.highest_unseen_sack = self.highest_unseen_sack.max(end);
    }
}
