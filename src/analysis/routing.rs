//! Takes each decoded packet to its flow, or to whatever else follows packets of its kind.

use std::net::SocketAddr;

use super::flow::Flow;
use super::{Analysis, FlowNotes};
use crate::app::{AppProtocol, Kind, dns, quic};
use crate::capture::Frame;
use crate::decode::icmp::Icmp;
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::udp::Udp;
use crate::decode::{Ip, Packet, Transport, decode_datagram, dhcp, ip};
use crate::flow::duplicates::Sighting;
use crate::flow::table::{Key, Slot};
use crate::flow::tcp::{Marks, Verdict};
use crate::flow::{Hosts, Side};
use crate::metrics::capture::Top;
use crate::metrics::flow::IcmpError;
use crate::metrics::probes::PROBE_TTL;
use crate::units::{FlowId, Moment};

/// This many ended flows and lookups are always kept, so that in a capture of ordinary size a late packet finds its
/// flow however long the silence before it.
const KEPT_ENDED: usize = 2048;

/// A packet as its flow counts it: with the other fragments of its datagram, if it had any.
struct Arrival<'a> {
    packet: &'a Packet<'a>,
    ip: &'a Ip,
    hosts: Hosts,
    sighting: Sighting,
    frames_and_bytes: (u64, u64),
}

impl Arrival<'_> {
    fn is_copy(&self) -> bool {
        matches!(self.sighting, Sighting::Copy { .. })
    }

    fn key(&self, ports: [u16; 2]) -> Key {
        Key { hosts: self.hosts, ports, ip_protocol: self.ip.protocol }
    }
}

fn ends(ip: &Ip, [src, dst]: [u16; 2]) -> [SocketAddr; 2] {
    [SocketAddr::new(ip.src, src), SocketAddr::new(ip.dst, dst)]
}

impl Analysis {
    #[inline]
    pub(super) fn route(&mut self, packet: &Packet, frame: &Frame) {
        let bytes = u64::from(frame.meta.wire_len);
        let Some(ip) = &packet.ip else {
            return self.totals.protocols.count(Top::Header(packet.top()), 1, bytes);
        };
        let hosts = Hosts::of(ip);
        let sighting = self.duplicates.check(packet, (ip, &hosts), frame.meta.interface, self.at);
        if let Sighting::Copy { of } = sighting {
            self.totals.duplicates.add(1, [of, self.at.frame]);
            self.notes.copy_of = Some(of);
        }
        let arrival = Arrival { packet, ip, hosts, sighting, frames_and_bytes: (1, bytes) };
        match ip.fragment {
            None => self.transport(&arrival),
            Some(fragment) if !arrival.is_copy() => self.fragment(&arrival, fragment),
            Some(_) => {}
        }
    }

    #[cold]
    fn fragment(&mut self, &Arrival { packet, ip, .. }: &Arrival, fragment: ip::Fragment) {
        let Some(datagram) = self.fragments.add(ip, fragment, packet.ip_payload(ip), self.at) else { return };
        let (whole, frames) =
            (decode_datagram(ip, &datagram.bytes, datagram.wire_len as usize), datagram.frames.len() as u64);
        let frames_and_bytes = (frames, u64::from(datagram.wire_len) + frames * u64::from(ip.payload_start));
        if let Some(ip) = &whole.ip {
            let hosts = Hosts::of(ip);
            self.transport(&Arrival {
                packet: &whole,
                ip,
                hosts,
                sighting: Sighting::First,
                frames_and_bytes,
            });
        }
        drop(whole);
        self.notes.datagram = self.keeps_notes.then_some(datagram);
    }

