//! How the loss tracker handles data segments: those that open holes, and those that fill or repeat earlier bytes.

use std::cmp::Ordering;

use super::cause::{MIN_RTO, RetransmissionCause};
use super::holes::{FilledRange, Hole};
use super::inferred_drops::IdSkip;
use super::reordering::{self, SendTime};
use super::replaced::Replaced;
use super::retransmission::{Retransmission, Tally};
use super::{LossTracker, SenderContext};
use crate::base::units::{Moment, TimeDelta};
use crate::tcp::flags::{AnalysisFlags, Revision};
use crate::tcp::segment::Segment;

/// A hole between two equal small writes is taken for a run of such writes, if it would hold no more than this many.
const MAX_SMALL_WRITES_IN_HOLE: i64 = 16;
/// Ids that have risen this often, and then skip exactly the segments of a hole, come from a per-connection counter.
const MIN_STEPS_TO_TRUST_IDS: u32 = 8;

/// What a segment that starts below `snd_max` turned out to be.
pub(in crate::tcp) struct OldSegment {
    pub flags: AnalysisFlags,
    /// How many of its bytes the capture had not seen.
    pub new_bytes: u64,
}

impl LossTracker {
    /// Returns the flags of data that is next in order. It looks new, but may be the retransmission of a lost tail.
    #[inline]
    pub(crate) fn on_data_in_order(&mut self) -> AnalysisFlags {
        if !self.inferred_drops.take_lost_tail_segment() {
            return AnalysisFlags::empty();
        }
        self.stats.retransmissions += 1;
        self.stats.timeouts += 1;
        AnalysisFlags::RETRANSMISSION | AnalysisFlags::TIMEOUT
    }

    /// Returns the flags of a segment at or beyond `snd_max` that follows a gap, skipped IP ids, or its own ACK.
    pub(crate) fn on_segment_ahead(
        &mut self,
        segment: &Segment,
        context: &mut SenderContext,
    ) -> AnalysisFlags {
        let had_open_holes = self.has_open_holes(context.scoreboard);
        self.note_missed_data(context);
        let follows_gap = segment.start > context.scoreboard.snd_max();
        let mut flags = AnalysisFlags::empty();
        let mut segments_in_gap = 0;
        if follows_gap {
            segments_in_gap = self.open_hole(segment, had_open_holes, context);
            flags |= AnalysisFlags::AFTER_GAP;
        }
        let skip =
            self.inferred_drops.on_skipped_ids(segment, segments_in_gap, had_open_holes, context.ip_ids);
        if segment.data_len == 0 {
            return flags;
        }
        let snd_una = context.scoreboard.unacked_from();
        if snd_una > segment.start
            && let Some(ack) = self.ack_of_unseen_data
        {
            // The two ports of a tap can store an ACK ahead of its data, but not by as long as a timeout.
            if segment.at.time - ack.time > MIN_RTO {
                flags |= self.on_retransmission(segment, Replaced::unseen_and_acked(ack.time), context);
            } else if !follows_gap && segment.end >= snd_una {
                context.revisions.push(Revision::clear(ack.frame, AnalysisFlags::ACKS_UNSEEN));
            }
        } else if skip == IdSkip::LostTail {
            flags |= self.on_lost_tail(segment, context);
        }
        flags
    }

    fn note_missed_data(&mut self, context: &SenderContext) {
        self.inferred_drops.is_capture_incomplete =
            self.holes.has_missed_data(context.scoreboard.unacked_from());
    }

    /// Records the hole between `snd_max` and `segment`, and returns how many segments it probably held.
    fn open_hole(&mut self, segment: &Segment, had_open_holes: bool, context: &mut SenderContext) -> u32 {
        let start = context.scoreboard.snd_max();
        let gap = segment.start - start;
        let segment_len = likely_segment_len(gap, segment, context);
        let segments = u32::try_from(gap).unwrap_or(u32::MAX).div_ceil(segment_len);
        let ids_match_gap = u32::try_from(segment.skipped_ids) == Ok(segments);
        if ids_match_gap && context.ip_ids.small_steps() >= MIN_STEPS_TO_TRUST_IDS {
            context.ip_ids.mark_per_connection();
        }
        let hole = Hole {
            original_start: start,
            end: segment.start,
            segment_len,
            revealed_by: segment.stamp(),
            last_due: segment.at.time,
            is_first_of_episode: !had_open_holes,
        };
        self.black_hole.on_hole(segment, start, context);
        self.holes.insert(hole, context.scoreboard.unacked_from());
        self.last_out_of_sequence = Some(segment.at.time);
        context.scoreboard.skip_to(segment.start);
        segments
    }

