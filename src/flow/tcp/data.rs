//! Classifies a segment by its place in the stream: new, resent, overtaken or duplicated.

use std::cmp::Ordering;

use super::holes::Hole;
use super::marks::{Marks, Revision};
use super::order::Postmark;
use super::path::Path;
use super::resends::Resend;
use super::sender::Sender;
use crate::flow::Side;
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// The least retransmission timeout of common stacks (Linux's 200 ms), less a little for timer slack.
const MIN_RTO: Span = Span::millis(190);
/// With no round trip to go by, reordering is taken to be over in this time. Wireshark uses the same.
const BLIND_REORDER_WINDOW: Span = Span::millis(3);

/// A segment's claim on sequence space. A FIN takes the last place in it.
pub(super) struct Piece<'a> {
    pub from: Side,
    pub start: i64,
    pub end: i64,
    pub data_len: u32,
    pub at: Moment,
    pub postmark: Postmark,
    /// The same packet, bit for bit, was seen this long before.
    pub repeat_after: Option<Span>,
    /// IP ids skipped before it.
    pub skipped_ids: i32,
    /// The peer has sent nothing that this side had to acknowledge since this side's last packet.
    pub owes_no_ack: bool,
    /// Since this side's last packet.
    pub silence: Option<Span>,
    pub path: &'a Path,
}

/// The copy of some data that a resend stands in for.
struct Original {
    frame: Option<FrameNo>,
    due: Timestamp,
    segments: u32,
    arrived: bool,
}

impl Sender {
    #[inline]
    pub(super) fn place(&mut self, piece: &Piece, revisions: &mut Vec<Revision>) -> Marks {
        if self.floor.is_none() {
            if piece.start == piece.end {
                return Marks::empty();
            }
            (self.floor, self.next) = (Some(piece.start), piece.start);
            self.delivered = self.delivered.max(piece.start);
        }
        if piece.start == self.next && piece.skipped_ids == 0 && self.acked <= Some(piece.start) {
            if let Some(repair) =
                self.repair.as_mut().filter(|repair| repair.tail_left > 0 && piece.data_len > 0)
            {
                repair.tail_left -= 1;
                repair.trouble.retransmissions += 1;
                repair.trouble.timeouts += 1;
                self.advance(piece, true);
                return Marks::RETRANSMISSION | Marks::TIMEOUT;
            }
            self.advance(piece, false);
            return Marks::empty();
        }
        let marks = match piece.start.cmp(&self.next) {
            Ordering::Less if piece.start == piece.end => return Marks::empty(),
            Ordering::Less => {
                self.account_for_ids(piece, 0);
                self.revisit(piece, revisions)
            }
            _ => self.extend(piece, revisions),
        };
        if piece.skipped_ids < 0 && marks.contains(Marks::RETRANSMISSION) {
            self.repair().skipped_ids.retract(1, &[]);
        }
        marks
    }

    #[inline]
    fn advance(&mut self, piece: &Piece, resent: bool) {
        if piece.end > self.next {
            self.unique_bytes += (piece.start + i64::from(piece.data_len) - self.next).max(0) as u64;
            self.launch(self.next, piece.end, piece.at, resent);
        }
    }

    /// A segment at or beyond the highest byte seen.
    fn extend(&mut self, piece: &Piece, revisions: &mut Vec<Revision>) -> Marks {
        let (gap, acked) = (piece.start - self.next, self.acked.unwrap_or(i64::MIN));
        let is_tail_resend = self.account_for_ids(piece, gap);
        let mut marks = Marks::empty();
        if gap > 0 {
            let (start, hole) = (
                self.next,
                Hole {
                    end: piece.start,
                    revealed: piece.at,
                    revealer: piece.postmark,
                    last_sent: piece.at.time,
                    was_first: !self.repair().holes.any_beyond(acked),
                },
            );
            self.repair().holes.open(start, hole, acked);
            self.next = piece.start;
            marks |= Marks::AFTER_GAP;
        }
        let early_ack =
            self.repair.as_ref().and_then(|repair| repair.early_ack).filter(|_| acked > piece.start);
        match early_ack {
            _ if piece.data_len == 0 => {}
            Some(ack) if piece.at.time - ack.time > MIN_RTO => {
                let original = Original { frame: None, due: ack.time, segments: 0, arrived: true };
                marks |= self.count_resend(piece, original, revisions);
            }
            Some(ack) if gap == 0 && piece.end >= acked => {
                revisions.push(Revision { frame: ack.frame, mark: Marks::ACKS_UNSEEN, holds: false });
            }
            None if is_tail_resend => {
                let timer = piece.path.rtt().unwrap_or_default() + MIN_RTO;
                let due = piece.at.time - piece.silence.map_or(timer, |silence| silence.min(timer));
                marks |= self.count_resend(
                    piece,
                    Original { frame: None, due, segments: 0, arrived: false },
                    revisions,
                );
            }
            _ => {}
        }
        self.advance(piece, marks.contains(Marks::RETRANSMISSION));
        marks
    }

