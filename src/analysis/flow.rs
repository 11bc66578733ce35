//! Everything that is kept about one open flow, and its record at the end.

use std::net::SocketAddr;

use super::tcp::TcpFlow;
use crate::app::dns::Site;
use crate::app::{AppProtocol, quic};
use crate::decode::checksum::{self, Verdict};
use crate::decode::names::service;
use crate::decode::{Ip, Next, Packet, Proto, ip};
use crate::flow::table::Entry;
use crate::flow::tcp::Events;
use crate::flow::{Pair, Side};
use crate::metrics::Summary;
use crate::metrics::capture::Top;
use crate::metrics::flow::{Direction, Endpoint, FlowEvents, FlowRecord, IcmpError, Protocol, State, Volume};
use crate::metrics::messages::Setting;
use crate::metrics::probes::PROBE_TTL;
use crate::units::{FlowId, FrameNo, Moment, Span, Timestamp};

/// Offload is a setting of the host, so a flow's first packets show it.
const CHECKSUMS_CHECKED: u64 = 2;
const LARGEST_CHECKED: u32 = 600;
/// The first ports that systems hand out to clients: Linux's, and those of Windows before Vista.
const EPHEMERAL_FROM: u16 = 32_768;
const WELL_KNOWN_BELOW: u16 = 1024;
/// A SYN that is answered at all is answered within its first timeout.
const SYN_TIMEOUT: Span = Span::secs(1);

#[derive(Clone, Copy, Default)]
struct Half {
    volume: Volume,
    /// The first and last packets with data.
    active: Option<(Timestamp, Timestamp)>,
    /// Checksums that were judged, and the first that was wrong.
    has_good_checksum: bool,
    wrong_checksum: Option<FrameNo>,
}

#[derive(Clone)]
pub struct Flow {
    pub id: FlowId,
    pub stream: u32,
    pub ends: Pair<SocketAddr>,
    pub first: Moment,
    pub last: Moment,
    halves: Pair<Half>,
    first_ttl: u8,
    /// For UDP; a TCP flow's session knows its own.
    pub app: Option<AppProtocol>,
    pub asker: Option<Side>,
    /// That of its first HTTP exchange or QUIC handshake.
    site: Option<Site>,
    pub icmp_error: Option<Box<(IcmpError, Side)>>,
    pub has_ended: bool,
    pub tcp: Option<Box<TcpFlow>>,
    pub quic: Option<Box<quic::Connection>>,
}

impl Entry for Flow {
    fn id(&self) -> FlowId {
        self.id
    }

    fn last_seen(&self) -> Timestamp {
        self.last.time
    }
}

impl Flow {
    pub fn new(id: FlowId, stream: u32, ends: [SocketAddr; 2], ip: &Ip, at: Moment) -> Flow {
        Flow {
            id,
            stream,
            ends: Pair(ends),
            first: at,
            last: at,
            halves: Pair::default(),
            first_ttl: ip.ttl,
            app: None,
            asker: None,
            site: None,
            icmp_error: None,
            has_ended: false,
            quic: None,
            tcp: (ip.protocol == ip::TCP).then(Box::default),
        }
    }

    pub fn app(&self) -> Option<AppProtocol> {
        self.tcp.as_ref().map_or(self.app, |tcp| tcp.session.protocol)
    }

    /// `data_len` leaves out the byte of a keep-alive. `frames` and `bytes` include a datagram's other fragments.
    #[inline]
    pub fn count(
        &mut self,
        from: Side,
        (packet, ip): (&Packet, &Ip),
        data_len: u32,
        (frames, bytes): (u64, u64),
        at: Moment,
    ) {
        let half = &mut self.halves[from];
        if half.volume.packets < CHECKSUMS_CHECKED && ip.payload_len <= LARGEST_CHECKED {
            match checksum::transport(ip, packet.ip_payload(ip)) {
                Verdict::Good => half.has_good_checksum = true,
                Verdict::Bad | Verdict::Unfinished => {
                    half.wrong_checksum = half.wrong_checksum.or(Some(at.frame))
                }
                Verdict::Unchecked => {}
            }
        }
        half.volume.packets += frames;
        half.volume.bytes += bytes;
        if data_len > 0 {
            half.volume.data_segments += 1;
            half.volume.payload_bytes += u64::from(data_len);
            half.active = Some((half.active.map_or(at.time, |(first, _)| first), at.time));
        }
        self.last = Moment { frame: at.frame, time: at.time.max(self.last.time) };
    }

    /// The side that opened or that asks. Failing that, a server has the better-known port.
    pub fn client(&self) -> Side {
        let shown = self
            .tcp
            .as_ref()
            .map_or(self.asker, |tcp| tcp.connection.handshake.client.or(tcp.session.client));
        shown.unwrap_or_else(|| self.client_by_ports())
    }

