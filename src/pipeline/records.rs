//! The records thread, which turns what the analysis has ended into records and gives them to the record sink.
//!
//! Making, folding and writing records costs about as much as tracking short flows does, so it has a core of its own.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{Scope, ScopedJoinHandle};

use super::RecordSink;
use super::intervals::{EndedInterval, IntervalClock};
use super::snapshots::{Occasion, SnapshotRequest, SnapshotSchedule};
use crate::analysis::{Analysis, Conclusion, ENDED_BATCH_LEN, Ended, Needs, OpenFlowRecords};
use crate::base::units::{TimeDelta, Timestamp};
use crate::capture::{Frame, SourceInfo};
use crate::fields::AnnotatedFrame;
use crate::fields::filter::Filter;
use crate::metrics::frame::FrameFigures;
use crate::proto::http::BodyId;

/// Messages that may wait for the records thread before the analysis waits too. Few, because they hold whole flows.
const QUEUE_LEN: usize = 8;
/// The queue's length while snapshots of an interface are made. The kernel drops packets if the analysis waits for
/// one, so this has room for over a second of a gigabit link, at 256 KiB of frames a message.
const INTERFACE_QUEUE_LEN: usize = 1024;

/// Thousands of flows may time out at once. The records of this many are still in the cache when the sink reads them.
const ENDED_AT_A_TIME: usize = 32;

/// The figures of this many frames are sent, even if no record has ended meanwhile.
const FRAMES_BATCH_LEN: usize = 8192;

/// An interface hands its frames over in bunches. An interval ends this long after its time, so that it has them all.
const DELIVERY_DELAY: TimeDelta = TimeDelta::millis(250);

/// What the sink is to be told besides what it needs by itself.
#[derive(Default)]
pub(super) struct Requests {
    /// Which frames pass this.
    pub filter: Option<Filter>,
    /// The end of each interval of this length.
    pub interval: Option<TimeDelta>,
}

/// What the analysis thread sends to the records thread.
enum Message {
    /// What the analysis has finished since the last such message.
    Finished {
        body_data: Vec<(BodyId, Vec<u8>)>,
        frames: Vec<FrameFigures>,
        ended: Vec<Ended>,
        capture_start: Option<Timestamp>,
    },
    Snapshot(Box<SnapshotRequest>),
}

/// The analysis thread's end of the records thread.
pub(super) struct RecordsThread<'scope> {
    queue: SyncSender<Message>,
    queue_len: usize,
    thread: ScopedJoinHandle<'scope, anyhow::Result<()>>,
    /// Send after every batch of frames, because a reader is waiting or because bodies would pile up.
    sends_every_batch: bool,
    snapshots: Option<SnapshotSchedule>,
    intervals: Option<IntervalClock>,
    /// The packets that the kernel had dropped by the end of the last batch.
    drops_so_far: Option<u64>,
    /// The figures of the frames since the last message. `None` if the sink needs none.
    frames: Option<Vec<FrameFigures>>,
    filter: Option<Filter>,
}

impl<'scope> RecordsThread<'scope> {
    pub(crate) fn spawn(
        scope: &'scope Scope<'scope, '_>,
        sink: &'scope mut impl RecordSink,
        Requests { filter, interval }: Requests,
        source: &SourceInfo,
    ) -> Self {
        let needs = sink.needs();
        let has_snapshots = needs.contains(Needs::SNAPSHOTS);
        let queue_len = if has_snapshots && source.is_interface { INTERFACE_QUEUE_LEN } else { QUEUE_LEN };
        let (queue, messages) = mpsc::sync_channel(queue_len);
        RecordsThread {
            queue,
            queue_len,
            thread: scope.spawn(move || feed_sink(messages, sink)),
            sends_every_batch: source.is_live || needs.contains(Needs::BODIES),
            // A sink that is told of intervals gets its snapshots with those.
            snapshots: (has_snapshots && interval.is_none()).then(SnapshotSchedule::new),
            intervals: interval.map(IntervalClock::new),
            drops_so_far: source.dropped,
            frames: needs.contains(Needs::FRAME_FIGURES).then(Vec::new),
            filter,
        }
    }

    /// Whether frames must go to the analysis through [`RecordsThread::observe`].
    #[inline]
    pub(crate) fn follows_frames(&self) -> bool {
        self.frames.is_some() || self.intervals.is_some()
    }

    /// Has `analysis` observe `frame`, after ending the intervals before it. Returns `Break` if the sink has failed.
    pub(crate) fn observe(&mut self, frame: &Frame, analysis: &mut Analysis) -> ControlFlow<()> {
        if let Some(time) = frame.meta.time {
            self.end_intervals(time, analysis)?;
        }
        if let Some(intervals) = &mut self.intervals {
            intervals.on_frame();
        }
        analysis.observe(frame);
        if let Some(frames) = &mut self.frames {
            let annotated = AnnotatedFrame { frame, annotations: analysis.annotations() };
            let is_match = self.filter.as_mut().is_some_and(|filter| filter.matches(annotated));
            frames.push(FrameFigures { is_match, ..analysis.frame_figures(frame.meta.wire_len) });
        }
        ControlFlow::Continue(())
    }

