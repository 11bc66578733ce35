//! The fields of the headers in which a host says what it was doing with a packet: Linux's NFLOG and macOS's PKTAP.

use super::add_little_endian;
use super::prelude::*;
use crate::capture::nflog::{Attribute, attributes};
use crate::decode::layout::{ByteRange, nflog, pktap};
use crate::decode::names::{ETHER_TYPES, ValueNames, name_of};
use crate::decode::nflog::{kind, logged_at};
use crate::decode::pktap::Pktap;
use crate::decode::reader::c_string;
use crate::decode::{Layer, Packet};

const NETFILTER_FAMILIES: ValueNames = &[(2, "IPv4"), (3, "ARP"), (5, "Device"), (7, "Bridge"), (10, "IPv6")];
const HOOKS: ValueNames = &[
    (0, "Before routing"),
    (1, "Input"),
    (2, "Forward"),
    (3, "Output"),
    (4, "After routing"),
    (5, "Ingress"),
];
#[rustfmt::skip]
const ATTRIBUTES: ValueNames = &[
    (1, "Packet header"), (2, "Mark"), (3, "Time"), (4, "Input interface"), (5, "Output interface"),
    (6, "Input bridge port"), (7, "Output bridge port"), (8, "Sender's link address"), (9, "Packet"), (10, "Prefix"),
    (11, "User"), (12, "Sequence number"), (13, "Global sequence number"), (14, "Group"), (15, "Link type"),
    (16, "Link header"), (17, "Link header length"), (18, "Connection"), (19, "Connection state"), (20, "VLAN"),
    (21, "Bridge header"),
];
const LINK_TYPES: ValueNames =
    &[(0, "Loopback"), (1, "Ethernet"), (9, "PPP"), (12, "Raw IP"), (105, "802.11")];
const DARWIN_FAMILIES: ValueNames = &[(2, "IPv4"), (30, "IPv6")];
const DIRECTIONS: ValueNames = &[(1, "To this host"), (2, "From this host")];

fields! {
    LAYERS {
        NFLOG = field("nflog", "Linux firewall log", Protocol, "Put by Linux before a packet that a firewall rule logged; it was not on the wire.");
        PKTAP = field("pktap", "PKTAP", Protocol, "Put by macOS before a frame to name its interface and process; it was not on the wire.");
    }
    NFLOG_HEADER {
        NFLOG_FAMILY = field("nflog.family", "Family", Dec, "The kind of packet that the rule's table handles.").bytes(nflog::FAMILY).selects_next_layer(NETFILTER_FAMILIES);
        VERSION = field("nflog.version", "Version", Dec, "The version of the log's format.").bytes(nflog::VERSION);
        GROUP = field("nflog.res_id", "Log group", Dec, "The group that the rule logs to.").bytes(nflog::GROUP);
    }
    NFLOG_ATTRIBUTES {
        ATTRIBUTE = field("nflog.tlv_type", "Attribute", Dec, "One thing that the kernel says about the packet.").with_names(ATTRIBUTES);
        ATTRIBUTE_VALUE = field("nflog.tlv_value", "Value", Bytes, "The value of an attribute that has no field of its own.");
        ETHER_TYPE = field("nflog.protocol", "Protocol", Hex(4), "The packet's EtherType, or 0 if it has none yet.").with_names(ETHER_TYPES);
        HOOK = field("nflog.hook", "Hook", Dec, "Where on its way through the host the packet met the rule.").with_names(HOOKS);
        MARK = field("nflog.mark", "Mark", Hex(8), "The number that earlier rules or the socket gave to the packet.");
        LOGGED_AT = field("nflog.timestamp", "Time", Date, "When the kernel received the packet; the frame's own time is when the log was read.");
        IN_INTERFACE = field("nflog.ifindex_indev", "Input interface", Dec, "The interface that the packet came in by, as `ip link` numbers them.");
        OUT_INTERFACE = field("nflog.ifindex_outdev", "Output interface", Dec, "The interface that the packet will leave by, as `ip link` numbers them.");
        IN_PORT = field("nflog.ifindex_physindev", "Input bridge port", Dec, "The port of a bridge that the packet came in by.");
        OUT_PORT = field("nflog.ifindex_physoutdev", "Output bridge port", Dec, "The port of a bridge that the packet will leave by.");
        PREFIX = field("nflog.prefix", "Prefix", Text, "The label that the rule gives to what it logs.");
        UID = field("nflog.uid", "User", Dec, "The user who owns the packet's socket; on Android, the app.");
        GID = field("nflog.gid", "Group", Dec, "The group that owns the packet's socket.");
    }
    PKTAP_HEADER {
        HEADER_LEN = field("pktap.hdrlen", "Header length", Dec, "Where the frame starts.");
        RECORD_TYPE = field("pktap.rectype", "Record type", Dec, "1 if a frame follows.");
        LINK_TYPE = field("pktap.dlt", "Link type", Dec, "Names the frame's first header.").selects_next_layer(LINK_TYPES);
        INTERFACE = field("pktap.ifname", "Interface", Text, "The interface that the frame crossed.");
        FLAGS = field("pktap.flags", "Flags", Hex(8), "The direction, and the kernel's notes on the frame.");
        DIRECTION = field("pktap.direction", "Direction", Dec, "1 if the capturing host received the frame, and 2 if it sent it.").with_names(DIRECTIONS).nested();
        PKTAP_FAMILY = field("pktap.pfamily", "Family", Dec, "The protocol of the packet in the frame.").with_names(DARWIN_FAMILIES);
        PID = field("pktap.pid", "Process id", Dec, "The process whose socket sent or received the packet; 4294967295 if none is known.");
        PROCESS = field("pktap.cmdname", "Process", Text, "The first 16 bytes of that process's name.");
        EFFECTIVE_PID = field("pktap.epid", "Effective process id", Dec, "The process on whose behalf that one acts, as a system service does for an app.");
        EFFECTIVE_PROCESS = field("pktap.ecmdname", "Effective process", Text, "The first 16 bytes of the effective process's name.");
    }
}

