//! The few figures by which a short stretch of time is judged: rate, RTT, loss, failures and latency.

use crate::flow::SegmentCounts;
use crate::metrics::frame::{FrameFigures, FrameRole};
use crate::metrics::{Distribution, TimeSummary};
use crate::proto::transaction::Common;

/// What happened in a stretch of time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pulse {
    /// Its frames and their bytes, without the capture's own copies.
    pub packets: u64,
    pub bytes: u64,
    pub rtt: TimeSummary,
    pub segments: SegmentCounts,
    /// The requests that ended in it.
    pub requests: u64,
    pub failed: u64,
    pub latency: TimeSummary,
}

/// A pulse that is still being counted.
#[derive(Clone, Default)]
pub(super) struct PulseTally {
    /// It has no `rtt` or `latency` yet.
    pub counts: Pulse,
    round_trips: Distribution,
    latencies: Distribution,
}

impl PulseTally {
    pub(super) fn add_frame(&mut self, frame: &FrameFigures) {
        if frame.role == FrameRole::Copy {
            return;
        }
        let counts = &mut self.counts;
        counts.packets += 1;
        counts.bytes += u64::from(frame.wire_len);
        counts.segments = counts.segments + frame.measures.counts();
        if let Some(sample) = frame.measures.round_trip() {
            self.round_trips.record(sample);
        }
    }

    pub(super) fn add_request(&mut self, request: &Common) {
        self.counts.requests += 1;
        self.counts.failed += u64::from(request.outcome.is_failure());
        if let Some(latency) = request.latency {
            self.latencies.record(latency);
        }
    }

    pub(super) fn finish(&self) -> Pulse {
        Pulse { rtt: self.round_trips.summary(), latency: self.latencies.summary(), ..self.counts }
    }
}

impl Pulse {
    /// The losses that were proven in it. `None` if it had no segment or numbered packet that could show one.
    pub(crate) fn lost(&self) -> Option<u64> {
        (self.segments.sent > 0).then(|| self.segments.net_lost())
    }

    /// Those losses as a share of what was sent, from 0 to 1.
    pub(crate) fn loss_share(&self) -> Option<f64> {
        Some((self.lost()? as f64 / self.segments.sent as f64).min(1.0))
    }
}
