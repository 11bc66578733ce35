//! The commands that a MySQL client sends.

use super::packet::{Packet, read_number, read_packed, read_string};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::Reader;
use crate::proto::query::sql::{Sql, Syntax};

pub(super) const QUIT: u8 = 1;
pub(super) const INIT_DB: u8 = 2;
pub(super) const QUERY: u8 = 3;
pub(super) const FIELD_LIST: u8 = 4;
pub(super) const STATISTICS: u8 = 9;
pub(super) const CHANGE_USER: u8 = 17;
pub(super) const BINLOG_DUMP: u8 = 18;
pub(super) const PREPARE: u8 = 22;
pub(super) const EXECUTE: u8 = 23;
pub(super) const SEND_LONG_DATA: u8 = 24;
pub(super) const CLOSE_STATEMENT: u8 = 25;
pub(super) const RESET_STATEMENT: u8 = 26;
pub(super) const FETCH: u8 = 28;
pub(super) const BINLOG_DUMP_GTID: u8 = 30;
pub(super) const RESET_CONNECTION: u8 = 31;
/// What a semi-synchronous replica starts its acknowledgements with.
pub(super) const REPLICA_ACK: u8 = 239;
pub(super) const BULK_EXECUTE: u8 = 250;

/// The commands that clients send, by Wireshark's names.
#[rustfmt::skip]
pub(super) const NAMES: ValueNames = &[
    (1, "Quit"), (2, "Use Database"), (3, "Query"), (4, "Show Fields"), (5, "Create Database"), (6, "Drop Database"),
    (7, "Refresh"), (8, "Shutdown"), (9, "Statistics"), (10, "Process List"), (12, "Kill Server Thread"),
    (13, "Dump Debuginfo"), (14, "Ping"), (17, "Change User"), (18, "Send Binlog"), (21, "Register Slave"),
    (22, "Prepare Statement"), (23, "Execute Statement"), (24, "Send BLOB"), (25, "Close Statement"),
    (26, "Reset Statement"), (27, "Set Option"), (28, "Fetch Data"), (30, "Send Binlog GTID"), (31, "Reset Connection"),
    (239, "Replica ACK"), (250, "Execute Bulk Statement"),
];

/// MariaDB lets a client execute the statement that it has just prepared under this id, before it knows the real one.
pub(super) const LATEST_STATEMENT: u64 = 0xffff_ffff;

pub(super) fn name(packet: Packet) -> Option<&'static str> {
    name_of(NAMES, packet.first_byte()?)
}

/// The id of the prepared statement that a command is about.
pub(super) fn statement_id(packet: Packet) -> Option<u64> {
    read_number(&mut packet.body(), 4)
}

/// The SQL in a Query or a Prepare, as far as it was kept. `None` if the attributes before it cannot be read.
pub(super) fn statement_text(packet: Packet<'_>) -> Option<Reader<'_>> {
    let mut rest = packet.body();
    // Attributes start with their count and the number of their sets, which is 1. No statement holds that byte.
    let mut after_counts = rest;
    if packet.first_byte() == Some(QUERY)
        && let Some(count) = read_packed(&mut after_counts)
        && after_counts.u8() == Some(1)
    {
        rest = after_counts;
        skip_attributes(usize::try_from(count).ok()?, &mut rest)?;
    }
    Some(rest)
}

pub(super) fn sql_of(packet: Packet<'_>, syntax: Syntax) -> Sql<'_> {
    match statement_text(packet) {
        Some(text) => Sql { text: text.bytes(), is_cut: packet.is_cut(), syntax },
        None => Sql { text: b"", is_cut: true, syntax },
    }
}

/// Skips a bitmap of the attributes that are NULL, then the type and name of each, and then their values.
fn skip_attributes(count: usize, rest: &mut Reader) -> Option<()> {
    fn read_type(rest: &mut Reader) -> Option<u8> {
        let kind = rest.u8()?;
        let _flags = rest.u8()?;
        let _name = read_string(rest)?;
        Some(kind)
    }

    if count == 0 {
        return Some(());
    }
    let nulls = rest.take(count.div_ceil(8))?.bytes();
    let _has_types = rest.u8()?;
    let mut types = *rest;
    for _ in 0..count {
        read_type(rest)?;
    }
    for index in 0..count {
        let kind = read_type(&mut types)?;
        if nulls[index / 8] & (1 << (index % 8)) == 0 {
            skip_value(kind, rest)?;
        }
    }
    Some(())
}

/// Skips a value in the binary protocol. All but numbers follow their length.
fn skip_value(kind: u8, rest: &mut Reader) -> Option<()> {
    const TINY: u8 = 1;
    const SHORT: u8 = 2;
    const LONG: u8 = 3;
    const FLOAT: u8 = 4;
    const DOUBLE: u8 = 5;
    const NULL: u8 = 6;
    const LONG_LONG: u8 = 8;
    const INT_24: u8 = 9;
    const YEAR: u8 = 13;
    match kind {
        NULL => rest.take(0)?,
        TINY => rest.take(1)?,
        SHORT | YEAR => rest.take(2)?,
        LONG | INT_24 | FLOAT => rest.take(4)?,
        LONG_LONG | DOUBLE => rest.take(8)?,
        _ => read_string(rest)?,
    };
    Some(())
}
