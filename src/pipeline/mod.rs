//! The one driver of the analysis, used by every command and by the UI.
//!
//! ```text
//! capture thread      calling thread                 records thread
//! Source ─ batches ─▶ Analysis ─ ended flows ──────▶ records ─▶ RecordSink
//!                        └─ frames, annotations ─▶ FrameSink
//! ```
//!
//! A [`Pipeline`] reads a [`Source`] to its end, or until the source's [`Stopper`](crate::capture::Stopper) or a sink
//! stops it. It passes on TLS secrets as they come, and lets flows time out while live input is silent. The analysis
//! does only the work that the sinks say they need, and the records thread exists only if one needs records.

mod intervals;
mod narrowed;
mod records;
mod sink;
mod snapshots;
mod store;

use std::thread;

pub(crate) use intervals::EndedInterval;
pub(crate) use narrowed::{Narrowed, select};
pub(crate) use sink::{FrameSink, RecordSink, each_frame, each_record};
pub(crate) use snapshots::rest_after;
pub(crate) use store::StoreSink;

use self::records::{RecordsThread, Requests};
use self::sink::Progress;
use crate::analysis::Analysis;
pub(crate) use crate::analysis::Needs;
use crate::base::memory::MemoryWatch;
use crate::base::units::TimeDelta;
use crate::capture::{Source, SourceInfo};
use crate::fields::filter::Filter;
use crate::scope::{Scope, Selection, Sieve};

/// One reading of a source, and the sinks that it feeds. Sinks are borrowed, so the caller keeps their results.
///
/// ```text
/// let mut store = StoreSink::whole_frames(&source);
/// let mut report = ReportSink::new(Keep::All);
/// Pipeline::new(&mut source).frames_to(&mut store).records_to(&mut report).run()?;
/// ```
#[must_use]
pub(crate) struct Pipeline<'a, F, R> {
    source: &'a mut Source,
    frame_sink: F,
    record_sink: R,
    sieve: Option<Sieve>,
    requests: Requests,
}

impl<'a> Pipeline<'a, (), ()> {
    /// A pipeline with no sinks yet.
    pub(crate) fn new(source: &'a mut Source) -> Self {
        Pipeline { source, frame_sink: (), record_sink: (), sieve: None, requests: Requests::default() }
    }
}

impl<'a, F: FrameSink, R: RecordSink> Pipeline<'a, F, R> {
    /// Adds a sink for frames. Sinks are called in the order in which they were added.
    pub(crate) fn frames_to<S: FrameSink>(self, sink: S) -> Pipeline<'a, (F, S), R> {
        let Pipeline { source, frame_sink, record_sink, sieve, requests } = self;
        Pipeline { source, frame_sink: (frame_sink, sink), record_sink, sieve, requests }
    }

    /// Adds a sink for records. Sinks are called in the order in which they were added.
    pub(crate) fn records_to<S: RecordSink>(self, sink: S) -> Pipeline<'a, F, (R, S)> {
        let Pipeline { source, frame_sink, record_sink, sieve, requests } = self;
        Pipeline { source, frame_sink, record_sink: (record_sink, sink), sieve, requests }
    }

    /// Narrows what the sinks of records get to `scope`. `selection` is what its filter picks from the source, if an
    /// earlier reading has shown that. Sinks of frames still get every frame.
    pub(crate) fn within(mut self, scope: &Scope, selection: Option<Selection>) -> Self {
        self.sieve = (!scope.is_everything()).then(|| Sieve::new(scope, selection));
        if self.sieve.as_ref().is_some_and(Sieve::needs_matches) {
            self.requests.filter = scope.filter.as_ref().map(|filter| filter.filter.clone());
        }
        self
    }

    /// Tells the sinks of records each time that `interval` of the capture's time has passed.
    pub(crate) fn every(mut self, interval: TimeDelta) -> Self {
        self.requests.interval = Some(interval);
        self
    }

    /// Calls `progress` after each batch of frames, and ten times a second while live input is silent.
    pub(crate) fn with_progress(self, progress: impl FnMut(&SourceInfo)) -> Pipeline<'a, impl FrameSink, R> {
        self.frames_to(Progress(progress))
    }

    /// Reads the source and feeds the sinks.
    ///
    /// If the source or a frame sink fails, the capture ends there: the record sinks still get everything that was
    /// read, and then the error is returned.
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Pipeline { source, mut frame_sink, record_sink, sieve, requests } = self;
        let mut record_sink = Narrowed { sieve, sink: record_sink };
        let filter_needs = requests.filter.as_ref().map_or(Needs::empty(), Filter::needs);
        let needs = frame_sink.needs() | record_sink.needs() | filter_needs;
        let mut analysis = Analysis::new(needs);
        analysis.set_port_rules(&source.port_rules);
        if !needs.contains(Needs::FLOW_RECORDS) {
            return read(source, &mut analysis, &mut frame_sink, None);
        }

        let (read_result, conclusion) = thread::scope(|scope| {
            let mut records = RecordsThread::spawn(scope, &mut record_sink, requests, source.info());
            let read_result = read(source, &mut analysis, &mut frame_sink, Some(&mut records));
            (read_result, records.finish(analysis))
        });
        record_sink.on_end(&conclusion?, source.info());
        read_result
    }
}

/// Analyzes batch after batch, until the source ends or a sink wants no more.
fn read(
    source: &mut Source,
    analysis: &mut Analysis,
    frame_sink: &mut impl FrameSink,
    mut records: Option<&mut RecordsThread>,
) -> anyhow::Result<()> {
    frame_sink.on_start(source.info())?;
    let mut memory = MemoryWatch::default();
    while source.next_batch()?.is_some() {
        let batch = source.current_batch();
        frame_sink.on_batch_start(source.info());
        analysis.begin_batch(batch);
        if !batch.tls_secrets.is_empty() {
            frame_sink.on_tls_secrets(&batch.tls_secrets)?;
        }
        for frame in batch.frames() {
            match &mut records {
                Some(records) if records.follows_frames() => {
                    if records.observe(&frame, analysis).is_break() {
                        return Ok(());
                    }
                }
                _ => analysis.observe(&frame),
            }
            if frame_sink.on_frame(&frame, analysis)?.is_break() {
                return frame_sink.on_batch_end(source.info());
            }
        }
        let is_silent = batch.is_empty();
        if analysis.has_late_secret() {
            source.on_late_secret();
        }
        frame_sink.on_batch_end(source.info())?;
        memory.on_batch()?;
        if let Some(records) = &mut records
            && records.on_batch_end(analysis, source.info(), is_silent).is_break()
        {
            break;
        }
    }
    Ok(())
}
