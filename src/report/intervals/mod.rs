//! `--every`: the figures and findings of each interval of a capture, as the interval ends.
//!
//! Each request is counted once, in the interval in which its outcome becomes known. So the intervals add up to the
//! report.

mod output;

use foldhash::HashMap;

pub(crate) use self::output::{HEADING, IntervalSummary};
use super::hangs::Hangs;
use super::pulse::PulseTally;
use super::{Builder, Keep, has_one_server};
use crate::analysis::{Conclusion, Snapshot};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta, Timestamp};
use crate::capture::SourceInfo;
use crate::findings::Severity;
use crate::flow::TimeSpan;
use crate::metrics::Record;
use crate::metrics::flow::FlowRecord;
use crate::metrics::frame::FrameFigures;
use crate::metrics::scope::ScopeTotals;
use crate::pipeline::{EndedInterval, Needs, RecordSink};
use crate::proto::transaction::{Outcome, Transaction};
use crate::scope::Window;

/// Tells a transaction in a snapshot from the others, and finds it again when it has ended.
#[derive(PartialEq, Eq, Hash)]
struct TransactionId {
    kind: &'static str,
    flow: FlowId,
    first_frame: Option<FrameNo>,
}

impl TransactionId {
    fn of(transaction: &dyn Transaction) -> TransactionId {
        let common = transaction.common();
        TransactionId { kind: transaction.kind().key, flow: common.flow, first_frame: common.first_frame() }
    }
}

/// What has been counted of the interval that is under way.
struct Interval {
    pulse: PulseTally,
    new_flows: u64,
    /// The losses of numbered UDP, which the totals of a report leave out.
    lost_datagrams: u64,
    totals: ScopeTotals,
    builder: Builder,
    /// From the interval's start on. `None` until the capture has a frame.
    window: Option<Window>,
    /// Its transactions that had no answer when their flows ended.
    unanswered: Vec<Box<dyn Transaction>>,
}

impl Default for Interval {
    fn default() -> Interval {
        Interval {
            pulse: PulseTally::default(),
            new_flows: 0,
            lost_datagrams: 0,
            totals: ScopeTotals::default(),
            builder: Builder::new(Keep::Top(0)).without_services(),
            window: None,
            unanswered: Vec::new(),
        }
    }
}

/// The numbered UDP packets that a flow lost, in its excerpt if it has one.
fn lost_datagrams(flow: &FlowRecord) -> u64 {
    match &flow.excerpt {
        _ if flow.has_acks() => 0,
        Some(excerpt) => excerpt.segments.net_lost(),
        None => flow.directions().iter().filter_map(|(direction, ..)| direction.lost_segments).sum(),
    }
}

/// The part of `span` that lies within the range of `scope`, in a capture that began at `origin`. `None` if none does.
fn within_range(span: TimeSpan, scope: Option<&ScopeTotals>, origin: Timestamp) -> Option<TimeSpan> {
    let Some(ScopeTotals { since, until, .. }) = scope else { return Some(span) };
    let first = since.map_or(span.first, |since| span.first.max(origin + since));
    let last = until.map_or(span.last, |until| span.last.min(origin + until));
    let is_whole = (first, last) == (span.first, span.last);
    (is_whole || first < last).then(|| TimeSpan::new(first, last))
}

/// Gives `print` the summary of each interval.
pub(crate) struct IntervalSink<F> {
    print: F,
    current: Interval,
    /// The end of the last interval.
    start: Option<Timestamp>,
    capture_start: Option<Timestamp>,
    /// The transactions that have been counted while their flows keep them open, and whether each had failed by then.
    counted: HashMap<TransactionId, bool>,
    /// The packets that the kernel had dropped by the end of the last interval.
    earlier_drops: u64,
    /// How the capture ended, and how many packets the kernel had dropped by then.
    conclusion: Conclusion,
    final_drops: Option<u64>,
}

impl<F: FnMut(&IntervalSummary) -> anyhow::Result<()> + Send> IntervalSink<F> {
    pub(crate) fn new(print: F) -> Self {
        IntervalSink {
            print,
            current: Interval::default(),
            start: None,
            capture_start: None,
            counted: HashMap::default(),
            earlier_drops: 0,
            conclusion: Conclusion::default(),
            final_drops: None,
        }
    }

    /// Prints the last interval, which the capture's end has cut short. Call it once the pipeline has run.
    pub(crate) fn finish(&mut self) -> anyhow::Result<()> {
        let Some(start) = self.start.or(self.capture_start) else { return Ok(()) };
        if self.current.pulse.counts.packets == 0 && self.current.pulse.counts.requests == 0 {
            return Ok(());
        }
        let conclusion = std::mem::take(&mut self.conclusion);
        let last =
            EndedInterval { span: TimeSpan::new(start, conclusion.now), drops_so_far: self.final_drops };
        self.on_interval(last, &Snapshot { groups: Vec::new(), conclusion })
    }

    /// The start of the interval that is under way, counted from the capture's first frame.
    fn offset(&self) -> TimeDelta {
        self.start
            .zip(self.capture_start)
            .map_or(TimeDelta(i64::MIN), |(start, capture_start)| start - capture_start)
    }

