//! The fields of the frames in a decrypted packet.

use super::frame::{
    self, Ack, ConnectionClose, Frame, HAS_LENGTH, HAS_OFFSET, PlacedFrame, StreamFrame, TYPES, kind,
};
use super::opening::CRYPTO_ERROR;
use super::packet::read_varint;
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::Reader;
use crate::walker::prelude::*;

/// The transport errors of RFC 9000 section 20.1.
#[rustfmt::skip]
pub(crate) const ERRORS: ValueNames = &[
    (0x00, "NO_ERROR"), (0x01, "INTERNAL_ERROR"), (0x02, "CONNECTION_REFUSED"), (0x03, "FLOW_CONTROL_ERROR"),
    (0x04, "STREAM_LIMIT_ERROR"), (0x05, "STREAM_STATE_ERROR"), (0x06, "FINAL_SIZE_ERROR"),
    (0x07, "FRAME_ENCODING_ERROR"), (0x08, "TRANSPORT_PARAMETER_ERROR"), (0x09, "CONNECTION_ID_LIMIT_ERROR"),
    (0x0a, "PROTOCOL_VIOLATION"), (0x0b, "INVALID_TOKEN"), (0x0c, "APPLICATION_ERROR"),
    (0x0d, "CRYPTO_BUFFER_EXCEEDED"), (0x0e, "KEY_UPDATE_ERROR"), (0x0f, "AEAD_LIMIT_REACHED"),
    (0x10, "NO_VIABLE_PATH"), (0x11, "VERSION_NEGOTIATION_ERROR"),
];

/// More than fit on a line.
const MAX_SUMMARY_WORDS: usize = 16;

