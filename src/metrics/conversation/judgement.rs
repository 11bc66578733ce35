//! Decides, once a connection has ended, which of its slow turns were answers to requests.

use serde::{Deserialize, Serialize};

use super::Conversation;
use super::message::{LARGEST_HOUSEKEEPING, Message};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::Side;

/// Opening a session may take this many messages that nobody asked for, as ssh's does.
const UNASKED_IN_OPENING: u32 = 2;
/// In request and answer, there are at least this many answers to each message that nobody asked for.
const ANSWERS_PER_UNASKED: u32 = 3;
/// This many prompt answers show that a flow began as request and answer, whatever it turns into.
const PROMPT_ANSWERS_IN_OPENING: u32 = 3;
/// A side that answers promptly this often, for each time that it does not, is a server.
const PROMPT_ANSWERS_PER_SLOW: usize = 4;

/// An answer that only says that there is no news fits in this size, with its HTTP headers.
const LARGEST_EMPTY_ANSWER: u64 = 300;

/// A long wait between the client's data and the server's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SlowTurn {
    /// The last segment of the request.
    pub asked: Moment,
    /// The first segment of the answer.
    pub answered_in: FrameNo,
    /// When the last segment of the answer passed.
    pub ended: Timestamp,
    /// The wait, less the network's share of it.
    pub server_time: TimeDelta,
    /// Only a bound on the network's share was known, so the server may have taken longer.
    pub is_lower_bound: bool,
    /// The request and the answer were inside TLS.
    pub is_encrypted: bool,
    /// Its place among all the answers of its connection.
    pub(super) number: u32,
    pub(super) answer_bytes: u64,
    /// The client sent its next request as soon as it had this answer, and that was not answered promptly either.
    pub(super) was_asked_again: bool,
    /// Up to this turn, the flow had been nothing but requests and prompt answers.
    pub(super) follows_orderly_opening: bool,
}

impl SlowTurn {
    /// Whether it has the shape of a long poll: little news, or the next poll straight after it.
    pub(crate) fn looks_like_poll(&self) -> bool {
        self.answer_bytes <= LARGEST_EMPTY_ANSWER || self.was_asked_again
    }
}

impl Conversation {
    /// Whether enough requests were answered promptly to show that this is how the protocol works.
    pub(crate) fn has_shown_request_and_answer(&self) -> bool {
        self.prompt_answers >= PROMPT_ANSWERS_IN_OPENING
    }

    pub(super) fn has_had_orderly_opening(&self) -> bool {
        self.has_shown_request_and_answer() && self.unasked <= UNASKED_IN_OPENING && self.skipped_answers == 0
    }

    pub(crate) fn has_prompt_answer(&self) -> bool {
        self.prompt_answers > 0
    }

    /// Whether the server reports of its own accord, and the client does no more than confirm each report.
    pub(crate) fn is_server_reporting(&self) -> bool {
        self.has_server_spoken_first && !self.has_sent_request
    }

    /// Whether nearly all of the server's answers came promptly. A client's next request seldom does so often.
    pub(crate) fn is_mostly_prompt(&self) -> bool {
        self.prompt_answers as usize >= self.slow_turns.len() * PROMPT_ANSWERS_PER_SLOW
    }

    /// The client's last request, if the server had answered before and neither side ever sent without being asked.
    pub(crate) fn last_orderly_request(&self) -> Option<Message> {
        // A client that gives up may say so, as with TLS's close_notify.
        let last_words = self.skipped_answers.min(1);
        let is_orderly = self.answers > 0 && self.unasked <= last_words.into();
        if is_orderly && !self.is_led_by_server { self.last_request } else { None }
    }

    /// The slow turns that were answers to requests. `server_closed_first` says that the first FIN was the server's.
    pub(crate) fn slow_answers(
        &self,
        client: Side,
        server_closed_first: bool,
    ) -> impl Iterator<Item = &SlowTurn> {
        let is_orderly = self.unasked <= UNASKED_IN_OPENING.max(self.answers / ANSWERS_PER_UNASKED);
        let has_client_spoken = self.latest[client].is_some();
        let mut turns = &self.slow_turns[..];
        if let [earlier @ .., last] = turns
            && self.is_in_slow_answer
            && server_closed_first
            && last.is_encrypted
            && last.answer_bytes <= LARGEST_HOUSEKEEPING
        {
            // That was the goodbye of a server whose idle timer ran out.
            turns = earlier;
        }
        turns.iter().filter(move |turn| has_client_spoken && (is_orderly || turn.follows_orderly_opening))
    }
}
