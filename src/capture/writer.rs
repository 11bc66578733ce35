//! Encodes frames as pcap or pcapng, with times in nanoseconds.
//!
//! Records are buffered and written whole, so a reader of the growing file rarely meets half of one.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use byteorder_slice::LittleEndian;
use foldhash::HashMap;
use pcap_file::pcap::{PcapHeader, PcapTsResolution, RawPcapPacket};
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::interface_statistics::{InterfaceStatisticsBlock, InterfaceStatisticsOption};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use pcap_file::pcapng::blocks::section_header::{SectionHeaderBlock, SectionHeaderOption};
use pcap_file::pcapng::blocks::simple_packet::SimplePacketBlock;
use pcap_file::pcapng::blocks::unknown::UnknownBlock;
use pcap_file::pcapng::{PcapNgBlock, PcapNgState};
use pcap_file::{DataLink, Endianness};

use super::frame::{PCAP_FCS_PRESENT_BIT, PCAP_FCS_WORDS_SHIFT, PCAPNG_FCS_LEN_MASK, PCAPNG_FCS_LEN_SHIFT};
use super::{Frame, FrameMeta, Interface, LinkType};
use crate::base::units::Timestamp;

/// libpcap's largest snap length, which stands for whole frames.
pub(crate) const WHOLE_FRAMES: u32 = 262_144;
/// The type of pcapng's decryption secrets block, which pcap-file cannot write.
const SECRETS_BLOCK_TYPE: u32 = 10;
/// The type of secrets that a TLS key log is: "TLSK".
const SECRETS_TYPE_TLS: u32 = 0x544c_534b;
/// The bytes of a pcapng block besides its body: its type, and its length twice.
const BLOCK_FRAMING_BYTES: u32 = 12;
/// Records are written once this much is buffered, which makes the cost of the system call negligible.
const FLUSH_BYTES: usize = 256 * 1024;

/// The format of a capture file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub(crate) enum FileFormat {
    Pcap,
    PcapNg,
}

impl FileFormat {
    /// The format for a file of this name: pcapng, unless the extension is one of pcap's.
    pub(crate) fn of_path(path: &Path) -> FileFormat {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("pcap" | "cap" | "dmp") => FileFormat::Pcap,
            _ => FileFormat::PcapNg,
        }
    }
}

/// What a pcap file's header says of all its frames.
#[derive(Clone, Copy)]
struct PcapLink {
    link: LinkType,
    fcs_len: u8,
}

/// Writes a capture to `W`, which needs no buffer of its own. Frames may be lost unless `flush` or `finish` follows.
pub(crate) struct CaptureWriter<W: Write> {
    out: W,
    format: FileFormat,
    /// Encoded records that have not been written yet.
    pending: Vec<u8>,
    /// Where each record in `pending` ends.
    record_ends: Vec<usize>,
    /// The bytes of whole records that `out` has accepted.
    written_len: u64,
    /// The source's interfaces, for their names.
    source_interfaces: Vec<Interface>,
    /// The source's comments on the whole capture, for the section header.
    source_comments: Vec<String>,
    /// Set once a pcap file's header has been encoded.
    pcap_link: Option<PcapLink>,
    /// The id in a pcapng file for each pair of a source's interface and a link type.
    pcapng_interface_ids: HashMap<(u32, LinkType), u32>,
    pcapng_state: PcapNgState,
}

impl<W: Write> CaptureWriter<W> {
    pub(crate) fn new(out: W, format: FileFormat) -> CaptureWriter<W> {
        CaptureWriter {
            out,
            format,
            pending: Vec::new(),
            record_ends: Vec::new(),
            written_len: 0,
            source_interfaces: Vec::new(),
            source_comments: Vec::new(),
            pcap_link: None,
            pcapng_interface_ids: HashMap::default(),
            pcapng_state: PcapNgState::default(),
        }
    }

    /// Gives the source's interfaces so far, so that the file keeps their names. It is cheap to call for each batch.
    pub(crate) fn set_interfaces(&mut self, interfaces: &[Interface]) {
        let new_interfaces = interfaces.iter().skip(self.source_interfaces.len());
        self.source_interfaces.extend(new_interfaces.cloned());
    }

    /// Gives the source's comments so far. Only those given before the first frame are written, and only to pcapng.
    pub(super) fn set_comments(&mut self, comments: &[String]) {
        let new_comments = comments.iter().skip(self.source_comments.len());
        self.source_comments.extend(new_comments.cloned());
    }

    /// Writes the file header at once, for frames that will all come from `interface` and keep to its snap length.
    pub(super) fn write_header(&mut self, interface: &Interface) -> io::Result<()> {
        self.set_interfaces(std::slice::from_ref(interface));
        self.add_header(interface.link, interface.snap_len)?;
        self.flush()
    }

