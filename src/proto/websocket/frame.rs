//! The header of a frame (RFC 6455 section 5.2), and how to tell frames from other bytes.

use crate::decode::names::ValueNames;
use crate::decode::reader::{Reader, array};

// Opcodes.
pub(super) const CONTINUATION: u8 = 0;
pub(super) const TEXT: u8 = 1;
pub(super) const BINARY: u8 = 2;
pub(super) const CLOSE: u8 = 8;
pub(super) const PING: u8 = 9;
pub(super) const PONG: u8 = 10;

pub(super) const OPCODES: ValueNames =
    &[(0, "Continuation"), (1, "Text"), (2, "Binary"), (8, "Close"), (9, "Ping"), (10, "Pong")];

// The bits of the first byte.
pub(super) const FIN_BIT: u8 = 0x80;
pub(super) const RESERVED_BITS: u8 = 0x70;
/// The first reserved bit marks a compressed message (RFC 7692 section 6).
pub(super) const COMPRESSED_BIT: u8 = 0x40;
pub(super) const OPCODE_BITS: u8 = 0x0f;
// The bits of the second byte.
pub(super) const MASK_BIT: u8 = 0x80;
pub(super) const LENGTH_BITS: u8 = 0x7f;

/// Every header has these bytes, and they give its whole length.
pub(super) const FIXED_LEN: usize = 2;
pub(super) const MASK_LEN: usize = 4;
/// The longest payload whose length fits in the second byte, and the longest that a control frame may have.
const MAX_SHORT_LEN: u64 = 125;
/// A text this long is not taken for a frame by chance: fewer than one in a billion random segments would pass.
const LEAST_TEXT_TO_PROBE: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    first_byte: u8,
    /// What a client XORs its payload with.
    pub mask: Option<[u8; MASK_LEN]>,
    /// The length of this header.
    pub len: usize,
    pub payload_len: u64,
}

/// How many bytes of length follow a header's `second_byte`.
pub(super) fn extended_length_len(second_byte: u8) -> usize {
    match second_byte & LENGTH_BITS {
        126 => 2,
        127 => 8,
        _ => 0,
    }
}

impl Header {
    /// The length of the header that starts with `bytes`, or the least that it can be if they are too few to tell.
    pub(super) fn len_from(bytes: &[u8]) -> usize {
        let Some(&second_byte) = bytes.get(1) else { return FIXED_LEN };
        let mask_len = if second_byte & MASK_BIT != 0 { MASK_LEN } else { 0 };
        FIXED_LEN + extended_length_len(second_byte) + mask_len
    }

    /// `None` unless `bytes` start with a whole header that has a known opcode and a length that suits it.
    pub(super) fn parse(bytes: &[u8]) -> Option<Header> {
        let mut reader = Reader::new(bytes);
        let first_byte = reader.u8()?;
        let second_byte = reader.u8()?;
        let payload_len = match extended_length_len(second_byte) {
            0 => u64::from(second_byte & LENGTH_BITS),
            width => reader.uint(width)?,
        };
        let mask = if second_byte & MASK_BIT != 0 { Some(array(bytes, reader.position())?) } else { None };
        let header = Header { first_byte, mask, len: Header::len_from(bytes), payload_len };
        let is_sound = match header.opcode() {
            // The top bit of a length is always clear.
            CONTINUATION | TEXT | BINARY => i64::try_from(payload_len).is_ok(),
            CLOSE | PING | PONG => header.is_final() && payload_len <= MAX_SHORT_LEN,
            _ => false,
        };
        is_sound.then_some(header)
    }

    pub(super) fn opcode(&self) -> u8 {
        self.first_byte & OPCODE_BITS
    }

    /// Whether it ends its message.
    pub(super) fn is_final(&self) -> bool {
        self.first_byte & FIN_BIT != 0
    }

    /// Whether it starts a compressed message.
    pub(super) fn is_compressed(&self) -> bool {
        self.first_byte & COMPRESSED_BIT != 0
    }

    /// Whether it is about the connection, and no part of a message.
    pub(super) fn is_control(&self) -> bool {
        self.opcode() >= CLOSE
    }

    /// The length of the frame with this header.
    pub(super) fn total_len(&self) -> u64 {
        self.len as u64 + self.payload_len
    }

    /// The payload that `frame` holds after this header, without its mask.
    pub(super) fn unmasked(&self, frame: &[u8]) -> impl Iterator<Item = u8> {
        let payload = frame.get(self.len..).unwrap_or_default();
        let mask = self.mask.unwrap_or_default();
        payload.iter().zip(mask.into_iter().cycle()).map(|(byte, mask)| byte ^ mask)
    }
}

/// Whether a segment of `wire_len` bytes, which starts with `bytes`, is nothing but whole frames from a client, which
/// masks them, or from a server, which does not. About one in 10,000 short random segments passes for that.
pub(super) fn holds_whole_frames(bytes: &[u8], wire_len: u64, is_client: bool) -> bool {
    let mut start = 0;
    while start < wire_len {
        let Some(header) = bytes.get(start as usize..).and_then(Header::parse) else { return false };
        let has_unknown_bits = header.first_byte & RESERVED_BITS & !COMPRESSED_BIT != 0;
        if has_unknown_bits || header.mask.is_some() != is_client {
            return false;
        }
        start += header.total_len();
    }
    start == wire_len && wire_len > 0
}

/// Recognises a session whose opening was not captured, by a segment of whole frames that starts with readable text.
/// Gives whether the client sent it.
#[inline]
pub(super) fn probe_sender(bytes: &[u8]) -> Option<bool> {
    if bytes.first() != Some(&(FIN_BIT | TEXT)) {
        return None;
    }
    let header = Header::parse(bytes)?;
    let is_client = header.mask.is_some();
    if !holds_whole_frames(bytes, bytes.len() as u64, is_client) {
        return None;
    }
    let text = String::from_utf8(header.unmasked(&bytes[..header.total_len() as usize]).collect()).ok()?;
    // SignalR ends each message with a record separator.
    let is_readable = text.chars().all(|c| !c.is_control() || matches!(c, '\t' | '\n' | '\r' | '\x1e'));
    (is_readable && text.len() >= LEAST_TEXT_TO_PROBE).then_some(is_client)
}
