//! The header fields that the link logs for a frame.
//!
//! They are read with etherparse and not with `decode`, so that the truth shares no code with the analysis that it
//! is there to check.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use etherparse::{
    IpNumber, Ipv6ExtensionSlice, LaxIpPayloadSlice, LaxIpv4Slice, LaxIpv6Slice, LaxNetSlice,
    LaxSlicedPacket, TcpHeaderSlice, UdpHeaderSlice,
};
use serde::{Deserialize, Serialize};

use super::{FrameKind, LinkDirection};

const DNS_PORT: u16 = 53;
/// The offset of the byte of flags in a TCP header.
const TCP_FLAGS_OFFSET: usize = 13;

/// What a frame on the link carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LoggedProtocol {
    Tcp,
    Udp,
    /// ICMP or ICMPv6.
    Icmp,
    Arp,
    Other,
}

impl LoggedProtocol {
    /// The protocol's name in lower case.
    pub(crate) fn name(self) -> &'static str {
        match self {
            LoggedProtocol::Tcp => "tcp",
            LoggedProtocol::Udp => "udp",
            LoggedProtocol::Icmp => "icmp",
            LoggedProtocol::Arp => "arp",
            LoggedProtocol::Other => "other",
        }
    }
}

/// The header fields of one frame on the link. An address, port or TCP field that the frame lacks is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LoggedPacket {
    /// The length of the whole frame, from its Ethernet header.
    pub len: u32,
    pub protocol: LoggedProtocol,
    /// A fragment after the first has addresses but no ports.
    pub source: SocketAddr,
    pub destination: SocketAddr,
    /// IPv4's identification, or that of an IPv6 fragment header.
    pub ip_id: Option<u32>,
    /// The bytes after the TCP or UDP header, or after the IP headers if this frame has neither.
    pub payload_len: u32,
    pub seq: u32,
    pub ack: u32,
    pub tcp_flags: u8,
}

impl LoggedPacket {
    // Bits of `tcp_flags`.
    pub(crate) const FIN: u8 = 0x01;
    pub(crate) const SYN: u8 = 0x02;
    pub(crate) const RST: u8 = 0x04;
    pub(crate) const ACK: u8 = 0x10;

    /// Reads the headers of an Ethernet frame. A malformed one has the protocol `Other`.
    ///
    /// The frame may have been cut short by a capture, and its lengths are then those of what is left.
    pub(crate) fn read(frame: &[u8]) -> LoggedPacket {
        let no_address = SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), 0);
        let mut packet = LoggedPacket {
            len: frame.len() as u32,
            protocol: LoggedProtocol::Other,
            source: no_address,
            destination: no_address,
            ip_id: None,
            payload_len: 0,
            seq: 0,
            ack: 0,
            tcp_flags: 0,
        };
        let Ok(sliced) = LaxSlicedPacket::from_ethernet(frame) else { return packet };
        match &sliced.net {
            Some(LaxNetSlice::Ipv4(ip)) => packet.read_ipv4(ip),
            Some(LaxNetSlice::Ipv6(ip)) => packet.read_ipv6(ip),
            Some(LaxNetSlice::Arp(_)) => packet.protocol = LoggedProtocol::Arp,
            None => {}
        }
        packet
    }

    fn read_ipv4(&mut self, ip: &LaxIpv4Slice) {
        let header = ip.header();
        self.source.set_ip(IpAddr::V4(header.source_addr()));
        self.destination.set_ip(IpAddr::V4(header.destination_addr()));
        self.ip_id = Some(header.identification().into());
        self.read_ip_payload(ip.payload(), header.fragments_offset().value());
    }

    fn read_ipv6(&mut self, ip: &LaxIpv6Slice) {
        self.source.set_ip(IpAddr::V6(ip.header().source_addr()));
        self.destination.set_ip(IpAddr::V6(ip.header().destination_addr()));
        let mut fragment_offset = 0;
        for extension in ip.extensions().clone() {
            if let Ipv6ExtensionSlice::Fragment(fragment) = extension {
                self.ip_id = Some(fragment.identification());
                fragment_offset = fragment.fragment_offset().value();
            }
        }
        self.read_ip_payload(ip.payload(), fragment_offset);
    }

    /// Reads the transport header here, because etherparse gives none for a first fragment.
    fn read_ip_payload(&mut self, payload: &LaxIpPayloadSlice, fragment_offset: u16) {
        self.protocol = match payload.ip_number {
            IpNumber::TCP => LoggedProtocol::Tcp,
            IpNumber::UDP => LoggedProtocol::Udp,
            IpNumber::ICMP | IpNumber::IPV6_ICMP => LoggedProtocol::Icmp,
            _ => LoggedProtocol::Other,
        };
        self.payload_len = payload.payload.len() as u32;
        match self.protocol {
            LoggedProtocol::Tcp if fragment_offset == 0 => self.read_tcp(payload.payload),
            LoggedProtocol::Udp if fragment_offset == 0 => self.read_udp(payload.payload),
            _ => {}
        }
    }

    fn read_tcp(&mut self, bytes: &[u8]) {
        let Ok(tcp) = TcpHeaderSlice::from_slice(bytes) else { return };
        self.source.set_port(tcp.source_port());
        self.destination.set_port(tcp.destination_port());
        self.seq = tcp.sequence_number();
        self.ack = tcp.acknowledgment_number();
        self.tcp_flags = bytes[TCP_FLAGS_OFFSET];
        self.payload_len -= tcp.slice().len() as u32;
    }

    fn read_udp(&mut self, bytes: &[u8]) {
        let Ok(udp) = UdpHeaderSlice::from_slice(bytes) else { return };
        self.source.set_port(udp.source_port());
        self.destination.set_port(udp.destination_port());
        self.payload_len -= udp.slice().len() as u32;
    }

    /// Its address on the client's side of a link that it crosses in `direction`, and that on the server's side.
    pub(crate) fn sides(&self, direction: LinkDirection) -> (SocketAddr, SocketAddr) {
        match direction {
            LinkDirection::Up => (self.source, self.destination),
            LinkDirection::Down => (self.destination, self.source),
        }
    }

    /// Whether it is TCP or UDP without the header, which only a packet's first fragment has.
    pub(crate) fn is_later_fragment(&self) -> bool {
        matches!(self.protocol, LoggedProtocol::Tcp | LoggedProtocol::Udp) && self.source.port() == 0
    }

    pub(crate) fn is_ip(&self) -> bool {
        !self.destination.ip().is_unspecified()
    }

    /// Whether the frame is of `kind`. One frame can be of several.
    pub(crate) fn is(&self, kind: FrameKind) -> bool {
        match kind {
            FrameKind::Frame => true,
            FrameKind::Data => self.protocol == LoggedProtocol::Tcp && self.payload_len > 0,
            FrameKind::Syn => self.tcp_flags & Self::SYN != 0,
            FrameKind::Fin => self.tcp_flags & Self::FIN != 0,
            FrameKind::Ack => self.tcp_flags == Self::ACK && self.payload_len == 0,
            FrameKind::Udp => self.protocol == LoggedProtocol::Udp,
            FrameKind::Dns => {
                let has_dns_port = self.source.port() == DNS_PORT || self.destination.port() == DNS_PORT;
                self.protocol == LoggedProtocol::Udp && has_dns_port
            }
        }
    }
}
