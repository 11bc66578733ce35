//! Measures a connection from its packet numbers and ACK frames: RTT, loss, reordering, rates, and what limited it.
//!
//! The terms are those of the `tcp` module, and so are the figures. As there, nothing depends on where the capture was
//! taken.

mod acks;
mod content;
mod evidence;
mod gaps;
mod legs;
mod loss;
mod offsets;
mod sender;
mod sent;
#[cfg(test)]
mod tests;
mod transfer;
mod turns;
mod verdict;

use self::acks::EarlierAcks;
pub(super) use self::content::PacketContent;
pub(crate) use self::legs::Legs;
use self::sender::{SendContext, Sender, Sending};
use self::transfer::{QuicTransfer, TransferMeter};
use self::turns::TurnTracker;
pub(super) use self::turns::could_be_answer;
pub(crate) use self::verdict::Verdict;
use super::frame::{self, Ack, Frame};
use super::number_space::Space;
use super::opening::Opening;
use super::parameters;
use super::spin::SpinMeter;
use crate::base::units::{Moment, TimeDelta};
use crate::flow::{Pair, SegmentCounts, Side};
use crate::proto::transport::TransportFigures;
use crate::tcp::{AnalysisFlags, Revision};

/// Where a path leaves what it finds.
pub(super) struct Outputs<'a> {
    pub figures: &'a mut TransportFigures,
    /// Changes to the flags of earlier frames.
    pub revisions: &'a mut Vec<Revision>,
}

/// The state of one connection's two directions.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub legs: Legs,
    senders: Pair<Sender>,
    transfers: Pair<Option<Box<TransferMeter>>>,
    /// How many new packets each side's ACKs have lately covered.
    usual_ack_steps: Pair<u64>,
    turns: TurnTracker,
    spin: SpinMeter,
}

impl Path {
    /// Measures a decrypted packet, whose frames are `payload`.
    pub(super) fn on_packet(
        &mut self,
        from: Side,
        mut packet: PacketContent,
        payload: &[u8],
        opening: &Opening,
        outputs: &mut Outputs,
    ) -> Verdict {
        if self.senders[from].is_duplicate(&packet) {
            self.senders[from].stats.duplicated.add(1, [packet.at.frame]);
            return Verdict { flags: AnalysisFlags::DUPLICATED, ..Verdict::default() };
        }
        let losses_before = self.proven_losses();
        let mut ack = None;
        for placed in frame::frames(payload) {
            match placed.frame {
                Frame::Ack(frame) => ack = Some(frame),
                Frame::MaxData { id, limit } => self.senders[!from].offsets.on_limit(id, limit),
                Frame::ResetStream { id, .. } => self.senders[from].offsets.on_reset(id),
                _ => packet.add(&placed),
            }
        }
        if packet.has_path_challenge {
            let rtt = self.legs.latest_rtt().unwrap_or_default();
            self.senders.0.iter_mut().for_each(|sender| sender.loss.on_move(rtt, packet.at.time));
        }
        let sending = self.on_sending(from, &packet, ack.as_ref(), opening, outputs);
        let mut verdict = sending.verdict;
        if let Some(ack) = ack {
            let delay = parameters::ack_delay(ack.delay, opening.parameters[from].as_deref());
            verdict.merge(self.on_ack(from, &ack, delay, packet.space, packet.at, outputs));
        }
        if let Some(bit) = packet.spin_bit.filter(|_| !verdict.flags.contains(AnalysisFlags::OUT_OF_ORDER))
            && let Some(sample) = self.on_spin_bit(opening.client == Some(from), bit, packet.at)
        {
            outputs.figures.rtt.record(sample, packet.at.frame);
            verdict.round_trip = Some(sample);
        }
        verdict.counts = SegmentCounts::seen(1) + self.proven_losses() - losses_before;
        verdict
    }

    /// The losses of both directions so far.
    fn proven_losses(&self) -> SegmentCounts {
        let all_stats = self.senders.0.iter().map(|sender| &sender.stats);
        all_stats.map(|stats| SegmentCounts::of_losses(stats.lost_before.count, stats.lost_after.count)).sum()
    }

