//! The open streams of a connection, each on its way to being an exchange.

use std::collections::BTreeMap;

use super::endings::GoAway;
use super::headers::HeaderList;
use super::websockets::WebSockets;
use crate::base::limits::{Cap, OPEN_STREAMS};
use crate::base::units::{FrameNo, TimeDelta};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::http::{Exchange, GrpcCall, GrpcStatus, Version};
use crate::proto::parser::Parsed;
use crate::proto::transaction::{PathTiming, Stop};
use crate::proto::{EventSink, Extent, Reply};

/// The most that an exchange keeps of a path, host or content type. Without a limit, one byte of a header block
/// could make each of many exchanges copy a very long table entry.
const MAX_VALUE_BYTES: usize = 8 << 10;

/// What [`Streams`] may consult and add to.
pub(crate) struct StreamsContext<'a> {
    pub path: &'a dyn PathTiming,
    pub events: &'a mut EventSink,
    pub parsed: &'a mut Parsed,
}

/// A header block that has been decompressed.
pub(crate) struct DecodedBlock<'a> {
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

    /// The value of the first header of this name.
    pub(crate) fn find(&self, name: &str) -> Option<&[u8]> {
        self.list.find(self.text, name)
    }

    /// The same as text.
    fn value(&self, name: &str) -> Option<String> {
        let value = self.find(name)?;
        Some(String::from_utf8_lossy(&value[..value.len().min(MAX_VALUE_BYTES)]).into_owned())
    }

    pub(crate) fn status(&self) -> Option<u16> {
        str::from_utf8(self.find(":status")?).ok()?.parse().ok()
    }

    /// Whether it is a response that another will follow (RFC 9110 section 15.2).
    pub(crate) fn is_interim_response(&self) -> bool {
        matches!(self.status(), Some(100..200))
    }
}

/// The streams of one connection whose exchanges are not finished.
#[derive(Clone)]
pub(crate) struct Streams {
    version: Version,
    pub client: Option<Side>,
    /// The stream of the last frame that the client sent.
    pub latest_client_stream: u32,
    pub(super) open: BTreeMap<u32, Box<Exchange>>,
    pub websockets: WebSockets,
    /// The most text that an exchange has kept from one header block.
    longest_text: usize,
    has_seen_request: bool,
    /// The latest frame in which the server's frames were out of sync. An earlier request may have ended unseen.
    pub unsure_until: FrameNo,
    pub(super) goaway: Option<GoAway>,
    /// The error with which either side gave the whole connection up.
    pub(super) failure: Option<Box<Stop>>,
}

impl Streams {
    pub(crate) fn new(version: Version) -> Streams {
        Streams {
            version,
            client: None,
            latest_client_stream: 0,
            open: BTreeMap::new(),
            websockets: WebSockets::default(),
            longest_text: 0,
            has_seen_request: false,
            unsure_until: FrameNo::default(),
            goaway: None,
            failure: None,
        }
    }

    /// Opens `stream` with a request that was sent in another version of HTTP.
    pub(crate) fn adopt(&mut self, stream: u32, mut exchange: Box<Exchange>) {
        exchange.version = self.version;
        exchange.stream = Some(stream);
        self.latest_client_stream = stream;
        self.has_seen_request = true;
        self.open.insert(stream, exchange);
    }

