//! Holds items that expire when the capture's time passes their deadlines.
//!
//! A deadline may move later without anyone being told, so a packet costs no timer update. Each item is looked at
//! when the deadline under which it was queued has passed, and is queued again if its deadline has moved on.

use std::collections::{BTreeMap, VecDeque};
use std::hint::black_box;
use std::ops::{Index, IndexMut};

use slab::Slab;

use crate::base::units::{TimeDelta, Timestamp};

/// Deadlines are rounded up to a multiple of this.
const TICK: TimeDelta = TimeDelta::millis(250);
/// Frames of different flows can be stored a little out of order, so nothing expires until it is this late.
const GRACE: TimeDelta = TimeDelta::millis(500);

/// Items that are due have not been touched for seconds. Reading this many in one loop lets their cache misses overlap.
const PREFETCHED_ITEMS: usize = 16;

/// When an item expires, unless something happens to it first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    pub at: Timestamp,
    /// Nothing more is expected of the item. It is evicted first, and [`Watermark::likely`] is enough to expire it.
    pub is_finished: bool,
}

/// Something that has a deadline.
pub(crate) trait Expires {
    fn deadline(&self) -> Deadline;
}

impl<T: Expires> Expires for Box<T> {
    fn deadline(&self) -> Deadline {
        T::deadline(self)
    }
}

/// How far the capture's time has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watermark {
    /// Every frame before this time has been seen.
    pub certain: Timestamp,
    /// A capture that is read from a pipe has been silent until this time, but its writer may only be stalled. Only
    /// finished items expire by it.
    pub likely: Timestamp,
}

impl Watermark {
    /// Every frame before `time` has been seen, and nothing is known of later ones.
    pub(crate) fn at(time: Timestamp) -> Watermark {
        Watermark { certain: time, likely: time }
    }

    /// The number of the tick that `time` lies in. Nothing expires between two times of the same tick.
    #[inline]
    pub(crate) fn tick_of(time: Timestamp) -> i64 {
        time.0.div_euclid(TICK.0)
    }
}

/// The handle of an item. Once the item is removed, another may get the same handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot(u32);

/// The queue and the tick under which an item waits to be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Timer {
    tick: i64,
    is_finished: bool,
}

impl Timer {
    fn new(deadline: Deadline) -> Timer {
        Timer { tick: Watermark::tick_of(deadline.at + GRACE) + 1, is_finished: deadline.is_finished }
    }
}

#[derive(Clone)]
struct Entry<T> {
    timer: Timer,
    item: T,
}

/// Slots by the tick at which they are due. A slot whose item has been removed or queued again stays until then.
type TimerQueue = BTreeMap<i64, VecDeque<Slot>>;

/// A collection whose items are found by [`Slot`], and that tells which of them have expired.
#[derive(Clone)]
pub(crate) struct ExpiringSlab<T> {
    /// A new item takes the slot that was freed last, which is still in the processor's cache.
    entries: Slab<Entry<T>>,
    open_timers: TimerQueue,
    finished_timers: TimerQueue,
}

impl<T> Default for ExpiringSlab<T> {
    fn default() -> Self {
        ExpiringSlab {
            entries: Slab::new(),
            open_timers: TimerQueue::new(),
            finished_timers: TimerQueue::new(),
        }
    }
}

