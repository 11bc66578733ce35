//! QUIC versions 1 and 2 (RFC 9000, RFC 9001, RFC 9369).
//!
//! `parser` takes each packet of a UDP flow to its `connection`. There `packet_keys` decrypts it, `opening` follows
//! the TLS handshake, and `path` measures RTT and loss. Where there are no keys, `keyless` measures what still shows.

mod connection;
mod connections;
mod crypto_stream;
mod fields;
mod frame;
mod frame_fields;
mod keyless;
mod number_space;
mod one_rtt;
mod opening;
pub(super) mod packet;
mod packet_keys;
pub(super) mod parameter_fields;
pub(super) mod parameters;
mod parser;
mod path;
mod protection;
mod rtt;
mod spin;
mod streams;
pub(crate) mod verdict_fields;

pub(crate) use self::fields::QuicMessage;
pub(crate) use self::frame::StreamId;
pub(super) use self::opening::QuicDetails;
pub(crate) use self::path::Verdict as QuicVerdict;
pub(crate) use self::streams::{AbortKind, ApplicationContext, QuicApplication, StreamAbort};
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["quic"],
    fields: &[fields::FIELDS, frame_fields::FIELDS, verdict_fields::FIELDS],
    probe_datagram: Some(parser::probe),
    declared_datagram: Some(parser::new_parser),
    datagram_reading: super::Reading::Ciphertext {
        is_first_turn: false,
        largest_control: 0,
        unfinished: super::parser::Unfinished::NOTHING,
    },
    ..ProtocolDescription::named("QUIC")
};
