//! Header compression (RFC 9204), for a reader that may have missed some of it.
//!
//! A sender fills its dynamic table through a stream of its own, and numbers the entries from the first. So an entry
//! that was missed or dropped makes a header unknown, never wrong.

use std::collections::VecDeque;
use std::sync::Arc;

use super::static_table::STATIC_TABLE;
use crate::base::limits::HEADER_BLOCK_BYTES;
use crate::decode::reader::Reader;
use crate::proto::multiplex::headers::{
    ENTRY_OVERHEAD, HeaderList, StringLiteral, TableEntry, read_integer, read_string,
};

/// What a block's first bytes say of the entries that it refers to (RFC 9204 section 4.5.1).
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockPrefix {
    /// How many entries must have been added before the block can be decoded.
    pub required_inserts: u64,
    /// The number from which its references count. `None` if that cannot be worked out.
    base: Option<u64>,
    len: usize,
}

/// Where a new entry gets its name.
enum NameSource<'a> {
    Static(usize),
    /// The entry this many places before the newest.
    Dynamic(usize),
    Literal(StringLiteral<'a>),
}

/// One instruction of an encoder stream (RFC 9204 section 4.3).
enum Instruction<'a> {
    SetCapacity(usize),
    Insert {
        name: NameSource<'a>,
        value: StringLiteral<'a>,
    },
    /// Adds again the entry this many places before the newest.
    Duplicate(usize),
}

impl<'a> Instruction<'a> {
    /// `None` until all of it has come.
    fn read(stream: &mut Reader<'a>) -> Option<Instruction<'a>> {
        let name = match stream.bytes().first()? {
            0xc0.. => NameSource::Static(read_integer(stream, 6)?),
            0x80.. => NameSource::Dynamic(read_integer(stream, 6)?),
            0x40.. => NameSource::Literal(StringLiteral::read(stream, 5)?),
            0x20.. => return read_integer(stream, 5).map(Instruction::SetCapacity),
            _ => return read_integer(stream, 5).map(Instruction::Duplicate),
        };
        Some(Instruction::Insert { name, value: StringLiteral::read(stream, 7)? })
    }
}

/// The name and value at `index` in the static table. Both are empty if there is no such entry.
fn static_entry(index: usize) -> (&'static [u8], &'static [u8]) {
    let (name, value) = STATIC_TABLE.get(index).copied().unwrap_or_default();
    (name.as_bytes(), value.as_bytes())
}

/// One sender's dynamic table.
#[derive(Clone, Default)]
pub(super) struct DynamicTable {
    /// Newest first.
    entries: VecDeque<TableEntry>,
    /// How many entries have been added.
    inserts: u64,
    /// The sum of the entries' sizes.
    size: usize,
    capacity: usize,
    /// The greatest capacity that the receiver allows, once its settings have been seen.
    pub max_capacity: Option<u64>,
    /// The most entries that any block has required. The sender has added at least that many.
    most_required: u64,
    /// The start of an instruction whose rest has yet to come.
    partial_instruction: Vec<u8>,
    /// Some of the encoder stream was missed, so no later entry will be known.
    has_stopped: bool,
}

impl DynamicTable {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.size + self.partial_instruction.len()
    }

    /// Stops following the encoder stream. The entries so far stay right.
    pub(super) fn stop(&mut self) {
        self.has_stopped = true;
        self.partial_instruction = Vec::new();
    }

    /// Whether this many entries have been added.
    pub(super) fn has(&self, inserts: u64) -> bool {
        inserts <= self.inserts
    }

    /// Whether a block that needs this many entries must wait for more of the encoder stream.
    pub(super) fn must_wait_for(&self, required_inserts: u64) -> bool {
        !self.has(required_inserts) && !self.has_stopped
    }

    /// Reads the next bytes of the encoder stream, and calls `on_entry` with each entry that they add.
    pub(super) fn on_instructions(&mut self, bytes: &[u8], mut on_entry: impl FnMut(&TableEntry)) {
        if self.has_stopped {
            return;
        }
        let mut unread = std::mem::take(&mut self.partial_instruction);
        unread.extend_from_slice(bytes);
        let mut stream = Reader::new(&unread);
        let mut read_len = 0;
        while let Some(instruction) = Instruction::read(&mut stream) {
            read_len = stream.position();
            if let Some(entry) = self.apply(instruction) {
                on_entry(&entry);
                self.size += entry.size();
                self.inserts += 1;
                self.entries.push_front(entry);
            }
            self.evict();
        }
        unread.drain(..read_len);
        self.partial_instruction = unread;
        if self.partial_instruction.len() > HEADER_BLOCK_BYTES {
            self.stop();
        }
    }

