//! The totals of one direction's losses, retransmissions, reordering and duplication.

use serde::{Deserialize, Serialize};

use super::cause::RetransmissionCause;
use super::drops::Drops;
use crate::base::units::TimeDelta;
use crate::flow::EventCount;
use crate::tcp::fraction::Fraction;

/// The error that a count of losses is allowed. With more undecided segments than this, the count is unknown.
const TOLERATED_ERROR: Fraction = Fraction(1, 10);

/// Where on the path a segment was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum DropSite {
    /// The capture saw only its retransmission.
    BeforeCapturePoint,
    /// The capture saw both the segment and its retransmission.
    AfterCapturePoint,
}

/// What went wrong with one direction's data, and what it took to recover.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecoveryStats {
    /// The data segments seen that were retransmissions. It is the sum of `fast`, `timeouts` and `tail_probes`.
    pub retransmissions: u64,
    /// The retransmissions that duplicate ACKs or SACKs triggered.
    pub fast: u64,
    /// The retransmissions that the retransmission timer triggered, and those in the slow start after it.
    pub timeouts: u64,
    /// The retransmissions that were tail loss probes.
    pub tail_probes: u64,
    /// The retransmissions, of any cause, whose data had already arrived.
    pub spurious: EventCount,
    /// The segments that were dropped between the sender and the capture point.
    pub lost_before: EventCount,
    /// The segments that were dropped between the capture point and the receiver.
    pub lost_after: EventCount,
    /// The segments of which the capture shows neither that they were lost nor that they arrived.
    pub undecided: EventCount,
    /// The time for which the stream waited for at least one retransmission that it needed.
    pub recovery_time: TimeDelta,
    /// The timeouts since the receiver's last ACK.
    pub unanswered_timeouts: u64,
    /// The part of the recovery time that has passed in timeouts since the receiver's last ACK.
    pub unanswered_time: TimeDelta,
    /// The first transmissions that were overtaken before the capture point.
    pub out_of_order: EventCount,
    /// The segments that were overtaken after the capture point, as the receiver's SACKs show.
    pub reordered_after: EventCount,
    /// The segments that were duplicated after the capture point, as the receiver's D-SACKs show.
    pub duplicated_after: EventCount,
    /// The extra copies of segments that were duplicated before the capture point.
    pub duplicated: EventCount,
    /// The payload of the copies in `duplicated`.
    pub duplicated_bytes: u64,
    /// How many of the `undecided` segments would have been dropped before the capture point.
    pub(super) undecided_before: u64,
}

impl RecoveryStats {
    /// The segments that are shown to be lost.
    pub(crate) fn lost_at_least(&self) -> u64 {
        self.lost_before.count + self.lost_after.count
    }

    /// The segments that are shown to be lost, and those that may have been.
    pub(crate) fn lost_at_most(&self) -> u64 {
        self.lost_at_least() + self.undecided.count
    }

    /// The segments that were lost; `None` while any are undecided.
    pub(crate) fn lost_segments(&self) -> Option<u64> {
        (self.undecided.count == 0).then_some(self.lost_at_least())
    }

    /// Whether anything at all was lost, retransmitted, reordered or duplicated.
    pub(crate) fn has_events(&self) -> bool {
        let disorder = [&self.out_of_order, &self.reordered_after, &self.duplicated, &self.duplicated_after];
        self.retransmissions > 0 || self.lost_at_most() > 0 || disorder.iter().any(|events| events.count > 0)
    }

    pub(super) fn lost_mut(&mut self, site: DropSite) -> &mut EventCount {
        match site {
            DropSite::BeforeCapturePoint => &mut self.lost_before,
            DropSite::AfterCapturePoint => &mut self.lost_after,
        }
    }

    pub(super) fn retransmissions_mut(&mut self, cause: RetransmissionCause) -> &mut u64 {
        match cause {
            RetransmissionCause::Fast => &mut self.fast,
            RetransmissionCause::Timeout => &mut self.timeouts,
            RetransmissionCause::TailProbe => &mut self.tail_probes,
        }
    }

    /// How many segments the count of losses may be off by and still be given.
    pub(in crate::tcp) fn tolerated_error(&self) -> u64 {
        TOLERATED_ERROR.of_count(self.lost_at_least()).max(1)
    }

    /// Counts drops that could have left no trace as undecided, if there are enough of them to make the count wrong.
    pub(in crate::tcp) fn add_possible_drops(&mut self, drops: u64) {
        if drops > self.tolerated_error() {
            self.undecided.add(drops, []);
        }
    }

    /// Makes a few losses undecided if they stand among many spurious fast retransmissions.
    ///
    /// Such a path reorders, and the few segments may only have been overtaken for longer. Use this only for a receiver
    /// without SACK, which cannot report that they arrived after all.
    pub(in crate::tcp) fn undecide_losses_amid_reordering(&mut self) {
        let spurious_fast = self.spurious.count.min(self.fast);
        let are_few = self.lost_after.count <= TOLERATED_ERROR.of_count(spurious_fast);
        if are_few && self.lost_before.count == 0 && self.timeouts == 0 {
            let EventCount { count, frames } = std::mem::take(&mut self.lost_after);
            self.undecided.add(count, frames);
        }
    }

    /// Takes out `drops`, which passed the capture point and were not the network's doing.
    pub(in crate::tcp) fn remove(&mut self, drops: &Drops) {
        // The undecided ones may have been counted as lost, if they were few.
        let undecided = drops.undecided.min(self.undecided.count);
        self.undecided.retract(undecided, &drops.segments.frames);
        self.lost_after.retract(drops.segments.count - undecided, &drops.segments.frames);
    }

    /// Makes `drops` undecided, because the capture cannot tell whether they were the network's doing.
    pub(in crate::tcp) fn undecide(&mut self, drops: &Drops) {
        self.remove(drops);
        self.undecided.merge(&drops.segments);
    }

    /// Counts a few undecided segments as lost if others are proven lost. On a path that drops, that is the likelier.
    pub(super) fn count_few_undecided_as_lost(&mut self) {
        if self.lost_at_least() == 0 || self.undecided.count > self.tolerated_error() {
            return;
        }
        let EventCount { count, frames } = std::mem::take(&mut self.undecided);
        let before = std::mem::take(&mut self.undecided_before).min(count);
        let after = count - before;
        // The frames are not kept by site, so they all go with one of the two counts.
        if after == 0 {
            self.lost_before.add(before, frames);
        } else {
            self.lost_before.add(before, []);
            self.lost_after.add(after, frames);
        }
    }
}
