//! The frames in a decrypted packet (RFC 9000 section 19).

use std::ops::{Range, RangeInclusive};

use super::packet::{read_sized, read_varint};
use crate::decode::names::ValueNames;
use crate::decode::reader::Reader;

/// The numbers of the frame types.
pub(super) mod kind {
    pub(crate) const PADDING: u64 = 0x00;
    pub(crate) const PING: u64 = 0x01;
    pub(crate) const ACK: u64 = 0x02;
    pub(crate) const ACK_WITH_ECN: u64 = 0x03;
    pub(crate) const RESET_STREAM: u64 = 0x04;
    pub(crate) const STOP_SENDING: u64 = 0x05;
    pub(crate) const CRYPTO: u64 = 0x06;
    pub(crate) const NEW_TOKEN: u64 = 0x07;
    pub(crate) const FIRST_STREAM: u64 = 0x08;
    pub(crate) const LAST_STREAM: u64 = 0x0f;
    pub(crate) const MAX_DATA: u64 = 0x10;
    pub(crate) const MAX_STREAM_DATA: u64 = 0x11;
    pub(crate) const MAX_STREAMS_BIDI: u64 = 0x12;
    pub(crate) const MAX_STREAMS_UNI: u64 = 0x13;
    pub(crate) const DATA_BLOCKED: u64 = 0x14;
    pub(crate) const STREAM_DATA_BLOCKED: u64 = 0x15;
    pub(crate) const STREAMS_BLOCKED_BIDI: u64 = 0x16;
    pub(crate) const STREAMS_BLOCKED_UNI: u64 = 0x17;
    pub(crate) const NEW_CONNECTION_ID: u64 = 0x18;
    pub(crate) const RETIRE_CONNECTION_ID: u64 = 0x19;
    pub(crate) const PATH_CHALLENGE: u64 = 0x1a;
    pub(crate) const PATH_RESPONSE: u64 = 0x1b;
    pub(crate) const TRANSPORT_CLOSE: u64 = 0x1c;
    pub(crate) const APPLICATION_CLOSE: u64 = 0x1d;
    pub(crate) const HANDSHAKE_DONE: u64 = 0x1e;
    // RFC 9221's unreliable datagrams.
    pub(crate) const DATAGRAM: u64 = 0x30;
    pub(crate) const DATAGRAM_WITH_LENGTH: u64 = 0x31;
    // Extensions that are drafts, and that common stacks send.
    pub(crate) const IMMEDIATE_ACK: u64 = 0x1f;
    pub(crate) const RESET_STREAM_AT: u64 = 0x24;
    pub(crate) const ACK_FREQUENCY: u64 = 0xaf;
    pub(crate) const TIMESTAMP: u64 = 0x2f5;
}

// The flags in the type of a STREAM frame.
pub(super) const HAS_OFFSET: u64 = 0x04;
pub(super) const HAS_LENGTH: u64 = 0x02;
pub(super) const IS_FIN: u64 = 0x01;

pub(super) const RESET_TOKEN_LEN: usize = 16;
const PATH_DATA_LEN: usize = 8;

#[rustfmt::skip]
pub(super) const TYPES: ValueNames = &[
    (0x00, "PADDING"), (0x01, "PING"), (0x02, "ACK"), (0x03, "ACK"), (0x04, "RESET_STREAM"), (0x05, "STOP_SENDING"),
    (0x06, "CRYPTO"), (0x07, "NEW_TOKEN"), (0x08, "STREAM"), (0x09, "STREAM"), (0x0a, "STREAM"), (0x0b, "STREAM"),
    (0x0c, "STREAM"), (0x0d, "STREAM"), (0x0e, "STREAM"), (0x0f, "STREAM"), (0x10, "MAX_DATA"),
    (0x11, "MAX_STREAM_DATA"), (0x12, "MAX_STREAMS"), (0x13, "MAX_STREAMS"), (0x14, "DATA_BLOCKED"),
    (0x15, "STREAM_DATA_BLOCKED"), (0x16, "STREAMS_BLOCKED"), (0x17, "STREAMS_BLOCKED"), (0x18, "NEW_CONNECTION_ID"),
    (0x19, "RETIRE_CONNECTION_ID"), (0x1a, "PATH_CHALLENGE"), (0x1b, "PATH_RESPONSE"), (0x1c, "CONNECTION_CLOSE"),
    (0x1d, "CONNECTION_CLOSE"), (0x1e, "HANDSHAKE_DONE"), (0x1f, "IMMEDIATE_ACK"), (0x24, "RESET_STREAM_AT"),
    (0x30, "DATAGRAM"), (0x31, "DATAGRAM"), (0xaf, "ACK_FREQUENCY"), (0x2f5, "TIMESTAMP"),
];

