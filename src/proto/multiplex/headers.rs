//! Lists of headers, and the integers, strings and table entries from which both HPACK and QPACK build them.

use std::cell::RefCell;
use std::sync::Arc;

use loona_hpack::huffman::HuffmanDecoder;
use serde::{Deserialize, Serialize};

use crate::base::limits::HEADER_LIST_BYTES;
use crate::decode::reader::Reader;

/// What an entry adds to a table's size besides its name and value (RFC 7541 section 4.1).
pub(crate) const ENTRY_OVERHEAD: usize = 32;
/// What stands between a name and its value in the text of a header list.
const SEPARATOR: &[u8] = b": ";
/// A list starts with room for this much, so that most never have to grow.
const USUAL_HEADERS: usize = 12;
const USUAL_TEXT_BYTES: usize = 384;

thread_local! {
    /// Building one takes far longer than using it.
    static HUFFMAN: RefCell<HuffmanDecoder> = RefCell::new(HuffmanDecoder::new());
}

/// The headers of one block. Their text is kept apart, with a line `name: value` for each, so that it can be shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HeaderList {
    /// The lengths of each header's name and value.
    lengths: Vec<[u32; 2]>,
    /// How many headers could not be decoded.
    pub unknown: u32,
    /// Some headers were left out because the list was too large.
    pub is_over_cap: bool,
}

/// One header, within the text of its list.
pub(crate) struct HeaderField<'a> {
    pub name: Reader<'a>,
    pub value: Reader<'a>,
}

impl HeaderList {
    /// Each header, given the list's text.
    pub(crate) fn iter<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = HeaderField<'a>> {
        let mut text = Reader::new(text);
        self.lengths.iter().map_while(move |&[name_len, value_len]| {
            let name = text.take(name_len as usize)?;
            text.take(SEPARATOR.len())?;
            let value = text.take(value_len as usize)?;
            let _line_end = text.take(1)?;
            Some(HeaderField { name, value })
        })
    }

    /// The value of the first header called `name`.
    pub(crate) fn find<'a>(&self, text: &'a [u8], name: &str) -> Option<&'a [u8]> {
        let header = self.iter(text).find(|header| header.name.bytes() == name.as_bytes())?;
        Some(header.value.bytes())
    }

    /// Adds a header to the list and its text. One with an empty name is counted as unknown.
    pub(crate) fn push(&mut self, text: &mut Vec<u8>, name: &[u8], value: &[u8]) {
        let fits = text.len() + name.len() + value.len() <= HEADER_LIST_BYTES;
        if name.is_empty() || !fits {
            self.unknown += 1;
            self.is_over_cap |= !fits;
            return;
        }
        if self.lengths.is_empty() {
            self.lengths.reserve(USUAL_HEADERS);
            text.reserve(USUAL_TEXT_BYTES);
        }
        for part in [name, SEPARATOR, value, b"\n"] {
            text.extend_from_slice(part);
        }
        self.lengths.push([name.len() as u32, value.len() as u32]);
    }

    /// How many headers the block had, decoded or not.
    pub(crate) fn count(&self) -> u64 {
        self.lengths.len() as u64 + u64::from(self.unknown)
    }
}

/// Reads an integer that starts in the low `prefix_bits` of a byte (RFC 7541 section 5.1).
pub(crate) fn read_integer(block: &mut Reader, prefix_bits: u32) -> Option<usize> {
    let prefix_mask = (1 << prefix_bits) - 1;
    let mut value = usize::from(block.u8()?) & prefix_mask;
    if value < prefix_mask {
        return Some(value);
    }
    // Each further byte adds seven bits, and its top bit says whether another follows.
    for shift in [0, 7, 14, 21, 28] {
        let byte = block.u8()?;
        value = value.saturating_add(usize::from(byte & 0x7f) << shift);
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}

/// A string as it was sent (RFC 7541 section 5.2).
pub(crate) struct StringLiteral<'a> {
    is_huffman_coded: bool,
    bytes: &'a [u8],
}

impl<'a> StringLiteral<'a> {
    /// Reads a string whose length starts in the low `prefix_bits` of a byte. The bit above says how it is coded.
    pub(crate) fn read(block: &mut Reader<'a>, prefix_bits: u32) -> Option<StringLiteral<'a>> {
        let is_huffman_coded = *block.bytes().first()? & (1 << prefix_bits) != 0;
        let len = read_integer(block, prefix_bits)?;
        Some(StringLiteral { is_huffman_coded, bytes: block.take(len)?.bytes() })
    }

    pub(crate) fn decode(&self) -> Option<Vec<u8>> {
        if self.is_huffman_coded {
            HUFFMAN.with_borrow_mut(|huffman| huffman.decode(self.bytes).ok())
        } else {
            Some(self.bytes.to_vec())
        }
    }
}

/// Reads and decodes a [`StringLiteral`].
pub(crate) fn read_string(block: &mut Reader, prefix_bits: u32) -> Option<Vec<u8>> {
    StringLiteral::read(block, prefix_bits)?.decode()
}

/// A header that a sender has added to its dynamic table.
///
/// Its parts are shared, since a byte or two can add an entry with the name or value of another, however long.
#[derive(Clone)]
pub(crate) struct TableEntry {
    /// Empty if it is unknown.
    pub name: Arc<[u8]>,
    pub value: Arc<[u8]>,
}

impl TableEntry {
    pub(crate) fn size(&self) -> usize {
        self.name.len() + self.value.len() + ENTRY_OVERHEAD
    }
}
