//! The echo protocol's one message format: a header in network byte order, and then padding or a bitmap.
//!
//! | Bytes | Field |
//! | --- | --- |
//! | 4 | `WLE1` |
//! | 2 | kind |
//! | 2 | length of the whole message |
//! | 4 | session, random for each run |
//! | 4 | message number, from 0 |

/// The most messages in a run. It bounds the memory of a client's record and of a server's tally.
pub(crate) const MAX_COUNT: u32 = 1_000_000;
/// The longest message, which fits one UDP datagram.
pub(crate) const MAX_SIZE: u64 = 60_000;
pub(crate) const HEADER_LEN: usize = 16;
const MAGIC: &[u8; 4] = b"WLE1";

/// The kinds of message, with their numbers on the wire.
///
/// A server answers only the two that clients send, so two servers can never be set answering each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProbeKind {
    /// From the client: a message to be echoed.
    Probe = 0,
    /// From the server: the reply to a probe, with the same number and length.
    Echo = 1,
    /// From the client: asks which probes arrived, from this number on. Its padding makes room for the answer.
    TallyRequest = 2,
    /// From the server: a bit for each probe asked about, lowest first, which is set if it arrived.
    Tally = 3,
    /// From the server: it has no room for another client.
    Busy = 4,
}

impl ProbeKind {
    fn from_wire(number: u16) -> Option<ProbeKind> {
        use ProbeKind::{Busy, Echo, Probe, Tally, TallyRequest};
        [Probe, Echo, TallyRequest, Tally, Busy].into_iter().find(|&kind| kind as u16 == number)
    }
}

/// The header that every message starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProbeHeader {
    pub kind: ProbeKind,
    /// The length of the whole message, this header included.
    pub len: usize,
    /// Tells one run's messages from another's.
    pub session: u32,
    /// The message's place in its run, from 0.
    pub number: u32,
}

impl ProbeHeader {
    /// Parses the header at the start of `bytes`. Returns `None` unless there is a whole and valid one.
    pub(crate) fn parse(bytes: &[u8]) -> Option<ProbeHeader> {
        let rest = bytes.strip_prefix(MAGIC)?;
        let (&kind, rest) = rest.split_first_chunk()?;
        let (&len, rest) = rest.split_first_chunk()?;
        let (&session, rest) = rest.split_first_chunk()?;
        let (&number, _) = rest.split_first_chunk()?;
        let header = ProbeHeader {
            kind: ProbeKind::from_wire(u16::from_be_bytes(kind))?,
            len: u16::from_be_bytes(len).into(),
            session: u32::from_be_bytes(session),
            number: u32::from_be_bytes(number),
        };
        let is_in_bounds =
            (HEADER_LEN..=MAX_SIZE as usize).contains(&header.len) && header.number < MAX_COUNT;
        is_in_bounds.then_some(header)
    }

    /// Encodes the whole message: this header, padded with zeros to its length.
    pub(crate) fn encode(self) -> Vec<u8> {
        let mut message = Vec::with_capacity(self.len);
        message.extend(MAGIC);
        message.extend((self.kind as u16).to_be_bytes());
        message.extend((self.len as u16).to_be_bytes());
        message.extend(self.session.to_be_bytes());
        message.extend(self.number.to_be_bytes());
        message.resize(self.len, 0);
        message
    }
}

/// Finds the messages in a TCP stream, which keeps no boundaries.
#[derive(Default)]
pub(crate) struct Deframer {
    /// The start of a message whose end has not come yet.
    partial: Vec<u8>,
}

impl Deframer {
    /// Returns the headers of the messages that `bytes` complete, or `None` if the stream is not in this protocol.
    pub(crate) fn feed(&mut self, bytes: &[u8]) -> Option<Vec<ProbeHeader>> {
        self.partial.extend_from_slice(bytes);
        let mut headers = Vec::new();
        let mut rest = &self.partial[..];
        while rest.len() >= HEADER_LEN {
            let header = ProbeHeader::parse(rest)?;
            let Some(after_message) = rest.get(header.len..) else { break };
            headers.push(header);
            rest = after_message;
        }
        let consumed = self.partial.len() - rest.len();
        self.partial.drain(..consumed);
        Some(headers)
    }
}

/// Reads a bit of a tally's bitmap. Those past its end are clear.
pub(crate) fn is_bit_set(bitmap: &[u8], index: usize) -> bool {
    bitmap.get(index / 8).is_some_and(|byte| byte & (1 << (index % 8)) != 0)
}

/// Sets a bit of a tally's bitmap, which grows to hold it.
pub(crate) fn set_bit(bitmap: &mut Vec<u8>, index: usize) {
    let byte = index / 8;
    if bitmap.len() <= byte {
        bitmap.resize(byte + 1, 0);
    }
    bitmap[byte] |= 1 << (index % 8);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_however_the_stream_is_cut() {
        let probe = |number| ProbeHeader { kind: ProbeKind::Probe, len: 40, session: 9, number };
        let headers: Vec<_> = (0..5).map(probe).collect();
        let stream: Vec<_> = headers.iter().flat_map(|header| header.encode()).collect();
        for read_len in 1..stream.len() {
            let mut deframer = Deframer::default();
            let found: Vec<_> =
                stream.chunks(read_len).flat_map(|read| deframer.feed(read).unwrap()).collect();
            assert_eq!(found, headers);
        }
    }

    #[test]
    fn another_protocol_is_refused() {
        assert_eq!(Deframer::default().feed(b"GET / HTTP/1.1\r\n\r\n"), None);
    }
}
