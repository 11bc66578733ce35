//! The figures of one direction of a flow.

use serde::{Deserialize, Serialize, Serializer};

use crate::base::units::TimeDelta;
use crate::flow::{EventCount, TimeSpan};
use crate::metrics::Timeline;
use crate::proto::delivery::Delivery;
use crate::tcp::{CongestionReports, DropCauses, Limit, LimitTimes, LimitVerdict, RecoveryStats, StallStats};

/// The figures of what one end of a flow sent. Those that the flow's protocol cannot give are `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Direction {
    /// Its packets and bytes.
    #[serde(flatten)]
    pub volume: Volume,
    /// The payload bytes seen, each counted once however often it was sent.
    pub unique_bytes: u64,
    /// The data segments or datagrams that the wire carried. An offloaded frame counts as several.
    pub wire_segments: u64,
    /// The data segments seen that had been sent before. SYNs, keep-alives and window probes are not counted.
    pub retransmissions: Option<u64>,
    /// The first transmissions that a later segment overtook before the capture point.
    pub out_of_order: Option<u64>,
    /// The wire segments or numbered packets that the network dropped; `None` if the capture leaves too many undecided.
    pub lost_segments: Option<u64>,
    /// The bytes that the receiver acknowledged and the capture never saw.
    pub missed_bytes: Option<u64>,
    /// The rate of payload, retransmissions included, while the sender was active; `None` if no burst was long enough.
    pub throughput_bps: Option<u64>,
    /// The rate of distinct acknowledged bytes while the sender was active; `None` if no burst was long enough.
    pub goodput_bps: Option<u64>,
    /// What held it back for the longest; `None` unless it was a bulk transfer.
    pub limited_by: Option<Limit>,
    /// The sizes of its segments, and of the windows that it was offered.
    #[serde(flatten)]
    pub sizes: Option<Sizes>,
    /// The details of a bulk transfer. They are present exactly when `limited_by` is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk: Option<Box<BulkDetails>>,
    /// The details of its losses, retransmissions and stalls; `None` if there was no sign of any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Box<Recovery>>,
    /// The details of its loss and jitter; `None` unless it is UDP that numbers its packets.
    #[serde(flatten)]
    pub delivery: Option<Box<Delivery>>,
    /// The time from a TCP sender's first data to its last.
    #[serde(skip)]
    pub(crate) data_span: Option<TimeSpan>,
    /// The capture was taken on the sender's own host, as far as its frames show.
    #[serde(skip)]
    pub(crate) is_from_capture_host: bool,
    /// Frames that findings cite and the JSON does not list; `None` if there are none.
    #[serde(skip)]
    pub(crate) evidence: Option<Box<DirectionEvidence>>,
}

impl Direction {
    /// The counts of its losses and retransmissions, if it has recovery details.
    pub(crate) fn recovery_stats(&self) -> Option<&RecoveryStats> {
        self.recovery.as_ref().map(|recovery| &recovery.stats)
    }

    /// What it shows of why its segments were dropped.
    #[inline]
    pub(crate) fn drop_causes(&self) -> Option<&DropCauses> {
        self.evidence.as_ref()?.drops.as_deref()
    }

    /// The segments that left the sender: those seen, and those dropped before the capture point.
    pub(crate) fn sent_segments(&self) -> u64 {
        if let Some(delivery) = &self.delivery {
            return delivery.sent;
        }
        self.wire_segments + self.recovery_stats().map_or(0, |stats| stats.lost_before.count)
    }

    /// The segments that are shown to be lost, and those that may have been.
    pub(crate) fn lost_at_most(&self) -> u64 {
        match &self.delivery {
            Some(delivery) => delivery.lost_at_most(),
            None => self.recovery_stats().map_or(0, RecoveryStats::lost_at_most),
        }
    }

    /// The mean jitter of its numbered UDP packets.
    pub(crate) fn jitter(&self) -> Option<TimeDelta> {
        Some(self.delivery.as_ref()?.jitter?.mean)
    }

    /// The lost segments as a share of those that were sent, from 0 to 1.
    pub(crate) fn loss_share(&self) -> Option<f64> {
        let lost = self.lost_segments?;
        let sent = self.sent_segments();
        (sent > 0).then(|| lost as f64 / sent as f64)
    }
}

/// The counts of the packets in one direction.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Volume {
    /// All packets, bare ACKs included.
    pub packets: u64,
    /// The bytes of those packets' whole frames, as they were on the wire.
    pub bytes: u64,
    /// The packets that carried payload. An offloaded frame counts once.
    pub data_segments: u64,
    /// The TCP or UDP payload, retransmissions included.
    pub payload_bytes: u64,
}

