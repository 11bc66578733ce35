//! Judges a lookup that is over: how it ended, and which server held it up.

use std::net::SocketAddr;

use super::lookup::{Lookup, Response};
use super::names;
use super::query::{Fate, Prompt, Query};
use super::resolution::Usage;
use super::retries::SHORTEST_TIMEOUT;
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::proto::transaction::Outcome;

/// Most resolvers have tried again after this long. A younger query may have been answered after the capture ended.
const ANSWER_DEADLINE: TimeDelta = TimeDelta::secs(2);

/// What kept a lookup from being answered at its first try.
#[derive(Clone, Debug)]
pub(crate) struct Setback {
    /// The server that the client waited longest for in vain.
    pub server: SocketAddr,
    /// What came back from that server.
    pub fate: Fate,
    /// From the first query to the one that was answered, or else to the lookup's last frame.
    pub wait: TimeDelta,
    /// How many other servers were asked.
    pub other_servers: usize,
    /// The frames of all queries, and of all that came back.
    pub frames: Vec<FrameNo>,
}

impl Lookup {
    /// How it ended, given that the capture's time has come to `now`.
    pub(super) fn outcome(&self, now: Timestamp) -> Outcome {
        let Some(response) = self.response else {
            // Silence is an ordinary answer to multicast.
            let has_failed = self.is_unicast() && !self.may_yet_be_answered(now);
            return match self.usage {
                _ if !has_failed => Outcome::Unknown,
                Usage::Bypassed => Outcome::Cancelled,
                _ => Outcome::Unanswered,
            };
        };
        match response.fate {
            Fate::TooLate => self.outcome_of_late(response),
            // Only by asking again does a client show that it could make nothing of such an answer.
            Fate::Malformed if self.queries.iter().any(Query::is_retry) => Outcome::Error,
            Fate::Malformed => Outcome::Unknown,
            Fate::Failed(_) if self.may_yet_be_answered(now) => Outcome::Unknown,
            _ if response.rcode == names::NOERROR => Outcome::Ok,
            _ if self.is_rejection(response.rcode) => Outcome::Rejected,
            _ => Outcome::Error,
        }
    }

    /// Whether a response code finds fault with the request, and not with the server.
    fn is_rejection(&self, rcode: u16) -> bool {
        match rcode {
            // Windows tries each update unsigned first, and signs it once that is refused.
            names::REFUSED | names::NOTAUTH => self.opcode != names::QUERY,
            // The first only hands the client a cookie.
            names::BADCOOKIE => self.queries.len() <= 1,
            _ => !names::is_failure(rcode),
        }
    }

    /// A client that closed its socket sooner than any timeout had lost interest, or had its answer from elsewhere.
    fn outcome_of_late(&self, response: Response) -> Outcome {
        let waited = self.queries.first().map_or(TimeDelta::ZERO, |first| response.at.time - first.at.time);
        let has_timed_out = waited >= SHORTEST_TIMEOUT && self.is_unicast() && !self.has_twin;
        if has_timed_out { Outcome::Unanswered } else { Outcome::Cancelled }
    }

    /// Whether the capture ended while the client was still in its first wait for some server.
    fn may_yet_be_answered(&self, now: Timestamp) -> bool {
        let Some(first) = self.queries.first() else { return false };
        let has_timed_out = |query: &Query| {
            query.prompt == Prompt::Timeout && query.at.time - first.at.time >= SHORTEST_TIMEOUT
        };
        now - first.at.time <= ANSWER_DEADLINE
            && self.usage != Usage::Awaited
            && self.queries.iter().any(|query| query.fate == Fate::Silence)
            && !self.queries.iter().any(has_timed_out)
    }

    /// What held the lookup up, if it has no answer or if a later query than its first got the answer.
    #[inline]
    pub(super) fn setback(&self) -> Option<Box<Setback>> {
        let (in_vain, end) = match self.response {
            Some(response) if response.fate.worth() > Fate::Failed(response.rcode).worth() => {
                let answered = usize::from(response.query?);
                // Queries that went out with the answered one kept nobody waiting.
                let round =
                    self.queries[..=answered].iter().rposition(|query| query.prompt != Prompt::Parallel)?;
                (&self.queries[..round], self.queries[round].at.time)
            }
            _ => (&self.queries[..], self.last_seen),
        };
        let culprit = self.longest_in_vain(in_vain, end)?;

        let mut servers: Vec<_> = self.queries.iter().map(|query| query.server.ip()).collect();
        servers.sort_unstable();
        servers.dedup();
        let frames = self.queries.iter().flat_map(|query| [Some(query.at.frame), query.fate_frame]);
        Some(Box::new(Setback {
            server: culprit.server,
            fate: culprit.fate,
            wait: (end - in_vain[0].at.time).at_least_zero(),
            other_servers: servers.len() - 1,
            frames: frames.flatten().collect(),
        }))
    }

    /// Of `queries`, the one that was followed by the longest wait for the next round, or for `end`.
    fn longest_in_vain<'a>(&self, queries: &'a [Query], end: Timestamp) -> Option<&'a Query> {
        let answerer = self.response.filter(|_| self.is_answered()).map(|response| response.from.ip());
        let mut round_end = end;
        let mut longest: Option<(&Query, TimeDelta)> = None;
        for query in queries.iter().rev() {
            let wait = round_end - query.at.time;
            if query.prompt != Prompt::Parallel {
                round_end = query.at.time;
            }
            let was_in_vain = match query.fate {
                // These are steps of the protocol.
                Fate::Truncated => false,
                Fate::Failed(rcode) => !names::is_negotiation(rcode) || answerer != Some(query.server.ip()),
                // A server that answers each try is slow, and the retries changed nothing.
                Fate::Answered | Fate::TooLate => answerer != Some(query.server.ip()),
                _ => true,
            };
            if was_in_vain && longest.is_none_or(|(_, longest_wait)| wait >= longest_wait) {
                longest = Some((query, wait));
            }
        }
        longest.map(|(query, _)| query)
    }
}
