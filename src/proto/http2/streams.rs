//! The open streams of a connection, each on its way to being an exchange.

use std::collections::BTreeMap;

use super::frame::{self, CANCEL, END_STREAM, FrameHeader, NO_ERROR};
use super::hpack::HeaderList;
use crate::base::limits::{Cap, OPEN_STREAMS};
use crate::base::units::{FrameNo, Moment, TimeDelta};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::http::{Exchange, GrpcStatus, Version};
use crate::proto::parser::{Parsed, StreamContext};
use crate::proto::transaction::{AnswerEnd, Cause, OpenRequest, Stop};
use crate::proto::{Extent, Reply};

/// The most that an exchange keeps of a path, host or content type. Without a limit, one byte of a header block
/// could make each of many exchanges copy a very long table entry.
const MAX_VALUE_BYTES: usize = 8 << 10;
/// How much of a body may be sent before the receiver allows more, by default (RFC 9113 section 6.9.2).
const INITIAL_WINDOW_BYTES: u64 = 65_535;
/// The request that asks for an upgrade to h2c becomes this stream (RFC 7540 section 3.2).
const UPGRADE_STREAM: u32 = 1;

/// A header block that has been decompressed.
pub(super) struct DecodedBlock<'a> {
    /// The header of the HEADERS or PUSH_PROMISE frame that began it.
    pub header: FrameHeader,
    /// For a PUSH_PROMISE, the stream on which the response will come.
    pub promised_stream: Option<u32>,
    pub list: &'a HeaderList,
    /// The text that `list` describes.
    pub text: &'a [u8],
    pub extent: Extent,
}

impl DecodedBlock<'_> {
    /// About how much of it an exchange keeps. Cookies, for one, are not kept.
    fn kept_bytes(&self) -> usize {
        let is_kept =
            |name: &[u8]| name.starts_with(b":") || name.starts_with(b"content-") || name == b"host";
        let kept = self.list.iter(self.text).filter(|header| is_kept(header.name.bytes()));
        kept.map(|header| header.value.bytes().len().min(MAX_VALUE_BYTES)).sum()
    }

    fn has(&self, name: &str) -> bool {
        self.list.find(self.text, name).is_some()
    }

    /// The value of the first header of this name.
    fn value(&self, name: &str) -> Option<String> {
        let value = self.list.find(self.text, name)?;
        Some(String::from_utf8_lossy(&value[..value.len().min(MAX_VALUE_BYTES)]).into_owned())
    }
}

/// The streams of one connection whose exchanges are not finished.
#[derive(Clone, Default)]
pub(super) struct Streams {
    pub client: Option<Side>,
    /// The stream of the last frame that the client sent.
    pub latest_client_stream: u32,
    open: BTreeMap<u32, Box<Exchange>>,
    /// The most text that an exchange has kept from one header block.
    longest_text: usize,
    /// The highest stream that the client has opened. One below it that is not open is over.
    highest_stream: u32,
    has_seen_request: bool,
    /// Some of the client's frames went by unread, so a response may be the first sign of a stream.
    may_lack_requests: bool,
    /// The latest frame in which the server's stream was out of sync. An earlier request may have ended unseen.
    pub unsure_until: FrameNo,
    goaway: Option<Box<GoAway>>,
}

/// A GOAWAY frame (RFC 9113 section 6.8).
#[derive(Clone, Copy)]
pub(super) struct GoAway {
    pub from: Side,
    pub at: Moment,
    /// The highest of the other side's streams that its sender may still act on.
    pub last_stream: u32,
    pub error: u32,
}

/// What is known of a stream whose response has not ended.
fn open_request(exchange: &Exchange, stop: Option<Stop>) -> Box<OpenRequest> {
    // A client that has stopped reading a large body stops it by flow control, which is not followed here.
    let may_be_held_back = exchange.body_bytes >= Some(INITIAL_WINDOW_BYTES);
    let is_all_due = exchange.stated_length.is_some() && !may_be_held_back;
    Box::new(OpenRequest {
        stop,
        is_partial: !exchange.request_body.has_ended && exchange.request_body_bytes.is_some(),
        answer_end: if is_all_due { AnswerEnd::Length } else { AnswerEnd::Mark },
        ..OpenRequest::default()
    })
}

