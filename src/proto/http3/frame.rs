//! The numbers that HTTP/3 uses, and how a stream divides into frames (RFC 9114 section 7.1).

use crate::base::limits::HEADER_BLOCK_BYTES;
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::Reader;
use crate::flow::stream::Chunk;
use crate::proto::Extent;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::quic::packet::read_varint;

// Frame types.
pub(super) const DATA: u64 = 0x00;
pub(super) const HEADERS: u64 = 0x01;
pub(super) const CANCEL_PUSH: u64 = 0x03;
pub(super) const SETTINGS: u64 = 0x04;
pub(super) const PUSH_PROMISE: u64 = 0x05;
pub(super) const GOAWAY: u64 = 0x07;
pub(super) const MAX_PUSH_ID: u64 = 0x0d;
pub(super) const REQUEST_PRIORITY_UPDATE: u64 = 0xf0700;
pub(super) const PUSH_PRIORITY_UPDATE: u64 = 0xf0701;
/// It is no frame, and starts a stream that carries WebTransport's own data.
pub(super) const WEBTRANSPORT_SIGNAL: u64 = 0x41;

// The types of streams that run one way.
pub(super) const CONTROL_STREAM: u64 = 0;
pub(super) const PUSH_STREAM: u64 = 1;
pub(super) const ENCODER_STREAM: u64 = 2;

// Settings.
pub(super) const QPACK_MAX_TABLE_CAPACITY: u64 = 0x01;
pub(super) const MAX_FIELD_SECTION_SIZE: u64 = 0x06;
pub(super) const QPACK_BLOCKED_STREAMS: u64 = 0x07;
pub(super) const ENABLE_CONNECT_PROTOCOL: u64 = 0x08;

// Error codes.
const NO_ERROR: u64 = 0x100;
const REQUEST_CANCELLED: u64 = 0x10c;

#[rustfmt::skip]
pub(super) const TYPES: ValueNames = &[
    (0x00, "DATA"), (0x01, "HEADERS"), (0x03, "CANCEL_PUSH"), (0x04, "SETTINGS"), (0x05, "PUSH_PROMISE"),
    (0x07, "GOAWAY"), (0x0c, "ORIGIN"), (0x0d, "MAX_PUSH_ID"), (0xf0700, "PRIORITY_UPDATE"), (0xf0701, "PRIORITY_UPDATE"),
];

pub(super) const STREAM_TYPES: ValueNames =
    &[(0, "Control"), (1, "Push"), (2, "QPACK encoder"), (3, "QPACK decoder"), (0x54, "WebTransport")];

#[rustfmt::skip]
pub(super) const ERRORS: ValueNames = &[
    (0x100, "H3_NO_ERROR"), (0x101, "H3_GENERAL_PROTOCOL_ERROR"), (0x102, "H3_INTERNAL_ERROR"),
    (0x103, "H3_STREAM_CREATION_ERROR"), (0x104, "H3_CLOSED_CRITICAL_STREAM"), (0x105, "H3_FRAME_UNEXPECTED"),
    (0x106, "H3_FRAME_ERROR"), (0x107, "H3_EXCESSIVE_LOAD"), (0x108, "H3_ID_ERROR"), (0x109, "H3_SETTINGS_ERROR"),
    (0x10a, "H3_MISSING_SETTINGS"), (0x10b, "H3_REQUEST_REJECTED"), (0x10c, "H3_REQUEST_CANCELLED"),
    (0x10d, "H3_REQUEST_INCOMPLETE"), (0x10e, "H3_MESSAGE_ERROR"), (0x10f, "H3_CONNECT_ERROR"),
    (0x110, "H3_VERSION_FALLBACK"), (0x200, "QPACK_DECOMPRESSION_FAILED"), (0x201, "QPACK_ENCODER_STREAM_ERROR"),
    (0x202, "QPACK_DECODER_STREAM_ERROR"),
];

/// The name of an error code that shows a fault. A code with no name counts as none (RFC 9114 section 9).
pub(super) fn fault_name(code: u64) -> Option<&'static str> {
    if matches!(code, NO_ERROR | REQUEST_CANCELLED) { None } else { name_of(ERRORS, code) }
}

