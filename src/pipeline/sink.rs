//! The two kinds of sink, and how sinks combine: a pair feeds both its members, and `()` is no sink.

use std::ops::ControlFlow;

use super::EndedInterval;
use crate::analysis::{Analysis, Conclusion, Needs, Snapshot};
use crate::base::units::Timestamp;
use crate::capture::{Frame, SourceInfo};
use crate::fields::AnnotatedFrame;
use crate::metrics::Record;
use crate::metrics::frame::FrameFigures;
use crate::proto::http::BodyId;

/// Receives each frame as it is analyzed. It runs on the analysis's thread, so a slow one slows the reading.
pub(crate) trait FrameSink {
    /// The work that the analysis must do for this sink. What no sink needs is skipped.
    fn needs(&self) -> Needs {
        Needs::ANNOTATIONS
    }

    /// Called once, before anything is read.
    fn on_start(&mut self, _source: &SourceInfo) -> anyhow::Result<()> {
        Ok(())
    }

    /// Called before each batch of frames. A pipe's interfaces and comments are known only from its first batch.
    fn on_batch_start(&mut self, _source: &SourceInfo) {}

    /// Receives new lines of TLS key logs, before the frames that came with them.
    fn on_tls_secrets(&mut self, _lines: &[u8]) -> anyhow::Result<()> {
        Ok(())
    }

    /// Receives the frame that `analysis` has just observed. `Break` ends the reading.
    #[inline]
    fn on_frame(&mut self, _frame: &Frame, _analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        Ok(ControlFlow::Continue(()))
    }

    /// Called after each batch of frames, and ten times a second while live input is silent.
    fn on_batch_end(&mut self, _source: &SourceInfo) -> anyhow::Result<()> {
        Ok(())
    }
}

/// Receives the records of flows and transactions, on the records thread. An error ends the reading.
pub(crate) trait RecordSink: Send {
    /// The work that the analysis must do for this sink. What no sink needs is skipped.
    fn needs(&self) -> Needs {
        Needs::RECORDS
    }

    /// Receives records in the order in which they finished, which is not the order of their first frames. Their start
    /// times count from `capture_start`. While live input is silent, this is called with no records.
    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()>;

    /// With [`Needs::FRAME_FIGURES`], receives the next frames. A flow's frames come before its records.
    fn on_frames(&mut self, _frames: &[FrameFigures], _capture_start: Timestamp) {}

    /// Receives records that lie outside the reading's scope. They may explain those within it, and count for nothing.
    fn on_context(&mut self, _records: &[Record]) {}

    /// If the reading is cut into intervals, receives the end of each, with the records that were still open then.
    fn on_interval(&mut self, _interval: EndedInterval, _snapshot: &Snapshot) -> anyhow::Result<()> {
        Ok(())
    }

    /// With [`Needs::BODIES`], receives the next bytes of an HTTP body. All of a body comes before its record.
    fn on_body_data(&mut self, _body: BodyId, _bytes: &[u8]) -> anyhow::Result<()> {
        Ok(())
    }

    /// With [`Needs::SNAPSHOTS`], receives from time to time the records that `on_records` has yet to get, as they
    /// would be if the capture ended now.
    fn on_snapshot(&mut self, _snapshot: &Snapshot, _source: &SourceInfo) {}

    /// Called once after the last record, on the thread that runs the pipeline.
    fn on_end(&mut self, _conclusion: &Conclusion, _source: &SourceInfo) {}
}

/// A sink that calls `on_frame` with each frame, and with the annotations that it `needs`.
pub(crate) fn each_frame(
    needs: Needs,
    on_frame: impl FnMut(AnnotatedFrame) -> anyhow::Result<ControlFlow<()>>,
) -> impl FrameSink {
    EachFrame { needs, on_frame }
}

struct EachFrame<F> {
    needs: Needs,
    on_frame: F,
}

impl<F: FnMut(AnnotatedFrame) -> anyhow::Result<ControlFlow<()>>> FrameSink for EachFrame<F> {
    fn needs(&self) -> Needs {
        self.needs
    }

    #[inline]
    fn on_frame(&mut self, frame: &Frame, analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        (self.on_frame)(AnnotatedFrame { frame, annotations: analysis.annotations() })
    }
}

/// A sink that calls `on_record` with each record.
pub(crate) fn each_record(on_record: impl FnMut(&Record) -> anyhow::Result<()> + Send) -> impl RecordSink {
    EachRecord(on_record)
}

struct EachRecord<F>(F);

impl<F: FnMut(&Record) -> anyhow::Result<()> + Send> RecordSink for EachRecord<F> {
    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        records.iter().try_for_each(&mut self.0)
    }
}