    /// Adds a frame, after whatever header or interface description it needs.
    pub(crate) fn write(&mut self, frame: &Frame<'_>) -> io::Result<()> {
        // Readers refuse a record that claims to hold more than was on the wire.
        let wire_len = frame.meta.wire_len.max(frame.data.len() as u32);
        let meta = FrameMeta { wire_len, ..frame.meta };
        let converted =
            if meta.link == LinkType::NFLOG { super::nflog::to_little_endian(frame.data) } else { None };
        let frame = &Frame { data: converted.as_deref().unwrap_or(frame.data), ..*frame };
        match self.format {
            FileFormat::Pcap => self.add_pcap_record(meta, frame.data)?,
            FileFormat::PcapNg => self.add_packet_block(meta, frame)?,
        }
        if self.pending.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds lines of a TLS key log. This fails for pcap, which has no place for them.
    pub(crate) fn write_tls_secrets(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.format == FileFormat::Pcap {
            return Err(unfit_for_pcap("keys"));
        }
        self.add_section_header_if_first()?;
        let mut body = [&SECRETS_TYPE_TLS.to_le_bytes(), &(lines.len() as u32).to_le_bytes(), lines].concat();
        body.resize(body.len().next_multiple_of(4), 0);
        self.add_block(UnknownBlock::new(SECRETS_BLOCK_TYPE, body.len() as u32 + BLOCK_FRAMING_BYTES, &body))
    }

    /// Records how many packets the first interface had dropped by `time`. This does nothing for pcap.
    pub(crate) fn write_drops(&mut self, time: Timestamp, dropped: u64) -> io::Result<()> {
        // Statistics refer to an interface block. pcap has none, and a pcapng file may have none yet.
        if self.pcapng_interface_ids.is_empty() {
            return Ok(());
        }
        // dumpcap puts the kernel's drops in this option, and Wireshark shows no other.
        let options = vec![InterfaceStatisticsOption::IsbIfDrop(dropped)];
        let timestamp = since_epoch(Some(time))?;
        self.add_block(InterfaceStatisticsBlock { interface_id: 0, timestamp, options })
    }

    /// Writes all pending records. If that fails, those that were not written whole are discarded.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        // `write_all` would not say how much it had written before a failure.
        let mut accepted_len = 0;
        let result = loop {
            if accepted_len == self.pending.len() {
                break self.out.flush();
            }
            match self.out.write(&self.pending[accepted_len..]) {
                Ok(0) => break Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => accepted_len += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break Err(error),
            }
        };
        let last_whole_record_end = self.record_ends.iter().copied().rfind(|&end| end <= accepted_len);
        self.written_len += last_whole_record_end.unwrap_or(0) as u64;
        self.record_ends.clear();
        self.pending.clear();
        result
    }

