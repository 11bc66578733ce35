//! DNS (RFC 1035), mDNS (RFC 6762) and LLMNR (RFC 4795): messages, and queries paired with their answers.

mod answers;
mod columns;
mod fields;
mod host_names;
mod lookup;
mod lookup_table;
mod lookups;
mod message;
mod name;
mod names;
mod outcome;
mod over_quic;
mod parser;
mod query;
mod rdata;
mod record_fields;
mod resolution;
mod retries;
mod search;
mod transaction;

pub use self::answers::Answer;
pub(crate) use self::fields::DnsMessage;
pub(crate) use self::host_names::{HostNames, SiteId};
pub(crate) use self::lookup::Lookup;
pub(crate) use self::lookups::Lookups;
pub(crate) use self::names::rcode_name;
pub(crate) use self::outcome::Setback;
pub(crate) use self::query::Fate;
pub(crate) use self::resolution::Resolution;
pub use self::transaction::DnsTransaction;
pub(crate) use self::transaction::{LOOKUPS, Purpose};
use super::AppProtocol;
use super::protocol::ProtocolDescription;

const PORT: u16 = 53;
const MDNS_PORT: u16 = 5353;
const LLMNR_PORT: u16 = 5355;
/// DNS over TLS (RFC 7858).
pub(crate) const TLS_PORT: u16 = 853;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["dns"],
    fields: &[fields::FIELDS, record_fields::FIELDS],
    probe_stream: Some(parser::probe_stream),
    probe_datagram: Some(|datagram, ports| parser::probe_datagram(datagram, ports, PORT)),
    declared_datagram: Some(parser::new_datagram_parser),
    datagram_reading: super::Reading::Transactions,
    over_quic: Some(over_quic::select),
    ..ProtocolDescription::named("DNS")
};

pub(super) const MDNS: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["mdns", "dns"],
    probe_datagram: Some(|datagram, ports| parser::probe_datagram(datagram, ports, MDNS_PORT)),
    declared_datagram: Some(parser::new_datagram_parser),
    ..ProtocolDescription::named("mDNS")
};

pub(super) const LLMNR: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["llmnr", "dns"],
    probe_datagram: Some(|datagram, ports| parser::probe_datagram(datagram, ports, LLMNR_PORT)),
    declared_datagram: Some(parser::new_datagram_parser),
    ..ProtocolDescription::named("LLMNR")
};

/// Which of the three protocols runs between these ports. Their messages have no signature to be known by.
pub(crate) fn protocol_on(ports: [u16; 2]) -> Option<AppProtocol> {
    if ports.contains(&PORT) {
        Some(AppProtocol::Dns)
    } else if ports.contains(&MDNS_PORT) {
        Some(AppProtocol::Mdns)
    } else if ports.contains(&LLMNR_PORT) {
        Some(AppProtocol::Llmnr)
    } else {
        None
    }
}
