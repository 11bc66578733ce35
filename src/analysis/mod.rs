//! The one analysis, for files, live capture and labs alike. It takes frames, does no I/O and reads no clock.
//!
//! Each frame gives [`Notes`] at once. Flows, lookups, exchanges and handshakes come out as [`Record`]s when they
//! are over, so memory follows what is open and not what has been read.

mod flow;
mod notes;
mod tcp;

use std::net::SocketAddr;

pub use notes::{FlowNotes, Hindsight, Notes, TcpNotes};

use self::flow::Flow;
use self::tcp::Shared;
use crate::app::http::{BodyId, BodyPieces};
use crate::app::{AppProtocol, Kind, Plaintext, dns, quic, tls};
use crate::capture::{Batch, Frame};
use crate::decode::icmp::Icmp;
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::udp::Udp;
use crate::decode::{Ip, Packet, Transport, decode, decode_datagram, dhcp, ip};
use crate::flow::Side;
use crate::flow::duplicates::{Duplicates, Sighting};
use crate::flow::fragments::Fragments;
use crate::flow::table::{Key, Table};
use crate::flow::tcp::{Marks, Revision, Verdict};
use crate::limits::Cap;
use crate::metrics::Record;
use crate::metrics::capture::{Top, Totals};
use crate::metrics::flow::IcmpError;
use crate::metrics::messages::{DnsRecord, HttpRecord, Setting, TlsRecord};
use crate::metrics::probes::{PROBE_TTL, PingRecord, Probes, TraceRecord};
use crate::units::{FlowId, FrameNo, Moment, Span, Timestamp};

/// This many ended flows and lookups are always kept, so that in a capture of ordinary size a late packet finds its
/// flow however long the silence before it.
const KEPT_ENDED: usize = 2048;

/// What is known only of the capture as a whole.
#[derive(Clone, Debug, Default)]
pub struct Conclusion {
    pub totals: Totals,
    pub pings: Vec<PingRecord>,
    pub traces: Vec<TraceRecord>,
}

#[derive(Default)]
pub struct Analysis {
    keeps_notes: bool,
    at: Moment,
    totals: Totals,
    duplicates: Duplicates,
    fragments: Fragments,
    flows: Table<Flow>,
    probes: Probes,
    shared: Shared,
    /// Flows so far: of UDP, and of TCP.
    streams: [u32; 2],
    notes: Notes,
    revisions: Vec<Revision>,
    records: Vec<Record>,
}

/// A packet as its flow counts it: with the other fragments of its datagram, if it had any.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    packet: &'a Packet<'a>,
    ip: &'a Ip,
    sighting: Sighting,
    frames_and_bytes: (u64, u64),
}

impl Analysis {
    /// An analysis that also works out what is needed to show each frame.
    pub fn with_notes() -> Analysis {
        Analysis { keeps_notes: true, ..Analysis::default() }
    }

    /// An analysis that also gives the bytes of HTTP bodies.
    pub fn with_bodies() -> Analysis {
        let mut analysis = Analysis::default();
        analysis.shared.outlet.bodies = Some(BodyPieces::default());
        analysis
    }

    /// Takes the parts of bodies read so far. All of a body comes before the record of its exchange.
    pub fn body_pieces(&mut self) -> impl Iterator<Item = (BodyId, Vec<u8>)> {
        self.shared.outlet.bodies.iter_mut().flat_map(|bodies| bodies.pieces.drain(..))
    }

    /// Ends every flow, for a caller that has more to take than [`Analysis::finish`] gives.
    pub fn end_flows(&mut self) {
        self.flows.drain().into_iter().for_each(|mut flow| self.retire(&mut flow));
    }

    /// Takes the TLS secrets that came with `batch`. Call it before observing the batch's frames.
    pub fn take_keys(&mut self, batch: &Batch) {
        self.shared.keys.add(&batch.tls_secrets);
        self.shared.keys.may_grow = batch.expects_secrets;
    }

