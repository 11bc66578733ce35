//! Recognises MySQL's packets at the start of a segment, for a new flow or after a gap.

use super::answer::could_count_columns;
use super::compression::{self, MySqlParser};
use super::packet::{
    EOF, EOF_LEN, ERROR, HEADER_LEN, LEAST_OK_LEN, LOCAL_INFILE, OK, PROTOCOL_VERSION, Packet, capability,
    read_number,
};
use super::{PORT, command};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::parser::{StreamParser, StreamProbe};
use crate::proto::query::sql::Syntax;
use crate::proto::query::{Foothold, Joined, SqlParser};

/// No greeting, error or OK is longer than this.
const MAX_SHORT_LEN: usize = 1024;
/// The first part of a login, which is all of a request for TLS.
pub(super) const SSL_REQUEST_LEN: usize = 32;
/// The bytes of that part which are always zero, and how many of them a short snap length must leave.
const LOGIN_FILLER: std::ops::Range<usize> = 9..28;
const LEAST_FILLER_LEN: usize = 12;
/// The numbers of errors, in servers and in proxies.
const ERROR_NUMBERS: std::ops::Range<u16> = 1000..10_000;

/// Whether `packet`, at the start of `bytes`, ends with them.
fn fills(packet: Packet, bytes: &[u8]) -> bool {
    HEADER_LEN + packet.len == bytes.len()
}

/// Whether it has the protocol's version, and then a server's such as "8.4.0".
fn is_greeting(packet: Packet, bytes: &[u8]) -> bool {
    let has_version = matches!(
        packet.payload.bytes(),
        [PROTOCOL_VERSION, b'0'..=b'9', b'.', b'0'..=b'9', ..]
            | [PROTOCOL_VERSION, b'0'..=b'9', b'0'..=b'9', b'.', ..]
    );
    has_version
        && packet.sequence == 0
        && packet.len <= MAX_SHORT_LEN
        && HEADER_LEN + packet.len >= bytes.len()
}

/// Whether it is an error with a likely number, and then words or an SQLSTATE.
fn is_error(packet: Packet) -> bool {
    let starts_text = packet
        .payload
        .bytes()
        .get(3..9)
        .is_some_and(|text| text.iter().all(|byte| (b' '..=b'~').contains(byte)));
    packet.error_code().is_some_and(|code| ERROR_NUMBERS.contains(&code))
        && packet.len <= MAX_SHORT_LEN
        && starts_text
}

/// Whether it is a login or a request for TLS. Inside TLS a login is the third packet.
fn is_login(packet: Packet, bytes: &[u8]) -> bool {
    if !matches!(packet.sequence, 1 | 2) || !(SSL_REQUEST_LEN..=u16::MAX.into()).contains(&packet.len) {
        return false;
    }
    let payload = packet.payload.bytes();
    let filler = payload.get(LOGIN_FILLER.start..LOGIN_FILLER.end.min(payload.len())).unwrap_or_default();
    let has_filler = filler.len() >= LEAST_FILLER_LEN && filler.iter().all(|&byte| byte == 0);
    let capabilities = packet.client_capabilities();
    // TLS's hello may share a segment with the request for it.
    let ends_segment = match packet.len {
        SSL_REQUEST_LEN => capabilities & capability::SSL != 0,
        len => HEADER_LEN + len >= bytes.len(),
    };
    has_filler && ends_segment && capabilities & capability::PROTOCOL_41 != 0
}

/// Whether it is a command that no other protocol's bytes resemble: a statement, or the execution of one.
fn is_statement(packet: Packet, bytes: &[u8]) -> bool {
    const MAX_EXECUTE_FLAGS: u8 = 0x0f;
    match packet.first_byte() {
        _ if packet.sequence != 0 => false,
        Some(command::QUERY | command::PREPARE) => command::sql_of(packet, Syntax::MYSQL).has_verb(),
        Some(command::EXECUTE) => {
            let mut rest = packet.body();
            let has_flags =
                rest.take(4).and_then(|_| rest.u8()).is_some_and(|flags| flags <= MAX_EXECUTE_FLAGS);
            let iterations = read_number(&mut rest, 4);
            has_flags && iterations == Some(1) && HEADER_LEN + packet.len >= bytes.len()
        }
        _ => false,
    }
}

