//! QUIC versions 1 and 2 (RFC 9000, RFC 9001, RFC 9369): its packets, and the TLS handshake in them.

mod fields;
mod frame;
mod number_space;
pub(super) mod packet;
mod parser;
mod protection;
mod rtt;

pub(crate) use self::fields::QuicMessage;
pub(super) use self::parser::QuicDetails;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["quic"],
    fields: &[fields::FIELDS],
    probe_datagram: Some(parser::probe),
    datagram_reading: super::Reading::Ciphertext {
        is_first_turn: false,
        largest_control: 0,
        unfinished: super::parser::Unfinished::NOTHING,
    },
    ..ProtocolDescription::named("QUIC")
};
