//! A flow's figures, as reports give them. `docs/metrics.md` says how each is measured.

mod direction;
mod excerpt;
mod obstacles;

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;
use thin_vec::ThinVec;

pub(crate) use self::direction::DirectionEvidence;
pub use self::direction::{BulkDetails, Direction, Recovery, Sizes, Volume};
pub(crate) use self::excerpt::Excerpt;
pub(crate) use self::obstacles::{AttemptFailure, Fallback, FlowBounces, Obstacles};
use super::capture::TopProtocol;
use super::{RttSamples, TimeSummary, Turns};
use crate::base::json::{millis, secs};
use crate::base::process::Process;
use crate::base::units::{FlowId, FrameNo, Moment, Period, TimeDelta, Timestamp};
use crate::decode::VirtualNetwork;
use crate::decode::icmp::IcmpKind;
use crate::flow::{EventCount, TimeSpan};
use crate::proto::Reading;
use crate::proto::transaction::{Interruption, Wait};

/// One TCP connection, or the UDP datagrams between two ports.
#[derive(Clone, Debug, Serialize)]
pub struct FlowRecord {
    /// Its place among all flows, in order of first frame.
    pub id: FlowId,
    /// Its transport protocol.
    pub protocol: TransportProtocol,
    /// Its place among the flows of its transport protocol, which filters know as `tcp.stream` or `udp.stream`.
    pub stream: u32,
    /// The application protocol, as recognised by its content or else by the server's port.
    pub application: Option<&'static str>,
    /// The end that opened the connection or sent the requests. If the capture shows neither, the ports decide.
    pub client: Endpoint,
    /// The end that is not the client.
    pub server: Endpoint,
    /// The two ends on the other side of a NAT on the capturing host, if the capture shows both sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub translated: Option<Box<Translated>>,
    /// The other addresses that a QUIC connection moved to, in order.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub migrations: Box<[Migration]>,
    /// The VLANs and the VNI of its first packet, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<VirtualNetwork>,
    /// The process on the capturing host that it belongs to, if the capture names one. If it names one at each
    /// end, this is the client's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<Box<Process>>,
    /// The process that holds the client's socket, if a live capture on Linux found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_process: Option<Box<Process>>,
    /// The process that holds the server's socket, if a live capture on Linux found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_process: Option<Box<Process>>,
    /// The number of its first frame.
    pub first_frame: FrameNo,
    /// The number of its last frame.
    pub last_frame: FrameNo,
    /// The time from the capture's first frame to the flow's.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// The time from its first frame to its last.
    #[serde(rename = "duration_s", serialize_with = "secs")]
    pub duration: TimeDelta,
    /// How far the connection had come when it was last seen; `None` for UDP.
    pub state: Option<ConnectionState>,
    /// The round trip of the TCP or QUIC handshake. For TCP, it runs from the SYN that was answered to the client's
    /// ACK.
    #[serde(rename = "handshake_rtt_ms", serialize_with = "millis")]
    pub handshake_rtt: Option<TimeDelta>,
    /// The samples of the whole path's round-trip time, wherever on the path the capture was taken.
    #[serde(rename = "rtt_ms")]
    pub rtt: TimeSummary,
    /// The tightest upper bound on the round-trip time, for a TCP flow that has no sample of it.
    #[serde(rename = "rtt_at_most_ms", serialize_with = "millis")]
    pub rtt_at_most: Option<TimeDelta>,
    /// Further figures about the round-trip time; `None` for UDP other than QUIC.
    #[serde(flatten)]
    pub delays: Option<Delays>,
    /// How long each end took to respond to the other; `None` for UDP other than QUIC, or if the server never responded.
    pub turns: Option<Turns>,
    /// The figures of what the client sent.
    pub client_to_server: Direction,
    /// The figures of what the server sent.
    pub server_to_client: Direction,
    /// Unusual events that findings are based on; `None` if there were none.
    #[serde(skip)]
    pub(crate) events: Option<Box<FlowEvents>>,
    /// A program near the capture point answered in the server's name, so its TCP says nothing of the path.
    #[serde(skip)]
    pub(crate) has_stand_in_server: bool,
    /// The server's slow answers among the turns that no parser read.
    #[serde(skip)]
    pub(crate) slow_answers: ThinVec<SlowAnswer>,
    /// How much of what it carried was being read when it ended.
    #[serde(skip)]
    pub(crate) reading: Reading,
    /// The time of its first frame, on the capture's clock.
    #[serde(skip)]
    pub(crate) first_time: Timestamp,
    /// The protocol that its packets count toward in the capture's totals.
    #[serde(skip)]
    pub(crate) top_protocol: TopProtocol,
    /// The frames that were found only at its end to be the capture's own copies. Its figures leave them out.
    #[serde(skip)]
    pub(crate) copies: EventCount,
    /// Its part within the range of time that a report is narrowed to, unless that holds all of it.
    #[serde(skip)]
    pub(crate) excerpt: Option<Box<Excerpt>>,
}

