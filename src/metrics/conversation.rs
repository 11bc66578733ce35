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

use crate::base::units::{FrameNo, Moment, NOTICEABLE_DELAY, TimeDelta, Timestamp};
use crate::decode::tcp::Flags;
use crate::flow::{Pair, Side};
use crate::proto::Reading;
use crate::tcp::{Arrival, Connection, SegmentVerdict};

/// Writes that are further apart than this are separate messages. A program takes less between two calls.
const MESSAGE_GAP: TimeDelta = TimeDelta::millis(10);
/// TLS alerts and HTTP/2's acknowledgments, pings and window updates fit in a segment of this size.
const LARGEST_CONTROL_SEGMENT: u32 = 46;
/// A message of this size or less only acknowledges another. It has no room for a request or a greeting.
const LARGEST_RECEIPT: u64 = 8;
/// A goodbye or a last receipt, which expect no answer, fit in this size outside TLS.
const LARGEST_GOODBYE: u64 = 16;
/// A push, or the session tickets and settings that a TLS server sends before it has an answer, fit in this size.
const LARGEST_NOTICE: u64 = 1400;
/// A heartbeat, or the last words of a server that closes an idle TLS connection, fit in this size.
const LARGEST_HOUSEKEEPING: u64 = 100;
/// No protocol sends its heartbeats more often than this.
const SHORTEST_HEARTBEAT_INTERVAL: TimeDelta = TimeDelta::secs(1);
/// Opening a session may take this many messages that nobody asked for, as ssh's does.
const UNASKED_IN_OPENING: u32 = 2;
/// In request and answer, there are at least this many answers to each message that nobody asked for.
const ANSWERS_PER_UNASKED: u32 = 3;
/// This many prompt answers show that a flow began as request and answer, whatever it turns into.
const PROMPT_ANSWERS_IN_OPENING: u32 = 3;
/// A side answers "nearly always" promptly if it does so this often for each time that it does not.
const PROMPT_ANSWERS_PER_SLOW: usize = 4;
/// Bounds memory. Past this many slow turns, a new one can only take the place of a quicker one.
const MAX_SLOW_TURNS: usize = 1024;

/// A long wait between the client's data and the server's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SlowTurn {
    /// The last segment of the request.
    pub asked: Moment,
    /// The first segment of the answer.
    pub answered_in: FrameNo,
    /// When the last segment of the answer passed.
    pub ended: Timestamp,
    /// The wait, less the network's share of it.
    pub server_time: TimeDelta,
    /// The request and the answer were inside TLS.
    pub is_encrypted: bool,
    /// The offset of the answer's first byte.
    answer_start: i64,
    /// Up to this turn, the flow had been nothing but requests and prompt answers.
    follows_orderly_opening: bool,
}

/// The latest message of one side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message {
    /// Its latest segment.
    pub last: Moment,
    bytes: u64,
    /// The offset after it.
    pub end: i64,
    /// How much of the other side's stream it acknowledged.
    ack: i64,
    /// Its latest segment had PSH, and so ended a write.
    has_ended_write: bool,
}

/// A segment with data, and all that is known of its connection.
#[derive(Clone, Copy)]
pub(crate) struct DataSegment<'a> {
    pub arrival: &'a Arrival<'a>,
    pub verdict: &'a SegmentVerdict,
    pub connection: &'a Connection,
    pub reading: Reading,
    /// The side that sends the requests.
    pub client: Side,
}

impl DataSegment<'_> {
    fn is_encrypted(&self) -> bool {
        matches!(self.reading, Reading::Ciphertext { .. })
    }
}

