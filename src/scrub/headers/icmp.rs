//! ICMP, ICMPv6 and neighbour discovery. The packet that an error quotes has layers of its own.
//!
//! Any other message ends after eight bytes. That leaves out an echo's data and the groups that MLD reports.

use crate::decode::icmp::{v4, v6};
use crate::decode::layout::{ByteRange, icmp, neighbour_discovery as nd};
use crate::scrub::header_copy::HeaderCopy;
use crate::scrub::permutation::first_bits;

const TYPE_AND_CODE: ByteRange = icmp::TYPE.start..icmp::CODE.end;
/// The second word of the header, whose meaning depends on the type.
const REST_OF_HEADER: ByteRange = icmp::CHECKSUM.end..icmp::LEN;
/// In ICMP's "parameter problem", the offset of the fault.
const POINTER: ByteRange = 4..5;
// The first and the last of the queries that have an id and a sequence number, as an echo has.
const TIMESTAMP_REQUEST: u8 = 13;
const ADDRESS_MASK_REPLY: u8 = 18;

// Neighbour discovery (RFC 4861 section 4).
/// In a neighbour advertisement.
const FLAGS: ByteRange = 4..5;
/// In a redirect.
const DESTINATION: ByteRange = 24..40;
const SOURCE_LINK_ADDRESS: u8 = 1;
const TARGET_LINK_ADDRESS: u8 = 2;
const PREFIX_INFORMATION: u8 = 3;
const MTU: u8 = 5;
/// An option's length is in these units.
const OPTION_UNIT: usize = 8;
const OPTION_TYPE_AND_LENGTH: ByteRange = 0..2;
const PREFIX_LEN: ByteRange = 2..3;
const PREFIX_LEN_TO_LIFETIMES: ByteRange = 2..12;

pub(super) fn copy_v4(header: &mut HeaderCopy) {
    header.keep(TYPE_AND_CODE);
    let (Some(message_type), Some(code)) = (header.byte(icmp::TYPE), header.byte(icmp::CODE)) else { return };
    match message_type {
        v4::ECHO_REQUEST | v4::ECHO_REPLY | TIMESTAMP_REQUEST..=ADDRESS_MASK_REPLY => {
            header.keep(REST_OF_HEADER)
        }
        v4::UNREACHABLE if code == v4::CODE_FRAGMENTATION_NEEDED => header.keep(icmp::NEXT_HOP_MTU),
        v4::REDIRECT => header.map_ipv4(icmp::GATEWAY.start),
        v4::PARAMETER_PROBLEM => header.keep(POINTER),
        _ => {}
    }
}

/// `message` spans the header and the body.
pub(super) fn copy_v6(message: &mut HeaderCopy) {
    message.keep(TYPE_AND_CODE);
    message.pad_to(icmp::LEN);
    match message.byte(icmp::TYPE) {
        Some(v6::ECHO_REQUEST | v6::ECHO_REPLY | v6::PACKET_TOO_BIG | v6::PARAMETER_PROBLEM) => {
            message.keep(REST_OF_HEADER);
        }
        Some(v6::ROUTER_SOLICITATION) => copy_options(message, nd::ROUTER_SOLICITATION_LEN),
        Some(v6::ROUTER_ADVERTISEMENT) => {
            message.keep(REST_OF_HEADER.start..nd::ROUTER_ADVERTISEMENT_LEN);
            copy_options(message, nd::ROUTER_ADVERTISEMENT_LEN);
        }
        Some(v6::NEIGHBOUR_SOLICITATION | v6::NEIGHBOUR_ADVERTISEMENT) => {
            message.keep(FLAGS);
            message.map_ipv6(nd::TARGET.start);
            copy_options(message, nd::NEIGHBOUR_MESSAGE_LEN);
        }
        Some(v6::REDIRECT) => {
            message.map_ipv6(nd::TARGET.start);
            message.map_ipv6(DESTINATION.start);
            copy_options(message, nd::REDIRECT_LEN);
        }
        _ => {}
    }
}

/// Other options keep only their type and length. They hold name servers, domains, nonces and quoted packets.
fn copy_options(message: &mut HeaderCopy, mut start: usize) {
    while let Some(&[kind, units @ 1..=u8::MAX]) =
        message.original.get(start..start + OPTION_TYPE_AND_LENGTH.end)
    {
        let end = start + usize::from(units) * OPTION_UNIT;
        let mut option = message.part(start..end);
        option.keep(OPTION_TYPE_AND_LENGTH);
        match (kind, units) {
            (SOURCE_LINK_ADDRESS | TARGET_LINK_ADDRESS, 1) => option.map_mac(nd::OPTION_LINK_ADDRESS.start),
            (MTU, 1) => option.keep(nd::OPTION_MTU),
            (PREFIX_INFORMATION, 4) => copy_prefix(&mut option),
            _ => {}
        }
        start = end;
    }
}

/// The mapped prefix is the one that the mapped addresses of its hosts start with.
fn copy_prefix(option: &mut HeaderCopy) {
    option.keep(PREFIX_LEN_TO_LIFETIMES);
    let mask = first_bits(option.byte(PREFIX_LEN).unwrap_or(0).into());
    option.map(nd::OPTION_PREFIX.start, |pseudonyms, prefix| {
        (u128::from_be_bytes(pseudonyms.ipv6(prefix)) & mask).to_be_bytes()
    });
}
