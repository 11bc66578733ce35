//! Says what held each round of a transfer back. Every threshold is a share of the flow's own RTT, rate or MSS.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::flow::Side;
use crate::flow::tcp::{Connection, Sender};
use crate::units::Span;

/// A transfer smaller than this many segments is over before any limit can show.
const BULK_SEGMENTS: u64 = 30;
const MAX_TRAINS: usize = 1024;
/// A round at this share of the bottleneck's rate kept it busy.
const BUSY: f64 = 0.85;
/// A loss-based sender takes about this many rounds to win back a halved window of ordinary size.
const ROUNDS_TO_RECOVER: u32 = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Loss,
    Link,
    Receiver,
    Sender,
    SlowStart,
}

impl Limit {
    pub const ALL: [Limit; 5] = [Limit::Loss, Limit::Link, Limit::Receiver, Limit::Sender, Limit::SlowStart];

    pub fn name(self) -> &'static str {
        ["loss", "link", "receiver", "sender", "slow_start"][self as usize]
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Limit::Loss => "losses kept the congestion window small",
            Limit::Link => "the bottleneck link was kept busy",
            Limit::Receiver => "the receiver's window was full",
            Limit::Sender => "the sender had no more ready to send",
            Limit::SlowStart => "the congestion window was still growing",
        }
    }
}

impl Serialize for Limit {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// The time spent under each limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits([Span; 5]);

impl Limits {
    pub fn time(&self, limit: Limit) -> Span {
        self.0[limit as usize]
    }

    pub fn total(&self) -> Span {
        self.0.into_iter().sum()
    }

    pub fn share(&self, limit: Limit) -> f64 {
        self.time(limit).as_secs() / self.total().as_secs()
    }

    pub fn main(&self) -> Limit {
        Limit::ALL.into_iter().max_by_key(|&limit| self.time(limit)).unwrap_or(Limit::Sender)
    }
}

impl Serialize for Limits {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut shares = out.serialize_map(Some(Limit::ALL.len()))?;
        for limit in Limit::ALL {
            shares.serialize_entry(limit.name(), &((self.share(limit) * 1000.0).round() / 1000.0))?;
        }
        shares.end()
    }
}

/// From one send to the first send after its ACK.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Round {
    /// Without the time that the window was closed.
    pub duration: Span,
    pub window_closed: Span,
    /// The part of `duration` that followed the end of a write.
    pub starved: Span,
    pub sent: u64,
    pub delivered: u64,
    pub filled_window: bool,
    /// The window that it filled had shrunk, so unread data was piling up. A receiver then also delays its ACKs.
    pub squeezed: bool,
    /// Segments lost from the start of the transfer to the end of the round.
    pub losses: u64,
    least_rtt: Option<Span>,
    rtt_samples: u32,
}

impl Round {
    #[inline]
    pub fn note_rtt(&mut self, rtt: Span) {
        self.least_rtt = Some(self.least_rtt.map_or(rtt, |least| least.min(rtt)));
        self.rtt_samples += 1;
    }

    fn rate(&self) -> f64 {
        self.duration.bits_per_sec(self.delivered).unwrap_or(0.0)
    }

