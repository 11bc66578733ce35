//! What the sender's kernel knew of a step's transfer: its congestion control, and each time that it cut its window.

use std::net::SocketAddr;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};

use super::run::{AnalyzedCapture, AnalyzedRun, CapturedStep};
use super::series::bytes_read_by;
use crate::base::units::Timestamp;
use crate::lab::link::LinkDirection;
use crate::lab::outcome::{BulkResult, CongestionState, SenderSample, SenderSeries, SocketTruth};
use crate::lab::topology::NodeName;
use crate::lab::{Action, StepResult};
use crate::metrics::flow::{FlowRecord, TransportProtocol};

/// The TCP connection that carries the data of a bulk or a fetch step.
pub(super) struct Transfer<'a> {
    run: &'a AnalyzedRun,
    pub direction: LinkDirection,
    pub sender: NodeName,
    /// The client's end of it.
    client: SocketAddr,
    /// The same as the server sees it.
    client_at_server: SocketAddr,
}

impl<'a> Transfer<'a> {
    pub(super) fn of(step: &CapturedStep<'a>) -> Option<Transfer<'a>> {
        let (client, direction) = match (step.result()?, step.action()?) {
            (StepResult::Bulk(result), Action::Bulk(bulk)) => (result.client, bulk.direction),
            (StepResult::Fetch(result), _) => (result.client, LinkDirection::Down),
            _ => return None,
        };
        let sender = if direction == LinkDirection::Up { step.path.host.clone() } else { NodeName::server() };
        Some(Transfer {
            run: step.run,
            direction,
            sender,
            client,
            client_at_server: step.path.seen_by_server(client),
        })
    }

    /// The client's end of the connection, as `node` sees it.
    fn client_seen_by(&self, node: &NodeName) -> SocketAddr {
        if node.is_server() { self.client_at_server } else { self.client }
    }

    fn is_sending_socket(&self, host: &NodeName, ends: [SocketAddr; 2]) -> bool {
        *host == self.sender && ends.contains(&self.client_seen_by(host))
    }

    /// The sender's window over time.
    pub(super) fn kernel(&self) -> Option<&'a SenderSeries> {
        let mut senders = self.run.outcome.truth.series.flows.iter();
        senders.find(|sender| self.is_sending_socket(&sender.host, [sender.local, sender.peer]))
    }

    fn socket(&self) -> Option<&'a SocketTruth> {
        let mut sockets = self.run.outcome.truth.sockets.iter();
        sockets.find(|socket| self.is_sending_socket(&socket.host, [socket.local, socket.peer]))
    }

    /// Its flow in the capture of either end.
    pub(super) fn flow_in<'c>(&self, capture: &'c AnalyzedCapture) -> Option<&'c FlowRecord> {
        let client = self.client_seen_by(&capture.name.node);
        let mut flows = capture.report.flows.iter().map(Box::as_ref);
        flows.find(|flow| flow.protocol == TransportProtocol::Tcp && flow.client.address() == client)
    }
}

/// What made a sender cut its window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Cause {
    Ecn,
    Loss,
    Timeout,
}

/// One time that a sender cut its window. Windows are in segments.
#[derive(Debug, PartialEq)]
pub(super) struct Reduction {
    time: Timestamp,
    pub cause: Cause,
    cwnd_before: u32,
    /// The window when the cut was first seen. Fast recovery goes on to lower it over a round trip.
    cwnd: u32,
    ssthresh: Option<u32>,
}

/// Each time that `sender` began to react to congestion.
pub(super) fn reductions(sender: &SenderSeries) -> Vec<Reduction> {
    let mut reductions = Vec::new();
    for [before, after] in sender.samples.array_windows() {
        let cause = match after.state {
            state if state == before.state => continue,
            CongestionState::Open | CongestionState::Disorder => continue,
            CongestionState::Cwr => Cause::Ecn,
            CongestionState::Recovery => Cause::Loss,
            CongestionState::Loss => Cause::Timeout,
        };
        let &SenderSample { time, cwnd, ssthresh, .. } = after;
        reductions.push(Reduction { time, cause, cwnd_before: before.cwnd, cwnd, ssthresh });
    }
    reductions
}

/// The `kernel` of a step's figures, or null if the step has no transfer.
pub(super) fn of_kernel(step: &CapturedStep) -> Value {
    let Some(transfer) = Transfer::of(step) else { return Value::Null };
    let socket = transfer.socket();
    let sender = transfer.kernel();
    let cwnds = || sender.into_iter().flat_map(|sender| &sender.samples).map(|sample| sample.cwnd);
    let describe = |reduction: Reduction| {
        json!({
            "time_ms": step.run_millis(reduction.time),
            "cause": reduction.cause,
            "cwnd_before": reduction.cwnd_before,
            "cwnd": reduction.cwnd,
            "ssthresh": reduction.ssthresh,
        })
    };
    json!({
        "congestion": socket.map(|socket| &socket.congestion),
        "mss": socket.map(|socket| socket.mss),
        "path_mtu": socket.and_then(|socket| socket.path_mtu),
        "retransmissions": socket.map(|socket| socket.retransmissions),
        "first_cwnd": cwnds().next(),
        "max_cwnd": cwnds().max(),
        "receive_window_limited_ms": socket.map(|socket| socket.receive_window_limited.as_millis()),
        "reductions": sender.map(|sender| reductions(sender).into_iter().map(describe).collect::<Vec<_>>()),
    })
}

/// The time from a receiver's first read to its last.
fn reading_time(bulk: &BulkResult) -> Option<Range<Timestamp>> {
    let (&(first, _), &(last, _)) = (bulk.progress.first()?, bulk.progress.last()?);
    Some(first..last)
}

/// The goodput of `bulk` while every transfer that ran beside it was running too. Shares of a link must be compared
/// over the same time, since the last flow to end has the link to itself.
pub(super) fn shared_goodput(run: &AnalyzedRun, bulk: &BulkResult) -> Option<f64> {
    let own = reading_time(bulk)?;
    let mut shared = own.clone();
    for step in &run.outcome.truth.steps {
        if let StepResult::Bulk(other) = &step.result
            && let Some(other) = reading_time(other)
            && other.start < own.end
            && own.start < other.end
        {
            shared = shared.start.max(other.start)..shared.end.min(other.end);
        }
    }
    let bytes =
        bytes_read_by(&bulk.progress, shared.end).checked_sub(bytes_read_by(&bulk.progress, shared.start))?;
    (shared.end - shared.start).bits_per_sec(bytes)
}
