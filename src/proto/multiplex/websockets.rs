//! The streams that carry WebSocket, which an extended CONNECT opens (RFC 8441, and RFC 9220 for HTTP/3).
//!
//! As in HTTP/1, the exchange ends with the response that accepts the session. The stream's data is then the session's.

use std::collections::BTreeMap;

use super::Streams;
use crate::base::units::{FrameNo, Moment};
use crate::flow::Side;
use crate::flow::stream::{Chunk, ChunkSource};
use crate::proto::EventSink;
use crate::proto::parser::{Parsed, StreamParser};
use crate::proto::transaction::{Cause, PathTiming, Stop};
use crate::proto::websocket::{WebSocketMessage, WebSocketParser};

/// The most sessions read at once on one connection. Any more stay exchanges with long bodies. Browsers allow 255.
const MAX_SESSIONS: usize = 256;

/// A WebSocket frame that waits to be shown after the DATA frame that ended it.
#[derive(Clone)]
struct ShownFrame {
    message: WebSocketMessage,
    bytes: Vec<u8>,
    frames: Vec<FrameNo>,
}

#[derive(Clone)]
struct Socket {
    parser: WebSocketParser,
    to_show: Vec<ShownFrame>,
}

/// The open sessions of one connection, by their streams.
#[derive(Clone, Default)]
pub(crate) struct WebSockets(BTreeMap<u32, Socket>);

impl Streams {
    /// Makes `stream` a session, if its request asked for one and the response that ended `at` that moment agreed.
    pub(super) fn open_websocket(&mut self, stream: u32, at: Moment, parsed: &mut Parsed) {
        let is_accepted = self
            .get(stream)
            .is_some_and(|exchange| exchange.asks_for_websocket && matches!(exchange.status, Some(200..300)));
        if is_accepted
            && self.websockets.0.len() < MAX_SESSIONS
            && let Some(client) = self.client
            && let Some(mut exchange) = self.open.remove(&stream)
        {
            let parser = WebSocketParser::opened(client, exchange.host.clone(), at);
            self.websockets.0.insert(stream, Socket { parser, to_show: Vec::new() });
            exchange.is_complete = true;
            parsed.transactions.push(exchange);
        }
    }
}

impl WebSockets {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.0.values().map(|socket| size_of::<Socket>() + socket.parser.buffered_bytes()).sum()
    }

    /// Reads the first `count` bytes of `chunk`, if `stream` is a session's.
    pub(crate) fn on_content(
        &mut self,
        stream: u32,
        from: Side,
        chunk: &Chunk,
        count: u64,
        path: &dyn PathTiming,
        events: &mut EventSink,
    ) {
        let Some(Socket { parser, to_show }) = self.0.get_mut(&stream) else { return };
        let bytes = &chunk.bytes[..chunk.bytes.len().min(count as usize)];
        // After a gap, frames are looked for where a segment starts. Here that is where a DATA frame's content does.
        let source = chunk.source.map(|source| ChunkSource { payload_offset: 0, ..source });
        let mut content = Chunk { bytes, missing: count - bytes.len() as u64, source, ..*chunk };
        parser.read(from, &mut content, path, events, |_, message, buffer| {
            to_show.push(ShownFrame {
                message,
                bytes: buffer.bytes.clone(),
                frames: buffer.frames().collect(),
            });
        });
    }

    /// Shows the frames that the DATA frame which has just been shown has ended.
    pub(super) fn show_frames(&mut self, stream: u32, events: &mut EventSink) {
        let Some(socket) = self.0.get_mut(&stream) else { return };
        for ShownFrame { message, bytes, frames } in socket.to_show.drain(..) {
            events.add_joined(message, bytes, frames);
        }
    }

    /// Frames from `from` went by unread, on any stream.
    pub(super) fn on_skipped_frames(&mut self, from: Side) {
        for socket in self.0.values_mut() {
            socket.parser.on_gap_of_unknown_length(from);
        }
    }

    /// Reports the session on `stream`, which one side has ended as it would a connection with a FIN.
    pub(crate) fn on_end_of_stream(&mut self, stream: u32, is_client: bool, at: Moment, parsed: &mut Parsed) {
        let cause = if is_client { Cause::Cancelled } else { Cause::Closed };
        self.finish(stream, Stop { at, cause }, parsed);
    }

    /// Reports the session on `stream`, if it has one.
    pub(super) fn finish(&mut self, stream: u32, stop: Stop, parsed: &mut Parsed) {
        if let Some(mut socket) = self.0.remove(&stream) {
            socket.parser.finish(Some(stop), parsed);
        }
    }

    /// Reports every session. `failure` is the error with which a side gave the whole connection up.
    pub(super) fn finish_all(&mut self, failure: Option<&Stop>, parsed: &mut Parsed) {
        for mut socket in std::mem::take(&mut self.0).into_values() {
            socket.parser.finish(failure.cloned(), parsed);
        }
    }
}
