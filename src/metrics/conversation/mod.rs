//! Finds the slow answers of a connection whose messages are not read, from which side sends data when.
//!
//! Data that follows the other side's after a long time may be a late answer. It may as well be a push, a heartbeat
//! or a goodbye, so it counts only where the flow shows request and answer:
//!
//! - the client spoke first, and was not merely replying to a push;
//! - the server did not go on to push more;
//! - the two sides seldom send without being asked.
//!
//! A long poll fools this, and so does a subscription that gets just one message.

mod judgement;
mod message;

use serde::{Deserialize, Serialize};

pub(crate) use self::judgement::SlowTurn;
pub(crate) use self::message::DataSegment;
use self::message::{
    LARGEST_CONFIRMATION, LARGEST_GOODBYE, LARGEST_HOUSEKEEPING, LARGEST_NOTICE, LARGEST_RECEIPT,
    MESSAGE_GAP, Message,
};
use crate::base::units::{Moment, NOTICEABLE_DELAY, TimeDelta};
use crate::decode::tcp::Flags;
use crate::flow::Pair;
use crate::tcp::Arrival;

/// No protocol sends its heartbeats more often than this.
const SHORTEST_HEARTBEAT_INTERVAL: TimeDelta = TimeDelta::secs(1);
/// One message may expect no answer, as when it closes a statement. After more in a row, the client is just sending.
const MAX_SKIPPED_ANSWERS: u8 = 1;
/// A pause of this share of a slow answer's wait, or more, shows that the server sends at that pace unasked.
const SAME_PACE_DIVISOR: i64 = 4;
/// Bounds memory. Past this many slow turns, a new one can only take the place of a quicker one.
const MAX_SLOW_TURNS: usize = 1024;

/// Follows who speaks when on one connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conversation {
    latest: Pair<Option<Message>>,
    /// The client's latest message, if it is too large for a goodbye, has no answer, and was not retransmitted.
    last_request: Option<Message>,
    /// The server has spoken without being asked, and the client has since done no more than reply at once.
    is_led_by_server: bool,
    /// The connection's first data was the server's.
    has_server_spoken_first: bool,
    /// Some message of the client's was too large for a confirmation.
    has_sent_request: bool,
    /// How many of the client's messages in a row had no answer, though it left time for one.
    skipped_answers: u8,
    /// What a TLS server sends before its first answer has been allowed for.
    has_had_preamble: bool,
    /// The server's latest message is the answer of the last of `slow_turns`.
    is_in_slow_answer: bool,
    answers: u32,
    prompt_answers: u32,
    /// The messages of either side that followed its own last one, with nothing from the other in between.
    unasked: u32,
    slow_turns: Vec<SlowTurn>,
}

impl Conversation {
    /// Places a segment of data, after its connection has analyzed it.
    pub(crate) fn on_data(&mut self, segment: DataSegment) {
        let &Arrival { from, tcp, at, .. } = segment.arrival;
        let end = segment.verdict.start + i64::from(tcp.payload_len);
        if let Some(own) = &mut self.latest[from]
            && end <= own.end
        {
            // The other side cannot answer until a segment that it lacks has been sent again.
            if !segment.verdict.flags.is_redundant() {
                own.last = at;
                self.last_request = None;
            }
            return;
        }
        if self.is_tls_control(segment) {
            return;
        }

        let ack = segment.verdict.ack.unwrap_or(0);
        let bytes = self.place(segment, ack) + u64::from(tcp.payload_len);
        let message = Message { last: at, bytes, end, ack, has_ended_write: tcp.has(Flags::PSH) };
        self.latest[from] = Some(message);
        self.has_sent_request |= segment.is_from_client() && bytes > LARGEST_CONFIRMATION;
        self.follow_last_request(segment, message);
        if !segment.is_from_client()
            && let Some(turn) = self.open_slow_turn()
        {
            turn.ended = at.time;
            turn.answer_bytes += u64::from(tcp.payload_len);
        }
    }

    /// The slow turn whose answer is the server's latest message.
    fn open_slow_turn(&mut self) -> Option<&mut SlowTurn> {
        if self.is_in_slow_answer { self.slow_turns.last_mut() } else { None }
    }

