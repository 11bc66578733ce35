//! Turns the state of a TCP connection into the figures of its record.

use super::TcpFlow;
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::flow::{EventCount, Side};
use crate::metrics::flow::{
    BulkDetails, ConnectionState, Delays, Direction, DirectionEvidence, Recovery, Sizes, Volume,
};
use crate::metrics::{Distribution, TimeSummary, Turns};
use crate::proto::transaction::Setup;
use crate::tcp::{EndTimes, RecoveryStats, WireSegments};

/// A time of fewer ticks of the capture's clock than this may be off by more than a third.
const MIN_MEASURABLE_TICKS: i64 = 3;
/// The resolution of a clock that is not coarse. Only a time of zero is too short for it.
const FINE_RESOLUTION: TimeDelta = TimeDelta(1);
/// An RTT is the sum of two legs, each of which a coarse clock may have cut short by a tick.
const TICKS_OF_RTT_ERROR: i64 = 2;

impl TcpFlow {
    /// Completes the measurements. Call this when no more segments will come, before reading any figure.
    pub(crate) fn finish_meters(&mut self) {
        self.meters.finish(&self.connection);
    }

    /// The shortest time that the capture's clock can measure.
    pub(crate) fn clock_resolution(&self) -> TimeDelta {
        self.clock.coarse_tick().map_or(FINE_RESOLUTION, |tick| tick * MIN_MEASURABLE_TICKS)
    }

    /// The RTT samples; `None` if there are none, or the capture's clock is too coarse for them.
    pub(crate) fn rtt(&self) -> Option<&Distribution> {
        let samples = self.meters.rtt.distribution();
        (samples.min()? >= self.clock_resolution()).then_some(samples)
    }

    /// The tightest upper bound on the RTT; `None` if there are usable samples of it.
    pub(crate) fn rtt_at_most(&self) -> Option<TimeDelta> {
        if self.rtt().is_some() {
            return None;
        }
        let measured = self.meters.rtt.distribution().min().or(self.connection.path().rtt_at_most())?;
        let bound = measured + self.clock.coarse_tick().unwrap_or_default() * TICKS_OF_RTT_ERROR;
        (bound > TimeDelta::ZERO).then_some(bound)
    }

    /// The handshake's round trip, unless the capture's clock was too coarse for it or stepped during it.
    pub(crate) fn handshake_rtt(&self) -> Option<TimeDelta> {
        let handshake = self.connection.handshake();
        if let Some(syn) = handshake.first_syn()
            && let Some(ack) = handshake.completed()
            && self.clock.steps().iter().any(|step| step.is_between(syn.frame, ack.frame))
        {
            return None;
        }
        handshake.rtt().filter(|&rtt| rtt >= self.clock_resolution())
    }

    /// The lookup and the handshake that set the connection up, which count toward its first transaction.
    pub(crate) fn setup(&self) -> Setup {
        let handshake = self.connection.handshake();
        let steps = self.clock.steps();
        let connect = handshake.first_syn().map(|syn| {
            let end = handshake.completed().unwrap_or(syn);
            (steps.correct(syn.time), steps.correct(end.time))
        });
        let client_leg = handshake.client().and_then(|client| self.connection.path().min_leg(client));
        Setup {
            dns: self.dns_wait.as_deref().copied(),
            connect,
            client_leg: client_leg.unwrap_or_default(),
            ..Setup::default()
        }
    }

    /// How far the connection has come.
    pub(crate) fn state(&self) -> ConnectionState {
        let connection = &self.connection;
        let handshake = connection.handshake();
        let is_server_silent =
            handshake.client().is_some_and(|client| connection.sender(!client).isn().is_none());
        if handshake.refused().is_some() {
            ConnectionState::Refused
        } else if handshake.is_under_way() && is_server_silent {
            ConnectionState::Unanswered
        } else if connection.is_closed() {
            ConnectionState::Closed
        } else if connection.is_reset() {
            ConnectionState::Reset
        } else {
            ConnectionState::Open
        }
    }

    /// The frame that gave the longest RTT sample, if the connection carried enough to have filled a queue.
    pub(crate) fn slowest_ack(&self) -> Option<FrameNo> {
        let has_transfer = Side::BOTH.into_iter().any(|side| self.meters.transfer(side).is_some());
        if has_transfer { self.meters.rtt.slowest_frame() } else { None }
    }

    /// The figures that go with `rtt`, which is the summary of the usable RTT samples.
    pub(crate) fn delays(&self, client: Side, rtt: &TimeSummary) -> Delays {
        let path = self.connection.path();
        let samples = &self.meters.rtt;
        let mut delays =
            Delays { acked_by_proxy: path.is_proxied(), ..Delays::new(samples, rtt, None, None) };
        // A clock that could not time the whole round trip cannot time its legs either.
        let were_samples_rejected = rtt.samples == 0 && samples.smoothed().is_some();
        let is_coarse_without_samples = rtt.samples == 0 && self.clock.coarse_tick().is_some();
        if !were_samples_rejected && !is_coarse_without_samples {
            delays.client_leg = path.min_leg(client);
            delays.server_leg = path.min_leg(!client);
        }
        delays
    }

