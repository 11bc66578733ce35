//! GRE, ERSPAN, VXLAN, Geneve and GTP-U. The ids that tell tenants and tunnels apart are kept.

use crate::decode::gtp::extensions;
use crate::decode::layout::{ByteRange, erspan, geneve, gre, gtp, vxlan};
use crate::decode::reader::be16;
use crate::decode::tunnel::gre_key_range;
use crate::scrub::header_copy::HeaderCopy;
use crate::scrub::pseudonyms::Pseudonyms;

/// The GTP extension that names a 5G QoS flow, and where it does so (3GPP TS 38.415).
const PDU_SESSION_CONTAINER: u8 = 0x85;
const PDU_TYPE_AND_QOS_FLOW: ByteRange = 1..3;

pub(super) fn copy_gre(header: &mut HeaderCopy) {
    header.keep(0..gre::FIXED_LEN);
    let Some(flags) = be16(header.original, gre::FLAGS_AND_VERSION.start) else { return };
    let mut numbers_start = gre::FIXED_LEN;
    if flags & gre::CHECKSUM_OR_ROUTING_MASK != 0 {
        numbers_start += gre::OPTIONAL_FIELD_LEN;
    }
    if let Some(key) = gre_key_range(flags) {
        numbers_start = key.end;
        match flags & gre::VERSION_MASK {
            0 => header.map(key.start, Pseudonyms::gre_key),
            // PPTP has the payload's length and the call's id there.
            _ => header.keep(key),
        }
    }
    // The sequence and acknowledgment numbers, if the header goes on that far.
    header.keep(numbers_start..numbers_start + 2 * gre::OPTIONAL_FIELD_LEN);
}

/// Type III's subheader, which identifies the switch, becomes zeros.
pub(super) fn copy_erspan(header: &mut HeaderCopy) {
    header.keep(0..erspan::TYPE_III_LEN);
}

pub(super) fn copy_vxlan(header: &mut HeaderCopy) {
    header.keep(vxlan::FLAGS);
    header.keep(vxlan::VNI);
}

/// The options become zeros, which read as empty options.
pub(super) fn copy_geneve(header: &mut HeaderCopy) {
    header.keep(0..geneve::VNI.end);
}

pub(super) fn copy_gtp(header: &mut HeaderCopy) {
    header.keep(0..gtp::LEN_WITH_OPTIONS);
    for extension in extensions(header.original) {
        let len = extension.range.len();
        let mut copy = header.part(extension.range);
        // Its length, and the type of the next.
        copy.keep(0..1);
        copy.keep(len.saturating_sub(1)..len);
        if extension.kind == PDU_SESSION_CONTAINER {
            copy.keep(PDU_TYPE_AND_QOS_FLOW);
        }
    }
}
