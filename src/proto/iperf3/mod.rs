//! iperf3's UDP test. Each datagram starts with the time at which it was sent, and a counter.

mod control;
mod fields;
mod header;
mod parser;

pub(crate) use self::fields::Iperf3Message;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["iperf3"],
    fields: &[fields::FIELDS],
    probe_stream: Some(control::probe),
    probe_datagram: Some(parser::probe),
    needs_proof: true,
    declared_datagram: Some(parser::new_parser),
    is_paced: true,
    ..ProtocolDescription::named("iperf3")
};
