//! Decides what held each round of a transfer back. Every threshold scales with the flow's own RTT, rate or MSS.
//!
//! The congestion window cannot be seen, so it is followed by the sizes of flights. BBR held back by a small send
//! buffer can pass for slow start, and a policer for loss.

use serde::{Deserialize, Serialize};

use super::bottleneck::{DeliveryRate, PacketTrains};
use super::round::{Flight, Round};
use super::{Limit, LimitTimes, LimitVerdict};
use crate::base::units::TimeDelta;
use crate::tcp::fraction::Fraction;

/// A round at this share of the bottleneck's rate kept it busy. CUBIC's window swings between 70% and all of it.
const BUSY_SHARE: f64 = 0.85;
/// A loss-based sender takes about this many rounds to win back a halved window of ordinary size.
const ROUNDS_TO_RECOVER: u32 = 50;
/// Congestion avoidance with delayed ACKs adds a segment every two rounds, so after more than this it has stopped.
const MAX_ROUNDS_BETWEEN_GROWTH: u32 = 3;
/// Slow start grows a flight by half even with delayed ACKs, so growth by more than this much is no steady state.
const SLOW_START_GROWTH: Fraction = Fraction(1, 4);

/// What is known of the whole transfer when its rounds are classified.
#[derive(Clone, Copy)]
pub(super) struct TransferContext<'a> {
    pub base_rtt: TimeDelta,
    pub mss: u32,
    /// Some segment was or may have been lost. It is false if every retransmission has since proved spurious.
    pub has_losses: bool,
    /// The sender is likely to space its packets out, so its trains may show its own pace and not the link's.
    pub is_paced: bool,
    pub trains: &'a PacketTrains,
}

/// The last time that the sender had to reduce its congestion window.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct WindowReduction {
    /// [`Limit::Loss`] or [`Limit::Ecn`].
    cause: Limit,
    rounds_ago: u32,
}

/// Adds up the time that a transfer's rounds spent under each limit.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct LimitClassifier {
    #[serde(with = "super::ExactLimitTimes")]
    limits: LimitTimes,
    previous_flight: Flight,
    /// What limited the previous round while its data was flowing.
    previous_limit: Option<Limit>,
    /// The rate of the rounds that kept a queue standing at the bottleneck.
    rate_with_queue: DeliveryRate,
    /// The rate of the rounds that the link limited, with or without a queue.
    rate_at_link_limit: DeliveryRate,
    /// The largest flight since the congestion window was last reduced.
    max_flight_bytes: u64,
    rounds_since_growth: u32,
    reduction: Option<WindowReduction>,
}

/// Whether `round` itself kept a queue standing. A sender that runs out of data has met a queue, and has not made it.
fn made_queue(round: &Round, previous: &Flight, context: TransferContext) -> bool {
    round.had_standing_queue(context.base_rtt, context.mss) && !round.flight.was_app_limited(previous)
}

impl LimitClassifier {
    /// Classifies the next `rounds` of the transfer.
    pub(crate) fn classify(&mut self, rounds: &[Round], context: TransferContext) {
        // The bottleneck's rate is measured first, since a queue in a late round also explains the early ones.
        let mut previous = self.previous_flight;
        for round in rounds {
            if made_queue(round, &previous, context) {
                self.rate_with_queue.add(round.delivered_bytes, round.flowing_time);
            }
            previous = round.flight;
        }
        let capacity_bps = self.capacity_bps(context);
        for round in rounds {
            self.follow_congestion_window(round, context);
            let limit = self.limit_while_flowing(round, capacity_bps, context);
            if limit == Limit::Link {
                self.rate_at_link_limit.add(round.delivered_bytes, round.flowing_time);
            }
            self.limits.add(limit, round.flowing_time);
            self.limits.add(self.limit_while_stalled(&round.flight, limit, context), round.stalled_time);
            self.limits.add(Limit::Receiver, round.zero_window_time);
            self.previous_limit = Some(limit);
            self.previous_flight = round.flight;
        }
    }

    /// The bottleneck's rate, if a standing queue or many packet trains have shown it.
    fn capacity_bps(&self, context: TransferContext) -> Option<f64> {
        let by_trains = context.trains.rate();
        match self.rate_with_queue.bps() {
            Some(by_queue) => Some(by_trains.map_or(by_queue, |rate| rate.bps.max(by_queue))),
            // A sender that has met neither a queue nor a loss has not found the link's rate.
            None if context.is_paced && !context.has_losses => None,
            None => by_trains.filter(|rate| rate.is_agreed).map(|rate| rate.bps),
        }
    }

    /// Notes whether the congestion window grew or was reduced in `round`.
    fn follow_congestion_window(&mut self, round: &Round, context: TransferContext) {
        let flight = &round.flight;
        // A sender reduces its window for any retransmission, even a spurious one, and after a pause (RFC 5681 section
        // 4.1).
        if flight.has_retransmission || flight.begins_response || round.stalled_time > TimeDelta::ZERO {
            self.max_flight_bytes = 0;
        }
        let has_grown = flight.bytes >= self.max_flight_bytes + u64::from(context.mss);
        self.rounds_since_growth = if has_grown { 0 } else { self.rounds_since_growth.saturating_add(1) };
        self.max_flight_bytes = self.max_flight_bytes.max(flight.bytes);

        let previous = &self.previous_flight;
        let has_new_loss = context.has_losses && flight.losses_so_far > previous.losses_so_far;
        let has_new_mark = flight.congestion_signals_so_far > previous.congestion_signals_so_far;
        if has_new_loss || has_new_mark {
            let cause = if has_new_loss { Limit::Loss } else { Limit::Ecn };
            self.reduction = Some(WindowReduction { cause, rounds_ago: 0 });
            self.max_flight_bytes = 0;
        } else if let Some(reduction) = &mut self.reduction {
            reduction.rounds_ago = reduction.rounds_ago.saturating_add(1);
        }
    }

