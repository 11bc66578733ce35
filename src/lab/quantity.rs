//! The values of a lab's settings, with their units and bounds.
//!
//! Flags and lab files share these parsers, so a mistake gets the same explanation in both. Each value prints as a
//! user would type it, and is serialised as that text.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserializer, de};

use crate::base::amount::parse_with_unit;
use crate::base::text::count;
use crate::base::units::TimeDelta;

/// A length of time, such as `20ms`. Parsing checks its bounds, which are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time<const MIN_MS: i64, const MAX_MS: i64>(pub TimeDelta);

/// A number of bytes, such as `1500` or `2MB`. Parsing checks its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size<const MIN: u64, const MAX: u64>(pub u64);

/// A whole number. Parsing checks its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Count<const MIN: u32, const MAX: u32>(pub u32);

/// A probability from 0 to 1, which is written as a percentage.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Probability(pub f64);

/// A rate in bits a second, such as `10mbit`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rate(pub u64);

/// The name and scale of each unit of a quantity. Those used for printing come first, from the largest down, and
/// other accepted spellings follow.
type UnitTable = &'static [(&'static str, f64)];

/// In nanoseconds. The two `µs` are the micro sign and the Greek letter.
const TIME_UNITS: UnitTable =
    &[("s", 1e9), ("ms", 1e6), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("min", 6e10)];
/// In bits a second.
const RATE_UNITS: UnitTable = &[("gbit", 1e9), ("mbit", 1e6), ("kbit", 1e3), ("bit", 1.0)];
/// In bytes.
const SIZE_UNITS: UnitTable = &[
    ("GB", 1e9),
    ("MB", 1e6),
    ("kB", 1e3),
    ("B", 1.0),
    ("", 1.0),
    ("KiB", 1024.0),
    ("MiB", 1_048_576.0),
    ("GiB", 1_073_741_824.0),
];

fn check_bounds<T: PartialOrd + fmt::Display>(value: T, min: T, max: T) -> Result<T, String> {
    if value < min || value > max {
        return Err(format!("choose a value from {min} to {max}"));
    }
    Ok(value)
}

/// Writes `value` in the first of `units` that it fills, with nothing rounded off.
///
/// A value that fills none, such as zero, takes the second unit, which for a time is the familiar `ms`.
fn write_exactly(f: &mut fmt::Formatter<'_>, value: f64, units: UnitTable) -> fmt::Result {
    let (name, scale) = units.iter().find(|&&(_, scale)| value >= scale).unwrap_or(&units[1]);
    write!(f, "{}{name}", value / scale)
}

impl<const MIN_MS: i64, const MAX_MS: i64> Time<MIN_MS, MAX_MS> {
    pub(crate) const fn millis(count: i64) -> Self {
        Time(TimeDelta::millis(count))
    }

    pub(crate) fn duration(self) -> Duration {
        self.0.to_duration()
    }
}

impl<const MIN_MS: i64, const MAX_MS: i64> FromStr for Time<MIN_MS, MAX_MS> {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let nanos = parse_with_unit(text, TIME_UNITS, "ms")?.round() as i64;
        check_bounds(Time(TimeDelta(nanos)), Time::millis(MIN_MS), Time::millis(MAX_MS))
    }
}

impl<const MIN_MS: i64, const MAX_MS: i64> fmt::Display for Time<MIN_MS, MAX_MS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Time(TimeDelta(nanos)) = *self;
        write_exactly(f, nanos as f64, TIME_UNITS)
    }
}

impl<const MIN: u64, const MAX: u64> FromStr for Size<MIN, MAX> {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let bytes = parse_with_unit(text, SIZE_UNITS, "kB")?.round() as u64;
        check_bounds(Size(bytes), Size(MIN), Size(MAX))
    }
}

/// Large round sizes print in a larger unit. Others, such as an MTU of 9000, are more familiar in bytes.
impl<const MIN: u64, const MAX: u64> fmt::Display for Size<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes @ 10_000.. if bytes % 1000 == 0 => write_exactly(f, bytes as f64, SIZE_UNITS),
            bytes => write!(f, "{bytes}B"),
        }
    }
}

impl<const MIN: u32, const MAX: u32> FromStr for Count<MIN, MAX> {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Count(number)),
            _ => Err(format!("write a whole number from {MIN} to {}", count(MAX.into()))),
        }
    }
}

impl<const MIN: u32, const MAX: u32> fmt::Display for Count<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Probability {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        // A bare number below 1 could be meant as a fraction or as a percentage.
        if let Ok(number @ 1e-9..1.0) = text.trim().parse() {
            let as_fraction = Probability(number);
            let as_percentage = Probability(number / 100.0);
            return Err(format!("{text} is ambiguous: write {as_fraction} or {as_percentage}"));
        }
        let percentage = parse_with_unit(text, &[("%", 1.0)], "%")?;
        check_bounds(Probability(percentage / 100.0), Probability(0.0), Probability(1.0))
    }
}

impl fmt::Display for Probability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounding to ten decimals keeps 0.07 from printing as 7.000000000000001%.
        let percentage = (self.0 * 1e12).round() / 1e10;
        write!(f, "{percentage}%")
    }
}

