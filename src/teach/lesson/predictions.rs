//! What a student is asked to predict before a lab runs, and the result that is set beside each guess.

use std::sync::Arc;

use serde_json::{Value, json};

use super::questions::{AnswerForm, Solution, choice_letter, find_choice, read_figure};
use super::{AnalyzedRun, Experiment, Lab, link_figures};
use crate::base::amount::Unit;
use crate::base::text::counted;
use crate::lab::Error;
use crate::teach::answer::{Answer, AnswerUnit};
use crate::view::{Block, Prose, Section, Tone};

/// A guess is right if it is within this share of the result, unless its lab says otherwise.
const DEFAULT_TOLERANCE: f64 = 0.1;
/// No lab's link is slower, so a smaller rate lacks its unit.
const LEAST_RATE_BPS: f64 = 1000.0;

/// One thing to predict.
#[derive(Clone, Debug)]
pub(crate) struct Prediction {
    pub question: Prose,
    form: AnswerForm,
}

/// A student's prediction, which has been understood.
#[derive(Clone, Debug)]
pub(crate) struct Guess {
    /// What is marked.
    answer: String,
    /// The same as the lesson would write it.
    shown: String,
}

/// A figure for a student, who compares it with a guess. Sizes are exact.
fn show_figure(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Size if value >= 0.0 => counted(value.round() as u64, "byte"),
        _ => unit.show(Some(value)),
    }
}

impl Prediction {
    /// The question under its number, with its choices.
    pub(crate) fn blocks(&self, number: u64) -> Vec<Block> {
        let mut blocks = vec![Block::Numbered { first: number, items: vec![self.question.clone()] }];
        if let AnswerForm::Choice(choices) = &self.form {
            let lettered =
                choices.iter().enumerate().map(|(index, text)| format!("{}) {text}", choice_letter(index)));
            blocks.push(Block::Quote(lettered.map(Block::paragraph).collect()));
        }
        blocks
    }

    /// What to type, such as "a time in ms".
    pub(crate) fn hint(&self) -> String {
        match &self.form {
            AnswerForm::Choice(choices) if choices.len() == 2 => "a or b".to_owned(),
            AnswerForm::Choice(choices) => format!("a letter from a to {}", choice_letter(choices.len() - 1)),
            AnswerForm::Number(Unit::Time) => "a time in ms".to_owned(),
            AnswerForm::Number(Unit::Size) => "a number of bytes".to_owned(),
            AnswerForm::Number(Unit::Rate) => "a rate with its unit, such as Mbit/s".to_owned(),
            AnswerForm::Number(Unit::Percent) => "a percentage".to_owned(),
            AnswerForm::Number(Unit::Count) => "a number".to_owned(),
            AnswerForm::Address => "an IP address".to_owned(),
            AnswerForm::Text => "a few words".to_owned(),
        }
    }

    /// Reads what the student typed. The error is a clause that says what is amiss.
    pub(crate) fn read_guess(&self, typed: &str) -> Result<Guess, String> {
        let typed = typed.trim();
        match &self.form {
            AnswerForm::Choice(choices) => {
                let choice = find_choice(typed, choices).ok_or("it is not one of the choices")?;
                Ok(Guess { answer: choice.clone(), shown: choice.clone() })
            }
            AnswerForm::Number(unit) => {
                let value = read_figure(typed, *unit)?;
                if *unit == Unit::Rate && value > 0.0 && value < LEAST_RATE_BPS {
                    return Err("it needs a unit".to_owned());
                }
                Ok(Guess { answer: typed.to_owned(), shown: show_figure(value, *unit) })
            }
            AnswerForm::Address | AnswerForm::Text => {
                Ok(Guess { answer: typed.to_owned(), shown: typed.to_owned() })
            }
        }
    }

