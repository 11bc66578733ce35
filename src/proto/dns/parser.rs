//! Takes DNS messages out of datagrams and streams, and hands them to the capture's [`super::Lookups`].

use super::lookups::{MessageOrigin, Pairing};
use super::message::{HEADER_LEN, Message};
use super::{DnsMessage, TLS_PORT, protocol_on};
use crate::decode::reader::be16;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::AppProtocol;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::{
    Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Next, Parsed, StreamContext,
    StreamParser, StreamProbe,
};

/// Over TCP, each message follows its length in two bytes (RFC 1035 section 4.2.2).
pub(super) const LENGTH_PREFIX_LEN: usize = 2;

/// Accepts any datagram to or from `port` that is long enough for a header.
pub(super) fn probe_datagram(
    datagram: &Datagram,
    ports: [u16; 2],
    port: u16,
) -> Option<Box<dyn DatagramParser>> {
    if ports.contains(&port) && datagram.payload.len() >= HEADER_LEN {
        Some(new_datagram_parser())
    } else {
        None
    }
}

pub(super) fn new_datagram_parser() -> Box<dyn DatagramParser> {
    Box::new(UdpParser)
}

/// Accepts any stream on one of the ports of DNS.
pub(super) fn probe_stream(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let protocol = match protocol_on(probe.ports.0) {
        _ if probe.is_declared() => AppProtocol::Dns,
        Some(protocol) => protocol,
        None if probe.tls_depth > 0 && probe.ports.0.contains(&TLS_PORT) => AppProtocol::Dns,
        None => return None,
    };
    Some(Box::new(TcpParser { protocol, directions: Pair::default() }))
}

/// The side that asks, given that `from` sent `message`.
fn client_of(message: &Message, from: Side) -> Side {
    if message.is_response() { !from } else { from }
}

/// Reads DNS over UDP. It keeps nothing, since a lookup may span several flows.
#[derive(Clone)]
struct UdpParser;

impl DatagramParser for UdpParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        let Some(message) = Message::parse(datagram.payload) else { return DatagramRole::Other };
        let protocol = parsed.protocol.unwrap_or(AppProtocol::Dns);
        // In mDNS every host both asks and answers.
        let has_client = protocol != AppProtocol::Mdns;
        if has_client {
            parsed.client.get_or_insert(client_of(&message, datagram.from));
        }

        // A fragmented query is counted once: from its first fragment, which holds the question.
        let is_first_fragment = datagram.part == DatagramPart::FirstFragment;
        let was_counted =
            datagram.part == DatagramPart::Reassembled { was_counted: true } && !message.is_response();
        let is_new = !datagram.is_copy && !was_counted;
        let mut pairing = Pairing::default();
        if is_new {
            let origin = MessageOrigin {
                flow: cx.flow,
                src: cx.ends[datagram.from],
                dst: cx.ends[!datagram.from],
                at: datagram.at,
                protocol,
                over_tcp: false,
                tenant: cx.tenant,
                is_first_fragment,
                is_cut: datagram.payload.len() < datagram.wire_len,
            };
            pairing = cx.lookups.on_message(&message, &origin, cx.events);
        }
        // The frame that completes a datagram is the one that shows it.
        if !is_first_fragment {
            let shown = DnsMessage { protocol, pairing, has_length_prefix: false };
            cx.events.add_in_payload(shown, 0..datagram.payload.len());
        }

        if !is_new || !has_client {
            DatagramRole::Other
        } else if !message.is_response() {
            DatagramRole::Request
        } else if is_first_fragment {
            // The flow must stay open for the rest of the response.
            DatagramRole::Other
        } else {
            DatagramRole::Response
        }
    }
}

/// What one side is sending over TCP, or on a stream of QUIC.
#[derive(Clone, Default)]
pub(super) struct Direction {
    /// The message under way, with its length prefix.
    pub buffer: MessageBuffer,
    /// A length was not captured, so only the start of a segment can be trusted to start a message.
    pub is_out_of_sync: bool,
}

impl Direction {
    /// Consumes `chunk` up to the end of the next message, and gives that message with its length prefix.
    pub(super) fn next_message(&mut self, chunk: &mut Chunk) -> Option<MessageBuffer> {
        if self.is_out_of_sync || !self.buffer.fill_to(chunk, LENGTH_PREFIX_LEN as u64) {
            return None;
        }
        if let Some(len) = be16(&self.buffer.bytes, 0)
            && !self.buffer.fill_to(chunk, LENGTH_PREFIX_LEN as u64 + u64::from(len))
        {
            return None;
        }
        Some(std::mem::take(&mut self.buffer))
    }
}

/// Reads DNS over TCP or TLS.
#[derive(Clone)]
struct TcpParser {
    protocol: AppProtocol,
    directions: Pair<Direction>,
}

impl StreamParser for TcpParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        parsed.protocol = Some(self.protocol);
        let direction = &mut self.directions[from];
        if chunk.starts_segment() {
            direction.is_out_of_sync = false;
        }
        while let Some(buffer) = direction.next_message(chunk) {
            let Some(message) = buffer.bytes.get(LENGTH_PREFIX_LEN..).and_then(Message::parse) else {
                direction.is_out_of_sync = true;
                break;
            };
            parsed.client = Some(client_of(&message, from));
            let origin = MessageOrigin {
                flow: cx.flow,
                src: cx.ends[from],
                dst: cx.ends[!from],
                at: chunk.ready,
                // Over TCP even mDNS and LLMNR have one client and one server.
                protocol: AppProtocol::Dns,
                over_tcp: true,
                tenant: cx.tenant,
                is_first_fragment: false,
                is_cut: buffer.is_cut(),
            };
            let pairing = cx.lookups.on_message(&message, &origin, cx.events);
            let shown = DnsMessage { protocol: self.protocol, pairing, has_length_prefix: true };
            cx.events.add_unless_previewed(shown, &buffer, 0..buffer.bytes.len());
        }
        Next::Continue
    }

    fn buffered_bytes(&self) -> usize {
        self.directions.0.iter().map(|direction| direction.buffer.bytes.len()).sum()
    }

    fn can_preview(&self) -> bool {
        true
    }
}
