//! Sets two runs of the same work side by side, service by service. Serialized, a [`Diff`] is the output of `diff --json`.
//!
//! 1. `samples` collects what each run shows of each server.
//! 2. `pairing` finds which server of one run is which of the other.
//! 3. `spread` decides which differences are real.

mod document;
mod pairing;
mod samples;
mod spread;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use serde::Serialize;

pub(crate) use self::samples::RunSamples;
use self::samples::{BUDGET, Requests, ServerSamples, ServiceSamples};
use self::spread::{Change, Share};
use crate::base::json::{millis, secs};
use crate::base::units::TimeDelta;
use crate::findings::{Finding, Severity};
use crate::metrics::TimeSummary;
use crate::report::{Report, Verdict};
use crate::view::Phase;

/// One capture, read.
pub(crate) struct Run {
    pub report: Report,
    pub samples: RunSamples,
}

/// The two runs side by side.
#[derive(Serialize)]
pub(crate) struct Diff {
    before: RunSummary,
    after: RunSummary,
    /// Those that got worse come first, then those that changed otherwise, and then the busiest.
    services: Vec<ServiceDiff>,
    /// The warnings and errors about the traffic that only the later run has, and those that only the earlier has.
    findings_came: Vec<Finding>,
    findings_went: Vec<Finding>,
}

#[derive(Serialize)]
struct RunSummary {
    files: Vec<String>,
    packets: u64,
    #[serde(rename = "duration_s", serialize_with = "secs")]
    duration: Option<TimeDelta>,
    verdict: Verdict,
    /// It had more servers than are compared.
    has_more_servers: bool,
}

/// One service in both runs.
#[derive(Serialize)]
struct ServiceDiff {
    protocol: String,
    /// Its address in the later run, if it is in that one.
    server: SocketAddr,
    name: Option<String>,
    /// `None` if that run never addressed the server.
    before: Option<ServiceFigures>,
    after: Option<ServiceFigures>,
    changes: Changes,
    /// The parts of its time budget that either run had any of.
    budget: Vec<PartDiff>,
    /// The key of the part whose mean grew most, among those whose growth is real.
    grown_part: Option<&'static str>,
    /// The endpoints whose latency or failures really changed.
    endpoints: Vec<EndpointDiff>,
}

/// One service in one run.
#[derive(Serialize)]
struct ServiceFigures {
    server: SocketAddr,
    #[serde(flatten)]
    requests: RequestFigures,
    connections: u64,
    failed_connections: u64,
    #[serde(rename = "rtt_ms")]
    rtt: TimeSummary,
    sent_segments: u64,
    lost_segments: Option<u64>,
    /// Over its flows, the server's median time to respond in each.
    #[serde(rename = "turn_ms")]
    turns: TimeSummary,
}

#[derive(Serialize)]
struct RequestFigures {
    count: u64,
    failed: u64,
    #[serde(rename = "latency_ms")]
    latency: TimeSummary,
}

#[derive(Serialize)]
struct Changes {
    latency: Change,
    failures: Change,
    failed_connections: Change,
    rtt: Change,
    loss: Change,
    /// It is judged only for a service that has no requests to go by.
    turns: Change,
}

#[derive(Serialize)]
struct PartDiff {
    part: &'static str,
    #[serde(skip)]
    phase: Phase,
    /// Its mean in each run. Means add up to the whole, as medians do not.
    #[serde(rename = "before_ms", serialize_with = "millis")]
    before: Option<TimeDelta>,
    #[serde(rename = "after_ms", serialize_with = "millis")]
    after: Option<TimeDelta>,
    change: Change,
}

#[derive(Serialize)]
struct EndpointDiff {
    name: String,
    before: RequestFigures,
    after: RequestFigures,
    latency: Change,
    failures: Change,
}

impl RequestFigures {
    fn of(requests: &Requests) -> RequestFigures {
        let Share { events: failed, out_of: count } = requests.failed;
        RequestFigures { count, failed, latency: requests.latencies.summary() }
    }
}

