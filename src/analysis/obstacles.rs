//! Takes each ICMP error to the lookup or the flow that it is about, and keeps what a flow has met with.

use std::net::SocketAddr;

use super::fallback::Race;
use super::flow::Flow;
use super::routing::RoutedPacket;
use super::{Analysis, FlowAnnotations};
use crate::base::units::{Moment, Period, Timestamp};
use crate::decode::icmp::Icmp;
use crate::decode::layout::{ports, udp};
use crate::decode::reader::{be16, be32};
use crate::decode::{Ip, ip};
use crate::flow::expiry::Slot;
use crate::flow::{Bounce, BounceReason, EventCount, FlowKey, Hosts, Side};
use crate::metrics::flow::{FlowBounces, IcmpError, Obstacles};
use crate::metrics::lone_bounces::QuotedPacket;
use crate::metrics::probes::TRACEROUTE_PORTS;
use crate::proto::dns;

/// A traceroute's probes have at most this TTL left at their target, since it sends 16 at once and three to a hop.
const MAX_TTL_LEFT_OF_PROBE: u8 = 6;
/// The magic cookie of a STUN message, and its place (RFC 8489 section 5).
const STUN_COOKIE: u32 = 0x2112_a442;
const STUN_COOKIE_OFFSET: usize = 4;

/// What an open flow has met with. Few flows meet with anything, so it is boxed.
#[derive(Clone, Default)]
pub(super) struct ObstacleLog {
    pub bounces: Option<BounceLog>,
    pub race: Race,
}

/// The ICMP errors about the packets of the side whose packet bounced first.
#[derive(Clone)]
pub(super) struct BounceLog {
    sender: Side,
    first_time: Timestamp,
    pub latest: Bounce,
    errors: EventCount,
    is_stun: bool,
    /// The packets that the sender had sent by the first error.
    sent_before: u64,
    /// The packets that the other side had sent by the first error.
    heard_before_first: u64,
    /// The packets that the other side had sent by the latest error.
    heard_before_latest: u64,
}

impl Flow {
    fn on_bounce(&mut self, sender: Side, bounce: Bounce, is_stun: bool) {
        let sent = self.directions[sender].volume.packets;
        let heard = self.directions[!sender].volume.packets;
        let log = self.obstacles.get_or_insert_default().bounces.get_or_insert_with(|| BounceLog {
            sender,
            first_time: bounce.at.time,
            latest: bounce,
            errors: EventCount::default(),
            is_stun,
            sent_before: sent,
            heard_before_first: heard,
            heard_before_latest: heard,
        });
        if log.sender == sender {
            log.latest = bounce;
            log.errors.add(1, [bounce.at.frame]);
            log.heard_before_latest = heard;
        }
    }

    /// When the host of `server` said that its port is closed, if nothing has come from that port since.
    pub(super) fn port_closed(&self, server: Side) -> Option<Moment> {
        let log = self.obstacles.as_deref()?.bounces.as_ref()?;
        let is_servers_word = log.sender != server
            && log.latest.reason == BounceReason::PortClosed
            && log.latest.from == self.ends[server].ip();
        let heard = self.directions[server].volume.packets;
        let first = Moment { frame: *log.errors.frames.first()?, time: log.first_time };
        let at = if heard == log.heard_before_first { first } else { log.latest.at };
        (is_servers_word && heard == log.heard_before_latest).then_some(at)
    }

    /// What its record says of what it has met with.
    pub(super) fn obstacles(&self, capture_start: Timestamp) -> Option<Box<Obstacles>> {
        let log = self.obstacles.as_deref()?;
        let bounces = log.bounces.as_ref().map(|bounces| FlowBounces {
            latest: bounces.latest,
            errors: bounces.errors.clone(),
            period: Period::lasting(
                bounces.first_time - capture_start,
                bounces.latest.at.time - bounces.first_time,
            ),
            about_client: bounces.sender == self.client(),
            is_stun: bounces.is_stun,
            sent_before: bounces.sent_before,
            heard_before: bounces.heard_before_first,
            was_heard_after: self.directions[!bounces.sender].volume.packets > bounces.heard_before_latest,
        });
        let fallback = log.race.fallback(self.first, capture_start);
        Some(Box::new(Obstacles { bounces, fallback }))
    }
}

