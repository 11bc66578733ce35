//! The questions of a lab file whose answers are worked out from its run: `[[predictions]]` and `[[questions]]`.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::frame_queries::parse_filter;
use super::markdown::parse_prose;
use super::run::CapturedStep;
use super::{AnalyzedRun, Lab, figures, template};
use crate::base::amount::Unit;
use crate::lab::Error;
use crate::teach::answer::{Answer, AnswerUnit, read_choice, read_number};
use crate::teach::question::Question;
use crate::view::Block;

/// The `unit` of an answer that is an IP address.
const ADDRESS: &str = "address";
/// Choices are lettered from a to z.
const MAX_CHOICES: usize = 26;
/// Keeps a lesson, and a student's sheet, to a length that can be worked through.
const MAX_QUESTIONS: usize = 100;
const MAX_ID_LEN: usize = 40;
/// Sets the ids of a lab's own questions apart from those of a worksheet.
const ID_PREFIX: &str = "lab.";
/// A time or a rate that is read from a capture may be off by this share, unless its question says otherwise.
const MEASUREMENT_TOLERANCE: f64 = 0.02;
/// Feedback names at most this many frames for one question.
const MAX_FRAMES: usize = 20;

/// One `[[predictions]]` or `[[questions]]` table. Its question, answer, reason and filter are templates.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct QuestionEntry {
    id: Option<Spanned<String>>,
    pub ask: Spanned<String>,
    unit: Option<Spanned<String>>,
    #[serde(default)]
    choices: Vec<String>,
    answer: Spanned<String>,
    /// Other right ways to write an answer that is text.
    #[serde(default)]
    also: Vec<String>,
    tolerance: Option<Spanned<String>>,
    /// Says why the answer is what it is.
    because: Option<Spanned<String>>,
    /// A display filter for the frames that show the answer.
    frames: Option<Spanned<String>>,
}

/// The kind of answer that a question takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AnswerForm {
    Number(Unit),
    Choice(Vec<String>),
    Address,
    Text,
}

/// How far a right answer may be from the true one.
#[derive(Clone, Copy)]
enum Tolerance {
    /// A share of the true answer.
    Share(f64),
    /// In the answer's unit, as lessons hold it.
    Amount(f64),
}

/// The letter of the choice at `index`.
pub(crate) fn choice_letter(index: usize) -> char {
    ('a'..='z').nth(index).unwrap_or('?')
}

/// The choice that `typed` names, by its words or by its letter.
pub(super) fn find_choice<'a>(typed: &str, choices: &'a [String]) -> Option<&'a String> {
    let letter = typed.trim().trim_end_matches(['.', ')']).to_lowercase();
    let by_letter = || (0..choices.len()).find(|&index| letter.chars().eq([choice_letter(index)]));
    choices.get(read_choice(typed, choices).ok().or_else(by_letter)?)
}

/// Reads a number such as `0.2 s` into `unit`, as lessons hold it. The error says what is amiss.
pub(super) fn read_figure(typed: &str, unit: Unit) -> Result<f64, String> {
    let (answer_unit, scale) = AnswerUnit::of_figure(unit);
    Ok(read_number(typed, answer_unit)? / scale)
}

/// What the run says of one question.
pub(super) struct Solution {
    /// `None` if this run cannot tell.
    pub answer: Option<Answer>,
    pub because: Vec<Block>,
}

impl Lab {
    /// The lab's own questions for a class. They are about its first run, which is the first of `runs`. One whose answer
    /// that run does not give is left out.
    pub(crate) fn questions(&self, runs: &Arc<[AnalyzedRun]>) -> Result<Vec<Question>, Error> {
        let Some(run) = runs.first().filter(|_| !self.file.questions.is_empty()) else {
            return Ok(Vec::new());
        };
        let results = figures::of_run(run).map_err(|error| Error::Failed(error.to_string()))?.into();
        let mut questions = Vec::new();
        for entry in &self.file.questions {
            let default_tolerance = match self.answer_form(entry)? {
                AnswerForm::Number(Unit::Time | Unit::Rate | Unit::Percent) => MEASUREMENT_TOLERANCE,
                _ => 0.0,
            };
            let Solution { answer, because } = self.solve(entry, default_tolerance, &results, runs)?;
            let (Some(id), Some(answer)) = (&entry.id, answer) else { continue };
            let mut question = Question::new(format!("{ID_PREFIX}{id}"), "", answer);
            question.text = self.fill_prose(&entry.ask, &results, runs)?;
            question.working = because;
            if let Some(template) = &entry.frames {
                let filter = self.fill_text(template, &results, runs)?;
                question = self.with_frames(question, filter, template, run)?;
            }
            questions.push(question);
        }
        Ok(questions)
    }

    /// Names the frames of `run` that pass the filter `text`, which was made from `template`.
    fn with_frames(
        &self,
        question: Question,
        text: String,
        template: &Spanned<String>,
        run: &AnalyzedRun,
    ) -> Result<Question, Error> {
        let mut filter = parse_filter(&text)
            .map_err(|error| self.error_at(template.span(), error.detail().unwrap_or_default()))?;
        let mut frames = Vec::new();
        let visited = CapturedStep::whole_run(run, &run.paths[0]).visit_frames(|view| {
            // One frame past the limit is kept, to show that the limit was passed.
            if frames.len() <= MAX_FRAMES && filter.matches(view) {
                frames.push(view.annotations.number);
            }
        });
        visited.map_err(|error| Error::Failed(error.to_string()))?;
        Ok(match frames.len() {
            0 => question,
            1..=MAX_FRAMES => Question { frames, filter: Some(text), ..question },
            _ => question.shown_by(&format!("({text})"), frames.into_iter().take(MAX_FRAMES)),
        })
    }

