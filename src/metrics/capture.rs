//! Totals over every frame of a capture.

use std::borrow::Cow;

use foldhash::HashMap;

use super::clock::CaptureClockSteps;
use super::log_lag::LogLag;
use super::wifi::JoinBytes;
use super::{Distribution, Timeline};
use crate::base::limits::CapHits;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::capture::{Frame, LinkType};
use crate::decode::{DecodeError, NextLayer, Packet, Proto};
use crate::flow::EventCount;
use crate::proto::AppProtocol;

/// The innermost protocol that is known of a frame or a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TopProtocol {
    /// The last header that was decoded, or the protocol that it names as its payload.
    Header(NextLayer),
    /// An application protocol that was recognised by its content.
    App(AppProtocol),
    /// An application protocol that is known only by its port.
    Service(&'static str),
}

impl TopProtocol {
    /// The protocol's name, as reports show it.
    pub(crate) fn name(self) -> Cow<'static, str> {
        match self {
            TopProtocol::Header(next) => next.name(),
            TopProtocol::App(protocol) => protocol.name().into(),
            TopProtocol::Service(name) => name.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    packets: u64,
    bytes: u64,
}

/// Packets and bytes by protocol. All of a flow's packets count toward its protocol, bare ACKs included.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProtocolTotals(HashMap<TopProtocol, Traffic>);

impl ProtocolTotals {
    /// Adds packets and their bytes to a protocol's total.
    pub(crate) fn add(&mut self, protocol: TopProtocol, packets: u64, bytes: u64) {
        let traffic = self.0.entry(protocol).or_default();
        traffic.packets += packets;
        traffic.bytes += bytes;
    }

    /// The bytes of all protocols together.
    pub(crate) fn bytes(&self) -> u64 {
        self.0.values().map(|traffic| traffic.bytes).sum()
    }

    /// Each protocol with its packets and its bytes, in no particular order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (TopProtocol, u64, u64)> {
        self.0.iter().map(|(&protocol, traffic)| (protocol, traffic.packets, traffic.bytes))
    }
}

/// What is counted over the whole capture.
#[derive(Clone, Debug, Default)]
pub(crate) struct CaptureTotals {
    /// All frames, the capture's own copies included.
    pub packets: u64,
    /// The length of all frames on the wire, whatever a snap length kept of them.
    pub bytes: u64,
    /// The time of the first frame, from which other times are counted.
    pub start: Option<Timestamp>,
    /// The earliest and the latest time of any frame. Frames may be stored out of order.
    pub time_range: Option<(Timestamp, Timestamp)>,
    /// The frames that are the capture's own copies of other frames.
    pub duplicates: EventCount,
    /// The latest of `duplicates`.
    latest_copy: FrameNo,
    /// The frames that a snap length cut short.
    pub snapped: EventCount,
    /// The most bytes that were kept of a frame that was cut short.
    pub snap_len: u32,
    /// The frames whose headers are invalid, or nested too deeply to decode.
    pub malformed: EventCount,
    /// The frames in which no TCP, UDP, ICMP or ARP was found, except those that only run a Wi-Fi link.
    pub undecoded: EventCount,
    /// The undecoded frames, by the protocol at which decoding stopped.
    pub undecoded_protocols: ProtocolTotals,
    /// The frames with which stations joined Wi-Fi networks, or tried to.
    pub wifi_joins: JoinBytes,
    /// The fragmented IP datagrams of which some fragment never came.
    pub incomplete_datagrams: u64,
    /// How often each cap on the analysis's memory was reached.
    pub caps_reached: CapHits,
    /// The jumps of the capture's clock.
    pub clock_steps: CaptureClockSteps,
    /// The frames of a firewall's log whose times are late.
    pub log_lag: LogLag,
    /// The frames that belong to no flow, by protocol. The report adds the flows to these.
    pub protocols: ProtocolTotals,
    /// The bytes on the wire over time; `None` if no frame has a time.
    pub series: Option<Timeline>,
    /// The RTT samples of all TCP connections that have ended.
    pub rtt: Distribution,
}

impl CaptureTotals {
    /// The most bins in the throughput series, which is enough for a chart across a page.
    pub(super) const SERIES_BINS: usize = 512;

    /// Counts a frame, which decoded to `packet`.
    #[inline]
    pub(crate) fn on_frame(&mut self, frame: &Frame, packet: &Packet, at: Moment) {
        let wire_len = frame.meta.wire_len;
        let captured_len = packet.data.len();
        self.packets += 1;
        self.bytes += u64::from(wire_len);
        if let Some(time) = frame.meta.time {
            self.clock_steps.on_frame(at, frame.meta.interface);
            let (earliest, latest) = self.time_range.unwrap_or((time, time));
            self.time_range = Some((earliest.min(time), latest.max(time)));
            let start = *self.start.get_or_insert(time);
            let series = self.series.get_or_insert_with(|| Timeline::new(start, Self::SERIES_BINS));
            series.add(time, wire_len.into());
            if frame.meta.link == LinkType::NFLOG {
                self.log_lag.on_frame(frame.data, at);
            }
        }
        // Some links count a frame's checksum in its length without keeping it, so the packet itself must be cut too.
        if captured_len < packet.wire_len
            && (packet.payload().end > captured_len
                || packet.later_subframes().any(|later| later.payload().end > captured_len))
        {
            self.snapped.add(1, [at.frame]);
            self.snap_len = self.snap_len.max(captured_len as u32);
        }
        // A fault in the packet that an ICMP error quotes is not this frame's.
        if matches!(packet.error, Some(DecodeError::Malformed(_) | DecodeError::TooDeep))
            && packet.quoted_ip.is_none()
            && !packet.has_bad_fcs()
        {
            self.malformed.add(1, [at.frame]);
        }
        if packet.transport.is_none() {
            self.on_frame_without_transport(packet, wire_len, at);
        }
    }

    /// Counts the frame `copy` as the capture's copy of `original`. An A-MSDU counts once, however many packets it holds.
    pub(crate) fn on_copy(&mut self, original: FrameNo, copy: FrameNo) {
        if self.latest_copy != copy {
            self.latest_copy = copy;
            self.duplicates.add(1, [original, copy]);
        }
    }

    #[cold]
    fn on_frame_without_transport(&mut self, packet: &Packet, wire_len: u32, at: Moment) {
        let protocol = packet.innermost_protocol();
        // A fragment is decoded once its datagram is whole.
        if protocol != NextLayer::Layer(Proto::Arp)
            && packet.next != NextLayer::Fragment
            && !packet.is_wifi_signalling()
        {
            self.undecoded.add(1, [at.frame]);
            self.undecoded_protocols.add(TopProtocol::Header(protocol), 1, wire_len.into());
        }
    }

    /// Takes the counts of traffic from `narrowed`. What it says of how the capture was made stays.
    pub(crate) fn replace_traffic(&mut self, narrowed: CaptureTotals) {
        self.packets = narrowed.packets;
        self.bytes = narrowed.bytes;
        self.time_range = narrowed.time_range;
        self.series = narrowed.series;
        self.rtt = narrowed.rtt;
        self.protocols = narrowed.protocols;
        self.undecoded_protocols = narrowed.undecoded_protocols;
        self.wifi_joins = narrowed.wifi_joins;
    }

    /// The time from the earliest frame to the latest.
    pub(crate) fn duration(&self) -> Option<TimeDelta> {
        self.time_range.map(|(earliest, latest)| latest - earliest)
    }
}
