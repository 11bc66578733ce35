//! The checks of all of a lesson's runs. They take one line while all agrees, and a table for each run where it does not.

use serde_json::Value;

use super::{Check, compare, section};
use crate::base::text::counted;
use crate::teach::lesson::AnalyzedRun;
use crate::view::{Block, Section, Tone};

const WHAT_IT_IS: &str = "The lab knows what really happened, from the link's log and from the programs. wirelab also works \
    each figure out from a capture alone, as it must on a real network. A ✗ marks where that was too far off.";

pub(in crate::teach::lesson) struct SelfCheck {
    checks_by_run: Vec<Vec<Check>>,
}

fn disagreeing(checks: &[Check]) -> usize {
    checks.iter().filter(|check| check.estimates.iter().any(|estimate| !estimate.agrees)).count()
}

impl SelfCheck {
    pub(in crate::teach::lesson) fn of(runs: &[AnalyzedRun]) -> SelfCheck {
        SelfCheck { checks_by_run: runs.iter().map(compare).collect() }
    }

    /// The outcome in a line. `None` if nothing could be checked.
    pub(in crate::teach::lesson) fn summary(&self) -> Option<Block> {
        let total: usize = self.checks_by_run.iter().map(Vec::len).sum();
        let figures = counted(total as u64, "figure");
        match self.checks_by_run.iter().map(|checks| disagreeing(checks)).sum() {
            0 if total == 0 => None,
            0 => Some(Block::aside(format!(
                "Self-check: ✓ the captures and the lab's own log agree on {figures}."
            ))),
            wrong => {
                let text = format!(
                    "Self-check: the captures and the lab's own log differ on {wrong} of {figures}. The end of the \
                     lesson shows which."
                );
                Some(Block::Notice(Tone::Warning, text.into()))
            }
        }
    }

    /// A table for each run with a check that failed, or for every run if the reader `wants_all`.
    pub(in crate::teach::lesson) fn sections(&self, runs: &[AnalyzedRun], wants_all: bool) -> Vec<Section> {
        let mut sections = Vec::new();
        for (run, checks) in runs.iter().zip(&self.checks_by_run) {
            if !wants_all && disagreeing(checks) == 0 {
                continue;
            }
            let mut section = section(run, checks);
            if sections.is_empty() {
                section.blocks.insert(0, Block::paragraph(WHAT_IT_IS));
            }
            if runs.len() > 1 {
                section.title += &format!(": run {}", run.script.name);
            }
            sections.push(section);
        }
        sections
    }

    /// The entries of `checks[]`.
    pub(in crate::teach::lesson) fn to_json(&self, runs: &[AnalyzedRun]) -> Vec<Value> {
        let mut entries = Vec::new();
        for (run, checks) in runs.iter().zip(&self.checks_by_run) {
            entries.extend(checks.iter().flat_map(|check| check.to_json(&run.script.name)));
        }
        entries
    }
}
