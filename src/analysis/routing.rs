//! Takes each decoded packet to its flow, or to whatever else follows packets of its kind.

use super::Analysis;
use crate::decode::layout::udp;
use crate::decode::reader::be16;
use crate::decode::tcp::Flags;
use crate::decode::{Ip, NextLayer, Packet, Proto, Transport, VirtualNetwork, decode_datagram, ip};
use crate::flow::copies::{CopyVerdict, Fingerprint, Observation, ObservationPoint};
use crate::flow::fragments::{Datagram, FragmentOutcome};
use crate::flow::{FlowKey, Hosts};
use crate::metrics::capture::TopProtocol;
use crate::metrics::probes::MAX_PROBE_TTL;
use crate::proto::DatagramPart;

/// An IP packet on its way to its flow.
pub(super) struct RoutedPacket<'a> {
    pub packet: &'a Packet<'a>,
    /// The innermost IP header.
    pub ip: &'a Ip,
    pub hosts: Hosts,
    pub tenant: VirtualNetwork,
    /// What is needed to tell whether the capture has recorded this packet before.
    pub seen: Observation,
    /// The capture's interface that saw it.
    pub interface: u32,
    pub part: DatagramPart,
    /// How many frames it adds to its flow: one, unless it was reassembled.
    pub frames: u64,
    /// How many bytes on the wire it adds to its flow.
    pub bytes: u64,
}

impl RoutedPacket<'_> {
    /// The key of its flow, given its source and destination ports.
    #[inline(always)]
    pub(crate) fn key(&self, ports: [u16; 2]) -> FlowKey {
        FlowKey { hosts: self.hosts, ports, ip_protocol: self.ip.protocol, network: self.tenant }
    }

    /// The packet that this fragment starts or completes, seen at the same time and place as the fragment.
    fn with_contents<'b>(&self, packet: &'b Packet<'b>, ip: &'b Ip, part: DatagramPart) -> RoutedPacket<'b> {
        // The fragments may hold a tunnel, whose VNI then counts.
        let inner_tenant = packet.virtual_network();
        let mut seen = Observation { fingerprint: Fingerprint::of(packet, ip), ..self.seen };
        let is_tunnel =
            packet.find(Proto::Ipv4).or(packet.find(Proto::Ipv6)).is_some_and(|inner| !inner.quoted);
        if is_tunnel {
            seen = Observation { point: seen.point.within(packet, ip), ttl: ip.ttl, ..seen };
        }
        RoutedPacket {
            packet,
            ip,
            hosts: Hosts::of(ip),
            tenant: if inner_tenant == VirtualNetwork::NONE { self.tenant } else { inner_tenant },
            seen,
            interface: self.interface,
            part,
            frames: self.frames,
            bytes: self.bytes,
        }
    }
}

impl Analysis {
    /// Nothing in a damaged frame can be trusted, so to its flow it is a missing one.
    #[cold]
    pub(super) fn on_damaged(&mut self, packet: &Packet) {
        self.annotations.is_damaged = true;
        // What the headers of a damaged Wi-Fi frame name is often noise.
        let protocol =
            if packet.is_wlan { NextLayer::Layer(Proto::Wlan) } else { packet.innermost_protocol() };
        self.totals.protocols.add(TopProtocol::Header(protocol), 1, packet.share_of_frame().into());
    }

    /// Analyzes a packet that the capture's `interface` saw.
    #[inline(always)]
    pub(super) fn route(&mut self, packet: &Packet, interface: u32) {
        let bytes = u64::from(packet.share_of_frame());
        if packet.is_wlan || packet.ip.is_none() {
            self.copies.is_logged_by_components |= packet.is_from_pktmon;
            self.wifi_joins.on_frame(packet, self.at);
        }
        let Some(ip) = &packet.ip else {
            self.totals.protocols.add(TopProtocol::Header(packet.innermost_protocol()), 1, bytes);
            self.neighbours.on_link_frame(packet, self.at);
            return;
        };
        let mut fingerprint = Fingerprint::of(packet, ip);
        // TCP's numbers show that its packets come in copies, but a datagram may have nothing to show it by.
        if self.copies.is_logged_by_components && ip.protocol == ip::UDP {
            fingerprint.assume_unrepeated();
        }
        let seen = Observation {
            fingerprint,
            point: ObservationPoint::of(packet, ip, interface),
            ttl: ip.ttl,
            is_link_retry: packet.is_link_retry,
            at: self.at,
        };
        let routed = RoutedPacket {
            packet,
            ip,
            hosts: Hosts::of(ip),
            tenant: packet.virtual_network(),
            seen,
            interface,
            part: DatagramPart::Whole,
            frames: 1,
            bytes,
        };
        match ip.fragment {
            None => self.on_transport(&routed),
            Some(fragment) => self.on_fragment(&routed, fragment),
        }
        if self.neighbours.is_waiting() {
            self.neighbours.on_packet_from(ip.src, self.at.time);
        }
    }

    /// Returns whether the capture has recorded this packet before, and counts it as a duplicate if so.
    #[inline(always)]
    pub(super) fn count_if_copy(&mut self, copy_verdict: CopyVerdict) -> bool {
        let CopyVerdict::Copy { of } = copy_verdict else { return false };
        self.totals.on_copy(of, self.at.frame);
        self.annotations.copy_of = Some(of);
        true
    }

    /// [`Analysis::count_if_copy`] for a packet that belongs to no flow.
    fn count_if_flowless_copy(&mut self, routed: &RoutedPacket) -> bool {
        let copy_verdict = self.copies.check_outside_flows(&routed.hosts, routed.tenant, &routed.seen);
        self.count_if_copy(copy_verdict)
    }

