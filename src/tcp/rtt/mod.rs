//! Measures the round-trip time as two legs: from the capture point to each host and back.
//!
//! The time from data to its ACK measures the leg to the receiver. The leg to the sender is measured by the handshake,
//! by data in the other direction, or by the time that the sender takes to echo an ACK's timestamp. The sum of the two
//! is the path's RTT, wherever the capture was taken.
//!
//! A host may delay its reply, so each time is first of all a *bound*: the leg is no longer than that. It is a *sample*
//! only if something shows that the reply was prompt.
//!
//! A proxy may acknowledge data in the server's name. The *ACK leg* to a host ends at whatever sends the ACKs, and is
//! what TCP's timers and windows work on. Without a proxy, it is the leg to the host itself.
//!
//! This file holds the state and reads it. `sampling` feeds it.

mod echo;
mod leg;
mod proxy;
mod sampling;

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use self::echo::EchoTimer;
pub(super) use self::echo::TimestampCarrier;
pub(crate) use self::leg::Leg;
use self::proxy::ProxyDetector;
pub(super) use self::sampling::AckSample;
use super::fraction::Fraction;
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::{INITIAL_TTLS, Pair, Side};

/// A wait of this much of the RTT changes no conclusion, whatever caused it.
const NEGLIGIBLE: Fraction = Fraction(1, 16);
/// A sample that exceeds the minimum by no more than this much of it shows jitter, and no queue.
const JITTER: Fraction = Fraction(1, 8);
/// A host on the capture's own link answers within this time.
const SAME_LINK_LEG: TimeDelta = TimeDelta::micros(200);
/// The capturing host's own TCP answers within this time. Across a switch and two network cards it seldom can.
const OWN_HOST_LEG: TimeDelta = TimeDelta::micros(100);
/// A host whose quickest answer takes this long is not the capturing host, whatever its TTL.
const DISTANT_LEG: TimeDelta = TimeDelta::millis(1);
/// A packet with one of these TTLs has crossed 40 routers if it began at 64. Lower ones are set on purpose, as by BGP.
const WORN_TTLS: RangeInclusive<u8> = 4..=24;
/// The initial TTLs but 64, with which a Linux host answers its own containers from its public address.
const HYPERVISOR_TTLS: [u8; 2] = [128, 255];
/// No path of so many routers has a shorter round trip.
const LEG_OF_MANY_ROUTERS: TimeDelta = TimeDelta::millis(10);
/// The capture point is beside a host if the leg to the other host is more than this many times as long.
const BESIDE_RATIO: i64 = 10;

/// A step of the handshake that was timed from the last of several SYNs or SYN-ACKs, and may answer an earlier one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct AmbiguousStep {
    responder: Side,
    elapsed: TimeDelta,
}

/// What is known of a connection's round-trip time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PathRtt {
    /// The ACK leg to each host.
    legs: Pair<Leg>,
    /// The timestamps on their way to each host.
    echoes: Pair<EchoTimer>,
    /// The TTL of each host's last packet.
    ttls: Pair<Option<u8>>,
    proxy: ProxyDetector,
    ambiguous_step: Option<AmbiguousStep>,
    /// The bound on the whole RTT that the handshake gave.
    handshake_bound: Option<TimeDelta>,
}

// The whole path.
impl PathRtt {
    /// The RTT with empty queues. If only one leg has been measured, it is that leg.
    #[inline]
    pub(crate) fn base_rtt(&self) -> Option<TimeDelta> {
        sum_of_known(self.min_leg(Side::First), self.min_leg(Side::Second))
    }

    /// The RTT as last measured. If only one leg has been measured, it is that leg.
    #[inline]
    pub(crate) fn rtt(&self) -> Option<TimeDelta> {
        let latest = |host: Side| self.proxy.leg(host).or(self.legs[host].latest());
        sum_of_known(latest(Side::First), latest(Side::Second))
    }

