//! What tells one flow from another.

use std::hash::BuildHasher;

use super::{Hosts, Side};
use crate::decode::Tenant;

/// A packet's source, then its destination.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub hosts: Hosts,
    pub ports: [u16; 2],
    pub ip_protocol: u8,
    pub tenant: Tenant,
}

impl Key {
    /// Which end of the flow that began with this key has the addresses and ports of `packet`'s sender, if either has.
    #[inline(always)]
    pub(super) fn sender_of(&self, packet: &Key) -> Option<Side> {
        let is_at = |own: usize, other: usize| {
            (self.hosts.0[own] == packet.hosts.0[other]) & (self.ports[own] == packet.ports[other])
        };
        let from = if is_at(0, 0) { Side::First } else { Side::Second };
        let is_same = is_at(from as usize, 0) & is_at(!from as usize, 1);
        (is_same & (self.ip_protocol == packet.ip_protocol)).then_some(from)
    }

    /// Of one end's address and port.
    #[inline(always)]
    pub(super) fn end_digest(&self, end: Side, hasher: &impl BuildHasher) -> u64 {
        hasher.hash_one((self.hosts.0[end as usize], self.ports[end as usize]))
    }

    /// Of the addresses, the ports and the protocol; the same for both directions.
    #[inline(always)]
    pub(super) fn ends_digest(&self, hasher: &impl BuildHasher) -> u64 {
        let ends = self.end_digest(Side::First, hasher).wrapping_add(self.end_digest(Side::Second, hasher));
        ends.wrapping_add(self.ip_protocol.into())
    }

    /// Of all of it; the same for both directions.
    #[inline(always)]
    pub(super) fn digest(&self, hasher: &impl BuildHasher) -> u64 {
        let ends = self.ends_digest(hasher);
        if self.tenant == Tenant::NONE { ends } else { hasher.hash_one((ends, self.tenant)) }
    }
}
