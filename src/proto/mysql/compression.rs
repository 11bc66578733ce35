//! Takes the packets out of MySQL's compressed frames, which a login may ask for.
//!
//! A frame is compressed by itself, with zlib or zstd, and holds any part of the stream of packets. If the capture
//! lacks a byte of one, the rest of the connection is not read.

use std::io::Read as _;

use flate2::read::ZlibDecoder;

use super::packet::{Packet, read_number};
use super::session::Session;
use crate::decode::reader::Reader;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser};
use crate::proto::query::{Layout, MessageReader, Read, SqlParser, WireMessage};

/// A packet's header, and then the length of the content before compression, or 0 if it is not compressed.
const HEADER_LEN: usize = 7;
/// How zlib starts at each level of compression (RFC 1950 section 2.2).
const ZLIB_MAGICS: [&[u8]; 4] = [b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"];
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// A frame may grow this many times, which is a little more than zlib can achieve.
const MAX_GROWTH: usize = 1100;
/// A frame may hold this many packets for each of its bytes. Equal rows still differ in their sequence numbers.
const MAX_PACKETS_PER_BYTE: usize = 16;

/// Reads one MySQL connection, compressed or not.
#[derive(Clone)]
pub(super) struct MySqlParser {
    packets: SqlParser<Session>,
    /// Each side's frame, once compression has begun.
    frames: Option<Box<Pair<MessageReader>>>,
}

impl MySqlParser {
    pub(super) fn new(packets: SqlParser<Session>) -> MySqlParser {
        MySqlParser { packets, frames: None }
    }

    /// Passes on the packets in `frame`, and returns whether it could.
    fn on_frame(
        &mut self,
        from: Side,
        frame: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> bool {
        let Some(content) = decompress(frame) else { return false };
        // It ends where the frame does, so that ACK numbers still show whether it arrived.
        let mut chunk = Chunk {
            offset: frame.extent.bytes.end - content.len() as i64,
            bytes: &content,
            missing: 0,
            source: frame.kept.first,
            due: frame.extent.due,
            ready: frame.extent.last,
        };
        let most_packets = MAX_PACKETS_PER_BYTE * frame.len as usize;
        self.packets.read_at_most(most_packets, from, &mut chunk, cx, parsed);
        chunk.wire_len() == 0
    }

    /// Stops reading the connection, at the bytes that `from` sent in `chunk`.
    fn give_up(&mut self, from: Side, chunk: &Chunk, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.frames = None;
        self.packets.skip(from, chunk, cx, parsed);
        self.packets.protocol.stop_reading(parsed);
    }
}

/// Whether what was taken for a command is a frame, as it is if the capture missed the login.
pub(super) fn is_frame(command: Packet) -> bool {
    match command.payload.bytes() {
        // No client sends command 0.
        [0, ..] => true,
        [_, _, _, content @ ..] => {
            content.starts_with(ZSTD_MAGIC) || ZLIB_MAGICS.iter().any(|magic| content.starts_with(magic))
        }
        _ => false,
    }
}

/// Whether `bytes` are exactly one frame that starts a command.
pub(super) fn is_whole_frame(bytes: &[u8]) -> bool {
    Packet::parse(bytes).is_some_and(|packet| {
        packet.sequence == 0 && HEADER_LEN + packet.len == bytes.len() && is_frame(packet)
    })
}

fn layout_of(header: &[u8]) -> Option<Layout> {
    let len = (HEADER_LEN + Packet::parse(header)?.len) as u64;
    Some(Layout { len, kept_len: len })
}

/// `None` if the frame is cut, damaged, or grows beyond belief.
fn decompress(frame: &WireMessage) -> Option<Vec<u8>> {
    let (header, content) = frame.kept.bytes.split_at_checked(HEADER_LEN).filter(|_| !frame.kept.is_cut())?;
    let len = read_number(&mut Reader::new(&header[HEADER_LEN - 3..]), 3)? as usize;
    if len == 0 {
        return Some(content.to_vec());
    }
    if len > MAX_GROWTH * content.len() {
        return None;
    }
    let mut packets = Vec::new();
    if content.starts_with(ZSTD_MAGIC) {
        packets = zstd::bulk::decompress(content, len).ok()?;
    } else {
        ZlibDecoder::new(content).take(len as u64).read_to_end(&mut packets).ok()?;
    }
    (packets.len() == len).then_some(packets)
}

impl StreamParser for MySqlParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        if self.frames.is_none() {
            let next = self.packets.on_data(from, chunk, cx, parsed);
            if !self.packets.protocol.start_compression() {
                return next;
            }
            self.frames = Some(Box::default());
        }
        while chunk.wire_len() > 0
            && let Some(frames) = &mut self.frames
        {
            let before = *chunk;
            let is_read = match frames[from].read(chunk, HEADER_LEN, layout_of, cx) {
                Read::More => before.missing == 0,
                Read::Whole(frame) => self.on_frame(from, &frame, cx, parsed),
                Read::Lost => false,
            };
            if !is_read {
                self.give_up(from, &before, cx, parsed);
            }
        }
        Next::Continue
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        self.packets.on_gap_of_unknown_length(from);
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        if let Some(frames) = &mut self.frames
            && let Some(answer) = frames[!self.packets.client].take_unfinished()
        {
            self.packets.on_unfinished_answer(&answer, cx, parsed);
        }
        self.packets.on_close(cx, parsed);
    }

    fn buffered_bytes(&self) -> usize {
        let frames = self.frames.iter().flat_map(|frames| &frames.0);
        self.packets.buffered_bytes() + frames.map(MessageReader::buffered_bytes).sum::<usize>()
    }

    fn reading(&self) -> Reading {
        self.packets.reading()
    }
}
