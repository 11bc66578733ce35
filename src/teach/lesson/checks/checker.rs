//! Holds true figures against the estimates of the captures at both ends of one host's path.

use std::collections::HashSet;
use std::net::SocketAddr;

use super::{Check, Estimate};
use crate::base::amount::Unit;
use crate::lab::path_log::PathLog;
use crate::lab::{Host, StepResult};
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::teach::lesson::run::{AnalyzedCapture, AnalyzedRun, CapturedStep};

pub(super) const BOTH_SIDES: [Host; 2] = [Host::Client, Host::Server];
/// A rough estimate agrees if it is within one part in this many of the truth.
pub(super) const ROUGH_PARTS: f64 = 10.0;

/// Checks every figure of a run whose truth is known.
pub(in crate::teach::lesson) fn compare(run: &AnalyzedRun) -> Vec<Check> {
    // A step that failed left frames but no results, so the programs' totals would not match the captures.
    let has_failure = run.outcome.truth.steps.iter().any(|step| matches!(step.result, StepResult::Failed(_)));
    let mut checks = Vec::new();
    for path in &run.paths {
        let mut checker = Checker::new(run, path);
        checker.check_tcp();
        if !has_failure {
            checker.check_steps();
        }
        checks.extend(checker.checks);
    }
    checks
}

/// A true figure, and how near to it an estimate must be.
pub(super) struct Expected {
    pub figure: &'static str,
    pub unit: Unit,
    /// Who knows the truth: the link, or one of the programs.
    pub known_by: &'static str,
    pub truth: f64,
    pub tolerance: f64,
}

impl Expected {
    /// A count that an estimate must equal.
    pub(super) fn exactly(figure: &'static str, known_by: &'static str, truth: u64) -> Expected {
        Expected { figure, unit: Unit::Count, known_by, truth: truth as f64, tolerance: 0.0 }
    }

    /// A count that an estimate may miss by a tenth, or by one, since nothing may follow the last loss to show it.
    /// A count of zero or one must be exact, as the estimate would otherwise be wrong about whether anything happened.
    pub(super) fn roughly(figure: &'static str, known_by: &'static str, truth: u64) -> Expected {
        let tolerance = if truth <= 1 { 0.0 } else { (truth as f64 / ROUGH_PARTS).max(1.0) };
        Expected { tolerance, ..Expected::exactly(figure, known_by, truth) }
    }

    fn agrees_with(&self, measured: Option<f64>) -> bool {
        measured.is_some_and(|measured| (measured - self.truth).abs() <= self.tolerance)
    }
}

/// The sum of `values`, which is unknown if any of them is.
pub(super) fn sum(values: impl Iterator<Item = Option<u64>>) -> Option<f64> {
    Some(values.sum::<Option<u64>>()? as f64)
}

/// The capture at one end of the path.
pub(super) struct PathEnd<'a> {
    pub capture: &'a AnalyzedCapture,
    /// The host's sockets as this end sees them, if its capture has other hosts' flows too.
    own_sockets: Option<HashSet<SocketAddr>>,
}

impl<'a> PathEnd<'a> {
    pub(super) fn is_shared(&self) -> bool {
        self.own_sockets.is_some()
    }

    /// The flows of `protocol` that are the host's.
    pub(super) fn flows(&self, protocol: TransportProtocol) -> impl Iterator<Item = &'a FlowRecord> {
        let is_own = |flow: &FlowRecord| {
            let ends = [flow.client.address(), flow.server.address()];
            self.own_sockets.as_ref().is_none_or(|own| ends.iter().any(|end| own.contains(end)))
        };
        let flows = self.capture.report.flows.iter().map(Box::as_ref);
        flows.filter(move |flow| flow.protocol == protocol && is_own(flow))
    }
}

/// Collects the checks of one host's traffic.
pub(super) struct Checker<'a> {
    pub run: &'a AnalyzedRun,
    pub path: &'a PathLog,
    /// The host's, then the server's.
    ends: [PathEnd<'a>; 2],
    checks: Vec<Check>,
}

impl<'a> Checker<'a> {
    fn new(run: &'a AnalyzedRun, path: &'a PathLog) -> Checker<'a> {
        let flows = path.totals.flows.iter();
        let own_sockets =
            (run.paths.len() > 1).then(|| flows.map(|flow| path.seen_by_server(flow.client)).collect());
        let ends = [
            PathEnd { capture: run.capture_at(&path.host), own_sockets: None },
            PathEnd { capture: run.server(), own_sockets },
        ];
        Checker { run, path, ends, checks: Vec::new() }
    }

    pub(super) fn end(&self, side: Host) -> &PathEnd<'a> {
        &self.ends[side as usize]
    }

    /// The steps that the host took.
    pub(super) fn steps(&self) -> Vec<CapturedStep<'a>> {
        self.run.steps().filter(|step| step.path.host == self.path.host).collect()
    }

    /// Adds a check of what `estimate` reads from the capture on each of `sides`.
    pub(super) fn check(
        &mut self,
        expected: Expected,
        sides: &[Host],
        estimate: impl Fn(&PathEnd<'a>) -> Option<f64>,
    ) {
        let mut estimates = Vec::new();
        for &side in sides {
            let measured = estimate(self.end(side));
            estimates.push(Estimate { side, measured, agrees: expected.agrees_with(measured) });
        }
        let Expected { figure, unit, known_by, truth, .. } = expected;
        let host = self.path.host.clone();
        self.checks.push(Check { figure, host, step: None, unit, truth, known_by, estimates });
    }

    /// Adds a check that is about one step, from the capture on `side`.
    pub(super) fn check_step(
        &mut self,
        step: &CapturedStep,
        expected: Expected,
        side: Host,
        measured: Option<f64>,
    ) {
        self.check(expected, &[side], |_| measured);
        if let Some(check) = self.checks.last_mut() {
            check.step = step.name().map(str::to_owned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rough_count_is_still_right_about_whether_anything_happened() {
        let agreeing = |truth| {
            let expected = Expected::roughly("lost", "link", truth);
            (0..40).filter(|&measured| expected.agrees_with(Some(measured.into()))).collect::<Vec<u8>>()
        };
        assert_eq!([0, 1, 2, 20].map(agreeing), [&[0][..], &[1], &[1, 2, 3], &[18, 19, 20, 21, 22]]);
        assert!(!Expected::roughly("lost", "link", 0).agrees_with(sum([Some(0), None].into_iter())));
    }
}
