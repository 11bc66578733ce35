//! What an acknowledgment says about the data in the other direction.

use std::ops::Range;

use super::marks::{Marks, Revision};
use super::path::Path;
use super::sender::Sender;
use crate::decode::tcp::Tcp;
use crate::flow::Side;
use crate::units::{FrameNo, Moment, Span};

/// No window is this large (RFC 7323 section 2.3), so an ACK this far ahead is of some other connection.
const MAX_WINDOW: i64 = 1 << 30;
/// Delayed-ACK timers run from Linux's 40 ms to the 500 ms that RFC 9293 allows.
const ACK_DELAYS: std::ops::RangeInclusive<Span> = Span::millis(35)..=Span::millis(520);

pub(super) struct Ack<'a> {
    pub from: Side,
    pub offset: i64,
    pub tcp: &'a Tcp<'a>,
    pub at: Moment,
    pub is_duplicate: bool,
    pub uses_sack: bool,
    pub path: &'a Path,
}

/// The time from a first send to the ACK that answered it.
#[derive(Clone, Copy, Debug)]
pub struct Timed {
    pub frame: FrameNo,
    pub after: Span,
    /// The cumulative ACK is exactly the segment's end.
    pub is_exact: bool,
}

impl Sender {
    #[inline]
    pub(super) fn acknowledge(
        &mut self,
        ack: &Ack,
        marks: &mut Marks,
        revisions: &mut Vec<Revision>,
    ) -> Option<Timed> {
        if ack.offset - self.next.max(self.acked.unwrap_or(0)) > MAX_WINDOW {
            return None;
        }
        if self.acked.is_none() {
            self.first_ack = ack.offset;
        }
        if let Some(repair) = &mut self.repair {
            repair.trouble.unanswered = (0, Span::ZERO);
        }
        let mut timed = None;
        if Some(ack.offset) > self.acked {
            timed = self.advance_to(ack, marks, revisions);
        } else if ack.is_duplicate {
            (self.duplicate_acks, self.held_below) = (self.duplicate_acks.saturating_add(1), self.next);
            if !ack.uses_sack {
                let unit = i64::from(self.sizes.unit());
                self.delivered =
                    (self.delivered.max(ack.offset + unit) + unit).min(self.next.max(ack.offset));
            }
        }
        if ack.tcp.options.has_sack() {
            timed = self.take_sacks(ack, revisions).or(timed);
        }
        timed.filter(|timed| timed.after >= Span::ZERO)
    }

    #[inline]
    fn advance_to(&mut self, ack: &Ack, marks: &mut Marks, revisions: &mut Vec<Revision>) -> Option<Timed> {
        let before = self.acked.unwrap_or(self.floor.unwrap_or(0).min(ack.offset - 1));
        if ack.offset > self.next && self.floor.is_some() {
            let took_probe = ack.offset == self.next + 1 && std::mem::take(&mut self.repair().probe_byte);
            if took_probe {
                (self.next, self.unique_bytes) = (ack.offset, self.unique_bytes + 1);
            } else {
                self.repair().early_ack = Some(ack.at);
                *marks |= Marks::ACKS_UNSEEN;
            }
        }
        self.acked_lone_byte =
            self.acked == Some(ack.offset - 1) && self.flight.is_empty() && ack.offset > self.next;
        if before < self.fin.unwrap_or(i64::MAX) && ack.offset > 1 && !self.acked_lone_byte {
            self.last_progress = Some(ack.at);
        }
        let overtaken = self.flight.front().filter(|sent| sent.start == before && sent.end() <= ack.offset);
        if let Some(&sent) = overtaken
            .filter(|sent| ack.uses_sack && self.delivered > sent.end() && !sent.resent && !sent.sacked)
        {
            self.repair().trouble.reordered_beyond.add(1, [sent.at.frame, ack.at.frame]);
        }
        // Karn's rule, and its kin: an ACK that had to wait for a hole to be filled times nothing.
        let mut is_ambiguous = self.duplicate_acks > 0;
        (self.acked, self.delivered, self.duplicate_acks) =
            (Some(ack.offset), self.delivered.max(ack.offset), 0);
        if self.repair.as_ref().is_some_and(|repair| before < repair.high) {
            is_ambiguous = true;
            self.judge_resends(before, ack, revisions);
        }

        let mut newest = None;
        while let Some(sent) = self.flight.pop_front_if(|sent| sent.end() <= ack.offset) {
            self.largest_acked = self.largest_acked.max(if sent.resent { 0 } else { sent.len });
            newest = Some(sent);
        }
        // Part of an offloaded frame is a whole segment on the wire.
        let partly = self.flight.front().filter(|sent| sent.start < ack.offset).copied();
        let sent = partly
            .or(newest)
            .filter(|sent| !is_ambiguous && !sent.resent && !sent.sacked && sent.end() >= ack.offset)?;
        let after = ack.at.time - sent.at.time;
        if after >= *ACK_DELAYS.start()
            && ack.tcp.payload_len == 0
            && ack.offset == self.next
            && sent.len < self.sizes.mss().unwrap_or(1400)
        {
            let delay = ack.path.leg(ack.from).map(|leg| after - leg);
            if delay.is_some_and(|delay| ACK_DELAYS.contains(&delay))
                && ack.offset - before < 2 * i64::from(self.sizes.unit())
            {
                self.repair().delayed_ack = Some((sent.at, ack.at));
            }
        }
        Some(Timed { frame: sent.at.frame, after, is_exact: partly.is_none() })
    }

