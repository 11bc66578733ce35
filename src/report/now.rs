//! The last minute of a live capture: its figures second by second, its findings, and what is newest in it.

use super::hangs::{Hang, Hangs};
use super::pulse::PulseTally;
use super::shortlist::Shortlist;
use super::{Builder, Keep, Pulse, Report, has_one_server};
use crate::analysis::Conclusion;
use crate::base::units::{Period, TimeDelta, Timestamp};
use crate::capture::SourceInfo;
use crate::findings::Finding;
use crate::metrics::Record;
use crate::metrics::flow::FlowRecord;
use crate::metrics::frame::FrameFigures;
use crate::pipeline::{Needs, RecordSink};
use crate::proto::transaction::Transaction;

/// How far back the present reaches.
pub(crate) const LAST_MINUTE: TimeDelta = TimeDelta::secs(60);
/// The latest figures are of this long: enough to steady them, and short enough to follow a change.
pub(crate) const LATEST: TimeDelta = TimeDelta::secs(5);
/// A finding that has not been seen for this long is over. It outlasts a resolver's or a client's usual retry.
pub(crate) const OVER_AFTER: TimeDelta = TimeDelta::secs(10);
/// How many of the newest flows and failures are kept, which is more than a tall window shows.
const NEWEST: usize = 60;

/// How long ago `finding` was last seen, if it is over by `now`.
pub(crate) fn over_for(finding: &Finding, now: TimeDelta) -> Option<TimeDelta> {
    Some(now - finding.end?).filter(|&ago| ago >= OVER_AFTER)
}

/// Moves the findings of `report` that are over by `now` behind those that are not.
pub(crate) fn put_past_findings_last(report: &mut Report, now: TimeDelta) {
    report.findings.sort_by_key(|finding| over_for(finding, now).is_some());
}

/// The present state of a capture.
#[derive(Default)]
pub(crate) struct Now {
    /// The time that it covers.
    pub period: Period,
    /// The period ends before the present, because the user's range of time does.
    pub is_past: bool,
    /// Each whole second of the period, earliest first.
    pub seconds: Vec<Pulse>,
    /// The last few seconds of the period.
    pub latest: Pulse,
    /// The report on the period, with only the findings about the traffic that are not over.
    pub report: Report,
    /// The findings of the period that are over, the latest first.
    pub past_findings: Vec<Finding>,
    pub hangs: Vec<Hang>,
    /// The requests that failed last, and the flows that started last. The newest come first.
    pub failures: Vec<Box<dyn Transaction>>,
    pub flows: Vec<FlowRecord>,
}

impl Now {
    /// Takes its findings and its verdict from `present`, which covers only the last [`OVER_AFTER`]. A finding on the
    /// whole minute would describe and cite its worst case, which may belong to an earlier incident.
    pub(crate) fn with_findings_of(self, present: Now) -> Now {
        Now { report: present.report, ..self }
    }

    /// How long a time [`Now::latest`] covers.
    pub(crate) fn latest_length(&self) -> TimeDelta {
        self.period.length().min(LATEST)
    }
}

/// Folds the frames and records of a period into a [`Now`]. They must have been narrowed to that period.
pub(crate) struct NowSink {
    period: Period,
    seconds: Vec<PulseTally>,
    latest: PulseTally,
    builder: Builder,
    hangs: Hangs,
    failures: Shortlist<dyn Transaction, TimeDelta>,
    flows: Shortlist<FlowRecord, TimeDelta>,
    conclusion: Conclusion,
}

impl NowSink {
    pub(crate) fn new(period: Period) -> NowSink {
        let seconds = (period.end.as_secs().floor() - period.start.as_secs().ceil()).max(0.0) as usize;
        NowSink {
            period,
            seconds: vec![PulseTally::default(); seconds],
            latest: PulseTally::default(),
            builder: Builder::new(Keep::Top(0)).without_services(),
            hangs: Hangs::at(period.end),
            failures: Shortlist::new(
                NEWEST,
                |failure| failure.period().end,
                |failure| failure.common().first_frame(),
            ),
            flows: Shortlist::new(NEWEST, |flow| flow.start, |flow| Some(flow.first_frame)),
            conclusion: Conclusion::default(),
        }
    }

    /// Has `add` count something that happened at `time`, in its second and among the latest.
    fn count_at(&mut self, time: TimeDelta, add: impl Fn(&mut PulseTally)) {
        let NowSink { period, seconds, latest, .. } = self;
        let index = time.as_secs() - period.start.as_secs().ceil();
        if let Some(second) = seconds.get_mut(index as usize).filter(|_| index >= 0.0) {
            add(second);
        }
        if time <= period.end && period.end - time < LATEST {
            add(latest);
        }
    }

    fn add_transaction(&mut self, transaction: &(dyn Transaction + 'static)) {
        if transaction.waiting_since().is_some() {
            return self.hangs.add(transaction);
        }
        let common = transaction.common();
        if has_one_server(&common) {
            self.count_at(transaction.period().end, |pulse| pulse.add_request(&common));
        }
        if common.outcome.is_failure() {
            self.failures.offer(transaction);
        }
    }

    pub(crate) fn finish(self) -> Now {
        let NowSink { period, seconds, latest, builder, hangs, failures, flows, conclusion } = self;
        let seconds = seconds.iter().map(PulseTally::finish).collect();
        let mut now = Now { period, seconds, latest: latest.finish(), ..Now::default() };
        now.report = builder.finish(conclusion, &SourceInfo::default());
        let findings = &mut now.report.findings;
        findings.retain(|finding| !finding.kind.is_about_capture());
        now.past_findings =
            findings.extract_if(.., |finding| over_for(finding, now.period.end).is_some()).collect();
        // Those that ended in the same second keep their order, in which a cause comes before what it held up.
        now.past_findings
            .sort_by_key(|finding| std::cmp::Reverse(finding.end.map(|end| end.as_secs() as i64)));

        now.hangs = hangs.into_list();
        now.failures = failures.in_order();
        now.failures.sort_by_cached_key(|failure| std::cmp::Reverse(failure.period().end));
        now.flows = flows.in_order().into_iter().rev().map(|flow| *flow).collect();
        now
    }
}

impl RecordSink for NowSink {
    fn needs(&self) -> Needs {
        Needs::RECORDS | Needs::FRAME_FIGURES
    }

    fn on_frames(&mut self, frames: &[FrameFigures], capture_start: Timestamp) {
        for frame in frames {
            self.count_at(frame.time - capture_start, |pulse| pulse.add_frame(frame));
        }
    }

    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        for record in records {
            self.builder.add(record);
            match record {
                Record::Flow(flow) => self.flows.offer(flow),
                Record::Transaction(transaction) => self.add_transaction(transaction.as_ref()),
            }
        }
        Ok(())
    }

    fn on_context(&mut self, records: &[Record]) {
        for record in records {
            self.builder.add_context(record);
        }
    }

    fn on_end(&mut self, conclusion: &Conclusion, _: &SourceInfo) {
        self.conclusion = conclusion.clone();
    }
}