impl Rate {
    /// A full frame already takes 1.5 s at this rate.
    const MIN: Rate = Rate(8_000);
    /// The relay is one thread that handles each frame, which bounds the rate that it can keep to.
    const MAX: Rate = Rate(1_000_000_000);

    /// How long `bytes` take to send at this rate.
    pub(crate) fn time_for(self, bytes: u64) -> TimeDelta {
        TimeDelta::from_secs_f64(bytes as f64 * 8.0 / self.0 as f64)
    }

    /// How many bytes are sent in `time` at this rate.
    pub(crate) fn bytes_in(self, time: TimeDelta) -> u64 {
        (self.0 as f64 / 8.0 * time.as_secs()) as u64
    }
}

impl FromStr for Rate {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains("Bps") || text.contains("B/s") {
            return Err("rates are in bits, not bytes: multiply by 8, and write it like 10mbit".to_owned());
        }
        let normalized =
            text.to_lowercase().replace("bit/s", "bit").replace("b/s", "bit").replace("bps", "bit");
        let bits_per_sec = parse_with_unit(&normalized, RATE_UNITS, "mbit")?.round() as u64;
        check_bounds(Rate(bits_per_sec), Rate::MIN, Rate::MAX)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_exactly(f, self.0 as f64, RATE_UNITS)
    }
}

/// Reads a string or a bare number as text, so that `delay = 20` is told which unit it lacks.
struct TextOrNumber;

impl de::Visitor<'_> for TextOrNumber {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value such as \"20ms\", \"2%\", \"10mbit\" or 1500")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

/// Deserialises a value by parsing its text.
pub(super) fn deserialize_text<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err = String>,
{
    // A binary format such as postcard does not record types, but what it holds is always the string that we wrote.
    let text = if deserializer.is_human_readable() {
        deserializer.deserialize_any(TextOrNumber)?
    } else {
        deserializer.deserialize_str(TextOrNumber)?
    };
    text.parse().map_err(|why| de::Error::custom(format!("invalid value '{text}': {why}")))
}

/// Implements serde's traits through `Display` and `FromStr`. The type's const parameters, if any, follow it.
macro_rules! serde_as_text {
    ($type:ty $(, $parameter:ident: $parameter_type:ty)*) => {
        impl<$(const $parameter: $parameter_type),*> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de, $(const $parameter: $parameter_type),*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::lab::quantity::deserialize_text(deserializer)
            }
        }
    };
}
pub(super) use serde_as_text;

serde_as_text!(Time<MIN_MS, MAX_MS>, MIN_MS: i64, MAX_MS: i64);
serde_as_text!(Size<MIN, MAX>, MIN: u64, MAX: u64);
serde_as_text!(Count<MIN, MAX>, MIN: u32, MAX: u32);
serde_as_text!(Probability);
serde_as_text!(Rate);
serde_as_text!(super::link::DropRule);
serde_as_text!(super::link::LinkChange);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Wait = Time<0, 2000>;
    type Bytes = Size<0, 1_000_000_000>;

    #[test]
    fn usual_spellings_are_read() {
        for text in ["1.5ms", " 1.5 MS", "1500us", "1500µs", "0.0015s"] {
            assert_eq!(text.parse(), Ok::<Wait, _>(Time(TimeDelta::micros(1500))), "{text}");
        }
        for text in ["10mbit", "10 Mbit/s", "10Mbps", "10 Mb/s", "10000kbit"] {
            assert_eq!(text.parse(), Ok(Rate(10_000_000)), "{text}");
        }
        assert_eq!("64KiB".parse(), Ok::<Bytes, _>(Size(65_536)));
        assert_eq!("2%".parse(), Ok(Probability(0.02)));
        assert_eq!("0".parse(), Ok(Probability(0.0)));
    }

    #[test]
    fn mistakes_get_their_remedy() {
        assert_eq!("20".parse::<Wait>().unwrap_err(), "20 needs a unit: write 20ms");
        assert_eq!("3s".parse::<Wait>().unwrap_err(), "choose a value from 0ms to 2s");
        assert_eq!("2h".parse::<Wait>().unwrap_err(), "`h` is not a unit here: use s, ms, us, as in 2ms");
        assert_eq!("0.02".parse::<Probability>().unwrap_err(), "0.02 is ambiguous: write 2% or 0.02%");
        assert!("1,5%".parse::<Probability>().unwrap_err().contains("comma"));
        assert!("10MB/s".parse::<Rate>().unwrap_err().contains("bits, not bytes"));
        assert!("101%".parse::<Probability>().is_err());
        assert!("nan%".parse::<Probability>().is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn printing_loses_nothing(number in 8_000..1_000_000_000u64) {
            let time: Wait = Time(TimeDelta(number as i64));
            prop_assert_eq!(time.to_string().parse(), Ok(time));
            prop_assert_eq!(Rate(number).to_string().parse(), Ok(Rate(number)));
            let size: Bytes = Size(number / 1000 * 1000);
            prop_assert_eq!(size.to_string().parse(), Ok(size));
        }
    }
}
