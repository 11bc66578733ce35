//! What the errors of MySQL and MariaDB say about the service.

use memchr::memmem;

use super::packet::Packet;
use crate::proto::query::ErrorClass::{self, Cancellation, LoginRefused, Routine, ServerFault};
use crate::proto::query::QueryError;

/// MariaDB sends its reports of progress as errors with this number.
pub(super) const PROGRESS_REPORT: u16 = 0xffff;
/// One of the server's options forbids the statement. Only the words say which.
const OPTION_PREVENTS_STATEMENT: u16 = 1290;
/// The server ends a session with these, which fails no request if it was idle.
const SESSION_ENDINGS: [u16; 2] = [1053, 1927];

/// The errors that applications commonly meet, and all that are not routine.
#[rustfmt::skip]
const KNOWN: &[(u16, &str, ErrorClass)] = &[
    (3, "cannot write a file", ServerFault), (1016, "cannot open a file", ServerFault), (1021, "disk full", ServerFault),
    (1026, "cannot write a file", ServerFault), (1030, "storage engine failed", ServerFault),
    (1034, "index corrupt", ServerFault), (1037, "out of memory", ServerFault), (1038, "out of sort memory", ServerFault),
    (1040, "too many connections", ServerFault), (1041, "out of memory", ServerFault),
    (1044, "access to the database denied", Routine), (1045, "access denied", Routine),
    (1046, "no database selected", Routine), (1048, "column cannot be null", Routine),
    (1049, "unknown database", Routine), (1050, "table exists", Routine), (1053, "shutting down", ServerFault),
    (1054, "unknown column", Routine), (1062, "duplicate entry", Routine), (1064, "syntax error", Routine),
    (1114, "table full", ServerFault), (1129, "host blocked", LoginRefused), (1130, "host not allowed", LoginRefused),
    (1135, "cannot create a thread", ServerFault), (1142, "command denied", Routine), (1146, "no such table", Routine),
    (1153, "packet too large", Routine), (1194, "table crashed", ServerFault), (1195, "table crashed", ServerFault),
    (1203, "too many connections for the user", ServerFault), (1205, "lock wait timeout", Routine),
    (1213, "deadlock", Routine), (1226, "user's limit reached", ServerFault), (1243, "no such prepared statement", Routine),
    (1251, "way of logging in not supported", LoginRefused), (1317, "query interrupted", Cancellation),
    (1406, "data too long", Routine), (1451, "foreign key violation", Routine), (1452, "foreign key violation", Routine),
    (1461, "too many prepared statements", ServerFault), (1644, "raised exception", Routine),
    (1698, "access denied", LoginRefused), (1815, "internal error", ServerFault), (1836, "read-only server", ServerFault),
    (1862, "password expired", LoginRefused), (1927, "connection killed", ServerFault),
    (1969, "statement timeout", ServerFault), (3024, "statement timeout", ServerFault),
    (3159, "TLS required", LoginRefused), (4031, "idle too long", Routine),
];

/// What the server was asked for when it sent an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    Login,
    Query,
    /// Nothing that the capture shows.
    Nothing,
}

/// The error in `packet`, as reports give it.
pub(super) fn judge(packet: Packet, asked: Asked) -> QueryError {
    let number = packet.error_code();
    let known = KNOWN.iter().find(|(known, ..)| Some(*known) == number);
    let mut error = QueryError {
        code: number.map_or("(no code)".to_owned(), |number| number.to_string()),
        name: known.map(|(_, name, _)| *name),
        class: known.map_or(Routine, |(.., class)| *class),
    };
    if number == Some(OPTION_PREVENTS_STATEMENT)
        && memmem::find(packet.payload.bytes(), b"read-only").is_some()
    {
        error.name = Some("read-only server");
        error.class = ServerFault;
    }
    match asked {
        Asked::Login if error.class != ServerFault => error.class = LoginRefused,
        Asked::Nothing if number.is_some_and(|number| SESSION_ENDINGS.contains(&number)) => {
            error.class = Routine
        }
        _ => {}
    }
    error
}
