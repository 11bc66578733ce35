//! Counts the bytes that each host sent and received, in bounded memory.

use std::cmp::Reverse;
use std::net::IpAddr;

use foldhash::HashMap;

use super::Talker;
use crate::metrics::flow::{Endpoint, FlowRecord};

/// Past this many hosts, the less busy half is forgotten. One that becomes busy later is counted from then on.
const MAX_TRACKED: usize = 65_536;
/// How many hosts a report lists, unless its tables are longer.
const LISTED: usize = 20;

/// The traffic of each host so far.
#[derive(Clone, Default)]
pub(super) struct Talkers(HashMap<IpAddr, Talker>);

impl Talkers {
    /// Adds a flow's bytes to both of its hosts.
    pub(super) fn add(&mut self, flow: &FlowRecord) {
        let (from_client, from_server) = match &flow.excerpt {
            Some(excerpt) => (excerpt.client_bytes, excerpt.server_bytes),
            None => (flow.client_to_server.volume.bytes, flow.server_to_client.volume.bytes),
        };
        self.add_to_host(&flow.client, from_client, from_server);
        self.add_to_host(&flow.server, from_server, from_client);
        if self.0.len() > MAX_TRACKED {
            let busiest = self.take_busiest(MAX_TRACKED / 2);
            self.0 = busiest.into_iter().map(|talker| (talker.ip, talker)).collect();
        }
    }

    /// The hosts for the report, busiest first.
    pub(super) fn into_list(mut self, rows: usize) -> Vec<Talker> {
        self.take_busiest(rows.max(LISTED))
    }

    fn add_to_host(&mut self, host: &Endpoint, sent_bytes: u64, received_bytes: u64) {
        let new_talker = || Talker { ip: host.ip, name: host.name.clone(), sent_bytes: 0, received_bytes: 0 };
        let talker = self.0.entry(host.ip).or_insert_with(new_talker);
        talker.sent_bytes += sent_bytes;
        talker.received_bytes += received_bytes;
    }

    /// Empties the table, and gives its `count` busiest hosts in order.
    fn take_busiest(&mut self, count: usize) -> Vec<Talker> {
        let mut talkers: Vec<_> = std::mem::take(&mut self.0).into_values().collect();
        talkers.sort_by_key(|talker| (Reverse(talker.sent_bytes + talker.received_bytes), talker.ip));
        talkers.truncate(count);
        talkers
    }
}
