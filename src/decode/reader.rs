//! Reads that return `None` past the end of the bytes. They are big-endian unless their names say otherwise.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

/// The `LEN` bytes at `offset`.
pub(crate) fn array<const LEN: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LEN]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The big-endian 16-bit number at `offset`.
pub(crate) fn be16(bytes: &[u8], offset: usize) -> Option<u16> {
    array(bytes, offset).map(u16::from_be_bytes)
}

/// The big-endian 32-bit number at `offset`.
pub(crate) fn be32(bytes: &[u8], offset: usize) -> Option<u32> {
    array(bytes, offset).map(u32::from_be_bytes)
}

/// The IPv4 address at `offset`.
pub(crate) fn ipv4(bytes: &[u8], offset: usize) -> Option<Ipv4Addr> {
    array::<4>(bytes, offset).map(Ipv4Addr::from)
}

/// The IPv6 address at `offset`.
pub(crate) fn ipv6(bytes: &[u8], offset: usize) -> Option<Ipv6Addr> {
    array::<16>(bytes, offset).map(Ipv6Addr::from)
}

/// All of `bytes` as one big-endian number. Of more than eight bytes, only the last eight count.
pub(crate) fn uint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The little-endian number that `field` of `bytes` holds.
pub(crate) fn little_endian(bytes: &[u8], field: Range<usize>) -> Option<u64> {
    Some(bytes.get(field)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

/// The bytes of `field` up to its first zero byte, as C ends a string.
pub(crate) fn c_string(bytes: &[u8], field: Range<usize>) -> &[u8] {
    let field = Reader::within(bytes, field).bytes();
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// A cursor over part of a message. It knows its position in the whole message, so that the detail tree can point at
/// the bytes that it reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader<'a> {
    whole: &'a [u8],
    /// `position..end` is unread, and always lies within `whole`.
    position: usize,
    end: usize,
}

impl<'a> Reader<'a> {
    /// A reader of all of a message.
    pub(crate) fn new(whole: &'a [u8]) -> Self {
        Reader { whole, position: 0, end: whole.len() }
    }

    /// A reader of as much of `range` as the message has.
    pub(crate) fn within(whole: &'a [u8], range: Range<usize>) -> Self {
        let end = range.end.min(whole.len());
        Reader { whole, position: range.start.min(end), end }
    }

    /// The whole message, including what lies outside this reader's part.
    pub(crate) fn whole(&self) -> &'a [u8] {
        self.whole
    }

    /// Where the unread bytes lie in the whole message.
    pub(crate) fn range(&self) -> Range<usize> {
        self.position..self.end
    }

    /// The offset of the next byte in the whole message.
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// The unread bytes.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        &self.whole[self.range()]
    }

    /// Whether every byte has been read.
    pub(crate) fn is_empty(&self) -> bool {
        self.position == self.end
    }

    /// Splits off the next `len` bytes. If there are fewer, it reads nothing.
    pub(crate) fn take(&mut self, len: usize) -> Option<Reader<'a>> {
        (len <= self.unread_len()).then(|| self.take_up_to(len))
    }

    /// Splits off the next `len` bytes, or all that are left if there are fewer.
    pub(crate) fn take_up_to(&mut self, len: usize) -> Reader<'a> {
        let part = Reader { end: self.position + len.min(self.unread_len()), ..*self };
        self.position = part.end;
        part
    }

    /// Reads a number that is `width` bytes wide.
    pub(crate) fn uint(&mut self, width: usize) -> Option<u64> {
        self.take(width).map(|part| uint(part.bytes()))
    }

    pub(crate) fn u8(&mut self) -> Option<u8> {
        self.uint(1).map(|value| value as u8)
    }

    pub(crate) fn u16(&mut self) -> Option<u16> {
        self.uint(2).map(|value| value as u16)
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        self.uint(4).map(|value| value as u32)
    }

    /// Reads a length that is `width` bytes wide, and splits off that many bytes.
    pub(crate) fn length_prefixed(&mut self, width: usize) -> Option<Reader<'a>> {
        let len = self.uint(width)?;
        self.take(len as usize)
    }

    /// Reads a length that is `width` bytes wide, and splits off that many bytes or as many of them as were captured.
    pub(crate) fn length_prefixed_partial(&mut self, width: usize) -> Option<Reader<'a>> {
        let len = self.uint(width)?;
        Some(self.take_up_to(len as usize))
    }

    /// Reads a string that ends with a zero byte, and splits it off without that byte.
    pub(crate) fn nul_terminated(&mut self) -> Option<Reader<'a>> {
        let text = self.take(memchr::memchr(0, self.bytes())?);
        self.take(1);
        text
    }

    fn unread_len(&self) -> usize {
        self.end - self.position
    }
}
