//! Reads the digits of a number as people and spreadsheets write them, with a decimal point or a decimal comma.

use std::sync::LazyLock;

use regex::Regex;

/// Digits with any separators between them, then an exponent if a spreadsheet added one, and then the rest.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^([-−+]?) ?([.,]?[0-9]+(?:[.,'’_ ][0-9]+)*)(?:[eE]([-+]?[0-9]{1,2}))? ?(.*)$";
    Regex::new(pattern).expect("the pattern is valid")
});

const SMALL_NUMBERS: [&str; 11] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];

/// One way to read some digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reading {
    pub value: f64,
    /// What its last digit is worth: 0.1 for `27.5`.
    pub last_digit: f64,
    /// It takes the one point in a number such as `1.448` to separate thousands. That is seldom meant.
    pub is_point_for_thousands: bool,
}

/// A number as it was typed.
pub(super) struct TypedNumber<'a> {
    /// There are two for `1,448`, which may be above a thousand or below two.
    pub readings: Vec<Reading>,
    /// What follows the digits, which should be a unit.
    pub rest: &'a str,
}

impl<'a> TypedNumber<'a> {
    /// Reads the number that `text` starts with.
    pub(super) fn read(text: &'a str) -> Option<TypedNumber<'a>> {
        let (first_word, rest) = text.split_once(' ').unwrap_or((text, ""));
        if let Some(value) = whole_word(&first_word.to_lowercase()) {
            let reading = Reading { value, last_digit: 1.0, is_point_for_thousands: false };
            return Some(TypedNumber { readings: vec![reading], rest });
        }

        let parts = NUMBER.captures(text)?;
        let sign = if matches!(&parts[1], "-" | "−") { -1.0 } else { 1.0 };
        let exponent = parts.get(3).map_or(Ok(0), |exponent| exponent.as_str().parse()).ok()?;
        let mut readings = readings_of(&parts[2]);
        // A spreadsheet puts one digit before the decimal mark of a number with an exponent.
        if parts.get(3).is_some() {
            readings.truncate(1);
        }
        for reading in &mut readings {
            reading.value *= sign * 10f64.powi(exponent);
            reading.last_digit *= 10f64.powi(exponent);
        }
        readings.retain(|reading| reading.value.is_finite());
        let rest = parts.get(4)?.as_str();
        (!readings.is_empty()).then_some(TypedNumber { readings, rest })
    }
}

/// The value of a number in hexadecimal or in words.
fn whole_word(word: &str) -> Option<f64> {
    if let Some(hex) = word.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).ok().map(|value| value as f64);
    }
    if word == "none" {
        return Some(0.0);
    }
    SMALL_NUMBERS.iter().position(|&name| name == word).map(|value| value as f64)
}

/// The reading with a decimal mark, and then the reading as a whole number, as far as `digits` allows each.
fn readings_of(digits: &str) -> Vec<Reading> {
    let mut readings = Vec::new();
    if let Some(mark_at) = digits.rfind(['.', ',']) {
        let (whole, fraction) = (&digits[..mark_at], &digits[mark_at + 1..]);
        let is_mark_repeated = whole.contains(&digits[mark_at..=mark_at]);
        if !is_mark_repeated
            && let Some(whole) = without_thousands_separators(whole)
            && let Ok(value) = format!("0{whole}.{fraction}").parse()
        {
            let last_digit = 10f64.powi(-(fraction.len() as i32));
            readings.push(Reading { value, last_digit, is_point_for_thousands: false });
        }
    }
    if let Some(whole) = without_thousands_separators(digits)
        && let Ok(value) = whole.parse()
    {
        let is_point_for_thousands = digits.matches('.').count() == 1;
        readings.push(Reading { value, last_digit: 1.0, is_point_for_thousands });
    }
    readings
}

/// Joins digits that are grouped in threes by one kind of separator. `None` if they are grouped in another way.
fn without_thousands_separators(digits: &str) -> Option<String> {
    let Some(separator) = digits.chars().find(|c| !c.is_ascii_digit()) else {
        return Some(digits.to_owned());
    };
    let groups: Vec<&str> = digits.split(separator).collect();
    let (first, later) = groups.split_first()?;
    let is_first_valid = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let are_later_valid =
        later.iter().all(|group| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit()));
    (is_first_valid && are_later_valid).then(|| groups.concat())
}
