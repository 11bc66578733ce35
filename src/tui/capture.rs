//! The open capture: a thread that reads, analyzes and stores it, and the UI's view of how far that has come.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::job::rest_after;
use crate::analysis::Analysis;
use crate::capture::{Source, SourceInfo, Stopper};
use crate::metrics::flow::FlowRecord;
use crate::report::{Builder, Keep, Report};
use crate::store::{Store, Writer};
use crate::units::FlowId;

/// Temporary disk for live input, past which the oldest packets go.
const LIVE_DISK_BYTES: u64 = 1_000_000_000;
/// Rows in each table, once a file is read and while a capture grows. Totals and findings cover everything.
const FILE_ROWS: usize = 100_000;
const GROWING_ROWS: usize = 5_000;

/// A panic on any thread ends the program, so a poisoned lock is never used for long.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error with its causes, for the screen.
pub fn explain(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}

#[derive(Clone, Default)]
pub struct Status {
    /// Without its secrets and comments.
    pub info: SourceInfo,
    pub report: Arc<Report>,
    /// Rises with each new report.
    pub version: u64,
    pub is_done: bool,
    pub failure: Option<String>,
}

/// What other threads need of a capture.
#[derive(Clone)]
pub struct Handle {
    pub store: Store,
    status: Arc<Mutex<Status>>,
}

impl Handle {
    pub fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    fn describe(&self, info: &SourceInfo) {
        self.status().info = SourceInfo {
            names: info.names.clone(),
            format: info.format.clone(),
            interfaces: info.interfaces.clone(),
            warnings: info.warnings.clone(),
            comments: Vec::new(),
            tls_secrets: Vec::new(),
            ..*info
        };
    }

    fn publish(&self, report: Report) {
        let mut status = self.status();
        status.version += 1;
        let old = std::mem::replace(&mut status.report, Arc::new(report));
        drop(status);
        drop(old);
    }
}

fn read(mut source: Source, mut writer: Writer, handle: &Handle) {
    let mut analysis = Analysis::with_notes();
    // Each report along the way is a copy, so a file's long tables are kept apart until its end.
    let mut builder = Builder::new(Keep::Top(GROWING_ROWS));
    let mut whole = (!source.info().is_live).then(|| Builder::new(Keep::Top(FILE_ROWS)));
    let (mut report_due, mut has_news) = (Instant::now() + rest_after(Duration::ZERO), false);
    let mut read_all = || -> anyhow::Result<()> {
        while let Some(batch) = source.next_batch()? {
            has_news |= !batch.is_empty();
            analysis.take_keys(batch);
            for frame in batch.frames() {
                analysis.observe(&frame);
                writer.append(&frame, &analysis)?;
            }
            has_news |= source.info().dropped != handle.status().info.dropped;
            // A frame's interface must be known by the time that the frame can be saved.
            handle.describe(source.info());
            writer.commit()?;
            for record in analysis.records() {
                whole.iter_mut().for_each(|whole| whole.add(record.clone()));
                builder.add(record);
            }
            if has_news && Instant::now() >= report_due {
                let (started, mut builder) = (Instant::now(), builder.clone());
                let conclusion = analysis.snapshot(|record| builder.add(record));
                handle.publish(builder.finish(conclusion, source.info()));
                (report_due, has_news) = (Instant::now() + rest_after(started.elapsed()), false);
            }
        }
        Ok(())
    };
    let failure = read_all().err().map(explain);
    let mut builder = whole.unwrap_or(builder);
    let conclusion = analysis.finish(|record| builder.add(record));
    handle.describe(source.info());
    handle.publish(builder.finish(conclusion, source.info()));
    let mut status = handle.status();
    (status.failure, status.is_done) = (failure, true);
}

/// Its public fields change only in [`Capture::refresh`], so one draw sees one state.
pub struct Capture {
    pub handle: Handle,
    pub status: Status,
    /// The frames to show. While paused, its end and the report stand still.
    pub frames: Range<u32>,
    pub is_paused: bool,
    /// What has happened to the file since it was opened: in a word, and in full.
    pub mishap: Option<(&'static str, &'static str)>,
    stopper: Stopper,
    /// With the greatest length that it has had.
    file: Option<(File, u64)>,
}

impl Capture {
    pub fn start(source: Source) -> Capture {
        let is_live = source.info().is_live;
        let writer =
            if is_live { Writer::bounded(LIVE_DISK_BYTES) } else { Writer::new(source.plain_file()) };
        let handle = Handle { store: writer.store(), status: Arc::default() };
        handle.describe(source.info());
        let status = handle.status().clone();
        let file = source.plain_file().zip(source.info().bytes_total);
        let (stopper, shared) = (source.stopper(), handle.clone());
        thread::spawn(move || read(source, writer, &shared));
        Capture { handle, status, frames: 1..1, is_paused: false, mishap: None, stopper, file }
    }

    pub fn refresh(&mut self) {
        let (mut status, held) = (self.handle.status().clone(), self.handle.store.frames());
        if self.is_paused {
            (status.report, status.version) = (self.status.report.clone(), self.status.version);
        }
        self.frames = held.start..if self.is_paused { self.frames.end.max(held.start) } else { held.end };
        let old = std::mem::replace(&mut self.status, status).report;
        if Arc::strong_count(&old) == 1 {
            // Freeing a large one would delay the next key.
            thread::spawn(move || drop(old));
        }
        if let Some((file, len)) = &mut self.file
            && let Ok(now) = file.metadata()
        {
            *len = now.len().max(*len);
            if now.len() < *len {
                let advice = "The file has shrunk since it was opened, so its packets may be gone or wrong. Open it again.";
                self.mishap = Some(("file changed", advice));
            } else if now.nlink() == 0 && self.mishap.is_none() {
                let advice =
                    "The file was deleted or replaced. Its packets are here until you quit; w saves them.";
                self.mishap = Some(("file deleted", advice));
            }
        }
    }

    pub fn store(&self) -> &Store {
        &self.handle.store
    }

    pub fn report(&self) -> &Arc<Report> {
        &self.status.report
    }

    pub fn flow(&self, id: FlowId) -> Option<&FlowRecord> {
        let flows = &self.report().flows;
        flows.binary_search_by_key(&id, |flow| flow.id).ok().map(|index| &*flows[index])
    }

    /// More packets may yet arrive from an interface or a pipe.
    pub fn is_running(&self) -> bool {
        self.status.info.is_live && !self.status.is_done
    }

    pub fn stop(&self) {
        self.stopper.stop();
    }

    /// What to say where the capture has no `things`.
    pub fn lacks(&self, things: &str) -> String {
        if self.status.is_done {
            format!("This capture has no {things}.")
        } else {
            format!("No {things} so far.")
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.stop();
    }
}
