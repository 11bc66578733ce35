//! Gets the runs of a lab's experiments, live or from a recording, and makes their lessons.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use parking_lot::Mutex;

use super::to_cli_error;
use crate::cli::UsageError;
use crate::lab::{self, LabRecording, Plan, RunOutcome, Task};
use crate::teach::lesson::builtin::BuiltInLab;
use crate::teach::lesson::{
    AnalyzedRun, Experiment, Guess, Lab, Lesson, LessonOptions, NamedPlan, WhyRecorded,
};

const SPINNER_INTERVAL: Duration = Duration::from_millis(200);

/// Where a lab's runs come from.
#[derive(Clone, Debug, Default)]
pub(super) enum RunSource {
    /// A new network, or the built-in recording if this system allows none.
    #[default]
    Live,
    BuiltIn,
    /// A folder that `--out` kept.
    Folder(PathBuf),
}

/// An experiment that has been run or replayed.
pub(super) struct Outcomes {
    /// It is not the one that was asked for if only the thing to try with the same flags is recorded.
    pub experiment: Experiment,
    /// One for each of its plans.
    pub of_runs: Vec<RunOutcome>,
    recorded: Option<WhyRecorded>,
}

/// A lesson, with the analyzed runs that it was made from.
pub(super) struct FinishedLab {
    pub lesson: Lesson,
    pub runs: Arc<[AnalyzedRun]>,
}

/// One lab, for as long as a student works on it.
pub(super) struct Runner {
    pub lab: Lab,
    /// The built-in lab, which has a recording to fall back on. `None` for a lab file.
    built_in: Option<&'static BuiltInLab>,
    source: RunSource,
    shows_all_checks: bool,
    /// The live runs so far. A thing to try is compared with the very runs that the student has seen.
    live_runs: Mutex<Vec<(Plan, RunOutcome)>>,
}

/// Where the run at `index` is saved: the first in the lab's folder itself, and each other under its name.
pub(super) fn subfolder(index: usize, named: &NamedPlan) -> &Path {
    Path::new(if index == 0 { "" } else { &named.name })
}

impl Runner {
    pub(super) fn new(
        lab: Lab,
        built_in: Option<&'static BuiltInLab>,
        source: RunSource,
        shows_all_checks: bool,
    ) -> Runner {
        Runner { lab, built_in, source, shows_all_checks, live_runs: Mutex::default() }
    }

    /// The runner of the lab that comes after this one, if there is one.
    pub(super) fn next_lab(&self) -> Option<Runner> {
        let next = self.built_in?.next()?;
        // A folder holds the runs of one lab.
        let source =
            if let RunSource::Folder(_) = self.source { RunSource::Live } else { self.source.clone() };
        Some(Runner::new(next.lab().ok()?, Some(next), source, self.shows_all_checks))
    }

    /// Runs or replays `experiment`, and makes its lesson.
    pub(super) fn lesson(
        &self,
        experiment: Experiment,
        guesses: Vec<Option<Guess>>,
        spinner: &ProgressBar,
    ) -> anyhow::Result<FinishedLab> {
        self.finish(self.outcomes(experiment, spinner)?, guesses)
    }

    /// Runs `experiment` live, unless a flag asks for a recording or this system allows no lab network.
    pub(super) fn outcomes(&self, experiment: Experiment, spinner: &ProgressBar) -> anyhow::Result<Outcomes> {
        let mut commands = None;
        let reason = match &self.source {
            RunSource::Folder(folder) => {
                format!("It was kept in {}. For a live run, leave out `--from`.", folder.display())
            }
            RunSource::BuiltIn => "For a live run, leave out `--recorded`.".to_owned(),
            RunSource::Live => match self.run_live(&experiment.plans, spinner) {
                Ok(of_runs) => return Ok(Outcomes { experiment, of_runs, recorded: None }),
                Err(lab::Error::Refused { cause, remedy }) => {
                    let (sentence, to_type) = remedy.split_once('\n').unwrap_or((&remedy, ""));
                    commands = (!to_type.is_empty()).then(|| to_type.to_owned());
                    format!("This system allows no lab network ({cause}). {sentence}")
                }
                Err(error) => return Err(to_cli_error(error)),
            },
        };
        self.replay(experiment, WhyRecorded { reason, commands })
    }

