//! A service's requests over time, in bounded memory.

use serde::Serialize;
use smallvec::SmallVec;

use crate::base::json::{millis, secs};
use crate::base::units::{Period, TimeDelta};
use crate::metrics::TimeSummary;

/// The most steps of a series, which is what a sparkline has room for.
const MAX_STEPS: i64 = 48;
/// A series is not made coarser than this many steps to fill them.
const FEWEST_STEPS: i64 = 12;
/// A step should have this many requests on average, or a steady load would be drawn with gaps.
const REQUESTS_PER_STEP: u64 = 3;
/// A 512th of a second, so that doubling it gives whole seconds.
const FINEST_INTERVAL: TimeDelta = TimeDelta(1_953_125);
/// The low bits of an `f32` that a latency's bucket ignores. The five bits of mantissa that stay give 32 buckets to each
/// doubling, so a bucket's middle is within 2% of its samples.
const IGNORED_BITS: u32 = 18;

/// How a service's requests fared over time. A request counts at the time at which it ended.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RequestSeries {
    /// The length of each step. It is the same for all the series of a report.
    #[serde(rename = "interval_s", serialize_with = "secs")]
    pub interval: TimeDelta,
    /// The steps that had any request, earliest first.
    pub steps: Vec<RequestStep>,
    /// The time that the steps of all the report's series lie in.
    #[serde(skip)]
    pub(crate) period: Period,
}

/// The requests of one step of a [`RequestSeries`].
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RequestStep {
    /// When it begins, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// How many requests ended in it.
    pub count: u64,
    /// How many of them failed.
    pub failed: u64,
    /// Their median latency, to within 2%.
    #[serde(rename = "p50_ms", serialize_with = "millis")]
    pub p50: Option<TimeDelta>,
    /// The 95th percentile of their latency, to within 2%.
    #[serde(rename = "p95_ms", serialize_with = "millis")]
    pub p95: Option<TimeDelta>,
}

impl RequestSeries {
    /// Every step of the period, with those that had no request.
    pub(crate) fn every_step(&self) -> Vec<RequestStep> {
        let count = self.period.length().0.checked_div(self.interval.0).unwrap_or(0).min(MAX_STEPS);
        let step_at = |start| match self.steps.binary_search_by_key(&start, |step| step.start) {
            Ok(index) => self.steps[index],
            Err(_) => RequestStep { start, ..RequestStep::default() },
        };
        (0..count).map(|index| step_at(self.period.start + self.interval * index)).collect()
    }
}

/// The division of time that all series of a report share. Its steps double in length as the requests spread.
#[derive(Clone, Copy, Default)]
pub(super) struct TimeGrid {
    doublings: u32,
    /// The first and the last step that have a request.
    used: Option<(i64, i64)>,
}

impl TimeGrid {
    fn interval(self) -> TimeDelta {
        FINEST_INTERVAL * (1 << self.doublings)
    }

    /// The number of the step that holds `time`, and how many times the steps had to be doubled to reach it.
    #[inline]
    pub(super) fn place(&mut self, time: TimeDelta) -> (i64, u32) {
        let step = time.0.div_euclid(FINEST_INTERVAL.0) >> self.doublings;
        let (first, last) = self.used.map_or((step, step), |(first, last)| (first.min(step), last.max(step)));
        let mut doublings = 0;
        while (last >> doublings) - (first >> doublings) >= MAX_STEPS {
            doublings += 1;
        }
        self.doublings += doublings;
        self.used = Some((first >> doublings, last >> doublings));
        (step >> doublings, doublings)
    }

    /// Doubles the steps until a series of this many `requests` would fill them, and returns how often it did.
    pub(super) fn coarsen_to_fill(&mut self, requests: u64) -> u32 {
        let Some((first, last)) = self.used else { return 0 };
        let steps = |doublings: u32| (last >> doublings) - (first >> doublings) + 1;
        let mut doublings = 0;
        while steps(doublings).cast_unsigned() * REQUESTS_PER_STEP > requests
            && steps(doublings + 1) >= FEWEST_STEPS
        {
            doublings += 1;
        }
        self.doublings += doublings;
        self.used = Some((first >> doublings, last >> doublings));
        doublings
    }
}

/// One step whose requests are still being counted.
#[derive(Clone, Default)]
struct StepTally {
    number: i64,
    count: u32,
    failed: u32,
    /// The buckets that have any latency, in order, each with how many it has.
    buckets: SmallVec<[(u32, u32); 2]>,
}

