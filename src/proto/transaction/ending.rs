//! Works out what the end of a connection meant for a request that was still open, alike for every protocol.
//!
//! Whichever side ended the request first decides:
//!
//! | First | Cause |
//! | --- | --- |
//! | The server's reset, or a forged one | A reset |
//! | The server's FIN | A close, or a reset if the FIN crossed the request and a reset followed |
//! | The client's FIN or reset | It gave up if it had waited long, and otherwise it cancelled |
//! | Neither | Nothing is known, unless the request has hung for very long |

use super::interruption::{AnswerEnd, Cause, Interruption, OpenRequest, StaleConnection};
use super::{ConnectionEnd, Extent, Turn};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::tcp::Reset;

/// A client that leaves sooner than this did not time out. Few timeouts are under a second, and they count the time
/// to connect too.
pub(crate) const LEAST_TIMEOUT: TimeDelta = TimeDelta::millis(900);
/// On a long path, a client has not waited until this many round trips have passed.
const LEAST_TIMEOUT_RTTS: i64 = 3;
/// A request has hung after this long. It is a common timeout of clients and proxies.
pub(crate) const HUNG_AFTER: TimeDelta = TimeDelta::secs(30);
/// A server's close belongs to a keep-alive race if it comes within this of the request, besides the round trip.
const RACE_WINDOW: TimeDelta = TimeDelta::millis(50);
/// No server closes a connection for having been idle less than this.
const LEAST_KEEP_ALIVE: TimeDelta = TimeDelta::millis(50);

/// After a shorter silence, a server that knows nothing of a connection has more likely just closed it than lost it.
const LEAST_IDLE_TO_FORGET: TimeDelta = TimeDelta::secs(30);

impl ConnectionEnd {
    /// When the client stopped listening. A FIN that data still followed, and drew no reset, closed only its own half.
    fn client_departure(&self, turn: &Turn) -> Option<Moment> {
        let close = self.client_close()?;
        let has_reset = self.reset.is_some_and(|reset| reset.from == self.client);
        let was_answered_later = turn.response.as_ref().is_some_and(|answer| answer.last.frame > close.frame);
        let is_half_close = was_answered_later && !has_reset && !self.is_answer_in_flight;
        if is_half_close && !self.is_timeout(self.silence_until(close, turn)?) { None } else { Some(close) }
    }

    /// When the server's last data passed, if the client had all of it and left `at` with a FIN.
    fn silent_since(&self, at: Moment) -> Option<Timestamp> {
        self.client_fin.filter(|fin| fin.at.frame == at.frame)?.peer_silent_since
    }

    /// How long the client had been waiting `at` that moment: since its request, or the latest bytes of the answer.
    fn silence_until(&self, at: Moment, turn: &Turn) -> Option<TimeDelta> {
        let Some(answer) = turn.response.as_ref().filter(|answer| answer.first.frame <= at.frame) else {
            // A pipelined request waits only from the end of the answer before it.
            let sent = turn.request.as_ref()?.last.time;
            return Some((at.time - sent.max(turn.previous_end.unwrap_or(sent))).at_least_zero());
        };
        // TLS hands on no part of a record until all of it has come, so TCP may know of later bytes.
        let last_data =
            self.last_server_data.filter(|last| last.frame < at.frame && !self.is_answer_in_flight);
        let latest = last_data.map_or(answer.last.time, |last| last.time.max(answer.last.time));
        Some((at.time - self.silent_since(at).unwrap_or(latest)).at_least_zero())
    }

    /// The FIN or reset of the server, or a forged reset, whichever ended the request.
    fn server_departure(&self, request: Option<&Extent>) -> Option<(Moment, Cause)> {
        let reset = self.reset.filter(|reset| reset.from != self.client || reset.forgery.is_some());
        if let Some(fin) = self.server_fin {
            let crossed_request = request.is_some_and(|request| fin.ack <= request.bytes.start);
            match reset {
                None => return Some((fin.at, Cause::Closed)),
                Some(reset) if fin.at.frame < reset.at.frame && !crossed_request => {
                    return Some((fin.at, Cause::Closed));
                }
                // A reset that follows the server's own FIN only confirms it, whoever sent the reset.
                Some(reset) if fin.at.frame < reset.at.frame => return Some((reset.at, Cause::Reset)),
                Some(_) => {}
            }
        }
        let reset = reset?;
        Some((reset.at, self.cause_of(reset)))
    }

    pub(super) fn cause_of(&self, reset: Reset) -> Cause {
        match reset.forgery {
            Some(evidence) => Cause::ForgedReset { as_client: reset.from == self.client, evidence },
            None => Cause::Reset,
        }
    }

    /// How near to a request the server's close must be for the two to have raced.
    pub(super) fn race_window(&self) -> TimeDelta {
        self.rtt + RACE_WINDOW
    }

    fn is_timeout(&self, waited: TimeDelta) -> bool {
        waited >= LEAST_TIMEOUT.max(self.rtt * LEAST_TIMEOUT_RTTS)
    }

