//! Measures one direction's rate, over the time in which it had something to send.
//!
//! Data is divided into bursts wherever the sender was idle. A burst counts only if it is long enough to show the
//! path's pace, and not just that of the link at the capture point.

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};

/// A pause this long is idle time: Linux restarts slow start after an RTO, and RFC 6298's initial RTO is a second.
const IDLE_PAUSE: TimeDelta = TimeDelta::secs(1);
/// A burst must be larger than an initial window, which is sent back to back (RFC 6928).
const INITIAL_WINDOW_SEGMENTS: u64 = 10;
/// A burst that is shorter than one tick of a slow kernel timer may be a single offloaded batch.
const MIN_BURST_DURATION: TimeDelta = TimeDelta::millis(10);
/// Two of the largest batches that offload makes. A burst of this many segments counts however short it is.
const SEVERAL_BATCHES_SEGMENTS: u64 = 128;

/// How far the receiver has acknowledged a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AckProgress {
    /// The bytes acknowledged since the stream began.
    pub bytes: u64,
    /// When the last of them was acknowledged.
    pub at: Timestamp,
}

/// One direction's rates in bits a second. Each is `None` if no burst was long enough to measure it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rates {
    /// The rate at which payload was sent, retransmissions included.
    pub throughput: Option<f64>,
    /// The rate at which payload was acknowledged.
    pub goodput: Option<f64>,
}

/// Sums over the bursts that were long enough to count.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct BurstTotals {
    sent_bytes: u64,
    sent_time: TimeDelta,
    acked_bytes: u64,
    acked_time: TimeDelta,
}

/// Data that was sent without an idle pause. Its times mean nothing while it has no segments.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Burst {
    first: Timestamp,
    last: Timestamp,
    bytes: u64,
    segments: u64,
    /// The bytes of the stream that had been acknowledged before it began.
    acked_before: u64,
}

impl Burst {
    fn duration(&self) -> TimeDelta {
        self.last - self.first
    }

    /// Whether the burst is long enough to show the path's pace.
    fn is_measurable(&self, rtt: Option<TimeDelta>) -> bool {
        // What is sent within one round trip is one flight, whose pace is the sender's own.
        let has_several_flights = self.duration() > rtt.unwrap_or_default();
        let has_several_batches =
            self.duration() >= MIN_BURST_DURATION || self.segments >= SEVERAL_BATCHES_SEGMENTS;
        self.segments > INITIAL_WINDOW_SEGMENTS && has_several_flights && has_several_batches
    }
}

/// Measures the throughput and goodput of one direction of a flow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RateMeter {
    burst: Burst,
    /// Allocated when the first burst that counts has ended, which in most flows is never.
    earlier_bursts: Option<Box<BurstTotals>>,
}

impl RateMeter {
    /// The time from the last data of the current burst to `now`, if the burst has any.
    #[inline]
    pub(crate) fn pause_until(&self, now: Timestamp) -> Option<TimeDelta> {
        (self.burst.segments > 0).then(|| now - self.burst.last)
    }

    /// Whether `pause` is long enough to be idle time on any path, if the sender had nothing to send.
    #[inline]
    pub(crate) fn is_idle(pause: TimeDelta) -> bool {
        pause >= IDLE_PAUSE
    }

    /// Receives a frame with `bytes` of payload, which stands for `segments` on the wire.
    #[inline]
    pub(crate) fn on_data(&mut self, bytes: u32, segments: u32, now: Timestamp) {
        let burst = &mut self.burst;
        if burst.segments == 0 {
            burst.first = now;
            burst.last = now;
        }
        burst.last = burst.last.max(now);
        burst.bytes += u64::from(bytes);
        burst.segments += u64::from(segments);
    }

    /// Ends the current burst, because the sender has been idle since its last data.
    pub(crate) fn end_burst(&mut self, acked: Option<AckProgress>, rtt: Option<TimeDelta>) {
        let totals = self.totals(acked, rtt);
        if totals.sent_bytes + totals.acked_bytes > 0 {
            **self.earlier_bursts.get_or_insert_default() = totals;
        }
        self.burst = Burst { acked_before: acked.map_or(0, |acked| acked.bytes), ..Burst::default() };
    }

    /// Shifts the current burst's times from before `at`, when the capture's clock jumped by `size`.
    pub(crate) fn on_clock_step(&mut self, size: TimeDelta, at: Timestamp) {
        for time in [&mut self.burst.first, &mut self.burst.last] {
            if *time < at {
                *time = *time + size;
            }
        }
    }

    /// The rates over all bursts so far, the current one included.
    pub(crate) fn rates(&self, acked: Option<AckProgress>, rtt: Option<TimeDelta>) -> Rates {
        let totals = self.totals(acked, rtt);
        Rates {
            throughput: totals.sent_time.bits_per_sec(totals.sent_bytes),
            goodput: totals.acked_time.bits_per_sec(totals.acked_bytes),
        }
    }

    /// The totals of the earlier bursts, plus the current one if it counts.
    fn totals(&self, acked: Option<AckProgress>, rtt: Option<TimeDelta>) -> BurstTotals {
        let mut totals = self.earlier_bursts.as_deref().copied().unwrap_or_default();
        let burst = &self.burst;
        if !burst.is_measurable(rtt) {
            return totals;
        }
        totals.sent_bytes += burst.bytes;
        totals.sent_time += burst.duration();
        if let Some(acked) = acked
            && acked.at > burst.first
            && acked.bytes > burst.acked_before
        {
            totals.acked_bytes += acked.bytes - burst.acked_before;
            totals.acked_time += acked.at - burst.first;
        }
        totals
    }
}
