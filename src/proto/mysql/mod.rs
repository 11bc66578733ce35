//! The protocol of MySQL and MariaDB (MySQL's source documentation, "Client/Server Protocol").
//!
//! The capabilities that a login agrees on change the layout of later packets. A capture may lack the login, or hold
//! only its part inside TLS, so each layout is told from the packet's own shape.
//!
//! Statements, values and the words of errors appear only in a frame's fields. Summary lines and reports have
//! statements with their literals hidden, and the numbers of errors.

mod answer;
mod command;
mod compression;
mod errors;
mod fields;
mod packet;
mod probe;
mod requests;
mod session;

pub(crate) use self::fields::MySqlMessage;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["mysql"],
    fields: &[fields::FIELDS],
    tcp_port: Some(PORT),
    probe_stream: Some(probe::probe),
    ..ProtocolDescription::named("MySQL")
};

const PORT: u16 = 3306;