impl FlowRecord {
    /// Each direction with its sender and its receiver, the client's first.
    pub(crate) fn directions(&self) -> [(&Direction, &Endpoint, &Endpoint); 2] {
        [
            (&self.client_to_server, &self.client, &self.server),
            (&self.server_to_client, &self.server, &self.client),
        ]
    }

    /// The direction that carried more payload, or the server's if they are equal.
    pub(crate) fn main_direction(&self) -> &Direction {
        if self.client_to_server.volume.payload_bytes > self.server_to_client.volume.payload_bytes {
            &self.client_to_server
        } else {
            &self.server_to_client
        }
    }

    /// Whether its ACKs and retransmissions could be followed, as those of TCP and of decrypted QUIC can.
    pub(crate) fn has_acks(&self) -> bool {
        self.client_to_server.retransmissions.is_some()
    }

    /// What a sentence calls one of its packets with data.
    pub(crate) fn packet_noun(&self) -> &'static str {
        match self.protocol {
            TransportProtocol::Tcp => "segment",
            TransportProtocol::Udp => "packet",
        }
    }

    /// The time from its first frame to its last.
    pub(crate) fn period(&self) -> Period {
        Period::lasting(self.start, self.duration)
    }

    /// What cut off a request or a transfer that no parser reports.
    #[inline]
    pub(crate) fn cut_off(&self) -> Option<&Interruption> {
        self.events.as_ref()?.cut_off.as_ref()
    }

    /// A span of its life as a period, which counts from the capture's first frame.
    pub(crate) fn period_of(&self, span: TimeSpan) -> Period {
        Period::lasting(self.start + (span.first - self.first_time).at_least_zero(), span.length())
    }

    /// The bytes of all its frames, in both directions.
    pub(crate) fn bytes(&self) -> u64 {
        self.client_to_server.volume.bytes + self.server_to_client.volume.bytes
    }

    /// The bytes of those of its frames that a report's totals count.
    pub(crate) fn bytes_in_scope(&self) -> u64 {
        self.excerpt.as_ref().map_or_else(|| self.bytes(), |excerpt| excerpt.bytes())
    }

    /// Its packets in both directions.
    pub(crate) fn packets(&self) -> u64 {
        self.client_to_server.volume.packets + self.server_to_client.volume.packets
    }
}

/// A flow's transport protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TransportProtocol {
    /// The Transmission Control Protocol.
    Tcp,
    /// The User Datagram Protocol, which also carries QUIC.
    Udp,
}

impl fmt::Display for TransportProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            TransportProtocol::Tcp => "TCP",
            TransportProtocol::Udp => "UDP",
        })
    }
}

/// One end of a flow. It is displayed with its name if it has one, and otherwise with its address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Endpoint {
    /// The host's IP address.
    pub ip: IpAddr,
    /// The TCP or UDP port.
    pub port: u16,
    /// The host's name, if a DNS answer in the capture gave it.
    pub name: Option<String>,
}

impl Endpoint {
    fn unnamed(address: SocketAddr) -> Endpoint {
        Endpoint { ip: address.ip(), port: address.port(), name: None }
    }

    /// The IP address and the port together.
    pub(crate) fn address(&self) -> SocketAddr {
        SocketAddr::new(self.ip, self.port)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{name}:{}", self.port),
            None => self.address().fmt(f),
        }
    }
}

/// A flow's two ends as they were on the other side of a NAT on the capturing host.
#[derive(Clone, Debug, Serialize)]
pub struct Translated {
    /// The client's address and port on that side of the NAT.
    pub client: Endpoint,
    /// The server's address and port on that side of the NAT.
    pub server: Endpoint,
}

impl Translated {
    /// Makes two endpoints that have no names.
    pub(crate) fn new(client: SocketAddr, server: SocketAddr) -> Translated {
        Translated { client: Endpoint::unnamed(client), server: Endpoint::unnamed(server) }
    }
}

/// A move of a QUIC connection to another address or port.
#[derive(Clone, Debug, Serialize)]
pub struct Migration {
    /// The first frame on the new path.
    pub frame: FrameNo,
    /// The client's address and port from then on.
    pub client: Endpoint,
    /// The server's address and port from then on.
    pub server: Endpoint,
}

