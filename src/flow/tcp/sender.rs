//! One direction's sequence space: what was sent, what has been seen of it, and what was acknowledged.
//!
//! Offsets are relative sequence numbers widened to 64 bits: the SYN is 0, and they never wrap.

use std::collections::VecDeque;

use super::black_hole::Stuck;
use super::holes::Holes;
use super::order::IpIds;
use super::resends::Resends;
use super::sizes::Sizes;
use super::tally::{Events, Trouble};
use crate::decode::tcp::Seq;
use crate::limits;
use crate::units::{Moment, Timestamp};

/// A first send that has not been acknowledged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sent {
    pub start: i64,
    pub len: u32,
    pub at: Moment,
    pub resent: bool,
    pub sacked: bool,
    /// It ran past the window that the receiver had offered, so the receiver may discard it.
    pub overran: bool,
}

impl Sent {
    pub fn end(&self) -> i64 {
        self.start + i64::from(self.len)
    }
}

/// State that only a direction with holes, resends or stalls needs.
#[derive(Clone, Debug, Default)]
pub(super) struct Repair {
    pub holes: Holes,
    pub resends: Resends,
    pub trouble: Trouble,
    /// The end of the highest bytes that were resent or came late. ACKs below it are ambiguous.
    pub high: i64,
    /// Resends below this follow from a timeout.
    pub timed_out_to: i64,
    /// Two counts of the packets dropped before the capture point that left no hole.
    pub skipped_ids: Events,
    pub passed_over: Events,
    /// The lowest byte seen of those sent before the capture began.
    pub earliest: Option<i64>,
    /// Segments of a lost tail that are still to be resent.
    pub tail_left: u32,
    /// Where the network last made a copy, which a D-SACK will report.
    pub last_duplicate: Option<i64>,
    pub stuck: Option<Stuck>,
    pub window_closed: Option<Moment>,
    /// An ACK of data that has not been seen.
    pub early_ack: Option<Moment>,
    /// A one-byte window probe is data only if the receiver takes it.
    pub probe_byte: bool,
    /// The data that a delayed ACK answered, and that ACK.
    pub delayed_ack: Option<(Moment, Moment)>,
}

#[derive(Clone, Debug, Default)]
pub struct Sender {
    pub base: Option<Seq>,
    /// Where the capture's view of the stream starts; unknown in mid-stream until data is seen.
    pub(super) floor: Option<i64>,
    /// The end of the highest bytes seen.
    pub next: i64,
    /// The highest cumulative ACK.
    pub acked: Option<i64>,
    pub(super) first_ack: i64,
    /// The highest byte known to have arrived, SACKs and duplicate ACKs included.
    pub delivered: i64,
    /// The right edge of the receiver's window, where its scale is known.
    pub window_edge: Option<i64>,
    pub fin: Option<i64>,
    /// The last ACK took exactly one unseen byte, which is most likely a FIN.
    pub(super) acked_lone_byte: bool,
    /// Duplicate ACKs received in a row.
    pub(super) duplicate_acks: u32,
    /// What had been sent at the last duplicate ACK. The receiver may hold any of it beyond a hole.
    pub(super) held_below: i64,
    /// In order of `start`.
    pub(super) flight: VecDeque<Sent>,
    flight_overflowed: bool,
    pub(super) ids: IpIds,
    pub(super) repair: Option<Box<Repair>>,
    pub(super) largest_acked: u32,
    pub sizes: Sizes,
    pub unique_bytes: u64,
    pub first_data: Option<Timestamp>,
    /// The last segment with data that the receiver needed.
    pub last_data: Option<Moment>,
    /// The last ACK that took new data.
    pub last_progress: Option<Moment>,
}

impl Sender {
    /// The offset of `seq`, taken to be near what was last seen.
    #[inline]
    pub fn offset(&self, seq: Seq) -> i64 {
        let near = self.next.max(self.acked.unwrap_or(0));
        near + seq.since(self.base.unwrap_or(seq).plus(near))
    }

    pub(super) fn repair(&mut self) -> &mut Repair {
        self.repair.get_or_insert_default()
    }

