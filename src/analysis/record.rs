//! Makes the record of a flow that has ended, and the context that its transactions' records need.

use std::net::IpAddr;

use super::flow::Flow;
use super::tcp::TcpFlow;
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::{NextLayer, Proto, VirtualNetwork, ip};
use crate::flow::{EventCount, Pair, Side};
use crate::metrics::capture::TopProtocol;
use crate::metrics::flow::{
    ConnectionState, Endpoint, FlowEvents, FlowRecord, IcmpError, Migration, Translated, TransportProtocol,
};
use crate::metrics::{Distribution, TimeSummary};
use crate::proto::registry::service_on_port;
use crate::proto::transaction::{Cause, ConnectionContext};

/// A SYN with no answer after this long counts as a failure. It is the initial RTO of RFC 6298 section 2.1.
const SYN_TIMEOUT: TimeDelta = TimeDelta::secs(1);

/// Whether a flow's first packet has waited so long by `now` that, were it a SYN with no answer, it has failed.
pub(super) fn is_past_syn_timeout(first_time: Timestamp, now: Timestamp) -> bool {
    now - first_time > SYN_TIMEOUT
}

/// Whether an address is outside the ranges that are kept for private networks and single links.
fn is_on_internet(address: IpAddr) -> bool {
    let is_local = match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    };
    !is_local && !address.is_loopback()
}

impl Flow {
    /// What the records of this flow's transactions need to know about the flow.
    pub(super) fn context(&self, capture_start: Timestamp) -> ConnectionContext {
        let tcp = self.tcp.as_deref();
        // The side that sent the requests, which need not be the side that opened the connection.
        let client = tcp.and_then(|tcp| tcp.session.parsed.client).unwrap_or_else(|| self.client());
        ConnectionContext {
            flow: self.id,
            client: self.ends[client].ip(),
            server: self.ends[!client],
            setup: self.with_earlier_attempts(tcp.map(TcpFlow::setup).unwrap_or_default()),
            capture_start,
            handshake_rtt: tcp.and_then(TcpFlow::handshake_rtt),
            rtt: tcp.and_then(|tcp| tcp.rtt()?.min()),
            server_leg_at_most: tcp.and_then(|tcp| tcp.connection.path().leg_at_most(!client)),
            clock_steps: tcp.map(|tcp| tcp.clock.steps().clone()).unwrap_or_default(),
            resolution: tcp.map_or(TimeDelta::ZERO, TcpFlow::clock_resolution),
            has_stand_in_server: self.has_stand_in_server(),
            end: tcp.and_then(|tcp| tcp.end(client)).map(Box::new),
            pauses: tcp.map(|tcp| tcp.pauses.pauses.clone()).unwrap_or_default(),
            server_stuck: tcp.and_then(|tcp| tcp.connection.stuck_out_of_sight(!client)),
            has_icmp_error: self.icmp_error.is_some(),
            port_closed: self.port_closed(!client),
        }
    }

    /// Whether a program near the capture point plays the part of a server on the Internet, as a phone's capture app or
    /// VPN and a virtual machine's NAT do. Such a program makes its packets up, and gives itself away by their TTL.
    pub(super) fn has_stand_in_server(&self) -> bool {
        let Some(tcp) = &self.tcp else { return false };
        let path = tcp.connection.path();
        let server = !self.client();
        // A hypervisor holds its SYN-ACK back until the server's has come, so a handshake shows the true round trip.
        let is_hypervisor = path.has_hypervisor_ttl(server)
            && !is_on_internet(self.ends[!server].ip())
            && tcp.connection.handshake().client().is_none();
        (path.has_impossible_ttl(server) || is_hypervisor) && is_on_internet(self.ends[server].ip())
    }

