//! Collects the failures and latencies of each server and of its endpoints, in bounded memory.

mod series;

use std::cmp::Reverse;
use std::net::SocketAddr;

use foldhash::HashMap;
use serde::Serialize;

pub use self::series::{RequestSeries, RequestStep};
use self::series::{SeriesTally, TimeGrid};
use super::words::is_address;
use crate::base::units::TimeDelta;
use crate::metrics::{Distribution, TimeSummary};
use crate::proto::transaction::{Common, Transaction, TransactionKind};

/// Past this many services, the less busy half is forgotten. One that becomes busy later is counted from then on.
const MAX_TRACKED: usize = 65_536;
/// How many services a report lists.
const MAX_LISTED: usize = 1024;
/// Only this many services have a series. A resolver asks many more servers, and each only now and then.
const MAX_CHARTED: usize = 4096;
/// The most endpoints that are counted apart, for one service and for all. Later ones are counted together.
const MAX_ENDPOINTS_OF_SERVICE: usize = 256;
const MAX_ENDPOINTS: usize = 2048;

/// How well and how quickly one server answered in one protocol.
#[derive(Clone, Debug, Serialize)]
pub struct Service {
    /// The protocol's name as people write it.
    pub protocol: &'static str,
    /// The server's address and port.
    pub server: SocketAddr,
    /// The name by which a client asked for it.
    pub name: Option<String>,
    /// How many requests it got.
    pub count: u64,
    /// How many of them failed. One that was rejected or cancelled did not.
    pub failed: u64,
    /// The times from the start of a request to the end of its answer.
    #[serde(rename = "latency_ms")]
    pub latency: TimeSummary,
    /// Its requests over time. `None` for a service beyond the first few thousand.
    pub series: Option<RequestSeries>,
    /// Its requests by what they asked for: those with the most failures first, and then the busiest. The list is empty
    /// in a protocol that has no endpoints.
    pub endpoints: Vec<ServiceEndpoint>,
    /// The list of the report that its requests are in.
    #[serde(skip)]
    pub(crate) kind: &'static TransactionKind,
}

/// The requests to one server that ask for the same thing.
#[derive(Clone, Debug, Serialize)]
pub struct ServiceEndpoint {
    /// A method with a URL's pattern, or a database's statement. `None` stands for the server's other requests: those that
    /// were not captured, and those past the limit on endpoints.
    pub name: Option<String>,
    /// How many requests it got.
    pub count: u64,
    /// How many of them failed.
    pub failed: u64,
    /// The times from the start of a request to the end of its answer.
    #[serde(rename = "latency_ms")]
    pub latency: TimeSummary,
    /// Its requests over time.
    #[serde(skip)]
    pub series: Option<RequestSeries>,
}

impl Service {
    /// Its address, and then its name unless that only repeats the address.
    pub(crate) fn label(&self) -> String {
        match self.name.as_deref().filter(|name| !is_address(name)) {
            Some(name) => format!("{} {name}", self.server),
            None => self.server.to_string(),
        }
    }

    /// The name of one of its endpoints, without the host if that is the service's own name.
    pub(crate) fn label_of(&self, endpoint: &ServiceEndpoint) -> String {
        let Some(name) = &endpoint.name else { return "(other requests)".to_owned() };
        without_own_host(name, self.server, self.name.as_deref())
    }

    /// Whether `transaction` is one of its requests and, if `endpoint` is given, one of that endpoint's.
    pub(crate) fn includes(&self, transaction: &dyn Transaction, endpoint: Option<&ServiceEndpoint>) -> bool {
        let common = transaction.common();
        if (common.server, common.protocol) != (self.server, self.protocol) {
            return false;
        }
        let Some(endpoint) = endpoint else { return true };
        let mut name = String::new();
        transaction.write_endpoint(&mut name);
        match &endpoint.name {
            Some(wanted) => *wanted == name,
            None => self.endpoints.iter().all(|named| named.name.as_ref() != Some(&name)),
        }
    }
}

/// The name of an `endpoint` without its host, if that is the `name` of its `server`, or the address of one with no name.
pub(crate) fn without_own_host(endpoint: &str, server: SocketAddr, name: Option<&str>) -> String {
    let host = name.map_or_else(|| server.to_string(), str::to_owned);
    endpoint.replacen(&format!(" {host}/"), " /", 1)
}

/// Whether `transaction` was sent to one server. A multicast query was not.
pub(crate) fn has_one_server(transaction: &Common) -> bool {
    transaction.latency.is_some() || !transaction.server.ip().is_multicast()
}

/// Services that are equally busy are listed in the order of this key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ServiceKey {
    server: SocketAddr,
    protocol: &'static str,
}

/// The requests of a service or an endpoint so far.
#[derive(Clone)]
struct Requests {
    count: u64,
    failed: u64,
    latencies: Distribution,
    series: Option<SeriesTally>,
}

impl Requests {
    fn new(is_charted: bool) -> Requests {
        Requests {
            count: 0,
            failed: 0,
            latencies: Distribution::default(),
            series: is_charted.then(SeriesTally::default),
        }
    }

    #[inline]
    fn add(&mut self, step: i64, has_failed: bool, latency: Option<TimeDelta>) {
        self.count += 1;
        self.failed += u64::from(has_failed);
        if let Some(latency) = latency {
            self.latencies.record(latency);
        }
        if let Some(series) = &mut self.series {
            series.add(step, has_failed, latency);
        }
    }

