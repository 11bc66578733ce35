//! The only way by which bytes get from a frame into its copy.
//!
//! A copy starts empty and grows to the last field that is written. What lies between written fields is zeros. So a
//! field that no code asks for by name cannot survive.

use super::pseudonyms::Pseudonyms;
use crate::decode::layout::{ByteRange, MAC_LEN};
use crate::decode::reader::array;

/// One header, or one option of a header, on its way into the copy. Offsets count from its first byte.
///
/// Nothing is written past the bytes that were captured, so callers need not check lengths.
pub(super) struct HeaderCopy<'a> {
    /// The captured bytes.
    pub original: &'a [u8],
    /// Where it starts in the frame.
    start: usize,
    frame_copy: &'a mut Vec<u8>,
    pseudonyms: &'a mut Pseudonyms,
}

impl<'a> HeaderCopy<'a> {
    pub(super) fn new(
        original: &'a [u8],
        start: usize,
        frame_copy: &'a mut Vec<u8>,
        pseudonyms: &'a mut Pseudonyms,
    ) -> Self {
        HeaderCopy { original, start, frame_copy, pseudonyms }
    }

    /// The part that lies in `range`, such as an option.
    pub(super) fn part(&mut self, range: ByteRange) -> HeaderCopy<'_> {
        HeaderCopy::new(
            self.captured(range.clone()),
            self.start + range.start,
            self.frame_copy,
            self.pseudonyms,
        )
    }

    /// The captured part of `range` in the original.
    pub(super) fn captured(&self, range: ByteRange) -> &'a [u8] {
        self.original.get(range.start..range.end.min(self.original.len())).unwrap_or_default()
    }

    /// The first byte of `field` in the original.
    pub(super) fn byte(&self, field: ByteRange) -> Option<u8> {
        self.original.get(field.start).copied()
    }

    /// Copies `field` as it is.
    pub(super) fn keep(&mut self, field: ByteRange) {
        self.write(field.start, self.captured(field));
    }

    /// Copies all of it as it is.
    pub(super) fn keep_all(&mut self) {
        self.write(0, self.original);
    }

    /// Copies the bits of `mask` from the first byte of `field`.
    pub(super) fn keep_bits(&mut self, field: ByteRange, mask: u8) {
        if let Some(byte) = self.byte(field.clone()) {
            self.write(field.start, &[byte & mask]);
        }
    }

    /// Makes the copy reach `end`, with zeros where nothing is written.
    pub(super) fn pad_to(&mut self, end: usize) {
        let end = end.min(self.original.len());
        if end > 0 && self.frame_copy.len() < self.start + end {
            self.frame_copy.resize(self.start + end, 0);
        }
    }

    /// Puts `bytes` at `offset`, if the original has that many there.
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        if !bytes.is_empty() && end <= self.original.len() {
            self.pad_to(end);
            self.frame_copy[self.start + offset..self.start + end].copy_from_slice(bytes);
        }
    }

    pub(super) fn map_mac(&mut self, offset: usize) {
        self.map(offset, Pseudonyms::mac);
    }

    pub(super) fn map_ipv4(&mut self, offset: usize) {
        self.map(offset, Pseudonyms::ipv4);
    }

    pub(super) fn map_ipv6(&mut self, offset: usize) {
        self.map(offset, Pseudonyms::ipv6);
    }

    /// Maps a link address of `len` bytes. On an IP tunnel it is an IPv4 address. Other kinds are left as zeros.
    pub(super) fn map_link_address(&mut self, offset: usize, len: usize) {
        match len {
            MAC_LEN => self.map_mac(offset),
            4 => self.map_ipv4(offset),
            _ => {}
        }
    }

    /// Writes what `stand_in` makes of the value at `offset`. A value that the snap length cut is left out.
    pub(super) fn map<const LEN: usize>(
        &mut self,
        offset: usize,
        stand_in: impl FnOnce(&mut Pseudonyms, [u8; LEN]) -> [u8; LEN],
    ) {
        if let Some(value) = array(self.original, offset) {
            let mapped = stand_in(self.pseudonyms, value);
            self.write(offset, &mapped);
        }
    }

    /// Replaces `name`, which lies at `offset`, with its number in as many digits: "eth0" may become "0001".
    ///
    /// The analysis tells interfaces, firewall rules and Wi-Fi networks apart by their names.
    pub(super) fn number_name(&mut self, offset: usize, name: &[u8]) {
        if name.is_empty() {
            return;
        }
        let mut number = self.pseudonyms.number_of(name);
        for place in (offset..offset + name.len()).rev() {
            self.write(place, &[b'0' + (number % 10) as u8]);
            number /= 10;
        }
    }
}
