//! What the frames and the end of a stream mean for the request or response on it (RFC 9114 section 4.1).

use super::blocked::{BlockedStream, HeaderBlock};
use super::fields::Http3Message;
use super::frame::{self, WholeFrame};
use super::parser::{Http3Parser, Role, Stream};
use crate::base::limits::{Cap, HEADER_BLOCK_BYTES, OPEN_STREAMS};
use crate::base::units::Moment;
use crate::decode::names::name_or_hex;
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::http::Exchange;
use crate::proto::multiplex::header_fields::ShownHeaders;
use crate::proto::multiplex::{DecodedBlock, StreamReset};
use crate::proto::quic::packet::read_varint;
use crate::proto::quic::{AbortKind, ApplicationContext, StreamAbort, StreamId};
use crate::proto::{Extent, Reply};

/// Names the exchange of a push, which is promised before it has a stream. No request's stream has such a number.
pub(super) fn push_key(push_id: u64) -> Option<u32> {
    u32::try_from(push_id).ok()?.checked_mul(4)?.checked_add(1)
}

/// Whether a response has less of its body than it stated (RFC 9114 section 4.1.2).
fn is_short(exchange: &Exchange) -> bool {
    // If the request was missed, an empty response may have answered a HEAD.
    let has_body =
        (exchange.method.is_some() && !exchange.has_no_response_body()) || exchange.body_bytes > Some(0);
    has_body && exchange.body_bytes.is_some() && exchange.body_bytes < exchange.stated_length
}

impl Http3Parser {
    /// Acts on a frame of a stream that carries a request or a response.
    pub(super) fn on_message_frame(
        &mut self,
        id: StreamId,
        key: u32,
        from: Side,
        frame: WholeFrame,
        cx: &mut ApplicationContext,
    ) {
        let WholeFrame { header, kept, extent } = frame;
        let mut payload = header.payload(&kept.bytes);
        let push_id = match header.kind {
            frame::DATA => {
                return cx.for_streams(key, |cx| self.exchanges.on_data_frame(key, from, extent, cx));
            }
            frame::HEADERS => None,
            frame::PUSH_PROMISE if from != cx.client => {
                let Some(push_id) = read_varint(&mut payload) else { return };
                Some(push_id)
            }
            _ => return,
        };
        if header.total_len() > HEADER_BLOCK_BYTES as u64 {
            cx.events.reached.record(Cap::HeaderBlock, 1);
        }
        let sender = &mut self.senders[from];
        let block = HeaderBlock {
            bytes: payload.bytes().to_vec(),
            prefix: sender.table.read_prefix(payload.bytes()),
            push_id,
            is_cut: (kept.bytes.len() as u64) < header.total_len(),
            extent,
        };
        if sender.table.must_wait_for(block.required_inserts()) {
            sender.blocked.block(id, block);
        } else {
            let was_blocked = false;
            self.on_header_block(id, from, block, was_blocked, cx);
        }
    }

    /// Decodes the headers of a blocked stream, and reads what came after them. `entries_came` says when the entries
    /// that they need were seen, unless they are decoded without.
    pub(super) fn unblock(
        &mut self,
        id: StreamId,
        from: Side,
        entries_came: Option<Moment>,
        cx: &mut ApplicationContext,
    ) {
        let Some(BlockedStream { mut block, held, .. }) = self.senders[from].blocked.take(id) else { return };
        // The receiver could read none of it sooner.
        let delayed = |ready: Moment| entries_came.filter(|came| came.frame > ready.frame).unwrap_or(ready);
        block.extent.last = delayed(block.extent.last);
        let was_blocked = true;
        self.on_header_block(id, from, block, was_blocked, cx);
        for held in &held {
            let mut chunk = held.chunk();
            chunk.ready = delayed(chunk.ready);
            if held.is_end { self.end_stream(id, from, chunk, cx) } else { self.read(id, from, chunk, cx) }
        }
    }

    fn on_header_block(
        &mut self,
        id: StreamId,
        from: Side,
        block: HeaderBlock,
        was_blocked: bool,
        cx: &mut ApplicationContext,
    ) {
        let (mut list, text) = self.senders[from].table.decode(&block.bytes, block.prefix);
        list.unknown = list.unknown.max(block.is_cut.into());
        if list.is_over_cap {
            cx.events.reached.record(Cap::HeaderBlock, 1);
        }
        let decoded = DecodedBlock { list: &list, text: &text, extent: block.extent };
        let mut reply = None;
        match block.push_id {
            Some(push_id) => self.on_promise(push_id, decoded, cx),
            None => reply = self.on_headers(id, from, decoded, cx),
        }
        if cx.events.is_frame_shown() {
            let headers = Box::new(ShownHeaders { list, reply });
            let blocked_stream = was_blocked.then_some(id.0);
            cx.events.add_joined(Http3Message::Headers { headers, blocked_stream }, text, Vec::new());
        }
    }

    /// A push may be promised on several streams, and the first promise counts.
    fn on_promise(&mut self, push_id: u64, block: DecodedBlock, cx: &mut ApplicationContext) {
        let Some(key) = push_key(push_id).filter(|key| !self.abandoned.contains(key)) else { return };
        if self.exchanges.get(key).is_some_and(|exchange| exchange.turn.request.is_some()) {
            return;
        }
        cx.for_streams(key, |cx| {
            let stream = self.exchanges.get(key).and_then(|exchange| exchange.stream);
            self.exchanges.on_promise(key, block, cx);
            self.exchanges.get_or_open(key, cx).stream = stream;
        });
    }

