//! Percentiles of times, in bounded memory.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::base::json::millis;
use crate::base::units::TimeDelta;

/// The most samples that are kept exactly. This bounds the list at 32 KiB, and the cost of sorting it.
const MAX_LISTED: usize = 4096;
/// The histogram keeps this many significant digits, so it is accurate to 0.1%.
const HISTOGRAM_DIGITS: u8 = 3;

/// Most flows have only a few samples, which need no allocation.
type SampleList = SmallVec<[TimeDelta; 4]>;

/// The percentiles of some times, by nearest rank. Each is `None` if there are no samples, and is serialized in
/// milliseconds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct TimeSummary {
    /// The shortest time.
    #[serde(serialize_with = "millis")]
    pub min: Option<TimeDelta>,
    /// The median.
    #[serde(serialize_with = "millis")]
    pub p50: Option<TimeDelta>,
    /// The 95th percentile.
    #[serde(serialize_with = "millis")]
    pub p95: Option<TimeDelta>,
    /// The 99th percentile.
    #[serde(serialize_with = "millis")]
    pub p99: Option<TimeDelta>,
    /// The longest time.
    #[serde(serialize_with = "millis")]
    pub max: Option<TimeDelta>,
    /// How many times were measured.
    pub samples: u64,
}

impl TimeSummary {
    /// The summary with `time` taken off each sample, down to zero.
    pub(super) fn minus(self, time: TimeDelta) -> TimeSummary {
        let reduce = |sample: Option<TimeDelta>| sample.map(|sample| (sample - time).at_least_zero());
        TimeSummary {
            min: reduce(self.min),
            p50: reduce(self.p50),
            p95: reduce(self.p95),
            p99: reduce(self.p99),
            max: reduce(self.max),
            samples: self.samples,
        }
    }
}

/// The smallest and the largest sample.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SampleRange {
    min: TimeDelta,
    max: TimeDelta,
}

/// A collection of times. It is exact up to 4,096 samples, and from then on a histogram that is accurate to 0.1%.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Distribution {
    /// Every sample, until there is a histogram. It is empty from then on.
    listed: SampleList,
    /// The samples in nanoseconds. It resizes itself to hold any value of an `i64`, so adding to it cannot fail.
    #[serde(with = "only_if_absent")]
    histogram: Option<Box<Histogram<u64>>>,
    /// This is kept exactly, where the histogram would round it.
    range: Option<SampleRange>,
}

/// Serializing fails for a distribution that has a histogram, so a connection with that many samples is never parked.
mod only_if_absent {
    use serde::ser::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<T, S: Serializer>(value: &Option<T>, out: S) -> Result<S::Ok, S::Error> {
        match value {
            Some(_) => Err(S::Error::custom("a histogram cannot be serialized")),
            None => out.serialize_unit(),
        }
    }

    pub(super) fn deserialize<'de, T, D: Deserializer<'de>>(input: D) -> Result<Option<T>, D::Error> {
        <()>::deserialize(input).map(|()| None)
    }
}

impl Distribution {
    /// Adds a sample. A negative time, which frames that are stored out of order can give, is ignored.
    #[inline]
    pub(crate) fn record(&mut self, sample: TimeDelta) {
        if sample < TimeDelta::ZERO {
            return;
        }
        self.widen_range(sample);
        if self.listed.len() == MAX_LISTED {
            self.switch_to_histogram();
        }
        match &mut self.histogram {
            Some(histogram) => histogram.record(sample.0 as u64).unwrap_or(()),
            None => self.listed.push(sample),
        }
    }

    /// Adds all the samples of `other`.
    pub(crate) fn merge(&mut self, other: &Distribution) {
        for &sample in &other.listed {
            self.record(sample);
        }
        let Some(other_histogram) = other.histogram.as_deref() else { return };
        let Some(other_range) = other.range else { return };
        self.widen_range(other_range.min);
        self.widen_range(other_range.max);
        self.switch_to_histogram();
        if let Some(histogram) = &mut self.histogram {
            histogram.add(other_histogram).unwrap_or(());
        }
    }

    #[inline]
    fn widen_range(&mut self, sample: TimeDelta) {
        let range = self.range.get_or_insert(SampleRange { min: sample, max: sample });
        range.min = range.min.min(sample);
        range.max = range.max.max(sample);
    }

    #[cold]
    fn switch_to_histogram(&mut self) {
        if self.histogram.is_none() {
            self.histogram = Histogram::new(HISTOGRAM_DIGITS).ok().map(Box::new);
            for sample in std::mem::take(&mut self.listed) {
                self.record(sample);
            }
        }
    }

    /// Its samples of `least` or more.
    pub(crate) fn without_below(self, least: TimeDelta) -> Distribution {
        if self.min() >= Some(least) {
            return self;
        }
        let mut kept = Distribution::default();
        for (sample, count) in self.counts().filter(|&(sample, _)| sample >= least) {
            (0..count).for_each(|_| kept.record(sample));
        }
        kept
    }

    /// The shortest sample.
    pub(crate) fn min(&self) -> Option<TimeDelta> {
        self.range.map(|range| range.min)
    }

    /// The longest sample.
    pub(crate) fn max(&self) -> Option<TimeDelta> {
        self.range.map(|range| range.max)
    }

    /// How many samples it holds.
    pub(crate) fn len(&self) -> u64 {
        match &self.histogram {
            Some(histogram) => histogram.len(),
            None => self.listed.len() as u64,
        }
    }

    /// The samples as pairs of a time and a count, in no particular order. The same time may appear more than once.
    pub(crate) fn counts(&self) -> impl Iterator<Item = (TimeDelta, u64)> {
        let listed = self.listed.iter().map(|&sample| (sample, 1));
        let buckets = self.histogram.iter().flat_map(|histogram| histogram.iter_recorded());
        listed.chain(
            buckets.map(|bucket| (TimeDelta(bucket.value_iterated_to() as i64), bucket.count_at_value())),
        )
    }

    /// The percentiles, by nearest rank.
    pub(crate) fn summary(&self) -> TimeSummary {
        let Some(SampleRange { min, max }) = self.range else { return TimeSummary::default() };
        let mut sorted = SampleList::from_slice(&self.listed);
        sorted.sort_unstable();
        let percentile = |percent: usize| match &self.histogram {
            Some(histogram) => {
                let rounded = TimeDelta(histogram.value_at_percentile(percent as f64) as i64);
                Some(rounded.clamp(min, max))
            }
            None => {
                let rank = (sorted.len() * percent).div_ceil(100);
                sorted.get(rank - 1).copied()
            }
        };
        TimeSummary {
            min: Some(min),
            p50: percentile(50),
            p95: percentile(95),
            p99: percentile(99),
            max: Some(max),
            samples: self.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_hold_on_both_sides_of_the_switch_to_a_histogram() {
        for count in [100, 10_000] {
            let mut distribution = Distribution::default();
            for millis in (1..=count).rev() {
                distribution.record(TimeDelta::millis(millis));
            }
            let summary = distribution.summary();
            assert_eq!(summary.min, Some(TimeDelta::millis(1)));
            assert_eq!(summary.max, Some(TimeDelta::millis(count)));
            assert_eq!(summary.samples, count as u64);
            let p95_ms = summary.p95.unwrap().as_millis();
            let expected_ms = 0.95 * count as f64;
            assert!((p95_ms / expected_ms - 1.0).abs() < 0.001, "{p95_ms}");
        }
    }
}
