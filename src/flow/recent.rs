//! A hash table of what was seen within a window of time, built for one insertion for each packet.
//!
//! Items lie in a ring in order of arrival, and each has a serial number. A bucket holds the serial number of its
//! newest item, and each item holds that of the next older one in its bucket. An old item is dropped from the front of
//! the ring without being unlinked: a serial number that no longer lies in the ring just ends its chain.

use std::collections::VecDeque;

use crate::base::limits;
use crate::base::units::{TimeDelta, Timestamp};

/// With this many buckets for each item, most look-ups of something new find no chain to walk.
const BUCKETS_PER_ITEM: usize = 4;
/// The number of buckets is always a power of two.
const INITIAL_BUCKETS: usize = 1 << 10;
/// Linking an item into its bucket is a cache miss. Linking this many in one loop lets the misses overlap.
const LINK_BATCH: usize = 16;

struct Item<T> {
    hash: u64,
    time: Timestamp,
    /// The serial number of the next older item in the same bucket.
    older: u32,
    value: T,
}

/// The values that were added within `window`, found by a hash that the caller computes.
pub(super) struct Recent<T> {
    window: TimeDelta,
    ring: VecDeque<Item<T>>,
    /// The serial number of the ring's first item. Serial numbers wrap.
    first_serial: u32,
    /// The serial number of each bucket's newest item.
    buckets: Vec<u32>,
    /// How many items at the back of the ring are not yet in a bucket.
    unlinked: usize,
    overflowed: u64,
}

impl<T> Recent<T> {
    pub(crate) fn new(window: TimeDelta) -> Recent<T> {
        Recent {
            window,
            ring: VecDeque::new(),
            // An empty bucket holds the serial number before the first.
            first_serial: 1,
            buckets: vec![0; INITIAL_BUCKETS],
            unlinked: 0,
            overflowed: 0,
        }
    }

    /// How many items were dropped before their time, because the ring had reached its cap.
    pub(crate) fn overflowed(&self) -> u64 {
        self.overflowed
    }

    /// The newest value with this hash and its age at `now`, unless it is older than the window.
    #[inline(always)]
    pub(crate) fn latest(&mut self, hash: u64, now: Timestamp) -> Option<(&mut T, TimeDelta)> {
        let index = self.find(hash)?;
        let item = &mut self.ring[index];
        let age = (now - item.time).abs();
        (age <= self.window).then_some((&mut item.value, age))
    }

    /// Adds a value. Those that have left the window are dropped from time to time.
    #[inline(always)]
    pub(crate) fn add(&mut self, hash: u64, now: Timestamp, value: T) {
        self.ring.push_back(Item { hash, time: now, older: 0, value });
        self.unlinked += 1;
        if self.unlinked == LINK_BATCH {
            self.on_batch();
        }
    }

    /// Links the newest items, and drops old ones. Doing that for several at once costs a fraction of doing it for each.
    #[inline(never)]
    fn on_batch(&mut self) {
        self.link_from(self.ring.len() - LINK_BATCH);
        self.drop_expired();
        while self.ring.len() * BUCKETS_PER_ITEM > self.buckets.len() {
            self.make_room();
        }
    }

    /// The ring index of the newest item with this hash.
    #[inline(always)]
    fn find(&self, hash: u64) -> Option<usize> {
        let linked_len = self.ring.len().saturating_sub(self.unlinked);
        // Loaded first, so that its cache miss overlaps with the search of the unlinked items.
        let mut index = self.index_of(self.buckets[hash as usize & (self.buckets.len() - 1)]);
        if let Some(position) = self.ring.range(linked_len..).rposition(|item| item.hash == hash) {
            return Some(linked_len + position);
        }
        // Each step must lead to an older item. That ends the walk at an item that has left the ring, even where
        // serial numbers have wrapped.
        let mut newer_index = linked_len;
        while index < newer_index {
            let item = &self.ring[index];
            if item.hash == hash {
                return Some(index);
            }
            newer_index = index;
            index = self.index_of(item.older);
        }
        None
    }

    /// The ring index of a serial number. It is out of range for an item that has been dropped.
    #[inline(always)]
    fn index_of(&self, serial: u32) -> usize {
        serial.wrapping_sub(self.first_serial) as usize
    }

    fn drop_expired(&mut self) {
        // One frame with a wrong time must not empty the ring, so an item must be old by the last two times.
        let mut times = self.ring.iter().rev().map(|item| item.time);
        let (Some(latest), Some(previous)) = (times.next(), times.next()) else { return };
        let around = |time: Timestamp| time - self.window..=time + self.window;
        let windows = [around(latest), around(previous)];
        let is_expired = |item: &mut Item<T>| !windows.iter().any(|window| window.contains(&item.time));
        while self.ring.pop_front_if(is_expired).is_some() {
            self.first_serial = self.first_serial.wrapping_add(1);
        }
    }

    /// Puts each item from the ring index `start` on at the head of its bucket.
    fn link_from(&mut self, start: usize) {
        let mask = self.buckets.len() - 1;
        for (item, index) in self.ring.range_mut(start..).zip(start..) {
            let serial = self.first_serial.wrapping_add(index as u32);
            let bucket = &mut self.buckets[item.hash as usize & mask];
            item.older = std::mem::replace(bucket, serial);
        }
        self.unlinked = 0;
    }

    /// Doubles the buckets or, at the cap, drops the oldest item.
    #[cold]
    fn make_room(&mut self) {
        if self.buckets.len() >= limits::RECENT_PACKETS * BUCKETS_PER_ITEM {
            self.ring.pop_front();
            self.first_serial = self.first_serial.wrapping_add(1);
            self.overflowed += 1;
            return;
        }
        let empty_bucket = self.first_serial.wrapping_sub(1);
        self.buckets = vec![empty_bucket; self.buckets.len() * 2];
        self.link_from(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everything_in_the_window_is_found_however_much_there_is_and_nothing_older() {
        let mut recent = Recent::new(TimeDelta::millis(500));
        // The serial numbers wrap during the test.
        recent.first_serial = u32::MAX - 1000;
        let time = |number: u64| Timestamp(0) + TimeDelta::micros(number as i64 * 10);
        let hash = |number: u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 7;
        for number in 0..100_000 {
            recent.add(hash(number), time(number), number);
        }
        for number in 0..100_000 {
            let found = recent.latest(hash(number), time(100_000)).map(|(value, _)| *value);
            assert_eq!(found, (number >= 50_000).then_some(number));
        }
    }
}
