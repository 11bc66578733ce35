//! PostgreSQL's protocol, version 3 (its manual, "Frontend/Backend Protocol").
//!
//! Statements, values and the words of errors appear only in a frame's fields. Summary lines and reports have
//! statements with their literals hidden, and the codes of errors.

mod errors;
mod fields;
mod message;
mod probe;
mod requests;
mod session;

pub(crate) use self::fields::PostgresMessage;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["pgsql"],
    fields: &[fields::FIELDS],
    tcp_port: Some(PORT),
    probe_stream: Some(probe::probe),
    ..ProtocolDescription::named("PostgreSQL")
};

const PORT: u16 = 5432;