    /// Acts on a head or on trailers. For a final response, gives the request that it answers.
    fn on_headers(
        &mut self,
        id: StreamId,
        from: Side,
        block: DecodedBlock,
        cx: &mut ApplicationContext,
    ) -> Option<Reply> {
        let is_client = from == cx.client;
        let stream = self.senders[from].streams.get_mut(&id)?;
        let key = stream.key()?;
        if (!is_client && block.is_interim_response()) || self.abandoned.contains(&key) {
            return None;
        }
        let is_head = !std::mem::replace(&mut stream.has_head, true);
        cx.for_streams(key, |cx| {
            if !is_head {
                self.exchanges.on_trailers(key, from, block, cx);
            } else if is_client {
                self.exchanges.on_request(key, block, cx);
            } else {
                return self.exchanges.on_response(key, from, block, cx);
            }
            None
        })
    }

    /// Extends a message over a chunk whose frames are not read.
    pub(super) fn extend_over(&mut self, key: u32, from: Side, chunk: &Chunk, cx: &mut ApplicationContext) {
        let mut extent = Extent::starting_with(chunk);
        extent.cover(chunk, chunk.offset + chunk.wire_len() as i64);
        cx.for_streams(key, |cx| self.exchanges.extend(key, from, extent, cx));
    }

    /// Takes one direction of a stream away, and adds to its message the DATA frame that was under way.
    fn take_stream(&mut self, id: StreamId, from: Side, cx: &mut ApplicationContext) -> Option<Stream> {
        let sender = &mut self.senders[from];
        let mut stream = *sender.streams.remove(&id)?;
        sender.frame_bytes -= stream.frames.buffered_bytes();
        if let (Role::Message { key }, Some(extent)) = (&stream.role, stream.frames.take_partial_data()) {
            cx.for_streams(*key, |cx| self.exchanges.extend(*key, from, extent, cx));
        }
        Some(stream)
    }

    /// Reads what waits on one direction of a stream that will not go on, and takes it away.
    pub(super) fn close_stream(
        &mut self,
        id: StreamId,
        from: Side,
        cx: &mut ApplicationContext,
    ) -> Option<Stream> {
        while self.senders[from].blocked.contains(id) {
            self.unblock(id, from, None, cx);
        }
        self.take_stream(id, from, cx)
    }

    /// Ends the request or response of a stream whose bytes have all been read. `end` is an empty chunk after them.
    pub(super) fn end_stream(&mut self, id: StreamId, from: Side, end: Chunk, cx: &mut ApplicationContext) {
        if self.senders[from].blocked.hold(id, &end, true) {
            return;
        }
        let stream = self.take_stream(id, from, cx).unwrap_or_else(|| Stream::new(id));
        let Some(key) = stream.key() else { return };
        if from != cx.client && matches!(stream.role, Role::Message { .. }) {
            let is_whole = stream.has_head
                && !stream.frames.is_mid_frame()
                && !self.exchanges.get(key).is_some_and(is_short);
            if !is_whole {
                return self.exchanges.on_early_end(key, end.ready, cx.parsed);
            }
        }
        self.extend_over(key, from, &end, cx);
        self.exchanges.on_end_of_message(key, from, cx.parsed);
    }

    /// Acts on a RESET_STREAM or STOP_SENDING frame (RFC 9114 section 4.1.1).
    pub(super) fn abort_exchange(&mut self, abort: StreamAbort, cx: &mut ApplicationContext) {
        let StreamAbort { id, from, kind, error, at } = abort;
        let by_client = from == cx.client;
        let is_request_stream = id.is_bidirectional() && id.is_opened_by_client();
        let push = self.senders[!cx.client].streams.get(&id).and_then(|stream| stream.key());
        let key = if is_request_stream { u32::try_from(id.0).ok() } else { push };
        if kind == AbortKind::ResetStream {
            self.close_stream(id, from, cx);
        }
        let Some(key) = key else { return };
        if kind == AbortKind::StopSending && !by_client {
            return self.exchanges.on_rest_of_request_declined(key, cx.parsed);
        }
        // A client must answer STOP_SENDING with RESET_STREAM, and still wants the response.
        let was_declined =
            self.exchanges.get(key).is_some_and(|exchange| exchange.is_rest_of_request_declined);
        if kind == AbortKind::ResetStream && by_client && was_declined {
            return;
        }

        for side in [cx.client, !cx.client] {
            self.unblock(id, side, None, cx);
            let stream = self.senders[side].streams.get_mut(&id);
            if let Some(extent) = stream.and_then(|stream| stream.frames.take_partial_data()) {
                cx.for_streams(key, |cx| self.exchanges.extend(key, side, extent, cx));
            }
        }
        let code = name_or_hex(frame::ERRORS, error);
        let is_cancellation = frame::fault_name(error).is_none();
        self.exchanges.on_reset(
            key,
            StreamReset { from, at, message: kind.name(), code, is_cancellation },
            cx.parsed,
        );
        self.abandoned.insert(key);
        if self.abandoned.len() > OPEN_STREAMS {
            self.abandoned.pop_first();
        }
    }
}
