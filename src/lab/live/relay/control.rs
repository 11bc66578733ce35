//! What the relay's threads share with the rest of the run.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::LinkChange;
use crate::lab::topology::{LinkIndex, Topology};

/// A change to a link, with the time from which its own counts.
#[derive(Clone)]
pub(super) struct TimedChange {
    pub link: LinkIndex,
    pub start: Timestamp,
    pub change: LinkChange,
}

/// Lets other threads steer the relay, and see how busy it is.
#[derive(Default)]
pub(crate) struct RelayControl {
    stop: AtomicBool,
    /// For each of the relay's threads, the latest time at which a frame was on one of its links, as a [`Timestamp`]'s
    /// nanoseconds. It is in the future while one is.
    busy_until: [AtomicI64; 2],
    /// Every change that has been asked for, in that order.
    changes: Mutex<Vec<TimedChange>>,
    /// Those among them that no schedule has.
    changes_by_hand: Mutex<Vec<LinkChange>>,
    /// The frames that wait to go down the main link.
    main_queue_len: AtomicUsize,
}

impl RelayControl {
    /// Asks the relay to end.
    pub(crate) fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// How long every link has been empty. It is negative while a frame is on one.
    pub(crate) fn idle_time(&self) -> TimeDelta {
        let [first, second] = self.busy_until.each_ref().map(|until| until.load(Relaxed));
        Timestamp::now() - Timestamp(first.max(second))
    }

    pub(super) fn set_busy_until(&self, thread: usize, time: Timestamp) {
        self.busy_until[thread].store(time.0, Relaxed);
    }

    /// Has each link follow its schedule, counting from `start`.
    pub(crate) fn start_schedules(&self, topology: &Topology, start: Timestamp) {
        let mut changes = self.changes.lock();
        for (link, placed) in topology.links.iter().enumerate() {
            let schedule = placed.settings.schedule.iter().cloned();
            changes.extend(schedule.map(|change| TimedChange { link, start, change }));
        }
    }

    /// Makes a change to `link` that its schedule does not have. Its time counts from `start`.
    pub(crate) fn change_by_hand(&self, link: LinkIndex, start: Timestamp, change: LinkChange) {
        self.changes_by_hand.lock().push(change.clone());
        self.changes.lock().push(TimedChange { link, start, change });
    }

    pub(crate) fn changes_by_hand(&self) -> Vec<LinkChange> {
        self.changes_by_hand.lock().clone()
    }

    /// The changes that have been asked for since the first `known`.
    pub(super) fn changes_after(&self, known: usize) -> Vec<TimedChange> {
        self.changes.lock()[known..].to_vec()
    }

    pub(crate) fn main_queue_len(&self) -> usize {
        self.main_queue_len.load(Relaxed)
    }

    pub(super) fn set_main_queue_len(&self, len: usize) {
        self.main_queue_len.store(len, Relaxed);
    }
}
