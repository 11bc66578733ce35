//! The types and layouts of PostgreSQL's messages (its manual, "Message Formats").

use crate::decode::reader::{Reader, be32};
use crate::proto::query::sql::{Sql, Syntax};

/// A type and a length, which counts itself and not the type.
pub(super) const HEADER_LEN: usize = 5;
/// A connection's first messages have no type. They start with their length, and then a code.
pub(super) const STARTUP_HEADER_LEN: usize = 8;
/// The server refuses a longer startup message, and any message of a gigabyte.
const MAX_STARTUP_LEN: u32 = 10_000;
const MAX_LEN: u32 = 1 << 30;

/// The types of the client's messages.
pub(super) mod request {
    /// Stands for the messages that have no type, since it is the first byte of their length.
    pub(crate) const STARTUP: u8 = 0;
    pub(crate) const PASSWORD: u8 = b'p';
    pub(crate) const QUERY: u8 = b'Q';
    pub(crate) const PARSE: u8 = b'P';
    pub(crate) const BIND: u8 = b'B';
    pub(crate) const DESCRIBE: u8 = b'D';
    pub(crate) const EXECUTE: u8 = b'E';
    pub(crate) const CLOSE: u8 = b'C';
    pub(crate) const FLUSH: u8 = b'H';
    pub(crate) const SYNC: u8 = b'S';
    pub(crate) const FUNCTION_CALL: u8 = b'F';
    pub(crate) const COPY_DATA: u8 = b'd';
    pub(crate) const COPY_DONE: u8 = b'c';
    pub(crate) const COPY_FAIL: u8 = b'f';
    pub(crate) const TERMINATE: u8 = b'X';
}

/// The types of the server's messages.
pub(super) mod answer {
    pub(crate) const AUTHENTICATION: u8 = b'R';
    pub(crate) const NEGOTIATE_VERSION: u8 = b'v';
    pub(crate) const BACKEND_KEY: u8 = b'K';
    pub(crate) const PARAMETER_STATUS: u8 = b'S';
    pub(crate) const READY: u8 = b'Z';
    pub(crate) const PARSE_COMPLETE: u8 = b'1';
    pub(crate) const BIND_COMPLETE: u8 = b'2';
    pub(crate) const CLOSE_COMPLETE: u8 = b'3';
    pub(crate) const PARAMETER_DESCRIPTION: u8 = b't';
    pub(crate) const ROW_DESCRIPTION: u8 = b'T';
    pub(crate) const NO_DATA: u8 = b'n';
    pub(crate) const DATA_ROW: u8 = b'D';
    pub(crate) const COMMAND_COMPLETE: u8 = b'C';
    pub(crate) const EMPTY_QUERY: u8 = b'I';
    pub(crate) const PORTAL_SUSPENDED: u8 = b's';
    pub(crate) const FUNCTION_RESULT: u8 = b'V';
    pub(crate) const ERROR: u8 = b'E';
    pub(crate) const NOTICE: u8 = b'N';
    pub(crate) const NOTIFICATION: u8 = b'A';
    pub(crate) const COPY_IN: u8 = b'G';
    pub(crate) const COPY_OUT: u8 = b'H';
    pub(crate) const COPY_BOTH: u8 = b'W';
    pub(crate) const COPY_DATA: u8 = b'd';
    pub(crate) const COPY_DONE: u8 = b'c';
}

/// The single bytes with which a server answers a request for encryption.
pub(super) const WILL_USE_TLS: u8 = b'S';
pub(super) const WILL_USE_GSSAPI: u8 = b'G';
pub(super) const WILL_NOT_ENCRYPT: u8 = b'N';

/// What Describe and Close name in their first byte, if it is no portal.
pub(super) const TARGET_STATEMENT: u8 = b'S';

/// What a type of message is called in Wireshark, and its length if that is fixed.
pub(super) struct MessageType {
    pub name: &'static str,
    fixed_len: Option<u32>,
}

