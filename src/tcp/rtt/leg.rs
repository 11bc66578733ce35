//! The round trip from the capture point to one host.

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LegSample {
    elapsed: TimeDelta,
    taken: Timestamp,
}

/// The measurements of one leg. A sample is the time of a prompt reply, and a bound that of a reply that may have
/// waited.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Leg {
    /// The shortest of all samples and bounds.
    shortest: Option<TimeDelta>,
    latest: Option<LegSample>,
}

impl Leg {
    /// The leg with empty queues; `None` while there are only bounds, which may all be far too long.
    #[inline]
    pub(crate) fn min(&self) -> Option<TimeDelta> {
        self.latest?;
        self.shortest
    }

    /// The tightest upper bound on the leg with empty queues.
    pub(crate) fn at_most(&self) -> Option<TimeDelta> {
        self.shortest
    }

    /// The latest sample, lowered to any shorter bound since.
    #[inline]
    pub(crate) fn latest(&self) -> Option<TimeDelta> {
        self.latest.map(|sample| sample.elapsed)
    }

    /// The latest sample if it is at most one leg old, so that a queue cannot have changed much since.
    #[inline]
    pub(crate) fn recent(&self, now: Timestamp) -> Option<TimeDelta> {
        let LegSample { elapsed, taken } = self.latest?;
        (now - taken <= elapsed).then_some(elapsed)
    }

    /// Records the time of a reply that was not delayed.
    #[inline]
    pub(crate) fn on_sample(&mut self, elapsed: TimeDelta, now: Timestamp) {
        self.on_bound(elapsed);
        self.latest = Some(LegSample { elapsed, taken: now });
    }

    /// Records the time of a reply that may have been delayed.
    #[inline]
    pub(crate) fn on_bound(&mut self, bound: TimeDelta) {
        self.shortest = Some(self.shortest.map_or(bound, |shortest| shortest.min(bound)));
        if let Some(latest) = &mut self.latest {
            latest.elapsed = latest.elapsed.min(bound);
        }
    }
}
