//! Pairs queries with answers across all flows of a capture.
//!
//! A retry is part of the same lookup, even if it comes from a new port, goes to another server or uses TCP.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::host_names::HostNames;
use super::lookup::{LATEST_USE, Lookup};
use super::lookup_table::{LookupKey, LookupTable};
use super::message::Message;
use super::names::{self, question_hash};
use super::query::Prompt;
use super::retries::SHORTEST_TIMEOUT;
use super::search::Searches;
use crate::base::limits;
use crate::base::units::{FlowId, FrameNo, Moment};
use crate::decode::VirtualNetwork;
use crate::flow::expiry::{Slot, Watermark};
use crate::flow::{Bounce, BounceReason};
use crate::proto::{AppProtocol, EventSink, Reply};

/// Where and when a message was seen.
pub(super) struct MessageOrigin {
    pub flow: FlowId,
    pub src: SocketAddr,
    pub dst: SocketAddr,
    pub at: Moment,
    pub protocol: AppProtocol,
    pub over_tcp: bool,
    pub tenant: VirtualNetwork,
    /// Only the first fragment of the message has come.
    pub is_first_fragment: bool,
    /// The capture lacks some of the message's bytes.
    pub is_cut: bool,
}

/// How a message relates to earlier ones.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pairing {
    /// For a response, the first try of its query.
    pub reply: Option<Reply>,
    /// The earlier frame of which this is another try, or another answer.
    pub repeats: Option<FrameNo>,
}

/// The lookups of a capture that are still open, and the names that all of them have given.
#[derive(Clone, Default)]
pub(crate) struct Lookups {
    pub(super) table: LookupTable,
    searches: Searches,
    /// The client and the address of the latest answer that had an IPv6 address.
    pub(super) latest_ipv6_answer: Option<(IpAddr, IpAddr)>,
    /// Whether any query has gone over IPv4, and whether any has over IPv6.
    used_ip_versions: [bool; 2],
    /// How many lookups were reported while they could still be answered, because too many were open.
    pub evicted: u64,
    pub host_names: HostNames,
    /// Nobody will show a lookup or anything that follows from one, so messages are not paired.
    pub is_unneeded: bool,
}

impl Lookups {
    /// Adds a query or a response to its lookup.
    pub(super) fn on_message(
        &mut self,
        message: &Message,
        origin: &MessageOrigin,
        events: &mut EventSink,
    ) -> Pairing {
        if self.is_unneeded {
            return Pairing::default();
        }
        if !message.is_response() {
            return Pairing { reply: None, repeats: self.on_query(message, origin) };
        }
        let pairing = self.on_response(message, origin);
        if pairing.repeats.is_none() {
            events.add_answer(pairing.reply, origin.at.frame);
        }
        pairing
    }

    /// Gives the frame of the first try, if the query is a retry.
    fn on_query(&mut self, message: &Message, origin: &MessageOrigin) -> Option<FrameNo> {
        let asked = message.question()?;
        let name = asked.name.text();
        let question = question_hash(&name, asked.kind);
        let MessageOrigin { src: client, tenant, at, .. } = *origin;
        let id = message.header.id;
        let by_transaction = LookupKey::Transaction { client, tenant, id, question: Some(question) };
        let by_id_alone = LookupKey::Transaction { client, tenant, id, question: None };
        let unicast_client = (origin.protocol != AppProtocol::Mdns).then_some(client.ip());
        let by_question = LookupKey::Question { client: unicast_client, tenant, question };
        // The question of an update names only the zone, so two with the same question are no repeats.
        let is_plain_query = message.opcode() == names::QUERY;
        let has_two_ip_versions =
            origin.protocol == AppProtocol::Dns && self.note_ip_version(client.is_ipv6());

        let continued_under = |key| {
            let slot = self.table.find(key, at.time)?;
            let lookup = &self.table.open[slot];
            // In mDNS, all hosts' queries share a key.
            if unicast_client.is_none() && lookup.client != client.ip() {
                return None;
            }
            Some((slot, lookup.prompt_for(origin, id)?))
        };
        let mut continued = continued_under(by_transaction);
        if continued.is_none() && is_plain_query {
            continued = continued_under(by_question);
        }
        if continued.is_none() && is_plain_query && has_two_ip_versions {
            let over_other_version = LookupKey::QuestionOver { is_ipv6: !client.is_ipv6(), tenant, question };
            continued = continued_under(over_other_version).filter(|&(slot, prompt)| {
                self.table.open[slot].may_share_client_with(message, origin, prompt)
            });
        }
        let (slot, prompt) = continued.unwrap_or_else(|| {
            let mut lookup = Lookup::new(name, asked.kind, message, origin);
            lookup.search = self.searches.continued_by(&mut self.table, &lookup);
            (self.table.insert(lookup), Prompt::Program)
        });
        self.table.index(slot, by_transaction);
        self.table.index(slot, by_id_alone);
        if is_plain_query {
            self.table.index(slot, by_question);
            if has_two_ip_versions {
                self.table
                    .index(slot, LookupKey::QuestionOver { is_ipv6: client.is_ipv6(), tenant, question });
            }
        }

        let lookup = &mut self.table.open[slot];
        lookup.on_query(origin, id, prompt);
        let first = lookup.queries[0];
        let is_retry = match prompt {
            Prompt::Program | Prompt::Parallel => false,
            Prompt::Reply => true,
            // So soon and from a new port, it may yet turn out to be another program's.
            Prompt::Timeout => {
                first.is_in_transaction(client, id) || at.time - first.at.time >= SHORTEST_TIMEOUT
            }
        };
        is_retry.then_some(first.at.frame)
    }

