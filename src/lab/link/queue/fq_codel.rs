//! FQ-CoDel (RFC 8290): a CoDel queue for each flow. The queues take turns, and one that has just become busy goes
//! first, so a sparse flow such as a ping never waits behind a download.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::SocketAddr;

use super::codel::CodelQueue;
use super::{Decided, LinkFrame};
use crate::base::units::Timestamp;
use crate::lab::link::{Fate, LinkPath, LoggedProtocol};

/// The RFC's default number of queues (section 5.2.5).
const MAX_QUEUES: usize = 1024;
/// The most frames that one overflow drops (section 4.1).
const MAX_OVERFLOW_DROPS: usize = 64;

/// A protocol, a source and a destination.
type FiveTuple = (LoggedProtocol, SocketAddr, SocketAddr);

/// The queue of one flow.
#[derive(Default)]
struct FlowQueue {
    frames: CodelQueue,
    /// The bytes that it may still send in its turn. It may overdraw them by one frame.
    credits: i64,
    /// Whether it is in the list of new queues or in that of old ones.
    is_active: bool,
}

/// The queues of all flows, and the order in which they are served.
#[derive(Default)]
pub(in crate::lab::link) struct FqCodel {
    queues: Vec<FlowQueue>,
    queue_of_flow: HashMap<FiveTuple, usize>,
    /// Queues that have not yet used up their first turn.
    new_queues: VecDeque<usize>,
    old_queues: VecDeque<usize>,
    /// The frames in all queues.
    len: usize,
}

/// The bytes that a queue may send in one turn: a full frame (section 5.2.4).
fn quantum(path: &LinkPath) -> i64 {
    path.max_frame_len() as i64
}

impl FqCodel {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The index of the queue for `flow`.
    ///
    /// The RFC hashes every flow, so now and then two share a queue by chance. A lab must not depend on the ports that
    /// the kernel happened to pick, so flows are hashed only once every queue is taken.
    fn classify(&mut self, flow: FiveTuple) -> usize {
        if let Some(&index) = self.queue_of_flow.get(&flow) {
            return index;
        }
        if self.queues.len() == MAX_QUEUES {
            return BuildHasherDefault::<DefaultHasher>::default().hash_one(flow) as usize % MAX_QUEUES;
        }
        self.queue_of_flow.insert(flow, self.queues.len());
        self.queues.push(FlowQueue::default());
        self.queues.len() - 1
    }

    /// Adds `frame` to its flow's queue (section 4.1).
    pub(super) fn enqueue(&mut self, frame: LinkFrame, path: &LinkPath, dropped: &mut Decided) {
        let index = self.classify((frame.packet.protocol, frame.packet.source, frame.packet.destination));
        let queue = &mut self.queues[index];
        queue.frames.push(frame);
        self.len += 1;
        if !queue.is_active {
            queue.is_active = true;
            queue.credits = quantum(path);
            self.new_queues.push_back(index);
        }
        if self.len > path.queue.0 as usize {
            self.drop_from_longest_queue(dropped);
        }
    }

    /// Drops the older half of the queue that has the most bytes.
    fn drop_from_longest_queue(&mut self, dropped: &mut Decided) {
        let Some(longest) = self.queues.iter_mut().max_by_key(|queue| queue.frames.bytes()) else { return };
        let count = longest.frames.len().div_ceil(2).min(MAX_OVERFLOW_DROPS);
        for frame in std::iter::from_fn(|| longest.frames.pop()).take(count) {
            dropped.push((frame, Fate::QueueFull));
        }
        self.len -= count;
    }

    /// Takes the next frame of the queue whose turn it is (section 4.2).
    pub(super) fn dequeue(
        &mut self,
        now: Timestamp,
        path: &LinkPath,
        dropped: &mut Decided,
    ) -> Option<LinkFrame> {
        loop {
            let is_new = !self.new_queues.is_empty();
            let list = if is_new { &mut self.new_queues } else { &mut self.old_queues };
            let index = *list.front()?;
            let queue = &mut self.queues[index];
            if queue.credits <= 0 {
                queue.credits += quantum(path);
                list.pop_front();
                self.old_queues.push_back(index);
                continue;
            }

            let len_before = queue.frames.len();
            let frame = queue.frames.dequeue(now, path, dropped);
            self.len -= len_before - queue.frames.len();
            if let Some(frame) = frame {
                queue.credits -= i64::from(frame.packet.len);
                return Some(frame);
            }

            list.pop_front();
            if is_new {
                // Otherwise a flow that sent at just the right rate would always be new, and starve the old ones.
                self.old_queues.push_back(index);
            } else {
                queue.is_active = false;
            }
        }
    }
}
