//! SSDP, with which UPnP devices find each other: the head of an HTTP message in one UDP datagram.
//!
//! As in Wireshark, it has HTTP's fields under a protocol of its own. It yields no exchanges: a search goes to a
//! multicast group, which any number of devices may answer from their own addresses, or none.

use serde::{Deserialize, Serialize};

use super::message::Dissect;
use super::parser::{Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed};
use super::protocol::ProtocolDescription;
use super::{AppProtocol, MessageContext, http};
use crate::walker::prelude::*;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["ssdp", "http"],
    fields: &[FIELDS],
    probe_datagram: Some(probe),
    declared_datagram: Some(|| Box::new(SsdpParser)),
    ..ProtocolDescription::named("SSDP")
};

const PORT: u16 = 1900;

fields! {
    OTHER {
        SSDP = field("ssdp", "SSDP", Protocol, "Finds printers, TVs and routers on the local network, with HTTP's headers in UDP. Its fields are HTTP's.");
    }
}

/// Devices often answer from another port than SSDP's, and then the header with their unique name gives them away.
fn probe(datagram: &Datagram, ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    let payload = datagram.payload;
    let is_ssdp = if ports.contains(&PORT) {
        http::Head::parse(payload).is_some()
    } else if payload.starts_with(b"HTTP/1.1 200") || payload.starts_with(b"NOTIFY * HTTP/1.1") {
        http::Head::parse(payload)?.headers().any(|header| header.is("usn"))
    } else {
        payload.starts_with(b"M-SEARCH * HTTP/1.1")
    };
    if is_ssdp { Some(Box::new(SsdpParser)) } else { None }
}

#[derive(Clone)]
struct SsdpParser;

impl DatagramParser for SsdpParser {
    fn on_datagram(&mut self, datagram: &Datagram, cx: &mut DatagramContext, _: &mut Parsed) -> DatagramRole {
        // The frame that completes a datagram is the one that shows it.
        let is_shown = cx.events.is_frame_shown() && datagram.part != DatagramPart::FirstFragment;
        if is_shown && http::Head::parse(datagram.payload).is_some() {
            cx.events.add_in_payload(SsdpMessage, 0..datagram.payload.len());
        }
        DatagramRole::Other
    }
}

/// An SSDP message, all of which is in its own bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SsdpMessage;

impl Dissect for SsdpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Ssdp
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        http::walk_head(out, &SSDP, None, context);
    }

    /// The start line, and the kind of device or service that is sought or announced.
    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        let Some(head) = http::Head::parse(message) else { return Ok(()) };
        info.push_str(head.text(&(0..head.headers_at)).trim_end());
        match head.headers().find(|header| header.is("st") || header.is("nt")) {
            Some(target) => write!(info, " ({})", String::from_utf8_lossy(target.value)),
            None => Ok(()),
        }
    }
}
