//! What a trace keeps of each frame.

use std::ops::Range;

use crate::analysis::Annotations;
use crate::base::text::count;
use crate::base::units::{FrameNo, TimeDelta};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::proto::quic::QuicVerdict;
use crate::tcp::AnalysisFlags;
use crate::view::Point;

/// A TCP header with what the analysis found. Sequence numbers are relative, and do not wrap.
#[derive(Clone, Debug)]
pub(crate) struct TracedTcp {
    pub flags: Flags,
    pub analysis_flags: AnalysisFlags,
    /// The sequence number of the first byte of data.
    pub seq: i64,
    pub ack: Option<i64>,
    /// The scaled receive window in bytes. `None` for a reset, and where the capture missed the window scale.
    pub window: Option<u32>,
    pub sack_blocks: Box<[Range<i64>]>,
    /// The bytes sent and not yet acknowledged, this segment's included.
    pub bytes_in_flight: Option<u32>,
    /// The round trip of the whole path, if this segment's ACK measures one.
    pub round_trip: Option<TimeDelta>,
}

impl TracedTcp {
    /// `None` if the analysis did not follow the segment.
    pub(super) fn new(tcp: &Tcp, annotations: &Annotations) -> Option<TracedTcp> {
        let analyzed = annotations.tcp?;
        let window_shift = if tcp.has(Flags::RST) {
            None
        } else if tcp.has(Flags::SYN) {
            // The window of a SYN is never scaled (RFC 7323, section 2.2).
            Some(0)
        } else {
            analyzed.window_shift
        };
        let mut sack_blocks = Vec::new();
        if let Some(ack) = analyzed.ack {
            for (left, right) in tcp.options.sack_blocks() {
                sack_blocks.push(ack + left.since(tcp.ack)..ack + right.since(tcp.ack));
            }
        }
        Some(TracedTcp {
            flags: tcp.flags,
            analysis_flags: analyzed.analysis_flags,
            seq: analyzed.start,
            ack: analyzed.ack,
            window: window_shift.map(|shift| u32::from(tcp.window) << shift),
            sack_blocks: sack_blocks.into(),
            bytes_in_flight: analyzed.in_flight,
            round_trip: analyzed.round_trip,
        })
    }
}

/// One frame of a flow.
#[derive(Clone, Debug)]
pub(crate) struct TracedFrame {
    pub number: FrameNo,
    /// Where its subframe starts, if it is in an A-MSDU and is not the first. Otherwise 0.
    pub later_subframe_start: u32,
    /// Counted from the flow's first frame. It never falls, even where the capture's clock does.
    pub time: TimeDelta,
    /// The side that it comes from. An ICMP error travels towards the sender of the packet that it quotes.
    pub from: Side,
    pub payload_len: u32,
    pub tcp: Option<TracedTcp>,
    /// What the analysis found about its QUIC packets. Most frames are TCP, so it is boxed.
    pub quic: Option<Box<QuicVerdict>>,
    /// In a protocol that sends at a steady pace, the time since its side's packet before.
    pub gap: Option<TimeDelta>,
    /// The messages that it completes, or the ICMP error that it is, in words that are safe for a terminal.
    pub summary: Option<Box<str>>,
    pub is_icmp_error: bool,
}

impl TracedFrame {
    pub(crate) fn analysis_flags(&self) -> AnalysisFlags {
        let of_tcp = self.tcp.as_ref().map(|tcp| tcp.analysis_flags);
        of_tcp.or(self.quic.as_ref().map(|quic| quic.flags)).unwrap_or_default()
    }

    /// Where its data lies among all that its side sent: TCP's sequence numbers, or QUIC's streams added up.
    pub(crate) fn data_range(&self) -> Option<Range<i64>> {
        let Some(quic) = &self.quic else { return self.stream_bytes() };
        (quic.data_len > 0).then(|| quic.position..quic.position + i64::from(quic.data_len))
    }

