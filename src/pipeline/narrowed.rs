//! Narrows what a sink of records gets to a scope.

use std::ops::ControlFlow;
use std::slice;

use super::EndedInterval;
use super::{Needs, Pipeline, RecordSink, StoreSink, each_frame};
use crate::analysis::{Conclusion, Snapshot};
use crate::base::units::Timestamp;
use crate::capture::{Source, SourceInfo};
use crate::fields::filter::Filter;
use crate::metrics::Record;
use crate::metrics::frame::FrameFigures;
use crate::proto::http::BodyId;
use crate::scope::{Selection, Sieve, Sifted};

/// Reads all of `source` to find what `filter` picks from it.
pub(crate) fn select(
    source: &mut Source,
    mut filter: Filter,
    progress: impl FnMut(&SourceInfo),
) -> anyhow::Result<Selection> {
    let mut selection = Selection::default();
    if filter.needs_later_frames() {
        let frames = StoreSink::whole_frames(source);
        let store = frames.store();
        Pipeline::new(source).frames_to(frames).with_progress(progress).run()?;
        store.visit_range(store.frames(), |frame| selection.try_frame(&mut filter, frame))?;
    } else {
        let try_frame = each_frame(filter.needs(), |frame| {
            selection.try_frame(&mut filter, frame);
            Ok(ControlFlow::Continue(()))
        });
        Pipeline::new(source).frames_to(try_frame).with_progress(progress).run()?;
    }
    Ok(selection)
}

/// A sink behind a sieve.
pub(crate) struct Narrowed<S> {
    /// `None` lets everything through.
    pub sieve: Option<Sieve>,
    pub sink: S,
}

impl<S: RecordSink> RecordSink for Narrowed<S> {
    fn needs(&self) -> Needs {
        self.sink.needs() | if self.sieve.is_some() { Needs::FRAME_FIGURES } else { Needs::empty() }
    }

    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        let Some(sieve) = &mut self.sieve else { return self.sink.on_records(records, capture_start) };
        for sifted in sieve.sift_records(records) {
            match sifted {
                Sifted::Within(record) => self.sink.on_records(slice::from_ref(&record), capture_start)?,
                Sifted::Context(record) => self.sink.on_context(slice::from_ref(&record)),
            }
        }
        Ok(())
    }

    fn on_frames(&mut self, frames: &[FrameFigures], capture_start: Timestamp) {
        match &mut self.sieve {
            Some(sieve) => self.sink.on_frames(&sieve.sift_frames(frames, capture_start), capture_start),
            None => self.sink.on_frames(frames, capture_start),
        }
    }

    fn on_context(&mut self, records: &[Record]) {
        self.sink.on_context(records);
    }

    fn on_interval(&mut self, interval: EndedInterval, snapshot: &Snapshot) -> anyhow::Result<()> {
        let Some(sieve) = &mut self.sieve else { return self.sink.on_interval(interval, snapshot) };
        // An interval that has been reported cannot gain the earlier traffic of a flow that matches later.
        self.sink.on_context(&sieve.start_afresh());
        self.sink.on_context(&sieve.context_in(snapshot));
        self.sink.on_interval(interval, &sieve.narrow_snapshot(snapshot))
    }

    fn on_body_data(&mut self, body: BodyId, bytes: &[u8]) -> anyhow::Result<()> {
        self.sink.on_body_data(body, bytes)
    }

    fn on_snapshot(&mut self, snapshot: &Snapshot, source: &SourceInfo) {
        match &mut self.sieve {
            Some(sieve) => self.sink.on_snapshot(&sieve.narrow_snapshot(snapshot), source),
            None => self.sink.on_snapshot(snapshot, source),
        }
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        match &self.sieve {
            Some(sieve) => self.sink.on_end(&sieve.narrow_conclusion(conclusion), source),
            None => self.sink.on_end(conclusion, source),
        }
    }
}
