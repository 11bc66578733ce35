//! `--fail-on`: makes a report's findings decide the exit code, so that it can gate a build.

use clap::Args;

use super::warn;
use crate::base::text::listed;
use crate::findings::{Finding, FindingKind, Severity};
use crate::report::{Report, Verdict};

/// What must not be found.
#[derive(Clone, Copy, Debug)]
enum Condition {
    /// A finding that is at least this severe.
    Severity(Severity),
    /// A finding of this kind, however slight.
    Kind(&'static FindingKind),
}

impl Condition {
    fn parse(text: &str) -> Result<Condition, String> {
        let name = text.trim().to_lowercase().replace('-', "_");
        match (name.as_str(), FindingKind::all().iter().find(|kind| kind.name() == name)) {
            ("error", _) => Ok(Condition::Severity(Severity::Error)),
            ("warning", _) => Ok(Condition::Severity(Severity::Warning)),
            (_, Some(kind)) if kind.is_about_capture() => Err(format!(
                "{name} is about how the capture was made, and only findings about the traffic can fail a run"
            )),
            (_, Some(kind)) => Ok(Condition::Kind(kind)),
            (_, None) => {
                let kinds = FindingKind::all().iter().filter(|kind| !kind.is_about_capture());
                let mut names: Vec<_> = kinds.map(|kind| kind.name()).collect();
                names.sort_unstable();
                Err(format!("expected error, warning, or one of these kinds: {}", names.join(", ")))
            }
        }
    }

    fn is_met_by(self, finding: &Finding) -> bool {
        match self {
            Condition::Severity(least) => finding.severity >= least && !finding.kind.is_about_capture(),
            Condition::Kind(kind) => finding.kind == kind,
        }
    }
}

/// The flag, to flatten into a command.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct Gate {
    /// Exit with 3 if the traffic has an error, a warning or worse, or a kind of finding such as packet_loss; may be a list
    #[arg(long, value_name = "error|warning|KIND", value_delimiter = ',', value_parser = Condition::parse)]
    fail_on: Vec<Condition>,
}

/// The report had what `--fail-on` names. It has an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("--fail-on found {0}")]
pub(crate) struct GateFailure(String);

impl Gate {
    /// Whether the flag was given.
    pub(crate) fn is_set(&self) -> bool {
        !self.fail_on.is_empty()
    }

    /// Fails if `report` has a finding that the flag names.
    pub(crate) fn check(&self, report: &Report) -> Result<(), GateFailure> {
        let is_named = |finding: &&Finding| self.fail_on.iter().any(|condition| condition.is_met_by(finding));
        let mut found: Vec<_> = report
            .findings
            .iter()
            .filter(is_named)
            .map(|finding| format!("\"{}\"", finding.headline()))
            .collect();
        found.dedup();
        if !found.is_empty() {
            return Err(GateFailure(listed(&found, "and")));
        }
        if self.is_set() && report.verdict() == Verdict::Unknown {
            warn(&format!("--fail-on had little to judge: {}", report.verdict_reason()));
        }
        Ok(())
    }
}
