//! Lessons as a student works through them: on a terminal, in the UI, and through their things to try.

#![cfg(unix)]

use crate::labs::{built_in_labs, unwrapped};
use crate::run::*;
use crate::support::terminal::PseudoTerminal;
use crate::support::*;
use crate::unprivileged::UserFolder;

fn on_terminal(args: &str) -> PseudoTerminal {
    PseudoTerminal::run(&format!("exec \"$0\" lab run {args}"), &[WIRELAB])
}

/// The `flags` of each of a built-in lab's things to try, which are empty for one that has none.
fn things_to_try(lab: &str) -> Vec<String> {
    let file: toml::Table = stdout_of(&["lab", "list", lab], b"").parse().unwrap();
    let things = file["try"].as_array().unwrap().iter();
    things.map(|thing| thing.get("flags").map_or("", |flags| flags.as_str().unwrap()).to_owned()).collect()
}

#[test]
fn a_terminal_asks_before_it_answers_and_goes_a_section_at_a_time() {
    let mut terminal = on_terminal("encapsulation --recorded");
    assert_lacks(&terminal.screen_with("Your guess (a number of bytes)"), &["134", "The run"]);
    terminal.press("5 ms\r").shows("Try again").press("130\r").shows("Your guess (a number):").press("2\r");
    assert_lacks(&terminal.screen_with("1 of "), &["You predicted"]);
    let results = terminal.press("\r").screen_with("2 of ");
    assert_contains(
        &results,
        &["✓ You predicted: 130 bytes. Result: 134 bytes.", "✗ You predicted: 2. Result: 5."],
    );
    terminal.press(" ").shows("Who has 192.0.2.2?").press("a").shows("1 2 3 4 try it · n next lab");

    terminal
        .press("1")
        .shows("Enter runs it")
        .press("\r")
        .shows("1 of ")
        .press("\r")
        .shows("Neighbour discovery");
    terminal.press("a").shows("n next lab").press("n").shows("Segmentation: how");
    assert!(terminal.shows("Your guess").press("q\r").wait_for_exit().success());
}

#[test]
fn a_lesson_is_whole_on_a_terminal_when_asked_or_when_it_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    for flags in ["--whole", &format!("--out {}", folder.path().display())] {
        let mut terminal = on_terminal(&format!("dns --recorded {flags}"));
        assert!(terminal.shows("wirelab lab run http-vs-https").wait_for_exit().success());
    }
}

#[test]
fn the_ui_opens_a_frame_of_a_later_run_and_runs_a_thing_to_try() {
    let mut terminal = on_terminal("dns --recorded --ui");
    terminal.shows("Question").press("lllllll").shows("A lost question");
    terminal.press("\t\t\r").shows("run loss at client").shows("Frame 2:");
    terminal.press("c").shows("run loss at server");
    terminal.press("LG").shows("try it").press("2").shows("Thing to try 2");
    terminal.press("ll\t\r").shows("run lookups at server").shows("Frame 1:");
    assert!(terminal.press("q").wait_for_exit().success());
}

#[test]
fn the_ui_opens_a_frame_with_the_keys_or_without_as_the_lesson_means_it() {
    let mut terminal = on_terminal("http-vs-https --recorded --ui --try 3");
    terminal.shows("Thing to try 3").press("ll\t\r").shows("at client, without keys");
    terminal.press("C").shows("at client, with keys");
    assert!(terminal.press("q").wait_for_exit().success());
}

#[test]
fn every_thing_to_try_plays_from_a_recording_by_its_number_and_by_its_flags() {
    let folder = UserFolder::new();
    for lab in built_in_labs() {
        for (number, flags) in (1..).zip(things_to_try(&lab)) {
            let text = unwrapped(folder.run_lab(&format!("{lab} --recorded --try {number}")));
            assert_contains(
                &text,
                &[&format!("Thing to try {number}"), "Recorded, not live", "Self-check: ✓"],
            );
            // Inside the boxes of a frame's layers, "unknown" is part of what ARP's fields mean.
            let outside_boxes = text
                .split_once('┌')
                .zip(text.rsplit_once('┘'))
                .map(|((before, _), (_, after))| [before, after].concat());
            assert_lacks(&outside_boxes.unwrap_or(text), &["unknown", "was busy"]);
            if !flags.is_empty() {
                assert_succeeded(&folder.run_lab(&format!("{lab} --recorded {flags} --json")));
            }
        }
    }
    assert_failed(&folder.run_lab("dns --try 4"), 2, "choose 1, 2, 3");
    assert_failed(&folder.run_lab("dns --try 1 --loss 1%"), 2, "flags of its own");
}

#[test]
fn the_things_to_try_show_what_they_promise() {
    let folder = UserFolder::new();
    let steps = |args: &str| folder.lab_report(&format!("{args} --recorded"))["results"].take();
    let text = |args: &str| unwrapped(folder.run_lab(&format!("{args} --recorded")));

    let reordered = steps("tcp-vs-udp --try 2")["steady"].take();
    assert_eq!(number(&reordered["tcp"]["truth"]["up"]["dropped"]), 0.0);
    let waiting =
        items(&reordered["tcp"]["messages"]).iter().filter(|message| message["waited_for"].is_u64());
    assert!(waiting.clone().count() > 20);
    assert!(waiting.clone().all(|message| number(&message["rtt_ms"]) > 42.0));
    assert_contains(&text("tcp-vs-udp --try 2"), &["held back by the link", "waited behind"]);

    let small_window = steps("measure --try 3")["load"].take();
    let window = number(&small_window["flow"]["server_to_client"]["window_max"]) as u64;
    assert!(window < 16_000);
    assert_contains(
        &text("measure --try 3"),
        &[&format!("Its median was {},{:03} bytes", window / 1000, window % 1000)],
    );

    assert_contains(&text("measure --try 1"), &["5%, Mathis bound", "nearer to the square root"]);
    assert_lacks(&text("measure --try 2"), &["Mathis"]);
    assert_contains(&text("dns --try 3"), &["is truncated all the same"]);
    assert_contains(&text("segmentation --try 5"), &["the server's program got nothing"]);
    assert_contains(&text("http-vs-https"), &["TLS 1.2? Result: 4.", "TLS 1.3? Result: 3."]);
}

#[test]
fn a_teacher_records_a_thing_to_try_for_students_whose_systems_refuse_labs() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write("own.toml", &stdout_of(&["lab", "list", "encapsulation"], b""));
    assert_succeeded(&folder.run_lab("own.toml --out class"));
    assert_failed(&folder.run_lab("own.toml --from class --try 1"), 2, "--try 1 --out class/try-1");
    assert_succeeded(&folder.run_lab("own.toml --try 1 --out class/try-1"));
    assert_contains(&unwrapped(folder.run_lab("own.toml --from class --try 1")), &["IP 20 40"]);
}

#[test]
fn labs_are_numbered_and_each_names_the_next() {
    let folder = UserFolder::new();
    let labs = built_in_labs();
    for (number, next) in (1..).zip(&labs[1..]) {
        let text = unwrapped(folder.run_lab(&format!("{number} --recorded")));
        assert!(text.trim_end().ends_with(&format!("wirelab lab run {next}")), "{text}");
    }
}