    /// Keeps `last_request` up to date with a segment and the message that it is part of.
    fn follow_last_request(&mut self, segment: DataSegment, message: Message) {
        if !segment.is_from_client() {
            // What a TLS server sends first may be only session tickets.
            if !segment.is_in_first_tls_turn() || self.is_in_slow_answer {
                self.last_request = None;
            }
        } else if !segment.has_size_of_control(message.bytes) {
            let largest_goodbye = if segment.is_encrypted() { LARGEST_HOUSEKEEPING } else { LARGEST_GOODBYE };
            self.last_request = (message.bytes > largest_goodbye).then_some(message);
        }
    }

    /// Whether a segment only keeps a TLS connection going. Such a segment is small, and follows other data at once.
    fn is_tls_control(&self, segment: DataSegment) -> bool {
        let &Arrival { from, tcp, at, .. } = segment.arrival;
        if !segment.has_size_of_control(tcp.payload_len.into()) {
            return false;
        }
        let Some(peer) = self.latest[!from] else { return true };
        if let Some(own) = self.latest[from]
            && own.ack >= peer.end
        {
            return !segment.is_from_client() || at.time - own.last.time < NOTICEABLE_DELAY;
        }
        let answers_small_request = !segment.is_from_client() && segment.has_size_of_control(peer.bytes);
        !answers_small_request && segment.reaction_time(peer) < NOTICEABLE_DELAY
    }

    /// Decides what new data is: a reply, more of its sender's message, or a message that nobody asked for. Gives
    /// the bytes that its message had before it.
    fn place(&mut self, segment: DataSegment, ack: i64) -> u64 {
        let from = segment.arrival.from;
        let own = self.latest[from];
        let unanswered = self.latest[!from].filter(|peer| own.is_none_or(|own| own.ack < peer.end));
        match (own, unanswered) {
            (_, Some(peer)) if ack >= peer.end && segment.is_from_client() => {
                self.on_client_reply(segment, peer)
            }
            (_, Some(peer)) if ack >= peer.end => self.on_server_reply(segment, peer),
            (None, None) => self.on_first_data(segment),
            // It crossed the other side's data, or answers one of several pipelined requests.
            (None, Some(_)) => {}
            (Some(own), Some(_)) if ack > own.ack => {}
            (Some(own), _) => {
                let pause = segment.idle_time(own);
                if !own.has_ended_write || pause < MESSAGE_GAP {
                    return own.bytes;
                }
                // A pause after much data is one inside a transfer.
                if own.bytes > LARGEST_NOTICE {
                    return 0;
                }
                if segment.is_from_client() {
                    self.on_client_unasked(segment, pause);
                } else {
                    self.on_server_unasked(segment, pause);
                }
            }
        }
        0
    }

    /// In some protocols the server speaks first. Its greeting is then the answer to the handshake.
    fn on_first_data(&mut self, segment: DataSegment) {
        // If the client has sent data, a parser read it, as it does the request that opens a tunnel.
        if segment.connection.sender(segment.client).unique_bytes() > 0 {
            return;
        }
        self.has_server_spoken_first = true;
        let is_greeting = u64::from(segment.arrival.tcp.payload_len) > LARGEST_RECEIPT;
        match segment.connection.handshake().completed() {
            Some(opened) if is_greeting => self.on_answer(segment, opened),
            _ => self.is_led_by_server = true,
        }
    }

    /// Handles the client's data that acknowledges all of `answer`, the server's latest message.
    fn on_client_reply(&mut self, segment: DataSegment, answer: Message) {
        let is_at_once = segment.reaction_time(answer) < NOTICEABLE_DELAY;
        self.skipped_answers = 0;
        self.is_led_by_server &= is_at_once;
        if let Some(turn) = self.open_slow_turn() {
            turn.was_asked_again = is_at_once;
        }
    }

