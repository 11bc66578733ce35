//! A ClientHello in SSL 2's format (RFC 5246 appendix E.2), with which old clients offer a later version.
//!
//! The server answers in ordinary records. A connection that offers nothing but SSL 2 is not read.

use std::ops::Range;

use super::hello::{self, CLIENT_HELLO, RANDOM_LEN};
use super::record::{MAJOR_VERSION, MAX_MINOR_VERSION, RecordHeader};
use crate::capture::keylog::ClientRandom;
use crate::decode::reader::Reader;

pub(super) const VERSION: u16 = 0x0002;
/// Stands in a [`RecordHeader`] for this format, which has no content type.
pub(super) const RECORD_KIND: u8 = 0x80;
pub(super) const LENGTH: Range<usize> = 0..2;
pub(super) const MESSAGE_TYPE: Range<usize> = 2..3;
pub(super) const CLIENT_VERSION: Range<usize> = 3..5;
pub(super) const CIPHER_SPEC_LEN: usize = 3;

/// The top bit of the length is always set.
const LENGTH_MASK: u16 = 0x7fff;
/// The length, the type, the version, and the lengths of the three parts that follow them.
const FIXED_LEN: usize = 11;
const LEAST_CHALLENGE_LEN: usize = 16;

/// The first five bytes of a hello, as the header of a record whose content is the rest of that hello.
pub(super) fn header(bytes: &[u8]) -> Option<RecordHeader> {
    let [len_high @ 0x80..=0xff, len_low, CLIENT_HELLO, MAJOR_VERSION, 0..=MAX_MINOR_VERSION] =
        *bytes.first_chunk()?
    else {
        return None;
    };
    let total_len = LENGTH.end + usize::from(u16::from_be_bytes([len_high, len_low]) & LENGTH_MASK);
    if total_len < FIXED_LEN + CIPHER_SPEC_LEN + LEAST_CHALLENGE_LEN {
        return None;
    }
    Some(RecordHeader { kind: RECORD_KIND, len: (total_len - RecordHeader::LEN) as u16 })
}

/// Whether `bytes` start with such a hello. Its header alone is believed only at the start of a stream.
#[inline]
pub(super) fn could_start(bytes: &[u8], is_stream_start: bool) -> bool {
    if bytes.len() < FIXED_LEN {
        is_stream_start && header(bytes).is_some()
    } else {
        Ssl2Hello::parse(bytes).is_some()
    }
}

/// The random that a challenge stands for, which has zeros before it.
pub(super) fn random_of(challenge: &[u8]) -> ClientRandom {
    let mut random = [0; RANDOM_LEN];
    random[RANDOM_LEN - challenge.len()..].copy_from_slice(challenge);
    random
}

/// The parts of a hello, as far as they were captured.
pub(super) struct Ssl2Hello<'a> {
    /// The bytes after the length.
    pub stated_len: u16,
    version: u16,
    pub cipher_specs: Reader<'a>,
    pub session_id: Reader<'a>,
    pub challenge: Option<Reader<'a>>,
}

impl<'a> Ssl2Hello<'a> {
    /// `None` unless `bytes` start with a hello whose lengths are legal and add up.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Ssl2Hello<'a>> {
        let total_len = header(bytes)?.total_len() as usize;
        let mut reader = Reader::new(bytes);
        let stated_len = reader.u16()? & LENGTH_MASK;
        let _message_type = reader.u8()?;
        let version = reader.u16()?;
        let specs_len = usize::from(reader.u16()?);
        let session_id_len = usize::from(reader.u16()?);
        let challenge_len = usize::from(reader.u16()?);
        let is_sound = FIXED_LEN + specs_len + session_id_len + challenge_len == total_len
            && specs_len.is_multiple_of(CIPHER_SPEC_LEN)
            && (LEAST_CHALLENGE_LEN..=RANDOM_LEN).contains(&challenge_len);
        if !is_sound {
            return None;
        }
        let cipher_specs = reader.take_up_to(specs_len);
        let session_id = reader.take_up_to(session_id_len);
        Some(Ssl2Hello {
            stated_len,
            version,
            cipher_specs,
            session_id,
            challenge: reader.take(challenge_len),
        })
    }

    /// The start of the same hello in TLS's format, up to its random. Nothing after that matters to a report: it has
    /// no extensions, and cannot resume a session.
    pub(super) fn to_client_hello(&self) -> Vec<u8> {
        let mut body = self.version.to_be_bytes().to_vec();
        if let Some(challenge) = self.challenge {
            body.extend(random_of(challenge.bytes()));
        }
        hello::client_hello_with(&body)
    }
}
