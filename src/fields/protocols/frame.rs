//! What the capture recorded about a frame, and the bytes that no walker knows.

use super::prelude::*;
use crate::base::units::Timestamp;
use crate::decode::checksum::ChecksumStatus;
use crate::decode::names::ValueNames;
use crate::decode::{DecodeError, Packet, Proto};
use crate::fields::{AnnotatedFrame, Summary, whole_datagram};
use crate::proto::AppProtocol;

/// The values of the `checksum.status` fields. The first three are Wireshark's.
pub(crate) const CHECKSUM_STATUS: ValueNames =
    &[(0, "Bad"), (1, "Good"), (2, "Not checked"), (5, "Left for the network card")];

/// The number that [`CHECKSUM_STATUS`] gives to `status`.
pub(crate) fn checksum_status(status: ChecksumStatus) -> u8 {
    match status {
        ChecksumStatus::Bad => 0,
        ChecksumStatus::Good => 1,
        ChecksumStatus::Unchecked => 2,
        ChecksumStatus::Offloaded => 5,
    }
}

fields! {
    OWN {
        FRAME = field("frame", "Frame", Protocol, "One packet as the capture recorded it, with its time and length.");
        NUMBER = field("frame.number", "Number", Dec, "The frame's place in the capture, from 1.");
        TIME = field("frame.time", "Arrival", Date, "When the capturing host saw the frame.");
        EPOCH = field("frame.time_epoch", "Epoch time", Seconds, "The arrival in seconds since 1970.");
        RELATIVE = field("frame.time_relative", "Since the first frame", Seconds, "Time since the capture's first frame.");
        DELTA = field("frame.time_delta", "Since the previous frame", Seconds, "Time since the frame before, shown or not.");
        DELTA_SHOWN = field("frame.time_delta_displayed", "Since the previous frame shown", Seconds, "In a column, time since the last frame that passed the filter.");
        LEN = field("frame.len", "Length on the wire", Dec, "The frame's length before any snap length cut it.");
        CAP_LEN = field("frame.cap_len", "Length captured", Dec, "How many of the frame's bytes the capture kept.");
        INTERFACE = field("frame.interface_id", "Interface", Dec, "Which of the capture's interfaces saw the frame.");
        DIRECTION = field("frame.packet_flags_direction", "Direction", Hex(8), "1 if the capturing host received the frame and 2 if it sent it, where the file says.");
        PROTOCOLS = field("frame.protocols", "Protocols", Text, "The frame's layers, outermost first.");
        COMMENT = field("frame.comment", "Comment", Text, "A note stored with the frame in the capture file.");
        COPY_OF = field("frame.copy_of", "Copy of frame", Dec, "The capture recorded this packet twice; flows count only the first.");
        FLOW = field("frame.flow", "Flow", Dec, "The frame's flow, as reports, --flow and follow number them.");
    }
    OTHER {
        DATA = field("data", "Data", Protocol, "Bytes that wirelab does not decode further.");
        DATA_BYTES = field("data.data", "Bytes", Bytes, "The undecoded bytes.");
        DATA_LEN = field("data.len", "Length", Dec, "How many undecoded bytes were sent.");
        MALFORMED = field("_ws.malformed", "Malformed", Presence, "A header breaks its protocol's rules, so decoding stopped there.");
        SHORT = field("_ws.short", "Cut short", Presence, "The snap length cut a header, so decoding stopped there.");
        SOURCE = field("_ws.col.Source", "Source", Text, "The summary line's source address.");
        DESTINATION = field("_ws.col.Destination", "Destination", Text, "The summary line's destination address.");
        PROTOCOL = field("_ws.col.Protocol", "Protocol", Text, "The summary line's protocol.");
        INFO = field("_ws.col.Info", "Info", Text, "The summary line's description.");
    }
}

/// The first part of the names of a layer's fields.
pub(crate) fn filter_name(proto: Proto) -> &'static str {
    match proto {
        Proto::Ethernet => "eth",
        Proto::Vlan => "vlan",
        Proto::ServiceVlan => "ieee8021ad",
        Proto::Llc => "llc",
        Proto::Sll | Proto::Sll2 => "sll",
        Proto::Nflog => "nflog",
        Proto::Pktap => "pktap",
        Proto::Null => "null",
        Proto::Ppp => "ppp",
        Proto::Pppoe | Proto::PppoeDiscovery => "pppoe",
        Proto::CiscoHdlc => "chdlc",
        Proto::Radiotap => "radiotap",
        Proto::Ppi => "ppi",
        Proto::Prism => "prism",
        Proto::Avs => "wlancap",
        Proto::Wlan | Proto::WlanManagement => "wlan",
        Proto::Subframe => "wlan_aggregate",
        Proto::Eapol => "eapol",
        Proto::Mpls => "mpls",
        Proto::Gre => "gre",
        Proto::Erspan => "erspan",
        Proto::Vxlan => "vxlan",
        Proto::Geneve => "geneve",
        Proto::Gtp => "gtp",
        Proto::Arp => "arp",
        Proto::Ipv4 => "ip",
        Proto::Ipv6 | Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions => {
            "ipv6"
        }
        Proto::Ah => "ah",
        Proto::Icmp => "icmp",
        Proto::Icmpv6 => "icmpv6",
        Proto::Tcp => "tcp",
        Proto::Udp => "udp",
    }
}

