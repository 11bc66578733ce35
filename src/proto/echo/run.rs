//! What became of the probes of one run, and of their echoes.
//!
//! A gap in the probes' numbers is a loss before the capture point. A probe that passed and drew no echo was lost
//! beyond it, or its echo was, and only the server's tally tells which.

use std::collections::VecDeque;

use super::format::is_bit_set;
use crate::base::limits::UNANSWERED_PROBES;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::{EventCount, SegmentCounts, TimeSpan};
use crate::proto::Reply;
use crate::proto::delivery::{Cargo, Delivery};
use crate::proto::numbering::{Arrival, JitterMeter, Sequence};

/// The interval between probes is known well enough after this many, when the error of one is a small part of it.
const PROBES_TO_LEARN_INTERVAL: i64 = 8;
/// The last probes' echoes may still be on their way for this long, or for twice the slowest round trip.
const LEAST_WAIT: TimeDelta = TimeDelta::secs(1);

/// A probe that has no echo so far.
#[derive(Clone, Copy, Debug)]
struct Unanswered {
    number: u32,
    at: Moment,
    /// What the server's tally says of it.
    has_arrived: Option<bool>,
}

/// Measures jitter against the client's schedule, since a probe does not say when it was sent.
#[derive(Clone, Debug, Default)]
struct ScheduleJitter {
    /// The number and the arrival time of the first message and of the latest.
    first: Option<(i64, Timestamp)>,
    last: (i64, Timestamp),
    meter: JitterMeter,
}

