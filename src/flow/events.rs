//! A count of things that happened, with the frames that prove it and the time that they spanned.

use serde::{Deserialize, Serialize};

use crate::base::units::{FrameNo, TimeDelta, Timestamp};

/// The times of the first and the last of some events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeSpan {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl TimeSpan {
    pub(crate) fn new(first: Timestamp, last: Timestamp) -> TimeSpan {
        TimeSpan { first, last: last.max(first) }
    }

    pub(crate) fn length(self) -> TimeDelta {
        self.last - self.first
    }

    /// Widens `total` so that it holds this span too.
    pub(crate) fn add_to(self, total: &mut Option<TimeSpan>) {
        let earlier = total.unwrap_or(self);
        *total = Some(TimeSpan { first: earlier.first.min(self.first), last: earlier.last.max(self.last) });
    }
}

/// How often something happened, and the first few frames that show it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventCount {
    /// How many events there were.
    pub count: u64,
    /// The frames of the first events, at most [`Self::KEPT_FRAMES`] of them.
    pub frames: Vec<FrameNo>,
}

impl EventCount {
    /// Enough frames to find the pattern by, and few enough to list in a finding.
    pub(crate) const KEPT_FRAMES: usize = 12;

    /// Counts `count` more events, and keeps as many of their frames as there is room for.
    pub(crate) fn add(&mut self, count: u64, frames: impl IntoIterator<Item = FrameNo>) {
        self.count += count;
        let room = Self::KEPT_FRAMES.saturating_sub(self.frames.len());
        self.frames.extend(frames.into_iter().take(room));
    }

    /// Adds all the events of `other`.
    pub(crate) fn merge(&mut self, other: &EventCount) {
        self.add(other.count, other.frames.iter().copied());
    }

    /// Takes back events that later frames disproved.
    pub(crate) fn retract(&mut self, count: u64, frames: &[FrameNo]) {
        self.count = self.count.saturating_sub(count);
        self.frames.retain(|frame| !frames.contains(frame));
    }
}