/// Whether a layer is an extension header, which is part of the IP packet before it.
pub(crate) fn is_extension(proto: Proto) -> bool {
    matches!(
        proto,
        Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions | Proto::Ah
    )
}

/// Adds the frame's own fields.
pub(crate) fn walk(out: &mut FieldWriter, view: AnnotatedFrame) {
    let AnnotatedFrame { frame, annotations } = view;
    if out.wants("_ws") {
        let summary = Summary::of(view);
        out.add_hidden(&SOURCE, summary.source);
        out.add_hidden(&DESTINATION, summary.destination);
        out.add_hidden(&PROTOCOL, summary.protocol);
        out.add_hidden(&INFO, summary.info);
    }
    if !out.wants("frame") {
        return;
    }

    let wire_len = frame.meta.wire_len;
    let captured_len = frame.data.len();
    let is_cut = captured_len < wire_len as usize;
    let cut = fmt::from_fn(|f| if is_cut { write!(f, ", {captured_len} captured") } else { Ok(()) });
    let mut out = out.read_subtree(
        &FRAME,
        0..captured_len,
        format_args!("Frame {}: {wire_len} bytes{cut}", annotations.number),
    );
    out.add_hidden(&NUMBER, annotations.number);
    if let Some(time) = frame.meta.time {
        out.add_derived(&TIME, Value::Date(time));
        out.add_hidden(&EPOCH, time - Timestamp::default());
        out.add_derived(&RELATIVE, annotations.since_first);
        out.add_derived(&DELTA, annotations.since_previous);
        out.add_hidden(&DELTA_SHOWN, annotations.since_previous);
    }
    out.add_derived(&LEN, wire_len);
    out.add_derived(&CAP_LEN, captured_len);
    out.add_derived(&INTERFACE, frame.meta.interface);
    out.add_derived_if_some(&DIRECTION, frame.meta.direction());
    if out.wants_field(&PROTOCOLS) {
        out.add_derived(&PROTOCOLS, protocol_stack(view));
    }
    for comment in frame.comments {
        out.add_derived(&COMMENT, comment.as_str());
    }
    for packet in annotations.of_each_packet() {
        out.add_derived_if_some(&COPY_OF, packet.copy_of);
        out.add_derived_if_some(&FLOW, packet.flow.map(|flow| flow.id.0));
    }
}

/// The filter names of a frame's protocols, outermost first, such as "eth:ip:tcp:http".
fn protocol_stack(frame: AnnotatedFrame) -> String {
    let mut names = Vec::new();
    for view in frame.packets() {
        let packet = view.decode();
        let reassembled = whole_datagram(view, &packet);
        let inner_layers = reassembled.iter().flat_map(|datagram| &datagram.layers);
        let first_name = names.len();
        // The body of a management frame is part of its 802.11 layer.
        for layer in packet
            .own_layers()
            .iter()
            .chain(inner_layers)
            .filter(|layer| layer.proto != Proto::WlanManagement)
        {
            names.push(filter_name(layer.proto));
        }
        for message in &view.annotations.messages {
            let name = message.kind.dissector().protocol().filter_name();
            if !names[first_name..].contains(&name) {
                names.push(name);
            }
        }
    }
    names.join(":")
}

/// Adds the last layer's payload, which `out` holds, as undecoded data. `app` is the protocol of the frame's flow.
pub(crate) fn walk_data(out: &mut FieldWriter, packet: &Packet, app: Option<AppProtocol>) {
    let len = packet.payload().len();
    if len == 0 || packet.error.is_some() || !out.wants("data") {
        return;
    }
    let name = match app {
        Some(app) if packet.quoted_ip.is_none() => format!("{} data", app.name()).into(),
        _ => packet.next.name(),
    };
    let captured = 0..out.data.len();
    let mut out = out.read_subtree(&DATA, captured.clone(), format_args!("{name}: {len} bytes"));
    out.read(&DATA_BYTES, captured);
    out.add_derived(&DATA_LEN, len);
}

/// Says why decoding stopped early, if it did. An ICMP error quotes only the start of a packet, which is no fault.
pub(crate) fn walk_fault(out: &mut FieldWriter, packet: &Packet) {
    let Some(fault) = packet.error else { return };
    if packet.quoted_ip.is_some() {
        return;
    }
    match fault {
        DecodeError::Truncated => out.read_subtree(&SHORT, 0..0, format_args!("Cut by the snap length")),
        DecodeError::Malformed(why) => out.read_subtree(&MALFORMED, 0..0, format_args!("Malformed: {why}")),
        DecodeError::TooDeep => {
            out.read_subtree(&MALFORMED, 0..0, format_args!("More layers than wirelab decodes"))
        }
    };
}
