//! Checks the capture's clock against a connection: for steps, and for ticks too coarse to time it.
//!
//! A clock that is set back shows at once. Any other step looks like a delay on the path, until the TCP timestamps of
//! both ends show that they lost or gained the same time. On a connection without timestamps, a step forward cannot be
//! told from a pause.

mod resolution;
mod sender_clock;
mod steps;

use serde::{Deserialize, Serialize};

use self::resolution::TickDetector;
use self::sender_clock::SenderClock;
pub(super) use self::sender_clock::USUAL_TIMESTAMP_TICK;
use self::steps::TimedStep;
pub(crate) use self::steps::{ClockStep, ClockSteps};
use super::fraction::Fraction;
use super::segment::Arrival;
use super::send_order::is_newer;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::{Pair, Side};

/// The smallest jump that counts as a step. ntpd steps a clock that is 128 ms off, and slews one that is less.
pub(crate) const MIN_CLOCK_STEP: TimeDelta = TimeDelta::millis(100);
/// Two working clocks drift apart by less than this much of the time that passes.
const MAX_DRIFT: Fraction = Fraction(1, 100);
/// The time between two timestamps is off by up to one tick at each end.
const TICKS_OF_ERROR: i64 = 2;
/// Jitter on the path may change the measured size of a step by this much of it.
const STEP_TOLERANCE: Fraction = Fraction(1, 4);

/// What a segment's timestamp showed about the capture's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ClockCheck {
    /// Nothing suggests a step.
    Steady,
    /// One end's timestamps have jumped against the capture's clock, and the other end has yet to confirm it.
    Pending,
    /// The pending jump was a step of the capture's clock, of this size.
    Stepped(TimeDelta),
    /// The pending jump was a delay on the path.
    Dismissed,
}

/// A possible step that one end's timestamps have shown.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct PendingStep {
    /// The end that showed it.
    from: Side,
    /// The timestamp value that showed it.
    value: u32,
    /// That end's tick had been measured, and not just assumed.
    is_tick_known: bool,
    step: TimedStep,
}

/// The capture's clock as one connection sees it. It gives times that never jump back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FlowClock {
    /// What is added to the capture's times, to undo the steps that set them back.
    offset: TimeDelta,
    /// The frame with the latest time so far.
    latest: Option<Moment>,
    latest_interface: u32,
    senders: Pair<Option<SenderClock>>,
    pending: Option<Box<PendingStep>>,
    steps: ClockSteps,
    tick_detector: TickDetector,
}

impl FlowClock {
    /// The steps that have been confirmed.
    pub(crate) fn steps(&self) -> &ClockSteps {
        &self.steps
    }

    /// Whether a possible step is waiting to be confirmed or dismissed.
    pub(crate) fn has_pending_step(&self) -> bool {
        self.pending.is_some()
    }

    /// The latest time that [`FlowClock::on_segment`] has returned.
    pub(crate) fn now(&self) -> Timestamp {
        self.latest.unwrap_or_default().time
    }

    /// The tick of the capture's clock, if that is a millisecond or more.
    pub(crate) fn coarse_tick(&self) -> Option<TimeDelta> {
        self.tick_detector.coarse_tick()
    }

    /// How long a tick of `side`'s timestamp clock lasts, if that has been measured.
    pub(super) fn timestamp_tick(&self, side: Side) -> Option<TimeDelta> {
        self.senders[side]?.tick()
    }

    /// Returns the segment's moment with any steps back undone, and what its timestamp shows about other steps.
    #[inline]
    pub(crate) fn on_segment(&mut self, arrival: &Arrival, interface: u32) -> (Moment, ClockCheck) {
        let from = arrival.from;
        let value = arrival.tcp.options.timestamps.map(|timestamps| timestamps.value);
        let mut at = Moment { frame: arrival.at.frame, time: arrival.at.time + self.offset };
        let latest = *self.latest.get_or_insert(at);
        let was_overtaken = value.zip(self.senders[from]).is_some_and(|(value, clock)| clock.is_past(value));
        // The frames of two interfaces are often stored out of order, so only one interface's times are compared.
        let has_stepped_back =
            at.time < latest.time - MIN_CLOCK_STEP && interface == self.latest_interface && !was_overtaken;
        if has_stepped_back {
            at.time = self.undo_step_back(from, value, latest, at);
        } else if at.frame != latest.frame {
            self.tick_detector.on_gap(at.time - latest.time);
        }
        if at.time >= latest.time {
            self.latest = Some(at);
            self.latest_interface = interface;
        }
        let check = match value {
            Some(value) if !was_overtaken => self.on_timestamp(arrival, value, latest, at),
            _ if self.pending.is_some() => ClockCheck::Pending,
            _ => ClockCheck::Steady,
        };
        (at, check)
    }

