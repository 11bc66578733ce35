//! CoDel (RFC 8289): a queue that drops frames, ever more often, for as long as they all wait too long.
//!
//! It lets a burst through, since that drains by itself, and acts only on a *standing* queue.

use std::collections::VecDeque;

use super::{Decided, LinkFrame};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{Fate, LinkPath, rewrite};

/// The wait in the queue that is tolerated for good (section 4.3).
const TARGET: TimeDelta = TimeDelta::millis(5);
/// How long a longer wait is tolerated: about a round trip, in which a sender can react (section 4.2).
const INTERVAL: TimeDelta = TimeDelta::millis(100);
/// Dropping that starts again within this many intervals resumes at the rate that it had reached (section 5.5).
const REMEMBERED_INTERVALS: i64 = 16;

/// When the drop after one at `time` is due. TCP's rate goes with the inverse square root of its loss, so this makes
/// the rate fall steadily (section 3.3).
fn control_law(time: Timestamp, count: u32) -> Timestamp {
    time + TimeDelta::from_secs_f64(INTERVAL.as_secs() / f64::from(count).sqrt())
}

/// A first-in, first-out queue under CoDel. The fields have the RFC's names.
#[derive(Default)]
pub(in crate::lab::link) struct CodelQueue {
    frames: VecDeque<LinkFrame>,
    bytes: u64,
    /// When waits will have been above the target for a whole interval. `None` while they are below it.
    first_above_time: Option<Timestamp>,
    dropping: bool,
    drop_next: Timestamp,
    /// Sets the rate of drops, and rises with each one.
    count: u32,
    /// `count` as it was when dropping last began.
    last_count: u32,
}

impl CodelQueue {
    pub(super) fn len(&self) -> usize {
        self.frames.len()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn push(&mut self, frame: LinkFrame) {
        self.bytes += u64::from(frame.packet.len);
        self.frames.push_back(frame);
    }

    /// Takes the oldest frame, whatever CoDel would make of it.
    pub(super) fn pop(&mut self) -> Option<LinkFrame> {
        let frame = self.frames.pop_front()?;
        self.bytes -= u64::from(frame.packet.len);
        Some(frame)
    }

    /// Takes the frame to send at `now`. Those before it that are due to be dropped go to `dropped`.
    pub(super) fn dequeue(
        &mut self,
        now: Timestamp,
        path: &LinkPath,
        dropped: &mut Decided,
    ) -> Option<LinkFrame> {
        // The RFC schedules the next drop only once the frame after the last has waited too long as well.
        let mut must_schedule = false;
        loop {
            let mut frame = self.pop()?;
            if !self.is_ok_to_drop(&frame, now, path) {
                self.dropping = false;
                return Some(frame);
            }
            if must_schedule {
                self.drop_next = control_law(self.drop_next, self.count);
            }
            if !self.dropping {
                self.start_dropping(now);
            } else if now >= self.drop_next {
                self.count = self.count.saturating_add(1);
                must_schedule = true;
            } else {
                return Some(frame);
            }

            if path.ecn && rewrite::mark_congestion(&mut frame.bytes) {
                frame.is_marked = true;
                if must_schedule {
                    self.drop_next = control_law(self.drop_next, self.count);
                }
                return Some(frame);
            }
            let queued = now - frame.entered;
            dropped.push((frame, Fate::DroppedByAqm { queued }));
        }
    }

    /// Whether every frame for an interval, up to this one, has waited longer than the target.
    fn is_ok_to_drop(&mut self, frame: &LinkFrame, now: Timestamp, path: &LinkPath) -> bool {
        let sojourn_time = now - frame.entered;
        // With no more than a full frame left behind, a drop could leave the link idle (section 4.1).
        if sojourn_time < TARGET || self.bytes <= path.max_frame_len() {
            self.first_above_time = None;
            return false;
        }
        now >= *self.first_above_time.get_or_insert(now + INTERVAL)
    }

    fn start_dropping(&mut self, now: Timestamp) {
        let drops_last_time = self.count - self.last_count;
        let was_recent = now - self.drop_next < INTERVAL * REMEMBERED_INTERVALS;
        self.count = if drops_last_time > 1 && was_recent { drops_last_time } else { 1 };
        self.last_count = self.count;
        self.drop_next = control_law(now, self.count);
        self.dropping = true;
    }
}
