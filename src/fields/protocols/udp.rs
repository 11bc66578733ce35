//! The fields of UDP.

use super::frame::{CHECKSUM_STATUS, checksum_status};
use super::prelude::*;
use crate::analysis::Annotations;
use crate::decode::layout::{ports, udp as layout};
use crate::decode::reader::be16;
use crate::decode::{Ip, checksum};

fields! {
    HEADER {
        SRCPORT = field("udp.srcport", "Source port", Dec, "The sending program's port, to which replies go.").bytes(ports::SRC).with_alias(&PORT);
        DSTPORT = field("udp.dstport", "Destination port", Dec, "Chooses the program that gets the payload.").bytes(ports::DST).with_alias(&PORT).selects_next_layer(&[]);
        LENGTH = field("udp.length", "Length", Dec, "Header and payload together.").bytes(layout::LENGTH);
        CHECKSUM = field("udp.checksum", "Checksum", Hex(4), "Guards the datagram and its IP addresses; 0 means none.").bytes(layout::CHECKSUM);
    }
    OTHER {
        UDP = field("udp", "UDP", Protocol, "Delivers one message to a program, or fails to, and tells nobody which.");
        PORT = field("udp.port", "Port", Dec, "Either UDP port.");
        STATUS = field("udp.checksum.status", "Checksum status", Dec, "Whether the checksum is right.").with_names(CHECKSUM_STATUS);
        STREAM = field("udp.stream", "Stream", Dec, "The flow's place among UDP flows, from 0.");
        RELATIVE = field("udp.time_relative", "Since the flow began", Seconds, "Time since the flow's first frame.");
        DELTA = field("udp.time_delta", "Since the flow's previous frame", Seconds, "Time since the flow's last frame in either direction.");
        PAYLOAD = field("udp.payload", "Payload", Bytes, "The message that the datagram carries.");
    }
}

/// Displays ", 49152 → 53" for a TCP or UDP header, or nothing if its ports were not captured.
pub(super) fn ports_suffix(header: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| match (be16(header, ports::SRC.start), be16(header, ports::DST.start)) {
        (Some(src), Some(dst)) => write!(f, ", {src} → {dst}"),
        _ => Ok(()),
    })
}

/// Adds the fields of the datagram that `out` holds. `annotations` is `None` for a tunnel's or a quoted one.
pub(crate) fn walk(out: &mut FieldWriter, annotations: Option<&Annotations>, ip: Option<&Ip>) {
    let datagram = out.data;
    let mut out = out.read_subtree(&UDP, 0..layout::LEN, format_args!("UDP{}", ports_suffix(datagram)));
    out.read_fixed(HEADER);
    let flow = annotations.and_then(|annotations| annotations.flow);
    if let Some(ip) = ip
        && (flow.is_some() || annotations.is_some_and(|annotations| annotations.is_damaged))
        && out.wants_field(&STATUS)
    {
        out.add_derived(&STATUS, checksum_status(checksum::transport(ip, datagram)));
    }
    if let Some(flow) = flow {
        out.add_derived(&STREAM, flow.stream);
        out.add_derived(&RELATIVE, flow.since_first);
        out.add_derived(&DELTA, flow.since_previous);
    }
    if datagram.len() > layout::LEN {
        out.add_hidden(&PAYLOAD, Value::Bytes(datagram[layout::LEN..].into()));
    }
}
