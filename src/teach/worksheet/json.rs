//! Questions and their answers as JSON, for `worksheet --json` and a class's keys. The keys' names are released.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::wording::comma_list;
use super::{Part, Question, Worksheet};
use crate::base::json;
use crate::base::units::FrameNo;
use crate::report::words;
use crate::teach::answer::Answer;
use crate::view::{Block, Cell, Table};

const VERSION: u32 = 1;

/// What a student may see of a question.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub id: String,
    pub topic: String,
    /// Backticks surround code.
    pub text: String,
    /// What to write, such as "ms" or "yes or no".
    pub form: String,
}

/// A question with all that marking it and explaining it needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyEntry {
    #[serde(flatten)]
    pub asked: Asked,
    #[serde(flatten)]
    pub answer: Answer,
    #[serde(flatten, skip_deserializing)]
    no_unit: Option<NoUnit>,
    /// A line for each paragraph, and for each row of a table or a list. Backticks surround code.
    pub working: Vec<String>,
    pub frames: Vec<FrameNo>,
    pub filter: Option<String>,
}

/// Gives an answer that is no measurement the keys that a measurement has, so that a program can rely on them.
#[derive(Clone, Debug, Default, Serialize)]
struct NoUnit {
    unit: (),
    tolerance: u8,
}

#[derive(Serialize)]
struct WorksheetFile<Entry> {
    version: u32,
    capture: String,
    questions: Vec<Entry>,
}

impl Worksheet {
    pub(crate) fn write_json(&self, out: &mut impl Write, with_answers: bool) -> io::Result<()> {
        let capture = words::title(&self.report).to_string();
        let entries = key_entries(&self.parts);
        if with_answers {
            json::write_value(out, &WorksheetFile { version: VERSION, capture, questions: entries })?;
        } else {
            let questions = entries.into_iter().map(|entry| entry.asked).collect();
            json::write_value(out, &WorksheetFile { version: VERSION, capture, questions })?;
        }
        writeln!(out)
    }
}

pub(crate) fn key_entries(parts: &[Part]) -> Vec<KeyEntry> {
    let mut entries = Vec::new();
    for part in parts {
        entries.extend(part.questions.iter().map(|question| key_entry(part.title, question)));
    }
    entries
}

fn key_entry(topic: &str, question: &Question) -> KeyEntry {
    let Question { id, text, answer, working, frames, filter } = question.clone();
    KeyEntry {
        asked: Asked { id, topic: topic.to_owned(), text: text.to_string(), form: answer.form() },
        no_unit: (!matches!(answer, Answer::Number(_))).then(NoUnit::default),
        answer,
        working: working.iter().flat_map(lines_of).collect(),
        frames,
        filter,
    }
}

fn lines_of(block: &Block) -> Vec<String> {
    match block {
        Block::Paragraph(_, text) => vec![text.to_string()],
        Block::List(items) | Block::Numbered { items, .. } => items.iter().map(ToString::to_string).collect(),
        Block::Table(table) => table.rows.iter().map(|row| row_as_line(table, row)).collect(),
        _ => Vec::new(),
    }
}

/// Such as "Frame: 4, Sequence: 1, Bytes: 1448".
fn row_as_line(table: &Table, row: &[Cell]) -> String {
    comma_list(table.headings.iter().zip(row).map(|(heading, cell)| format!("{}: {cell}", heading.title)))
}
