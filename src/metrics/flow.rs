//! A flow's figures, as reports give them.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::capture::Top;
use super::json::{millis, secs};
use super::{Limit, Limits, Summary, Timeline, Transfer};
use crate::decode::icmp::Meaning;
use crate::flow::Side;
use crate::flow::tcp::{Connection, Events, Stuck, Trouble};
use crate::units::{FlowId, FrameNo, Moment, Span, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Tcp,
    Udp,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Protocol::Tcp { "TCP" } else { "UDP" })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Endpoint {
    pub ip: IpAddr,
    pub port: u16,
    /// From a DNS answer in the capture.
    pub name: Option<String>,
}

impl Endpoint {
    pub fn address(&self) -> SocketAddr {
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

/// What is counted of every packet in one direction.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Volume {
    pub packets: u64,
    /// Whole frames.
    pub bytes: u64,
    pub data_segments: u64,
    pub payload_bytes: u64,
}

/// The figures that only TCP can give are unknown for UDP.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Direction {
    #[serde(flatten)]
    pub volume: Volume,
    pub unique_bytes: u64,
    pub wire_segments: u64,
    pub retransmissions: Option<u64>,
    pub out_of_order: Option<u64>,
    pub lost_segments: Option<u64>,
    pub missed_bytes: Option<u64>,
    pub throughput_bps: Option<u64>,
    pub goodput_bps: Option<u64>,
    pub limited_by: Option<Limit>,
    #[serde(flatten)]
    pub sizes: Option<Sizes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk: Option<Box<Bulk>>,
    #[serde(rename = "recovery", skip_serializing_if = "Option::is_none", serialize_with = "recovery")]
    pub trouble: Option<Box<Trouble>>,
    #[serde(skip)]
    pub evidence: Option<Box<Evidence>>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sizes {
    /// The payload of a full segment: the smaller MSS offered, less options.
    pub mss: Option<u32>,
    pub segment_min: Option<u32>,
    pub segment_max: Option<u32>,
    /// The windows that the receiver offered to this direction.
    pub window_min: Option<u32>,
    pub window_max: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Bulk {
    #[serde(rename = "limit_shares")]
    pub limits: Limits,
    /// In payload bits, like goodput. Unless the link was the limit, a sender that paces makes it a lower bound.
    pub bottleneck_bps: Option<u64>,
    pub series: Timeline,
}

/// What findings need and reports do not list.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub missed: Events,
    pub offloaded: Events,
    pub black_hole: Option<Stuck>,
}

fn recovery<S: serde::Serializer>(trouble: &Option<Box<Trouble>>, out: S) -> Result<S::Ok, S::Error> {
    let object = trouble.as_ref().map(|trouble| {
        serde_json::json!({
            "lost_before_capture_point": trouble.lost_before.count,
            "lost_after_capture_point": trouble.lost_after.count,
            "fast_resends": trouble.fast,
            "timeout_resends": trouble.timeouts,
            "tail_probes": trouble.tail_probes,
            "needless_resends": trouble.needless.count,
            "duplicated_segments": trouble.duplicated.count + trouble.duplicated_beyond.count,
            "reordered_after_capture_point": trouble.reordered_beyond.count,
            "time_ms": trouble.recovery.as_millis(),
            "zero_windows": trouble.zero_windows.count,
            "zero_window_ms": trouble.zero_window_time.as_millis(),
        })
    });
    object.serialize(out)
}

fn rate(time: Option<Span>, bytes: u64) -> Option<u64> {
    time?.bits_per_sec(bytes).filter(|_| bytes > 0).map(|rate| rate.round() as u64)
}

impl Direction {
    /// `active` is the time from its first packet with data to its last.
    pub fn plain(volume: Volume, active: Option<Span>) -> Direction {
        Direction {
            volume,
            unique_bytes: volume.payload_bytes,
            wire_segments: volume.data_segments,
            throughput_bps: rate(active, volume.payload_bytes),
            ..Direction::default()
        }
    }

    pub fn tcp(self, from: Side, tcp: &Connection, transfer: Option<&Transfer>, end: Timestamp) -> Direction {
        let (sender, is_silent) = (&tcp.senders[from], self.volume.packets == 0);
        let (trouble, sizes, windows) = (sender.trouble(end), &sender.sizes, tcp.voices[!from].windows);
        let count = |count: fn(&Trouble) -> u64| Some(trouble.as_deref().map_or(0, count));
        let evidence = Evidence {
            missed: sender.missed(is_silent),
            offloaded: sizes.offloaded.clone(),
            black_hole: sender.black_hole(end),
        };
        let (limits, bottleneck) = transfer.map_or((None, None), |transfer| transfer.verdict(from, tcp, end));
        let acked_within = sender.first_data.zip(sender.last_progress).map(|(first, last)| last.time - first);
        let if_data = |size: u32| Some(size).filter(|&size| size > 0);
        Direction {
            unique_bytes: sender.unique_bytes,
            wire_segments: sizes.wire_segments,
            retransmissions: count(|trouble| trouble.retransmissions),
            out_of_order: count(|trouble| trouble.out_of_order.count),
            lost_segments: count(|trouble| trouble.lost_before.count + trouble.lost_after.count),
            missed_bytes: Some(evidence.missed.count),
            goodput_bps: sender.acked_bytes().and_then(|bytes| rate(acked_within, bytes)),
            limited_by: limits.map(|limits| limits.main()),
            sizes: Some(Sizes {
                mss: sizes.mss(),
                segment_min: if_data(sizes.smallest),
                segment_max: if_data(sizes.largest),
                window_min: windows.map(|(min, _)| min),
                window_max: windows.map(|(_, max)| max),
            }),
            bulk: limits.zip(transfer).map(|(limits, transfer)| {
                Box::new(Bulk {
                    limits,
                    bottleneck_bps: bottleneck.map(|rate| rate.round() as u64),
                    series: transfer.series.clone(),
                })
            }),
            trouble,
            evidence: (evidence.missed.count > 0
                || evidence.offloaded.count > 0
                || evidence.black_hole.is_some())
            .then(|| Box::new(evidence)),
            ..self
        }
    }

