//! The result of a comparison. Serialized, it is the output of `compare --json`.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::ops::AddAssign;

use serde::Serialize;

use super::MatchedStreams;
use crate::base::json::{millis, secs};
use crate::base::units::{FrameNo, TimeDelta};
use crate::metrics::TimeSummary;

/// What happened to the traffic between capture A and capture B.
#[derive(Serialize)]
pub(crate) struct Comparison {
    /// The totals of the streams that passed A first.
    pub a_to_b: DeliveryCounts,
    /// The totals of the streams that passed B first.
    pub b_to_a: DeliveryCounts,
    /// How far B's clock is ahead of A's, if the least delay is the same both ways.
    #[serde(rename = "clock_offset_s", serialize_with = "secs")]
    pub clock_offset: Option<TimeDelta>,
    /// The least time from one capture point to the other and back.
    #[serde(rename = "round_trip_ms", serialize_with = "millis")]
    pub round_trip: Option<TimeDelta>,
    /// The packets of streams that B has nothing of, whether they vanished or were never bound for B.
    pub only_in_a: u64,
    /// The packets of streams that A has nothing of.
    pub only_in_b: u64,
    /// The streams that ran between the two captures.
    pub streams: MatchedStreams,
    /// The addresses that a NAT between the captures rewrites, in order of their first streams.
    pub nat: Vec<NatMapping>,
    #[serde(skip)]
    pub stream_count: u64,
    /// The few streams that lost most.
    #[serde(skip)]
    pub worst_streams: Vec<ComparedStream>,
}

/// One end of a stream under the two addresses that the captures show. The port is 0 for a protocol that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct NatMapping {
    pub in_a: SocketAddr,
    pub in_b: SocketAddr,
}

/// One direction of a flow, or of other traffic between two hosts, that ran between the two capture points.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ComparedStream {
    /// The name of the protocol above IP.
    pub protocol: Cow<'static, str>,
    /// The sender, as capture A shows it, or as B does if A has no stream of that end. The port is 0 for a protocol that has none.
    pub from: SocketAddr,
    /// The receiver, shown in the same way.
    pub to: SocketAddr,
    /// Which capture it passed first.
    pub direction: PathDirection,
    /// It was bound for the other capture, which has none of its packets.
    pub vanished: bool,
    /// What became of its packets.
    #[serde(flatten)]
    pub counts: DeliveryCounts,
    /// Each packet's delay above the least (RFC 5481's packet delay variation).
    #[serde(rename = "delay_variation_ms")]
    pub delay_variation: TimeSummary,
    /// The first few lost packets, by their frame numbers in the capture that they did pass.
    pub lost_frames: Vec<FrameNo>,
}

/// Which way a stream travels between the two capture points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PathDirection {
    /// It passes A and then B.
    AToB,
    /// It passes B and then A.
    BToA,
}

/// What became of the packets that passed the upstream capture on their way to the downstream one.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct DeliveryCounts {
    /// The packets that the upstream capture has.
    pub sent: u64,
    /// Sent packets that never reached the downstream capture.
    pub lost: u64,
    /// The part of `lost` that carried data, as bare TCP ACKs do not.
    pub lost_with_data: u64,
    /// Packets that arrived after one that was sent later.
    pub reordered: u64,
    /// Extra arrivals of packets that had arrived already.
    pub duplicated: u64,
    /// Sent packets that were due before the downstream capture began or after it ended, so may or may not be lost.
    pub undecided: u64,
    /// Packets that only the downstream capture has, though the upstream one was running when they passed it.
    pub uncaptured: u64,
}

impl AddAssign for DeliveryCounts {
    fn add_assign(&mut self, other: DeliveryCounts) {
        self.sent += other.sent;
        self.lost += other.lost;
        self.lost_with_data += other.lost_with_data;
        self.reordered += other.reordered;
        self.duplicated += other.duplicated;
        self.undecided += other.undecided;
        self.uncaptured += other.uncaptured;
    }
}
