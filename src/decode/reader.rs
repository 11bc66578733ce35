//! Big-endian reads that give `None` past the end of the bytes.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

pub fn array<const LEN: usize>(bytes: &[u8], at: usize) -> Option<[u8; LEN]> {
    bytes.get(at..)?.first_chunk().copied()
}

pub fn be16(bytes: &[u8], at: usize) -> Option<u16> {
    array(bytes, at).map(u16::from_be_bytes)
}

pub fn be32(bytes: &[u8], at: usize) -> Option<u32> {
    array(bytes, at).map(u32::from_be_bytes)
}

pub fn ipv4(bytes: &[u8], at: usize) -> Option<Ipv4Addr> {
    array::<4>(bytes, at).map(Ipv4Addr::from)
}

pub fn ipv6(bytes: &[u8], at: usize) -> Option<Ipv6Addr> {
    array::<16>(bytes, at).map(Ipv6Addr::from)
}

/// The last eight of `bytes` as a number.
pub fn uint(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// A cursor over part of a message that remembers where it is in the whole, so that what it reads can be
/// pointed at.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    whole: &'a [u8],
    at: usize,
    end: usize,
}

impl<'a> Reader<'a> {
    pub fn new(whole: &'a [u8]) -> Self {
        Reader { whole, at: 0, end: whole.len() }
    }

    pub fn within(whole: &'a [u8], range: Range<usize>) -> Self {
        let end = range.end.min(whole.len());
        Reader { whole, at: range.start.min(end), end }
    }

    pub fn whole(&self) -> &'a [u8] {
        self.whole
    }

    /// Where the unread bytes lie in the whole.
    pub fn range(&self) -> Range<usize> {
        self.at..self.end
    }

    pub fn at(&self) -> usize {
        self.at
    }

    pub fn bytes(&self) -> &'a [u8] {
        &self.whole[self.range()]
    }

    pub fn is_empty(&self) -> bool {
        self.at == self.end
    }

    pub fn take(&mut self, len: usize) -> Option<Reader<'a>> {
        (len <= self.end - self.at).then(|| self.take_up_to(len))
    }

    pub fn take_up_to(&mut self, len: usize) -> Reader<'a> {
        let part = Reader { end: self.at + len.min(self.end - self.at), ..*self };
        self.at = part.end;
        part
    }

    pub fn uint(&mut self, width: usize) -> Option<u64> {
        self.take(width).map(|part| uint(part.bytes()))
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.uint(1).map(|value| value as u8)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.uint(2).map(|value| value as u16)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.uint(4).map(|value| value as u32)
    }

    /// Bytes that follow their own length, itself `width` bytes wide.
    pub fn sized(&mut self, width: usize) -> Option<Reader<'a>> {
        let len = self.uint(width)?;
        self.take(len as usize)
    }

    /// Like [`Reader::sized`], but keeps what there is of a list that was cut short.
    pub fn sized_or_cut(&mut self, width: usize) -> Option<Reader<'a>> {
        let len = self.uint(width)?;
        Some(self.take_up_to(len as usize))
    }
}
