//! Measures a TCP connection for its record: RTT samples, response times, rates, and what limited a transfer.
//!
//! The meters only read the verdicts on segments, so a command that needs no records can skip them.

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::tcp::Flags;
use crate::flow::meters::ExactTimeline;
use crate::flow::{AckProgress, Pair, RateMeter, Rates, Side};
use crate::metrics::{RttSamples, Timeline, TurnTimes};
use crate::tcp::{
    AnalysisFlags, Arrival, ClockCheck, Connection, FlowClock, SegmentVerdict, Sender, TransferTracker,
    TurnStart,
};

/// A direction is tracked as a transfer only once it has sent this much, which most never do. It is less than a first
/// flight.
const MIN_TRANSFER_BYTES: u64 = 4000;
/// The cap on a direction's samples of one leg that wait for the other leg to become known.
const MAX_UNPAIRED_LEGS: usize = 4096;
/// A wait of more round trips than this between one response and the next is the applications' own time.
const IDLE_ROUND_TRIPS: i64 = 2;
/// The time that the two hosts may take to pass a request on, however short the path.
const HOST_DELAY: TimeDelta = TimeDelta::millis(1);

/// The meters of a direction that has carried enough to be a transfer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TransferMeters {
    pub tracker: TransferTracker,
    /// The bytes that were acknowledged, over time.
    #[serde(with = "ExactTimeline")]
    pub acked_bytes: Timeline,
}

/// A sample of the leg to one host, from while the leg to the other was unknown.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct UnpairedLeg {
    elapsed: TimeDelta,
    frame: FrameNo,
}

/// The meters of what one side sends.
#[derive(Clone, Default, Serialize, Deserialize)]
struct DirectionMeters {
    rate: RateMeter,
    /// Its last data had PSH, and so ended a write.
    has_ended_write: bool,
    /// The other side has sent data since its last data.
    has_peer_sent_data: bool,
    /// The receiver's window has been closed since its last data.
    was_window_closed: bool,
    transfer: Option<Box<TransferMeters>>,
    /// The times that this side took to acknowledge data.
    unpaired_legs: ThinVec<UnpairedLeg>,
}

/// The meters of one connection.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Meters {
    pub rtt: RttSamples,
    pub turns: TurnTimes,
    directions: Pair<DirectionMeters>,
}

/// How much of `sender`'s data has been acknowledged, and when the last of it was.
fn acked(sender: &Sender) -> Option<AckProgress> {
    Some(AckProgress { bytes: sender.acked_bytes()?, at: sender.last_new_ack()?.time })
}

impl Meters {
    /// Measures a segment that `clock` and `connection` have just analyzed.
    #[inline]
    pub(crate) fn on_segment(
        &mut self,
        arrival: &Arrival,
        verdict: &SegmentVerdict,
        connection: &Connection,
        clock: &FlowClock,
        clock_check: ClockCheck,
    ) {
        let &Arrival { from, at, .. } = arrival;
        match clock_check {
            ClockCheck::Stepped(size) => self.on_clock_step(size, clock),
            ClockCheck::Dismissed => self.rtt.release_withheld(),
            ClockCheck::Steady | ClockCheck::Pending => {}
        }
        match verdict.round_trip {
            Some(sample) if clock_check == ClockCheck::Pending => self.rtt.withhold(sample, at),
            Some(sample) => self.rtt.record(sample, at.frame),
            None => {}
        }
        if let Some(TurnStart { response_time }) = verdict.turn_start {
            let is_free_of_steps = |time: &TimeDelta| {
                clock_check != ClockCheck::Pending && !clock.steps().any_since(at.time - *time)
            };
            self.turns.record(from, response_time.filter(is_free_of_steps));
        }

        let (own, peer) = self.directions.split(from);
        if let Some(elapsed) = verdict.unpaired_leg
            && clock_check == ClockCheck::Steady
            && own.unpaired_legs.len() < MAX_UNPAIRED_LEGS
        {
            own.unpaired_legs.push(UnpairedLeg { elapsed, frame: at.frame });
        }
        if verdict.has_data {
            own.on_data(arrival, verdict, connection);
            peer.has_peer_sent_data = true;
        }
        if verdict.ack.is_some() {
            peer.on_ack(verdict, connection, clock, at);
        }
    }

    /// Takes a confirmed step of the capture's clock out of the times that have been measured across it.
    #[cold]
    fn on_clock_step(&mut self, size: TimeDelta, clock: &FlowClock) {
        let Some(step_time) = clock.steps().latest_time() else { return };
        self.rtt.on_clock_step(step_time);
        for direction in &mut self.directions.0 {
            direction.rate.on_clock_step(size, step_time);
            if let Some(transfer) = &mut direction.transfer {
                transfer.tracker.on_clock_step(size, step_time);
            }
        }
    }

