//! A lab's report as data. Its text may come from a lab file or a packet, so whatever shows it must escape it.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::checks::Comparison;
use crate::lab::Host;
use crate::report::json::write_value;
use crate::store::Stored;
use crate::text;
use crate::units::{FrameNo, Span};

/// Rises when a key of the JSON is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Live,
    Recorded,
}

#[derive(Clone, Debug)]
pub struct Lesson {
    pub name: String,
    pub title: String,
    pub mode: Mode,
    pub sections: Vec<Section>,
    /// The first run's link.
    pub link: Value,
    /// Each step's figures by its name, or a sweep's `setting` and `points`.
    pub results: Value,
    /// By run.
    pub checks: Vec<(String, Comparison)>,
    pub warnings: Vec<String>,
    /// Steps that did not finish. If there are any, the lesson has no explanation.
    pub failures: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Paragraph(String),
    /// What must be read before the figures are trusted.
    Notice(String),
    List(Vec<String>),
    Table {
        headings: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Frames between the hosts, as one of them saw them. `more` were left out at the end.
    Ladder {
        run: String,
        at: Host,
        rungs: Vec<Rung>,
        more: usize,
    },
    /// One frame, to take apart layer by layer.
    Frame(Box<Stored>),
    /// Stacked bars on one scale. The legend names the parts of each.
    Bars {
        unit: Unit,
        legend: Vec<String>,
        bars: Vec<Bar>,
    },
    /// Series of values in order, on one scale. An unknown value is one that never came.
    Plot {
        unit: Unit,
        series: Vec<Bar>,
    },
    /// Ways in which the same bytes were cut into pieces.
    Cuts(Vec<Bar>),
    Checks(Vec<Comparison>),
}

#[derive(Clone, Debug)]
pub struct Bar {
    pub label: String,
    pub values: Vec<Option<f64>>,
}

#[derive(Clone, Debug)]
pub struct Rung {
    /// Unknown for a frame that was dropped before it reached the capture.
    pub frame: Option<FrameNo>,
    /// Since the step's first frame.
    pub time: Span,
    pub from: Host,
    pub label: String,
    /// By the link's own log.
    pub dropped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Milliseconds.
    Time,
    /// Bytes.
    Size,
    /// Bits a second.
    Rate,
    /// A share of 1.
    Percent,
    Count,
}

impl Unit {
    pub const ALL: [(&str, Unit); 5] = [
        ("time", Unit::Time),
        ("size", Unit::Size),
        ("rate", Unit::Rate),
        ("percent", Unit::Percent),
        ("count", Unit::Count),
    ];

    pub fn named(name: &str) -> Result<Unit, String> {
        let found = Unit::ALL.iter().find(|(known, _)| *known == name).map(|(_, unit)| *unit);
        found.ok_or_else(|| format!("`{name}` is not a unit: use time, size, rate, percent or count"))
    }

    pub fn show(self, value: Option<f64>) -> String {
        let Some(value) = value.filter(|value| value.is_finite()) else { return "unknown".to_owned() };
        let (sign, size) = (if value < 0.0 { "-" } else { "" }, value.abs());
        let shown = match self {
            Unit::Time => text::duration(Span::from_secs_f64(size / 1e3)),
            Unit::Size => text::bytes(size.round() as u64),
            Unit::Rate => text::rate(size),
            Unit::Percent => text::percent(size),
            Unit::Count => text::count(size.round() as u64),
        };
        format!("{sign}{shown}")
    }
}

impl Lesson {
    /// The title, which also says if the run was recorded.
    pub fn heading(&self) -> String {
        format!("{}{}", self.title, if self.mode == Mode::Recorded { " (recorded)" } else { "" })
    }

    /// The output of `lab run --json`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        let checks: Vec<_> =
            self.checks.iter().flat_map(|(run, comparison)| comparison.as_json(run)).collect();
        let object = json!({
            "version": JSON_VERSION,
            "lab": self.name,
            "mode": self.mode,
            "link": self.link,
            "results": self.results,
            "checks": checks,
            "warnings": self.warnings,
            "failures": self.failures,
        });
        write_value(&mut out, &object)?;
        writeln!(out)
    }
}