    /// Analyzes the runs, and makes their lesson. `guesses` are as in [`LessonOptions`].
    pub(super) fn finish(
        &self,
        outcomes: Outcomes,
        guesses: Vec<Option<Guess>>,
    ) -> anyhow::Result<FinishedLab> {
        let Outcomes { experiment, of_runs, recorded } = outcomes;
        let mut runs = Vec::new();
        for (named, outcome) in experiment.plans.iter().zip(of_runs) {
            runs.push(AnalyzedRun::new(named.clone(), outcome)?);
        }
        let runs: Arc<[AnalyzedRun]> = runs.into();
        let options = LessonOptions { recorded, guesses, shows_all_checks: self.shows_all_checks };
        let lesson = Lesson::new(&self.lab, &experiment, &runs, &options).map_err(to_cli_error)?;
        Ok(FinishedLab { lesson, runs })
    }

    /// Runs each plan on a new network, until one fails.
    fn run_live(&self, plans: &[NamedPlan], spinner: &ProgressBar) -> Result<Vec<RunOutcome>, lab::Error> {
        // Two runs of one lesson with the same plan are meant to be two.
        let earlier = self.live_runs.lock().clone();
        let run = |(index, named): (usize, &NamedPlan)| {
            if let Some((_, outcome)) = earlier.iter().find(|(plan, _)| *plan == named.plan) {
                return Ok(outcome.clone());
            }
            spinner.set_message(format!("Run {} of {}: {}", index + 1, plans.len(), named.name));
            let outcome = lab::run(&named.plan, Task::StepsOnly)?;
            self.live_runs.lock().push((named.plan.clone(), outcome.clone()));
            Ok(outcome)
        };
        spinner.enable_steady_tick(SPINNER_INTERVAL);
        let outcomes = plans.iter().enumerate().map(run).collect();
        spinner.finish_and_clear();
        outcomes
    }

    /// Reads the runs from the folder of `--from`, or else from the lab's built-in recording.
    fn replay(&self, mut experiment: Experiment, why: WhyRecorded) -> anyhow::Result<Outcomes> {
        let why_not_live = [Some(why.reason.clone()), why.commands.clone()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        let (recording, name) = match (&self.source, self.built_in) {
            (RunSource::Folder(folder), _) => {
                (LabRecording::Folder(folder.clone()), folder.display().to_string())
            }
            (_, Some(built_in)) => (LabRecording::unpack(built_in.recording)?, "the recording".to_owned()),
            (_, None) => bail!(
                "a lab file has no built-in recording: keep a live run with --out, and use it with --from.\n\
                 {why_not_live}"
            ),
        };

        let find = |experiment: &Experiment| recording.find(experiment.plans.iter().map(|named| &named.plan));
        let subfolders = if !experiment.is_varied() {
            // A folder's own runs are taken with whatever flags they were made under.
            experiment
                .plans
                .iter()
                .enumerate()
                .map(|(index, named)| subfolder(index, named).to_owned())
                .collect()
        } else if let Some(subfolders) = find(&experiment) {
            subfolders
        } else if let Some(thing) = self.lab.thing_to_try_with(&experiment.variation)
            && let Some(subfolders) = find(&thing)
        {
            experiment = thing;
            subfolders
        } else {
            let remedy = match (&self.source, experiment.thing_to_try) {
                (RunSource::Folder(_), Some(index)) => {
                    format!("keep a live run of it with --try {0} --out {name}/try-{0}", index + 1)
                }
                _ => "leave them out, use those of a thing to try, or run it live".to_owned(),
            };
            bail!(UsageError(format!(
                "a recording cannot follow flags that it was not made with: {remedy}.\n{why_not_live}"
            )));
        };

        let mut of_runs = Vec::new();
        for (subfolder, named) in subfolders.iter().zip(&experiment.plans) {
            let unusable = || format!("cannot use the run in {name} (make it again with --out)");
            of_runs.push(recording.outcome(subfolder, &named.plan).with_context(unusable)?);
        }
        Ok(Outcomes { experiment, of_runs, recorded: Some(why) })
    }
}
