//! Header compression (RFC 7541), for a reader that may have missed some of it.
//!
//! Entries are numbered from the newest. So after a gap the table is emptied, what is added later has its right
//! number, and a number past the end names a header that is unknown, never a wrong one.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::base::limits::HEADER_BLOCK_BYTES;
use crate::decode::reader::Reader;
use crate::proto::multiplex::headers::{HeaderList, TableEntry, read_integer, read_string};

/// The size of a dynamic table until its sender changes it (RFC 9113 section 6.5.2).
const INITIAL_TABLE_SIZE: usize = 4096;

/// Entries 1 to 61 (RFC 7541 appendix A).
#[rustfmt::skip]
const STATIC_TABLE: [(&str, &str); 61] = [
    (":authority", ""), (":method", "GET"), (":method", "POST"), (":path", "/"), (":path", "/index.html"),
    (":scheme", "http"), (":scheme", "https"), (":status", "200"), (":status", "204"), (":status", "206"),
    (":status", "304"), (":status", "400"), (":status", "404"), (":status", "500"), ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"), ("accept-language", ""), ("accept-ranges", ""), ("accept", ""),
    ("access-control-allow-origin", ""), ("age", ""), ("allow", ""), ("authorization", ""), ("cache-control", ""),
    ("content-disposition", ""), ("content-encoding", ""), ("content-language", ""), ("content-length", ""),
    ("content-location", ""), ("content-range", ""), ("content-type", ""), ("cookie", ""), ("date", ""), ("etag", ""),
    ("expect", ""), ("expires", ""), ("from", ""), ("host", ""), ("if-match", ""), ("if-modified-since", ""),
    ("if-none-match", ""), ("if-range", ""), ("if-unmodified-since", ""), ("last-modified", ""), ("link", ""),
    ("location", ""), ("max-forwards", ""), ("proxy-authenticate", ""), ("proxy-authorization", ""), ("range", ""),
    ("referer", ""), ("refresh", ""), ("retry-after", ""), ("server", ""), ("set-cookie", ""),
    ("strict-transport-security", ""), ("transfer-encoding", ""), ("user-agent", ""), ("vary", ""), ("via", ""),
    ("www-authenticate", ""),
];

/// One direction's dynamic table.
#[derive(Clone)]
pub(crate) struct DynamicTable {
    /// Newest first.
    entries: VecDeque<TableEntry>,
    /// The sum of the entries' sizes.
    pub size: usize,
    max_size: usize,
}

impl Default for DynamicTable {
    fn default() -> DynamicTable {
        DynamicTable { entries: VecDeque::new(), size: 0, max_size: INITIAL_TABLE_SIZE }
    }
}

impl DynamicTable {
    /// Empties the table, because a header block has gone by unread. That block may have enlarged the table too.
    pub(crate) fn forget(&mut self) {
        *self = DynamicTable { max_size: HEADER_BLOCK_BYTES, ..DynamicTable::default() };
    }

    /// The entry of this table that `index` names. Indexes count from 1, and go through the static table first.
    fn dynamic_entry(&self, index: usize) -> Option<&TableEntry> {
        self.entries.get(index.checked_sub(STATIC_TABLE.len() + 1)?)
    }

    /// The name and value at `index` in either table. Both are empty if there is no such entry.
    fn get(&self, index: usize) -> (&[u8], &[u8]) {
        if let Some((name, value)) = STATIC_TABLE.get(index.wrapping_sub(1)) {
            return (name.as_bytes(), value.as_bytes());
        }
        match self.dynamic_entry(index) {
            Some(entry) => (&entry.name, &entry.value),
            None => (&[], &[]),
        }
    }

    /// The name at `index` in either table, without copying one from this table.
    fn shared_name(&self, index: usize) -> Arc<[u8]> {
        match self.dynamic_entry(index) {
            Some(entry) => entry.name.clone(),
            None => self.get(index).0.into(),
        }
    }

