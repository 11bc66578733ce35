//! Recognises a client that tries one address of a service after another.
//!
//! Such attempts make a *race*, which the first to get a SYN-ACK wins. The winner's time to connect then runs from the
//! first attempt's SYN, and the others are abandoned and are no failures of their own.

mod attempt;
mod unsent;

use std::net::SocketAddr;

use foldhash::HashMap;

use self::attempt::{Attempt, link_address_of};
use self::unsent::UnsentAttempt;
use super::Analysis;
use super::flow::Flow;
use super::open_flows::FlowHandle;
use super::routing::RoutedPacket;
use crate::base::units::{FrameNo, Moment, Period, Timestamp};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::flow::expiry::Slot;
use crate::metrics::flow::{AttemptFailure, Fallback};
use crate::proto::dns::{Resolution, SiteId};
use crate::proto::transaction::Setup;

/// The most attempts to one port that are remembered. Clients open six connections to a site at once.
const MAX_OPEN_PER_PORT: usize = 16;
/// The most attempts in one race.
const MAX_RIVALS: usize = 16;

/// The latest attempts by the server's port, oldest first. Some may have succeeded since.
#[derive(Default)]
pub(super) struct Attempts {
    by_port: HashMap<u16, Vec<Attempt>>,
    unsent: Vec<UnsentAttempt>,
    /// Until there has been a race, no SYN-ACK needs a look.
    has_races: bool,
}

/// A flow's part in a race.
#[derive(Clone, Default)]
pub(super) struct Race {
    /// The other attempts, in order.
    rivals: Vec<FlowHandle>,
    /// The race's first attempt, unless that is this flow.
    first: Option<FirstAttempt>,
    standing: Standing,
    /// DNS shows that IPv4 followed IPv6 for one name. Any other race is void if an abandoned attempt goes on.
    is_certain: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Standing {
    #[default]
    Undecided,
    Won,
    Lost,
}

#[derive(Clone)]
struct FirstAttempt {
    server: SocketAddr,
    syn: Moment,
    lookup: Option<Resolution>,
    failure: AttemptFailure,
    /// The frame that showed its failure, and the SYN of each attempt so far.
    frames: Vec<FrameNo>,
    /// How many attempts came before this flow's.
    attempts: usize,
}

impl Race {
    fn first_if_won(&self) -> Option<&FirstAttempt> {
        self.first.as_ref().filter(|_| self.standing == Standing::Won)
    }

    /// The attempts that came before this flow's own `syn`, if this flow won.
    pub(super) fn fallback(&self, syn: Moment, capture_start: Timestamp) -> Option<Fallback> {
        let first = self.first_if_won()?;
        Some(Fallback {
            first_server: first.server,
            failure: first.failure,
            attempts: first.attempts,
            period: Period::lasting(first.syn.time - capture_start, syn.time - first.syn.time),
            frames: first.frames.clone(),
        })
    }
}

impl Flow {
    /// `setup` with the time that went on earlier attempts, and with the lookup that came before those.
    pub(super) fn with_earlier_attempts(&self, mut setup: Setup) -> Setup {
        if let Some(first) = self.obstacles.as_ref().and_then(|log| log.race.first_if_won()) {
            setup.dns = first.lookup.or(setup.dns);
            setup.connect = setup.connect.map(|(_, end)| (first.syn.time, end));
        }
        setup
    }

    /// Whether it lost a race, and never opened.
    pub(super) fn was_abandoned(&self) -> bool {
        self.has_lost_race()
            && self.tcp.as_ref().is_none_or(|tcp| tcp.connection.handshake().completed().is_none())
    }

    fn has_lost_race(&self) -> bool {
        self.obstacles.as_ref().is_some_and(|log| log.race.standing == Standing::Lost)
    }

    fn race_mut(&mut self) -> &mut Race {
        &mut self.obstacles.get_or_insert_default().race
    }
}

impl Analysis {
    /// Follows a SYN or a SYN-ACK that its flow has just tracked.
    #[inline(never)]
    pub(super) fn on_handshake_segment(&mut self, routed: &RoutedPacket, segment: &Tcp) {
        let is_syn_ack = segment.has(Flags::ACK);
        let may_be_in_race = if is_syn_ack {
            self.attempts.has_races
        } else {
            routed.ip.dst.is_ipv6()
                || !self.shared.lookups.host_names.is_empty()
                || !self.attempts.by_port.is_empty()
        };
        if !may_be_in_race {
            return;
        }
        let Some((slot, _)) = self.flows.find(&routed.key([segment.src_port, segment.dst_port])) else {
            return;
        };
        let flow = &self.flows[slot];
        if flow.first.frame == self.at.frame && !is_syn_ack {
            self.on_attempt(routed, slot, segment.dst_port);
            return;
        }
        let Some(log) = &flow.obstacles else { return };
        match log.race.standing {
            Standing::Undecided if is_syn_ack => self.decide_race(slot),
            Standing::Lost if !log.race.is_certain => self.void_race(slot),
            _ => {}
        }
    }