    /// Excuses the resends that this ACK covers, if it must have been caused by an earlier copy.
    fn judge_resends(&mut self, before: i64, ack: &Ack, revisions: &mut Vec<Revision>) {
        let (ahead, behind) = (ack.path.leg(ack.from), ack.path.leg(!ack.from));
        let is_at_receiver = ahead.zip(behind).is_some_and(|(ahead, behind)| ahead * 10 < behind);
        let quickest_answer = ahead.filter(|_| !is_at_receiver).map(|ahead| ahead * 3 / 4);
        let unit = self.sizes.unit();
        // With nothing held beyond a hole, ACKs are delayed as usual and cover two segments, or one more if lost.
        let is_jump = before < self.held_below || ack.offset - before > 4 * i64::from(unit);
        let repair = self.repair();
        if !ack.uses_sack && is_jump {
            // A receiver acknowledges each segment that fills a hole at once, so it already had all but the first.
            repair.resends.jumped_over(
                before + i64::from(unit)..ack.offset,
                unit,
                &mut repair.trouble,
                revisions,
            );
        }
        for (start, resend) in
            repair.resends.starting_in(before..ack.offset).filter(|(_, resend)| resend.end <= ack.offset)
        {
            let too_soon = quickest_answer.is_some_and(|quickest| ack.at.time - resend.at.time < quickest);
            // The echo is of the segment that moved the left edge (RFC 3522).
            let stamps = ack.tcp.options.stamps.zip(resend.postmark.stamps).filter(|_| start == before);
            let echoes_earlier =
                stamps.is_some_and(|(ack, resend)| (ack.echo.wrapping_sub(resend.value) as i32) < 0);
            // With no D-SACK to wait for, data seen twice beside a receiver that never asked for it had arrived.
            let seen_arriving = is_at_receiver && !ack.uses_sack && !resend.was_requested;
            if too_soon || (resend.replaces.is_some() && (echoes_earlier || seen_arriving)) {
                resend.excuse(u32::MAX, &mut repair.trouble, revisions);
            }
        }
    }

    /// The data that a D-SACK reports.
    fn duplicate_range(&self, ack: &Ack) -> Option<Range<i64>> {
        let (left, right) = ack.tcp.options.sack_blocks().next()?;
        // A middlebox that shifts sequence numbers may forget the SACKs. With nothing outstanding, a block can
        // still only be about the latest data.
        if (self.offset(right) - ack.offset).abs() > MAX_WINDOW / 64 && self.is_all_acked() {
            return Some(ack.offset - right.since(left)..ack.offset);
        }
        ack.tcp.duplicate_sack().map(|(left, right)| self.offset(left)..self.offset(right))
    }

    fn take_sacks(&mut self, ack: &Ack, revisions: &mut Vec<Revision>) -> Option<Timed> {
        if let Some(range) = self.duplicate_range(ack) {
            let (mss, floor) = (self.sizes.unit(), self.floor.unwrap_or(i64::MAX));
            let repair = self.repair();
            repair.trouble.saw_duplicate_sack = true;
            let is_explained = repair.last_duplicate.take_if(|start| *start == range.start).is_some()
                || repair.resends.reported_twice(range.clone(), mss, &mut repair.trouble, revisions);
            // One byte is a keep-alive or a FIN.
            if !is_explained && range.end - range.start > 1 && range.start >= floor {
                repair.trouble.duplicated_beyond.add(1, [ack.at.frame]);
            }
        }
        let mut timed = None;
        for (index, (left, right)) in ack.tcp.options.sack_blocks().enumerate() {
            let (left, right) = (self.offset(left), self.offset(right));
            if right > self.next {
                continue;
            }
            let is_newest = index == 0 && right > self.delivered;
            self.delivered = self.delivered.max(right);
            let below = self.flight_index(right);
            for sent in
                self.flight.range_mut(..below).rev().take_while(|sent| !sent.sacked && sent.start >= left)
            {
                sent.sacked = true;
                if is_newest && sent.end() == right && !sent.resent {
                    timed = Some(Timed {
                        frame: sent.at.frame,
                        after: ack.at.time - sent.at.time,
                        is_exact: false,
                    });
                }
            }
        }
        timed
    }

    /// Follows the window that the receiver offers this direction.
    #[inline]
    pub(super) fn note_window(&mut self, edge: Option<i64>, is_zero: bool, at: Moment) {
        self.window_edge = edge;
        if is_zero == self.is_window_closed() {
            return;
        }
        let repair = self.repair();
        match repair.window_closed.take() {
            Some(closed) => {
                repair.trouble.zero_window_time += (at.time - closed.time).at_least_zero();
                repair.trouble.zero_windows.add(0, [at.frame]);
            }
            None => {
                repair.window_closed = Some(at);
                repair.trouble.zero_windows.add(1, [at.frame]);
            }
        }
    }
}
