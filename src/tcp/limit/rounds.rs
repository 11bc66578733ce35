//! Follows one direction of a TCP or QUIC connection in rounds, by matching its flights with their ACKs.
//!
//! A round's time is taken from its ACKs, which are spaced alike at both ends of the path. Its data is not: it leaves
//! the sender in bursts, and reaches the receiver at the bottleneck's pace.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::LimitVerdict;
use super::bottleneck::PacketTrains;
use super::classifier::{LimitClassifier, TransferContext};
use super::responses::Responses;
use super::round::{Flight, Round};
use crate::base::units::{TimeDelta, Timestamp};
use crate::tcp::mss::DEFAULT_MSS;

/// A transfer of fewer full segments than this is over in its first two flights (RFC 6928), before any limit shows.
const MIN_BULK_SEGMENTS: u64 = 30;
/// Each flight follows the last within a round trip, so a gap of this many is a stall, or the application's own time.
const STALL_ROUND_TRIPS: i64 = 2;
/// A shorter gap is no stall, however short the RTT. No default retransmission timer or delayed ACK is so quick.
const MIN_STALL: TimeDelta = TimeDelta::millis(30);
/// Rounds are classified in batches of this many, so that memory stays bounded.
const ROUNDS_PER_BATCH: usize = 512;
/// The cap on the flights that wait for their ACKs, which only a capture without ACKs reaches.
const MAX_UNACKED_FLIGHTS: usize = 1024;
/// A step of the capture's clock is confirmed within this many rounds of the one that it fell in.
const ROUNDS_TO_CONFIRM_CLOCK_STEP: usize = 2;

/// What [`Rounds`] asks of the transport about the sender and its path.
pub(crate) trait Transfer {
    /// Whether the transport's senders nearly always space their packets out.
    fn is_paced(&self) -> bool;
    /// The RTT with empty queues. If only one leg has been measured, it is that leg.
    fn base_rtt(&self) -> Option<TimeDelta>;
    /// The RTT with empty queues, if both legs are known.
    fn whole_base_rtt(&self) -> Option<TimeDelta>;
    /// The tightest upper bound on the RTT with empty queues.
    fn rtt_at_most(&self) -> Option<TimeDelta>;
    /// The RTT as last measured.
    fn rtt(&self) -> Option<TimeDelta>;
    /// The data in a full segment.
    fn mss(&self) -> u32;
    /// Whether some segment was or may have been lost.
    fn has_losses(&self) -> bool;
    /// The data that has been sent, each byte counted once.
    fn unique_bytes(&self) -> u64;
    /// The segments that carried data.
    fn data_segments(&self) -> u64;
}

/// Collects the rounds of one direction, to find what limited it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rounds {
    /// The flights that have ended and have not been acknowledged to their end, oldest first.
    unacked_flights: VecDeque<Flight>,
    /// The ACKs so far of the oldest unacknowledged flight, or else of the current one. Its `flight` is filled in last.
    open_round: Round,
    /// The rounds that are complete and not yet classified.
    rounds: Vec<Round>,
    /// The offset after the highest data that has arrived, with or without holes below it.
    delivered_to: i64,
    /// When an ACK last showed progress.
    last_progress: Option<Timestamp>,
    /// The receive window has been closed since `last_progress`.
    was_window_closed: bool,
    classifier: LimitClassifier,
    trains: PacketTrains,
    responses: Responses,
}

impl Rounds {
    /// Starts with data that has arrived up to the offset `delivered_to`.
    pub(crate) fn new(delivered_to: i64) -> Rounds {
        Rounds { delivered_to, ..Rounds::default() }
    }

    #[inline]
    pub(crate) fn delivered_to(&self) -> i64 {
        self.delivered_to
    }

    /// Takes a flight that the sender has ended by starting the next.
    #[inline]
    pub(crate) fn on_flight(&mut self, flight: Flight, transfer: &impl Transfer) {
        if self.unacked_flights.len() == MAX_UNACKED_FLIGHTS {
            self.unacked_flights.pop_front();
        }
        self.unacked_flights.push_back(flight);
        self.complete_rounds(transfer);
    }

    #[inline]
    pub(crate) fn on_rtt_sample(&mut self, rtt: TimeDelta) {
        self.open_round.on_rtt_sample(rtt);
    }

    #[inline]
    pub(crate) fn on_closed_window(&mut self) {
        self.was_window_closed = true;
    }

    /// Takes an ACK of new data or of a filled hole. The gap before it is zero-window, stalled or flowing time.
    ///
    /// `current` is the flight that the sender is still adding to.
    #[inline]
    pub(crate) fn on_progress(&mut self, current: &Flight, transfer: &impl Transfer, now: Timestamp) {
        // A bound is better than a base RTT that lacks one of its legs.
        let base_rtt = transfer.base_rtt().max(transfer.rtt_at_most()).unwrap_or_default();
        let previous_progress = self.last_progress.replace(now);
        let gap = previous_progress.map_or(base_rtt, |previous| (now - previous).at_least_zero());
        let rtt = transfer.rtt().unwrap_or_default().max(base_rtt);
        if self.was_window_closed {
            self.was_window_closed = false;
            self.open_round.zero_window_time += gap;
        } else if previous_progress.is_some() && self.is_first_ack_of_response(current) {
            // The wait between two responses belongs to neither, apart from the round trip of the first flight. At
            // least a nanosecond is added, so that the next ACK is not taken for the first again.
            self.open_round.flowing_time += gap.min(base_rtt).max(TimeDelta(1));
            let is_prompt =
                transfer.whole_base_rtt().is_some_and(|whole_rtt| gap < whole_rtt * STALL_ROUND_TRIPS);
            self.responses.on_wait(gap, is_prompt);
        } else if gap > MIN_STALL.max(rtt * STALL_ROUND_TRIPS) {
            self.open_round.stalled_time += gap;
        } else {
            self.open_round.flowing_time += gap;
        }
    }