    /// Handles the first SYN of the flow in `slot`.
    fn on_attempt(&mut self, routed: &RoutedPacket, slot: Slot, port: u16) {
        let now = self.at.time;
        let names = &self.shared.lookups.host_names;
        let flow = &self.flows[slot];
        let server = routed.ip.dst;
        let claimed_site = lookup_of(flow).map(|lookup| lookup.site);
        let mut attempt = Attempt {
            flow: FlowHandle { slot, id: flow.id },
            client: routed.ip.src,
            server,
            link_address: link_address_of(routed),
            site: claimed_site.or_else(|| names.get(server, None).map(|name| SiteId::of(name))),
        };

        let mut open = self.attempts.by_port.remove(&port).unwrap_or_default();
        let followed = open.iter().position(|old| {
            old.is_of_same_host(&attempt)
                && self.may_be_followed(old)
                && old.is_followed_by(
                    &attempt,
                    &self.flows[old.flow.slot],
                    &self.shared.lookups.host_names,
                    now,
                )
        });
        let followed = followed.map(|place| open.remove(place));
        let names = &self.shared.lookups.host_names;
        if let Some(earlier) = followed {
            let is_certain =
                earlier.shares_name_with(&attempt, names) && earlier.is_ipv6_before_ipv4(&attempt);
            attempt.site = earlier.site.or(attempt.site);
            self.join_race(earlier.flow, attempt.flow, is_certain);
        } else if !self.attempts.unsent.is_empty() {
            self.follow_unsent_attempt(&attempt, port);
        }
        if server.is_ipv6() || attempt.site.is_some() {
            if open.len() >= MAX_OPEN_PER_PORT {
                let oldest_over = open.iter().position(|old| !self.may_be_followed(old));
                open.remove(oldest_over.unwrap_or(0));
            }
            open.push(attempt);
        }
        if !open.is_empty() {
            self.attempts.by_port.insert(port, open);
        }
    }

    /// Whether the client of `attempt` may still be waiting for it. If so, its flow is open and awake.
    fn may_be_followed(&mut self, attempt: &Attempt) -> bool {
        self.flows.get(attempt.flow).is_some_and(|flow| flow.may_be_followed_at(self.at.time))
    }

    /// Makes `next` a rival of `earlier`, and of those that `earlier` followed.
    fn join_race(&mut self, earlier: FlowHandle, next: FlowHandle, is_certain: bool) {
        let flow = &mut self.flows[earlier.slot];
        let Some(stalled) = flow.stalled() else { return };
        let own_start = FirstAttempt {
            server: flow.ends[Side::Second],
            syn: flow.first,
            lookup: lookup_of(flow),
            failure: stalled.failure,
            frames: vec![flow.first.frame, stalled.since.frame],
            attempts: 0,
        };
        let mut race = flow.race_mut().clone();
        if race.rivals.len() >= MAX_RIVALS {
            return;
        }
        race.rivals.push(earlier);
        race.is_certain |= is_certain;
        let first = race.first.get_or_insert(own_start);
        first.attempts += 1;
        first.frames.push(self.at.frame);
        for &rival in &race.rivals {
            if let Some(other) = self.race_of(rival) {
                other.rivals.push(next);
                other.is_certain = race.is_certain;
            }
        }
        *self.flows[next.slot].race_mut() = race;
        self.attempts.has_races = true;
    }

    /// Lets the flow in `slot` win its race.
    fn decide_race(&mut self, slot: Slot) {
        let race = self.flows[slot].race_mut();
        race.standing = Standing::Won;
        if let Some(FirstAttempt { failure: AttemptFailure::NoNeighbour, server, .. }) = race.first {
            self.neighbours.abandon(server.ip());
        }
        for rival in race.rivals.clone() {
            if let Some(other) = self.race_of(rival) {
                other.standing = Standing::Lost;
            }
        }
    }

    /// Makes the flow in `slot` and its rivals separate connections again.
    fn void_race(&mut self, slot: Slot) {
        for rival in std::mem::take(self.flows[slot].race_mut()).rivals {
            if let Some(other) = self.race_of(rival) {
                *other = Race::default();
            }
        }
    }

    /// The race of a flow that is still open, for changing it.
    fn race_of(&mut self, handle: FlowHandle) -> Option<&mut Race> {
        let flow = self.flows.get(handle)?;
        if let Some(log) = &mut self.change_log {
            log.on_packet(handle.id);
        }
        Some(flow.race_mut())
    }
}

/// The lookup that the flow's client waited for.
fn lookup_of(flow: &Flow) -> Option<Resolution> {
    flow.tcp.as_ref()?.dns_wait.as_deref().copied()
}