fields! {
    FRAME_FIELDS {
        FRAMES = field("quic.decrypted", "Decrypted payload", Bytes, "A packet's frames. Anyone can decrypt an Initial packet, and the others need a key log.");
        FRAME_TYPE = field("quic.frame_type", "Frame", Dec, "What a part of the payload holds.").with_names(TYPES);
        PADDING = field("quic.padding_length", "Padding length", Dec, "Fills a datagram, to test whether the path carries that size.");
        LARGEST = field("quic.ack.largest_acknowledged", "Largest acknowledged", Dec, "The highest packet number received.");
        ACK_DELAY = field("quic.ack.ack_delay", "ACK delay", Dec, "How long the ACK was held back, usually in units of 8 microseconds.");
        RANGE_COUNT = field("quic.ack.ack_range_count", "Further ranges", Dec, "How many gaps there are among the packets that have arrived.");
        FIRST_RANGE = field("quic.ack.first_ack_range", "First range", Dec, "How many packets right below the largest have arrived too.");
        GAP = field("quic.ack.gap", "Gap", Dec, "How many packets are missing below the range before, less one.");
        RANGE = field("quic.ack.ack_range", "Range", Dec, "How many packets have arrived below that gap, less one.");
        ECT0 = field("quic.ack.ect0_count", "ECT(0) count", Dec, "Packets that arrived unmarked, with ECN's usual code point.");
        ECT1 = field("quic.ack.ect1_count", "ECT(1) count", Dec, "Packets that arrived unmarked, with the code point of L4S.");
        CE = field("quic.ack.ecn_ce_count", "ECN-CE count", Dec, "Packets that arrived with a router's congestion mark.");
        RESET_ID = field("quic.rsts.stream_id", "Stream", Dec, "The stream that its sender gives up.");
        RESET_ERROR = field("quic.rsts.application_error_code", "Error", Dec, "The application's reason for giving the stream up.");
        FINAL_SIZE = field("quic.rsts.final_size", "Final size", Dec, "How many bytes of the stream had been sent.");
        STOP_ID = field("quic.ss.stream_id", "Stream", Dec, "The stream that its receiver wants no more of.");
        STOP_ERROR = field("quic.ss.application_error_code", "Error", Dec, "The application's reason for wanting no more.");
        CRYPTO_OFFSET = field("quic.crypto.offset", "Offset", Dec, "Where these bytes lie among the sender's handshake messages.");
        CRYPTO_LENGTH = field("quic.crypto.length", "Length", Dec, "Bytes of handshake messages in the frame.");
        TOKEN_LENGTH = field("quic.nt.length", "Token length", Dec, "Bytes in the token.");
        TOKEN = field("quic.nt.token", "Token", Bytes, "With this, the client's next connection can prove its address at once.");
        STREAM_ID = field("quic.stream.stream_id", "Stream", Dec, "Which stream the data belongs to. A client's requests are 0, 4, 8 and so on.");
        STREAM_OFFSET = field("quic.stream.offset", "Offset", Dec, "Where these bytes lie in their stream.");
        STREAM_LENGTH = field("quic.stream.length", "Length", Dec, "Bytes of the stream in the frame. A packet's last frame may leave it out.");
        STREAM_FIN = field("quic.stream.fin", "Fin", Bool, "The sender's half of the stream ends with these bytes.");
        STREAM_DATA = field("quic.stream_data", "Stream data", Bytes, "The application's bytes.");
        MAX_DATA = field("quic.md.maximum_data", "Maximum data", Dec, "How many bytes the other side may send on all streams together.");
        MAX_STREAM_DATA_ID = field("quic.msd.stream_id", "Stream", Dec, "The stream that the limit is for.");
        MAX_STREAM_DATA = field("quic.msd.maximum_stream_data", "Maximum stream data", Dec, "The offset up to which the other side may send on the stream.");
        MAX_STREAMS = field("quic.ms.max_streams", "Maximum streams", Dec, "How many streams the other side may open in all.");
        BLOCKED_AT = field("quic.sb.stream_data_limit", "Data limit", Dec, "The limit that keeps the sender from sending more.");
        BLOCKED_ID = field("quic.sdb.stream_id", "Stream", Dec, "The stream that has reached its limit.");
        STREAM_LIMIT = field("quic.sib.stream_limit", "Stream limit", Dec, "The limit that keeps the sender from opening another stream.");
        ID_SEQUENCE = field("quic.nci.sequence", "Sequence number", Dec, "The new id's place among the sender's ids.");
        RETIRE_PRIOR_TO = field("quic.nci.retire_prior_to", "Retire prior to", Dec, "Ids with a lower sequence number must no longer be used.");
        NEW_ID = field("quic.nci.connection_id", "Connection id", Bytes, "Another name for the connection, to use from another address.");
        RESET_TOKEN = field("quic.nci.stateless_reset_token", "Stateless reset token", Bytes, "With this, the sender can say that it has forgotten the connection.");
        RETIRED = field("quic.rci.sequence", "Sequence number", Dec, "The id that will not be used again.");
        CHALLENGE = field("quic.path_challenge.data", "Data", Bytes, "Random bytes that the other side must echo, to prove a new address.");
        RESPONSE = field("quic.path_response.data", "Data", Bytes, "The bytes of the challenge that this answers.");
        ERROR = field("quic.cc.error_code", "Error", Dec, "Why the connection ends. 256 and up is 256 plus a TLS alert.").with_names(ERRORS);
        APPLICATION_ERROR = field("quic.cc.error_code.app", "Application error", Dec, "Why the application ends the connection. For HTTP/3, 256 means that all is well.");
        ALERT = field("quic.cc.error_code.tls_alert", "TLS alert", Dec, "The alert with which TLS ended the handshake.");
        CAUSE = field("quic.cc.frame_type", "Frame at fault", Dec, "The type of the frame that caused the error, or 0.");
        REASON = field("quic.cc.reason_phrase", "Reason", Text, "Why the connection ends, in words.");
        DATAGRAM = field("quic.dg", "Datagram", Bytes, "Application data that is not sent again if it is lost.");
    }
}

/// Adds the fields of a decrypted payload.
pub(super) fn walk(out: &mut FieldWriter) {
    let payload = out.data;
    let mut out =
        out.read_subtree(&FRAMES, 0..payload.len(), format_args!("QUIC decrypted, {} bytes", payload.len()));
    for PlacedFrame { kind, range, frame } in frame::frames(payload) {
        out.add(&FRAME_TYPE, range.clone(), kind);
        let mut out = out.children();
        let mut reader = Reader::within(payload, range.clone());
        let _type = read_varint(&mut reader);
        add_numbers(&mut out, &mut reader, leading_numbers(kind));
        match frame {
            Frame::Padding => out.add(&PADDING, range.clone(), range.len()),
            Frame::Ack(ack) => walk_ack(&mut out, reader, &ack),
            Frame::Stream(stream) => walk_stream(&mut out, reader, kind, &stream),
            Frame::NewConnectionId { id, reset_token } => {
                out.read(&NEW_ID, id.range());
                out.read(&RESET_TOKEN, reset_token.range());
            }
            Frame::ConnectionClose(close) => walk_close(&mut out, &close),
            Frame::Datagram { data } => out.read(&DATAGRAM, data.range()),
            _ if kind == kind::NEW_TOKEN => out.read(&TOKEN, reader.range()),
            _ if kind == kind::PATH_CHALLENGE => out.read(&CHALLENGE, reader.range()),
            _ if kind == kind::PATH_RESPONSE => out.read(&RESPONSE, reader.range()),
            _ => {}
        }
    }
}

