//! Turns the settings of one direction into a [`LinkPath`]: their defaults, and their changes during a run.

use std::fmt;

use super::link::{Delay, MAX_QUEUE_FRAMES, Mtu, PathSettings, QueueLength};
use crate::base::units::TimeDelta;
use crate::lab::Error;
use crate::lab::link::{Aqm, Link, LinkDirection, LinkPath};
use crate::lab::quantity::{Count, Probability, Rate, Size, Time};

/// A short link's default queue is no smaller than this, or TCP's ordinary bursts would overflow it.
const MIN_DEFAULT_QUEUE_FRAMES: u32 = 100;
/// A managed queue is kept short by its drops, and its limit is only a last resort. These are Linux's defaults, and the
/// second is also that of RFC 8290, section 5.2.3.
const CODEL_QUEUE_FRAMES: u32 = 1000;
const FQ_CODEL_QUEUE_FRAMES: u32 = 10_240;

// The flags' help repeats these defaults.
const DEFAULT_DELAY: Delay = Time::millis(10);
const DEFAULT_REORDER_DELAY: Delay = Time::millis(5);
const DEFAULT_RATE: Rate = Rate(100_000_000);
pub(super) const DEFAULT_MTU: Mtu = Size(1500);

impl PathSettings {
    pub(super) fn delay_or_default(&self) -> Delay {
        self.delay.unwrap_or(DEFAULT_DELAY)
    }

    /// Fills in the defaults, for a link whose two delays add up to `round_trip`.
    pub(super) fn resolve(&self, round_trip: TimeDelta) -> LinkPath {
        let rate = self.rate.unwrap_or(DEFAULT_RATE);
        let mtu = self.mtu.unwrap_or(DEFAULT_MTU);
        let ecn = self.ecn.unwrap_or(false);
        // A drop-tail queue never marks, so asking for ECN alone gets one that does.
        let aqm = self.aqm.unwrap_or(if ecn { Aqm::Codel } else { Aqm::Droptail });
        let mut path = LinkPath {
            delay: DEFAULT_DELAY,
            jitter: Time::millis(0),
            loss: Probability(0.0),
            burst: Count(1),
            reorder: Probability(0.0),
            reorder_delay: DEFAULT_REORDER_DELAY,
            duplicate: Probability(0.0),
            corrupt: Probability(0.0),
            rate,
            queue: default_queue(aqm, rate.bytes_in(round_trip), mtu),
            aqm,
            ecn,
            mtu,
        };
        self.apply_to(&mut path);
        path
    }

    /// Gives `path` each of these settings that is set, and that can change during a run.
    pub(crate) fn apply_to(&self, path: &mut LinkPath) {
        path.delay = self.delay.unwrap_or(path.delay);
        path.jitter = self.jitter.unwrap_or(path.jitter);
        path.loss = self.loss.unwrap_or(path.loss);
        path.burst = self.burst.unwrap_or(path.burst);
        path.reorder = self.reorder.unwrap_or(path.reorder);
        path.reorder_delay = self.reorder_delay.unwrap_or(path.reorder_delay);
        path.duplicate = self.duplicate.unwrap_or(path.duplicate);
        path.corrupt = self.corrupt.unwrap_or(path.corrupt);
        path.rate = self.rate.unwrap_or(path.rate);
        path.queue = self.queue.unwrap_or(path.queue);
    }

    /// The settings that are set here, with the values that they have on `path`.
    pub(crate) fn as_on(&self, path: &LinkPath) -> PathSettings {
        PathSettings {
            delay: self.delay.and(Some(path.delay)),
            jitter: self.jitter.and(Some(path.jitter)),
            loss: self.loss.and(Some(path.loss)),
            burst: self.burst.and(Some(path.burst)),
            reorder: self.reorder.and(Some(path.reorder)),
            reorder_delay: self.reorder_delay.and(Some(path.reorder_delay)),
            duplicate: self.duplicate.and(Some(path.duplicate)),
            corrupt: self.corrupt.and(Some(path.corrupt)),
            rate: self.rate.and(Some(path.rate)),
            queue: self.queue.and(Some(path.queue)),
            ..PathSettings::default()
        }
    }
}

/// Writes those that are set, as they are parsed: `loss=2%,rate=1mbit`.
impl fmt::Display for PathSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&super::format_pairs(self))
    }
}

/// One bandwidth-delay product of full frames, which keeps the link busy after TCP halves its window.
fn default_queue(aqm: Aqm, bandwidth_delay_bytes: u64, mtu: Mtu) -> QueueLength {
    let least = match aqm {
        Aqm::Droptail => MIN_DEFAULT_QUEUE_FRAMES,
        Aqm::Codel => CODEL_QUEUE_FRAMES,
        Aqm::FqCodel => FQ_CODEL_QUEUE_FRAMES,
    };
    let frames = bandwidth_delay_bytes.checked_div(mtu.0).unwrap_or(0);
    Count(frames.clamp(least.into(), MAX_QUEUE_FRAMES.into()) as u32)
}

/// Checks that the jitter never exceeds the delay, at the start or after any change.
pub(super) fn check_jitter(link: &Link) -> Result<(), Error> {
    for LinkPath { delay, jitter, .. } in LinkDirection::BOTH.into_iter().flat_map(|way| link.stages(way)) {
        if jitter > delay {
            return Err(Error::Settings(format!(
                "a jitter of {jitter} on a delay of {delay} would deliver frames before they are sent: \
                 raise the delay or lower the jitter"
            )));
        }
    }
    Ok(())
}
