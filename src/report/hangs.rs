//! The requests that are still waiting for their answers, and which of them wait for each other.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use crate::base::json::millis;
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::proto::transaction::Transaction;

/// A request hangs once it has waited this long, which breaks a train of thought (Miller, 1968).
const LEAST_WAIT: TimeDelta = TimeDelta::secs(1);
/// Bounds memory and time. Requests to further servers are left out.
const MAX_HANGS: usize = 256;

/// The requests to one server that have had no answer for a second or more.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Hang {
    pub protocol: &'static str,
    pub server: SocketAddr,
    pub count: u64,
    /// The one that has waited longest, in a few words. The fields below are about that one.
    pub request: String,
    #[serde(rename = "waited_ms", serialize_with = "millis")]
    pub waited: TimeDelta,
    pub flow: FlowId,
    pub frames: Vec<FrameNo>,
    /// Another server, at which a later request from this server's host hangs too. It may be waiting for that one.
    pub waits_for: Option<SocketAddr>,
    #[serde(skip)]
    client: IpAddr,
}

/// The hanging requests so far.
pub(super) struct Hangs {
    /// The present, counted from the capture's first frame.
    now: TimeDelta,
    by_server: BTreeMap<SocketAddr, Hang>,
}

impl Hangs {
    pub(super) fn at(now: TimeDelta) -> Hangs {
        Hangs { now, by_server: BTreeMap::new() }
    }

    /// Counts `transaction` if it hangs.
    pub(super) fn add(&mut self, transaction: &dyn Transaction) {
        let waited = transaction.waiting_since().map(|since| self.now - since);
        let Some(waited) = waited.filter(|&waited| waited >= LEAST_WAIT) else { return };
        let common = transaction.common();
        let earlier_count = match self.by_server.get_mut(&common.server) {
            Some(hang) if hang.waited >= waited => return hang.count += 1,
            Some(hang) => hang.count,
            None => 0,
        };
        if earlier_count > 0 || self.by_server.len() < MAX_HANGS {
            let hang = Hang {
                protocol: common.protocol,
                server: common.server,
                count: earlier_count + 1,
                request: transaction.describe(),
                waited,
                flow: common.flow,
                frames: common.frames.to_vec(),
                waits_for: None,
                client: common.client,
            };
            self.by_server.insert(common.server, hang);
        }
    }

    /// The hangs, those at the far end of a chain first, since the others only wait for them.
    pub(super) fn into_list(self) -> Vec<Hang> {
        let mut hangs: Vec<_> = self.by_server.into_values().collect();
        hangs.sort_by_key(|hang| std::cmp::Reverse(hang.waited));
        for index in 0..hangs.len() {
            let server = hangs[index].server;
            let is_its_call = |later: &&Hang| later.client == server.ip() && later.server != server;
            hangs[index].waits_for = hangs[index + 1..].iter().find(is_its_call).map(|call| call.server);
        }
        hangs.sort_by_key(|hang| hang.waits_for.is_some());
        hangs
    }
}
