//! One direction of a link at work: the frames that are in flight on it, and its log.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::path::PathEmulator;
use super::queue::Decided;
use super::{Fate, Link, LinkChange, LinkDirection, LogEntry, LoggedPacket, QueueSeries, rewrite};
use crate::base::units::Timestamp;

/// The most frames that a run logs each way, whose entries take about 300 MB. Later frames still cross the link.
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
    /// When it was due.
    pub arrival: Timestamp,
    pub bytes: Vec<u8>,
}

/// What one direction leaves when its run is over.
#[derive(Default)]
pub(crate) struct LaneRecord {
    /// Every frame's fate, in the order in which frames entered.
    pub log: Vec<LogEntry>,
    /// Frames past the log's limit.
    pub unlogged: u64,
    pub queue: QueueSeries,
}

/// Is shown the direction and the intact bytes of each frame that the link drops or corrupts.
pub(crate) type LossWatcher = Arc<dyn Fn(LinkDirection, &[u8]) + Send + Sync>;

/// One direction of a link, which takes frames in and gives them out on its caller's clock. That must not go back.
pub(crate) struct Lane {
    direction: LinkDirection,
    path: PathEmulator,
    in_flight: BTreeMap<DeliveryOrder, Vec<u8>>,
    /// A frame is logged as stranded when it enters, and that stands unless it is dropped or transmitted.
    log: Vec<LogEntry>,
    log_limit: usize,
    /// Frames that entered, logged or not.
    frames_offered: usize,
    /// Empty between calls. It is kept for its capacity.
    decided: Decided,
    loss_watcher: Option<LossWatcher>,
}

impl Lane {
    /// An idle direction of `link` that logs up to `log_limit` frames. The schedule is left for [`Self::change`].
    pub(crate) fn new(link: &Link, direction: LinkDirection, log_limit: usize) -> Lane {
        Lane {
            direction,
            path: PathEmulator::new(link, direction),
            in_flight: BTreeMap::new(),
            log: Vec::new(),
            log_limit,
            frames_offered: 0,
            decided: Decided::new(),
            loss_watcher: None,
        }
    }

    pub(crate) fn direction(&self) -> LinkDirection {
        self.direction
    }

    /// Asks for the log's memory now, so that no frame is held up while a long log is moved. Until it is written to, it
    /// costs nothing, and without it the log just grows.
    pub(crate) fn reserve_log(&mut self) {
        let _ = self.log.try_reserve_exact(self.log_limit);
    }

    /// Schedules `change` if it is for this direction. Its time counts from `start`.
    pub(crate) fn change(&mut self, start: Timestamp, change: &LinkChange) {
        if change.applies_to(self.direction) {
            self.path.change_at(start + change.at.0, change.settings.clone());
        }
    }

    pub(crate) fn watch_losses(&mut self, watcher: LossWatcher) {
        self.loss_watcher = Some(watcher);
    }

    /// Lets an Ethernet frame enter at `now`.
    pub(crate) fn offer(&mut self, now: Timestamp, bytes: Vec<u8>) {
        let packet = LoggedPacket::read(&bytes);
        if self.log.len() < self.log_limit {
            self.log.push(LogEntry { time: now, direction: self.direction, packet, fate: Fate::Stranded });
        }
        self.path.offer(now, self.frames_offered, packet, bytes, &mut self.decided);
        self.frames_offered += 1;
        self.carry_out_decisions();
    }

    /// Says that no frame will enter before `now`, so that the queue can move on.
    pub(crate) fn advance(&mut self, now: Timestamp) {
        self.path.advance(now, &mut self.decided);
        self.carry_out_decisions();
    }

    /// Logs each fate that has been decided, and sends the frames that were not dropped on their way.
    fn carry_out_decisions(&mut self) {
        for (mut frame, fate) in self.decided.drain(..) {
            if let Some(entry) = self.log.get_mut(frame.row) {
                entry.fate = fate;
            }
            if let Some(watcher) = &self.loss_watcher
                && fate.is_loss()
            {
                watcher(self.direction, &frame.bytes);
            }
            let Fate::Delivered(delivery) = fate else { continue };
            if let Some(share) = frame.impairment.corrupted_at {
                rewrite::flip_bit(&mut frame.bytes, frame.packet.payload_len, share);
            }
            let order = DeliveryOrder { arrival: delivery.arrival, row: frame.row, is_copy: false };
            if delivery.duplicated {
                self.in_flight.insert(DeliveryOrder { is_copy: true, ..order }, frame.bytes.clone());
            }
            self.in_flight.insert(order, frame.bytes);
        }
    }

    /// When the next frame in flight is due.
    pub(crate) fn next_arrival(&self) -> Option<Timestamp> {
        self.in_flight.first_key_value().map(|(order, _)| order.arrival)
    }

    /// The time by which [`Self::advance`] must next be called, if frames wait in the queue.
    pub(crate) fn next_decision(&self) -> Option<Timestamp> {
        self.path.next_decision()
    }

    /// Removes the next frame in flight, if it is due by `now`.
    pub(crate) fn take_arrived(&mut self, now: Timestamp) -> Option<ArrivedFrame> {
        let next = self.in_flight.first_entry()?;
        let arrival = next.key().arrival;
        (arrival <= now).then(|| ArrivedFrame { arrival, bytes: next.remove() })
    }

    /// How many frames wait in the queue.
    pub(crate) fn queue_len(&self) -> usize {
        self.path.queue_len()
    }

    /// Ends the run at `now`. Frames that are still on the link are logged as stranded.
    pub(crate) fn finish(mut self, now: Timestamp) -> LaneRecord {
        for order in self.in_flight.keys().filter(|order| !order.is_copy) {
            if let Some(entry) = self.log.get_mut(order.row) {
                entry.fate = Fate::Stranded;
            }
        }
        let unlogged = (self.frames_offered - self.log.len()) as u64;
        LaneRecord { log: self.log, unlogged, queue: self.path.into_queue_series(now) }
    }
}

/// The log of a whole link: those of its two directions, each in its own order, interleaved by time.
pub(crate) fn merge_logs(up: Vec<LogEntry>, down: Vec<LogEntry>) -> Vec<LogEntry> {
    let mut merged = Vec::with_capacity(up.len() + down.len());
    let mut down = down.into_iter().peekable();
    for entry in up {
        while let Some(earlier) = down.next_if(|other| other.time < entry.time) {
            merged.push(earlier);
        }
        merged.push(entry);
    }
    merged.extend(down);
    merged
}