    /// How long each end took to respond; `None` if the server never did.
    pub(crate) fn turns(&self, client: Side) -> Option<Turns> {
        let leg_to = |host| self.connection.path().min_response_leg(host);
        self.meters.turns.summary(client, leg_to, self.clock_resolution())
    }

    /// The figures of what `from` sent, whose packets added up to `volume`.
    ///
    /// Frames that turn out to be the capture's own copies are taken out of the figures and added to `copies`.
    /// `now` is the capture's time when the flow ended.
    pub(crate) fn direction(
        &self,
        mut volume: Volume,
        from: Side,
        now: Timestamp,
        copies: &mut EventCount,
    ) -> Direction {
        let sender = self.connection.sender(from);
        let end = self.clock.now();
        let WireSegments { count: mut wire_segments, offloaded_frames } = sender.wire_segments();
        let mut stats = self.connection.recovery_stats(from);
        if let Some(stats) = &mut stats
            && self.are_duplicates_only_in_capture(from)
        {
            let duplicated = std::mem::take(&mut stats.duplicated);
            wire_segments = wire_segments.saturating_sub(duplicated.count);
            volume.remove(duplicated.count, stats.duplicated_bytes);
            copies.merge(&duplicated);
        }
        let is_capture_host = |host| self.connection.path().is_capture_host(host, self.named_capture_host);
        let end_times = EndTimes { last_packet: end, capture_end: now.max(end) };
        let evidence = DirectionEvidence {
            missed: sender.missed_bytes(),
            offloaded: offloaded_frames,
            largest_frame: sender.payload_range().map_or(0, |payloads| payloads.max),
            drops: self
                .connection
                .sort_drops(from, stats.as_mut(), end_times, is_capture_host(!from))
                .map(Box::new),
            congestion: self.connection.congestion_reports(!from).cloned(),
        };
        let rates = self.meters.rates(from, &self.connection);
        let bulk = self.bulk(from);
        Direction {
            volume,
            unique_bytes: sender.unique_bytes(),
            wire_segments,
            retransmissions: Some(stats.as_ref().map_or(0, |stats| stats.retransmissions)),
            out_of_order: Some(stats.as_ref().map_or(0, |stats| stats.out_of_order.count)),
            lost_segments: self.lost_segments(from, stats.as_ref(), wire_segments),
            missed_bytes: Some(evidence.missed.count),
            throughput_bps: rates.throughput.map(whole_bps),
            goodput_bps: rates.goodput.map(whole_bps),
            limited_by: bulk.as_ref().map(|bulk| bulk.limits.main()),
            sizes: Some(self.sizes(from)),
            bulk,
            recovery: Recovery::boxed_if_any(stats, sender.stall_stats(end)),
            delivery: None,
            data_span: sender.data_span(),
            is_from_capture_host: is_capture_host(from),
            evidence: evidence.boxed_if_any(),
        }
    }

    /// Whether the duplicates of `from`'s segments were made by the capture, and not by the network.
    ///
    /// A receiver that uses SACK reports each segment that reaches it twice. If it acknowledged data and never reported
    /// one, it got no duplicates. A stack that has SACK without D-SACK fools this.
    fn are_duplicates_only_in_capture(&self, from: Side) -> bool {
        let connection = &self.connection;
        // The SYN takes relative sequence number 0, so an ACK of 1 covers no data.
        let has_acked_data = connection.sender(from).snd_una() > Some(1);
        connection.handshake().agreed_on_sack() && has_acked_data && !connection.has_sent_dsack(!from)
    }

    /// How many of `from`'s segments were lost; `None` if the capture does not show that.
    fn lost_segments(&self, from: Side, stats: Option<&RecoveryStats>, seen_segments: u64) -> Option<u64> {
        // The receiver reported missing data, and the capture holds none of that direction's.
        if seen_segments == 0 && self.connection.has_reported_holes(!from) {
            return None;
        }
        let Some(stats) = stats else { return Some(0) };
        // A count above that of all the segments seen rests more on the size of holes than on evidence.
        stats.lost_segments().filter(|&lost| lost <= seen_segments)
    }

    fn sizes(&self, from: Side) -> Sizes {
        let sender = self.connection.sender(from);
        let payloads = sender.payload_range();
        let windows = self.connection.window_range(!from);
        Sizes {
            mss: sender.mss(),
            segment_min: payloads.map(|range| range.min),
            segment_max: payloads.map(|range| range.max),
            window_min: windows.map(|range| range.min),
            window_max: windows.map(|range| range.max),
        }
    }

    /// What held `from`'s data back; `None` unless it was a bulk transfer.
    fn bulk(&self, from: Side) -> Option<Box<BulkDetails>> {
        let transfer = self.meters.transfer(from)?;
        let verdict = transfer.tracker.verdict(&self.connection, self.clock.now())?;
        Some(Box::new(BulkDetails::new(&verdict, transfer.acked_bytes.clone())))
    }
}

fn whole_bps(bps: f64) -> u64 {
    bps.round() as u64
}