    #[inline(always)]
    fn transport(&mut self, arrival: &Arrival) {
        let (&Arrival { packet, ip, frames_and_bytes: (frames, bytes), .. }, is_copy) =
            (arrival, arrival.is_copy());
        let may_probe = match &packet.transport {
            Some(Transport::Tcp(tcp)) => {
                self.tcp(arrival, tcp);
                tcp.has(Flags::SYN | Flags::RST)
            }
            Some(Transport::Udp(udp)) => {
                self.udp(arrival, udp);
                ip.ttl <= PROBE_TTL
            }
            _ if is_copy => false,
            other => {
                self.totals.protocols.count(Top::Header(packet.top()), frames, bytes);
                if let Some(Transport::Icmp(icmp)) = other {
                    self.icmp(packet, ip, *icmp);
                }
                false
            }
        };
        if may_probe && !is_copy && (ip.ttl <= PROBE_TTL || self.probes.is_tracing()) {
            self.probes.observe(packet, ip, None, self.at);
        }
    }

    fn icmp(&mut self, packet: &Packet, ip: &Ip, icmp: Icmp) {
        self.notes.echo = self.probes.observe(packet, ip, Some(icmp), self.at);
        self.shared.outlet.note_answer(self.notes.echo, self.at.frame);
        let Some(quoted) = packet.quoted_ip else { return };
        let ports = packet.ip_payload(&quoted);
        let Some((src, dst)) = be16(ports, 0).zip(be16(ports, 2)) else { return };
        let key = Key { hosts: Hosts::of(&quoted), ports: [src, dst], ip_protocol: quoted.protocol };
        if let Some((slot, about)) = self.flows.find(&key) {
            let error = IcmpError { meaning: icmp.meaning(), from: ip.src, about_client: false, at: self.at };
            self.flows[slot].icmp_error.get_or_insert_with(|| Box::new((error, about)));
            self.notes.flow = Some(flow_notes(&self.flows[slot], about, self.at));
        }
    }

    fn open(&mut self, key: Key, ip: &Ip) -> Slot {
        self.settle(self.at.time, KEPT_ENDED);
        let id = FlowId(self.streams[0].wrapping_add(self.streams[1]));
        let stream = &mut self.streams[usize::from(ip.protocol == ip::TCP)];
        let stream = std::mem::replace(stream, stream.wrapping_add(1));
        self.flows.insert(key, Flow::new(id, stream, ends(ip, key.ports), ip, self.at))
    }

    /// `earlier` is the flow that had these ports until now.
    #[inline(never)]
    fn open_tcp(&mut self, arrival: &Arrival, segment: &Tcp, earlier: Option<Slot>) -> Slot {
        earlier.into_iter().for_each(|slot| self.retire(slot));
        let (ip, is_syn) = (arrival.ip, segment.has(Flags::SYN) && !segment.has(Flags::ACK));
        let slot = self.open(arrival.key([segment.src_port, segment.dst_port]), ip);
        if let Some(tcp) = self.flows[slot].tcp.as_mut().filter(|_| is_syn) {
            tcp.resolution = self.shared.lookups.claim(ip.src, ip.dst, self.at.time);
        }
        slot
    }

    #[inline(never)]
    fn tcp(&mut self, arrival: &Arrival, segment: &Tcp) {
        let (ip, at, is_copy) = (arrival.ip, self.at, arrival.is_copy());
        let is_current = |flow: &Flow, from| {
            is_copy || flow.tcp.as_ref().is_some_and(|tcp| !tcp.connection.is_superseded_by(from, segment))
        };
        let (slot, from, reuses_ports) =
            match self.flows.find(&arrival.key([segment.src_port, segment.dst_port])) {
                Some((slot, from)) if is_current(&self.flows[slot], from) => (slot, from, false),
                earlier => (
                    self.open_tcp(arrival, segment, earlier.map(|(slot, _)| slot)),
                    Side::First,
                    earlier.is_some(),
                ),
            };
        let flow = &mut self.flows[slot];
        let Some(tcp) = flow.tcp.as_deref_mut() else { return };
        let mut verdict = Verdict::default();
        if !is_copy {
            let repeat_after =
                if let Sighting::Repeat { after } = arrival.sighting { Some(after) } else { None };
            verdict = tcp.connection.observe(from, (ip, segment), at, repeat_after, &mut self.revisions);
            verdict.marks.set(Marks::REUSED_PORTS, reuses_ports);
            if !self.skips_records {
                tcp.measure(from, segment, &verdict, at);
                verdict.round_trip.into_iter().for_each(|sample| self.totals.rtt.record(sample));
            }
            tcp.deliver((flow.id, &flow.ends), from, segment, &verdict, at, &mut self.shared);
        }
        let (has_exchanges, has_ended) = (!tcp.session.exchanges.is_empty(), tcp.connection.has_ended());
        if self.keeps_notes {
            self.notes.tcp = Some(tcp.notes(from, segment, &verdict));
            self.notes.flow = Some(flow_notes(flow, from, at));
        }
        if is_copy {
            return;
        }
        flow.count(
            from,
            (arrival.packet, ip),
            if verdict.has_data { segment.payload_len } else { 0 },
            arrival.frames_and_bytes,
            at,
        );
        if has_ended && !std::mem::replace(&mut flow.has_ended, true) {
            flow.tcp.iter_mut().for_each(|tcp| tcp.shrink());
            self.flows.note_ended(slot);
        }
        if has_exchanges {
            self.end_exchanges(slot);
        }
    }