    /// The sum of the ACK legs with empty queues; `None` unless both are measured, or one is and the other is
    /// negligible.
    pub(super) fn whole_base_rtt(&self) -> Option<TimeDelta> {
        match (self.min_ack_leg(Side::First), self.min_ack_leg(Side::Second)) {
            (Some(first), Some(second)) => Some(first + second),
            (Some(first), None) => Some(first + self.negligible_leg(Side::Second, first)?),
            (None, Some(second)) => Some(second + self.negligible_leg(Side::First, second)?),
            (None, None) => None,
        }
    }

    /// The tightest upper bound on the base RTT.
    pub(crate) fn rtt_at_most(&self) -> Option<TimeDelta> {
        let Some((first, second)) = self.leg_at_most(Side::First).zip(self.leg_at_most(Side::Second)) else {
            return self.handshake_bound;
        };
        let by_legs = first + second;
        Some(self.handshake_bound.map_or(by_legs, |by_handshake| by_legs.min(by_handshake)))
    }

    /// Whether something nearer than the server acknowledges data in its name.
    pub(crate) fn is_proxied(&self) -> bool {
        Side::BOTH.into_iter().any(|host| self.proxy.leg(host).is_some())
    }
}

// One leg.
impl PathRtt {
    /// The shortest round trip from the capture point to `host` itself, even if a proxy acknowledges for it.
    pub(crate) fn min_leg(&self, host: Side) -> Option<TimeDelta> {
        self.proxy.leg(host).or(self.min_ack_leg(host))
    }

    /// The tightest upper bound on the round trip from the capture point to `host`.
    pub(crate) fn leg_at_most(&self, host: Side) -> Option<TimeDelta> {
        self.proxy.leg(host).or(self.legs[host].at_most())
    }

    /// The shortest round trip from the capture point to whatever acknowledges for `host`.
    #[inline]
    pub(super) fn min_ack_leg(&self, host: Side) -> Option<TimeDelta> {
        self.legs[host].min()
    }

    /// The ACK leg to `host` with its present queue if a recent sample shows that, and otherwise with none.
    #[inline]
    pub(super) fn current_ack_leg(&self, host: Side, now: Timestamp) -> Option<TimeDelta> {
        self.legs[host].recent(now).or(self.legs[host].min())
    }

    /// The current ACK leg to `host` or, failing that, a bound on it. It guides the analysis, and is never reported.
    #[inline]
    pub(super) fn current_ack_leg_or_bound(&self, host: Side, now: Timestamp) -> Option<TimeDelta> {
        self.current_ack_leg(host, now).or(self.legs[host].at_most()).or(self.handshake_bound)
    }

    /// The network's part of a wait for `host`'s response, with whatever queue the path has at `now`.
    #[inline]
    pub(crate) fn response_leg(&self, host: Side, now: Timestamp) -> Option<TimeDelta> {
        let min = self.min_response_leg(host)?;
        let with_queue = self.legs[host].recent(now).filter(|&recent| recent > min + JITTER.of(min));
        Some(self.proxy.leg(host).or(with_queue).unwrap_or(min))
    }

    /// The network's part of a wait for `host`'s response, with empty queues.
    ///
    /// A leg that has no sample is still known if it is too short to matter.
    pub(crate) fn min_response_leg(&self, host: Side) -> Option<TimeDelta> {
        if let Some(leg) = self.min_leg(host) {
            return Some(leg);
        }
        if self.is_on_same_link(host) {
            return self.legs[host].at_most();
        }
        self.negligible_leg(host, self.min_ack_leg(!host)?)
    }

    /// The leg to `host`, if it is the shorter one. Only then can it safely be added to old samples of the other leg.
    pub(crate) fn leg_if_shorter(&self, host: Side) -> Option<TimeDelta> {
        let other_leg = self.min_ack_leg(!host)?;
        let leg = self.min_ack_leg(host).or_else(|| self.negligible_leg(host, other_leg))?;
        (leg <= other_leg && !self.is_proxied()).then_some(leg)
    }

