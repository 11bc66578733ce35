//! Splits both directions of an HTTP/2 connection into frames. Data is counted, and copied only to be shown.

use super::fields::Http2Message;
use super::frame::{
    self, CONTINUATION, DATA, END_HEADERS, FrameHeader, GOAWAY, HEADERS, PREFACE, PUSH_PROMISE, RST_STREAM,
    STREAM_ID_LEN, STREAM_MASK,
};
use super::hpack::DynamicTable;
use super::streams::Http2Streams;
use crate::base::limits::{Cap, HEADER_BLOCK_BYTES};
use crate::decode::reader::be32;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::http::Exchange;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::multiplex::header_fields::ShownHeaders;
use crate::proto::multiplex::{DecodedBlock, StreamsContext};
use crate::proto::parser::{Next, Parsed, StreamContext, StreamParser, StreamProbe};
use crate::proto::{AppProtocol, Extent};

/// A DATA frame's header and the byte that may give its padding's length: all that counting its content needs.
const DATA_PREFIX_LEN: u64 = FrameHeader::LEN as u64 + 1;

pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let is_recognised = frame::could_start(probe.bytes, probe.is_stream_start);
    if !is_recognised && !probe.is_declared() {
        return None;
    }
    let mut parser = Http2Parser::default();
    // A connection opens with the preface or SETTINGS, so HEADERS show that the capture began late.
    if !is_recognised || probe.bytes.get(FrameHeader::TYPE_AT) == Some(&HEADERS) {
        parser.lose_sync(Side::First);
        parser.lose_sync(Side::Second);
    }
    Some(Box::new(parser))
}

fn streams_context<'a>(cx: &'a mut StreamContext, parsed: &'a mut Parsed) -> StreamsContext<'a> {
    StreamsContext { path: cx.tcp, events: cx.events, parsed }
}

/// A header block that CONTINUATION frames may add to.
#[derive(Clone)]
struct PartialBlock {
    /// The header of the HEADERS or PUSH_PROMISE frame that began it.
    header: FrameHeader,
    promised_stream: Option<u32>,
    bytes: Vec<u8>,
    /// Some of it was not captured or not kept.
    is_cut: bool,
    is_over_cap: bool,
    extent: Extent,
}

/// What one side is sending.
#[derive(Clone, Default)]
struct Direction {
    /// The bytes that are kept of the frame under way.
    frame: MessageBuffer,
    /// How many bytes of that frame have gone by, kept or not.
    position: u64,
    /// Where that frame lies in the stream.
    extent: Option<Extent>,
    block: Option<PartialBlock>,
    table: DynamicTable,
    has_sent_frame: bool,
    /// Where its frames start is unknown.
    is_out_of_sync: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Http2Parser {
    directions: Pair<Direction>,
    streams: Http2Streams,
}

impl StreamParser for Http2Parser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        while chunk.wire_len() > 0 {
            if self.directions[from].is_out_of_sync {
                if self.streams.exchanges.client != Some(from) {
                    self.streams.exchanges.unsure_until = chunk.ready.frame;
                }
                let Some(at) = self.find_frame(chunk) else { break };
                chunk.advance(at as u64);
                self.directions[from].is_out_of_sync = false;
            }
            self.read_frame_part(from, chunk, cx, parsed);
        }
        if let Some(client) = self.streams.exchanges.client {
            parsed.identify(AppProtocol::Http2, client);
        }
        Next::Continue
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        for side in Side::BOTH {
            let direction = &mut self.directions[side];
            // A DATA frame that the capture's end cut still shows how far its body had come.
            if let Some(extent) = direction.extent.take()
                && let Some(header) = FrameHeader::parse(&direction.frame.bytes)
                && header.kind == DATA
            {
                self.streams.exchanges.extend(header.stream, side, extent, &streams_context(cx, parsed));
            }
        }
        let are_followed =
            self.streams.exchanges.client.is_some_and(|client| !self.directions[!client].is_out_of_sync);
        self.streams.exchanges.finish_all(are_followed, parsed);
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        self.lose_sync(from);
    }

    fn buffered_bytes(&self) -> usize {
        let mut bytes = self.streams.exchanges.buffered_bytes();
        for direction in &self.directions.0 {
            bytes += direction.frame.bytes.len() + direction.table.size;
            bytes += direction.block.as_ref().map_or(0, |block| block.bytes.len());
        }
        bytes
    }
}

