//! Shows the segments and ACKs of one direction of a TCP connection to its [`Rounds`].

use serde::{Deserialize, Serialize};

use super::LimitVerdict;
use super::flights::FlightSplitter;
use super::rounds::{Rounds, Transfer};
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::tcp::Tcp;
use crate::flow::Side;
use crate::tcp::{AnalysisFlags, Connection, PathRtt, SegmentVerdict, Sender};

/// One direction of a TCP connection, as [`Rounds`] sees it.
struct TcpTransfer<'a> {
    sender: &'a Sender,
    path: &'a PathRtt,
}

impl Transfer for TcpTransfer<'_> {
    fn is_paced(&self) -> bool {
        false
    }

    #[inline]
    fn base_rtt(&self) -> Option<TimeDelta> {
        self.path.base_rtt()
    }

    fn whole_base_rtt(&self) -> Option<TimeDelta> {
        self.path.whole_base_rtt()
    }

    #[inline]
    fn rtt_at_most(&self) -> Option<TimeDelta> {
        self.path.rtt_at_most()
    }

    #[inline]
    fn rtt(&self) -> Option<TimeDelta> {
        self.path.rtt()
    }

    #[inline]
    fn mss(&self) -> u32 {
        self.sender.effective_mss()
    }

    fn has_losses(&self) -> bool {
        self.sender.lost_at_most() > 0
    }

    fn unique_bytes(&self) -> u64 {
        self.sender.unique_bytes()
    }

    fn data_segments(&self) -> u64 {
        self.sender.wire_segments().count
    }
}

/// Follows one direction, to find what limited it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TransferTracker {
    /// The side that sends the data.
    from: Side,
    flights: FlightSplitter,
    rounds: Rounds,
    /// The offset after the highest data that has been acknowledged cumulatively.
    acked_to: i64,
}

impl TransferTracker {
    /// Starts to track the data that `from` sends. Its next segment starts at `offset`.
    pub(crate) fn new(from: Side, connection: &Connection, offset: i64) -> TransferTracker {
        let scoreboard = connection.sender(from).scoreboard();
        let start = scoreboard.first_seen().unwrap_or(offset);
        TransferTracker {
            from,
            flights: FlightSplitter::new(start, offset),
            rounds: Rounds::new(scoreboard.snd_fack()),
            acked_to: scoreboard.snd_una().unwrap_or(start),
        }
    }

    #[inline]
    fn transfer<'a>(&self, connection: &'a Connection) -> TcpTransfer<'a> {
        TcpTransfer { sender: connection.sender(self.from), path: connection.path() }
    }

    /// Handles a data segment from the sender, after `connection` has analyzed it.
    #[inline]
    pub(crate) fn on_data(
        &mut self,
        tcp: &Tcp,
        verdict: &SegmentVerdict,
        connection: &Connection,
        now: Timestamp,
    ) {
        if let Some(ended) = self.flights.on_data(self.from, tcp, verdict, connection, now) {
            self.rounds.on_flight(ended, &self.transfer(connection));
        }
    }

    /// Handles an ACK from the receiver, after `connection` has analyzed it. Returns how many new bytes it reports.
    #[inline]
    pub(crate) fn on_ack(
        &mut self,
        verdict: &SegmentVerdict,
        connection: &Connection,
        now: Timestamp,
    ) -> u64 {
        let transfer = self.transfer(connection);
        let sender = transfer.sender;
        self.flights.on_ack(sender, now);
        if let Some(rtt) = verdict.round_trip {
            self.rounds.on_rtt_sample(rtt);
        }
        let data_end = sender.fin().unwrap_or(i64::MAX);
        let delivered_to = sender.scoreboard().snd_fack().min(data_end);
        let new_bytes = (delivered_to - self.rounds.delivered_to()).max(0) as u64;
        // Filling a hole takes time too, although it delivers no higher byte.
        let acked_to = sender.snd_una().map_or(self.acked_to, |snd_una| snd_una.min(delivered_to));
        if new_bytes > 0 || acked_to > self.acked_to {
            self.rounds.on_progress(self.flights.current(), &transfer, now);
            self.acked_to = acked_to;
        }
        if new_bytes > 0 {
            // A duplicate ACK can report new bytes only beyond a hole.
            let skips_hole = verdict.flags.contains(AnalysisFlags::DUPLICATE_ACK);
            self.rounds.on_delivery(delivered_to, skips_hole, &transfer, now);
        }
        if sender.is_window_closed() {
            self.rounds.on_closed_window();
        }
        new_bytes
    }

    /// Takes out the time that never passed, because the capture's clock jumped by `size` at `at`.
    pub(crate) fn on_clock_step(&mut self, size: TimeDelta, at: Timestamp) {
        self.rounds.on_clock_step(size, at);
    }

    /// Frees the queues that are needed only while the sender is still sending.
    pub(crate) fn shrink(&mut self) {
        self.flights.shrink();
    }

    /// What limited the transfer up to `now`; `None` if it is no bulk transfer, or the capture does not show its path.
    pub(crate) fn verdict(&self, connection: &Connection, now: Timestamp) -> Option<LimitVerdict> {
        // A proxy's ACKs and windows say nothing of the path beyond it.
        if connection.path().is_proxied() || !connection.has_bare_ack_from(!self.from) {
            return None;
        }
        let transfer = self.transfer(connection);
        let closed_until = transfer.sender.is_window_closed().then_some(now);
        self.rounds.verdict(self.flights.current_flight(self.from, connection), closed_until, &transfer)
    }
}