    fn client_by_ports(&self) -> Side {
        let protocol = if self.tcp.is_some() { ip::TCP } else { ip::UDP };
        let [first, second] = self.ends.0.map(|end| {
            let port = end.port();
            let (is_named, is_low) = (service(protocol, port).is_some(), port < EPHEMERAL_FROM);
            // A client may be handed a high port that has a name, so that name counts only against another high port.
            (end.ip().is_multicast(), is_named && is_low, port < WELL_KNOWN_BELOW, is_named || is_low)
        });
        if first > second { Side::Second } else { Side::First }
    }

    fn top(&self) -> Top {
        let (protocol, header) =
            if self.tcp.is_some() { (ip::TCP, Proto::Tcp) } else { (ip::UDP, Proto::Udp) };
        let by_port = || service(protocol, self.ends[!self.client()].port()).map(Top::Service);
        self.app().map(Top::App).or_else(by_port).unwrap_or(Top::Header(Next::Layer(header)))
    }

    fn events(&self, client: Side, state: Option<State>, now: Timestamp) -> Option<Box<FlowEvents>> {
        let mut events = FlowEvents::default();
        // A wrong checksum is the capture's doing only if the packet got an answer.
        let was_answered = self.halves.0.iter().all(|half| half.volume.packets > 0);
        let unfinished = self.halves.0.iter().filter(|half| was_answered && !half.has_good_checksum);
        events.unfinished_checksums.extend(unfinished.filter_map(|half| half.wrong_checksum));
        events.icmp_error = self
            .icmp_error
            .as_deref()
            .map(|&(error, about)| IcmpError { about_client: about == client, ..error });
        if let Some(tcp) = &self.tcp {
            let handshake = &tcp.connection.handshake;
            let was_retried = Side::BOTH.iter().any(|&side| handshake.tries(side).count() > 1);
            let has_failed = state == Some(State::Refused)
                || (state == Some(State::Unanswered) && now - self.first.time > SYN_TIMEOUT);
            if was_retried || has_failed {
                (events.syns, events.syn_acks) =
                    (handshake.tries(client).collect(), handshake.tries(!client).collect());
                events.settled = handshake.completed.or(handshake.refused);
            }
            events.slowest_ack = tcp.slowest_ack();
        }
        let is_plain =
            events.unfinished_checksums.is_empty() && events.syns.is_empty() && events.icmp_error.is_none();
        events.is_probe = self.first_ttl <= PROBE_TTL;
        (!is_plain || events.slowest_ack.is_some()).then(|| Box::new(events))
    }

    pub fn note_site(&mut self, host: Option<&str>) {
        self.site = self.site.or_else(|| host.map(Site::named));
    }

    /// The first that the client asked its server for.
    pub fn site(&self) -> Option<Site> {
        self.site.or_else(|| self.tcp.as_ref()?.session.server_name().map(Site::named))
    }

    pub fn setting(&self, capture_start: Timestamp) -> Setting {
        let tcp = self.tcp.as_deref();
        Setting {
            flow: self.id,
            server: self.ends[!tcp.and_then(|tcp| tcp.session.client).unwrap_or_else(|| self.client())],
            setup: tcp.map(TcpFlow::setup).unwrap_or_default(),
            capture_start,
            handshake_rtt: tcp.and_then(|tcp| tcp.connection.handshake.rtt),
            rtt: tcp.and_then(|tcp| tcp.rtt.min()),
        }
    }

    pub fn record(
        &self,
        mut names: Pair<Option<String>>,
        capture_start: Timestamp,
        now: Timestamp,
    ) -> FlowRecord {
        let (client, top) = (self.client(), self.top());
        let mut endpoint = |end: Side| Endpoint {
            ip: self.ends[end].ip(),
            port: self.ends[end].port(),
            name: names[end].take(),
        };
        let mut copies = Events::default();
        let mut direction = |from: Side| {
            let Half { volume, active, .. } = self.halves[from];
            let plain = Direction::plain(volume, active.map(|(first, last)| last - first));
            match &self.tcp {
                Some(tcp) => tcp.direction(plain, from, self.last.time, &mut copies),
                None => plain,
            }
        };
        let (client_to_server, server_to_client) = (direction(client), direction(!client));
        let tcp = self.tcp.as_deref();
        let (state, rtt) =
            (tcp.map(TcpFlow::state), tcp.map_or_else(Summary::default, |tcp| tcp.rtt.summary()));
        FlowRecord {
            id: self.id,
            protocol: if tcp.is_some() { Protocol::Tcp } else { Protocol::Udp },
            stream: self.stream,
            application: match top {
                Top::App(protocol) => Some(protocol.name()),
                Top::Service(name) => Some(name),
                Top::Header(_) => None,
            },
            client: endpoint(client),
            server: endpoint(!client),
            first_frame: self.first.frame,
            last_frame: self.last.frame,
            start: self.first.time - capture_start,
            duration: self.last.time - self.first.time,
            state,
            handshake_rtt: tcp
                .and_then(|tcp| tcp.connection.handshake.rtt)
                .or_else(|| self.quic.as_ref()?.rtt()),
            rtt,
            delays: tcp.map(|tcp| tcp.delays(client, &rtt)),
            client_to_server,
            server_to_client,
            events: self.events(client, state, now),
            top,
            copies,
        }
    }
}
