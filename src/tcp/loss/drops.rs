//! Sums up some of a direction's retransmissions, so that the drops behind them can be given a cause of their own.

use super::retransmission::{CopyStatus, Retransmission};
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
    /// The captured segments that `retransmissions` replaced. These must be in order of their first bytes.
    pub(super) fn seen<'a>(retransmissions: impl Iterator<Item = &'a Retransmission>) -> Drops {
        let mut drops = Drops::default();
        let mut previous_start = None;
        let mut run = 0;
        for retransmission in retransmissions {
            let segments_before = drops.segments.count;
            for copy in &retransmission.copies {
                // A copy that is only assumed may have been dropped anywhere.
                if let Some(frame) = copy.frame
                    && copy.status != CopyStatus::Arrived
                {
                    drops.segments.add(1, [frame, retransmission.at.frame]);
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
