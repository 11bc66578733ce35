//! Captures at one interface of the lab network, into memory.

use std::io;
use std::thread::{self, JoinHandle};

use super::namespace::Namespace;
use super::{join, refused};
use crate::capture::{self, LiveSettings, Source, Stopper};
use crate::lab::Error;
use crate::lab::outcome::HostCapture;

/// A capture that is running.
pub(super) struct Recorder {
    stopper: Stopper,
    thread: JoinHandle<Result<FinishedCapture, capture::Error>>,
}

/// What a [`Recorder`] ends with.
#[derive(Default)]
pub(super) struct FinishedCapture {
    pub frames: HostCapture,
    /// Frames that the kernel dropped, or for which there was no room.
    pub missed: u64,
}

impl Recorder {
    /// Starts a capture in `namespace`. Frames past `max_bytes` are counted and not kept.
    pub(super) fn start(
        namespace: &Namespace,
        settings: LiveSettings,
        max_bytes: usize,
    ) -> Result<Recorder, Error> {
        let settings = LiveSettings { promiscuous: false, ..settings };
        let open = || Source::live(&settings).map_err(io::Error::other);
        let source = namespace.run_inside(open).map_err(refused("capture"))?;
        let stopper = source.stopper();
        let thread = thread::spawn(move || record(source, max_bytes));
        Ok(Recorder { stopper, thread })
    }

    /// Asks the capture to end. That takes a moment, so several are best asked before any is waited for.
    pub(super) fn stop(&self) {
        self.stopper.stop();
    }

    /// Waits for a capture that has been asked to end.
    pub(super) fn finish(self) -> Result<FinishedCapture, Error> {
        join(self.thread, "capture")
    }
}

/// Keeps the frames of `source` until it is stopped.
fn record(mut source: Source, max_bytes: usize) -> Result<FinishedCapture, capture::Error> {
    let mut recorded = FinishedCapture::default();
    while let Some(batch) = source.next_batch()? {
        for frame in batch.frames() {
            let has_room = recorded.frames.captured_bytes() < max_bytes;
            match frame.meta.time {
                Some(time) if has_room => recorded.frames.push(time, frame.meta.wire_len, frame.data),
                _ => recorded.missed += 1,
            }
        }
    }
    recorded.missed += source.info().dropped.unwrap_or(0);
    Ok(recorded)
}