    /// About how much memory they take.
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.open.len() * (size_of::<Exchange>() + self.longest_text) + self.websockets.buffered_bytes()
    }

    /// The exchange of `stream`, if it is open.
    pub(crate) fn get(&self, stream: u32) -> Option<&Exchange> {
        self.open.get(&stream).map(Box::as_ref)
    }

    /// The exchange of `stream`, which is opened if need be. At the cap, the oldest is reported to make room.
    pub(crate) fn get_or_open(&mut self, stream: u32, cx: &mut StreamsContext) -> &mut Exchange {
        if self.open.len() >= OPEN_STREAMS
            && !self.open.contains_key(&stream)
            && let Some((_, oldest)) = self.open.pop_first()
        {
            cx.parsed.transactions.push(oldest);
            cx.events.reached.record(Cap::OpenStreams, 1);
        }
        let version = self.version;
        self.open
            .entry(stream)
            .or_insert_with(|| Box::new(Exchange { version, stream: Some(stream), ..Exchange::default() }))
    }

    pub(crate) fn on_request(
        &mut self,
        stream: u32,
        block: DecodedBlock,
        cx: &mut StreamsContext,
    ) -> &mut Exchange {
        self.longest_text = self.longest_text.max(block.kept_bytes());
        let is_first_request = !std::mem::replace(&mut self.has_seen_request, true);
        let exchange = self.get_or_open(stream, cx);
        exchange.method = block.value(":method");
        exchange.host = block.value(":authority").or_else(|| block.value("host"));
        exchange.uri = block.value(":path");
        exchange.asks_for_websocket = block.find(":protocol") == Some(b"websocket");
        if exchange.uri.is_none() && exchange.method.as_deref() == Some("CONNECT") {
            exchange.uri = exchange.host.clone();
        }
        exchange.request_body.codings = block.value("content-encoding").unwrap_or_default();
        exchange.request_body_bytes = Some(0);
        // The type may refer to a header from before the capture, and a deadline then shows a call as well.
        let timeout = block.find("grpc-timeout");
        match block.find("content-type").or(timeout.and(Some(b"application/grpc"))) {
            Some(media_type) => exchange.grpc = GrpcCall::of_type(media_type, timeout),
            None => exchange.may_be_grpc = block.list.unknown > 0,
        }
        if exchange.grpc.is_none() {
            for header in block.list.iter(block.text) {
                exchange.named_times.read_header(header.name.bytes(), header.value.bytes());
            }
        }
        // Streams do not queue behind each other, and only the first waits for the connection's set-up.
        exchange.turn.previous_end = if is_first_request { None } else { Some(block.extent.due) };
        exchange.turn.request = Some(block.extent);
        exchange
    }

    /// Acts on a request that the server made up, and that it will answer on `stream`.
    pub(crate) fn on_promise(&mut self, stream: u32, block: DecodedBlock, cx: &mut StreamsContext) {
        let exchange = self.on_request(stream, block, cx);
        exchange.is_pushed = true;
        exchange.request_body.has_ended = true;
    }

    /// Acts on the head of a final response, and gives the request that it answers.
    pub(crate) fn on_response(
        &mut self,
        stream: u32,
        server: Side,
        block: DecodedBlock,
        cx: &mut StreamsContext,
    ) -> Option<Reply> {
        self.longest_text = self.longest_text.max(block.kept_bytes());
        let is_latest_request = self.latest_client_stream == stream;
        let exchange = self.get_or_open(stream, cx);
        let reply =
            exchange.turn.request.as_ref().map(|request| Reply::new(request.first, block.extent.first));
        cx.events.add_answer(reply, block.extent.last.frame);

        exchange.status = block.status();
        // A call that fails at once has no trailers apart from its head.
        exchange.grpc_status = block.find("grpc-status").and_then(GrpcStatus::parse);
        exchange.body_bytes = Some(0);
        exchange.content_type = block.value("content-type");
        exchange.content_encoding = block.value("content-encoding");
        exchange.response_body.codings = exchange.content_encoding.clone().unwrap_or_default();
        exchange.read_content_range(block.find("content-range").unwrap_or_default());
        exchange.stated_length = block.value("content-length").and_then(|length| length.parse().ok());
        exchange.turn.is_open_ended = exchange.stated_length.is_none();
        let head_end = block.extent.last;
        exchange.turn.on_response(block.extent, server, cx.path, is_latest_request);
        if exchange.is_pushed {
            // The server made up the request, so no round trip lies between the two.
            exchange.turn.network = Some(TimeDelta::ZERO);
        }
        self.open_websocket(stream, head_end, cx.parsed);
        reply
    }

    /// Acts on the headers that follow a body.
    pub(crate) fn on_trailers(&mut self, stream: u32, from: Side, block: DecodedBlock, cx: &StreamsContext) {
        if self.client != Some(from)
            && let Some(status) = block.find("grpc-status").and_then(GrpcStatus::parse)
            && let Some(exchange) = self.open.get_mut(&stream)
        {
            exchange.grpc_status = Some(status);
        }
        self.extend(stream, from, block.extent, cx);
    }

    /// Extends the request or the response of `stream` over one more frame.
    pub(crate) fn extend(&mut self, stream: u32, from: Side, frame: Extent, cx: &StreamsContext) {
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
            turn.on_response(frame, from, cx.path, is_latest_request);
        }
    }

    /// Counts the first `count` bytes of `chunk` as part of a body on `stream`.
    pub(crate) fn on_content(
        &mut self,
        stream: u32,
        from: Side,
        chunk: &Chunk,
        count: u64,
        events: &mut EventSink,
    ) {
        let Some(exchange) = self.open.get_mut(&stream) else { return };
        let is_client = self.client == Some(from);
        let piece = &chunk.bytes[..chunk.bytes.len().min(count as usize)];
        if is_client && count > 0 && std::mem::take(&mut exchange.may_be_grpc) {
            exchange.grpc = GrpcCall::of_body(piece, count);
        }
        if let Some(call) = &mut exchange.grpc {
            let status = call.on_content(is_client, *chunk, count, events.is_frame_shown());
            exchange.grpc_status = status.or(exchange.grpc_status);
        } else if is_client && let Some(earlier_bytes) = exchange.request_body_bytes {
            exchange.named_times.read_body(piece, earlier_bytes + count);
        }

        let (body, body_bytes) = if is_client {
            (&mut exchange.request_body, &mut exchange.request_body_bytes)
        } else {
            exchange.missing_bytes += count.saturating_sub(chunk.bytes.len() as u64);
            (&mut exchange.response_body, &mut exchange.body_bytes)
        };
        match body_bytes {
            Some(total) => *total += count,
            None => body.has_gap = true,
        }
        body.append(chunk, count, &mut events.bodies);
    }

    /// Acts on the end of a DATA frame, whose content has been counted and which has been shown.
    pub(crate) fn on_data_frame(&mut self, stream: u32, from: Side, frame: Extent, cx: &mut StreamsContext) {
        self.extend(stream, from, frame, cx);
        self.websockets.show_frames(stream, cx.events);
        if cx.events.is_frame_shown()
            && let Some(call) = self.open.get_mut(&stream).and_then(|exchange| exchange.grpc.as_mut())
        {
            call.show_messages(self.client == Some(from), cx.events);
        }
    }

    /// Frames from `from` went by unread. They may have belonged to any body under way.
    pub(crate) fn on_skipped_frames(&mut self, from: Side) {
        self.websockets.on_skipped_frames(from);
        for exchange in self.open.values_mut() {
            forget_body_length(exchange, self.client == Some(from));
        }
    }

    /// Frames from `from` on `stream` went by unread.
    pub(crate) fn on_skipped_frames_of(&mut self, stream: u32, from: Side) {
        if let Some(exchange) = self.open.get_mut(&stream) {
            forget_body_length(exchange, self.client == Some(from));
        }
    }
}

/// Notes that an unknown number of bytes is missing from a body, if that body is under way.
fn forget_body_length(exchange: &mut Exchange, is_client: bool) {
    if is_client && !exchange.request_body.has_ended {
        exchange.request_body_bytes = None;
        exchange.request_body.has_gap = true;
    } else if !is_client && !exchange.is_complete && exchange.turn.response.is_some() {
        exchange.body_bytes = None;
        exchange.response_body.has_gap = true;
    } else {
        return;
    }
    if let Some(call) = &mut exchange.grpc {
        call.lose_sync(is_client);
    }
}
