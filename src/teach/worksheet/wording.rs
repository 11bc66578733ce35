//! How questions and answers write values, times and tables.

use std::fmt::Display;

use crate::base::text::printable;
use crate::base::units::TimeDelta;
use crate::teach::answer::Answer;
use crate::teach::question::Question;
use crate::view::{Block, Cell, Heading, Prose, Table};

/// A value from a packet is cut after this many characters, which is about three lines.
const MAX_CODE_CHARS: usize = 300;
/// A student is not asked to copy more than this many characters.
const MAX_TYPED_CHARS: usize = 100;

/// Puts a value from a packet between backticks, which mark code in the text of a question or an answer.
///
/// A backtick in the value is written as an escape, so that it cannot end the code.
pub(super) fn code(value: impl Display) -> String {
    let text = printable(&value.to_string()).replace('`', "\\x60");
    if text.trim().is_empty() {
        return "(empty)".to_owned();
    }
    match text.char_indices().nth(MAX_CODE_CHARS) {
        Some((cut, _)) => format!("`{}`…", &text[..cut]),
        None => format!("`{text}`"),
    }
}

/// Joins items as in "a, b, c".
pub(super) fn comma_list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

/// A table whose columns are all aligned on the right. In its cells, backticks surround code.
pub(super) fn table<const N: usize>(
    headings: [&'static str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Block {
    let cells_of =
        |row: [String; N]| row.iter().map(|text| Cell::from(Prose::with_backticks(text))).collect();
    Block::Table(Table::new(headings.map(Heading::right), rows.into_iter().map(cells_of)))
}

/// A time in seconds with no unit, to the microsecond, as packet lists show it.
pub(super) fn secs(time: TimeDelta) -> String {
    format!("{:.6}", time.as_secs())
}

/// A time such as "48.000 ms".
pub(super) fn millis(time: TimeDelta) -> String {
    format!("{:.3} ms", time.as_millis())
}

/// The subtraction of two times, such as "0.250000 s − 0.200000 s = 50.000 ms".
pub(super) fn elapsed(from: TimeDelta, to: TimeDelta) -> String {
    format!("{} s − {} s = {}", secs(to), secs(from), millis(to - from))
}

/// Asks for the time between two frames. `None` if the capture's clock went back between them.
pub(super) fn ask_time(id: &str, text: impl AsRef<str>, from: TimeDelta, to: TimeDelta) -> Option<Question> {
    (from <= to)
        .then(|| Question::new(id, text, Answer::time(to - from)).because(format!("{}.", elapsed(from, to))))
}

/// Text from a packet as an answer. `None` if a student could not be expected to type it.
pub(super) fn typable(text: &str) -> Option<Answer> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
    let answer = Answer::text(text);
    // Punctuation alone, such as the root's name, reads as no answer at all.
    (is_plain && text.len() <= MAX_TYPED_CHARS && answer.mark(text).is_right()).then_some(answer)
}