impl Analysis {
    /// If an ICMP message is an error, records it where the packet that it quotes belongs.
    pub(super) fn on_icmp_error(&mut self, routed: &RoutedPacket, icmp: Icmp) {
        let Some(quoted_ip) = routed.packet.quoted_ip else { return };
        let quoted = routed.packet.ip_payload(&quoted_ip);
        let bounce = BounceReason::of(icmp).map(|reason| Bounce { reason, from: routed.ip.src, at: self.at });
        let ports = ports_of(&quoted_ip, quoted);
        let key = ports.map(|ports| FlowKey {
            hosts: Hosts::of(&quoted_ip),
            ports,
            ip_protocol: quoted_ip.protocol,
            network: routed.tenant,
        });
        // An error comes the way that answers do, which a mirror port may give another VLAN tag.
        let found = key
            .and_then(|key| self.flows.find(&key).or_else(|| self.flows.find_in_other_networks(&key).pop()));

        if let Some((slot, sender)) = found {
            let flow = &mut self.flows[slot];
            // `about_client` is set when the flow's record is made, since the client may not be known yet.
            let error =
                IcmpError { meaning: icmp.kind(), from: routed.ip.src, about_client: false, at: self.at };
            flow.icmp_error.get_or_insert_with(|| Box::new((error, sender)));
            self.annotations.flow = Some(FlowAnnotations::new(flow, sender, self.at));
            self.share_processes(slot, sender);
            if let Some(bounce) = bounce {
                self.on_bounce_in_flow(slot, sender, quoted, bounce);
            }
        } else if let Some(bounce) = bounce {
            let is_after_close = key.is_some_and(|key| self.time_wait.find(&key, self.at.time).is_some());
            let packet = QuotedPacket {
                src: quoted_ip.src,
                dst: quoted_ip.dst,
                ip_protocol: quoted_ip.protocol,
                ports,
            };
            if !is_after_close && !may_be_traceroute(&packet, quoted_ip.ttl) && !packet.dst.is_multicast() {
                let since_start = self.at.time - self.totals.start.unwrap_or_default();
                self.lone_bounces.add(packet, bounce, since_start);
            }
        }
    }

    /// Records an error about a packet from `sender`, whose transport header and payload start with `quoted`.
    fn on_bounce_in_flow(&mut self, slot: Slot, sender: Side, quoted: &[u8], bounce: Bounce) {
        let flow = &mut self.flows[slot];
        let ends: [SocketAddr; 2] = [flow.ends[sender], flow.ends[!sender]];
        // Only the lookup knows whether another server has answered.
        let is_dns_datagram = flow.tcp.is_none() && dns::protocol_on(ends.map(|end| end.port())).is_some();
        let payload = quoted.get(udp::LEN..).unwrap_or_default();
        if !is_dns_datagram || !self.shared.lookups.on_bounce(ends, flow.tenant, payload, bounce) {
            let is_stun = flow.tcp.is_none() && be32(payload, STUN_COOKIE_OFFSET) == Some(STUN_COOKIE);
            flow.on_bounce(sender, bounce, is_stun);
        }
    }
}

/// The source and destination ports of a quoted TCP or UDP packet.
fn ports_of(ip: &Ip, payload: &[u8]) -> Option<[u16; 2]> {
    if !matches!(ip.protocol, ip::TCP | ip::UDP) {
        return None;
    }
    Some([be16(payload, ports::SRC.start)?, be16(payload, ports::DST.start)?])
}

/// Whether a packet that is known only from its quotation was meant to draw an error.
fn may_be_traceroute(packet: &QuotedPacket, ttl_left: u8) -> bool {
    let has_traceroute_port = packet.ip_protocol == ip::UDP
        && packet.ports.is_some_and(|[_, port]| TRACEROUTE_PORTS.contains(&port));
    has_traceroute_port || ttl_left <= MAX_TTL_LEFT_OF_PROBE
}