    /// Works out the answer to `entry` from `results`. Unless it has a tolerance, that is `default_share` of the answer.
    pub(super) fn solve(
        &self,
        entry: &QuestionEntry,
        default_share: f64,
        results: &Value,
        runs: &Arc<[AnalyzedRun]>,
    ) -> Result<Solution, Error> {
        let text = self.fill_text(&entry.answer, results, runs)?;
        if text.is_empty() || text == template::UNKNOWN {
            return Ok(Solution { answer: None, because: Vec::new() });
        }
        let mistake = |wanted: &str| {
            self.error_at(entry.answer.span(), &format!("this answer gives `{text}`, and must give {wanted}"))
        };
        let answer = match self.answer_form(entry)? {
            AnswerForm::Number(unit) => {
                let number = text.parse().ok().filter(|number: &f64| number.is_finite());
                let value = number.ok_or_else(|| mistake("a bare number, as {{ get.frames }} does"))?;
                let tolerance = match self.tolerance(entry, unit)?.unwrap_or(Tolerance::Share(default_share))
                {
                    Tolerance::Share(share) => value.abs() * share,
                    Tolerance::Amount(amount) => amount,
                };
                Answer::figure(value, unit, tolerance)
            }
            AnswerForm::Choice(choices) => {
                let right = find_choice(&text, &choices)
                    .ok_or_else(|| mistake("one of the choices, or its letter"))?;
                Answer::choice(right, &choices)
            }
            AnswerForm::Address => Answer::ip(text.parse().map_err(|_| mistake("an IP address"))?),
            AnswerForm::Text => Answer::Text { answer: text, also: entry.also.clone() },
        };
        let mut because = Vec::new();
        if let Some(template) = &entry.because {
            because
                .extend(self.fill(template, results, runs)?.into_iter().flat_map(|section| section.blocks));
        }
        Ok(Solution { answer: Some(answer), because })
    }

    pub(super) fn answer_form(&self, entry: &QuestionEntry) -> Result<AnswerForm, Error> {
        let choices: Vec<_> = entry.choices.iter().map(|choice| parse_prose(choice).to_string()).collect();
        match &entry.unit {
            None if choices.is_empty() => Ok(AnswerForm::Text),
            None if (2..=MAX_CHOICES).contains(&choices.len()) => Ok(AnswerForm::Choice(choices)),
            None => Err(self.error_at(entry.ask.span(), &format!("give from 2 to {MAX_CHOICES} choices"))),
            Some(unit) if !choices.is_empty() => {
                Err(self.error_at(unit.span(), "a question has a unit or choices, but not both"))
            }
            Some(unit) if unit.get_ref() == ADDRESS => Ok(AnswerForm::Address),
            Some(unit) => match Unit::named(unit.get_ref()) {
                Ok(unit) => Ok(AnswerForm::Number(unit)),
                Err(why) => Err(self.error_at(unit.span(), &format!("{why}, or {ADDRESS}"))),
            },
        }
    }

    /// The tolerance that `entry` gives. For an answer that is a percentage itself, `1%` is one point.
    fn tolerance(&self, entry: &QuestionEntry, unit: Unit) -> Result<Option<Tolerance>, Error> {
        let Some(written) = &entry.tolerance else { return Ok(None) };
        let text = written.get_ref().trim();
        let tolerance = if text.ends_with('%') && unit != Unit::Percent {
            read_figure(text, Unit::Percent).map(Tolerance::Share)
        } else {
            read_figure(text, unit).map(Tolerance::Amount)
        };
        let remedy = "write a share such as 5%, or an amount such as 2 ms";
        tolerance.map(Some).map_err(|why| self.error_at(written.span(), &format!("{why}: {remedy}")))
    }

    /// Checks all that can be checked before the run. `names` are those that the templates of an answer may use.
    pub(super) fn check_question(&self, entry: &QuestionEntry, names: &Value) -> Result<(), Error> {
        match (self.answer_form(entry)?, &entry.tolerance) {
            (AnswerForm::Number(unit), _) => drop(self.tolerance(entry, unit)?),
            (_, Some(tolerance)) => {
                return Err(self.error_at(tolerance.span(), "only a number has a tolerance"));
            }
            (_, None) => {}
        }
        let templates = [Some(&entry.answer), entry.because.as_ref(), entry.frames.as_ref()];
        templates.into_iter().flatten().try_for_each(|template| self.check_template(template, names))
    }

    /// Checks the `[[questions]]`. `names` are those of the first run's steps, since a student gets only that capture.
    pub(super) fn check_class_questions(&self, names: &Value) -> Result<(), Error> {
        let mut ids = HashSet::new();
        for entry in &self.file.questions {
            let Some(id) = &entry.id else {
                return Err(self.error_at(entry.ask.span(), "give this question an id, such as page_size"));
            };
            if !super::file::is_name(id.get_ref(), MAX_ID_LEN) {
                return Err(self.error_at(id.span(), "write a short id of small letters, digits and _"));
            }
            if !ids.insert(id.get_ref()) {
                return Err(self.error_at(id.span(), "this id is taken: choose another"));
            }
            if ids.len() > MAX_QUESTIONS {
                return Err(self.error_at(id.span(), &format!("a lab has at most {MAX_QUESTIONS} questions")));
            }
            self.check_template(&entry.ask, names)?;
            self.check_question(entry, names)?;
        }
        Ok(())
    }
}
