//! Tells a retry, which belongs to the lookup before it, from another program's query with the same question.

use super::lookup::{Lookup, Response};
use super::lookups::MessageOrigin;
use super::message::Message;
use super::names;
use super::query::{Fate, Prompt};
use super::resolution::Usage;
use crate::base::units::TimeDelta;

/// The same question from a new port sooner than this is another program's, or was sent to several servers at once.
pub(super) const QUICKEST_RETRY: TimeDelta = TimeDelta::millis(100);
/// The least timeout that glibc can be set to, and the first that Windows uses.
pub(super) const SHORTEST_TIMEOUT: TimeDelta = TimeDelta::secs(1);
/// A client that acts on a response does so at once. Seen from the server's end, that takes a round trip.
pub(super) const REACTION_TIME: TimeDelta = TimeDelta::millis(250);
/// A question repeated more often than this starts another lookup.
const MAX_QUERIES: usize = 64;

impl Lookup {
    /// Why this lookup's client sent a further query with its question. `None` if that starts another lookup.
    pub(super) fn prompt_for(&self, query: &MessageOrigin, id: u16) -> Option<Prompt> {
        let last = self.queries.last()?;
        if self.queries.len() >= MAX_QUERIES {
            return None;
        }
        let is_at_once = query.at.time - last.at.time < QUICKEST_RETRY;
        let is_other_server = last.server.ip() != query.dst.ip();
        let is_same_transaction = self.queries.iter().any(|old| old.is_in_transaction(query.src, id));
        let may_be_reaction = query.at.time - self.last_seen < REACTION_TIME;
        let fate = self.response.map_or(last.fate, |response| response.fate);
        let is_still_waiting = self.queries.iter().any(|old| old.fate == Fate::Silence);

        match fate {
            // A nearby server can answer before the client has sent its copy to the next.
            Fate::Answered => (is_at_once && is_other_server && id == last.id).then_some(Prompt::Parallel),
            Fate::Truncated if query.over_tcp => Some(Prompt::Reply),
            Fate::Truncated => (is_at_once && is_other_server && id == last.id).then_some(Prompt::Parallel),
            // A client that asks again after a first fragment never got the rest.
            Fate::Fragment => (is_same_transaction || query.over_tcp).then_some(Prompt::Timeout),
            Fate::Malformed if may_be_reaction && is_other_server => Some(Prompt::Reply),
            Fate::Malformed => (is_same_transaction || id == last.id).then_some(Prompt::Timeout),
            Fate::Stray(_) if self.response.is_some() => is_same_transaction.then_some(Prompt::Timeout),
            // The next step may be over TCP, after a handshake.
            Fate::Failed(rcode) if names::is_negotiation(rcode) && !is_other_server => (is_same_transaction
                || query.at.time - self.last_seen < SHORTEST_TIMEOUT)
                .then_some(Prompt::Reply),
            Fate::Failed(_) if may_be_reaction && !last.fate.is_open() => {
                // A stub that turns to its next server keeps its id, or takes a new socket. A tool that asks one server
                // after another from one socket wants the answer of each.
                let is_survey = self.wants_recursion && id != last.id && query.src == last.client;
                let goes_on = is_same_transaction || (is_other_server && !is_survey);
                goes_on.then_some(Prompt::Reply)
            }
            Fate::Failed(_) if !is_still_waiting => is_same_transaction.then_some(Prompt::Timeout),
            Fate::Bounced(_) if may_be_reaction => Some(Prompt::Reply),
            _ if is_at_once && is_other_server => Some(Prompt::Parallel),
            // glibc keeps the id when it takes a new socket.
            _ => (is_same_transaction || id == last.id || !is_at_once).then_some(Prompt::Timeout),
        }
    }

    /// Whether a query from an address of the other version of IP may be from this lookup's own client. It may instead
    /// be from the server that was asked, which passes the question on at once and under a new id.
    pub(super) fn may_share_client_with(
        &self,
        query: &Message,
        origin: &MessageOrigin,
        prompt: Prompt,
    ) -> bool {
        let has_same_id = self.queries.last().is_some_and(|last| last.id == query.header.id);
        self.is_unicast()
            && self.wants_recursion == query.header.recursion_desired
            && self.client.is_loopback() == origin.src.ip().is_loopback()
            && (has_same_id || prompt != Prompt::Parallel)
    }

    /// If the response to the query at `place` shows that what looked like a retry was another program's lookup, takes
    /// that out of this one. Two programs each get an answer, whereas one that retries from a new port has closed the
    /// old.
    pub(super) fn split_off_twin(&mut self, place: usize, response: &MessageOrigin) -> Option<Lookup> {
        if !self.is_answered() || !self.is_unicast() {
            return None;
        }
        let result = self.response?;
        let answered = self.queries[usize::from(result.query?)];
        let twin = self.queries[place];
        let has_parallel = self.queries.iter().any(|query| query.prompt == Prompt::Parallel);
        let is_one_program =
            twin.id == answered.id || (has_parallel && twin.client.ip() == answered.client.ip());
        if is_one_program || !twin.fate.is_open() {
            return None;
        }
        let is_too_soon_for_retry = (twin.at.time - answered.at.time).abs() < SHORTEST_TIMEOUT;
        // Had the older port been closed, "port unreachable" would have come by now.
        let was_older_port_open =
            answered.at.time < twin.at.time && response.at.time - result.at.time >= QUICKEST_RETRY;
        if !is_too_soon_for_retry && !was_older_port_open {
            return None;
        }

        self.has_twin = true;
        let mut other = Lookup {
            flow: response.flow,
            client: twin.client.ip(),
            is_claimed: false,
            usage: Usage::Unseen,
            ..self.clone()
        };
        other.withdraw_response();
        other.queries.retain(|query| query.is_in_transaction(twin.client, twin.id));
        other.queries[0].prompt = Prompt::Program;
        self.queries.retain(|query| !query.is_in_transaction(twin.client, twin.id));
        self.queries[0].prompt = Prompt::Program;
        self.client = self.queries[0].client.ip();
        let query = self.queries.iter().position(|query| query.at == answered.at).map(|place| place as u8);
        self.response = Some(Response { query, ..result });
        Some(other)
    }
}
