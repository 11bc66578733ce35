//! Finds the numbers that are missing from a stream of packets, those that came late, and those that came twice.

use std::collections::VecDeque;
use std::ops::Range;

use crate::base::limits::OPEN_GAPS;
use crate::base::units::{FrameNo, Moment, Timestamp};
use crate::flow::{SegmentCounts, TimeSpan};
use crate::proto::delivery::Delivery;

/// How a packet's number fits those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// It is the highest so far.
    Highest,
    /// It is new, and a higher one came before it.
    Late,
    Duplicate,
}

/// Numbers that have not been seen, between two that have.
#[derive(Clone, Debug)]
struct Gap {
    numbers: Range<i64>,
    /// The frame that showed them to be missing.
    frame: FrameNo,
    /// From the packet before them to the packet after.
    span: TimeSpan,
}

impl Gap {
    fn len(&self) -> u64 {
        self.numbers.start.abs_diff(self.numbers.end)
    }

    fn count_as_lost(&self, delivery: &mut Delivery) {
        delivery.lost_before.add(self.len(), [self.frame]);
        delivery.longest_run = delivery.longest_run.max(self.len());
        self.span.add_to(&mut delivery.loss_span);
    }
}

/// The numbers that one sender's packets have had. They must not wrap, and must stay within ±2^48.
///
/// Packets before the lowest number seen and after the highest leave no trace, and are not counted.
#[derive(Clone, Debug)]
pub(crate) struct Sequence {
    lowest: i64,
    highest: i64,
    /// When the highest number came.
    highest_time: Timestamp,
    /// The gaps that a late packet may still fill, in order.
    gaps: VecDeque<Gap>,
    /// The gaps below this number were given up, to keep within the cap.
    settled_below: i64,
    /// How many numbers from `lowest` to `highest` are missing, those of settled gaps included.
    missing: u64,
    /// The counts so far, without the open gaps. It is allocated when something first goes wrong.
    settled: Option<Box<Delivery>>,
    /// What [`Sequence::take_new_counts`] has given so far.
    counts_taken: SegmentCounts,
}

impl Sequence {
    /// A sequence whose first packet has `number`.
    pub(crate) fn new(number: i64, time: Timestamp) -> Sequence {
        Sequence {
            lowest: number,
            highest: number,
            highest_time: time,
            gaps: VecDeque::new(),
            settled_below: i64::MIN,
            missing: 0,
            settled: None,
            counts_taken: SegmentCounts::default(),
        }
    }

    /// The sender is known to have begun at `first`, so the numbers from there to the lowest seen are missing.
    pub(crate) fn expect_from(&mut self, first: i64, at: Moment) {
        if let Some(gap) = self.new_gap(first..self.lowest, at) {
            self.gaps.push_front(gap);
            self.lowest = first;
        }
    }

    pub(crate) fn lowest(&self) -> i64 {
        self.lowest
    }

    pub(crate) fn highest(&self) -> i64 {
        self.highest
    }

    pub(crate) fn highest_time(&self) -> Timestamp {
        self.highest_time
    }

    /// How many numbers there are from the lowest to the highest.
    pub(crate) fn expected(&self) -> u64 {
        self.highest.abs_diff(self.lowest) + 1
    }

    /// The numbers that have been sent, and that have gone missing, since the last call.
    pub(crate) fn take_new_counts(&mut self) -> SegmentCounts {
        let counts = SegmentCounts { sent: self.expected() as i64, lost: self.missing as i64 };
        counts - std::mem::replace(&mut self.counts_taken, counts)
    }

    /// Counts a packet.
    #[inline]
    pub(crate) fn on_packet(&mut self, number: i64, at: Moment) -> Arrival {
        let arrival = self.mark_seen(number, at);
        match arrival {
            Arrival::Highest => {}
            Arrival::Late => self.settled.get_or_insert_default().out_of_order.add(1, [at.frame]),
            Arrival::Duplicate => self.settled.get_or_insert_default().duplicated.add(1, [at.frame]),
        }
        arrival
    }

    /// Records that `number` is not missing, without counting it as late or as a duplicate.
    #[inline]
    pub(crate) fn mark_seen(&mut self, number: i64, at: Moment) -> Arrival {
        let arrival = if number > self.highest {
            if let Some(gap) = self.new_gap(self.highest + 1..number, at) {
                self.gaps.push_back(gap);
            }
            self.highest = number;
            self.highest_time = at.time;
            Arrival::Highest
        } else if number < self.settled_below {
            self.take_back_settled_loss()
        } else if number < self.lowest {
            if let Some(gap) = self.new_gap(number + 1..self.lowest, at) {
                self.gaps.push_front(gap);
            }
            self.lowest = number;
            Arrival::Late
        } else {
            self.fill_gap(number)
        };
        if self.gaps.len() > OPEN_GAPS
            && let Some(oldest) = self.gaps.pop_front()
        {
            oldest.count_as_lost(self.settled.get_or_insert_default());
            self.settled_below = oldest.numbers.end;
        }
        arrival
    }

