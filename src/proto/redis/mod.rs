//! Redis, and the servers that speak its protocol, RESP 2 or 3.
//!
//! A server answers commands in order, so replies are paired with commands by counting. Published messages and other
//! pushes answer nothing, and are left out of the count.
//!
//! After a gap, or when the capture starts in mid-connection, the count is unknown. Commands that cannot be paired
//! are then reported with no reply, and pairing starts again once the connection looks idle. A client that is never
//! idle can fool this into pairing replies too early, until a surplus reply puts the count right.
//!
//! Keys and values appear only in a frame's fields, and never in a summary line or a report.

mod commands;
mod fields;
mod framing;
mod parser;
mod replies;

pub(crate) use self::fields::RedisMessage;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["redis", "resp"],
    fields: &[fields::FIELDS],
    tcp_port: Some(PORT),
    probe_stream: Some(parser::probe),
    ..ProtocolDescription::named("Redis")
};

const PORT: u16 = 6379;
