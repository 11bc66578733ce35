//! The pcap format (draft-ietf-opsawg-pcap), with its old versions and its "modified" variant.
//!
//! pcap-parser reads the file header. Records are read here, because their length must be checked before it is
//! trusted, and old versions keep it in another place.

use pcap_parser::parse_pcap_header;

use super::{ByteOrder, Damage, InterfaceCounter, MAX_RECORD_BYTES, RecordStatus, record_too_long};
use crate::base::units::{TimeDelta, Timestamp};
use crate::capture::batch::BatchContents;
use crate::capture::frame::{PCAP_FCS_PRESENT_BIT, PCAP_FCS_WORDS_SHIFT};
use crate::capture::{FrameMeta, Interface, LinkType};

const MAGIC_MICROSECONDS: u32 = 0xa1b2_c3d4;
const MAGIC_NANOSECONDS: u32 = 0xa1b2_3c4d;
/// The "modified" format of some old Linux builds of tcpdump, whose record headers are longer.
const MAGIC_MODIFIED: u32 = 0xa1b2_cd34;
/// The major version that DG/UX's tcpdump wrote.
const DG_UX_VERSION: u16 = 543;

const FILE_HEADER_BYTES: usize = 24;
const RECORD_HEADER_BYTES: usize = 16;
const MODIFIED_RECORD_HEADER_BYTES: usize = 24;
/// Records may exceed the snap length that a careless writer states, but not this: Linux's largest offloaded frame is
/// half of it. pcap has no other check by which to notice damage.
const PLAUSIBLE_RECORD_BYTES: usize = 1024 * 1024;
/// Two record headers of nothing but zeros, as a file system leaves after a crash.
const ZEROED_RECORDS: [u8; 2 * RECORD_HEADER_BYTES] = [0; _];

/// The magic number that `bytes` start with, and the byte order that it shows.
fn read_magic(bytes: &[u8]) -> Option<(u32, ByteOrder)> {
    for order in [ByteOrder::Little, ByteOrder::Big] {
        let [magic] = order.words(bytes)?;
        if [MAGIC_MICROSECONDS, MAGIC_NANOSECONDS, MAGIC_MODIFIED].contains(&magic) {
            return Some((magic, order));
        }
    }
    None
}

/// Whether `bytes` start as a pcap file does.
pub(super) fn has_magic(bytes: &[u8]) -> bool {
    read_magic(bytes).is_some()
}

/// The order of the two lengths in a record header.
#[derive(Clone, Copy)]
enum LengthOrder {
    CapturedFirst,
    WireFirst,
    /// Version 2.3 changed the order, and files of that version have either.
    Either,
}

impl LengthOrder {
    fn of_version(major: u16, minor: u16) -> Result<LengthOrder, Damage> {
        match (major, minor) {
            (2, ..3) | (DG_UX_VERSION, 0) => Ok(LengthOrder::WireFirst),
            (2, 3) => Ok(LengthOrder::Either),
            (2, _) => Ok(LengthOrder::CapturedFirst),
            _ => Err(format!("pcap version {major}.{minor} is unknown")),
        }
    }
}

/// What the file header says about the records that follow it.
struct RecordFormat {
    order: ByteOrder,
    /// The unit of a record's fraction of a second.
    tick: TimeDelta,
    length_order: LengthOrder,
    header_bytes: usize,
    max_captured_len: usize,
    /// The metadata that all frames share.
    meta: FrameMeta,
}

#[derive(Default)]
pub(in crate::capture) struct PcapParser {
    /// `None` until the file header has been read.
    format: Option<RecordFormat>,
    interfaces: InterfaceCounter,
}