    /// Gives the entry that an instruction adds, if it adds one. What cannot be decoded still takes its number.
    fn apply(&mut self, instruction: Instruction) -> Option<TableEntry> {
        let unknown = || TableEntry { name: Arc::default(), value: Arc::default() };
        match instruction {
            Instruction::SetCapacity(capacity) => {
                self.capacity = capacity.min(HEADER_BLOCK_BYTES);
                None
            }
            Instruction::Duplicate(age) => Some(self.entries.get(age).cloned().unwrap_or_else(unknown)),
            Instruction::Insert { name, value } => {
                let name = match name {
                    NameSource::Static(index) => Some(static_entry(index).0.into()),
                    NameSource::Dynamic(age) => self.entries.get(age).map(|entry| entry.name.clone()),
                    NameSource::Literal(name) => name.decode().map(Arc::from),
                };
                match (name, value.decode()) {
                    (Some(name), Some(value)) => Some(TableEntry { name, value: value.into() }),
                    _ => Some(unknown()),
                }
            }
        }
    }

    /// Drops the oldest entries until the table fits its capacity (RFC 9204 section 3.2.2).
    fn evict(&mut self) {
        // The capacity starts at 0, yet some encoders take the receiver's greatest without saying so.
        let capacity = if self.capacity > 0 { self.capacity } else { HEADER_BLOCK_BYTES };
        while self.size > capacity
            && let Some(oldest) = self.entries.pop_back()
        {
            self.size -= oldest.size();
        }
    }

    /// Undoes the wrapping of a block's count of required entries (RFC 9204 section 4.5.1.1).
    fn unwrap_required_inserts(&self, encoded: u64) -> Option<u64> {
        let Some(wrapped) = encoded.checked_sub(1) else { return Some(0) };
        let known_inserts = self.inserts.max(self.most_required);
        let Some(max_capacity) = self.max_capacity else {
            // With 0-RTT the settings are those of an earlier connection. The count cannot have wrapped so soon.
            let least_max_entries = (self.capacity / ENTRY_OVERHEAD) as u64;
            return (self.inserts == 0 || known_inserts < least_max_entries).then_some(wrapped);
        };
        let max_entries = max_capacity / ENTRY_OVERHEAD as u64;
        let full_range = 2 * max_entries;
        if wrapped >= full_range {
            return None;
        }
        let max_value = known_inserts.checked_add(max_entries)?;
        let candidate = (max_value / full_range * full_range).checked_add(wrapped)?;
        if candidate > max_value { candidate.checked_sub(full_range) } else { Some(candidate) }
    }

    /// Reads the start of a block, which must be done as soon as the block has come. `None` if it is cut.
    pub(super) fn read_prefix(&mut self, block: &[u8]) -> Option<BlockPrefix> {
        let mut block = Reader::new(block);
        let required = self.unwrap_required_inserts(read_integer(&mut block, 8)? as u64);
        let is_base_below = *block.bytes().first()? & 0x80 != 0;
        let delta = read_integer(&mut block, 7)? as u64;
        let base = match required {
            Some(0) | None => None,
            Some(required) if is_base_below => required.checked_sub(delta + 1),
            Some(required) => required.checked_add(delta),
        };
        let required_inserts = required.unwrap_or(0);
        self.most_required = self.most_required.max(required_inserts);
        Some(BlockPrefix { required_inserts, base, len: block.position() })
    }

    /// The name and value of the entry with this number. Both are empty if it is unknown.
    fn numbered(&self, number: Option<u64>) -> (&[u8], &[u8]) {
        let age = number.and_then(|number| self.inserts.checked_sub(number)?.checked_sub(1));
        match age.and_then(|age| self.entries.get(age as usize)) {
            Some(entry) => (&entry.name, &entry.value),
            None => (&[], &[]),
        }
    }

    /// The headers of a block, and their text. A block that is cut or wrong gives the headers before the fault.
    pub(super) fn decode(&self, block: &[u8], prefix: Option<BlockPrefix>) -> (HeaderList, Vec<u8>) {
        let mut list = HeaderList::default();
        let mut text = Vec::new();
        let Some(BlockPrefix { base, len, .. }) = prefix else {
            list.unknown += 1;
            return (list, text);
        };
        let mut lines = Reader::within(block, len..block.len());
        while !lines.is_empty() {
            if self.decode_line(&mut lines, base, &mut list, &mut text).is_none() {
                list.unknown += 1;
                break;
            }
        }
        (list, text)
    }

