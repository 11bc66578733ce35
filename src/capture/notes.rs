//! What the capturing host knows about live frames, and the queue in which frames wait for it.
//!
//! Finding a frame's process takes milliseconds, and a flow's first frames should have it too. So batches wait here,
//! while the interface goes on being read. A batch that has waited too long goes on without.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use serde::{Deserialize, Serialize};

use super::Error;
use super::batch::Batch;
use super::info::InfoUpdate;
use super::read_ahead::Producer;
use crate::base::process::Process;

/// The longest that a batch waits. Only a host with very many sockets needs more than a few milliseconds.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// The most batches that wait. They take 32 MiB if all are full.
const MAX_WAITING_BATCHES: usize = 128;
/// The pause between looks at the last batches, once there is no interface to read meanwhile.
const LAST_BATCHES_SLEEP: Duration = Duration::from_millis(2);

/// What the capturing host says about one live frame.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HostNote {
    /// The name of the interface that the frame's cooked header gives by its index.
    pub interface_name: Option<Arc<str>>,
    /// The processes that hold the sockets at the packet's source and at its destination.
    pub processes: [Option<Arc<Process>>; 2],
}

/// Makes the notes for live frames. It runs on the capture's thread, so none of its methods may wait.
pub(crate) trait NoteTaker: Send {
    /// Starts on the notes for a batch that has just been captured.
    fn begin(&mut self, batch: &Batch);

    /// Whether the notes for the oldest batch that is not finished are complete.
    fn is_ready(&self) -> bool;

    /// Finishes the oldest batch, and adds a note for each of its frames with what is known by now.
    fn finish(&mut self, notes: &mut Vec<HostNote>);

    /// A problem that the user has not been told of yet.
    fn take_warning(&mut self) -> Option<String>;
}

/// A producer whose batches are those of `inner`, with notes.
pub(super) struct WithNotes<P> {
    inner: P,
    taker: Box<dyn NoteTaker>,
    /// The batches that wait for their notes, oldest first, each with the time when it was read.
    waiting: VecDeque<(Batch, Instant)>,
    /// Empty batches, kept for their memory.
    spare: Vec<Batch>,
    /// What `inner` said last: that more may follow, that it has ended, or why it failed.
    has_more: Result<bool, Error>,
}

impl<P: Producer> WithNotes<P> {
    pub(super) fn new(inner: P, taker: Box<dyn NoteTaker>) -> WithNotes<P> {
        WithNotes { inner, taker, waiting: VecDeque::new(), spare: Vec::new(), has_more: Ok(true) }
    }

    /// Reads one batch and queues it. One without frames has only `updates` to give.
    fn read(&mut self, updates: &mut Vec<InfoUpdate>) {
        let mut batch = self.spare.pop().unwrap_or_default();
        self.has_more = self.inner.fill(&mut batch);
        updates.append(&mut batch.contents.updates);
        if batch.is_empty() {
            self.spare.push(batch);
        } else {
            self.taker.begin(&batch);
            self.waiting.push_back((batch, Instant::now()));
        }
    }

    /// Takes the oldest batch, with its notes, if it is to wait no longer.
    fn take_due(&mut self) -> Option<Batch> {
        let (_, read_at) = self.waiting.front()?;
        let must_go = self.waiting.len() >= MAX_WAITING_BATCHES || read_at.elapsed() >= MAX_WAIT;
        if !must_go && !self.taker.is_ready() {
            return None;
        }
        let (mut batch, _) = self.waiting.pop_front()?;
        self.taker.finish(&mut batch.notes);
        Some(batch)
    }
}

impl<P: Producer> Producer for WithNotes<P> {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let mut updates = Vec::from_iter(self.taker.take_warning().map(InfoUpdate::Warning));
        let mut due = self.take_due();
        if due.is_none() {
            if matches!(self.has_more, Ok(true)) {
                self.read(&mut updates);
            } else {
                thread::sleep(LAST_BATCHES_SLEEP);
            }
            due = self.take_due();
        }
        if let Some(due) = due {
            self.spare.push(mem::replace(batch, due));
        }
        batch.contents.updates = updates;
        if self.waiting.is_empty() { mem::replace(&mut self.has_more, Ok(true)) } else { Ok(true) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Timestamp;
    use crate::capture::{Frame, LinkType};

    /// Gives a batch of one frame for each of its numbers, and then fails.
    struct Numbered(std::ops::Range<u8>);

    impl Producer for Numbered {
        fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
            let number = self.0.next().ok_or(Error::unusable("interface", "was lost"))?;
            batch.push_copy(&Frame::new(Timestamp(0), LinkType::RAW, &[number]));
            Ok(true)
        }
    }

    /// Is ready only once it has been shown this many batches.
    struct ReadyAfter(usize);

    impl NoteTaker for ReadyAfter {
        fn begin(&mut self, _: &Batch) {
            self.0 = self.0.saturating_sub(1);
        }

        fn is_ready(&self) -> bool {
            self.0 == 0
        }

        fn finish(&mut self, notes: &mut Vec<HostNote>) {
            notes.push(HostNote::default());
        }

        fn take_warning(&mut self) -> Option<String> {
            None
        }
    }

    #[test]
    fn slow_notes_neither_stop_the_reading_nor_lose_frames_before_a_failure() {
        let mut producer = WithNotes::new(Numbered(0..200), Box::new(ReadyAfter(200)));
        let mut numbers = Vec::new();
        loop {
            let mut batch = Batch::default();
            let has_more = producer.fill(&mut batch);
            assert!(producer.waiting.len() < MAX_WAITING_BATCHES);
            assert_eq!(batch.notes.len(), batch.len());
            numbers.extend(batch.frames().map(|frame| frame.data[0]));
            if has_more.is_err() {
                break;
            }
        }
        assert_eq!(numbers, Vec::from_iter(0..200));
    }
}
