//! IPv4 and its options, and IPv6 and its extension headers. The value of an unknown option becomes zeros.

use super::options::{KindAndLen, copy_options};
use crate::decode::ip::routing_type::{MOBILE_IPV6, SEGMENT_ROUTING, SOURCE_ROUTE};
use crate::decode::layout::{ByteRange, ah, extension, fragment, ipv4, ipv6, routing};
use crate::scrub::header_copy::HeaderCopy;

/// IPv4's options (RFC 791 section 3.1, and RFC 2113).
mod v4_option {
    use crate::decode::layout::ByteRange;

    pub(super) const RECORD_ROUTE: u8 = 7;
    pub(super) const TIMESTAMP: u8 = 68;
    pub(super) const LOOSE_SOURCE_ROUTE: u8 = 131;
    pub(super) const STRICT_SOURCE_ROUTE: u8 = 137;
    pub(super) const ROUTER_ALERT: u8 = 148;

    /// In a route or a timestamp option, this points to the next free slot.
    pub(super) const POINTER: ByteRange = 2..3;
    /// Its low four bits are 0 for times alone, and 1 or 3 for an address before each time.
    pub(super) const TIMESTAMP_FLAGS: ByteRange = 3..4;
    /// An address and a time each take this much.
    pub(super) const SLOT_LEN: usize = 4;
}

/// The options in IPv6's hop-by-hop and destination headers.
mod v6_option {
    pub(super) const PAD1: u8 = 0;
    /// RFC 2473.
    pub(super) const TUNNEL_LIMIT: u8 = 4;
    /// RFC 2711.
    pub(super) const ROUTER_ALERT: u8 = 5;
    /// RFC 2675.
    pub(super) const JUMBO_PAYLOAD: u8 = 0xc2;
    /// RFC 6275.
    pub(super) const HOME_ADDRESS: u8 = 0xc9;

    /// The value follows the type and the value's length.
    pub(super) const VALUE_START: usize = 2;
}

/// In the byte where IPv6's flow label starts, these bits end the traffic class.
const END_OF_TRAFFIC_CLASS_MASK: u8 = 0xf0;
/// In a segment routing header, the index of the last segment (RFC 8754 section 2).
const LAST_ENTRY: ByteRange = 4..5;

pub(super) fn copy_v4(header: &mut HeaderCopy) {
    header.keep(0..ipv4::PROTOCOL.end);
    header.map_ipv4(ipv4::SRC.start);
    header.map_ipv4(ipv4::DST.start);
    let header_len = 4 * usize::from(header.byte(ipv4::VERSION_AND_IHL).unwrap_or(0) & ipv4::IHL_MASK);
    copy_options(header, ipv4::FIXED_LEN, header_len, copy_v4_option);
}

fn copy_v4_option(option: &mut HeaderCopy, KindAndLen { kind, len }: KindAndLen) {
    use v4_option::*;
    match kind {
        RECORD_ROUTE | LOOSE_SOURCE_ROUTE | STRICT_SOURCE_ROUTE => {
            option.keep(POINTER);
            for slot in (POINTER.end..len).step_by(SLOT_LEN) {
                option.map_ipv4(slot);
            }
        }
        TIMESTAMP => copy_timestamps(option, len),
        ROUTER_ALERT if len == 4 => option.keep_all(),
        _ => {}
    }
}

fn copy_timestamps(option: &mut HeaderCopy, len: usize) {
    use v4_option::{POINTER, SLOT_LEN, TIMESTAMP_FLAGS};
    option.keep(POINTER.start..TIMESTAMP_FLAGS.end);
    let has_addresses = match option.byte(TIMESTAMP_FLAGS).map(|flags| flags & 0x0f) {
        Some(0) => false,
        Some(1 | 3) => true,
        _ => return,
    };
    // The pointer counts from 1. The slots from there on have no time yet, and may hold old memory.
    let filled_end = usize::from(option.byte(POINTER).unwrap_or(0).saturating_sub(1));
    for (index, slot) in (TIMESTAMP_FLAGS.end..len).step_by(SLOT_LEN).enumerate() {
        if has_addresses && index % 2 == 0 {
            option.map_ipv4(slot);
        } else if slot + SLOT_LEN <= filled_end {
            option.keep(slot..slot + SLOT_LEN);
        }
    }
}

/// The flow label becomes zero, because it is usually a hash of the addresses (RFC 6437 section 3).
pub(super) fn copy_v6(header: &mut HeaderCopy) {
    header.keep(ipv6::VERSION);
    header.keep_bits(ipv6::FLOW_LABEL, END_OF_TRAFFIC_CLASS_MASK);
    header.keep(ipv6::PAYLOAD_LEN.start..ipv6::HOP_LIMIT.end);
    header.map_ipv6(ipv6::SRC.start);
    header.map_ipv6(ipv6::DST.start);
}

/// Copies a hop-by-hop or a destination options header.
pub(super) fn copy_v6_options(header: &mut HeaderCopy) {
    use v6_option::*;
    header.keep(0..extension::COMMON_LEN);
    let mut start = extension::COMMON_LEN;
    while let Some(&[kind, value_len]) = header.original.get(start..start + VALUE_START) {
        if kind == PAD1 {
            start += 1;
            continue;
        }
        let end = start + VALUE_START + usize::from(value_len);
        let mut option = header.part(start..end);
        option.keep(0..VALUE_START);
        match (kind, value_len) {
            (TUNNEL_LIMIT, 1) | (ROUTER_ALERT, 2) | (JUMBO_PAYLOAD, 4) => option.keep_all(),
            (HOME_ADDRESS, 16) => option.map_ipv6(VALUE_START),
            _ => {}
        }
        start = end;
    }
}

/// The addresses of other routing types, such as RPL's compressed ones, become zeros.
pub(super) fn copy_routing(header: &mut HeaderCopy) {
    header.keep(0..routing::SEGMENTS_LEFT.end);
    let address_count = match header.byte(routing::TYPE) {
        Some(SOURCE_ROUTE | MOBILE_IPV6) => usize::from(header.byte(extension::LENGTH).unwrap_or(0)) / 2,
        Some(SEGMENT_ROUTING) => {
            header.keep(LAST_ENTRY);
            usize::from(header.byte(LAST_ENTRY).unwrap_or(0)) + 1
        }
        _ => 0,
    };
    for index in 0..address_count {
        header.map_ipv6(routing::ADDRESSES_START + index * ipv6::ADDRESS_LEN);
    }
}

pub(super) fn copy_fragment(header: &mut HeaderCopy) {
    header.keep(extension::NEXT_HEADER);
    header.keep(fragment::OFFSET_AND_FLAGS.start..fragment::ID.end);
}

/// The integrity check value becomes zeros.
pub(super) fn copy_ah(header: &mut HeaderCopy) {
    header.keep(0..extension::COMMON_LEN);
    header.keep(ah::SPI.start..ah::SEQUENCE.end);
}
