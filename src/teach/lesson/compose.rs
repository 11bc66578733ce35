//! Puts a lesson together: the question, the set-up, the explanation, the checks and things to try.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::ladder::ladder;
use super::markdown::parse_prose as prose;
use super::{AnalyzedRun, Lab, Lesson, LessonMode, Sweep, checks, figures, link_figures, settings, template};
use crate::lab::{Error, StepResult};
use crate::store;
use crate::view::{Block, Diagram, Document, Prose, Section, Tone};

const LIVE_NOTE: &str =
    "Live: real kernel traffic between private hosts, captured at both ends. Delays are one way.";
/// The template for a sweep of a lab that has none of its own.
const DEFAULT_SWEEP_TEMPLATE: &str = "\
{% for name in points[0].steps %}
# Time from the first frame of {{ name }} to its last
| bars: time |
{% for point in points %}
| {{ setting }} {{ point.value }} | {{ point.steps[name].duration_ms }} |
{% endfor %}
{% endfor %}";
/// The ladder of a failed step shows this many frames: enough for a handshake and its retries.
const FAILED_STEP_ROWS: usize = 12;

fn section(title: &str, blocks: Vec<Block>) -> Section {
    Section::new(title, blocks).loose()
}

/// What is known before the lab has run. Every lesson starts with these sections.
pub(crate) fn introduction(lab: &Lab) -> Document {
    let mut sections = vec![section("Question", vec![Block::paragraph(prose(&lab.file.question))])];
    if let Some(predict) = &lab.file.predict {
        sections.push(section("Predict", vec![Block::paragraph(prose(predict))]));
    }
    Document { title: lab.title().into(), subtitle: None, lead: Vec::new(), sections }
}

impl Lesson {
    /// Makes the lesson of `lab` from its `runs`. If they are a recording, `recorded` is the notice that says why.
    pub(crate) fn new(
        lab: &Lab,
        runs: &Arc<[AnalyzedRun]>,
        sweep: Option<&Sweep>,
        recorded: Option<String>,
    ) -> Result<Lesson, Error> {
        let unreadable = |error: store::Error| Error::Failed(error.to_string());
        let mode = if recorded.is_some() { LessonMode::Recorded } else { LessonMode::Live };
        let results = results(runs, sweep).map_err(unreadable)?;
        let warnings = warnings(runs);
        let failures = failed_steps(runs).map_err(unreadable)?;

        let mut sections = introduction(lab).sections;
        sections.push(setup_section(runs, recorded, &warnings));
        if failures.is_empty() {
            sections.extend(explanation(lab, runs, sweep.is_some(), &results)?);
        } else {
            sections.push(failure_section(&failures));
        }

        let mut checks_json = Vec::new();
        for run in runs.iter() {
            let name = &run.script.name;
            let checks = checks::compare(run);
            checks_json.extend(checks.iter().flat_map(|check| check.to_json(name)));
            let mut section = checks::section(run, &checks);
            if runs.len() > 1 {
                section.title += &format!(": run {name}");
            }
            sections.push(section);
        }
        if !lab.file.things_to_try.is_empty() {
            let items = lab.file.things_to_try.iter().map(|thing| prose(thing));
            sections.push(section("Things to try", vec![Block::List(items.collect())]));
        }
        // An author's headings may repeat, or be those of the report that follows a lesson on its page.
        for (number, section) in (1..).zip(&mut sections) {
            section.anchor = format!("lesson-{number}");
        }

        Ok(Lesson {
            name: lab.name.clone(),
            title: lab.title().to_owned(),
            mode,
            sections,
            link: runs.first().map_or(Value::Null, |run| link_figures::of_link(&run.outcome.truth.link)),
            results,
            checks: checks_json,
            warnings,
            failures: failures.into_iter().map(|failure| failure.description).collect(),
        })
    }
}

/// The figures of every step under its name. For a sweep, each of its points has such a map.
fn results(runs: &[AnalyzedRun], sweep: Option<&Sweep>) -> Result<Value, store::Error> {
    let steps_by_run = runs.iter().map(figures::of_run).collect::<Result<Vec<_>, _>>()?;
    let Some(sweep) = sweep else {
        return Ok(steps_by_run.into_iter().flatten().collect::<Map<_, _>>().into());
    };
    let mut points = Vec::new();
    for (value, steps) in sweep.values.iter().zip(steps_by_run) {
        points.push(json!({ "value": value, "steps": steps }));
    }
    Ok(json!({ "setting": sweep.setting, "points": points }))
}