    /// Handles the server's data that acknowledges all of `request`, the client's latest message.
    fn on_server_reply(&mut self, segment: DataSegment, request: Message) {
        let &Arrival { from, tcp, at, .. } = segment.arrival;
        let wait = at.time - request.last.time;
        self.is_in_slow_answer = false;
        // When both sides send heartbeats by their own timers, each seems to answer the other's.
        let is_heartbeat = wait >= SHORTEST_HEARTBEAT_INTERVAL
            && request.bytes <= LARGEST_HOUSEKEEPING
            && request.bytes == u64::from(tcp.payload_len);
        let follows_receipt =
            wait >= NOTICEABLE_DELAY && request.bytes <= LARGEST_RECEIPT && self.latest[from].is_some();
        if is_heartbeat || follows_receipt {
            self.unasked = self.unasked.saturating_add(1);
            self.is_led_by_server = true;
        } else if !self.is_led_by_server && self.skipped_answers <= MAX_SKIPPED_ANSWERS {
            self.on_answer(segment, request.last);
        }
    }

    /// Handles the first segment of the server's answer to the request that ended at `asked`.
    fn on_answer(&mut self, segment: DataSegment, asked: Moment) {
        let DataSegment { arrival, verdict, connection, .. } = segment;
        let &Arrival { from, at, .. } = arrival;
        self.answers = self.answers.saturating_add(1);
        // It answers a later request, which the capture missed.
        if verdict.ack > Some(connection.sender(segment.client).snd_max()) {
            return;
        }
        let measured = connection.network_share_of_wait(from, asked.time, at.time);
        let Some(network) = measured.or_else(|| connection.path().leg_at_most(from)) else { return };
        let server_time = at.time - asked.time - network;
        if server_time < NOTICEABLE_DELAY {
            self.prompt_answers = self.prompt_answers.saturating_add(1);
            if let Some(previous) = self.slow_turns.last_mut()
                && previous.number.saturating_add(1) == self.answers
            {
                previous.was_asked_again = false;
            }
        } else if !verdict.flags.follows_loss() {
            self.keep(SlowTurn {
                asked,
                answered_in: at.frame,
                ended: at.time,
                server_time,
                is_lower_bound: measured.is_none(),
                is_encrypted: segment.is_encrypted(),
                number: self.answers,
                answer_bytes: 0,
                was_asked_again: false,
                follows_orderly_opening: self.has_had_orderly_opening(),
            });
        }
    }

    fn keep(&mut self, turn: SlowTurn) {
        if self.slow_turns.len() == MAX_SLOW_TURNS {
            let is_quicker = |kept: &SlowTurn| kept.server_time < turn.server_time;
            let Some(quicker) = self.slow_turns.iter().position(is_quicker) else { return };
            self.slow_turns.swap_remove(quicker);
        }
        self.slow_turns.push(turn);
        self.is_in_slow_answer = true;
    }

    /// Handles a message of the client's that follows its own last one after `pause`.
    fn on_client_unasked(&mut self, segment: DataSegment, pause: TimeDelta) {
        let left_time_for_answer = pause >= NOTICEABLE_DELAY;
        self.is_led_by_server = false;
        self.skipped_answers = self.skipped_answers.saturating_add(left_time_for_answer.into());
        // A TLS client's first request follows its Finished, which needs no answer.
        if left_time_for_answer || !segment.is_in_first_tls_turn() {
            self.unasked = self.unasked.saturating_add(1);
        }
    }

    /// Handles a message of the server's that follows its own last one after `pause`.
    fn on_server_unasked(&mut self, segment: DataSegment, pause: TimeDelta) {
        if pause < NOTICEABLE_DELAY {
            return;
        }
        let may_follow_preamble = segment.is_in_first_tls_turn()
            && !self.has_had_preamble
            && !self.is_in_slow_answer
            && !self.is_led_by_server;
        if may_follow_preamble && let Some(request) = self.latest[segment.client] {
            self.has_had_preamble = true;
            return self.on_answer(segment, request.last);
        }
        self.unasked = self.unasked.saturating_add(1);
        self.is_led_by_server = true;
        if std::mem::take(&mut self.is_in_slow_answer) {
            // If the server goes on sending at about the same pace, its first message was a push as well.
            self.slow_turns.pop_if(|turn| pause >= turn.server_time / SAME_PACE_DIVISOR);
        }
    }
}