impl MessageType {
    pub(super) fn of(is_request: bool, kind: u8) -> Option<MessageType> {
        const ANY: Option<u32> = None;
        const EMPTY: Option<u32> = Some(4);
        let (name, fixed_len) = match (is_request, kind) {
            (true, request::PASSWORD) => ("Password message", ANY),
            (true, request::QUERY) => ("Simple query", ANY),
            (true, request::PARSE) => ("Parse", ANY),
            (true, request::BIND) => ("Bind", ANY),
            (true, request::DESCRIBE) => ("Describe", ANY),
            (true, request::EXECUTE) => ("Execute", ANY),
            (true, request::CLOSE) => ("Close", ANY),
            (true, request::FLUSH) => ("Flush", EMPTY),
            (true, request::SYNC) => ("Sync", EMPTY),
            (true, request::FUNCTION_CALL) => ("Function call", ANY),
            (true, request::COPY_FAIL) => ("Copy failure", ANY),
            (true, request::TERMINATE) => ("Termination", EMPTY),
            (_, answer::COPY_DATA) => ("Copy data", ANY),
            (_, answer::COPY_DONE) => ("Copy completion", EMPTY),
            (false, answer::AUTHENTICATION) => ("Authentication request", ANY),
            (false, answer::NEGOTIATE_VERSION) => ("Negotiate protocol version", ANY),
            (false, answer::BACKEND_KEY) => ("Backend key data", ANY),
            (false, answer::PARAMETER_STATUS) => ("Parameter status", ANY),
            (false, answer::READY) => ("Ready for query", Some(5)),
            (false, answer::PARSE_COMPLETE) => ("Parse completion", EMPTY),
            (false, answer::BIND_COMPLETE) => ("Bind completion", EMPTY),
            (false, answer::CLOSE_COMPLETE) => ("Close completion", EMPTY),
            (false, answer::PARAMETER_DESCRIPTION) => ("Parameter description", ANY),
            (false, answer::ROW_DESCRIPTION) => ("Row description", ANY),
            (false, answer::NO_DATA) => ("No data", EMPTY),
            (false, answer::DATA_ROW) => ("Data row", ANY),
            (false, answer::COMMAND_COMPLETE) => ("Command completion", ANY),
            (false, answer::EMPTY_QUERY) => ("Empty query", EMPTY),
            (false, answer::PORTAL_SUSPENDED) => ("Portal suspended", EMPTY),
            (false, answer::FUNCTION_RESULT) => ("Function call response", ANY),
            (false, answer::ERROR) => ("Error", ANY),
            (false, answer::NOTICE) => ("Notice", ANY),
            (false, answer::NOTIFICATION) => ("Notification", ANY),
            (false, answer::COPY_IN) => ("CopyIn response", ANY),
            (false, answer::COPY_OUT) => ("CopyOut response", ANY),
            (false, answer::COPY_BOTH) => ("CopyBoth response", ANY),
            _ => return None,
        };
        Some(MessageType { name, fixed_len })
    }
}

/// The whole length of the message that `bytes` start with, if they start with a valid header.
pub(super) fn message_len(is_request: bool, bytes: &[u8]) -> Option<usize> {
    let kind = *bytes.first()?;
    if is_request && kind == request::STARTUP {
        let len = be32(bytes, 0)?;
        return (STARTUP_HEADER_LEN as u32..=MAX_STARTUP_LEN).contains(&len).then_some(len as usize);
    }
    let fixed_len = MessageType::of(is_request, kind)?.fixed_len;
    let len = be32(bytes, 1)?;
    let is_valid = fixed_len.map_or((4..MAX_LEN).contains(&len), |fixed_len| len == fixed_len);
    is_valid.then_some(1 + len as usize)
}

/// A message that a connection can start with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Startup,
    SslRequest,
    GssRequest,
    /// Asks the server to stop the query that another connection is running. It gets no answer.
    CancelRequest,
}

impl Opening {
    pub(super) fn of(bytes: &[u8]) -> Option<Opening> {
        /// The codes of requests are version numbers that no version will have.
        const SPECIAL: u16 = 1234;
        const MAX_MINOR_VERSION: u16 = 9999;
        let mut header = Reader::new(bytes);
        match (header.u32()?, header.u16()?, header.u16()?) {
            (8, SPECIAL, 5679) => Some(Opening::SslRequest),
            (8, SPECIAL, 5680) => Some(Opening::GssRequest),
            (16..=MAX_STARTUP_LEN, SPECIAL, 5678) => Some(Opening::CancelRequest),
            (9..=MAX_STARTUP_LEN, 3, ..=MAX_MINOR_VERSION) => Some(Opening::Startup),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Opening::Startup => "Startup message",
            Opening::SslRequest => "SSL request",
            Opening::GssRequest => "GSS encrypt request",
            Opening::CancelRequest => "Cancel request",
        }
    }
}

/// What follows the header of a message that has a type.
pub(super) fn body(message: &[u8]) -> Reader<'_> {
    Reader::within(message, HEADER_LEN..message.len())
}

/// The names and values of a startup message's parameters.
pub(super) fn startup_parameters(message: &[u8]) -> impl Iterator<Item = [Reader<'_>; 2]> {
    let mut rest = Reader::within(message, STARTUP_HEADER_LEN..message.len());
    std::iter::from_fn(move || {
        let name = rest.nul_terminated().filter(|name| !name.is_empty())?;
        Some([name, rest.nul_terminated()?])
    })
}

/// The statement in a Query or a Parse, as far as it was kept.
pub(super) fn statement_text(message: &[u8]) -> Reader<'_> {
    let mut rest = body(message);
    if message.first() == Some(&request::PARSE) && rest.nul_terminated().is_none() {
        return rest.take_up_to(0);
    }
    rest.nul_terminated().unwrap_or(rest)
}

pub(super) fn sql_of(message: &[u8], syntax: Syntax) -> Sql<'_> {
    let text = statement_text(message);
    let is_cut = message.get(text.range().end) != Some(&0);
    Sql { text: text.bytes(), is_cut, syntax }
}

/// The parts of an error or a notice, each with the byte that gives its meaning.
pub(super) fn error_parts(message: &[u8]) -> impl Iterator<Item = (u8, Reader<'_>)> {
    let mut rest = body(message);
    std::iter::from_fn(move || {
        let kind = rest.u8().filter(|&kind| kind != 0)?;
        let text = rest.nul_terminated().unwrap_or_else(|| rest.take_up_to(usize::MAX));
        Some((kind, text))
    })
}