impl StepTally {
    fn add_to_bucket(&mut self, bucket: u32, samples: u32) {
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(index) => self.buckets[index].1 = self.buckets[index].1.saturating_add(samples),
            Err(index) => self.buckets.insert(index, (bucket, samples)),
        }
    }

    /// The latency at `percent` by nearest rank.
    fn percentile(&self, percent: u64) -> Option<TimeDelta> {
        let samples: u64 = self.buckets.iter().map(|&(_, samples)| u64::from(samples)).sum();
        let rank = (samples * percent).div_ceil(100);
        let mut passed = 0;
        let &(bucket, _) = self.buckets.iter().find(|&&(_, samples)| {
            passed += u64::from(samples);
            passed >= rank
        })?;
        let middle = f32::from_bits(bucket << IGNORED_BITS | 1 << (IGNORED_BITS - 1));
        Some(TimeDelta(middle as i64))
    }
}

/// A series whose requests are still being counted.
#[derive(Clone, Default)]
pub(super) struct SeriesTally(Vec<StepTally>);

impl SeriesTally {
    /// Counts a request in the step with this `number`.
    #[inline]
    pub(super) fn add(&mut self, number: i64, has_failed: bool, latency: Option<TimeDelta>) {
        // Most requests end in the latest step, so the search starts there.
        let index = self.0.iter().rposition(|step| step.number < number).map_or(0, |earlier| earlier + 1);
        if self.0.get(index).is_none_or(|step| step.number != number) {
            self.0.insert(index, StepTally { number, ..StepTally::default() });
        }
        let step = &mut self.0[index];
        step.count = step.count.saturating_add(1);
        step.failed = step.failed.saturating_add(has_failed.into());
        if let Some(latency) = latency.filter(|&latency| latency >= TimeDelta::ZERO) {
            step.add_to_bucket((latency.0 as f32).to_bits() >> IGNORED_BITS, 1);
        }
    }

    /// Merges the steps as their grid has, which was doubled this many times.
    pub(super) fn coarsen(&mut self, doublings: u32) {
        for step in &mut self.0 {
            step.number >>= doublings;
        }
        self.0.dedup_by(|later, step| {
            if later.number != step.number {
                return false;
            }
            step.count = step.count.saturating_add(later.count);
            step.failed = step.failed.saturating_add(later.failed);
            for &(bucket, samples) in &later.buckets {
                step.add_to_bucket(bucket, samples);
            }
            true
        });
    }

    /// The series on `grid`. `all` sums up the latencies of all its steps.
    pub(super) fn finish(&self, grid: TimeGrid, all: &TimeSummary) -> RequestSeries {
        // A bucket's middle may lie beyond every sample.
        let within_all = |latency: Option<TimeDelta>| Some(latency?.max(all.min?).min(all.max?));
        let interval = grid.interval();
        let (first, last) = grid.used.unwrap_or_default();
        let finish = |step: &StepTally| RequestStep {
            start: interval * step.number,
            count: step.count.into(),
            failed: step.failed.into(),
            p50: within_all(step.percentile(50)),
            p95: within_all(step.percentile(95)),
        };
        let period = Period { start: interval * first, end: interval * (last + 1) };
        RequestSeries { interval, steps: self.0.iter().map(finish).collect(), period }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_keep_their_counts_and_percentiles_as_they_merge_in_any_order() {
        let mut grid = TimeGrid::default();
        let mut tally = SeriesTally::default();
        let mut millis: Vec<i64> = (0..100_000).step_by(10).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut millis);
        for time in millis {
            let (step, doublings) = grid.place(TimeDelta::millis(time));
            tally.coarsen(doublings);
            // In each second the latencies run evenly from 1 to 100 ms, and from the 60th second on a tenth fail.
            let latency = TimeDelta::millis(time % 1000 / 10 + 1);
            tally.add(step, time >= 60_000 && time % 100 == 0, Some(latency));
        }

        let all = TimeSummary {
            min: Some(TimeDelta::millis(1)),
            max: Some(TimeDelta::millis(100)),
            ..Default::default()
        };
        let series = tally.finish(grid, &all);
        assert_eq!((series.interval, series.every_step().len()), (TimeDelta::secs(4), 25));
        for step in series.steps {
            assert_eq!(
                (step.count, step.failed),
                (400, if step.start >= TimeDelta::secs(60) { 40 } else { 0 })
            );
            assert!((step.p50.unwrap().as_millis() / 50.0 - 1.0).abs() < 0.02, "{step:?}");
            assert!((step.p95.unwrap().as_millis() / 95.0 - 1.0).abs() < 0.02, "{step:?}");
        }
    }
}
