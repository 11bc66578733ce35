//! Collects what could be times in a request's query, headers and body, to hold them against the wait for its answer.
//!
//! Every API has its own name for a long poll's wait. What they share is that a poll without news gets a short answer
//! after just the time that it named. A slow answer that happens to take as long as some number in its request fools this.

use arrayvec::ArrayVec;

use super::long_poll::{WAIT_NAMES, is_one_of, parse_time, wait_in_header};
use crate::base::units::TimeDelta;

/// The most times that are kept of one request.
const MAX_TIMES: usize = 6;
/// A poll's body holds a few parameters. A longer one is an upload, and is not searched.
const LONGEST_BODY: u64 = 512;
/// A time such as "PT1M30.5S" fits in this many bytes. Most other values are passed over by their length alone.
const LONGEST_VALUE: usize = 10;
/// Small numbers are common in requests and so are answers of a few seconds, so the two would match by chance.
const SHORTEST_WAIT: TimeDelta = TimeDelta::secs(10);
/// No proxy leaves a request open for longer.
const LONGEST_WAIT: TimeDelta = TimeDelta::secs(3600);
/// A timer runs out within one part in this many of its time.
const TIMER_PRECISION: i64 = 50;
/// Names whose numbers are known to be no poll's wait. A request that asks for a delay is slow on purpose.
#[rustfmt::skip]
const OTHER_NAMES: [&str; 12] = [
    "contentlength", "keepalive", "id", "page", "limit", "offset", "size", "count", "perpage", "pagesize", "delay", "sleep",
];

/// The waits that a request names, or may name.
#[derive(Clone, Debug, Default)]
pub(crate) struct NamedTimes {
    /// A time under a name that is known to mean a wait.
    pub wait: Option<TimeDelta>,
    /// Times under any other name, in milliseconds.
    possible_ms: ArrayVec<u32, MAX_TIMES>,
}

impl NamedTimes {
    /// Reads one of the request's headers.
    #[inline]
    pub(crate) fn read_header(&mut self, name: &[u8], value: &[u8]) {
        if let Some(wait) = wait_in_header(name, value) {
            self.wait = Some(wait);
        } else {
            self.read_value(name.strip_prefix(b"X-").or(name.strip_prefix(b"x-")).unwrap_or(name), value);
        }
    }

    /// Reads a piece of the request's body, with which the body has come to `body_len` bytes.
    #[inline]
    pub(crate) fn read_body(&mut self, piece: &[u8], body_len: u64) {
        if body_len <= LONGEST_BODY {
            self.read_parameters(piece);
        }
    }

    /// Reads each `name=value` of a query or a form, and each `"name": value` of JSON.
    pub(super) fn read_parameters(&mut self, text: &[u8]) {
        let is_padding = |byte: &&u8| matches!(byte, b' ' | b'"');
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        for sign in memchr::memchr2_iter(b'=', b':', text) {
            let name_end = sign - text[..sign].iter().rev().take_while(is_padding).count();
            let name_len = text[..name_end].iter().rev().take_while(is_in_word).count();
            let value_start = sign + 1 + text[sign + 1..].iter().take_while(is_padding).count();
            let value_len = text[value_start..].iter().take_while(is_in_word).count();
            let name = &text[name_end - name_len..name_end];
            // The minutes of a time of day follow a colon too.
            if name.first().is_some_and(u8::is_ascii_alphabetic) {
                self.read_value(name, &text[value_start..value_start + value_len]);
            }
        }
    }

    fn read_value(&mut self, name: &[u8], value: &[u8]) {
        if value.len() > LONGEST_VALUE || !matches!(value.first(), Some(b'0'..=b'9' | b'P')) {
            return;
        }
        let (Ok(name), Ok(value)) = (str::from_utf8(name), str::from_utf8(value)) else { return };
        let Some(time) = parse_time(value) else { return };
        if is_one_of(name, &WAIT_NAMES) {
            self.wait = Some(time);
            return;
        }
        // A bare number may be seconds or milliseconds.
        let is_bare = value.ends_with(|letter: char| letter.is_ascii_digit());
        let time = if is_bare && time > LONGEST_WAIT { time / 1000 } else { time };
        if (SHORTEST_WAIT..=LONGEST_WAIT).contains(&time)
            && !is_one_of(name, &OTHER_NAMES)
            && !self.possible_ms.is_full()
        {
            self.possible_ms.push((time.0 / TimeDelta::millis(1).0) as u32);
        }
    }

    /// The time that the request named, if the server `held` it for just that long.
    pub(super) fn matching(&self, held: TimeDelta) -> Option<TimeDelta> {
        let mut times = self.possible_ms.iter().map(|&millis| TimeDelta::millis(millis.into()));
        times.find(|&time| (held - time).abs() <= time / TIMER_PRECISION)
    }
}