impl ScheduleJitter {
    fn on_message(&mut self, number: i64, at: Moment) {
        let (first_number, first_time) = *self.first.get_or_insert((number, at.time));
        let (last_number, last_time) = std::mem::replace(&mut self.last, (number, at.time));
        if number - first_number >= PROBES_TO_LEARN_INTERVAL {
            let interval = (at.time - first_time) / (number - first_number);
            self.meter.add(at.time - last_time - interval * (number - last_number), at);
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Run {
    pub session: u32,
    probes: Sequence,
    probe_jitter: ScheduleJitter,
    /// In order of number.
    unanswered: VecDeque<Unanswered>,
    /// The unanswered probes that had to make room.
    given_up: EventCount,
    /// The probes that the capture lacks, although it has their echoes.
    missed: EventCount,
    echoes: u64,
    echo_jitter: ScheduleJitter,
    late_echoes: EventCount,
    repeated_echoes: EventCount,
    /// The frame of the latest probe that has been answered.
    latest_answered: FrameNo,
    slowest: TimeDelta,
    /// The time of the latest message.
    end: Timestamp,
}

impl Run {
    /// A run whose first probe in the capture has `number`.
    pub(super) fn new(session: u32, number: u32, at: Moment) -> Run {
        let mut run = Run {
            session,
            probes: Sequence::new(number.into(), at.time),
            probe_jitter: ScheduleJitter::default(),
            unanswered: VecDeque::new(),
            given_up: EventCount::default(),
            missed: EventCount::default(),
            echoes: 0,
            echo_jitter: ScheduleJitter::default(),
            late_echoes: EventCount::default(),
            repeated_echoes: EventCount::default(),
            latest_answered: FrameNo(0),
            slowest: TimeDelta::ZERO,
            end: at.time,
        };
        run.await_echo(number, at);
        run
    }

    pub(super) fn on_probe(&mut self, number: u32, at: Moment) {
        if self.probes.on_packet(number.into(), at) != Arrival::Duplicate {
            self.await_echo(number, at);
        }
    }

    /// The probes that have been sent since the last call, and those of them that are missing.
    pub(super) fn take_new_counts(&mut self) -> SegmentCounts {
        self.probes.take_new_counts()
    }

    fn await_echo(&mut self, number: u32, at: Moment) {
        self.end = at.time;
        self.probe_jitter.on_message(number.into(), at);
        let index = self.unanswered.partition_point(|probe| probe.number < number);
        self.unanswered.insert(index, Unanswered { number, at, has_arrived: None });
        if self.unanswered.len() > UNANSWERED_PROBES
            && let Some(oldest) = self.unanswered.pop_front()
        {
            self.given_up.add(1, [oldest.at.frame]);
        }
    }

    /// Counts an echo, and gives its probe if this is that probe's first.
    pub(super) fn on_echo(&mut self, number: u32, at: Moment) -> Option<Reply> {
        self.end = at.time;
        let index = self.unanswered.binary_search_by_key(&number, |probe| probe.number).ok();
        let Some(probe) = index.and_then(|index| self.unanswered.remove(index)) else {
            self.on_echo_without_probe(number.into(), at);
            return None;
        };
        self.echoes += 1;
        self.echo_jitter.on_message(number.into(), at);
        // Echoes are held against the order in which their probes passed, so that no overtaking counts twice.
        if probe.at.frame < self.latest_answered {
            self.late_echoes.add(1, [at.frame]);
        }
        self.latest_answered = self.latest_answered.max(probe.at.frame);
        self.slowest = self.slowest.max(at.time - probe.at.time);
        Some(Reply::new(probe.at, at))
    }

    fn on_echo_without_probe(&mut self, number: i64, at: Moment) {
        // Its probe passed before the capture began.
        if number < self.probes.lowest() {
            return;
        }
        if self.probes.mark_seen(number, at) == Arrival::Duplicate {
            self.repeated_echoes.add(1, [at.frame]);
        } else {
            self.echoes += 1;
            self.missed.add(1, [at.frame]);
        }
    }

    /// Takes the server's word on which of the probes from `first` on have reached it.
    pub(super) fn on_tally(&mut self, first: u32, arrived: &[u8]) {
        // A server that has been restarted knows nothing of the run.
        if arrived.iter().all(|&byte| byte == 0) && self.echoes > 0 {
            return;
        }
        let start = self.unanswered.partition_point(|probe| probe.number < first);
        for probe in self.unanswered.range_mut(start..) {
            let index = (probe.number - first) as usize;
            if index >= arrived.len() * 8 {
                break;
            }
            probe.has_arrived = Some(is_bit_set(arrived, index));
        }
    }

    /// Adds the probes with no echo to `delivery`: those of which the tally says `has_arrived` to the count that `lost`
    /// picks, and those that it does not cover to the losses of unknown direction.
    fn add_unanswered(
        &self,
        delivery: &mut Delivery,
        has_arrived: bool,
        lost: fn(&mut Delivery) -> &mut EventCount,
    ) {
        let wait = LEAST_WAIT.max(self.slowest * 2);
        for probe in &self.unanswered {
            let is_overdue = probe.at.frame < self.latest_answered || self.end - probe.at.time > wait;
            let count = match probe.has_arrived {
                Some(said) if said == has_arrived => lost(delivery),
                None if is_overdue => &mut delivery.lost_either_way,
                _ => continue,
            };
            count.add(1, [probe.at.frame]);
            TimeSpan::new(probe.at.time, probe.at.time).add_to(&mut delivery.loss_span);
        }
        delivery.lost_either_way.merge(&self.given_up);
    }

    pub(super) fn probe_delivery(&self) -> Delivery {
        let mut delivery = Delivery {
            noun: "echo probe",
            cargo: Cargo::Test,
            is_confirmed: self.echoes > 0,
            missed: self.missed.clone(),
            jitter: self.probe_jitter.meter.jitter(),
            ..self.probes.delivery()
        };
        if delivery.is_confirmed {
            self.add_unanswered(&mut delivery, false, |delivery| &mut delivery.lost_after);
        } else {
            // With no echo at all, the capture may hold only one direction.
            let frames = self.unanswered.iter().map(|probe| probe.at.frame);
            delivery.undecided.add(self.unanswered.len() as u64 + self.given_up.count, frames);
        }
        delivery
    }

    pub(super) fn echo_delivery(&self) -> Option<Delivery> {
        if self.echoes == 0 {
            return None;
        }
        let mut delivery = Delivery {
            noun: "echo reply",
            cargo: Cargo::Test,
            out_of_order: self.late_echoes.clone(),
            jitter: self.echo_jitter.meter.jitter(),
            ..Delivery::default()
        };
        // The server answers a probe as often as it comes.
        let repeats = self.repeated_echoes.count.saturating_sub(self.probes.delivery().duplicated.count);
        if repeats > 0 {
            delivery.duplicated.add(repeats, self.repeated_echoes.frames.iter().copied());
        }
        self.add_unanswered(&mut delivery, true, |delivery| &mut delivery.lost_before);
        delivery.sent = self.echoes + delivery.lost_before.count;
        Some(delivery)
    }
}