    /// Whether the server had `request`, and sent nothing in the time that the client `waited`, which was a long one.
    pub(crate) fn has_delivered_in_vain(&self, request: &Extent, waited: TimeDelta) -> bool {
        let has_all_answers = !self.may_lack_answer && !self.is_answer_lost;
        self.acked_by_server >= Some(request.bytes.end) && has_all_answers && self.is_timeout(waited)
    }

    /// The interruption of a request that is `open`. `None` if the capture does not show what became of it.
    pub(crate) fn interruption_of(&self, turn: &Turn, open: &OpenRequest) -> Option<Interruption> {
        let (at, cause) = self.first_end(turn, open)?;
        if self.may_lack_answer && !matches!(cause, Cause::Aborted { .. } | Cause::Alert) {
            return None;
        }
        let answer = turn.response.as_ref().filter(|answer| answer.first.frame <= at.frame);
        // Bytes that the capture missed are read late, although the client had them before it left.
        if answer.is_none()
            && let (Some(late), Some(fin)) = (&turn.response, self.client_fin)
            && fin.ack > late.bytes.start
            && at.frame == fin.at.frame
        {
            return None;
        }
        let mut interruption = self.unjudged_interruption(turn, at, cause)?;
        match interruption.cause {
            Cause::Cancelled => interruption.cause = self.why_client_left(turn, open, &interruption),
            Cause::Hung => interruption.cause = self.why_still_open(turn, open, &interruption)?,
            Cause::Reset | Cause::Closed | Cause::ForgedReset { .. } => {
                self.judge_server_departure(turn, open, &mut interruption)?;
            }
            _ => {}
        }
        // A client that has no ACK retransmits. If it did not, it is the capture that lacks the ACK.
        if interruption.cause == Cause::Undelivered
            && !interruption.has_answer_begun
            && !self.is_answer_lost
            && self.last_client_data?.frame <= turn.request.as_ref()?.last.frame
        {
            return None;
        }
        Some(interruption)
    }

    /// The end of `turn` by `cause` at that moment, before its circumstances have been looked at.
    fn unjudged_interruption(&self, turn: &Turn, at: Moment, cause: Cause) -> Option<Interruption> {
        let has_answer_begun = turn.response.as_ref().is_some_and(|answer| answer.first.frame <= at.frame);
        Some(Interruption {
            cause,
            at,
            waited: self.silence_until(at, turn)?,
            has_answer_begun,
            idle: (turn.previous_end.is_some() && !has_answer_begun).then_some(self.idle_before_request),
            stale: None,
            is_secondary: false,
            is_proxied: self.is_proxied,
        })
    }

    /// When the client of a request that nothing has ended last heard from the server, or else sent that request.
    /// `None` if the silence is to be expected, or the capture may have missed the answer.
    pub(crate) fn start_of_open_wait(&self, turn: &Turn, open: &OpenRequest) -> Option<Timestamp> {
        let (at, Cause::Hung) = self.first_end(turn, open)? else { return None };
        let so_far = self.unjudged_interruption(turn, at, Cause::Hung)?;
        let is_awaited = !self.may_lack_answer && !self.is_wait_expected(turn, open, &so_far);
        is_awaited.then_some(at.time - so_far.waited)
    }

    /// The interruption of a request whose whole answer passed the capture point, if the client had given up by then.
    pub(crate) fn late_answer(&self, turn: &Turn) -> Option<Interruption> {
        let close = self.client_close()?;
        let answer = turn.response.as_ref()?;
        let left_before_end = close.frame < answer.last.frame;
        // Bytes behind a hole are read once the connection is over, although the client never got them.
        let left_with_hole = self.client_fin.is_some_and(|fin| fin.ack < answer.bytes.end)
            && self.is_answer_in_flight
            && close.frame > answer.last.frame;
        if turn.request.is_none() || !(left_before_end || left_with_hole) {
            return None;
        }
        let answer_end = if turn.is_open_ended { AnswerEnd::Mark } else { AnswerEnd::Length };
        let interruption =
            self.interruption_of(turn, &OpenRequest { answer_end, ..OpenRequest::default() })?;
        matches!(interruption.cause, Cause::GaveUp | Cause::Undelivered).then_some(interruption)
    }

    /// The first event that ended the request. [`Cause::Cancelled`] and [`Cause::Hung`] have yet to be judged.
    fn first_end(&self, turn: &Turn, open: &OpenRequest) -> Option<(Moment, Cause)> {
        let stop = open.stop.clone().map(|stop| (stop.at, stop.cause));
        let client = self.client_departure(turn).map(|at| (at, Cause::Cancelled));
        let server = self.server_departure(turn.request.as_ref());
        let server_fin = self.server_fin.map(|fin| (fin.at, Cause::Closed));
        match [stop, client, server_fin, server.clone()].into_iter().flatten().min_by_key(|(at, _)| at.frame)
        {
            // The server began to close first. What the client did next is a reply, and a reset may yet have followed.
            Some((at, Cause::Closed)) => server.or(Some((at, Cause::Closed))),
            Some(first) => Some(first),
            None => self.watched_until.map(|at| (at, Cause::Hung)),
        }
    }