impl Http2Parser {
    /// A parser that goes on from the HTTP/1.1 exchange that asked for an upgrade to h2c.
    pub(crate) fn upgraded(client: Side, exchange: Box<Exchange>) -> Http2Parser {
        Http2Parser { streams: Http2Streams::upgraded(client, exchange), ..Http2Parser::default() }
    }

    /// Stops trusting where the frames from `from` start, and the header table that they build.
    fn lose_sync(&mut self, from: Side) {
        let direction = &mut self.directions[from];
        if !direction.is_out_of_sync {
            *direction = Direction { is_out_of_sync: true, has_sent_frame: true, ..Direction::default() };
            direction.table.forget();
            self.streams.on_skipped_frames(from);
        }
    }

    /// Where a frame starts in `chunk`, after sync was lost.
    ///
    /// At the start of a segment or record, any plausible frame is believed. Inside one, only DATA or HEADERS of an
    /// open stream is.
    fn find_frame(&self, chunk: &Chunk) -> Option<usize> {
        if chunk.starts_segment() {
            let first = frame::plausible_start(chunk.bytes);
            if first.is_some_and(|header| self.streams.is_plausible(header.stream))
                || chunk.bytes.starts_with(PREFACE)
            {
                return Some(0);
            }
        }
        let is_expected = |header: FrameHeader| {
            matches!(header.kind, DATA | HEADERS) && header.len > 0 && self.streams.is_open(header.stream)
        };
        // The length of a frame of the usual size starts with a zero byte.
        memchr::memchr_iter(0, chunk.bytes).find(|&at| {
            let rest = &chunk.bytes[at..];
            FrameHeader::parse(rest).is_some_and(is_expected) && frame::plausible_start(rest).is_some()
        })
    }

    /// Consumes `chunk` up to the end of the frame header or the frame under way, and acts on a frame that ends.
    fn read_frame_part(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let direction = &mut self.directions[from];
        let header = FrameHeader::parse(&direction.frame.bytes);
        let is_preface = direction.frame.bytes.starts_with(&PREFACE[..FrameHeader::LEN]);
        let part_end = match header {
            None => FrameHeader::LEN as u64,
            Some(_) if is_preface => PREFACE.len() as u64,
            Some(header) => header.total_len(),
        };
        let data_header = header.filter(|header| header.kind == DATA);
        let is_shown = cx.events.is_frame_shown();
        let most_kept =
            if data_header.is_some() && !is_shown { DATA_PREFIX_LEN } else { HEADER_BLOCK_BYTES as u64 };

        let before = *chunk;
        let start = direction.position;
        let count = chunk.wire_len().min(part_end - start);
        direction.frame.append_prefix(before, start, count, most_kept);
        chunk.advance(count);
        direction.position += count;
        direction.extent.get_or_insert_with(|| Extent::starting_with(&before)).cover(&before, chunk.offset);
        if let Some(header) = data_header {
            self.count_data(from, header, before, start, cx);
        }

        let direction = &self.directions[from];
        match FrameHeader::parse(&direction.frame.bytes) {
            None if direction.frame.is_cut() => self.lose_sync(from),
            Some(_) if is_preface && direction.position == part_end => self.on_preface(from, cx),
            Some(header) if direction.position == header.total_len() => {
                self.on_frame(from, header, cx, parsed)
            }
            _ => {}
        }
    }

    /// Gives a stream the content that was just read from `chunk`, whose first byte is at `start` in a DATA frame.
    fn count_data(
        &mut self,
        from: Side,
        header: FrameHeader,
        mut chunk: Chunk,
        start: u64,
        cx: &mut StreamContext,
    ) {
        let direction = &self.directions[from];
        let Some(content_end) = header.content_end(&direction.frame.bytes) else {
            self.streams.on_skipped_frames(from);
            return;
        };
        let content_start = start.max((FrameHeader::LEN + header.prefix_len()) as u64);
        chunk.advance(content_start - start);
        let count = content_end.min(direction.position).saturating_sub(content_start);
        self.streams.exchanges.on_content(header.stream, from, &chunk, count, cx.events);
        self.streams.exchanges.websockets.on_content(header.stream, from, &chunk, count, cx.tcp, cx.events);
    }

    fn on_preface(&mut self, client: Side, cx: &mut StreamContext) {
        let direction = &mut self.directions[client];
        cx.events.add_message(Http2Message::Frame, &direction.frame);
        direction.frame.clear();
        direction.position = 0;
        direction.extent = None;
        direction.has_sent_frame = true;
        self.streams.exchanges.client.get_or_insert(client);
    }

