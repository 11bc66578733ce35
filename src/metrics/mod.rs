//! What the tracking of flows and messages adds up to: RTT, throughput, limits, time budgets and findings.

pub mod capture;
mod distribution;
pub mod findings;
pub mod flow;
pub mod json;
pub mod messages;
pub mod probes;
mod rounds;
mod timeline;
mod timing;
mod transfer;

pub use distribution::{Distribution, Summary};
pub use rounds::{Limit, Limits};
pub use timeline::Timeline;
pub use timing::{Setup, Step, Timing};
pub use transfer::Transfer;

/// Something that the analysis has finished with.
#[derive(Clone, Debug)]
pub enum Record {
    Flow(Box<flow::FlowRecord>),
    Dns(Box<messages::DnsRecord>),
    Http(Box<messages::HttpRecord>),
    Tls(Box<messages::TlsRecord>),
}

impl Record {
    pub fn flow(&self) -> crate::units::FlowId {
        match self {
            Record::Flow(flow) => flow.id,
            Record::Dns(lookup) => lookup.flow,
            Record::Http(exchange) => exchange.flow,
            Record::Tls(handshake) => handshake.flow,
        }
    }
}