/// Adds the fields of the NFLOG header that `out` starts with.
pub(crate) fn walk_nflog(out: &mut FieldWriter, layer: &Layer) {
    let header = 0..layer.header().len();
    let mut out = out.read_subtree(&NFLOG, header.clone(), format_args!("{}", NFLOG.label));
    let out = &mut out.within(header);
    out.read_fixed(NFLOG_HEADER);
    for attribute in attributes(out.data) {
        let name = name_of(ATTRIBUTES, attribute.kind).unwrap_or("Unknown");
        let text = format_args!("{}: {name} ({})", ATTRIBUTE.label, attribute.kind);
        walk_attribute(
            &mut out.add_subtree(&ATTRIBUTE, attribute.range.clone(), attribute.kind, text),
            &attribute,
        );
    }
}

fn walk_attribute(out: &mut FieldWriter, attribute: &Attribute) {
    let out = &mut out.within(attribute.value());
    let value = out.data;
    let whole = 0..attribute.value().len();
    let field = match attribute.kind {
        kind::PACKET_HEADER => {
            out.read(&ETHER_TYPE, nflog::ETHER_TYPE);
            return out.read(&HOOK, nflog::HOOK);
        }
        kind::TIMESTAMP => {
            if let Some(time) = logged_at(value) {
                out.add(&LOGGED_AT, whole, Value::Date(time));
            }
            return;
        }
        kind::PREFIX => {
            return out.add(&PREFIX, whole.clone(), String::from_utf8_lossy(c_string(value, whole)));
        }
        kind::PAYLOAD => return,
        kind::MARK => &MARK,
        kind::IN_INTERFACE => &IN_INTERFACE,
        kind::OUT_INTERFACE => &OUT_INTERFACE,
        kind::IN_BRIDGE_PORT => &IN_PORT,
        kind::OUT_BRIDGE_PORT => &OUT_PORT,
        kind::UID => &UID,
        kind::GID => &GID,
        _ => &ATTRIBUTE_VALUE,
    };
    out.read(field, whole);
}

/// Adds the fields of the PKTAP header that `out` starts with.
pub(crate) fn walk_pktap(out: &mut FieldWriter, layer: &Layer, packet: &Packet) {
    let range = 0..layer.header().len();
    let process = fmt::from_fn(|f| packet.process().map_or(Ok(()), |process| write!(f, ", {process}")));
    let mut out = out.read_subtree(&PKTAP, range.clone(), format_args!("PKTAP{process}"));
    let out = &mut out.within(range);
    let Some(header) = Pktap::new(out.data) else { return };
    let add_name = |out: &mut FieldWriter, field, place: &ByteRange| {
        if place.start > 0 && place.start < out.data.len() {
            let name = header.name(place);
            out.add(field, place.start..place.start + name.len().max(1), String::from_utf8_lossy(name));
        }
    };
    add_little_endian(out, &HEADER_LEN, header.header_len.clone());
    add_little_endian(out, &RECORD_TYPE, header.record_type.clone());
    add_little_endian(out, &LINK_TYPE, header.link_type.clone());
    add_name(out, &INTERFACE, &header.interface_name);
    add_little_endian(out, &FLAGS, pktap::FLAGS);
    if let Some(is_outgoing) = header.is_outgoing() {
        out.add(
            &DIRECTION,
            pktap::FLAGS,
            if is_outgoing { pktap::OUTGOING_BIT } else { pktap::INCOMING_BIT },
        );
    }
    add_little_endian(out, &PKTAP_FAMILY, header.family.clone());
    add_little_endian(out, &PID, header.pid.clone());
    add_name(out, &PROCESS, &header.process_name);
    add_little_endian(out, &EFFECTIVE_PID, header.effective_pid.clone());
    add_name(out, &EFFECTIVE_PROCESS, &header.effective_name);
}
