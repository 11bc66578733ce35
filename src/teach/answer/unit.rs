//! The units that answers are in, and the ways in which students write them.

use serde::{Deserialize, Serialize};

use crate::base::amount;

/// The unit of an expected number. A bare number that a student types is taken to be in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AnswerUnit {
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "bytes")]
    Bytes,
    #[serde(rename = "bit/s")]
    BitsPerSecond,
    #[serde(rename = "%")]
    Percent,
    /// A count, or a number that names something, such as a port.
    #[serde(untagged)]
    None,
}

/// Each row has the spellings of one unit, in lower case and in the singular, and its size in seconds.
const TIME_UNITS: &[(&[&str], f64)] = &[
    (&["ns", "nsec", "nanosecond"], 1e-9),
    // The micro sign and the Greek letter look alike.
    (&["us", "µs", "μs", "usec", "microsecond"], 1e-6),
    (&["ms", "msec", "millisec", "millisecond"], 1e-3),
    (&["s", "sec", "second"], 1.0),
    (&["min", "minute"], 60.0),
    (&["h", "hr", "hour"], 3600.0),
    (&["d", "day"], 86_400.0),
];

/// The prefixes of sizes and rates. A longer one comes before any that it starts with.
const PREFIXES: &[(&str, f64)] = &[
    ("kilo", 1e3),
    ("mega", 1e6),
    ("giga", 1e9),
    ("ki", 1024.0),
    ("mi", 1_048_576.0),
    ("gi", 1_073_741_824.0),
    ("k", 1e3),
    ("m", 1e6),
    ("g", 1e9),
    ("", 1.0),
];

/// The ways to write "a second" after a size, once spaces are taken out.
const PER_SECOND: &[&str] = &["/second", "/sec", "/s", "persecond", "persec", "asecond", "ps"];

/// What a student may say that a count is of.
const COUNTED_THINGS: &[&str] = &[
    "frame",
    "packet",
    "segment",
    "datagram",
    "fragment",
    "message",
    "record",
    "answer",
    "hop",
    "router",
    "time",
    "suite",
    "ciphersuite",
    "roundtrip",
    "rtt",
    "retransmission",
    "query",
    "queries",
    "request",
    "connection",
];

impl AnswerUnit {
    /// The unit for a lesson's figure, and what the figure is multiplied by to be in it.
    pub(crate) fn of_figure(unit: amount::Unit) -> (AnswerUnit, f64) {
        match unit {
            amount::Unit::Time => (AnswerUnit::Milliseconds, 1.0),
            amount::Unit::Size => (AnswerUnit::Bytes, 1.0),
            amount::Unit::Rate => (AnswerUnit::BitsPerSecond, 1.0),
            amount::Unit::Percent => (AnswerUnit::Percent, 100.0),
            amount::Unit::Count => (AnswerUnit::None, 1.0),
        }
    }

    pub(crate) fn symbol(self) -> Option<&'static str> {
        match self {
            AnswerUnit::Milliseconds => Some("ms"),
            AnswerUnit::Seconds => Some("s"),
            AnswerUnit::Bytes => Some("bytes"),
            AnswerUnit::BitsPerSecond => Some("bit/s"),
            AnswerUnit::Percent => Some("%"),
            AnswerUnit::None => None,
        }
    }

    /// How many of this unit make one of the unit that was `written`. Some spellings, such as `KB`, have two meanings.
    pub(super) fn scales_of(self, written: &str) -> Result<Vec<f64>, String> {
        let spelling = written.replace(' ', "");
        if spelling.is_empty() {
            return Ok(vec![1.0]);
        }
        let lower = spelling.to_lowercase();
        let (scales, measure) = match self {
            AnswerUnit::Milliseconds => (seconds_in(&lower).map(|secs| vec![secs * 1e3]), "time"),
            AnswerUnit::Seconds => (seconds_in(&lower).map(|secs| vec![secs]), "time"),
            AnswerUnit::Bytes => (bytes_in(&spelling), "size"),
            AnswerUnit::BitsPerSecond => (bits_per_second_in(&spelling), "rate"),
            AnswerUnit::Percent => (is_one_of(&lower, &["%", "percent"]).then(|| vec![1.0]), "share"),
            AnswerUnit::None if is_one_of(&lower, COUNTED_THINGS) => return Ok(vec![1.0]),
            AnswerUnit::None => return Err(format!("a plain number is wanted, without `{written}`")),
        };
        scales.ok_or_else(|| format!("`{written}` is not a unit of {measure}"))
    }
}

/// Whether `word` is one of `singulars`, or the plural of one.
fn is_one_of(word: &str, singulars: &[&str]) -> bool {
    singulars.iter().any(|&singular| word == singular || word.strip_suffix('s') == Some(singular))
}

fn seconds_in(unit: &str) -> Option<f64> {
    TIME_UNITS.iter().find(|(spellings, _)| is_one_of(unit, spellings)).map(|&(_, secs)| secs)
}

/// The bytes in a unit of size. Nobody gives a size in kilobits without spelling it out, so `kb` is kilobytes.
fn bytes_in(unit: &str) -> Option<Vec<f64>> {
    let bits = bits_in(unit, 8.0)?;
    Some(bits.iter().map(|bits| bits / 8.0).collect())
}

fn bits_per_second_in(unit: &str) -> Option<Vec<f64>> {
    let lower = unit.to_ascii_lowercase();
    match PER_SECOND.iter().find_map(|ending| lower.strip_suffix(ending)) {
        Some(size) => bits_in(&unit[..size.len()], 1.0),
        // The lab's own flags write a rate as `10mbit`.
        None if lower.ends_with("bit") => bits_in(unit, 1.0),
        None => None,
    }
}

/// The bits in a unit such as `kB` or `Mbit`. A lone small `b` stands for `bits_in_small_b`.
fn bits_in(unit: &str, bits_in_small_b: f64) -> Option<Vec<f64>> {
    let lower = unit.to_ascii_lowercase();
    let &(prefix, multiple) = PREFIXES.iter().find(|(prefix, _)| lower.starts_with(prefix))?;
    let bits = match &unit[prefix.len()..] {
        "B" => 8.0,
        "b" => bits_in_small_b,
        _ if is_one_of(&lower[prefix.len()..], &["byte", "octet"]) => 8.0,
        _ if is_one_of(&lower[prefix.len()..], &["bit"]) => 1.0,
        _ => return None,
    };
    // Many books write KB for 1024 bytes.
    if unit == "KB" {
        return Some(vec![multiple * bits, 1024.0 * bits]);
    }
    Some(vec![multiple * bits])
}
