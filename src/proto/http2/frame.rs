//! The header of a frame (RFC 9113 section 4.1), and how to recognise one in a stream.

use std::borrow::Cow;

use crate::decode::names::{ValueNames, name_or_hex};
use crate::decode::reader::{Reader, be32, uint};

/// The first bytes that a client sends.
pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

// Frame types.
pub(crate) const DATA: u8 = 0;
pub(crate) const HEADERS: u8 = 1;
pub(crate) const PRIORITY: u8 = 2;
pub(crate) const RST_STREAM: u8 = 3;
pub(crate) const SETTINGS: u8 = 4;
pub(crate) const PUSH_PROMISE: u8 = 5;
pub(crate) const PING: u8 = 6;
pub(crate) const GOAWAY: u8 = 7;
pub(crate) const WINDOW_UPDATE: u8 = 8;
pub(crate) const CONTINUATION: u8 = 9;

// Flags, whose meaning depends on the type.
pub(crate) const END_STREAM: u8 = 0x01;
pub(crate) const ACK: u8 = 0x01;
pub(crate) const END_HEADERS: u8 = 0x04;
pub(crate) const PADDED: u8 = 0x08;
pub(crate) const HAS_PRIORITY: u8 = 0x20;

// Error codes.
pub(crate) const NO_ERROR: u32 = 0;
pub(crate) const CANCEL: u32 = 8;

/// A stream's number without the reserved bit above it.
pub(crate) const STREAM_MASK: u32 = 0x7fff_ffff;
/// The longest payload, unless the receiver's settings allow more.
const DEFAULT_MAX_LEN: u32 = 1 << 14;

// The lengths of fixed parts of payloads.
pub(crate) const STREAM_ID_LEN: usize = 4;
const PRIORITY_LEN: usize = 5;
const ERROR_CODE_LEN: usize = 4;
const SETTING_LEN: usize = 6;
const PING_LEN: usize = 8;
const WINDOW_INCREMENT_LEN: usize = 4;

#[rustfmt::skip]
pub(crate) const TYPES: ValueNames = &[
    (0, "DATA"), (1, "HEADERS"), (2, "PRIORITY"), (3, "RST_STREAM"), (4, "SETTINGS"), (5, "PUSH_PROMISE"), (6, "PING"),
    (7, "GOAWAY"), (8, "WINDOW_UPDATE"), (9, "CONTINUATION"), (10, "ALTSVC"), (12, "ORIGIN"), (16, "PRIORITY_UPDATE"),
];

#[rustfmt::skip]
pub(crate) const ERRORS: ValueNames = &[
    (0, "NO_ERROR"), (1, "PROTOCOL_ERROR"), (2, "INTERNAL_ERROR"), (3, "FLOW_CONTROL_ERROR"), (4, "SETTINGS_TIMEOUT"),
    (5, "STREAM_CLOSED"), (6, "FRAME_SIZE_ERROR"), (7, "REFUSED_STREAM"), (8, "CANCEL"), (9, "COMPRESSION_ERROR"),
    (10, "CONNECT_ERROR"), (11, "ENHANCE_YOUR_CALM"), (12, "INADEQUATE_SECURITY"), (13, "HTTP_1_1_REQUIRED"),
];

/// The nine bytes before each frame's payload.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameHeader {
    /// The length of the payload.
    pub len: u32,
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
}

impl FrameHeader {
    pub(crate) const LEN: usize = 9;
    pub(crate) const TYPE_AT: usize = 3;
    pub(crate) const FLAGS_AT: usize = 4;
    pub(crate) const STREAM_AT: usize = 5;

    /// `None` if `bytes` are fewer than a header.
    pub(crate) fn parse(bytes: &[u8]) -> Option<FrameHeader> {
        let header = bytes.get(..Self::LEN)?;
        Some(FrameHeader {
            len: uint(&header[..Self::TYPE_AT]) as u32,
            kind: header[Self::TYPE_AT],
            flags: header[Self::FLAGS_AT],
            stream: be32(header, Self::STREAM_AT)? & STREAM_MASK,
        })
    }

    pub(crate) fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The length of the frame with this header.
    pub(crate) fn total_len(&self) -> u64 {
        Self::LEN as u64 + u64::from(self.len)
    }

    /// How many bytes lie between this header and the frame's data or header block.
    pub(crate) fn prefix_len(&self) -> usize {
        let pad_length_len = usize::from(self.has(PADDED));
        match self.kind {
            HEADERS if self.has(HAS_PRIORITY) => pad_length_len + PRIORITY_LEN,
            DATA | HEADERS => pad_length_len,
            PUSH_PROMISE => pad_length_len + STREAM_ID_LEN,
            _ => 0,
        }
    }

