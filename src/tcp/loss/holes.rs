//! The ranges of a stream that the capture has not seen, although it has seen later bytes.
//!
//! A hole is a drop before the capture point, a segment that was overtaken, or a frame that the capture missed. Which
//! one it is shows only later, when the hole is filled or acknowledged.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::base::limits;
use crate::base::units::Timestamp;
use crate::flow::EventCount;
use crate::tcp::send_order::SendStamp;

/// Acknowledged holes are forgotten only once there are more holes than this, since a mirror port may yet show their
/// data.
const MIN_KEPT_HOLES: usize = 64;
/// A retransmission is compared with at most this many of the holes below it, which bounds the work for each.
const MAX_HOLES_SCANNED: usize = 64;

/// One unseen range. Its start is its key in [`Holes`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Hole {
    /// Where it started before any of it was filled.
    pub original_start: i64,
    pub end: i64,
    /// The likely length of each segment in it.
    pub segment_len: u32,
    /// The first segment that was seen beyond it.
    pub revealed_by: SendStamp,
    /// When its latest copy should have passed the capture point.
    pub last_due: Timestamp,
    /// No other hole was open when it was revealed, and none of it has been filled from the left.
    pub is_first_of_episode: bool,
}

impl Hole {
    /// The missing segments that start inside `range`.
    pub(crate) fn segments_starting_in(&self, range: Range<i64>) -> impl Iterator<Item = Range<i64>> {
        segments_starting_in(self.original_start..self.end, self.segment_len, range)
    }
}

/// Cuts `whole` into segments of `segment_len` bytes, and yields those that start inside `range`.
pub(super) fn segments_starting_in(
    whole: Range<i64>,
    segment_len: u32,
    range: Range<i64>,
) -> impl Iterator<Item = Range<i64>> {
    let len = i64::from(segment_len.max(1));
    let skipped_bytes = (range.start - whole.start).max(0);
    let skipped_segments = (skipped_bytes + len - 1) / len;
    let starts = whole.start + skipped_segments * len..range.end.min(whole.end);
    starts.step_by(len as usize).map(move |start| start..whole.end.min(start + len))
}

/// The part of a hole that a segment filled.
pub(super) struct FilledRange {
    pub range: Range<i64>,
    /// The hole as it was before.
    pub hole: Hole,
}

/// The holes of one direction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Holes {
    /// The holes never overlap.
    by_start: BTreeMap<i64, Hole>,
    /// The bytes of the holes that were acknowledged and then forgotten.
    forgotten_bytes: EventCount,
    has_overflowed: bool,
}

impl Holes {
    /// Adds a hole, and forgets the oldest ones if they are acknowledged or there are too many.
    pub(crate) fn insert(&mut self, hole: Hole, snd_una: i64) {
        self.by_start.insert(hole.original_start, hole);
        while self.by_start.len() > MIN_KEPT_HOLES {
            let is_full = self.by_start.len() > limits::HOLES;
            let Some(oldest) = self.by_start.first_entry() else { break };
            let is_acked = oldest.get().end <= snd_una;
            if !is_acked && !is_full {
                break;
            }
            let (start, hole) = oldest.remove_entry();
            if is_acked {
                self.forgotten_bytes.add((hole.end - start) as u64, [hole.revealed_by.at.frame]);
            } else {
                self.has_overflowed = true;
            }
        }
    }

    /// Whether a hole was forgotten before it was acknowledged.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    /// Removes `range` from the holes, and returns the parts of holes that it covered, lowest first.
    pub(crate) fn fill(&mut self, range: Range<i64>) -> SmallVec<[FilledRange; 1]> {
        let mut filled = SmallVec::<[FilledRange; 1]>::new();
        while let Some((&start, &hole)) = self.by_start.range(..range.end).next_back()
            && hole.end > range.start
        {
            self.by_start.remove(&start);
            if start < range.start {
                self.by_start.insert(start, Hole { end: range.start, ..hole });
            }
            if hole.end > range.end {
                self.by_start.insert(range.end, Hole { is_first_of_episode: false, ..hole });
            }
            filled.push(FilledRange { range: start.max(range.start)..hole.end.min(range.end), hole });
        }
        filled.reverse();
        filled
    }

    /// Finds the holes in `range` that were due by `due_by`, makes them due `now`, and returns how many segments of
    /// `mss` bytes they hold.
    pub(crate) fn renew_overdue(
        &mut self,
        range: Range<i64>,
        due_by: Timestamp,
        now: Timestamp,
        mss: u32,
    ) -> u64 {
        let mut segments = 0;
        for (start, hole) in self.by_start.range_mut(..range.end).rev().take(MAX_HOLES_SCANNED) {
            if hole.last_due <= due_by && hole.end > range.start {
                hole.last_due = now;
                segments += ((hole.end - start) as u64).div_ceil(mss.into());
            }
        }
        segments
    }

    /// Whether any hole ends beyond `offset`.
    pub(crate) fn any_beyond(&self, offset: i64) -> bool {
        self.by_start.last_key_value().is_some_and(|(_, hole)| hole.end > offset)
    }

    pub(crate) fn starting_at(&self, offset: i64) -> Option<&Hole> {
        self.by_start.get(&offset)
    }

    /// The holes that end beyond `offset`, highest first. Each comes with its start, raised to `offset` if it is below.
    pub(crate) fn beyond(&self, offset: i64) -> impl Iterator<Item = (i64, &Hole)> {
        let holes = self.by_start.iter().rev().take_while(move |(_, hole)| hole.end > offset);
        holes.map(move |(&start, hole)| (start.max(offset), hole))
    }

    /// Whether a whole hole lies below `acked_end`: the receiver got data that the capture never saw.
    pub(crate) fn has_missed_data(&self, acked_end: i64) -> bool {
        let is_oldest_acked = self.by_start.first_key_value().is_some_and(|(_, hole)| hole.end <= acked_end);
        is_oldest_acked || self.forgotten_bytes.count > 0
    }

    /// The bytes below `acked_end` that were never seen.
    pub(crate) fn missed_bytes(&self, acked_end: i64) -> EventCount {
        let mut missed = self.forgotten_bytes.clone();
        for (&start, hole) in self.by_start.range(..acked_end) {
            missed.add((hole.end.min(acked_end) - start) as u64, [hole.revealed_by.at.frame]);
        }
        missed
    }
}
