//! Pairs queries with answers, as the program that asked saw it: a retry, even from a new port, to another server
//! or over TCP, is part of the same lookup.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use smallvec::SmallVec;

use super::message::{Entry, Message};
use super::names::digest;
use super::{HostNames, names, rdata};
use crate::app::{AppProtocol, Outlet, Reply};
use crate::flow::address_number;
use crate::limits;
use crate::units::{FlowId, FrameNo, Moment, Span, Timestamp};

/// Longer than any resolver waits between tries; glibc's default is 5 s and its limit 30 s.
const PATIENCE: Span = Span::secs(31);
/// The same question from a new port sooner than this is another program's, or sent to several servers at once.
const QUICKEST_RETRY: Span = Span::millis(100);
/// A connection that opens later than this after the answer was not waiting for it.
const PROMPT_USE: Span = Span::secs(2);
const MAX_ANSWERS: usize = 4096;
/// Of one answer, that a connection can be traced back to.
const MAX_ADDRESSES: usize = 32;
const MAX_TRIES: usize = 64;

/// Where and when a message was seen.
pub struct Origin {
    pub flow: FlowId,
    pub src: SocketAddr,
    pub dst: SocketAddr,
    pub at: Moment,
    pub protocol: AppProtocol,
    pub over_tcp: bool,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Answer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Cow<'static, str>,
    pub ttl: u32,
    pub data: String,
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub protocol: AppProtocol,
    pub flow: FlowId,
    pub client: IpAddr,
    /// The server that answered, or else the last one asked.
    pub server: IpAddr,
    pub name: String,
    pub kind: u16,
    /// Empty if only the answer was captured.
    pub tries: SmallVec<[Moment; 1]>,
    pub response: Option<Moment>,
    pub rcode: Option<u16>,
    pub answers: Vec<Answer>,
    /// An answer was too large for UDP.
    pub was_truncated: bool,
    awaits_tcp: bool,
    /// It has been counted toward a connection.
    is_claimed: bool,
}

/// The wait for a name before a connection.
#[derive(Clone, Copy, Debug)]
pub struct Resolution {
    pub asked: Moment,
    pub answered: Moment,
}

/// The ways to find a lookup. Questions are digests, so a key owns nothing.
#[derive(Clone, Copy)]
enum Key {
    /// Without a question, for the answers that do not repeat it.
    Transaction { client: SocketAddr, id: u16, question: Option<u64> },
    /// Without a client for mDNS, whose answers go to everyone.
    Question { client: Option<IpAddr>, question: u64 },
    /// Without a client, for hosts that ask from another address than they connect from.
    Address { client: Option<IpAddr>, address: IpAddr },
}

impl Key {
    #[inline(always)]
    fn digest(self) -> u64 {
        let number = |address: Option<IpAddr>| address.as_ref().map_or(u128::MAX, address_number);
        let (kind, client, rest) = match self {
            Key::Transaction { client, id, question } => {
                let rest = u128::from(question.unwrap_or(0)) << 32
                    | u128::from(client.port()) << 16
                    | u128::from(id);
                (0u8, Some(client.ip()), rest)
            }
            Key::Question { client, question } => (1, client, question.into()),
            Key::Address { client, address } => (2, client, address_number(&address)),
        };
        FixedState::default().hash_one((number(client), rest, kind))
    }
}

#[derive(Clone, Default)]
pub struct Lookups {
    open: VecDeque<Lookup>,
    /// The serial number of the first in `open`.
    first: u64,
    /// By the digest of a [`Key`], which is a fifth of its size. Those below `first` are swept out when it is full.
    serials: HashMap<u64, u64>,
    /// Lookups that were let go while they could still be answered.
    pub evicted: u64,
    pub host_names: HostNames,
}

impl Lookups {
    fn find(&self, key: Key) -> Option<usize> {
        self.serials.get(&key.digest())?.checked_sub(self.first).map(|index| index as usize)
    }

    fn file(&mut self, index: usize, key: Key) {
        if self.serials.len() == self.serials.capacity() {
            self.serials.retain(|_, serial| *serial >= self.first);
            self.serials.reserve(self.serials.len() / 2);
        }
        self.serials.insert(key.digest(), self.first + index as u64);
    }