    fn new_gap(&mut self, numbers: Range<i64>, at: Moment) -> Option<Gap> {
        if numbers.is_empty() {
            return None;
        }
        let gap = Gap { numbers, frame: at.frame, span: TimeSpan::new(self.highest_time, at.time) };
        self.missing += gap.len();
        Some(gap)
    }

    /// A packet from among the settled gaps is more likely late than a duplicate.
    fn take_back_settled_loss(&mut self) -> Arrival {
        let lost = &mut self.settled.get_or_insert_default().lost_before;
        if lost.count == 0 {
            return Arrival::Duplicate;
        }
        lost.count -= 1;
        self.missing = self.missing.saturating_sub(1);
        Arrival::Late
    }

    fn fill_gap(&mut self, number: i64) -> Arrival {
        let Some(index) = self.index_of_gap_with(number) else { return Arrival::Duplicate };
        self.missing = self.missing.saturating_sub(1);
        let gap = &mut self.gaps[index];
        let above = Gap { numbers: number + 1..gap.numbers.end, ..gap.clone() };
        gap.numbers.end = number;
        let is_below_empty = gap.numbers.is_empty();
        if !above.numbers.is_empty() {
            self.gaps.insert(index + 1, above);
        }
        if is_below_empty {
            self.gaps.remove(index);
        }
        Arrival::Late
    }

    fn index_of_gap_with(&self, number: i64) -> Option<usize> {
        let index = self.gaps.partition_point(|gap| gap.numbers.end <= number);
        self.gaps.get(index)?.numbers.contains(&number).then_some(index)
    }

    /// Whether `number` lies in a gap that is still open.
    pub(crate) fn is_missing(&self, number: i64) -> bool {
        self.index_of_gap_with(number).is_some()
    }

    /// How many numbers up to `number` are missing.
    pub(crate) fn missing_up_to(&self, number: i64) -> u64 {
        let later_gaps = self.gaps.iter().rev().take_while(|gap| gap.numbers.end > number + 1);
        let above: u64 = later_gaps.map(|gap| gap.len().min(gap.numbers.end.abs_diff(number + 1))).sum();
        self.missing.saturating_sub(above)
    }

    /// The sender has begun to number afresh, from `number`. The counts go on, and the jump is no loss.
    pub(crate) fn restart(&mut self, number: i64, time: Timestamp) {
        let settled = Some(Box::new(self.delivery()));
        *self = Sequence { settled, ..Sequence::new(number, time) };
    }

    /// The counts so far, in which every gap is a loss before the capture point.
    pub(crate) fn delivery(&self) -> Delivery {
        let mut delivery = self.settled.as_deref().cloned().unwrap_or_default();
        delivery.sent += self.expected();
        for gap in &self.gaps {
            gap.count_as_lost(&mut delivery);
        }
        delivery
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn sequence_of(numbers: &[i64]) -> Sequence {
        let mut sequence = Sequence::new(numbers[0], Timestamp(0));
        for (frame, &number) in (2..).zip(&numbers[1..]) {
            sequence.on_packet(number, Moment { frame: FrameNo(frame), time: Timestamp(0) });
        }
        sequence
    }

    #[test]
    fn counts_agree_with_a_set_of_all_numbers_seen() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let numbers: Vec<i64> = (0..60).map(|index| index + random.i64(-8..8)).collect();
            let mut seen = BTreeSet::new();
            let (mut late, mut duplicates) = (0, 0);
            for &number in &numbers {
                if !seen.insert(number) {
                    duplicates += 1;
                } else if seen.last() != Some(&number) {
                    late += 1;
                }
            }
            let lowest = *seen.first().unwrap();
            let missing_up_to =
                |end: i64| (lowest..=end).filter(|number| !seen.contains(number)).count() as u64;

            let sequence = sequence_of(&numbers);
            let delivery = sequence.delivery();
            assert_eq!(delivery.lost_before.count, missing_up_to(*seen.last().unwrap()));
            assert_eq!([delivery.out_of_order.count, delivery.duplicated.count], [late, duplicates]);
            assert_eq!(sequence.missing_up_to(30), missing_up_to(30));
        }
    }

    #[test]
    fn a_filled_gap_leaves_no_frame_as_evidence() {
        let delivery = sequence_of(&[1, 3, 2, 4, 8]).delivery();
        assert_eq!((delivery.lost_before.frames, delivery.longest_run), (vec![FrameNo(5)], 3));
    }

    #[test]
    fn gaps_past_the_cap_still_count() {
        let mut numbers: Vec<i64> = (0..=2 * OPEN_GAPS as i64).map(|index| index * 2).collect();
        numbers.push(1);
        let sequence = sequence_of(&numbers);
        assert_eq!(sequence.gaps.len(), OPEN_GAPS);
        assert_eq!(sequence.delivery().lost_before.count, 2 * OPEN_GAPS as u64 - 1);
    }
}
