//! Ethernet, 802.1Q tags and LLC/SNAP.

use etherparse::{Ethernet2HeaderSlice, SingleVlanHeaderSlice};

use super::header::{DecodedHeader, LayerBytes};
use super::layout::llc;
use super::{DecodeError, NextLayer, Proto};

pub(super) const ETHER_TYPE_IPV4: u16 = 0x0800;
/// The largest value of the type field that is a length (IEEE 802.3 clause 3.2.6).
const MAX_LENGTH: u16 = 1500;

// LLC's service access points.
const SAP_IP: u8 = 0x06;
const SAP_SNAP: u8 = 0xaa;
/// The bit of a destination SAP that says that it is a group.
const SAP_GROUP_BIT: u8 = 0x01;
/// The bits of LLC's control field that mark an unnumbered frame. Set alone, they mean plain data.
const CONTROL_UNNUMBERED: u8 = 0x03;
/// The organisation codes under which SNAP's type is an EtherType (RFC 1042 and IEEE 802.1H).
const ETHER_TYPE_OUIS: [[u8; 3]; 2] = [[0, 0, 0], [0, 0, 0xf8]];

/// The layer that an EtherType stands for.
#[inline(always)]
pub(super) fn next_for_ether_type(ether_type: u16) -> NextLayer {
    NextLayer::Layer(match ether_type {
        ETHER_TYPE_IPV4 => Proto::Ipv4,
        0x86dd => Proto::Ipv6,
        // The second is RARP, which has the same format.
        0x0806 | 0x8035 => Proto::Arp,
        // The second is a non-standard type for an outer tag.
        0x8100 | 0x9100 => Proto::Vlan,
        0x88a8 => Proto::ServiceVlan,
        0x8847 | 0x8848 => Proto::Mpls,
        0x8863 => Proto::PppoeDiscovery,
        0x8864 => Proto::Pppoe,
        0x888e => Proto::Eapol,
        // Transparent Ethernet bridging, by which GRE and Geneve carry whole frames.
        0x6558 => Proto::Ethernet,
        0x880b => Proto::Ppp,
        // LLC in a frame that is too long for the field to hold its length.
        0x8870 => Proto::Llc,
        other => return NextLayer::EtherType(other),
    })
}

/// Whether the last field of an Ethernet header or VLAN tag is the length of an LLC payload, and not an EtherType.
#[inline(always)]
pub(crate) fn is_length(type_or_length: u16) -> bool {
    (1..=MAX_LENGTH).contains(&type_or_length)
}

/// Describes a header of `len` bytes whose last field is `type_or_length`.
#[inline(always)]
fn header_ending_in(type_or_length: u16, len: usize) -> DecodedHeader {
    if is_length(type_or_length) {
        let total_len = Some(len + usize::from(type_or_length));
        DecodedHeader { len, total_len, next: NextLayer::Layer(Proto::Llc) }
    } else {
        DecodedHeader::new(len, next_for_ether_type(type_or_length))
    }
}

#[inline(always)]
pub(super) fn decode(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = Ethernet2HeaderSlice::from_slice(bytes.captured)
        .map_err(|error| bytes.too_short_for(error.required_len))?;
    Ok(header_ending_in(header.ether_type().0, header.slice().len()))
}

pub(super) fn decode_vlan(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let tag = SingleVlanHeaderSlice::from_slice(bytes.captured)
        .map_err(|error| bytes.too_short_for(error.required_len))?;
    Ok(header_ending_in(tag.ether_type().0, tag.slice().len()))
}

pub(super) fn decode_llc(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ llc::LEN }>()?;
    match (header.u8(llc::DSAP), header.u8(llc::SSAP), header.u8(llc::CONTROL)) {
        (SAP_SNAP, SAP_SNAP, CONTROL_UNNUMBERED) => decode_snap(bytes),
        (SAP_IP, _, CONTROL_UNNUMBERED) => Ok(DecodedHeader::new(llc::LEN, NextLayer::Layer(Proto::Ipv4))),
        (dsap, _, control) => {
            // Only unnumbered frames have a one-byte control field.
            let is_unnumbered = control & CONTROL_UNNUMBERED == CONTROL_UNNUMBERED;
            let len = if is_unnumbered { llc::LEN } else { llc::LEN + 1 };
            Ok(DecodedHeader::new(len, NextLayer::Sap(dsap & !SAP_GROUP_BIT)))
        }
    }
}

/// Whether `bytes` start with LLC and SNAP headers that lead to an EtherType.
pub(super) fn starts_with_snap(bytes: &[u8]) -> bool {
    let Some(rest) = bytes.strip_prefix(&[SAP_SNAP, SAP_SNAP, CONTROL_UNNUMBERED]) else { return false };
    ETHER_TYPE_OUIS.iter().any(|oui| rest.starts_with(oui))
}

/// Decodes an LLC header together with its SNAP extension.
fn decode_snap(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ llc::LEN_WITH_SNAP }>()?;
    let next = if ETHER_TYPE_OUIS.contains(&header.array(llc::SNAP_OUI)) {
        next_for_ether_type(header.u16(llc::SNAP_TYPE))
    } else {
        NextLayer::Sap(SAP_SNAP)
    };
    Ok(DecodedHeader::new(llc::LEN_WITH_SNAP, next))
}
