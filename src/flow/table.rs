//! The flows that are open, with a bound on how many.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::{Hosts, Side};
use crate::limits;
use crate::units::{FlowId, Span, Timestamp};

/// Ended flows stay long enough for a lost FIN to be resent.
const LINGER: Span = Span::millis(1500);
/// A full table is searched once for this many of its idlest flows.
const EVICTED_TOGETHER: usize = limits::OPEN_FLOWS / 8;

/// A packet's source, then its destination.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub hosts: Hosts,
    pub ports: [u16; 2],
    pub ip_protocol: u8,
}

impl Key {
    /// Which end of the flow that began with this key sent `packet`, if either did.
    #[inline(always)]
    fn sender_of(&self, packet: &Key) -> Option<Side> {
        let is_at = |own: usize, other: usize| {
            (self.hosts.0[own] == packet.hosts.0[other]) & (self.ports[own] == packet.ports[other])
        };
        let from = if is_at(0, 0) { Side::First } else { Side::Second };
        let is_same = is_at(from as usize, 0) & is_at(!from as usize, 1);
        (is_same & (self.ip_protocol == packet.ip_protocol)).then_some(from)
    }
}

pub trait Entry {
    fn id(&self) -> FlowId;
    fn last_seen(&self) -> Timestamp;
}

/// Where a flow lies in the table until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u32);

/// A flow as it was when it joined a queue.
#[derive(Clone, Copy)]
struct Ticket {
    slot: Slot,
    id: FlowId,
    last_seen: Timestamp,
}

#[derive(Clone)]
pub struct Table<T> {
    /// A new flow takes the place that was last given up, which is still in the processor's cache.
    flows: Slab<(Key, T)>,
    /// Each with its key's digest, so that growing this reads no flow.
    index: HashTable<(u32, Slot)>,
    hasher: RandomState,
    ended: VecDeque<Ticket>,
    /// The next to go while the table is full, the idlest last.
    idlest: Vec<Ticket>,
    /// Flows that were let go before they had ended.
    pub evicted: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        let (flows, index, hasher, ended, idlest) = Default::default();
        Table { flows, index, hasher, ended, idlest, evicted: 0 }
    }
}

/// The index tells entries apart by a hash's highest bits, and places them by its lowest.
fn spread(digest: u32) -> u64 {
    u64::from(digest) << 32 | u64::from(digest)
}

impl<T: Entry> Table<T> {
    /// The same for both directions.
    #[inline(always)]
    fn digest(&self, key: &Key) -> u32 {
        let end = |side: usize| self.hasher.hash_one((key.hosts.0[side], key.ports[side])) as u32;
        end(0).wrapping_add(end(1)).wrapping_add(key.ip_protocol.into())
    }

    /// A packet's flow, and which end of it sent the packet.
    #[inline(always)]
    pub fn find(&self, packet: &Key) -> Option<(Slot, Side)> {
        let digest = self.digest(packet);
        let mut alike = self.index.iter_hash(spread(digest)).filter(|(other, _)| *other == digest);
        alike.find_map(|&(_, slot)| Some((slot, self.flows[slot.0 as usize].0.sender_of(packet)?)))
    }

    /// Adds the flow whose first packet has `key`. Any earlier flow between those ends must have been removed.
    pub fn insert(&mut self, key: Key, flow: T) -> Slot {
        let (digest, slot) = (self.digest(&key), Slot(self.flows.insert((key, flow)) as u32));
        self.index.insert_unique(spread(digest), (digest, slot), |&(digest, _)| spread(digest));
        slot
    }

    pub fn remove(&mut self, slot: Slot) -> T {
        let (key, flow) = self.flows.remove(slot.0 as usize);
        if let Ok(entry) = self.index.find_entry(spread(self.digest(&key)), |&(_, other)| other == slot) {
            entry.remove();
        }
        flow
    }

    fn ticket(&self, slot: Slot) -> Option<Ticket> {
        let (_, flow) = self.flows.get(slot.0 as usize)?;
        Some(Ticket { slot, id: flow.id(), last_seen: flow.last_seen() })
    }

    /// Marks a flow as one that expects no more packets.
    pub fn note_ended(&mut self, slot: Slot) {
        self.ended.extend(self.ticket(slot));
    }