    /// Their latencies as a whole, and their series on `grid`.
    fn finish(&self, grid: TimeGrid) -> (TimeSummary, Option<RequestSeries>) {
        let latency = self.latencies.summary();
        (latency, self.series.as_ref().map(|series| series.finish(grid, &latency)))
    }
}

#[derive(Clone)]
struct ServiceTally {
    kind: &'static TransactionKind,
    /// The name that the server's first transaction gave.
    name: Option<String>,
    all: Requests,
    /// The requests without an endpoint of their own are under the empty name.
    endpoints: HashMap<String, Requests>,
}

impl ServiceTally {
    fn finish(self, key: ServiceKey, grid: TimeGrid) -> Service {
        let mut endpoints = Vec::new();
        for (name, requests) in self.endpoints {
            let name = (!name.is_empty()).then_some(name);
            let (latency, series) = requests.finish(grid);
            endpoints.push(ServiceEndpoint {
                name,
                count: requests.count,
                failed: requests.failed,
                latency,
                series,
            });
        }
        endpoints.sort_by(|a, b| (b.failed, b.count, &a.name).cmp(&(a.failed, a.count, &b.name)));
        let (latency, series) = self.all.finish(grid);
        Service {
            protocol: key.protocol,
            server: key.server,
            name: self.name,
            count: self.all.count,
            failed: self.all.failed,
            latency,
            series,
            endpoints,
            kind: self.kind,
        }
    }
}

/// The services so far.
#[derive(Clone, Default)]
pub(super) struct Services {
    tallies: HashMap<ServiceKey, ServiceTally>,
    grid: TimeGrid,
    /// How many endpoints have been given a name, over all services.
    named_endpoints: usize,
    /// The latest request's endpoint. It is kept only for its allocation.
    endpoint: String,
}

impl Services {
    /// Counts a transaction toward its server. `common` is its own.
    pub(super) fn add(&mut self, transaction: &dyn Transaction, common: &Common) {
        if !has_one_server(common) {
            return;
        }
        let step = self.step_of(transaction.period().end);
        let has_failed = common.outcome.is_failure();
        let is_charted = self.tallies.len() < MAX_CHARTED;
        let key = ServiceKey { server: common.server, protocol: common.protocol };
        let service = self.tallies.entry(key).or_insert_with(|| ServiceTally {
            kind: transaction.kind(),
            name: common.server_name.map(str::to_owned),
            all: Requests::new(is_charted),
            endpoints: HashMap::default(),
        });

        self.endpoint.clear();
        transaction.write_endpoint(&mut self.endpoint);
        if let Some(endpoint) = service.endpoints.get_mut(&self.endpoint) {
            endpoint.add(step, has_failed, common.latency);
        } else {
            let has_room =
                service.endpoints.len() < MAX_ENDPOINTS_OF_SERVICE && self.named_endpoints < MAX_ENDPOINTS;
            let is_named = has_room && !self.endpoint.is_empty();
            // The service's requests so far had no endpoint, and now need a row of their own.
            if is_named && service.endpoints.is_empty() && service.all.count > 0 {
                service.endpoints.insert(String::new(), service.all.clone());
            }
            if is_named || !service.endpoints.is_empty() {
                self.named_endpoints += usize::from(is_named);
                let name = if is_named { self.endpoint.clone() } else { String::new() };
                service.endpoints.entry(name).or_insert_with(|| Requests::new(true)).add(
                    step,
                    has_failed,
                    common.latency,
                );
            }
        }
        service.all.add(step, has_failed, common.latency);

        if self.tallies.len() > MAX_TRACKED {
            self.tallies = self.take_busiest(MAX_TRACKED / 2).into_iter().collect();
        }
    }

    /// The number of the step that holds `time`. If the steps must be lengthened to reach it, those of every series are.
    #[inline]
    fn step_of(&mut self, time: TimeDelta) -> i64 {
        let (step, doublings) = self.grid.place(time);
        self.coarsen(doublings);
        step
    }

    /// Merges the steps of every series, after those of the grid have been doubled this many times.
    #[inline]
    fn coarsen(&mut self, doublings: u32) {
        if doublings == 0 {
            return;
        }
        for ServiceTally { all, endpoints, .. } in self.tallies.values_mut() {
            for series in endpoints.values_mut().chain([all]).flat_map(|requests| &mut requests.series) {
                series.coarsen(doublings);
            }
        }
    }

    /// The services for the report, busiest first.
    pub(super) fn into_list(mut self) -> Vec<Service> {
        let most_requests = self.tallies.values().map(|tally| tally.all.count).max().unwrap_or(0);
        let doublings = self.grid.coarsen_to_fill(most_requests);
        self.coarsen(doublings);
        self.take_busiest(MAX_LISTED).into_iter().map(|(key, tally)| tally.finish(key, self.grid)).collect()
    }

    /// Empties the table, and gives its `count` busiest services in order.
    fn take_busiest(&mut self, count: usize) -> Vec<(ServiceKey, ServiceTally)> {
        let mut services: Vec<_> = std::mem::take(&mut self.tallies).into_iter().collect();
        services.sort_by_key(|(key, tally)| (Reverse(tally.all.count), *key));
        services.truncate(count);
        services
    }
}
