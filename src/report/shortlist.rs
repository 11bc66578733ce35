//! Keeps the highest-ranking few of any number of records, and the newest few if asked to.

use std::cmp::Reverse;

use dyn_clone::DynClone;

use crate::base::units::FrameNo;

/// The records of one kind that a report may yet list. `R` is the rank by which they compete.
pub(super) struct Shortlist<T: ?Sized, R> {
    /// How many records the report has room for by their rank.
    room: usize,
    /// How many of the newest it lists besides those.
    room_for_newest: usize,
    rank: fn(&T) -> R,
    first_frame: fn(&T) -> Option<FrameNo>,
    /// The candidates, in no order. There may be a few more than there is room for.
    records: Vec<Box<T>>,
    /// `room` records are known to rank at least this high.
    rank_to_beat: Option<R>,
}

impl<T: DynClone + ?Sized, R: Ord + Copy> Shortlist<T, R> {
    /// An empty list that keeps the `room` records with the highest `rank`.
    pub(super) fn new(room: usize, rank: fn(&T) -> R, first_frame: fn(&T) -> Option<FrameNo>) -> Self {
        Shortlist { room, room_for_newest: 0, rank, first_frame, records: Vec::new(), rank_to_beat: None }
    }

    /// Also keeps the `count` records that start last.
    pub(super) fn keep_newest(&mut self, count: usize) {
        self.room_for_newest = count;
    }

    pub(super) fn keeps_newest(&self) -> bool {
        self.room_for_newest > 0
    }

    /// Keeps a copy of `record` if it may be among those listed.
    pub(super) fn offer(&mut self, record: &T) {
        let is_outranked =
            || self.room == 0 || self.rank_to_beat.is_some_and(|to_beat| (self.rank)(record) <= to_beat);
        if self.room_for_newest == 0 && is_outranked() {
            return;
        }
        self.records.push(dyn_clone::clone_box(record));
        // The list may grow a quarter past its room, so that it is seldom sorted.
        let room = self.room.saturating_add(self.room_for_newest);
        if self.records.len() > room.saturating_add(room / 4) {
            self.drop_lowest();
        }
    }

    /// Cuts the candidates down to the room that there is.
    fn drop_lowest(&mut self) {
        if self.records.len() <= self.room.saturating_add(self.room_for_newest) {
            return;
        }
        if self.room_for_newest > 0 {
            self.records.sort_by_cached_key(|record| Reverse((self.first_frame)(record)));
        }
        self.records[self.room_for_newest..].sort_by_cached_key(|record| Reverse((self.rank)(record)));
        self.records.truncate(self.room_for_newest + self.room);
        self.rank_to_beat = self.records.last().map(|lowest| (self.rank)(lowest));
    }

    /// The records that were kept, in order of first frame.
    pub(super) fn in_order(mut self) -> Vec<Box<T>> {
        self.drop_lowest();
        self.records.sort_by_cached_key(|record| (self.first_frame)(record));
        self.records
    }
}

/// It cannot be derived, since `T` may be a trait object.
impl<T: DynClone + ?Sized, R: Copy> Clone for Shortlist<T, R> {
    fn clone(&self) -> Self {
        let records = self.records.iter().map(|record| dyn_clone::clone_box(record.as_ref())).collect();
        Shortlist { records, ..*self }
    }
}