    fn start(
        &mut self,
        origin: &Origin,
        (client, server): (IpAddr, IpAddr),
        name: String,
        kind: u16,
    ) -> usize {
        self.open.push_back(Lookup {
            protocol: origin.protocol,
            flow: origin.flow,
            client,
            server,
            name,
            kind,
            tries: SmallVec::new(),
            response: None,
            rcode: None,
            answers: Vec::new(),
            was_truncated: false,
            awaits_tcp: false,
            is_claimed: false,
        });
        self.open.len() - 1
    }

    /// Gives the query that this answers, and the earlier frame that it repeats.
    pub fn observe(
        &mut self,
        message: &Message,
        origin: &Origin,
        outlet: &mut Outlet,
    ) -> (Option<Reply>, Option<FrameNo>) {
        let question = message.question().map(|question| (question.name.text(), question.kind));
        if !message.is_response() {
            return (None, question.and_then(|(name, kind)| self.ask(message.id, name, kind, origin)));
        }
        let (reply, repeats) = self.answer(message, question, origin);
        outlet.note_answer(reply.filter(|_| repeats.is_none()), origin.at.frame);
        (reply, repeats)
    }

    fn ask(&mut self, id: u16, name: String, kind: u16, origin: &Origin) -> Option<FrameNo> {
        let (client, question) = (origin.src, digest(&name, kind));
        let transaction = Key::Transaction { client, id, question: Some(question) };
        let by_question =
            Key::Question { client: (origin.protocol != AppProtocol::Mdns).then_some(client.ip()), question };
        let is_retry = |index: &usize, soonest: Span| {
            let lookup = &self.open[*index];
            let Some(last) = lookup.tries.last().filter(|_| lookup.client == client.ip()) else {
                return false;
            };
            let waited = origin.at.time - last.time;
            let is_waiting = lookup.response.is_none() && waited >= soonest;
            waited < PATIENCE
                && lookup.tries.len() < MAX_TRIES
                && (is_waiting || lookup.awaits_tcp && origin.over_tcp)
        };
        let retried = self.find(transaction).filter(|index| is_retry(index, Span::ZERO));
        let retried =
            retried.or_else(|| self.find(by_question).filter(|index| is_retry(index, QUICKEST_RETRY)));
        let index = retried.unwrap_or_else(|| self.start(origin, (client.ip(), origin.dst.ip()), name, kind));
        for key in [transaction, by_question, Key::Transaction { client, id, question: None }] {
            self.file(index, key);
        }
        let lookup = &mut self.open[index];
        // The same query sent to several servers at once is one try.
        if lookup.tries.last().is_some_and(|last| {
            lookup.server != origin.dst.ip() && origin.at.time - last.time < QUICKEST_RETRY
        }) {
            return None;
        }
        lookup.server = origin.dst.ip();
        lookup.tries.push(origin.at);
        retried.map(|_| lookup.tries[0].frame)
    }

