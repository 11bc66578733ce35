//! Puts a lesson together: the question, the set-up, the explanation, the self-check and things to try.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::glossary::{Glossary, plain_text};
use super::markdown::parse_prose;
use super::predictions::PredictionResults;
use super::things_to_try::USUAL;
use super::{
    AnalyzedRun, Experiment, Guess, Lab, Lesson, LessonMode, Prediction, WhyRecorded, builtin, checks,
    failures, figures, lateness, link_figures, setup, template,
};
use crate::lab::Error;
use crate::store;
use crate::view::{Block, Section, Tone};

/// The template for a sweep of a lab that has none of its own.
const DEFAULT_SWEEP_TEMPLATE: &str = "\
{% for name in points[0].steps %}
# Time from the first frame of {{ name }} to its last
| bars: time |
{% for point in points %}
| {{ setting }} {{ point.value }} | {{ point.steps[name].duration_ms }} |
{% endfor %}
{% endfor %}";

/// Terms that the set-up of nearly every lesson has.
const SETUP_TERMS: &str = "frame, capture, queue, MTU, TCP cubic, seed 1, data only";

/// What a lesson depends on besides its lab and its runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct LessonOptions {
    /// `None` if the runs are live.
    pub recorded: Option<WhyRecorded>,
    /// The student's guess for each prediction, or no entries if the student was not asked.
    pub guesses: Vec<Option<Guess>>,
    /// Whether to show the self-check's tables even if all agrees.
    pub shows_all_checks: bool,
}

/// What is known before a lab has run.
pub(crate) struct Introduction {
    /// The question, and what to know for the predictions, with the meanings of their terms and those of `predictions`.
    pub section: Section,
    pub predictions: Vec<Prediction>,
    glossary: Glossary,
}

impl Introduction {
    pub(crate) fn new(lab: &Lab, experiment: &Experiment) -> Result<Introduction, Error> {
        let mut glossary = Glossary::new();
        let predictions = lab.predictions(experiment)?;
        let mut section = match experiment.thing_to_try {
            Some(index) => {
                // The lab's own lesson has explained its terms.
                glossary.meet(&format!("{} {} {SETUP_TERMS}", lab.file.question, lab.file.explanation));
                let text = lab.file.things_to_try[index].prose();
                Section::new(format!("Thing to try {}", index + 1), vec![Block::paragraph(text)])
            }
            None => Section::new("Question", vec![Block::paragraph(parse_prose(&lab.file.question))]),
        };
        section = section.loose();
        let own_len = section.blocks.len();
        // A student needs the words of the predictions before making them.
        section.blocks.extend(predict_blocks(lab, experiment, &predictions));
        let len_with_predictions = section.blocks.len();
        glossary.explain(&mut section);
        section.blocks.drain(own_len..len_with_predictions);
        Ok(Introduction { section, predictions, glossary })
    }

    /// What the student is told before the predictions, if anything.
    pub(crate) fn lead_in(lab: &Lab, experiment: &Experiment) -> Option<Block> {
        let text = lab.file.predict.as_ref().filter(|_| experiment.thing_to_try.is_none())?;
        Some(Block::paragraph(parse_prose(text)))
    }
}

fn predict_blocks(lab: &Lab, experiment: &Experiment, predictions: &[Prediction]) -> Vec<Block> {
    let mut blocks = Vec::from_iter(Introduction::lead_in(lab, experiment));
    for (number, prediction) in (1..).zip(predictions) {
        blocks.push(Block::Gap);
        blocks.extend(prediction.blocks(number));
    }
    if matches!(blocks.first(), Some(Block::Gap)) {
        blocks.remove(0);
    }
    blocks
}

fn unreadable(error: store::Error) -> Error {
    Error::Failed(error.to_string())
}

