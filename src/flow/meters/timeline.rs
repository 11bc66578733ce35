//! Bytes over time in bounded memory, for throughput charts.

use std::ops::Range;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::base::units::{TimeDelta, Timestamp};

const INITIAL_BIN_WIDTH: TimeDelta = TimeDelta::millis(1);

/// Bytes counted in bins of equal width. When the time outgrows the bins, they are merged in pairs.
///
/// It is serialized as `interval_s`, the width of a bin, and `bps`, the rate in each.
#[derive(Clone, Debug)]
pub struct Timeline {
    max_bins: usize,
    /// When the first bin starts.
    pub start: Timestamp,
    /// The width of each bin.
    pub step: TimeDelta,
    /// The bytes in each bin, earliest first.
    pub bins: Vec<u64>,
    /// The times that the last bin covers. Nearly every addition goes there, and this spares it a division.
    last_bin_times: Range<Timestamp>,
}

/// Serializes a [`Timeline`] as it is, for a connection that is parked.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Timeline")]
pub(crate) struct ExactTimeline {
    max_bins: usize,
    start: Timestamp,
    step: TimeDelta,
    bins: Vec<u64>,
    last_bin_times: Range<Timestamp>,
}

impl Timeline {
    /// An empty timeline for one transfer, with enough bins for a chart across a terminal.
    pub(crate) fn of_transfer(start: Timestamp) -> Timeline {
        const MAX_BINS: usize = 64;
        Timeline::new(start, MAX_BINS)
    }

    /// An empty timeline that will never have more than `max_bins` bins, which must be at least 1.
    pub(crate) fn new(start: Timestamp, max_bins: usize) -> Timeline {
        Timeline { max_bins, start, step: INITIAL_BIN_WIDTH, bins: Vec::new(), last_bin_times: start..start }
    }

    /// Adds `bytes` at `time`. A time before the start falls in the first bin.
    #[inline]
    pub(crate) fn add(&mut self, time: Timestamp, bytes: u64) {
        match self.bins.last_mut() {
            Some(last_bin) if self.last_bin_times.contains(&time) => *last_bin += bytes,
            _ => self.add_to_other_bin((time - self.start).at_least_zero(), bytes),
        }
    }

    fn add_to_other_bin(&mut self, since_start: TimeDelta, bytes: u64) {
        self.bins.reserve_exact(self.max_bins - self.bins.len());
        while since_start.0 / self.step.0 >= self.max_bins as i64 {
            self.merge_bins_in_pairs();
        }
        let index = (since_start.0 / self.step.0) as usize;
        if index >= self.bins.len() {
            self.bins.resize(index + 1, 0);
        }
        self.bins[index] += bytes;
        let last_bin_start = self.start + self.step * (self.bins.len() as i64 - 1);
        self.last_bin_times = last_bin_start..last_bin_start + self.step;
    }

    fn merge_bins_in_pairs(&mut self) {
        let merged_len = self.bins.len().div_ceil(2);
        for index in 0..merged_len {
            self.bins[index] = self.bins[2 * index..].iter().take(2).sum();
        }
        self.bins.truncate(merged_len);
        self.step = self.step * 2;
    }

    /// The mean rate in each bin, earliest first.
    pub(crate) fn bits_per_sec(&self) -> impl Iterator<Item = f64> {
        self.bins.iter().map(|&bytes| self.step.bits_per_sec(bytes).unwrap_or(0.0))
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rates: Vec<u64> = self.bits_per_sec().map(|rate| rate.round() as u64).collect();
        let mut object = serializer.serialize_struct("Timeline", 2)?;
        object.serialize_field("interval_s", &self.step.as_secs())?;
        object.serialize_field("bps", &rates)?;
        object.end()
    }
}