    /// Takes the packet as one that `from` has sent.
    fn on_sending(
        &mut self,
        from: Side,
        packet: &PacketContent,
        ack: Option<&Ack>,
        opening: &Opening,
        outputs: &mut Outputs,
    ) -> Sending {
        let now = packet.at.time;
        let limits = opening.parameters[!from].as_deref();
        if let Some(limits) = limits {
            self.senders[from].offsets.on_limit(None, limits.max_data);
        }
        let is_to_client = opening.client == Some(!from);
        let largest_acked = self.senders[!from].series[packet.space as usize].largest_acked;
        let ack_step =
            ack.zip(largest_acked).map_or(0, |(ack, previous)| ack.largest.saturating_sub(previous));
        let cx = SendContext {
            rtt: self.legs.latest_rtt(),
            acks_double: ack_step > self.usual_ack_steps[from],
            first_limit: &|id| limits.map_or(0, |limits| limits.max_stream_data(id, is_to_client)),
        };
        let mut sending = self.senders[from].on_packet(packet, &cx, outputs.revisions);
        if ack_step > 0 {
            self.usual_ack_steps[from] = ack_step;
        }

        let sender = &self.senders[from];
        if sending.verdict.data_len > 0 {
            sending.verdict.in_flight = u32::try_from(sender.offsets.position() - sender.acked_position).ok();
            let meter = self.transfers[from].get_or_insert_with(|| Box::new(TransferMeter::new(now)));
            meter.on_data(packet.len, &sending, QuicTransfer { from, sender, legs: &self.legs }, now);
        }
        if packet.is_blocked
            && let Some(meter) = &mut self.transfers[from]
        {
            meter.on_blocked();
        }
        if sending.has_new_message_bytes
            && let Some(meter) = &mut self.transfers[!from]
        {
            meter.has_new_request = true;
        }
        if let Some(turn) = self.turns.on_packet(from, &sending, self.legs.min(from), now) {
            outputs.figures.turns.record(from, turn.response_time);
            self.spin.on_turn();
        }
        sending
    }

    /// Takes the spin bit of a packet that came in order, and gives the RTT sample that it completes.
    ///
    /// A receiver's own packets may go unacknowledged for many round trips. Its capture then has only these samples.
    fn on_spin_bit(&mut self, from_client: bool, bit: bool, at: Moment) -> Option<TimeDelta> {
        let sample = self.spin.on_packet(from_client, bit, at, self.legs.base_rtt())?;
        self.legs.fresh_rtt(at.time).is_none().then_some(sample)
    }

    /// Takes an ACK by `from` of the other side's packets, which it held back for `delay`.
    fn on_ack(
        &mut self,
        from: Side,
        ack: &Ack,
        delay: TimeDelta,
        space: Space,
        at: Moment,
        outputs: &mut Outputs,
    ) -> Verdict {
        let (receiver, sender) = self.senders.split(from);
        let earlier_acks = EarlierAcks::take_from(receiver);
        let acked = sender.on_ack(ack, space, at, self.legs.latest_rtt(), earlier_acks, outputs.revisions);
        // A path nearly always carries the same sizes both ways.
        receiver.max_acked_len = receiver.max_acked_len.max(sender.max_acked_len);
        let round_trip =
            acked.largest_sent.and_then(|sent| self.legs.on_ack(from, at.time - sent, delay, at.time));
        if let Some(sample) = round_trip {
            outputs.figures.rtt.record(sample, at.frame);
        }
        sender.settle_old(space, self.legs.latest_rtt().unwrap_or_default(), at.time);

        let newly_missing = acked.newly_missing.try_into().unwrap_or(u32::MAX);
        let mut verdict = Verdict { round_trip, newly_missing, ..Verdict::default() };
        if space == Space::Application
            && let Some(meter) = &mut self.transfers[!from]
        {
            verdict.acked_position = Some(sender.acked_position);
            verdict.window_edge = sender.offsets.window_edge();
            if let Some(edge) = verdict.window_edge {
                meter.on_window((edge - sender.acked_position).max(0) as u64);
            }
            if acked.has_new_data {
                meter.on_ack(
                    newly_missing > 0,
                    QuicTransfer { from: !from, sender, legs: &self.legs },
                    at.time,
                );
            }
        }
        verdict
    }

    /// Whether more packets, holes or streams were open than are tracked.
    pub(super) fn has_overflowed(&self) -> bool {
        self.senders.0.iter().any(Sender::has_overflowed)
    }

    /// Adds the connection to the figures of its flow. `was_closed` says that one side ended it with nothing left to do.
    pub(super) fn finish(mut self, was_closed: bool, figures: &mut TransportFigures) {
        for from in Side::BOTH {
            if let Some(time) = self.senders[!from].last_complete_word()
                && let Some(leg) = self.legs.min(!from).filter(|_| !self.legs.is_beside(!from))
            {
                self.senders[from].on_last_word(time, leg);
            }
            self.senders[from].settle_all();
        }
        let is_after_work = was_closed || self.turns.is_done(|from| self.is_all_acked(from));
        let totals = figures.senders.get_or_insert_default();
        for from in Side::BOTH {
            let sender = &self.senders[from];
            let reverse = &self.senders[!from];
            sender.finish(reverse, self.legs.is_beside(!from), is_after_work, &mut totals[from]);
            if let Some(meter) = self.transfers[from].take() {
                meter.finish(QuicTransfer { from, sender, legs: &self.legs }, &mut totals[from]);
            }
            figures.legs[from] = figures.legs[from].into_iter().chain(self.legs.min(from)).min();
        }
    }

    /// Whether the latest data of `from` has been acknowledged.
    pub(super) fn is_all_acked(&self, from: Side) -> bool {
        self.senders[from].acked_position == self.senders[from].offsets.position()
    }
}
