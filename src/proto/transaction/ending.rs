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
use super::{Extent, Turn};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::tcp::{Connection, Fin, Reset, Teardown};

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

/// The state of a TCP connection that is closing, or whose capture has ended.
#[derive(Clone, Debug)]
pub(crate) struct ConnectionEnd {
    pub(crate) client: Side,
    client_fin: Option<Fin>,
    pub(super) server_fin: Option<Fin>,
    reset: Option<Reset>,
    /// How much of the client's stream the server acknowledged.
    acked_by_server: Option<i64>,
    /// The latest data from each side, including retransmissions that were needed.
    pub(super) last_client_data: Option<Moment>,
    pub(super) last_server_data: Option<Moment>,
    /// How long the connection had been idle before the client's latest message.
    pub(super) idle_before_request: TimeDelta,
    /// The capture lacks one direction, or bytes from the server that the client acknowledged last.
    pub(super) may_lack_answer: bool,
    /// The client has not acknowledged all that the server sent.
    is_answer_in_flight: bool,
    is_client_window_closed: bool,
    is_server_window_closed: bool,
    /// The server's last segment was full, as the last of a message seldom is.
    pub(super) was_server_sending: bool,
    /// The payload length of the client's last data.
    pub(super) last_client_len: u32,
    /// The round trip from the capture point to the server.
    pub(super) server_leg: Option<TimeDelta>,
    rtt: TimeDelta,
    /// Until when the capture watched the connection, with its last frame. `None` while it still does.
    watched_until: Option<Moment>,
}

impl ConnectionEnd {
    /// `client` is the side that sends the requests.
    pub(crate) fn new(
        tcp: &Connection,
        teardown: &Teardown,
        client: Side,
        watched_until: Option<Moment>,
    ) -> ConnectionEnd {
        let requests = tcp.sender(client);
        let answers = tcp.sender(!client);
        // The SYN takes offset 0, so an ACK of 1 covers no data.
        let has_unseen_bytes = answers.acked_data_end() > Some(answers.snd_max().max(1));
        let is_two_way = teardown.has_heard_from(client) && teardown.has_heard_from(!client);
        let last_server_len = teardown.last_len(!client);
        ConnectionEnd {
            client,
            client_fin: teardown.fin(client),
            server_fin: teardown.fin(!client),
            reset: teardown.reset(),
            acked_by_server: requests.snd_una(),
            last_client_data: requests.last_data(),
            last_server_data: answers.last_data(),
            idle_before_request: teardown.idle_before_message(client),
            may_lack_answer: has_unseen_bytes || !is_two_way,
            is_answer_in_flight: answers.unique_bytes() > 0
                && answers.snd_una() < Some(answers.fin().unwrap_or(answers.snd_max())),
            is_client_window_closed: answers.is_window_closed(),
            is_server_window_closed: requests.is_window_closed(),
            was_server_sending: last_server_len > 0
                && answers.mss().is_some_and(|mss| last_server_len.is_multiple_of(mss)),
            last_client_len: teardown.last_len(client),
            server_leg: tcp.path().min_response_leg(!client),
            rtt: tcp.path().rtt().unwrap_or_default(),
            watched_until,
        }
    }

    /// Takes the steps of the capture's clock out of its times.
    pub(super) fn correct_times(&mut self, correct: impl Fn(Timestamp) -> Timestamp) {
        let fins = self.client_fin.iter_mut().chain(&mut self.server_fin).map(|fin| &mut fin.at);
        let others = [&mut self.last_client_data, &mut self.last_server_data, &mut self.watched_until];
        let reset = self.reset.as_mut().map(|reset| &mut reset.at);
        for moment in fins.chain(reset).chain(others.into_iter().flatten()) {
            moment.time = correct(moment.time);
        }
    }

    /// The reset that the server or a middlebox sent, if the client closed neither before it nor while it was on its
    /// way. A client that had got the reset would have sent nothing.
    pub(super) fn unwanted_reset(&self) -> Option<Reset> {
        let reset = self.reset?;
        let is_wanted = reset.from == self.client || reset.is_mutual;
        let is_unwanted = reset.forgery.is_some() || !is_wanted;
        (is_unwanted && self.client_fin.is_none()).then_some(reset)
    }

    /// The client's FIN or its own reset, whichever came first.
    fn client_close(&self) -> Option<Moment> {
        let reset = self.reset.filter(|reset| reset.from == self.client && reset.forgery.is_none());
        earliest(self.client_fin.map(|fin| fin.at), reset.map(|reset| reset.at))
    }