impl<T: Expires> ExpiringSlab<T> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn get(&self, slot: Slot) -> Option<&T> {
        self.entries.get(slot.0 as usize).map(|entry| &entry.item)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Slot, &T)> {
        self.entries.iter().map(|(index, entry)| (Slot(index as u32), &entry.item))
    }

    pub(crate) fn insert(&mut self, item: T) -> Slot {
        let timer = Timer::new(item.deadline());
        let slot = Slot(self.entries.insert(Entry { timer, item }) as u32);
        self.enqueue(slot, timer);
        slot
    }

    pub(crate) fn remove(&mut self, slot: Slot) -> T {
        self.entries.remove(slot.0 as usize).item
    }

    /// Call this when an item's deadline may have come nearer. A deadline that moves later needs no call.
    pub(crate) fn reschedule(&mut self, slot: Slot) {
        let entry = &mut self.entries[slot.0 as usize];
        let timer = Timer::new(entry.item.deadline());
        let has_just_finished = timer.is_finished && !entry.timer.is_finished;
        if timer.tick < entry.timer.tick || has_just_finished {
            entry.timer = timer;
            self.enqueue(slot, timer);
        }
    }

    /// The next item whose deadline has passed. The caller must remove it.
    pub(crate) fn next_expired(&mut self, now: Watermark) -> Option<Slot> {
        self.next_due(Timer { tick: Watermark::tick_of(now.likely), is_finished: true })
            .or_else(|| self.next_due(Timer { tick: Watermark::tick_of(now.certain), is_finished: false }))
    }

    /// The item that will be missed least: one that is finished, or else the nearest to its deadline. The caller must
    /// remove it.
    pub(crate) fn next_to_evict(&mut self) -> Option<Slot> {
        self.next_due(Timer { tick: i64::MAX, is_finished: true })
            .or_else(|| self.next_due(Timer { tick: i64::MAX, is_finished: false }))
    }

    fn enqueue(&mut self, slot: Slot, timer: Timer) {
        let queue = if timer.is_finished { &mut self.finished_timers } else { &mut self.open_timers };
        queue.entry(timer.tick).or_default().push_back(slot);
    }

    /// The next item that is due no later than `limit`, in the same queue. Items whose deadlines have moved are queued
    /// again on the way.
    fn next_due(&mut self, limit: Timer) -> Option<Slot> {
        loop {
            let (slot, queued) = self.dequeue(limit)?;
            let Some(entry) = self.entries.get_mut(slot.0 as usize) else { continue };
            let is_stale = entry.timer != queued;
            if is_stale {
                continue;
            }
            let current = Timer::new(entry.item.deadline());
            if current.tick <= queued.tick && current.is_finished == queued.is_finished {
                return Some(slot);
            }
            entry.timer = current;
            self.enqueue(slot, current);
        }
    }

    /// Removes the first slot from the queue of `limit`, unless it was queued for a later tick.
    fn dequeue(&mut self, limit: Timer) -> Option<(Slot, Timer)> {
        let queue = if limit.is_finished { &mut self.finished_timers } else { &mut self.open_timers };
        loop {
            let mut earliest = queue.first_entry()?;
            let tick = *earliest.key();
            if tick > limit.tick {
                return None;
            }
            let slots = earliest.get_mut();
            if slots.len().is_multiple_of(PREFETCHED_ITEMS) {
                for slot in slots.iter().take(PREFETCHED_ITEMS) {
                    black_box(self.entries.get(slot.0 as usize).map(|entry| entry.item.deadline()));
                }
            }
            if let Some(slot) = slots.pop_front() {
                return Some((slot, Timer { tick, ..limit }));
            }
            earliest.remove();
        }
    }
}

impl<T> Index<Slot> for ExpiringSlab<T> {
    type Output = T;
    fn index(&self, slot: Slot) -> &T {
        &self.entries[slot.0 as usize].item
    }
}

impl<T> IndexMut<Slot> for ExpiringSlab<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        &mut self.entries[slot.0 as usize].item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Expires for Deadline {
        fn deadline(&self) -> Deadline {
            *self
        }
    }

    fn second(count: i64) -> Timestamp {
        Timestamp(0) + TimeDelta::secs(count)
    }

    #[test]
    fn an_item_expires_at_its_deadline_wherever_that_has_moved() {
        let mut items = ExpiringSlab::default();
        let postponed = items.insert(Deadline { at: second(10), is_finished: false });
        let advanced = items.insert(Deadline { at: second(100), is_finished: false });
        items[postponed].at = second(50);
        items[advanced].at = second(20);
        items.reschedule(advanced);
        let expected = [(20, None), (22, Some(advanced)), (50, None), (52, Some(postponed)), (200, None)];
        for (now, expected) in expected {
            let expired = items.next_expired(Watermark::at(second(now)));
            assert_eq!(expired, expected, "at {now} s");
            if let Some(slot) = expired {
                items.remove(slot);
            }
        }
    }

    #[test]
    fn a_silent_pipe_and_a_full_table_give_up_what_is_finished_first() {
        let mut items = ExpiringSlab::default();
        let open = items.insert(Deadline { at: second(1), is_finished: false });
        let finished = [2, 3].map(|at| items.insert(Deadline { at: second(at), is_finished: true }));
        assert_eq!(items.next_to_evict(), Some(finished[0]));
        let stalled = Watermark { certain: second(0), likely: second(60) };
        assert_eq!(items.next_expired(stalled), Some(finished[1]));
        assert_eq!(items.next_expired(stalled), None);
        assert_eq!(items.next_to_evict(), Some(open));
    }
}