/// Follows who speaks when on one connection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conversation {
    latest: Pair<Option<Message>>,
    /// The server has spoken without being asked, and the client has since done no more than reply at once.
    is_led_by_server: bool,
    /// The client's latest reply came as soon as it had the server's message.
    has_replied_at_once: bool,
    /// The client's latest message came long after one of its own that had no answer.
    has_skipped_answer: bool,
    /// What a TLS server sends before its first answer has been allowed for.
    has_had_preamble: bool,
    /// The server's latest message is the answer of the last of `slow_turns`.
    is_in_slow_answer: bool,
    /// The client's latest message, if it is too large for a goodbye, has no answer, and was not retransmitted.
    last_request: Option<Message>,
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
        let earlier_bytes = self.place(segment, ack);
        let bytes = earlier_bytes + u64::from(tcp.payload_len);
        self.latest[from] = Some(Message { last: at, bytes, end, ack, has_ended_write: tcp.has(Flags::PSH) });
        self.follow_last_request(segment, bytes);
        if from != segment.client
            && self.is_in_slow_answer
            && let Some(turn) = self.slow_turns.last_mut()
        {
            turn.ended = at.time;
        }
    }

    /// Keeps `last_request` up to date with a segment, whose message has `bytes` so far.
    fn follow_last_request(&mut self, segment: DataSegment, bytes: u64) {
        let from = segment.arrival.from;
        if from != segment.client {
            // What a TLS server sends first may be only session tickets.
            if segment.reading != (Reading::Ciphertext { is_first_turn: true }) {
                self.last_request = None;
            }
        } else if !segment.is_encrypted() {
            self.last_request = if bytes > LARGEST_GOODBYE { self.latest[from] } else { None };
        } else if bytes > LARGEST_CONTROL_SEGMENT.into() {
            self.last_request = if bytes > LARGEST_HOUSEKEEPING { self.latest[from] } else { None };
        }
    }

    /// Whether a segment only keeps a TLS connection going. Such a segment is small, and follows other data at once.
    fn is_tls_control(&self, segment: DataSegment) -> bool {
        let &Arrival { from, tcp, at, .. } = segment.arrival;
        if !segment.is_encrypted() || tcp.payload_len > LARGEST_CONTROL_SEGMENT {
            return false;
        }
        let Some(peer) = self.latest[!from] else { return true };
        if let Some(own) = self.latest[from]
            && own.ack >= peer.end
        {
            return from != segment.client || at.time - own.last.time < NOTICEABLE_DELAY;
        }
        let answers_small_request = from != segment.client && peer.bytes <= LARGEST_CONTROL_SEGMENT.into();
        let leg = segment.connection.path().min_leg(from).unwrap_or_default();
        !answers_small_request && at.time - peer.last.time - leg < NOTICEABLE_DELAY
    }

    /// Decides what new data is: a reply, more of its sender's message, or a message that nobody asked for. Gives
    /// the bytes that its message had before it.
    fn place(&mut self, segment: DataSegment, ack: i64) -> u64 {
        let from = segment.arrival.from;
        let own = self.latest[from];
        let unanswered = self.latest[!from].filter(|peer| own.is_none_or(|own| own.ack < peer.end));
        match (own, unanswered) {
            (_, Some(peer)) if ack >= peer.end => self.on_reply(segment, peer),
            (None, None) => self.on_first_data(segment),
            // It crossed the other side's data, or answers one of several pipelined requests.
            (None, Some(_)) => {}
            (Some(own), Some(_)) if ack > own.ack => {}
            (Some(own), _) => {
                let pause = idle_time(segment, own);
                if !own.has_ended_write || pause < MESSAGE_GAP {
                    return own.bytes;
                }
                self.on_unasked(segment, own, pause);
            }
        }
        0
    }

    /// In some protocols the server speaks first. Its greeting is then the answer to the handshake.
    fn on_first_data(&mut self, segment: DataSegment) {
        if segment.arrival.from == segment.client {
            return;
        }
        // The client's earlier data was read by a parser, as the request that opens a tunnel is.
        if segment.connection.sender(segment.client).unique_bytes() > 0 {
            return;
        }
        let is_greeting = u64::from(segment.arrival.tcp.payload_len) > LARGEST_RECEIPT;
        match segment.connection.handshake().completed() {
            Some(opened) if is_greeting => self.on_answer(segment, opened),
            _ => self.is_led_by_server = true,
        }
    }

    /// Handles data that acknowledges all of `peer`, the other side's latest message.
    fn on_reply(&mut self, segment: DataSegment, peer: Message) {
        let &Arrival { from, tcp, at, .. } = segment.arrival;
        let wait = at.time - peer.last.time;
        if from == segment.client {
            self.has_skipped_answer = false;
            let leg = segment.connection.path().min_leg(from).unwrap_or_default();
            self.has_replied_at_once = wait - leg < NOTICEABLE_DELAY;
            self.is_led_by_server &= self.has_replied_at_once;
            return;
        }
        self.is_in_slow_answer = false;
        // When both sides send heartbeats by their own timers, each seems to answer the other's.
        let is_heartbeat = wait >= SHORTEST_HEARTBEAT_INTERVAL
            && peer.bytes <= LARGEST_HOUSEKEEPING
            && peer.bytes == u64::from(tcp.payload_len);
        // A receipt follows at once what it confirms, so a message that does has more room to be one.
        let largest_receipt = if self.has_replied_at_once { LARGEST_GOODBYE } else { LARGEST_RECEIPT };
        let follows_receipt =
            wait >= NOTICEABLE_DELAY && peer.bytes <= largest_receipt && self.latest[from].is_some();
        if is_heartbeat || follows_receipt {
            self.unasked = self.unasked.saturating_add(1);
            self.is_led_by_server = true;
        } else if !self.is_led_by_server {
            self.on_answer(segment, peer.last);
        }
    }

    /// Handles the first segment of the server's answer to the request that ended at `asked`.
    fn on_answer(&mut self, segment: DataSegment, asked: Moment) {
        let DataSegment { arrival, verdict, connection, .. } = segment;
        let at = arrival.at;
        self.answers = self.answers.saturating_add(1);
        let Some(network) = connection.network_share_of_wait(arrival.from, asked.time, at.time) else {
            return;
        };
        let server_time = at.time - asked.time - network;
        if server_time < NOTICEABLE_DELAY {
            self.prompt_answers = self.prompt_answers.saturating_add(1);
            return;
        }
        if verdict.flags.follows_loss() {
            return;
        }
        let follows_orderly_opening = self.prompt_answers >= PROMPT_ANSWERS_IN_OPENING
            && self.unasked <= UNASKED_IN_OPENING
            && !self.has_skipped_answer;
        self.keep(SlowTurn {
            asked,
            answered_in: at.frame,
            ended: at.time,
            server_time,
            is_encrypted: segment.is_encrypted(),
            answer_start: verdict.start,
            follows_orderly_opening,
        });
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

    /// Handles a message that follows `previous`, its sender's own, after `pause`.
    fn on_unasked(&mut self, segment: DataSegment, previous: Message, pause: TimeDelta) {
        let is_first_tls_turn = segment.reading == Reading::Ciphertext { is_first_turn: true };
        // A pause after much data is one inside a transfer.
        if previous.bytes > LARGEST_NOTICE {
            return;
        }
        if segment.arrival.from == segment.client {
            self.is_led_by_server = false;
            self.has_replied_at_once = false;
            self.has_skipped_answer = pause >= NOTICEABLE_DELAY;
            self.unasked = self.unasked.saturating_add((!is_first_tls_turn).into());
            return;
        }
        if pause < NOTICEABLE_DELAY {
            return;
        }
        if is_first_tls_turn
            && !self.has_had_preamble
            && !self.is_in_slow_answer
            && let Some(request) = self.latest[segment.client]
        {
            self.has_had_preamble = true;
            return self.on_answer(segment, request.last);
        }
        self.unasked = self.unasked.saturating_add(1);
        self.is_led_by_server = true;
        if std::mem::take(&mut self.is_in_slow_answer) {
            // If the server goes on sending at about the same pace, its first message was a push as well.
            self.slow_turns.pop_if(|turn| pause * 4 >= turn.server_time);
        }
    }

    /// Whether nearly all of the server's answers came promptly. A client's next request seldom does so often.
    pub(crate) fn is_mostly_prompt(&self) -> bool {
        self.prompt_answers as usize >= self.slow_turns.len() * PROMPT_ANSWERS_PER_SLOW
    }

    /// The client's last request, if the server had answered before and neither side ever sent without being asked.
    pub(crate) fn last_orderly_request(&self) -> Option<Message> {
        let is_orderly = self.answers > 0 && self.unasked <= u32::from(self.has_skipped_answer);
        if is_orderly && !self.is_led_by_server { self.last_request } else { None }
    }

    /// The slow turns that were answers to requests, once the connection has ended.
    pub(crate) fn slow_answers(
        &self,
        connection: &Connection,
        client: Side,
    ) -> impl Iterator<Item = &SlowTurn> {
        let is_orderly = self.unasked <= UNASKED_IN_OPENING.max(self.answers / ANSWERS_PER_UNASKED);
        let has_client_spoken = self.latest[client].is_some();
        let server_fin = connection.sender(!client).fin();
        let is_goodbye = move |turn: &SlowTurn| {
            turn.is_encrypted
                && server_fin.is_some_and(|fin| fin - turn.answer_start <= LARGEST_HOUSEKEEPING as i64)
        };
        self.slow_turns.iter().filter(move |turn| {
            has_client_spoken && (is_orderly || turn.follows_orderly_opening) && !is_goodbye(turn)
        })
    }
}

/// How long the sender of `segment` had been free to send since `previous`. A wait for an ACK is not its own choice.
fn idle_time(segment: DataSegment, previous: Message) -> TimeDelta {
    let &Arrival { from, at, .. } = segment.arrival;
    let since_previous = at.time - previous.last.time;
    let Some(ack) = segment.connection.sender(from).last_new_ack() else { return since_previous };
    let leg = segment.connection.path().response_leg(from, at.time).unwrap_or_default();
    let since_ack_arrived = at.time - (ack.time + leg);
    if since_ack_arrived.abs() < MESSAGE_GAP { TimeDelta::ZERO } else { since_previous }
}
