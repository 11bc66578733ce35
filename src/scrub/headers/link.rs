//! Ethernet, LLC, loopback, PPP and ARP.

use crate::decode::layout::{arp, ethernet, llc, null};
use crate::decode::link::ppp_protocol_start;
use crate::decode::reader::be16;
use crate::scrub::header_copy::HeaderCopy;

const ETHER_TYPE_IPV4: u16 = 0x0800;

/// Copies an Ethernet header, or the header of an A-MSDU's subframe, which has the same layout.
pub(super) fn copy_ethernet(header: &mut HeaderCopy) {
    header.map_mac(ethernet::DST.start);
    header.map_mac(ethernet::SRC.start);
    header.keep(ethernet::TYPE_OR_LENGTH);
}

/// The decoder has ended the header after its control field, unless SNAP follows.
pub(super) fn copy_llc(header: &mut HeaderCopy) {
    header.keep(0..llc::LEN_WITH_SNAP);
}

pub(super) fn copy_null(header: &mut HeaderCopy) {
    // Anything but a small number is no address family.
    if matches!(header.original, [_, 0, 0, 0] | [0, 0, 0, _]) {
        header.keep(null::FAMILY);
    }
}

/// The messages of LCP, IPCP, PAP and CHAP, with their addresses and passwords, are payload.
pub(super) fn copy_ppp(header: &mut HeaderCopy) {
    header.keep(0..ppp_protocol_start(header.original) + size_of::<u16>());
}

/// Addresses of other kinds than MAC and IPv4 are left as zeros.
pub(super) fn copy_arp(header: &mut HeaderCopy) {
    header.keep(0..arp::FIXED_LEN);
    let hardware_size = usize::from(header.byte(arp::HARDWARE_SIZE).unwrap_or(0));
    let protocol_size = usize::from(header.byte(arp::PROTOCOL_SIZE).unwrap_or(0));
    let is_ipv4 = be16(header.original, arp::PROTOCOL_TYPE.start) == Some(ETHER_TYPE_IPV4)
        && protocol_size == arp::SENDER_IP.len();
    let sender = arp::FIXED_LEN;
    let target = sender + hardware_size + protocol_size;
    for start in [sender, target] {
        header.map_link_address(start, hardware_size);
        if is_ipv4 {
            header.map_ipv4(start + hardware_size);
        }
    }
}
