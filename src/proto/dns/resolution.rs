//! Finds the wait for a name that came before a connection.

use std::cmp::{max_by_key, min_by_key};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::lookup::{LATEST_USE, Lookup};
use super::lookup_table::LookupKey;
use super::names::{self, question_hash};
use super::retries::{QUICKEST_RETRY, REACTION_TIME, SHORTEST_TIMEOUT};
use super::{Lookups, SiteId};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::VirtualNetwork;
use crate::flow::expiry::Slot;

/// The wait for a name before a connection, from the first name of its search list on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Resolution {
    pub asked: Moment,
    pub answered: Moment,
    /// The name that was resolved.
    pub site: SiteId,
}

impl Resolution {
    fn of(lookup: &Lookup) -> Option<Resolution> {
        Some(Resolution {
            asked: start_of(lookup)?,
            answered: lookup.response?.at,
            site: SiteId::of(&lookup.name),
        })
    }
}

/// What a connection to a name's address shows about a lookup of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    /// There was no such connection.
    Unseen,
    /// The connection began when the lookup ended.
    Awaited,
    /// The connection began while the lookup was still open.
    Bypassed,
}

impl Lookups {
    /// The lookup that `client` waited for before it connected to `address` at `syn`. Each lookup is given only once.
    pub(crate) fn claim(&mut self, client: IpAddr, address: IpAddr, syn: Moment) -> Option<Resolution> {
        let find = |client| self.table.find(LookupKey::Address { client, address }, syn.time);
        let Some(slot) = find(Some(client)).or_else(|| find(None)) else {
            return self.claim_timed_out(client, address, syn);
        };
        let answered = self.claim_answered(slot, syn.time)?;
        if syn.time - answered.answered.time < REACTION_TIME {
            return Some(answered);
        }
        self.claim_timed_out(client, address, syn).or(Some(answered))
    }

    /// The lookup that gave an IPv6 address just before `now`, if one did.
    pub(crate) fn just_gave_ipv6_address(&self, now: Timestamp) -> Option<Resolution> {
        let (client, address) = self.latest_ipv6_answer?;
        let slot = self.table.find(LookupKey::Address { client: Some(client), address }, now)?;
        let lookup = &self.table.open[slot];
        Resolution::of(lookup).filter(|wait| !lookup.is_claimed && now - wait.answered.time < REACTION_TIME)
    }

    fn claim_answered(&mut self, slot: Slot, now: Timestamp) -> Option<Resolution> {
        let lookup = &self.table.open[slot];
        if lookup.is_claimed {
            return None;
        }
        let mut resolution = Resolution::of(lookup)?;
        let other_kind = if lookup.kind == names::A { names::AAAA } else { names::A };
        let question = question_hash(&lookup.name, other_kind);
        let key = LookupKey::Question { client: Some(lookup.client), tenant: lookup.tenant, question };
        let asked = lookup.queries.first()?.at.time;
        if let Some(other_slot) = self.table.find(key, now) {
            join_other_address_type(&mut resolution, asked, &mut self.table.open[other_slot], now);
        }
        if !(TimeDelta::ZERO..LATEST_USE).contains(&(now - resolution.answered.time)) {
            return None;
        }
        let lookup = &mut self.table.open[slot];
        lookup.is_claimed = true;
        lookup.usage = Usage::Awaited;
        Some(resolution)
    }

    /// The wait of a resolver that had one type of address long ago, and has just given up on the other. Some firewalls
    /// drop all AAAA queries.
    fn claim_timed_out(&mut self, client: IpAddr, address: IpAddr, syn: Moment) -> Option<Resolution> {
        let name = self.host_names.get(address, None)?;
        let question = question_hash(name, if address.is_ipv4() { names::AAAA } else { names::A });
        let key = LookupKey::Question { client: Some(client), tenant: VirtualNetwork::NONE, question };
        let slot = self.table.find(key, syn.time)?;
        let lookup = &mut self.table.open[slot];
        let has_timed_out = lookup.response.is_none() && syn.time - lookup.last_seen >= SHORTEST_TIMEOUT;
        if !has_timed_out || lookup.usage != Usage::Unseen {
            return None;
        }
        let asked = start_of(lookup)?;
        lookup.usage = Usage::Awaited;
        lookup.last_seen = syn.time;
        Some(Resolution { asked, answered: syn, site: SiteId::of(name) })
    }
}

/// Resolvers ask for A and AAAA together, and most wait for both. So if the wait for `other` overlaps `resolution`, or
/// nearly does, the two count as one. `asked` is the time of the first query for the resolution's own name.
fn join_other_address_type(
    resolution: &mut Resolution,
    asked: Timestamp,
    other: &mut Lookup,
    now: Timestamp,
) {
    let Some(other_wait) = Resolution::of(other) else {
        let was_asked_together =
            other.queries.first().is_some_and(|first| (first.at.time - asked).abs() < QUICKEST_RETRY);
        // A client that does not wait for both connects as soon as it has one.
        if was_asked_together && now - resolution.answered.time < REACTION_TIME {
            other.usage = Usage::Bypassed;
        }
        return;
    };
    if other_wait.asked.time - resolution.answered.time < QUICKEST_RETRY
        && resolution.asked.time - other_wait.answered.time < QUICKEST_RETRY
    {
        resolution.asked = min_by_key(resolution.asked, other_wait.asked, |at| at.time);
        resolution.answered = max_by_key(resolution.answered, other_wait.answered, |at| at.time);
        if other.usage == Usage::Unseen {
            other.usage = Usage::Awaited;
        }
    }
}

/// The first query of `lookup`, or of the search that led to it.
fn start_of(lookup: &Lookup) -> Option<Moment> {
    match &lookup.search {
        Some(search) => Some(search.began),
        None => Some(lookup.queries.first()?.at),
    }
}
