//! Decides which flows and transactions lie in a range of time, and what part of each long flow does.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::analysis::Conclusion;
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta, Timestamp};
use crate::flow::EventCount;
use crate::metrics::Record;
use crate::metrics::flow::{Excerpt, FlowRecord};
use crate::metrics::frame::FrameFigures;
use crate::proto::transaction::Transaction;

/// A range of a capture's time, with what the open flows have done in it.
#[derive(Clone)]
pub(crate) struct Window {
    period: Period,
    capture_start: Timestamp,
    /// The open flows that have had a frame or a request in the range.
    excerpts: HashMap<FlowId, Excerpt>,
    /// The lowest and the highest number of the frames counted.
    frames: Option<(FrameNo, FrameNo)>,
}

impl Window {
    pub(crate) fn new(period: Period, capture_start: Timestamp) -> Window {
        Window { period, capture_start, excerpts: HashMap::default(), frames: None }
    }

    pub(super) fn holds(&self, time: Timestamp) -> bool {
        (self.period.start..=self.period.end).contains(&(time - self.capture_start))
    }

    /// Counts a frame of the range.
    pub(crate) fn add_frame(&mut self, frame: &FrameFigures) {
        let (lowest, highest) = self.frames.unwrap_or((frame.number, frame.number));
        self.frames = Some((lowest.min(frame.number), highest.max(frame.number)));
        if let Some(flow) = frame.open_flow() {
            let excerpt = self.excerpts.entry(flow).or_insert_with(|| Excerpt::new(self.period));
            excerpt.add(frame, frame.time - self.capture_start);
        }
    }

    /// Whether any of `transaction` lies in the range.
    pub(super) fn admits(&mut self, transaction: &dyn Transaction) -> bool {
        let mut period = transaction.period();
        let is_still_waiting = transaction.waiting_since().is_some();
        if is_still_waiting && transaction.interruption().is_none() {
            period.end = TimeDelta(i64::MAX);
        }
        let overlaps = self.period.overlaps(period);
        // A request that hangs goes on after its flow's last frame, and brings that flow into the range.
        if overlaps && is_still_waiting {
            self.excerpts.entry(transaction.common().flow).or_insert_with(|| Excerpt::new(self.period));
        }
        overlaps
    }

    /// The `record` of `flow` as the range shows it, or `None` if the flow was not open in the range.
    pub(crate) fn narrow<'a>(&self, record: &'a Record, flow: &FlowRecord) -> Option<Cow<'a, Record>> {
        if self.period.holds(flow.period()) {
            return Some(Cow::Borrowed(record));
        }
        let excerpt = match self.excerpts.get(&flow.id) {
            Some(excerpt) => excerpt.clone(),
            None if self.period.overlaps(flow.period()) => Excerpt::new(self.period),
            None => return None,
        };
        Some(Cow::Owned(Record::Flow(Box::new(FlowRecord {
            excerpt: Some(Box::new(excerpt)),
            ..flow.clone()
        }))))
    }

    /// Forgets a flow that has ended.
    pub(crate) fn forget(&mut self, flow: FlowId) {
        self.excerpts.remove(&flow);
    }

    /// Takes out of `conclusion` what happened outside any flow and outside the range.
    pub(crate) fn narrow_conclusion(&self, conclusion: &mut Conclusion) {
        let Window { period, capture_start, .. } = *self;
        let has_any = |frames: &[FrameNo]| {
            self.frames.is_some_and(|(lowest, highest)| {
                frames.iter().any(|frame| (lowest..=highest).contains(frame))
            })
        };

        conclusion.pings.retain(|ping| period.overlaps(ping.period));
        for ping in &mut conclusion.pings {
            ping.loss_period.take_if(|lost| !period.overlaps(*lost));
        }
        conclusion.traces.retain(|trace| trace.hops.iter().any(|hop| has_any(&hop.frames)));
        let flowless = &mut conclusion.flowless;
        flowless.bounces.retain(|bounces| period.overlaps(bounces.period));
        flowless.neighbours.list.retain(|requests| period.overlaps(requests.period(capture_start)));
        flowless.wifi.retain(|failure| {
            period
                .overlaps(Period { start: failure.first - capture_start, end: failure.last - capture_start })
        });
        if !has_any(&conclusion.totals.malformed.frames) {
            conclusion.totals.malformed = EventCount::default();
        }
    }
}
