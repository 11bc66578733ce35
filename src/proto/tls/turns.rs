//! Guesses requests and responses from the sizes and times of encrypted records.
//!
//! A turn is the client's records and then the server's. Multiplexed requests fool this, and so do messages that a
//! server sends unasked.

use super::handshake::Handshake;
use crate::base::units::{NOTICEABLE_DELAY, TimeDelta};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::parser::Unfinished;
use crate::proto::{Extent, Reading, Turn};
use crate::tcp::Connection;

/// The most turns that are measured on one connection. One more is started, and marks that the cap was reached.
const MAX_TURNS: usize = 256;
/// Alerts and HTTP/2's acknowledgments, pings and window updates fit in a record of this size; a request does not.
const LARGEST_CONTROL_RECORD: u16 = 41;
/// An HTTP/2 ping, the largest of those, takes this many bytes with its record's header in TLS 1.3, and in TLS 1.2.
const LARGEST_CONTROL_IN_TLS13: u8 = 39;
const LARGEST_CONTROL_IN_TLS12: u8 = 46;
/// A server's HTTP/2 settings fit in a record of this size, and a client's headers seldom in one of the next.
const LARGEST_SETTINGS_RECORD: u16 = 80;
const SMALLEST_HEADERS_RECORD: u16 = 55;
/// Session tickets and HTTP/2 settings, which a server sends before it has an answer, fit in this many bytes.
const LARGEST_PREAMBLE: u64 = 1400;
/// Records closer together than this were sent in one go, however short the path is.
const SHORTEST_PAUSE: TimeDelta = TimeDelta::millis(1);

/// What the server has sent since it had a connection's first request.
///
/// In TLS 1.3, session tickets look like data. Most servers send two, of one size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum FirstAnswer {
    #[default]
    Nothing,
    OneRecord {
        len: u16,
    },
    Tickets,
    /// A small record after any tickets, which in HTTP/2 holds the server's settings.
    Settings,
    Answer,
}

impl FirstAnswer {
    /// The state after a record of `len` bytes, which `is_prompt` if the server sent it without a pause.
    fn with_record(self, len: u16, is_prompt: bool) -> FirstAnswer {
        match self {
            FirstAnswer::Nothing | FirstAnswer::OneRecord { .. } | FirstAnswer::Tickets
                if len <= LARGEST_SETTINGS_RECORD && is_prompt =>
            {
                FirstAnswer::Settings
            }
            FirstAnswer::Nothing => FirstAnswer::OneRecord { len },
            FirstAnswer::OneRecord { len: first }
                if first == len && u64::from(len) * 2 <= LARGEST_PREAMBLE =>
            {
                FirstAnswer::Tickets
            }
            _ => FirstAnswer::Answer,
        }
    }
}

impl Handshake {
    /// Places a client's record of application data, which starts in `chunk`. Returns whether it is part of a turn.
    pub(super) fn on_client_record(&mut self, len: u16, chunk: &Chunk) -> bool {
        if len <= LARGEST_CONTROL_RECORD {
            return false;
        }
        let last_response = self.turns.last().and_then(|turn| turn.response.as_ref());
        let starts_request = self.turns.is_empty() || last_response.is_some();
        // An HTTP/2 client's first record is its preface, which it sends even if it has no request yet.
        self.has_sent_headers |= self.turns.len() == 1 && !starts_request && len >= SMALLEST_HEADERS_RECORD;
        if starts_request && self.turns.len() <= MAX_TURNS {
            let previous_end = last_response.map(|response| response.last.time);
            self.turns.push(Turn {
                request: Some(Extent::starting_with(chunk)),
                previous_end,
                ..Turn::default()
            });
        }
        self.turns.len() <= MAX_TURNS
    }

    /// Places a server's record of application data, which starts in `chunk`. Returns whether it is part of a turn.
    pub(super) fn on_server_record(
        &mut self,
        len: u16,
        server: Side,
        chunk: &Chunk,
        tcp: &Connection,
    ) -> bool {
        let is_first_turn = self.turns.len() == 1;
        let Some(turn) = self.turns.last_mut() else { return false };
        let ack = chunk.source.and_then(|source| source.ack);
        let had_request = turn.request.as_ref().is_some_and(|request| ack > Some(request.bytes.start));
        if is_first_turn && had_request && len > LARGEST_CONTROL_RECORD {
            let wait = turn.request.as_ref().map(|request| chunk.due - request.last.time);
            let is_prompt = wait < Some(tcp.path().rtt().unwrap_or_default() + NOTICEABLE_DELAY);
            self.first_answer = self.first_answer.with_record(len, is_prompt);
        }
        let pause = turn.response.as_ref().map(|response| chunk.due - response.last.time);

        // A small record belongs to a response only if it follows at once. The answer to a client's close_notify
        // comes one round trip after the response.
        let half_round_trip = (tcp.path().base_rtt().unwrap_or_default() / 2).max(SHORTEST_PAUSE);
        if len <= LARGEST_CONTROL_RECORD && pause.is_none_or(|pause| pause > half_round_trip) {
            return false;
        }

        // If the first response so far is short and a long pause follows, it was a preamble and this is the response.
        let round_trip = tcp.path().rtt().unwrap_or_default().max(SHORTEST_PAUSE);
        let starts_response = match &turn.response {
            Some(so_far) => is_first_turn && so_far.len() <= LARGEST_PREAMBLE && pause > Some(round_trip),
            None => true,
        };
        if starts_response {
            let is_latest_request = true;
            turn.on_response(Extent::starting_with(chunk), server, tcp, is_latest_request);
        }
        self.turns.len() <= MAX_TURNS
    }

    /// What its records show, for a connection whose plaintext is not read.
    #[inline]
    pub(super) fn reading(&self, unfinished: Pair<Unfinished>) -> Reading {
        let largest_control =
            if self.is_tls13() { LARGEST_CONTROL_IN_TLS13 } else { LARGEST_CONTROL_IN_TLS12 };
        Reading::Ciphertext { is_first_turn: self.turns.len() == 1, largest_control, unfinished }
    }

    /// TLS 1.3 encrypts the server's choice of protocol, so there only the client's offer shows.
    fn may_be_http2(&self) -> bool {
        let protocols = if self.is_tls13() { &self.offered_protocols } else { self.alpn.as_slice() };
        protocols.iter().any(|protocol| protocol == "h2")
    }

    /// Whether the client's last request has no answer.
    pub(super) fn awaits_answer(&self) -> bool {
        match &self.turns[..] {
            [_] if matches!(self.first_answer, FirstAnswer::Settings) => {
                self.has_sent_headers && self.may_be_http2()
            }
            [_] if self.is_tls13() => {
                matches!(self.first_answer, FirstAnswer::Nothing | FirstAnswer::Tickets)
            }
            turns => turns.len() <= MAX_TURNS && turns.last().is_some_and(|turn| turn.response.is_none()),
        }
    }

    /// Extends the latest request or response over `chunk`, up to the sequence number `end`.
    #[inline]
    pub(super) fn extend_turn(&mut self, is_client: bool, chunk: &Chunk, end: i64) {
        let Some(turn) = self.turns.last_mut() else { return };
        let message = if is_client { &mut turn.request } else { &mut turn.response };
        if let Some(message) = message {
            message.cover(chunk, end);
        }
    }
}
