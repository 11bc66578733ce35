//! HTTP/1.0 and 1.1 (RFC 9112): messages out of a stream, and requests paired with responses.

mod body;
mod columns;
mod credentials;
mod endpoint;
mod exchange;
mod fields;
mod framing;
pub(super) mod grpc;
mod head;
mod long_poll;
mod named_times;
mod pairing;
mod parser;
mod transaction;
mod unfinished;
mod upgrade;

pub(crate) use self::body::{Body, BodyFragments, BodyId};
pub(crate) use self::credentials::{Privacy, REDACTED, hide_in_message};
pub(crate) use self::exchange::Exchange;
pub use self::exchange::Version;
pub(super) use self::fields::walk_head;
pub(crate) use self::fields::{HttpMessage, searched_with, walk_frame_data};
pub(crate) use self::grpc::GrpcCall;
pub use self::grpc::{GrpcFigures, GrpcStatus};
pub(super) use self::head::{Head, head_end};
pub(crate) use self::transaction::EXCHANGES;
pub use self::transaction::HttpTransaction;
pub(super) use self::upgrade::names_websocket;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["http"],
    fields: &[fields::FIELDS],
    probe_stream: Some(parser::probe),
    ..ProtocolDescription::named("HTTP")
};
