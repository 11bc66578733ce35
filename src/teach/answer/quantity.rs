//! An expected number with its unit and tolerance, and the marking of a typed one.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use super::number::{Reading, TypedNumber};
use super::{AnswerUnit, Mark, words};
use crate::base::text::listed;

/// Words that may come before a number without changing it.
const LEAD_INS: &[&str] = &[
    "approximately",
    "approx.",
    "approx",
    "about",
    "around",
    "roughly",
    "~",
    "≈",
    "frame",
    "port",
    "hop",
    "no.",
    "#",
];
/// Converting units in binary fractions is off by less than this share of the value.
const ROUNDING_ERROR: f64 = 1e-12;

/// A number that a question expects.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quantity {
    #[serde(rename = "answer", serialize_with = "without_needless_decimals")]
    pub value: f64,
    pub unit: AnswerUnit,
    /// How far a right answer may be from `value`, in `unit`.
    #[serde(serialize_with = "without_needless_decimals")]
    pub tolerance: f64,
}

impl Quantity {
    /// Both numbers are kept to three decimals, so that a key holds what it shows.
    pub(super) fn new(value: f64, unit: AnswerUnit, tolerance: f64) -> Quantity {
        Quantity { value: to_three_decimals(value), unit, tolerance: to_three_decimals(tolerance.abs()) }
    }

    /// The tolerance with its unit, such as "0.14 ms". `None` if the answer must be exact.
    pub(crate) fn shown_tolerance(&self) -> Option<String> {
        (self.tolerance > 0.0).then(|| with_unit(self.tolerance, self.unit))
    }

    fn is_within(&self, value: f64, tolerance: f64) -> bool {
        (value - self.value).abs() <= tolerance + self.value.abs() * ROUNDING_ERROR
    }

    /// The error says why `typed` is neither right nor wrong.
    pub(super) fn mark(&self, typed: &str) -> Result<Mark, String> {
        let readings = readings_in(typed, self.unit)?;
        if let Some(right) = readings.iter().find(|reading| self.is_within(reading.value, self.tolerance)) {
            let Some(other) = readings.iter().find(|reading| !self.is_within(reading.value, self.tolerance))
            else {
                return Ok(Mark::Right);
            };
            let (right, other) = (with_unit(right.value, self.unit), with_unit(other.value, self.unit));
            return Ok(Mark::RightAsRead(format!("it was read as {right}, though it could mean {other}")));
        }
        // `1.4 kB` for 1448 bytes, or a sequence number that a spreadsheet has turned into 4.29E+09.
        let is_rounded = |reading: &Reading| {
            let has_two_figures = reading.value.abs() >= 10.0 * reading.last_digit;
            reading.last_digit > 1.0
                && has_two_figures
                && self.is_within(reading.value, reading.last_digit / 2.0)
        };
        if self.tolerance == 0.0 && readings.iter().any(is_rounded) {
            return Err("it is rounded, and the exact number is wanted".to_owned());
        }
        // Wireshark's column of times is in seconds.
        let is_in_seconds = |reading: &Reading| self.is_within(reading.value * 1e3, self.tolerance);
        let has_unit = typed.contains(char::is_alphabetic);
        if self.unit == AnswerUnit::Milliseconds && !has_unit && readings.iter().any(is_in_seconds) {
            return Err("it has no unit, and would be right in seconds".to_owned());
        }
        let is_fraction = |reading: &Reading| self.is_within(reading.value * 100.0, self.tolerance);
        if self.unit == AnswerUnit::Percent && !typed.contains('%') && readings.iter().any(is_fraction) {
            return Err("it could be a fraction of 1 or a percentage".to_owned());
        }
        Ok(Mark::Wrong)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_unit(self.value, self.unit))
    }
}

/// Reads a number such as `0.0275 s`, and gives it in `unit`. The error is a clause that says what is amiss.
pub(crate) fn read_number(typed: &str, unit: AnswerUnit) -> Result<f64, String> {
    match readings_in(&words::tidy(typed), unit)?.as_slice() {
        [only] => Ok(only.value),
        several => {
            let meanings: Vec<String> =
                several.iter().map(|reading| with_unit(reading.value, unit)).collect();
            Err(format!("it could mean {}", listed(&meanings, "or")))
        }
    }
}

/// Everything that `typed` may mean, in `unit`. There is at least one meaning.
fn readings_in(typed: &str, unit: AnswerUnit) -> Result<Vec<Reading>, String> {
    // Students show their working, as in "0.25 s - 0.2 s = 50 ms".
    let result = typed.rsplit('=').next().unwrap_or(typed).trim();
    let number =
        TypedNumber::read(without_lead_in(words::without_remark(result))).ok_or("it is not a number")?;
    if number.rest.contains(|c: char| c.is_ascii_digit()) {
        return Err("it has more than one number".to_owned());
    }
    let scales = unit.scales_of(number.rest)?;

    // There is no such thing as 1.448 bytes or 1.448 frames, so there the mark separates thousands.
    let is_indivisible = matches!(unit, AnswerUnit::Bytes | AnswerUnit::None) && scales == [1.0];
    let mut readings = number.readings;
    if let [decimal, whole] = readings[..] {
        if is_indivisible && decimal.value.fract() != 0.0 {
            readings = vec![whole];
        } else if whole.is_point_for_thousands {
            readings = vec![decimal];
        }
    }

    let mut scaled = Vec::new();
    for reading in readings {
        for scale in &scales {
            scaled.push(Reading {
                value: reading.value * scale,
                last_digit: reading.last_digit * scale,
                ..reading
            });
        }
    }
    Ok(scaled)
}

fn without_lead_in(text: &str) -> &str {
    let lower = text.to_ascii_lowercase();
    match LEAD_INS.iter().find(|lead_in| lower.starts_with(**lead_in)) {
        Some(lead_in) => text[lead_in.len()..].trim_start_matches([' ', '#', ':']),
        None => text,
    }
}

/// Writes a port as 80, and not as 80.0.
fn without_needless_decimals<S: Serializer>(&value: &f64, out: S) -> Result<S::Ok, S::Error> {
    let whole = value as i64;
    if whole as f64 == value { out.serialize_i64(whole) } else { out.serialize_f64(value) }
}

fn to_three_decimals(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

fn with_unit(value: f64, unit: AnswerUnit) -> String {
    let value = to_three_decimals(value);
    match unit.symbol() {
        None => value.to_string(),
        Some("%") => format!("{value}%"),
        Some("bytes") if value == 1.0 => "1 byte".to_owned(),
        Some(symbol) => format!("{value} {symbol}"),
    }
}