impl Lesson {
    /// Makes the lesson of `experiment`, which is one of `lab`'s. `runs` has one for each of its plans.
    pub(crate) fn new(
        lab: &Lab,
        experiment: &Experiment,
        runs: &Arc<[AnalyzedRun]>,
        options: &LessonOptions,
    ) -> Result<Lesson, Error> {
        let Introduction { section: question, predictions, mut glossary } =
            Introduction::new(lab, experiment)?;
        let steps_by_run =
            runs.iter().map(figures::of_run).collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        let results = results(experiment, &steps_by_run);
        let failures = failures::failed_steps(runs).map_err(unreadable)?;

        let mut answers = PredictionResults::default();
        let mut body = Vec::new();
        if failures.is_empty() {
            body = explanation(lab, experiment, runs, &results)?;
            answers = lab.prediction_results(&predictions, &options.guesses, &results, runs)?;
            // An author should hear of a mistake in the questions now, and not when they are handed out.
            if builtin::find(&lab.name).is_none() && !experiment.is_varied() {
                lab.questions(runs)?;
            }
        } else {
            body.push(failures::section(&failures));
        }
        // One who has guessed wants the result at once. Any other reader should have to look for it.
        let answers_at = if options.guesses.is_empty() { body.len() } else { 0 };
        body.splice(answers_at..answers_at, answers.section);

        let warnings = warnings(runs, steps_by_run, &body);
        let self_check = checks::SelfCheck::of(runs);
        let mut setup = setup::section(experiment, runs, options.recorded.as_ref());
        setup
            .blocks
            .extend(warnings.iter().map(|warning| Block::Notice(Tone::Warning, warning.as_str().into())));
        setup.blocks.extend(self_check.summary());
        body.insert(0, setup);
        body.extend(self_check.sections(runs, options.shows_all_checks));
        for section in &mut body {
            glossary.explain(section);
        }

        let mut sections = vec![question];
        let predict = predict_blocks(lab, experiment, &predictions);
        if !predict.is_empty() {
            sections.push(Section::new("Predict", predict));
        }
        let introduction_len = sections.len();
        sections.extend(body);
        let closing = lab.closing_section(experiment);
        let has_closing = closing.is_some();
        sections.extend(closing);
        // An author's headings may repeat, or be those of the report that follows a lesson on its page.
        for (number, section) in (1..).zip(&mut sections) {
            section.anchor = format!("lesson-{number}");
        }

        Ok(Lesson {
            name: lab.name.clone(),
            title: lab.title().to_owned(),
            mode: if options.recorded.is_some() { LessonMode::Recorded } else { LessonMode::Live },
            sections,
            introduction_len,
            has_closing,
            thing_to_try: experiment.thing_to_try,
            link: runs.first().map_or(Value::Null, |run| link_figures::of_link(&run.outcome.truth.link)),
            results,
            predictions: answers.json,
            checks: self_check.to_json(runs),
            warnings,
            failures: failures.into_iter().map(|failure| failure.description).collect(),
        })
    }
}

/// The figures of every step under its name. For a sweep, each of its points has such a map, and so do the usual runs
/// that a thing to try is compared with.
fn results(experiment: &Experiment, steps_by_run: &[Map<String, Value>]) -> Value {
    let all_steps = |runs: &[Map<String, Value>]| {
        Value::Object(runs.iter().flatten().map(|(name, figures)| (name.clone(), figures.clone())).collect())
    };
    let (own, usual) = steps_by_run.split_at(experiment.own_run_count.min(steps_by_run.len()));
    let mut results = match &experiment.variation.sweep {
        None => all_steps(own),
        Some(sweep) => {
            let point = |(value, steps)| json!({ "value": value, "steps": steps });
            json!({ "setting": sweep.setting, "points": sweep.values.iter().zip(own).map(point).collect::<Vec<_>>() })
        }
    };
    if !usual.is_empty() {
        results[USUAL] = all_steps(usual);
    }
    results
}

/// Each reason to doubt the figures in `body`, as a sentence or a few.
fn warnings(runs: &[AnalyzedRun], steps_by_run: Vec<Map<String, Value>>, body: &[Section]) -> Vec<String> {
    let mut sentences = Vec::new();
    for run in runs {
        for warning in run.outcome.truth.faults() {
            sentences.push(format!("In run {}, {warning}.", run.script.name));
        }
    }
    let text = plain_text(body);
    let mut with_steps = runs.iter().zip(steps_by_run);
    sentences.extend(with_steps.find_map(|(run, steps)| lateness::warning(run, &steps.into(), &text)));
    sentences
}

/// Fills the lab's template for an ordinary run or the one for a sweep, and the one of a thing to try.
fn explanation(
    lab: &Lab,
    experiment: &Experiment,
    runs: &Arc<[AnalyzedRun]>,
    results: &Value,
) -> Result<Vec<Section>, Error> {
    let thing = experiment.thing_to_try.map(|index| &lab.file.things_to_try[index]);
    let of_thing = thing.and_then(|thing| thing.explanation());
    let mut sections = match (&experiment.variation.sweep, &lab.file.sweep, of_thing) {
        (Some(_), Some(sweep), _) => lab.fill(sweep, results, runs)?,
        (_, _, Some(_)) => Vec::new(),
        (Some(_), None, None) => template::fill(DEFAULT_SWEEP_TEMPLATE, results, runs)
            .map_err(|error| lab.locate(&lab.file.explanation, error))?,
        (None, _, None) => lab.fill(&lab.file.explanation, results, runs)?,
    };
    if let Some(template) = of_thing {
        sections.extend(lab.fill(template, results, runs)?);
    }
    Ok(sections)
}
