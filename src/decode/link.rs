//! The choice of a frame's first layer, and the small link headers: Linux cooked, loopback, PPP and Cisco HDLC.

use super::ethernet::next_for_ether_type;
use super::header::{DecodedHeader, LayerBytes};
use super::layout::{cisco_hdlc, null, pppoe, prism, sll, sll2};
use super::reader::uint;
use super::{DecodeError, NextLayer, Proto, ip, pktap, wlan};
use crate::capture::LinkType;

/// The unicast and multicast addresses, with one of which a Cisco HDLC frame starts.
const CISCO_HDLC_ADDRESSES: [u8; 2] = [0x0f, 0x8f];

// Linux's hardware types and protocol numbers, as cooked headers hold them.
const ARPHRD_IEEE80211_RADIOTAP: u16 = 803;
const ARPHRD_NETLINK: u16 = 824;
const ETH_P_ALL: u16 = 0x0003;
const ETH_P_802_2: u16 = 0x0004;

const AF_INET: u8 = 2;
/// `AF_INET6` on Linux, Windows, NetBSD and OpenBSD, FreeBSD, and macOS.
const AF_INET6_VALUES: [u8; 5] = [10, 23, 24, 28, 30];

/// The address and control fields of HDLC-like framing, with which a PPP frame may start (RFC 1662).
const PPP_ADDRESS_AND_CONTROL: [u8; 2] = [0xff, 0x03];
/// The PPPoE code of a frame that carries PPP. The other codes are steps of discovery.
const PPPOE_SESSION_DATA: u8 = 0;

/// The layer that a frame starts with, going by its link type and, where that leaves a choice, its first bytes.
pub(super) fn first_layer(link: LinkType, frame: &[u8]) -> NextLayer {
    NextLayer::Layer(match link {
        LinkType::ETHERNET if wlan::is_labelled_ethernet(frame) => Proto::Wlan,
        LinkType::ETHERNET => Proto::Ethernet,
        LinkType::NULL | LinkType::LOOP => Proto::Null,
        LinkType::RAW | LinkType::IPV4 | LinkType::IPV6 => {
            return ip::next_for_version(frame).unwrap_or(NextLayer::Payload);
        }
        LinkType::PPP_HDLC if frame.first().is_some_and(|first| CISCO_HDLC_ADDRESSES.contains(first)) => {
            Proto::CiscoHdlc
        }
        LinkType::PPP | LinkType::PPP_HDLC => Proto::Ppp,
        LinkType::PPP_ETHER => Proto::Pppoe,
        LinkType::C_HDLC => Proto::CiscoHdlc,
        LinkType::IEEE802_11 => Proto::Wlan,
        LinkType::RADIOTAP => Proto::Radiotap,
        LinkType::PPI => Proto::Ppi,
        LinkType::PRISM if !frame.starts_with(&prism::AVS_MAGIC) => Proto::Prism,
        LinkType::PRISM | LinkType::AVS => Proto::Avs,
        LinkType::NFLOG => Proto::Nflog,
        LinkType::PKTAP => Proto::Pktap,
        LinkType::USER2 if pktap::is_in(frame) => Proto::Pktap,
        LinkType::LINUX_SLL => Proto::Sll,
        LinkType::LINUX_SLL2 => Proto::Sll2,
        LinkType(other) => return NextLayer::Link(other),
    })
}

pub(super) fn decode_sll(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ sll::LEN }>()?;
    let next = next_after_sll(header.u16(sll::HARDWARE_TYPE), header.u16(sll::PROTOCOL));
    Ok(DecodedHeader::new(sll::LEN, next))
}

pub(super) fn decode_sll2(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ sll2::LEN }>()?;
    let next = next_after_sll(header.u16(sll2::HARDWARE_TYPE), header.u16(sll2::PROTOCOL));
    Ok(DecodedHeader::new(sll2::LEN, next))
}

/// The layer that follows a Linux cooked header of either version.
fn next_after_sll(hardware_type: u16, protocol: u16) -> NextLayer {
    match (hardware_type, protocol) {
        (ARPHRD_IEEE80211_RADIOTAP, _) => NextLayer::Layer(Proto::Radiotap),
        (ARPHRD_NETLINK, _) => NextLayer::Payload,
        (_, ETH_P_ALL) => NextLayer::Layer(Proto::Ethernet),
        (_, ETH_P_802_2) => NextLayer::Layer(Proto::Llc),
        (_, ether_type) => next_for_ether_type(ether_type),
    }
}

/// Decodes a loopback header, which is an address family in the byte order of the capturing host.
pub(super) fn decode_null(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let family = match bytes.fixed_header::<{ null::LEN }>()?.array(null::FAMILY) {
        [family, 0, 0, 0] | [0, 0, 0, family] => Some(family),
        _ => None,
    };
    let next = match family {
        Some(AF_INET) => NextLayer::Layer(Proto::Ipv4),
        Some(family) if AF_INET6_VALUES.contains(&family) => NextLayer::Layer(Proto::Ipv6),
        _ => NextLayer::Payload,
    };
    Ok(DecodedHeader::new(null::LEN, next))
}

/// Where the protocol field of a PPP frame starts. The address and control fields before it may be left out.
pub(crate) fn ppp_protocol_start(frame: &[u8]) -> usize {
    if frame.starts_with(&PPP_ADDRESS_AND_CONTROL) { PPP_ADDRESS_AND_CONTROL.len() } else { 0 }
}

pub(super) fn decode_ppp(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let protocol_start = ppp_protocol_start(bytes.captured);
    // A protocol number may be compressed to one byte, which is then odd (RFC 1661 section 6.5).
    let first_byte = bytes.header(protocol_start + 1)?[protocol_start];
    let protocol_len = if first_byte % 2 == 1 { 1 } else { 2 };
    let header = bytes.header(protocol_start + protocol_len)?;
    let next = match uint(&header[protocol_start..]) as u16 {
        0x0021 => NextLayer::Layer(Proto::Ipv4),
        0x0057 => NextLayer::Layer(Proto::Ipv6),
        0x0281 | 0x0283 => NextLayer::Layer(Proto::Mpls),
        other => NextLayer::PppProtocol(other),
    };
    Ok(DecodedHeader::new(header.len(), next))
}

pub(super) fn decode_pppoe(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ pppoe::LEN }>()?;
    let next = match header.u8(pppoe::CODE) {
        PPPOE_SESSION_DATA => NextLayer::Layer(Proto::Ppp),
        _ => NextLayer::Payload,
    };
    let total_len = pppoe::LEN + usize::from(header.u16(pppoe::PAYLOAD_LEN));
    Ok(DecodedHeader { len: pppoe::LEN, total_len: Some(total_len), next })
}

pub(super) fn decode_cisco_hdlc(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ cisco_hdlc::LEN }>()?;
    Ok(DecodedHeader::new(cisco_hdlc::LEN, next_for_ether_type(header.u16(cisco_hdlc::PROTOCOL))))
}
