//! The frames that wait for a link's transmitter, and the disciplines that choose which to send and which to drop.

mod codel;
mod fq_codel;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use self::codel::CodelQueue;
use self::fq_codel::FqCodel;
use super::impairment::Impairment;
use super::{Fate, LinkPath, LoggedPacket};
use crate::base::units::Timestamp;

/// A queue discipline. AQM is active queue management: dropping frames before the queue is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub(crate) enum Aqm {
    #[default]
    #[serde(alias = "drop-tail", alias = "drop_tail")]
    #[value(aliases = ["drop-tail", "drop_tail"])]
    Droptail,
    Codel,
    #[serde(alias = "fq-codel")]
    #[value(alias = "fq-codel")]
    FqCodel,
}

/// A frame on the link, from when it enters until its fate is known.
pub(super) struct LinkFrame {
    /// Its row in the link's log.
    pub row: usize,
    pub entered: Timestamp,
    pub packet: LoggedPacket,
    pub bytes: Vec<u8>,
    pub impairment: Impairment,
    /// Whether the queue has marked it with ECN, in place of dropping it.
    pub is_marked: bool,
}

/// Frames whose fates have just been decided.
pub(super) type Decided = Vec<(LinkFrame, Fate)>;

/// The queue of one direction of a link.
pub(super) enum Queue {
    DropTail(VecDeque<LinkFrame>),
    Codel(CodelQueue),
    FqCodel(FqCodel),
}

impl Queue {
    pub(super) fn new(path: &LinkPath) -> Queue {
        match path.aqm {
            Aqm::Droptail => Queue::DropTail(VecDeque::new()),
            Aqm::Codel => Queue::Codel(CodelQueue::default()),
            Aqm::FqCodel => Queue::FqCodel(FqCodel::default()),
        }
    }

    /// How many frames wait. The one that is being transmitted is not among them.
    pub(super) fn len(&self) -> usize {
        match self {
            Queue::DropTail(frames) => frames.len(),
            Queue::Codel(queue) => queue.len(),
            Queue::FqCodel(queues) => queues.len(),
        }
    }

    /// Adds `frame`. If the queue is full, that frame or others are dropped.
    pub(super) fn enqueue(&mut self, frame: LinkFrame, path: &LinkPath, dropped: &mut Decided) {
        let is_full = self.len() >= path.queue.0 as usize;
        match self {
            Queue::FqCodel(queues) => queues.enqueue(frame, path, dropped),
            _ if is_full => dropped.push((frame, Fate::QueueFull)),
            Queue::DropTail(frames) => frames.push_back(frame),
            Queue::Codel(queue) => queue.push(frame),
        }
    }

    /// Takes the frame to transmit at `now`. Others may be dropped on the way to it.
    pub(super) fn dequeue(
        &mut self,
        now: Timestamp,
        path: &LinkPath,
        dropped: &mut Decided,
    ) -> Option<LinkFrame> {
        match self {
            Queue::DropTail(frames) => frames.pop_front(),
            Queue::Codel(queue) => queue.dequeue(now, path, dropped),
            Queue::FqCodel(queues) => queues.dequeue(now, path, dropped),
        }
    }
}

#[cfg(test)]
mod tests;
