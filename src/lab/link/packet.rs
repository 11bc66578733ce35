//! What the link notes about a frame. It is read apart from the analysis, which it is there to check.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use etherparse::{IpNumber, Ipv6ExtensionSlice, NetSlice, SlicedPacket, TcpHeaderSlice, UdpHeaderSlice};
use serde::{Deserialize, Serialize};

use super::FrameKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Tcp,
    Udp,
    Icmp,
    Arp,
    Other,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        ["tcp", "udp", "icmp", "arp", "other"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packet {
    /// The whole frame, from its Ethernet header.
    pub len: u32,
    pub protocol: Protocol,
    /// Ports are 0 where the frame has none, as in a later fragment.
    pub source: SocketAddr,
    pub destination: SocketAddr,
    /// IPv4's identification, or that of an IPv6 fragment.
    pub ip_id: Option<u32>,
    /// What follows the TCP or UDP header in this frame.
    pub payload_len: u32,
    pub seq: u32,
    pub ack: u32,
    pub tcp_flags: u8,
}

impl Packet {
    pub const FIN: u8 = 0x01;
    pub const SYN: u8 = 0x02;
    pub const PSH: u8 = 0x08;
    pub const ACK: u8 = 0x10;
    pub const CWR: u8 = 0x80;
    /// Where the flags lie in a TCP header.
    pub(super) const FLAGS_AT: usize = 13;

    pub fn read(frame: &[u8]) -> Packet {
        let nowhere = SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), 0);
        let mut packet = Packet {
            len: frame.len() as u32,
            protocol: Protocol::Other,
            source: nowhere,
            destination: nowhere,
            ip_id: None,
            payload_len: 0,
            seq: 0,
            ack: 0,
            tcp_flags: 0,
        };
        let mut is_first_fragment = true;
        let net = SlicedPacket::from_ethernet(frame).ok().and_then(|sliced| sliced.net);
        let (source, destination, payload): (IpAddr, IpAddr, _) = match &net {
            Some(NetSlice::Ipv4(ip)) => {
                packet.ip_id = Some(ip.header().identification().into());
                is_first_fragment = ip.header().fragments_offset().value() == 0;
                (ip.header().source_addr().into(), ip.header().destination_addr().into(), ip.payload())
            }
            Some(NetSlice::Ipv6(ip)) => {
                for extension in ip.extensions().clone() {
                    if let Ipv6ExtensionSlice::Fragment(fragment) = extension {
                        packet.ip_id = Some(fragment.identification());
                        is_first_fragment = fragment.fragment_offset().value() == 0;
                    }
                }
                (ip.header().source_addr().into(), ip.header().destination_addr().into(), ip.payload())
            }
            Some(NetSlice::Arp(_)) => return Packet { protocol: Protocol::Arp, ..packet },
            None => return packet,
        };
        packet.protocol = match payload.ip_number {
            IpNumber::TCP => Protocol::Tcp,
            IpNumber::UDP => Protocol::Udp,
            IpNumber::ICMP | IpNumber::IPV6_ICMP => Protocol::Icmp,
            _ => Protocol::Other,
        };
        (packet.source, packet.destination) = ((source, 0).into(), (destination, 0).into());
        packet.payload_len = payload.payload.len() as u32;
        if is_first_fragment {
            packet.read_transport(payload.payload);
        }
        packet
    }

    fn read_transport(&mut self, bytes: &[u8]) {
        let (source, destination, header) = if self.protocol == Protocol::Tcp
            && let Ok(tcp) = TcpHeaderSlice::from_slice(bytes)
        {
            (self.seq, self.ack) = (tcp.sequence_number(), tcp.acknowledgment_number());
            self.tcp_flags = bytes[Self::FLAGS_AT];
            (tcp.source_port(), tcp.destination_port(), tcp.slice().len())
        } else if self.protocol == Protocol::Udp
            && let Ok(udp) = UdpHeaderSlice::from_slice(bytes)
        {
            (udp.source_port(), udp.destination_port(), udp.slice().len())
        } else {
            return;
        };
        self.source.set_port(source);
        self.destination.set_port(destination);
        self.payload_len -= header as u32;
    }

    pub fn is(&self, kind: FrameKind) -> bool {
        match kind {
            FrameKind::Frame => true,
            FrameKind::Data => self.protocol == Protocol::Tcp && self.payload_len > 0,
            FrameKind::Syn => self.tcp_flags & Self::SYN != 0,
            FrameKind::Fin => self.tcp_flags & Self::FIN != 0,
            FrameKind::Ack => self.tcp_flags == Self::ACK && self.payload_len == 0,
            FrameKind::Udp => self.protocol == Protocol::Udp,
            FrameKind::Dns => {
                self.is(FrameKind::Udp) && [self.source.port(), self.destination.port()].contains(&53)
            }
        }
    }
}
