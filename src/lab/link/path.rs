//! Decides the fate of each frame that enters one direction of a link.
//!
//! A frame meets, in order: the MTU, the drop rules, random loss, the queue, the transmitter and the delay.

use std::collections::VecDeque;

use super::impairment::{Impairment, Impairments};
use super::queue::{Decided, LinkFrame, Queue};
use super::queue_series::{QueueSampler, QueueSeries};
use super::{Delivery, DropRule, Fate, Link, LinkDirection, LinkPath, LoggedPacket};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::settings::PathSettings;

/// One direction of a link at work. The times that it is given must not go back.
pub(super) struct PathEmulator {
    /// The settings that are in force.
    path: LinkPath,
    /// The changes that are still to come, in order of time.
    changes: VecDeque<(Timestamp, PathSettings)>,
    /// The rules that have not yet dropped their frame. The `nth` of each counts down as frames of its kind pass.
    pending_drops: Vec<DropRule>,
    impairments: Impairments,
    queue: Queue,
    queue_sampler: QueueSampler,
    /// When the transmitter finished its last frame, or will.
    transmitter_free_at: Timestamp,
    /// Whether the transmitter has yet to ask the queue for a frame at `transmitter_free_at`.
    is_transmitting: bool,
    /// The latest arrival so far, before any holding back. Jitter never lets a frame arrive earlier.
    latest_arrival: Timestamp,
}

impl PathEmulator {
    pub(super) fn new(link: &Link, direction: LinkDirection) -> PathEmulator {
        let path = link.path(direction);
        PathEmulator {
            path: path.clone(),
            changes: VecDeque::new(),
            pending_drops: link.drop.iter().copied().filter(|rule| rule.direction == direction).collect(),
            impairments: Impairments::new(link.seed, direction, link.data_only),
            queue: Queue::new(path),
            queue_sampler: QueueSampler::default(),
            transmitter_free_at: Timestamp(i64::MIN),
            is_transmitting: false,
            latest_arrival: Timestamp(i64::MIN),
        }
    }

    /// Has `settings` take effect at `time`.
    pub(super) fn change_at(&mut self, time: Timestamp, settings: PathSettings) {
        let place = self.changes.partition_point(|&(other_time, _)| other_time <= time);
        self.changes.insert(place, (time, settings));
    }

    pub(super) fn queue_len(&self) -> usize {
        self.queue.len()
    }

    /// Lets a frame enter at `now`. Its fate, unless it has to wait, goes to `decided` after any that were due by then.
    pub(super) fn offer(
        &mut self,
        now: Timestamp,
        row: usize,
        packet: LoggedPacket,
        bytes: Vec<u8>,
        decided: &mut Decided,
    ) {
        self.advance(now, decided);
        // Every frame uses up its random numbers and counts against the drop rules, even one that is too big.
        let impairment = self.impairments.draw(&packet, &self.path);
        let matches_drop_rule = self.count_against_drop_rules(&packet);
        let frame = LinkFrame { row, entered: now, packet, bytes, impairment, is_marked: false };

        if u64::from(packet.len) > self.path.max_frame_len() {
            decided.push((frame, Fate::TooBig));
        } else if matches_drop_rule {
            decided.push((frame, Fate::DroppedByRule));
        } else if impairment.lost {
            decided.push((frame, Fate::Lost));
        } else {
            self.queue_sampler.sample_until(now, self.queue.len());
            self.queue.enqueue(frame, &self.path, decided);
            if !self.is_transmitting {
                self.transmit_next(now.max(self.transmitter_free_at), decided);
            }
        }
    }

    /// Lets the transmitter work, and the schedule run, up to `now`.
    pub(super) fn advance(&mut self, now: Timestamp, decided: &mut Decided) {
        while self.is_transmitting && self.transmitter_free_at <= now {
            let start = self.transmitter_free_at;
            self.apply_changes(start);
            self.queue_sampler.sample_until(start, self.queue.len());
            self.transmit_next(start, decided);
        }
        self.apply_changes(now);
    }

    /// The time by which [`Self::advance`] must be called, if frames wait, for none to be decided after it is due.
    pub(super) fn next_decision(&self) -> Option<Timestamp> {
        if self.queue.len() == 0 {
            return None;
        }
        // Half of the least delay leaves the caller time to wake up.
        let decision = self.transmitter_free_at + (self.path.delay.0 - self.path.jitter.0) / 2;
        match self.changes.front() {
            Some(&(next_change, _)) => Some(decision.min(next_change)),
            None => Some(decision),
        }
    }

    /// The length of the queue over time, up to `now`.
    pub(super) fn into_queue_series(mut self, now: Timestamp) -> QueueSeries {
        self.queue_sampler.sample_until(now, self.queue.len());
        self.queue_sampler.into_series()
    }

    fn apply_changes(&mut self, now: Timestamp) {
        while let Some((_, settings)) = self.changes.pop_front_if(|(time, _)| *time <= now) {
            settings.apply_to(&mut self.path);
        }
    }

    /// Counts `packet` in each rule for its kind, and returns whether it is the frame that one of them drops.
    fn count_against_drop_rules(&mut self, packet: &LoggedPacket) -> bool {
        for rule in &mut self.pending_drops {
            if packet.is(rule.kind) {
                rule.nth = rule.nth.saturating_sub(1);
            }
        }
        let pending_before = self.pending_drops.len();
        self.pending_drops.retain(|rule| rule.nth > 0);
        self.pending_drops.len() < pending_before
    }

    /// Sends the queue's next frame from `start`, if it has one, and works out when that arrives.
    fn transmit_next(&mut self, start: Timestamp, decided: &mut Decided) {
        let next = self.queue.dequeue(start, &self.path, decided);
        self.is_transmitting = next.is_some();
        let Some(frame) = next else { return };
        let Impairment { held_back, duplicated, corrupted_at, jitter, .. } = frame.impairment;

        let transmission = self.path.rate.time_for(frame.packet.len.into());
        self.transmitter_free_at = start + transmission;
        // The jitter was drawn as the frame entered, and the delay may have been shortened since.
        let delay = (self.path.delay.0 + jitter).at_least_zero();
        self.latest_arrival = self.latest_arrival.max(self.transmitter_free_at + delay);
        let hold = if held_back { self.path.reorder_delay.0 } else { TimeDelta::ZERO };
        let delivery = Delivery {
            arrival: self.latest_arrival + hold,
            queued: start - frame.entered,
            transmission,
            held: held_back,
            duplicated,
            corrupted: corrupted_at.is_some(),
            marked: frame.is_marked,
        };
        decided.push((frame, Fate::Delivered(delivery)));
    }
}
