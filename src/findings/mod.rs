//! Findings: what went wrong, in a sentence, with the frames that prove it and what to try next.
//!
//! Each kind of finding has one file under `rules`. A rule looks at one record at a time and reports a *case* for
//! each occurrence. Cases are grouped by kind, severity, blame and server, and each group becomes one [`Finding`], which
//! describes its worst case.

mod attempt_causes;
mod blame;
mod case;
mod cases;
mod connection_attempt;
mod excerpts;
mod failure;
mod figures;
mod flow_direction;
mod hops;
mod kind;
mod lookup_wording;
mod lost_time;
mod rejection;
mod rules;
mod scans;

use serde::Serialize;

pub use self::blame::{Blame, ServerAddress};
use self::cases::Cases;
pub(crate) use self::figures::{Figures, Quantity};
use self::flow_direction::FlowDirection;
pub use self::kind::{FindingKind, Severity};
use self::rules::{AllRules, Rule};
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::metrics::capture::CaptureTotals;
use crate::metrics::probes::PingRecord;
use crate::metrics::{FlowlessFailures, Record};

/// One thing that a capture shows to be wrong or slow. It may stand for many repeats, and describes the worst.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The rule that found it.
    pub kind: &'static FindingKind,
    /// How much it matters.
    pub severity: Severity,
    /// Where its cause lies.
    pub blame: Blame,
    /// The service that is at fault, or may be. `None` if the client, the path or the capture is to blame.
    pub server: Option<ServerAddress>,
    /// When it was first seen, counted from the capture's first frame. `None` if it concerns the whole capture.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: Option<TimeDelta>,
    /// When it was last seen.
    #[serde(rename = "end_s", serialize_with = "secs")]
    pub end: Option<TimeDelta>,
    /// What happened, in a sentence or two.
    pub text: String,
    /// What to try next.
    pub advice: &'static str,
    /// The time that it cost, over all its repeats, where the capture shows that. Waits that overlap count once.
    #[serde(rename = "cost_ms", serialize_with = "millis")]
    pub cost: Option<TimeDelta>,
    /// How many repeats it stands for.
    pub count: u64,
    /// The first few frames that show it, starting with those of the worst case.
    pub frames: Vec<FrameNo>,
    /// The first few flows that it affected, starting with that of the worst case.
    pub flows: Vec<FlowId>,
    /// The numbers that `text` gives for the worst case.
    pub(crate) figures: Figures,
}

impl Finding {
    /// Its title, with the service that it concerns if it names one.
    pub(crate) fn headline(&self) -> String {
        match self.server {
            Some(server) => format!("{} at {server}", self.kind.title()),
            None => self.kind.title().to_owned(),
        }
    }
}

/// Segments that their own flows had to count against the network, and that other flows show a host to have dropped.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NotLost {
    /// Those that their flows count as lost.
    pub lost: u64,
    /// Those that their flows leave undecided.
    pub undecided: u64,
}

/// Passes a capture's records to every rule, and collects what they find.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    rules: AllRules,
    cases: Cases,
}

impl Findings {
    /// Examines a flow or a transaction that has ended.
    pub(crate) fn on_record(&mut self, record: &Record) {
        match record {
            Record::Flow(flow) => {
                self.cases.excerpts.on_flow(flow);
                self.rules.on_flow(flow, &mut self.cases);
                // The losses and stalls between a client and a stand-in are neither the path's nor the server's.
                if !flow.has_stand_in_server {
                    for direction in FlowDirection::both(flow) {
                        self.rules.on_direction(direction, &mut self.cases);
                    }
                }
            }
            Record::Transaction(transaction) => {
                self.rules.on_transaction(transaction.as_ref(), &mut self.cases)
            }
        }
    }

    /// Takes note of a record outside the report's scope, which has no findings of its own but may explain others.
    pub(crate) fn on_context(&mut self, record: &Record) {
        self.rules.on_context(record, &mut self.cases);
    }

    /// Examines the totals of the whole capture. `kernel_drops` is known only if the capture tool recorded it.
    pub(crate) fn on_totals(&mut self, totals: &CaptureTotals, kernel_drops: Option<u64>) {
        self.rules.on_totals(totals, &mut self.cases);
        if let Some(packets) = kernel_drops {
            self.rules.on_kernel_drops(packets, &mut self.cases);
        }
    }

    /// Examines the ICMP errors and the requests for link addresses that belong to no flow. Call it after all records.
    pub(crate) fn on_flowless(&mut self, failures: &FlowlessFailures) {
        self.rules.on_flowless(failures, &mut self.cases);
    }

    /// Examines the echo requests that one host sent to another.
    pub(crate) fn on_ping(&mut self, ping: &PingRecord) {
        self.rules.on_ping(ping, &mut self.cases);
    }

    /// The findings in the order that reports list them: those that cast doubt on the capture, then the rest by
    /// severity and cost, and last the capture's harmless traits.
    pub(crate) fn into_ranked(mut self) -> (Vec<Finding>, NotLost) {
        self.rules.on_end(&mut self.cases);
        let not_lost = self.cases.not_lost;
        (self.cases.into_findings(), not_lost)
    }
}