    /// Handles the first retransmission after the end of a flight was dropped before the capture point.
    fn on_lost_tail(&mut self, segment: &Segment, context: &mut SenderContext) -> AnalysisFlags {
        // The original was never seen, so the wait is taken to be one timeout, or the sender's pause if that is
        // shorter.
        let rto = segment.path.rtt().unwrap_or_default() + MIN_RTO;
        let waited = segment.since_previous.map_or(rto, |pause| pause.min(rto));
        self.stats.recovery_time += waited;
        self.on_retransmission(segment, Replaced::unseen(segment.at.time - waited), context)
    }

    /// Classifies a segment that starts below `snd_max`: as a duplicate, as out of order, or as a retransmission.
    pub(crate) fn on_segment_behind(&mut self, segment: &Segment, context: &mut SenderContext) -> OldSegment {
        let had_open_holes = self.has_open_holes(context.scoreboard);
        self.note_missed_data(context);
        // A segment below `snd_max` reveals no hole that could explain the ids that it skipped.
        let segments_in_gap = 0;
        self.inferred_drops.on_skipped_ids(segment, segments_in_gap, had_open_holes, context.ip_ids);
        self.last_out_of_sequence = Some(segment.at.time);
        if reordering::is_network_duplicate(segment, context) {
            self.stats.duplicated.add((segment.data_len > 0).into(), [segment.at.frame]);
            self.stats.duplicated_bytes += u64::from(segment.data_len);
            self.last_duplicated = Some(segment.start);
            return OldSegment { flags: AnalysisFlags::DUPLICATED, new_bytes: 0 };
        }
        self.ambiguous_below = self.ambiguous_below.max(segment.end);
        let filled = self.holes.fill(segment.start..segment.end);
        if let Some(part) = filled.first() {
            self.black_hole.on_hole_filled(segment, &part.hole, context);
        }
        OldSegment {
            new_bytes: self.count_new_bytes(segment, &filled, context),
            flags: self.classify_old_segment(segment, &filled, context),
        }
    }

    /// Counts the bytes of `segment` that filled holes, or that lie below everything seen so far.
    fn count_new_bytes(&mut self, segment: &Segment, filled: &[FilledRange], context: &SenderContext) -> u64 {
        let in_holes: i64 = filled.iter().map(|part| part.range.end - part.range.start).sum();
        let lowest_seen = self.lowest_seen.or(context.scoreboard.first_seen()).unwrap_or(0);
        let below_lowest = (lowest_seen.min(segment.end) - segment.start).max(0);
        self.lowest_seen = Some(lowest_seen.min(segment.start));
        (in_holes + below_lowest).min(segment.data_len.into()) as u64
    }

    /// Decides whether a segment below `snd_max`, which filled the holes in `filled`, is out of order or retransmitted.
    fn classify_old_segment(
        &mut self,
        segment: &Segment,
        filled: &[FilledRange],
        context: &mut SenderContext,
    ) -> AnalysisFlags {
        // Bytes that were seen before have no successor to be compared with, and are taken to be retransmitted.
        let mut send_time = SendTime::After;
        if let Some(successor) = reordering::successor(segment, filled, context) {
            if reordering::is_retry_of_missed_frame(segment, successor, context) {
                context.revisions.push(Revision::clear(successor.at.frame, AnalysisFlags::AFTER_GAP));
                return AnalysisFlags::empty();
            }
            send_time = reordering::compare_send_times(segment, successor, context);
            if send_time == SendTime::Before {
                return self.on_overtaken_segment(segment, successor.at, context);
            }
        }
        if filled.is_empty() && self.match_late_original(segment, context) {
            return AnalysisFlags::OUT_OF_ORDER;
        }
        if segment.data_len == 0 {
            // A repeated FIN is flagged, but only data is counted.
            return AnalysisFlags::RETRANSMISSION;
        }
        match filled.first() {
            Some(part) => self.inferred_drops.on_hole_repaired(segment, &part.hole, &mut self.holes, context),
            None => self.undo_guessed_retransmission(segment, context),
        }
        if segment.skipped_ids < 0 {
            self.inferred_drops.on_overtaken_retransmission();
        }
        let mut replaced = Replaced::find(segment, filled, &mut self.log, self.cause.last_ack(), context);
        replaced.is_guess = send_time != SendTime::After;
        if send_time == SendTime::Unknown {
            replaced.mark_undecided();
        }
        self.on_retransmission(segment, replaced, context)
    }

