//! Recognises PostgreSQL's messages at the start of a segment, for a new flow or after a gap.

use super::PORT;
use super::message::{HEADER_LEN, Opening, STARTUP_HEADER_LEN, answer, message_len, request, sql_of};
use super::session::Session;
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::parser::{StreamParser, StreamProbe};
use crate::proto::query::sql::Syntax;
use crate::proto::query::{Foothold, Joined, SqlParser};

/// A message that runs past its segment is believed only up to this length, which few bytes give by chance.
const MAX_UNCHECKED_LEN: usize = 1 << 20;
/// ReadyForQuery up to its last byte, which is the status.
const READY_HEADER: &[u8] = b"Z\0\0\0\x05";
/// The longest CommandComplete: its header, and a tag of up to 64 bytes.
const MAX_COMPLETION_LEN: usize = HEADER_LEN + 64;

/// Messages that follow each other from the start of a segment.
struct Run {
    count: usize,
    last_kind: u8,
    /// The last one ends with the segment.
    is_whole: bool,
}

impl Run {
    /// `None` unless every header in `bytes` is valid.
    fn of(is_request: bool, mut bytes: &[u8]) -> Option<Run> {
        let mut count = 0;
        loop {
            let last_kind = *bytes.first().filter(|&&kind| kind != request::STARTUP)?;
            let len = message_len(is_request, bytes).filter(|&len| len <= MAX_UNCHECKED_LEN)?;
            count += 1;
            if bytes.len() < len + HEADER_LEN {
                return Some(Run { count, last_kind, is_whole: bytes.len() == len });
            }
            bytes = &bytes[len..];
        }
    }
}

/// Whether `bytes` start a connection. A startup message's first parameter has a name in lower case.
fn starts_connection(bytes: &[u8]) -> bool {
    let starts_name = || {
        let mut name = bytes[STARTUP_HEADER_LEN..].iter().take("user".len());
        name.len() > 0 && name.all(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
    };
    Opening::of(bytes).is_some_and(|opening| opening != Opening::Startup || starts_name())
}

/// Whether `bytes` start with a statement in a Query or a Parse.
fn starts_statement(bytes: &[u8]) -> bool {
    if !matches!(bytes.first(), Some(&(request::QUERY | request::PARSE))) {
        return false;
    }
    let Some(len) = message_len(true, bytes) else { return false };
    let sql = sql_of(&bytes[..len.min(bytes.len())], Syntax::POSTGRESQL);
    (!sql.is_cut || len > bytes.len()) && sql.has_verb()
}

pub(super) fn starts_request(bytes: &[u8]) -> bool {
    starts_connection(bytes) || Run::of(true, bytes).is_some() || starts_statement(bytes)
}

/// The start of a segment if messages follow it, or else the CommandComplete and ReadyForQuery that end it.
pub(super) fn find_foothold(chunk: &Chunk) -> Option<Foothold> {
    let bytes = chunk.bytes;
    if chunk.starts_segment() && Run::of(false, bytes).is_some() {
        let is_inside_answer =
            matches!(bytes[0], answer::DATA_ROW | answer::COPY_DATA | answer::COMMAND_COMPLETE);
        return Some(Foothold { skipped: 0, is_inside_answer });
    }
    let (_status, rest) = bytes.split_last()?;
    let end = rest.strip_suffix(READY_HEADER)?.len();
    let is_completion = |&at: &usize| {
        bytes[at] == answer::COMMAND_COMPLETE && message_len(false, &bytes[at..]) == Some(end - at)
    };
    let skipped = (end.saturating_sub(MAX_COMPLETION_LEN)..end).find(is_completion)?;
    Some(Foothold { skipped, is_inside_answer: true })
}

/// On any port, it accepts a connection's first message, a statement, or whole messages that end a request or an
/// answer. On PostgreSQL's own port, any whole messages will do.
pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let StreamProbe { bytes, from, .. } = *probe;
    let accept = |client: Side, joined| -> Option<Box<dyn StreamParser>> {
        Some(Box::new(SqlParser::<Session>::new(client, joined, probe)))
    };
    if starts_connection(bytes) {
        return accept(from, Joined::AtStart);
    }
    let is_to_port = probe.is_on_port(!from, PORT);
    let is_short = (1..=STARTUP_HEADER_LEN).contains(&bytes.len());
    if is_to_port && probe.is_stream_start && is_short && bytes[0] == request::STARTUP {
        return accept(from, Joined::PerhapsAtStart);
    }
    if let Some(server) = probe.declared_server {
        return accept(!server, Joined::MidStream);
    }
    let is_convincing = |is_request, is_on_port: bool, last_kind| {
        let run = Run::of(is_request, bytes).filter(|run| run.is_whole || run.count > 1);
        run.is_some_and(|run| is_on_port || (run.is_whole && run.count > 1 && run.last_kind == last_kind))
    };
    if starts_statement(bytes) || is_convincing(true, is_to_port, request::SYNC) {
        return accept(from, Joined::MidStream);
    }
    if is_convincing(false, probe.is_on_port(from, PORT), answer::READY) {
        return accept(!from, Joined::MidStream);
    }
    None
}
