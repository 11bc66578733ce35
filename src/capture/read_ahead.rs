//! The thread that fills batches ahead of the caller, and the channels that pass them to and fro.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{io, thread};

use super::Error;
use super::batch::Batch;
use super::input::ByteCount;

/// How many batches the thread may fill before the caller hands one back.
const READ_AHEAD_BATCHES: usize = 8;
/// Used batches go back this many at a time. Waking the thread is a system call, and costs as much as analyzing
/// dozens of frames.
const RECYCLED_TOGETHER: usize = READ_AHEAD_BATCHES / 2;

/// Fills batches from one kind of input.
pub(super) trait Producer: Send {
    /// Adds to a cleared batch, and returns whether more may follow. What it added counts even if it fails.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error>;
}

/// A batch, with the state of its producer after filling it.
pub(super) struct FilledBatch {
    pub batch: Batch,
    /// The bytes taken from the inputs so far.
    pub bytes_read: u64,
    /// Whether more batches follow, or the failure that came after this one's frames.
    pub has_more: Result<bool, Error>,
}

impl FilledBatch {
    /// Clears `batch` and has `producer` fill it.
    pub(crate) fn produce(
        producer: &mut impl Producer,
        mut batch: Batch,
        bytes_read: &ByteCount,
    ) -> FilledBatch {
        batch.clear();
        let has_more = producer.fill(&mut batch);
        FilledBatch { batch, bytes_read: bytes_read.load(Ordering::Relaxed), has_more }
    }

    fn is_last(&self) -> bool {
        !matches!(self.has_more, Ok(true))
    }
}

/// The caller's end of the reading thread. Once this is dropped, the thread ends at its next batch.
pub(super) struct ReadAhead {
    filled: Receiver<FilledBatch>,
    used: Sender<Vec<Batch>>,
    /// The used batches that have not gone back yet.
    gathered: Vec<Batch>,
}

impl ReadAhead {
    /// Starts the thread. `first` is a batch that the caller has already produced; if it is the last, no thread is
    /// needed.
    pub(crate) fn start(
        mut producer: impl Producer + 'static,
        first: Option<FilledBatch>,
        bytes_read: ByteCount,
    ) -> io::Result<ReadAhead> {
        let (filled_sender, filled) = mpsc::channel();
        let (used, used_receiver) = mpsc::channel();
        let needs_thread = first.as_ref().is_none_or(|first| !first.is_last());
        if let Some(first) = first {
            // This cannot fail, because the receiver is still here.
            let _ = filled_sender.send(first);
        }
        let fill_batches = move || {
            // Once the new batches are used up, the loop waits for recycled ones, which bounds the read-ahead.
            let new_batches = (0..READ_AHEAD_BATCHES).map(|_| Batch::default());
            for batch in new_batches.chain(used_receiver.into_iter().flatten()) {
                let filled = FilledBatch::produce(&mut producer, batch, &bytes_read);
                let is_last = filled.is_last();
                if filled_sender.send(filled).is_err() || is_last {
                    break;
                }
            }
        };
        if needs_thread {
            thread::Builder::new().name("capture".to_owned()).spawn(fill_batches)?;
        }
        Ok(ReadAhead { filled, used, gathered: Vec::new() })
    }

    /// Waits up to `timeout` for the next batch.
    pub(crate) fn receive(&self, timeout: Duration) -> Result<FilledBatch, RecvTimeoutError> {
        self.filled.recv_timeout(timeout)
    }

    /// Hands a batch back to be filled again, unless the thread has ended.
    pub(crate) fn recycle(&mut self, batch: Batch) {
        self.gathered.push(batch);
        if self.gathered.len() == RECYCLED_TOGETHER {
            let _ = self.used.send(std::mem::take(&mut self.gathered));
        }
    }
}
