//! Estimates the bottleneck's rate from packet trains: a link spaces out the segments that reach it back to back.
//!
//! Other traffic comes between some of a flow's segments and not others, so the quicker trains show the link's own
//! rate. A sender that paces its segments makes the estimate too low.

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};

/// The segments in a train. Fewer are timed too coarsely to show the bottleneck's rate.
const TRAIN_SEGMENTS: i64 = 4;
/// Only the first this many trains are kept, which is plenty for a percentile.
const MAX_TRAINS: usize = 1024;
/// A percentile of fewer trains than this is a single reading.
const MIN_TRAINS: usize = 5;
/// Pauses slow some trains and compressed ACKs speed up a few, so the rate is read at this percentile.
const RATE_PERCENTILE: usize = 80;
/// Two trains agree if their rates are within this share of each other, which is the precision of timing four segments.
const AGREEMENT_TOLERANCE: f64 = 0.08;
/// A train that beats a rate by this share is quicker than any error of timing explains.
const CLEARLY_QUICKER: f64 = 2.0 * AGREEMENT_TOLERANCE;
/// Chance alone puts fewer than one train in this many close to a given rate, or well above the link's.
const TRAINS_PER_COINCIDENCE: usize = 6;
/// However few trains there are, it takes this many to agree on a rate.
const MIN_AGREEING_TRAINS: usize = 4;

/// The rate at which the quicker trains were acknowledged.
#[derive(Clone, Copy, Debug)]
pub(super) struct TrainRate {
    pub bps: f64,
    /// Many trains share this rate, as they do when a link spaces them.
    pub is_agreed: bool,
}

/// The ACK at which a train began.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct TrainStart {
    time: Timestamp,
    delivered_to: i64,
}

/// The rates of a transfer's trains, timed by their ACKs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PacketTrains {
    rates_bps: Vec<f64>,
    current: Option<TrainStart>,
}

impl PacketTrains {
    /// Notes that the stream has arrived up to the offset `delivered_to`.
    ///
    /// An ACK that `skips_hole` covers bytes that never crossed the link, so it starts a new train.
    #[inline]
    pub(crate) fn on_delivery(&mut self, delivered_to: i64, skips_hole: bool, mss: u32, now: Timestamp) {
        let here = TrainStart { time: now, delivered_to };
        if skips_hole {
            self.current = None;
        }
        let start = *self.current.get_or_insert(here);
        let bytes = delivered_to - start.delivered_to;
        if bytes < TRAIN_SEGMENTS * i64::from(mss) {
            return;
        }
        self.current = Some(here);
        if self.rates_bps.len() < MAX_TRAINS
            && let Some(bps) = (now - start.time).bits_per_sec(bytes as u64)
        {
            self.rates_bps.push(bps);
        }
    }

    /// The rate of the quicker trains; `None` if there are too few.
    pub(crate) fn rate(&self) -> Option<TrainRate> {
        let trains = self.rates_bps.len();
        if trains < MIN_TRAINS {
            return None;
        }
        let mut rates = self.rates_bps.clone();
        let (_, &mut bps, _) = rates.select_nth_unstable_by(trains * RATE_PERCENTILE / 100, f64::total_cmp);
        let agreeing = self.count_trains(|rate| (rate / bps - 1.0).abs() < AGREEMENT_TOLERANCE);
        let is_agreed = agreeing >= (trains / TRAINS_PER_COINCIDENCE).max(MIN_AGREEING_TRAINS);
        Some(TrainRate { bps, is_agreed })
    }

    /// Whether a rate that the flow sustained is the link's own, and not a share of it: hardly any train was quicker.
    pub(crate) fn confirm_as_link_rate(&self, bps: f64) -> bool {
        let trains = self.rates_bps.len();
        let quicker = self.count_trains(|rate| rate > bps * (1.0 + CLEARLY_QUICKER));
        trains >= MIN_TRAINS && quicker * TRAINS_PER_COINCIDENCE < trains
    }

    fn count_trains(&self, has_rate: impl Fn(f64) -> bool) -> usize {
        self.rates_bps.iter().filter(|&&rate| has_rate(rate)).count()
    }
}

/// The mean rate of the bytes that were delivered over several stretches of time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct DeliveryRate {
    bytes: u64,
    time: TimeDelta,
}

impl DeliveryRate {
    pub(crate) fn add(&mut self, bytes: u64, time: TimeDelta) {
        self.bytes += bytes;
        self.time += time;
    }

    /// The rate; `None` if no time has been added.
    pub(crate) fn bps(&self) -> Option<f64> {
        self.time.bits_per_sec(self.bytes)
    }
}