    /// Lost segments as a share of those that were sent.
    pub fn loss_share(&self) -> Option<f64> {
        let unseen = self.trouble.as_ref().map_or(0, |trouble| trouble.lost_before.count);
        let sent = Some(self.wire_segments + unseen).filter(|&sent| sent > 0)?;
        Some((self.lost_segments? as f64 / sent as f64).min(1.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Unanswered,
    Refused,
    Open,
    Closed,
    Reset,
}

/// An ICMP error about one of the flow's packets.
#[derive(Clone, Copy, Debug)]
pub struct IcmpError {
    pub meaning: Meaning,
    pub from: IpAddr,
    pub about_client: bool,
    pub at: Moment,
}

#[derive(Clone, Debug, Serialize)]
pub struct FlowRecord {
    pub id: FlowId,
    pub protocol: Protocol,
    /// `tcp.stream` or `udp.stream`.
    pub stream: u32,
    pub application: Option<&'static str>,
    pub client: Endpoint,
    pub server: Endpoint,
    pub first_frame: FrameNo,
    pub last_frame: FrameNo,
    /// Since the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: Span,
    #[serde(rename = "duration_s", serialize_with = "secs")]
    pub duration: Span,
    pub state: Option<State>,
    #[serde(rename = "handshake_rtt_ms", serialize_with = "millis")]
    pub handshake_rtt: Option<Span>,
    #[serde(rename = "rtt_ms")]
    pub rtt: Summary,
    #[serde(flatten)]
    pub delays: Option<Delays>,
    pub client_to_server: Direction,
    pub server_to_client: Direction,
    #[serde(skip)]
    pub events: Option<Box<FlowEvents>>,
    /// The protocol that its packets count as.
    #[serde(skip)]
    pub top: Top,
    /// Frames that turned out to be the capture's copies, and are left out of its figures.
    #[serde(skip)]
    pub copies: Events,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Delays {
    /// RFC 6298's SRTT at the flow's end.
    #[serde(rename = "smoothed_rtt_ms", serialize_with = "millis")]
    pub smoothed_rtt: Option<Span>,
    /// The mean difference between one RTT sample and the next.
    #[serde(rename = "jitter_ms", serialize_with = "millis")]
    pub jitter: Option<Span>,
    /// The median RTT less the minimum.
    #[serde(rename = "queueing_ms", serialize_with = "millis")]
    pub queueing: Option<Span>,
    /// The least round trip from the capture point to each end.
    #[serde(rename = "client_leg_ms", serialize_with = "millis")]
    pub client_leg: Option<Span>,
    #[serde(rename = "server_leg_ms", serialize_with = "millis")]
    pub server_leg: Option<Span>,
}

/// What findings need to know of a flow that did not go as most do.
#[derive(Clone, Debug, Default)]
pub struct FlowEvents {
    /// Every SYN and SYN-ACK, where there was more than one of either or no answer.
    pub syns: Vec<Moment>,
    pub syn_acks: Vec<Moment>,
    /// When the handshake ended, one way or the other.
    pub settled: Option<Moment>,
    pub icmp_error: Option<IcmpError>,
    /// Frames whose checksums had yet to be filled in.
    pub unfinished_checksums: Vec<FrameNo>,
    /// The frame with the longest RTT.
    pub slowest_ack: Option<FrameNo>,
    /// Its packets were sent with a small TTL, as traceroute's are.
    pub is_probe: bool,
}

impl FlowRecord {
    /// Each direction with its sender and its receiver.
    pub fn directions(&self) -> [(&Direction, &Endpoint, &Endpoint); 2] {
        [
            (&self.client_to_server, &self.client, &self.server),
            (&self.server_to_client, &self.server, &self.client),
        ]
    }

    /// The direction that carried more.
    pub fn main_direction(&self) -> &Direction {
        let (up, down) = (&self.client_to_server, &self.server_to_client);
        if up.volume.payload_bytes > down.volume.payload_bytes { up } else { down }
    }

    pub fn bytes(&self) -> u64 {
        self.client_to_server.volume.bytes + self.server_to_client.volume.bytes
    }

    pub fn packets(&self) -> u64 {
        self.client_to_server.volume.packets + self.server_to_client.volume.packets
    }

    pub fn lost_segments(&self) -> Option<u64> {
        Some(self.client_to_server.lost_segments? + self.server_to_client.lost_segments?)
    }
}
