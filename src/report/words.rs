//! Phrases that the text report, the web page and the UI share, so that they agree.

use std::cmp::Reverse;
use std::net::{IpAddr, SocketAddr};

use super::Report;
use crate::base::text::{count, counted, duration, percent};
use crate::base::units::TimeDelta;
use crate::findings::Finding;
use crate::metrics::Limit;
use crate::metrics::flow::{BulkDetails, ConnectionState, Direction, FlowRecord};
use crate::view::UNKNOWN;

/// The least share of a transfer's time that rounds to a whole per cent.
const LEAST_LIMIT_SHARE: f64 = 0.005;

/// The first of `names` and how many more there are, such as "a.pcap and 2 other files".
pub(crate) fn file_list<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    let first = names.next()?;
    Some(match names.count() {
        0 => first.to_owned(),
        more => format!("{first} and {}", counted(more as u64, "other file")),
    })
}

/// The title of a document that may be passed on: the capture's files, without their folders.
pub(crate) fn title(report: &Report) -> String {
    let names = report.capture.files.iter().map(|path| path.rsplit('/').next().unwrap_or(path));
    file_list(names).unwrap_or_else(|| "Capture".to_owned())
}

/// The name of a flow's application, or else of its transport.
pub(crate) fn protocol(flow: &FlowRecord) -> String {
    flow.application.map_or_else(|| flow.protocol.to_string(), str::to_owned)
}

/// The state in which a connection ended, as JSON and CSV name it.
pub(crate) fn state(state: ConnectionState) -> &'static str {
    match state {
        ConnectionState::Unanswered => "unanswered",
        ConnectionState::Refused => "refused",
        ConnectionState::Open => "open",
        ConnectionState::Closed => "closed",
        ConnectionState::Reset => "reset",
    }
}

/// A direction's loss, such as "3 (1.5%)", or its bound where the capture cannot tell. `None` for UDP that
/// does not number its packets.
pub(crate) fn lost_segments(direction: &Direction) -> Option<String> {
    if let Some(lost) = direction.lost_segments {
        return Some(format!("{} ({})", count(lost), percent(direction.loss_share()?)));
    }
    let at_most = direction.lost_at_most();
    if at_most > 0 {
        return Some(format!("at most {}", count(at_most)));
    }
    let has_acks = direction.retransmissions.is_some();
    has_acks.then(|| UNKNOWN.to_owned())
}

/// The names of a flow's processes. An arrow points to the server's.
pub(crate) fn processes(flow: &FlowRecord) -> Option<String> {
    match (&flow.process, &flow.client_process, &flow.server_process) {
        (_, Some(client), Some(server)) => Some(format!("{} → {}", client.name, server.name)),
        (_, None, Some(server)) => Some(format!("→ {}", server.name)),
        (process, ..) => Some(process.as_ref()?.name.clone()),
    }
}

/// Sentences on a flow's process, its VLAN or VNI, and the addresses that a NAT gave it or that it moved to.
pub(crate) fn whereabouts(flow: &FlowRecord) -> Option<String> {
    let mut sentences = Vec::new();
    for (end, process) in [("client", &flow.client_process), ("server", &flow.server_process)] {
        if let Some(process) = process {
            sentences.push(format!("The {end} is {process}."));
        }
    }
    if let Some(process) = flow.process.as_ref().filter(|_| sentences.is_empty()) {
        sentences.push(format!("Its process on the capturing host is {process}."));
    }
    if let Some(tenant) = flow.tenant {
        sentences.push(format!("It travels in {tenant}."));
    }
    if let Some(nat) = &flow.translated {
        sentences.push(format!("The capturing host's NAT makes it {} → {}.", nat.client, nat.server));
    }
    for moved in &flow.migrations {
        sentences.push(format!("In frame {} it moves to {} → {}.", moved.frame, moved.client, moved.server));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// What held a transfer back for long enough to mention, longest first.
pub(crate) fn limits(bulk: &BulkDetails) -> Vec<Limit> {
    let mut limits = Limit::ALL.to_vec();
    limits.retain(|&limit| bulk.limits.share(limit) >= LEAST_LIMIT_SHARE);
    limits.sort_by_key(|&limit| Reverse(bulk.limits.time(limit)));
    limits
}

/// The title of a time axis whose zero lies at `start` in the capture.
pub(crate) fn time_axis_title(start: TimeDelta) -> String {
    if start == TimeDelta::ZERO {
        "Time since the capture began".to_owned()
    } else {
        format!("Time since {} into the capture", duration(start))
    }
}

/// A range of a capture's time, such as "from 10.0 s to 25.0 s". `None` if neither end is given.
pub(crate) fn range(since: Option<TimeDelta>, until: Option<TimeDelta>) -> Option<String> {
    match (since.map(duration), until.map(duration)) {
        (Some(since), Some(until)) if since == until => Some(format!("at {since}")),
        (Some(since), Some(until)) => Some(format!("from {since} to {until}")),
        (Some(since), None) => Some(format!("from {since} on")),
        (None, Some(until)) => Some(format!("until {until}")),
        (None, None) => None,
    }
}

/// When `finding` was seen. `None` in a capture so short that all of it is one moment to a person.
pub(crate) fn when(finding: &Finding, report: &Report) -> Option<String> {
    const SHORTEST_CAPTURE: TimeDelta = TimeDelta::secs(10);
    let whole_capture = report.scope.as_ref().map_or(report.capture.duration, |scope| scope.of_duration);
    range(finding.start, finding.end).filter(|_| whole_capture >= Some(SHORTEST_CAPTURE))
}

/// Whether the name by which a client asked for a server is only an address, with or without a port.
pub(crate) fn is_address(name: &str) -> bool {
    name.parse::<SocketAddr>().is_ok() || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}