impl Volume {
    /// Takes out data segments that should not have been counted. Their headers are taken to be of the mean size.
    pub(crate) fn remove(&mut self, segments: u64, payload_bytes: u64) {
        let all_header_bytes = self.bytes.saturating_sub(self.payload_bytes);
        let mean_header_bytes = all_header_bytes.checked_div(self.packets).unwrap_or(0);
        self.bytes = self.bytes.saturating_sub(payload_bytes + segments * mean_header_bytes);
        self.packets -= segments;
        self.data_segments -= segments;
        self.payload_bytes -= payload_bytes;
    }
}

/// The sizes of one TCP direction's segments and windows, in bytes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sizes {
    /// The payload of a full segment: the smaller MSS offered, less options. Without a handshake, it is inferred.
    pub mss: Option<u32>,
    /// The smallest payload of a data frame.
    pub segment_min: Option<u32>,
    /// The largest payload of a data frame. With offload, it can exceed `mss`.
    pub segment_max: Option<u32>,
    /// The smallest window that the receiver advertised; `None` if the window scale is unknown.
    pub window_min: Option<u32>,
    /// The largest window that the receiver advertised; `None` if the window scale is unknown.
    pub window_max: Option<u32>,
}

/// What held a bulk transfer back, and how fast it went.
#[derive(Clone, Debug, Serialize)]
pub struct BulkDetails {
    /// The time that it spent under each limit.
    #[serde(rename = "limit_shares")]
    pub limits: LimitTimes,
    /// The bottleneck's rate in bits of payload a second. It is only a lower bound unless `had_link_alone` is true.
    pub bottleneck_bps: Option<u64>,
    /// The transfer kept the link busy, and nothing shows that other traffic took a share of it.
    pub had_link_alone: bool,
    /// The bytes that were acknowledged, over time.
    pub series: Timeline,
}

impl BulkDetails {
    pub(crate) fn new(verdict: &LimitVerdict, series: Timeline) -> BulkDetails {
        let bottleneck_bps = verdict.bottleneck_bps.map(|bps| bps.round() as u64);
        BulkDetails { limits: verdict.limits, bottleneck_bps, had_link_alone: verdict.had_link_alone, series }
    }
}

/// The frames of one direction that findings cite.
#[derive(Clone, Debug, Default)]
pub(crate) struct DirectionEvidence {
    /// The bytes that the receiver acknowledged and the capture never saw.
    pub missed: EventCount,
    /// The frames that each stood for several segments or datagrams on the wire.
    pub offloaded: EventCount,
    /// The payload bytes of the largest frame.
    pub largest_frame: u32,
    /// What it shows of why its segments were dropped.
    pub drops: Option<Box<DropCauses>>,
    /// The receiver's reports of ECN congestion marks.
    pub congestion: Option<CongestionReports>,
}

impl DirectionEvidence {
    /// Boxes the evidence; `None` if it holds nothing that a finding could cite.
    pub(crate) fn boxed_if_any(self) -> Option<Box<DirectionEvidence>> {
        let has_any = self.missed.count > 0
            || self.offloaded.count > 0
            || self.drops.is_some()
            || self.congestion.is_some();
        has_any.then(|| Box::new(self))
    }
}

/// Everything that disturbed the delivery of one TCP or QUIC direction. Most directions have none of it.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// What the network caused: losses, retransmissions, reordering and duplication.
    pub stats: RecoveryStats,
    /// What the hosts caused: zero windows and waits for delayed ACKs.
    pub stalls: StallStats,
}

impl Recovery {
    /// Boxes the two parts together, with zeros for one that is absent; `None` if both are.
    pub(crate) fn boxed_if_any(
        stats: Option<RecoveryStats>,
        stalls: Option<StallStats>,
    ) -> Option<Box<Recovery>> {
        if stats.is_none() && stalls.is_none() {
            return None;
        }
        Some(Box::new(Recovery { stats: stats.unwrap_or_default(), stalls: stalls.unwrap_or_default() }))
    }
}

/// The keys are part of the released report format, which calls a retransmission a resend.
impl Serialize for Recovery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stats = &self.stats;
        let stalls = &self.stalls;
        let duplicated = stats.duplicated.count + stats.duplicated_after.count;
        let object = serde_json::json!({
            "lost_before_capture_point": stats.lost_before.count,
            "lost_after_capture_point": stats.lost_after.count,
            "lost_at_most": stats.lost_at_most(),
            "fast_resends": stats.fast,
            "timeout_resends": stats.timeouts,
            "tail_probes": stats.tail_probes,
            "needless_resends": stats.spurious.count,
            "duplicated_segments": duplicated,
            "reordered_after_capture_point": stats.reordered_after.count,
            "time_ms": stats.recovery_time.as_millis(),
            "zero_windows": stalls.zero_windows.count,
            "zero_window_ms": stalls.zero_window_time.as_millis(),
        });
        object.serialize(serializer)
    }
}