    #[cold]
    fn on_fragment(&mut self, routed: &RoutedPacket, fragment: ip::Fragment) {
        if self.count_if_flowless_copy(routed) {
            return;
        }
        let captured = routed.packet.ip_payload(routed.ip);
        match self.fragments.on_fragment(routed.ip, routed.tenant, fragment, captured, self.at) {
            FragmentOutcome::Pending => {}
            FragmentOutcome::First => {
                if let Some(packet) = decode_first_udp_fragment(routed.ip, captured)
                    && let Some(ip) = &packet.ip
                {
                    self.on_transport(&routed.with_contents(&packet, ip, DatagramPart::FirstFragment));
                }
            }
            FragmentOutcome::Completes { datagram, first_fragment_len } => {
                self.on_reassembled(routed, &datagram, first_fragment_len);
                self.annotations.datagram = self.annotates.then_some(datagram);
            }
        }
    }

    /// Analyzes the datagram that the fragment `last` has completed. `first_fragment_len` is the length of its first
    /// fragment, if that came by itself earlier.
    fn on_reassembled(&mut self, last: &RoutedPacket, datagram: &Datagram, first_fragment_len: Option<u32>) {
        let packet = decode_datagram(last.ip, &datagram.bytes, datagram.wire_len as usize);
        let Some(ip) = &packet.ip else { return };

        // The first fragment of a UDP datagram was counted toward its flow when it came, and must not count twice.
        let counted_len = first_fragment_len.filter(|&len| {
            let first_fragment = &datagram.bytes[..datagram.bytes.len().min(len as usize)];
            decode_first_udp_fragment(last.ip, first_fragment).is_some()
        });
        let was_counted = counted_len.is_some();
        let frames = datagram.frames.len() as u64 - u64::from(was_counted);
        let payload_bytes = u64::from(datagram.wire_len.saturating_sub(counted_len.unwrap_or(0)));
        let header_bytes = frames * u64::from(last.ip.payload_start);
        let whole = last.with_contents(&packet, ip, DatagramPart::Reassembled { was_counted });
        let whole = RoutedPacket { frames, bytes: payload_bytes + header_bytes, ..whole };
        match ip.fragment {
            // A tunnel has split a packet that was a fragment already. Deeper nesting is not followed.
            Some(fragment) if last.part == DatagramPart::Whole => {
                self.on_fragment(&whole, fragment);
                // Any messages lie in the inner datagram, and the frame shows only the outer one.
                self.shared.events.messages.clear();
            }
            _ => self.on_transport(&whole),
        }
    }

    /// Analyzes a packet by its transport protocol, and shows it to the tracking of traceroutes if it may be in one.
    #[inline(always)]
    fn on_transport(&mut self, routed: &RoutedPacket) {
        let &RoutedPacket { packet, ip, .. } = routed;
        let has_low_ttl = ip.ttl <= MAX_PROBE_TTL;
        let may_be_traceroute = match &packet.transport {
            Some(Transport::Tcp(tcp)) => {
                let is_new = self.on_tcp(routed, tcp);
                if is_new && tcp.has(Flags::SYN) {
                    self.on_handshake_segment(routed, tcp);
                }
                // A TCP traceroute sends SYNs, and its target answers with a SYN-ACK or a reset.
                let is_syn_or_reset = tcp.has(Flags::SYN | Flags::RST);
                is_new && is_syn_or_reset && (has_low_ttl || self.probes.has_pending())
            }
            Some(Transport::Udp(udp)) => {
                let is_new = self.on_udp(routed, udp);
                is_new && has_low_ttl
            }
            _ => {
                self.on_flowless(routed);
                false
            }
        };
        if self.notes.is_some() {
            self.share_processes_of(routed);
        }
        if may_be_traceroute {
            self.probes.on_packet(packet, ip, None, self.at);
        }
    }

    /// Analyzes an IP packet that is neither TCP nor UDP.
    fn on_flowless(&mut self, routed: &RoutedPacket) {
        // The fragments of a reassembled packet have each been checked for copies already.
        if routed.part == DatagramPart::Whole && self.count_if_flowless_copy(routed) {
            return;
        }
        self.totals.protocols.add(
            TopProtocol::Header(routed.packet.innermost_protocol()),
            routed.frames,
            routed.bytes,
        );
        if let Some(Transport::Icmp(icmp)) = routed.packet.transport {
            self.annotations.echo = self.probes.on_packet(routed.packet, routed.ip, Some(icmp), self.at);
            self.shared.events.add_answer(self.annotations.echo, self.at.frame);
            self.on_icmp_error(routed, icmp);
            self.neighbours.on_icmp(routed.packet, routed.ip, icmp, self.at);
            if let Some(target) = self.neighbours.wait_begun_in(self.at.frame) {
                self.on_first_solicitation(routed, target);
            }
        }
    }
}

/// Decodes the first fragment of a UDP datagram as if a snap length had cut the datagram there.
///
/// Gives `None` for a datagram that holds a tunnel, which must wait for its other fragments.
fn decode_first_udp_fragment<'a>(ip: &Ip, captured: &'a [u8]) -> Option<Packet<'a>> {
    if ip.protocol != ip::UDP {
        return None;
    }
    let datagram_len = be16(captured, udp::LENGTH.start)?;
    let packet = decode_datagram(ip, captured, datagram_len.into());
    let is_plain_udp = matches!(packet.transport, Some(Transport::Udp(_))) && packet.layers.len() == 1;
    is_plain_udp.then_some(packet)
}
