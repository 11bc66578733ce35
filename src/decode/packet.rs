//! What decoding a frame gives.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::icmp::Icmp;
use super::ip::Ip;
use super::tcp::Tcp;
use super::udp::Udp;

/// Room for two tunnels with VLAN tags, and an ICMP error inside them.
pub const MAX_LAYERS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proto {
    Ethernet,
    Vlan,
    /// The provider's outer tag (802.1ad).
    ServiceVlan,
    Llc,
    Sll,
    Sll2,
    Null,
    Ppp,
    Pppoe,
    PppoeDiscovery,
    CiscoHdlc,
    Radiotap,
    Ppi,
    Wlan,
    Mpls,
    Gre,
    Erspan,
    Vxlan,
    Geneve,
    Arp,
    Ipv4,
    Ipv6,
    HopByHop,
    Routing,
    Fragment,
    DestinationOptions,
    Ah,
    Icmp,
    Icmpv6,
    Tcp,
    Udp,
}

/// What a header says comes after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Next {
    Layer(Proto),
    /// The data that the last layer carries.
    Payload,
    /// A piece of a datagram, which means nothing until the rest is found.
    Fragment,
    Encrypted,
    Nothing,
    /// The rest are protocols that wirelab does not decode, by the number that names them.
    Link(u16),
    EtherType(u16),
    Sap(u8),
    PppProtocol(u16),
    IpProtocol(u8),
}

/// Why the last layer is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The capture kept too little of the frame.
    Truncated,
    /// The sender broke the protocol's rules.
    Malformed(&'static str),
    /// More than [`MAX_LAYERS`] headers.
    TooDeep,
}

/// Where a layer lies in its packet: `start <= header_end <= end`. Any of them may be past the captured bytes.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub proto: Proto,
    pub start: u32,
    pub header_end: u32,
    pub end: u32,
    /// Part of the packet that an ICMP error quotes, and so not traffic of its own.
    pub quoted: bool,
}

impl Layer {
    pub fn header(&self) -> Range<usize> {
        self.start as usize..self.header_end as usize
    }

    pub fn payload(&self) -> Range<usize> {
        self.header_end as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Transport<'a> {
    Tcp(Tcp<'a>),
    Udp(Udp<'a>),
    Icmp(Icmp),
}

/// Whether to believe a file or a radio header which says that a frame ends in a checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FrameChecksum {
    AsClaimed,
    /// An IP packet runs into the place where it would be.
    Contradicted,
    Absent,
}

#[derive(Clone, Debug)]
pub struct Packet<'a> {
    pub data: &'a [u8],
    pub wire_len: usize,
    /// Outermost first.
    pub layers: ArrayVec<Layer, MAX_LAYERS>,
    /// What follows the last layer.
    pub next: Next,
    pub fault: Option<Fault>,
    /// The innermost IP header and what it carries, leaving out tunnels and quotations.
    pub ip: Option<Ip>,
    pub transport: Option<Transport<'a>>,
    /// The header of the packet that an ICMP error is about.
    pub quoted_ip: Option<Ip>,
    /// An 802.11 header says that the frame is being sent again.
    pub is_link_retry: bool,
    pub(super) quoting: bool,
    pub(super) checksum: FrameChecksum,
}

impl<'a> Packet<'a> {
    pub(super) fn new(data: &'a [u8], wire_len: usize) -> Self {
        Packet {
            data,
            wire_len,
            layers: ArrayVec::new(),
            next: Next::Nothing,
            fault: None,
            ip: None,
            transport: None,
            quoted_ip: None,
            is_link_retry: false,
            quoting: false,
            checksum: FrameChecksum::AsClaimed,
        }
    }

    /// The captured part of `range`.
    pub fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        self.data.get(range.start..range.end.min(self.data.len())).unwrap_or_default()
    }

    /// Where the last layer's payload lies.
    pub fn payload(&self) -> Range<usize> {
        self.layers.last().map_or(0..self.wire_len, Layer::payload)
    }

    pub fn find(&self, proto: Proto) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.proto == proto)
    }

    /// The captured bytes that `ip` carries, after any extension headers.
    pub fn ip_payload(&self, ip: &Ip) -> &'a [u8] {
        let start = ip.payload_start as usize;
        self.bytes(start..start + ip.payload_len as usize)
    }

    /// Gives how much of an IP packet that starts at `start` and states `stated_len` lies within `room`.
    pub(super) fn fit_ip(&mut self, start: usize, stated_len: usize, room: usize) -> usize {
        let needs_checksums_place = stated_len > room && start + stated_len <= self.wire_len;
        if needs_checksums_place && !self.quoting && self.checksum == FrameChecksum::AsClaimed {
            self.checksum = FrameChecksum::Contradicted;
        }
        stated_len.min(room)
    }

    pub(super) fn current_ip(&mut self) -> &mut Option<Ip> {
        if self.quoting { &mut self.quoted_ip } else { &mut self.ip }
    }

    pub(super) fn set_transport(&mut self, transport: Transport<'a>) {
        if !self.quoting {
            self.transport = Some(transport);
        }
    }
}
