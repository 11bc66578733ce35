//! The connections that share one pair of UDP sockets, found by their ids.

use std::collections::{BTreeMap, VecDeque};

use super::connection::Connection;
use crate::base::limits::QUIC_CONNECTIONS;
use crate::base::units::Timestamp;
use crate::flow::{ConnectionId, ConnectionIds, Pair, Side, Timeout};

/// The most ids that lead to one connection. Each side has at most eight in use, and retires the oldest first.
const MAX_IDS: usize = 64;
/// Finished connections are looked for when there are this many, and then whenever their number has doubled.
const FIRST_SWEEP: usize = 8;

/// A connection's place among those of its flow, in order of first packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ConnectionNo(u64);

#[derive(Clone, Default)]
struct Entry {
    connection: Connection,
    /// The ids that lead to it, oldest first, each with the side that receives under it.
    ids: VecDeque<(Side, ConnectionId)>,
}

/// The open connections of one flow.
#[derive(Clone, Default)]
pub(super) struct Connections {
    entries: BTreeMap<ConnectionNo, Box<Entry>>,
    /// The ids under which each side receives packets.
    by_id: Pair<ConnectionIds<ConnectionNo>>,
    next_number: ConnectionNo,
    next_sweep: usize,
}

impl Connections {
    pub(super) fn get(&self, number: ConnectionNo) -> Option<&Connection> {
        self.entries.get(&number).map(|entry| &entry.connection)
    }

    pub(super) fn get_mut(&mut self, number: ConnectionNo) -> Option<&mut Connection> {
        self.entries.get_mut(&number).map(|entry| &mut entry.connection)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Connection> {
        self.entries.values_mut().map(|entry| &mut entry.connection)
    }

    /// The connection in which `owner` has this id.
    pub(super) fn find(&self, owner: Side, id: &[u8]) -> Option<ConnectionNo> {
        self.by_id[owner].get(id)
    }

    /// The connection in which `owner` has the id that `bytes` starts with, and the length of that id.
    pub(super) fn find_prefix(&self, owner: Side, bytes: &[u8]) -> Option<(ConnectionNo, usize)> {
        self.by_id[owner].find_prefix(bytes)
    }

    pub(super) fn newest(&self) -> Option<ConnectionNo> {
        self.entries.keys().next_back().copied()
    }

    /// Whether every connection has been closed. A flow with many is taken to have an open one, which spares a search.
    pub(super) fn are_all_closed(&self) -> bool {
        self.entries.len() <= FIRST_SWEEP
            && self.entries.values().all(|entry| entry.connection.closing.is_some())
    }

    pub(super) fn open(&mut self) -> ConnectionNo {
        let number = self.next_number;
        self.next_number.0 += 1;
        self.entries.insert(number, Box::default());
        number
    }

    /// Makes an id of `owner` lead to a connection.
    pub(super) fn add_id(&mut self, number: ConnectionNo, owner: Side, id: ConnectionId) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        if self.by_id[owner].get(&id) == Some(number) {
            return;
        }
        self.by_id[owner].insert(id.clone(), number);
        entry.ids.push_back((owner, id));
        if entry.ids.len() > MAX_IDS
            && let Some((owner, oldest)) = entry.ids.pop_front()
        {
            self.by_id[owner].remove(&oldest, number);
        }
    }

    pub(super) fn remove(&mut self, number: ConnectionNo) -> Option<Connection> {
        let entry = self.entries.remove(&number)?;
        for (owner, id) in &entry.ids {
            self.by_id[*owner].remove(id, number);
        }
        Some(entry.connection)
    }

    /// The oldest connection, if there is no room for another.
    pub(super) fn excess(&self) -> Option<ConnectionNo> {
        self.entries.keys().next().copied().filter(|_| self.entries.len() >= QUIC_CONNECTIONS)
    }

    /// The connections that were closed or have been silent for too long, if it is time to look for them.
    pub(super) fn sweep(&mut self, now: Timestamp) -> Vec<ConnectionNo> {
        if self.entries.len() < self.next_sweep.max(FIRST_SWEEP) {
            return Vec::new();
        }
        let is_over = |connection: &Connection| {
            let idle = if connection.outlasts_udp_timeout() { Timeout::LastingUdp } else { Timeout::Udp };
            let timeout = if connection.closing.is_some() { Timeout::Draining } else { idle };
            now - connection.last_time > timeout.duration()
        };
        let over = self.entries.iter().filter(|(_, entry)| is_over(&entry.connection));
        let over: Vec<ConnectionNo> = over.map(|(&number, _)| number).collect();
        self.next_sweep = 2 * (self.entries.len() - over.len());
        over
    }

    pub(super) fn numbers(&self) -> Vec<ConnectionNo> {
        self.entries.keys().copied().collect()
    }
}
