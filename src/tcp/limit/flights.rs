//! Cuts one direction's data into flights, as its sender saw them.
//!
//! The sender acts on an ACK one leg after the capture point sees it. Replaying the ACKs with that delay gives the same
//! flights wherever the capture was taken.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::round::Flight;
use crate::base::units::Timestamp;
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::tcp::fraction::Fraction;
use crate::tcp::{AnalysisFlags, Connection, SegmentVerdict, Sender};

/// The cap on the ACKs, and on the window edges, that are remembered. It bounds memory when the sender has gone quiet.
const MAX_QUEUED: usize = 1 << 14;
/// An ACK is taken to reach the sender early by this much of a leg, so that jitter does not hide it.
const JITTER: Fraction = Fraction(1, 8);

/// What one ACK tells the sender when it arrives.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct ReplayedAck {
    /// When it passed the capture point.
    seen: Timestamp,
    /// The offset after the highest byte that it shows to have arrived.
    snd_fack: i64,
    /// The receive window; `None` if its scale is unknown, or if a hole is holding its left edge back.
    window: Option<u32>,
}

/// Builds the flights of one direction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct FlightSplitter {
    /// The ACKs that have passed the capture point and not yet reached the sender.
    acks_en_route: VecDeque<ReplayedAck>,
    /// The last ACK that has reached the sender.
    last_arrived_ack: ReplayedAck,
    /// The right edges of advertised windows that the data has not passed yet, in rising order.
    window_edges: VecDeque<i64>,
    max_window: u32,
    /// The longest payload without PSH. It is a full segment for a sender that keeps below the MSS.
    max_unpushed_len: u32,
    current: Flight,
    /// The offset at which the current flight starts. The flight ends when the sender learns that this byte has
    /// arrived.
    current_start: i64,
    /// What the last new data acknowledged of the other direction. When that rises, a request has come.
    last_ack_of_peer: Option<i64>,
}

impl FlightSplitter {
    /// Starts with a first flight that has so far covered the offsets from `start` to `end`.
    pub(crate) fn new(start: i64, end: i64) -> FlightSplitter {
        let bytes = (end - start).max(0) as u64;
        let current = Flight { end, bytes, begins_response: true, ..Flight::default() };
        FlightSplitter { current_start: start, current, ..FlightSplitter::default() }
    }

    /// Queues the ACK that `sender`'s scoreboard has just applied, to be replayed when it would reach the sender.
    #[inline]
    pub(crate) fn on_ack(&mut self, sender: &Sender, now: Timestamp) {
        let scoreboard = sender.scoreboard();
        let Some(snd_una) = scoreboard.snd_una() else { return };
        if self.acks_en_route.len() >= MAX_QUEUED {
            return;
        }
        let mut ack = ReplayedAck { seen: now, snd_fack: scoreboard.snd_fack(), window: None };
        if let Some(edge) = scoreboard.window_edge() {
            let has_hole = scoreboard.snd_fack() > snd_una;
            if !has_hole {
                ack.window = Some((edge - snd_una) as u32);
            }
            if self.window_edges.back() < Some(&edge) && self.window_edges.len() < MAX_QUEUED {
                self.window_edges.push_back(edge);
            }
        }
        self.acks_en_route.push_back(ack);
    }

    /// Adds a data segment from `from` to its flight. If it begins a new flight, returns the one that it ends.
    #[inline]
    pub(crate) fn on_data(
        &mut self,
        from: Side,
        tcp: &Tcp,
        verdict: &SegmentVerdict,
        connection: &Connection,
        now: Timestamp,
    ) -> Option<Flight> {
        let sender = connection.sender(from);
        self.current.has_retransmission |= verdict.flags.contains(AnalysisFlags::RETRANSMISSION);
        if sender.snd_max() <= self.current.end {
            return None;
        }
        let leg = connection.path().current_ack_leg_or_bound(from, now).unwrap_or_default();
        self.replay_acks_seen_by(now - (leg - JITTER.of(leg)));

        let has_new_request = self.last_ack_of_peer.is_some() && self.last_ack_of_peer < verdict.ack;
        self.last_ack_of_peer = verdict.ack;
        let begins_response = has_new_request && self.current.ends_with_short_write;
        let mut ended = None;
        if begins_response || self.last_arrived_ack.snd_fack > self.current_start {
            ended = Some(Flight { ends_response: begins_response, ..self.current_flight(from, connection) });
            self.current_start = self.current.end;
            self.current = Flight { end: self.current_start, begins_response, ..Flight::default() };
        }
        self.extend_current(tcp, sender);
        ended
    }

    /// Lets the sender learn of the ACKs that passed the capture point by `time`.
    #[inline]
    fn replay_acks_seen_by(&mut self, time: Timestamp) {
        while let Some(ack) = self.acks_en_route.pop_front_if(|ack| ack.seen <= time) {
            self.last_arrived_ack = ack;
            self.max_window = self.max_window.max(ack.window.unwrap_or(0));
        }
    }

    /// Adds a segment with new data to the current flight. If it is short, notes whether the window or the write ended.
    #[inline]
    fn extend_current(&mut self, tcp: &Tcp, sender: &Sender) {
        let flight = &mut self.current;
        flight.bytes += (sender.snd_max() - flight.end) as u64;
        flight.end = sender.snd_max();
        if let Some(window) = self.last_arrived_ack.window {
            flight.window = Some(window.into());
        }
        while self.window_edges.pop_front_if(|edge| *edge < flight.end).is_some() {}
        if !tcp.has(Flags::PSH) {
            self.max_unpushed_len = self.max_unpushed_len.max(tcp.payload_len);
        }
        let is_short = !sender.was_last_full() && tcp.payload_len != self.max_unpushed_len;
        let is_cut_by_window = is_short && self.window_edges.front() == Some(&flight.end);
        flight.was_cut_by_window |= is_cut_by_window;
        flight.ends_with_short_write = is_short && tcp.has(Flags::PSH) && !is_cut_by_window;
        flight.has_short_write |= flight.ends_with_short_write;
    }

    /// The flight that the sender is still adding to.
    #[inline]
    pub(crate) fn current(&self) -> &Flight {
        &self.current
    }

    /// The current flight, as it would be if it ended now.
    pub(crate) fn current_flight(&self, from: Side, connection: &Connection) -> Flight {
        Flight {
            max_window: self.max_window.into(),
            losses_so_far: connection.sender(from).lost_at_most(),
            congestion_signals_so_far: connection.congestion_signals(!from),
            ..self.current
        }
    }

    /// Frees the queues. Call this once the sender has finished, when the ACKs on their way to it no longer matter.
    pub(crate) fn shrink(&mut self) {
        self.acks_en_route = VecDeque::new();
        self.window_edges = VecDeque::new();
    }
}
