//! What a run leaves: its captures, and the truth that an analysis of them is checked against.
//!
//! [`Truth`] and every type in it are saved as truth.json, a released format. A field added to one needs
//! `#[serde(default)]`, and pairs must stay tuples, since they are saved as arrays.

mod capture;
mod health;
mod series;
mod steps;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::capture::HostCapture;
pub(crate) use self::health::Health;
pub(crate) use self::series::{CongestionState, LinkQueue, SenderSample, SenderSeries, TruthSeries};
pub(crate) use self::steps::{
    BulkResult, EchoResult, FetchResult, FetchedResponse, Lease, LookupAnswer, LookupResult, PingResult,
    StepOutcome, StepResult, TracedHop,
};
use super::link::{Link, LinkTotals, LogEntry, LoggedProtocol};
use super::settings::HostConfig;
use super::topology::{InterfaceId, LinkName, NodeName, Topology};
use crate::base::units::{TimeDelta, Timestamp};

/// Everything that one run of a plan produced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunOutcome {
    pub truth: Truth,
    /// One for each captured interface of the network, in the same order.
    pub captures: Vec<HostCapture>,
    /// For each link, every frame's fate, in the order in which frames entered each direction.
    pub logs: Vec<Arc<[LogEntry]>>,
    /// The built-in HTTPS server's secrets, in the SSLKEYLOGFILE format.
    pub key_log: String,
}

impl RunOutcome {
    /// Each capture, with the interface that it was taken at. The client's is the first.
    pub(crate) fn captures(&self) -> impl Iterator<Item = (InterfaceId, &HostCapture)> {
        self.truth.network.captured.iter().copied().zip(&self.captures)
    }
}

/// What the link, the kernel and the applications know about a run, and the analysis is never told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Truth {
    /// The main link's settings, with defaults filled in.
    pub link: Link,
    /// The hosts' settings, with defaults filled in.
    pub hosts: HostConfig,
    /// The main link's log, added up.
    pub totals: LinkTotals,
    /// Each end of each connection that the built-in clients and servers made.
    pub sockets: Vec<SocketTruth>,
    /// Segments that the client's kernel retransmitted on any connection, SYNs and FINs included.
    pub client_retransmissions: Option<u64>,
    /// Segments that the server's kernel retransmitted on any connection, SYNs and FINs included.
    pub server_retransmissions: Option<u64>,
    /// One for each of the plan's steps.
    pub steps: Vec<StepOutcome>,
    /// The exit code of the user's command as a shell would give it, or `None` if there was no command.
    pub exit_code: Option<u8>,
    pub health: Health,
    /// When the first step or the user's command began. Schedules and the steps' starts count from here.
    #[serde(default)]
    pub start: Timestamp,
    #[serde(default)]
    pub network: Topology,
    /// The totals of every link but the main one.
    #[serde(default)]
    pub other_totals: BTreeMap<LinkName, LinkTotals>,
    #[serde(default)]
    pub series: TruthSeries,
    /// Every flow that a router translated.
    #[serde(default)]
    pub nat: Vec<NatMapping>,
    /// What the user should know of how the run went, such as a client that talked only to itself.
    #[serde(default)]
    pub notices: Vec<String>,
}

impl Truth {
    /// What a report must say before its figures are trusted.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.health.lateness().into_iter().chain(self.faults()).collect()
    }

    /// The warnings but for the one about lateness, which matters only to some figures.
    pub(crate) fn faults(&self) -> Vec<String> {
        let mut warnings = self.health.faults();
        for (number, step) in (1..).zip(&self.steps) {
            if let StepResult::Skipped(why) = &step.result {
                warnings.push(format!("step {number} was skipped, since {why}"));
            }
        }
        warnings.extend(self.notices.iter().cloned());
        warnings
    }
}

/// The kernel's `TCP_INFO` for one end of a connection, read once it has closed or the run has ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SocketTruth {
    pub host: NodeName,
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// The name of the congestion control algorithm.
    pub congestion: String,
    /// The MSS that this end sent with.
    pub mss: u32,
    /// The largest packet that this end believed the path to carry.
    #[serde(default)]
    pub path_mtu: Option<u32>,
    /// Segments sent with data, retransmissions included.
    pub data_segments_sent: u32,
    /// Segments retransmitted, SYNs and FINs included.
    pub retransmissions: u32,
    pub bytes_retransmitted: u64,
    /// Segments that the peer reported having twice, by D-SACK.
    pub dsack_duplicates: u32,
    pub bytes_acked: u64,
    pub bytes_received: u64,
    pub min_rtt: Option<TimeDelta>,
    pub smoothed_rtt: Option<TimeDelta>,
    /// The time for which this end had data to send.
    pub busy: TimeDelta,
    /// The part of `busy` spent waiting for the peer's receive window.
    pub receive_window_limited: TimeDelta,
    /// The part of `busy` spent waiting for room in the send buffer.
    pub send_buffer_limited: TimeDelta,
}

/// One row of a NAT's table, which is one flow as each side of the router sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NatMapping {
    pub router: NodeName,
    pub protocol: LoggedProtocol,
    /// The flow's source behind the router. For ICMP, a port is an echo request's identifier.
    pub inside: SocketAddr,
    /// What the router puts in its place.
    pub outside: SocketAddr,
    pub remote: SocketAddr,
}
