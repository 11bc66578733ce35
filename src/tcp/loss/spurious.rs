//! Decides from an ACK whether a retransmission was needed or spurious, by what it shows of the earlier copies.
//!
//! A D-SACK is the plainest evidence, and the log applies it. This file draws on the rest: how soon the ACK came, which
//! timestamp it echoes, and exactly how much it covers. With neither SACK nor timestamps, a lost ACK looks like lost
//! data in a capture beside the sender.

use std::ops::Range;

use super::log::RetransmissionLog;
use super::retransmission::{CopyStatus, EarlierCopy, Retransmission, Tally};
use super::stats::DropSite;
use crate::tcp::ack::Ack;
use crate::tcp::fraction::Fraction;
use crate::tcp::send_order::is_newer;

/// An ACK takes at least this much of the shortest leg measured so far. The rest is allowed for jitter.
const EARLIEST_ACK_OF_LEG: Fraction = Fraction(3, 4);
/// An ACK of data that came in order covers two segments, or four if the ACK before it was lost.
const MAX_SEGMENTS_ACKED_IN_ORDER: i64 = 4;
/// ACKs that ride on data or change the window are not counted as duplicates, so each one that is counted may stand for
/// this many segments that arrived.
const ARRIVALS_PER_DUPLICATE_ACK: u32 = 2;

/// Whether `ack` came too soon after `retransmission` to answer it, and so answers an earlier copy.
fn is_too_soon(ack: &Ack, retransmission: &Retransmission) -> bool {
    let Some(leg) = ack.path.min_ack_leg(ack.from) else { return false };
    // Beside the receiver, the leg is too short to tell one segment's ACK from the next one's.
    !ack.path.is_beside(ack.from) && ack.at.time - retransmission.at.time < EARLIEST_ACK_OF_LEG.of(leg)
}

/// An ACK that advanced `snd_una`, with what the receiver had reported before it.
pub(super) struct CumulativeAck<'a> {
    pub ack: &'a Ack<'a>,
    pub old_snd_una: i64,
    /// The duplicate ACKs at `old_snd_una`.
    pub duplicate_acks: u32,
    /// Duplicate ACKs, at `old_snd_una` or at an earlier hole, showed that the receiver may hold data beyond it.
    pub had_data_beyond_hole: bool,
}

