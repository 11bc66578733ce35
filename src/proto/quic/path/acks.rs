//! Applies the receiver's ACK frames to a sender's packets.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::gaps::Report;
use super::sender::Sender;
use super::sent::SentPacket;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::TimeSpan;
use crate::proto::quic::frame::Ack;
use crate::proto::quic::number_space::Space;
use crate::tcp::{AnalysisFlags, Revision};

/// What one ACK frame showed that was new.
#[derive(Clone, Copy, Default)]
pub(super) struct Acked {
    /// When its largest packet passed the capture point, if this is the first ACK of that packet.
    pub largest_sent: Option<Timestamp>,
    /// How many packets it is the first to report missing.
    pub newly_missing: u64,
    /// It acknowledges a packet with data for the first time.
    pub has_new_data: bool,
}

/// Whether the capture may lack ACKs that the sender got. A receiver stops repeating old ranges, so a number below
/// all those of an ACK may have been in one of the lacking ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EarlierAcks {
    AllSeen,
    /// A few are unseen, and nothing shows that the capture misses packets. The path has probably dropped them.
    ProbablyLost,
    MayBeMissed,
}

impl EarlierAcks {
    /// A path seldom drops this many packets in a row, and a capture that pauses misses more.
    const LONG_RUN: u64 = 8;

    /// Judges the packets that `receiver` has sent since its last ACK.
    pub(super) fn take_from(receiver: &mut Sender) -> EarlierAcks {
        match std::mem::take(&mut receiver.unseen_since_ack) {
            0 => EarlierAcks::AllSeen,
            1..EarlierAcks::LONG_RUN if !receiver.has_missed_packets => EarlierAcks::ProbablyLost,
            _ => EarlierAcks::MayBeMissed,
        }
    }
}

/// An ACK's ranges from the lowest up. Most ACKs have one.
type Ranges = SmallVec<[RangeInclusive<u64>; 4]>;

impl Sender {
    /// Takes an ACK of this sender's packets.
    #[inline]
    pub(super) fn on_ack(
        &mut self,
        ack: &Ack,
        space: Space,
        at: Moment,
        rtt: Option<TimeDelta>,
        earlier_acks: EarlierAcks,
        revisions: &mut Vec<Revision>,
    ) -> Acked {
        let mut ranges: Ranges = ack.ranges().collect();
        ranges.reverse();
        let mut acked = Acked::default();
        self.on_late_acks(&ranges, space, at.time, &mut acked, revisions);
        if Some(ack.largest) > self.series[space as usize].largest_acked {
            self.on_new_largest(
                &ranges,
                space,
                rtt.map(|rtt| (at.time, rtt)),
                earlier_acks,
                &mut acked,
                revisions,
            );
            self.unanswered = None;
            if space == Space::Application && Some(ack.largest) > self.series[space as usize].largest_seen {
                self.missed.on_number(ack.largest, at.frame);
            }
        }
        if let Some(marks) = ack.congestion_marks
            && marks > self.series[space as usize].congestion_marks
        {
            self.series[space as usize].congestion_marks = marks;
            let congestion = self.congestion.get_or_insert_default();
            congestion.reports.add(1, [at.frame]);
            TimeSpan::new(at.time, at.time).add_to(&mut congestion.span);
        }
        acked
    }

    /// Finds the packets that an ACK has left out before, and the numbers that the capture has missed, in `ranges`.
    #[inline]
    fn on_late_acks(
        &mut self,
        ranges: &Ranges,
        space: Space,
        now: Timestamp,
        acked: &mut Acked,
        revisions: &mut Vec<Revision>,
    ) {
        let series = &mut self.series[space as usize];
        if series.sent.lowest_overtaken().is_none() && series.gaps.len() == 0 {
            return;
        }
        let mut late = Vec::new();
        for range in ranges {
            late.extend(series.sent.take_overtaken(range.clone()));
            series.gaps.on_acknowledged(range, |missed| {
                self.has_missed_packets |= !missed.is_before_first;
                let bytes = self.missed.on_gap(missed, space, &mut self.offsets);
                if bytes > 0 {
                    self.missed_bytes.add(bytes, [missed.shown_at.frame]);
                }
            });
        }
        for packet in late {
            if packet.report == Report::Missing {
                // The receiver holds packets back until it has their keys, which is no reordering on the path.
                if !self.loss.was_ahead_of_keys(&packet, space) && space == Space::Application {
                    self.stats.reordered_after.add(1, [packet.at.frame]);
                    self.loss
                        .on_late_packet(packet.passed.map_or(TimeDelta::ZERO, |(passed, _)| now - passed));
                }
                revisions.push(Revision::clear(packet.at.frame, AnalysisFlags::LOST));
            }
            self.on_acknowledged(&packet, acked, revisions);
        }
    }

    /// Sorts the packets up to a new largest number into those that have arrived and those that are missing.
    #[inline]
    fn on_new_largest(
        &mut self,
        ranges: &Ranges,
        space: Space,
        passed: Option<(Timestamp, TimeDelta)>,
        earlier_acks: EarlierAcks,
        acked: &mut Acked,
        revisions: &mut Vec<Revision>,
    ) {
        let (Some(lowest), Some(highest)) = (ranges.first(), ranges.last()) else { return };
        let largest = *highest.end();
        let report_on = |number: u64, is_in_doubt: bool| {
            if is_in_doubt && number < *lowest.start() { Report::Passed } else { Report::Missing }
        };
        let series = &mut self.series[space as usize];
        let first_new = series.largest_acked.replace(largest).map_or(0, |previous| previous + 1);
        for gap in series.gaps.within(first_new..=largest) {
            gap.report = report_on(gap.last, earlier_acks != EarlierAcks::AllSeen);
            if gap.with_data > 0 {
                acked.newly_missing += gap.len();
            }
        }

        let mut unpassed = ranges.iter().peekable();
        while let Some(mut packet) = self.series[space as usize].sent.pop_up_to(largest) {
            while unpassed.next_if(|range| *range.end() < packet.number).is_some() {}
            if unpassed.peek().is_some_and(|range| range.contains(&packet.number)) {
                acked.largest_sent = (packet.number == largest).then_some(packet.at.time);
                self.on_acknowledged(&packet, acked, revisions);
                continue;
            }
            packet.passed = passed;
            packet.report = report_on(packet.number, earlier_acks == EarlierAcks::MayBeMissed);
            let was_refused = packet.is_early && !self.was_early_data_taken;
            if !packet.may_be_mtu_probe && !was_refused && !self.loss.was_ahead_of_keys(&packet, space) {
                acked.newly_missing += 1;
                if let Some(resent) = packet.resent {
                    self.loss.on_repair(packet.at.time, resent.time);
                }
                if packet.report == Report::Missing {
                    revisions.push(Revision::set(packet.at.frame, AnalysisFlags::LOST));
                }
            }
            self.series[space as usize].sent.insert(packet, Some(largest));
        }
        self.reported_missing += acked.newly_missing;
    }

    #[inline]
    fn on_acknowledged(&mut self, packet: &SentPacket, acked: &mut Acked, revisions: &mut Vec<Revision>) {
        acked.has_new_data |= !packet.pieces.is_empty();
        self.acked_position = self.acked_position.max(packet.position);
        self.max_acked_len = self.max_acked_len.max(packet.len);
        self.was_early_data_taken |= packet.is_early;
        if let Some(resent) = packet.resent
            && self.stats.spurious.count < self.stats.retransmissions
        {
            self.stats.spurious.add(1, [resent.frame]);
            revisions.push(Revision::set(resent.frame, AnalysisFlags::SPURIOUS));
        }
    }
}