impl PcapParser {
    /// Parses the record or file header at the start of `bytes`, which lie `offset` bytes into the batch's buffer.
    #[inline]
    pub(super) fn parse_record(
        &mut self,
        bytes: &[u8],
        offset: usize,
        contents: &mut BatchContents,
    ) -> Result<RecordStatus, Damage> {
        let Some(format) = &self.format else { return self.parse_file_header(bytes, contents) };
        let Some([seconds, ticks, first_len, second_len]) = format.order.words(bytes) else {
            return Ok(RecordStatus::Incomplete(format.header_bytes));
        };
        if first_len == 0 && second_len == 0 {
            // Files joined by `cat` have a file header here, whose two unused words lie where the lengths would.
            if has_magic(bytes) {
                return self.parse_file_header(bytes, contents);
            }
            if bytes.starts_with(&ZEROED_RECORDS) {
                return Err("zeros stand in place of records, as after a crash".to_owned());
            }
        }
        let (captured_len, wire_len) = match format.length_order {
            LengthOrder::CapturedFirst => (first_len, second_len),
            LengthOrder::WireFirst => (second_len, first_len),
            LengthOrder::Either => (first_len.min(second_len), first_len.max(second_len)),
        };
        let captured_len = captured_len as usize;
        if captured_len > format.max_captured_len {
            return Err(record_too_long(captured_len, format.max_captured_len));
        }
        let record_len = format.header_bytes + captured_len;
        if bytes.len() < record_len {
            return Ok(RecordStatus::Incomplete(record_len));
        }
        let time = Timestamp(0) + TimeDelta::secs(seconds.into()) + format.tick * ticks.into();
        let meta = FrameMeta { time: Some(time), wire_len, ..format.meta };
        contents.add_frame(meta, offset + format.header_bytes, captured_len);
        Ok(RecordStatus::Parsed(record_len))
    }

    #[cold]
    fn parse_file_header(
        &mut self,
        bytes: &[u8],
        contents: &mut BatchContents,
    ) -> Result<RecordStatus, Damage> {
        let incomplete = Ok(RecordStatus::Incomplete(FILE_HEADER_BYTES));
        let Some(mut header) = bytes.first_chunk::<FILE_HEADER_BYTES>().copied() else { return incomplete };
        let Some((magic, order)) = read_magic(bytes) else { return incomplete };
        if order == ByteOrder::Big {
            // pcap-parser knows the modified format's magic number only in little-endian order.
            header[..4].copy_from_slice(&MAGIC_MICROSECONDS.to_be_bytes());
        }
        let (_, header) = parse_pcap_header(&header).map_err(|_| "the file header is malformed")?;
        let length_order = LengthOrder::of_version(header.version_major, header.version_minor)?;
        let link_field = header.network.0 as u32;
        let link = LinkType::normalised(link_field as u16);
        let interface = match &self.format {
            // Files joined by `cat` count as one interface for as long as their link type stays the same.
            Some(earlier) if earlier.meta.link == link => earlier.meta.interface,
            _ => {
                let snap_len = (header.snaplen > 0).then_some(header.snaplen);
                self.interfaces.add(Interface { name: None, link, snap_len }, contents)?
            }
        };
        self.format = Some(RecordFormat {
            order,
            tick: if magic == MAGIC_NANOSECONDS { TimeDelta(1) } else { TimeDelta::micros(1) },
            length_order,
            header_bytes: if magic == MAGIC_MODIFIED {
                MODIFIED_RECORD_HEADER_BYTES
            } else {
                RECORD_HEADER_BYTES
            },
            max_captured_len: (header.snaplen as usize).clamp(PLAUSIBLE_RECORD_BYTES, MAX_RECORD_BYTES),
            meta: FrameMeta {
                time: None,
                wire_len: 0,
                link,
                interface,
                fcs_len: fcs_len(link_field),
                flags: 0,
            },
        });
        Ok(RecordStatus::Parsed(FILE_HEADER_BYTES))
    }
}

/// The bytes of frame check sequence that end each frame, as the bits above the header's link type state them.
fn fcs_len(link_field: u32) -> u8 {
    if link_field & PCAP_FCS_PRESENT_BIT == 0 {
        return 0;
    }
    let words = (link_field >> PCAP_FCS_WORDS_SHIFT) as u8;
    words * 2
}