    /// Writes what is left and returns the output. A capture without frames still gets a header.
    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.flush_with_header()?;
        Ok(self.out)
    }

    /// Flushes, after adding a header if nothing has brought one yet.
    pub(super) fn flush_with_header(&mut self) -> io::Result<()> {
        if self.size() == 0 {
            let link = self.source_interfaces.first().map_or(LinkType::ETHERNET, |interface| interface.link);
            self.add_header(link, None)?;
        }
        self.flush()
    }

    /// The file's size in bytes, once flushed. After a failed write, it is the size up to the last whole record.
    pub(crate) fn size(&self) -> u64 {
        self.written_len + self.pending.len() as u64
    }

    pub(super) fn get_ref(&self) -> &W {
        &self.out
    }

    pub(super) fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Adds all that comes before the first frame, for a first interface with this link type and snap length.
    fn add_header(&mut self, link: LinkType, snap_len: Option<u32>) -> io::Result<()> {
        match self.format {
            FileFormat::Pcap => self.add_pcap_header(PcapLink { link, fcs_len: 0 }, snap_len)?,
            FileFormat::PcapNg => {
                self.add_interface_block(0, link, snap_len)?;
            }
        }
        Ok(())
    }

    /// Marks the end of a record that pcap-file has encoded into `pending`, or takes back one that it refused.
    fn end_record(
        &mut self,
        encoded: Result<usize, impl std::error::Error + Send + Sync + 'static>,
    ) -> io::Result<()> {
        if let Err(error) = encoded {
            let record_start = self.record_ends.last().copied().unwrap_or(0);
            self.pending.truncate(record_start);
            return Err(io::Error::other(error));
        }
        self.record_ends.push(self.pending.len());
        Ok(())
    }

    fn add_pcap_header(&mut self, pcap_link: PcapLink, snap_len: Option<u32>) -> io::Result<()> {
        self.pcap_link = Some(pcap_link);
        let mut link_field = u32::from(pcap_link.link.0);
        if pcap_link.fcs_len > 0 {
            let fcs_words = u32::from(pcap_link.fcs_len / 2);
            link_field |= PCAP_FCS_PRESENT_BIT | fcs_words << PCAP_FCS_WORDS_SHIFT;
        }
        let header = PcapHeader {
            snaplen: snap_len.unwrap_or(WHOLE_FRAMES),
            datalink: DataLink::from(link_field),
            ts_resolution: PcapTsResolution::NanoSecond,
            endianness: Endianness::Little,
            ..PcapHeader::default()
        };
        let encoded = header.write_to(&mut self.pending);
        self.end_record(encoded)
    }

    fn add_pcap_record(&mut self, meta: FrameMeta, data: &[u8]) -> io::Result<()> {
        match self.pcap_link {
            None => self.add_pcap_header(PcapLink { link: meta.link, fcs_len: meta.fcs_len }, None)?,
            Some(PcapLink { link, .. }) if link != meta.link => {
                return Err(unfit_for_pcap(&format!("two link types ({link} and {})", meta.link)));
            }
            Some(PcapLink { fcs_len, .. }) if fcs_len != meta.fcs_len => {
                return Err(unfit_for_pcap("frames both with and without a link checksum"));
            }
            Some(_) => {}
        }
        let time = since_epoch(meta.time)?;
        let record = RawPcapPacket {
            ts_sec: time.as_secs().try_into().map_err(|_| unfit_for_pcap("a time after February 2106"))?,
            ts_frac: time.subsec_nanos(),
            incl_len: data.len() as u32,
            orig_len: meta.wire_len,
            data: Cow::Borrowed(data),
        };
        let encoded = record.write_to::<_, LittleEndian>(&mut self.pending);
        self.end_record(encoded)
    }

    fn add_block<'a>(&mut self, block: impl PcapNgBlock<'a>) -> io::Result<()> {
        let block = block.into_block();
        let encoded = block.write_to::<LittleEndian, _>(&self.pcapng_state, &mut self.pending);
        self.end_record(encoded)?;
        self.pcapng_state.update_from_block(&block);
        Ok(())
    }

    fn add_section_header_if_first(&mut self) -> io::Result<()> {
        if self.size() > 0 {
            return Ok(());
        }
        let program = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"));
        let mut options = vec![SectionHeaderOption::UserApplication(program.into())];
        let comments = self.source_comments.clone();
        options.extend(comments.iter().map(|comment| SectionHeaderOption::Common(comment_option(comment))));
        self.add_block(SectionHeaderBlock { endianness: Endianness::Little, options, ..Default::default() })
    }

    /// Describes the source's interface number `source_index` in a pcapng file, and returns its id there.
    fn add_interface_block(
        &mut self,
        source_index: u32,
        link: LinkType,
        snap_len: Option<u32>,
    ) -> io::Result<u32> {
        self.add_section_header_if_first()?;
        let mut options = vec![InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO)];
        if let Some(interface) = self.source_interfaces.get(source_index as usize)
            && let Some(name) = &interface.name
        {
            options.push(InterfaceDescriptionOption::IfName(name.clone().into()));
        }
        let linktype = DataLink::from(u32::from(link.0));
        self.add_block(InterfaceDescriptionBlock { linktype, snaplen: snap_len.unwrap_or(0), options })?;
        let id = self.pcapng_interface_ids.len() as u32;
        self.pcapng_interface_ids.insert((source_index, link), id);
        Ok(id)
    }

    fn add_packet_block(&mut self, meta: FrameMeta, frame: &Frame<'_>) -> io::Result<()> {
        let interface_id = match self.pcapng_interface_ids.get(&(meta.interface, meta.link)) {
            Some(&id) => id,
            None => self.add_interface_block(meta.interface, meta.link, None)?,
        };
        let options = packet_options(frame);
        let data = Cow::Borrowed(frame.data);
        let original_len = meta.wire_len;
        // Only a simple packet block can leave out the time, but it can hold nothing besides a whole frame.
        let fits_simple_block =
            interface_id == 0 && options.is_empty() && data.len() == original_len as usize;
        if meta.time.is_none() && fits_simple_block {
            return self.add_block(SimplePacketBlock { original_len, data });
        }
        let timestamp = since_epoch(meta.time)?;
        self.add_block(EnhancedPacketBlock { interface_id, timestamp, original_len, data, options })
    }
}

/// The options of a frame's enhanced packet block: its comments, its flags and its FCS length.
fn packet_options<'a>(frame: &Frame<'a>) -> Vec<EnhancedPacketOption<'a>> {
    let mut options = Vec::new();
    for comment in frame.comments {
        options.push(EnhancedPacketOption::Common(comment_option(comment)));
    }
    let flags =
        frame.meta.flags | u32::from(frame.meta.fcs_len & PCAPNG_FCS_LEN_MASK) << PCAPNG_FCS_LEN_SHIFT;
    if flags != 0 {
        options.push(EnhancedPacketOption::Flags(flags));
    }
    options
}

fn comment_option(comment: &str) -> CommonOption<'_> {
    // Replacing a comment's bad UTF-8 can have made it longer than an option can be.
    CommonOption::Comment(comment[..comment.floor_char_boundary(u16::MAX.into())].into())
}

/// The error for something that pcapng could hold and pcap cannot.
fn unfit_for_pcap(what: &str) -> io::Error {
    io::Error::other(format!("pcap cannot hold {what}. Write a .pcapng file instead"))
}

/// The time since 1970, as both formats store it. A frame without a time gets zero.
fn since_epoch(time: Option<Timestamp>) -> io::Result<Duration> {
    let time = time.unwrap_or_default();
    let Ok(nanos) = u64::try_from(time.0) else {
        let problem = format!("a frame's time, {time}, is before 1970. Shift it with `editcap -t`");
        return Err(io::Error::other(problem));
    };
    Ok(Duration::from_nanos(nanos))
}
