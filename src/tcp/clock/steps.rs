//! The steps of the capture's clock that one connection has lived through.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::base::units::{FrameNo, TimeDelta, Timestamp};

/// A working clock steps far less often than this in the life of a connection. Further steps are not kept.
const MAX_STEPS: usize = 16;

/// A jump of the capture's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ClockStep {
    /// The last frame known to be before it, and the first known to be after it.
    pub frames: [FrameNo; 2],
    /// It is positive if the clock jumped forward.
    pub size: TimeDelta,
    /// TCP timestamps gave the size. Otherwise the clock went back by at least that much.
    pub is_measured: bool,
}

impl ClockStep {
    /// Whether it lies between two frames of the connection that showed it.
    pub(crate) fn is_between(&self, first: FrameNo, last: FrameNo) -> bool {
        let [_, frame_after] = self.frames;
        first < frame_after && frame_after <= last
    }
}

/// A step, placed on the connection's clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct TimedStep {
    pub step: ClockStep,
    /// The time that the connection's clock gave to the first frame after it.
    pub time_after: Timestamp,
    /// The connection's clock took it out as it happened. Otherwise the times from then on still include it.
    pub is_undone: bool,
}

/// A connection's clock steps, in order. There are nearly always none, and it is then a null pointer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClockSteps(Option<Box<SmallVec<[TimedStep; 1]>>>);

impl ClockSteps {
    fn timed(&self) -> &[TimedStep] {
        self.0.as_deref().map_or(&[], |steps| steps)
    }

    pub(super) fn push(&mut self, step: TimedStep) {
        let steps = self.0.get_or_insert_default();
        if steps.len() < MAX_STEPS {
            steps.push(step);
        }
    }

    /// The steps, earliest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &ClockStep> {
        self.timed().iter().map(|timed| &timed.step)
    }

    /// Whether the clock has never stepped.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The time of the first frame after the latest step.
    pub(crate) fn latest_time(&self) -> Option<Timestamp> {
        self.timed().last().map(|timed| timed.time_after)
    }

    /// What `time`, from the connection's clock, would have been without the steps before it.
    pub(crate) fn correct(&self, time: Timestamp) -> Timestamp {
        let included = self.timed().iter().filter(|timed| !timed.is_undone && timed.time_after <= time);
        time - included.map(|timed| timed.step.size).sum::<TimeDelta>()
    }

    /// Whether a step of unknown size lies between two frames, so that the time between them is unknown.
    pub(crate) fn has_unmeasured_between(&self, first: FrameNo, last: FrameNo) -> bool {
        self.iter().any(|step| !step.is_measured && step.is_between(first, last))
    }

    /// Whether any step has happened since the time `start`.
    pub(crate) fn any_since(&self, start: Timestamp) -> bool {
        // Undoing a step can give the frames on both sides of it the same time.
        self.timed()
            .iter()
            .any(|timed| start < timed.time_after || (start == timed.time_after && timed.is_undone))
    }
}
