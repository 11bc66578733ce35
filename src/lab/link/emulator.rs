//! A whole link at work: its two directions, the frames that are in flight on it, and its log.

use std::collections::BTreeMap;

use super::path::PathEmulator;
use super::queue::Decided;
use super::{Fate, Link, LinkChange, LinkDirection, LogEntry, LoggedPacket, QueueSeries, rewrite};
use crate::base::units::Timestamp;

/// The most frames that a run logs, whose entries take about 300 MB. Later frames still cross the link.
pub(crate) const MAX_LOGGED_FRAMES: usize = 2_000_000;

/// Orders frames in flight by when they are due, and then by when they entered the link.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct DeliveryOrder {
    arrival: Timestamp,
    /// The frame's row in the log, which lies past the end once the log is full.
    row: usize,
    /// Whether it is the second of a frame that is delivered twice.
    is_copy: bool,
}

/// A frame that has reached the far end of the link.
pub(crate) struct ArrivedFrame {
    pub direction: LinkDirection,
    /// When it was due.
    pub arrival: Timestamp,
    pub bytes: Vec<u8>,
}

/// What a link leaves when its run is over.
pub(crate) struct LinkRecord {
    /// Every frame's fate, in the order in which frames entered each direction.
    pub log: Vec<LogEntry>,
    /// Frames past the log's limit.
    pub unlogged: u64,
    /// Indexed by direction.
    pub queues: [QueueSeries; 2],
}

/// Is shown the direction and the intact bytes of each frame that the link drops or corrupts.
pub(crate) type LossWatcher = Box<dyn FnMut(LinkDirection, &[u8]) + Send>;

/// A link that takes frames in and gives them out, on its caller's clock. That clock must not go back.
pub(crate) struct LinkEmulator {
    /// Indexed by direction.
    paths: [PathEmulator; 2],
    in_flight: BTreeMap<DeliveryOrder, (LinkDirection, Vec<u8>)>,
    /// A frame is logged as stranded when it enters, and that stands unless it is dropped or transmitted.
    log: Vec<LogEntry>,
    log_limit: usize,
    /// Frames that entered the link, logged or not.
    frames_offered: usize,
    /// Empty between calls. It is kept for its capacity.
    decided: Decided,
    loss_watcher: Option<LossWatcher>,
}

impl LinkEmulator {
    /// An idle link that logs up to `log_limit` frames. Its schedule is left for [`Self::change`].
    pub(crate) fn new(link: &Link, log_limit: usize) -> LinkEmulator {
        LinkEmulator {
            paths: LinkDirection::BOTH.map(|direction| PathEmulator::new(link, direction)),
            in_flight: BTreeMap::new(),
            log: Vec::new(),
            log_limit,
            frames_offered: 0,
            decided: Decided::new(),
            loss_watcher: None,
        }
    }

    /// Schedules `change`, whose time counts from `start`.
    pub(crate) fn change(&mut self, start: Timestamp, change: &LinkChange) {
        for direction in LinkDirection::BOTH {
            if change.applies_to(direction) {
                self.paths[direction as usize].change_at(start + change.at.0, change.settings.clone());
            }
        }
    }

    pub(crate) fn watch_losses(&mut self, watcher: LossWatcher) {
        self.loss_watcher = Some(watcher);
    }

    /// Lets an Ethernet frame enter at `now`.
    pub(crate) fn offer(&mut self, direction: LinkDirection, now: Timestamp, bytes: Vec<u8>) {
        let packet = LoggedPacket::read(&bytes);
        if self.log.len() < self.log_limit {
            self.log.push(LogEntry { time: now, direction, packet, fate: Fate::Stranded });
        }
        self.paths[direction as usize].offer(now, self.frames_offered, packet, bytes, &mut self.decided);
        self.frames_offered += 1;
        self.carry_out_decisions(direction);
    }

    /// Tells one direction that no frame will enter it before `now`, so that its queue can move on.
    pub(crate) fn advance(&mut self, direction: LinkDirection, now: Timestamp) {
        self.paths[direction as usize].advance(now, &mut self.decided);
        self.carry_out_decisions(direction);
    }

    /// Logs each fate that has been decided, and sends the frames that were not dropped on their way.
    fn carry_out_decisions(&mut self, direction: LinkDirection) {
        for (mut frame, fate) in self.decided.drain(..) {
            if let Some(entry) = self.log.get_mut(frame.row) {
                entry.fate = fate;
            }
            if let Some(watcher) = &mut self.loss_watcher
                && fate.is_loss()
            {
                watcher(direction, &frame.bytes);
            }
            let Fate::Delivered(delivery) = fate else { continue };
            if let Some(share) = frame.impairment.corrupted_at {
                rewrite::flip_bit(&mut frame.bytes, frame.packet.payload_len, share);
            }
            let order = DeliveryOrder { arrival: delivery.arrival, row: frame.row, is_copy: false };
            if delivery.duplicated {
                self.in_flight
                    .insert(DeliveryOrder { is_copy: true, ..order }, (direction, frame.bytes.clone()));
            }
            self.in_flight.insert(order, (direction, frame.bytes));
        }
    }

    /// When the next frame in flight is due.
    pub(crate) fn next_arrival(&self) -> Option<Timestamp> {
        self.in_flight.first_key_value().map(|(order, _)| order.arrival)
    }

    /// The time by which [`Self::advance`] must next be called, if frames wait in a queue.
    pub(crate) fn next_decision(&self) -> Option<Timestamp> {
        self.paths.iter().filter_map(PathEmulator::next_decision).min()
    }

    /// Removes the next frame in flight, if it is due by `now`.
    pub(crate) fn take_arrived(&mut self, now: Timestamp) -> Option<ArrivedFrame> {
        let next = self.in_flight.first_entry()?;
        let arrival = next.key().arrival;
        if arrival > now {
            return None;
        }
        let (direction, bytes) = next.remove();
        Some(ArrivedFrame { direction, arrival, bytes })
    }

    /// How many frames wait to go in `direction`.
    pub(crate) fn queue_len(&self, direction: LinkDirection) -> usize {
        self.paths[direction as usize].queue_len()
    }

    /// Ends the run at `now`. Frames that are still on the link are logged as stranded.
    pub(crate) fn finish(mut self, now: Timestamp) -> LinkRecord {
        for order in self.in_flight.keys().filter(|order| !order.is_copy) {
            if let Some(entry) = self.log.get_mut(order.row) {
                entry.fate = Fate::Stranded;
            }
        }
        LinkRecord {
            unlogged: (self.frames_offered - self.log.len()) as u64,
            log: self.log,
            queues: self.paths.map(|path| path.into_queue_series(now)),
        }
    }
}
