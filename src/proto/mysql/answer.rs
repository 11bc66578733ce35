//! Follows the packets of one answer to its end.
//!
//! A result is a count of columns, their definitions, and rows. Without CLIENT_DEPRECATE_EOF, an EOF follows the
//! definitions and another the rows. With it, only an OK follows the rows. That OK is longer than an EOF, so the end
//! is known without the capability, and without counting definitions, which a server may leave out.

use super::errors::PROGRESS_REPORT;
use super::packet::{
    EOF, ERROR, LOCAL_INFILE, MORE_AUTH_DATA, OK, Packet, Role, read_number, read_packed, status,
};
use crate::decode::reader::Reader;

/// caching_sha2_password's word that the password was right, after which the server goes on to its OK.
const FAST_AUTH_SUCCESS: &[u8] = &[MORE_AUTH_DATA, 3];
/// How the definition of a column starts.
const CATALOG: &[u8] = b"\x03def";

/// What the server will send next in an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expected {
    Authentication,
    /// An OK, or the start of a result.
    Result,
    /// Definitions of columns, or else rows.
    Columns,
    /// Rows, or the definitions that Show Fields gets, up to the next EOF.
    Rows,
    PrepareOk,
    /// This many definitions of a prepared statement's parameters and columns.
    Definitions(u64),
    /// A line of text.
    Statistics,
    /// A replica's stream of changes.
    Binlog,
}

/// What comes after a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum After {
    Server(Expected),
    /// The client must send more, and then the server goes on.
    Client(Expected),
    End,
}

impl Expected {
    /// Says what `packet` is, and what follows it.
    pub(super) fn read(self, packet: Packet) -> (Role, After) {
        let first_byte = packet.first_byte();
        if packet.error_code() == Some(PROGRESS_REPORT) {
            return (Role::Progress, After::Server(self));
        }
        match (self, first_byte) {
            (_, Some(ERROR)) => (Role::Error, After::End),
            (Expected::Authentication, _) => read_authentication(packet),
            (Expected::Statistics | Expected::Binlog, _) => (Role::Other, After::End),
            (Expected::PrepareOk, _) => {
                (Role::PrepareOk, after_definitions(definitions_after(packet.body()).unwrap_or(0)))
            }
            (Expected::Definitions(_), _) if packet.is_eof() => (Role::Eof, After::Server(self)),
            (Expected::Definitions(count), _) => (Role::Column, after_definitions(count - 1)),
            (Expected::Result, Some(OK)) => (Role::Ok, after_result(packet)),
            (Expected::Result, Some(LOCAL_INFILE)) => (Role::FileRequest, After::Client(Expected::Result)),
            // A cursor's rows come only when the client fetches them.
            (Expected::Columns, _) if packet.is_eof() && !has_status(packet, status::CURSOR_EXISTS) => {
                (Role::Eof, After::Server(Expected::Rows))
            }
            _ if packet.is_eof() => (Role::Eof, after_result(packet)),
            _ if packet.ends_rows() => (Role::Ok, after_result(packet)),
            (Expected::Result, _) => (Role::ColumnCount, After::Server(Expected::Columns)),
            _ if is_column(packet) => (Role::Column, After::Server(self)),
            _ => (Role::Row, After::Server(self)),
        }
    }
}

fn read_authentication(packet: Packet) -> (Role, After) {
    match packet.payload.bytes() {
        [OK, ..] => (Role::Ok, After::End),
        [EOF, ..] => (Role::AuthSwitch, After::Client(Expected::Authentication)),
        FAST_AUTH_SUCCESS => (Role::AuthData, After::Server(Expected::Authentication)),
        _ => (Role::AuthData, After::Client(Expected::Authentication)),
    }
}

fn has_status(packet: Packet, flag: u64) -> bool {
    packet.status().is_some_and(|status| status & flag != 0)
}

/// Several statements in one query, or a stored procedure, give several results.
fn after_result(packet: Packet) -> After {
    if has_status(packet, status::MORE_RESULTS) { After::Server(Expected::Result) } else { After::End }
}

/// An EOF may follow the last definition. It is not waited for, since nothing shows whether it will come.
fn after_definitions(count: u64) -> After {
    if count == 0 { After::End } else { After::Server(Expected::Definitions(count)) }
}

/// How many definitions follow the OK to a Prepare, of which `rest` is the body.
fn definitions_after(mut rest: Reader) -> Option<u64> {
    let _statement_id = rest.take(4)?;
    let columns = read_number(&mut rest, 2)?;
    let parameters = read_number(&mut rest, 2)?;
    let _filler_and_warnings = rest.take(3)?;
    let are_left_out = rest.u8() == Some(0);
    Some(if are_left_out { 0 } else { columns + parameters })
}

fn is_column(packet: Packet) -> bool {
    /// Six strings that may be empty, and 13 bytes about the type.
    const LEAST_LEN: usize = 22;
    packet.len >= LEAST_LEN && packet.payload.bytes().starts_with(CATALOG)
}

/// Whether `packet` could count a result's columns. A byte that says whether their definitions follow may come after.
pub(super) fn could_count_columns(packet: Packet) -> bool {
    let mut rest = packet.payload;
    read_packed(&mut rest).is_some_and(|count| count > 0)
        && !packet.is_cut()
        && matches!(rest.bytes(), [] | [0 | 1])
}
