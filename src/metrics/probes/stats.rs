//! Counts the probes from one host to another, and their answers.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::{Answer, PendingProbe};
use crate::base::units::{FrameNo, Moment};
use crate::flow::{EventCount, TimeSpan};
use crate::metrics::Distribution;

/// The counts of some echo requests and their replies.
#[derive(Clone, Default)]
pub(super) struct EchoStats {
    pub sent: u64,
    pub received: u64,
    pub rtts: Distribution,
    /// The frame of the first request.
    pub first_request: Option<FrameNo>,
    /// The requests that drew "destination unreachable" in place of a reply.
    pub rejected: EventCount,
    /// From the first such request to the last.
    pub rejected_span: Option<TimeSpan>,
    /// From the first request to the last.
    pub span: Option<TimeSpan>,
    /// The source of the latest such error.
    pub rejected_by: Option<IpAddr>,
    /// Unanswered requests that can no longer be matched, because a later one had the same tag.
    superseded: u64,
}

/// The answers to the probes with one TTL.
#[derive(Clone, Default)]
pub(super) struct HopStats {
    /// The source of the latest answer.
    pub address: Option<IpAddr>,
    /// That answer was not "time exceeded", so a longer TTL gets no further.
    pub ends_route: bool,
    pub rtts: Distribution,
    pub answers: EventCount,
}

/// What the probes from one host to another have shown.
#[derive(Clone, Default)]
pub(super) struct HostPairStats {
    pub first_frame: FrameNo,
    /// The echo requests with an ordinary TTL, which are a ping's.
    pub ordinary_echoes: EchoStats,
    /// The echo requests with a short TTL, which may be a ping's or a traceroute's.
    pub short_ttl_echoes: EchoStats,
    pub hops_by_ttl: BTreeMap<u8, HopStats>,
    /// The target is a broadcast or multicast address.
    pub is_to_group: bool,
    /// The identifier and sequence number of the echo request that was answered last.
    pub last_answered_tag: Option<u32>,
    /// A router has said that a probe's TTL ran out.
    has_expired_probe: bool,
}

impl HostPairStats {
    pub(super) fn new(first_frame: FrameNo) -> HostPairStats {
        HostPairStats { first_frame, ..HostPairStats::default() }
    }

    /// Whether the probes traced a route: a TTL ran out or, where all routers are silent, TTLs counted up from 1.
    pub(super) fn is_traceroute(&self) -> bool {
        self.has_expired_probe || [1, 2].iter().all(|ttl| self.hops_by_ttl.contains_key(ttl))
    }

    /// Counts a probe. It `is_repeat` if an unanswered one has the same key.
    pub(super) fn on_probe(&mut self, probe: &PendingProbe, is_repeat: bool) {
        if probe.is_echo {
            let echoes = self.echoes_like(probe);
            echoes.sent += 1;
            TimeSpan::new(probe.at.time, probe.at.time).add_to(&mut echoes.span);
            echoes.superseded += u64::from(is_repeat);
            echoes.first_request.get_or_insert(probe.at.frame);
        }
        if probe.has_short_ttl() {
            // The hop is listed even if it never answers.
            self.hops_by_ttl.entry(probe.ttl).or_default();
        }
    }

    /// Counts the first answer to `probe`, which came from the host `from`.
    pub(super) fn on_answer(&mut self, probe: &PendingProbe, from: IpAddr, answer: Answer, at: Moment) {
        let rtt = at.time - probe.at.time;
        self.has_expired_probe |= answer == Answer::TtlExpired;
        if let Some(hop) = self.hops_by_ttl.get_mut(&probe.ttl) {
            hop.address = Some(from);
            hop.ends_route = answer != Answer::TtlExpired;
            hop.rtts.record(rtt);
            hop.answers.add(1, [at.frame]);
        }
        if !probe.is_echo {
            return;
        }
        let echoes = self.echoes_like(probe);
        match answer {
            Answer::Reply => {
                echoes.received += 1;
                echoes.rtts.record(rtt);
            }
            Answer::Unreachable => {
                echoes.rejected.add(1, [probe.at.frame]);
                TimeSpan::new(probe.at.time, probe.at.time).add_to(&mut echoes.rejected_span);
                echoes.rejected_by = Some(from);
            }
            Answer::TtlExpired => {}
        }
    }

    /// Counts another echo reply with the tag of the last. It is a duplicate, unless several requests had that tag.
    pub(super) fn on_further_reply(&mut self) {
        let echoes = &mut self.ordinary_echoes;
        if echoes.superseded > 0 {
            echoes.superseded -= 1;
            echoes.received += 1;
        }
    }

    /// The counts that an echo request like `probe` belongs to.
    fn echoes_like(&mut self, probe: &PendingProbe) -> &mut EchoStats {
        if probe.has_short_ttl() { &mut self.short_ttl_echoes } else { &mut self.ordinary_echoes }
    }
}
