//! Splits what one side sends into frames. Unless someone will see them, payloads are skipped by their length.

use super::frame::{self, Header};
use super::payload::{Assembler, MAX_MESSAGE_BYTES, Payload};
use crate::flow::stream::Chunk;
use crate::proto::Extent;
use crate::proto::message_buffer::MessageBuffer;

/// A frame that has ended.
pub(super) struct Frame {
    pub header: Header,
    pub extent: Extent,
    /// The message that it ends, or what it holds if it is a control frame. Only a Close has it unless payloads are wanted.
    pub payload: Option<Payload>,
}

/// Reads the frames of one side.
#[derive(Clone, Default)]
pub(super) struct FrameReader {
    is_client: bool,
    /// The start of the frame under way, or else of the one that was given last.
    pub buffer: MessageBuffer,
    /// Where the frame under way lies, once it has begun.
    extent: Option<Extent>,
    /// Its header, once all of that has come.
    header: Option<Header>,
    /// How many bytes of its payload have yet to come.
    payload_left: u64,
    /// Where its frames start is unknown.
    pub is_out_of_sync: bool,
    /// Some of its frames have gone by unread.
    pub has_missed_frames: bool,
    /// How many bytes went by in which no frame could be found.
    pub unframed_bytes: u64,
    /// Present only while payloads are wanted.
    assembler: Option<Box<Assembler>>,
}

impl FrameReader {
    /// A reader for the start of a session, or else for one that `is_joined_late`.
    pub(super) fn new(is_client: bool, is_joined_late: bool) -> FrameReader {
        FrameReader { is_client, is_out_of_sync: is_joined_late, ..FrameReader::default() }
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        let frame_bytes = if self.extent.is_some() { self.buffer.bytes.len() } else { 0 };
        frame_bytes + self.assembler.as_ref().map_or(0, |assembler| assembler.buffered_bytes())
    }

    /// Gives up the frame under way, and looks for the next at the start of each segment.
    pub(super) fn lose_sync(&mut self) {
        self.is_out_of_sync = true;
        self.has_missed_frames = true;
        self.header = None;
        if self.extent.take().is_some() {
            self.unframed_bytes += self.buffer.wire_len;
        }
        if let Some(assembler) = &mut self.assembler {
            assembler.forget();
        }
    }

    /// Consumes `chunk` up to the end of the next frame, and gives that. `None` once all of it is consumed.
    pub(super) fn next(&mut self, chunk: &mut Chunk, wants_payloads: bool) -> Option<Frame> {
        while chunk.wire_len() > 0 {
            if self.is_out_of_sync {
                self.resync(chunk);
                continue;
            }
            let before = *chunk;
            if self.extent.is_none() {
                self.start_frame();
            }
            match self.header {
                None => self.read_header(chunk),
                Some(header) => self.read_payload(chunk, &header, wants_payloads || header.is_control()),
            }
            self.extent.get_or_insert_with(|| Extent::starting_with(&before)).cover(&before, chunk.offset);
            if self.is_out_of_sync {
                self.lose_sync();
            } else if self.header.is_some() && self.payload_left == 0 {
                return self.end_frame(wants_payloads);
            }
        }
        None
    }

    fn resync(&mut self, chunk: &mut Chunk) {
        if chunk.starts_segment() && frame::holds_whole_frames(chunk.bytes, chunk.wire_len(), self.is_client)
        {
            self.is_out_of_sync = false;
        } else {
            self.has_missed_frames = true;
            self.unframed_bytes += chunk.wire_len();
            chunk.advance(chunk.wire_len());
        }
    }

    fn start_frame(&mut self) {
        /// The memory of a larger frame is not kept for the next.
        const KEPT_CAPACITY: usize = 4096;
        self.buffer.clear();
        self.buffer.bytes.shrink_to(KEPT_CAPACITY);
    }

    fn read_header(&mut self, chunk: &mut Chunk) {
        self.buffer.fill_to(chunk, Header::len_from(&self.buffer.bytes) as u64);
        if self.buffer.bytes.len() == Header::len_from(&self.buffer.bytes) {
            self.header = Header::parse(&self.buffer.bytes);
            self.payload_left = self.header.map_or(0, |header| header.payload_len);
            self.is_out_of_sync = self.header.is_none();
        } else {
            self.is_out_of_sync = self.buffer.is_cut();
        }
    }

    fn read_payload(&mut self, chunk: &mut Chunk, header: &Header, is_wanted: bool) {
        let count = self.payload_left.min(chunk.wire_len());
        self.payload_left -= count;
        if is_wanted && self.buffer.bytes.len() < header.len + MAX_MESSAGE_BYTES {
            self.buffer.append(chunk, count);
        } else {
            self.buffer.wire_len += count;
            chunk.advance(count);
        }
    }

    fn end_frame(&mut self, wants_payloads: bool) -> Option<Frame> {
        let header = self.header.take()?;
        let payload = if wants_payloads {
            self.assembler.get_or_insert_default().on_frame(&header, &self.buffer.bytes)
        } else {
            self.assembler = None;
            (header.opcode() == frame::CLOSE).then(|| Payload::of_control(&header, &self.buffer.bytes))
        };
        Some(Frame { header, extent: self.extent.take()?, payload })
    }
}
