//! Judges ICMP errors, for the rules about closed ports and unreachable hosts: whether they made anything fail, and
//! whose fault that is.

use std::net::{IpAddr, SocketAddr};

use foldhash::HashSet;

use super::case::{Case, Wording};
use super::connection_attempt::ConnectionAttempt;
use super::{Blame, FindingKind, ServerAddress, Severity};
use crate::base::ports::{FIRST_EPHEMERAL_PORT, FIRST_UNPRIVILEGED_PORT};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta};
use crate::decode::{NextLayer, Proto, ip};
use crate::flow::{Bounce, BounceReason};
use crate::metrics::FlowlessFailures;
use crate::metrics::flow::{ConnectionState, FlowBounces, FlowRecord, TransportProtocol};
use crate::metrics::lone_bounces::LoneBounces;
use crate::proto::dns::{DnsTransaction, Fate, Purpose};

/// Services that clients try on the off chance, and do without: ident, NetBIOS names, AirPort discovery, SSDP, NAT-PMP,
/// mDNS and LLMNR.
const OPTIONAL_SERVICES: [u16; 7] = [113, 137, 192, 1900, 5351, 5353, 5355];
/// A sender that is still bouncing after this long was not merely finishing. The two ends of a call or a transfer stop
/// within a second or so of each other.
const LONGER_THAN_A_TAIL: TimeDelta = TimeDelta::secs(2);

/// The point in an exchange at which packets bounced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The target had sent nothing, and never did.
    Opening,
    /// The target had been sending, and sent nothing more.
    MidFlow,
    /// The target was heard from afterwards.
    Recovered,
    /// What bounced was a server's answer, and the capture has nothing else of the exchange.
    Answer,
}

/// ICMP errors that are worth reporting.
pub(super) struct Rejection {
    pub bounce: Bounce,
    /// The host whose packets bounced.
    pub sender: IpAddr,
    pub target: ServerAddress,
    /// The IP protocol of those packets.
    pub protocol: NextLayer,
    pub stage: Stage,
    severity: Severity,
    pub is_target_client: bool,
    flow: Option<FlowId>,
    period: Period,
    frames: Vec<FrameNo>,
}

impl Rejection {
    /// `None` if none of the flow's packets bounced, or only as they do at an ordinary end.
    #[inline]
    pub(super) fn in_flow(flow: &FlowRecord) -> Option<Rejection> {
        let attempt = ConnectionAttempt::of(flow)?;
        let bounces = attempt.events.obstacles.as_ref()?.bounces.as_ref()?;
        let stage = if bounces.was_heard_after {
            Stage::Recovered
        } else if attempt.rejection.is_some() {
            Stage::Opening
        } else {
            Stage::MidFlow
        };
        let (sender, target) =
            if bounces.about_client { (&flow.client, &flow.server) } else { (&flow.server, &flow.client) };
        let mut frames = bounces.errors.frames.clone();
        frames.push(flow.first_frame);
        Some(Rejection {
            bounce: bounces.latest,
            sender: sender.ip,
            target: target.address().into(),
            protocol: NextLayer::Layer(if flow.protocol == TransportProtocol::Tcp {
                Proto::Tcp
            } else {
                Proto::Udp
            }),
            stage,
            severity: severity_in_flow(flow, bounces, stage)?,
            is_target_client: !bounces.about_client,
            flow: Some(flow.id),
            period: if stage == Stage::Opening {
                flow.period().joined(bounces.period)
            } else {
                bounces.period
            },
            frames,
        })
    }

    /// The errors about packets that belong to no flow of the capture.
    pub(super) fn all_alone(failures: &FlowlessFailures) -> impl Iterator<Item = Rejection> {
        // A kernel that cannot find a next hop tells itself so, which a capture of its loopback interface shows.
        let searchers: HashSet<IpAddr> =
            failures.neighbours.list.iter().map(|requests| requests.asker).collect();
        let is_told_by_arp = move |bounces: &LoneBounces| {
            let Bounce { reason, from, .. } = bounces.first;
            reason == BounceReason::HostSilent && from == bounces.packet.src && searchers.contains(&from)
        };
        let unexplained = failures.bounces.iter().filter(move |bounces| !is_told_by_arp(bounces));
        unexplained.map(|bounces| Rejection::alone(bounces, failures.has_flows))
    }

    fn alone(bounces: &LoneBounces, capture_has_flows: bool) -> Rejection {
        let packet = bounces.packet;
        let is_answer = packet
            .ports
            .is_some_and(|[src, dst]| src < FIRST_UNPRIVILEGED_PORT && dst >= FIRST_UNPRIVILEGED_PORT);
        let port = packet.ports.map(|[_, dst]| dst);
        let severity = if port.is_some_and(|port| OPTIONAL_SERVICES.contains(&port)) {
            Severity::Note
        } else if is_answer {
            // Amid other traffic, this is the end of an exchange that the capture began too late for. Someone who
            // captured only errors wants to hear of it, though the client may have had its answer from elsewhere.
            if capture_has_flows { Severity::Note } else { Severity::Warning }
        } else {
            Severity::Error
        };
        Rejection {
            bounce: bounces.first,
            sender: packet.src,
            target: ServerAddress { ip: packet.dst, port },
            protocol: match packet.ip_protocol {
                ip::TCP => NextLayer::Layer(Proto::Tcp),
                ip::UDP => NextLayer::Layer(Proto::Udp),
                ip::ICMP => NextLayer::Layer(Proto::Icmp),
                ip::ICMPV6 => NextLayer::Layer(Proto::Icmpv6),
                other => NextLayer::IpProtocol(other),
            },
            stage: if is_answer { Stage::Answer } else { Stage::Opening },
            severity,
            is_target_client: is_answer,
            flow: None,
            period: bounces.period,
            frames: bounces.errors.frames.clone(),
        }
    }

