//! The open lookups, with an index that finds one by transaction, by question or by an address in its answer.

use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::Lookup;
use crate::base::units::Timestamp;
use crate::decode::VirtualNetwork;
use crate::flow::address_number;
use crate::flow::expiry::{Expires, ExpiringSlab, Slot};

/// A way to find a lookup. A `question` is a hash of its name and type, so that a key owns nothing.
#[derive(Clone, Copy)]
pub(super) enum LookupKey {
    /// `question` is `None` to match a response that does not repeat its question.
    Transaction { client: SocketAddr, tenant: VirtualNetwork, id: u16, question: Option<u64> },
    /// `client` is `None` for mDNS, whose answers go to everyone.
    Question { client: Option<IpAddr>, tenant: VirtualNetwork, question: u64 },
    /// A question from any client with this version of IP. A host asks its IPv4 and IPv6 resolvers from two addresses.
    QuestionOver { is_ipv6: bool, tenant: VirtualNetwork, question: u64 },
    /// A lookup that gave no records. `stem` is a hash of its name's first labels and of its type.
    Miss { client: IpAddr, tenant: VirtualNetwork, stem: u64 },
    /// `client` is `None` for a host that may ask from another address than it connects from.
    Address { client: Option<IpAddr>, address: IpAddr },
}

impl LookupKey {
    /// The index stores this hash in place of the much larger key.
    #[inline(always)]
    fn hash(self) -> u64 {
        // Every variant is packed into the same four values, since whole numbers are the quickest to hash.
        let (variant, client, tenant, rest) = match self {
            LookupKey::Transaction { client, tenant, id, question } => {
                let rest = u128::from(question.unwrap_or(0)) << 32
                    | u128::from(client.port()) << 16
                    | u128::from(id);
                (0u8, Some(client.ip()), tenant, rest)
            }
            LookupKey::Question { client, tenant, question } => (1, client, tenant, question.into()),
            LookupKey::QuestionOver { is_ipv6, tenant, question } => {
                (3 + u8::from(is_ipv6), None, tenant, question.into())
            }
            LookupKey::Miss { client, tenant, stem } => (5, Some(client), tenant, stem.into()),
            LookupKey::Address { client, address } => {
                (2, client, VirtualNetwork::NONE, address_number(&address))
            }
        };
        let client = client.as_ref().map_or(u128::MAX, address_number);
        FixedState::default().hash_one((client, rest, tenant, variant))
    }
}

/// Where the index says that a lookup is. The serial shows whether that slot still holds the same lookup.
#[derive(Clone, Copy)]
struct IndexEntry {
    slot: Slot,
    serial: u32,
}

#[derive(Clone, Default)]
pub(super) struct LookupTable {
    pub open: ExpiringSlab<Box<Lookup>>,
    latest_serial: u32,
    /// Entries are not removed when their lookups end. They are swept out whenever the map is full.
    index: HashMap<u64, IndexEntry>,
}

impl LookupTable {
    pub(crate) fn insert(&mut self, mut lookup: Lookup) -> Slot {
        self.latest_serial = self.latest_serial.wrapping_add(1);
        lookup.serial = self.latest_serial;
        self.open.insert(Box::new(lookup))
    }

    /// Makes `key` find the lookup in `slot`.
    pub(crate) fn index(&mut self, slot: Slot, key: LookupKey) {
        if self.index.len() == self.index.capacity() {
            self.index.retain(|_, entry| {
                self.open.get(entry.slot).is_some_and(|lookup| lookup.serial == entry.serial)
            });
            // Without room to spare, a sweep that freed little would soon be repeated.
            self.index.reserve(self.index.len() / 2);
        }
        self.index.insert(key.hash(), IndexEntry { slot, serial: self.open[slot].serial });
    }

    /// The lookup that `key` finds. One that is past its deadline is over, even if it has not been removed yet.
    pub(crate) fn find(&self, key: LookupKey, now: Timestamp) -> Option<Slot> {
        let entry = self.index.get(&key.hash())?;
        let lookup = self.open.get(entry.slot)?;
        (lookup.serial == entry.serial && now <= lookup.deadline().at).then_some(entry.slot)
    }
}
