//! Measures the rate of one side's data, and cuts it into flights to find what limited it.
//!
//! The rounds are then judged as TCP's are. What differs is the evidence: QUIC has no push flag, and its limits of flow
//! control move in steps.

use super::legs::Legs;
use super::sender::{Sender, Sending};
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::meters::Timeline;
use crate::flow::{AckProgress, RateMeter, Side, TimeSpan};
use crate::proto::transport::{LargestTransfer, SenderFigures};
use crate::tcp::{AnalysisFlags, Flight, Rounds, Transfer};

/// A wait of more round trips than this between one response and the next is the applications' own time.
const IDLE_ROUND_TRIPS: i64 = 2;
/// The time that a host may take to act on a packet, however short the path.
const HOST_DELAY: TimeDelta = TimeDelta::millis(2);

/// One direction of a QUIC connection, as [`Rounds`] sees it.
#[derive(Clone, Copy)]
pub(super) struct QuicTransfer<'a> {
    pub from: Side,
    pub sender: &'a Sender,
    pub legs: &'a Legs,
}

impl Transfer for QuicTransfer<'_> {
    /// RFC 9002 section 7.7 asks for that.
    fn is_paced(&self) -> bool {
        true
    }

    fn base_rtt(&self) -> Option<TimeDelta> {
        self.legs.base_rtt()
    }

    fn whole_base_rtt(&self) -> Option<TimeDelta> {
        self.legs.base_rtt()
    }

    fn rtt_at_most(&self) -> Option<TimeDelta> {
        self.legs.base_rtt()
    }

    fn rtt(&self) -> Option<TimeDelta> {
        self.legs.latest_rtt()
    }

    fn mss(&self) -> u32 {
        self.sender.max_stream_bytes.max(1)
    }

    fn has_losses(&self) -> bool {
        self.sender.reported_missing > 0
    }

    fn unique_bytes(&self) -> u64 {
        self.sender.offsets.unique_bytes()
    }

    fn data_segments(&self) -> u64 {
        self.sender.data_packets
    }
}

/// The sender's latest packet with new data.
#[derive(Clone, Copy)]
struct LastData {
    time: Timestamp,
    /// It ended a stream, or was short without flow control being the cause.
    may_end_write: bool,
    /// When the first ACK after it passed the capture point.
    next_ack: Option<Timestamp>,
}

/// The meters of one side's stream data.
#[derive(Clone)]
pub(super) struct TransferMeter {
    rate: RateMeter,
    acked: Option<AckProgress>,
    acked_bytes: Timeline,
    span: TimeSpan,
    rounds: Rounds,
    flight: Flight,
    /// The position at which the current flight starts.
    flight_start: i64,
    /// When the first ACK of the current flight passed the capture point. The flight ends when that reaches the sender.
    flight_acked: Option<Timestamp>,
    last_data: Option<LastData>,
    /// The other side has sent a request since the last data.
    pub has_new_request: bool,
    window_max: Option<u64>,
}

impl TransferMeter {
    pub(super) fn new(now: Timestamp) -> TransferMeter {
        TransferMeter {
            rate: RateMeter::default(),
            acked: None,
            acked_bytes: Timeline::of_transfer(now),
            span: TimeSpan::new(now, now),
            rounds: Rounds::default(),
            flight: Flight { begins_response: true, ..Flight::default() },
            flight_start: 0,
            flight_acked: None,
            last_data: None,
            has_new_request: false,
            window_max: None,
        }
    }

    /// Takes a packet of `len` bytes that has stream data, after the sender's state has.
    #[inline]
    pub(super) fn on_data(&mut self, len: usize, sending: &Sending, transfer: QuicTransfer, now: Timestamp) {
        let flags = sending.verdict.flags;
        let may_have_ended = self.last_data.is_none_or(|last| last.may_end_write) && !flags.follows_loss();
        let begins_response = self.has_new_request && may_have_ended && sending.new_bytes > 0;
        if let Some(pause) = self.rate.pause_until(now) {
            let path_delay = transfer.legs.base_rtt().unwrap_or_default() * IDLE_ROUND_TRIPS + HOST_DELAY;
            let was_idle =
                (may_have_ended && RateMeter::is_idle(pause)) || (begins_response && pause > path_delay);
            if was_idle {
                self.rate.end_burst(self.acked, transfer.legs.base_rtt());
            }
        }
        self.rate.on_data(len as u32, 1, now);
        self.span.last = self.span.last.max(now);
        self.flight.has_retransmission |= flags.contains(AnalysisFlags::RETRANSMISSION);
        if sending.new_bytes > 0 {
            self.on_new_data(sending, begins_response, transfer, now);
        }
    }