/// A stream's number. Its two lowest bits give its type (RFC 9000 section 2.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StreamId(pub u64);

impl StreamId {
    pub(crate) fn is_opened_by_client(self) -> bool {
        self.0 & 0x01 == 0
    }

    pub(crate) fn is_bidirectional(self) -> bool {
        self.0 & 0x02 == 0
    }
}

/// What matters of one frame.
#[derive(Clone, Copy)]
pub(crate) enum Frame<'a> {
    /// A whole run of PADDING frames.
    Padding,
    Ack(Ack<'a>),
    Crypto {
        offset: u64,
        data: Reader<'a>,
    },
    Stream(StreamFrame<'a>),
    /// The sender gives up its half of a stream.
    ResetStream {
        id: StreamId,
        error: u64,
    },
    /// The sender wants no more of the other side's half of a stream.
    StopSending {
        id: StreamId,
        error: u64,
    },
    /// The receiver of this may send up to `limit` bytes on one stream, or with no `id` on all streams together.
    MaxData {
        id: Option<StreamId>,
        limit: u64,
    },
    /// The sender has more data than flow control allows.
    DataBlocked,
    NewConnectionId {
        id: Reader<'a>,
        reset_token: Reader<'a>,
    },
    ConnectionClose(ConnectionClose<'a>),
    /// Application data that is never sent again.
    Datagram {
        data: Reader<'a>,
    },
    /// Any other frame. It asks for an ACK, and changes nothing that is measured.
    Other,
}

/// A piece of a stream.
#[derive(Clone, Copy)]
pub(crate) struct StreamFrame<'a> {
    pub id: StreamId,
    pub offset: u64,
    pub data: Reader<'a>,
    /// The stream ends with this piece.
    pub is_fin: bool,
}

/// The end of a connection.
#[derive(Clone, Copy)]
pub(crate) struct ConnectionClose<'a> {
    pub error: u64,
    /// `error` is a code of the application protocol, and not of QUIC.
    pub is_application: bool,
    pub reason: Reader<'a>,
}

/// The packet numbers that a side has received (RFC 9000 section 19.3).
#[derive(Clone, Copy)]
pub(crate) struct Ack<'a> {
    pub largest: u64,
    /// How long the sender held this ACK back, in the unit that its transport parameters name.
    pub delay: u64,
    /// How many packets have arrived with a router's congestion mark, if the sender counts them.
    pub congestion_marks: Option<u64>,
    /// The length of the first range, and then a gap and a length for each further range.
    encoded_ranges: Reader<'a>,
}

impl Ack<'_> {
    /// The ranges of numbers, from the highest down.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        let mut reader = self.encoded_ranges;
        let mut next_largest = Some(self.largest);
        std::iter::from_fn(move || {
            let largest = next_largest.take()?;
            let smallest = largest.checked_sub(read_varint(&mut reader)?)?;
            // A gap of 0 stands for one missing number.
            next_largest = read_varint(&mut reader).and_then(|gap| smallest.checked_sub(gap + 2));
            Some(smallest..=largest)
        })
    }
}

/// A frame with its type's number and its place in the packet's payload.
pub(crate) struct PlacedFrame<'a> {
    pub kind: u64,
    pub range: Range<usize>,
    pub frame: Frame<'a>,
}

/// The frames of a payload, up to the first that is cut or unknown.
pub(crate) fn frames(payload: &[u8]) -> impl Iterator<Item = PlacedFrame<'_>> {
    let mut reader = Reader::new(payload);
    std::iter::from_fn(move || {
        let start = reader.position();
        let kind = read_varint(&mut reader)?;
        let frame = read_frame(kind, &mut reader)?;
        Some(PlacedFrame { kind, range: start..reader.position(), frame })
    })
}

