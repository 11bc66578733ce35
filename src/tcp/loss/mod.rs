//! Loss and its recovery in one direction.
//!
//! [`LossTracker`] tells a retransmission from a segment that was overtaken or duplicated, and counts the segments that
//! the network dropped. A retransmission alone proves no loss, since it may be spurious. So each one is logged with the
//! earlier transmissions that it replaces, and later ACKs decide whether those were lost or had arrived.
//!
//! | File | Its job |
//! | --- | --- |
//! | `data`, `acks` | Handle data segments and ACKs, with the help of the files below |
//! | `holes` | Keep the ranges that the capture has not seen |
//! | `reordering` | Tell a retransmission from an overtaken or duplicated segment |
//! | `replaced` | Find the earlier transmissions that a retransmission replaces |
//! | `cause` | Tell a fast retransmission from a timeout and a tail loss probe |
//! | `retransmission`, `log` | Keep recent retransmissions, and keep the counts in step with what is known of them |
//! | `spurious` | Decide from an ACK whether a retransmission was needed |
//! | `inferred_drops`, `tail_loss` | Count, or at least bound, the drops that left no hole |
//! | `black_hole` | Detect a path that drops only large packets |
//! | `drops` | Sum up the drops that may have a cause other than the path |
//! | `stats` | Hold the totals |

mod acks;
mod black_hole;
mod cause;
mod data;
mod drops;
mod holes;
mod inferred_drops;
mod log;
mod reordering;
mod replaced;
mod retransmission;
mod spurious;
mod stats;
mod tail_loss;

use serde::{Deserialize, Serialize};

pub(crate) use self::black_hole::BlackHole;
use self::black_hole::BlackHoleDetector;
use self::cause::CauseClassifier;
pub(super) use self::cause::MIN_RTO;
pub(crate) use self::drops::Drops;
use self::holes::Holes;
use self::inferred_drops::InferredDrops;
use self::log::RetransmissionLog;
pub use self::stats::RecoveryStats;
pub(super) use self::tail_loss::TailLossBound;
use super::flags::Revision;
use super::scoreboard::Scoreboard;
use super::send_order::{IpIds, SendStamp};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::{EventCount, SegmentCounts, TimeSpan};

/// The duplicate ACKs that make a sender retransmit at once (RFC 5681 section 3.2).
const DUP_THRESH: u32 = 3;
/// Fewer spurious retransmissions than this are unlikely to include enough dropped ones to change the count of losses.
const MANY_SPURIOUS: u64 = 25;

/// The rest of a direction's state, lent to [`LossTracker`] while it handles a data segment.
pub(super) struct SenderContext<'a> {
    pub scoreboard: &'a mut Scoreboard,
    pub ip_ids: &'a mut IpIds,
    /// The best guess at a full segment's payload; never 0.
    pub mss: u32,
    /// The payload length of the largest frame so far.
    pub largest_len: u32,
    /// The first data segment that the capture saw.
    pub first_data: Option<SendStamp>,
    /// The payload length of the last segment that advanced `snd_max`.
    pub last_new_len: u32,
    /// How long one tick of the sender's timestamp clock lasts, if that is known.
    pub timestamp_tick: Option<TimeDelta>,
    /// Receives corrections to the flags of earlier frames.
    pub revisions: &'a mut Vec<Revision>,
}

/// The holes, retransmissions and losses of one direction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct LossTracker {
    holes: Holes,
    log: RetransmissionLog,
    inferred_drops: InferredDrops,
    cause: CauseClassifier,
    black_hole: BlackHoleDetector,
    stats: RecoveryStats,
    /// The offset after the highest byte that was retransmitted or came out of order.
    ambiguous_below: i64,
    /// `snd_max` at the last duplicate ACK. The receiver may hold any data below it, beyond a hole.
    snd_max_at_duplicate_ack: i64,
    /// The lowest offset seen. It falls below the start of the capture's view when older data is retransmitted.
    lowest_seen: Option<i64>,
    /// The offset of the last segment that the network duplicated, which a D-SACK will report.
    last_duplicated: Option<i64>,
    /// The last ACK of data that had not been seen.
    ack_of_unseen_data: Option<Moment>,
    last_out_of_sequence: Option<Timestamp>,
}

impl LossTracker {
    /// The offset below which an ACK may answer either of two transmissions, and so cannot be timed.
    pub(crate) fn ambiguous_below(&self) -> i64 {
        self.ambiguous_below
    }

    /// When data was last seen that the receiver must answer with a duplicate ACK or a SACK.
    pub(crate) fn last_out_of_sequence(&self) -> Option<Timestamp> {
        self.last_out_of_sequence
    }

    /// The segments that were or may have been lost so far. Holes that are still open are not counted.
    pub(crate) fn lost_at_most(&self, ip_ids: &IpIds) -> u64 {
        self.stats.lost_at_most() + self.inferred_drops.best_count(ip_ids).count
    }

