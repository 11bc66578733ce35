//! The checks whose truth is in the links' logs: TCP's round trip, losses and retransmissions, and ECN's marks.

use super::checker::{BOTH_SIDES, Checker, Expected, PathEnd, sum};
use super::flow_counts;
use crate::base::amount::Unit;
use crate::base::units::TimeDelta;
use crate::lab::Host;
use crate::lab::link::{Fate, FrameKind, LinkDirection, LoggedProtocol};
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::teach::lesson::frame_queries::count_frames;
use crate::teach::lesson::run::CapturedStep;

/// What the kernels and the capture add to a round trip, besides the links' own delays.
pub(super) const HOST_DELAY: TimeDelta = TimeDelta::millis(1);
/// A SYN is longer than an ACK by its options, which take at most this many bytes (RFC 9293, section 3.1).
const MAX_TCP_OPTION_BYTES: u64 = 40;

impl Checker<'_> {
    /// Checks the round trip, the losses and the retransmissions, if a TCP connection was made.
    pub(super) fn check_tcp(&mut self) {
        let least_delays = LinkDirection::BOTH.map(|direction| self.least_tcp_delay(direction));
        let ([Some(up), Some(down)], Some(handshake_queueing)) = (least_delays, self.handshake_queueing())
        else {
            return;
        };
        let rtt = Expected {
            figure: "Least TCP round trip",
            unit: Unit::Time,
            known_by: "link",
            truth: (up + down).as_millis(),
            tolerance: (self.rtt_tolerance() + handshake_queueing).as_millis(),
        };
        self.check(rtt, &BOTH_SIDES, |end| least_rtt(end).map(TimeDelta::as_millis));

        let counts =
            LinkDirection::BOTH.into_iter().flat_map(|way| flow_counts(self.path, LoggedProtocol::Tcp, way));
        let lost = counts.map(|counts| counts.dropped + counts.corrupted).sum();
        self.check(
            Expected::roughly("TCP data segments lost", "link", lost),
            &self.sides_that_see_loss(),
            lost_segments,
        );

        self.check_retransmissions(LinkDirection::Up, "Segments that the client resent");
        self.check_retransmissions(LinkDirection::Down, "Segments that the server resent");
        self.check_marks();
    }

    /// A segment that a router refused as too big is resent at once, in order, so the receiver sees no gap for it.
    fn sides_that_see_loss(&self) -> Vec<Host> {
        let is_blind = |side: Host| {
            let refused = self.path.entries.iter().filter(|entry| entry.fate == Fate::DroppedByRouter);
            refused
                .filter(|entry| entry.packet.is(FrameKind::Data))
                .any(|entry| entry.direction.sender() != side)
        };
        BOTH_SIDES.into_iter().filter(|&side| !is_blind(side)).collect()
    }

    /// The least time that the path took to deliver a TCP frame in one direction.
    fn least_tcp_delay(&self, direction: LinkDirection) -> Option<TimeDelta> {
        let one_way = self.path.entries.iter().filter(|entry| entry.direction == direction);
        let tcp = one_way.filter(|entry| entry.packet.protocol == LoggedProtocol::Tcp);
        tcp.filter_map(|entry| Some(entry.arrival()? - entry.time)).min()
    }

    /// The least that a SYN waited in queues, and a SYN-ACK. A capture may have no quicker round trip than that, since
    /// the last frames of a flow are not acknowledged. It is `None` if no connection was made.
    fn handshake_queueing(&self) -> Option<TimeDelta> {
        let least = |direction| {
            let syns = self
                .path
                .entries
                .iter()
                .filter(|entry| entry.direction == direction && entry.packet.is(FrameKind::Syn));
            syns.filter_map(|entry| Some(entry.delivery()?.queued)).min()
        };
        Some(least(LinkDirection::Up)? + least(LinkDirection::Down)?)
    }

    /// How far the least measured round trip may be from the sum of the least delays. The quickest frames of the two
    /// directions need not be a pair: a SYN is longer than an ACK, and each frame meets its own jitter.
    fn rtt_tolerance(&self) -> TimeDelta {
        let truth = &self.run.outcome.truth;
        let mut tolerance = HOST_DELAY + truth.health.late_max * 2;
        for link in truth.network.path(&self.path.host) {
            for direction in LinkDirection::BOTH {
                let stages = truth.network.links[link].settings.stages(direction);
                let slacks = stages.iter().map(|path| {
                    let hold = if path.reorder.0 > 0.0 { path.reorder_delay.0 } else { TimeDelta::ZERO };
                    path.jitter.0 * 2 + path.rate.time_for(MAX_TCP_OPTION_BYTES) + hold
                });
                tolerance += slacks.max().unwrap_or_default();
            }
        }
        tolerance
    }

    /// Checks what was retransmitted in `direction` against its sender's own capture, unless both say none.
    fn check_retransmissions(&mut self, direction: LinkDirection, figure: &'static str) {
        let network = &self.run.outcome.truth.network;
        let estimate = |end: &PathEnd| {
            let interface = network.interface(end.capture.interface);
            let directions = end.flows(TransportProtocol::Tcp).flat_map(FlowRecord::directions);
            let own = directions.filter(|(_, from, _)| interface.has_address(from.ip));
            sum(own.map(|(sent, ..)| sent.retransmissions))
        };
        let truth =
            flow_counts(self.path, LoggedProtocol::Tcp, direction).map(|counts| counts.retransmissions).sum();
        let sender = direction.sender();
        if truth > 0 || estimate(self.end(sender)) > Some(0.0) {
            self.check(Expected::roughly(figure, "link", truth), &[sender], estimate);
        }
    }

    /// Checks the frames that reached the host with ECN's mark, if any did.
    fn check_marks(&mut self) {
        let marked = self.path.totals.down.frames_marked;
        if marked > 0 {
            let whole = CapturedStep::whole_run(self.run, self.path);
            let seen = count_frames(&whole, "ip.dsfield.ecn == 3 || ipv6.tclass.ecn == 3").ok();
            let expected = Expected::roughly("Frames marked by ECN", "link", marked);
            self.check(expected, &[Host::Client], |_| seen.map(|count| count as f64));
        }
    }
}

fn least_rtt(end: &PathEnd) -> Option<TimeDelta> {
    if end.is_shared() {
        end.flows(TransportProtocol::Tcp).filter_map(|flow| flow.rtt.min).min()
    } else {
        end.capture.report.capture.rtt.min
    }
}

fn lost_segments(end: &PathEnd) -> Option<f64> {
    if end.is_shared() {
        let directions = end.flows(TransportProtocol::Tcp).flat_map(FlowRecord::directions);
        sum(directions.map(|(sent, ..)| sent.lost_segments))
    } else {
        Some(end.capture.report.capture.counts.lost_segments as f64)
    }
}