    /// Whether the open round has had no ACK yet, and its flight begins a response.
    #[inline]
    fn is_first_ack_of_response(&self, current: &Flight) -> bool {
        self.open_round.total_time() == TimeDelta::ZERO
            && self.unacked_flights.front().unwrap_or(current).begins_response
    }

    /// Notes that data has arrived up to a higher offset. An ACK that `skips_hole` covers bytes that were lost.
    #[inline]
    pub(crate) fn on_delivery(
        &mut self,
        delivered_to: i64,
        skips_hole: bool,
        transfer: &impl Transfer,
        now: Timestamp,
    ) {
        self.open_round.delivered_bytes += (delivered_to - self.delivered_to) as u64;
        self.delivered_to = delivered_to;
        self.trains.on_delivery(delivered_to, skips_hole, transfer.mss(), now);
        self.complete_rounds(transfer);
    }

    /// Completes the round of each flight whose last byte has arrived.
    fn complete_rounds(&mut self, transfer: &impl Transfer) {
        while let Some(flight) = self.unacked_flights.pop_front_if(|flight| flight.end <= self.delivered_to) {
            self.responses.on_flight(&flight);
            self.rounds.push(Round { flight, ..std::mem::take(&mut self.open_round) });
            if self.rounds.len() == ROUNDS_PER_BATCH {
                self.classifier.classify(&self.rounds, context(transfer, &self.trains));
                self.rounds.clear();
            }
        }
    }

    /// Takes out the time that never passed, because the capture's clock jumped by `size` at `at`.
    pub(crate) fn on_clock_step(&mut self, size: TimeDelta, at: Timestamp) {
        if let Some(last_progress) = &mut self.last_progress
            && *last_progress < at
        {
            // The gap that holds the step has not been counted yet.
            *last_progress = *last_progress + size;
            return;
        }
        // It has been counted, as a stall in one of the latest rounds. The step's size is inexact, so a stall of half
        // that size is taken to hold it.
        let completed = self.rounds.iter_mut().rev().take(ROUNDS_TO_CONFIRM_CLOCK_STEP);
        for round in std::iter::once(&mut self.open_round).chain(completed) {
            let holds_step = round.stalled_time * 2 >= size;
            if holds_step {
                round.stalled_time = (round.stalled_time - size).at_least_zero();
                return;
            }
        }
    }

    /// What limited the transfer, with the flight `current` under way; `None` if it is no bulk transfer.
    ///
    /// If the receive window is still closed, `closed_until` is the time up to which it has been.
    pub(crate) fn verdict(
        &self,
        current: Flight,
        closed_until: Option<Timestamp>,
        transfer: &impl Transfer,
    ) -> Option<LimitVerdict> {
        if !is_bulk(transfer) {
            return None;
        }
        let mut responses = self.responses;
        for flight in self.unacked_flights.iter().chain([&current]) {
            responses.on_flight(flight);
        }
        let mss = u64::from(transfer.mss());
        if responses.max_bytes() < MIN_BULK_SEGMENTS * mss {
            return responses.verdict(transfer.unique_bytes(), mss);
        }
        let mut rounds = Vec::with_capacity(self.rounds.len() + 1);
        rounds.extend_from_slice(&self.rounds);
        rounds.push(self.final_round(current, closed_until));
        let context = context(transfer, &self.trains);
        let mut classifier = self.classifier;
        classifier.classify(&rounds, context);
        classifier.finish(context)
    }

    /// The open round, as it would be if the transfer ended with the flight `current` under way.
    fn final_round(&self, current: Flight, closed_until: Option<Timestamp>) -> Round {
        let mut round = self.open_round;
        round.flight = self.unacked_flights.front().copied().unwrap_or(current);
        round.flight.ends_response = true;
        round.flight.losses_so_far = current.losses_so_far;
        if let Some((now, last_progress)) = closed_until.zip(self.last_progress) {
            round.zero_window_time += (now - last_progress).at_least_zero();
        }
        round
    }
}

/// Whether the sender sent enough, in segments large enough, to be a bulk transfer and not a stream of messages.
fn is_bulk(transfer: &impl Transfer) -> bool {
    let mss = u64::from(transfer.mss());
    let bytes = transfer.unique_bytes();
    // Half-full segments count as large. The cap keeps a jumbo or loopback MSS from ruling out ordinary ones.
    let min_mean_len = u64::from(DEFAULT_MSS).min(mss / 2);
    bytes >= MIN_BULK_SEGMENTS * mss && bytes >= transfer.data_segments() * min_mean_len
}

fn context<'a>(transfer: &impl Transfer, trains: &'a PacketTrains) -> TransferContext<'a> {
    TransferContext {
        base_rtt: transfer.base_rtt().unwrap_or_default(),
        mss: transfer.mss(),
        has_losses: transfer.has_losses(),
        is_paced: transfer.is_paced(),
        trains,
    }
}