    /// Decodes one header, whose form its top bits give (RFC 9204 section 4.5). `None` if it is cut or wrong.
    fn decode_line(
        &self,
        line: &mut Reader,
        base: Option<u64>,
        list: &mut HeaderList,
        text: &mut Vec<u8>,
    ) -> Option<()> {
        let first = *line.bytes().first()?;
        // The bit above such an index says that it is one of the static table.
        let before_base = |line: &mut Reader, prefix_bits: u32| {
            let index = read_integer(line, prefix_bits)?;
            if first & (1 << prefix_bits) != 0 {
                return Some(static_entry(index));
            }
            Some(self.numbered(base.and_then(|base| base.checked_sub(index as u64 + 1))))
        };
        let after_base = |line: &mut Reader, prefix_bits: u32| {
            let index = read_integer(line, prefix_bits)?;
            Some(self.numbered(base.and_then(|base| base.checked_add(index as u64))))
        };
        match first {
            0x80.. => {
                let (name, value) = before_base(line, 6)?;
                list.push(text, name, value);
            }
            0x40.. => list.push(text, before_base(line, 4)?.0, &read_string(line, 7)?),
            0x20.. => list.push(text, &read_string(line, 3)?, &read_string(line, 7)?),
            0x10.. => {
                let (name, value) = after_base(line, 4)?;
                list.push(text, name, value);
            }
            _ => list.push(text, after_base(line, 3)?.0, &read_string(line, 7)?),
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_allowing(max_capacity: u64) -> DynamicTable {
        DynamicTable { max_capacity: Some(max_capacity), ..DynamicTable::default() }
    }

    /// The text of a block and its count of unknown headers, or `None` if it must wait.
    fn decoded(table: &mut DynamicTable, block: &[u8]) -> Option<(String, u32)> {
        let prefix = table.read_prefix(block);
        if table.must_wait_for(prefix?.required_inserts) {
            return None;
        }
        let (list, text) = table.decode(block, prefix);
        Some((String::from_utf8(text).unwrap(), list.unknown))
    }

    /// The bytes are those of RFC 9204 appendix B.
    #[test]
    fn the_examples_of_the_rfc_decode_from_single_bytes() {
        let mut table = table_allowing(220);
        let add = |table: &mut DynamicTable, instructions: &[u8]| {
            instructions.iter().for_each(|&byte| table.on_instructions(&[byte], |_| {}));
        };
        assert_eq!(decoded(&mut table, b"\0\0\x51\x0b/index.html"), Some((":path: /index.html\n".into(), 0)));

        let after_base = b"\x03\x81\x10\x11";
        assert_eq!(decoded(&mut table, after_base), None);
        add(&mut table, b"\x3f\xbd\x01\xc0\x0fwww.example.com\xc1\x0c/sample/path");
        let expected = ":authority: www.example.com\n:path: /sample/path\n";
        assert_eq!(decoded(&mut table, after_base), Some((expected.into(), 0)));

        add(&mut table, b"\x4acustom-key\x0ccustom-value\x02");
        let expected = ":authority: www.example.com\n:path: /\ncustom-key: custom-value\n";
        assert_eq!(decoded(&mut table, b"\x05\0\x80\xc1\x81"), Some((expected.into(), 0)));
        assert_eq!(table.size, 217);
        add(&mut table, b"\x81\x0dcustom-value2");
        assert_eq!((table.size, table.entries.len()), (215, 4));
    }

    /// A block that refers to the newest of `inserts` entries, in a table of at most eight.
    fn newest_of(inserts: u8) -> [u8; 3] {
        [inserts % 16 + 1, 0, 0x80]
    }

    fn add_path(table: &mut DynamicTable, number: u8) {
        table.on_instructions(&[0xc1, 1, b'0' + number], |_| {});
    }

    #[test]
    fn the_count_of_required_entries_wraps() {
        let mut table = table_allowing(256);
        table.on_instructions(b"\x3f\xe1\x01", |_| {});
        for number in 1..70 {
            assert_eq!(decoded(&mut table, &newest_of(number)), None);
            add_path(&mut table, number);
            let expected = format!(":path: {}\n", char::from(b'0' + number));
            assert_eq!(decoded(&mut table, &newest_of(number)), Some((expected, 0)));
        }
    }

    #[test]
    fn after_a_gap_older_entries_are_right_and_no_newer_one_is_taken_for_them() {
        let mut table = table_allowing(256);
        add_path(&mut table, 1);
        table.stop();
        assert_eq!(decoded(&mut table, &newest_of(1)), Some((":path: 1\n".into(), 0)));
        for number in 2..70 {
            add_path(&mut table, number);
            assert_eq!(decoded(&mut table, &newest_of(number)), Some((String::new(), 1)));
        }
    }

    #[test]
    fn a_table_stays_within_the_cap_and_copies_no_entry() {
        let mut table = table_allowing(1 << 40);
        // A capacity of 256 MiB, a path of 3,963 bytes, and many duplicates of it.
        let instructions = [&b"\x3f\xff\xff\xff\x7f\xc1\x7f\xfc\x1d"[..], &[b'a'; 3963], &[0; 1000]].concat();
        table.on_instructions(&instructions, |_| {});
        assert_eq!(table.size, HEADER_BLOCK_BYTES / 4000 * 4000);
        assert_eq!(Arc::strong_count(&table.entries[0].value), table.entries.len());
    }
}