    /// The notes on the frame last observed.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// What the frame last observed showed about earlier ones.
    pub fn hindsight(&self) -> impl Iterator<Item = (FrameNo, Hindsight)> {
        let marks = self
            .revisions
            .iter()
            .map(|&Revision { frame, mark, holds }| (frame, Hindsight::Mark { mark, holds }));
        let answers = self
            .shared
            .outlet
            .answered
            .iter()
            .map(|&(question, answer)| (question, Hindsight::AnsweredIn(answer)));
        let pieces = self
            .notes
            .datagram
            .iter()
            .flat_map(|datagram| &datagram.frames)
            .filter(|&&frame| frame != self.at.frame);
        marks.chain(answers).chain(pieces.map(|&frame| (frame, Hindsight::ReassembledIn(self.at.frame))))
    }

    /// The time of the first frame, from which records count their starts.
    pub fn first_frame(&self) -> Option<Timestamp> {
        self.totals.start
    }

    /// Finishes the flows and lookups that ended a while before `now`, without waiting to need their room. A live
    /// reader calls it so that records keep coming.
    pub fn expire(&mut self, now: Timestamp) {
        self.settle(now, 0);
    }

    /// `kept` is how many ended flows, and as many lookups, stay however old they are.
    fn settle(&mut self, now: Timestamp, kept: usize) {
        while let Some(mut old) = self.flows.make_room(now, kept) {
            self.retire(&mut old);
        }
        while let Some(lookup) = self.shared.lookups.take_settled(now, kept) {
            self.push_lookup(lookup);
        }
    }

    /// Takes the records that are finished so far.
    pub fn records(&mut self) -> impl Iterator<Item = Record> {
        self.records.drain(..)
    }

    #[inline]
    pub fn observe(&mut self, frame: &Frame) {
        let previous = self.at;
        self.at = Moment {
            frame: FrameNo(previous.frame.0.saturating_add(1)),
            time: frame.meta.time.unwrap_or(previous.time),
        };
        let (at, packet) = (self.at, decode(frame));
        self.totals.count(frame, &packet, at);
        self.revisions.clear();
        self.shared.outlet.answered.clear();
        if self.keeps_notes {
            let since = |time: Option<Timestamp>| time.map_or(Span::ZERO, |time| at.time - time);
            let (since_first, since_previous) =
                (since(self.totals.start), since((at.frame.0 > 1).then_some(previous.time)));
            self.shared.outlet.messages = std::mem::take(&mut self.notes.messages);
            self.shared.outlet.messages.clear();
            self.shared.outlet.frame = Some(at.frame);
            self.shared.outlet.plaintext = Some(Plaintext::default());
            self.notes = Notes { number: at.frame, since_first, since_previous, ..Notes::default() };
        }
        self.route(&packet, frame);
        if self.keeps_notes {
            self.notes.messages = std::mem::take(&mut self.shared.outlet.messages);
            self.notes.plaintext = self.shared.outlet.plaintext.take().unwrap_or_default();
        }
    }