    fn on_new_data(
        &mut self,
        sending: &Sending,
        begins_response: bool,
        transfer: QuicTransfer,
        now: Timestamp,
    ) {
        // An ACK reaches the sender, and the data that it frees comes back, one leg after the capture point saw it.
        let leg = transfer.legs.current(transfer.from, now).unwrap_or_default();
        if !sending.verdict.flags.follows_loss() && self.was_out_of_data(leg, transfer, now) {
            self.flight.has_short_write = true;
            self.flight.ends_with_short_write = true;
        }
        let has_learned_of_flight = self.flight_acked.is_some_and(|acked| now - acked >= leg - leg / 8);
        if (begins_response && self.flight.bytes > 0) || has_learned_of_flight {
            let ended = Flight { ends_response: begins_response, ..self.current_flight(transfer.sender) };
            self.rounds.on_flight(ended, &transfer);
            self.flight = Flight { begins_response, ..Flight::default() };
            self.flight_start = ended.end;
            self.flight_acked = None;
        }
        let is_at_limit = sending.verdict.flags.contains(AnalysisFlags::WINDOW_FULL);
        self.flight.end = transfer.sender.offsets.position();
        self.flight.bytes += sending.new_bytes;
        self.flight.was_cut_by_window |= is_at_limit;
        self.flight.ends_with_short_write = false;
        self.has_new_request = false;

        let is_short = sending.verdict.data_len < transfer.mss() - transfer.mss() / 8;
        let may_end_write = sending.ends_stream || (is_short && !is_at_limit);
        self.last_data = Some(LastData { time: now, may_end_write, next_ack: None });
    }

    /// Whether the sender had nothing to send after its last data.
    ///
    /// A short packet alone does not show that, since some stacks fill the last bytes of their congestion window with
    /// one. Those send again as soon as an ACK reaches them, though, and never before.
    fn was_out_of_data(&self, leg: TimeDelta, transfer: QuicTransfer, now: Timestamp) -> bool {
        let Some(last) = self.last_data.filter(|last| last.may_end_write) else { return false };
        let Some(rtt) = transfer.legs.latest_rtt() else { return false };
        let slack = HOST_DELAY + rtt / 2;
        last.next_ack.is_some_and(|ack| now - ack > leg + slack) && now - last.time > slack
    }

    /// The sender has said that flow control holds it back.
    pub(super) fn on_blocked(&mut self) {
        self.flight.was_cut_by_window = true;
        if let Some(last) = &mut self.last_data {
            last.may_end_write = false;
        }
    }

    /// Takes the first ACK of some data. One that `skips_hole` also reports a packet missing.
    #[inline]
    pub(super) fn on_ack(&mut self, skips_hole: bool, transfer: QuicTransfer, now: Timestamp) {
        let position = transfer.sender.acked_position;
        self.acked = Some(AckProgress { bytes: position as u64, at: now });
        if let Some(last) = &mut self.last_data {
            last.next_ack.get_or_insert(now);
        }
        if position > self.flight_start {
            self.flight_acked.get_or_insert(now);
        }
        if let Some(rtt) = transfer.legs.fresh_rtt(now) {
            self.rounds.on_rtt_sample(rtt);
        }
        self.rounds.on_progress(&self.flight, &transfer, now);
        let new_bytes = position - self.rounds.delivered_to();
        if new_bytes > 0 {
            self.acked_bytes.add(now, new_bytes as u64);
            self.rounds.on_delivery(position, skips_hole, &transfer, now);
        }
    }

    /// Notes how many bytes beyond those that have arrived flow control allows.
    pub(super) fn on_window(&mut self, window: u64) {
        self.window_max = self.window_max.max(Some(window));
    }

    /// The current flight, as it would be if it ended now.
    fn current_flight(&self, sender: &Sender) -> Flight {
        let congestion_reports = sender.congestion.as_ref().map_or(0, |congestion| congestion.reports.count);
        // A limit that moves in steps says nothing of a backlog at the receiver, so the flight itself stands for it.
        let window = self.flight.was_cut_by_window.then_some(self.flight.bytes);
        Flight {
            window,
            max_window: window.unwrap_or(0),
            losses_so_far: sender.reported_missing,
            congestion_signals_so_far: congestion_reports as u32,
            ..self.flight
        }
    }

    /// Adds the transfer to the figures of the flow.
    pub(super) fn finish(self, transfer: QuicTransfer, figures: &mut SenderFigures) {
        self.span.add_to(&mut figures.data_span);
        figures.window_max = figures.window_max.max(self.window_max);
        let bytes = transfer.unique_bytes();
        if bytes <= figures.largest.bytes {
            return;
        }
        let has_acks = self.acked.is_some() && transfer.legs.base_rtt().is_some();
        let verdict =
            self.rounds.verdict(self.current_flight(transfer.sender), None, &transfer).filter(|_| has_acks);
        figures.largest = LargestTransfer {
            bytes,
            rates: self.rate.rates(self.acked, transfer.legs.base_rtt()),
            bulk: verdict.map(|verdict| (verdict, self.acked_bytes)),
        };
    }
}