    /// Records the RTT samples that were still waiting when the connection ended.
    ///
    /// Those that waited for a possible clock step stand, since it was never confirmed. Those of a single leg are
    /// completed with the other leg, if that has become known since.
    pub(crate) fn finish(&mut self, connection: &Connection) {
        self.rtt.release_withheld();
        for host in Side::BOTH {
            let unpaired_legs = std::mem::take(&mut self.directions[host].unpaired_legs);
            let Some(other_leg) = connection.path().leg_if_shorter(!host) else { continue };
            for leg in unpaired_legs {
                self.rtt.record(leg.elapsed + other_leg, leg.frame);
            }
        }
    }

    /// The throughput and the goodput of what `from` sent.
    pub(crate) fn rates(&self, from: Side, connection: &Connection) -> Rates {
        self.directions[from].rate.rates(acked(connection.sender(from)), connection.path().base_rtt())
    }

    /// The meters of `from`'s transfer, if it has sent enough to have any.
    pub(crate) fn transfer(&self, from: Side) -> Option<&TransferMeters> {
        self.directions[from].transfer.as_deref()
    }

    /// Frees what only a running transfer needs. Returns whether either direction had one.
    pub(crate) fn shrink(&mut self) -> bool {
        let mut had_transfer = false;
        for direction in &mut self.directions.0 {
            if let Some(transfer) = &mut direction.transfer {
                transfer.tracker.shrink();
                had_transfer = true;
            }
        }
        had_transfer
    }
}

impl DirectionMeters {
    /// Measures a data segment of this direction.
    #[inline]
    fn on_data(&mut self, arrival: &Arrival, verdict: &SegmentVerdict, connection: &Connection) {
        let &Arrival { from, tcp, at, .. } = arrival;
        let sender = connection.sender(from);
        if self.was_idle(from, verdict, connection, at.time) {
            self.rate.end_burst(acked(sender), connection.path().base_rtt());
        }
        let is_offloaded = verdict.flags.contains(AnalysisFlags::OFFLOADED);
        let wire_segments = if is_offloaded { tcp.payload_len.div_ceil(sender.effective_mss()) } else { 1 };
        self.rate.on_data(tcp.payload_len, wire_segments, at.time);
        self.has_ended_write = tcp.has(Flags::PSH);
        self.has_peer_sent_data = false;
        self.was_window_closed = sender.is_window_closed();

        if sender.unique_bytes() >= MIN_TRANSFER_BYTES {
            let transfer =
                self.transfer.get_or_insert_with(|| TransferMeters::new(arrival, verdict, connection));
            transfer.tracker.on_data(tcp, verdict, connection, at.time);
        }
    }

    /// Measures an ACK of this direction's data.
    #[inline]
    fn on_ack(&mut self, verdict: &SegmentVerdict, connection: &Connection, clock: &FlowClock, at: Moment) {
        self.was_window_closed |= verdict.flags.contains(AnalysisFlags::ZERO_WINDOW);
        let Some(transfer) = &mut self.transfer else { return };
        let new_bytes = transfer.tracker.on_ack(verdict, connection, at.time);
        if new_bytes > 0 {
            transfer.acked_bytes.add(clock.steps().correct(at.time), new_bytes);
        }
    }

    /// Whether the sender had nothing to send between its last data and the data that has `verdict`.
    ///
    /// Such a pause is left out of the rates. A wait for a retransmission, an ACK or a closed window is not. A timeout
    /// of a last segment that was dropped before the capture point can pass for idle time.
    #[inline]
    fn was_idle(
        &self,
        from: Side,
        verdict: &SegmentVerdict,
        connection: &Connection,
        now: Timestamp,
    ) -> bool {
        let Some(pause) = self.rate.pause_until(now) else { return false };
        if pause <= HOST_DELAY || verdict.flags.follows_loss() || self.was_window_closed {
            return false;
        }
        let was_awaiting_ack =
            connection.sender(from).snd_una().is_some_and(|snd_una| snd_una < verdict.start);
        if RateMeter::is_idle(pause) {
            // A capture filter may have left out the ACKs of a write that had ended.
            return self.has_ended_write || !was_awaiting_ack;
        }
        // A shorter pause is idle time only between two responses, and only if the path does not explain it.
        let is_between_responses = self.has_ended_write && self.has_peer_sent_data && !was_awaiting_ack;
        let path_delay = connection.path().base_rtt().unwrap_or_default() * IDLE_ROUND_TRIPS + HOST_DELAY;
        is_between_responses && pause > path_delay
    }
}

impl TransferMeters {
    /// Starts to measure a transfer at the segment `arrival`. What has been acknowledged so far goes in the first bin.
    fn new(arrival: &Arrival, verdict: &SegmentVerdict, connection: &Connection) -> Box<TransferMeters> {
        let sender = connection.sender(arrival.from);
        let start = sender.first_data_time().unwrap_or(arrival.at.time);
        let mut acked_bytes = Timeline::of_transfer(start);
        acked_bytes.add(start, sender.acked_bytes().unwrap_or(0));
        Box::new(TransferMeters {
            tracker: TransferTracker::new(arrival.from, connection, verdict.start),
            acked_bytes,
        })
    }
}
