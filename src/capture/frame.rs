//! One captured frame, whatever it came from.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::units::Timestamp;

/// In the link type field of a pcap header, this bit says that the top four count the 16-bit words of FCS in a frame.
pub(super) const PCAP_FCS_PRESENT_BIT: u32 = 1 << 26;
pub(super) const PCAP_FCS_WORDS_SHIFT: u32 = 28;
/// In the flags of a pcapng packet, bits 5 to 8 count the bytes of FCS.
pub(super) const PCAPNG_FCS_LEN_SHIFT: u32 = 5;
pub(super) const PCAPNG_FCS_LEN_MASK: u8 = 0xf;
/// In the flags of a pcapng packet, this bit says that the frame failed the link's CRC.
const PCAPNG_CRC_ERROR_BIT: u32 = 1 << 24;
/// In the same flags, the lowest two bits give the direction.
const PCAPNG_DIRECTION_MASK: u32 = 0b11;

/// The kind of header that a frame starts with: a `LINKTYPE_` number from tcpdump.org's registry, as files store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LinkType(pub u16);

impl LinkType {
    /// BSD loopback, with the address family in the host's byte order.
    pub(crate) const NULL: LinkType = LinkType(0);
    /// Ethernet.
    pub(crate) const ETHERNET: LinkType = LinkType(1);
    /// PPP, with or without its address and control fields.
    pub(crate) const PPP: LinkType = LinkType(9);
    /// PPP in HDLC-like framing, or Cisco HDLC.
    pub(crate) const PPP_HDLC: LinkType = LinkType(50);
    /// PPPoE without the Ethernet header.
    pub(crate) const PPP_ETHER: LinkType = LinkType(51);
    /// IPv4 or IPv6 with no link header.
    pub(crate) const RAW: LinkType = LinkType(101);
    /// Cisco HDLC.
    pub(crate) const C_HDLC: LinkType = LinkType(104);
    /// 802.11 with no radio header.
    pub(crate) const IEEE802_11: LinkType = LinkType(105);
    /// OpenBSD loopback, with the address family in network order.
    pub(crate) const LOOP: LinkType = LinkType(108);
    /// Linux cooked capture, version 1.
    pub(crate) const LINUX_SLL: LinkType = LinkType(113);
    /// 802.11 after a Prism header, or after an AVS header.
    pub(crate) const PRISM: LinkType = LinkType(119);
    /// 802.11 after a radiotap header.
    pub(crate) const RADIOTAP: LinkType = LinkType(127);
    /// A number for private use, which macOS gives to PKTAP.
    pub(crate) const USER2: LinkType = LinkType(149);
    /// 802.11 after an AVS header.
    pub(crate) const AVS: LinkType = LinkType(163);
    /// Any link after a Per-Packet Information header.
    pub(crate) const PPI: LinkType = LinkType(192);
    /// IPv4 with no link header.
    pub(crate) const IPV4: LinkType = LinkType(228);
    /// IPv6 with no link header.
    pub(crate) const IPV6: LinkType = LinkType(229);
    /// Linux's firewall log.
    pub(crate) const NFLOG: LinkType = LinkType(239);
    /// Any link after macOS's header that names the interface and the process.
    pub(crate) const PKTAP: LinkType = LinkType(258);
    /// Linux cooked capture, version 2.
    pub(crate) const LINUX_SLL2: LinkType = LinkType(276);

    /// Converts a number from a file or from libpcap, either of which may use a system's own number for raw IP.
    pub(crate) fn normalised(number: u16) -> LinkType {
        const DLT_RAW: u16 = 12;
        const DLT_RAW_ON_OPENBSD: u16 = 14;
        match number {
            DLT_RAW | DLT_RAW_ON_OPENBSD => Self::RAW,
            _ => LinkType(number),
        }
    }

    /// Whether its frames may start with a PKTAP header.
    pub(crate) fn may_be_pktap(self) -> bool {
        matches!(self, Self::PKTAP | Self::USER2)
    }

    /// The link's name, if wirelab decodes it.
    pub(crate) fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::NULL | Self::LOOP => "Loopback",
            Self::ETHERNET => "Ethernet",
            Self::PPP | Self::PPP_HDLC => "PPP",
            Self::PPP_ETHER => "PPPoE",
            Self::RAW | Self::IPV4 | Self::IPV6 => "Raw IP",
            Self::C_HDLC => "Cisco HDLC",
            Self::IEEE802_11 | Self::RADIOTAP | Self::PPI | Self::PRISM | Self::AVS => "802.11",
            Self::NFLOG => "NFLOG",
            Self::PKTAP | Self::USER2 => "PKTAP",
            Self::LINUX_SLL => "Linux cooked v1",
            Self::LINUX_SLL2 => "Linux cooked v2",
            _ => return None,
        })
    }
}

impl fmt::Display for LinkType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "link type {}", self.0),
        }
    }
}

/// What the capture recorded about a frame, besides its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FrameMeta {
    /// When it was captured. pcapng's simple packet blocks do not say.
    pub time: Option<Timestamp>,
    /// The frame's length before any snap length cut it. From a source, it is never less than the captured length.
    pub wire_len: u32,
    /// The kind of header that it starts with.
    pub link: LinkType,
    /// An index into the source's interfaces, which are numbered across sections and files.
    pub interface: u32,
    /// The bytes of frame check sequence (FCS) that end the frame, or 0 if the file states none.
    pub fcs_len: u8,
    /// pcapng's `epb_flags` without the FCS length: its direction, how it was received, and the link's errors.
    pub flags: u32,
}

impl FrameMeta {
    /// 1 if the capturing host received the frame, 2 if it sent it, and `None` if the file does not say.
    pub(crate) fn direction(&self) -> Option<u32> {
        Some(self.flags & PCAPNG_DIRECTION_MASK).filter(|&direction| direction != 0)
    }

    /// Whether the capture says that the frame arrived damaged. Its host then threw it away.
    pub(crate) fn has_crc_error(&self) -> bool {
        self.flags & PCAPNG_CRC_ERROR_BIT != 0
    }

    pub(crate) fn set_crc_error(&mut self) {
        self.flags |= PCAPNG_CRC_ERROR_BIT;
    }
}

/// One captured frame, borrowed from its batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    /// Its time, length on the wire, link type and interface.
    pub meta: FrameMeta,
    /// The captured bytes.
    pub data: &'a [u8],
    /// Its pcapng comments.
    pub comments: &'a [String],
    /// Where `data` lies in the file, when the source is a single uncompressed file that can be read again.
    pub file_offset: Option<u64>,
}

impl<'a> Frame<'a> {
    /// A whole frame from a source's only interface.
    pub(crate) fn new(time: Timestamp, link: LinkType, data: &'a [u8]) -> Self {
        let meta = FrameMeta {
            time: Some(time),
            wire_len: data.len() as u32,
            link,
            interface: 0,
            fcs_len: 0,
            flags: 0,
        };
        Frame { meta, data, comments: &[], file_offset: None }
    }
}
