//! The steps of a lab that did not finish, which take the place of its explanation.

use super::AnalyzedRun;
use super::ladder::ladder;
use crate::lab::StepResult;
use crate::store;
use crate::view::{Block, Diagram, Section, Tone};

/// The ladder of a failed step shows this many frames: enough for a handshake and its retries.
const FAILED_STEP_ROWS: usize = 12;

/// A step that did not finish.
pub(super) struct FailedStep {
    /// Names the step and the cause, in a phrase.
    pub description: String,
    /// The frames that it left.
    ladder: Diagram,
}

pub(super) fn failed_steps(runs: &[AnalyzedRun]) -> Result<Vec<FailedStep>, store::Error> {
    let mut failures = Vec::new();
    for run in runs {
        for step in run.steps() {
            let cause = match step.result() {
                Some(StepResult::Failed(cause)) => Some(cause),
                Some(StepResult::Echo(echoed)) => echoed.runs.iter().find_map(|run| run.error.as_ref()),
                _ => None,
            };
            if let Some(cause) = cause {
                let name = step.name().unwrap_or_default();
                failures.push(FailedStep {
                    description: format!("step {name} of run {} failed: {cause}", run.script.name),
                    ladder: Diagram::Ladder(ladder(&step, runs, None, FAILED_STEP_ROWS)?),
                });
            }
        }
    }
    Ok(failures)
}

pub(super) fn section(failures: &[FailedStep]) -> Section {
    let mut blocks = Vec::new();
    for failure in failures {
        blocks.push(Block::Notice(Tone::Warning, format!("The {}.", failure.description).into()));
        blocks.push(failure.ladder.clone().into());
    }
    Section::new("The lab did not finish", blocks).loose()
}
