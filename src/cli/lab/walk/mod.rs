//! A lesson on a terminal, a section at a time: the predictions, the run, its explanation, and things to try.

mod console;

use std::io;

use anyhow::bail;
use indicatif::ProgressBar;

pub(super) use self::console::is_available;
use self::console::{Key, Reading};
use super::runner::Runner;
use crate::cli::{print_labelled, terminal};
use crate::render::page::BOLD;
use crate::render::text;
use crate::teach::lesson::{Experiment, Guess, Introduction, Lesson, Prediction, Variation};
use crate::view::{Block, Prose, Section, Tone};

/// What the student wants once a lesson has ended.
enum Next {
    Experiment(Box<Experiment>),
    Lab(Box<Runner>),
    Quit,
}

/// What the student said before the run.
#[derive(Default)]
struct Forecast {
    guesses: Vec<Option<Guess>>,
    /// The answer to a lab that only asks for a prediction in words, as a section to read after its explanation.
    in_words: Option<Section>,
}

/// Goes through `experiment`, and then through whatever the student picks. It fails if the last lesson's run did.
pub(super) fn walk(mut runner: Runner, mut experiment: Experiment) -> anyhow::Result<()> {
    let mut is_first = true;
    loop {
        let Some(forecast) = introduce(&runner, &experiment)? else { return Ok(()) };
        let asked_for = experiment.thing_to_try;
        let lesson = match runner.lesson(experiment, forecast.guesses, &ProgressBar::new_spinner()) {
            Ok(finished) => Some(finished.lesson),
            Err(error) if is_first => return Err(error),
            // One thing to try that cannot be run leaves the others.
            Err(error) => {
                print_labelled("error", &format!("{error:#}"));
                None
            }
        };
        is_first = false;

        let mut next = Next::Quit;
        let reading = match &lesson {
            Some(lesson) => read(lesson, asked_for, forecast.in_words)?,
            None => Reading::Finished,
        };
        if reading == Reading::Finished {
            next = choose_next(&runner)?;
        }
        match next {
            Next::Experiment(chosen) => experiment = *chosen,
            Next::Lab(next_lab) => {
                runner = *next_lab;
                experiment = runner.lab.experiment(Variation::default());
            }
            Next::Quit => match lesson.as_ref().and_then(|lesson| lesson.failures.first()) {
                Some(failure) => bail!("{failure}"),
                None => return Ok(()),
            },
        }
    }
}

fn print_blocks(blocks: &[Block]) -> io::Result<()> {
    let mut page = terminal::page();
    text::blocks(&mut page, blocks);
    terminal::print(page)
}

/// Shows the question, and takes the predictions. `None` if the student quits.
fn introduce(runner: &Runner, experiment: &Experiment) -> anyhow::Result<Option<Forecast>> {
    let introduction = Introduction::new(&runner.lab, experiment).map_err(super::to_cli_error)?;
    let lead_in = Introduction::lead_in(&runner.lab, experiment);
    let mut page = terminal::page();
    page.line([]);
    if experiment.thing_to_try.is_none() {
        page.paragraph(0, BOLD, runner.lab.title());
    }
    text::sections(&mut page, &[introduction.section]);
    if lead_in.is_some() || !introduction.predictions.is_empty() {
        page.heading("Predict", "a wrong guess costs nothing; Enter skips one");
        text::blocks(&mut page, lead_in.as_slice());
    } else {
        page.blank();
    }
    terminal::print(page)?;

    let mut forecast = Forecast::default();
    for (number, prediction) in (1..).zip(&introduction.predictions) {
        print_blocks(&prediction.blocks(number))?;
        let Some(guess) = ask(prediction)? else { return Ok(None) };
        forecast.guesses.push(guess);
    }
    if let Some(question) = lead_in.filter(|_| introduction.predictions.is_empty()) {
        let Some(words) = console::read_line("Your guess")? else { return Ok(None) };
        if !words.is_empty() {
            let guess = Block::paragraph(Prose::from("You predicted: ").strong(words));
            forecast.in_words = Some(Section::new("Your prediction", vec![question, guess]).loose());
        }
    }
    // The question of a thing to try deserves a thought before its answer comes.
    if experiment.thing_to_try.is_some()
        && console::read_key("Make a guess. Enter runs it · q quit")? == Key::Quit
    {
        return Ok(None);
    }
    Ok(Some(forecast))
}

/// Asks until the guess can be read. It gives `None` if the student quits, and no guess if they skip it.
fn ask(prediction: &Prediction) -> io::Result<Option<Option<Guess>>> {
    loop {
        let Some(typed) = console::read_line(&format!("Your guess ({})", prediction.hint()))? else {
            return Ok(None);
        };
        if typed.is_empty() {
            return Ok(Some(None));
        }
        match prediction.read_guess(&typed) {
            Ok(guess) => return Ok(Some(Some(guess))),
            Err(why) => {
                print_blocks(&[Block::Paragraph(Tone::Warning, format!("Try again, since {why}.").into())])?
            }
        }
    }
}

/// Shows the sections that follow the introduction to the thing to try that was `asked_for`, or to the lab.
fn read(lesson: &Lesson, asked_for: Option<usize>, prediction: Option<Section>) -> io::Result<Reading> {
    let shown_already = if lesson.thing_to_try == asked_for { lesson.introduction_len } else { 0 };
    let mut sections = lesson.sections[shown_already..].to_vec();
    let before_closing = sections.len() - usize::from(lesson.has_closing);
    sections.splice(before_closing..before_closing, prediction);
    console::page_through(&sections)
}

/// Waits for the key of a thing to try, of the next lab, or to quit.
fn choose_next(runner: &Runner) -> io::Result<Next> {
    let mut things: Vec<_> = runner.lab.things_to_try().collect();
    let next_lab = runner.next_lab();
    let key_of = |index: usize| char::from_digit(index as u32 + 1, 10);
    let keys: Vec<_> = things.iter().filter_map(|&(index, _)| key_of(index)).map(String::from).collect();
    let mut hints = Vec::new();
    if !keys.is_empty() {
        hints.push(format!("{} try it", keys.join(" ")));
    }
    if next_lab.is_some() {
        hints.push("n next lab".to_owned());
    }
    if hints.is_empty() {
        return Ok(Next::Quit);
    }
    let prompt = format!("{} · q quit", hints.join(" · "));
    loop {
        match console::read_key(&prompt)? {
            Key::Quit => return Ok(Next::Quit),
            Key::Letter('n') if next_lab.is_some() => {
                return Ok(next_lab.map_or(Next::Quit, |lab| Next::Lab(lab.into())));
            }
            Key::Letter(key)
                if let Some(place) = things.iter().position(|&(index, _)| key_of(index) == Some(key)) =>
            {
                let (_, experiment) = things.swap_remove(place);
                return Ok(Next::Experiment(experiment.into()));
            }
            _ => {}
        }
    }
}
