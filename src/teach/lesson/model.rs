//! A finished lesson: what people read, and what `lab run --json` writes.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use crate::base::json::write_value;
use crate::view::{Document, Section};

/// Rises when a key of the JSON is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

/// Whether a lesson's traffic was made just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LessonMode {
    Live,
    Recorded,
}

impl LessonMode {
    pub(crate) fn name(self) -> &'static str {
        match self {
            LessonMode::Live => "live",
            LessonMode::Recorded => "recorded",
        }
    }
}

/// The report on a lab that has run.
#[derive(Clone, Debug)]
pub(crate) struct Lesson {
    /// A built-in lab's name, or the path of a lab file.
    pub name: String,
    pub title: String,
    pub mode: LessonMode,
    /// What people read.
    pub sections: Vec<Section>,
    /// How many of the first `sections` were known before the run.
    pub introduction_len: usize,
    /// Whether the last of `sections` offers things to try or the next lab.
    pub has_closing: bool,
    /// The index of the thing to try that it is about.
    pub thing_to_try: Option<usize>,
    /// The settings of the first run's link.
    pub(super) link: Value,
    /// Each step's figures under its name, or a sweep's `setting` and `points`.
    pub(super) results: Value,
    /// Each prediction with its result.
    pub(super) predictions: Vec<Value>,
    /// An object for each estimate that was checked against the truth.
    pub(super) checks: Vec<Value>,
    /// Reasons to doubt the figures, such as a busy machine.
    pub(super) warnings: Vec<String>,
    /// The steps that did not finish, in words. If there are any, the lesson has no explanation.
    pub failures: Vec<String>,
}

impl Lesson {
    /// The lesson for a terminal or the UI. Its title says if the run was recorded.
    pub(crate) fn document(&self) -> Document {
        let title = match self.mode {
            LessonMode::Live => self.title.clone(),
            LessonMode::Recorded => format!("{} (recorded)", self.title),
        };
        Document { title: title.into(), subtitle: None, lead: Vec::new(), sections: self.sections.clone() }
    }

    /// Writes the output of `lab run --json`.
    pub(crate) fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let object = json!({
            "version": JSON_VERSION,
            "lab": self.name,
            "mode": self.mode,
            "try": self.thing_to_try.map(|index| index + 1),
            "link": self.link,
            "results": self.results,
            "predictions": self.predictions,
            "checks": self.checks,
            "warnings": self.warnings,
            "failures": self.failures,
        });
        write_value(&mut out, &object)?;
        writeln!(out)
    }
}
