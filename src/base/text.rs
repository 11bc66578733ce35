//! Numbers in human units, and the one sanitiser that all text from packets or files passes through.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::net::IpAddr;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::base::units::TimeDelta;

/// Whether `c` is unsafe to print: a control character, or an invisible one that reorders or breaks a line
/// (Unicode TR9).
pub(crate) fn acts_on_terminal(c: char) -> bool {
    let is_invisible_format = matches!(
        c,
        '\u{61c}' // Arabic letter mark
        | '\u{200b}'..='\u{200f}' // zero-width characters and direction marks
        | '\u{2028}'..='\u{202e}' // line and paragraph separators, embeddings and overrides
        | '\u{2060}'..='\u{2069}' // word joiner, invisible operators and isolates
        | '\u{feff}' // byte order mark
    );
    c.is_control() || is_invisible_format
}

/// Whether every byte is a space or a visible character of ASCII.
#[inline]
fn is_printable_ascii(bytes: &[u8]) -> bool {
    // A fold has no early exit, which lets the compiler check many bytes at once.
    bytes.iter().fold(true, |all, byte| all & (b' '..=b'~').contains(byte))
}

/// Escapes every character of `text` that could act on a terminal, so that one line stays one line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text.as_bytes()) || !text.chars().any(acts_on_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        // Writing to a String cannot fail.
        let _ = match c {
            '\t' | '\r' | '\n' => write!(safe, "{}", c.escape_default()),
            '\0'..='\x1f' | '\x7f' => write!(safe, "\\x{:02x}", u32::from(c)),
            _ if acts_on_terminal(c) => write!(safe, "{}", c.escape_unicode()),
            _ => safe.write_char(c),
        };
    }
    Cow::Owned(safe)
}

/// `text` as a cell on which neither a terminal nor a spreadsheet acts.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    /// Spreadsheets run a cell that starts with one of these as a formula, even in quotes.
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let text = printable(text);
    if text.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric) {
        return text;
    }
    // A leading apostrophe makes a spreadsheet take the cell as text.
    if text.trim_start().starts_with(FORMULA_STARTS) { format!("'{text}").into() } else { text }
}

/// `text` as one word of a shell's command line, in quotes if it needs them.
pub(crate) fn shell_word(text: &str) -> Cow<'_, str> {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c)) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")))
}

/// Cuts `text` to `columns` terminal cells. It ends in an ellipsis if anything was cut.
pub(crate) fn shorten(text: &str, columns: usize) -> Cow<'_, str> {
    if text.width() <= columns {
        return Cow::Borrowed(text);
    }
    let Some(room) = columns.checked_sub(1) else { return Cow::Borrowed("") };
    let mut shortened = String::new();
    let mut used = 0;
    for c in text.chars() {
        used += c.width().unwrap_or(0);
        if used > room {
            break;
        }
        shortened.push(c);
    }
    shortened.push('…');
    Cow::Owned(shortened)
}

/// Writes `number` in hexadecimal, with zeros before it up to `least_digits`. It is quicker than `write!`.
#[inline]
pub(crate) fn write_hex(out: &mut impl Write, number: u64, least_digits: u32) -> fmt::Result {
    const BITS_PER_DIGIT: u32 = 4;
    let needed_digits = (u64::BITS - number.leading_zeros()).div_ceil(BITS_PER_DIGIT);
    for place in (0..needed_digits.max(least_digits).max(1)).rev() {
        let digit = number.unbounded_shr(place * BITS_PER_DIGIT) & 0xf;
        out.write_char(b"0123456789abcdef"[digit as usize].into())?;
    }
    Ok(())
}

/// Writes an address as it displays. For IPv4 this is several times quicker than `write!`.
#[inline]
pub(crate) fn write_ip(out: &mut impl Write, address: IpAddr) -> fmt::Result {
    let IpAddr::V4(address) = address else { return write!(out, "{address}") };
    let mut separator = "";
    for octet in address.octets() {
        out.write_str(separator)?;
        out.write_str(itoa::Buffer::new().format(octet))?;
        separator = ".";
    }
    Ok(())
}