    /// Returns the flags of a first transmission that passed after the later segment at `successor`.
    fn on_overtaken_segment(
        &mut self,
        segment: &Segment,
        successor: Moment,
        context: &mut SenderContext,
    ) -> AnalysisFlags {
        // If it has an earlier time or has been acknowledged already, only the capture stored it late.
        if segment.at.time < successor.time || context.scoreboard.snd_una() >= Some(segment.end) {
            context.revisions.push(Revision::clear(successor.frame, AnalysisFlags::AFTER_GAP));
            return AnalysisFlags::empty();
        }
        self.stats.out_of_order.add((segment.data_len > 0).into(), [segment.at.frame]);
        AnalysisFlags::OUT_OF_ORDER
    }

    /// Checks whether `segment` is an original that was overtaken by its own retransmission. If so, undoes the loss
    /// that was counted for it and returns true.
    fn match_late_original(&mut self, segment: &Segment, context: &mut SenderContext) -> bool {
        let overtook_segment = |retransmission: &&mut Retransmission| {
            retransmission.replaces_unseen_copy()
                && context.ip_ids.compare(segment.order, retransmission.order) == Some(Ordering::Less)
        };
        let Some(retransmission) = self.log.overlapping(segment.data()).find(overtook_segment) else {
            return false;
        };
        retransmission.mark_arrived(segment.data(), &mut Tally::new(&mut self.stats, context.revisions));
        self.stats.out_of_order.add(1, [segment.at.frame]);
        true
    }

    /// Reclassifies a recent copy of `segment`'s data that only its lateness had made a retransmission.
    ///
    /// A sender does not retransmit the same data twice so quickly, so that copy was the overtaken original.
    fn undo_guessed_retransmission(&mut self, segment: &Segment, context: &mut SenderContext) {
        let is_recent_guess =
            |earlier: &&mut Retransmission| earlier.is_guess && segment.at.time - earlier.at.time < MIN_RTO;
        if let Some(guess) = self.log.overlapping(segment.data()).find(is_recent_guess) {
            guess.reclassify_as_out_of_order(&mut Tally::new(&mut self.stats, context.revisions));
        }
    }

    /// Logs and counts `segment` as a retransmission of `replaced`, and returns its flags.
    fn on_retransmission(
        &mut self,
        segment: &Segment,
        replaced: Replaced,
        context: &mut SenderContext,
    ) -> AnalysisFlags {
        let Replaced { copies, lowest_frame, lowest_passed_at, is_spurious, is_guess } = replaced;
        let scoreboard = &*context.scoreboard;
        let was_reported_missing = scoreboard.snd_fack() > segment.start && !is_spurious;
        let cause = self.cause.on_retransmission(segment, lowest_passed_at, was_reported_missing, scoreboard);
        let retransmission = Retransmission {
            range: segment.data(),
            at: segment.at,
            order: segment.order,
            mss: context.mss,
            copies,
            was_requested: was_reported_missing && scoreboard.snd_una() == Some(segment.start),
            snd_max: scoreboard.snd_max(),
            is_spurious,
            is_sacked: false,
            is_guess,
            is_in_opening: segment.is_in_opening,
            cause,
            bytes_without_dsack: segment.data_len.into(),
            recovery_time: TimeDelta::ZERO,
        };
        self.ambiguous_below = self.ambiguous_below.max(segment.end);
        let waited_before = self.stats.recovery_time;
        self.log.insert(
            retransmission,
            lowest_passed_at,
            &mut Tally::new(&mut self.stats, context.revisions),
        );
        if cause == RetransmissionCause::Timeout {
            self.stats.unanswered_timeouts += 1;
            self.stats.unanswered_time += self.stats.recovery_time - waited_before;
            if !is_spurious {
                self.black_hole.on_timeout(segment, lowest_frame, lowest_passed_at, scoreboard, context.mss);
            }
        }
        let mut flags = AnalysisFlags::RETRANSMISSION | cause.flag();
        flags.set(AnalysisFlags::SPURIOUS, is_spurious);
        flags
    }
}

/// Guesses the length of each segment in the hole of `gap` bytes before `segment`.
///
/// They are taken to be full, unless the segments on both sides of the hole are equally small. Small writes of unequal
/// sizes fool this, and too few losses are then counted.
fn likely_segment_len(gap: i64, segment: &Segment, context: &SenderContext) -> u32 {
    let write_len = context.last_new_len;
    let is_run_of_small_writes = (1..context.mss).contains(&write_len)
        && segment.data_len == write_len
        && gap % i64::from(write_len) == 0
        && gap / i64::from(write_len) <= MAX_SMALL_WRITES_IN_HOLE;
    if !is_run_of_small_writes {
        return context.mss;
    }
    // Even with a shared counter, no more packets are missing than ids were skipped.
    if segment.skipped_ids > 0 && context.ip_ids.are_rising() {
        let min_len = (gap as u32).div_ceil(segment.skipped_ids.unsigned_abs());
        return write_len.max(min_len).min(context.mss);
    }
    write_len
}
