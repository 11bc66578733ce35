//! The section that says how a lesson's traffic was made, and how far its figures can be trusted.

use super::{AnalyzedRun, Experiment, settings};
use crate::view::{Block, Prose, Section, Tone};

const LIVE_NOTE: &str =
    "Live: two private hosts inside this computer have just sent real traffic over a pretend link.";

/// Why a lesson is made from a recording.
#[derive(Clone, Debug)]
pub(crate) struct WhyRecorded {
    /// Whole sentences, with code between backticks.
    pub reason: String,
    /// What to type for a live run, if the sentences end by announcing that.
    pub commands: Option<String>,
}

/// Says whether the traffic was live, and what the link and the hosts were in each of the experiment's own runs.
pub(super) fn section(
    experiment: &Experiment,
    runs: &[AnalyzedRun],
    recorded: Option<&WhyRecorded>,
) -> Section {
    let mut blocks = Vec::new();
    match recorded {
        None if runs.iter().any(|run| run.outcome.truth.network.is_routed()) => {
            blocks.push(Block::paragraph(
                "Live: private hosts and routers inside this computer have just sent real traffic over pretend links.",
            ));
        }
        None => blocks.push(Block::paragraph(LIVE_NOTE)),
        Some(WhyRecorded { reason, commands }) => {
            let first_step = runs.iter().find_map(|run| run.outcome.truth.steps.first());
            let date =
                first_step.map(|step| format!(" from {}", step.start.to_the_second())).unwrap_or_default();
            let text = format!(
                "Recorded, not live: these are the packets of a real run{date}, analyzed again now. {reason}"
            );
            blocks.push(Block::Notice(Tone::Warning, Prose::with_backticks(&text)));
            blocks.extend(commands.clone().map(Block::Code));
        }
    }

    let mut items = Vec::new();
    for (index, run) in runs.iter().take(experiment.own_run_count).enumerate() {
        let label = match &experiment.variation.sweep {
            Some(sweep) => format!("With {} {}", sweep.setting, sweep.values[index]),
            None => format!("Run {}", run.script.name),
        };
        items.extend(settings::describe(run).into_iter().map(|line| Prose::from(format!("{label}{line}"))));
    }
    blocks.push(Block::List(items));
    Section::new("The run", blocks).with_note("delays are one way").loose()
}
