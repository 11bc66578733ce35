//! The flows that are open, and the keys that lead to them.
//!
//! A flow has the key of its first packet. It gains aliases where the capture shows it with other addresses, on the far
//! side of a NAT, or in another VLAN or VNI, and where a QUIC connection moves.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::expiry::{Deadline, Expires, ExpiringSlab, Slot, Watermark};
use super::{ConnectionId, ConnectionIds, FlowKey, Side};
use crate::decode::VirtualNetwork;

/// A connection through a NAT and a few VLANs needs no more aliases than this.
const MAX_ALIASES: usize = 16;
/// A packet in a new virtual network is tried against at most this many flows with its five-tuple, the latest ones.
const MAX_FLOWS_PER_FIVE_TUPLE: usize = 16;
/// A shorter connection id is too likely to match another connection's packets by chance.
const MIN_CONNECTION_ID_LEN: usize = 4;
/// A flow is found by this many of its latest connection ids. One connection has at most sixteen in use.
const MAX_CONNECTION_IDS: usize = 256;

struct Entry<T> {
    key: FlowKey,
    flow: T,
}

impl<T: Expires> Expires for Entry<T> {
    fn deadline(&self) -> Deadline {
        self.flow.deadline()
    }
}

/// A flow's place in the index.
#[derive(Clone, Copy)]
struct IndexEntry {
    /// The low half of the key's hash, kept here so that the index can grow without reading any flow.
    short_hash: u32,
    slot: Slot,
}

/// Another key of a flow. Its source is the flow's first side, as in the flow's own key.
struct Alias {
    key: FlowKey,
    slot: Slot,
}

/// The open flows, found by a packet's key or by slot.
pub(crate) struct FlowTable<T> {
    flows: ExpiringSlab<Entry<T>>,
    /// The flows by their own keys.
    index: HashTable<IndexEntry>,
    hasher: RandomState,
    /// The aliases by the hashes of their keys.
    aliases: HashMap<u64, Alias>,
    /// The hashes of each flow's aliases, so that they can be removed with it.
    alias_hashes: HashMap<Slot, SmallVec<[u64; 2]>>,
    /// The flows that are in a virtual network, by the hash of their five-tuple alone, oldest first.
    tagged_flows: HashMap<u64, SmallVec<[Slot; 2]>>,
    /// The flow of each QUIC connection id, and the side of it that receives under that id.
    by_connection_id: ConnectionIds<(Slot, Side)>,
    /// Each flow's connection ids, oldest first, so that they can be removed with it.
    connection_ids: HashMap<Slot, VecDeque<(ConnectionId, Side)>>,
}

impl<T> Default for FlowTable<T> {
    fn default() -> Self {
        FlowTable {
            flows: ExpiringSlab::default(),
            index: HashTable::new(),
            hasher: RandomState::default(),
            aliases: HashMap::default(),
            alias_hashes: HashMap::default(),
            tagged_flows: HashMap::default(),
            by_connection_id: ConnectionIds::default(),
            connection_ids: HashMap::default(),
        }
    }
}

/// Repeats a short hash in both halves, because a `HashTable` places entries by a hash's lowest bits and tells them
/// apart by its highest.
fn widen(short_hash: u32) -> u64 {
    u64::from(short_hash) << 32 | u64::from(short_hash)
}

impl<T: Expires> FlowTable<T> {
    pub(crate) fn len(&self) -> usize {
        self.flows.len()
    }

    pub(crate) fn get(&self, slot: Slot) -> Option<&T> {
        self.flows.get(slot).map(|entry| &entry.flow)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Slot, &T)> {
        self.flows.iter().map(|(slot, entry)| (slot, &entry.flow))
    }

