//! The pcapng format (draft-ietf-opsawg-pcapng).
//!
//! pcap-parser reads options, and the blocks that describe a capture. Packet blocks are read here: it would allocate
//! for each one that has options, and it does not know the obsolete kind.

use pcap_parser::pcapng::{
    self as ng, Block, InterfaceDescriptionBlock, InterfaceStatisticsBlock, OptionCode, PcapNGOption,
    SecretsType, SectionHeaderBlock,
};

use super::{ByteOrder, Damage, InterfaceCounter, MAX_RECORD_BYTES, RecordStatus, record_too_long};
use crate::base::units::Timestamp;
use crate::capture::batch::BatchContents;
use crate::capture::frame::{PCAPNG_FCS_LEN_MASK, PCAPNG_FCS_LEN_SHIFT};
use crate::capture::info::InfoUpdate;
use crate::capture::{FrameMeta, Interface, LinkType};

/// The block type of a section header, which starts every file and reads the same in both byte orders.
pub(super) const MAGIC: &[u8] = b"\n\r\r\n";
const OBSOLETE_PACKET_BLOCK: u32 = 2;

/// A block's type and length come before its body.
const BODY_START: usize = 8;
/// The bytes of a block besides its body: its type, its length, and after the body its length again.
const BLOCK_FRAMING_BYTES: usize = 12;
/// Blocks, and the packet data in them, are padded to a multiple of this.
const ALIGNMENT: usize = 4;
/// Where the frame starts in the body of an enhanced or obsolete packet block.
const PACKET_DATA_START: usize = 20;
/// Where the frame starts in the body of a simple packet block.
const SIMPLE_PACKET_DATA_START: usize = 4;

const EPB_FLAGS: OptionCode = OptionCode(2);
const IF_FCSLEN: OptionCode = OptionCode(13);
/// The value of a count in a statistics block that its writer did not know.
const UNKNOWN_COUNT: u64 = u64::MAX;
/// Far above any real interface's name, and small enough that a file with many interfaces takes little memory.
const MAX_INTERFACE_NAME_BYTES: usize = 256;

/// The default value of `if_tsresol`.
const RESOLUTION_MICROSECONDS: u8 = 6;
const RESOLUTION_NANOSECONDS: u8 = 9;
/// The bit of `if_tsresol` that makes the rest a power of two, and not of ten.
const RESOLUTION_BINARY_BIT: u8 = 0x80;
const NANOS_PER_SEC: u128 = 1_000_000_000;

/// How an interface's timestamps count time.
struct TimestampFormat {
    /// `if_tsresol`: the length of a tick in seconds, as a negative power of ten or of two.
    resolution: u8,
    /// `if_tsoffset`: the seconds to add to each timestamp.
    offset_secs: i64,
}

