//! A host asked again and again for a neighbour's link address, by ARP or by IPv6 neighbour solicitation.
//!
//! Every host on a link hears every request, and most links have some host that looks for one that has left. So this is
//! a failure only if the asker is the host that the capture is about.

use std::net::IpAddr;

use foldhash::{HashMap, HashSet};

use super::prelude::*;
use crate::metrics::FlowlessFailures;
use crate::metrics::neighbours::{NeighbourRequests, RequestOrigin};

pub(super) static KIND: FindingKind = FindingKind {
    name: "arp_unanswered",
    title: "Neighbour not found",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Unknown,
    repeat_noun: "attempt",
};

/// A host that looks in vain for this many addresses is sweeping the link.
const TARGETS_OF_SWEEP: usize = 8;
/// The hosts whose flows are counted. A host that is in half of all flows is among the first to be seen.
const MAX_HOSTS: usize = 8;

/// The rule that reports `arp_unanswered`.
#[derive(Clone, Default)]
pub(super) struct ArpUnanswered {
    ipv4: FlowCounts,
    ipv6: FlowCounts,
}

/// How many unicast flows one version of IP has, and how many of them each of the first few hosts is in.
#[derive(Clone, Default)]
struct FlowCounts {
    all: u64,
    by_host: Vec<(IpAddr, u64)>,
}

impl FlowCounts {
    fn add(&mut self, hosts: [IpAddr; 2]) {
        self.all += 1;
        for host in hosts {
            if let Some((_, flows)) = self.by_host.iter_mut().find(|(known, _)| *known == host) {
                *flows += 1;
            } else if self.by_host.len() < MAX_HOSTS {
                self.by_host.push((host, 1));
            }
        }
    }

    /// Whether `host` is in most flows, and in as many as any other host.
    fn is_main_host(&self, host: IpAddr) -> bool {
        let most = self.by_host.iter().map(|&(_, flows)| flows).max().unwrap_or(0);
        most * 2 > self.all && self.by_host.contains(&(host, most))
    }
}

impl Rule for ArpUnanswered {
    fn on_flow(&mut self, flow: &FlowRecord, _cases: &mut Cases) {
        // A flow that has one direction may be a broadcast, which says nothing of where the capture was made.
        if flow.client_to_server.volume.packets > 0 && flow.server_to_client.volume.packets > 0 {
            let counts = if flow.client.ip.is_ipv6() { &mut self.ipv6 } else { &mut self.ipv4 };
            counts.add([flow.client.ip, flow.server.ip]);
        }
    }

    fn on_context(&mut self, record: &Record, cases: &mut Cases) {
        if let Record::Flow(flow) = record {
            self.on_flow(flow, cases);
        }
    }

    fn on_flowless(&mut self, failures: &FlowlessFailures, cases: &mut Cases) {
        let mut targets_by_asker: HashMap<IpAddr, HashSet<IpAddr>> = HashMap::default();
        for requests in &failures.neighbours.list {
            targets_by_asker.entry(requests.asker).or_default().insert(requests.target);
        }
        let ipv6_askers = targets_by_asker.keys().filter(|asker| asker.is_ipv6()).count();
        let ipv4_askers = targets_by_asker.len() - ipv6_askers;

        // `ipv6_fallback` reports those that were abandoned.
        for requests in failures.neighbours.list.iter().filter(|requests| !requests.was_abandoned) {
            let (flows, askers) =
                if requests.asker.is_ipv6() { (&self.ipv6, ipv6_askers) } else { (&self.ipv4, ipv4_askers) };
            let is_main_host = match requests.origin {
                RequestOrigin::CapturingHost => true,
                RequestOrigin::OtherHost => false,
                RequestOrigin::Unpadded if failures.neighbours.has_padded_frames => true,
                _ if flows.all > 0 => flows.is_main_host(requests.asker),
                RequestOrigin::Padded => false,
                RequestOrigin::Unpadded | RequestOrigin::Unknown => askers == 1,
            };
            let standing = if targets_by_asker[&requests.asker].len() >= TARGETS_OF_SWEEP {
                Asker::Sweeping
            } else if is_main_host {
                Asker::MainHost
            } else {
                Asker::Bystander
            };
            add(requests, standing, requests.period(failures.capture_start), cases);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    /// The host that the capture is about.
    MainHost,
    /// Another host on the link, to which a reply would not pass the capture point.
    Bystander,
    Sweeping,
}

fn add(requests: &NeighbourRequests, standing: Asker, period: Period, cases: &mut Cases) {
    let NeighbourRequests { asker, target, reply, .. } = *requests;
    let mut frames = requests.requests.frames.clone();
    frames.extend(reply.map(|reply| reply.frame));
    let mut case =
        Case { period: Some(period), magnitude: requests.requests.count, ..Case::new(&KIND, &frames) };
    if standing == Asker::MainHost {
        case.severity = if reply.is_some() { Severity::Warning } else { Severity::Error };
        case.server = Some(target.into());
        case.cost = Some(period.length());
    } else {
        case.severity = Severity::Note;
        case.variant = standing as u64;
    }
    cases.add(case, |figures| {
        let noun = if target.is_ipv6() { "neighbour solicitation" } else { "ARP request" };
        let count = figures.counted("requests", requests.requests.count, noun);
        let wait = figures.duration("wait", period.length());
        let result = match (reply, standing) {
            (Some(_), _) => "before that host was heard from.",
            (None, Asker::MainHost) => "and got no reply, so it could send nothing to or through that host.",
            (None, Asker::Bystander) => "and the capture has no reply. It does not seem to be the capturing host.",
            (None, Asker::Sweeping) => "and the capture has no reply. It asked for many addresses, as a sweep does.",
        };
        Wording {
            text: format!("{asker} sent {count} for {target} over {wait} {result}"),
            advice: "Check that the host is up and on this link or VLAN, and the asker's netmask and gateway.",
        }
    });
}
