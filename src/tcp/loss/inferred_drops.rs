//! Counts the drops before the capture point that left no hole of their own: lost retransmissions, and the lost tail
//! of a flight.
//!
//! There are two methods. Skipped IP ids count the drops exactly, but offload, a shared counter and a capture filter
//! also skip ids. So skips count only if the sender numbers this connection's packets one by one, and a hole or a
//! timeout shows that it was recovering from a loss. Without such ids, the order and timing in which holes are repaired
//! reveal most lost retransmissions.

use serde::{Deserialize, Serialize};

use super::cause::MIN_RTO;
use super::holes::{Hole, Holes};
use super::{DUP_THRESH, SenderContext};
use crate::base::units::TimeDelta;
use crate::flow::EventCount;
use crate::tcp::fraction::Fraction;
use crate::tcp::segment::Segment;
use crate::tcp::send_order::IpIds;

/// A lost tail is believable up to about an initial window (RFC 6928), or else half of the packets sent so far.
const MAX_LOST_TAIL_SEGMENTS: u32 = 12;
/// A sender waits two round trips before it sends a tail loss probe (RFC 8985 section 7.2).
const PROBE_ROUND_TRIPS: i64 = 2;
/// A sender's wait for reordering to end is rounded up to its timer's tick, which can be this long.
const TIMER_SLACK: TimeDelta = TimeDelta::millis(10);
/// A second retransmission comes one RTT after the first. Jitter may shorten that to this much of the RTT.
const EARLIEST_SECOND_TRY_OF_RTT: Fraction = Fraction(7, 8);
/// A hole that is filled within this much of an RTT after it was due cannot have been retransmitted again.
const OVERTAKEN_WINDOW_OF_RTT: Fraction = Fraction(1, 2);
/// [`DUP_THRESH`] segments beyond a hole trigger a fast retransmission. After twice as many, the sender has surely made
/// it.
const SEGMENTS_TO_TRIGGER_RETRANSMISSION: i64 = 2 * DUP_THRESH as i64;

/// What the IP ids skipped before a segment say about that segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IdSkip {
    /// They do not change what the segment is.
    Unremarkable,
    /// The tail of a flight was lost, and this segment starts its retransmission.
    LostTail,
}

/// The drops of one direction that left no hole, counted by both methods.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct InferredDrops {
    by_ip_ids: EventCount,
    by_repair_order: EventCount,
    /// The segments of a lost tail whose retransmissions are still to come.
    lost_tail_left: u32,
    /// The capture has missed some of the sender's data. A packet that it misses skips an id, as a dropped one does.
    pub is_capture_incomplete: bool,
    /// The ids that were skipped in recovery while the capture was incomplete.
    dropped_or_missed: u32,
}

impl InferredDrops {
    /// The count by IP ids if those can be trusted, and otherwise the count by the order of repairs.
    pub(crate) fn best_count(&self, ip_ids: &IpIds) -> &EventCount {
        if ip_ids.are_per_connection() { &self.by_ip_ids } else { &self.by_repair_order }
    }

    /// The drops that the IP ids suggest, and that may as well be packets that the capture missed.
    pub(crate) fn possible_count(&self, ip_ids: &IpIds) -> u64 {
        if ip_ids.are_per_connection() { self.dropped_or_missed.into() } else { 0 }
    }

    /// Uses up one segment of a lost tail. Returns false if none is left.
    #[inline]
    pub(crate) fn take_lost_tail_segment(&mut self) -> bool {
        if self.lost_tail_left == 0 {
            return false;
        }
        self.lost_tail_left -= 1;
        true
    }

    /// Takes back one drop: a retransmission was only overtaken, and the id that looked skipped was its own.
    pub(crate) fn on_overtaken_retransmission(&mut self) {
        self.by_ip_ids.retract(1, &[]);
    }