    /// A segment that starts below the highest byte seen.
    fn revisit(&mut self, piece: &Piece, revisions: &mut Vec<Revision>) -> Marks {
        let is_duplicate = piece.repeat_after.is_some_and(|after| self.is_network_duplicate(piece, after));
        let (ids, floor, is_acked) = (self.ids, self.floor.unwrap_or(0), self.acked >= Some(piece.end));
        let segments = self.sizes.segments_in(piece.data_len.into());
        let repair = self.repair();
        if is_duplicate {
            repair.trouble.duplicated.add((piece.data_len > 0).into(), [piece.at.frame]);
            repair.trouble.duplicated_bytes += u64::from(piece.data_len);
            repair.last_duplicate = Some(piece.start);
            return Marks::DUPLICATED;
        }
        let filled = repair.holes.fill(piece.start..piece.end);
        let earliest = repair.earliest.unwrap_or(floor);
        let from_before_capture = (earliest.min(piece.end) - piece.start).max(0) as u64;
        repair.earliest = Some(earliest.min(piece.start));
        repair.high = repair.high.max(piece.end);
        // A late first send, after the resend that it provoked.
        let overtaken_by = repair.resends.overlapping(piece.start..piece.end).find(|(_, resend)| {
            resend.replaces.is_none() && ids.order(piece.postmark, resend.postmark) == Some(Ordering::Less)
        });
        if let (None, Some((_, resend))) = (filled, overtaken_by) {
            resend.excuse(segments, &mut repair.trouble, revisions);
            repair.trouble.out_of_order.add(1, [piece.at.frame]);
            return Marks::OUT_OF_ORDER;
        }
        let new_bytes = filled.map_or(0, |(bytes, _)| bytes);
        self.unique_bytes += new_bytes.min(piece.data_len.into()) + from_before_capture;

        let marks = match filled {
            Some((_, hole)) if !self.was_sent_after(piece, &hole) => {
                // Records out of time order, or an ACK ahead of its data, are the capture's doing.
                if piece.at.time < hole.revealed.time || is_acked {
                    revisions.push(Revision {
                        frame: hole.revealed.frame,
                        mark: Marks::AFTER_GAP,
                        holds: false,
                    });
                    Marks::empty()
                } else {
                    self.repair().trouble.out_of_order.add((piece.data_len > 0).into(), [piece.at.frame]);
                    Marks::OUT_OF_ORDER
                }
            }
            _ if piece.data_len == 0 => Marks::RETRANSMISSION,
            Some((bytes, hole)) => {
                self.account_for_order(piece, &hole);
                let segments = self.sizes.segments_in(bytes as i64);
                self.count_resend(
                    piece,
                    Original { frame: None, due: hole.revealed.time, segments, arrived: is_acked },
                    revisions,
                )
            }
            None => {
                let original = self.original_of(piece);
                self.count_resend(
                    piece,
                    Original { arrived: original.arrived || is_acked, ..original },
                    revisions,
                )
            }
        };
        self.advance(piece, true);
        marks
    }

    /// Most senders give a resend a new IP id. None resends unasked before its timer, or within half a round trip.
    fn is_network_duplicate(&self, piece: &Piece, after: Span) -> bool {
        let has_ids = self.ids.are_rising() && piece.postmark.ip_id != 0;
        let is_requested = self.acked == Some(piece.start) && self.delivered > piece.end;
        let half_trip = piece.path.base_rtt().map_or(BLIND_REORDER_WINDOW, |rtt| rtt / 2);
        after < MIN_RTO
            && if is_requested { has_ids && after < half_trip } else { has_ids || after < half_trip }
    }

    /// Whether a segment that fills `hole` left the sender after the one that revealed it.
    fn was_sent_after(&self, piece: &Piece, hole: &Hole) -> bool {
        if let Some(order) = self.ids.order(piece.postmark, hole.revealer) {
            return order.is_gt();
        }
        // The sender learns of a hole, and its resend arrives, one round trip after the hole is seen.
        let delay = piece.at.time - hole.revealed.time;
        // So two that left in one tick of a clock quicker than that were both first sends.
        let shared = piece.postmark.stamps.filter(|_| hole.revealer.stamps.is_some());
        let tick = shared.and_then(|stamps| piece.path.tick(piece.from, stamps.value, hole.revealed.time));
        match piece.path.base_rtt() {
            Some(rtt) => delay >= rtt * 4 / 5 && tick.is_none_or(|tick| rtt < tick * 5 / 4),
            None => delay > BLIND_REORDER_WINDOW,
        }
    }

