//! Collects what one run shows of each server, as samples that can be held against another run's.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use foldhash::HashMap;

use super::spread::Share;
use crate::base::units::{FlowId, TimeDelta, Timestamp};
use crate::metrics::flow::{ConnectionState, FlowRecord};
use crate::metrics::frame::FrameFigures;
use crate::metrics::{Distribution, Record};
use crate::pipeline::{Needs, RecordSink};
use crate::proto::transaction::{Common, Timing, Transaction};
use crate::report::{has_one_server, without_own_host, words};
use crate::view::Phase;

/// Servers past this many in one run are left out.
pub(super) const MAX_SERVERS: usize = 4096;
/// Endpoints past this many in one run are counted only toward their services.
const MAX_ENDPOINTS: usize = 2048;

/// A part of a request's time budget.
pub(crate) struct BudgetPart {
    /// Its key in `timing_ms`.
    pub key: &'static str,
    pub phase: Phase,
    time: fn(&Timing) -> Option<TimeDelta>,
}

/// Every part, in the order in which a request goes through them.
pub(super) const BUDGET: [BudgetPart; 8] = [
    BudgetPart { key: "dns", phase: Phase::DnsLookup, time: |timing| Some(timing.dns) },
    BudgetPart { key: "connect", phase: Phase::Connect, time: |timing| Some(timing.connect) },
    BudgetPart { key: "tls", phase: Phase::TlsHandshake, time: |timing| Some(timing.tls) },
    BudgetPart { key: "client", phase: Phase::ClientIdle, time: |timing| Some(timing.client) },
    BudgetPart { key: "send", phase: Phase::Send, time: |timing| Some(timing.send) },
    BudgetPart { key: "network", phase: Phase::RoundTrip, time: |timing| timing.network },
    BudgetPart { key: "server", phase: Phase::Server, time: |timing| timing.server },
    BudgetPart { key: "transfer", phase: Phase::Transfer, time: |timing| Some(timing.transfer) },
];

/// Times with their sum.
#[derive(Default)]
pub(super) struct Times {
    pub samples: Distribution,
    sum: TimeDelta,
}

impl Times {
    fn record(&mut self, time: TimeDelta) {
        self.samples.record(time);
        self.sum += time.at_least_zero();
    }

    pub(super) fn mean(&self) -> Option<TimeDelta> {
        let count = self.samples.len().cast_signed();
        (count > 0).then(|| self.sum / count)
    }
}

/// The requests to a service or to one of its endpoints.
#[derive(Default)]
pub(super) struct Requests {
    pub failed: Share,
    pub latencies: Distribution,
}

impl Requests {
    fn add(&mut self, request: &Common) {
        self.failed.out_of += 1;
        self.failed.events += u64::from(request.outcome.is_failure());
        if let Some(latency) = request.latency {
            self.latencies.record(latency);
        }
    }
}

/// One server's requests in one protocol.
#[derive(Default)]
pub(super) struct ServiceSamples {
    pub requests: Requests,
    /// For each part of [`BUDGET`], its time in each request that was answered.
    pub budget: [Times; BUDGET.len()],
    pub endpoints: BTreeMap<String, Requests>,
}

/// All that a run shows of one address and port.
#[derive(Default)]
pub(super) struct ServerSamples {
    /// The first name by which a client asked for it.
    pub name: Option<String>,
    /// The protocol of its first flow.
    pub flow_protocol: Option<String>,
    /// Its flows, and those among them that were refused or had no answer.
    pub failed_connections: Share,
    pub round_trips: Distribution,
    /// The segments that were sent and lost, in the directions whose loss is known.
    pub lost: Share,
    /// The server's median time to respond in each flow, by the flow's turns.
    pub turns: Distribution,
    pub services: BTreeMap<&'static str, ServiceSamples>,
}

/// The samples of one run.
#[derive(Default)]
pub(crate) struct RunSamples {
    pub(super) servers: BTreeMap<SocketAddr, ServerSamples>,
    /// Some servers were left out, as there were too many.
    pub(super) is_partial: bool,
    endpoint_count: usize,
    /// The RTT samples of each open flow, whose server is known for sure only at its end.
    round_trips: HashMap<FlowId, Distribution>,
}

impl RunSamples {
    fn server(&mut self, address: SocketAddr) -> Option<&mut ServerSamples> {
        if self.servers.len() >= MAX_SERVERS && !self.servers.contains_key(&address) {
            self.is_partial = true;
            return None;
        }
        Some(self.servers.entry(address).or_default())
    }

    fn add_flow(&mut self, flow: &FlowRecord) {
        let round_trips = self.round_trips.remove(&flow.id).filter(|_| flow.rtt.samples > 0);
        if flow.server.ip.is_multicast() {
            return;
        }
        let Some(server) = self.server(flow.server.address()) else { return };
        server.flow_protocol.get_or_insert_with(|| words::protocol(flow));
        if server.name.is_none() {
            server.name.clone_from(&flow.server.name);
        }
        server.failed_connections.out_of += 1;
        let has_failed = matches!(flow.state, Some(ConnectionState::Refused | ConnectionState::Unanswered));
        server.failed_connections.events += u64::from(has_failed && flow.events.is_some());
        server.round_trips.merge(&round_trips.unwrap_or_default());
        if let Some(time) = flow.turns.and_then(|turns| turns.server.p50) {
            server.turns.record(time);
        }

        if let Some(excerpt) = &flow.excerpt {
            server.lost.events += excerpt.segments.net_lost();
            server.lost.out_of += excerpt.segments.net_sent();
            return;
        }
        for (direction, ..) in flow.directions() {
            if let Some(lost) = direction.lost_segments {
                server.lost.events += lost;
                server.lost.out_of += direction.sent_segments();
            }
        }
    }

    fn add_transaction(&mut self, transaction: &dyn Transaction) {
        let common = transaction.common();
        let has_room_for_endpoint = self.endpoint_count < MAX_ENDPOINTS;
        if !has_one_server(&common) {
            return;
        }
        let Some(server) = self.server(common.server) else { return };
        if server.name.is_none() {
            server.name = common.server_name.map(str::to_owned);
        }
        let service = server.services.entry(common.protocol).or_default();
        service.requests.add(&common);
        if let Some(timing) = common.timing.filter(|_| common.latency.is_some()) {
            for (part, times) in BUDGET.iter().zip(&mut service.budget) {
                if let Some(time) = (part.time)(timing) {
                    times.record(time);
                }
            }
        }

        let mut endpoint = String::new();
        transaction.write_endpoint(&mut endpoint);
        // The host may be an address or a name that only this run has.
        let endpoint = without_own_host(&endpoint, common.server, common.server_name);
        let is_new = !service.endpoints.contains_key(&endpoint);
        if !endpoint.is_empty() && (has_room_for_endpoint || !is_new) {
            service.endpoints.entry(endpoint).or_default().add(&common);
            self.endpoint_count += usize::from(is_new);
        }
    }
}

impl RecordSink for RunSamples {
    fn needs(&self) -> Needs {
        Needs::RECORDS | Needs::FRAME_FIGURES
    }

    fn on_frames(&mut self, frames: &[FrameFigures], _: Timestamp) {
        for frame in frames {
            if let Some((flow, sample)) = frame.open_flow().zip(frame.measures.round_trip()) {
                self.round_trips.entry(flow).or_default().record(sample);
            }
        }
    }

    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        for record in records {
            match record {
                Record::Flow(flow) => self.add_flow(flow),
                Record::Transaction(transaction) => self.add_transaction(transaction.as_ref()),
            }
        }
        Ok(())
    }
}