    /// A flow whose room is needed, or one of the ended flows beyond `kept` that has lingered. The caller removes it.
    pub fn next_to_go(&mut self, now: Timestamp, kept: usize) -> Option<Slot> {
        let is_full = self.flows.len() >= limits::OPEN_FLOWS;
        loop {
            let is_spare = self.ended.len() > kept;
            let is_due = |then: &mut Ticket| is_full || (is_spare && (now - then.last_seen).abs() > LINGER);
            let Some(then) = self.ended.pop_front_if(is_due) else { break };
            match self.ticket(then.slot).filter(|since| since.id == then.id) {
                Some(since) if since.last_seen == then.last_seen => return Some(then.slot),
                // It has been heard from, and goes round again.
                Some(since) => self.ended.push_back(since),
                None => {}
            }
        }
        is_full.then(|| self.evict())
    }

    fn evict(&mut self) -> Slot {
        self.evicted += 1;
        loop {
            while let Some(then) = self.idlest.pop() {
                let is_unchanged = |since: Ticket| (since.id, since.last_seen) == (then.id, then.last_seen);
                if self.ticket(then.slot).is_some_and(is_unchanged) {
                    return then.slot;
                }
            }
            let idleness = |ticket: &Ticket| (ticket.last_seen, ticket.id);
            self.idlest = self.tickets().collect();
            self.idlest.select_nth_unstable_by_key(EVICTED_TOGETHER, idleness);
            self.idlest.truncate(EVICTED_TOGETHER);
            self.idlest.sort_unstable_by_key(|ticket| std::cmp::Reverse(idleness(ticket)));
        }
    }

    fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.flows.iter().filter_map(|(slot, _)| self.ticket(Slot(slot as u32)))
    }

    /// Every flow, oldest first.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<T> {
        let mut tickets: Vec<_> = self.tickets().collect();
        tickets.sort_unstable_by_key(|ticket| ticket.id);
        tickets.into_iter().map(|ticket| ticket.slot)
    }
}

impl<T> Index<Slot> for Table<T> {
    type Output = T;
    fn index(&self, slot: Slot) -> &T {
        &self.flows[slot.0 as usize].1
    }
}

impl<T> IndexMut<Slot> for Table<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.flows[slot.0 as usize].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Entry for (FlowId, Timestamp) {
        fn id(&self) -> FlowId {
            self.0
        }

        fn last_seen(&self) -> Timestamp {
            self.1
        }
    }

    fn key(hosts: [u128; 2], ports: [u16; 2]) -> Key {
        Key { hosts: Hosts(hosts), ports, ip_protocol: 6 }
    }

    #[test]
    fn a_flow_is_found_from_both_ends_and_by_nothing_else() {
        let mut table = Table::default();
        let slot = table.insert(key([1, 2], [10, 20]), (FlowId(0), Timestamp(0)));
        assert_eq!(table.find(&key([1, 2], [10, 20])), Some((slot, Side::First)));
        assert_eq!(table.find(&key([2, 1], [20, 10])), Some((slot, Side::Second)));
        assert_eq!(table.find(&key([2, 1], [10, 20])), None);
        assert_eq!(table.find(&Key { ip_protocol: 17, ..key([1, 2], [10, 20]) }), None);
        table.remove(slot);
        assert_eq!(table.find(&key([1, 2], [10, 20])), None);
    }

    #[test]
    fn a_full_table_gives_up_ended_flows_and_then_the_idlest() {
        let mut table = Table::default();
        let mut open =
            |id: u32| table.insert(key([id.into(), 0], [1, 2]), (FlowId(id), Timestamp(id.into())));
        let slots: Vec<_> = (0..limits::OPEN_FLOWS as u32).map(&mut open).collect();
        table.note_ended(slots[9]);
        let now = Timestamp(1 << 20);
        for (expected, speaks_next) in [(9, 0), (1, 2), (3, 4), (5, 6)] {
            let slot = table.next_to_go(now, usize::MAX).unwrap();
            assert_eq!(table.remove(slot).0, FlowId(expected));
            assert_eq!(table.next_to_go(now, usize::MAX), None);
            table.insert(key([0, expected.into()], [3, 4]), (FlowId(1 << 20 | expected), now));
            table[slots[speaks_next]].1 = now;
        }
        assert_eq!(table.evicted, 3);
    }
}
