//! One retransmission, and what is known of the earlier copies of its data.
//!
//! Each earlier copy is lost, arrived or undecided, and later ACKs may change that. The methods here keep the totals
//! and the frames' flags in step with every change.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::cause::RetransmissionCause;
use super::stats::{DropSite, RecoveryStats};
use crate::base::units::{FrameNo, Moment, TimeDelta};
use crate::flow::TimeSpan;
use crate::tcp::flags::{AnalysisFlags, Revision};
use crate::tcp::send_order::SendOrder;

/// What is known to have become of an earlier copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum CopyStatus {
    Undecided,
    Lost,
    /// It reached the receiver. This status is final.
    Arrived,
}

/// One wire segment whose data was later retransmitted. It may itself have been a retransmission.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct EarlierCopy {
    pub range: Range<i64>,
    /// The frame that held it, if the capture has one.
    pub frame: Option<FrameNo>,
    /// Where it was dropped, if it was.
    pub drop_site: DropSite,
    pub status: CopyStatus,
}

/// The earlier copies that one retransmission replaces. There is nearly always exactly one.
pub(super) type EarlierCopies = SmallVec<[EarlierCopy; 1]>;

/// The two outputs that a change of verdict must update together.
pub(super) struct Tally<'a> {
    pub stats: &'a mut RecoveryStats,
    pub revisions: &'a mut Vec<Revision>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(stats: &'a mut RecoveryStats, revisions: &'a mut Vec<Revision>) -> Tally<'a> {
        Tally { stats, revisions }
    }
}

/// A retransmitted frame.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Retransmission {
    pub range: Range<i64>,
    pub at: Moment,
    pub order: SendOrder,
    /// The MSS when it was sent, which tells the wire segments of an offloaded frame apart.
    pub mss: u32,
    pub copies: EarlierCopies,
    /// The receiver's duplicate ACKs or SACKs were asking for its first byte.
    pub was_requested: bool,
    /// `snd_max` when it was sent.
    pub snd_max: i64,
    pub is_spurious: bool,
    /// A SACK block has covered all of it.
    pub is_sacked: bool,
    /// Only its lateness makes it a retransmission, so it may be a first transmission that was overtaken.
    pub is_guess: bool,
    /// The receiver is a server that had sent nothing but its SYN-ACK.
    pub is_in_opening: bool,
    pub cause: RetransmissionCause,
    /// How many of its bytes no D-SACK has been matched with yet.
    pub bytes_without_dsack: i64,
    /// How long the stream waited for it, beyond the waits for earlier retransmissions.
    pub recovery_time: TimeDelta,
}

impl Retransmission {
    /// The wire segment of this frame that holds the byte at `offset`.
    pub(crate) fn wire_segment_at(&self, offset: i64) -> Range<i64> {
        let mss = i64::from(self.mss);
        let index = (offset - self.range.start).max(0) / mss;
        let start = self.range.start + index * mss;
        start..self.range.end.min(start + mss)
    }

    /// The time for which the stream waited for it.
    pub(crate) fn wait(&self) -> TimeSpan {
        TimeSpan::new(self.at.time - self.recovery_time, self.at.time)
    }

    /// Whether it replaces a copy that the capture does not hold.
    pub(crate) fn replaces_unseen_copy(&self) -> bool {
        self.copies.iter().any(|copy| copy.frame.is_none())
    }

    /// Adds one of its earlier copies to the total for that copy's status.
    pub(crate) fn count(&self, copy: &EarlierCopy, tally: &mut Tally) {
        let frames = copy.frame.into_iter().chain([self.at.frame]);
        match copy.status {
            CopyStatus::Lost => {
                tally.stats.lost_mut(copy.drop_site).add(1, frames);
                if let Some(frame) = copy.frame {
                    tally.revisions.push(Revision::set(frame, AnalysisFlags::LOST));
                }
            }
            CopyStatus::Undecided => {
                tally.stats.undecided.add(1, frames);
                tally.stats.undecided_before += u64::from(copy.drop_site == DropSite::BeforeCapturePoint);
            }
            CopyStatus::Arrived => {}
        }
    }

