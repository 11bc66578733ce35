//! Decides the fate of a side's unacknowledged packets and unseen numbers, once no later packet can change it.

use super::{Sender, Unanswered};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::proto::quic::number_space::Space;
use crate::proto::quic::path::gaps::Report;
use crate::proto::quic::path::loss::{ConnectionFacts, SenderFacts};
use crate::proto::transport::SenderFigures;
use crate::tcp::Silence;

/// A packet that is this late, besides [`ROUND_TRIPS_TO_SETTLE`], is lost even if it should still come.
const TIME_TO_SETTLE: TimeDelta = TimeDelta::secs(3);
/// By then its data has been sent again, even if that was lost too.
const ROUND_TRIPS_TO_SETTLE: i64 = 8;

impl Sender {
    fn facts(&self, space: Space) -> SenderFacts {
        let [initial, handshake, _] = &self.series;
        SenderFacts {
            space,
            max_acked_len: self.max_acked_len,
            was_early_data_taken: self.was_early_data_taken,
            largest_in_handshake: initial.largest_seen.max(handshake.largest_seen),
        }
    }

    /// Judges the lowest unacknowledged packet, and says whether there was one.
    pub(super) fn settle_lowest_packet(&mut self, space: Space) -> bool {
        let Some(packet) = self.series[space as usize].sent.pop_lowest() else { return false };
        self.loss.on_unacknowledged(&packet, self.facts(space));
        true
    }

    /// Judges the lowest gap, and says whether there was one.
    pub(super) fn settle_lowest_gap(&mut self, space: Space) -> bool {
        let Some(gap) = self.series[space as usize].gaps.pop_lowest() else { return false };
        let open_bytes = match gap.hole {
            Some(hole) if gap.report == Report::Passed => self.missed.give_up(hole, &mut self.offsets),
            Some(hole) => self.offsets.close(hole),
            None => 0,
        };
        if gap.report == Report::Passed && open_bytes > 0 {
            self.missed_bytes.add(open_bytes, [gap.shown_at.frame]);
        }
        self.loss.on_gap(&gap, open_bytes > 0 || gap.is_partly_missed, self.facts(space));
        true
    }

    /// Judges the packets and gaps that no later packet can change the fate of.
    #[inline]
    pub(in crate::proto::quic::path) fn settle_old(&mut self, space: Space, rtt: TimeDelta, now: Timestamp) {
        let is_old = |at: Moment| now - at.time > TIME_TO_SETTLE + rtt * ROUND_TRIPS_TO_SETTLE;
        while self.series[space as usize].sent.lowest_overtaken().is_some_and(|packet| is_old(packet.at)) {
            self.settle_lowest_packet(space);
        }
        while let Some(gap) = self.series[space as usize].gaps.lowest()
            && gap.report != Report::Nothing
            && is_old(gap.shown_at)
        {
            self.settle_lowest_gap(space);
        }
    }

    /// When its last packet came, if the capture has every packet since its last ACK. It had nothing more to
    /// acknowledge at that time.
    pub(in crate::proto::quic::path) fn last_complete_word(&self) -> Option<Timestamp> {
        self.previous.filter(|_| self.unseen_since_ack == 0).map(|(time, _)| time)
    }

    /// Marks the last packets as missing if no ACK went past them only because the receiver closed instead.
    ///
    /// Such a packet went unacknowledged for a probe timeout, and the receiver spoke only after the probe reached it.
    pub(in crate::proto::quic::path) fn on_last_word(&mut self, time: Timestamp, leg: TimeDelta) {
        for packet in self.series[Space::Application as usize].sent.in_flight_mut() {
            if let Some(resent) = packet.resent
                && resent.time - packet.at.time > leg
                && time - resent.time >= leg
            {
                packet.report = Report::Missing;
                self.loss.on_repair(packet.at.time, resent.time);
            }
        }
    }

    /// Judges everything that is still open, since the connection has ended.
    pub(in crate::proto::quic::path) fn settle_all(&mut self) {
        for space in Space::ALL {
            while self.settle_lowest_packet(space) {}
            while self.settle_lowest_gap(space) {}
        }
    }

    /// Adds its counts to the figures of the flow. Call [`Sender::settle_all`] on it and on `reverse` first.
    pub(in crate::proto::quic::path) fn finish(
        &self,
        reverse: &Sender,
        is_at_receiver: bool,
        is_after_work: bool,
        figures: &mut SenderFigures,
    ) {
        let facts = ConnectionFacts {
            packets: self.packets,
            data_packets: self.data_packets,
            probe_timeouts: self.probe_timeouts,
            reverse_reordered: reverse.stats.out_of_order.count + reverse.stats.reordered_after.count,
            has_reverse_loss: reverse.loss.has_certain_loss(),
            is_at_receiver,
        };
        self.loss.finish(facts, figures);
        figures.unique_bytes += self.offsets.unique_bytes();
        figures.missed_bytes.merge(&self.missed_bytes);
        figures.congestion = figures.congestion.take().or_else(|| self.congestion.clone());

        let (total, own) = (&mut figures.stats, &self.stats);
        total.retransmissions += own.retransmissions;
        total.fast += own.fast;
        total.timeouts += own.timeouts;
        total.tail_probes += own.tail_probes;
        total.spurious.merge(&own.spurious);
        total.out_of_order.merge(&own.out_of_order);
        total.reordered_after.merge(&own.reordered_after);
        total.duplicated.merge(&own.duplicated);
        if let Some(Unanswered { span, timeouts }) = self.unanswered {
            total.unanswered_timeouts += timeouts;
            total.unanswered_time += span.length();
            total.recovery_time += span.length();
            figures.silence = Some(Silence { span, idle_before: None, is_after_work });
        }
    }
}
