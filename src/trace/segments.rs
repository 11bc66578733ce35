//! Which segment carried which bytes of a message, and in which flight.

use std::ops::Range;

use super::FlowTrace;
use crate::base::text::count;
use crate::base::units::{FrameNo, TimeDelta};
use crate::flow::Side;
use crate::metrics::flow::FlowRecord;
use crate::proto::http::{HttpTransaction, Version};
use crate::tcp::AnalysisFlags;
use crate::view::{FlightMap, FlightRow, SegmentBox, SegmentKind};

/// A drawn map shows at most this many flights and segments, which is about a printed page.
const MAX_DRAWN_FLIGHTS: usize = 16;
const MAX_DRAWN_SEGMENTS: usize = 400;

/// One of the two messages of an HTTP exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HttpHalf {
    Request,
    Response,
}

/// A segment's share of a message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MappedSegment {
    pub frame: FrameNo,
    /// Which of that frame's packets it is, as its annotations say.
    pub later_subframe_start: u32,
    /// Counted from the message's first segment.
    pub time: TimeDelta,
    /// The bytes of the message that it carried, counted from the message's first. The range is never empty.
    pub bytes: Range<u64>,
    /// The length of the segment's whole payload, which may hold other messages too.
    pub payload_len: u32,
    /// Where `bytes` start in that payload.
    pub payload_offset: u32,
    /// The number of its flight, from 1. `None` without a round trip to tell flights apart by.
    pub flight: Option<u32>,
    pub analysis_flags: AnalysisFlags,
}

impl MappedSegment {
    pub(crate) fn is_retransmission(&self) -> bool {
        self.analysis_flags.contains(AnalysisFlags::RETRANSMISSION)
    }

    fn as_box(&self) -> SegmentBox {
        let kind = if self.analysis_flags.contains(AnalysisFlags::LOST) {
            SegmentKind::Lost
        } else if self.is_retransmission() {
            SegmentKind::Retransmission
        } else {
            SegmentKind::Original
        };
        SegmentBox { frame: self.frame, bytes: self.bytes.clone(), kind }
    }
}

/// The segments that carried one message.
#[derive(Clone, Debug, Default)]
pub(crate) struct SegmentMap {
    /// The length of the message in bytes.
    pub len: u64,
    /// The payload of a full segment.
    pub mss: Option<u32>,
    /// In order of capture, retransmissions included.
    pub segments: Vec<MappedSegment>,
}

impl SegmentMap {
    /// Maps the `message` whose sequence numbers are given, in the stream that `sender` sent.
    ///
    /// A flight is what was sent in one round trip: it ends `rtt` after it began, or at a pause of half that.
    /// A sender that paces evenly has no pauses, so its flights are only its rounds.
    pub(crate) fn new(
        trace: &FlowTrace,
        sender: Side,
        message: Range<i64>,
        mss: Option<u32>,
        rtt: Option<TimeDelta>,
    ) -> SegmentMap {
        let mut segments: Vec<MappedSegment> = Vec::new();
        let mut first_sent = None;
        let mut flight = 0;
        let mut flight_began = TimeDelta::ZERO;
        for frame in trace.frames_from(sender) {
            let Some(carried) = frame.stream_bytes() else { continue };
            let overlap = carried.start.max(message.start)..carried.end.min(message.end);
            if overlap.is_empty() {
                continue;
            }
            let time = frame.time - *first_sent.get_or_insert(frame.time);
            let starts_flight = match (segments.last(), rtt) {
                (Some(previous), Some(rtt)) => time - previous.time > rtt / 2 || time - flight_began > rtt,
                _ => true,
            };
            if starts_flight {
                flight += 1;
                flight_began = time;
            }
            segments.push(MappedSegment {
                frame: frame.number,
                later_subframe_start: frame.later_subframe_start,
                time,
                bytes: (overlap.start - message.start) as u64..(overlap.end - message.start) as u64,
                payload_len: frame.payload_len,
                payload_offset: (overlap.start - carried.start) as u32,
                flight: rtt.is_some().then_some(flight),
                analysis_flags: frame.analysis_flags(),
            });
        }
        SegmentMap { len: (message.end - message.start).max(0) as u64, mss, segments }
    }

    /// Maps one half of an HTTP exchange, or gives `None` if that half was not captured or went over QUIC. `flow` gives the MSS and
    /// the round trip.
    pub(crate) fn of_http(
        trace: &FlowTrace,
        exchange: &HttpTransaction,
        half: HttpHalf,
        flow: Option<&FlowRecord>,
    ) -> Option<SegmentMap> {
        if exchange.version == Version::Http3 {
            return None;
        }
        let server = if trace.endpoints[Side::First] == exchange.server { Side::First } else { Side::Second };
        let (message, sender) = match half {
            HttpHalf::Request => (exchange.turn.request.as_ref()?, !server),
            HttpHalf::Response => (exchange.turn.response.as_ref()?, server),
        };
        let mut directions = flow.into_iter().flat_map(FlowRecord::directions);
        let sending = directions.find(|(_, from, _)| from.address() == trace.endpoints[sender]);
        let mss = sending.and_then(|(direction, ..)| direction.sizes?.mss);
        let rtt = flow.and_then(|flow| flow.rtt.min);
        Some(SegmentMap::new(trace, sender, message.bytes.clone(), mss, rtt))
    }

    /// The segments of each flight. Where flights are unknown, all are in one.
    pub(crate) fn flights(&self) -> impl Iterator<Item = &[MappedSegment]> {
        self.segments.chunk_by(|a, b| a.flight == b.flight)
    }

    /// `None` where flights are unknown.
    pub(crate) fn flight_count(&self) -> Option<u32> {
        self.segments.last()?.flight
    }

    pub(crate) fn retransmissions(&self) -> usize {
        self.segments.iter().filter(|segment| segment.is_retransmission()).count()
    }

    /// The diagram of the first flights. `is_complete` says that the map has every segment of its message.
    pub(crate) fn diagram(&self, is_complete: bool) -> FlightMap {
        let mut flights = Vec::new();
        let mut drawn = 0;
        for flight in self.flights().take(MAX_DRAWN_FLIGHTS) {
            let segments = &flight[..flight.len().min(MAX_DRAWN_SEGMENTS - drawn)];
            let Some(first) = segments.first() else { break };
            drawn += segments.len();
            flights.push(FlightRow {
                number: first.flight,
                time: first.time,
                first_frame: first.frame,
                segments: segments.iter().map(MappedSegment::as_box).collect(),
            });
        }

        let mut sentences = Vec::new();
        if self.flight_count().is_some() {
            sentences.push("Each row is a flight: what was sent in one round trip.".to_owned());
        }
        if let Some(mss) = self.mss {
            sentences.push(format!("A full segment holds {} bytes.", count(mss.into())));
        }
        if drawn < self.segments.len() || !is_complete {
            sentences.push(format!("These are the first {}.", count(drawn as u64)));
        }
        let largest_payload = self.segments[..drawn].iter().map(|segment| segment.payload_len).max();
        let full_segment_len = self.mss.or(largest_payload).unwrap_or(1).max(1);
        FlightMap { caption: sentences.join(" "), full_segment_len, flights }
    }
}
