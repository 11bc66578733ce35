//! The length of a queue over time.

use crate::base::units::{TimeDelta, Timestamp};

/// The length is read at each multiple of this time. That shows a queue's shape within a round trip of a usual link.
const SAMPLE_INTERVAL: TimeDelta = TimeDelta::millis(5);

/// Times, each with the frames that waited then. A length holds until the next, and is zero before the first.
pub(crate) type QueueSeries = Vec<(Timestamp, u32)>;

/// Reads a queue's length at even times, and keeps each reading that differs from the one before.
#[derive(Default)]
pub(super) struct QueueSampler {
    series: QueueSeries,
    next_sample: Timestamp,
}

impl QueueSampler {
    /// Notes that the queue has had `len` frames since the last call. Call it at `now`, before the length changes.
    pub(super) fn sample_until(&mut self, now: Timestamp, len: usize) {
        if now <= self.next_sample {
            return;
        }
        let last_len = self.series.last().map_or(0, |&(_, len)| len);
        if len as u32 != last_len {
            self.series.push((self.next_sample, len as u32));
        }
        let until_next_multiple = (-now.0).rem_euclid(SAMPLE_INTERVAL.0);
        self.next_sample = now + TimeDelta(until_next_multiple);
    }

    pub(super) fn into_series(self) -> QueueSeries {
        self.series
    }
}