impl PartDiff {
    fn growth(&self) -> Option<TimeDelta> {
        Some(self.after? - self.before?)
    }
}

/// What one run shows of a service. A run that lacks it has empty samples, and no address.
#[derive(Clone, Copy)]
struct Side<'a> {
    address: Option<SocketAddr>,
    server: &'a ServerSamples,
    service: &'a ServiceSamples,
}

impl Side<'_> {
    fn figures(self) -> Option<ServiceFigures> {
        let ServerSamples { failed_connections, round_trips, lost, turns, .. } = self.server;
        Some(ServiceFigures {
            server: self.address?,
            requests: RequestFigures::of(&self.service.requests),
            connections: failed_connections.out_of,
            failed_connections: failed_connections.events,
            rtt: round_trips.summary(),
            sent_segments: lost.out_of,
            lost_segments: (lost.out_of > 0).then_some(lost.events),
            turns: turns.summary(),
        })
    }
}

impl ServiceDiff {
    fn new(protocol: String, before: Side, after: Side) -> Option<ServiceDiff> {
        let (earlier, later) = (before.service, after.service);
        let has_requests = earlier.requests.failed.out_of + later.requests.failed.out_of > 0;
        let changes = Changes {
            latency: spread::of_times(&earlier.requests.latencies, &later.requests.latencies),
            failures: spread::of_shares(earlier.requests.failed, later.requests.failed),
            failed_connections: spread::of_shares(
                before.server.failed_connections,
                after.server.failed_connections,
            ),
            rtt: spread::of_times(&before.server.round_trips, &after.server.round_trips),
            loss: spread::of_shares(before.server.lost, after.server.lost),
            turns: if has_requests {
                Change::Unknown
            } else {
                spread::of_times(&before.server.turns, &after.server.turns)
            },
        };

        let mut budget = Vec::new();
        for (part, (earlier, later)) in BUDGET.iter().zip(earlier.budget.iter().zip(&later.budget)) {
            let change = spread::of_times(&earlier.samples, &later.samples);
            if earlier.mean().max(later.mean()) > Some(TimeDelta::ZERO) {
                budget.push(PartDiff {
                    part: part.key,
                    phase: part.phase,
                    before: earlier.mean(),
                    after: later.mean(),
                    change,
                });
            }
        }
        let grown = budget.iter().filter(|part| part.change.is_growth()).max_by_key(|part| part.growth());

        Some(ServiceDiff {
            protocol,
            server: after.address.or(before.address)?,
            name: after.server.name.clone().or_else(|| before.server.name.clone()),
            before: before.figures(),
            after: after.figures(),
            changes,
            grown_part: grown.map(|part| part.part),
            budget,
            endpoints: changed_endpoints(earlier, later),
        })
    }

    /// What became of each of its figures.
    fn all_changes(&self) -> impl Iterator<Item = Change> {
        let Changes { latency, failures, failed_connections, rtt, loss, turns } = self.changes;
        let of_parts = self.budget.iter().map(|part| part.change);
        let of_endpoints = self.endpoints.iter().flat_map(|endpoint| [endpoint.latency, endpoint.failures]);
        [latency, failures, failed_connections, rtt, loss, turns]
            .into_iter()
            .chain(of_parts)
            .chain(of_endpoints)
    }

    fn is_worse(&self) -> bool {
        self.all_changes().any(Change::is_growth)
    }

    fn has_changed(&self) -> bool {
        self.all_changes().any(Change::is_real)
    }

    /// Its requests and connections in both runs.
    fn activity(&self) -> u64 {
        self.before
            .iter()
            .chain(&self.after)
            .map(|figures| figures.requests.count + figures.connections)
            .sum()
    }
}