    /// The flow's record. `names` are the DNS names of its ends, and `now` is the capture's time when it ended.
    pub(super) fn record(
        &self,
        mut names: Pair<Option<String>>,
        capture_start: Timestamp,
        now: Timestamp,
    ) -> FlowRecord {
        let client = self.client();
        let top = self.top_protocol();
        let tcp = self.tcp.as_deref();
        let state = tcp.map(TcpFlow::state);
        let rtt = tcp.and_then(TcpFlow::rtt).map_or_else(TimeSummary::default, Distribution::summary);
        let end_time = tcp.map_or(self.last.time, |tcp| tcp.clock.steps().correct(tcp.clock.now()));
        let mut endpoint = |end: Side| Endpoint {
            ip: self.ends[end].ip(),
            port: self.ends[end].port(),
            name: names[end].take(),
        };
        let process_at = |end: Side| Some(Box::new(self.processes.as_ref()?[end].as_deref()?.clone()));
        let mut copies = EventCount::default();
        let mut direction = |from: Side| match tcp {
            Some(tcp) => tcp.direction(self.directions[from].volume, from, now, &mut copies),
            None => self.udp_direction(from),
        };
        let mut record = FlowRecord {
            id: self.id,
            protocol: if tcp.is_some() { TransportProtocol::Tcp } else { TransportProtocol::Udp },
            stream: self.stream,
            application: match top {
                TopProtocol::App(protocol) => Some(protocol.name()),
                TopProtocol::Service(name) => Some(name),
                TopProtocol::Header(_) => None,
            },
            client: endpoint(client),
            server: endpoint(!client),
            translated: self.translated().map(|ends| Box::new(Translated::new(ends[client], ends[!client]))),
            migrations: self
                .migrations()
                .iter()
                .map(|&(ends, frame)| Migration::new(frame, ends[client], ends[!client]))
                .collect(),
            tenant: (self.tenant != VirtualNetwork::NONE).then_some(self.tenant),
            process: self.process.clone().or_else(|| process_at(client)).or_else(|| process_at(!client)),
            client_process: process_at(client),
            server_process: process_at(!client),
            first_frame: self.first.frame,
            last_frame: self.last.frame,
            start: self.first.time - capture_start,
            duration: (end_time - self.first.time).at_least_zero(),
            state,
            handshake_rtt: tcp.and_then(TcpFlow::handshake_rtt).or_else(|| self.udp_session.handshake_rtt()),
            rtt,
            rtt_at_most: tcp.and_then(TcpFlow::rtt_at_most),
            delays: tcp.map(|tcp| tcp.delays(client, &rtt)),
            turns: tcp.and_then(|tcp| tcp.turns(client)),
            client_to_server: direction(client),
            server_to_client: direction(!client),
            events: self.events(client, state, capture_start, now),
            has_stand_in_server: self.has_stand_in_server(),
            slow_answers: self.slow_answers(capture_start),
            reading: tcp.map_or_else(|| self.udp_session.reading(), |tcp| tcp.session.reading()),
            first_time: self.first.time,
            top_protocol: top,
            copies,
            excerpt: None,
        };
        if let Some(figures) = self.udp_session.transport_figures() {
            self.add_transport_figures(figures, capture_start, &mut record);
        }
        record
    }

    /// The highest protocol known: the one that was parsed, or else the server port's service, or else TCP or UDP.
    pub(super) fn top_protocol(&self) -> TopProtocol {
        if let Some(app) = self.app() {
            return TopProtocol::App(app);
        }
        let is_tcp = self.tcp.is_some();
        let server_port = self.ends[!self.client()].port();
        match service_on_port(if is_tcp { ip::TCP } else { ip::UDP }, server_port) {
            Some(name) => TopProtocol::Service(name),
            None => TopProtocol::Header(NextLayer::Layer(if is_tcp { Proto::Tcp } else { Proto::Udp })),
        }
    }

    /// The unusual events that findings are made from. Most flows have none.
    fn events(
        &self,
        client: Side,
        state: Option<ConnectionState>,
        capture_start: Timestamp,
        now: Timestamp,
    ) -> Option<Box<FlowEvents>> {
        // The connection that the client opened instead tells what became of this one.
        if self.was_abandoned() {
            return None;
        }
        let mut events = FlowEvents { is_probe: self.is_probe, ..FlowEvents::default() };
        events.obstacles = self.obstacles(capture_start);
        // A wrong checksum is the work of checksum offload, and not of damage, only if the packet got an answer.
        if Side::BOTH.into_iter().all(|side| self.has_heard_from(side)) {
            let offloaded = self.directions.0.iter().filter(|direction| !direction.has_good_checksum);
            events.unfinished_checksums.extend(offloaded.filter_map(|direction| direction.wrong_checksum));
        }
        if let Some(&(error, about)) = self.icmp_error.as_deref() {
            events.icmp_error = Some(IcmpError { about_client: about == client, ..error });
        }
        if let Some(tcp) = &self.tcp {
            let handshake = tcp.connection.handshake();
            let was_retried = Side::BOTH.iter().any(|&side| handshake.syn_moments(side).count() > 1);
            let has_timed_out =
                state == Some(ConnectionState::Unanswered) && is_past_syn_timeout(self.first.time, now);
            if was_retried || has_timed_out || state == Some(ConnectionState::Refused) {
                events.syns = handshake.syn_moments(client).collect();
                events.syn_acks = handshake.syn_moments(!client).collect();
                events.handshake_end = handshake.completed().or(handshake.refused());
                events.was_syn_rejected = handshake.was_syn_rejected();
            }
            events.slowest_ack = tcp.slowest_ack();
            events.cut_off = tcp.cut_off(client);
            events.cut_off.take_if(|cut_off| cut_off.cause == Cause::GaveUp && !self.expects_answers());
            if let Some(interruption) = &mut events.cut_off {
                interruption.is_proxied |= self.has_stand_in_server();
            }
        }
        let has_events = !events.unfinished_checksums.is_empty()
            || !events.syns.is_empty()
            || events.cut_off.is_some()
            || events.icmp_error.is_some()
            || events.obstacles.is_some()
            || events.slowest_ack.is_some();
        has_events.then(|| Box::new(events))
    }
}