    /// Whether TCP failed to deliver the request, or the part of the answer that had been sent.
    fn is_undelivered(&self, turn: &Turn, interruption: &Interruption) -> bool {
        if interruption.has_answer_begun {
            return self.is_answer_in_flight && self.silent_since(interruption.at).is_none();
        }
        self.is_answer_lost
            || turn.request.as_ref().is_some_and(|request| self.acked_by_server < Some(request.bytes.end))
    }

    /// Whether the silence was the client's own doing, or was what it had asked for.
    fn is_wait_expected(&self, turn: &Turn, open: &OpenRequest, interruption: &Interruption) -> bool {
        let has_paused_before = turn.pause_frames.is_some_and(|[_, resumed]| resumed < interruption.at.frame);
        let is_paced = has_paused_before && interruption.waited < (turn.paused * 2).min(HUNG_AFTER);
        let may_be_stream = interruption.has_answer_begun
            && (open.answer_end != AnswerEnd::Length || turn.may_be_stream || is_paced);
        let is_client_behind = self.is_client_window_closed
            || open.may_be_held_back
            || (open.is_partial && !self.is_server_window_closed);
        may_be_stream || is_client_behind || turn.allows_wait(interruption.waited)
    }

    fn why_client_left(&self, turn: &Turn, open: &OpenRequest, interruption: &Interruption) -> Cause {
        // What is in flight on a connection that goes on may belong to other requests.
        let is_among_others =
            open.stop.is_some() && interruption.has_answer_begun && self.is_answer_in_flight;
        if !self.is_timeout(interruption.waited) || is_among_others {
            Cause::Cancelled
        } else if self.is_undelivered(turn, interruption) && !self.is_client_window_closed {
            Cause::Undelivered
        } else if self.is_wait_expected(turn, open, interruption) {
            Cause::Cancelled
        } else {
            Cause::GaveUp
        }
    }

    fn why_still_open(&self, turn: &Turn, open: &OpenRequest, interruption: &Interruption) -> Option<Cause> {
        if interruption.waited < HUNG_AFTER {
            return None;
        }
        if self.is_undelivered(turn, interruption) {
            return (!interruption.has_answer_begun).then_some(Cause::Undelivered);
        }
        (!self.is_wait_expected(turn, open, interruption)).then_some(Cause::Hung)
    }

    /// Adds what the circumstances say of the server's FIN or of a reset. `None` if the answer may have been whole.
    fn judge_server_departure(
        &self,
        turn: &Turn,
        open: &OpenRequest,
        interruption: &mut Interruption,
    ) -> Option<()> {
        if interruption.has_answer_begun {
            // Some servers end such an answer with a reset in place of a FIN, but they do so at once.
            let is_forged = matches!(interruption.cause, Cause::ForgedReset { .. });
            let is_late_reset = interruption.cause == Cause::Reset && self.is_timeout(interruption.waited);
            let was_cut = self.was_server_sending || is_forged || is_late_reset;
            let may_be_whole = open.answer_end == AnswerEnd::Close && !was_cut;
            return if may_be_whole { None } else { Some(()) };
        }
        if self.has_sent_unseen {
            return None;
        }
        let request = turn.request.as_ref()?;
        if open.is_partial && !self.is_server_window_closed && self.is_timeout(interruption.waited) {
            let is_delivered = !self.is_undelivered(turn, interruption);
            interruption.cause = if is_delivered { Cause::Cancelled } else { Cause::Undelivered };
            return Some(());
        }
        if interruption.cause == Cause::Closed {
            interruption.is_secondary = open.is_behind_another;
            let was_pipelined = turn.previous_end > Some(request.last.time);
            if open.may_be_declined && was_pipelined && !self.is_timeout(interruption.waited) {
                interruption.cause = Cause::Declined;
                return Some(());
            }
        }
        if interruption.idle >= Some(LEAST_KEEP_ALIVE) {
            interruption.stale = self.staleness(request, interruption);
        }
        Some(())
    }

    /// Whether the server's departure was its idle timeout at work, and no reaction to the request.
    fn staleness(&self, request: &Extent, interruption: &Interruption) -> Option<StaleConnection> {
        let window = self.race_window();
        if let Some(fin) = self.server_fin
            && fin.ack <= request.bytes.start
        {
            let before = request.due - fin.at.time;
            return Some(if before > window {
                StaleConnection::ClosedBefore(before)
            } else {
                StaleConnection::Race
            });
        }
        self.race_with_reset(interruption)
    }

    /// Whether a reset with no FIN before it came from a server that was dropping an idle connection.
    pub(super) fn race_with_reset(&self, interruption: &Interruption) -> Option<StaleConnection> {
        if interruption.cause != Cause::Reset || interruption.waited > self.race_window() {
            return None;
        }
        // Closing a socket that has unread data sends a reset (RFC 2525 section 2.17).
        let was_socket_closing = self.reset?.ack.is_some();
        let is_forgotten = !was_socket_closing && interruption.idle? >= LEAST_IDLE_TO_FORGET;
        Some(if is_forgotten { StaleConnection::Forgotten } else { StaleConnection::Race })
    }
}