impl Migration {
    pub(crate) fn new(frame: FrameNo, client: SocketAddr, server: SocketAddr) -> Migration {
        Migration { frame, client: Endpoint::unnamed(client), server: Endpoint::unnamed(server) }
    }
}

/// How far a TCP connection had come when it was last seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectionState {
    /// The client sent a SYN, and nothing came back.
    Unanswered,
    /// The server answered the SYN with a reset.
    Refused,
    /// It was not reset, and at least one side had not sent a FIN.
    Open,
    /// Both sides sent a FIN.
    Closed,
    /// One side reset it before both had sent a FIN.
    Reset,
}

/// Further figures about a TCP or QUIC connection's round-trip time.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Delays {
    /// RFC 6298's SRTT at the flow's end.
    #[serde(rename = "smoothed_rtt_ms", serialize_with = "millis")]
    pub smoothed_rtt: Option<TimeDelta>,
    /// The mean difference between one RTT sample and the next.
    #[serde(rename = "jitter_ms", serialize_with = "millis")]
    pub jitter: Option<TimeDelta>,
    /// The median RTT less the minimum, which is the typical time spent in queues.
    #[serde(rename = "queueing_ms", serialize_with = "millis")]
    pub queueing: Option<TimeDelta>,
    /// The shortest round trip from the capture point to the client.
    #[serde(rename = "client_leg_ms", serialize_with = "millis")]
    pub client_leg: Option<TimeDelta>,
    /// The shortest round trip from the capture point to the server.
    #[serde(rename = "server_leg_ms", serialize_with = "millis")]
    pub server_leg: Option<TimeDelta>,
    /// Something nearer than the server acknowledged data in its name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub acked_by_proxy: bool,
}

impl Delays {
    /// The figures of `samples`, of which those in `usable` can be trusted.
    pub(crate) fn new(
        samples: &RttSamples,
        usable: &TimeSummary,
        client_leg: Option<TimeDelta>,
        server_leg: Option<TimeDelta>,
    ) -> Delays {
        let median_and_min = usable.p50.zip(usable.min).filter(|_| usable.samples > 1);
        Delays {
            smoothed_rtt: samples.smoothed().filter(|_| usable.samples > 0),
            jitter: samples.jitter().filter(|_| usable.samples > 0),
            queueing: median_and_min.map(|(median, min)| median - min),
            client_leg,
            server_leg,
            acked_by_proxy: false,
        }
    }
}

/// A long wait for a server, as the turns of its flow show it.
#[derive(Clone, Debug)]
pub(crate) struct SlowAnswer {
    pub wait: Wait,
    /// The request and the answer were inside TLS.
    pub is_encrypted: bool,
    /// Its answer was small, or the client asked again at once, as in a long poll.
    pub looks_like_poll: bool,
    /// The name by which the client asked for the server, as in a TLS ClientHello.
    pub site: Option<String>,
}

/// The unusual events of a flow, which findings are based on.
#[derive(Clone, Debug, Default)]
pub(crate) struct FlowEvents {
    /// The client's SYNs. They are listed only if the handshake failed or either side repeated its part.
    pub syns: Vec<Moment>,
    /// The server's SYN-ACKs. They are listed only if the handshake failed or either side repeated its part.
    pub syn_acks: Vec<Moment>,
    /// A SYN drew a reset or an old connection's ACK.
    pub was_syn_rejected: bool,
    /// When a handshake that has its SYNs listed was completed or refused.
    pub handshake_end: Option<Moment>,
    /// What cut off a request or a transfer, if no parser reports the flow's requests.
    pub cut_off: Option<Interruption>,
    /// An ICMP error that quoted one of the flow's packets.
    pub icmp_error: Option<IcmpError>,
    /// The packets that could not be delivered, and the other addresses that the client tried.
    pub obstacles: Option<Box<Obstacles>>,
    /// Frames that were captured before the network card filled in their checksums.
    pub unfinished_checksums: Vec<FrameNo>,
    /// The frame that gave a bulk transfer's longest RTT sample.
    pub slowest_ack: Option<FrameNo>,
    /// Its first packet had a small TTL, as traceroute's probes do.
    pub is_probe: bool,
}

/// An ICMP error about one of a flow's packets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IcmpError {
    /// What went wrong with the packet.
    pub meaning: IcmpKind,
    /// The host or router that sent the error.
    pub from: IpAddr,
    /// The packet that it quotes was the client's.
    pub about_client: bool,
    /// The frame that holds the error.
    pub at: Moment,
}
