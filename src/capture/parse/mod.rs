//! Finds the records of pcap and pcapng in a buffer, without I/O and without copying frames.

mod pcap;
mod pcapng;

use super::batch::Contents;
use super::info::{Interface, Note};

/// The largest record or block. Wireshark's limit for a frame of most links is 262,144 bytes.
const MAX_RECORD_BYTES: usize = 16 * 1024 * 1024;
/// In one file, over all of its sections.
const MAX_INTERFACES: u32 = 65_536;

/// What is wrong with a record that cannot be read, or read past.
pub(super) type Damage = String;

enum Step {
    /// A record of this many bytes was read.
    Took(usize),
    /// The record is at least this long.
    Need(usize),
}

/// How far a buffer could be parsed.
pub(super) struct Parsed {
    pub len: usize,
    /// The bytes needed to go on with the record at `len`.
    pub next: Result<usize, Damage>,
}

pub(super) enum Parser {
    Pcap(pcap::Records),
    PcapNg(pcapng::Blocks),
}

impl Parser {
    /// The parser for a file that starts like this.
    pub fn of(start: &[u8]) -> Option<Parser> {
        match start {
            [0x0a, 0x0d, 0x0d, 0x0a, ..] => Some(Parser::PcapNg(pcapng::Blocks::default())),
            _ => pcap::has_magic(start).then(|| Parser::Pcap(pcap::Records::default())),
        }
    }

    pub fn format(&self) -> &'static str {
        match self {
            Parser::Pcap(_) => "pcap",
            Parser::PcapNg(_) => "pcapng",
        }
    }

    /// Reads every whole record. `buffer` starts where the last call left off.
    pub fn parse(&mut self, buffer: &[u8], found: &mut Contents) -> Parsed {
        let mut len = 0;
        loop {
            let step = match self {
                Parser::Pcap(records) => records.step(&buffer[len..], len, found),
                Parser::PcapNg(blocks) => blocks.step(&buffer[len..], len, found),
            };
            match step {
                Ok(Step::Took(more)) => len += more,
                Ok(Step::Need(needed)) => return Parsed { len, next: Ok(needed) },
                Err(damage) => return Parsed { len, next: Err(damage) },
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ByteOrder {
    is_big: bool,
}

impl ByteOrder {
    /// The number in up to eight bytes.
    fn number(self, bytes: &[u8]) -> u64 {
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.is_big { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }

    /// The first `N` 32-bit words, if there are that many.
    #[inline]
    fn words<const N: usize>(self, bytes: &[u8]) -> Option<[u32; N]> {
        let words: &[[u8; 4]; N] = bytes.as_chunks().0.first_chunk()?;
        Some(std::array::from_fn(|index| match self.is_big {
            true => u32::from_be_bytes(words[index]),
            false => u32::from_le_bytes(words[index]),
        }))
    }
}

/// Numbers a file's interfaces in the order that they are described.
#[derive(Default)]
struct InterfaceCount(u32);

impl InterfaceCount {
    fn add(&mut self, interface: Interface, found: &mut Contents) -> Result<u32, Damage> {
        if self.0 == MAX_INTERFACES {
            return Err(format!("it describes more than the limit of {MAX_INTERFACES} interfaces"));
        }
        found.notes.push(Note::Interface(interface));
        self.0 += 1;
        Ok(self.0 - 1)
    }
}

#[cold]
fn too_long(len: usize, limit: usize) -> Damage {
    format!("a record claims {len} bytes, and the limit is {limit}")
}
