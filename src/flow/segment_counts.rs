//! How many segments were sent and lost, counted as the frames pass. Figures over time are made from these.

use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// Data segments or numbered packets, and the losses among them.
///
/// The difference of two running counts is what the frames between them have shown. It is negative where those frames
/// disprove a loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SegmentCounts {
    /// Those that left their sender: the ones seen, and the ones dropped before the capture point.
    pub sent: i64,
    /// Those that are shown to be lost.
    pub lost: i64,
}

impl SegmentCounts {
    /// The counts of a sender's losses, of which the capture never saw those dropped `before` its point on the path.
    pub(crate) fn of_losses(before: u64, after: u64) -> SegmentCounts {
        SegmentCounts { sent: before as i64, lost: (before + after) as i64 }
    }

    /// How many were sent. It is zero where the frames disproved more than they showed.
    pub(crate) fn net_sent(self) -> u64 {
        self.sent.max(0).cast_unsigned()
    }

    /// How many were lost. It is zero where the frames disproved more losses than they proved.
    pub(crate) fn net_lost(self) -> u64 {
        self.lost.max(0).cast_unsigned()
    }

    /// The counts of `segments` that the capture has seen.
    pub(crate) fn seen(segments: u32) -> SegmentCounts {
        SegmentCounts { sent: segments.into(), lost: 0 }
    }
}

impl Add for SegmentCounts {
    type Output = SegmentCounts;

    fn add(self, other: SegmentCounts) -> SegmentCounts {
        SegmentCounts {
            sent: self.sent.saturating_add(other.sent),
            lost: self.lost.saturating_add(other.lost),
        }
    }
}

impl Sub for SegmentCounts {
    type Output = SegmentCounts;

    fn sub(self, other: SegmentCounts) -> SegmentCounts {
        SegmentCounts {
            sent: self.sent.saturating_sub(other.sent),
            lost: self.lost.saturating_sub(other.lost),
        }
    }
}

impl Sum for SegmentCounts {
    fn sum<I: Iterator<Item = SegmentCounts>>(counts: I) -> SegmentCounts {
        counts.fold(SegmentCounts::default(), Add::add)
    }
}