    /// Whether the sender was recovering from a loss in `flight` or the one before it.
    fn was_in_recovery(&self, flight: &Flight, context: TransferContext) -> bool {
        context.has_losses && (flight.has_retransmission || self.previous_flight.has_retransmission)
    }

    /// What limited `round` while its data was flowing. The first rule that fits decides.
    fn limit_while_flowing(
        &self,
        round: &Round,
        capacity_bps: Option<f64>,
        context: TransferContext,
    ) -> Limit {
        let flight = &round.flight;
        if made_queue(round, &self.previous_flight, context) {
            return Limit::Link;
        }
        let is_at_capacity =
            capacity_bps.is_some_and(|capacity| round.delivery_bps() >= BUSY_SHARE * capacity);
        // The last flight of a response always runs out of data, so it is taken to be like the one before.
        let is_tail_of_response = flight.ends_response && !flight.begins_response;
        if is_tail_of_response
            && !is_at_capacity
            && let Some(limit) = self.previous_limit
        {
            return limit;
        }
        if round.zero_window_time > TimeDelta::ZERO {
            return Limit::Receiver;
        }
        if flight.filled_window(context.mss)
            && let Some(limit) = self.limit_with_full_window(flight, is_at_capacity, context)
        {
            return limit;
        }
        if flight.was_app_limited(&self.previous_flight) {
            return Limit::Sender;
        }
        if is_at_capacity {
            return Limit::Link;
        }
        self.limit_by_congestion_window(flight)
    }

    /// What limited a flight that filled the receive window; `None` if that window was only keeping pace with slow
    /// start.
    fn limit_with_full_window(
        &self,
        flight: &Flight,
        is_at_capacity: bool,
        context: TransferContext,
    ) -> Option<Limit> {
        // A larger window would only lengthen a queue that is known to form at this rate.
        let is_link_saturated = is_at_capacity && self.rate_with_queue.bps().is_some();
        if is_link_saturated && !flight.filled_backlogged_window(context.mss) {
            return Some(Limit::Link);
        }
        // A hole holds the window's left edge back, so a sender in recovery fills any window.
        if self.was_in_recovery(flight, context) {
            return Some(Limit::Loss);
        }
        // A receiver that tunes its buffer opens its window in step with slow start, and no setting would help.
        let previous_bytes = self.previous_flight.bytes;
        let is_in_slow_start = self.rounds_since_growth == 0
            && flight.bytes > previous_bytes + SLOW_START_GROWTH.of_count(previous_bytes);
        if is_in_slow_start { None } else { Some(Limit::Receiver) }
    }

    /// What limited a flight that neither the link, the receiver nor the application visibly held back.
    fn limit_by_congestion_window(&self, flight: &Flight) -> Limit {
        let is_growing = self.rounds_since_growth <= MAX_ROUNDS_BETWEEN_GROWTH;
        if let Some(reduction) = self.reduction
            && (is_growing || reduction.rounds_ago < ROUNDS_TO_RECOVER)
        {
            reduction.cause
        } else if is_growing || flight.begins_response {
            Limit::SlowStart
        } else {
            // The flights have stopped growing with no sign of congestion: a small send buffer, or pacing.
            Limit::Sender
        }
    }

    /// What the sender was waiting for while nothing of `flight` arrived.
    fn limit_while_stalled(&self, flight: &Flight, while_flowing: Limit, context: TransferContext) -> Limit {
        let previous = &self.previous_flight;
        let had_more_to_send = !previous.ends_with_short_write && !flight.was_app_limited(previous);
        if self.was_in_recovery(flight, context) {
            Limit::Loss
        } else if while_flowing == Limit::Receiver {
            Limit::Receiver
        } else if had_more_to_send && context.has_losses {
            // A sender that had data to send, and room to send it, was waiting for its retransmission timer.
            Limit::Loss
        } else {
            Limit::Sender
        }
    }

    /// The verdict on the rounds so far; `None` if they took no time.
    pub(crate) fn finish(self, context: TransferContext) -> Option<LimitVerdict> {
        if self.limits.total() <= TimeDelta::ZERO {
            return None;
        }
        let mut verdict = LimitVerdict { limits: self.limits, bottleneck_bps: None, had_link_alone: false };
        let main_limit = self.limits.main();
        if main_limit == Limit::Link
            && let Some(sustained_bps) = self.rate_with_queue.bps().or(self.rate_at_link_limit.bps())
            && context.trains.confirm_as_link_rate(sustained_bps)
        {
            verdict.bottleneck_bps = Some(sustained_bps);
            verdict.had_link_alone = true;
        } else if let Some(rate) = context.trains.rate()
            && rate.is_agreed
            // The trains of a sender that holds itself back show its own pace, and not the link's.
            && main_limit != Limit::Sender
        {
            verdict.bottleneck_bps = Some(rate.bps);
        }
        Some(verdict)
    }
}