    #[inline(never)]
    fn udp(&mut self, arrival: &Arrival, udp: &Udp) {
        let (ip, at, is_copy, key) =
            (arrival.ip, self.at, arrival.is_copy(), arrival.key([udp.src_port, udp.dst_port]));
        let (slot, from) = self.flows.find(&key).unwrap_or_else(|| (self.open(key, ip), Side::First));
        let (flow, [src, dst]) = (&mut self.flows[slot], ends(ip, key.ports));
        let (mut is_answered, mut earlier_handshake) = (false, None);
        if let Some((protocol, message)) =
            dns::protocol_on([udp.src_port, udp.dst_port]).zip(dns::Message::parse(udp.payload))
        {
            let origin = dns::Origin { flow: flow.id, src, dst, at, protocol, over_tcp: false };
            let (reply, repeats) = if is_copy {
                (None, None)
            } else {
                self.shared.lookups.observe(&message, &origin, &mut self.shared.outlet)
            };
            self.shared
                .outlet
                .note_in_payload(Kind::Dns { reply, repeats, has_length: false }, 0..udp.payload.len());
            flow.app = Some(protocol);
            if protocol != AppProtocol::Mdns {
                flow.asker.get_or_insert(if message.is_response() { !from } else { from });
                is_answered = message.is_response();
            }
        } else if flow.quic.is_some() || quic::packet::could_start(udp.payload) {
            flow.app = Some(AppProtocol::Quic);
            if !is_copy {
                let connection = flow.quic.get_or_insert_default();
                let datagram =
                    quic::Datagram { from, at, captured: udp.payload, len: udp.payload_len as usize };
                let super::Shared { keys, outlet, buffered_bytes, .. } = &mut self.shared;
                earlier_handshake = connection.read(datagram, keys, outlet, buffered_bytes);
                flow.asker = connection.client.or(flow.asker);
            }
        } else if dhcp::is_dhcp(udp) {
            flow.app = Some(AppProtocol::Dhcp);
            flow.asker.get_or_insert(if udp.payload[0] == 1 { from } else { !from });
        }
        self.notes.flow = Some(flow_notes(flow, from, at));
        if !is_copy {
            flow.count(from, (arrival.packet, ip), udp.payload_len, arrival.frames_and_bytes, at);
        }
        if is_answered && !std::mem::replace(&mut flow.has_ended, true) {
            self.flows.note_ended(slot);
        }
        if let Some(handshake) = earlier_handshake {
            self.end_quic_handshake(slot, handshake);
        }
    }
}

fn flow_notes(flow: &Flow, from: Side, at: Moment) -> FlowNotes {
    let (since_first, since_previous) = (at.time - flow.first.time, at.time - flow.last.time);
    FlowNotes {
        id: flow.id,
        stream: flow.stream,
        from,
        from_client: flow.client() == from,
        app: flow.app(),
        since_first,
        since_previous,
    }
}
