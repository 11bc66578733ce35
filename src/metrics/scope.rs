//! Totals over the frames that a report is narrowed to.

use super::Timeline;
use super::capture::{CaptureTotals, TopProtocol};
use super::frame::{FrameFigures, FrameRole};
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::{NextLayer, Proto};

/// What a scope was, and the totals of its frames.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScopeTotals {
    pub filter: Option<String>,
    /// The ends of its range, counted from the capture's first frame.
    pub since: Option<TimeDelta>,
    pub until: Option<TimeDelta>,
    /// The counts of traffic. Those about how the capture was made stay at zero.
    pub traffic: CaptureTotals,
    /// The flows that matched so late that some of their earlier frames and requests had been forgotten.
    pub cut_flows: u64,
}

impl ScopeTotals {
    /// Counts a frame of the scope, in a capture whose first frame came at `capture_start`.
    pub(crate) fn add(&mut self, frame: &FrameFigures, capture_start: Timestamp) {
        let traffic = &mut self.traffic;
        let bytes = u64::from(frame.wire_len);
        traffic.packets += 1;
        traffic.bytes += bytes;

        let (earliest, latest) = traffic.time_range.unwrap_or((frame.time, frame.time));
        traffic.time_range = Some((earliest.min(frame.time), latest.max(frame.time)));
        let start = capture_start + self.since.unwrap_or_default().at_least_zero();
        let series = traffic.series.get_or_insert_with(|| Timeline::new(start, CaptureTotals::SERIES_BINS));
        series.add(frame.time, bytes);
        if let Some(sample) = frame.measures.round_trip() {
            traffic.rtt.record(sample);
        }

        let layer = match frame.role {
            FrameRole::Arp => NextLayer::Layer(Proto::Arp),
            FrameRole::Icmp => NextLayer::Layer(Proto::Icmp),
            FrameRole::Icmpv6 => NextLayer::Layer(Proto::Icmpv6),
            FrameRole::Undecoded => {
                traffic.undecoded_protocols.add(TopProtocol::Header(NextLayer::Payload), 1, bytes);
                NextLayer::Payload
            }
            // The report adds the protocols of flows from their records.
            FrameRole::FromClient | FrameRole::FromServer | FrameRole::Copy | FrameRole::Other => return,
        };
        traffic.protocols.add(TopProtocol::Header(layer), 1, bytes);
    }
}