    /// Whether every packet waited behind several others, for longer than jitter would explain.
    fn had_standing_queue(&self, base_rtt: Span, unit: u32) -> bool {
        let queue =
            self.least_rtt.filter(|_| self.rtt_samples >= 3).map_or(Span::ZERO, |least| least - base_rtt);
        !self.squeezed && queue > base_rtt / 4 && queue.as_secs() * self.rate() / 8.0 >= 3.0 * f64::from(unit)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Judge {
    limits: Limits,
    last: Option<Limit>,
    /// Rates at which short runs of segments were acknowledged.
    trains: Vec<f64>,
    /// Bytes delivered and time taken while a queue stood at the bottleneck.
    queued: (u64, Span),
    /// The same while it was busy, queue or not.
    busy: (u64, Span),
    rounds: u32,
    largest_round: u64,
    rounds_since_growth: u32,
    rounds_since_loss: u32,
    losses: u64,
}

impl Judge {
    #[inline]
    pub fn note_train(&mut self, rate: Option<f64>) {
        self.trains.extend(rate.filter(|_| self.trains.len() < MAX_TRAINS));
    }

    /// Pauses slow some trains and bunched ACKs speed a few, so the rate is read near the top. Also gives whether
    /// many trains agree on it.
    fn train_rate(&self) -> Option<(f64, bool)> {
        let mut rates = self.trains.clone();
        let rank = Some(rates.len() * 4 / 5).filter(|_| rates.len() >= 5)?;
        let rate = *rates.select_nth_unstable_by(rank, f64::total_cmp).1;
        let agreeing = rates.iter().filter(|&other| (other / rate - 1.0).abs() < 0.08).count();
        Some((rate, agreeing >= (rates.len() / 6).max(4)))
    }

    pub fn take(&mut self, rounds: &[Round], from: Side, tcp: &Connection) {
        let sender = &tcp.senders[from];
        let (base_rtt, unit) = (tcp.path.base_rtt().unwrap_or_default(), sender.sizes.unit());
        for round in rounds.iter().filter(|round| round.had_standing_queue(base_rtt, unit)) {
            self.queued = (self.queued.0 + round.delivered, self.queued.1 + round.duration);
        }
        let capacity = self.queued.1.bits_per_sec(self.queued.0).or_else(|| Some(self.train_rate()?.0));
        for round in rounds {
            let grew = round.sent >= self.largest_round + u64::from(unit);
            self.rounds_since_growth = if grew { 0 } else { self.rounds_since_growth + 1 };
            self.rounds_since_loss = if round.losses > self.losses { 0 } else { self.rounds_since_loss + 1 };
            self.largest_round =
                if round.losses > self.losses { 0 } else { self.largest_round.max(round.sent) };
            // Resends that later proved needless were no losses.
            self.losses = round.losses;
            let (has_lost, is_growing) =
                (self.losses.min(sender.losses()) > 0, self.rounds_since_growth <= 3);
            let limit = match () {
                _ if round.had_standing_queue(base_rtt, unit) => Limit::Link,
                _ if round.starved * 2 > round.duration => Limit::Sender,
                _ if round.filled_window || round.window_closed > Span::ZERO => Limit::Receiver,
                _ if self.rounds > 0 && capacity.is_some_and(|capacity| round.rate() >= BUSY * capacity) => {
                    Limit::Link
                }

                _ if has_lost && (is_growing || self.rounds_since_loss < ROUNDS_TO_RECOVER) => Limit::Loss,
                _ if self.rounds_since_growth <= 1 => Limit::SlowStart,
                _ => Limit::Sender,
            };
            if limit == Limit::Link {
                self.busy = (self.busy.0 + round.delivered, self.busy.1 + round.duration);
            }
            self.spend(limit, round);
        }
    }

    fn spend(&mut self, limit: Limit, round: &Round) {
        self.limits.0[limit as usize] += round.duration;
        self.limits.0[Limit::Receiver as usize] += round.window_closed;
        (self.last, self.rounds) = (Some(limit), self.rounds + 1);
    }

    /// The last round ran out of data, so it is taken to be like the one before unless it waited for a resend.
    pub fn finish(
        mut self,
        unfinished: &Round,
        still_closed: Span,
        sender: &Sender,
    ) -> (Option<Limits>, Option<f64>) {
        let Some(last) =
            self.last.filter(|_| sender.unique_bytes >= BULK_SEGMENTS * u64::from(sender.sizes.unit()))
        else {
            return (None, None);
        };
        let limit = if sender.losses() > self.losses && last != Limit::Link { Limit::Loss } else { last };
        self.spend(limit, &Round { window_closed: unfinished.window_closed + still_closed, ..*unfinished });
        let was_mostly_busy = self.limits.main() == Limit::Link;
        let sustained = self
            .queued
            .1
            .bits_per_sec(self.queued.0)
            .or(self.busy.1.bits_per_sec(self.busy.0))
            .filter(|_| was_mostly_busy);
        // A sender that never sent a burst never probed the link.
        let probed = self
            .train_rate()
            .filter(|&(_, is_agreed)| is_agreed && self.limits.main() != Limit::Sender)
            .map(|(rate, _)| rate);
        (Some(self.limits).filter(|limits| limits.total() > Span::ZERO), sustained.or(probed))
    }
}