    /// Records a step back between `latest` and `at`, and returns the corrected time of `at`.
    ///
    /// The segment's timestamp `value` tells how much time really passed. Without one, none is taken to have passed.
    #[cold]
    fn undo_step_back(&mut self, from: Side, value: Option<u32>, latest: Moment, at: Moment) -> Timestamp {
        let expected = value.zip(self.senders[from]).map(|(value, clock)| clock.expected_time(value));
        let time = expected.unwrap_or(latest.time).max(latest.time);
        self.offset += time - at.time;
        let step = ClockStep {
            frames: [latest.frame, at.frame],
            size: at.time - time,
            is_measured: expected.is_some(),
        };
        self.steps.push(TimedStep { step, time_after: time, is_undone: true });
        time
    }

    /// Holds a segment's timestamp `value` against the capture's clock. `latest` is the connection's frame before it.
    #[inline]
    fn on_timestamp(&mut self, arrival: &Arrival, value: u32, latest: Moment, at: Moment) -> ClockCheck {
        let from = arrival.from;
        let clock = *self.senders[from].get_or_insert(SenderClock::new(value, at.time));
        let check = match self.pending.as_deref().copied() {
            None if clock.are_both_within(MIN_CLOCK_STEP, value, at.time) => ClockCheck::Steady,
            None => self.look_for_step(from, value, latest, at),
            Some(pending) if pending.from == from => ClockCheck::Pending,
            Some(pending) => match self.resolve(pending, arrival, at.time - clock.expected_time(value)) {
                // This end's reading from before the jump is still needed, so it is not updated.
                ClockCheck::Pending => return ClockCheck::Pending,
                resolved => resolved,
            },
        };
        if let Some(clock) = &mut self.senders[from] {
            clock.on_timestamp(value, at.time);
        }
        check
    }

    /// Opens a pending step if the capture's clock has moved by much more or less than `from`'s timestamps.
    fn look_for_step(&mut self, from: Side, value: u32, latest: Moment, at: Moment) -> ClockCheck {
        // The other end must have timestamps too, or nothing could confirm the step.
        let (Some(clock), Some(_)) = (self.senders[from], self.senders[!from]) else {
            return ClockCheck::Steady;
        };
        let jump = at.time - clock.expected_time(value);
        let noise =
            MAX_DRIFT.of((at.time - clock.last_time()).abs()) + clock.tick_or_usual() * TICKS_OF_ERROR;
        // A step forward leaves a gap of its size in both directions.
        let fits_gap = jump - STEP_TOLERANCE.of(jump) <= at.time - latest.time;
        if jump.abs() < MIN_CLOCK_STEP + noise || !fits_gap {
            return ClockCheck::Steady;
        }
        let step = ClockStep { frames: [latest.frame, at.frame], size: jump, is_measured: true };
        self.pending = Some(Box::new(PendingStep {
            from,
            value,
            is_tick_known: clock.tick().is_some(),
            step: TimedStep { step, time_after: at.time, is_undone: false },
        }));
        ClockCheck::Pending
    }

    /// Confirms or dismisses `pending` by a segment from the other end, whose own timestamp shows a jump of `jump`.
    fn resolve(&mut self, pending: PendingStep, arrival: &Arrival, jump: TimeDelta) -> ClockCheck {
        let size = pending.step.step.size;
        let is_tick_known = pending.is_tick_known || self.timestamp_tick(arrival.from).is_some();
        let do_ends_agree = (jump - size).abs() <= STEP_TOLERANCE.of(size.abs());
        if !is_tick_known || !do_ends_agree {
            self.pending = None;
            return ClockCheck::Dismissed;
        }
        // An outage also delays both directions alike, but not a segment that was sent after the late one had arrived.
        let timestamps = arrival.tcp.options.timestamps;
        let was_sent_afterwards =
            timestamps.is_some_and(|timestamps| !is_newer(pending.value, timestamps.echo));
        if !was_sent_afterwards {
            return ClockCheck::Pending;
        }
        self.pending = None;
        self.steps.push(pending.step);
        for clock in self.senders.0.iter_mut().flatten() {
            clock.on_capture_clock_step(size);
        }
        ClockCheck::Stepped(size)
    }
}
