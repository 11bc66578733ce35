//! Cuts a capture's time into intervals of one length, which count from its start.

use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::TimeSpan;

/// Frames of several interfaces or cores may be out of order by up to this.
const LARGEST_DISORDER: TimeDelta = TimeDelta::secs(2);

/// An interval that has ended.
#[derive(Clone, Copy)]
pub(crate) struct EndedInterval {
    pub span: TimeSpan,
    /// The packets that the kernel has dropped since the capture began, if the source reports them.
    pub drops_so_far: Option<u64>,
}

/// The interval that is under way.
pub(super) struct IntervalClock {
    length: TimeDelta,
    /// `None` until the capture's time is known.
    start: Option<Timestamp>,
    /// No frame has come since the last interval ended.
    is_idle: bool,
}

impl IntervalClock {
    /// Intervals of `length`, which must be positive.
    pub(super) fn new(length: TimeDelta) -> IntervalClock {
        IntervalClock { length, start: None, is_idle: false }
    }

    /// Takes the next interval that is over by `now`. A silence of several intervals is given as one, so that a jump of
    /// the capture's clock does not make millions.
    #[inline]
    pub(super) fn take_ended(&mut self, now: Timestamp) -> Option<TimeSpan> {
        let start = *self.start.get_or_insert(now);
        // The capture's clock has stepped back, and would otherwise end no interval until it had caught up.
        if start - now > self.length.max(LARGEST_DISORDER) {
            self.start = Some(now);
        }
        if now - start < self.length {
            return None;
        }
        let intervals = if self.is_idle { (now - start).0 / self.length.0 } else { 1 };
        let end = start + self.length * intervals;
        self.start = Some(end);
        self.is_idle = true;
        Some(TimeSpan::new(start, end))
    }

    /// A frame has come in the interval that is under way.
    #[inline]
    pub(super) fn on_frame(&mut self) {
        self.is_idle = false;
    }
}