/// Each reason to doubt the figures of a run, as a sentence.
fn warnings(runs: &[AnalyzedRun]) -> Vec<String> {
    let mut sentences = Vec::new();
    for run in runs {
        for warning in run.outcome.truth.warnings() {
            sentences.push(format!("In run {}, {warning}.", run.script.name));
        }
    }
    sentences
}

/// Says whether the traffic was live, and what each run's link and hosts were.
fn setup_section(runs: &[AnalyzedRun], recorded: Option<String>, warnings: &[String]) -> Section {
    let notice = |text: &str| Block::Notice(Tone::Warning, Prose::with_backticks(text));
    let origin = match recorded {
        Some(why) => notice(&why),
        None => Block::paragraph(LIVE_NOTE),
    };
    let mut items = Vec::new();
    for run in runs {
        let lines = settings::describe(run);
        items.extend(lines.into_iter().map(|line| Prose::from(format!("Run {}{line}", run.script.name))));
    }
    let mut blocks = vec![origin, Block::List(items)];
    blocks.extend(warnings.iter().map(|warning| notice(warning)));
    section("The run", blocks)
}

/// Fills the lab's template for an ordinary run, or the one for a sweep.
fn explanation(
    lab: &Lab,
    runs: &Arc<[AnalyzedRun]>,
    is_sweep: bool,
    results: &Value,
) -> Result<Vec<Section>, Error> {
    let written = if is_sweep { lab.file.sweep.as_ref() } else { Some(&lab.file.explanation) };
    let source = written.map_or(DEFAULT_SWEEP_TEMPLATE, |text| text.get_ref());
    template::fill(source, results, runs)
        .map_err(|error| lab.locate(written.unwrap_or(&lab.file.explanation), error))
}

/// A step that did not finish.
struct FailedStep {
    /// Names the step and the cause, in a phrase.
    description: String,
    /// The frames that it left.
    ladder: Diagram,
}

fn failed_steps(runs: &[AnalyzedRun]) -> Result<Vec<FailedStep>, store::Error> {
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

fn failure_section(failures: &[FailedStep]) -> Section {
    let mut blocks = Vec::new();
    for failure in failures {
        blocks.push(Block::Notice(Tone::Warning, format!("The {}.", failure.description).into()));
        blocks.push(failure.ladder.clone().into());
    }
    section("The lab did not finish", blocks)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::lab::LabRecording;
    use crate::render::page::Page;
    use crate::render::{html, text};
    use crate::teach::lesson::builtin;
    use crate::trace::charts::FLOW_CHARTS;

    /// The lesson that `explanation` makes of the recorded download in the lab `segmentation`, whose step is `page`.
    fn lesson_of_a_download(explanation: &str) -> Result<Lesson, Error> {
        let built_in = builtin::find("segmentation").unwrap();
        let mut lab = built_in.lab().unwrap();
        explanation.clone_into(lab.file.explanation.get_mut());
        let script = lab.plans(&Default::default(), &Default::default()).remove(0);
        let outcome =
            LabRecording::unpack(built_in.recording).unwrap().outcome(Path::new(""), &script.plan).unwrap();
        Lesson::new(&lab, &Arc::from([AnalyzedRun::new(script, outcome).unwrap()]), None, None)
    }

    #[test]
    fn every_chart_of_a_flow_can_be_drawn_in_a_lesson() {
        let calls = FLOW_CHARTS.iter().map(|chart| format!("{{{{ chart(page, '{}') }}}}", chart.name));
        let document = lesson_of_a_download(&calls.collect::<String>()).unwrap().document();
        let mut page = Page::new(80);
        text::document(&mut page, &document);
        let printed = page.into_plain_text();
        assert_eq!(printed.matches("└┬").count(), FLOW_CHARTS.len(), "{printed}");
        assert!(printed.lines().all(|line| line.chars().count() <= 80), "{printed}");
        assert_eq!(html::document(&document).unwrap().matches("<figcaption>").count(), FLOW_CHARTS.len());
    }

    #[test]
    fn a_wrong_chart_is_refused_with_the_names_that_lab_files_rely_on() {
        let error = lesson_of_a_download("{{ chart(page, 'cwnd') }}").unwrap_err().to_string();
        assert!(error.contains("use one of sequence, rtt, throughput, in_flight"), "{error}");
    }
}