    /// How far it acknowledges the other side's data.
    pub(crate) fn acked_to(&self) -> Option<i64> {
        self.tcp.as_ref().map_or_else(|| self.quic.as_ref()?.acked_position, |tcp| tcp.ack)
    }

    /// How many bytes beyond [`TracedFrame::acked_to`] it lets the other side send.
    pub(crate) fn window(&self) -> Option<u64> {
        let acked_to = self.acked_to()?;
        match &self.tcp {
            Some(tcp) => tcp.window.map(u64::from),
            None => (self.quic.as_ref()?.window_edge? - acked_to).try_into().ok(),
        }
    }

    /// The bytes sent and not yet acknowledged, its own included.
    pub(crate) fn bytes_in_flight(&self) -> Option<u32> {
        self.tcp.as_ref().map_or_else(|| self.quic.as_ref()?.in_flight, |tcp| tcp.bytes_in_flight)
    }

    /// The round trip of the whole path, if this frame measures one.
    pub(crate) fn round_trip(&self) -> Option<TimeDelta> {
        self.tcp.as_ref().map_or_else(|| self.quic.as_ref()?.round_trip, |tcp| tcp.round_trip)
    }

    /// Whether it carries nothing but an acknowledgment.
    pub(crate) fn is_bare(&self) -> bool {
        match &self.quic {
            Some(quic) => quic.data_len == 0 && quic.acked_position.is_some(),
            None => self.payload_len == 0 && !self.is_control() && !self.is_icmp_error,
        }
    }

    /// Whether it opens, closes or resets a TCP connection.
    pub(crate) fn is_control(&self) -> bool {
        self.tcp.as_ref().is_some_and(|tcp| tcp.flags.intersects(Flags::SYN | Flags::FIN | Flags::RST))
    }

    pub(crate) fn is_reset(&self) -> bool {
        self.tcp.as_ref().is_some_and(|tcp| tcp.flags.contains(Flags::RST))
    }

    /// The sequence numbers of the stream bytes that it carries. The payload of a reset or a keep-alive is no part
    /// of the stream.
    pub(crate) fn stream_bytes(&self) -> Option<Range<i64>> {
        let tcp = self.tcp.as_ref()?;
        let is_keep_alive = tcp.analysis_flags.contains(AnalysisFlags::KEEP_ALIVE);
        if self.payload_len == 0 || self.is_reset() || is_keep_alive {
            return None;
        }
        Some(tcp.seq..tcp.seq + i64::from(self.payload_len))
    }

    /// What to write on its arrow: "SYN, ACK", "1,448 B, seq 2897", "ACK 4345".
    pub(crate) fn label(&self) -> String {
        let size = format!("{} B", count(self.payload_len.into()));
        let summary = self.summary.as_deref().map(str::to_owned);
        let Some(tcp) = &self.tcp else {
            let label = summary.unwrap_or(size);
            let missing = self.quic.as_ref().map_or(0, |quic| quic.newly_missing);
            return if missing > 0 { format!("{label}, {missing} missing") } else { label };
        };
        let control = self.is_control().then(|| (tcp.flags - Flags::PSH).to_string());
        let data = match summary {
            None if self.payload_len > 0 => Some(format!("{size}, seq {}", tcp.seq)),
            summary => summary,
        };
        match (control, data, tcp.ack) {
            (Some(control), Some(data), _) => format!("{control} + {data}"),
            (Some(only), None, _) | (None, Some(only), _) => only,
            (None, None, Some(ack)) => match tcp.sack_blocks.first() {
                Some(sack) => format!("ACK {ack}, SACK {}–{}", sack.start, sack.end),
                None => format!("ACK {ack}"),
            },
            (None, None, None) => size,
        }
    }

    /// A point of a chart over time, at this frame's time.
    pub(super) fn point(&self, y: f64) -> Point {
        Point { frame: Some(self.number), ..Point::new(self.time.as_millis(), y) }
    }
}
