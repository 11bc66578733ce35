//! Whole lessons, made from the built-in recordings.

use std::path::Path;
use std::sync::Arc;

use super::glossary::plain_text;
use super::*;
use crate::base::units::TimeDelta;
use crate::lab::outcome::HostCapture;
use crate::lab::{Error, LabRecording, RunOutcome};
use crate::render::page::Page;
use crate::render::{html, text};
use crate::teach::answer::Mark;
use crate::trace::charts::FLOW_CHARTS;

/// A lab with the first run of the lab `segmentation`, whose steps are `page` and `datagram`. `keys` has the rest.
fn lab_of_a_download(keys: &str) -> Result<Lab, Error> {
    let runs = "[[runs]]\nname = 'usual'\n\
        steps = [{ name = 'page', fetch = { size = '100kB' } }, { name = 'datagram', datagram = 4000 }]";
    Lab::parse(
        "a.toml",
        &format!("version = 1\ntitle = 'T'\nquestion = 'Q'\nlink.delay = '20ms'\n{keys}\n{runs}"),
    )
}

/// The recording of the first run of `lab`, which has that of the built-in lab called `name`, after `change`.
fn first_run(lab: &Lab, name: &str, change: impl FnOnce(&mut RunOutcome)) -> Arc<[AnalyzedRun]> {
    let script = lab.plans(&Default::default(), &Default::default()).remove(0);
    let recording = LabRecording::unpack(builtin::find(name).unwrap().recording).unwrap();
    let mut outcome = recording.outcome(Path::new(""), &script.plan).unwrap();
    change(&mut outcome);
    Arc::from([AnalyzedRun::new(script, outcome).unwrap()])
}

fn lesson_of(lab: &Lab, runs: &Arc<[AnalyzedRun]>, guesses: Vec<Option<Guess>>) -> Result<Lesson, Error> {
    Lesson::new(
        lab,
        &lab.experiment(Variation::default()),
        runs,
        &LessonOptions { guesses, ..Default::default() },
    )
}

fn lesson_of_a_download(explanation: &str) -> Result<Lesson, Error> {
    let lab = lab_of_a_download(&format!("explanation = '''{explanation}'''"))?;
    lesson_of(&lab, &first_run(&lab, "segmentation", |_| {}), Vec::new())
}

#[test]
fn every_chart_of_a_download_can_be_drawn_in_a_lesson() {
    let charts: Vec<_> = FLOW_CHARTS.iter().filter(|chart| !chart.needs_pace).collect();
    let calls = charts.iter().map(|chart| format!("{{{{ chart(page, '{}') }}}}", chart.name));
    let document = lesson_of_a_download(&calls.collect::<String>()).unwrap().document();
    let mut page = Page::new(80);
    text::document(&mut page, &document);
    let printed = page.into_plain_text();
    assert_eq!(printed.matches("└┬").count(), charts.len(), "{printed}");
    assert!(printed.lines().all(|line| line.chars().count() <= 80), "{printed}");
    assert_eq!(html::document(&document).matches("<figcaption>").count(), charts.len());
}

#[test]
fn a_wrong_chart_is_refused_with_the_names_that_lab_files_rely_on() {
    let error = lesson_of_a_download("{{ chart(page, 'cwnd') }}").unwrap_err().to_string();
    assert!(error.contains("use one of sequence, rtt, throughput, in_flight"), "{error}");
}

const PREDICTIONS: &str = "explanation = 'E'
[[predictions]]
ask = 'How large, with an MTU of {{ link.down.mtu }}?'
unit = 'size'
answer = '{{ page.body_bytes }}'
because = 'It is **so**.'
[[predictions]]
ask = 'Did it arrive?'
choices = ['Yes', 'No']
answer = '{{ \"a\" if datagram.arrived else \"b\" }}'
[[predictions]]
ask = 'How long was TLS?'
unit = 'time'
answer = '{{ page.tls }}'";

#[test]
fn each_guess_is_set_beside_its_result() {
    let lab = lab_of_a_download(PREDICTIONS).unwrap();
    let predictions = lab.predictions(&lab.experiment(Variation::default())).unwrap();
    assert!(predictions[0].read_guess("5 ms").is_err() && predictions[1].read_guess("c").is_err());
    let guesses =
        predictions.iter().zip(["95 kB", "B", "0.1 s"]).map(|(asked, typed)| asked.read_guess(typed).ok());
    let lesson = lesson_of(&lab, &first_run(&lab, "segmentation", |_| {}), guesses.collect()).unwrap();
    let text = plain_text(&lesson.sections);
    for expected in [
        "1. How large, with an MTU of 1500?",
        "✓ You predicted: 95,000 bytes. Result: 100,000 bytes.\n    It is so.",
        "✗ You predicted: No. Result: Yes.",
        " You predicted: 100 ms. This run cannot tell.",
    ] {
        assert!(text.contains(expected), "no {expected:?} in\n{text}");
    }
}

const QUESTIONS: &str = "explanation = 'E'
[[questions]]
id = 'size'
ask = 'How large is the page that was asked for in frame {{ page.http.frames | first }}?'
unit = 'size'
answer = '{{ page.body_bytes }}'
tolerance = '1%'
frames = 'http.request || http.response'
[[questions]]
id = 'server'
ask = 'Which address?'
unit = 'address'
answer = '{{ page.flow.server.ip }}'
[[questions]]
id = 'tls'
ask = 'How long was TLS?'
unit = 'time'
answer = '{{ page.tls }}'";