    /// Undoes [`Retransmission::count`].
    fn uncount(&self, copy: &EarlierCopy, tally: &mut Tally) {
        // Several copies can share a frame. It stays listed as evidence until the last of them changes status.
        let with_same_status = || self.copies.iter().filter(|other| other.status == copy.status);
        let is_last_of_its_frame = with_same_status().filter(|other| other.frame == copy.frame).count() == 1;
        let cleared_frame = if is_last_of_its_frame { copy.frame } else { None };
        let mut frames = SmallVec::<[FrameNo; 2]>::from_iter(cleared_frame);
        if with_same_status().count() == 1 {
            frames.push(self.at.frame);
        }
        match copy.status {
            CopyStatus::Lost => {
                tally.stats.lost_mut(copy.drop_site).retract(1, &frames);
                if let Some(frame) = cleared_frame {
                    tally.revisions.push(Revision::clear(frame, AnalysisFlags::LOST));
                }
            }
            CopyStatus::Undecided => {
                tally.stats.undecided.retract(1, &frames);
                tally.stats.undecided_before -= u64::from(copy.drop_site == DropSite::BeforeCapturePoint);
            }
            CopyStatus::Arrived => {}
        }
    }

    /// Gives each earlier copy the status that `new_status` returns for it, if any. A copy that has arrived is skipped.
    ///
    /// Once every copy has arrived, the retransmission is spurious.
    pub(crate) fn update_copies(
        &mut self,
        tally: &mut Tally,
        mut new_status: impl FnMut(&Retransmission, &EarlierCopy) -> Option<CopyStatus>,
    ) {
        for index in 0..self.copies.len() {
            let copy = &self.copies[index];
            if copy.status != CopyStatus::Arrived
                && let Some(status) = new_status(self, copy)
                && status != copy.status
            {
                self.uncount(copy, tally);
                self.copies[index].status = status;
                self.count(&self.copies[index], tally);
            }
        }
        let have_all_arrived = self.copies.iter().all(|copy| copy.status == CopyStatus::Arrived);
        if have_all_arrived && !self.copies.is_empty() && !self.is_spurious {
            self.is_spurious = true;
            tally.stats.spurious.add(1, [self.at.frame]);
            tally.stats.recovery_time = tally.stats.recovery_time - self.recovery_time;
            tally.revisions.push(Revision::set(self.at.frame, AnalysisFlags::SPURIOUS));
        }
    }

    /// Records that the earlier copies which start in `range` arrived.
    pub(crate) fn mark_arrived(&mut self, range: Range<i64>, tally: &mut Tally) {
        self.update_copies(tally, |_, copy| range.contains(&copy.range.start).then_some(CopyStatus::Arrived));
    }

    /// Takes back everything that was counted for it, because it was a first transmission that had been overtaken.
    pub(crate) fn reclassify_as_out_of_order(&mut self, tally: &mut Tally) {
        let frame = self.at.frame;
        if self.is_spurious {
            tally.stats.spurious.retract(1, &[frame]);
        } else {
            tally.stats.recovery_time = tally.stats.recovery_time - self.recovery_time;
        }
        // It stays in the log. These values keep it from being counted or matched again.
        self.is_spurious = true;
        self.is_guess = false;
        self.bytes_without_dsack = 0;
        self.update_copies(tally, |_, _| Some(CopyStatus::Arrived));

        tally.stats.retransmissions -= 1;
        *tally.stats.retransmissions_mut(self.cause) -= 1;
        tally.stats.out_of_order.add(1, [frame]);
        let old_flags = AnalysisFlags::RETRANSMISSION | AnalysisFlags::SPURIOUS | self.cause.flag();
        tally.revisions.push(Revision::clear(frame, old_flags));
        tally.revisions.push(Revision::set(frame, AnalysisFlags::OUT_OF_ORDER));
    }
}
