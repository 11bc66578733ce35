//! The commands for working an incident: narrowing a report, watching it by intervals, comparing two runs, and gating.

mod diff;
mod gate;
mod intervals;
mod scope;
mod services;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::run::{json_of, stdout_of};
use crate::support::{TestCapture, items};

/// A capture in a file, which unlike a pipe can be read twice.
struct SavedCapture {
    path: String,
    _folder: TempDir,
}

impl SavedCapture {
    fn new(capture: &TestCapture) -> SavedCapture {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("shop.pcapng");
        fs::write(&path, capture.pcapng()).unwrap();
        SavedCapture { path: path.to_str().unwrap().to_owned(), _folder: folder }
    }

    #[track_caller]
    fn text(&self, flags: &[&str]) -> String {
        stdout_of(&[&["analyze", &self.path], flags].concat(), b"")
    }

    #[track_caller]
    fn report(&self, flags: &[&str]) -> Value {
        json_of(&[&["analyze", &self.path, "--json"], flags].concat(), b"")
    }
}

/// The kinds of the warnings and errors among `findings`.
fn troubles(findings: &Value) -> Vec<&str> {
    let troubles = items(findings).iter().filter(|finding| finding["severity"] != "note");
    troubles.map(|finding| finding["kind"].as_str().unwrap()).collect()
}
