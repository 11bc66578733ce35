//! Times and ids. Arithmetic on them saturates, because a capture may hold any value.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const NANOS_PER_SEC: i64 = 1_000_000_000;

/// A wait shorter than this feels instant (Miller, 1968), however short the path.
pub(crate) const NOTICEABLE_DELAY: TimeDelta = TimeDelta::millis(100);

/// Nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

/// The time between two timestamps in nanoseconds. It is negative where frames are out of order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TimeDelta(pub i64);

impl TimeDelta {
    /// No time at all.
    pub const ZERO: TimeDelta = TimeDelta(0);

    /// This many microseconds.
    pub const fn micros(count: i64) -> TimeDelta {
        TimeDelta(count.saturating_mul(1_000))
    }

    /// This many milliseconds.
    pub const fn millis(count: i64) -> TimeDelta {
        TimeDelta(count.saturating_mul(1_000_000))
    }

    /// This many seconds.
    pub const fn secs(count: i64) -> TimeDelta {
        TimeDelta(count.saturating_mul(NANOS_PER_SEC))
    }

    pub(crate) fn from_secs_f64(secs: f64) -> TimeDelta {
        TimeDelta((secs * 1e9).round() as i64)
    }

    pub(crate) fn from_duration(duration: Duration) -> TimeDelta {
        TimeDelta(duration.as_nanos().try_into().unwrap_or(i64::MAX))
    }

    /// Converts to a time to wait. A negative delta becomes zero.
    pub fn to_duration(self) -> Duration {
        Duration::from_nanos(self.at_least_zero().0 as u64)
    }

    /// The time in seconds.
    pub fn as_secs(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The time in milliseconds.
    pub fn as_millis(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub(crate) fn abs(self) -> TimeDelta {
        TimeDelta(self.0.saturating_abs())
    }

    pub(crate) fn at_least_zero(self) -> TimeDelta {
        self.max(TimeDelta::ZERO)
    }

    /// The bit rate at which `bytes` pass in this time, or `None` unless the time is positive.
    pub(crate) fn bits_per_sec(self, bytes: u64) -> Option<f64> {
        (self > TimeDelta::ZERO).then(|| bytes as f64 * 8.0 / self.as_secs())
    }
}

impl Sub for Timestamp {
    type Output = TimeDelta;
    fn sub(self, earlier: Timestamp) -> TimeDelta {
        TimeDelta(self.0.saturating_sub(earlier.0))
    }
}

impl Add<TimeDelta> for Timestamp {
    type Output = Timestamp;
    fn add(self, delta: TimeDelta) -> Timestamp {
        Timestamp(self.0.saturating_add(delta.0))
    }
}

impl Sub<TimeDelta> for Timestamp {
    type Output = Timestamp;
    fn sub(self, delta: TimeDelta) -> Timestamp {
        Timestamp(self.0.saturating_sub(delta.0))
    }
}

impl Add for TimeDelta {
    type Output = TimeDelta;
    fn add(self, other: TimeDelta) -> TimeDelta {
        TimeDelta(self.0.saturating_add(other.0))
    }
}

impl AddAssign for TimeDelta {
    fn add_assign(&mut self, other: TimeDelta) {
        *self = *self + other;
    }
}

impl Sub for TimeDelta {
    type Output = TimeDelta;
    fn sub(self, other: TimeDelta) -> TimeDelta {
        TimeDelta(self.0.saturating_sub(other.0))
    }
}

impl Mul<i64> for TimeDelta {
    type Output = TimeDelta;
    fn mul(self, factor: i64) -> TimeDelta {
        TimeDelta(self.0.saturating_mul(factor))
    }
}

/// Division by zero gives zero, so the mean of no samples needs no check.
impl Div<i64> for TimeDelta {
    type Output = TimeDelta;
    fn div(self, divisor: i64) -> TimeDelta {
        TimeDelta(self.0.checked_div(divisor).unwrap_or(0))
    }
}

impl Sum for TimeDelta {
    fn sum<I: Iterator<Item = TimeDelta>>(deltas: I) -> TimeDelta {
        deltas.fold(TimeDelta::ZERO, Add::add)
    }
}

/// Seconds with nine decimals, as tshark prints times.
impl fmt::Display for TimeDelta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let nanos = self.0.unsigned_abs();
        write!(f, "{sign}{}.{:09}", nanos / NANOS_PER_SEC as u64, nanos % NANOS_PER_SEC as u64)
    }
}

impl Timestamp {
    /// Reads the system clock, which is also the clock of live captures.
    pub(crate) fn now() -> Timestamp {
        Timestamp(jiff::Timestamp::now().as_nanosecond() as i64)
    }

    /// Formats the time of day in UTC, as in `14:00:00`.
    pub(crate) fn time_of_day(self) -> String {
        self.time_of_day_with(0)
    }

    /// The same with this many decimals of a second.
    pub(crate) fn time_of_day_with(self, decimals: usize) -> String {
        format!("{self:.decimals$}").split(['T', 'Z']).nth(1).unwrap_or_default().to_owned()
    }

    /// Formats the date and time to the second, as in `2026-01-31 14:00:00 UTC`.
    pub(crate) fn to_the_second(self) -> String {
        let rfc_3339 = format!("{self:.0}");
        format!("{} UTC", rfc_3339.trim_end_matches('Z').replace('T', " "))
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every i64 count of nanoseconds lies inside jiff's range.
        let time = jiff::Timestamp::from_nanosecond(self.0.into()).map_err(|_| fmt::Error)?;
        time.fmt(f)
    }
}

/// Declares a numeric id with a type of its own, so that one kind of id cannot be passed for another.
macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// A frame's number in its capture, counted from 1 as in Wireshark.
    FrameNo
}

id! {
    /// A TCP or UDP flow's number, counted from 0 in the order of the flows' first frames.
    FlowId
}

/// A stretch of a capture's time. Both ends count from the capture's first frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Period {
    pub start: TimeDelta,
    pub end: TimeDelta,
}

impl Period {
    /// The period that begins at `start` and lasts for `length`.
    pub(crate) fn lasting(start: TimeDelta, length: TimeDelta) -> Period {
        Period { start, end: start + length.at_least_zero() }
    }

    pub(crate) fn length(self) -> TimeDelta {
        self.end - self.start
    }

    /// Whether the two have any moment in common.
    pub(crate) fn overlaps(self, other: Period) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// Whether all of `other` lies within it.
    pub(crate) fn holds(self, other: Period) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The shortest period that holds both.
    pub(crate) fn joined(self, other: Period) -> Period {
        Period { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A frame and its time: where in the capture something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub frame: FrameNo,
    pub time: Timestamp,
}
