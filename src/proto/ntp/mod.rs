//! NTP (RFC 5905): its packets, and each request of a client paired with its server's answer.

mod columns;
mod fields;
mod packet;
mod parser;
mod transaction;

pub(crate) use self::fields::NtpMessage;
pub(super) use self::packet::NtpTime;
pub(crate) use self::transaction::EXCHANGES;
pub use self::transaction::NtpExchange;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["ntp"],
    fields: &[fields::FIELDS],
    probe_datagram: Some(parser::probe),
    declared_datagram: Some(parser::new_parser),
    ..ProtocolDescription::named("NTP")
};
