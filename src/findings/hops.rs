//! Follows slow answers from one host to the next.
//!
//! A proxy or an application that answers late may only have waited for a call of its own. Such a call starts after
//! the request has come, ends before the answer leaves, and is made by the same host.

use std::net::{IpAddr, SocketAddr};

use crate::base::units::{FlowId, FrameNo, Period, TimeDelta};

/// A host passes a request on, and an answer back, within this time.
const RELAY_TIME: TimeDelta = TimeDelta::millis(20);
/// How many of the waits that start within another are examined as its calls. It keeps the search linear.
const MAX_CANDIDATES: usize = 256;
/// The most callers in a chain. Real systems have fewer tiers.
const MAX_CALLERS: usize = 8;

/// One request that took long.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub client: IpAddr,
    pub server: SocketAddr,
    pub flow: FlowId,
    /// From the start of the request to its end.
    pub period: Period,
    /// The part of `period` that the server took.
    pub server_time: TimeDelta,
    /// The frames on either side of the wait.
    pub frames: [FrameNo; 2],
    /// It is within the report's scope, and not only known for what it may explain.
    pub is_in_scope: bool,
}

impl Hop {
    /// Whether `call` may be a request that this hop's server made in order to answer.
    fn may_have_made(&self, call: &Hop) -> bool {
        let (outer, inner) = (self.period, call.period);
        let is_within = outer.start <= inner.start && inner.end <= outer.end && outer != inner;
        if !is_within || call.server == self.server || call.flow == self.flow {
            return false;
        }
        let host = self.server.ip();
        let caller = call.client;
        if caller == host {
            return true;
        }
        // A host has other addresses than the one that it is reached at: loopback, a second interface, or one
        // behind a NAT. Then only the times can show the link.
        let is_on_loopback = host.is_loopback() || caller.is_loopback();
        let fits_closely = inner.start - outer.start <= RELAY_TIME && outer.end - inner.end <= RELAY_TIME;
        caller != self.client && (is_on_loopback || fits_closely)
    }
}

/// How one slow answer relates to the others.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Link {
    /// The time that its server spent waiting for slow calls of its own, if that was most of its time.
    pub waited_for_calls: TimeDelta,
    /// The index of the hop that spent most of its time waiting for this one.
    caller: Option<usize>,
}

/// The link of each of `hops`, which must be in order of their starts.
pub(super) fn link(hops: &[Hop]) -> Vec<Link> {
    let mut links = vec![Link::default(); hops.len()];
    for (index, hop) in hops.iter().enumerate() {
        let is_most_of_wait = |time: TimeDelta| time * 2 >= hop.server_time;
        let first = hops.partition_point(|other| other.period.start < hop.period.start);
        let mut waited = TimeDelta::ZERO;
        let mut waited_until = hop.period.start;
        for (call_index, call) in hops.iter().enumerate().skip(first).take(MAX_CANDIDATES) {
            let Period { start, end } = call.period;
            if start >= hop.period.end {
                break;
            }
            if !hop.may_have_made(call) {
                continue;
            }
            waited += (end - start.max(waited_until)).at_least_zero();
            waited_until = waited_until.max(end);
            // Of several hops that hold a call, the one that fits it most closely made it.
            let length = |index: usize| hops[index].period.length();
            let is_closest = links[call_index].caller.is_none_or(|other| length(index) < length(other));
            if is_most_of_wait(end - start) && is_closest {
                links[call_index].caller = Some(index);
            }
        }
        if is_most_of_wait(waited) {
            links[index].waited_for_calls = waited;
        }
    }
    links
}

/// The hops that waited for the one at `index`, outermost first.
pub(super) fn callers(hops: &[Hop], links: &[Link], index: usize) -> Vec<Hop> {
    let indices = std::iter::successors(links[index].caller, |&caller| links[caller].caller);
    let mut callers: Vec<_> = indices.take(MAX_CALLERS).map(|caller| hops[caller]).collect();
    callers.reverse();
    callers
}
