//! Labs as the terminal UI opens them: a lesson, its captures, and what can be run from its end.

use std::sync::Arc;

use anyhow::Context;
use indicatif::ProgressBar;

use super::runner::{FinishedLab, RunSource, Runner};
use crate::teach::lesson::builtin::LABS;
use crate::teach::lesson::{AnalyzedRun, Experiment, Variation};
use crate::tui::{Choice, LessonBook, Opened};
use crate::view::{CaptureId, Document};

/// The built-in labs, as entries of the UI's start screen.
pub(crate) fn choices() -> Vec<Choice> {
    let mut choices = Vec::new();
    for built_in in LABS {
        let Ok(lab) = built_in.lab() else { continue };
        let title = lab.title().to_owned();
        choices.push(Choice::new(built_in.name, title, move || {
            let runner = Runner::new(lab.clone(), Some(built_in), RunSource::Live, false);
            run_and_open(&Arc::new(runner), lab.experiment(Variation::default()))
        }));
    }
    choices
}

fn run_and_open(runner: &Arc<Runner>, experiment: Experiment) -> anyhow::Result<Opened> {
    open_lab(runner, runner.lesson(experiment, Vec::new(), &ProgressBar::hidden())?)
}

/// A lesson, with a key for each of its lab's things to try, for the lab itself and for the next lab.
pub(super) fn open_lab(
    runner: &Arc<Runner>,
    FinishedLab { lesson, runs }: FinishedLab,
) -> anyhow::Result<Opened> {
    let choice = |title: String, runner: &Arc<Runner>, experiment: Experiment| {
        let runner = runner.clone();
        Choice::new(title, "", move || run_and_open(&runner, experiment.clone()))
    };
    let mut choices = Vec::new();
    for (index, experiment) in runner.lab.things_to_try() {
        if let Some(key) = char::from_digit(index as u32 + 1, 10) {
            choices.push((key, choice("try it".to_owned(), runner, experiment)));
        }
    }
    if lesson.thing_to_try.is_some() {
        choices
            .push(('0', choice("the lab".to_owned(), runner, runner.lab.experiment(Variation::default()))));
    }
    if let Some(next) = runner.next_lab() {
        let experiment = next.lab.experiment(Variation::default());
        choices.push(('n', choice("next lab".to_owned(), &Arc::new(next), experiment)));
    }
    open_runs(lesson.document(), runs, choices)
}

/// Opens the client's capture of the first run, with any TLS keys. The frames that `document` names lead to the others.
pub(super) fn open_runs(
    document: Document,
    runs: Arc<[AnalyzedRun]>,
    choices: Vec<(char, Choice)>,
) -> anyhow::Result<Opened> {
    let captures: Vec<_> = runs.iter().enumerate().flat_map(|(index, run)| run.capture_ids(index)).collect();
    let open = move |id: CaptureId| runs.get(id.run).context("the lab has no such run")?.open(id);
    let source = open(captures.first().copied().unwrap_or_default())?;
    Ok(Opened { source, lesson: Some(LessonBook { document, captures, open: Box::new(open), choices }) })
}