    /// The last copy seen of the data that `piece` repeats.
    fn original_of(&mut self, piece: &Piece) -> Original {
        let unit = i64::from(self.sizes.unit());
        let end = piece.start + i64::from(piece.data_len);
        let mut original = Original { frame: None, due: piece.at.time, segments: 0, arrived: false };
        let first = self.flight_index(piece.start);
        for sent in self.flight.range_mut(first..).take_while(|sent| sent.start < end).take(256) {
            // A resend may join or split segments, so the loss is the first sends that begin inside it.
            let starts_below =
                |offset: i64| ((offset - sent.start).clamp(0, sent.len.into()) + unit - 1) / unit;
            let is_spared = sent.sacked || (sent.overran && !sent.resent);
            let segments = if is_spared { 0 } else { (starts_below(end) - starts_below(piece.start)) as u32 };
            if original.frame.is_none() || (original.segments == 0 && segments > 0) {
                (original.frame, original.due, original.arrived) =
                    (Some(sent.at.frame), sent.at.time, sent.sacked);
            }
            original.segments += segments;
            sent.resent |= sent.end() <= end || !sent.overran;
        }
        if original.frame.is_none() {
            original.segments = self.sizes.segments_in(end - piece.start);
        }
        if let Some((_, last)) =
            self.repair().resends.overlapping(piece.start..piece.start + 1).max_by_key(|(_, r)| r.at.frame)
        {
            (original.frame, original.due) = (Some(last.at.frame), last.at.time);
        }
        original
    }

    fn kind_of_resend(&mut self, piece: &Piece, due: Timestamp, was_requested: bool) -> Marks {
        let is_first_unacked = self.acked.is_none_or(|acked| piece.start <= acked);
        // The timer restarts at each ACK of new data (RFC 6298 section 5.3).
        let waited = piece.at.time - self.last_progress.map_or(due, |progress| progress.time.max(due));
        let rto = piece.path.rtt().map_or(MIN_RTO, |rtt| MIN_RTO.max(rtt + MIN_RTO.min(rtt)));
        let (next, is_last) = (self.next, piece.end >= self.next);
        let repair = self.repair();
        match () {
            _ if is_first_unacked && waited >= rto => {
                repair.timed_out_to = next;
                Marks::TIMEOUT
            }
            _ if piece.start < repair.timed_out_to => Marks::TIMEOUT,
            _ if is_last && !was_requested => Marks::TAIL_PROBE,
            _ => Marks::FAST,
        }
    }

    fn count_resend(&mut self, piece: &Piece, original: Original, revisions: &mut Vec<Revision>) -> Marks {
        let Original { frame, due, segments, arrived } = original;
        let was_requested = self.delivered > piece.start && !arrived;
        let kind = self.kind_of_resend(piece, due, was_requested);
        if kind == Marks::TIMEOUT && !arrived {
            self.note_timeout(piece.start, piece.data_len.min(self.sizes.unit()), frame, due, piece.at);
        }
        let resend = Resend {
            end: piece.start + i64::from(piece.data_len),
            at: piece.at,
            postmark: piece.postmark,
            replaces: frame,
            lost: if arrived { 0 } else { segments },
            unreported: self.sizes.segments_in(piece.data_len.into()),
            cost: Span::ZERO,
            was_requested,
            needless: arrived,
        };
        let repair = self.repair();
        repair.high = repair.high.max(piece.end);
        let waited_before = repair.trouble.recovery;
        repair.resends.add(piece.start, resend, due, &mut repair.trouble);
        if kind == Marks::TIMEOUT {
            repair.trouble.unanswered.0 += 1;
            repair.trouble.unanswered.1 += repair.trouble.recovery - waited_before;
        }
        *match kind {
            Marks::TIMEOUT => &mut repair.trouble.timeouts,
            Marks::TAIL_PROBE => &mut repair.trouble.tail_probes,
            _ => &mut repair.trouble.fast,
        } += 1;
        if arrived {
            return Marks::RETRANSMISSION | Marks::NEEDLESS | kind;
        }
        revisions.extend(frame.filter(|_| segments > 0).map(|frame| Revision {
            frame,
            mark: Marks::LOST,
            holds: true,
        }));
        Marks::RETRANSMISSION | kind
    }

    /// Counts a stall if this segment went out the moment that a delayed ACK reached its sender.
    #[inline]
    pub(super) fn note_release(&mut self, piece: &Piece) {
        let Some(repair) = self.repair.as_mut() else { return };
        let Some((data, ack)) = repair.delayed_ack.take() else { return };
        let Some((own_leg, peer_leg)) = piece.path.leg(piece.from).zip(piece.path.leg(!piece.from)) else {
            return;
        };
        // Nagle's algorithm holds back only what is less than a full segment.
        // What comes much sooner than one leg had left before the ACK arrived.
        if (piece.at.time - ack.time - own_leg).abs() <= own_leg / 8 + Span::millis(1)
            && piece.data_len < self.sizes.mss().unwrap_or(1400)
        {
            repair.trouble.ack_stalls.add(1, [data.frame, ack.frame, piece.at.frame]);
            repair.trouble.ack_stall_time += ack.time - data.time - peer_leg;
        }
    }
}
