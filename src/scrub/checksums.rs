//! The checksums of a copy.
//!
//! An old checksum is a sum of the old addresses and the payload, and so would give away 16 bits of them. A new one is
//! made from the copy alone, as if the payload were zeros. All that it takes from the old one is whether that was right,
//! wrong or left to the network card, because findings rest on that.

use std::net::IpAddr;
use std::ops::Range;

use etherparse::checksum::Sum16BitWords;

use super::pseudonyms::Pseudonyms;
use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::layout::{gre, icmp, ipv4, ipv6, tcp, udp};
use crate::decode::reader::{self, be16};
use crate::decode::{Ip, Layer, Packet, Proto, ip};

/// In GRE's flags, this says that the first optional field starts with a checksum.
const GRE_CHECKSUM_BIT: u16 = 0x8000;
/// The bits by which a checksum that was wrong differs from the right one.
const WRONG_BITS: u16 = 0x0101;

/// The addresses in a pseudo-header.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    src: IpAddr,
    dst: IpAddr,
}

impl Ends {
    pub(super) fn of(ip: &Ip) -> Ends {
        Ends { src: ip.src, dst: ip.dst }
    }

    /// The addresses that cover `layer`, if it is an IP header or follows one. `outer` covers the layer before it.
    pub(super) fn at(packet: &Packet, layer: &Layer, outer: Option<Ends>) -> Option<Ends> {
        let header = packet.bytes(layer.header());
        let (src, dst) = match layer.proto {
            Proto::Ipv4 => {
                (reader::ipv4(header, ipv4::SRC.start)?.into(), reader::ipv4(header, ipv4::DST.start)?.into())
            }
            Proto::Ipv6 => {
                (reader::ipv6(header, ipv6::SRC.start)?.into(), reader::ipv6(header, ipv6::DST.start)?.into())
            }
            // The decoder has followed any routing header to the final destination.
            _ => {
                return packet
                    .ip
                    .filter(|ip| ip.payload_start == layer.start)
                    .as_ref()
                    .map(Ends::of)
                    .or(outer);
            }
        };
        Some(Ends { src, dst })
    }

    /// The sum of the pseudo-header in the copy (RFC 9293 section 3.1, and RFC 8200 section 8.1).
    fn mapped_sum(self, protocol: u8, len: u32, pseudonyms: &mut Pseudonyms) -> Sum16BitWords {
        let mut sum = Sum16BitWords::new().add_2bytes([0, protocol]).add_4bytes(len.to_be_bytes());
        for address in [self.src, self.dst] {
            sum = match address {
                IpAddr::V4(address) => sum.add_4bytes(pseudonyms.ipv4(address.octets())),
                IpAddr::V6(address) => sum.add_slice(&pseudonyms.ipv6(address.octets())),
            };
        }
        sum
    }
}

/// A checksum that waits until all that it covers has been copied.
pub(super) struct PendingChecksum {
    proto: Proto,
    /// The bytes that it covers, counted from the start of the packet.
    covered: Range<usize>,
    /// Where it lies in them.
    offset: usize,
    pseudo_header: Sum16BitWords,
    old_status: ChecksumStatus,
}

impl PendingChecksum {
    /// The checksum of `layer`. `None` if it has none or has zero, which the copy then has too.
    pub(super) fn of(
        packet: &Packet,
        layer: &Layer,
        ends: Option<Ends>,
        pseudonyms: &mut Pseudonyms,
    ) -> Option<PendingChecksum> {
        let mut covered = layer.start as usize..layer.end as usize;
        let bytes = packet.bytes(covered.clone());
        let (offset, protocol) = match layer.proto {
            Proto::Ipv4 => (ipv4::CHECKSUM.start, None),
            Proto::Gre if be16(bytes, 0)? & GRE_CHECKSUM_BIT != 0 => (gre::FIXED_LEN, None),
            Proto::Tcp => (tcp::CHECKSUM.start, Some(ip::TCP)),
            Proto::Udp => (udp::CHECKSUM.start, Some(ip::UDP)),
            Proto::Icmp => (icmp::CHECKSUM.start, Some(ip::ICMP)),
            Proto::Icmpv6 => (icmp::CHECKSUM.start, Some(ip::ICMPV6)),
            _ => return None,
        };
        let is_zero = be16(bytes, offset)? == 0;
        let mut pseudo_header = Sum16BitWords::new();
        let mut old_status = ChecksumStatus::Unchecked;
        if let Some(protocol) = protocol {
            let (ends, len) = (ends?, layer.wire_len() as u32);
            old_status = checksum::transport(&carrier(ends, protocol, len), bytes);
            if protocol != ip::ICMP {
                pseudo_header = ends.mapped_sum(protocol, len, pseudonyms);
            }
        } else if layer.proto == Proto::Ipv4 {
            covered = layer.header();
            old_status = checksum::ipv4_header(packet.bytes(layer.header()));
        }
        let is_absent = is_zero && old_status != ChecksumStatus::Good;
        (!is_absent).then_some(PendingChecksum {
            proto: layer.proto,
            covered,
            offset,
            pseudo_header,
            old_status,
        })
    }

    /// Whether it belongs to a TCP segment, and was wrong.
    pub(super) fn is_of_damaged_segment(&self) -> bool {
        self.proto == Proto::Tcp && self.old_status == ChecksumStatus::Bad
    }

    /// Fills in the checksum, whose field is still zero. `packet_copy` may end anywhere.
    pub(super) fn write(self, packet_copy: &mut [u8]) {
        let end = self.covered.end.min(packet_copy.len());
        let Some(covered) = packet_copy.get_mut(self.covered.start..end) else { return };
        let right = match self.pseudo_header.clone().add_slice(covered).ones_complement().to_be() {
            // To UDP, zero means that there is no checksum. All ones is the same number (RFC 768).
            0 if self.proto == Proto::Udp => u16::MAX,
            sum => sum,
        };
        let value = match self.old_status {
            ChecksumStatus::Good | ChecksumStatus::Unchecked => right,
            ChecksumStatus::Offloaded => !self.pseudo_header.ones_complement().to_be(),
            ChecksumStatus::Bad => (right ^ WRONG_BITS).max(1),
        };
        if let Some(field) = covered.get_mut(self.offset..self.offset + size_of::<u16>()) {
            field.copy_from_slice(&value.to_be_bytes());
        }
    }
}

/// An IP header with all that a transport checksum depends on.
fn carrier(Ends { src, dst }: Ends, protocol: u8, payload_len: u32) -> Ip {
    Ip {
        src,
        dst,
        protocol,
        payload_len,
        payload_start: 0,
        ttl: 0,
        id: 0,
        dont_fragment: false,
        fragment: None,
    }
}
