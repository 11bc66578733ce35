//! One direction's recent retransmissions, indexed so that a later segment or ACK can find those that it overlaps.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::retransmission::{Retransmission, Tally};
use crate::base::units::{FrameNo, Timestamp};

/// ACKs settle a retransmission within a round trip or two, so those beyond this many are safe to forget.
const MAX_KEPT: usize = 1 << 14;
/// One segment or SACK block is compared with at most this many retransmissions, which bounds the work for each.
const MAX_SCANNED: usize = 64;

/// Orders retransmissions by their first byte, and those of the same byte by frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct LogKey {
    start: i64,
    frame: FrameNo,
}

/// The keys of all retransmissions that start inside `range`.
fn keys_starting_in(range: Range<i64>) -> Range<LogKey> {
    let first_key_at = |start| LogKey { start, frame: FrameNo(0) };
    first_key_at(range.start)..first_key_at(range.end.max(range.start))
}

/// The retransmissions that later packets may still change the verdict on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RetransmissionLog {
    entries: BTreeMap<LogKey, Retransmission>,
    /// The length of the longest retransmission so far, which is how far back a search for overlaps must look.
    max_len: i64,
    /// Recovery time has been counted up to here, so that overlapping waits count once.
    recovery_counted_until: Timestamp,
}

impl RetransmissionLog {
    /// Counts and keeps a retransmission. The stream has waited for it since `lowest_passed_at`, when the lowest copy
    /// that it replaces passed the capture point, or should have.
    pub(crate) fn insert(
        &mut self,
        mut retransmission: Retransmission,
        lowest_passed_at: Timestamp,
        tally: &mut Tally,
    ) {
        let at = retransmission.at;
        tally.stats.retransmissions += 1;
        *tally.stats.retransmissions_mut(retransmission.cause) += 1;
        if retransmission.is_spurious {
            tally.stats.spurious.add(1, [at.frame]);
        } else if !retransmission.copies.is_empty() {
            for copy in &retransmission.copies {
                retransmission.count(copy, tally);
            }
            let wait_start = lowest_passed_at.max(self.recovery_counted_until);
            retransmission.recovery_time = (at.time - wait_start).at_least_zero();
            self.recovery_counted_until = at.time;
            tally.stats.recovery_time += retransmission.recovery_time;
        }
        let Range { start, end } = retransmission.range;
        self.max_len = self.max_len.max(end - start);
        self.entries.insert(LogKey { start, frame: at.frame }, retransmission);
        if self.entries.len() > MAX_KEPT {
            self.entries.pop_first();
        }
    }

    /// All that are kept, in order of their first bytes.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Retransmission> {
        self.entries.values()
    }

    /// The retransmissions that overlap `range`, highest first. Of those with the same start, the latest is first.
    pub(crate) fn overlapping(&mut self, range: Range<i64>) -> impl Iterator<Item = &mut Retransmission> {
        let keys = keys_starting_in(range.start - self.max_len..range.end);
        let nearby = self.entries.range_mut(keys).rev().take(MAX_SCANNED).map(|(_, entry)| entry);
        nearby.filter(move |entry| entry.range.end > range.start)
    }

    /// Calls `visit` with each retransmission that overlaps the newly acknowledged `range`, however many there are.
    pub(crate) fn for_each_acked(&mut self, range: Range<i64>, mut visit: impl FnMut(&mut Retransmission)) {
        // An empty range overlaps exactly those that start below it and end above it.
        for straddling in self.overlapping(range.start..range.start) {
            visit(straddling);
        }
        for (_, entry) in self.entries.range_mut(keys_starting_in(range)) {
            visit(entry);
        }
    }

    /// Applies a D-SACK. The receiver got `range` twice, so one retransmission of each byte in it was spurious
    /// (RFC 3708).
    ///
    /// Returns whether any of the range had been retransmitted.
    pub(crate) fn on_dsack(&mut self, range: Range<i64>, tally: &mut Tally) -> bool {
        let mut unmatched_end = range.end;
        let mut was_retransmitted = false;
        for entry in self.overlapping(range.clone()) {
            was_retransmitted = true;
            let overlap = entry.range.start.max(range.start)..entry.range.end.min(unmatched_end);
            if !overlap.is_empty() && entry.bytes_without_dsack > 0 {
                entry.bytes_without_dsack -= overlap.end - overlap.start;
                unmatched_end = overlap.start;
                entry.mark_arrived(overlap, tally);
            }
        }
        was_retransmitted
    }
}
