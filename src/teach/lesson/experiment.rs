//! What to run for one lesson: a lab under some flags, or one of its things to try.

use clap::Parser;

use super::{Lab, NamedPlan, Sweep};
use crate::lab::{HostSettings, LinkSettings};

/// Starts the name of a run that a thing to try is compared with. `scripts/record-captures.sh` relies on it.
const USUAL_PREFIX: &str = "usual-";

/// The flags that change a lab's runs. None of them names a file or a command, so a lab file may hold them.
#[derive(Clone, Debug, Default, Parser, PartialEq)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub(crate) struct Variation {
    #[command(flatten)]
    pub link: LinkSettings,
    #[command(flatten)]
    pub hosts: HostSettings,
    #[arg(long)]
    pub sweep: Option<Sweep>,
}

impl Variation {
    /// Reads flags as they are typed after `lab run NAME`.
    pub(super) fn from_flags(flags: &str) -> Result<Variation, String> {
        Variation::try_parse_from(flags.split_whitespace()).map_err(|error| {
            let message = error.to_string();
            let first_line = message.lines().next().unwrap_or_default().trim_start_matches("error: ");
            format!("{first_line}: write link flags, host flags or --sweep")
        })
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        *self == Variation::default()
    }
}

/// The runs of one lesson.
#[derive(Clone, Debug)]
pub(crate) struct Experiment {
    /// The lesson's own runs, and then any with the lab's usual settings that it compares them with.
    pub plans: Vec<NamedPlan>,
    /// How many of `plans` are its own.
    pub(super) own_run_count: usize,
    pub variation: Variation,
    /// The index of the thing to try that it is.
    pub thing_to_try: Option<usize>,
}

impl Experiment {
    /// Whether it is anything but the lab itself with its usual settings.
    pub(crate) fn is_varied(&self) -> bool {
        self.thing_to_try.is_some() || !self.variation.changes_nothing()
    }
}

impl Lab {
    /// The lab itself, under the flags in `variation`.
    pub(crate) fn experiment(&self, variation: Variation) -> Experiment {
        let plans = self.varied_plans(&variation, &[]);
        Experiment { own_run_count: plans.len(), plans, variation, thing_to_try: None }
    }

    /// The thing to try at `index`. `None` if there is none, or if it is only text.
    pub(crate) fn thing_to_try(&self, index: usize) -> Option<Experiment> {
        let thing = self.file.things_to_try.get(index)?;
        let variation = thing.variation()?;
        let mut plans = self.varied_plans(&variation, &thing.run_names());
        let own_run_count = plans.len();
        if thing.compares_with_usual() {
            for usual in self.varied_plans(&Variation::default(), &thing.run_names()) {
                plans.push(NamedPlan { name: format!("{USUAL_PREFIX}{}", usual.name), ..usual });
            }
        }
        Some(Experiment { plans, own_run_count, variation, thing_to_try: Some(index) })
    }

    /// The index and the experiment of each thing to try that can be run.
    pub(crate) fn things_to_try(&self) -> impl Iterator<Item = (usize, Experiment)> {
        (0..self.file.things_to_try.len()).filter_map(|index| Some((index, self.thing_to_try(index)?)))
    }

    /// The thing to try whose flags are those of `variation`, if it has any.
    pub(crate) fn thing_to_try_with(&self, variation: &Variation) -> Option<Experiment> {
        let mut experiments = self.things_to_try().map(|(_, experiment)| experiment);
        experiments.find(|experiment| !variation.changes_nothing() && experiment.variation == *variation)
    }

    /// The plans of the runs with these names, or of the lab's ordinary runs if there are no names.
    fn varied_plans(&self, variation: &Variation, run_names: &[&str]) -> Vec<NamedPlan> {
        let plans = self.plans_of(run_names, &variation.link, &variation.hosts);
        match (&variation.sweep, plans.first()) {
            (Some(sweep), Some(first)) => sweep.plans(first),
            _ => plans,
        }
    }
}
