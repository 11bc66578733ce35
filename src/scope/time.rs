//! Times as users type them, and where those lie in a capture.

use std::fmt;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil;
use jiff::tz::Offset;

use crate::base::units::{Period, TimeDelta, Timestamp};

const DAY: TimeDelta = TimeDelta::secs(24 * 60 * 60);

/// A moment in a capture, which may not have been opened yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimePoint {
    /// This long after the capture's first frame.
    Offset(TimeDelta),
    Date(Timestamp),
    /// This long after midnight in UTC, on the day that puts it nearest to the capture's first frame.
    TimeOfDay(TimeDelta),
}

impl TimePoint {
    /// How long after `capture_start` it is.
    pub(crate) fn offset(self, capture_start: Timestamp) -> TimeDelta {
        match self {
            TimePoint::Offset(offset) => offset,
            TimePoint::Date(date) => date - capture_start,
            TimePoint::TimeOfDay(since_midnight) => {
                let until_next = TimeDelta((since_midnight.0 - capture_start.0 % DAY.0).rem_euclid(DAY.0));
                if until_next > DAY / 2 { until_next - DAY } else { until_next }
            }
        }
    }
}

impl FromStr for TimePoint {
    type Err = String;

    /// Reads an offset such as `90s`, a date such as `2026-01-31 14:00:00`, or a time of day. Reports give times in UTC,
    /// so that is the zone of one that names none.
    fn from_str(text: &str) -> Result<TimePoint, String> {
        let text = text.trim();
        let nanos = |nanos: i128| {
            i64::try_from(nanos).map_err(|_| format!("{text} is too far from now for any capture"))
        };
        if text.starts_with('-') {
            return Err("an offset counts from the capture's first frame, and cannot be negative".to_owned());
        }
        if text.contains(',') {
            return Err("a comma may mark thousands or a fraction. Write 1500s or 1.5s".to_owned());
        }
        if let Ok(secs) = text.parse::<f64>()
            && secs.is_finite()
        {
            return Ok(TimePoint::Offset(TimeDelta::from_secs_f64(secs)));
        }
        if let Ok(date) = text.parse::<jiff::Timestamp>() {
            return Ok(TimePoint::Date(Timestamp(nanos(date.as_nanosecond())?)));
        }

        let in_utc = text.trim_end_matches("UTC").trim_end_matches('Z').trim_end();
        if let Ok(date) = in_utc.parse::<civil::DateTime>()
            && let Ok(date) = Offset::UTC.to_timestamp(date)
        {
            return Ok(TimePoint::Date(Timestamp(nanos(date.as_nanosecond())?)));
        }
        // A time of day comes before an offset, since `14:00:05` would pass for fourteen hours. Its own offset from UTC
        // would be ignored, so it may have none.
        if in_utc.contains(':') {
            let two_digit_hour =
                if in_utc.find(':') == Some(1) { format!("0{in_utc}") } else { in_utc.to_owned() };
            if let Ok(time) = two_digit_hour.parse::<civil::Time>()
                && !in_utc.contains(['+', '-'])
            {
                let since_midnight = time.duration_since(civil::Time::midnight());
                return Ok(TimePoint::TimeOfDay(TimeDelta(nanos(since_midnight.as_nanos())?)));
            }
        } else if let Ok(offset) = text.parse::<SignedDuration>()
            && !offset.is_negative()
        {
            return Ok(TimePoint::Offset(TimeDelta(nanos(offset.as_nanos())?)));
        }
        Err("expected an offset such as 90s or 2m30s, a time such as 14:00:05, or a date such as \
             2026-01-31T14:00:05Z. Times are in UTC, unless a date ends in an offset such as +01:00"
            .to_owned())
    }
}

/// Text that reads back as the same point.
impl fmt::Display for TimePoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            TimePoint::Offset(offset) => write!(f, "{}s", offset.as_secs()),
            TimePoint::Date(date) => date.fmt(f),
            TimePoint::TimeOfDay(since_midnight) => {
                civil::Time::midnight().wrapping_add(SignedDuration::from_nanos(since_midnight.0)).fmt(f)
            }
        }
    }
}