/// Reads what follows a frame's type.
fn read_frame<'a>(kind: u64, reader: &mut Reader<'a>) -> Option<Frame<'a>> {
    use self::kind::*;
    match kind {
        PADDING => {
            let more_padding = reader.bytes().iter().take_while(|&&byte| byte == 0).count();
            reader.take_up_to(more_padding);
            Some(Frame::Padding)
        }
        ACK | ACK_WITH_ECN => read_ack(kind == ACK_WITH_ECN, reader).map(Frame::Ack),
        FIRST_STREAM..=LAST_STREAM => read_stream(kind, reader).map(Frame::Stream),
        CRYPTO => Some(Frame::Crypto { offset: read_varint(reader)?, data: read_sized(reader)? }),
        RESET_STREAM | RESET_STREAM_AT => {
            let frame = Frame::ResetStream { id: read_stream_id(reader)?, error: read_varint(reader)? };
            // The stream's final size follows, and in the extension also how much of it must still arrive.
            skip_varints(reader, if kind == RESET_STREAM { 1 } else { 2 }).and(Some(frame))
        }
        STOP_SENDING => Some(Frame::StopSending { id: read_stream_id(reader)?, error: read_varint(reader)? }),
        MAX_DATA => Some(Frame::MaxData { id: None, limit: read_varint(reader)? }),
        MAX_STREAM_DATA => {
            Some(Frame::MaxData { id: Some(read_stream_id(reader)?), limit: read_varint(reader)? })
        }
        DATA_BLOCKED => skip_varints(reader, 1).and(Some(Frame::DataBlocked)),
        STREAM_DATA_BLOCKED => skip_varints(reader, 2).and(Some(Frame::DataBlocked)),
        NEW_CONNECTION_ID => {
            let _sequence_number = read_varint(reader)?;
            let _retire_prior_to = read_varint(reader)?;
            Some(Frame::NewConnectionId {
                id: reader.length_prefixed(1)?,
                reset_token: reader.take(RESET_TOKEN_LEN)?,
            })
        }
        TRANSPORT_CLOSE | APPLICATION_CLOSE => {
            let is_application = kind == APPLICATION_CLOSE;
            let error = read_varint(reader)?;
            if !is_application {
                let _frame_type = read_varint(reader)?;
            }
            Some(Frame::ConnectionClose(ConnectionClose {
                error,
                is_application,
                reason: read_sized(reader)?,
            }))
        }
        DATAGRAM => Some(Frame::Datagram { data: reader.take_up_to(usize::MAX) }),
        DATAGRAM_WITH_LENGTH => Some(Frame::Datagram { data: read_sized(reader)? }),
        _ => skip_frame(kind, reader).and(Some(Frame::Other)),
    }
}

/// Reads past a frame whose content is of no use to the analysis.
fn skip_frame(kind: u64, reader: &mut Reader) -> Option<()> {
    use self::kind::*;
    match kind {
        PING | HANDSHAKE_DONE | IMMEDIATE_ACK => Some(()),
        MAX_STREAMS_BIDI | MAX_STREAMS_UNI | STREAMS_BLOCKED_BIDI | STREAMS_BLOCKED_UNI => {
            skip_varints(reader, 1)
        }
        RETIRE_CONNECTION_ID | TIMESTAMP => skip_varints(reader, 1),
        ACK_FREQUENCY => skip_varints(reader, 4),
        NEW_TOKEN => read_sized(reader).map(drop),
        PATH_CHALLENGE | PATH_RESPONSE => reader.take(PATH_DATA_LEN).map(drop),
        _ => None,
    }
}

fn skip_varints(reader: &mut Reader, count: u64) -> Option<()> {
    for _ in 0..count {
        read_varint(reader)?;
    }
    Some(())
}

fn read_stream_id(reader: &mut Reader) -> Option<StreamId> {
    read_varint(reader).map(StreamId)
}

fn read_ack<'a>(has_ecn_counts: bool, reader: &mut Reader<'a>) -> Option<Ack<'a>> {
    let largest = read_varint(reader)?;
    let delay = read_varint(reader)?;
    let further_ranges = read_varint(reader)?;
    let ranges_start = reader.position();
    skip_varints(reader, 1 + 2 * further_ranges)?;
    let encoded_ranges = Reader::within(reader.whole(), ranges_start..reader.position());
    let mut congestion_marks = None;
    if has_ecn_counts {
        let _ect0_count = read_varint(reader)?;
        let _ect1_count = read_varint(reader)?;
        congestion_marks = Some(read_varint(reader)?);
    }
    Some(Ack { largest, delay, congestion_marks, encoded_ranges })
}

fn read_stream<'a>(kind: u64, reader: &mut Reader<'a>) -> Option<StreamFrame<'a>> {
    let id = read_stream_id(reader)?;
    let offset = if kind & HAS_OFFSET != 0 { read_varint(reader)? } else { 0 };
    let data = if kind & HAS_LENGTH != 0 { read_sized(reader)? } else { reader.take_up_to(usize::MAX) };
    Some(StreamFrame { id, offset, data, is_fin: kind & IS_FIN != 0 })
}