    /// Acts on the frame that `from` has just finished.
    fn on_frame(&mut self, from: Side, header: FrameHeader, cx: &mut StreamContext, parsed: &mut Parsed) {
        let direction = &mut self.directions[from];
        let frame = std::mem::take(&mut direction.frame);
        let Some(extent) = direction.extent.take() else { return };
        direction.position = 0;
        // Each side opens with SETTINGS, the client after its preface (RFC 9113 section 3.4).
        let is_first_frame = !std::mem::replace(&mut direction.has_sent_frame, true);
        if is_first_frame && header.kind != frame::SETTINGS {
            self.lose_sync(from);
            return;
        }

        cx.events.add_message(Http2Message::Frame, &frame);
        match header.kind {
            DATA => {
                let at = extent.last;
                self.streams.exchanges.on_data_frame(
                    header.stream,
                    from,
                    extent,
                    &mut streams_context(cx, parsed),
                );
                self.streams.end_if_last(from, header, at, parsed);
            }
            RST_STREAM => {
                if let Some(error) = be32(header.content(&frame.bytes).bytes(), 0) {
                    self.streams.on_reset(from, header.stream, error, extent.last, parsed);
                }
            }
            GOAWAY => {
                let content = header.content(&frame.bytes).bytes();
                if let (Some(stream), Some(error)) = (be32(content, 0), be32(content, STREAM_ID_LEN)) {
                    self.streams.on_goaway(from, stream & STREAM_MASK, error, extent.last);
                }
            }
            HEADERS | PUSH_PROMISE | CONTINUATION => {
                direction.add_to_block(header, &frame.bytes, extent);
                if header.has(END_HEADERS) {
                    self.finish_block(from, cx, parsed);
                }
            }
            _ => {}
        }
        if self.streams.exchanges.client == Some(from) {
            self.streams.exchanges.latest_client_stream = header.stream;
        }
    }

    /// Decodes the header block that `from` has just finished, and gives it to its stream.
    fn finish_block(&mut self, from: Side, cx: &mut StreamContext, parsed: &mut Parsed) {
        let direction = &mut self.directions[from];
        let Some(block) = direction.block.take() else { return };
        let (list, text) = direction.table.decode(&block.bytes);
        if block.is_over_cap || list.is_over_cap {
            cx.events.reached.record(Cap::HeaderBlock, 1);
        }
        if block.is_cut {
            direction.table.forget();
        }
        let decoded = DecodedBlock { list: &list, text: &text, extent: block.extent };
        let cx = &mut streams_context(cx, parsed);
        let mut reply = None;
        match block.promised_stream {
            Some(_) if self.streams.exchanges.client.is_none() => {}
            Some(promised_stream) => self.streams.exchanges.on_promise(promised_stream, decoded, cx),
            None => reply = self.streams.on_header_block(from, block.header, decoded, cx),
        }
        if cx.events.is_frame_shown() {
            cx.events.add_joined(
                Http2Message::Headers(Box::new(ShownHeaders { list, reply })),
                text,
                Vec::new(),
            );
        }
    }
}

impl Direction {
    /// Starts a header block with a HEADERS or PUSH_PROMISE frame, or adds a CONTINUATION frame to it.
    ///
    /// A block that will never be decoded may have changed the dynamic table, which is then forgotten.
    fn add_to_block(&mut self, header: FrameHeader, frame: &[u8], extent: Extent) {
        let content = header.content(frame).bytes();
        let is_cut = header.content_end(frame).is_none_or(|end| (frame.len() as u64) < end);
        if header.kind == CONTINUATION {
            let Some(block) = &mut self.block else { return self.table.forget() };
            block.is_over_cap |= block.bytes.len() + header.len as usize > HEADER_BLOCK_BYTES;
            if !block.is_cut && !block.is_over_cap {
                block.bytes.extend_from_slice(content);
            }
            block.is_cut |= is_cut || block.is_over_cap;
            block.extent.append(&extent);
            return;
        }

        let promised_stream = header.promised_stream(frame);
        let is_readable = header.kind == HEADERS || promised_stream.is_some();
        if self.block.take().is_some() || !is_readable {
            self.table.forget();
        }
        if is_readable {
            let is_over_cap = header.total_len() > HEADER_BLOCK_BYTES as u64;
            let bytes = content.to_vec();
            self.block = Some(PartialBlock { header, promised_stream, bytes, is_cut, is_over_cap, extent });
        }
    }
}
