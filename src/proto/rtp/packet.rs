//! RTP's header, and how to tell RTP from the other protocols that share its port (RFC 7983).

use std::ops::{Range, RangeInclusive};

use crate::decode::reader::{be16, be32};

pub(super) const VERSION: u8 = 2;
pub(super) const FIXED_LEN: usize = 12;
/// RTP and RTCP count lengths in words of this many bytes.
pub(super) const WORD: usize = 4;
const PADDING_BIT: u8 = 0x20;
const EXTENSION_BIT: u8 = 0x10;
const CSRC_COUNT_BITS: u8 = 0x0f;
const MARKER_BIT: u8 = 0x80;
/// The values of the second byte that make a packet RTCP (RFC 5761 section 4).
pub(super) const RTCP_TYPES: RangeInclusive<u8> = 192..=223;

const STUN_COOKIE: u32 = 0x2112_a442;
const ZRTP_COOKIE: u32 = u32::from_be_bytes(*b"ZRTP");
const DTLS_MAJOR_VERSION: u8 = 0xfe;
const TURN_CHANNEL_HEADER_LEN: usize = 4;

/// The header of an RTP packet (RFC 3550 section 5.1).
#[derive(Clone, Debug)]
pub(super) struct Header {
    pub has_padding: bool,
    pub has_marker: bool,
    pub payload_type: u8,
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    pub csrcs: Range<usize>,
    /// The header extension with its own header. It is empty if there is none, and always ends at the payload.
    pub extension: Range<usize>,
}

impl Header {
    /// Reads the start of `bytes`, which a snap length may have cut anywhere after the fixed part.
    #[inline]
    pub(super) fn parse(bytes: &[u8]) -> Option<Header> {
        let &[first, second] = bytes.first_chunk()?;
        if first >> 6 != VERSION {
            return None;
        }
        let csrcs = FIXED_LEN..FIXED_LEN + WORD * usize::from(first & CSRC_COUNT_BITS);
        let mut extension = csrcs.end..csrcs.end;
        if first & EXTENSION_BIT != 0 {
            let words = be16(bytes, csrcs.end + 2).unwrap_or(0);
            extension.end += WORD + WORD * usize::from(words);
        }
        Some(Header {
            has_padding: first & PADDING_BIT != 0,
            has_marker: second & MARKER_BIT != 0,
            payload_type: second & !MARKER_BIT,
            sequence: be16(bytes, 2)?,
            timestamp: be32(bytes, 4)?,
            ssrc: be32(bytes, 8)?,
            csrcs,
            extension,
        })
    }
}

/// What a datagram on an RTP port looks like.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Rtp(Header),
    Rtcp,
    /// STUN, DTLS, ZRTP or an empty keep-alive, which accompany RTP and are not read.
    Companion,
    Other,
}

impl Content {
    /// Judges a datagram of `wire_len` bytes, of which `bytes` were captured.
    #[inline]
    pub(super) fn of(bytes: &[u8], wire_len: usize) -> Content {
        match *bytes {
            [128..=191, second, ..] if RTCP_TYPES.contains(&second) => Content::Rtcp,
            [128..=191, ..] => match Header::parse(bytes) {
                Some(header) if header.extension.end <= wire_len => Content::Rtp(header),
                _ => Content::Other,
            },
            [] | [20..=63, DTLS_MAJOR_VERSION, ..] => Content::Companion,
            _ if matches!(be32(bytes, 4), Some(STUN_COOKIE | ZRTP_COOKIE)) => Content::Companion,
            _ => Content::Other,
        }
    }
}

/// Where a datagram's content lies on the wire: inside TURN's ChannelData (RFC 8656 section 12.4) if it goes through
/// a relay, and otherwise in all of it.
#[inline]
pub(super) fn unwrap_relay(bytes: &[u8], wire_len: usize) -> Range<usize> {
    if let [0x40..=0x4f, _, high, low, ..] = *bytes {
        let end = TURN_CHANNEL_HEADER_LEN + usize::from(u16::from_be_bytes([high, low]));
        if wire_len == end || wire_len == end.next_multiple_of(WORD) {
            return TURN_CHANNEL_HEADER_LEN..end;
        }
    }
    0..wire_len
}
