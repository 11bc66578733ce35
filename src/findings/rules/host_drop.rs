//! Packets reached the capturing host, and its TCP or its program never saw them. A capture sees a packet before the
//! firewall does.

use super::prelude::*;
use crate::findings::connection_attempt::ConnectionAttempt;
use crate::metrics::Limit;
use crate::metrics::flow::TransportProtocol;
use crate::proto::delivery::Delivery;
use crate::tcp::Drops;

pub(super) static KIND: FindingKind = FindingKind {
    name: "host_drop",
    title: "Dropped by the capturing host",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::CaptureHost,
    repeat_noun: "connection",
};

const ADVICE: &str = "Look at that host's firewall and its counters (nft list ruleset, iptables -vnL), its connection \
                      tracking table, and its drops (nstat).";
const UDP_ADVICE: &str = "If UdpRcvbufErrors rises (nstat), enlarge the UDP receive buffer (net.core.rmem_max). \
                          Otherwise look at that host's firewall.";

/// The rule that reports `host_drop` for open connections. `unanswered_syn` passes it those that were opening.
#[derive(Clone, Default)]
pub(super) struct HostDrop;

impl Rule for HostDrop {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(causes) = direction.metrics.drop_causes() else { return };
        if let Some(drops) = &causes.by_capture_host {
            add_data(direction, drops, causes.is_cut_off_by_host, cases);
        }
    }
}

fn add_data(direction: FlowDirection, drops: &Drops, is_cut_off: bool, cases: &mut Cases) {
    let mut cost = drops.waited;
    // The sender slows down for these drops as it does for the network's.
    if direction.metrics.lost_segments == Some(0) {
        cost = cost.max(direction.time_lost_to(Limit::Loss).unwrap_or_default());
    }
    let mut case = Case {
        severity: if is_cut_off { Severity::Error } else { Severity::Warning },
        cost: Some(cost),
        magnitude: drops.segments.count,
        signs: super::packet_loss::SIGNS,
        ..direction.case_within(&KIND, &drops.segments.frames, drops.span)
    };
    if !direction.is_from_client() {
        // The client's host dropped them, so no service is at fault.
        case.server = None;
    }
    cases.add(case, |figures| {
        let segments = figures.counted("dropped", drops.segments.count, direction.flow.packet_noun());
        let wait = figures.duration("wait", drops.waited);
        let result = if is_cut_off {
            format!("The sender resent in vain for {wait}")
        } else {
            format!("The stream waited {wait} for resends")
        };
        let (reader, advice) = match direction.flow.protocol {
            TransportProtocol::Tcp => ("its TCP", ADVICE),
            TransportProtocol::Udp => ("the program there", UDP_ADVICE),
        };
        Wording {
            text: format!(
                "{segments} {direction} reached the host where the capture was taken, and {reader} never saw \
                 them. {result}. The network is not at fault."
            ),
            advice,
        }
    });
}

/// Reports the numbered datagrams that the capture has and their receiver says it lacks.
pub(super) fn add_datagrams(
    direction: FlowDirection,
    delivery: &Delivery,
    severity: Severity,
    cases: &mut Cases,
) {
    let dropped = &delivery.lost_after;
    let mut case =
        Case { severity, magnitude: dropped.count, ..direction.case_within(&KIND, &dropped.frames, None) };
    if !direction.is_from_client() {
        case.server = None;
    }
    cases.add(case, |figures| {
        let count = figures.count("dropped", dropped.count);
        let sent = figures.counted("sent", delivery.sent, delivery.noun);
        let share = figures.share("loss", delivery.share(dropped.count));
        Wording {
            text: format!(
                "{count} of {sent} ({share}) {direction} reached the host where the capture was taken, and the \
                 program there never saw them. The network is not at fault."
            ),
            advice: UDP_ADVICE,
        }
    });
}

/// Reports an attempt whose packets to the server were dropped on the server's host.
pub(super) fn add_at_server(attempt: &ConnectionAttempt, cases: &mut Cases) {
    let frames = attempt.frames();
    cases.add(attempt.delay_case(&KIND, &frames), |figures| {
        let FlowRecord { client, server, .. } = attempt.flow;
        let packets = attempt.describe_ignored_packets(figures);
        let result = attempt.describe_result(figures);
        Wording {
            text: format!(
                "{packets} from {} reached the host of {server}, where the capture was taken, and got no \
                 answer. {result}. The network is not at fault: that host's firewall dropped them, or else its \
                 accept queue was full.",
                client.ip
            ),
            advice: ADVICE,
        }
    });
}

/// Reports an attempt whose SYN-ACK was dropped on the client's host.
pub(super) fn add_at_client(attempt: &ConnectionAttempt, cases: &mut Cases) {
    let frames = attempt.frames();
    let case = Case { server: None, ..attempt.delay_case(&KIND, &frames) };
    cases.add(case, |figures| {
        let FlowRecord { client, server, .. } = attempt.flow;
        let result = attempt.describe_result(figures);
        Wording {
            text: format!(
                "The SYN-ACK from {server} reached {}, where the capture was taken, and its TCP never saw it. \
                 {result}. The network is not at fault.",
                client.ip
            ),
            advice: ADVICE,
        }
    });
}