/// A sink that only tells its function how far the source has been read.
pub(super) struct Progress<F>(pub F);

impl<F: FnMut(&SourceInfo)> FrameSink for Progress<F> {
    fn needs(&self) -> Needs {
        Needs::empty()
    }

    fn on_batch_end(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        (self.0)(source);
        Ok(())
    }
}

impl FrameSink for () {
    fn needs(&self) -> Needs {
        Needs::empty()
    }
}

impl RecordSink for () {
    fn needs(&self) -> Needs {
        Needs::empty()
    }

    fn on_records(&mut self, _: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        Ok(())
    }
}

impl<A: FrameSink, B: FrameSink> FrameSink for (A, B) {
    fn needs(&self) -> Needs {
        self.0.needs() | self.1.needs()
    }

    fn on_start(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        self.0.on_start(source)?;
        self.1.on_start(source)
    }

    fn on_batch_start(&mut self, source: &SourceInfo) {
        self.0.on_batch_start(source);
        self.1.on_batch_start(source);
    }

    fn on_tls_secrets(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        self.0.on_tls_secrets(lines)?;
        self.1.on_tls_secrets(lines)
    }

    /// Both sinks see the frame, even if the first wants no more.
    #[inline]
    fn on_frame(&mut self, frame: &Frame, analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        let first = self.0.on_frame(frame, analysis)?;
        let second = self.1.on_frame(frame, analysis)?;
        Ok(if first.is_break() { first } else { second })
    }

    fn on_batch_end(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        self.0.on_batch_end(source)?;
        self.1.on_batch_end(source)
    }
}

impl<A: RecordSink, B: RecordSink> RecordSink for (A, B) {
    fn needs(&self) -> Needs {
        self.0.needs() | self.1.needs()
    }

    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        self.0.on_records(records, capture_start)?;
        self.1.on_records(records, capture_start)
    }

    fn on_frames(&mut self, frames: &[FrameFigures], capture_start: Timestamp) {
        self.0.on_frames(frames, capture_start);
        self.1.on_frames(frames, capture_start);
    }

    fn on_context(&mut self, records: &[Record]) {
        self.0.on_context(records);
        self.1.on_context(records);
    }

    fn on_interval(&mut self, interval: EndedInterval, snapshot: &Snapshot) -> anyhow::Result<()> {
        self.0.on_interval(interval, snapshot)?;
        self.1.on_interval(interval, snapshot)
    }

    fn on_body_data(&mut self, body: BodyId, bytes: &[u8]) -> anyhow::Result<()> {
        self.0.on_body_data(body, bytes)?;
        self.1.on_body_data(body, bytes)
    }

    fn on_snapshot(&mut self, snapshot: &Snapshot, source: &SourceInfo) {
        self.0.on_snapshot(snapshot, source);
        self.1.on_snapshot(snapshot, source);
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        self.0.on_end(conclusion, source);
        self.1.on_end(conclusion, source);
    }
}

impl<S: FrameSink> FrameSink for &mut S {
    fn needs(&self) -> Needs {
        S::needs(self)
    }

    fn on_start(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        S::on_start(self, source)
    }

    fn on_batch_start(&mut self, source: &SourceInfo) {
        S::on_batch_start(self, source);
    }

    fn on_tls_secrets(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        S::on_tls_secrets(self, lines)
    }

    #[inline]
    fn on_frame(&mut self, frame: &Frame, analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        S::on_frame(self, frame, analysis)
    }

    fn on_batch_end(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        S::on_batch_end(self, source)
    }
}

impl<S: RecordSink> RecordSink for &mut S {
    fn needs(&self) -> Needs {
        S::needs(self)
    }

    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        S::on_records(self, records, capture_start)
    }

    fn on_frames(&mut self, frames: &[FrameFigures], capture_start: Timestamp) {
        S::on_frames(self, frames, capture_start);
    }

    fn on_context(&mut self, records: &[Record]) {
        S::on_context(self, records);
    }

    fn on_interval(&mut self, interval: EndedInterval, snapshot: &Snapshot) -> anyhow::Result<()> {
        S::on_interval(self, interval, snapshot)
    }

    fn on_body_data(&mut self, body: BodyId, bytes: &[u8]) -> anyhow::Result<()> {
        S::on_body_data(self, body, bytes)
    }

    fn on_snapshot(&mut self, snapshot: &Snapshot, source: &SourceInfo) {
        S::on_snapshot(self, snapshot, source);
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        S::on_end(self, conclusion, source);
    }
}
