//! One end's TCP timestamp clock (RFC 7323), as measured against the capture's clock.

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};
use crate::tcp::fraction::Fraction;
use crate::tcp::send_order::is_newer;

/// The tick of nearly every timestamp clock today.
pub(in crate::tcp) const USUAL_TIMESTAMP_TICK: TimeDelta = TimeDelta::millis(1);
/// The ticks in use: Linux's microsecond option, the usual one, and those of older kernels and of the BSDs.
const KNOWN_TICKS: [TimeDelta; 6] = [
    TimeDelta::micros(1),
    USUAL_TIMESTAMP_TICK,
    TimeDelta::millis(4),
    TimeDelta::millis(10),
    TimeDelta::millis(100),
    TimeDelta::millis(500),
];
/// Counting this many ticks gives their length to within a twentieth.
const MIN_TICKS_TO_MEASURE: u32 = 20;
/// A measured tick is taken for a known one if it is within this much of it. The known ticks are much further apart.
const TICK_TOLERANCE: Fraction = Fraction(1, 4);

/// The first and the latest timestamp value of one end, with the times at which they passed the capture point.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SenderClock {
    first_value: u32,
    last_value: u32,
    first_time: Timestamp,
    last_time: Timestamp,
}

impl SenderClock {
    pub(crate) fn new(value: u32, time: Timestamp) -> SenderClock {
        SenderClock { first_value: value, last_value: value, first_time: time, last_time: time }
    }

    #[inline]
    pub(crate) fn on_timestamp(&mut self, value: u32, time: Timestamp) {
        self.last_value = value;
        self.last_time = time;
    }

    /// Keeps a step of the capture's clock from distorting the measured tick.
    pub(crate) fn on_capture_clock_step(&mut self, size: TimeDelta) {
        self.first_time = self.first_time + size;
    }

    /// When the latest timestamp value passed the capture point.
    pub(crate) fn last_time(&self) -> Timestamp {
        self.last_time
    }

    /// Whether a later value than `value` has been seen already.
    #[inline]
    pub(crate) fn is_past(&self, value: u32) -> bool {
        is_newer(self.last_value, value)
    }

    /// Whether both clocks have advanced by less than `limit` at `value` and `time`, going by the usual tick.
    #[inline]
    pub(crate) fn are_both_within(&self, limit: TimeDelta, value: u32, time: Timestamp) -> bool {
        let ticks = value.wrapping_sub(self.last_value);
        time - self.last_time < limit && USUAL_TIMESTAMP_TICK * ticks.into() < limit
    }

    /// The length of a tick, if enough of them have passed and it is a known one.
    pub(crate) fn tick(&self) -> Option<TimeDelta> {
        let ticks = self.last_value.wrapping_sub(self.first_value);
        if ticks < MIN_TICKS_TO_MEASURE {
            return None;
        }
        let measured = (self.last_time - self.first_time) / i64::from(ticks);
        KNOWN_TICKS.into_iter().find(|&tick| (measured - tick).abs() <= TICK_TOLERANCE.of(tick))
    }

    pub(crate) fn tick_or_usual(&self) -> TimeDelta {
        self.tick().unwrap_or(USUAL_TIMESTAMP_TICK)
    }

    /// When a segment with the timestamp `value` should pass the capture point, if the path's delay has not changed.
    pub(crate) fn expected_time(&self, value: u32) -> Timestamp {
        let ticks = value.wrapping_sub(self.last_value) as i32;
        self.last_time + self.tick_or_usual() * i64::from(ticks)
    }
}
