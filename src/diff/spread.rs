//! Decides whether a difference between two runs stands out from the spread within each.
//!
//! A change must be unlikely to be chance, and must also be large. The second test is needed because two runs never
//! have quite the same conditions, and with enough samples any drift between them would pass the first.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::units::TimeDelta;
use crate::metrics::Distribution;

/// A difference that chance would give more often than this, in either direction, is no change.
const CHANCE: f64 = 0.01;
/// The normal distribution's two tails beyond this many standard deviations hold [`CHANCE`].
const CRITICAL_Z: f64 = 2.576;
/// With fewer samples in a run, not even two runs that share no value would pass [`CRITICAL_Z`].
const LEAST_SAMPLES: u64 = 5;
/// Of all pairs of one sample from each run, this share must differ in the same direction.
const LEAST_SUPERIORITY: f64 = 0.75;
/// A median must move by a tenth, and by more than a busy scheduler moves it.
const LEAST_RATIO: f64 = 1.1;
const LEAST_SHIFT: TimeDelta = TimeDelta::micros(500);
/// A time lies beyond the other run's tail if it is twice its 95th percentile, and longer than that by a time slice.
const BEYOND_TAIL: TimeDelta = TimeDelta::millis(5);
/// A tail has grown once this share of the samples lies beyond the other run's.
const LEAST_TAIL_SHARE: f64 = 0.02;
/// Losses and failures come in bursts, which makes them vary more than chance would. So a share must double.
const LEAST_SHARE_RATIO: f64 = 2.0;

/// What became of a figure from one run to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Grew,
    Shrank,
    /// The median stayed, and the slowest samples became slower.
    TailGrew,
    TailShrank,
    /// Any difference is within the spread.
    Same,
    /// There are too few samples, or too few slow or failed ones, to tell a change from chance.
    Unknown,
}

impl Change {
    pub(crate) fn is_growth(self) -> bool {
        matches!(self, Change::Grew | Change::TailGrew)
    }

    pub(crate) fn is_real(self) -> bool {
        !matches!(self, Change::Same | Change::Unknown)
    }
}

/// How many of some things an event befell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Share {
    pub events: u64,
    pub out_of: u64,
}

impl Share {
    /// From 0 to 1. `None` if there was nothing for an event to befall.
    pub(crate) fn value(self) -> Option<f64> {
        (self.out_of > 0).then(|| self.events as f64 / self.out_of as f64)
    }
}

/// What became of some times.
pub(super) fn of_times(before: &Distribution, after: &Distribution) -> Change {
    if before.len().min(after.len()) < LEAST_SAMPLES {
        return Change::Unknown;
    }
    if is_typically_longer(after, before) {
        Change::Grew
    } else if is_typically_longer(before, after) {
        Change::Shrank
    } else {
        match (longer_tail(after, before), longer_tail(before, after)) {
            (Excess::Real, _) => Change::TailGrew,
            (_, Excess::Real) => Change::TailShrank,
            (Excess::None, Excess::None) => Change::Same,
            _ => Change::Unknown,
        }
    }
}

/// What became of a share.
pub(super) fn of_shares(before: Share, after: Share) -> Change {
    if before.out_of.min(after.out_of) < LEAST_SAMPLES {
        return Change::Unknown;
    }
    match (excess(after, before), excess(before, after)) {
        (Excess::Real, _) => Change::Grew,
        (_, Excess::Real) => Change::Shrank,
        (Excess::None, Excess::None) => Change::Same,
        _ => Change::Unknown,
    }
}

/// Whether one share is much larger than another.
enum Excess {
    None,
    /// It is, but by so few events that chance may explain it.
    Unproven,
    Real,
}

/// The test of Mann and Whitney, which assumes nothing about the shape of either distribution. It makes no allowance
/// for ties, and so errs toward finding no change.
fn is_typically_longer(longer: &Distribution, shorter: &Distribution) -> bool {
    let Some((long_median, short_median)) = longer.summary().p50.zip(shorter.summary().p50) else {
        return false;
    };
    if long_median - short_median < LEAST_SHIFT
        || long_median.as_secs() < short_median.as_secs() * LEAST_RATIO
    {
        return false;
    }

    let mut counts: BTreeMap<TimeDelta, [f64; 2]> = BTreeMap::new();
    for (side, times) in [longer, shorter].into_iter().enumerate() {
        for (time, samples) in times.counts() {
            counts.entry(time).or_default()[side] += samples as f64;
        }
    }
    // The pairs in which the sample of `longer` is the longer. A tie counts as half.
    let mut wins = 0.0;
    let mut shorter_below = 0.0;
    for [of_longer, of_shorter] in counts.into_values() {
        wins += of_longer * (shorter_below + of_shorter / 2.0);
        shorter_below += of_shorter;
    }

    let (m, n) = (longer.len() as f64, shorter.len() as f64);
    let z = (wins - m * n / 2.0) / (m * n * (m + n + 1.0) / 12.0).sqrt();
    z >= CRITICAL_Z && wins / (m * n) >= LEAST_SUPERIORITY
}