/// What a RST_STREAM or GOAWAY frame with this `error` does to a request.
fn cause_of(message: &'static str, by_client: bool, error: u32) -> Cause {
    if by_client && matches!(error, NO_ERROR | CANCEL) {
        return Cause::Cancelled;
    }
    Cause::Aborted { by_client, message, code: frame::error_name(error) }
}

impl Streams {
    /// Starts with the HTTP/1.1 request that asked for an upgrade. The 101 was only an interim answer to it.
    pub(crate) fn upgraded(client: Side, mut exchange: Box<Exchange>) -> Streams {
        exchange.version = Version::Http2;
        exchange.stream = Some(UPGRADE_STREAM);
        exchange.turn.response = None;
        exchange.body_bytes = None;
        exchange.is_complete = false;
        Streams {
            client: Some(client),
            latest_client_stream: UPGRADE_STREAM,
            open: BTreeMap::from([(UPGRADE_STREAM, exchange)]),
            highest_stream: UPGRADE_STREAM,
            has_seen_request: true,
            ..Streams::default()
        }
    }

    /// About how much memory they take.
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.open.len() * (size_of::<Exchange>() + self.longest_text)
    }

    /// The exchange of `stream`, which is opened if need be. At the cap, the oldest is reported to make room.
    fn get_or_open(&mut self, stream: u32, cx: &mut StreamContext, parsed: &mut Parsed) -> &mut Exchange {
        if self.open.len() >= OPEN_STREAMS
            && !self.is_open(stream)
            && let Some((_, oldest)) = self.open.pop_first()
        {
            parsed.transactions.push(oldest);
            cx.events.reached.record(Cap::OpenStreams, 1);
        }
        self.open.entry(stream).or_insert_with(|| {
            Box::new(Exchange { version: Version::Http2, stream: Some(stream), ..Exchange::default() })
        })
    }

    /// Acts on a request, a response, a promise or trailers. For a final response, gives the request that it answers.
    pub(crate) fn on_header_block(
        &mut self,
        from: Side,
        block: DecodedBlock,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Reply> {
        let header = block.header;
        let status: Option<u16> = block.value(":status").and_then(|status| status.parse().ok());
        let names_request = block.promised_stream.is_none() && (block.has(":method") || block.has(":path"));
        if names_request {
            self.client.get_or_insert(from);
        } else if status.is_some() {
            self.client.get_or_insert(!from);
        }
        let is_client = self.client? == from;
        self.longest_text = self.longest_text.max(block.kept_bytes());

        if let Some(promised_stream) = block.promised_stream {
            let exchange = self.on_request(promised_stream, block, cx, parsed);
            exchange.is_pushed = true;
            exchange.request_body.has_ended = true;
            return None;
        }
        let is_interim_response = !is_client && matches!(status, Some(100..200));
        if is_interim_response {
            return None;
        }

        // After a gap the headers may not decode, and then the state of the stream tells what the block is.
        let is_new_stream = header.stream > self.highest_stream;
        let (is_request, is_response) = match self.open.get(&header.stream) {
            Some(open) => {
                (is_client && open.turn.request.is_none(), !is_client && open.turn.response.is_none())
            }
            None if is_client => (names_request || is_new_stream, false),
            None => (false, is_new_stream || (self.may_lack_requests && status.is_some())),
        };
        let ends_response = !is_client && header.has(END_STREAM);
        let grpc_status = if ends_response { block.list.find(block.text, "grpc-status") } else { None };
        let grpc_status = grpc_status.and_then(GrpcStatus::parse);
        let mut reply = None;
        if is_request {
            self.highest_stream = self.highest_stream.max(header.stream);
            self.on_request(header.stream, block, cx, parsed);
        } else if is_response {
            reply = self.on_response(from, status, block, cx, parsed);
        } else {
            // These are trailers, or the stream is over.
            self.extend(from, header.stream, block.extent, cx);
        }
        if grpc_status.is_some()
            && let Some(exchange) = self.open.get_mut(&header.stream)
        {
            exchange.grpc_status = grpc_status;
        }
        self.end_if_last(from, header, parsed);
        reply
    }

    fn on_request(
        &mut self,
        stream: u32,
        block: DecodedBlock,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> &mut Exchange {
        let is_first_request = !std::mem::replace(&mut self.has_seen_request, true);
        let exchange = self.get_or_open(stream, cx, parsed);
        exchange.method = block.value(":method");
        exchange.host = block.value(":authority").or_else(|| block.value("host"));
        exchange.uri = block.value(":path");
        if exchange.uri.is_none() && exchange.method.as_deref() == Some("CONNECT") {
            exchange.uri = exchange.host.clone();
        }
        exchange.request_body.codings = block.value("content-encoding").unwrap_or_default();
        exchange.request_body_bytes = Some(0);
        for header in block.list.iter(block.text) {
            exchange.named_times.read_header(header.name.bytes(), header.value.bytes());
        }
        // Streams do not queue behind each other, and only the first waits for the connection's set-up.
        exchange.turn.previous_end = if is_first_request { None } else { Some(block.extent.due) };
        exchange.turn.request = Some(block.extent);
        exchange
    }

    fn on_response(
        &mut self,
        server: Side,
        status: Option<u16>,
        block: DecodedBlock,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Reply> {
        let is_latest_request = self.latest_client_stream == block.header.stream;
        let exchange = self.get_or_open(block.header.stream, cx, parsed);
        let reply =
            exchange.turn.request.as_ref().map(|request| Reply::new(request.first, block.extent.first));
        cx.events.add_answer(reply, block.extent.last.frame);

        exchange.status = status;
        exchange.body_bytes = Some(0);
        exchange.content_type = block.value("content-type");
        exchange.content_encoding = block.value("content-encoding");
        exchange.response_body.codings = exchange.content_encoding.clone().unwrap_or_default();
        exchange.read_content_range(block.list.find(block.text, "content-range").unwrap_or_default());
        exchange.stated_length = block.value("content-length").and_then(|length| length.parse().ok());
        exchange.turn.is_open_ended = exchange.stated_length.is_none();
        exchange.turn.on_response(block.extent, server, cx.tcp, is_latest_request);
        if exchange.is_pushed {
            // The server made up the request, so no round trip lies between the two.
            exchange.turn.network = Some(TimeDelta::ZERO);
        }
        reply
    }

    /// Extends the request or the response of `stream` over one more frame.
    pub(crate) fn extend(&mut self, from: Side, stream: u32, frame: Extent, cx: &StreamContext) {
        let Some(exchange) = self.open.get_mut(&stream) else { return };
        let turn = &mut exchange.turn;
        if self.client == Some(from) {
            if let Some(request) = &mut turn.request {
                request.append(&frame);
            }
        } else if let Some(response) = &mut turn.response {
            response.append(&frame);
        } else {
            // The response's headers were missed, so this frame starts it.
            let is_latest_request = false;
            turn.on_response(frame, from, cx.tcp, is_latest_request);
        }
    }

    /// Counts the first `count` bytes of `chunk` as part of a body on `stream`.
    pub(crate) fn on_content(
        &mut self,
        from: Side,
        stream: u32,
        chunk: &Chunk,
        count: u64,
        cx: &mut StreamContext,
    ) {
        let Some(exchange) = self.open.get_mut(&stream) else { return };
        let (body, body_bytes) = if self.client == Some(from) {
            if let Some(earlier_bytes) = exchange.request_body_bytes {
                let piece = &chunk.bytes[..chunk.bytes.len().min(count as usize)];
                exchange.named_times.read_body(piece, earlier_bytes + count);
            }
            (&mut exchange.request_body, &mut exchange.request_body_bytes)
        } else {
            exchange.missing_bytes += count.saturating_sub(chunk.bytes.len() as u64);
            (&mut exchange.response_body, &mut exchange.body_bytes)
        };
        match body_bytes {
            Some(total) => *total += count,
            None => body.has_gap = true,
        }
        body.append(chunk, count, &mut cx.events.bodies);
    }

    /// Ends a request or response if its frame has END_STREAM, and reports the exchange once both have ended.
    pub(crate) fn end_if_last(&mut self, from: Side, header: FrameHeader, parsed: &mut Parsed) {
        if !header.has(END_STREAM) {
            return;
        }
        let Some(exchange) = self.open.get_mut(&header.stream) else { return };
        if self.client == Some(from) {
            exchange.request_body.has_ended = true;
        } else {
            exchange.is_complete = true;
            exchange.body_bytes = exchange.body_bytes.or(exchange.stated_length);
        }
        if exchange.is_complete
            && exchange.request_body.has_ended
            && let Some(exchange) = self.open.remove(&header.stream)
        {
            parsed.transactions.push(exchange);
        }
    }

    /// Reports the exchange of a stream that either side has reset.
    pub(crate) fn on_reset(&mut self, from: Side, stream: u32, error: u32, at: Moment, parsed: &mut Parsed) {
        let Some(mut exchange) = self.open.remove(&stream) else { return };
        if !exchange.is_complete {
            exchange.reset = Some(error);
            let mut cause = cause_of("RST_STREAM", self.client == Some(from), error);
            // Nobody waits for a push, and a client may have had all that it wanted of a response.
            let has_whole_body =
                exchange.stated_length.is_some() && exchange.body_bytes == exchange.stated_length;
            if exchange.is_pushed || has_whole_body {
                cause = Cause::Cancelled;
            }
            if cause != Cause::Cancelled || self.is_followed(&exchange) {
                exchange.turn.open = Some(open_request(&exchange, Some(Stop { at, cause })));
                parsed.has_stopped_request = true;
            }
        }
        parsed.transactions.push(exchange);
    }

    /// Whether every frame of the server's since the request has been read.
    fn is_followed(&self, exchange: &Exchange) -> bool {
        let first_message = exchange.turn.request.as_ref().or(exchange.turn.response.as_ref());
        first_message.is_some_and(|message| message.first.frame >= self.unsure_until)
    }

    /// Keeps the GOAWAY that says most: one with an error, or else the server's latest.
    pub(crate) fn on_goaway(&mut self, goaway: GoAway) {
        let has_error = self.goaway.as_ref().is_some_and(|earlier| earlier.error != NO_ERROR);
        if !has_error && (goaway.error != NO_ERROR || self.client != Some(goaway.from)) {
            self.goaway = Some(Box::new(goaway));
        }
    }

    /// How a GOAWAY ended `stream`. One without an error lets the streams that the server has begun go on.
    fn stop_by_goaway(&self, stream: u32) -> Option<Stop> {
        let &GoAway { from, at, last_stream, error } = self.goaway.as_deref()?;
        if error != NO_ERROR {
            return Some(Stop { at, cause: cause_of("GOAWAY", self.client == Some(from), error) });
        }
        (stream > last_stream).then_some(Stop { at, cause: Cause::Declined })
    }

    /// Frames from `from` went by unread. They may have belonged to any body under way, whose length is now unknown.
    pub(crate) fn on_skipped_frames(&mut self, from: Side) {
        let is_client = self.client == Some(from);
        self.may_lack_requests |= is_client || self.client.is_none();
        for exchange in self.open.values_mut() {
            if is_client && !exchange.request_body.has_ended {
                exchange.request_body_bytes = None;
                exchange.request_body.has_gap = true;
            } else if !is_client && !exchange.is_complete && exchange.turn.response.is_some() {
                exchange.body_bytes = None;
                exchange.response_body.has_gap = true;
            }
        }
    }

    pub(crate) fn is_open(&self, stream: u32) -> bool {
        self.open.contains_key(&stream)
    }

    /// Whether a frame found by searching could be on this stream. A client numbers its streams in steps of two.
    pub(crate) fn is_plausible(&self, stream: u32) -> bool {
        let is_numbering_unknown = self.highest_stream == 0;
        is_numbering_unknown || stream <= self.highest_stream.saturating_add(2 * OPEN_STREAMS as u32)
    }

    /// Reports every open stream as it is. Unless the server's frames `are_followed`, any may have ended unseen.
    pub(crate) fn finish_all(&mut self, are_followed: bool, parsed: &mut Parsed) {
        let has_response = |exchange: &Exchange| !exchange.is_complete && exchange.turn.response.is_some();
        let is_any_responding = self.open.values().any(|exchange| has_response(exchange));
        for (stream, mut exchange) in std::mem::take(&mut self.open) {
            if are_followed && self.is_followed(&exchange) && !exchange.is_complete && !exchange.is_pushed {
                let mut open = open_request(&exchange, self.stop_by_goaway(stream));
                open.is_behind_another = is_any_responding && !has_response(&exchange);
                exchange.turn.open = Some(open);
            }
            parsed.transactions.push(exchange);
        }
    }
}
