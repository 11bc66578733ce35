//! Decides whether a flow is RTP, and hands each packet to its source.
//!
//! One packet proves nothing, since a quarter of all bytes look like RTP's first. The flow is named only when one
//! source has sent several packets whose numbers and timestamps run as RTP's do. Those packets count all the same.

use super::packet::{Content, Header, unwrap_relay};
use super::source::Source;
use super::{RtcpMessage, RtpMessage, rtcp};
use crate::base::limits::RTP_SOURCES;
use crate::base::units::{Moment, TimeDelta};
use crate::decode::reader::Reader;
use crate::flow::{Pair, SegmentCounts, Side};
use crate::proto::AppProtocol;
use crate::proto::delivery::Delivery;
use crate::proto::feedback::Feedback;
use crate::proto::ntp::NtpTime;
use crate::proto::numbering::Arrivals;
use crate::proto::parser::{Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed};

/// The sources that one side may have before any has proved the flow. Traffic whose "SSRC" keeps changing is not RTP.
const MAX_UNPROVEN_SOURCES: usize = 16;
/// A sender report whose wall clock is this near the capture's is no accident, even in the wrong time zone.
const WALL_CLOCK_TOLERANCE: TimeDelta = TimeDelta::secs(24 * 3600);

/// Starts a parser, which has yet to prove itself, for a datagram that could be RTP or RTCP.
pub(super) fn probe(datagram: &Datagram, _ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    let Inner { bytes, wire_len, .. } = Inner::of(datagram);
    match Content::of(bytes, wire_len) {
        Content::Rtp(_) => Some(new_parser()),
        Content::Rtcp if rtcp::first_report(bytes, wire_len).is_some() => Some(new_parser()),
        _ => None,
    }
}

pub(super) fn new_parser() -> Box<dyn DatagramParser> {
    Box::new(RtpParser::default())
}

/// A datagram without the header that a relay may have put before it.
struct Inner<'a> {
    start: usize,
    bytes: &'a [u8],
    wire_len: usize,
}

impl<'a> Inner<'a> {
    #[inline]
    fn of(datagram: &Datagram<'a>) -> Inner<'a> {
        let range = unwrap_relay(datagram.payload, datagram.wire_len);
        Inner {
            start: range.start,
            wire_len: range.len(),
            bytes: Reader::within(datagram.payload, range).bytes(),
        }
    }
}

/// What one side sends.
#[derive(Clone, Default)]
struct Sender {
    sources: Vec<Source>,
    /// The sum of the sources that had to make room for others.
    retired: Option<Box<Delivery>>,
    arrivals: Arrivals,
    /// The SSRC of its latest RTCP report.
    reporter: Option<u32>,
}

impl Sender {
    /// Retires the source that has been silent longest, taking strays first.
    fn make_room(&mut self) {
        let sources = self.sources.iter().enumerate();
        let idlest = sources.min_by_key(|(_, source)| (source.is_proven(), source.last_heard()));
        let Some((index, _)) = idlest else { return };
        let source = self.sources.remove(index);
        if source.is_proven() {
            let delivery = Delivery { streams: Vec::new(), ..source.delivery() };
            match &mut self.retired {
                Some(retired) => retired.merge(delivery),
                None => self.retired = Some(Box::new(delivery)),
            }
        }
    }
}

#[derive(Clone, Default)]
struct RtpParser {
    senders: Pair<Sender>,
}

impl RtpParser {
    fn on_rtp(
        &mut self,
        header: &Header,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) {
        let sender = &mut self.senders[datagram.from];
        let Some(source) = sender.sources.iter_mut().find(|source| source.ssrc == header.ssrc) else {
            if sender.sources.len() >= RTP_SOURCES {
                sender.make_room();
            }
            // Most flows have one source a side, and most guesses are wrong, so spare room would be wasted.
            sender.sources.reserve_exact(1);
            sender.sources.push(Source::new(header, datagram.at));
            return;
        };
        let was_proven = source.is_proven();
        source.on_packet(header, datagram.at);
        if source.is_proven() && !was_proven {
            cx.listen(datagram.from, source.ssrc);
        }
        if source.proves_flow() {
            parsed.protocol = Some(AppProtocol::Rtp);
        }
    }