    /// A stand-in for the unmeasured leg to `host`, if that is negligible next to `other_leg`.
    ///
    /// Either a bound shows that, or TTLs show that `host` is on the capture's link while the other host is not. A
    /// tunnel or a bridge, which leaves the TTL alone, fools the second test.
    fn negligible_leg(&self, host: Side, other_leg: TimeDelta) -> Option<TimeDelta> {
        let negligible = NEGLIGIBLE.of(other_leg);
        if let Some(bound) = self.legs[host].at_most()
            && bound <= negligible
        {
            return Some(bound);
        }
        let is_only_local_host =
            INITIAL_TTLS.contains(&self.ttls[host]?) && !INITIAL_TTLS.contains(&self.ttls[!host]?);
        (is_only_local_host && SAME_LINK_LEG <= negligible).then_some(TimeDelta::ZERO)
    }

    /// Whether nearly all of the path lies between the capture point and the other host.
    pub(super) fn is_beside(&self, host: Side) -> bool {
        let Some(own_leg) = self.legs[host].at_most() else { return false };
        let Some(other_leg) = self.legs[!host].at_most() else { return false };
        own_leg * BESIDE_RATIO < other_leg
    }

    /// Whether nothing that drops packets lies between the capture point and `host`: its packets have crossed no
    /// router, and it answers as quickly as a kernel can.
    pub(crate) fn is_adjacent(&self, host: Side) -> bool {
        let is_unrouted = self.ttls[host].is_some_and(|ttl| INITIAL_TTLS.contains(&ttl));
        is_unrouted && self.legs[host].at_most().is_some_and(|leg| leg < OWN_HOST_LEG)
    }

    /// Whether `host`'s TTL claims more routers than its answers had the time to cross.
    pub(crate) fn has_impossible_ttl(&self, host: Side) -> bool {
        let is_worn = self.ttls[host].is_some_and(|ttl| WORN_TTLS.contains(&ttl));
        is_worn && self.legs[host].at_most().is_some_and(|leg| leg < LEG_OF_MANY_ROUTERS)
    }

    /// Whether no router lies between the two ends, and `host`'s TTL is one that a virtual machine's NAT gives.
    pub(crate) fn has_hypervisor_ttl(&self, host: Side) -> bool {
        let is_other_unrouted = self.ttls[!host].is_some_and(|ttl| INITIAL_TTLS.contains(&ttl));
        is_other_unrouted && self.ttls[host].is_some_and(|ttl| HYPERVISOR_TTLS.contains(&ttl))
    }

    /// Whether the capture was taken on `host`: it is adjacent, and the other host is shown to be further away or the
    /// link's header has `named` it. The header alone decides for a host that has never answered.
    ///
    /// A capture on a tap or a router right in front of the host passes for this.
    pub(crate) fn is_capture_host(&self, host: Side, named: Option<Side>) -> bool {
        if let Some(named) = named {
            return named == host && (self.legs[host].at_most().is_none() || self.is_adjacent(host));
        }
        let is_other_routed = self.ttls[!host].is_some_and(|ttl| !INITIAL_TTLS.contains(&ttl));
        self.is_adjacent(host) && (is_other_routed || self.min_ack_leg(!host) >= Some(DISTANT_LEG))
    }

    /// Whether `host` answers so quickly that no router's queue can lie between it and the capture point.
    pub(super) fn is_on_same_link(&self, host: Side) -> bool {
        self.legs[host].at_most().is_some_and(|leg| leg < SAME_LINK_LEG)
    }
}

/// Adds two legs, leaving out one that is unknown; `None` if both are.
#[inline]
fn sum_of_known(first: Option<TimeDelta>, second: Option<TimeDelta>) -> Option<TimeDelta> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first + second),
        _ => first.or(second),
    }
}
