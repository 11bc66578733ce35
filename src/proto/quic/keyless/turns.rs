//! Finds requests and answers by the sizes and times of encrypted packets.
//!
//! A packet is taken for data if it is clearly larger than its sender's ACKs. Requests that overlap make fewer turns
//! than there were, and a stack that pads all its packets makes more.

use crate::base::units::{Moment, TimeDelta};
use crate::flow::meters::TurnTimes;
use crate::flow::{Pair, Side};
use crate::proto::quic::path::could_be_answer;
use crate::proto::transport::{TransportFigures, UnreadTurn};

/// An ACK grows by less than this from one packet to the next, even with new limits of flow control beside it.
const ACK_GROWTH: usize = 32;
/// Where no ACK is due, frames of this size are more than a PING and an old ACK.
const LEAST_UNPROMPTED_DATA: usize = 20;
/// An ACK is held back for at most 25 ms by default (RFC 9000 section 18.2), and its host may be a little late.
const LONGEST_ACK_DELAY: TimeDelta = TimeDelta::millis(40);
/// The legs are measured by the handshake, and so include up to this much of its cryptography.
const HANDSHAKE_WORK: TimeDelta = TimeDelta::millis(10);
/// A first packet above the sizes that every path carries, and up to Ethernet's, is likely a test of the path's MTU.
const PROBE_SIZES: std::ops::RangeInclusive<usize> = 1200..=1472;
/// After its handshake a server sends session tickets, settings and new ids, which take less than this.
const LARGEST_GREETING: u64 = 2000;
/// A server's goodbye is shorter than this, with its reason.
const LARGEST_GOODBYE: usize = 100;
/// The waits that are kept for findings are the longest ones, and at least this long.
const SLOW_TURN: TimeDelta = TimeDelta::millis(100);
const MAX_SLOW_TURNS: usize = 64;

/// What one side has sent lately.
#[derive(Clone, Copy, Default)]
struct Sizes {
    /// The frames of its last packet that was no data.
    ack_len: usize,
    largest: usize,
    last_data: Option<Moment>,
}

/// The server's latest answer, which may still grow.
#[derive(Clone, Copy)]
struct Answer {
    turn: UnreadTurn,
    /// The server acknowledged the request before it answered, so the wait was not the path's.
    was_acknowledged: bool,
}

/// Follows whose turn it is in one connection.
#[derive(Clone, Default)]
pub(super) struct TurnFinder {
    sizes: Pair<Sizes>,
    /// The side that sent the last data.
    speaker: Option<Side>,
    /// The server has sent a packet since the client's last data.
    has_server_acked: bool,
    answer: Option<Answer>,
    answers: u64,
    times: TurnTimes,
    slow_turns: Vec<UnreadTurn>,
}

impl TurnFinder {
    /// Takes a packet with `len` bytes of frames, and says whether it begins a turn. `leg` is the leg to its sender.
    pub(super) fn on_packet(
        &mut self,
        from: Side,
        is_client: bool,
        len: usize,
        at: Moment,
        leg: Option<TimeDelta>,
    ) -> bool {
        if !self.is_data(from, len, at, leg) {
            self.has_server_acked |= !is_client;
            return false;
        }
        let own_previous = self.sizes[from].last_data.replace(at);
        let was_other_speaking = self.speaker.replace(from) == Some(!from);
        let other_last = self.sizes[!from].last_data;
        let answered = other_last.filter(|other| {
            was_other_speaking && could_be_answer(at.time - other.time + HANDSHAKE_WORK, leg)
        });
        if is_client {
            self.has_server_acked = false;
            let Some(answer_end) = answered else { return false };
            self.end_answer(!from);
            self.times.record(from, Some(at.time - answer_end.time));
            return true;
        }
        let follows_pause = own_previous.is_some_and(|previous| {
            at.time - previous.time > leg.unwrap_or_default() * 2 + LONGEST_ACK_DELAY
        });
        let asked = answered.or_else(|| self.take_greeting(follows_pause && len > LARGEST_GOODBYE));
        if let Some(asked) = asked {
            self.end_answer(from);
            let turn = UnreadTurn { asked, answered: at, answer_bytes: 0 };
            self.answer = Some(Answer { turn, was_acknowledged: self.has_server_acked });
        }
        self.has_server_acked = true;
        if let Some(answer) = &mut self.answer {
            answer.turn.answer_bytes += len as u64;
        }
        asked.is_some()
    }

    fn is_data(&mut self, from: Side, len: usize, at: Moment, leg: Option<TimeDelta>) -> bool {
        let (own, other) = self.sizes.split(from);
        let is_probe = len > own.largest && PROBE_SIZES.contains(&len);
        own.largest = own.largest.max(len);
        let ack_deadline = leg.unwrap_or_default() * 2 + LONGEST_ACK_DELAY;
        let may_be_ack = other.last_data.is_some_and(|data| at.time - data.time <= ack_deadline);
        let least_data = if may_be_ack { own.ack_len + ACK_GROWTH } else { LEAST_UNPROMPTED_DATA };
        if len < least_data {
            own.ack_len = len;
        }
        len >= least_data && !is_probe
    }

    /// Takes the first answer back if it was only the server's greeting, and gives the request that is still open.
    fn take_greeting(&mut self, has_more_after_pause: bool) -> Option<Moment> {
        let is_first = self.answers == 0 && has_more_after_pause;
        let greeting =
            self.answer.take_if(|answer| is_first && answer.turn.answer_bytes <= LARGEST_GREETING)?;
        // Only one greeting is taken back, or a server that sends news now and then would seem never to answer.
        self.answers = 1;
        Some(greeting.turn.asked)
    }

    fn end_answer(&mut self, server: Side) {
        let Some(Answer { turn, was_acknowledged }) = self.answer.take() else { return };
        self.answers += 1;
        let wait = turn.answered.time - turn.asked.time;
        self.times.record(server, Some(wait));
        if was_acknowledged && wait >= SLOW_TURN && self.slow_turns.len() < MAX_SLOW_TURNS {
            self.slow_turns.push(turn);
        }
    }

    /// Adds the turns to the figures of the flow.
    pub(super) fn finish(mut self, client: Side, figures: &mut TransportFigures) {
        self.end_answer(!client);
        figures.turns.merge(&self.times);
        let room = MAX_SLOW_TURNS.saturating_sub(figures.slow_turns.len());
        figures.slow_turns.extend(self.slow_turns.into_iter().take(room));
    }
}