    /// Sends each interval that is over by `now`, with all that belongs to it.
    #[inline]
    fn end_intervals(&mut self, now: Timestamp, analysis: &mut Analysis) -> ControlFlow<()> {
        while let Some(span) = self.intervals.as_mut().and_then(|intervals| intervals.take_ended(now)) {
            analysis.wait_until(span.last);
            self.send_finished(analysis)?;
            let interval = EndedInterval { span, drops_so_far: self.drops_so_far };
            self.send_snapshot(analysis, Occasion::EndOfInterval(interval))?;
        }
        ControlFlow::Continue(())
    }

    /// Sends what has ended, and a snapshot, if it is time to. The batch had no frames if `is_silent`.
    /// Returns `Break` if the sink has failed.
    pub(crate) fn on_batch_end(
        &mut self,
        analysis: &mut Analysis,
        source: &SourceInfo,
        is_silent: bool,
    ) -> ControlFlow<()> {
        self.drops_so_far = source.dropped;
        if source.is_interface && is_silent {
            self.end_intervals(Timestamp::now() - DELIVERY_DELAY, analysis)?;
        }
        let occasion = self.snapshots.as_mut().and_then(|schedule| schedule.take_due(analysis, source));
        let has_many_frames = self.frames.as_ref().is_some_and(|frames| frames.len() >= FRAMES_BATCH_LEN);
        if self.sends_every_batch
            || occasion.is_some()
            || has_many_frames
            || analysis.ended_len() >= ENDED_BATCH_LEN
        {
            self.send_finished(analysis)?;
        }
        if let Some(occasion) = occasion {
            self.send_snapshot(analysis, occasion)?;
        }
        ControlFlow::Continue(())
    }

    fn send_finished(&mut self, analysis: &mut Analysis) -> ControlFlow<()> {
        let message = Message::Finished {
            body_data: analysis.take_body_data().collect(),
            frames: self.frames.as_mut().map(std::mem::take).unwrap_or_default(),
            ended: analysis.take_ended(),
            capture_start: analysis.capture_start(),
        };
        send(&self.queue, message)
    }

    /// The changed flows go in batches through a queue of their own, which bounds the memory that their copies take.
    fn send_snapshot(&mut self, analysis: &mut Analysis, occasion: Occasion) -> ControlFlow<()> {
        let (shared, mut changed_flows) = analysis.take_changes();
        let (flow_queue, flow_batches) = mpsc::sync_channel(self.queue_len);
        send(
            &self.queue,
            Message::Snapshot(Box::new(SnapshotRequest { shared, changed_flows: flow_batches, occasion })),
        )?;
        loop {
            let batch: Vec<_> = changed_flows.by_ref().take(ENDED_BATCH_LEN).collect();
            if batch.is_empty() {
                return ControlFlow::Continue(());
            }
            send(&flow_queue, batch)?;
        }
    }

    /// Ends everything that is still open, and waits until the sink has had the last record.
    pub(crate) fn finish(mut self, analysis: Analysis) -> anyhow::Result<Conclusion> {
        // Sending fails only if the sink has failed, and joining the thread gives that error.
        let conclusion = analysis.finish_in_batches(|analysis| _ = self.send_finished(analysis));
        drop(self.queue);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(conclusion)
    }
}

/// Waits for room in `queue`. Returns `Break` if the records thread has ended, which it does early only on an error.
fn send<T>(queue: &SyncSender<T>, item: T) -> ControlFlow<()> {
    match queue.send(item) {
        Ok(()) => ControlFlow::Continue(()),
        Err(_) => ControlFlow::Break(()),
    }
}

/// The body of the records thread.
fn feed_sink(messages: Receiver<Message>, sink: &mut impl RecordSink) -> anyhow::Result<()> {
    let mut records = Vec::new();
    let mut open_flows = OpenFlowRecords::default();
    for message in messages {
        match message {
            Message::Finished { body_data, frames, ended, capture_start } => {
                if !frames.is_empty() {
                    sink.on_frames(&frames, capture_start.unwrap_or_default());
                }
                for (body, bytes) in body_data {
                    sink.on_body_data(body, &bytes)?;
                }
                let mut ended = ended.into_iter();
                loop {
                    for item in ended.by_ref().take(ENDED_AT_A_TIME) {
                        item.make_records(&mut records);
                    }
                    sink.on_records(&records, capture_start)?;
                    open_flows.forget_ended(&records);
                    records.clear();
                    if ended.len() == 0 {
                        break;
                    }
                }
            }
            Message::Snapshot(request) => request.serve(&mut open_flows, sink)?,
        }
    }
    Ok(())
}
