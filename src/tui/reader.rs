//! Reads a capture in the background: stores its frames, and publishes a report that grows with it.

use std::sync::Arc;
use std::thread;

use parking_lot::{Mutex, MutexGuard};

use super::task::error_message;
use crate::analysis::{Conclusion, Snapshot};
use crate::base::units::Timestamp;
use crate::capture::{Source, SourceInfo};
use crate::history::{History, HistoryWriter};
use crate::metrics::Record;
use crate::pipeline::{FrameSink, Needs, Pipeline, RecordSink, StoreSink};
use crate::report::{Builder, Keep, Report, now};
use crate::store::Store;

/// Temporary disk for live input. Past it, the oldest packets are dropped.
const LIVE_DISK_BYTES: u64 = 1_000_000_000;
/// Rows in each table once a file has been read. Totals and findings cover everything.
const FILE_ROWS: usize = 100_000;
/// Rows in each table while a capture grows. They are few because each new report copies them.
const GROWING_ROWS: usize = 5_000;
/// Further rows in each table of live input, for its newest records.
const NEWEST_ROWS: usize = 1_000;

/// A builder with the rows that the UI's tables have for `source`, before it has been read or once it `is_done`.
pub(crate) fn report_builder(source: &SourceInfo, is_done: bool) -> Builder {
    match (source.is_live, is_done) {
        (true, _) => Builder::new(Keep::Top(GROWING_ROWS)).with_newest(NEWEST_ROWS),
        (false, false) => Builder::new(Keep::Top(GROWING_ROWS)),
        (false, true) => Builder::new(Keep::Top(FILE_ROWS)),
    }
}

/// How far the reading has come.
#[derive(Clone, Default)]
pub(crate) struct Status {
    /// The source's description, without its secrets and comments.
    pub info: SourceInfo,
    pub report: Arc<Report>,
    /// The records that the report was made from.
    pub history: Arc<History>,
    /// Rises with each new report.
    pub version: u64,
    pub is_done: bool,
    /// Why the reading ended early, if it did.
    pub failure: Option<String>,
}

/// A capture that is being read, or has been. Any thread may hold one.
#[derive(Clone)]
pub(crate) struct Handle {
    pub store: Store,
    status: Arc<Mutex<Status>>,
}

impl Handle {
    /// Starts to read `source` on a new thread.
    pub(crate) fn start(source: Source) -> Handle {
        let frames = if source.info().is_live {
            StoreSink::newest_frames(LIVE_DISK_BYTES)
        } else {
            StoreSink::whole_frames(&source)
        };
        let handle = Handle { store: frames.store(), status: Arc::default() };
        handle.publish_info(source.info());
        let for_thread = handle.clone();
        thread::spawn(move || read(source, frames, &for_thread));
        handle
    }

    pub(crate) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock()
    }

    fn publish_info(&self, info: &SourceInfo) {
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

    fn publish_report(&self, mut report: Report, history: History, source: &SourceInfo) {
        if let Some(now) = history.now().filter(|_| source.is_live) {
            now::put_past_findings_last(&mut report, now);
        }
        let mut status = self.status();
        status.version += 1;
        let old = (
            std::mem::replace(&mut status.report, Arc::new(report)),
            std::mem::replace(&mut status.history, Arc::new(history)),
        );
        // Freeing a large report under the lock would delay the next key.
        drop(status);
        drop(old);
    }
}

fn read(mut source: Source, frames: StoreSink, handle: &Handle) {
    let secrets = SecretsSink::default();
    let publisher = ReportPublisher {
        handle,
        growing: report_builder(source.info(), false),
        of_file: (!source.info().is_live).then(|| report_builder(source.info(), true)),
        history: HistoryWriter::new(&source),
        secrets: secrets.clone(),
    };
    let result = Pipeline::new(&mut source)
        // This comes before the store, because a frame's interface must be known by the time the frame can be saved.
        .with_progress(|info| handle.publish_info(info))
        .frames_to(frames)
        .frames_to(secrets)
        .records_to(publisher)
        .run();
    let mut status = handle.status();
    status.failure = result.err().map(error_message);
    status.is_done = true;
}

/// Passes TLS secrets from the analysis's thread to the one that keeps the history.
#[derive(Clone, Default)]
struct SecretsSink(Arc<Mutex<Vec<u8>>>);

impl FrameSink for SecretsSink {
    fn on_tls_secrets(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        self.0.lock().extend(lines);
        Ok(())
    }
}

/// Publishes a report for each snapshot, and one at the end.
struct ReportPublisher<'a> {
    handle: &'a Handle,
    growing: Builder,
    /// For a file, the builder of the last report, which has longer tables.
    of_file: Option<Builder>,
    history: HistoryWriter,
    secrets: SecretsSink,
}

impl ReportPublisher<'_> {
    /// Publishes the report of `builder`, which has had every record that has ended.
    fn publish(&mut self, mut builder: Builder, open: Snapshot, source: &SourceInfo) {
        for record in open.records() {
            builder.add(record);
        }
        let report = builder.finish(open.conclusion.clone(), source);
        let secrets = std::mem::take(&mut *self.secrets.0.lock());
        self.history.add_tls_secrets(&secrets);
        self.handle.publish_report(report, self.history.with_open(open), source);
    }
}

impl RecordSink for ReportPublisher<'_> {
    fn needs(&self) -> Needs {
        Needs::RECORDS | Needs::SNAPSHOTS
    }

    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        self.history.add(records);
        for record in records {
            self.growing.add(record);
            if let Some(builder) = &mut self.of_file {
                builder.add(record);
            }
        }
        Ok(())
    }

    fn on_snapshot(&mut self, snapshot: &Snapshot, source: &SourceInfo) {
        self.publish(self.growing.clone(), snapshot.clone(), source);
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        let builder = self.of_file.take().unwrap_or_else(|| self.growing.clone());
        self.handle.publish_info(source);
        self.publish(builder, Snapshot { groups: Vec::new(), conclusion: conclusion.clone() }, source);
    }
}