#[test]
fn a_labs_own_questions_are_answered_from_its_run() {
    let lab = lab_of_a_download(QUESTIONS).unwrap();
    let questions = lab.questions(&first_run(&lab, "segmentation", |_| {})).unwrap();
    let [size, server] = &questions[..] else { panic!("{questions:?}") };
    assert_eq!(size.id, "lab.size");
    assert_eq!(["100.5 kB", "102000"].map(|typed| size.answer.mark(typed)), [Mark::Right, Mark::Wrong]);
    assert!(size.text.to_string().ends_with(&format!("frame {}?", size.frames[0])));
    assert_eq!(server.answer.mark("192.0.2.2"), Mark::Right);
}

#[test]
fn a_mistake_in_a_question_or_a_thing_to_try_is_pointed_at() {
    let thing = "explanation = 'E'\n[[try]]\nflags = '--mtu 576'\nask = 'A'\nruns = ['usual']\nexplanation = '{{ usual.page.frames }}'";
    for (keys, right, wrong, expected) in [
        (QUESTIONS, "id = 'server'", "id = 'size'", "line 14: this id is taken"),
        (QUESTIONS, "id = 'server'\n", "", "give this question an id"),
        (QUESTIONS, "'address'", "'ms'", "line 16: `ms` is not a unit"),
        (QUESTIONS, "'1%'", "'2 ms'", "line 11: "),
        (QUESTIONS, "{{ page.body_bytes }}", "page.body_bytes", "must give a bare number"),
        (QUESTIONS, "http.request ||", "http.reqest ||", "line 12: in the filter"),
        (PREDICTIONS, "link.down", "page.link.down", "nothing here is named `page`"),
        (PREDICTIONS, "\"a\"", "\"c\"", "must give one of the choices"),
        (thing, "--mtu 576", "--out /tmp", "line 7: unexpected argument '--out'"),
        (thing, "--mtu 576", "--mtu 576 --ipv6", "with these flags, IPv6 needs"),
        (thing, "['usual']", "['other']", "none of the [[runs]] has this name"),
        (thing, "usual.page", "usual.pgae", "did you mean `page`?"),
    ] {
        let used = lab_of_a_download(&keys.replace(right, wrong)).and_then(|lab| {
            let runs = first_run(&lab, "segmentation", |_| {});
            lab.questions(&runs)?;
            lesson_of(&lab, &runs, Vec::new())
        });
        let message = used.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_sentence_that_starts_with_flags_can_be_run() {
    let lab =
        lab_of_a_download("explanation = 'E'\ntry = ['Read on.', '`--sack=false`: why?', '`dig a`: why?']")
            .unwrap();
    let runnable: Vec<_> =
        lab.things_to_try().map(|(index, thing)| (index, thing.plans[0].plan.hosts.sack)).collect();
    assert_eq!(runnable, [(1, Some(false))]);
}

/// Makes the client's capture as it would be had its frame at `index`, and so all that follow, come 8 ms late.
fn delay_from(outcome: &mut RunOutcome, index: usize) {
    let delay = TimeDelta::millis(8);
    let mut delayed = HostCapture::default();
    for (place, frame) in outcome.captures[0].frames().enumerate() {
        let time = frame.meta.time.unwrap() + if place >= index { delay } else { TimeDelta::ZERO };
        delayed.push(time, frame.meta.wire_len, frame.data);
    }
    outcome.captures[0] = delayed;
    outcome.truth.health.late_max = delay;
    outcome.truth.health.late_p99 = delay;
}

#[test]
fn a_busy_machine_is_mentioned_only_if_it_changed_a_figure_that_is_shown() {
    let warnings = |explanation: &str, first_late_frame| {
        let lab = lab_of_a_download(&format!("explanation = '{explanation}'")).unwrap();
        let runs = first_run(&lab, "segmentation", |outcome| delay_from(outcome, first_late_frame));
        lesson_of(&lab, &runs, Vec::new()).unwrap().warnings
    };
    let connect = "It took {{ page.timing_ms.connect | time }}.";
    let [warning] = &warnings(connect, 1)[..] else { panic!("{:?}", warnings(connect, 1)) };
    assert!(
        warning.starts_with("This computer was busy") && warning.contains("changed the 48."),
        "{warning}"
    );
    assert_eq!(warnings(connect, 40), [""; 0]);
    assert_eq!(warnings("It had {{ page.body_bytes }} bytes, at {{ page.link.rtt_ms | time }}.", 1), [""; 0]);
}

#[test]
fn the_self_check_is_one_line_until_something_disagrees() {
    let lab = lab_of_a_download("explanation = 'E'").unwrap();
    let text = |change: fn(&mut RunOutcome)| {
        plain_text(&lesson_of(&lab, &first_run(&lab, "segmentation", change), Vec::new()).unwrap().sections)
    };
    let agreeing = text(|_| {});
    assert!(agreeing.contains("Self-check: ✓") && !agreeing.contains("Truth beside"), "{agreeing}");
    let disagreeing = text(|outcome| outcome.captures[1] = HostCapture::default());
    assert!(
        disagreeing.contains("differ on") && disagreeing.contains("Truth beside estimate"),
        "{disagreeing}"
    );
}
