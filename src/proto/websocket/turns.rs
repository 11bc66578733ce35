//! Pairs a session's messages as requests and answers, where its timing shows that they are that.
//!
//! Either side may send at any time, so a message that follows the client's may as well be a push. The pairs count only
//! in a session where nearly every message has its place in one. A chat or a game also takes turns, so a wait is held
//! against the server only if it never pushes, and either it has answered promptly several times or the client did
//! nothing but wait for it.
//!
//! What fools it: a message that expects no answer, followed by the only push of an otherwise orderly session.

use crate::base::units::{NOTICEABLE_DELAY, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::proto::transaction::PathTiming;
use crate::proto::{Extent, Turn};

/// In request and answer, there are at least this many answers to each message that is part of no pair.
const ANSWERS_PER_STRAY: u64 = 10;
/// This many turns of one shape show how a session works, and are no coincidence.
const ANSWERS_TO_SHOW_PATTERN: u64 = 3;
/// Heartbeats and polls use timers of this length or more, and so a longer wait may be one of those.
pub(super) const SHORTEST_TIMER: TimeDelta = TimeDelta::secs(15);

#[derive(Clone, Default)]
pub(super) struct Turns {
    /// The last frame of the client's latest message, if that awaits an answer.
    request: Option<Extent>,
    has_client_spoken: bool,
    /// When the server's latest frame of data ended.
    server_sent: Option<Timestamp>,
    /// The server's latest message was not an answer.
    is_led_by_server: bool,
    pub answers: u64,
    prompt_answers: u64,
    /// The client has let time pass between an answer and its next request.
    has_client_idled: bool,
    /// The client closed the session as soon as it had an answer. One that confirms pushes would confirm the last too.
    has_closed_at_answer: bool,
    /// The server's messages that nobody asked for, not counting a greeting.
    pushes: u64,
    /// The client's messages that had no answer, though it left time for one.
    unanswered: u64,
    /// The sum and the greatest of the times from a request's end to its answer's start.
    pub total_wait: TimeDelta,
    pub longest_wait: TimeDelta,
    /// The turn with the longest wait that was neither prompt nor as long as a timer.
    slowest: Option<Box<(TimeDelta, Turn)>>,
}

/// Whether `frame` followed what passed at `earlier` as soon as it could, wherever the capture was taken.
fn is_prompt(frame: &Extent, earlier: Timestamp, path: &dyn PathTiming) -> bool {
    let wait = frame.due - earlier;
    let is_latest_request = false;
    let leg_to = |side| path.transit(side, frame, frame.due, is_latest_request).network.unwrap_or_default();
    wait < NOTICEABLE_DELAY || wait < NOTICEABLE_DELAY + leg_to(Side::First) + leg_to(Side::Second)
}

impl Turns {
    /// Places a frame of the client's data.
    pub(super) fn on_client_data(&mut self, frame: &Extent, path: &dyn PathTiming) {
        let is_prompt_reply = self.is_prompt_reply(frame, path);
        let confirms_push = self.is_led_by_server && self.pushes > 0 && is_prompt_reply;
        self.has_client_idled |= self.answers > 0 && !is_prompt_reply;
        self.has_client_spoken = true;
        if confirms_push {
            return;
        }
        if let Some(earlier) = self.request.replace(frame.clone())
            && !is_prompt(frame, earlier.last.time, path)
        {
            self.unanswered += 1;
        }
    }

    /// Places the Close frame of a client that was the first to send one.
    pub(super) fn on_client_close(&mut self, frame: &Extent, path: &dyn PathTiming) {
        self.has_closed_at_answer = self.request.is_none() && self.is_prompt_reply(frame, path);
    }

    /// Whether the client sent `frame` as soon as it had the server's latest data.
    fn is_prompt_reply(&self, frame: &Extent, path: &dyn PathTiming) -> bool {
        self.server_sent.is_some_and(|sent| is_prompt(frame, sent, path))
    }

    /// Places a frame of data from `server`.
    pub(super) fn on_server_data(&mut self, frame: &Extent, server: Side, path: &dyn PathTiming) {
        let previous = self.server_sent.replace(frame.last.time);
        if let Some(request) = self.request.take() {
            self.on_answer(request, frame, server, path);
        } else if previous.is_none_or(|sent| !is_prompt(frame, sent, path)) {
            let is_greeting = previous.is_none() && !self.has_client_spoken;
            self.pushes += u64::from(!is_greeting);
            self.is_led_by_server = true;
        }
    }

    fn on_answer(&mut self, request: Extent, answer: &Extent, server: Side, path: &dyn PathTiming) {
        let wait = (answer.due - request.last.time).at_least_zero();
        self.is_led_by_server = false;
        self.answers += 1;
        self.total_wait += wait;
        self.longest_wait = self.longest_wait.max(wait);
        if is_prompt(answer, request.last.time, path) {
            self.prompt_answers += 1;
        } else if wait < SHORTEST_TIMER && self.slowest.as_ref().is_none_or(|slowest| wait > slowest.0) {
            // With an earlier turn to follow, it is not charged with the connection's set-up.
            let mut turn =
                Turn { previous_end: Some(request.due), request: Some(request), ..Turn::default() };
            let is_latest_request = true;
            turn.on_response(answer.clone(), server, path, is_latest_request);
            self.slowest = Some(Box::new((wait, turn)));
        }
    }

    /// Whether the session was one of requests and answers.
    pub(super) fn is_orderly(&self) -> bool {
        self.answers > 0 && (self.pushes + self.unanswered) * ANSWERS_PER_STRAY <= self.answers
    }

    /// The client's last message, if it has no answer and the session shows that it would have had a prompt one.
    pub(super) fn open_request(&self) -> Option<&Extent> {
        let is_answering =
            self.prompt_answers >= ANSWERS_TO_SHOW_PATTERN && self.pushes + self.unanswered == 0;
        self.request.as_ref().filter(|_| is_answering)
    }

    /// The slowest turn, if the session shows that its wait was for an answer.
    pub(super) fn slowest_answer(&self) -> Option<&Turn> {
        let has_only_waited =
            self.answers >= ANSWERS_TO_SHOW_PATTERN && !self.has_client_idled && self.has_closed_at_answer;
        let is_answering = self.prompt_answers >= ANSWERS_TO_SHOW_PATTERN || has_only_waited;
        let is_believed = self.is_orderly() && self.pushes == 0 && is_answering;
        let (_, turn) = self.slowest.as_deref().filter(|_| is_believed)?;
        Some(turn)
    }
}