/// The endpoints that both runs have and that really changed, the busiest first.
fn changed_endpoints(before: &ServiceSamples, after: &ServiceSamples) -> Vec<EndpointDiff> {
    let mut endpoints = Vec::new();
    for (name, later) in &after.endpoints {
        let Some(earlier) = before.endpoints.get(name) else { continue };
        let latency = spread::of_times(&earlier.latencies, &later.latencies);
        let failures = spread::of_shares(earlier.failed, later.failed);
        if latency.is_real() || failures.is_real() {
            let (before, after) = (RequestFigures::of(earlier), RequestFigures::of(later));
            endpoints.push(EndpointDiff { name: name.clone(), before, after, latency, failures });
        }
    }
    endpoints.sort_by_key(|endpoint| Reverse(endpoint.after.count));
    endpoints
}

/// Each service of the server that has these `addresses` in the two runs.
fn services_of(runs: [&RunSamples; 2], addresses: [Option<SocketAddr>; 2]) -> Vec<ServiceDiff> {
    let (no_server, no_service) = (ServerSamples::default(), ServiceSamples::default());
    let servers = [0, 1]
        .map(|run| addresses[run].and_then(|address| runs[run].servers.get(&address)).unwrap_or(&no_server));

    let mut protocols: BTreeSet<&str> =
        servers.iter().flat_map(|server| server.services.keys().copied()).collect();
    // A server whose requests are not read is known by its flows alone.
    if protocols.is_empty() {
        protocols.extend(servers.iter().rev().find_map(|server| server.flow_protocol.as_deref()));
    }
    let diff_of = |protocol: &str| {
        let [before, after] = [0, 1].map(|run| {
            let service = servers[run].services.get(protocol).unwrap_or(&no_service);
            Side { address: addresses[run], server: servers[run], service }
        });
        ServiceDiff::new(protocol.to_owned(), before, after)
    };
    protocols.into_iter().filter_map(diff_of).collect()
}

/// The warnings and errors of `report` that `other` lacks. `in_other` gives a server's address in that run.
fn findings_only_in(
    report: &Report,
    other: &Report,
    in_other: &BTreeMap<SocketAddr, SocketAddr>,
) -> Vec<Finding> {
    let is_in_other = |finding: &Finding| {
        let moved = finding.server.and_then(|server| in_other.get(&SocketAddr::new(server.ip, server.port?)));
        let server = moved.map(|&address| address.into()).or(finding.server);
        other
            .findings
            .iter()
            .any(|same| same.kind == finding.kind && same.server == server && same.severity > Severity::Note)
    };
    let troubles = report
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note && !finding.kind.is_about_capture());
    troubles.filter(|finding| !is_in_other(finding)).cloned().collect()
}

/// Sets `before` and `after` side by side.
pub(crate) fn diff(before: &Run, after: &Run) -> Diff {
    let runs = [&before.samples, &after.samples];
    let earlier_of = pairing::counterparts(&runs[0].servers, &runs[1].servers);
    let later_of: BTreeMap<_, _> = earlier_of.iter().map(|(&later, &earlier)| (earlier, later)).collect();

    let mut services = Vec::new();
    for &address in runs[1].servers.keys() {
        services.extend(services_of(runs, [earlier_of.get(&address).copied(), Some(address)]));
    }
    for &address in runs[0].servers.keys().filter(|address| !later_of.contains_key(address)) {
        services.extend(services_of(runs, [Some(address), None]));
    }
    services.sort_by_cached_key(|service| {
        Reverse((service.is_worse(), service.has_changed(), service.activity()))
    });

    let summary = |Run { report, samples }: &Run| RunSummary {
        files: report.capture.files.clone(),
        packets: report.capture.packets,
        duration: report.capture.duration,
        verdict: report.verdict(),
        has_more_servers: samples.is_partial,
    };
    Diff {
        before: summary(before),
        after: summary(after),
        services,
        findings_came: findings_only_in(&after.report, &before.report, &earlier_of),
        findings_went: findings_only_in(&before.report, &after.report, &later_of),
    }
}
