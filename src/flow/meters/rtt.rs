//! A connection's RTT samples, and the figures that depend on their order.

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::Distribution;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};

/// Each sample moves the SRTT by its difference over this number. It is `1 / alpha` in RFC 6298 section 2.3.
const SRTT_GAIN_DIVISOR: i64 = 8;
/// Further samples are dropped. A possible clock step is resolved in about one round trip, so little is lost by that.
const MAX_WITHHELD: usize = 1024;

/// A sample that was taken while the capture's clock may have stepped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct WithheldSample {
    rtt: TimeDelta,
    /// The frame that ended the round trip.
    at: Moment,
}

/// Collects the RTT samples of one connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RttSamples {
    distribution: Distribution,
    /// While this is 0, the next three fields mean nothing.
    count: u32,
    srtt: TimeDelta,
    latest: TimeDelta,
    slowest_frame: FrameNo,
    /// The sum of the differences between each sample and the next.
    total_variation: TimeDelta,
    withheld: ThinVec<WithheldSample>,
}

impl RttSamples {
    /// Adds a sample, which `frame` gave.
    #[inline]
    pub(crate) fn record(&mut self, sample: TimeDelta, frame: FrameNo) {
        if self.count == 0 {
            self.srtt = sample;
            self.latest = sample;
        }
        if Some(sample) >= self.distribution.max() {
            self.slowest_frame = frame;
        }
        self.distribution.record(sample);
        self.count = self.count.saturating_add(1);
        self.srtt += (sample - self.srtt) / SRTT_GAIN_DIVISOR;
        self.total_variation += (sample - self.latest).abs();
        self.latest = sample;
    }

    /// Keeps a sample aside until it is known whether the capture's clock stepped.
    pub(crate) fn withhold(&mut self, rtt: TimeDelta, at: Moment) {
        if self.withheld.len() < MAX_WITHHELD {
            self.withheld.push(WithheldSample { rtt, at });
        }
    }

    /// Records all the samples that were kept aside.
    pub(crate) fn release_withheld(&mut self) {
        for sample in std::mem::take(&mut self.withheld) {
            self.record(sample.rtt, sample.at.frame);
        }
    }

    /// Records the withheld samples that began after a clock step just before `step_time`, and drops the others.
    pub(crate) fn on_clock_step(&mut self, step_time: Timestamp) {
        self.withheld.retain(|sample| sample.at.time - sample.rtt >= step_time);
        self.release_withheld();
    }

    /// The samples that have been recorded, without those that are withheld.
    pub(crate) fn distribution(&self) -> &Distribution {
        &self.distribution
    }

    /// RFC 6298's SRTT.
    pub(crate) fn smoothed(&self) -> Option<TimeDelta> {
        (self.count > 0).then_some(self.srtt)
    }

    /// The mean difference between one sample and the next.
    pub(crate) fn jitter(&self) -> Option<TimeDelta> {
        (self.count > 1).then(|| self.total_variation / i64::from(self.count - 1))
    }

    /// The frame that gave the longest sample.
    pub(crate) fn slowest_frame(&self) -> Option<FrameNo> {
        (self.count > 0).then_some(self.slowest_frame)
    }
}