/// A stretch of time that includes both its ends. Either may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeRange {
    pub since: Option<TimePoint>,
    pub until: Option<TimePoint>,
}

impl TimeRange {
    /// The range that is `period` of any capture.
    pub(crate) fn of_period(period: Period) -> TimeRange {
        TimeRange { since: Some(TimePoint::Offset(period.start)), until: Some(TimePoint::Offset(period.end)) }
    }

    /// Where it lies in a capture whose first frame came at `capture_start`.
    pub(crate) fn period(self, capture_start: Timestamp) -> Period {
        Period {
            start: self.since.map_or(TimeDelta(i64::MIN), |since| since.offset(capture_start)),
            end: self.until.map_or(TimeDelta(i64::MAX), |until| until.offset(capture_start)),
        }
    }

    /// Whether it ends before it starts, whatever the capture.
    pub(crate) fn is_backward(self) -> bool {
        match (self.since, self.until) {
            (Some(TimePoint::Offset(since)), Some(TimePoint::Offset(until))) => until < since,
            (Some(TimePoint::Date(since)), Some(TimePoint::Date(until))) => until < since,
            _ => false,
        }
    }
}

impl FromStr for TimeRange {
    type Err = String;

    /// Reads `A to B`, `from A` or `until B`. One time alone is a start, and blank text is no limit.
    fn from_str(text: &str) -> Result<TimeRange, String> {
        let padded = format!(" {} ", text.trim().trim_start_matches("from"));
        let (since, until) =
            [" to ", " until "].iter().find_map(|word| padded.split_once(word)).unwrap_or((&padded, ""));
        let point = |text: &str| (!text.trim().is_empty()).then(|| text.parse()).transpose();
        let range = TimeRange { since: point(since)?, until: point(until)? };
        if range.is_backward() { Err("that ends before it starts".to_owned()) } else { Ok(range) }
    }
}

/// Text that reads back as the same range.
impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.since, self.until) {
            (Some(since), Some(until)) => write!(f, "{since} to {until}"),
            (Some(since), None) => write!(f, "from {since}"),
            (None, Some(until)) => write!(f, "until {until}"),
            (None, None) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-01-31 23:59:00 UTC.
    const START: Timestamp = Timestamp(1_769_903_940_000_000_000);

    #[test]
    fn every_way_to_write_a_time_gives_its_offset_and_reads_back() {
        for (text, secs) in [
            ("0", 0.0),
            ("90", 90.0),
            (" 90s ", 90.0),
            ("1.5m", 90.0),
            ("1m30s", 90.0),
            ("25 min 30 s", 1530.0),
            ("250ms", 0.25),
            ("2026-02-01T00:00:30Z", 90.0),
            ("2026-02-01T01:00:30+01:00", 90.0),
            ("2026-02-01 00:00:30 UTC", 90.0),
            ("2026-02-01T00:00:30.5", 90.5),
            ("2026-02-01", 60.0),
            ("00:00:30", 90.0),
            ("0:01", 120.0),
            ("23:58:00Z", -60.0),
        ] {
            let point: TimePoint = text.parse().unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(point.offset(START).as_secs(), secs, "{text}");
            assert_eq!(point.to_string().parse(), Ok(point), "{text}");
        }
    }

    #[test]
    fn a_range_reads_back_and_cannot_run_backward() {
        for text in ["", "90s to 120.5s", "from 14:00:05", "until 2026-02-01T00:00:30Z"] {
            assert_eq!(text.parse::<TimeRange>().unwrap().to_string(), text);
        }
        assert_eq!("from 1m to 2m".parse::<TimeRange>().unwrap().to_string(), "60s to 120s");
        assert!("2m to 1m".parse::<TimeRange>().is_err());
    }

    #[test]
    fn a_time_that_could_be_misread_is_refused() {
        for text in ["", "-30s", "30s ago", "14:00+01:00", "25:00", "1,5s", "01/02/2026", "inf", "9999-01-01"]
        {
            assert!(text.parse::<TimePoint>().is_err(), "{text}");
        }
    }
}
