//! Sums up some of a direction's retransmissions, so that the drops behind them can be given a cause of their own.

use super::retransmission::{CopyStatus, Retransmission};
use super::stats::DropSite;
use crate::base::units::TimeDelta;
use crate::flow::{EventCount, TimeSpan};

/// Segments that had to be sent again, and what that cost.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drops {
    /// The segments that did not reach the receiver's TCP, or may not have.
    pub segments: EventCount,
    /// How many of `segments` are undecided.
    pub(in crate::tcp) undecided: u64,
    /// The most times in a row that one segment was dropped.
    pub longest_run: u64,
    /// The offset after the highest byte among them.
    pub(in crate::tcp) end: i64,
    /// The time for which the stream waited for their retransmissions.
    pub waited: TimeDelta,
    /// From the first drop to the last retransmission; `None` if there were none.
    pub span: Option<TimeSpan>,
}

impl Drops {
    /// The drops at `site` that `retransmissions` made good. These must be in order of their first bytes.
    pub(super) fn at<'a>(site: DropSite, retransmissions: impl Iterator<Item = &'a Retransmission>) -> Drops {
        let mut drops = Drops::default();
        let mut previous_start = None;
        let mut run = 0;
        for retransmission in retransmissions {
            let segments_before = drops.segments.count;
            for copy in &retransmission.copies {
                if copy.drop_site == site && copy.status != CopyStatus::Arrived {
                    drops.segments.add(1, copy.frame.into_iter().chain([retransmission.at.frame]));
                    drops.undecided += u64::from(copy.status == CopyStatus::Undecided);
                }
            }
            if drops.segments.count == segments_before {
                continue;
            }
            let start = Some(retransmission.range.start);
            run = if start == previous_start { run + 1 } else { 1 };
            previous_start = start;
            drops.longest_run = drops.longest_run.max(run);
            drops.end = drops.end.max(retransmission.range.end);
            drops.waited += retransmission.recovery_time;
            retransmission.wait().add_to(&mut drops.span);
        }
        drops
    }

    /// How many of the segments are shown to be dropped.
    pub(in crate::tcp) fn proven(&self) -> u64 {
        self.segments.count - self.undecided
    }
}
