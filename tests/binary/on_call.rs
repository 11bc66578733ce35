//! The UI at 80 by 24 on a recorded stream: a proxy, an application and a database under steady load, which break in
//! three ways. `make on-call` records it.

#![cfg(target_os = "linux")]

use std::collections::HashMap;
use std::fs::{self, File};

use crate::run::WIRELAB;
use crate::support::terminal::PseudoTerminal;

const RECORDING: &str = "tests/on_call/shop.pcap.zst";
/// The moments before each fault and at its height, in seconds of Unix time.
const MOMENTS: &str = "tests/on_call/shop.json";
const FILE_HEADER_LEN: usize = 24;
const RECORD_HEADER_LEN: usize = 16;

const PROXY: &str = "198.51.100.20:80";
const APPLICATION: &str = "198.51.100.21:8080";
const DATABASE: &str = "198.51.100.22:5432";
const ENTER: &str = "\r";
const BACKSPACE: &str = "\x7f";

/// The UI, watching a pipe that stays open.
struct OnCall {
    terminal: PseudoTerminal,
    /// A little-endian pcap file with times in microseconds.
    recording: Vec<u8>,
    moments: HashMap<String, f64>,
    bytes_sent: usize,
}

impl OnCall {
    fn start() -> OnCall {
        OnCall {
            terminal: PseudoTerminal::run("exec \"$0\" - <&3", &[WIRELAB]),
            recording: zstd::decode_all(File::open(RECORDING).unwrap()).unwrap(),
            moments: serde_json::from_str(&fs::read_to_string(MOMENTS).unwrap()).unwrap(),
            bytes_sent: 0,
        }
    }

    /// Sends the frames up to `moment`.
    fn play_until(&mut self, moment: &str) -> &mut PseudoTerminal {
        let word_at = |offset: usize| u32::from_le_bytes(self.recording[offset..][..4].try_into().unwrap());
        let time_at = |record: usize| f64::from(word_at(record)) + f64::from(word_at(record + 4)) / 1e6;

        let mut end = self.bytes_sent.max(FILE_HEADER_LEN);
        while time_at(end) <= self.moments[moment] {
            end += RECORD_HEADER_LEN + word_at(end + 8) as usize;
        }
        let start = std::mem::replace(&mut self.bytes_sent, end);
        self.terminal.write_pipe(&self.recording[start..end])
    }
}

#[test]
fn each_of_three_faults_is_named_at_once_and_its_packets_are_within_five_keys() {
    let mut on_call = OnCall::start();
    on_call.play_until("before lock").shows("Healthy now");

    // A table is locked. All three tiers hang, and the database is named while they do.
    let terminal = on_call.play_until("lock");
    terminal.shows_beside("Hanging now", DATABASE).shows("SELECT count(*) FROM carts");
    terminal.shows_beside(&format!("Hanging at {APPLICATION}"), "waits for");
    terminal.press(ENTER).shows("frame.flow ==").shows("▾ PostgreSQL").press(BACKSPACE);

    let terminal = on_call.play_until("before loss");
    terminal.shows("Healthy now").shows_beside(&format!("Slow server at {DATABASE}"), "ended");

    // One in five packets to the database is dropped. The servers that wait for it are not blamed.
    let terminal = on_call.play_until("loss");
    terminal.shows_beside("Slow now", "\"Packet loss\", on the path").shows(&format!("{DATABASE} (flow"));
    let screen = terminal.screen_with("last seen");
    assert_eq!(screen.matches("last seen").count(), 1, "{screen}");
    terminal.press(ENTER).shows("Evidence: Packet loss").shows("[Resent on timeout]").press(BACKSPACE);

    on_call.play_until("before crash").shows("Healthy now").shows_beside("Packet loss on the path", "ended");

    // The application dies. Its refusals rank above the proxy's errors, which they cause.
    let terminal = on_call.play_until("crash");
    terminal.shows_beside("Failing now", &format!("\"Connection refused\", at {APPLICATION}"));
    terminal.shows_beside(&format!("502 {PROXY}"), "GET shop.example.com/");
    terminal.press(ENTER).shows("Evidence: Connection refused").shows("[RST, ACK]").press(BACKSPACE);

    // The users' failed requests are three keys away.
    terminal.shows("Failing now").press("9").shows("· GET /products/*");
    terminal.press(ENTER).shows("Response   502").press(ENTER).shows("HTTP/1.1 502 Bad Gateway");
}