    #[inline]
    fn route(&mut self, packet: &Packet, frame: &Frame) {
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
            tcp.measure(from, segment, &verdict, at);
            tcp.deliver((flow.id, &flow.ends), from, segment, &verdict, at, &mut self.shared);
            verdict.round_trip.into_iter().for_each(|sample| self.totals.rtt.record(sample));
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
                let earlier = connection.read(datagram, &self.shared.keys, &mut self.shared.outlet);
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

    fn push_lookup(&mut self, lookup: dns::Lookup) {
        let record = DnsRecord::new(lookup, self.totals.start.unwrap_or_default(), self.at.time);
        self.records.push(Record::Dns(Box::new(record)));
    }

    fn retire(&mut self, flow: &mut Flow) {
        let (start, client) = (self.totals.start.unwrap_or_default(), flow.client());
        if let Some(tcp) = &mut flow.tcp {
            let hit_cap = tcp.connection.senders.0.iter().any(|sender| sender.hit_cap());
            self.shared.outlet.reached.note(Cap::Window, hit_cap.into());
            tcp.close((flow.id, &flow.ends), client, flow.last, &mut self.shared);
            let handshakes = tcp.session.take_tls();
            take_exchanges(flow, start, &mut self.records);
            if let Some(setting) = setting(flow, start) {
                let record = |handshake| Record::Tls(Box::new(TlsRecord::new(handshake, &setting)));
                self.records.extend(handshakes.into_iter().map(record));
            }
        }
        if let Some(handshake) = flow.quic.as_mut().and_then(|quic| quic.take_handshake()) {
            self.records.push(quic_record(&flow, handshake, start));
        }
        let (record, copies) = flow.record(&self.shared.lookups.host_names, start, self.at.time);
        self.totals.duplicates.add(copies.count, copies.frames);
        self.totals.count_protocol(flow.top(), record.packets(), record.bytes());
        self.records.push(Record::Flow(Box::new(record)));
    }

    /// Ends every flow and lookup, and gives each record that has not been taken to `take`.
    pub fn finish(mut self, mut take: impl FnMut(Record)) -> Conclusion {
        for mut flow in self.flows.drain() {
            self.retire(&mut flow);
            self.records().for_each(&mut take);
        }
        while let Some(lookup) = self.shared.lookups.take_oldest() {
            self.push_lookup(lookup);
        }
        self.records().for_each(take);
        let (pings, traces) = self.probes.records(self.at.time);
        let mut totals = std::mem::take(&mut self.totals);
        self.add_losses_to(&mut totals);
        Conclusion { totals, pings, traces }
    }

    /// Notes what was never put together, or had to be let go.
    fn add_losses_to(&self, totals: &mut Totals) {
        (totals.incomplete_datagrams, totals.reached) =
            (self.fragments.incomplete(), self.shared.outlet.reached);
        totals.reached.note(Cap::OpenFlows, self.flows.evicted);
        totals.reached.note(Cap::Fragments, self.fragments.evicted);
        totals.reached.note(Cap::PendingLookups, self.shared.lookups.evicted);
    }

    /// What [`Analysis::finish`] would give now, while the analysis goes on.
    pub fn snapshot(&self, take: impl FnMut(Record)) -> Conclusion {
        let shared = Shared {
            lookups: self.shared.lookups.clone(),
            held_bytes: self.shared.held_bytes,
            buffered_bytes: self.shared.buffered_bytes,
            keys: self.shared.keys.clone(),
            ..Shared::default()
        };
        let (totals, flows, probes) = (self.totals.clone(), self.flows.clone(), self.probes.clone());
        let mut conclusion =
            Analysis { at: self.at, totals, flows, probes, shared, ..Analysis::default() }.finish(take);
        self.add_losses_to(&mut conclusion.totals);
        conclusion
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

fn setting(flow: &Flow, capture_start: Timestamp) -> Option<Setting> {
    let tcp = flow.tcp.as_ref()?;
    let server = flow.ends[!tcp.session.client.unwrap_or_else(|| flow.client())];
    Some(Setting {
        flow: flow.id,
        server,
        setup: tcp.setup(),
        capture_start,
        handshake_rtt: tcp.connection.handshake.rtt,
        rtt: tcp.rtt.min(),
    })
}

fn quic_record(flow: &Flow, handshake: tls::Handshake, capture_start: Timestamp) -> Record {
    let (server, setup) = (flow.ends[!flow.client()], Default::default());
    let setting = Setting { flow: flow.id, server, setup, capture_start, handshake_rtt: None, rtt: None };
    Record::Tls(Box::new(TlsRecord::new(handshake, &setting)))
}

fn take_exchanges(flow: &mut Flow, capture_start: Timestamp, records: &mut Vec<Record>) {
    let (Some(setting), Some(tcp)) = (setting(flow, capture_start), flow.tcp.as_mut()) else { return };
    let exchanges = std::mem::take(&mut tcp.session.exchanges);
    records.extend(
        exchanges.into_iter().map(|exchange| Record::Http(Box::new(HttpRecord::new(exchange, &setting)))),
    );
}