/// Whether `bytes` are known commands, of which only a statement may run past their end.
fn are_commands(mut bytes: &[u8]) -> bool {
    while let Some(packet) =
        Packet::parse(bytes).filter(|&packet| packet.sequence == 0 && command::name(packet).is_some())
    {
        if fills(packet, bytes) || is_statement(packet, bytes) {
            return true;
        }
        bytes = bytes.get(HEADER_LEN + packet.len..).unwrap_or_default();
    }
    false
}

pub(super) fn starts_request(bytes: &[u8]) -> bool {
    are_commands(bytes)
        || Packet::parse(bytes).is_some_and(|packet| is_login(packet, bytes))
        || compression::is_whole_frame(bytes)
}

/// Whether `bytes` start with the first packet of an answer.
fn starts_answer(bytes: &[u8]) -> bool {
    let Some(packet) = Packet::parse(bytes).filter(|packet| packet.len <= MAX_SHORT_LEN) else {
        return false;
    };
    // A compressed packet has a longer header, and so seems to have three bytes left over.
    let rest = bytes.get(HEADER_LEN + packet.len..).unwrap_or_default();
    let is_next = |next: Packet| next.sequence == 1 || next.sequence == packet.sequence.wrapping_add(1);
    let leads_on = rest.is_empty() || Packet::parse(rest).is_some_and(is_next);
    match packet.first_byte() {
        Some(ERROR) => is_error(packet),
        // The OK to a login or an upload has a later number.
        Some(OK) => {
            packet.len >= LEAST_OK_LEN
                && packet.sequence > 0
                && (fills(packet, bytes) || packet.sequence == 1)
                && leads_on
        }
        Some(EOF | LOCAL_INFILE) => matches!(packet.sequence, 1 | 2) && fills(packet, bytes),
        _ => packet.sequence == 1 && could_count_columns(packet) && leads_on,
    }
}

/// The start of a segment if an answer starts there, or else the EOF or the plain OK that ends both it and some rows.
pub(super) fn find_foothold(chunk: &Chunk) -> Option<Foothold> {
    let bytes = chunk.bytes;
    let is_last = |len: usize| {
        let skipped = bytes.len().checked_sub(HEADER_LEN + len)?;
        let packet = Packet::parse(&bytes[skipped..])?;
        (packet.len == len && packet.ends_rows()).then_some(Foothold { skipped, is_inside_answer: true })
    };
    // A binary row starts as an OK does, but never with the first sequence number unless that has wrapped.
    let is_first =
        Packet::parse(bytes).is_some_and(|packet| packet.sequence <= 2 || packet.first_byte() == Some(ERROR));
    if chunk.starts_segment() && is_first && starts_answer(bytes) {
        return Some(Foothold { skipped: 0, is_inside_answer: false });
    }
    is_last(EOF_LEN).or_else(|| is_last(LEAST_OK_LEN))
}

/// On any port, it accepts a greeting or the error in its place, a login, or a statement. On MySQL's own port, any
/// command or the start of any answer will do.
pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let StreamProbe { bytes, from, .. } = *probe;
    let accept = |client: Side, joined| -> Option<Box<dyn StreamParser>> {
        Some(Box::new(MySqlParser::new(SqlParser::new(client, joined, probe))))
    };
    let is_from_port = probe.is_on_port(from, PORT);
    let is_short = (1..HEADER_LEN + "\n8.4".len()).contains(&bytes.len());
    if is_from_port && probe.is_stream_start && is_short && probe.tcp_client == Some(!from) {
        return accept(!from, Joined::PerhapsAtStart);
    }
    if let Some(packet) = Packet::parse(bytes) {
        let is_refusal = packet.sequence == 0 && fills(packet, bytes) && is_error(packet);
        if is_greeting(packet, bytes)
            || (is_refusal && probe.is_stream_start && probe.tcp_client == Some(!from))
        {
            return accept(!from, Joined::AtStart);
        }
        if is_login(packet, bytes) {
            return accept(from, Joined::AtStart);
        }
        if is_statement(packet, bytes) || (probe.is_on_port(!from, PORT) && are_commands(bytes)) {
            return accept(from, Joined::MidStream);
        }
        if is_from_port && starts_answer(bytes) {
            return accept(!from, Joined::MidStream);
        }
    }
    accept(!probe.declared_server?, Joined::MidStream)
}
