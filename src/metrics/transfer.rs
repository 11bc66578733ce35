//! Watches one direction of a connection as its sender saw it, and cuts it into rounds.
//!
//! The sender acts on an ACK one leg after the capture point sees it. Replaying ACKs with that delay gives the
//! same picture of window and flight at either end of the path.

use std::collections::VecDeque;

use super::Timeline;
use super::rounds::{Judge, Limits, Round};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::flow::tcp::{Connection, Marks, Verdict};
use crate::units::{Span, Timestamp};

/// Rounds are judged in batches of this many, so that memory stays bounded.
const MAX_ROUNDS: usize = 512;
const MAX_ACKS_EN_ROUTE: usize = 1 << 14;
/// Fewer segments than this are timed too coarsely to show the bottleneck's rate.
const TRAIN_SEGMENTS: i64 = 4;
const SERIES_BINS: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
struct Ack {
    seen: Timestamp,
    acked: i64,
    window_edge: Option<i64>,
    has_hole: bool,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    en_route: VecDeque<Ack>,
    /// The last ACK that had reached the sender.
    known: Ack,
    round: Round,
    /// The round ends when the sender learns that this byte has arrived.
    marker: i64,
    delivered: i64,
    rounds: Vec<Round>,
    judge: Judge,
    last_send: Timestamp,
    /// What held since the last send: it ended a write, the window closed, or the peer began another turn.
    ended_write: bool,
    window_closed: bool,
    peer_spoke: bool,
    train_start: Option<(Timestamp, i64)>,
    pub series: Timeline,
}

impl Transfer {
    /// A direction is watched from this many bytes on; most never carry as much.
    pub const FROM_BYTES: u64 = 4000;

    pub fn new(from: Side, tcp: &Connection, now: Timestamp) -> Transfer {
        let sender = &tcp.senders[from];
        Transfer {
            en_route: VecDeque::new(),
            known: Ack::default(),
            round: Round::default(),
            marker: sender.next - sender.unique_bytes as i64,
            delivered: sender.delivered,
            rounds: Vec::new(),
            judge: Judge::default(),
            last_send: now,
            ended_write: false,
            window_closed: false,
            peer_spoke: false,
            train_start: None,
            series: {
                let start = sender.first_data.unwrap_or(now);
                let mut series = Timeline::new(start, SERIES_BINS);
                series.add(start, sender.acked_bytes().unwrap_or(0));
                series
            },
        }
    }

    #[inline]
    pub fn on_data(
        &mut self,
        from: Side,
        segment: &Tcp,
        verdict: &Verdict,
        tcp: &Connection,
        now: Timestamp,
    ) {
        if verdict.marks.intersects(Marks::DUPLICATED | Marks::OUT_OF_ORDER) {
            return;
        }
        let sender = &tcp.senders[from];
        let reached_by = now - tcp.path.leg_now(from, now).unwrap_or_default() * 7 / 8;
        while let Some(ack) = self.en_route.pop_front_if(|ack| ack.seen <= reached_by) {
            self.known = ack;
        }
        let gap = (now - std::mem::replace(&mut self.last_send, now)).at_least_zero();
        let is_resend = verdict.marks.contains(Marks::RETRANSMISSION);
        if std::mem::take(&mut self.peer_spoke) && self.ended_write && !is_resend {
            // The wait between a response and the next request is no part of either.
        } else if self.window_closed {
            self.round.window_closed += gap;
        } else {
            self.round.duration += gap;
            self.round.starved += if self.ended_write && !is_resend { gap } else { Span::ZERO };
        }
        self.window_closed = sender.is_window_closed();

        if self.known.acked > self.marker && !is_resend {
            self.marker = verdict.start;
            self.round.losses = sender.losses();
            self.rounds.push(std::mem::take(&mut self.round));
            if self.rounds.len() == MAX_ROUNDS {
                self.judge.take(&self.rounds, from, tcp);
                self.rounds.clear();
            }
        }
        let (len, unit) = (segment.payload_len, sender.sizes.unit());
        // Senders hold back rather than fill the last sliver of a window.
        let is_full = |edge: i64| edge - sender.next < i64::from(unit).max((edge - self.known.acked) / 16);
        // While a hole pins the window's left edge, a full window is the loss's doing.
        let fills_window = self.known.window_edge.is_some_and(is_full) && !self.known.has_hole;
        let largest_window = tcp.voices[!from].windows.map_or(0, |(_, largest)| i64::from(largest));
        self.round.squeezed |=
            fills_window && self.known.window_edge < Some(self.known.acked + largest_window * 2 / 3);
        self.round.sent += u64::from(len);
        self.round.filled_window |= fills_window;
        if !is_resend {
            self.ended_write = !sender.sizes.was_last_full && segment.has(Flags::PSH) && !fills_window;
        }
    }

    /// `from` is the side whose data is being watched; the segment came from the other.
    #[inline]
    pub fn on_ack(&mut self, from: Side, verdict: &Verdict, tcp: &Connection, now: Timestamp) {
        let sender = &tcp.senders[from];
        self.peer_spoke |= verdict.has_data;
        self.window_closed |= sender.is_window_closed();
        if let Some(acked) = sender.acked.filter(|_| self.en_route.len() < MAX_ACKS_EN_ROUTE) {
            self.en_route.push_back(Ack {
                seen: now,
                acked,
                window_edge: sender.window_edge,
                has_hole: sender.delivered > acked,
            });
        }
        if let Some(rtt) = verdict.round_trip {
            self.round.note_rtt(rtt);
        }
        let arrived = sender.delivered - std::mem::replace(&mut self.delivered, sender.delivered);
        if arrived <= 0 {
            return;
        }
        self.round.delivered += arrived as u64;
        self.series.add(now, arrived as u64);

        // An ACK that jumps over a hole says nothing of the rate.
        let unit = i64::from(sender.sizes.unit());
        let (since, from_byte) = self
            .train_start
            .filter(|_| !verdict.marks.contains(Marks::DUPLICATE_ACK))
            .unwrap_or((now, self.delivered));
        self.train_start = Some((since, from_byte));
        if self.delivered - from_byte >= TRAIN_SEGMENTS * unit {
            self.judge.note_train((now - since).bits_per_sec((self.delivered - from_byte) as u64));
            self.train_start = Some((now, self.delivered));
        }
    }

    /// The sender has finished, so ACKs on their way to it no longer matter.
    pub fn shrink(&mut self) {
        self.en_route = VecDeque::new();
    }

    /// What held the transfer back, and the bottleneck's rate.
    pub fn verdict(&self, from: Side, tcp: &Connection, now: Timestamp) -> (Option<Limits>, Option<f64>) {
        let mut judge = self.judge.clone();
        judge.take(&self.rounds, from, tcp);
        let still_closed =
            tcp.senders[from].is_window_closed().then(|| (now - self.last_send).at_least_zero());
        judge.finish(&self.round, still_closed.unwrap_or_default(), &tcp.senders[from])
    }
}
