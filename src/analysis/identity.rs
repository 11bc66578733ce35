//! Finds the flow that a packet belongs to, or opens one.

use std::net::SocketAddr;

use super::Analysis;
use super::flow::Flow;
use super::open_flows::FlowHandle;
use super::routing::RoutedPacket;
use crate::base::units::FlowId;
use crate::decode::{Ip, Transport, ip};
use crate::flow::expiry::{Expires, Slot};
use crate::flow::{FlowKey, Side};
use crate::metrics::probes::MAX_PROBE_TTL;

/// A packet's source and destination, given its source and destination ports.
fn socket_addresses(ip: &Ip, [src_port, dst_port]: [u16; 2]) -> [SocketAddr; 2] {
    [SocketAddr::new(ip.src, src_port), SocketAddr::new(ip.dst, dst_port)]
}

/// Whether `translated` could be `original` after a NAT, which keeps the address or the port of at least one end.
fn could_be_translation(original: [SocketAddr; 2], translated: [SocketAddr; 2]) -> bool {
    let mut ends = original.into_iter().zip(translated);
    ends.any(|(before, after)| before.ip() == after.ip() || before.port() == after.port())
}

impl Analysis {
    /// The open flow that a packet belongs to, and which of its ends sent the packet.
    ///
    /// A flow that has timed out is ended here, and is not returned.
    #[inline(always)]
    pub(super) fn find_flow(&mut self, routed: &RoutedPacket, key: &FlowKey) -> Option<(Slot, Side)> {
        let (slot, from) = self.flows.find(key).or_else(|| self.find_under_other_key(routed, key))?;
        // A flow ends by its own timeout, even if no other traffic has come to trigger the sweep that would end it.
        if self.at.time > self.flows[slot].deadline().at {
            self.end_flow_in_slot(slot);
            return None;
        }
        Some((slot, from))
    }

    /// Looks for the packet's flow in another VLAN or VNI, or on the other side of a NAT.
    ///
    /// If it is found, `key` becomes an alias of that flow, so that later packets find it directly.
    #[inline(never)]
    fn find_under_other_key(&mut self, routed: &RoutedPacket, key: &FlowKey) -> Option<(Slot, Side)> {
        for (slot, from) in self.flows.find_in_other_networks(key) {
            if self.is_same_flow_across_tenants(routed, slot, from) {
                let is_aliased = self.flows.add_alias(*key, slot, from);
                return is_aliased.then_some((slot, from));
            }
        }
        let slot = self.find_before_translation(routed, key)?;
        // Only a flow's first packet is matched across a NAT, so this packet is from the flow's first side.
        Some((slot, Side::First))
    }

    /// Whether a packet belongs to the flow in `slot`, which has its addresses and ports in another VLAN or VNI.
    ///
    /// For TCP, the sequence numbers decide. For UDP, two tenants whose flows run in opposite directions between the
    /// same addresses and ports can be taken for one flow.
    fn is_same_flow_across_tenants(&mut self, routed: &RoutedPacket, slot: Slot, from: Side) -> bool {
        let flow = &self.flows[slot];
        if let Some(tcp) = &flow.tcp
            && let Some(Transport::Tcp(segment)) = &routed.packet.transport
        {
            return tcp.connection.matches_across_tenants(from, segment);
        }
        // A mirror port may tag the two directions differently, and a router passes a packet from one VLAN to another.
        !flow.has_heard_from(from) || self.copies.has_forwarded(flow.id, from, &routed.seen)
    }

    /// Finds the flow whose first packet this is a copy of, after a NAT on the capturing host rewrote it.
    fn find_before_translation(&mut self, routed: &RoutedPacket, key: &FlowKey) -> Option<Slot> {
        let opening = self.copies.translation_of(&routed.seen)?;
        let flow = self.flows.get(FlowHandle { slot: opening.slot, id: opening.id })?;
        // A traceroute's probes differ only in their ports and their rising TTL. A NAT does not raise a TTL.
        if flow.first_ttl < routed.ip.ttl && routed.ip.ttl <= MAX_PROBE_TTL {
            return None;
        }
        let translated = socket_addresses(routed.ip, key.ports);
        // Two unrelated packets can have the same content, so that must be distinctive or the ends must be related.
        let is_same_packet =
            could_be_translation(flow.ends.0, translated) || routed.seen.fingerprint.is_unique();
        if !is_same_packet || !self.flows.add_alias(*key, opening.slot, Side::First) {
            return None;
        }
        self.flows[opening.slot].on_translation(translated);
        Some(opening.slot)
    }

    /// Opens a flow for its first packet.
    #[inline(never)]
    pub(super) fn open_flow(&mut self, routed: &RoutedPacket, key: FlowKey) -> Slot {
        self.make_room();
        // UDP and TCP flows are numbered apart, as `udp.stream` and `tcp.stream`. A flow's id counts both kinds.
        let [udp_flows, tcp_flows] = &mut self.streams;
        let id = FlowId(udp_flows.wrapping_add(*tcp_flows));
        let flows_of_protocol = if key.ip_protocol == ip::TCP { tcp_flows } else { udp_flows };
        let stream = *flows_of_protocol;
        *flows_of_protocol = stream.wrapping_add(1);

        let ends = socket_addresses(routed.ip, key.ports);
        let flow = Box::new(Flow::new(id, stream, ends, routed.ip, key.network, self.at));
        let slot = self.flows.insert(key, flow);
        self.copies.on_new_flow(slot, id, &routed.seen);
        slot
    }
}
