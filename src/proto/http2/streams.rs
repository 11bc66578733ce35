//! Works out what a frame means for the exchange on its stream, even where earlier frames were missed.

use std::collections::BTreeSet;

use super::frame::{self, CANCEL, END_STREAM, FrameHeader, NO_ERROR};
use crate::base::limits::OPEN_STREAMS;
use crate::base::units::Moment;
use crate::flow::Side;
use crate::proto::Reply;
use crate::proto::http::{Exchange, Version};
use crate::proto::multiplex::{DecodedBlock, StreamReset, Streams, StreamsContext};
use crate::proto::parser::Parsed;
use crate::proto::transaction::{Cause, Stop};

/// The request that asks for an upgrade to h2c becomes this stream (RFC 7540 section 3.2).
const UPGRADE_STREAM: u32 = 1;

/// A connection's open exchanges, and what is known of how its streams are numbered.
#[derive(Clone)]
pub(super) struct Http2Streams {
    pub exchanges: Streams,
    /// The highest stream that the client has opened. One below it that is not open is over.
    highest_stream: u32,
    /// Some of the client's frames went by unread, so a response may be the first sign of a stream.
    may_lack_requests: bool,
    /// The latest streams that were reset. A response may have crossed the reset, and is no sign of another request.
    abandoned: BTreeSet<u32>,
}

impl Default for Http2Streams {
    fn default() -> Http2Streams {
        Http2Streams {
            exchanges: Streams::new(Version::Http2),
            highest_stream: 0,
            may_lack_requests: false,
            abandoned: BTreeSet::new(),
        }
    }
}

impl Http2Streams {
    /// Starts with the HTTP/1.1 request that asked for an upgrade. The 101 was only an interim answer to it.
    pub(crate) fn upgraded(client: Side, mut exchange: Box<Exchange>) -> Http2Streams {
        exchange.turn.response = None;
        exchange.body_bytes = None;
        exchange.is_complete = false;
        let mut streams = Http2Streams { highest_stream: UPGRADE_STREAM, ..Http2Streams::default() };
        streams.exchanges.client = Some(client);
        streams.exchanges.adopt(UPGRADE_STREAM, exchange);
        streams
    }

    /// Acts on a request, a response or trailers. For a final response, gives the request that it answers.
    ///
    /// `header` is that of the HEADERS frame that began the block.
    pub(crate) fn on_header_block(
        &mut self,
        from: Side,
        header: FrameHeader,
        block: DecodedBlock,
        cx: &mut StreamsContext,
    ) -> Option<Reply> {
        let has_status = block.status().is_some();
        let names_request = block.find(":method").is_some() || block.find(":path").is_some();
        if names_request {
            self.exchanges.client.get_or_insert(from);
        } else if has_status {
            self.exchanges.client.get_or_insert(!from);
        }
        let is_client = self.exchanges.client? == from;
        if !is_client && block.is_interim_response() {
            return None;
        }

        // After a gap the headers may not decode, and then the state of the stream tells what the block is.
        let is_new_stream = header.stream > self.highest_stream;
        let (is_request, is_response) = match self.exchanges.get(header.stream) {
            Some(open) => {
                (is_client && open.turn.request.is_none(), !is_client && open.turn.response.is_none())
            }
            None if self.abandoned.contains(&header.stream) => (false, false),
            None if is_client => (names_request || is_new_stream, false),
            None => (false, is_new_stream || (self.may_lack_requests && has_status)),
        };
        let at = block.extent.last;
        let mut reply = None;
        if is_request {
            self.highest_stream = self.highest_stream.max(header.stream);
            self.exchanges.on_request(header.stream, block, cx);
        } else if is_response {
            reply = self.exchanges.on_response(header.stream, from, block, cx);
        } else {
            self.exchanges.on_trailers(header.stream, from, block, cx);
        }
        self.end_if_last(from, header, at, cx.parsed);
        reply
    }

    /// Ends a request or response if its frame, which ended `at` that moment, has END_STREAM.
    pub(crate) fn end_if_last(&mut self, from: Side, header: FrameHeader, at: Moment, parsed: &mut Parsed) {
        if header.has(END_STREAM) {
            let is_client = self.exchanges.client == Some(from);
            self.exchanges.websockets.on_end_of_stream(header.stream, is_client, at, parsed);
            self.exchanges.on_end_of_message(header.stream, from, parsed);
        }
    }

    /// Acts on a RST_STREAM frame.
    pub(crate) fn on_reset(&mut self, from: Side, stream: u32, error: u32, at: Moment, parsed: &mut Parsed) {
        if self.is_open(stream) {
            self.abandoned.insert(stream);
        }
        if self.abandoned.len() > OPEN_STREAMS {
            self.abandoned.pop_first();
        }
        let code = frame::error_name(error);
        let is_cancellation = matches!(error, NO_ERROR | CANCEL);
        self.exchanges.on_reset(
            stream,
            StreamReset { from, at, message: "RST_STREAM", code, is_cancellation },
            parsed,
        );
    }

    /// Acts on a GOAWAY frame, whose sender may still act on streams up to `last_stream` (RFC 9113 section 6.8).
    pub(crate) fn on_goaway(&mut self, from: Side, last_stream: u32, error: u32, at: Moment) {
        let by_client = self.exchanges.client == Some(from);
        let cause = match error {
            NO_ERROR if by_client => return,
            NO_ERROR => return self.exchanges.on_goaway(u64::from(last_stream) + 1, at),
            CANCEL if by_client => Cause::Cancelled,
            _ => Cause::Aborted { by_client, message: "GOAWAY", code: frame::error_name(error) },
        };
        self.exchanges.on_connection_error(Stop { at, cause });
    }

    /// Frames from `from` went by unread.
    pub(crate) fn on_skipped_frames(&mut self, from: Side) {
        self.may_lack_requests |= self.exchanges.client != Some(!from);
        self.exchanges.on_skipped_frames(from);
    }

    pub(crate) fn is_open(&self, stream: u32) -> bool {
        self.exchanges.get(stream).is_some()
    }

    /// Whether a frame found by searching could be on this stream. A client numbers its streams in steps of two.
    pub(crate) fn is_plausible(&self, stream: u32) -> bool {
        let is_numbering_unknown = self.highest_stream == 0;
        is_numbering_unknown || stream <= self.highest_stream.saturating_add(2 * OPEN_STREAMS as u32)
    }
}
