//! DNS over QUIC (RFC 9250). Each lookup has a stream of its own, on which messages are framed as over TCP.

use std::collections::BTreeMap;

use super::DnsMessage;
use super::lookups::MessageOrigin;
use super::message::Message;
use super::parser::{Direction, LENGTH_PREFIX_LEN};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::AppProtocol;
use crate::proto::quic::{AbortKind, ApplicationContext, QuicApplication, StreamAbort, StreamId};

pub(super) fn select(alpn: &str) -> Option<Box<dyn QuicApplication>> {
    if alpn == "doq" { Some(Box::new(QuicParser::default())) } else { None }
}

#[derive(Clone, Default)]
struct QuicParser {
    /// QUIC caps how many are open, and says when each is over.
    streams: Pair<BTreeMap<StreamId, Direction>>,
    buffered_bytes: Pair<usize>,
}

impl QuicParser {
    fn forget(&mut self, id: StreamId, from: Side) {
        if let Some(stream) = self.streams[from].remove(&id) {
            self.buffered_bytes[from] -= stream.buffer.bytes.len();
        }
    }
}

impl QuicApplication for QuicParser {
    fn on_data(&mut self, id: StreamId, from: Side, mut chunk: Chunk, cx: &mut ApplicationContext) {
        let Some(flow) = &mut cx.flow else { return };
        let stream = self.streams[from].entry(id).or_default();
        self.buffered_bytes[from] -= stream.buffer.bytes.len();
        while let Some(buffer) = stream.next_message(&mut chunk) {
            let Some(mut message) = buffer.bytes.get(LENGTH_PREFIX_LEN..).and_then(Message::parse) else {
                stream.is_out_of_sync = true;
                break;
            };
            // Every message has the id 0, and its stream ties an answer to its query.
            message.header.id = (id.0 / 4) as u16;
            let origin = MessageOrigin {
                flow: flow.id,
                src: flow.ends[from],
                dst: flow.ends[!from],
                at: chunk.ready,
                protocol: AppProtocol::Dns,
                // As over TCP, no answer is too large and no query needs to be sent again.
                over_tcp: true,
                tenant: flow.tenant,
                is_first_fragment: false,
                is_cut: buffer.is_cut(),
            };
            let pairing = flow.lookups.on_message(&message, &origin, cx.events);
            cx.events.add_message(
                DnsMessage { protocol: AppProtocol::Dns, pairing, has_length_prefix: true },
                &buffer,
            );
        }
        self.buffered_bytes[from] += stream.buffer.bytes.len();
    }

    fn on_end_of_stream(&mut self, id: StreamId, from: Side, _end: Chunk, _cx: &mut ApplicationContext) {
        self.forget(id, from);
    }

    fn on_abort(&mut self, abort: StreamAbort, _cx: &mut ApplicationContext) {
        if abort.kind == AbortKind::ResetStream {
            self.forget(abort.id, abort.from);
        }
    }

    fn on_stream_dropped(&mut self, id: StreamId, from: Side, _cx: &mut ApplicationContext) {
        self.forget(id, from);
    }

    fn on_early_data_rejected(&mut self, client: Side) {
        self.streams[client].clear();
        self.buffered_bytes[client] = 0;
    }

    fn buffered_bytes(&self) -> usize {
        self.buffered_bytes.0.iter().sum()
    }
}
