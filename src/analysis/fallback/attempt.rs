//! Decides whether one attempt to connect follows from the failure of another.
//!
//! Two attempts are for one service if they have the same port, and DNS gave both addresses for one name. If the
//! capture lacks the lookup, only a step from IPv6 to IPv4 is recognised, by its timing. An unrelated connection that
//! starts at just that moment fools this, unless the IPv6 attempt goes on.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use crate::analysis::flow::Flow;
use crate::analysis::open_flows::FlowHandle;
use crate::analysis::routing::RoutedPacket;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::layout::MAC_LEN;
use crate::flow::Side;
use crate::metrics::flow::AttemptFailure;
use crate::proto::dns::{HostNames, SiteId};

/// The least that a client should wait before it tries the next address (RFC 8305 section 5).
pub(super) const MIN_ATTEMPT_DELAY: TimeDelta = TimeDelta::millis(100);
/// The delays of Happy Eyeballs, with some slack: 200 ms in curl, 250 in RFC 8305, and 300 in Chrome and Go.
const HAPPY_EYEBALLS_DELAYS: RangeInclusive<TimeDelta> = TimeDelta::millis(190)..=TimeDelta::millis(350);
/// A client that is refused tries the next address at once, which may be a round trip later at the capture point.
const REACTION_TIME: TimeDelta = TimeDelta::millis(250);
/// The same, for addresses that no lookup relates, so that a coincidence is less likely.
const QUICK_REACTION_TIME: TimeDelta = TimeDelta::millis(20);
/// The longest first timeout for a SYN (RFC 2988), with some slack.
const LONGEST_FIRST_TIMEOUT: TimeDelta = TimeDelta::millis(3500);

/// An attempt to connect, after which its client may try another address.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub flow: FlowHandle,
    pub client: IpAddr,
    pub server: IpAddr,
    /// A host's two IP addresses share its link address.
    pub link_address: Option<[u8; MAC_LEN]>,
    /// The name that the server's address was looked up by.
    pub site: Option<SiteId>,
}

/// How an attempt stands that has had no SYN-ACK.
pub(super) struct Stalled {
    pub failure: AttemptFailure,
    /// The frame that refused it, or else its latest SYN.
    pub since: Moment,
}

impl Flow {
    /// `None` once the server has accepted it. The flow must have started with a SYN.
    pub(super) fn stalled(&self) -> Option<Stalled> {
        let handshake = self.tcp.as_ref()?.connection.handshake();
        if let Some(reset) = handshake.refused() {
            return Some(Stalled { failure: AttemptFailure::Reset, since: reset });
        }
        if !handshake.is_under_way() || self.has_heard_from(Side::Second) {
            return None;
        }
        let latest_syn = handshake.syn_moments(Side::First).last().unwrap_or(self.first);
        match self.obstacles.as_ref().and_then(|log| log.bounces.as_ref()) {
            Some(bounces) if bounces.latest.at.time >= latest_syn.time => Some(Stalled {
                failure: AttemptFailure::Bounce(bounces.latest.reason),
                since: bounces.latest.at,
            }),
            _ => Some(Stalled { failure: AttemptFailure::Silence, since: latest_syn }),
        }
    }

    /// Whether its client may still be waiting for it at `now`, or have just given up.
    pub(super) fn may_be_followed_at(&self, now: Timestamp) -> bool {
        let Some(stalled) = self.stalled() else { return false };
        // The wait between SYNs doubles, so a client that is still trying is never silent for longer than this.
        let longest_silence = (stalled.since.time - self.first.time) * 2 + LONGEST_FIRST_TIMEOUT;
        !self.has_lost_race() && now - stalled.since.time <= longest_silence
    }
}

impl Attempt {
    /// Whether DNS gave the address of `next` for the name that this attempt is for.
    pub(super) fn shares_name_with(&self, next: &Attempt, names: &HostNames) -> bool {
        self.site.is_some() && names.get(next.server, self.site).is_some()
    }

    /// Whether `next` may come from the host that made this attempt.
    pub(super) fn is_of_same_host(&self, next: &Attempt) -> bool {
        if self.client.is_ipv6() == next.client.is_ipv6() {
            return self.client == next.client;
        }
        self.link_address == next.link_address || self.link_address.is_none() || next.link_address.is_none()
    }

    /// Whether `next`, which the same host starts at `now`, is what it does because `flow` has not opened.
    pub(super) fn is_followed_by(
        &self,
        next: &Attempt,
        flow: &Flow,
        names: &HostNames,
        now: Timestamp,
    ) -> bool {
        if self.server == next.server {
            return false;
        }
        let Some(stalled) = flow.stalled() else { return false };
        let age = now - flow.first.time;
        let since_failure = now - stalled.since.time;
        let is_silent = stalled.failure == AttemptFailure::Silence;
        // Some clients ignore an ICMP error, and wait for their timer.
        let may_have_waited = stalled.failure != AttemptFailure::Reset;
        if self.shares_name_with(next, names) {
            return (may_have_waited && age >= MIN_ATTEMPT_DELAY)
                || (!is_silent && since_failure <= REACTION_TIME);
        }
        let have_other_names = self.site.is_some() && next.site.is_some();
        let has_usual_timing = (may_have_waited && HAPPY_EYEBALLS_DELAYS.contains(&age))
            || (!is_silent && since_failure <= QUICK_REACTION_TIME);
        self.is_ipv6_before_ipv4(next) && !have_other_names && has_usual_timing
    }

    pub(super) fn is_ipv6_before_ipv4(&self, next: &Attempt) -> bool {
        self.server.is_ipv6() && next.server.is_ipv4()
    }
}

/// The MAC address that a packet came from, if its link has such addresses.
pub(super) fn link_address_of(routed: &RoutedPacket) -> Option<[u8; MAC_LEN]> {
    let (source, _) = routed.packet.link_addresses();
    source.try_into().ok()
}
