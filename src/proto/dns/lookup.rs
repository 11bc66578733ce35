//! One lookup as the program that asked saw it: a question, each query for it, and the best response.

use std::net::{IpAddr, SocketAddr};

use smallvec::SmallVec;

use super::answers::Answers;
use super::lookups::MessageOrigin;
use super::message::Message;
use super::names;
use super::query::{Fate, Prompt, Query, is_group};
use super::resolution::Usage;
use super::search::Search;
use crate::base::units::{FlowId, Moment, TimeDelta, Timestamp};
use crate::decode::VirtualNetwork;
use crate::flow::Bounce;
use crate::flow::expiry::{Deadline, Expires};
use crate::proto::AppProtocol;

/// Longer than any resolver waits between tries: glibc's default is 5 s, and its limit is 30 s.
const ANSWER_TIMEOUT: TimeDelta = TimeDelta::secs(31);
/// A connection that opens later than this after an answer was not waiting for that answer.
pub(super) const LATEST_USE: TimeDelta = TimeDelta::secs(2);
/// The most addresses of one answer that a connection can be traced back to.
const MAX_ADDRESSES: usize = 32;

/// The response that is a lookup's result so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Response {
    pub at: Moment,
    pub from: SocketAddr,
    pub rcode: u16,
    pub fate: Fate,
    /// The place of the query that it answers. `None` if that was not captured.
    pub query: Option<u8>,
}

/// A question with its queries and its answer.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    pub(super) protocol: AppProtocol,
    /// The flow of its first message.
    pub(super) flow: FlowId,
    pub(super) client: IpAddr,
    pub(super) name: String,
    /// The type of record that was asked for.
    pub(super) kind: u16,
    pub(super) opcode: u16,
    /// It has the "recursion desired" bit, which a stub resolver sets and a recursive resolver does not.
    pub(super) wants_recursion: bool,
    /// Empty if only the answer was captured.
    pub(super) queries: SmallVec<[Query; 1]>,
    pub(super) response: Option<Response>,
    pub(super) answers: Answers,
    /// An answer was too large for UDP.
    pub(super) was_truncated: bool,
    /// The names that the resolver's search list made it try first.
    pub(super) search: Option<Box<Search>>,
    /// The resolver went on to the next name of its search list.
    pub(super) is_search_step: bool,
    /// Another lookup of the same name got an answer while this one was open.
    pub(super) has_twin: bool,
    /// Its wait has been counted toward a connection.
    pub(super) is_claimed: bool,
    pub(super) usage: Usage,
    /// A response has come since `response`, and did not replace it.
    pub(super) has_spare_response: bool,
    /// The time of its latest message, or of an ICMP error about one.
    pub(super) last_seen: Timestamp,
    /// Its place among the capture's lookups, in the order in which they were started.
    pub(super) serial: u32,
    pub(super) tenant: VirtualNetwork,
}

impl Expires for Lookup {
    fn deadline(&self) -> Deadline {
        let is_finished = self.is_answered() && !self.queries.iter().any(|query| query.fate.is_open());
        let wait = if is_finished { LATEST_USE } else { ANSWER_TIMEOUT };
        // After an error a retry may still come, but a live report need not wait for it.
        let has_failed = self.queries.iter().all(|query| matches!(query.fate, Fate::Failed(_)));
        Deadline { at: self.last_seen + wait, is_finished: is_finished || has_failed }
    }
}

impl Lookup {
    /// A lookup with no queries and no answer yet, whose first message is `first`.
    pub(super) fn new(name: String, kind: u16, first: &Message, origin: &MessageOrigin) -> Lookup {
        let client = if first.is_response() { origin.dst } else { origin.src };
        Lookup {
            protocol: origin.protocol,
            flow: origin.flow,
            client: client.ip(),
            name,
            kind,
            opcode: first.opcode(),
            wants_recursion: first.header.recursion_desired,
            queries: SmallVec::new(),
            response: None,
            answers: Answers::default(),
            was_truncated: false,
            search: None,
            is_search_step: false,
            has_twin: false,
            is_claimed: false,
            usage: Usage::Unseen,
            has_spare_response: false,
            last_seen: origin.at.time,
            serial: 0,
            tenant: origin.tenant,
        }
    }

    /// Whether it has an answer that leaves the client nothing more to ask.
    pub(super) fn is_answered(&self) -> bool {
        self.response.is_some_and(|response| response.fate == Fate::Answered)
    }

    /// Whether it was asked of particular servers, unlike an mDNS or LLMNR query.
    pub(super) fn is_unicast(&self) -> bool {
        self.protocol == AppProtocol::Dns
            && !self.queries.first().is_some_and(|first| is_group(first.server.ip()))
    }

    pub(super) fn is_zone_transfer(&self) -> bool {
        matches!(self.kind, names::AXFR | names::IXFR)
    }