/// Whether a type or a setting is one of those that are sent only to check that they are ignored (RFC 9114 section 7.2.8).
pub(super) fn is_reserved(number: u64) -> bool {
    number.checked_sub(0x21).is_some_and(|steps| steps.is_multiple_of(0x1f))
}

/// The two variable-length integers before each frame's payload.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameHeader {
    pub kind: u64,
    /// Where the length field starts.
    pub length_at: usize,
    /// Where the payload starts.
    pub payload_at: usize,
    pub payload_len: u64,
}

impl FrameHeader {
    /// `None` if `bytes` are fewer than a header.
    pub(super) fn parse(bytes: &[u8]) -> Option<FrameHeader> {
        let mut reader = Reader::new(bytes);
        let kind = read_varint(&mut reader)?;
        let length_at = reader.position();
        let payload_len = read_varint(&mut reader)?;
        Some(FrameHeader { kind, length_at, payload_at: reader.position(), payload_len })
    }

    pub(super) fn total_len(&self) -> u64 {
        self.payload_at as u64 + self.payload_len
    }

    /// As much of the payload as `frame` has.
    pub(super) fn payload<'a>(&self, frame: &'a [u8]) -> Reader<'a> {
        Reader::within(frame, self.payload_at..frame.len())
    }
}

/// A frame whose last byte has gone by.
pub(super) struct WholeFrame {
    pub header: FrameHeader,
    /// Its first bytes. A body is kept only to be shown.
    pub kept: MessageBuffer,
    pub extent: Extent,
}

/// What one step of reading a stream has found.
#[derive(Default)]
pub(super) struct Step<'a> {
    /// Some of the payload of a DATA frame: a chunk, and how many of its first bytes those are.
    pub content: Option<(Chunk<'a>, u64)>,
    pub frame: Option<WholeFrame>,
}

/// Follows the frames of one direction of a stream.
#[derive(Clone, Default)]
pub(super) struct FrameReader {
    kept: MessageBuffer,
    /// How many bytes of the frame under way have gone by, kept or not.
    position: u64,
    header: Option<FrameHeader>,
    extent: Option<Extent>,
}

impl FrameReader {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.kept.bytes.len()
    }

    pub(super) fn header(&self) -> Option<FrameHeader> {
        self.header
    }

    pub(super) fn is_mid_frame(&self) -> bool {
        self.position > 0
    }

    /// Consumes `chunk` up to the end of the header or the frame under way. `None` if the capture lacks a header.
    #[inline]
    pub(super) fn step<'a>(&mut self, chunk: &mut Chunk<'a>, is_shown: bool) -> Option<Step<'a>> {
        let before = *chunk;
        let mut step = Step::default();
        if let Some(header) = self.header {
            let count = chunk.wire_len().min(header.total_len() - self.position);
            if header.kind != DATA || is_shown {
                self.kept.append_prefix(before, self.position, count, HEADER_BLOCK_BYTES as u64);
            }
            chunk.advance(count);
            self.position += count;
            step.content = (header.kind == DATA).then_some((before, count));
        } else {
            while self.header.is_none() && chunk.wire_len() > 0 {
                self.kept.append(chunk, 1);
                if self.kept.is_cut() {
                    return None;
                }
                self.position += 1;
                self.header = FrameHeader::parse(&self.kept.bytes);
            }
        }
        self.extent.get_or_insert_with(|| Extent::starting_with(&before)).cover(&before, chunk.offset);

        if let Some(header) = self.header.filter(|header| self.position == header.total_len()) {
            let FrameReader { kept, extent, .. } = std::mem::take(self);
            step.frame = Some(WholeFrame { header, kept, extent: extent? });
        }
        Some(step)
    }

    /// Where the part of a DATA frame lies that has gone by, for a stream that will not go on.
    pub(super) fn take_partial_data(&mut self) -> Option<Extent> {
        self.header.filter(|header| header.kind == DATA).and(self.extent.take())
    }
}
