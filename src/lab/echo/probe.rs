//! The echo protocol's one message format: a header, then padding or a bitmap.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | 4 | `WLE1` |
//! | 2 | kind |
//! | 2 | length of the whole message |
//! | 4 | session, random for each run |
//! | 4 | message number, from 0 |

use super::{MAX_COUNT, MAX_SIZE};

pub const HEADER_LEN: usize = 16;
const MAGIC: &[u8; 4] = b"WLE1";

/// A server answers only `Probe` and `Ask`, so two servers can never be set answering each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Probe,
    Echo,
    /// Which probes arrived, from this number on? The padding makes room for the answer.
    Ask,
    /// A bit for each of them, lowest first.
    Tally,
    /// The server has no room for another client.
    Busy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub len: usize,
    pub session: u32,
    pub number: u32,
}

impl Header {
    pub fn read(bytes: &[u8]) -> Option<Header> {
        let &[k0, k1, l0, l1, s0, s1, s2, s3, n0, n1, n2, n3] = bytes.strip_prefix(MAGIC)?.first_chunk()?;
        let kinds = [Kind::Probe, Kind::Echo, Kind::Ask, Kind::Tally, Kind::Busy];
        let header = Header {
            kind: *kinds.get(usize::from(u16::from_be_bytes([k0, k1])))?,
            len: u16::from_be_bytes([l0, l1]).into(),
            session: u32::from_be_bytes([s0, s1, s2, s3]),
            number: u32::from_be_bytes([n0, n1, n2, n3]),
        };
        ((HEADER_LEN..=MAX_SIZE as usize).contains(&header.len) && header.number < MAX_COUNT)
            .then_some(header)
    }

    /// The whole message, padded with zeros.
    pub fn message(self) -> Vec<u8> {
        let (kind, len) = ((self.kind as u16).to_be_bytes(), (self.len as u16).to_be_bytes());
        let mut message =
            [&MAGIC[..], &kind, &len, &self.session.to_be_bytes(), &self.number.to_be_bytes()].concat();
        message.resize(self.len, 0);
        message
    }
}

/// Finds messages again in a TCP stream, which keeps no boundaries.
#[derive(Default)]
pub struct Splitter {
    partial: Vec<u8>,
}

impl Splitter {
    /// The messages that `bytes` complete, or `None` if the stream is not in this protocol.
    pub fn feed(&mut self, bytes: &[u8]) -> Option<Vec<Header>> {
        self.partial.extend_from_slice(bytes);
        let (mut rest, mut headers) = (&self.partial[..], Vec::new());
        while rest.len() >= HEADER_LEN {
            let header = Header::read(rest)?;
            let Some(after) = rest.get(header.len..) else { break };
            headers.push(header);
            rest = after;
        }
        self.partial.drain(..self.partial.len() - rest.len());
        Some(headers)
    }
}

pub fn bit(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_stream_is_cut() {
        let headers: Vec<_> =
            (0..5).map(|number| Header { kind: Kind::Probe, len: 40, session: 9, number }).collect();
        let stream: Vec<_> = headers.iter().flat_map(|header| header.message()).collect();
        for cut in 1..stream.len() {
            let mut splitter = Splitter::default();
            let found: Vec<_> = stream.chunks(cut).flat_map(|part| splitter.feed(part).unwrap()).collect();
            assert_eq!(found, headers);
        }
        assert_eq!(Splitter::default().feed(b"GET / HTTP/1.1\r\n\r\n"), None);
    }
}