/// Whether `longer` has many more samples than `shorter` that lie far beyond the tail of `shorter`.
fn longer_tail(longer: &Distribution, shorter: &Distribution) -> Excess {
    let Some(p95) = shorter.summary().p95 else { return Excess::None };
    let bound = (p95 * 2).max(p95 + BEYOND_TAIL);
    let beyond = |times: &Distribution| Share {
        events: times.counts().filter(|&(time, _)| time > bound).map(|(_, samples)| samples).sum(),
        out_of: times.len(),
    };
    let share = beyond(longer);
    if share.value() >= Some(LEAST_TAIL_SHARE) { excess(share, beyond(shorter)) } else { Excess::None }
}

fn excess(larger: Share, smaller: Share) -> Excess {
    let has_doubled = larger.value() > smaller.value()
        && larger.value() >= smaller.value().map(|share| share * LEAST_SHARE_RATIO);
    if !has_doubled {
        Excess::None
    } else if chance_of_so_many(larger, smaller) < CHANCE / 2.0 {
        Excess::Real
    } else {
        Excess::Unproven
    }
}

/// Fisher's exact test: the chance that `first` would get at least its number of the events, if they fell on the two
/// at random.
fn chance_of_so_many(first: Share, second: Share) -> f64 {
    let (first_events, second_events) = (first.events.min(first.out_of), second.events.min(second.out_of));
    let events = first_events + second_events;
    let fewest = events.saturating_sub(second.out_of);
    let most = events.min(first.out_of);

    // The hypergeometric weights, each from the one before. They are logarithms, since the counts may be millions.
    let mut weights = vec![0.0_f64];
    for count in fewest..most {
        let gained = (events - count) as f64 * (first.out_of - count) as f64;
        let lost = (count + 1) as f64 * (second.out_of + count + 1 - events) as f64;
        weights.push(weights[weights.len() - 1] + (gained / lost).ln());
    }
    let largest = weights.iter().copied().fold(f64::MIN, f64::max);
    let sum = |weights: &[f64]| weights.iter().map(|weight| (weight - largest).exp()).sum::<f64>();
    sum(&weights[(first_events - fewest) as usize..]) / sum(&weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `count` times around `median_ms` with a long tail, of which `slow_share` take 200 ms more.
    fn run(random: &mut fastrand::Rng, count: usize, median_ms: f64, slow_share: f64) -> Distribution {
        let mut times = Distribution::default();
        for _ in 0..count {
            let roughly_normal: f64 = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            let extra_ms = if random.f64() < slow_share { 200.0 } else { 0.0 };
            times.record(TimeDelta::from_secs_f64(
                (median_ms * (0.4 * roughly_normal).exp() + extra_ms) / 1e3,
            ));
        }
        times
    }

    #[test]
    fn two_runs_of_the_same_work_seldom_differ_and_a_doubling_always_shows() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [40, 400, 6000] {
            let trials = 12_000 / count;
            let mut false_alarms = 0;
            for _ in 0..trials {
                let before = run(&mut random, count, 20.0, 0.01);
                // Some drift is no change, however many samples prove it.
                false_alarms +=
                    usize::from(of_times(&before, &run(&mut random, count, 21.0, 0.01)).is_real());
                assert_eq!(of_times(&before, &run(&mut random, count, 50.0, 0.01)), Change::Grew);
                assert_eq!(of_times(&before, &run(&mut random, count, 8.0, 0.01)), Change::Shrank);
            }
            assert!(false_alarms * 100 <= trials, "{false_alarms} in {trials} with {count} samples");
        }
    }

    #[test]
    fn a_tail_is_told_from_the_median_and_a_few_samples_tell_nothing() {
        let mut random = fastrand::Rng::with_seed(2);
        let (before, after) = (run(&mut random, 500, 20.0, 0.0), run(&mut random, 500, 20.0, 0.08));
        assert_eq!(of_times(&before, &after), Change::TailGrew);
        assert_eq!(of_times(&after, &before), Change::TailShrank);
        assert_eq!(of_times(&before, &run(&mut random, 4, 900.0, 0.0)), Change::Unknown);
    }

    #[test]
    fn shares_follow_fishers_test() {
        let share = |events, out_of| Share { events, out_of };
        // Fisher's own example: eight cups, of which four were picked, all rightly or three.
        assert!((chance_of_so_many(share(4, 4), share(0, 4)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((chance_of_so_many(share(3, 4), share(1, 4)) - 17.0 / 70.0).abs() < 1e-12);
        assert_eq!(of_shares(share(1, 40), share(3, 40)), Change::Unknown);
        assert_eq!(of_shares(share(2, 40), share(3, 40)), Change::Same);
        assert_eq!(of_shares(share(0, 40), share(10, 40)), Change::Grew);
        assert_eq!(of_shares(share(90_000, 1_000_000), share(10_000, 1_000_000)), Change::Shrank);
        assert_eq!(of_shares(share(10_000, 1_000_000), share(12_000, 1_000_000)), Change::Same);
        assert_eq!(of_shares(share(0, 0), share(10, 40)), Change::Unknown);
    }
}
