//! Saves the marks of a class. The names and columns of these files are released.
//!
//! ```text
//! marks.csv         a row for each student
//! details.csv       a row for each answer
//! feedback/ID.md    for each student who was marked
//! ```

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::ClassFolder;
use super::feedback::feedback;
use super::folder::{create_private_folder, exists};
use super::marks::{ClassMarks, Status};
use super::spreadsheet::to_csv;
use crate::render::markdown;

/// Where the marks go in a class's folder, by default.
pub(super) const MARKS: &str = "marks";
const MARKS_FILE: &str = "marks.csv";
const DETAILS_FILE: &str = "details.csv";
const FEEDBACK: &str = "feedback";

impl ClassFolder {
    pub(crate) fn marks_folder(&self) -> PathBuf {
        self.0.join(MARKS)
    }
}

pub(super) fn is_marks_folder(path: &Path) -> bool {
    exists(&path.join(MARKS_FILE)) && exists(&path.join(DETAILS_FILE))
}

impl ClassMarks {
    /// Writes the files in `folder`. Without `overwrite`, it refuses to change any that is there, since the teacher may
    /// have added to it.
    pub(crate) fn save(&self, folder: &Path, overwrite: bool) -> anyhow::Result<()> {
        // A student who is no longer marked has no content, and loses their earlier feedback.
        let mut files = vec![
            (folder.join(MARKS_FILE), Some(self.marks_csv()?)),
            (folder.join(DETAILS_FILE), Some(self.details_csv()?)),
        ];
        for student in &self.students {
            let is_marked = student.status == Status::Marked;
            let content = is_marked.then(|| markdown::document(&feedback(&self.lab, student)).into_bytes());
            files.push((folder.join(FEEDBACK).join(format!("{}.md", student.folder)), content));
        }
        files.retain(|(path, content)| fs::read(path).ok() != *content);
        if !overwrite && let Some((path, _)) = files.iter().find(|(path, _)| exists(path)) {
            bail!(
                "{} has other marks, so these were not saved. Add --force to replace them, or choose a folder with --out",
                path.display()
            );
        }

        create_private_folder(&folder.join(FEEDBACK))
            .with_context(|| format!("cannot make {}", folder.display()))?;
        for (path, content) in files {
            let done = match content {
                Some(content) => replace(&path, &content),
                None => fs::remove_file(&path),
            };
            done.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    fn marks_csv(&self) -> io::Result<Vec<u8>> {
        let rows = self.students.iter().map(|student| {
            let [right, wrong, blank, unreadable] = student.totals();
            let percent = student.percent().map(|percent| percent.to_string()).unwrap_or_default();
            let status = student.status.word().to_owned();
            [
                student.id.clone(),
                status,
                right,
                wrong,
                blank,
                unreadable,
                student.questions.to_string(),
                percent,
            ]
        });
        to_csv(["id", "status", "right", "wrong", "blank", "unreadable", "questions", "percent"], rows)
    }

    fn details_csv(&self) -> io::Result<Vec<u8>> {
        let mut rows = Vec::new();
        for student in &self.students {
            for answer in &student.answers {
                let note = answer.note.as_deref().unwrap_or_default();
                rows.push(
                    [&student.id, &answer.id, answer.word, &answer.given, &answer.expected, note]
                        .map(str::to_owned),
                );
            }
        }
        to_csv(["student", "question", "mark", "given", "expected", "note"], rows)
    }
}

/// Writes a file that only its owner can read. One that was there stays until the new one is whole.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    draft.write_all(content)?;
    draft.persist(path)?;
    Ok(())
}