/// The variable-length integers that a type of frame starts with.
#[rustfmt::skip]
fn leading_numbers(kind: u64) -> &'static [&'static Field] {
    use self::kind as k;
    match kind {
        k::ACK | k::ACK_WITH_ECN => const { &[&LARGEST, &ACK_DELAY, &RANGE_COUNT, &FIRST_RANGE] },
        k::RESET_STREAM | k::RESET_STREAM_AT => const { &[&RESET_ID, &RESET_ERROR, &FINAL_SIZE] },
        k::STOP_SENDING => const { &[&STOP_ID, &STOP_ERROR] },
        k::CRYPTO => const { &[&CRYPTO_OFFSET, &CRYPTO_LENGTH] },
        k::NEW_TOKEN => const { &[&TOKEN_LENGTH] },
        k::FIRST_STREAM..=k::LAST_STREAM => const { &[&STREAM_ID] },
        k::MAX_DATA => const { &[&MAX_DATA] },
        k::MAX_STREAM_DATA => const { &[&MAX_STREAM_DATA_ID, &MAX_STREAM_DATA] },
        k::MAX_STREAMS_BIDI | k::MAX_STREAMS_UNI => const { &[&MAX_STREAMS] },
        k::DATA_BLOCKED => const { &[&BLOCKED_AT] },
        k::STREAM_DATA_BLOCKED => const { &[&BLOCKED_ID, &BLOCKED_AT] },
        k::STREAMS_BLOCKED_BIDI | k::STREAMS_BLOCKED_UNI => const { &[&STREAM_LIMIT] },
        k::NEW_CONNECTION_ID => const { &[&ID_SEQUENCE, &RETIRE_PRIOR_TO] },
        k::RETIRE_CONNECTION_ID => const { &[&RETIRED] },
        k::TRANSPORT_CLOSE => const { &[&ERROR, &CAUSE] },
        k::APPLICATION_CLOSE => const { &[&APPLICATION_ERROR] },
        _ => &[],
    }
}

/// Reads a variable-length integer for each of `fields`.
fn add_numbers(out: &mut FieldWriter, reader: &mut Reader, fields: &[&'static Field]) {
    for field in fields {
        let start = reader.position();
        let Some(value) = read_varint(reader) else { return };
        out.add(field, start..reader.position(), value);
    }
}

fn walk_ack(out: &mut FieldWriter, mut reader: Reader, ack: &Ack) {
    for _ in ack.ranges().skip(1) {
        add_numbers(out, &mut reader, &[&GAP, &RANGE]);
    }
    if ack.congestion_marks.is_some() {
        add_numbers(out, &mut reader, &[&ECT0, &ECT1, &CE]);
    }
}

fn walk_stream(out: &mut FieldWriter, mut reader: Reader, kind: u64, stream: &StreamFrame) {
    if kind & HAS_OFFSET != 0 {
        add_numbers(out, &mut reader, &[&STREAM_OFFSET]);
    }
    if kind & HAS_LENGTH != 0 {
        add_numbers(out, &mut reader, &[&STREAM_LENGTH]);
    }
    out.add_derived(&STREAM_FIN, stream.is_fin);
    if !stream.data.is_empty() {
        out.read(&STREAM_DATA, stream.data.range());
    }
}

fn walk_close(out: &mut FieldWriter, close: &ConnectionClose) {
    if !close.is_application {
        out.add_derived_if_some(
            &ALERT,
            close.error.checked_sub(CRYPTO_ERROR).filter(|&alert| alert < CRYPTO_ERROR),
        );
    }
    if !close.reason.is_empty() {
        out.read(&REASON, close.reason.range());
    }
}

/// Names each type of frame once, with the streams that it is about.
pub(super) fn summarize(payload: &[u8], info: &mut String) {
    let mut words: Vec<String> = Vec::new();
    for PlacedFrame { kind, frame, .. } in frame::frames(payload) {
        let name = name_of(TYPES, kind).unwrap_or_default();
        let word = match frame {
            Frame::Stream(StreamFrame { id, is_fin: true, .. }) => format!("{name}({}) FIN", id.0),
            Frame::Stream(StreamFrame { id, .. }) => format!("{name}({})", id.0),
            Frame::ResetStream { id, error } | Frame::StopSending { id, error } => {
                format!("{name}({}, {error:#x})", id.0)
            }
            _ => name.to_owned(),
        };
        if words.len() < MAX_SUMMARY_WORDS && !words.contains(&word) {
            words.push(word);
        }
    }
    info.push_str(&words.join(" "));
}