    /// Returns whether queries have gone over both versions of IP. Until they have, no lookup is indexed by its version.
    fn note_ip_version(&mut self, is_ipv6: bool) -> bool {
        let is_first_use = !std::mem::replace(&mut self.used_ip_versions[usize::from(is_ipv6)], true);
        let has_both = self.used_ip_versions == [true; 2];
        if is_first_use && has_both {
            let key_of = |lookup: &Lookup| LookupKey::QuestionOver {
                is_ipv6: lookup.client.is_ipv6(),
                tenant: lookup.tenant,
                question: question_hash(&lookup.name, lookup.kind),
            };
            let plain_queries = self
                .table
                .open
                .iter()
                .filter(|(_, lookup)| lookup.is_unicast() && lookup.opcode == names::QUERY);
            let keys: Vec<_> = plain_queries.map(|(slot, lookup)| (slot, key_of(lookup))).collect();
            for (slot, key) in keys {
                self.table.index(slot, key);
            }
        }
        has_both
    }

    fn on_response(&mut self, message: &Message, origin: &MessageOrigin) -> Pairing {
        let slot = if origin.protocol == AppProtocol::Mdns {
            self.find_multicast_query(message, origin)
        } else {
            self.find_or_start_unicast(message, origin)
        };
        let Some(mut slot) = slot else {
            // An announcement that answers nobody still tells which names have which addresses.
            for record in message.answers() {
                if let Some(address) = record.address() {
                    self.host_names.learn(address, &record.name.text());
                }
            }
            return Pairing::default();
        };

        let id = message.header.id;
        let mut place = self.table.open[slot].query_answered_by(origin, id);
        if let Some(twin) = place.and_then(|place| self.table.open[slot].split_off_twin(place, origin)) {
            self.table.open.reschedule(slot);
            place = twin.query_answered_by(origin, id);
            slot = self.insert_twin(twin, origin, id);
        }

        let lookup = &mut self.table.open[slot];
        let reply = lookup.queries.first().map(|first| Reply::new(first.at, origin.at));
        if !lookup.on_response(message, origin, place) {
            let repeats = lookup.response.map(|earlier| earlier.at.frame);
            self.table.open.reschedule(slot);
            return Pairing { reply, repeats };
        }
        let addresses = lookup.read_answers(message);
        self.table.open.reschedule(slot);
        self.searches.on_response(&mut self.table, slot);
        let client = origin.dst.ip();
        let client = if client.is_multicast() { self.table.open[slot].client } else { client };
        if let Some(&address @ IpAddr::V6(_)) = addresses.first() {
            self.latest_ipv6_answer = Some((client, address));
        }
        for address in addresses {
            self.host_names.learn(address, &self.table.open[slot].name);
            self.table.index(slot, LookupKey::Address { client: Some(client), address });
            // A host that asked over loopback, or over the other version of IP, connects from another address.
            if client.is_loopback() || client.is_ipv4() != address.is_ipv4() {
                self.table.index(slot, LookupKey::Address { client: None, address });
            }
        }
        Pairing { reply, repeats: None }
    }

