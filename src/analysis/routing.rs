//! Takes each decoded packet to its flow, or to whatever else follows packets of its kind.

use std::net::SocketAddr;

use super::flow::Flow;
use super::records::{quic_record, take_exchanges};
use super::{Analysis, FlowNotes};
use crate::app::{AppProtocol, Kind, dns, quic};
use crate::capture::Frame;
use crate::decode::icmp::Icmp;
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::udp::Udp;
use crate::decode::{Ip, Packet, Transport, decode_datagram, dhcp, ip};
use crate::flow::Side;
use crate::flow::duplicates::Sighting;
use crate::flow::table::Key;
use crate::flow::tcp::{Marks, Verdict};
use crate::metrics::capture::Top;
use crate::metrics::flow::IcmpError;
use crate::metrics::probes::PROBE_TTL;
use crate::units::{FlowId, Moment};

/// This many ended flows and lookups are always kept, so that in a capture of ordinary size a late packet finds its
/// flow however long the silence before it.
const KEPT_ENDED: usize = 2048;

/// A packet as its flow counts it: with the other fragments of its datagram, if it had any.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    packet: &'a Packet<'a>,
    ip: &'a Ip,
    sighting: Sighting,
    frames_and_bytes: (u64, u64),
}

impl Analysis {
    #[inline]
    pub(super) fn route(&mut self, packet: &Packet, frame: &Frame) {
        let bytes = u64::from(frame.meta.wire_len);
        let Some(ip) = &packet.ip else {
            return self.totals.count_protocol(Top::Header(packet.top()), 1, bytes);
        };
        let sighting = self.duplicates.check(packet, ip, frame.meta.interface, self.at);
        if let Sighting::Copy { of } = sighting {
            self.totals.duplicates.add(1, [of, self.at.frame]);
            self.notes.copy_of = Some(of);
        }
        let Some(fragment) = ip.fragment else {
            return self.transport(Arrival { packet, ip, sighting, frames_and_bytes: (1, bytes) });
        };
        if matches!(sighting, Sighting::Copy { .. }) {
            return;
        }
        if let Some(datagram) = self.fragments.add(ip, fragment, packet.ip_payload(ip), self.at) {
            let whole = decode_datagram(ip, &datagram.bytes, datagram.wire_len as usize);
            let frames = datagram.frames.len() as u64;
            let frames_and_bytes =
                (frames, u64::from(datagram.wire_len) + frames * u64::from(ip.payload_start));
            if let Some(ip) = &whole.ip {
                self.transport(Arrival { packet: &whole, ip, sighting: Sighting::First, frames_and_bytes });
            }
            drop(whole);
            self.notes.datagram = self.keeps_notes.then_some(datagram);
        }
    }

    #[inline]
    fn transport(&mut self, arrival: Arrival) {
        let Arrival { packet, ip, frames_and_bytes: (frames, bytes), .. } = arrival;
        let is_copy = matches!(arrival.sighting, Sighting::Copy { .. });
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
                self.totals.count_protocol(Top::Header(packet.top()), frames, bytes);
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
        let (src, dst) = (SocketAddr::new(quoted.src, src), SocketAddr::new(quoted.dst, dst));
        if let Some(flow) = self.flows.get_mut(&Key::new(quoted.protocol, src, dst)) {
            let (error, about) = (
                IcmpError { meaning: icmp.meaning(), from: ip.src, about_client: false, at: self.at },
                flow.side_of(src),
            );
            flow.icmp_error.get_or_insert_with(|| Box::new((error, about)));
            self.notes.flow = Some(flow_notes(flow, about, self.at));
        }
    }

    fn open(&mut self, key: Key, ends: [SocketAddr; 2], ip: &Ip) -> bool {
        self.settle(self.at.time, KEPT_ENDED);
        let id = FlowId(self.streams[0].wrapping_add(self.streams[1]));
        let stream = &mut self.streams[usize::from(ip.protocol == ip::TCP)];
        let flow = Flow::new(id, std::mem::replace(stream, stream.wrapping_add(1)), ends, ip, self.at);
        self.flows.insert(key, Box::new(flow)).map(|mut old| self.retire(&mut old)).is_some()
    }

    #[inline]
    fn tcp(&mut self, arrival: Arrival, segment: &Tcp) {
        let (ip, at) = (arrival.ip, self.at);
        let ends = [SocketAddr::new(ip.src, segment.src_port), SocketAddr::new(ip.dst, segment.dst_port)];
        let key = Key::new(ip::TCP, ends[0], ends[1]);
        let is_copy = matches!(arrival.sighting, Sighting::Copy { .. });
        let is_current = |flow: &&mut Flow| {
            is_copy
                || flow
                    .tcp
                    .as_ref()
                    .is_some_and(|tcp| !tcp.connection.is_superseded_by(flow.side_of(ends[0]), segment))
        };
        let mut reuses_ports = false;
        let flow = match self.flows.get_mut(&key).filter(is_current) {
            Some(flow) => flow,
            None => {
                reuses_ports = self.open(key, ends, ip);
                let Some(flow) = self.flows.get_mut(&key) else { return };
                if let Some(tcp) =
                    flow.tcp.as_mut().filter(|_| segment.has(Flags::SYN) && !segment.has(Flags::ACK))
                {
                    tcp.resolution = self.shared.lookups.claim(ip.src, ip.dst, at.time);
                }
                flow
            }
        };
        let from = flow.side_of(ends[0]);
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
        if has_exchanges {
            take_exchanges(flow, self.totals.start.unwrap_or_default(), &mut self.records);
        }
        if has_ended && !std::mem::replace(&mut flow.has_ended, true) {
            flow.tcp.iter_mut().for_each(|tcp| tcp.shrink());
            let id = flow.id;
            self.flows.note_ended(key, id, at.time);
        }
    }

    fn udp(&mut self, arrival: Arrival, udp: &Udp) {
        let (ip, at) = (arrival.ip, self.at);
        let [src, dst] = [SocketAddr::new(ip.src, udp.src_port), SocketAddr::new(ip.dst, udp.dst_port)];
        let key = Key::new(ip::UDP, src, dst);
        if self.flows.get_mut(&key).is_none() {
            self.open(key, [src, dst], ip);
        }
        let Some(flow) = self.flows.get_mut(&key) else { return };
        let (from, is_copy) = (flow.side_of(src), matches!(arrival.sighting, Sighting::Copy { .. }));
        let mut is_answered = false;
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
                let earlier = connection.read(datagram, keys, outlet, buffered_bytes);
                flow.asker = connection.client.or(flow.asker);
                let start = self.totals.start.unwrap_or_default();
                self.records.extend(earlier.map(|handshake| quic_record(flow, handshake, start)));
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
            let id = flow.id;
            self.flows.note_ended(key, id, at.time);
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
