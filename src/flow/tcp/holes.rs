//! Ranges of a stream that later bytes have passed and the capture has not seen.

use std::collections::BTreeMap;
use std::ops::Range;

use super::order::Postmark;
use super::tally::Events;
use crate::limits;
use crate::units::{Moment, Timestamp};

/// Acknowledged holes are kept for a while, because a mirror port may yet show their data.
const KEPT_ACKED: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Hole {
    pub end: i64,
    /// The first segment seen beyond it.
    pub revealed: Moment,
    pub revealer: Postmark,
    /// When its latest copy should have been seen.
    pub last_sent: Timestamp,
    /// No other hole was open when it was revealed.
    pub was_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Holes {
    /// By start; they never overlap.
    open: BTreeMap<i64, Hole>,
    /// Bytes of holes that were acknowledged and then forgotten.
    missed: Events,
    pub overflowed: bool,
}

impl Holes {
    pub fn open(&mut self, start: i64, hole: Hole, acked: i64) {
        self.open.insert(start, hole);
        while self.open.len() > KEPT_ACKED {
            let is_full = self.open.len() > limits::HOLES;
            let Some(oldest) = self.open.first_entry().filter(|oldest| is_full || oldest.get().end <= acked)
            else {
                break;
            };
            let (start, hole) = oldest.remove_entry();
            if hole.end <= acked {
                self.missed.add((hole.end - start) as u64, [hole.revealed.frame]);
            } else {
                self.overflowed = true;
            }
        }
    }

    /// Takes `range` out of the holes. Gives the bytes that were new, and the first hole they were in.
    pub fn fill(&mut self, range: Range<i64>) -> Option<(u64, Hole)> {
        let mut filled = None;
        while let Some((&start, &hole)) =
            self.open.range(..range.end).next_back().filter(|(_, hole)| hole.end > range.start)
        {
            self.open.remove(&start);
            if start < range.start {
                self.open.insert(start, Hole { end: range.start, ..hole });
            }
            if hole.end > range.end {
                self.open.insert(range.end, Hole { was_first: false, ..hole });
            }
            let bytes = (hole.end.min(range.end) - start.max(range.start)) as u64;
            filled = Some((filled.map_or(0, |(sum, _)| sum) + bytes, hole));
        }
        filled
    }

    /// Counts the segments of the holes below `offset` that were due no later than `due`, and makes them due `now`.
    pub fn pass_over(
        &mut self,
        (acked, offset): (i64, i64),
        due: Timestamp,
        now: Timestamp,
        mss: u32,
    ) -> u64 {
        let passed = self
            .open
            .range_mut(..offset)
            .rev()
            .take(KEPT_ACKED)
            .filter(|(_, hole)| hole.last_sent <= due && hole.end > acked);
        passed
            .map(|(start, hole)| {
                hole.last_sent = now;
                ((hole.end - start) as u64).div_ceil(mss.into())
            })
            .sum()
    }

    pub fn any_beyond(&self, offset: i64) -> bool {
        self.open.last_key_value().is_some_and(|(_, hole)| hole.end > offset)
    }

    pub fn starting_at(&self, offset: i64) -> Option<&Hole> {
        self.open.get(&offset)
    }

    /// Bytes below `acked` that were never seen.
    pub fn missed(&self, acked: i64) -> Events {
        let mut missed = self.missed.clone();
        for (&start, hole) in self.open.range(..acked) {
            missed.add((hole.end.min(acked) - start) as u64, [hole.revealed.frame]);
        }
        missed
    }
}
