//! The packet numbers of one space that the capture has not seen, although it has seen higher ones.
//!
//! Such a number was lost before the capture point, is late, was missed by the capture, or was never used. Senders
//! skip a number now and then, to catch a receiver that acknowledges what it has not got (RFC 9000 section 21.4).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::offsets::{HoleId, NewHole};
use crate::base::units::{Moment, TimeDelta, Timestamp};

/// How many gaps are searched for the packets that carried a hole's bytes.
const MAX_SEARCHED: usize = 32;

/// What the receiver's ACKs have said of a packet that they have not acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Report {
    /// No ACK has reached its number.
    #[default]
    Nothing,
    /// An ACK has shown that it was missing.
    Missing,
    /// ACKs have gone past it, but the capture may lack the ones that spoke of it.
    Passed,
}

/// A run of numbers that have not been seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub first: u64,
    pub last: u64,
    /// The packet after it.
    pub shown_at: Moment,
    pub report: Report,
    /// How many of its packets are shown to have carried data.
    pub with_data: u64,
    /// The hole that they left.
    pub hole: Option<HoleId>,
    /// The packets around it carry data that follows on without a hole.
    pub is_amid_data: bool,
    /// The sender was silent for more than a round trip before the packet after it.
    pub follows_silence: bool,
    /// That packet acknowledges more than the one before did, as if it stood for two.
    pub acks_double: bool,
    /// That packet is a retransmission that no ACK asked for.
    pub is_before_probe: bool,
    /// The receiver got a packet of the same run, so it is the capture that lacks at least that one.
    pub is_partly_missed: bool,
    /// It lies below the first packet that was seen. A sender may start at any number.
    pub is_before_first: bool,
}

impl Gap {
    pub(super) fn len(&self) -> u64 {
        self.last - self.first + 1
    }

    /// The part of it from `first` to `last`.
    fn part(&self, first: u64, last: u64) -> Gap {
        Gap { first, last, with_data: self.with_data.min(last - first + 1), ..*self }
    }
}

/// The gaps, by their last number.
#[derive(Clone, Default)]
pub(super) struct Gaps(BTreeMap<u64, Gap>);

impl Gaps {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn contains(&self, number: u64) -> bool {
        self.0.range(number..).next().is_some_and(|(_, gap)| gap.first <= number)
    }

    pub(super) fn lowest(&self) -> Option<&Gap> {
        self.0.values().next()
    }

    pub(super) fn highest(&self) -> Option<&Gap> {
        self.0.values().next_back()
    }

    pub(super) fn pop_lowest(&mut self) -> Option<Gap> {
        self.0.pop_first().map(|(_, gap)| gap)
    }

    pub(super) fn insert(&mut self, gap: Gap) {
        self.0.insert(gap.last, gap);
    }

    /// Takes out the number of a packet that has come late. Says whether a hole had been put down to its gap.
    pub(super) fn on_late_packet(&mut self, number: u64, has_data: bool) -> bool {
        let mut was_blamed = false;
        self.remove(&(number..=number), |gap| {
            was_blamed = gap.with_data > 0;
            gap.with_data -= u64::from(has_data && was_blamed);
        });
        was_blamed
    }

    /// Clears one of `numbers` of having carried data, since a late packet from another gap has filled its hole.
    pub(super) fn withdraw_blame(&mut self, numbers: RangeInclusive<u64>) {
        if let Some(gap) = self.within(numbers).take(MAX_SEARCHED).find(|gap| gap.with_data > 0) {
            gap.with_data -= 1;
        }
    }

    /// Takes out the numbers that the receiver has got, and calls `on_missed` with each gap that had any.
    pub(super) fn on_acknowledged(&mut self, numbers: &RangeInclusive<u64>, mut on_missed: impl FnMut(&Gap)) {
        self.remove(numbers, |gap| {
            gap.is_partly_missed = true;
            on_missed(gap);
        });
    }

    /// Takes `numbers` out of the gaps, and calls `on_gap` with each before it is cut.
    fn remove(&mut self, numbers: &RangeInclusive<u64>, mut on_gap: impl FnMut(&mut Gap)) {
        let (&first, &last) = (numbers.start(), numbers.end());
        while let Some((_, &gap)) = self.0.range(first..).next()
            && gap.first <= last
        {
            let mut gap = gap;
            on_gap(&mut gap);
            self.0.remove(&gap.last);
            if gap.first < first {
                self.insert(gap.part(gap.first, first - 1));
            }
            if last < gap.last {
                self.insert(gap.part(last + 1, gap.last));
            }
        }
    }

    /// The gaps that end within `numbers`.
    pub(super) fn within(
        &mut self,
        numbers: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = &mut Gap> {
        self.0.range_mut(numbers).map(|(_, gap)| gap)
    }

    /// Puts a new hole down to the latest gaps before the packet `number`. A packet carries up to `full_len` bytes.
    ///
    /// Says whether there is any such gap.
    pub(super) fn explain_hole(&mut self, hole: &NewHole, number: u64, full_len: u64) -> bool {
        let mut has_gap = false;
        let mut packets = hole.bytes.div_ceil(full_len.max(1));
        let earliest = hole.after_packet.unwrap_or(0).min(number);
        for gap in self.within(earliest..=number).rev().take(MAX_SEARCHED) {
            let explained = packets.min(gap.len() - gap.with_data);
            if explained > 0 {
                gap.with_data += explained;
                gap.hole = Some(hole.id);
                packets -= explained;
            }
            has_gap = true;
        }
        has_gap
    }

    /// Notes that a hole, which `shown_by` showed at `opened`, was filled only `now`. If that took several round
    /// trips, the retransmissions in between were lost too, and each left a gap.
    pub(super) fn explain_late_repair(
        &mut self,
        shown_by: u64,
        opened: Timestamp,
        rtt: TimeDelta,
        now: Timestamp,
    ) {
        // A retransmission takes a round trip. The margins allow for a queue that has grown or drained meanwhile.
        let mut due = opened + rtt * 3 / 4;
        for gap in self.within(shown_by..=u64::MAX).take(MAX_SEARCHED) {
            if gap.with_data == 0 && gap.shown_at.time >= due && now - gap.shown_at.time >= rtt / 2 {
                gap.with_data = 1;
                due = gap.shown_at.time + rtt * 3 / 4;
            }
        }
    }
}
