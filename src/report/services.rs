//! Collects each server's failures and latencies, in bounded memory.

use std::cmp::Reverse;
use std::net::SocketAddr;

use foldhash::HashMap;

use super::Service;
use crate::metrics::Distribution;
use crate::proto::transaction::Common;

/// Past this many services, the less busy half is forgotten. One that becomes busy later is counted from then on.
const MAX_TRACKED: usize = 65_536;
/// How many services a report lists.
const MAX_LISTED: usize = 1024;

/// Services that are equally busy are listed in the order of this key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ServiceKey {
    server: SocketAddr,
    protocol: &'static str,
}

#[derive(Clone)]
struct ServiceTimes {
    /// The name that the server's first transaction gave.
    name: Option<String>,
    count: u64,
    failed: u64,
    latencies: Distribution,
}

/// The latencies of each service so far.
#[derive(Clone, Default)]
pub(super) struct Services(HashMap<ServiceKey, ServiceTimes>);

impl Services {
    /// Counts a transaction toward its server.
    pub(super) fn add(&mut self, transaction: &Common) {
        // A multicast query has no one server.
        if transaction.latency.is_none() && transaction.server.ip().is_multicast() {
            return;
        }
        let key = ServiceKey { server: transaction.server, protocol: transaction.protocol };
        let service = self.0.entry(key).or_insert_with(|| ServiceTimes {
            name: transaction.server_name.map(str::to_owned),
            count: 0,
            failed: 0,
            latencies: Distribution::default(),
        });
        service.count += 1;
        service.failed += u64::from(transaction.outcome.is_failure());
        if let Some(latency) = transaction.latency {
            service.latencies.record(latency);
        }
        if self.0.len() > MAX_TRACKED {
            self.0 = self.take_busiest(MAX_TRACKED / 2).into_iter().collect();
        }
    }

    /// The services for the report, busiest first.
    pub(super) fn into_list(mut self) -> Vec<Service> {
        let to_service = |(key, times): (ServiceKey, ServiceTimes)| Service {
            protocol: key.protocol,
            server: key.server,
            name: times.name,
            count: times.count,
            failed: times.failed,
            latency: times.latencies.summary(),
        };
        self.take_busiest(MAX_LISTED).into_iter().map(to_service).collect()
    }

    /// Empties the table, and gives its `count` busiest services in order.
    fn take_busiest(&mut self, count: usize) -> Vec<(ServiceKey, ServiceTimes)> {
        let mut services: Vec<_> = std::mem::take(&mut self.0).into_iter().collect();
        services.sort_by_key(|(key, times)| (Reverse(times.count), *key));
        services.truncate(count);
        services
    }
}
