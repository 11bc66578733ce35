//! HTTP/3 (RFC 9114): frames out of QUIC's streams, and each request stream as an exchange.

mod blocked;
mod fields;
mod frame;
mod messages;
mod parser;
mod qpack;
mod static_table;

pub(crate) use self::fields::Http3Message;
use super::protocol::ProtocolDescription;
use super::quic::QuicApplication;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["http3"],
    fields: &[fields::FIELDS, fields::named_headers::FIELDS],
    over_quic: Some(select),
    ..ProtocolDescription::named("HTTP3")
};

/// Accepts "h3", and the names of its drafts, such as "h3-29".
fn select(alpn: &str) -> Option<Box<dyn QuicApplication>> {
    if alpn == "h3" || alpn.starts_with("h3-") {
        Some(Box::new(parser::Http3Parser::default()))
    } else {
        None
    }
}
