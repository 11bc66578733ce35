//! HTTP/2 (RFC 9113): frames out of a byte stream, and each of the connection's streams as an exchange.

mod fields;
mod frame;
mod hpack;
mod parser;
mod streams;

pub(crate) use self::fields::Http2Message;
pub(super) use self::parser::Http2Parser;
use super::protocol::{Alpn, ProtocolDescription};

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["http2"],
    fields: &[fields::FIELDS, fields::named_headers::FIELDS],
    probe_stream: Some(parser::probe),
    alpn: Some(Alpn { id: "h2", new_parser: || Box::new(Http2Parser::default()) }),
    ..ProtocolDescription::named("HTTP2")
};
