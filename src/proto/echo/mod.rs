//! The protocol of `wirelab echo`, over UDP: numbered probes, and the echo of each.

mod fields;
pub(crate) mod format;
mod parser;
mod run;

pub(crate) use self::fields::EchoMessage;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["wlecho"],
    fields: &[fields::FIELDS],
    probe_datagram: Some(parser::probe),
    declared_datagram: Some(parser::new_parser),
    is_paced: true,
    ..ProtocolDescription::named("WLEcho")
};
