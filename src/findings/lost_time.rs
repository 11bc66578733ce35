//! Adds up the time that a problem cost, without counting twice the waits that ran side by side.

use crate::base::units::{Period, TimeDelta};

/// Bounds memory. Past this many delays, they are reduced to ones that do not overlap.
const MAX_DELAYS: usize = 256;

/// Time that was lost somewhere within a period. For a plain wait, that is all of the period.
#[derive(Clone, Copy, Debug)]
struct Delay {
    period: Period,
    /// The part of the period that was lost, from 0 to 1.
    share: f64,
}

impl Delay {
    fn cost(self) -> TimeDelta {
        TimeDelta::from_secs_f64(self.period.length().as_secs() * self.share)
    }
}

/// The total of any number of costs. Where their periods overlap, only the worst counts.
#[derive(Clone, Debug, Default)]
pub(super) struct LostTime {
    delays: Vec<Delay>,
    /// The costs that have no period, and those too old to be kept in `delays`.
    settled: TimeDelta,
}

impl LostTime {
    /// Adds `cost`, which was lost within `period` if that is known.
    pub(super) fn add(&mut self, cost: TimeDelta, period: Option<Period>) {
        match period {
            Some(period) if cost > TimeDelta::ZERO => {
                let period = Period::lasting(period.start, period.length().max(cost));
                self.push(Delay { period, share: cost.as_secs() / period.length().as_secs() });
            }
            _ => self.settled += cost,
        }
    }

    /// Adds all the costs of `other`.
    pub(super) fn merge(&mut self, other: LostTime) {
        self.settled += other.settled;
        for delay in other.delays {
            self.push(delay);
        }
    }

    pub(super) fn total(&self) -> TimeDelta {
        self.settled + without_overlaps(&self.delays).into_iter().map(Delay::cost).sum()
    }

    fn push(&mut self, delay: Delay) {
        self.delays.push(delay);
        if self.delays.len() > MAX_DELAYS {
            self.delays = without_overlaps(&self.delays);
            // Records come roughly in the order of their ends, so later ones seldom overlap the oldest.
            let old = self.delays.len().saturating_sub(MAX_DELAYS / 2);
            self.settled += self.delays.drain(..old).map(Delay::cost).sum();
        }
    }
}

/// Cuts `delays` into pieces that follow each other in time. Each has the greatest share of those that cover it.
fn without_overlaps(delays: &[Delay]) -> Vec<Delay> {
    let mut edges: Vec<_> = delays.iter().flat_map(|delay| [delay.period.start, delay.period.end]).collect();
    edges.sort_unstable();
    edges.dedup();

    // `shares[i]` is for the time from `edges[i]` to the next edge.
    let mut shares = vec![0.0_f64; edges.len()];
    for delay in delays {
        let first = edges.partition_point(|&edge| edge < delay.period.start);
        let end = edges.partition_point(|&edge| edge < delay.period.end);
        for share in &mut shares[first..end] {
            *share = share.max(delay.share);
        }
    }

    let mut pieces: Vec<Delay> = Vec::new();
    for (ends, share) in edges.windows(2).zip(shares) {
        let period = Period { start: ends[0], end: ends[1] };
        match pieces.last_mut() {
            Some(last) if last.period.end == period.start && last.share == share => {
                last.period.end = period.end
            }
            _ if share > 0.0 => pieces.push(Delay { period, share }),
            _ => {}
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The total, in milliseconds, of costs given as `[start, end, cost]`.
    fn total_millis(costs: impl IntoIterator<Item = [i64; 3]>) -> f64 {
        let mut lost = LostTime::default();
        for times in costs {
            let [start, end, cost] = times.map(TimeDelta::millis);
            lost.add(cost, Some(Period { start, end }));
        }
        lost.total().as_millis().round()
    }

    #[test]
    fn waits_in_turn_add_up_and_waits_side_by_side_do_not() {
        assert_eq!(total_millis([[0, 100, 100], [500, 700, 200]]), 300.0);
        assert_eq!(total_millis([[0, 5000, 5000], [0, 5000, 5000]]), 5000.0);
        assert_eq!(total_millis([[0, 300, 300], [200, 600, 400]]), 600.0);
    }

    #[test]
    fn parallel_transfers_cost_what_the_worst_of_them_did() {
        assert_eq!(total_millis([[0, 10_000, 1000], [0, 10_000, 400], [0, 10_000, 900]]), 1000.0);
    }

    #[test]
    fn many_waits_give_the_same_total_in_bounded_memory() {
        let apart = (0..10_000).map(|index| [index * 20, index * 20 + 10, 10]);
        assert_eq!(total_millis(apart), 100_000.0);
        let overlapping = (0..10_000).map(|index| [index, index + 1000, 1000]);
        assert_eq!(total_millis(overlapping), 10_999.0);
    }
}