impl TimestampFormat {
    /// Converts the two halves of a block's count of ticks. A time that is out of range becomes the nearest in range.
    #[inline]
    fn convert(&self, high: u32, low: u32) -> Timestamp {
        let ticks = u128::from(high) << 32 | u128::from(low);
        let nanos = match self.resolution {
            // Nearly every file has this, and is spared the power below.
            RESOLUTION_MICROSECONDS => ticks * 1000,
            digits @ ..=RESOLUTION_NANOSECONDS => {
                ticks * 10_u128.pow((RESOLUTION_NANOSECONDS - digits).into())
            }
            digits @ ..RESOLUTION_BINARY_BIT => {
                let ticks_per_nano = 10_u128.checked_pow((digits - RESOLUTION_NANOSECONDS).into());
                ticks_per_nano.map_or(0, |ticks_per_nano| ticks / ticks_per_nano)
            }
            binary => (ticks * NANOS_PER_SEC) >> (binary & !RESOLUTION_BINARY_BIT),
        };
        let nanos = nanos as i128 + i128::from(self.offset_secs) * NANOS_PER_SEC as i128;
        Timestamp(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

/// An interface of the current section.
struct SectionInterface {
    /// The metadata that its frames share.
    meta: FrameMeta,
    timestamps: TimestampFormat,
    snap_len: Option<u32>,
    /// The drops that its statistics blocks have reported so far.
    dropped: u64,
}

#[derive(Default)]
pub(in crate::capture) struct PcapNgParser {
    /// The byte order of the current section.
    order: ByteOrder,
    /// The interfaces of the current section, by the ids that its blocks use.
    section_interfaces: Vec<SectionInterface>,
    /// Numbers the interfaces across all sections.
    interfaces: InterfaceCounter,
}

impl PcapNgParser {
    /// Parses the block at the start of `bytes`, which lie `offset` bytes into the batch's buffer.
    #[inline]
    pub(super) fn parse_block(
        &mut self,
        bytes: &[u8],
        offset: usize,
        contents: &mut BatchContents,
    ) -> Result<RecordStatus, Damage> {
        let Some([block_type, mut stated_len, byte_order_mark]) = self.order.words(bytes) else {
            return Ok(RecordStatus::Incomplete(BLOCK_FRAMING_BYTES));
        };
        // Each section may have another byte order, which even its header's length is in.
        if block_type == ng::SHB_MAGIC && byte_order_mark != ng::BOM_MAGIC {
            if byte_order_mark.swap_bytes() != ng::BOM_MAGIC {
                return Err("a section header has no byte-order mark".to_owned());
            }
            self.order = self.order.opposite();
            stated_len = stated_len.swap_bytes();
        }
        let stated_len = stated_len as usize;
        if stated_len > MAX_RECORD_BYTES {
            return Err(record_too_long(stated_len, MAX_RECORD_BYTES));
        }
        if stated_len < BLOCK_FRAMING_BYTES {
            return Err(format!("a block claims {stated_len} bytes, too few for its own header"));
        }
        // Some early writers padded a block but left the padding out of its length.
        let padded_len = stated_len.next_multiple_of(ALIGNMENT);
        let Some(block) = bytes.get(..padded_len) else { return Ok(RecordStatus::Incomplete(padded_len)) };
        let (body, trailer) = block[BODY_START..].split_at(padded_len - BLOCK_FRAMING_BYTES);
        let trailing_len = self.order.words(trailer).map(|[len]| len as usize);
        if trailing_len != Some(stated_len) && trailing_len != Some(padded_len) {
            return Err("a block's two lengths differ".to_owned());
        }
        let body_offset = offset + BODY_START;
        match block_type {
            ng::EPB_MAGIC | OBSOLETE_PACKET_BLOCK => {
                self.parse_packet(block_type, body, body_offset, contents)?
            }
            ng::SPB_MAGIC => self.parse_simple_packet(body, body_offset, contents)?,
            ng::SHB_MAGIC | ng::IDB_MAGIC | ng::ISB_MAGIC | ng::DSB_MAGIC => {
                self.parse_metadata_block(block_type, block, contents)?;
            }
            _ => {}
        }
        Ok(RecordStatus::Parsed(padded_len))
    }

    fn interface(&self, id: u32) -> Result<&SectionInterface, Damage> {
        self.section_interfaces
            .get(id as usize)
            .ok_or_else(|| format!("a packet is from interface {id}, which is not described"))
    }

    /// Parses the body of an enhanced or obsolete packet block, which lies `offset` bytes into the batch's buffer.
    #[inline]
    fn parse_packet(
        &self,
        block_type: u32,
        body: &[u8],
        offset: usize,
        contents: &mut BatchContents,
    ) -> Result<(), Damage> {
        let [mut interface_id, time_high, time_low, captured_len, wire_len] =
            self.order.words(body).ok_or("a packet block is too short")?;
        if block_type == OBSOLETE_PACKET_BLOCK {
            // Here the id is only the first half of its word, and a count of drops is the second.
            interface_id = self.order.uint(&body[..2]) as u32;
        }
        let interface = self.interface(interface_id)?;
        let captured_len = captured_len as usize;
        if captured_len > body.len() - PACKET_DATA_START {
            return Err("a packet is longer than its block".to_owned());
        }
        let time = interface.timestamps.convert(time_high, time_low);
        let mut meta = FrameMeta { time: Some(time), wire_len, ..interface.meta };
        let options = &body[PACKET_DATA_START + captured_len.next_multiple_of(ALIGNMENT)..];
        self.parse_packet_options(options, &mut meta, &mut contents.comments);
        contents.add_frame(meta, offset + PACKET_DATA_START, captured_len);
        Ok(())
    }

    /// Reads a packet's comments and flags, up to the first malformed option.
    #[inline]
    fn parse_packet_options(&self, mut options: &[u8], meta: &mut FrameMeta, comments: &mut Vec<String>) {
        let parse_option = match self.order {
            ByteOrder::Little => ng::parse_option_le::<()>,
            ByteOrder::Big => ng::parse_option_be::<()>,
        };
        while !options.is_empty()
            && let Ok((rest, option)) = parse_option(options)
        {
            match option.code {
                OptionCode::EndOfOpt => break,
                OptionCode::Comment => comments.push(to_text(option_value(&option))),
                EPB_FLAGS => {
                    let flags = self.order.uint(option_value(&option)) as u32;
                    meta.flags = flags & !(u32::from(PCAPNG_FCS_LEN_MASK) << PCAPNG_FCS_LEN_SHIFT);
                    let fcs_len = (flags >> PCAPNG_FCS_LEN_SHIFT) as u8 & PCAPNG_FCS_LEN_MASK;
                    // Zero means that the packet does not say, so the interface's value stands.
                    if fcs_len != 0 {
                        meta.fcs_len = fcs_len;
                    }
                }
                _ => {}
            }
            options = rest;
        }
    }

    /// Parses the body of a simple packet block, which has no time and always belongs to the first interface.
    fn parse_simple_packet(
        &self,
        body: &[u8],
        offset: usize,
        contents: &mut BatchContents,
    ) -> Result<(), Damage> {
        let [wire_len] = self.order.words(body).ok_or("a packet block is too short")?;
        let interface = self.interface(0)?;
        let snapped_len = wire_len.min(interface.snap_len.unwrap_or(u32::MAX)) as usize;
        let captured_len = snapped_len.min(body.len() - SIMPLE_PACKET_DATA_START);
        let meta = FrameMeta { wire_len, ..interface.meta };
        contents.add_frame(meta, offset + SIMPLE_PACKET_DATA_START, captured_len);
        Ok(())
    }

    /// Parses a whole section header, interface description, interface statistics or decryption secrets block.
    #[cold]
    fn parse_metadata_block(
        &mut self,
        block_type: u32,
        block: &[u8],
        contents: &mut BatchContents,
    ) -> Result<(), Damage> {
        let parsed = match self.order {
            ByteOrder::Little => ng::parse_block_le(block),
            ByteOrder::Big => ng::parse_block_be(block),
        };
        match parsed.map(|(_, block)| block) {
            Ok(Block::SectionHeader(header)) => self.start_section(&header, contents)?,
            Ok(Block::InterfaceDescription(description)) => self.add_interface(&description, contents)?,
            Ok(Block::InterfaceStatistics(statistics)) => self.count_drops(&statistics, contents),
            Ok(Block::DecryptionSecrets(secrets)) if secrets.secrets_type == SecretsType::TlsKeyLog => {
                let without_padding = secrets.data.iter().take(secrets.secrets_len as usize);
                contents.updates.push(InfoUpdate::TlsSecrets(without_padding.copied().collect()));
            }
            Err(_) if block_type == ng::SHB_MAGIC => return Err("a section header is malformed".to_owned()),
            Err(_) if block_type == ng::IDB_MAGIC => return Err("an interface block is malformed".to_owned()),
            // Frames can be read without statistics or secrets.
            _ => {}
        }
        Ok(())
    }

    fn start_section(
        &mut self,
        header: &SectionHeaderBlock<'_>,
        contents: &mut BatchContents,
    ) -> Result<(), Damage> {
        if header.major_version != 1 {
            return Err(format!(
                "pcapng version {}.{} is unknown",
                header.major_version, header.minor_version
            ));
        }
        self.section_interfaces.clear();
        for option in &header.options {
            if option.code == OptionCode::Comment {
                contents.updates.push(InfoUpdate::SectionComment(to_text(option_value(option))));
            }
        }
        Ok(())
    }

    fn add_interface(
        &mut self,
        block: &InterfaceDescriptionBlock<'_>,
        contents: &mut BatchContents,
    ) -> Result<(), Damage> {
        let number = |code| self.numeric_option(&block.options, code);
        let timestamps = TimestampFormat {
            resolution: number(OptionCode::IfTsresol).map_or(RESOLUTION_MICROSECONDS, |value| value as u8),
            offset_secs: number(OptionCode::IfTsoffset).unwrap_or(0) as i64,
        };
        // The specification says bits but gives 4 as its example, so writers use either unit.
        let fcs_len = match number(IF_FCSLEN).unwrap_or(0) as u8 {
            bytes @ ..8 => bytes,
            bits => bits / 8,
        };
        let name = find_option(&block.options, OptionCode::IfName)
            .map(|name| to_text(&name[..name.len().min(MAX_INTERFACE_NAME_BYTES)]));
        let link = LinkType::normalised(block.linktype.0 as u16);
        let snap_len = (block.snaplen > 0).then_some(block.snaplen);
        let interface = self.interfaces.add(Interface { name, link, snap_len }, contents)?;
        let meta = FrameMeta { time: None, wire_len: 0, link, interface, fcs_len, flags: 0 };
        self.section_interfaces.push(SectionInterface { meta, timestamps, snap_len, dropped: 0 });
        Ok(())
    }

    /// Reports the drops in a statistics block that the interface's earlier blocks did not have.
    fn count_drops(&mut self, block: &InterfaceStatisticsBlock<'_>, contents: &mut BatchContents) {
        let mut total: Option<u64> = None;
        // dumpcap writes the kernel's drops as the interface's, so both kinds count.
        for code in [OptionCode::IsbIfDrop, OptionCode::IsbOsDrop] {
            if let Some(count) = self.numeric_option(&block.options, code)
                && count != UNKNOWN_COUNT
            {
                total = Some(total.unwrap_or(0).saturating_add(count));
            }
        }
        let Some(total) = total else { return };
        let Some(interface) = self.section_interfaces.get_mut(block.if_id as usize) else { return };
        // Each block counts from the start of the capture.
        contents.updates.push(InfoUpdate::Dropped(total.saturating_sub(interface.dropped)));
        interface.dropped = interface.dropped.max(total);
    }

    fn numeric_option(&self, options: &[PcapNGOption<'_>], code: OptionCode) -> Option<u64> {
        find_option(options, code).map(|value| self.order.uint(value))
    }
}

/// An option's value without its padding.
fn option_value<'a>(option: &'a PcapNGOption<'_>) -> &'a [u8] {
    option.as_bytes().unwrap_or_default()
}

/// The value of the first option with this code.
fn find_option<'a>(options: &'a [PcapNGOption<'_>], code: OptionCode) -> Option<&'a [u8]> {
    options.iter().find(|option| option.code == code).map(option_value)
}

/// A text option's value, with bad UTF-8 replaced and without the NULs that some writers end it with.
fn to_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}
