//! The headers that a capturing host adds: Linux cooked, NFLOG and PKTAP.

use crate::capture::nflog::{self, ATTRIBUTE_HEADER_LEN};
use crate::decode::layout::{self, ByteRange, pktap, sll, sll2};
use crate::decode::nflog::kind;
use crate::decode::pktap::Pktap;
use crate::decode::reader::{be16, c_string};
use crate::scrub::header_copy::HeaderCopy;

/// The NFLOG attribute with the sender's link address: its length in two bytes, two of padding, and the address.
const NFLOG_LINK_ADDRESS: u16 = 8;
const NFLOG_LINK_ADDRESS_START: usize = 4;
/// Seconds and microseconds, in eight bytes each.
const NFLOG_TIMESTAMP: ByteRange = 0..16;
const NFLOG_INTERFACE_INDEX: ByteRange = 0..4;
/// The user or group id -1, which is nobody's. Zeros would name root.
const NO_ID: [u8; 4] = [0xff; 4];

pub(super) fn copy_sll(header: &mut HeaderCopy) {
    header.keep(sll::PACKET_TYPE.start..sll::ADDRESS_LEN.end);
    header.map_link_address(sll::SRC_MAC.start, header.byte(sll::ADDRESS_LEN).unwrap_or(0).into());
    header.keep(sll::PROTOCOL);
}

pub(super) fn copy_sll2(header: &mut HeaderCopy) {
    header.keep(sll2::PROTOCOL);
    header.keep(sll2::INTERFACE_INDEX.start..sll2::ADDRESS_LEN.end);
    header.map_link_address(sll2::SRC_MAC.start, header.byte(sll2::ADDRESS_LEN).unwrap_or(0).into());
}

/// Each attribute keeps its type and length. The mark, the link header and the connection's state become zeros.
pub(super) fn copy_nflog(header: &mut HeaderCopy) {
    header.keep(0..nflog::FIXED_LEN);
    for attribute in nflog::attributes(header.original) {
        header.part(attribute.range.clone()).keep(0..ATTRIBUTE_HEADER_LEN);
        let mut value = header.part(attribute.value());
        match attribute.kind {
            kind::PACKET_HEADER => value.keep(0..layout::nflog::HOOK.end),
            kind::TIMESTAMP => value.keep(NFLOG_TIMESTAMP),
            kind::IN_INTERFACE..=kind::OUT_BRIDGE_PORT => value.keep(NFLOG_INTERFACE_INDEX),
            kind::PREFIX => value.number_name(0, c_string(value.original, 0..value.original.len())),
            kind::UID | kind::GID => value.write(0, &NO_ID),
            NFLOG_LINK_ADDRESS => {
                value.keep(0..size_of::<u16>());
                value.map_link_address(NFLOG_LINK_ADDRESS_START, be16(value.original, 0).unwrap_or(0).into());
            }
            _ => {}
        }
    }
}

/// The ids, names and UUIDs of processes become zeros.
pub(super) fn copy_pktap(header: &mut HeaderCopy) {
    let Some(fields) = Pktap::new(header.original) else { return };
    header.number_name(fields.interface_name.start, fields.name(&fields.interface_name));
    let is_version_2 = fields.record_type.is_empty();
    if is_version_2 {
        header.keep(pktap::v2::INTERFACE_NAME_OFFSET);
    }
    for field in [fields.header_len, fields.record_type, fields.link_type, fields.family, pktap::FLAGS] {
        header.keep(field);
    }
}
