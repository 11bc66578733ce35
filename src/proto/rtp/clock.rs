//! The clock that a stream's timestamps count in, which jitter cannot be measured without.
//!
//! A static payload type has its rate from RFC 3551. A dynamic one has it from signalling, so here it is inferred from
//! how fast the timestamps rise, and jitter is measured for every usual rate until that is known.

use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::proto::delivery::Jitter;
use crate::proto::numbering::JitterMeter;

/// The clock of every video format, in ticks a second.
pub(super) const VIDEO_RATE: u32 = 90_000;
/// The rates of the formats in use with dynamic payload types.
const USUAL_RATES: &[u32] = &[8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, VIDEO_RATE, 96_000];
/// How far a measured rate may be from a usual one. The two nearest of those are 6.7% apart.
const RATE_TOLERANCE: f64 = 0.025;
/// The standard error above which a measured rate is too uncertain, as a share of it.
const MAX_RATE_ERROR: f64 = 0.012;
/// Fewer packets than this can lie on a line by chance.
const MIN_FITTED_PACKETS: f64 = 10.0;
/// A sender may stop its clock in a longer pause, as when a call is on hold.
const LONGEST_FITTED_PAUSE: TimeDelta = TimeDelta::secs(1);
/// A larger step than one pause at the highest rate is a jump of the timestamps.
const LARGEST_FITTED_STEP: u32 = 2 * 96_000;
/// Video with B-frames sends a third of its frames or more out of order. Splicing a stream steps back far less often.
const MAX_BACKWARD_SHARE: f64 = 0.02;

/// The rate of a static payload type (RFC 3551 section 6).
fn static_rate(payload_type: u8) -> Option<&'static [u32]> {
    Some(match payload_type {
        0 | 3..=5 | 7..=9 | 12 | 13 | 15 | 18 => &[8000],
        6 => &[16_000],
        10 | 11 => &[44_100],
        16 => &[11_025],
        17 => &[22_050],
        14 | 25 | 26 | 28 | 31..=34 => &[VIDEO_RATE],
        _ => return None,
    })
}

/// The line that best fits arrival times to timestamps, by least squares, kept as Welford's running sums.
#[derive(Clone, Debug, Default)]
struct RateFit {
    packets: f64,
    /// The latest packet, as its distance from the means of all.
    ticks: f64,
    secs: f64,
    /// The sums of the products of those distances.
    ticks_ticks: f64,
    ticks_secs: f64,
    secs_secs: f64,
}

impl RateFit {
    /// Adds a packet that is `ticks` and `elapsed` after the one before.
    fn add(&mut self, ticks: i32, elapsed: TimeDelta) {
        self.packets += 1.0;
        let ticks = self.ticks + f64::from(ticks);
        let secs = self.secs + elapsed.as_secs();
        let weight = 1.0 - 1.0 / self.packets;
        self.ticks_ticks += ticks * ticks * weight;
        self.ticks_secs += ticks * secs * weight;
        self.secs_secs += secs * secs * weight;
        self.ticks = ticks * weight;
        self.secs = secs * weight;
    }

    /// Ticks a second, if the packets lie near enough to a line to tell.
    fn rate(&self) -> Option<f64> {
        if self.packets < MIN_FITTED_PACKETS || self.ticks_secs <= 0.0 {
            return None;
        }
        let secs_per_tick = self.ticks_secs / self.ticks_ticks;
        let residual = (self.secs_secs - secs_per_tick * self.ticks_secs).max(0.0);
        let error = (residual / (self.packets - 2.0) / self.ticks_ticks).sqrt();
        (error <= MAX_RATE_ERROR * secs_per_tick).then(|| 1.0 / secs_per_tick)
    }
}

/// The timing of one source's packets of one payload type. Telephone events and comfort noise have types of their own,
/// and so do not disturb that of the speech.
#[derive(Clone, Debug)]
pub(super) struct PayloadClock {
    pub payload_type: u8,
    pub packets: u64,
    /// The timestamp and sequence number of the packet that arrived last.
    timestamp: u32,
    sequence: u16,
    at: Moment,
    /// When the first packet with that timestamp arrived.
    timestamp_since: Timestamp,
    /// A meter for each rate that it may have, from its second packet on.
    meters: Vec<(u32, JitterMeter)>,
    fit: RateFit,
    /// How often the timestamp changed from one number to a higher one, and how often it fell.
    steps: u64,
    backward_steps: u64,
}

impl PayloadClock {
    pub(super) fn new(payload_type: u8, sequence: u16, timestamp: u32, at: Moment) -> PayloadClock {
        PayloadClock {
            payload_type,
            packets: 1,
            timestamp,
            sequence,
            at,
            timestamp_since: at.time,
            meters: Vec::new(),
            fit: RateFit::default(),
            steps: 0,
            backward_steps: 0,
        }
    }

    /// Measures a packet against the one that arrived before it.
    pub(super) fn on_packet(&mut self, sequence: u16, timestamp: u32, at: Moment) {
        let ticks = timestamp.wrapping_sub(self.timestamp) as i32;
        if self.meters.is_empty() {
            let rates = static_rate(self.payload_type).unwrap_or(USUAL_RATES);
            self.meters = rates.iter().map(|&rate| (rate, JitterMeter::default())).collect();
        }
        let elapsed = at.time - self.at.time;
        for (rate, meter) in &mut self.meters {
            // The packets of one picture share a timestamp, and count. In sound, only the repeats of an event share one,
            // so the next timestamp is measured against the first of them.
            let sent_apart = TimeDelta::secs(ticks.into()) / i64::from(*rate);
            if *rate == VIDEO_RATE {
                meter.add(elapsed - sent_apart, at);
            } else if ticks != 0 {
                meter.add(at.time - self.timestamp_since - sent_apart, at);
            }
        }
        if elapsed.abs() <= LONGEST_FITTED_PAUSE && ticks.unsigned_abs() <= LARGEST_FITTED_STEP {
            self.fit.add(ticks, elapsed);
        }
        if ticks != 0 && sequence.wrapping_sub(self.sequence) as i16 > 0 {
            self.steps += 1;
            self.backward_steps += u64::from(ticks < 0);
        }
        self.packets += 1;
        self.skip_to(sequence, timestamp, at);
    }

    /// Goes on from a packet that cannot be measured against the one before.
    pub(super) fn skip_to(&mut self, sequence: u16, timestamp: u32, at: Moment) {
        if timestamp != self.timestamp {
            self.timestamp_since = at.time;
        }
        self.sequence = sequence;
        self.timestamp = timestamp;
        self.at = at;
    }

    /// Its ticks a second, if its type or its pace shows that.
    pub(super) fn rate(&self) -> Option<u32> {
        if let Some(&[rate]) = static_rate(self.payload_type) {
            return Some(rate);
        }
        let measured = self.fit.rate()?;
        USUAL_RATES.iter().copied().find(|&rate| (measured / f64::from(rate) - 1.0).abs() <= RATE_TOLERANCE)
    }

    /// Its jitter; `None` if its rate is unknown, or its timestamps do not follow the order of sending.
    pub(super) fn jitter(&self) -> Option<Jitter> {
        if self.backward_steps > 1 && self.backward_steps as f64 > MAX_BACKWARD_SHARE * self.steps as f64 {
            return None;
        }
        let rate = self.rate()?;
        let (_, meter) = self.meters.iter().find(|(candidate, _)| *candidate == rate)?;
        meter.jitter()
    }
}