    /// A report proves RTCP if its SSRC comes again, in its own datagram or the next, or if it tells the time.
    fn proves_rtcp(&mut self, bytes: &[u8], wire_len: usize, datagram: &Datagram) -> bool {
        let Some(report) = rtcp::first_report(bytes, wire_len) else { return false };
        let Some(ssrc) = report.sender() else { return false };
        let earlier_reporter = self.senders[datagram.from].reporter.replace(ssrc);
        let is_repeated = earlier_reporter == Some(ssrc)
            || rtcp::packets(bytes).skip(1).any(|packet| packet.sender() == Some(ssrc));
        let wall_clock = report.wall_clock().and_then(|secs| NtpTime::from_secs(secs).timestamp());
        let tells_time =
            wall_clock.is_some_and(|time| (time - datagram.at.time).abs() <= WALL_CLOCK_TOLERANCE);
        is_repeated || (tells_time && rtcp::is_plain(bytes, wire_len))
    }
}

/// Passes on the counts in a datagram of RTCP that is not encrypted. One that names the SSRC of a stream between these
/// two hosts is no accident, so the flow needs no other proof.
fn tell_counts(bytes: &[u8], from: Side, cx: &mut DatagramContext) {
    for packet in rtcp::packets(bytes) {
        if let (Some(ssrc), Some(packets)) = (packet.sender(), packet.packets_sent()) {
            cx.tell(from, ssrc, Feedback::Sent { packets });
        }
        for rtcp::Block { ssrc, lost, highest } in packet.blocks() {
            cx.tell(!from, ssrc, Feedback::Received { highest, lost });
        }
    }
}

impl DatagramParser for RtpParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        let Inner { start, bytes, wire_len } = Inner::of(datagram);
        let counts = self.senders[datagram.from].arrivals.counts(datagram);
        let is_shown = datagram.part != DatagramPart::FirstFragment;
        let range = start..start + bytes.len();
        match Content::of(bytes, wire_len) {
            Content::Rtp(header) => {
                if counts {
                    self.on_rtp(&header, datagram, cx, parsed);
                }
                if is_shown && parsed.protocol.is_some() {
                    cx.events.add_in_payload(RtpMessage { is_cut: bytes.len() < wire_len }, range);
                }
            }
            Content::Rtcp => {
                let is_plain = rtcp::is_plain(bytes, wire_len);
                if counts && parsed.protocol.is_none() && self.proves_rtcp(bytes, wire_len, datagram) {
                    parsed.protocol = Some(AppProtocol::Rtcp);
                }
                if counts && is_plain {
                    tell_counts(bytes, datagram.from, cx);
                }
                if is_shown && parsed.protocol.is_some() {
                    cx.events.add_in_payload(RtcpMessage { is_plain }, range);
                }
            }
            Content::Companion | Content::Other => {}
        }
        DatagramRole::Other
    }

    fn is_disproved_by(&self, datagram: &Datagram) -> bool {
        let Inner { bytes, wire_len, .. } = Inner::of(datagram);
        let has_too_many_sources = self.senders[datagram.from].sources.len() > MAX_UNPROVEN_SOURCES;
        has_too_many_sources || matches!(Content::of(bytes, wire_len), Content::Other)
    }

    fn on_feedback(&mut self, sender: Side, id: u32, feedback: &Feedback, at: Moment) {
        if let Some(source) = self.senders[sender].sources.iter_mut().find(|source| source.ssrc == id) {
            source.on_feedback(feedback, at);
        }
    }

    fn take_new_counts(&mut self) -> SegmentCounts {
        let sources = self.senders.0.iter_mut().flat_map(|sender| &mut sender.sources);
        sources.filter(|source| source.is_proven()).map(Source::take_new_counts).sum()
    }

    fn delivery(&self, from: Side) -> Option<Delivery> {
        let sender = &self.senders[from];
        let retired = sender.retired.as_deref().cloned();
        let active = sender.sources.iter().filter(|source| source.is_proven()).map(Source::delivery);
        let mut parts = retired.into_iter().chain(active);
        let mut total = parts.next()?;
        for part in parts {
            total.merge(part);
        }
        Some(total)
    }
}
