//! WebSocket (RFC 6455): frames out of the stream that follows an HTTP upgrade, and what became of each session.

mod close;
mod columns;
mod fields;
mod frame;
mod inflate;
mod parser;
mod payload;
mod reader;
mod session;
mod transaction;
mod transcript;
mod turns;

pub(crate) use self::close::{CloseCode, INTERNAL_ERROR};
pub(crate) use self::fields::WebSocketMessage;
pub(super) use self::parser::WebSocketParser;
pub(crate) use self::transaction::SESSIONS;
pub use self::transaction::{WebSocketTraffic, WebSocketTransaction};
pub(crate) use self::transcript::Transcript;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["websocket"],
    fields: &[fields::FIELDS],
    probe_stream: Some(parser::probe),
    ..ProtocolDescription::named("WebSocket")
};
