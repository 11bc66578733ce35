//! The answer sheet: a table with a row for each question, which a student fills in.

use std::collections::BTreeMap;
use std::io;

use fastrand::Rng;

use super::key::Key;
use super::spreadsheet::{Row, Spreadsheet, Wanted, to_csv};

pub(super) const SHEET_FILE: &str = "answers.csv";

/// The answer is last, so that one typed in an editor can have a comma in it.
const HEADINGS: [&str; 6] = ["student", "sheet", "id", "question", "form", "answer"];
pub(super) const SHEET: Wanted =
    Wanted { columns: &[&["id"], &["answer"]], description: "`id` and `answer`, as an answer sheet has" };

/// Consonants alone make no word, number or date for a spreadsheet to convert.
const CODE_LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxz";
/// Two of a thousand students have the same code once in ten million classes.
const CODE_LEN: usize = 10;

/// What one student wrote in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct FilledSheet {
    /// As its `student` column has it, which may be empty.
    pub student: String,
    /// As its `sheet` column has it, which may be empty.
    pub code: String,
    /// For the id of each question that has a row, in lower case, each different thing that was written for it.
    pub answers: BTreeMap<String, Vec<String>>,
}

impl FilledSheet {
    pub(super) fn is_blank(&self) -> bool {
        self.answers.values().all(Vec::is_empty)
    }

    /// Adds the rows of `other`.
    pub(super) fn absorb(&mut self, other: FilledSheet) {
        for (id, answers) in other.answers {
            let written = self.answers.entry(id).or_default();
            answers.into_iter().for_each(|answer| add_answer(written, answer));
        }
    }
}

fn add_answer(written: &mut Vec<String>, answer: String) {
    // Two are enough to show that the rows disagree.
    if !answer.is_empty() && !written.contains(&answer) && written.len() < 2 {
        written.push(answer);
    }
}

pub(super) fn new_code(random: &mut Rng) -> String {
    (0..CODE_LEN).map(|_| char::from(CODE_LETTERS[random.usize(..CODE_LETTERS.len())])).collect()
}

pub(super) fn blank(key: &Key) -> io::Result<Vec<u8>> {
    let rows = key.questions.iter().map(|question| {
        let asked = question.asked.clone();
        [
            key.student.id.clone(),
            key.sheet.clone(),
            asked.id,
            asked.text.replace('`', ""),
            asked.form,
            String::new(),
        ]
    });
    to_csv(HEADINGS, rows)
}

/// The sheets in a file. It has several if a teacher has pasted them into one.
pub(super) fn filled_sheets(table: &Spreadsheet) -> Vec<FilledSheet> {
    let [student_column, code_column, id_column, answer_column] =
        ["student", "sheet", "id", "answer"].map(|heading| table.column(&[heading]));
    let (Some(id_column), Some(answer_column)) = (id_column, answer_column) else { return Vec::new() };
    let mut sheets: BTreeMap<(String, String), BTreeMap<String, Vec<String>>> = BTreeMap::new();
    let mut owner = (String::new(), String::new());
    for row in &table.rows {
        let id = row.cell(id_column).to_lowercase();
        let is_repeated_heading = id == "id";
        if id.is_empty() || is_repeated_heading {
            continue;
        }
        let [student, code] =
            [student_column, code_column].map(|column| column.map_or("", |column| row.cell(column)));
        // A row that says nothing of whose it is belongs with the one above.
        if !student.is_empty() || !code.is_empty() {
            owner = (student.to_owned(), code.to_lowercase());
        }
        let written = sheets.entry(owner.clone()).or_default().entry(id).or_default();
        add_answer(written, answer_in(row, answer_column, table));
    }
    sheets.into_iter().map(|((student, code), answers)| FilledSheet { student, code, answers }).collect()
}

fn answer_in(row: &Row, column: usize, table: &Spreadsheet) -> String {
    let from_answer_on = row.cells.get(column..).unwrap_or_default();
    // In an editor, nobody puts quotes around `27,5 ms`.
    if column + 1 == table.headings.len() {
        let joined = from_answer_on.join(&table.delimiter.to_string());
        return joined.trim().trim_matches(table.delimiter).trim().to_owned();
    }
    row.cell(column).to_owned()
}
