//! The flows and transactions that a worksheet chooses its subjects from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::base::units::FlowId;
use crate::metrics::Record;
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::proto::dns::DnsTransaction;
use crate::proto::http::HttpTransaction;
use crate::proto::tls::TlsTransaction;

/// These bound memory. A capture made for a class has far fewer of each.
const MAX_TRANSACTIONS_PER_KIND: usize = 20_000;
const MAX_WEIGHED_FLOWS: usize = 200_000;
/// About what a TLS handshake takes with a chain of certificates.
const TLS_HANDSHAKE_BYTES: u64 = 6000;
const HTTPS_PORT: u16 = 443;
/// What says little of a capture's purpose counts for one part in this many.
const DISCOUNT: u64 = 10;
const NOT_MODIFIED: u16 = 304;

/// The largest flows of a capture, and the first transactions to end.
#[derive(Default)]
pub(super) struct KeptRecords {
    /// The TCP flow and the UDP flow of most [`weight`], if the capture has them.
    largest_flows: Vec<FlowRecord>,
    weights: BTreeMap<FlowId, u64>,
    pub lookups: Vec<DnsTransaction>,
    /// The answered exchange with the largest bodies in each flow, or else its first.
    pub exchanges: BTreeMap<FlowId, HttpTransaction>,
    /// The first exchange whose answer was that the client's cached copy is good.
    pub not_modified: Option<HttpTransaction>,
    pub handshakes: Vec<TlsTransaction>,
}

impl KeptRecords {
    pub(crate) fn on_record(&mut self, record: &Record) {
        if let Record::Flow(flow) = record {
            self.on_flow(flow);
        } else if let Some(exchange) = record.transaction::<HttpTransaction>() {
            self.on_exchange(exchange);
        } else if let Some(lookup) = record.transaction::<DnsTransaction>() {
            keep_if_room(&mut self.lookups, lookup);
        } else if let Some(handshake) = record.transaction::<TlsTransaction>() {
            keep_if_room(&mut self.handshakes, handshake);
        }
    }

    fn on_flow(&mut self, flow: &FlowRecord) {
        // Ties go to the flow with more packets, and then to the earlier.
        let size = |flow: &FlowRecord| (weight(flow), flow.packets(), Reverse(flow.id));
        match self.largest_flows.iter_mut().find(|largest| largest.protocol == flow.protocol) {
            Some(largest) if size(flow) > size(largest) => largest.clone_from(flow),
            Some(_) => {}
            None => self.largest_flows.push(flow.clone()),
        }
        if self.weights.len() < MAX_WEIGHED_FLOWS {
            self.weights.insert(flow.id, weight(flow));
        }
    }

    fn on_exchange(&mut self, exchange: &HttpTransaction) {
        if exchange.method.is_none() || exchange.pushed {
            return;
        }
        if exchange.status == Some(NOT_MODIFIED) && self.not_modified.is_none() {
            self.not_modified = Some(exchange.clone());
        }
        let size = |exchange: &HttpTransaction| {
            let bodies =
                exchange.body_bytes.unwrap_or(0).saturating_add(exchange.request_body_bytes.unwrap_or(0));
            (exchange.status.is_some(), bodies)
        };
        let is_wanted = match self.exchanges.get(&exchange.flow) {
            Some(kept) => size(exchange) > size(kept),
            None => self.exchanges.len() < MAX_TRANSACTIONS_PER_KIND,
        };
        if is_wanted {
            self.exchanges.insert(exchange.flow, exchange.clone());
        }
    }

    /// The flow of most weight over one transport protocol.
    pub(crate) fn largest_flow_over(&self, protocol: TransportProtocol) -> Option<&FlowRecord> {
        self.largest_flows.iter().find(|flow| flow.protocol == protocol)
    }

    pub(crate) fn largest_flow(&self) -> Option<&FlowRecord> {
        self.largest_flows.iter().max_by_key(|flow| weight(flow))
    }

    pub(crate) fn weight_of(&self, flow: FlowId) -> u64 {
        match self.largest_flows.iter().find(|largest| largest.id == flow) {
            Some(largest) => weight(largest),
            None => self.weights.get(&flow).copied().unwrap_or(0),
        }
    }
}

/// How much a flow counts toward being what a capture is about: its payload, with a discount on what computers send
/// unasked.
///
/// A browser's background connections are little more than their TLS handshakes, which would outweigh a small page.
/// Announcements to a whole link go on for as long as a capture runs.
pub(super) fn weight(flow: &FlowRecord) -> u64 {
    let payload = flow.client_to_server.unique_bytes + flow.server_to_client.unique_bytes;
    // A connection that carried nothing, such as a refused one, may still be all that a capture has.
    let bytes = payload + flow.packets();
    let is_announcement = match flow.server.ip {
        IpAddr::V4(address) => address.is_multicast() || (address.octets()[3] == u8::MAX && is_one_way(flow)),
        IpAddr::V6(address) => address.is_multicast(),
    };
    if is_announcement {
        bytes / DISCOUNT
    } else if flow.application == Some("TLS") || flow.server.port == HTTPS_PORT {
        bytes.saturating_sub(TLS_HANDSHAKE_BYTES).max(bytes / DISCOUNT)
    } else {
        bytes
    }
}

/// Whether the client sent more than the server.
pub(super) fn is_upload(flow: &FlowRecord) -> bool {
    flow.client_to_server.unique_bytes > flow.server_to_client.unique_bytes
}

fn is_one_way(flow: &FlowRecord) -> bool {
    flow.protocol == TransportProtocol::Udp && flow.server_to_client.unique_bytes == 0
}

fn keep_if_room<T: Clone>(kept: &mut Vec<T>, transaction: &T) {
    if kept.len() < MAX_TRANSACTIONS_PER_KIND {
        kept.push(transaction.clone());
    }
}