/// Formats `value` to three significant figures, in the largest of `units` that it fills.
///
/// `value` is in the first unit, which is never given decimals. Each later unit is a thousand of the one before.
fn three_figures(mut value: f64, units: &[&str]) -> String {
    // Each bound lies where rounding would add a fourth figure: 999.5 prints as 1000, and 99.95 as 100.0.
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= 1000.0;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 => 0,
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// Formats a size in decimal units, as in `1.45 kB`.
pub(crate) fn bytes(count: u64) -> String {
    three_figures(count as f64, &["B", "kB", "MB", "GB", "TB", "PB"])
}

/// Formats a bit rate, as in `94.1 Mbit/s`.
pub(crate) fn rate(bits_per_sec: f64) -> String {
    three_figures(bits_per_sec, &["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"])
}

/// Formats how often something happens, as in `0.25/s` or `1,200/s`.
pub(crate) fn per_second(rate: f64) -> String {
    match rate {
        0.0 => "0/s".to_owned(),
        ..0.0095 => "<0.01/s".to_owned(),
        ..0.995 => format!("{rate:.2}/s"),
        ..9.95 => format!("{rate:.1}/s"),
        _ => format!("{}/s", count(rate.round() as u64)),
    }
}

/// Formats a length of time, as in `20.1 ms`, `25 min 30 s` or `3 days`.
pub(crate) fn duration(time: TimeDelta) -> String {
    const MINUTE: i64 = 60;
    const HOUR: i64 = 60 * MINUTE;
    const DAY: i64 = 24 * HOUR;

    let secs = time.as_secs().round() as i64;
    if time == TimeDelta::ZERO {
        "0 ms".to_owned()
    } else if time < TimeDelta::ZERO {
        format!("-{}", duration(time.abs()))
    } else if secs < 2 * MINUTE {
        three_figures(time.0 as f64, &["ns", "µs", "ms", "s"])
    } else if secs < HOUR {
        format!("{} min {} s", secs / MINUTE, secs % MINUTE)
    } else if secs < 2 * DAY {
        format!("{} h {} min", secs / HOUR, secs % HOUR / MINUTE)
    } else {
        format!("{} days", count((secs / DAY) as u64))
    }
}

/// Formats a whole number with commas between its thousands, as in `1,002,003`.
pub(crate) fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Formats a number with a noun in the singular or plural, as in `1 frame` or `2 retries`.
pub(crate) fn counted(number: u64, noun: &str) -> String {
    if number == 1 {
        return format!("1 {noun}");
    }
    format!("{} {}", count(number), plural(noun))
}

/// The plural of a regular noun, such as "frames", "retries" or "keys".
pub(crate) fn plural(noun: &str) -> String {
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| noun.ends_with(end)) => format!("{noun}es"),
        _ => format!("{noun}s"),
    }
}

/// Joins `items` with commas and a `conjunction`, as in `a, b and c`.
pub(crate) fn listed(items: &[String], conjunction: &str) -> String {
    match items {
        [] | [_] => items.concat(),
        [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
    }
}

/// Formats a fraction of 1 as a percentage. Only zero itself is shown as `0%`.
pub(crate) fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        value @ ..9.95 => format!("{value:.1}%"),
        value => format!("{value:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_become_escapes() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é"), "a\\x1b[2J\\r\\n\\u{9b}\\u{202e}é");
    }

    #[test]
    fn the_quick_writers_agree_with_the_standard_ones() {
        for number in [0, 9, 0xab, 0x1_0000, u64::MAX] {
            let address = IpAddr::from((number as u32).to_be_bytes());
            let mut text = String::new();
            write_hex(&mut text, number, 4).unwrap();
            write_ip(&mut text, address).unwrap();
            assert_eq!(text, format!("{number:04x}{address}"));
        }
    }

    #[test]
    fn only_a_y_after_a_consonant_changes_in_the_plural() {
        assert_eq!(["frame", "retry", "key"].map(plural), ["frames", "retries", "keys"]);
    }

    #[test]
    fn shortening_counts_cells() {
        assert_eq!(shorten("日本語です", 6), "日本…");
        assert_eq!(shorten("abc", 3), "abc");
        assert_eq!(shorten("abc", 0), "");
    }

    #[test]
    fn units_keep_three_figures() {
        assert_eq!([bytes(999), bytes(1448), bytes(999_600)], ["999 B", "1.45 kB", "1.00 MB"]);
        assert_eq!(
            [duration(TimeDelta::micros(20_140)), duration(TimeDelta::secs(1530))],
            ["20.1 ms", "25 min 30 s"]
        );
        assert_eq!([count(1_002_003), counted(2, "retry")], ["1,002,003", "2 retries"]);
        assert_eq!([percent(0.0001), percent(0.018), percent(0.5)], ["<0.1%", "1.8%", "50%"]);
    }
}
