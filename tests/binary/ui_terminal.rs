//! The UI on a pseudo-terminal: reading files, pipes and interfaces, and restoring the terminal when it ends.

#![cfg(target_os = "linux")]

use std::fs;
use std::net::UdpSocket;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::run::*;
use crate::support::browsing::browsing;
use crate::support::namespace::in_namespace;
use crate::support::terminal::PseudoTerminal;

// What an xterm sends.
const DOWN_ARROW: &str = "\x1b[B";
const ENTER: &str = "\r";
const CTRL_C: &str = "\x03";
const CLICK_ON_ROW_9: &str = "\x1b[<0;10;9M";
const PASTE_OF_DNS_AND_NEWLINE: &str = "\x1b[200~dns\n\x1b[201~";

/// Opens the browsing capture from a file, which is deleted as soon as the UI shows it.
fn open_deleted_file() -> PseudoTerminal {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, browsing().pcap()).unwrap();
    let mut terminal = PseudoTerminal::run("exec \"$0\" \"$1\"", &[WIRELAB, file.path().to_str().unwrap()]);
    terminal.shows("59 packets").shows("192.168.100.101 198.151.100.202");
    file.close().unwrap();
    terminal
}

/// Starts the UI with the terminal's pipe as its stdin.
fn open_pipe() -> PseudoTerminal {
    let mut terminal = PseudoTerminal::run("exec \"$0\" - <&3", &[WIRELAB]);
    terminal.shows("Waiting for packets");
    terminal
}

#[test]
fn a_file_is_browsed_by_key_and_mouse_and_follows_a_resize() {
    let mut terminal = open_deleted_file();
    terminal.shows("deleted");
    terminal.press(DOWN_ARROW).shows("Frame 2:");
    terminal.press(CLICK_ON_ROW_9).shows("Frame 6:");
    terminal.press("/").press(PASTE_OF_DNS_AND_NEWLINE).shows("Filter: dns");
    terminal.press(ENTER).shows("2 of 59 packets");
    // Only a wide terminal has room for microseconds.
    terminal.resize(140, 40).shows("0.012000");
    assert!(terminal.press("q").wait_for_exit().success());
}

#[test]
fn a_signal_restores_the_terminal_and_still_kills_the_process() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let status = open_deleted_file().signal(signal).wait_for_exit();
        assert_eq!(status.signal(), Some(signal.as_raw()));
    }
    assert!(open_deleted_file().press(CTRL_C).wait_for_exit().success());
}

#[test]
fn a_pipe_is_followed_and_paused_with_keys_from_the_terminal() {
    let whole = browsing().pcap();
    let (first_six_frames, rest) = whole.split_at(browsing().slice(0..6).pcap().len());
    let mut terminal = open_pipe();
    terminal.write_pipe(first_six_frames).shows("Newest flows");
    terminal.press("1").shows("Frame 6:");
    terminal.press(" ").shows("paused, 0 new");
    terminal.write_pipe(rest).shows("paused, 53 new").shows("Frame 6:");
    terminal.press(" ").shows("Frame 59:");
    terminal.press("6").shows("example.com/report.txt");
    terminal.close_pipe().shows("ended");
    assert!(terminal.press("q").wait_for_exit().success());

    let mut terminal = open_pipe();
    terminal.write_pipe(&[b'x'; 4096]).shows("failed");
    assert_eq!(terminal.press("q").wait_for_exit().code(), Some(1));
}

#[test]
fn an_idle_interface_shows_at_once_and_then_its_packets_and_drops() {
    in_namespace(|| {
        let mut terminal = PseudoTerminal::run("exec \"$0\" -i lo -f udp", &[WIRELAB]);
        terminal.shows("Waiting for packets").shows("0 dropped");
        let socket = UdpSocket::bind("127.0.0.1:7000").unwrap();
        for _ in 0..30 {
            socket.send_to(b"hello", "127.0.0.1:7000").unwrap();
        }
        terminal.shows("UDP 127.0.0.1 → 127.0.0.1:7000");
        terminal.press("1").shows("Frame 30:");
        terminal.press("t").shows("hellohello");
        terminal.press("S").shows("ended");
        assert!(terminal.press("q").wait_for_exit().success());
    });
}

#[test]
fn without_a_terminal_the_report_is_printed_and_a_misspelled_command_gets_a_suggestion() {
    assert_eq!(browsing().run(&["-"]), browsing().run(&["analyze", "-"]));
    for command in ["analyse web.pcap", "analyse web.pcap --json"] {
        assert_failed(&run_wirelab(&words(command), b""), 2, "did you mean `wirelab analyze`?");
    }
}