impl CumulativeAck<'_> {
    /// Updates the status of the earlier copies that this ACK newly covers.
    pub(crate) fn settle(&self, log: &mut RetransmissionLog, tally: &mut Tally) {
        log.for_each_acked(self.old_snd_una..self.ack.offset, |retransmission| {
            self.settle_retransmission(retransmission, tally);
        });
    }

    fn settle_retransmission(&self, retransmission: &mut Retransmission, tally: &mut Tally) {
        let is_too_soon = is_too_soon(self.ack, retransmission);
        // A retransmission may join a lost write to later ones. Without SACK, only the number of duplicate ACKs shows
        // how many of those had arrived.
        let mut unassigned_arrivals = if self.ack.uses_sack {
            0
        } else {
            self.duplicate_acks.saturating_mul(ARRIVALS_PER_DUPLICATE_ACK)
        };
        retransmission.update_copies(tally, |retransmission, copy| {
            if !self.newly_covers(retransmission, copy) {
                return None;
            }
            let passed_capture_point = copy.drop_site == DropSite::AfterCapturePoint;
            if is_too_soon || (passed_capture_point && self.shows_arrival(retransmission, copy)) {
                return Some(CopyStatus::Arrived);
            }
            if passed_capture_point && copy.range.start > self.old_snd_una && unassigned_arrivals > 0 {
                unassigned_arrivals -= 1;
                return Some(CopyStatus::Arrived);
            }
            (!retransmission.is_guess && self.shows_loss(retransmission)).then_some(CopyStatus::Lost)
        });
    }

    /// Whether this ACK is the first to cover all of `copy` that was retransmitted.
    fn newly_covers(&self, retransmission: &Retransmission, copy: &EarlierCopy) -> bool {
        copy.range.end > self.old_snd_una && copy.range.end.min(retransmission.range.end) <= self.ack.offset
    }

    /// Whether this ACK shows that `copy`, which passed the capture point, reached the receiver.
    fn shows_arrival(&self, retransmission: &Retransmission, copy: &EarlierCopy) -> bool {
        let ack = self.ack;
        let wire_segment = retransmission.wire_segment_at(copy.range.start);
        // A segment arrives whole, so an ACK of only part of the retransmission answers something else.
        if wire_segment.end > ack.offset {
            return true;
        }
        // An ACK echoes the timestamp of the segment that advanced the window's left edge (Eifel, RFC 3522).
        if retransmission.range.start <= self.old_snd_una
            && let Some(acked) = ack.tcp.options.timestamps
            && let Some(retransmitted) = retransmission.order.timestamps
            && is_newer(retransmitted.value, acked.echo)
        {
            return true;
        }
        // The rules below stand in for the D-SACK that a receiver without SACK cannot send. They need its bare ACKs.
        if ack.uses_sack || !ack.capture_has_bare_acks {
            return false;
        }
        // Data that was seen twice beside a receiver that never asked for it arrived the first time.
        let was_requested = retransmission.was_requested && copy.range.start == retransmission.range.start;
        // A server whose accept queue is full asks for nothing, though.
        if ack.path.is_beside(ack.from) && !was_requested && !retransmission.is_in_opening {
            return true;
        }
        // A receiver acknowledges each segment that fills a hole at once (RFC 5681 section 4.2). So it already had all
        // that such an ACK covers beyond its first segment.
        let is_large =
            ack.offset - self.old_snd_una > MAX_SEGMENTS_ACKED_IN_ORDER * i64::from(retransmission.mss);
        let follows_filled_hole = self.had_data_beyond_hole || is_large;
        follows_filled_hole && wire_segment.start > self.old_snd_una
    }

    /// Whether this ACK shows that it took `retransmission` to get the data through.
    fn shows_loss(&self, retransmission: &Retransmission) -> bool {
        let ack = self.ack;
        if ack.would_show_duplicates {
            return true;
        }
        // If only ACKs had been lost, this one would cover all that had been sent.
        if ack.offset < retransmission.snd_max && ack.tcp.payload_len == 0 {
            return true;
        }
        // A receiver does not take the timestamp of old data, unless that ends at its ACK number (RFC 7323 section
        // 4.3). Not every stack keeps to that, so the receiver must also have reported the hole.
        let timestamps = ack.tcp.options.timestamps.zip(retransmission.order.timestamps);
        let echoes_retransmission = timestamps.is_some_and(|(acked, sent)| acked.echo == sent.value);
        let had_reported_hole = self.had_data_beyond_hole || self.duplicate_acks > 0;
        echoes_retransmission
            && ack.offset > retransmission.range.end
            && had_reported_hole
            && ack.capture_has_bare_acks
    }
}

/// Updates the status of the earlier copies in `block`, the first SACK block of `ack`.
///
/// A copy arrived if the block came too soon to answer the retransmission, or covers only part of it.
pub(super) fn settle_by_sack(ack: &Ack, block: Range<i64>, log: &mut RetransmissionLog, tally: &mut Tally) {
    let is_in_block = |range: &Range<i64>| block.start <= range.start && range.end <= block.end;
    for retransmission in log.overlapping(block.clone()) {
        if retransmission.is_sacked {
            continue;
        }
        retransmission.is_sacked = is_in_block(&retransmission.range);
        let is_too_soon = is_too_soon(ack, retransmission);
        retransmission.update_copies(tally, |retransmission, copy| {
            let is_partial = !is_in_block(&retransmission.wire_segment_at(copy.range.start));
            let passed_capture_point = copy.drop_site == DropSite::AfterCapturePoint;
            let answers_copy = is_too_soon || (passed_capture_point && is_partial);
            (is_in_block(&copy.range) && answers_copy).then_some(CopyStatus::Arrived)
        });
    }
}
