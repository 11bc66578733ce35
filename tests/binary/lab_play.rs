//! `wirelab lab play`, driven by keys on a terminal of 80x24.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs;

use crate::run::*;
use crate::support::terminal::PseudoTerminal;
use crate::support::*;
use crate::unprivileged::UserFolder;

const TCP: u8 = 6;
const UDP: u8 = 17;

const ENTER: &str = "\r";
const ESCAPE: &str = "\x1b";
const CTRL_U: &str = "\x15";
const UP_ARROW: &str = "\x1b[A";
const RIGHT_ARROW: &str = "\x1b[C";

/// Starts `lab play` with `flags` in `folder`, and waits for its screen.
fn play(folder: &UserFolder, flags: &str) -> PseudoTerminal {
    let script = format!("cd \"$0\" && exec ./wirelab lab play {flags}");
    let mut terminal = PseudoTerminal::run(&script, &[folder.path().to_str().unwrap()]);
    terminal.shows("Round trip of each message").shows("0 lost for good");
    terminal
}

#[test]
fn keys_change_the_link_and_a_typed_line_survives_only_over_tcp() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let mut terminal = play(&folder, "");
    terminal.press(ENTER).press("first quote").press(ENTER).shows("“first quote”").shows("UDP arrived in");
    terminal.press("d").shows("delay 50.0 ms").press("D").shows("delay 20.0 ms");

    terminal.press("lllllll").shows("loss 100%").shows("stalled");
    terminal.press(ENTER).press("into the void").press(ENTER);
    terminal.shows_beside("into the void", "UDP lost");
    terminal.press("LLLLLLL").shows("loss 0%").shows("✗");
    terminal.shows_beside("into the void", "TCP arrived in");

    terminal.press(RIGHT_ARROW).press(UP_ARROW).shows("reorder 1%");
    terminal.press("R").shows("rate 3.00 Mbit/s").press("g").shows("Mbit/s, cwnd").shows("queued");
    terminal.press("g").shows("stopped");

    // A folder that cannot be made costs nothing: another can be named.
    terminal.press("q").shows("Keep the captures in: wirelab-play");
    terminal.press(CTRL_U).press("wirelab/inside").press(ENTER).shows("cannot write in the folder");
    terminal.press(CTRL_U).press("kept").press(ENTER).shows("Kept the captures in kept.");
    assert!(terminal.wait_for_exit().success());

    let at_server = folder.path().join("kept/server.pcapng");
    let protocols = |line: &str| {
        let filter = format!("ip.src == 192.0.2.1 && frame contains \"{line}\"");
        let args = ["packets", at_server.to_str().unwrap(), "-Y", &filter, "-T", "fields", "-e", "ip.proto"];
        BTreeSet::from_iter(stdout_of(&args, b"").lines().map(|number| number.parse::<u8>().unwrap()))
    };
    assert_eq!(protocols("first quote"), [TCP, UDP].into());
    assert_eq!(protocols("into the void"), [TCP].into());
    let schedule = folder.read_json("kept/truth.json")["link"]["schedule"].to_string();
    assert_contains(&schedule, &["delay=50ms", "loss=100%", "reorder=1%", "rate=3mbit"]);
}

#[test]
fn leaving_without_the_captures_writes_nothing_and_out_asks_nothing() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let mut terminal = play(&folder, "");
    terminal.press("q").shows("Keep the captures in").press(ESCAPE);
    assert!(terminal.wait_for_exit().success());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    let mut terminal = play(&folder, "--out kept --up delay=7ms --schedule 300ms:reorder=3%");
    terminal
        .shows("delay ↑7.00 ms ↓20.0 ms")
        .shows("reorder 3%")
        .press("q")
        .shows("Kept the captures in kept");
    assert!(terminal.wait_for_exit().success());
    assert!(folder.path().join("kept/link.csv").exists());
}

#[test]
fn it_needs_a_terminal_and_the_lab_network() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    assert_failed(&folder.shell("./wirelab lab play"), 2, "needs a terminal");
    // A user who is not mapped in a user namespace may make no other.
    let mut terminal = PseudoTerminal::run("exec unshare --user \"$0\" lab play", &[WIRELAB]);
    assert_eq!(terminal.shows("no lab network here").wait_for_exit().code(), Some(1));
}