    /// A packet's flow, and the side of it that sent the packet.
    #[inline(always)]
    pub(crate) fn find(&self, packet: &FlowKey) -> Option<(Slot, Side)> {
        let hash = packet.flow_hash(&self.hasher);
        let short_hash = hash as u32;
        let sender_under =
            |key: &FlowKey| if key.network == packet.network { key.sender_of(packet) } else { None };
        for entry in self.index.iter_hash(widen(short_hash)) {
            if entry.short_hash == short_hash
                && let Some(sender) = sender_under(&self.flows[entry.slot].key)
            {
                return Some((entry.slot, sender));
            }
        }
        let alias = self.aliases.get(&hash)?;
        Some((alias.slot, sender_under(&alias.key)?))
    }

    /// The flows that have a packet's five-tuple in other virtual networks, each with the side that the packet would be
    /// from. An untagged flow comes first, and then the others from oldest to newest.
    pub(crate) fn find_in_other_networks(&self, packet: &FlowKey) -> SmallVec<[(Slot, Side); 2]> {
        let mut found = SmallVec::new();
        if packet.network != VirtualNetwork::NONE
            && let Some(untagged) = self.find(&FlowKey { network: VirtualNetwork::NONE, ..*packet })
        {
            found.push(untagged);
        }
        // Most captures have no virtual networks, and are spared the hash.
        if !self.tagged_flows.is_empty()
            && let Some(slots) = self.tagged_flows.get(&packet.five_tuple_hash(&self.hasher))
        {
            for &slot in slots {
                if let Some(sender) = self.flows[slot].key.sender_of(packet) {
                    found.push((slot, sender));
                }
            }
        }
        found
    }

    /// Adds a flow whose first packet has `key`. No open flow may have that key.
    pub(crate) fn insert(&mut self, key: FlowKey, flow: T) -> Slot {
        let short_hash = key.flow_hash(&self.hasher) as u32;
        let slot = self.flows.insert(Entry { key, flow });
        let rehash = |entry: &IndexEntry| widen(entry.short_hash);
        self.index.insert_unique(widen(short_hash), IndexEntry { short_hash, slot }, rehash);
        if key.network != VirtualNetwork::NONE {
            let slots = self.tagged_flows.entry(key.five_tuple_hash(&self.hasher)).or_default();
            if slots.len() == MAX_FLOWS_PER_FIVE_TUPLE {
                slots.remove(0);
            }
            slots.push(slot);
        }
        slot
    }

    /// Makes the key of a packet that `from` sent lead to the flow in `slot`. Returns whether the flow had room for it.
    pub(crate) fn add_alias(&mut self, packet: FlowKey, slot: Slot, from: Side) -> bool {
        let hashes = self.alias_hashes.entry(slot).or_default();
        if hashes.len() == MAX_ALIASES {
            return false;
        }
        let key = if from == Side::First { packet } else { packet.reversed() };
        let hash = key.flow_hash(&self.hasher);
        hashes.push(hash);
        self.aliases.insert(hash, Alias { key, slot });
        true
    }

    /// Makes a QUIC connection id, under which `owner` receives, lead to the flow in `slot`.
    pub(crate) fn add_connection_id(&mut self, id: ConnectionId, slot: Slot, owner: Side) {
        if id.len() < MIN_CONNECTION_ID_LEN {
            return;
        }
        let ids = self.connection_ids.entry(slot).or_default();
        if ids.len() == MAX_CONNECTION_IDS
            && let Some((oldest, owner)) = ids.pop_front()
        {
            self.by_connection_id.remove(&oldest, (slot, owner));
        }
        ids.push_back((id.clone(), owner));
        self.by_connection_id.insert(id, (slot, owner));
    }

    /// The flow that has the connection id which `bytes` starts with, and the side that receives under it.
    #[inline]
    pub(crate) fn find_by_connection_id(&self, bytes: &[u8]) -> Option<(Slot, Side)> {
        self.by_connection_id.find_prefix(bytes).map(|(found, _)| found)
    }

