//! Packets that were dropped before the capture point and left no hole of their own: resends, and the end of a
//! flight. Skipped IP ids count them exactly. Without usable ids, the order and timing of repairs betray most.

use super::data::Piece;
use super::holes::Hole;
use super::sender::Sender;
use crate::units::Span;

/// A run of lost packets at the end of a flight is believed up to about an initial window, or half of
/// all that has been sent.
const LONGEST_TAIL: i64 = 12;

/// A sender's wait for reordering to end is rounded up to its timer's tick, which can be this long.
const TIMER_SLACK: Span = Span::millis(10);

impl Sender {
    /// Skipped IP ids beyond those of a new hole were resends, or the end of a flight, dropped before the capture
    /// point. Returns whether this segment must itself be a resend. Lost bare ACKs would fool it, so it counts only
    /// while the sender had nothing to acknowledge.
    pub(super) fn account_for_ids(&mut self, piece: &Piece, gap: i64) -> bool {
        let unexplained = i64::from(piece.skipped_ids) - i64::from(self.sizes.segments_in(gap));
        if unexplained < 0
            && piece.skipped_ids >= 0
            && let Some(repair) = &mut self.repair
        {
            // A resend came between the drops and the segment that reveals their hole, and its skip was for them.
            repair
                .skipped_ids
                .retract(unexplained.unsigned_abs().min(self.sizes.segments_in(gap).into()), &[]);
        }
        if unexplained <= 0 || piece.data_len == 0 || gap % i64::from(self.sizes.unit()) != 0 {
            return false;
        }
        let acked = self.acked.unwrap_or(i64::MAX);
        let is_recovering = self.repair.as_ref().is_some_and(|repair| repair.holes.any_beyond(acked));
        let silence = piece.silence.zip(piece.path.base_rtt());
        let follows_timer = silence.is_some_and(|(silence, rtt)| silence > rtt * 2);
        // A counter that other connections share also skips after a pause.
        let steps = i64::from(self.ids.small_steps);
        let is_own_counter = self.ids.is_linux_server || self.losses() > 0 || steps > 4 * LONGEST_TAIL;
        let is_tail = follows_timer && is_own_counter && unexplained <= LONGEST_TAIL.max(steps / 2);
        if !is_recovering && !is_tail && gap == 0 {
            if piece.owes_no_ack || unexplained > LONGEST_TAIL {
                self.ids.note_stray_skip();
            }
            return false;
        }
        if piece.owes_no_ack {
            self.repair().skipped_ids.add(unexplained as u64, [piece.at.frame]);
        }
        let is_resend = piece.owes_no_ack && is_tail && !is_recovering && self.ids.count_packets();
        if is_resend && gap == 0 {
            self.repair().tail_left = unexplained as u32 - 1;
        }
        is_resend
    }

    /// `piece` is a resend that fills part of `hole`.
    pub(super) fn account_for_order(&mut self, piece: &Piece, hole: &Hole) {
        let (now, unit, is_first) = (piece.at.time, self.sizes.unit(), self.acked == Some(piece.start));
        let rtt = piece
            .path
            .leg_now(piece.from, now)
            .zip(piece.path.leg(!piece.from))
            .map(|(behind, ahead)| behind + ahead);
        let had_evidence = self.next - hole.end >= 3 * i64::from(unit);
        let Some(repair) = &mut self.repair else { return };
        let waited = now - hole.last_sent;
        if hole.last_sent != hole.revealed.time && rtt.is_some_and(|rtt| waited < rtt / 2) {
            // It had been overtaken, and not dropped.
            return repair.passed_over.retract(1, &[]);
        }
        // Holes are resent in order, so one that is passed over had its resend dropped.
        let passed =
            repair.holes.pass_over((self.acked.unwrap_or(i64::MAX), piece.start), hole.last_sent, now, unit);
        // The first hole is resent as soon as the sender hears of it. Queues are unknown without timestamps.
        let is_late = piece.postmark.stamps.is_some()
            && rtt.is_some_and(|rtt| waited > rtt + TIMER_SLACK.max(rtt * 7 / 8));
        let dropped = passed + u64::from(is_first && hole.was_first && had_evidence && is_late);
        repair.passed_over.add(dropped, (dropped > 0).then_some(piece.at.frame));
    }
}