    fn show_answer(&self, answer: &Answer) -> String {
        match (&self.form, answer) {
            (AnswerForm::Number(unit), Answer::Number(quantity)) => {
                let (_, scale) = AnswerUnit::of_figure(*unit);
                show_figure(quantity.value / scale, *unit)
            }
            _ => answer.to_string(),
        }
    }

    /// The result, and beside it the student's guess if there is one.
    fn result_line(&self, answer: Option<&Answer>, guess: Option<&Guess>) -> Block {
        let result = match answer {
            Some(answer) => Prose::from("Result: ").strong(self.show_answer(answer)).text("."),
            None => Prose::from("This run cannot tell."),
        };
        let Some(guess) = guess else { return Block::paragraph(result) };
        let (tone, sign) = match answer {
            Some(answer) if answer.mark(&guess.answer).is_right() => (Tone::Good, "✓ "),
            // Words can be right in many ways, so only the student can judge them.
            Some(Answer::Text { .. }) | None => (Tone::Plain, ""),
            Some(_) => (Tone::Warning, "✗ "),
        };
        let mut line = Prose::from(format!("{sign}You predicted: {}. ", guess.shown));
        line.0.extend(result.0);
        Block::Paragraph(tone, line)
    }
}

/// The results of a lesson's predictions.
#[derive(Default)]
pub(super) struct PredictionResults {
    /// `None` if there are no predictions.
    pub section: Option<Section>,
    /// An entry of `predictions[]` for each.
    pub json: Vec<Value>,
}

impl Lab {
    /// What there is to predict of `experiment`. Only the lab itself has predictions, and only without a sweep.
    pub(crate) fn predictions(&self, experiment: &Experiment) -> Result<Vec<Prediction>, Error> {
        let is_plain = experiment.thing_to_try.is_none() && experiment.variation.sweep.is_none();
        let Some(first) = experiment.plans.first().filter(|_| is_plain) else { return Ok(Vec::new()) };
        // A question may quote the settings, which flags can change.
        let (network, hosts) = first.plan.resolve()?;
        let settings = json!({ "link": link_figures::of_link(network.main_settings()), "hosts": hosts });
        let mut predictions = Vec::new();
        for entry in &self.file.predictions {
            let question = self.fill_prose(&entry.ask, &settings, &Arc::default())?;
            predictions.push(Prediction { question, form: self.answer_form(entry)? });
        }
        Ok(predictions)
    }

    /// Answers each prediction from `results`. `guesses` has an entry for each, or none if the student was not asked.
    pub(super) fn prediction_results(
        &self,
        predictions: &[Prediction],
        guesses: &[Option<Guess>],
        results: &Value,
        runs: &Arc<[AnalyzedRun]>,
    ) -> Result<PredictionResults, Error> {
        let mut blocks = Vec::new();
        let mut json = Vec::new();
        for (index, (prediction, entry)) in predictions.iter().zip(&self.file.predictions).enumerate() {
            let Solution { answer, because } = self.solve(entry, DEFAULT_TOLERANCE, results, runs)?;
            let guess = guesses.get(index).and_then(Option::as_ref);
            let result = prediction.result_line(answer.as_ref(), guess);
            blocks
                .push(Block::Numbered { first: index as u64 + 1, items: vec![prediction.question.clone()] });
            blocks.push(Block::Quote([vec![result], because, vec![Block::Gap]].concat()));
            json.push(json!({ "question": prediction.question.to_string(), "result": answer }));
        }
        let title = if guesses.is_empty() { "Answers to the predictions" } else { "Your predictions" };
        let section = (!blocks.is_empty()).then(|| Section::new(title, blocks));
        Ok(PredictionResults { section, json })
    }

    /// `names` are those of the steps of the lab's ordinary runs.
    pub(super) fn check_predictions(&self, names: &Value) -> Result<(), Error> {
        for entry in &self.file.predictions {
            self.check_template(&entry.ask, &json!({ "link": null, "hosts": null }))?;
            self.check_question(entry, names)?;
        }
        Ok(())
    }
}