    /// Records a query.
    pub(super) fn on_query(&mut self, origin: &MessageOrigin, id: u16, prompt: Prompt) {
        self.last_seen = self.last_seen.max(origin.at.time);
        // Asking again shows that the client could not use what it had. An error stays, in case nothing better comes.
        let is_error = self.response.is_some_and(|response| matches!(response.fate, Fate::Failed(_)));
        if prompt != Prompt::Parallel && !is_error {
            self.withdraw_response();
        }
        self.queries.push(Query {
            at: origin.at,
            client: origin.src,
            server: origin.dst,
            id,
            prompt,
            fate: Fate::Silence,
            fate_frame: None,
        });
    }

    pub(super) fn withdraw_response(&mut self) {
        self.response = None;
        self.answers.clear();
    }

    /// The place of the query that a response answers. Of several that it could, that is the latest without one.
    pub(super) fn query_answered_by(&self, response: &MessageOrigin, id: u16) -> Option<usize> {
        if self.protocol == AppProtocol::Mdns {
            return self.queries.len().checked_sub(1);
        }
        let candidates =
            self.queries.iter().enumerate().filter(|(_, query)| query.is_in_transaction(response.dst, id));
        let best =
            candidates.max_by_key(|(_, query)| (query.was_sent_to(response.src.ip()), query.fate.is_open()));
        best.map(|(place, _)| place)
    }

    /// Records a response to the query at `place`, and returns whether it is now the lookup's result.
    pub(super) fn on_response(
        &mut self,
        message: &Message,
        origin: &MessageOrigin,
        place: Option<usize>,
    ) -> bool {
        self.last_seen = self.last_seen.max(origin.at.time);
        let rcode = message.rcode();
        let mut fate = Fate::of(message, rcode, origin);
        let mut is_awaited = true;
        if let Some(place) = place {
            let query = &mut self.queries[place];
            if self.protocol == AppProtocol::Dns && !query.was_sent_to(origin.src.ip()) {
                fate = Fate::Stray(origin.src.ip());
            }
            is_awaited = query.fate.is_open() || matches!(query.fate, Fate::Bounced(_));
            if is_awaited {
                query.fate = fate;
                query.fate_frame = Some(origin.at.frame);
            }
        }

        let continues_transfer = origin.over_tcp && self.is_zone_transfer() && self.is_answered();
        let is_better = match self.response {
            None => true,
            Some(earlier) if earlier.fate == Fate::Fragment && earlier.from == origin.src => true,
            Some(earlier) => is_awaited && !self.is_answered() && fate.worth() >= earlier.fate.worth(),
        };
        // A client that discarded one answer from an address will discard the next.
        let is_known_stray = matches!(fate, Fate::Stray(_))
            && self.queries.iter().filter(|query| query.fate == fate).count() > 1;
        self.has_spare_response = is_known_stray || (!is_better && !continues_transfer);
        if self.has_spare_response {
            return false;
        }
        if !continues_transfer {
            self.answers.clear();
        }
        self.was_truncated |= message.header.truncated && !origin.over_tcp;
        let query = place.map(|place| place as u8);
        self.response = Some(Response { at: origin.at, from: origin.src, rcode, fate, query });
        true
    }

    /// Keeps the records of the response that is its result, and gives the addresses that are of the type asked for.
    pub(super) fn read_answers(&mut self, message: &Message) -> SmallVec<[IpAddr; 2]> {
        let mut addresses = SmallVec::new();
        // In an update, this section holds prerequisites (RFC 2136 section 2.4).
        if self.opcode == names::UPDATE {
            return addresses;
        }
        self.answers.add(message, |record| {
            if record.kind == self.kind
                && addresses.len() < MAX_ADDRESSES
                && let Some(address) = record.address()
            {
                addresses.push(address);
            }
        });
        addresses
    }

    /// Records an ICMP error about a query from `client` to `server`.
    pub(super) fn on_query_bounced(
        &mut self,
        client: SocketAddr,
        server: SocketAddr,
        id: u16,
        bounce: Bounce,
    ) {
        let is_quoted = |query: &&mut Query| {
            query.is_in_transaction(client, id) && query.server == server && query.fate == Fate::Silence
        };
        if let Some(query) = self.queries.iter_mut().rfind(is_quoted) {
            query.fate = Fate::Bounced(bounce);
            query.fate_frame = Some(bounce.at.frame);
            self.last_seen = self.last_seen.max(bounce.at.time);
        }
    }

    /// Records that the client's host met a response from `server` with "port unreachable".
    pub(super) fn on_response_bounced(&mut self, server: SocketAddr) {
        let Some(response) = &mut self.response else { return };
        // A client closes its socket once it has an answer, so any further one bounces.
        if self.has_spare_response || response.from != server {
            return;
        }
        if matches!(response.fate, Fate::Stray(_)) {
            self.withdraw_response();
        } else if let Some(place) = response.query {
            response.fate = Fate::TooLate;
            self.queries[usize::from(place)].fate = Fate::TooLate;
        }
    }

    /// Its first query and its response, if both were captured.
    pub(crate) fn first_query_and_response(&self) -> Option<(Moment, Moment)> {
        Some((self.queries.first()?.at, self.response?.at))
    }
}
