//! The figures of pings and traceroutes, as reports give them.

use std::net::IpAddr;

use foldhash::HashMap;
use serde::Serialize;

use super::stats::HostPairStats;
use super::{HostPair, PendingProbe, ProbeTracker};
use crate::base::units::{FrameNo, Period, TimeDelta, Timestamp};
use crate::flow::{EventCount, TimeSpan};
use crate::metrics::TimeSummary;

/// A request is lost if the capture went on for more than this many times the longest RTT without a reply to it.
const TIMEOUT_IN_MAX_RTTS: i64 = 2;
/// The timeout of a ping that had no replies at all. It is the usual time between two requests.
const DEFAULT_TIMEOUT: TimeDelta = TimeDelta::secs(1);

/// All the ICMP echo requests from one host to another, and their replies.
#[derive(Clone, Debug, Serialize)]
pub struct PingRecord {
    /// The host that sent the requests.
    pub client: IpAddr,
    /// The host that they were addressed to.
    pub server: IpAddr,
    /// How many requests were sent.
    pub sent: u64,
    /// How many requests had a reply, from any host.
    pub received: u64,
    /// How many requests had no reply, leaving out those whose reply could have come after the capture ended.
    pub lost: u64,
    /// The times from the requests to their replies.
    #[serde(rename = "rtt_ms")]
    pub rtt: TimeSummary,
    /// The frame of the first probe between the two hosts.
    pub first_frame: FrameNo,
    /// The frames of the first few lost requests.
    pub unanswered_frames: Vec<FrameNo>,
    /// How many of the lost requests drew an ICMP "destination unreachable".
    pub rejected: u64,
    /// The host or router that sent the last such error.
    pub rejected_by: Option<IpAddr>,
    /// The requests went to a broadcast or multicast address.
    #[serde(skip)]
    pub(crate) is_to_group: bool,
    /// The first request is among the lost.
    #[serde(skip)]
    pub(crate) is_first_lost: bool,
    /// From the first request to the last.
    #[serde(skip)]
    pub(crate) period: Period,
    /// From the first lost request to the last. `None` if none was lost in the time that a report is narrowed to.
    #[serde(skip)]
    pub(crate) loss_period: Option<Period>,
}

/// The route from one host toward another, as probes with short TTLs showed it.
#[derive(Clone, Debug, Serialize)]
pub struct TraceRecord {
    /// The host that sent the probes.
    pub client: IpAddr,
    /// The host that they were addressed to.
    pub target: IpAddr,
    /// Whether the target itself answered a probe, if only to refuse it.
    pub reached: bool,
    /// One hop for each TTL that was tried, nearest first, up to the first at which the target answered or a router
    /// said that it is unreachable.
    pub hops: Vec<HopRecord>,
}

/// One hop of a route.
#[derive(Clone, Debug, Serialize)]
pub struct HopRecord {
    /// The TTL that the probes had at the capture point.
    pub ttl: u8,
    /// The router or host that answered last; `None` if none did.
    pub address: Option<IpAddr>,
    /// The times from the probes to their answers.
    #[serde(rename = "rtt_ms")]
    pub rtt: TimeSummary,
    /// The frames of the first few answers.
    pub frames: Vec<FrameNo>,
}

impl ProbeTracker {
    /// The pings and the traceroutes of a capture from `start` to `end`, each in order of first frame.
    pub(crate) fn records(&self, start: Timestamp, end: Timestamp) -> (Vec<PingRecord>, Vec<TraceRecord>) {
        let mut unanswered_echoes: HashMap<HostPair, Vec<PendingProbe>> = HashMap::default();
        for (key, probe) in &self.pending {
            if probe.is_echo {
                unanswered_echoes.entry(key.hosts).or_default().push(*probe);
            }
        }
        let mut host_pairs: Vec<_> = self.stats.iter().collect();
        host_pairs.sort_by_key(|(_, stats)| stats.first_frame);

        let mut pings = Vec::new();
        let mut traceroutes = Vec::new();
        for (&hosts, stats) in host_pairs {
            if stats.is_traceroute() {
                traceroutes.push(stats.traceroute(hosts));
            }
            let unanswered = unanswered_echoes.remove(&hosts).unwrap_or_default();
            if let Some(ping) = stats.ping(hosts, unanswered, start, end) {
                pings.push(ping);
            }
        }
        (pings, traceroutes)
    }
}

impl HostPairStats {
    /// The record of the ping between `hosts`, if there was one. `unanswered` are their echo requests without a reply.
    fn ping(
        &self,
        hosts: HostPair,
        mut unanswered: Vec<PendingProbe>,
        start: Timestamp,
        end: Timestamp,
    ) -> Option<PingRecord> {
        // Requests with short TTLs are a ping's if they traced no route and are the majority.
        let has_short_ttl = !self.is_traceroute() && self.short_ttl_echoes.sent > self.ordinary_echoes.sent;
        let echoes = if has_short_ttl { &self.short_ttl_echoes } else { &self.ordinary_echoes };
        if echoes.sent == 0 {
            return None;
        }
        unanswered.retain(|probe| probe.has_short_ttl() == has_short_ttl);

        let rtt = echoes.rtts.summary();
        let timeout = rtt.max.map_or(DEFAULT_TIMEOUT, |max| max * TIMEOUT_IN_MAX_RTTS);
        let timed_out = unanswered.iter().filter(|probe| end - probe.at.time > timeout);
        let mut loss_span = echoes.rejected_span;
        for probe in timed_out.clone() {
            TimeSpan::new(probe.at.time, probe.at.time).add_to(&mut loss_span);
        }
        let period_of = |span: TimeSpan| Period::lasting(span.first - start, span.length());
        let mut unanswered_frames: Vec<_> = timed_out.map(|probe| probe.at.frame).collect();
        let undecided = (unanswered.len() - unanswered_frames.len()) as u64;
        unanswered_frames.extend(&echoes.rejected.frames);
        unanswered_frames.sort_unstable();
        unanswered_frames.truncate(EventCount::KEPT_FRAMES);
        Some(PingRecord {
            client: hosts.client,
            server: hosts.target,
            sent: echoes.sent,
            received: echoes.received,
            lost: echoes.sent.saturating_sub(echoes.received + undecided),
            rtt,
            first_frame: self.first_frame,
            is_first_lost: unanswered_frames.first() == echoes.first_request.as_ref(),
            unanswered_frames,
            rejected: echoes.rejected.count,
            rejected_by: echoes.rejected_by,
            is_to_group: self.is_to_group,
            period: period_of(echoes.span?),
            // A request whose tag was used again is lost without a trace of its time.
            loss_period: loss_span.or(echoes.span).map(period_of),
        })
    }

    fn traceroute(&self, hosts: HostPair) -> TraceRecord {
        let mut route =
            TraceRecord { client: hosts.client, target: hosts.target, reached: false, hops: Vec::new() };
        for (&ttl, hop) in &self.hops_by_ttl {
            let frames = hop.answers.frames.clone();
            route.hops.push(HopRecord { ttl, address: hop.address, rtt: hop.rtts.summary(), frames });
            route.reached = hop.address == Some(hosts.target);
            if route.reached || hop.ends_route {
                break;
            }
        }
        route
    }
}
