//! One direction of a flow, as the rules about data in transit see it.

use std::fmt;
use std::net::IpAddr;

use super::case::Case;
use super::{Blame, Figures, FindingKind};
use crate::base::units::{FrameNo, Moment, Period, TimeDelta};
use crate::decode::icmp::IcmpKind;
use crate::flow::TimeSpan;
use crate::metrics::Limit;
use crate::metrics::flow::{Direction, Endpoint, FlowRecord, IcmpError};
use crate::tcp::{Silence, StallStats};

/// One unanswered timeout may only mean that the capture ended before the ACK came.
const MIN_TIMEOUTS_FOR_SILENCE: u64 = 2;

/// One direction of a flow. It displays as "from A to B (flow 3)".
#[derive(Clone, Copy)]
pub(super) struct FlowDirection<'a> {
    pub flow: &'a FlowRecord,
    /// What was measured of the packets from `sender` to `receiver`.
    pub metrics: &'a Direction,
    pub sender: &'a Endpoint,
    pub receiver: &'a Endpoint,
}

/// An ICMP "fragmentation needed" or "packet too big" error.
#[derive(Clone, Copy)]
pub(super) struct PacketTooBig {
    pub router: IpAddr,
    pub mtu: u32,
    pub at: Moment,
}

impl<'a> FlowDirection<'a> {
    /// The direction from the client, then the direction from the server.
    #[inline]
    pub(crate) fn both(flow: &'a FlowRecord) -> [FlowDirection<'a>; 2] {
        flow.directions().map(|(metrics, sender, receiver)| FlowDirection { flow, metrics, sender, receiver })
    }

    /// A case in this flow, which is grouped with others at the same server.
    pub(crate) fn case<'f>(&self, kind: &'static FindingKind, frames: &'f [FrameNo]) -> Case<'f> {
        Case::in_flow(kind, self.flow, frames)
    }

    /// A case like [`FlowDirection::case`] that happened within `span` or, if that is unknown, while data was sent.
    pub(crate) fn case_within<'f>(
        &self,
        kind: &'static FindingKind,
        frames: &'f [FrameNo],
        span: Option<TimeSpan>,
    ) -> Case<'f> {
        Case { period: Some(self.period_of(span)), ..self.case(kind, frames) }
    }

    /// `span` as a period of the capture or, if it is unknown, the period in which this direction sent data.
    pub(crate) fn period_of(&self, span: Option<TimeSpan>) -> Period {
        match span.or(self.metrics.data_span) {
            Some(span) => self.flow.period_of(span),
            None => self.flow.period(),
        }
    }

    /// Whether the capture was taken on the receiver's own host.
    pub(crate) fn ends_at_capture_host(&self) -> bool {
        let flow = self.flow;
        let reverse = if self.is_from_client() { &flow.server_to_client } else { &flow.client_to_server };
        reverse.is_from_capture_host
    }

    /// The retransmissions after which the receiver was never heard from, if most of the sender's waiting went on them.
    #[inline]
    pub(crate) fn lasting_silence(&self) -> Option<Silence> {
        let silence = self.metrics.drop_causes()?.silence?;
        let stats = self.metrics.recovery_stats()?;
        let is_most_of_wait = stats.unanswered_time * 2 > stats.recovery_time;
        // A capture of one direction holds no ACKs, so their absence proves nothing. A sender that only ever repeats
        // its first segment has had none, though, and neither has one that only repeats its last words.
        let never_got_past_first_segment = stats.retransmissions + 1 >= self.metrics.volume.data_segments;
        let shows_lack_of_acks =
            self.is_captured_both_ways() || never_got_past_first_segment || silence.is_after_work;
        let is_lasting = stats.unanswered_timeouts >= MIN_TIMEOUTS_FOR_SILENCE;
        (is_lasting && is_most_of_wait && shows_lack_of_acks).then_some(silence)
    }

    /// Whether this is the direction from the client to the server.
    pub(crate) fn is_from_client(&self) -> bool {
        std::ptr::eq(self.sender, &self.flow.client)
    }

    /// The blame for something that the sender did.
    pub(crate) fn sender_blame(&self) -> Blame {
        if self.is_from_client() { Blame::Client } else { Blame::Server }
    }

    /// The blame for something that the receiver did.
    pub(crate) fn receiver_blame(&self) -> Blame {
        if self.is_from_client() { Blame::Server } else { Blame::Client }
    }

    /// Whether the capture has packets from both ends of the flow. If not, it cannot show ACKs.
    pub(crate) fn is_captured_both_ways(&self) -> bool {
        self.flow.client_to_server.volume.packets > 0 && self.flow.server_to_client.volume.packets > 0
    }

    /// Whether the receiver sent any packet without data. A capture that was filtered down to data has none.
    pub(crate) fn has_bare_acks(&self) -> bool {
        let back =
            if self.is_from_client() { &self.flow.server_to_client } else { &self.flow.client_to_server };
        back.volume.packets > back.volume.data_segments
    }

    /// The sender's waits for the receiver. Most directions have none.
    #[inline]
    pub(crate) fn stalls(&self) -> Option<&'a StallStats> {
        self.metrics.recovery.as_ref().map(|recovery| &recovery.stalls)
    }

    /// The flow's ICMP error, if it says that a packet of this direction was too big for the path.
    #[inline]
    pub(crate) fn packet_too_big(&self) -> Option<PacketTooBig> {
        let IcmpError { meaning, from, about_client, at, .. } = self.flow.events.as_ref()?.icmp_error?;
        let IcmpKind::TooBig { mtu } = meaning else { return None };
        (about_client == self.is_from_client()).then_some(PacketTooBig { router: from, mtu, at })
    }

    /// How long `limit` held the transfer back. `None` unless the direction carried a bulk transfer.
    pub(crate) fn time_limited_by(&self, limit: Limit) -> Option<TimeDelta> {
        self.metrics.bulk.as_ref().map(|bulk| bulk.limits.time(limit))
    }

    /// The time that the transfer spent under `limit`, less what the bottleneck would have needed for the same data.
    pub(crate) fn time_lost_to(&self, limit: Limit) -> Option<TimeDelta> {
        let bottleneck_bps = self.metrics.bulk.as_ref()?.bottleneck_bps?;
        let utilization = self.metrics.goodput_bps? as f64 / bottleneck_bps as f64;
        let idle_share = (1.0 - utilization).max(0.0);
        Some(TimeDelta::from_secs_f64(self.time_limited_by(limit)?.as_secs() * idle_share))
    }

    /// Stores `count` as `name` beside the direction's `data_segments`, and returns text such as "3 of 200 segments".
    pub(crate) fn out_of_data_segments(
        &self,
        figures: &mut Figures,
        name: &'static str,
        count: u64,
    ) -> String {
        // The receiver's SACKs may report segments of a direction that the capture lacks.
        if count > self.metrics.volume.data_segments {
            return figures.counted(name, count, self.flow.packet_noun());
        }
        let count = figures.count(name, count);
        let all =
            figures.counted("data_segments", self.metrics.volume.data_segments, self.flow.packet_noun());
        format!("{count} of {all}")
    }
}

impl fmt::Display for FlowDirection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "from {} to {} (flow {})", self.sender, self.receiver, self.flow.id)
    }
}