    /// Drops the oldest entries until the table fits its size (RFC 7541 section 4.4).
    fn evict(&mut self) {
        while self.size > self.max_size
            && let Some(oldest) = self.entries.pop_back()
        {
            self.size -= oldest.size();
        }
    }

    /// The headers of a block, and their text. A block that is cut or wrong gives the headers before the fault.
    pub(crate) fn decode(&mut self, block: &[u8]) -> (HeaderList, Vec<u8>) {
        let mut block = Reader::new(block);
        let mut list = HeaderList::default();
        let mut text = Vec::new();
        while !block.is_empty() {
            if self.decode_one(&mut block, &mut list, &mut text).is_none() {
                list.unknown += 1;
                self.forget();
                break;
            }
        }
        (list, text)
    }

    /// Decodes one representation, whose kind its top bits give (RFC 7541 section 6). `None` if it is cut or wrong.
    fn decode_one(&mut self, block: &mut Reader, list: &mut HeaderList, text: &mut Vec<u8>) -> Option<()> {
        let first = *block.bytes().first()?;
        let is_indexed = first & 0x80 == 0x80;
        let is_added_to_table = first & 0xc0 == 0x40;
        let is_size_update = first & 0xe0 == 0x20;
        if is_indexed {
            let (name, value) = self.get(read_integer(block, 7)?);
            list.push(text, name, value);
        } else if is_size_update {
            self.max_size = read_integer(block, 5)?.min(HEADER_BLOCK_BYTES);
        } else {
            let prefix_bits = if is_added_to_table { 6 } else { 4 };
            let name = match read_integer(block, prefix_bits)? {
                0 => read_string(block, 7)?.into(),
                index => self.shared_name(index),
            };
            let entry = TableEntry { name, value: read_string(block, 7)?.into() };
            list.push(text, &entry.name, &entry.value);
            if is_added_to_table {
                self.size += entry.size();
                self.entries.push_front(entry);
            }
        }
        self.evict();
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(table: &mut DynamicTable, block: &[u8]) -> (String, u32) {
        let (list, text) = table.decode(block);
        (String::from_utf8(text).unwrap(), list.unknown)
    }

    #[test]
    fn after_a_gap_older_entries_are_unknown_and_newer_ones_right() {
        let mut table = DynamicTable::default();
        assert_eq!(decoded(&mut table, b"\x41\x03old\xbe"), (":authority: old\n:authority: old\n".into(), 0));
        table.forget();
        assert_eq!(decoded(&mut table, b"\x82\xbe"), (":method: GET\n".into(), 1));
        assert_eq!(decoded(&mut table, b"\x44\x02/b\xbe\xbf"), (":path: /b\n:path: /b\n".into(), 1));
    }

    #[test]
    fn a_table_stays_within_the_cap_and_copies_no_name() {
        let mut table = DynamicTable::default();
        // A table of 256 MiB, an entry with a name of 3,968 bytes, and many more with that name.
        let start = [&b"\x3f\xff\xff\xff\x7f\x40\x7f\x81\x1e"[..], &[b'a'; 3968], b"\0"].concat();
        table.decode(&[start, b"\x7e\0".repeat(1000)].concat());
        // With its overhead, each entry takes 4,000 bytes.
        assert_eq!(table.size, HEADER_BLOCK_BYTES / 4000 * 4000);
        assert_eq!(Arc::strong_count(&table.entries[0].name), table.entries.len());
    }

    #[test]
    fn a_large_entry_named_many_times_stays_within_the_cap() {
        let block = [&b"\x44\x7f\x81\x1e"[..], &[b'a'; 3968], &[0xbe; 10_000]].concat();
        let (list, text) = DynamicTable::default().decode(&block);
        // Each `:path` line takes 3,976 bytes, so 32 of the 10,001 headers fit in the list.
        assert_eq!((text.len(), list.unknown), (32 * 3976, 10_001 - 32));
    }
}