    /// Adds a lookup that `response` has shown to be separate from another.
    fn insert_twin(&mut self, twin: Lookup, response: &MessageOrigin, id: u16) -> Slot {
        let question = question_hash(&twin.name, twin.kind);
        let slot = self.table.insert(twin);
        for question in [Some(question), None] {
            self.table.index(
                slot,
                LookupKey::Transaction { client: response.dst, tenant: response.tenant, id, question },
            );
        }
        slot
    }

    /// Takes an ICMP error that quotes a datagram from `src` to `dst`, whose payload starts with `quoted`. Returns
    /// whether that is a message of an open lookup, which then accounts for the error.
    pub(crate) fn on_bounce(
        &mut self,
        [src, dst]: [SocketAddr; 2],
        tenant: VirtualNetwork,
        quoted: &[u8],
        bounce: Bounce,
    ) -> bool {
        let Some(message) = Message::parse(quoted) else { return false };
        let id = message.header.id;
        let client = if message.is_response() { dst } else { src };
        let question = message.question().map(|asked| question_hash(&asked.name.text(), asked.kind));
        let key = LookupKey::Transaction { client, tenant, id, question };
        let Some(slot) = self.table.find(key, bounce.at.time) else { return false };
        let lookup = &mut self.table.open[slot];
        if !message.is_response() {
            lookup.on_query_bounced(src, dst, id, bounce);
        } else if bounce.reason == BounceReason::PortClosed {
            lookup.on_response_bounced(src);
        }
        true
    }

    /// The lookup that a unicast response answers. If its query was not captured, the response's question starts one.
    fn find_or_start_unicast(&mut self, response: &Message, origin: &MessageOrigin) -> Option<Slot> {
        let asked = response.question().map(|question| (question.name.text(), question.kind));
        let key = LookupKey::Transaction {
            client: origin.dst,
            tenant: origin.tenant,
            id: response.header.id,
            question: asked.as_ref().map(|(name, kind)| question_hash(name, *kind)),
        };
        if let Some(slot) = self.table.find(key, origin.at.time) {
            return Some(slot);
        }
        let (name, kind) = asked?;
        let slot = self.table.insert(Lookup::new(name, kind, response, origin));
        // The response will be read again once it is whole, and must then find this lookup.
        if origin.is_first_fragment {
            self.table.index(slot, key);
        }
        Some(slot)
    }

    /// The recent and unanswered mDNS query, from any host, that one of the response's records answers.
    fn find_multicast_query(&self, response: &Message, origin: &MessageOrigin) -> Option<Slot> {
        let now = origin.at.time;
        for record in response.answers() {
            let name = record.name.text();
            for kind in [record.kind, names::ANY] {
                let key = LookupKey::Question {
                    client: None,
                    tenant: origin.tenant,
                    question: question_hash(&name, kind),
                };
                let Some(slot) = self.table.find(key, now) else { continue };
                let lookup = &self.table.open[slot];
                if lookup.response.is_none()
                    && lookup.queries.last().is_some_and(|last| now - last.at.time < LATEST_USE)
                {
                    return Some(slot);
                }
            }
        }
        None
    }

    /// Takes a lookup whose deadline has passed.
    pub(crate) fn take_expired(&mut self, now: Watermark) -> Option<Box<Lookup>> {
        let slot = self.table.open.next_expired(now)?;
        Some(self.table.open.remove(slot))
    }

    /// If too many lookups are open, takes the one that will be missed least.
    #[inline]
    pub(crate) fn take_excess(&mut self) -> Option<Box<Lookup>> {
        if self.table.open.len() <= limits::PENDING_LOOKUPS {
            return None;
        }
        let slot = self.table.open.next_to_evict()?;
        let lookup = self.table.open.remove(slot);
        if lookup.response.is_none() {
            self.evicted += 1;
        }
        Some(lookup)
    }

    /// Takes every open lookup, oldest first.
    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = Box<Lookup>> + use<> {
        let mut open = std::mem::take(&mut self.table.open);
        let mut slots: Vec<_> = open.iter().map(|(slot, lookup)| (lookup.serial, slot)).collect();
        slots.sort_unstable_by_key(|&(serial, _)| serial);
        slots.into_iter().map(move |(_, slot)| open.remove(slot))
    }
}
