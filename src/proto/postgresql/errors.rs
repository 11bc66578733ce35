//! What PostgreSQL's errors say about the service (its manual, "PostgreSQL Error Codes").

use memchr::memmem;

use super::message::error_parts;
use crate::proto::query::{ErrorClass, QueryError};

/// The SQLSTATEs that applications commonly meet.
#[rustfmt::skip]
const NAMES: &[(&str, &str)] = &[
    ("08006", "connection failure"), ("08P01", "protocol violation"), ("0A000", "feature not supported"),
    ("22001", "string too long"), ("22003", "number out of range"), ("22012", "division by zero"),
    ("22P02", "invalid text representation"), ("23502", "not-null violation"), ("23503", "foreign key violation"),
    ("23505", "unique violation"), ("23514", "check violation"), ("25006", "read-only transaction"),
    ("25P02", "in a failed transaction"), ("25P03", "idle in transaction too long"),
    ("26000", "no such prepared statement"), ("28000", "not authorized"), ("28P01", "invalid password"),
    ("3D000", "no such database"), ("40001", "serialization failure"), ("40P01", "deadlock"),
    ("42501", "insufficient privilege"), ("42601", "syntax error"), ("42703", "undefined column"),
    ("42883", "undefined function"), ("42P01", "undefined table"), ("42P05", "duplicate prepared statement"),
    ("42P07", "duplicate table"), ("53100", "disk full"), ("53200", "out of memory"), ("53300", "too many connections"),
    ("55P03", "lock not available"), ("57014", "query cancelled"), ("57P01", "shut down by an administrator"),
    ("57P02", "shut down after a crash"), ("57P03", "cannot connect now"), ("57P05", "idle too long"),
    ("58030", "I/O error"), ("P0001", "raised exception"), ("XX000", "internal error"), ("XX001", "data corrupted"),
];

/// What the server was asked for when it sent an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    Login,
    /// A login by `pg_isready`, which wants only to know that the server answers.
    ReadinessCheck,
    Query,
    /// Nothing that the capture shows.
    Nothing,
}

/// The parts of an error or a notice that hold no data.
pub(super) struct ErrorReport<'a> {
    /// Empty if it was not captured.
    code: &'a str,
    /// The server closes the connection after it.
    pub is_fatal: bool,
    text: &'a [u8],
}

impl<'a> ErrorReport<'a> {
    pub(super) fn parse(message: &'a [u8]) -> ErrorReport<'a> {
        let mut report = ErrorReport { code: "", is_fatal: false, text: b"" };
        for (kind, part) in error_parts(message) {
            match (kind, part.bytes()) {
                (b'S' | b'V', b"FATAL" | b"PANIC") => report.is_fatal = true,
                (b'C', code @ [_, _, _, _, _]) if code.iter().all(u8::is_ascii_alphanumeric) => {
                    report.code = str::from_utf8(code).unwrap_or_default();
                }
                (b'M', text) => report.text = text,
                _ => {}
            }
        }
        report
    }

    /// The error as reports give it.
    pub(super) fn judge(&self, asked: Asked) -> QueryError {
        let code = if self.code.is_empty() { "(no code)" } else { self.code };
        let name = NAMES.iter().find(|(known, _)| *known == code).map(|(_, name)| *name);
        let mut error = QueryError { code: code.to_owned(), name, class: self.class(asked) };
        if code == "57014" && error.class == ErrorClass::ServerFault {
            error.name = Some("statement timeout");
        }
        error
    }

    fn class(&self, asked: Asked) -> ErrorClass {
        let says = |words: &str| memmem::find(self.text, words.as_bytes()).is_some();
        match self.code.as_bytes() {
            // Only the words tell a timeout from a request to cancel, so in another language it is neither.
            b"57014" if says("statement timeout") => ErrorClass::ServerFault,
            b"57014" if says("user request") => ErrorClass::Cancellation,
            // Ending an idle session fails no request.
            [b'5', b'7', b'P', b'0', b'1' | b'2' | b'4'] if asked == Asked::Nothing => ErrorClass::Routine,
            // Poolers give this code to all their own failures. A server's is about a wrong message, and is not fatal.
            b"08P01" if asked == Asked::Query && self.is_fatal => ErrorClass::ServerFault,
            // Lack of resources, system errors, internal errors and shutdowns; and a write that reached a replica.
            [b'5', b'3' | b'8', ..] | [b'X', b'X', ..] | [b'5', b'7', b'P', b'0', b'1'..=b'4'] | b"25006" => {
                ErrorClass::ServerFault
            }
            [b'0', b'8', b'0', ..] => ErrorClass::ServerFault,
            _ if asked == Asked::Login => ErrorClass::LoginRefused,
            [b'2', b'8', ..] if asked == Asked::Nothing && self.is_fatal => ErrorClass::LoginRefused,
            _ => ErrorClass::Routine,
        }
    }
}