    /// The error that made a lookup fail. If another server answered, `dns_retry` reports the error instead.
    #[inline]
    pub(super) fn of_lookup(lookup: &DnsTransaction) -> Option<Rejection> {
        let setback = lookup.setback.as_deref()?;
        let Fate::Bounced(bounce) = setback.fate else { return None };
        if !lookup.outcome.is_failure() || lookup.purpose == Purpose::Iteration {
            return None;
        }
        Some(Rejection {
            bounce,
            sender: lookup.client,
            target: setback.server.into(),
            protocol: NextLayer::Layer(Proto::Udp),
            stage: Stage::Opening,
            severity: Severity::Error,
            is_target_client: false,
            flow: Some(lookup.flow),
            period: Period::lasting(lookup.start, setback.wait),
            frames: setback.frames.clone(),
        })
    }

    pub(super) fn case(&self, kind: &'static FindingKind) -> Case<'_> {
        Case {
            severity: self.severity,
            blame: self.blame(),
            server: Some(self.target),
            variant: self.stage as u64,
            flow: self.flow,
            period: Some(self.period),
            ..Case::new(kind, &self.frames)
        }
    }

    fn blame(&self) -> Blame {
        if self.bounce.from == self.target.ip {
            if self.is_target_client { Blame::Client } else { Blame::Server }
        } else if self.bounce.from != self.sender {
            Blame::Path
        } else if self.bounce.reason == BounceReason::HostSilent {
            // The sender's own kernel got no reply to ARP, from the target or from a router.
            Blame::Unknown
        } else if self.is_target_client {
            Blame::Server
        } else {
            Blame::Client
        }
    }

    /// The wording for an error that the sender's own firewall made up, which says nothing of the target.
    pub(super) fn own_firewall_wording(&self) -> Option<Wording> {
        let is_own_rule = self.bounce.from == self.sender
            && self.sender != self.target.ip
            && self.bounce.reason == BounceReason::PortClosed;
        is_own_rule.then(|| Wording {
            text: format!(
                "The firewall of {} itself rejected its {} packets to {}, with ICMP \"port unreachable\".",
                self.sender,
                self.protocol.name(),
                self.target_text()
            ),
            advice: "Look for a reject rule among that host's own rules for output (nft list ruleset).",
        })
    }

    /// The target's address, with its port if it has one.
    pub(super) fn target_text(&self) -> String {
        match self.target.port {
            Some(port) => SocketAddr::new(self.target.ip, port).to_string(),
            None => self.target.ip.to_string(),
        }
    }

    /// A further sentence about the stage, with its leading space.
    pub(super) fn sequel(&self) -> &'static str {
        match self.stage {
            Stage::Opening => "",
            Stage::MidFlow => " The flow had been working, and nothing more came from that end.",
            Stage::Recovered => " That end was heard from afterwards.",
            Stage::Answer => " The packet was an answer, for which the client was no longer there.",
        }
    }
}

/// How much it matters that a client could not open a flow to `port`.
pub(super) fn severity_of_failure_at(port: u16) -> Severity {
    if OPTIONAL_SERVICES.contains(&port) { Severity::Note } else { Severity::Error }
}

fn severity_in_flow(flow: &FlowRecord, bounces: &FlowBounces, stage: Stage) -> Option<Severity> {
    let is_port_closed = bounces.latest.reason == BounceReason::PortClosed;
    let is_udp = flow.protocol == TransportProtocol::Udp;
    let has_lasted = bounces.period.length() >= LONGER_THAN_A_TAIL;
    // Such a flow is the end of a connection that the capture did not see.
    let has_only_closed = !is_udp
        && flow.state != Some(ConnectionState::Unanswered)
        && flow.main_direction().volume.payload_bytes == 0;
    match stage {
        Stage::Opening if bounces.is_stun || has_only_closed => Some(Severity::Note),
        // A lone datagram to a client's port is more likely a late answer to a broadcast than a request.
        Stage::Opening
            if is_udp
                && is_port_closed
                && flow.packets() == 1
                && flow.server.port >= FIRST_EPHEMERAL_PORT =>
        {
            Some(Severity::Note)
        }
        Stage::Opening => Some(severity_of_failure_at(flow.server.port)),
        Stage::Recovered => Some(Severity::Note),
        _ if matches!(flow.state, Some(ConnectionState::Closed | ConnectionState::Reset)) => None,
        // A client may leave whenever it likes.
        _ if !bounces.about_client && is_port_closed => has_lasted.then_some(Severity::Note),
        // The request may have been a scanner's, or have had a forged address.
        _ if !bounces.about_client && bounces.heard_before <= 1 => Some(Severity::Note),
        _ if !is_udp || !is_port_closed || has_lasted || is_unanswered_request(flow, bounces) => {
            Some(Severity::Error)
        }
        _ => None,
    }
}

/// Whether the datagram that bounced was a request to a server that had answered each one before. Such a server keeps
/// its port open, unlike one that opened a port for one transfer or call.
fn is_unanswered_request(flow: &FlowRecord, bounces: &FlowBounces) -> bool {
    let has_fixed_port = flow.server.port < FIRST_EPHEMERAL_PORT
        && (flow.client.port >= FIRST_EPHEMERAL_PORT || flow.server.port < FIRST_UNPRIVILEGED_PORT);
    has_fixed_port && bounces.sent_before == bounces.heard_before + 1
}
