//! Reads the answers that are not measurements: addresses, codes, names and choices.
//!
//! Each error is a clause that says why the text cannot be marked.

use std::net::{IpAddr, SocketAddr};

use super::Mark;
use super::number::TypedNumber;
use crate::base::text::listed;

/// Quotation marks that editors and students put around an answer. A spreadsheet marks text with a leading `'`.
const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];
const HEX_DIGITS_IN_MAC: usize = 12;
/// How alike two phrases must be, from 0 to 1, for a person to have to judge. "Retransmission" for "retransmit" is.
const LEAST_LIKENESS: f64 = 0.7;

/// Takes off what never changes an answer: extra spaces, quotation marks and a final full stop.
pub(super) fn tidy(typed: &str) -> String {
    let words: Vec<&str> = typed.split_whitespace().collect();
    let text = words.join(" ");
    let text = text.trim_start_matches(QUOTES).trim_end_matches('.').trim_end_matches(QUOTES);
    text.trim().to_owned()
}

/// Takes off a closing remark such as "(the server)". One with a digit stays, since it may be a second answer.
pub(super) fn without_remark(text: &str) -> &str {
    match text.split_once('(') {
        Some((answer, remark)) if remark.ends_with(')') && !remark.contains(|c: char| c.is_ascii_digit()) => {
            answer.trim_end()
        }
        _ => text,
    }
}

pub(super) fn read_ip(typed: &str) -> Result<IpAddr, String> {
    let text = without_remark(typed);
    if let Ok(with_port) = text.parse::<SocketAddr>() {
        return Ok(with_port.ip());
    }
    text.trim_matches(['[', ']']).parse().map_err(|_| "it is not an IP address".to_owned())
}

/// The twelve digits of an Ethernet address, whether colons, hyphens or points group them.
pub(super) fn read_mac(typed: &str) -> Result<String, String> {
    let digits_of = |text: &str| {
        let digits = text.replace([':', '-', '.', ' '], "").to_ascii_lowercase();
        (digits.len() == HEX_DIGITS_IN_MAC && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .then_some(digits)
    };
    // Wireshark shows an address after a label and a name, as in "Dst: Vendor_12:34:56 (00:00:5e:12:34:56)".
    let mut among_words: Vec<String> = typed.split([' ', '(', ')', ',', '=']).filter_map(digits_of).collect();
    among_words.dedup();
    match (digits_of(without_remark(typed)), among_words.as_slice()) {
        (Some(digits), _) => Ok(digits),
        (None, [only]) => Ok(only.clone()),
        (None, []) => Err("it is not an Ethernet address".to_owned()),
        (None, _) => Err("it has more than one address".to_owned()),
    }
}

/// Marks a code, which may be given as `6`, `TCP`, `6 (TCP)` or `TCP (6)`.
pub(super) fn mark_code(code: u64, name: Option<&str>, is_hex: bool, typed: &str) -> Result<Mark, String> {
    let is_name = |text: &str| name.is_some_and(|name| name.eq_ignore_ascii_case(text));
    if is_name(typed) {
        return Ok(Mark::Right);
    }
    let (outside, inside) = match typed.split_once('(') {
        Some((outside, inside)) => (outside.trim(), inside.trim_end_matches(')').trim()),
        None => (typed, ""),
    };
    // A field that is always shown in hexadecimal is often copied without its `0x`.
    if is_hex && u64::from_str_radix(outside, 16) == Ok(code) {
        return Ok(Mark::Right);
    }
    let numbers: Vec<TypedNumber> = [outside, inside].into_iter().filter_map(TypedNumber::read).collect();
    let is_code = |number: &TypedNumber| number.readings.iter().any(|reading| reading.value == code as f64);
    let has_more =
        |number: &TypedNumber| !is_name(number.rest) && number.rest.contains(|c: char| c.is_ascii_digit());
    let Some(first) = numbers.first() else { return Err("it is not a number".to_owned()) };
    if numbers.iter().any(|number| has_more(number) || is_code(number) != is_code(first)) {
        return Err("it has more than one number".to_owned());
    }
    Ok(Mark::of(is_code(first)))
}

pub(super) fn mark_text(answer: &str, also: &[String], typed: &str) -> Result<Mark, String> {
    let typed = typed.to_lowercase();
    let spellings = also.iter().map(String::as_str).chain([answer]);
    let accepted: Vec<String> = spellings.map(|spelling| tidy(spelling).to_lowercase()).collect();
    if accepted.contains(&typed) {
        return Ok(Mark::Right);
    }
    let mut words = typed.split([' ', ',', ';', '(', ')']);
    if words.any(|word| accepted.contains(&tidy(word))) {
        return Err("it has the answer among other words".to_owned());
    }
    // A name or a version is wrong if one character is, but a phrase can be put in several ways.
    let is_phrase =
        |spelling: &String| spelling.contains(' ') && !spelling.contains(|c: char| c.is_ascii_digit());
    let is_near = |spelling: &String| strsim::normalized_levenshtein(spelling, &typed) >= LEAST_LIKENESS;
    if accepted.iter().any(|spelling| is_phrase(spelling) && is_near(spelling)) {
        return Err("it is close to the answer, but not the same".to_owned());
    }
    Ok(Mark::Wrong)
}

/// Finds which of `choices` was typed, in any case. A reason may follow it, as in "no, it has new bytes".
pub(crate) fn read_choice(typed: &str, choices: &[String]) -> Result<usize, String> {
    let plain = |text: &str| {
        let text = tidy(text).to_lowercase();
        match text.as_str() {
            "y" | "true" => "yes".to_owned(),
            "n" | "false" => "no".to_owned(),
            _ => text.strip_prefix("the ").unwrap_or(&text).to_owned(),
        }
    };
    let position = |text: &str| choices.iter().position(|choice| plain(choice) == plain(text));
    if let Some(index) = position(typed) {
        return Ok(index);
    }
    let clauses = typed.split([',', ';', ':', '(', ')']).flat_map(|clause| clause.split(" because "));
    let named: Vec<Option<usize>> = clauses.map(position).collect();
    match named.as_slice() {
        [Some(index), later @ ..] if later.iter().all(Option::is_none) => Ok(*index),
        _ => Err(format!("it is not one of the choices, which are {}", listed(choices, "or"))),
    }
}