    /// When the client stopped listening. A FIN that data still followed, and drew no reset, closed only its own half.
    fn client_departure(&self, turn: &Turn) -> Option<Moment> {
        let close = self.client_close()?;
        let has_reset = self.reset.is_some_and(|reset| reset.from == self.client);
        let was_answered_later =
            turn.response.as_ref().is_some_and(|answer| answer.first.frame > close.frame);
        let is_half_close = was_answered_later && !has_reset && !self.is_answer_in_flight;
        if is_half_close && !self.is_timeout(close.time - waiting_since(turn)?) { None } else { Some(close) }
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

    /// The interruption of a request that is `open`. `None` if the capture does not show what became of it.
    pub(crate) fn interruption_of(&self, turn: &Turn, open: &OpenRequest) -> Option<Interruption> {
        let (at, cause) = self.first_end(turn, open)?;
        if self.may_lack_answer && open.stop.is_none() {
            return None;
        }
        let answer = turn.response.as_ref().filter(|answer| answer.first.frame <= at.frame);
        let mut progress = waiting_since(turn)?;
        if let Some(answer) = answer {
            progress = answer.last.time;
            // TLS hands on no part of a record until all of it has come.
            if let Some(last) = self.last_server_data
                && open.stop.is_none()
                && !self.is_answer_in_flight
            {
                progress = progress.max(last.time);
            }
        }
        let mut interruption = Interruption {
            cause,
            at,
            waited: (at.time - progress).at_least_zero(),
            has_answer_begun: answer.is_some(),
            idle: (turn.previous_end.is_some() && answer.is_none()).then_some(self.idle_before_request),
            stale: None,
            is_secondary: false,
        };
        match interruption.cause {
            Cause::Cancelled => interruption.cause = self.why_client_left(turn, open, &interruption),
            Cause::Hung => interruption.cause = self.why_still_open(turn, open, &interruption)?,
            Cause::Reset | Cause::Closed | Cause::ForgedReset { .. } => {
                self.judge_server_departure(turn, open, &mut interruption)?;
            }
            _ => {}
        }
        Some(interruption)
    }

    /// The interruption of a request whose whole answer passed the capture point, if the client had given up by then.
    pub(crate) fn late_answer(&self, turn: &Turn) -> Option<Interruption> {
        let close = self.client_close()?;
        let answer = turn.response.as_ref()?;
        let left_before_answer = close.frame < answer.first.frame;
        // Bytes behind a hole are read once the connection is over, although the client never got them.
        let left_with_hole = self.client_fin.is_some_and(|fin| fin.ack < answer.bytes.end)
            && self.is_answer_in_flight
            && close.frame > answer.last.frame;
        if turn.request.is_none() || !(left_before_answer || left_with_hole) {
            return None;
        }
        let interruption = self.interruption_of(turn, &OpenRequest::default())?;
        matches!(interruption.cause, Cause::GaveUp | Cause::Undelivered).then_some(interruption)
    }

    /// The first event that ended the request. [`Cause::Cancelled`] and [`Cause::Hung`] have yet to be judged.
    fn first_end(&self, turn: &Turn, open: &OpenRequest) -> Option<(Moment, Cause)> {
        let stop = open.stop.clone().map(|stop| (stop.at, stop.cause));
        let mut client = self.client_departure(turn).map(|at| (at, Cause::Cancelled));
        let server = self.server_departure(turn.request.as_ref());
        // A client answers the FIN that crossed its request with its own, perhaps before the server's reset comes.
        if let (Some((left, _)), Some(fin)) = (&client, self.server_fin)
            && fin.at.frame < left.frame
        {
            client = None;
        }
        let first = [stop, client, server].into_iter().flatten().min_by_key(|(at, _)| at.frame);
        first.or(self.watched_until.map(|at| (at, Cause::Hung)))
    }

    /// Whether TCP failed to deliver the request, or the part of the answer that had been sent.
    fn is_undelivered(&self, turn: &Turn, interruption: &Interruption) -> bool {
        if interruption.has_answer_begun {
            return self.is_answer_in_flight;
        }
        turn.request.as_ref().is_some_and(|request| self.acked_by_server < Some(request.bytes.end))
    }

    /// Whether the silence was the client's own doing, or was what it had asked for.
    fn is_wait_expected(&self, turn: &Turn, open: &OpenRequest, interruption: &Interruption) -> bool {
        let may_be_stream = interruption.has_answer_begun && open.answer_end != AnswerEnd::Length;
        let is_client_behind =
            self.is_client_window_closed || (open.is_partial && !self.is_server_window_closed);
        may_be_stream || is_client_behind || turn.allows_wait(interruption.waited)
    }

    fn why_client_left(&self, turn: &Turn, open: &OpenRequest, interruption: &Interruption) -> Cause {
        if !self.is_timeout(interruption.waited) {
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
            // Without a retransmission, it is the capture that lost track of the connection.
            let was_retransmitted = self.last_client_data?.frame > turn.request.as_ref()?.last.frame;
            return (was_retransmitted && !interruption.has_answer_begun).then_some(Cause::Undelivered);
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
            // Some servers end such an answer with a reset in place of a FIN.
            let may_be_whole = open.answer_end == AnswerEnd::Close && !self.was_server_sending;
            return if may_be_whole { None } else { Some(()) };
        }
        let request = turn.request.as_ref()?;
        if open.is_partial && !self.is_server_window_closed && self.is_timeout(interruption.waited) {
            let is_delivered = !self.is_undelivered(turn, interruption);
            interruption.cause = if is_delivered { Cause::Cancelled } else { Cause::Undelivered };
            return Some(());
        }
        if interruption.cause == Cause::Closed {
            interruption.is_secondary = open.is_behind_another;
            // A server may close after any response, and leave the requests behind it (RFC 9112 section 9.3.2).
            if turn.previous_end > Some(request.last.time) && !self.is_timeout(interruption.waited) {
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
        // Closing a socket that has unread data sends a reset (RFC 2525 section 2.17).
        (interruption.cause == Cause::Reset && interruption.waited <= window).then_some(StaleConnection::Race)
    }
}

fn earliest(first: Option<Moment>, second: Option<Moment>) -> Option<Moment> {
    first.into_iter().chain(second).min_by_key(|at| at.frame)
}

/// When the client began to wait for the turn's answer: with its request, or after the answer before it.
fn waiting_since(turn: &Turn) -> Option<Timestamp> {
    let Some(request) = &turn.request else { return turn.response.as_ref().map(|answer| answer.due) };
    Some(request.last.time.max(turn.previous_end.unwrap_or(request.last.time)))
}
