//! The head of a message: its start line and its header fields.
//!
//! Reading is lenient, and works on a head that was cut short: what a sender got wrong is still what it sent.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memrchr};

pub(super) const VERSION_PREFIX: &[u8] = b"HTTP/1.";
/// Methods that are believed even when the end of their line was not captured.
const COMMON_METHODS: [&[u8]; 9] =
    [b"GET", b"POST", b"HEAD", b"PUT", b"DELETE", b"OPTIONS", b"CONNECT", b"PATCH", b"TRACE"];
/// The longest registered method has 17 letters.
const MAX_METHOD_LEN: usize = 24;
const STATUS_DIGITS: usize = 3;
const SHORTEST_STATUS_LINE: usize = "HTTP/1.1 200".len();

/// The first line of a message. Each range is of the head's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::proto) enum StartLine {
    Request { method: Range<usize>, target: Range<usize>, version: Range<usize> },
    Response { version: Range<usize>, status: u16, code: Range<usize>, reason: Range<usize> },
}

/// One header field.
#[derive(Clone, Debug)]
pub(in crate::proto) struct Header<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// Where the whole line is in the head, with its ending.
    pub line: Range<usize>,
}

/// A head whose start line is sound.
pub(in crate::proto) struct Head<'a> {
    pub bytes: &'a [u8],
    pub start: StartLine,
    /// Where the start line ends and the header fields begin.
    pub headers_at: usize,
}

/// How many of the first bytes could be a method's name.
fn method_len(bytes: &[u8]) -> usize {
    bytes.iter().take(MAX_METHOD_LEN).take_while(|byte| matches!(byte, b'A'..=b'Z' | b'-' | b'_')).count()
}

/// Whether `bytes`, which may be only a few, can be the start of a message.
#[inline]
pub(super) fn could_start(bytes: &[u8]) -> bool {
    // "HTTP" at the start of a status line reads as a method too.
    let word_len = method_len(bytes);
    if word_len == 0 {
        return false;
    }
    match bytes.get(word_len) {
        None => true,
        Some(b'/') if bytes.len() < SHORTEST_STATUS_LINE => {
            bytes.iter().zip(VERSION_PREFIX).all(|(byte, expected)| byte == expected)
        }
        Some(b' ') if memchr(b'\n', bytes).is_none() => {
            let could_be_path = bytes.get(word_len + 1).is_none_or(|&first| first == b'/');
            could_be_path || COMMON_METHODS.contains(&&bytes[..word_len])
        }
        Some(b' ' | b'/') => Head::parse(bytes).is_some(),
        Some(_) => false,
    }
}

/// Reads "HTTP/1.1 200 OK", without its line ending.
fn parse_status_line(line: &[u8]) -> Option<StartLine> {
    let version = 0..memchr(b' ', line)?;
    let code_at = line.len() - line[version.end..].trim_ascii_start().len();
    let code = code_at..code_at + STATUS_DIGITS;
    let digits = line.get(code.clone())?;
    if !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let status = digits.iter().fold(0, |status, digit| status * 10 + u16::from(digit - b'0'));
    let reason = line.len().min(code.end + 1)..line.len();
    Some(StartLine::Response { version, status, code, reason })
}

/// Reads "GET /path HTTP/1.1", without its line ending. If the line `is_cut`, a common method is proof enough.
fn parse_request_line(line: &[u8], is_cut: bool) -> Option<StartLine> {
    let method = 0..method_len(line);
    if method.is_empty() || line.get(method.end) != Some(&b' ') {
        return None;
    }
    let target_at = method.end + 1;
    let last_word_at = memrchr(b' ', line).filter(|&space| space > method.end).map(|space| space + 1);
    let version_at = match last_word_at {
        Some(at) if line[at..].starts_with(VERSION_PREFIX) => at,
        _ if !is_cut || !COMMON_METHODS.contains(&&line[method.clone()]) => return None,
        _ => line.len(),
    };
    // The line may have been cut in the middle of its version, which is then no part of the target.
    let target_end = match last_word_at {
        Some(at) if at == version_at || VERSION_PREFIX.starts_with(&line[at..]) => at - 1,
        _ => line.len(),
    };
    Some(StartLine::Request { method, target: target_at..target_end, version: version_at..line.len() })
}

impl<'a> Head<'a> {
    /// `None` unless `bytes` start with a request line or a status line.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Head<'a>> {
        let line_end = memchr(b'\n', bytes);
        let line = bytes[..line_end.unwrap_or(bytes.len())].trim_ascii_end();
        let start = if line.starts_with(VERSION_PREFIX) {
            parse_status_line(line)?
        } else {
            parse_request_line(line, line_end.is_none())?
        };
        Some(Head { bytes, start, headers_at: line_end.map_or(bytes.len(), |end| end + 1) })
    }

    pub(crate) fn is_request(&self) -> bool {
        matches!(self.start, StartLine::Request { .. })
    }

    /// The header fields whose lines are whole. A line that continues the one before has an empty name.
    pub(crate) fn headers(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        let bytes = self.bytes;
        let mut line_start = self.headers_at;
        std::iter::from_fn(move || {
            let line = line_start..line_start + memchr(b'\n', &bytes[line_start..])? + 1;
            line_start = line.end;
            let text = bytes[line.clone()].trim_ascii_end();
            // An empty line ends the head.
            let is_continuation = text.first()?.is_ascii_whitespace();
            let (name, value) = match memchr(b':', text) {
                Some(colon) if !is_continuation => (text[..colon].trim_ascii_end(), &text[colon + 1..]),
                _ => (&[][..], text),
            };
            Some(Header { name, value: value.trim_ascii_start(), line })
        })
    }

    /// A range of the head as text.
    pub(crate) fn text(&self, range: &Range<usize>) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.bytes[range.clone()])
    }
}

impl Header<'_> {
    /// Whether it has this name, in any case.
    pub(crate) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }

    /// Its value as a number. A length may be repeated in a list (RFC 9110 section 8.6), of which the first counts.
    pub(crate) fn number(&self) -> Option<u64> {
        let first = str::from_utf8(self.value).ok()?.split(',').next()?;
        first.trim().parse().ok()
    }
}

/// How many bytes of `more` finish a head that so far is `before`, if its blank line ends within them.
pub(in crate::proto) fn head_end(before: &[u8], more: &[u8]) -> Option<usize> {
    // The byte that lies `back` places before `more[at]`, which may be in `before`.
    let byte_before = |at: usize, back: usize| match at.checked_sub(back) {
        Some(index) => Some(more[index]),
        None => before.len().checked_sub(back - at).map(|index| before[index]),
    };
    let ends_blank_line = |at: usize| match byte_before(at, 1) {
        Some(b'\n') => true,
        Some(b'\r') => byte_before(at, 2) == Some(b'\n'),
        _ => false,
    };
    memchr::memchr_iter(b'\n', more).find(|&at| ends_blank_line(at)).map(|at| at + 1)
}
