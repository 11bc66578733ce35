//! Helpers that both test programs share: `tests/binary`, and the crate's own `src/tests`.
//!
//! Nothing here uses wirelab's code, so a fault there cannot hide itself by also shaping a test's input.

#![allow(dead_code, unused_imports, reason = "each test program uses its own part")]

pub(super) mod browsing;
mod capture;
pub(super) mod encapsulations;
pub(super) mod file_parts;
pub(super) mod links;
pub(super) mod namespace;
mod packets;
pub(super) mod shop;
mod tcp;
#[cfg(target_os = "linux")]
pub(super) mod terminal;
pub(super) mod websocket;

use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::Value;

pub(super) use self::capture::*;
pub(super) use self::packets::*;
pub(super) use self::tcp::*;

/// How long a test waits for something that should happen at once. It only keeps a broken test from hanging.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

/// Polls `is_done`, and fails after [`TIMEOUT`] with a message that names `what`.
#[track_caller]
pub(super) fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !is_done() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Says that the calling test cannot run on this system. In CI that is a failure.
pub(super) fn report_skipped(reason: &str) {
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let is_ci = env::var("CI").as_deref() == Ok("true");
    assert!(!is_ci, "{test} cannot run: {reason}");
    // The test harness hides what `eprintln!` prints in a test that passes.
    let _ = writeln!(io::stderr(), "\n*** SKIPPED {test}: {reason}");
}

#[track_caller]
pub(super) fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub(super) fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// The items of a JSON array.
#[track_caller]
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not an array"))
}

#[track_caller]
pub(super) fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The value of `key` in each object of a JSON array.
pub(super) fn column(list: &Value, key: &str) -> Value {
    items(list).iter().map(|item| item[key].clone()).collect()
}

/// An object's values for `keys`, which are separated by spaces and must all be present.
pub(super) fn values_of(object: &Value, keys: &str) -> Value {
    let value_of = |key| object.get(key).unwrap_or_else(|| panic!("no {key} in {object}"));
    keys.split(' ').map(value_of).cloned().collect()
}

/// A row of [`values_of`] for each object of a JSON array.
pub(super) fn rows_of(list: &Value, keys: &str) -> Value {
    items(list).iter().map(|item| values_of(item, keys)).collect()
}

pub(super) fn has_finding(report: &Value, kind: &str) -> bool {
    items(&report["findings"]).iter().any(|finding| finding["kind"] == kind)
}

/// `text` on one line, with a single space for each run of whitespace.
pub(super) fn with_single_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
