//! Recognises an attempt over IPv6 whose SYN never left the client, because the next hop could not be found.
//!
//! All that a capture shows of it is a neighbour solicitation just after an AAAA answer, and no reply.

use std::net::{IpAddr, SocketAddr};

use super::attempt::{Attempt, MIN_ATTEMPT_DELAY, link_address_of};
use super::{FirstAttempt, lookup_of};
use crate::analysis::Analysis;
use crate::analysis::routing::RoutedPacket;
use crate::base::units::Moment;
use crate::decode::layout::MAC_LEN;
use crate::metrics::flow::AttemptFailure;
use crate::proto::dns::Resolution;

/// The most solicitations that are remembered. A host has few next hops.
const MAX_UNSENT: usize = 8;

/// A solicitation that may stand for an attempt to connect.
#[derive(Clone, Copy)]
pub(super) struct UnsentAttempt {
    /// The server, or the router that leads to it.
    next_hop: IpAddr,
    at: Moment,
    link_address: Option<[u8; MAC_LEN]>,
    lookup: Resolution,
}

impl Analysis {
    /// Handles the first of a host's neighbour solicitations for `next_hop`.
    pub(in crate::analysis) fn on_first_solicitation(&mut self, routed: &RoutedPacket, next_hop: IpAddr) {
        let Some(lookup) = self.shared.lookups.just_gave_ipv6_address(self.at.time) else { return };
        let unsent = &mut self.attempts.unsent;
        if unsent.len() >= MAX_UNSENT {
            unsent.remove(0);
        }
        unsent.push(UnsentAttempt { next_hop, at: self.at, link_address: link_address_of(routed), lookup });
    }

    /// If `next`, which goes to `port`, takes the place of an attempt that was never sent, makes a race of the two.
    pub(super) fn follow_unsent_attempt(&mut self, next: &Attempt, port: u16) {
        let now = self.at.time;
        self.attempts.unsent.retain(|unsent| self.neighbours.is_waiting_for(unsent.next_hop, now));
        let is_followed = |unsent: &UnsentAttempt| {
            next.server.is_ipv4()
                && unsent.link_address == next.link_address
                && now - unsent.at.time >= MIN_ATTEMPT_DELAY
                && self.shared.lookups.host_names.get(next.server, Some(unsent.lookup.site)).is_some()
        };
        let Some(place) = self.attempts.unsent.iter().position(is_followed) else { return };
        let unsent = self.attempts.unsent.remove(place);
        let flow = &mut self.flows[next.flow.slot];
        // A client that has its IPv4 address only now was not waiting for IPv6.
        let own_lookup = lookup_of(flow);
        if own_lookup.is_some_and(|lookup| now - lookup.answered.time < MIN_ATTEMPT_DELAY) {
            return;
        }
        flow.race_mut().first = Some(FirstAttempt {
            server: SocketAddr::new(unsent.next_hop, port),
            syn: unsent.at,
            lookup: own_lookup.or(Some(unsent.lookup)),
            failure: AttemptFailure::NoNeighbour,
            frames: vec![unsent.at.frame, self.at.frame],
            attempts: 1,
        });
        self.attempts.has_races = true;
    }
}