    /// The segments that are shown to be lost so far. Holes that are still open are not counted.
    pub(crate) fn proven_losses(&self, ip_ids: &IpIds) -> SegmentCounts {
        let before = self.stats.lost_before.count + self.inferred_drops.best_count(ip_ids).count;
        SegmentCounts::of_losses(before, self.stats.lost_after.count)
    }

    /// Whether there is a hole that no ACK has covered.
    pub(crate) fn has_open_holes(&self, scoreboard: &Scoreboard) -> bool {
        self.holes.any_beyond(scoreboard.unacked_from())
    }

    /// Whether there were more open holes than are tracked.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.holes.has_overflowed()
    }

    /// The bytes in holes below `acked_end`, which the receiver got and the capture missed.
    pub(crate) fn missed_bytes(&self, acked_end: i64) -> EventCount {
        self.holes.missed_bytes(acked_end)
    }

    /// When the stream was stuck in a black hole that lies before the capture point.
    pub(crate) fn stuck_out_of_sight(&self) -> Option<TimeSpan> {
        self.black_hole.stuck_out_of_sight()
    }

    /// The evidence, as of `now`, that the path drops large packets. A full segment has `mss` bytes, and the largest
    /// frame that was seen had `largest_len`.
    pub(crate) fn black_hole(
        &self,
        scoreboard: &Scoreboard,
        mss: u32,
        largest_len: u32,
        last_ack: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<BlackHole> {
        if let Some(black_hole) = self.black_hole.followed_segment(scoreboard) {
            return Some(black_hole);
        }
        if largest_len >= mss {
            return None;
        }
        self.black_hole.open_hole(&self.holes, scoreboard, last_ack, mss, now)
    }

    /// The segments that passed the capture point, and did not reach the receiver's TCP.
    pub(crate) fn drops_after_capture_point(&self) -> Drops {
        Drops::seen(self.log.iter())
    }

    /// The part of [`LossTracker::drops_after_capture_point`] from before the server took the connection up.
    pub(crate) fn drops_in_opening(&self) -> Drops {
        Drops::seen(self.log.iter().filter(|entry| entry.is_in_opening))
    }

    /// Whether any segment is shown to have been dropped after the capture point.
    #[inline]
    pub(crate) fn has_loss_after_capture_point(&self) -> bool {
        self.stats.lost_after.count > 0
    }

    /// The time from the first sign of a loss to the last.
    pub(crate) fn loss_span(&self, scoreboard: &Scoreboard) -> Option<TimeSpan> {
        let mut span = None;
        for retransmission in self.log.iter().filter(|entry| !entry.is_spurious) {
            retransmission.wait().add_to(&mut span);
        }
        for (_, hole) in self.holes.beyond(scoreboard.unacked_from()) {
            let revealed = hole.revealed_by.at.time;
            TimeSpan::new(revealed, revealed).add_to(&mut span);
        }
        span
    }

    /// The totals as they would stand if the capture ended now.
    pub(crate) fn stats(&self, scoreboard: &Scoreboard, ip_ids: &IpIds) -> RecoveryStats {
        let mut stats = self.stats.clone();
        stats.lost_before.merge(self.inferred_drops.best_count(ip_ids));
        self.count_open_holes(scoreboard, &mut stats);
        stats.count_few_undecided_as_lost();
        stats.add_possible_drops(self.inferred_drops.possible_count(ip_ids));

        // A sender that retransmits much that has arrived loses some of those retransmissions too. Only per-connection
        // ids could show that, so without them allow one drop for every two spurious ones, up to the drops counted.
        if !ip_ids.are_per_connection() && stats.spurious.count >= MANY_SPURIOUS {
            stats.add_possible_drops((stats.spurious.count / 2).min(stats.lost_before.count));
        }
        stats
    }

    /// Adds the holes that were never filled or acknowledged to `stats`.
    ///
    /// Such a hole is a loss if the receiver keeps asking for it. Otherwise it is undecided, since the capture may have
    /// missed the data or ended before it came.
    fn count_open_holes(&self, scoreboard: &Scoreboard, stats: &mut RecoveryStats) {
        let unacked_from = scoreboard.unacked_from();
        let is_receiver_asking = scoreboard.duplicate_acks() >= DUP_THRESH;
        for (start, hole) in self.holes.beyond(unacked_from) {
            let len = hole.end - start;
            let segments = (len as u64).div_ceil(hole.segment_len.into());
            // A sender keeps within the window, so a hole that ends beyond it comes from a corrupt sequence number.
            let is_in_window = scoreboard.window_edge().is_none_or(|edge| hole.end <= edge);
            let is_missing_at_receiver = start == unacked_from || start < scoreboard.snd_fack();
            // A hole of one byte is most likely a FIN.
            let holds_data = len > 1;
            if is_receiver_asking && is_missing_at_receiver && is_in_window {
                stats.lost_before.add(segments, [hole.revealed_by.at.frame]);
            } else if holds_data {
                stats.undecided.add(segments, [hole.revealed_by.at.frame]);
                stats.undecided_before += segments;
            }
        }
    }
}
