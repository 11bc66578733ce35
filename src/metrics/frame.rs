//! What one frame adds to the figures of a stretch of time: its size, its RTT sample, and the losses that it proves.

use serde::{Deserialize, Serialize};

use crate::base::units::{FlowId, FrameNo, TimeDelta, Timestamp};
use crate::decode::{NextLayer, Packet, Proto};
use crate::flow::SegmentCounts;
use crate::tcp::AnalysisFlags;

/// What a frame counts toward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FrameRole {
    /// An open flow, whose client sent it.
    FromClient,
    /// An open flow, whose server sent it.
    FromServer,
    /// Nothing, as it is the capture's own copy of another frame.
    Copy,
    Arp,
    Icmp,
    Icmpv6,
    /// The traffic in which no TCP, UDP, ICMP or ARP was found.
    Undecoded,
    /// Only the totals, as a fragment does, or a late segment of a closed connection.
    Other,
}

impl FrameRole {
    /// The role of a packet that belongs to no flow, and is no copy.
    pub(crate) fn outside_flows(packet: &Packet) -> FrameRole {
        match packet.innermost_protocol() {
            NextLayer::Layer(Proto::Arp) => FrameRole::Arp,
            NextLayer::Layer(Proto::Icmp) => FrameRole::Icmp,
            NextLayer::Layer(Proto::Icmpv6) => FrameRole::Icmpv6,
            _ if packet.transport.is_some()
                || packet.next == NextLayer::Fragment
                || packet.is_wifi_signalling() =>
            {
                FrameRole::Other
            }
            _ => FrameRole::Undecoded,
        }
    }
}

/// What the transport's analysis measured at one frame. It is small, because a store keeps it for every frame.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(Rust, packed)]
pub(crate) struct Measures {
    /// The sample of the path's RTT in microseconds, or 0 if the frame gave none.
    round_trip_micros: u32,
    lost: i16,
    sent: i8,
}

impl Measures {
    /// The most by which its RTT sample differs from the one that was measured.
    pub(crate) const RTT_ROUNDING: TimeDelta = TimeDelta::micros(1);

    pub(crate) fn new(counts: SegmentCounts, round_trip: Option<TimeDelta>) -> Measures {
        let micros = |sample: TimeDelta| (sample.as_millis() * 1e3).round().max(1.0) as u32;
        Measures {
            round_trip_micros: round_trip.map_or(0, micros),
            lost: counts.lost.clamp(i16::MIN.into(), i16::MAX.into()) as i16,
            sent: counts.sent.clamp(i8::MIN.into(), i8::MAX.into()) as i8,
        }
    }

    /// The sample of the whole path's RTT that the frame completes.
    pub(crate) fn round_trip(self) -> Option<TimeDelta> {
        (self.round_trip_micros > 0).then(|| TimeDelta::micros(self.round_trip_micros.into()))
    }

    /// The segments that the frame carries or shows to have been sent, and the losses that it proves or disproves.
    pub(crate) fn counts(self) -> SegmentCounts {
        let lost = self.lost.into();
        // Only a long gap in numbered packets overflows the count of those sent, and all of a gap was sent.
        let sent = if self.sent == i8::MAX { i64::from(self.sent).max(lost) } else { self.sent.into() };
        SegmentCounts { sent, lost }
    }
}

/// One frame, reduced to what totals and charts over time need.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameFigures {
    pub number: FrameNo,
    pub time: Timestamp,
    pub wire_len: u32,
    pub flow: Option<FlowId>,
    pub role: FrameRole,
    pub flags: AnalysisFlags,
    pub measures: Measures,
    /// It passes the filter of the reading's scope, if that is tried as the frames pass.
    pub is_match: bool,
}

impl FrameFigures {
    /// The flow whose record will count this frame.
    pub(crate) fn open_flow(&self) -> Option<FlowId> {
        self.flow.filter(|_| matches!(self.role, FrameRole::FromClient | FrameRole::FromServer))
    }
}