    /// Where the data or header block ends and the padding begins, in a `frame` that starts with this header.
    pub(crate) fn content_end(&self, frame: &[u8]) -> Option<u64> {
        let is_padded = self.has(PADDED) && matches!(self.kind, DATA | HEADERS | PUSH_PROMISE);
        let padding = if is_padded { *frame.get(Self::LEN)? } else { 0 };
        self.total_len().checked_sub(padding.into())
    }

    /// As much of the data or header block as `frame` has.
    pub(crate) fn content<'a>(&self, frame: &'a [u8]) -> Reader<'a> {
        let start = Self::LEN + self.prefix_len();
        let end = self.content_end(frame).unwrap_or(0) as usize;
        Reader::within(frame, start..end)
    }

    /// The stream that a PUSH_PROMISE frame reserves.
    pub(crate) fn promised_stream(&self, frame: &[u8]) -> Option<u32> {
        if self.kind != PUSH_PROMISE {
            return None;
        }
        Some(be32(frame, Self::LEN + self.prefix_len() - STREAM_ID_LEN)? & STREAM_MASK)
    }

    /// Whether a sender that keeps the rules would write it. Finding frames needs a stricter test than reading them.
    fn is_plausible(&self) -> bool {
        let len = self.len as usize;
        let on_stream = self.stream != 0;
        let (allowed_flags, has_right_shape) = match self.kind {
            DATA => (END_STREAM | PADDED, on_stream),
            HEADERS => (END_STREAM | END_HEADERS | PADDED | HAS_PRIORITY, on_stream && len > 0),
            PUSH_PROMISE => (END_HEADERS | PADDED, on_stream && len > STREAM_ID_LEN),
            CONTINUATION => (END_HEADERS, on_stream),
            PRIORITY => (0, on_stream && len == PRIORITY_LEN),
            RST_STREAM => (0, on_stream && len == ERROR_CODE_LEN),
            SETTINGS => (ACK, !on_stream && len.is_multiple_of(SETTING_LEN)),
            PING => (ACK, !on_stream && len == PING_LEN),
            GOAWAY => (0, !on_stream && len >= STREAM_ID_LEN + ERROR_CODE_LEN),
            WINDOW_UPDATE => (0, len == WINDOW_INCREMENT_LEN),
            _ => return false,
        };
        has_right_shape && self.flags & !allowed_flags == 0 && self.len <= DEFAULT_MAX_LEN
    }
}

/// The first header in `bytes`, if it and the few that follow it there are plausible.
pub(crate) fn plausible_start(bytes: &[u8]) -> Option<FrameHeader> {
    const HEADERS_CHECKED: usize = 4;
    let mut rest = bytes;
    for _ in 0..HEADERS_CHECKED {
        let Some(header) = FrameHeader::parse(rest) else { break };
        if !header.is_plausible() {
            return None;
        }
        rest = rest.get(header.total_len() as usize..).unwrap_or_default();
    }
    FrameHeader::parse(bytes)
}

/// Whether a header block starts with a method or a status from HPACK's static table (RFC 7541 appendix A).
fn opens_message(block: &[u8]) -> bool {
    const GET: u8 = 0x82;
    const POST: u8 = 0x83;
    const STATUS_200: u8 = 0x88;
    const STATUS_500: u8 = 0x8e;
    const OTHER_STATUS: u8 = 0x48;
    matches!(block.first(), Some(&(GET | POST | STATUS_200..=STATUS_500 | OTHER_STATUS)))
}

/// Whether a segment shows HTTP/2: the client's preface, the server's first SETTINGS or, in a capture that starts
/// late, HEADERS that open with a method or a status.
#[inline]
pub(crate) fn could_start(bytes: &[u8], is_stream_start: bool) -> bool {
    // The length of a frame of the usual size starts with a zero byte.
    if bytes.first() != Some(&0) {
        return bytes.len() >= "PRI".len()
            && bytes.iter().zip(PREFACE).all(|(byte, expected)| byte == expected);
    }
    let Some(header) = plausible_start(bytes) else { return false };
    match header.kind {
        // Many binary protocols have nine bytes like these somewhere, so they count only at the start.
        SETTINGS if is_stream_start => {
            let has_known_setting = matches!(bytes[FrameHeader::LEN..], [0, 1..=9, ..]);
            header.flags == 0 && (header.len == 0 || has_known_setting)
        }
        HEADERS => {
            let is_client_stream = header.stream % 2 == 1;
            let is_whole = header.has(END_HEADERS) && header.total_len() <= bytes.len() as u64;
            is_client_stream && is_whole && opens_message(header.content(bytes).bytes())
        }
        _ => false,
    }
}

/// The name of an error code, or the code in hex.
pub(crate) fn error_name(code: u32) -> Cow<'static, str> {
    name_or_hex(ERRORS, code)
}