    fn window(&mut self) -> &mut Window {
        let period = Period { start: self.offset(), end: TimeDelta(i64::MAX) };
        self.current.window.get_or_insert_with(|| Window::new(period, self.capture_start.unwrap_or_default()))
    }

    fn add_flow(&mut self, record: &Record, flow: &FlowRecord) {
        self.current.new_flows += u64::from(flow.start >= self.offset());
        match self.window().narrow(record, flow) {
            Some(narrowed) => {
                if let Record::Flow(flow) = &*narrowed {
                    self.current.lost_datagrams += lost_datagrams(flow);
                }
                self.current.builder.add(&narrowed);
            }
            None => self.current.builder.add_context(record),
        }
    }

    /// Counts a transaction whose outcome is known. `had_failed` is given if it has been counted before.
    fn add_transaction(&mut self, record: &Record, transaction: &dyn Transaction, had_failed: Option<bool>) {
        let common = transaction.common();
        let Interval { pulse, builder, .. } = &mut self.current;
        match had_failed {
            None if has_one_server(&common) => pulse.add_request(&common),
            None => {}
            // An alert can undo a handshake long after it.
            Some(false) if common.outcome.is_failure() => pulse.counts.failed += 1,
            Some(_) => return,
        }
        builder.add(record);
    }

    /// Counts what is still open at the end of an interval.
    fn add_open(&mut self, record: &Record, hangs: &mut Hangs) {
        let transaction = match record {
            Record::Flow(flow) => return self.add_flow(record, flow),
            Record::Transaction(transaction) => transaction.as_ref(),
        };
        let outcome = transaction.common().outcome;
        if transaction.waiting_since().is_some() {
            hangs.add(transaction);
            // The rules judge a request that has hung for long, although it may yet be answered.
            self.current.builder.add(record);
        } else if outcome != Outcome::Unknown {
            let had_failed = self.counted.insert(TransactionId::of(transaction), outcome.is_failure());
            self.add_transaction(record, transaction, had_failed);
        }
    }
}

impl<F: FnMut(&IntervalSummary) -> anyhow::Result<()> + Send> RecordSink for IntervalSink<F> {
    fn needs(&self) -> Needs {
        Needs::RECORDS | Needs::SNAPSHOTS | Needs::FRAME_FIGURES
    }

    fn on_frames(&mut self, frames: &[FrameFigures], capture_start: Timestamp) {
        self.capture_start = Some(capture_start);
        for frame in frames {
            self.window().add_frame(frame);
            self.current.pulse.add_frame(frame);
            self.current.totals.add(frame, capture_start);
        }
    }

    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        for record in records {
            match record {
                Record::Flow(flow) => {
                    self.add_flow(record, flow);
                    self.window().forget(flow.id);
                }
                Record::Transaction(transaction) => {
                    let had_failed = self.counted.remove(&TransactionId::of(transaction.as_ref()));
                    self.add_transaction(record, transaction.as_ref(), had_failed);
                    if transaction.waiting_since().is_some() {
                        self.current.unanswered.push(transaction.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn on_context(&mut self, records: &[Record]) {
        for record in records {
            self.current.builder.add_context(record);
        }
    }

    fn on_interval(&mut self, interval: EndedInterval, snapshot: &Snapshot) -> anyhow::Result<()> {
        let origin = self.capture_start.unwrap_or(interval.span.first);
        let span = within_range(interval.span, snapshot.conclusion.scope.as_deref(), origin);
        let mut hangs = Hangs::at(span.unwrap_or(interval.span).last - origin);
        for record in snapshot.records() {
            self.add_open(record, &mut hangs);
        }
        let mut conclusion = snapshot.conclusion.clone();
        self.window().narrow_conclusion(&mut conclusion);

        let Interval { pulse, new_flows, lost_datagrams, totals, builder, unanswered, .. } =
            std::mem::take(&mut self.current);
        let dropped = interval.drops_so_far.map(|drops| drops.saturating_sub(self.earlier_drops));
        self.earlier_drops = interval.drops_so_far.unwrap_or(0);
        self.start = Some(interval.span.last);
        let Some(span) = span else { return Ok(()) };

        for transaction in &unanswered {
            hangs.add(transaction.as_ref());
        }
        conclusion.scope = Some(Box::new(totals));
        let mut report = builder.finish(conclusion, &SourceInfo { dropped, ..SourceInfo::default() });
        // A harmless trait of the capture would be repeated for every interval.
        report
            .findings
            .retain(|finding| !finding.kind.is_about_capture() || finding.severity > Severity::Note);
        let mut pulse = pulse.finish();
        // The report leaves out the drops that were not the network's.
        pulse.segments.lost = (report.capture.counts.lost_segments + lost_datagrams).cast_signed();
        (self.print)(&IntervalSummary { span, pulse, new_flows, hangs: hangs.into_list(), report })
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        self.conclusion = conclusion.clone();
        self.final_drops = source.dropped;
    }
}