    /// Removes a flow, and calls `on_key` with its own key and with each of its aliases.
    pub(crate) fn remove(&mut self, slot: Slot, mut on_key: impl FnMut(&FlowKey)) -> T {
        let Entry { key, flow } = self.flows.remove(slot);
        on_key(&key);
        let short_hash = key.flow_hash(&self.hasher) as u32;
        if let Ok(entry) = self.index.find_entry(widen(short_hash), |entry| entry.slot == slot) {
            entry.remove();
        }
        // Most captures have no aliases and no QUIC, and are spared the hashes.
        if !self.alias_hashes.is_empty() {
            for hash in self.alias_hashes.remove(&slot).unwrap_or_default() {
                if let Some(alias) = self.aliases.remove(&hash) {
                    on_key(&alias.key);
                }
            }
        }
        if !self.connection_ids.is_empty() {
            for (id, owner) in self.connection_ids.remove(&slot).unwrap_or_default() {
                self.by_connection_id.remove(&id, (slot, owner));
            }
        }
        if key.network != VirtualNetwork::NONE {
            self.remove_tagged(&key, slot);
        }
        flow
    }

    /// Call this when a flow's deadline may have come nearer.
    pub(crate) fn reschedule(&mut self, slot: Slot) {
        self.flows.reschedule(slot);
    }

    /// The next flow whose deadline has passed. The caller must remove it.
    pub(crate) fn next_expired(&mut self, now: Watermark) -> Option<Slot> {
        self.flows.next_expired(now)
    }

    /// The flow that will be missed least. The caller must remove it.
    pub(crate) fn next_to_evict(&mut self) -> Option<Slot> {
        self.flows.next_to_evict()
    }

    fn remove_tagged(&mut self, key: &FlowKey, slot: Slot) {
        let hash = key.five_tuple_hash(&self.hasher);
        let Some(slots) = self.tagged_flows.get_mut(&hash) else { return };
        slots.retain(|other| *other != slot);
        if slots.is_empty() {
            self.tagged_flows.remove(&hash);
        }
    }
}

impl<T> Index<Slot> for FlowTable<T> {
    type Output = T;
    fn index(&self, slot: Slot) -> &T {
        &self.flows[slot].flow
    }
}

impl<T> IndexMut<Slot> for FlowTable<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.flows[slot].flow
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Timestamp;
    use crate::flow::Hosts;

    const FLOW: Deadline = Deadline { at: Timestamp(0), is_finished: false };

    fn key(hosts: [u128; 2], ports: [u16; 2]) -> FlowKey {
        FlowKey { hosts: Hosts(hosts), ports, ip_protocol: 6, network: VirtualNetwork::NONE }
    }

    #[test]
    fn a_flow_is_found_from_both_ends_and_by_nothing_else() {
        let mut table = FlowTable::default();
        let slot = table.insert(key([1, 2], [10, 20]), FLOW);
        assert_eq!(table.find(&key([1, 2], [10, 20])), Some((slot, Side::First)));
        assert_eq!(table.find(&key([2, 1], [20, 10])), Some((slot, Side::Second)));
        assert_eq!(table.find(&key([2, 1], [10, 20])), None);
        assert_eq!(table.find(&FlowKey { ip_protocol: 17, ..key([1, 2], [10, 20]) }), None);
        table.remove(slot, |_| {});
        assert_eq!(table.find(&key([1, 2], [10, 20])), None);
    }

    #[test]
    fn an_alias_leads_to_the_same_ends_until_its_flow_goes() {
        let mut table = FlowTable::default();
        let slot = table.insert(key([1, 2], [10, 20]), FLOW);
        assert!(table.add_alias(key([2, 9], [20, 90]), slot, Side::Second));
        assert_eq!(table.find(&key([9, 2], [90, 20])), Some((slot, Side::First)));
        let mut keys = 0;
        table.remove(slot, |_| keys += 1);
        assert_eq!(keys, 2);
        assert_eq!(table.find(&key([9, 2], [90, 20])), None);
    }
}
