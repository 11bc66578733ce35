//! Measures the round-trip time as two legs, from the capture point to each host and back, as for TCP.
//!
//! QUIC makes that easier. No packet number is used twice, so every ACK says which packet it answers, and it also says
//! how long its sender held it back (RFC 9002 section 5).

use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::{Pair, Side};
use crate::tcp::Leg;

/// A leg that is this many times shorter than the other says next to nothing of the path, so it gives no RTT sample.
const NEGLIGIBLE_RATIO: i64 = 8;
/// A program on the capturing host answers within this time.
const OWN_HOST_LEG: TimeDelta = TimeDelta::micros(250);
/// A host whose quickest answer takes this long is somewhere else.
const DISTANT_LEG: TimeDelta = TimeDelta::millis(1);
/// A leg's latest sample describes its queue for this many of its own lengths. A host that only receives is
/// acknowledged about once a round trip.
const LEGS_WHILE_FRESH: i64 = 3;

/// The two legs of one connection.
#[derive(Clone, Default)]
pub(crate) struct Legs {
    legs: Pair<Leg>,
    /// The shortest time in which each host has answered, with nothing taken off.
    quickest_answers: Pair<Option<TimeDelta>>,
    last_sampled: Pair<Timestamp>,
}

impl Legs {
    /// The shortest round trip from the capture point to `host`.
    pub(crate) fn min(&self, host: Side) -> Option<TimeDelta> {
        self.legs[host].min()
    }

    /// The leg to `host` with its present queue if a recent sample shows that, and otherwise with none.
    pub(crate) fn current(&self, host: Side, now: Timestamp) -> Option<TimeDelta> {
        self.fresh(host, now).or(self.min(host))
    }

    fn fresh(&self, host: Side, now: Timestamp) -> Option<TimeDelta> {
        self.legs[host].latest().filter(|&leg| now - self.last_sampled[host] <= leg * LEGS_WHILE_FRESH)
    }

    /// The RTT with empty queues.
    pub(crate) fn base_rtt(&self) -> Option<TimeDelta> {
        Some(self.min(Side::First)? + self.min(Side::Second)?)
    }

    /// The RTT as last measured.
    pub(crate) fn latest_rtt(&self) -> Option<TimeDelta> {
        Some(self.legs[Side::First].latest()? + self.legs[Side::Second].latest()?)
    }

    /// The RTT with its present queues; `None` if the longer leg has no recent sample.
    pub(super) fn fresh_rtt(&self, now: Timestamp) -> Option<TimeDelta> {
        let longer = if self.legs[Side::First].latest() > self.legs[Side::Second].latest() {
            Side::First
        } else {
            Side::Second
        };
        Some(self.fresh(longer, now)? + self.current(!longer, now)?)
    }

    /// Whether the capture was taken on `host` or right beside it, and the other host is further away.
    pub(super) fn is_beside(&self, host: Side) -> bool {
        self.min(host).is_some_and(|leg| leg < OWN_HOST_LEG) && self.min(!host) >= Some(DISTANT_LEG)
    }

    /// Takes an ACK that came `elapsed` after its packet, and that `host` says it held back for `delay`.
    ///
    /// Gives the sample of the whole RTT that this makes.
    #[inline]
    pub(super) fn on_ack(
        &mut self,
        host: Side,
        elapsed: TimeDelta,
        delay: TimeDelta,
        now: Timestamp,
    ) -> Option<TimeDelta> {
        // Either the capture's clock has stepped back, or the host's word cannot be trusted.
        if elapsed < TimeDelta::ZERO || delay > elapsed {
            return None;
        }
        let quickest = self.quickest_answers[host].map_or(elapsed, |quickest| quickest.min(elapsed));
        self.quickest_answers[host] = Some(quickest);
        // A host's word alone never lowers the minimum (RFC 9002 section 5.2).
        let leg = (elapsed - delay).max(quickest);
        // The other leg's samples so far have given no RTT, and they may be the only ones without a queue.
        let is_first = self.min(host).is_none();
        self.legs[host].on_sample(leg, now);
        self.last_sampled[host] = now;
        let other_leg = self.current(!host, now)?;
        (is_first || leg * NEGLIGIBLE_RATIO > other_leg).then_some(leg + other_leg)
    }
}
