//! Linux's firewall log. A frame is a list of attributes, and the packet is the value of the last.

use super::ethernet::next_for_ether_type;
use super::header::{DecodedHeader, LayerBytes};
use super::layout::{ipv4, ipv6, nflog};
use super::reader::{Reader, be16};
use super::{DecodeError, NextLayer, Proto};
use crate::base::units::Timestamp;
use crate::capture::nflog::{ATTRIBUTE_HEADER_LEN, Attribute, FIXED_LEN, attributes};

/// The types of attribute (linux/netfilter/nfnetlink_log.h).
pub(crate) mod kind {
    pub(crate) const PACKET_HEADER: u16 = 1;
    pub(crate) const MARK: u16 = 2;
    pub(crate) const TIMESTAMP: u16 = 3;
    pub(crate) const IN_INTERFACE: u16 = 4;
    pub(crate) const OUT_INTERFACE: u16 = 5;
    pub(crate) const IN_BRIDGE_PORT: u16 = 6;
    pub(crate) const OUT_BRIDGE_PORT: u16 = 7;
    pub(crate) const PAYLOAD: u16 = 9;
    pub(crate) const PREFIX: u16 = 10;
    pub(crate) const UID: u16 = 11;
    pub(crate) const GID: u16 = 14;
}

// Netfilter's families.
const NFPROTO_IPV4: u8 = 2;
const NFPROTO_ARP: u8 = 3;
const NFPROTO_IPV6: u8 = 10;

fn find(frame: &[u8], kind: u16) -> Option<Attribute> {
    attributes(frame).find(|attribute| attribute.kind == kind)
}

/// The captured part of the value of the attribute of this `kind`.
pub(crate) fn value_of(frame: &[u8], kind: u16) -> Option<&[u8]> {
    Some(Reader::within(frame, find(frame, kind)?.value()).bytes())
}

/// The time in the value of a timestamp attribute, which is seconds and microseconds in eight bytes each.
pub(crate) fn logged_at(value: &[u8]) -> Option<Timestamp> {
    let mut reader = Reader::new(value);
    let micros = reader.uint(8)?.checked_mul(1_000_000)?.checked_add(reader.uint(8)?)?;
    Some(Timestamp(i64::try_from(micros).ok()?.checked_mul(1000)?))
}

/// The protocol of the packet. A bridge or a device may log any, and then only the packet header names it.
fn payload_protocol(frame: &[u8]) -> Option<NextLayer> {
    Some(match *frame.get(nflog::FAMILY.start)? {
        NFPROTO_IPV4 => NextLayer::Layer(Proto::Ipv4),
        NFPROTO_IPV6 => NextLayer::Layer(Proto::Ipv6),
        NFPROTO_ARP => NextLayer::Layer(Proto::Arp),
        _ => next_for_ether_type(be16(value_of(frame, kind::PACKET_HEADER)?, nflog::ETHER_TYPE.start)?),
    })
}

/// A packet of which the firewall's rule logged only the start.
pub(super) struct ShortenedPacket {
    /// Where its logged bytes end in the frame.
    pub logged_end: usize,
    /// Where all of it would have ended.
    pub wire_end: usize,
}

/// Finds out whether a rule's own snap length has cut the frame's packet, which only the IP header shows.
pub(super) fn shortened_packet(frame: &[u8]) -> Option<ShortenedPacket> {
    let logged = find(frame, kind::PAYLOAD)?.value();
    let packet = frame.get(logged.start..)?;
    let stated_len = match payload_protocol(frame)? {
        NextLayer::Layer(Proto::Ipv4) => usize::from(be16(packet, ipv4::TOTAL_LEN.start)?),
        NextLayer::Layer(Proto::Ipv6) => ipv6::LEN + usize::from(be16(packet, ipv6::PAYLOAD_LEN.start)?),
        _ => return None,
    };
    let shortened = ShortenedPacket { logged_end: logged.end, wire_end: logged.start + stated_len };
    (stated_len > logged.len()).then_some(shortened)
}

pub(super) fn decode(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let mut len = bytes.header(FIXED_LEN)?.len();
    for attribute in attributes(bytes.captured) {
        if attribute.kind == kind::PAYLOAD {
            let packet = attribute.value();
            let end = shortened_packet(bytes.captured).map_or(packet.end, |shortened| shortened.wire_end);
            let next = payload_protocol(bytes.captured).unwrap_or(NextLayer::Payload);
            return Ok(DecodedHeader { len: packet.start, total_len: Some(end), next });
        }
        len = attribute.next_start();
    }
    if len >= bytes.wire_len {
        // The rule logs no bytes of its packets.
        return Ok(DecodedHeader::new(len, NextLayer::Nothing));
    }
    bytes.header(len + ATTRIBUTE_HEADER_LEN)?;
    Err(DecodeError::Malformed("an NFLOG attribute is shorter than its header"))
}
