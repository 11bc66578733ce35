//! Reads the list of a class's students.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{anyhow, bail};

use super::spreadsheet::{Spreadsheet, Wanted};
use super::student::without_case;
use crate::base::text::{count, printable};

/// A run takes a few seconds, so this many take about ten minutes.
const MAX_STUDENTS: usize = 1000;
/// Leaves room in a file's name for a number and an extension.
const MAX_ID_BYTES: usize = 100;

const ID_HEADINGS: &[&str] = &["id", "student id", "student_id", "studentid", "student-id", "id number"];
pub(super) const ROSTER: Wanted =
    Wanted { columns: &[ID_HEADINGS], description: "an `id` column: put id above the students' ids" };

/// The ids in the roster at `path`, in its order. No two are the same, even without regard to case.
pub(crate) fn read_roster(path: &Path) -> anyhow::Result<Vec<String>> {
    let name = path.display();
    let roster = Spreadsheet::open(path, ROSTER).map_err(|why| anyhow!("the roster {name} {why}"))?;
    ids_in(&roster).map_err(|why| anyhow!("in the roster {name}, {why}"))
}

pub(super) fn ids_in(roster: &Spreadsheet) -> anyhow::Result<Vec<String>> {
    let column = roster.column(ID_HEADINGS).unwrap_or_default();
    let mut first_lines = HashMap::new();
    let mut ids = Vec::new();
    // A spreadsheet may end in a row of totals.
    let students = match roster.rows.split_last() {
        Some((last, above)) if last.cells.iter().any(|cell| cell.trim().eq_ignore_ascii_case("total")) => {
            above
        }
        _ => &roster.rows,
    };
    for row in students {
        let line = row.line;
        let id = row.cell(column);
        if id.is_empty() {
            bail!("line {line} has no id: give it one, or delete the line");
        }
        if id.len() > MAX_ID_BYTES || id.contains('\n') {
            bail!(
                "the id in line {line} is over {MAX_ID_BYTES} bytes or one line: shorten it, or close its quotes"
            );
        }
        if id.contains(char::REPLACEMENT_CHARACTER) {
            bail!("the id in line {line} is not UTF-8 text: save the file as CSV UTF-8");
        }
        if is_rounded_number(id) {
            bail!(
                "a spreadsheet has rounded the id in line {line} to {id}: format the column as text, and fill it again"
            );
        }
        if let Some(first) = first_lines.insert(without_case(id), line) {
            bail!(
                "lines {first} and {line} both have the id {}, case aside: delete or change one",
                printable(id)
            );
        }
        ids.push(id.to_owned());
    }
    match ids.len() {
        0 => bail!("there are no students under the headings"),
        1..=MAX_STUDENTS => Ok(ids),
        _ => bail!("there are over {} students: split the class", count(MAX_STUDENTS as u64)),
    }
}

/// Whether `id` is like 2.02601E+11, which is how a spreadsheet saves a long number.
fn is_rounded_number(id: &str) -> bool {
    id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok()
}