    /// Counts the ids that `segment` skipped as drops, if the sender was recovering from a loss.
    ///
    /// `segments_in_gap` of them belong to the hole that `segment` reveals, and are counted with that hole.
    pub(crate) fn on_skipped_ids(
        &mut self,
        segment: &Segment,
        segments_in_gap: u32,
        had_open_holes: bool,
        ip_ids: &mut IpIds,
    ) -> IdSkip {
        let Ok(skipped) = u32::try_from(segment.skipped_ids) else { return IdSkip::Unremarkable };
        if skipped < segments_in_gap {
            // A retransmission came between the drops and this segment, so their ids were wrongly counted at that one.
            self.by_ip_ids.retract((segments_in_gap - skipped).into(), &[]);
        }
        let unexplained = skipped.saturating_sub(segments_in_gap);
        if unexplained == 0 || segment.data_len == 0 {
            return IdSkip::Unremarkable;
        }
        let is_lost_tail = !had_open_holes && could_follow_lost_tail(segment, unexplained, ip_ids);
        let shows_loss = had_open_holes || segments_in_gap > 0 || is_lost_tail;
        if !shows_loss {
            if segment.skipped_ids_are_data || unexplained > MAX_LOST_TAIL_SEGMENTS {
                ip_ids.on_unexplained_skip();
            }
            return IdSkip::Unremarkable;
        }
        // A lost tail turns data that looks new into retransmissions, so it needs ids that are trusted already.
        if !segment.skipped_ids_are_data || (is_lost_tail && !ip_ids.are_per_connection()) {
            return IdSkip::Unremarkable;
        }
        if self.is_capture_incomplete {
            self.dropped_or_missed = self.dropped_or_missed.saturating_add(unexplained);
            return IdSkip::Unremarkable;
        }
        self.by_ip_ids.add(unexplained.into(), [segment.at.frame]);
        if !is_lost_tail {
            return IdSkip::Unremarkable;
        }
        if segments_in_gap == 0 {
            // This segment is the first of the tail's retransmissions.
            self.lost_tail_left = unexplained - 1;
        }
        IdSkip::LostTail
    }

    /// Counts the lost retransmissions that show when the retransmission `segment` fills part of `hole`.
    ///
    /// A sender retransmits holes in order, so a lower hole that is still open has had its retransmission dropped. A
    /// retransmission that was only overtaken fools this until it arrives.
    pub(crate) fn on_hole_repaired(
        &mut self,
        segment: &Segment,
        hole: &Hole,
        holes: &mut Holes,
        context: &SenderContext,
    ) {
        let now = segment.at.time;
        let rtt = repair_rtt(segment);
        // Only `Holes::renew_overdue` moves `last_due`, and each hole that it renews is counted as a drop.
        let was_counted_as_dropped = hole.last_due != hole.revealed_by.at.time;
        let is_soon = rtt.is_some_and(|rtt| now - hole.last_due < OVERTAKEN_WINDOW_OF_RTT.of(rtt));
        if was_counted_as_dropped && is_soon {
            self.by_repair_order.retract(1, &[]);
            return;
        }
        let below_segment = context.scoreboard.unacked_from()..segment.start;
        let mut dropped = holes.renew_overdue(below_segment, hole.last_due, now, context.mss);
        if rtt.is_some_and(|rtt| is_second_try(segment, hole, rtt, context)) {
            dropped += 1;
        }
        if dropped > 0 {
            self.by_repair_order.add(dropped, [segment.at.frame]);
        }
    }
}

/// Whether `segment` comes after a timer's pause, with a believable number of packets dropped in between.
fn could_follow_lost_tail(segment: &Segment, dropped: u32, ip_ids: &IpIds) -> bool {
    let Some(pause) = segment.since_previous else { return false };
    let Some(rtt) = segment.path.base_rtt() else { return false };
    pause > rtt * PROBE_ROUND_TRIPS
        && dropped <= MAX_LOST_TAIL_SEGMENTS.max(ip_ids.small_steps() / 2)
        && !segment.path.is_on_same_link(segment.from)
}

/// The time from a hole's being seen until its retransmission passes, if the sender reacts at once.
fn repair_rtt(segment: &Segment) -> Option<TimeDelta> {
    let receiver_leg = segment.path.min_ack_leg(!segment.from)?;
    let sender_leg = segment.path.current_ack_leg(segment.from, segment.at.time)?;
    Some(receiver_leg + sender_leg)
}

/// Whether `segment` repairs `hole` so late that an earlier retransmission must have been dropped.
///
/// A sender retransmits the first hole as soon as it hears of it, so a repair that takes nearly two round trips is the
/// second. A queue that grew in the meantime fools this.
fn is_second_try(segment: &Segment, hole: &Hole, rtt: TimeDelta, context: &SenderContext) -> bool {
    let scoreboard = &*context.scoreboard;
    let waited = segment.at.time - hole.last_due;
    let is_first_hole = hole.is_first_of_episode && scoreboard.snd_una() == Some(segment.start);
    let bytes_beyond_hole = scoreboard.snd_max() - hole.end;
    let was_reported = bytes_beyond_hole >= SEGMENTS_TO_TRIGGER_RETRANSMISSION * i64::from(context.mss);
    // Simpler stacks wait for their timer without trying a fast retransmission.
    let would_have_tried = context.ip_ids.is_linux() || waited < MIN_RTO;
    // Without timestamps, the queue on the leg to the sender is unknown.
    let is_rtt_current = segment.order.timestamps.is_some();
    let is_late = waited > rtt + TIMER_SLACK.max(EARLIEST_SECOND_TRY_OF_RTT.of(rtt));
    is_first_hole && was_reported && would_have_tried && is_rtt_current && is_late
}
