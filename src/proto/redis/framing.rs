//! RESP's encoding of values, and where a message ends.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::flow::stream::Chunk;

/// How much of a line is kept while it is read, which is more than a line with a length needs.
const KEPT_LINE_BYTES: usize = 16;

// The first byte of a value gives its type. RESP 2 has only the first five.
pub(super) const SIMPLE_STRING: u8 = b'+';
pub(super) const SIMPLE_ERROR: u8 = b'-';
pub(super) const INTEGER: u8 = b':';
const BULK_STRING: u8 = b'$';
pub(super) const ARRAY: u8 = b'*';
const NULL: u8 = b'_';
const BOOLEAN: u8 = b'#';
const DOUBLE: u8 = b',';
const BIG_NUMBER: u8 = b'(';
pub(super) const BULK_ERROR: u8 = b'!';
const VERBATIM_STRING: u8 = b'=';
const MAP: u8 = b'%';
const SET: u8 = b'~';
pub(super) const PUSH: u8 = b'>';
const ATTRIBUTE: u8 = b'|';

/// What follows the line that a value starts with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Follows {
    /// The line is the whole value.
    Nothing,
    /// This many bytes, and a line ending.
    Bytes(u64),
    /// This many other values.
    Values(u64),
}

/// Reads the first line of a value, without its ending. Gives the name of its type, and what follows it.
pub(super) fn parse_line(line: &[u8]) -> Option<(&'static str, Follows)> {
    let (&kind, rest) = line.split_first()?;
    let count = || str::from_utf8(rest).ok()?.parse::<u32>().ok().map(u64::from);
    Some(match kind {
        BULK_STRING | ARRAY if rest == b"-1" => ("Null", Follows::Nothing),
        NULL => ("Null", Follows::Nothing),
        SIMPLE_STRING => ("Status", Follows::Nothing),
        SIMPLE_ERROR => ("Error", Follows::Nothing),
        INTEGER | BIG_NUMBER => ("Integer", Follows::Nothing),
        DOUBLE => ("Double", Follows::Nothing),
        BOOLEAN => ("Boolean", Follows::Nothing),
        BULK_STRING | VERBATIM_STRING => ("String", Follows::Bytes(count()?)),
        BULK_ERROR => ("Error", Follows::Bytes(count()?)),
        ARRAY => ("Array", Follows::Values(count()?)),
        SET => ("Set", Follows::Values(count()?)),
        PUSH => ("Push", Follows::Values(count()?)),
        MAP => ("Map", Follows::Values(2 * count()?)),
        ATTRIBUTE => ("Attribute", Follows::Values(2 * count()?)),
        _ => return None,
    })
}

/// One value in the kept part of a message. The values inside an aggregate are tokens of their own, after it.
pub(super) struct Token<'a> {
    pub kind: u8,
    pub type_name: &'static str,
    pub follows: Follows,
    /// A string's or a number's own bytes, as far as they were kept.
    pub content: &'a [u8],
    /// Where it lies in the message.
    pub range: Range<usize>,
}

/// The values in the kept part of a message, in order.
pub(super) fn tokens(message: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = message.get(start..)?;
        let line_len = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        let line = rest[..line_len].trim_ascii_end();
        let (type_name, follows) = parse_line(line)?;
        let (content, len) = match follows {
            Follows::Bytes(len) => {
                let content = &rest[line_len..];
                let content = &content[..content.len().min(len as usize)];
                (content, line_len + content.len() + "\r\n".len())
            }
            _ => (&line[1..], line_len),
        };
        let range = start..start + len;
        start = range.end;
        Some(Token { kind: line[0], type_name, follows, content, range })
    })
}

/// The values of a reply or a push, after any attributes that come before it.
pub(super) fn tokens_after_attributes(message: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut values_to_skip = 0u64;
    tokens(message).skip_while(move |token| {
        let is_skipped = values_to_skip > 0 || token.kind == ATTRIBUTE;
        if token.kind != ATTRIBUTE {
            values_to_skip = values_to_skip.saturating_sub(1);
        }
        if let Follows::Values(count) = token.follows {
            values_to_skip += count;
        }
        is_skipped
    })
}

/// Finds where one side's messages end, however they are divided into chunks.
#[derive(Clone)]
pub(super) struct Framer {
    /// How many values the message under way still needs. Nesting does not matter, so one count is enough.
    values_left: u64,
    /// How many bytes of a bulk string and its line ending have yet to come.
    bulk_left: u64,
    /// The start of the line under way.
    line: ArrayVec<u8, KEPT_LINE_BYTES>,
}

/// How far a message has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    More,
    Done,
    /// A line was not captured, or is not RESP.
    Lost,
}

impl Framer {
    /// A framer at the start of a message.
    pub(super) fn new() -> Framer {
        Framer { values_left: 1, bulk_left: 0, line: ArrayVec::new() }
    }

    /// Consumes the part of `chunk` that belongs to the message under way. A message that `is_inline` is one line of
    /// words, as people and health checks type them.
    pub(super) fn read(&mut self, chunk: &mut Chunk, is_inline: bool) -> Progress {
        loop {
            let skipped = self.bulk_left.min(chunk.wire_len());
            chunk.advance(skipped);
            self.bulk_left -= skipped;
            if self.bulk_left > 0 {
                return Progress::More;
            }
            if self.values_left == 0 {
                return Progress::Done;
            }

            let line_end = memchr::memchr(b'\n', chunk.bytes);
            let part = &chunk.bytes[..line_end.unwrap_or(chunk.bytes.len())];
            self.line.extend(part.iter().copied().take(self.line.remaining_capacity()));
            chunk.advance(part.len() as u64 + u64::from(line_end.is_some()));
            if line_end.is_none() {
                return if chunk.missing > 0 { Progress::Lost } else { Progress::More };
            }
            if is_inline {
                return Progress::Done;
            }
            let line = std::mem::take(&mut self.line);
            let Some((_, follows)) = parse_line(line.trim_ascii_end()) else { return Progress::Lost };
            // An attribute describes the next value, and does not stand in for it.
            if line[0] != ATTRIBUTE {
                self.values_left -= 1;
            }
            match follows {
                Follows::Nothing => {}
                Follows::Bytes(len) => self.bulk_left = len + "\r\n".len() as u64,
                Follows::Values(count) => self.values_left = self.values_left.saturating_add(count),
            }
        }
    }
}

/// Whether `bytes` start with the first line of a value.
pub(super) fn starts_reply(bytes: &[u8]) -> bool {
    let Some(line_end) = memchr::memchr(b'\n', bytes) else { return false };
    bytes[..line_end].strip_suffix(b"\r").is_some_and(|line| line.is_ascii() && parse_line(line).is_some())
}