    fn answer(
        &mut self,
        message: &Message,
        question: Option<(String, u16)>,
        origin: &Origin,
    ) -> (Option<Reply>, Option<FrameNo>) {
        let is_mdns = origin.protocol == AppProtocol::Mdns;
        let digested = question.as_ref().map(|(name, kind)| digest(name, *kind));
        let asked_by_anyone = |record: Entry| {
            let name = record.name.text();
            let found = [record.kind, 255]
                .map(|kind| self.find(Key::Question { client: None, question: digest(&name, kind) }));
            found.into_iter().flatten().find(|&index| {
                let lookup = &self.open[index];
                lookup.response.is_none()
                    && lookup.tries.last().is_some_and(|last| origin.at.time - last.time < PROMPT_USE)
            })
        };
        let found = if is_mdns {
            message.answers().find_map(asked_by_anyone)
        } else {
            self.find(Key::Transaction { client: origin.dst, id: message.id, question: digested })
        };
        let index = match (found, question) {
            (Some(index), _) => index,
            (None, Some((name, kind))) if !is_mdns => {
                self.start(origin, (origin.dst.ip(), origin.src.ip()), name, kind)
            }
            _ => {
                for record in message.answers() {
                    if let Some(address) = record.address() {
                        self.host_names.learn(address, &record.name.text());
                    }
                }
                return (None, None);
            }
        };

        let lookup = &mut self.open[index];
        let reply = lookup.tries.first().map(|&first| Reply::new(first, origin.at));
        let continues =
            origin.over_tcp && (lookup.awaits_tcp || matches!(lookup.kind, names::AXFR | names::IXFR));
        if let Some(earlier) = lookup.response.filter(|_| !continues) {
            return (reply, Some(earlier.frame));
        }
        if lookup.awaits_tcp {
            lookup.answers.clear();
        }
        (lookup.response, lookup.rcode, lookup.server) =
            (Some(origin.at), Some(message.rcode()), origin.src.ip());
        lookup.awaits_tcp = message.is_truncated() && !origin.over_tcp;
        lookup.was_truncated |= lookup.awaits_tcp;
        let mut addresses = SmallVec::<[IpAddr; 2]>::new();
        lookup.answers.reserve_exact(message.answer_count().min(16));
        for record in message.answers().take(MAX_ANSWERS - lookup.answers.len()) {
            let (name, kind) = (record.name.text(), names::type_name(record.kind));
            lookup.answers.push(Answer { name, kind, ttl: record.ttl, data: rdata::text(&record) });
            let is_wanted = record.kind == lookup.kind && addresses.len() < MAX_ADDRESSES;
            addresses.extend(record.address().filter(|_| is_wanted));
        }
        let client = lookup.client;
        for address in addresses {
            self.host_names.learn(address, &self.open[index].name);
            self.file(index, Key::Address { client: Some(client), address });
            if client.is_loopback() || client.is_ipv4() != address.is_ipv4() {
                self.file(index, Key::Address { client: None, address });
            }
        }
        (reply, None)
    }

    /// The lookup that `client` waited for before it connected to `address`. Each is given once.
    pub fn claim(&mut self, client: IpAddr, address: IpAddr, now: Timestamp) -> Option<Resolution> {
        let index = [Some(client), None]
            .into_iter()
            .find_map(|client| self.find(Key::Address { client, address }))?;
        let waited =
            |lookup: &Lookup| Some(Resolution { asked: *lookup.tries.first()?, answered: lookup.response? });
        let lookup = &self.open[index];
        let mut resolution = waited(lookup).filter(|_| !lookup.is_claimed)?;
        // Resolvers ask for both kinds of address together, and most wait for both.
        let other_kind = if lookup.kind == names::A { names::AAAA } else { names::A };
        let twin = self
            .find(Key::Question { client: Some(lookup.client), question: digest(&lookup.name, other_kind) });
        let is_together = |twin: &Resolution| {
            twin.asked.time - resolution.answered.time < QUICKEST_RETRY
                && resolution.asked.time - twin.answered.time < QUICKEST_RETRY
        };
        if let Some(twin) = twin.and_then(|twin| waited(&self.open[twin])).filter(is_together) {
            resolution.asked = std::cmp::min_by_key(resolution.asked, twin.asked, |at| at.time);
            resolution.answered = std::cmp::max_by_key(resolution.answered, twin.answered, |at| at.time);
        }
        self.open[index].is_claimed = true;
        (Span::ZERO..PROMPT_USE).contains(&(now - resolution.answered.time)).then_some(resolution)
    }

    /// Takes the oldest lookup, if there are more than `kept` and nothing more can come of it.
    #[inline]
    pub fn take_settled(&mut self, now: Timestamp, kept: usize) -> Option<Lookup> {
        if self.open.len() <= kept {
            return None;
        }
        let oldest = self.open.front()?;
        let last = oldest.response.or(oldest.tries.last().copied())?;
        let wait = if oldest.response.is_some() { PROMPT_USE } else { PATIENCE };
        let is_recent = (now - last.time).abs() < wait;
        if is_recent && self.open.len() < limits::PENDING_LOOKUPS {
            return None;
        }
        self.evicted += u64::from(is_recent && oldest.response.is_none());
        self.take_oldest()
    }

    pub fn take_oldest(&mut self) -> Option<Lookup> {
        self.open.pop_front().inspect(|_| self.first += 1)
    }
}
