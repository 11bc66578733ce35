//! The fields of GTP-U, and the summary line of a message that carries no IP packet.

use super::prelude::*;
use crate::decode::Layer;
use crate::decode::gtp::{Extension, extensions};
use crate::decode::layout::gtp;
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::be32;

#[rustfmt::skip]
const MESSAGES: ValueNames = &[
    (1, "Echo request"), (2, "Echo response"), (26, "Error indication"), (31, "Supported extension headers"),
    (253, "Tunnel status"), (254, "End marker"), (255, "Subscriber's packet"),
];
#[rustfmt::skip]
const EXTENSIONS: ValueNames = &[
    (0, "No more"), (0x03, "Long PDCP number"), (0x20, "Service class"), (0x40, "UDP port"), (0x81, "RAN container"),
    (0x82, "Long PDCP number"), (0x84, "NR RAN container"), (0x85, "PDU session container"), (0xc0, "PDCP number"),
];
const PDU_TYPES: ValueNames = &[(0, "Downlink"), (1, "Uplink")];
/// The extension by which 5G gives a packet's direction and class of service (3GPP TS 38.415).
const PDU_SESSION_CONTAINER: u8 = 0x85;

fields! {
    LAYERS {
        GTP = field("gtp", "GPRS Tunnelling Protocol", Protocol, "A tunnel that carries a subscriber's packets through a mobile network.");
    }
    HEADER {
        FLAGS = field("gtp.flags", "Flags", Hex(2), "The version, and which optional fields are in use.").bytes(gtp::FLAGS);
        VERSION = field("gtp.flags.version", "Version", Dec, "Always 1 for a tunnel of subscribers' packets.").bytes(gtp::FLAGS).mask(gtp::VERSION_MASK as u64).nested();
        HAS_EXTENSION = field("gtp.flags.e", "Has extension headers", Bool, "Extension headers come before the packet.").bytes(gtp::FLAGS).mask(gtp::EXTENSION_BIT as u64).nested();
        HAS_SEQUENCE = field("gtp.flags.s", "Has a sequence number", Bool, "The sequence number is in use.").bytes(gtp::FLAGS).mask(gtp::SEQUENCE_BIT as u64).nested();
        MESSAGE = field("gtp.message", "Message", Hex(2), "Whether a subscriber's packet follows, or the tunnel's ends speak to each other.").bytes(gtp::MESSAGE_TYPE).selects_next_layer(MESSAGES);
        LENGTH = field("gtp.length", "Length", Dec, "Bytes after the first eight.").bytes(gtp::LENGTH);
        TEID = field("gtp.teid", "Tunnel endpoint id", Hex(8), "The receiver's number for the tunnel, so each direction has its own.").bytes(gtp::TEID);
    }
    SESSION_CONTAINER {
        PDU_TYPE = field("gtp.ext_hdr.pdu_ses_con.pdu_type", "Direction", Dec, "Whether the packet goes to the subscriber or comes from there.").bytes(1..2).mask(0xf0).with_names(PDU_TYPES).nested();
        QOS_FLOW = field("gtp.ext_hdr.pdu_ses_con.qos_flow_id", "QoS flow", Dec, "The class of service that a 5G network gives to the packet.").bytes(2..3).mask(0x3f).nested();
    }
    OTHER {
        SEQUENCE = field("gtp.seq_number", "Sequence number", Hex(4), "Counts the tunnel's packets, or pairs a response with its request.");
        N_PDU = field("gtp.npdu_number", "N-PDU number", Hex(2), "Keeps a subscriber's packets in order during a handover.");
        NEXT_EXTENSION = field("gtp.ext_hdr.next", "Next extension", Hex(2), "The type of the extension header that follows.").with_names(EXTENSIONS);
        EXTENSION_LEN = field("gtp.ext_hdr.length", "Extension length", Dec, "The extension header's length, in units of 4 bytes.").nested();
    }
}

/// Adds the fields of the GTP header that `out` starts with.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer) {
    let header = 0..layer.header().len();
    let mut out = out.read_subtree(&GTP, header.clone(), format_args!("{}", GTP.label));
    let out = &mut out.within(header);
    out.read_fixed(HEADER);
    let flags = out.data.first().copied().unwrap_or(0);
    for (bit, field, place) in [
        (gtp::SEQUENCE_BIT, &SEQUENCE, gtp::SEQUENCE),
        (gtp::N_PDU_BIT, &N_PDU, gtp::N_PDU),
        (gtp::EXTENSION_BIT, &NEXT_EXTENSION, gtp::FIRST_EXTENSION_TYPE),
    ] {
        if flags & bit != 0 {
            out.read(field, place);
        }
    }
    for Extension { kind, range } in extensions(out.data) {
        let len = range.len();
        let mut out = out.within(range);
        out.read(&EXTENSION_LEN, 0..1);
        if kind == PDU_SESSION_CONTAINER {
            out.read_fixed(SESSION_CONTAINER);
        }
        if let Some(last) = len.checked_sub(1) {
            out.read(&NEXT_EXTENSION, last..len);
        }
    }
}

/// Writes a summary line such as "End marker, TEID=0x00000007".
pub(crate) fn describe(info: &mut String, header: &[u8]) -> fmt::Result {
    let Some(teid) = be32(header, gtp::TEID.start) else { return Ok(()) };
    let message = header[gtp::MESSAGE_TYPE.start];
    match name_of(MESSAGES, message) {
        Some(name) => write!(info, "{name}, TEID={teid:#010x}"),
        None => write!(info, "Message {message}, TEID={teid:#010x}"),
    }
}