    #[inline]
    pub(super) fn is_all_acked(&self) -> bool {
        self.acked.is_some_and(|acked| acked >= self.next)
    }

    pub fn in_flight(&self) -> Option<i64> {
        self.acked.map(|acked| (self.next - acked).max(0))
    }

    #[inline]
    pub(super) fn launch(&mut self, start: i64, end: i64, at: Moment, resent: bool) {
        if self.flight.len() == limits::UNACKNOWLEDGED_SEGMENTS {
            self.flight.pop_front();
            self.flight_overflowed = true;
        }
        if self.flight.len() == self.flight.capacity() {
            // A sender that gets past a request or two is likely to send its initial window of ten, and then double it.
            self.flight.reserve(if self.flight.is_empty() { 2 } else { 30 });
        }
        let overran = self.window_edge.is_some_and(|edge| end > edge + 1);
        self.flight.push_back(Sent { start, len: (end - start) as u32, at, resent, sacked: false, overran });
        self.next = end;
    }

    /// The index of the first unacknowledged send that ends beyond `offset`.
    pub(super) fn flight_index(&self, offset: i64) -> usize {
        self.flight.partition_point(|sent| sent.end() <= offset)
    }

    /// Where the acknowledged data ends, a FIN's place left out.
    pub fn acked_data_end(&self) -> Option<i64> {
        let acked = self.acked?;
        Some(self.fin.map_or(acked - i64::from(self.acked_lone_byte), |fin| acked.min(fin)))
    }

    /// Distinct bytes that were acknowledged while the capture ran.
    pub fn acked_bytes(&self) -> Option<u64> {
        Some((self.acked_data_end()? - self.floor.unwrap_or(self.first_ack)).max(0) as u64)
    }

    /// Bytes that were acknowledged and never seen. `is_silent`: the capture has no packet of this direction.
    pub fn missed(&self, is_silent: bool) -> Events {
        let Some(acked) = self.acked_data_end() else { return Events::default() };
        let mut missed = self.repair.as_ref().map(|repair| repair.holes.missed(acked)).unwrap_or_default();
        let seen_to = match self.floor {
            Some(_) => self.next,
            None if is_silent => self.first_ack,
            // These were in flight when the capture began.
            None => acked,
        };
        if acked > seen_to {
            missed.add((acked - seen_to) as u64, self.last_progress.map(|at| at.frame));
        }
        missed
    }

    /// The tallies so far, with what is still open at `now` closed.
    pub fn trouble(&self, now: Timestamp) -> Option<Box<Trouble>> {
        let repair = self.repair.as_ref()?;
        let mut trouble = Box::new(repair.trouble.clone());
        let unseen = if self.ids.count_packets() { &repair.skipped_ids } else { &repair.passed_over };
        trouble.lost_before.add(unseen.count, unseen.frames.iter().copied());
        // A hole that the receiver keeps asking for is a loss, though the capture ends before its repair.
        let asked_for = self.acked.filter(|_| self.duplicate_acks >= 3);
        if let Some((start, hole)) =
            asked_for.and_then(|acked| Some((acked, repair.holes.starting_at(acked)?)))
        {
            trouble.lost_before.add(self.sizes.segments_in(hole.end - start).into(), [hole.revealed.frame]);
        }
        if let Some(closed) = repair.window_closed {
            trouble.zero_window_time += (now - closed.time).at_least_zero();
        }
        Some(trouble)
    }

    /// Segments counted as lost so far.
    #[inline]
    pub fn losses(&self) -> u64 {
        self.repair
            .as_ref()
            .map_or(0, |repair| repair.trouble.lost_before.count + repair.trouble.lost_after.count)
    }

    #[inline]
    pub fn is_window_closed(&self) -> bool {
        self.repair.as_ref().is_some_and(|repair| repair.window_closed.is_some())
    }

    pub fn hit_cap(&self) -> bool {
        // With no ACKs in the capture, there was nothing to match old segments with.
        (self.flight_overflowed && self.acked > Some(self.first_ack))
            || self.repair.as_ref().is_some_and(|repair| repair.holes.overflowed)
    }
}
