//! Feeds a sink the part of a history that lies within a scope.

use std::ops::{ControlFlow, Range};

use super::{AnalysisSettings, History};
use crate::analysis::{Analysis, Conclusion, ENDED_BATCH_LEN, Needs};
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::capture::{Batch, SourceInfo};
use crate::pipeline::{Narrowed, RecordSink};
use crate::scope::{Scope, Selection, Sieve, TimePoint};
use crate::store::Store;

/// The frames that are fed between two reports of progress.
const STRIDE_FRAMES: u32 = 16_384;

/// One folding of a history.
pub(crate) struct Replay<'a> {
    pub history: &'a History,
    pub store: &'a Store,
    pub source: &'a SourceInfo,
    pub scope: Scope,
    /// What the scope's filter has picked from the stored frames.
    pub selection: Selection,
}

impl Replay<'_> {
    /// The time from which both records and frames are still held, if any have been let go.
    pub(crate) fn held_since(&self) -> Option<TimeDelta> {
        if self.history.file_settings.is_some() {
            return None;
        }
        let first = self.store.frames().start;
        let oldest_frame = self.store.entry(FrameNo(first)).filter(|_| first > 1);
        let frames_since = oldest_frame.zip(self.store.start()).map(|(oldest, start)| oldest.time - start);
        self.history.forgotten_until.max(frames_since)
    }

    /// Feeds `sink`, and gives it back. `progress` is told how many frames of how many are done, and says whether to go on.
    pub(crate) fn run<S: RecordSink>(
        mut self,
        sink: S,
        progress: impl Fn(usize, usize) -> bool,
    ) -> anyhow::Result<S> {
        let conclusion = &self.history.open.conclusion;
        let start = conclusion.totals.start.unwrap_or_default();
        // What is only partly remembered would give wrong figures, so the range begins after it.
        if let Some(held_since) =
            self.held_since().filter(|&since| since > self.scope.range.period(start).start)
        {
            self.scope.range.since = Some(TimePoint::Offset(held_since));
        }

        let sieve = Sieve::new(&self.scope, Some(std::mem::take(&mut self.selection)));
        let mut narrowed = Narrowed { sieve: Some(sieve), sink };
        // The store may be ahead of the records.
        let frames = 1..u32::try_from(conclusion.totals.packets + 1).unwrap_or(u32::MAX);
        let conclusion = match &self.history.file_settings {
            Some(settings) if self.history.forgotten_until.is_some() => {
                &self.analyze_again(settings, frames, start, &mut narrowed, progress)?
            }
            _ => {
                self.feed_records(frames, start, &mut narrowed, progress)?;
                conclusion
            }
        };
        narrowed.on_end(conclusion, self.source);
        Ok(narrowed.sink)
    }

    fn feed_records(
        &self,
        mut frames: Range<u32>,
        start: Timestamp,
        sink: &mut impl RecordSink,
        progress: impl Fn(usize, usize) -> bool,
    ) -> anyhow::Result<()> {
        // Live input comes in order of time and is folded again and again, so what is older than the range is skipped.
        let mut since = TimeDelta(i64::MIN);
        if self.source.is_live {
            since = self.scope.range.period(start).start;
            frames.start = self.store.first_frame_from(start + since);
        }

        // The sieve learns the capture's start with the frames, so it is told even if the range has none.
        sink.on_frames(&[], start);
        for first in frames.clone().step_by(STRIDE_FRAMES as usize) {
            if !progress((first - frames.start) as usize, frames.len()) {
                return Ok(());
            }
            sink.on_frames(
                &self.store.figures(first..frames.end.min(first.saturating_add(STRIDE_FRAMES))),
                start,
            );
        }
        let ended = self.history.chunks.iter().filter(|chunk| chunk.end >= since).map(|chunk| &chunk.records);
        for records in ended.chain(&self.history.open.groups) {
            sink.on_records(records, Some(start))?;
        }
        Ok(())
    }

    fn analyze_again(
        &self,
        settings: &AnalysisSettings,
        frames: Range<u32>,
        start: Timestamp,
        sink: &mut impl RecordSink,
        progress: impl Fn(usize, usize) -> bool,
    ) -> anyhow::Result<Conclusion> {
        let mut analysis = Analysis::new(Needs::RECORDS | Needs::FRAME_FIGURES);
        analysis.set_port_rules(&settings.port_rules);
        let mut batch = Batch::default();
        batch.tls_secrets.clone_from(&settings.tls_secrets);
        batch.max_flows = settings.max_flows;
        analysis.begin_batch(&batch);

        let mut figures = Vec::new();
        let early_end = self.store.try_visit_range(frames.clone(), |stored| {
            analysis.observe(stored.frame);
            figures.push(analysis.frame_figures(stored.frame.meta.wire_len));
            if analysis.ended_len() < ENDED_BATCH_LEN && figures.len() < STRIDE_FRAMES as usize {
                return ControlFlow::Continue(());
            }
            sink.on_frames(&figures, start);
            figures.clear();
            match sink.on_records(&analysis.take_records(), Some(start)) {
                Ok(()) if progress(stored.annotations.number.0 as usize, frames.len()) => {
                    ControlFlow::Continue(())
                }
                result => ControlFlow::Break(result),
            }
        })?;
        early_end.transpose()?;

        sink.on_frames(&figures, start);
        let mut result = Ok(());
        let conclusion = analysis.finish_in_batches(|analysis| {
            let records = analysis.take_records();
            if result.is_ok() {
                result = sink.on_records(&records, Some(start));
            }
        });
        result.map(|()| conclusion)
    }
}
