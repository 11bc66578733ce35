//! Marks each student's sheet against their key.

use std::path::PathBuf;

use serde::Serialize;

use super::ClassFolder;
use super::key::Key;
use super::returned::{FileProblem, Returned, ReturnedSheet};
use super::sheet::FilledSheet;
use crate::base::text::{count, counted, shorten};
use crate::teach::answer::Mark;
use crate::teach::worksheet::KeyEntry;
use crate::view::{Block, Cell, Document, Heading, Prose, Section, Table};

const VERSION: u32 = 1;
/// What a student typed is cut to this many columns where it is quoted.
const MAX_QUOTED_COLUMNS: usize = 80;
/// A terminal lists this many answers for the teacher to look at. The file has all.
const MAX_LISTED_ANSWERS: usize = 50;

/// The marks of a whole class. As JSON, its keys are released.
#[derive(Serialize)]
pub(crate) struct ClassMarks {
    version: u32,
    pub(super) lab: String,
    /// In the order of the roster.
    pub(super) students: Vec<StudentMarks>,
    pub(super) problems: Vec<FileProblem>,
}

#[derive(Serialize)]
pub(super) struct StudentMarks {
    pub id: String,
    #[serde(skip)]
    pub folder: String,
    pub status: Status,
    /// The file of the sheet that was marked.
    pub file: Option<String>,
    pub questions: usize,
    /// These are `None` unless a sheet was marked. A student who has none has no marks, and not zero.
    pub right: Option<usize>,
    pub wrong: Option<usize>,
    pub blank: Option<usize>,
    pub unreadable: Option<usize>,
    pub answers: Vec<MarkedAnswer>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Marked,
    Missing,
    /// The student has several sheets, which disagree.
    Conflicting,
}

impl Status {
    pub(super) fn word(self) -> &'static str {
        match self {
            Status::Marked => "marked",
            Status::Missing => "missing",
            Status::Conflicting => "conflicting",
        }
    }
}

#[derive(Serialize)]
pub(super) struct MarkedAnswer {
    pub id: String,
    /// What the student wrote.
    pub given: String,
    pub expected: String,
    /// "right", "wrong", "blank" or "unreadable".
    #[serde(rename = "mark")]
    pub word: &'static str,
    /// Why it is unreadable, or how it was read if that was in doubt.
    pub note: Option<String>,
    #[serde(skip)]
    pub question: KeyEntry,
}

const RIGHT: &str = "right";
const WRONG: &str = "wrong";
const BLANK: &str = "blank";
const UNREADABLE: &str = "unreadable";

impl MarkedAnswer {
    fn of(question: KeyEntry, sheet: &FilledSheet) -> MarkedAnswer {
        let written = sheet.answers.get(&question.asked.id.to_lowercase());
        let mark = match written.map(Vec::as_slice) {
            // A quotation mark that is never closed swallows the rows after it, answers and all.
            None => Mark::Unreadable("the sheet has no row for it".to_owned()),
            Some([]) => Mark::Blank,
            Some([only]) => question.answer.mark(only),
            Some(_) => Mark::Unreadable("the sheet has different answers to it".to_owned()),
        };
        let (word, note) = match mark {
            Mark::Right => (RIGHT, None),
            Mark::RightAsRead(note) => (RIGHT, Some(note)),
            Mark::Wrong => (WRONG, None),
            Mark::Blank => (BLANK, None),
            Mark::Unreadable(why) => (UNREADABLE, Some(why)),
        };
        let given = written.map(|written| written.join(" | ")).unwrap_or_default();
        MarkedAnswer {
            id: question.asked.id.clone(),
            given,
            expected: question.answer.to_string(),
            word,
            note,
            question,
        }
    }

    pub(super) fn is_right(&self) -> bool {
        self.word == RIGHT
    }

    /// A sentence on what was written and what became of it.
    pub(super) fn verdict(&self) -> Prose {
        let wrote = || Prose::from("You wrote ").code(self.quoted());
        let note = self.note.as_deref().map(|note| shorten(note, 2 * MAX_QUOTED_COLUMNS));
        match (self.word, note) {
            (BLANK, _) => Prose::from("You gave no answer."),
            (RIGHT, Some(note)) => wrote().text(format_args!(", which is right: {note}.")),
            (_, Some(why)) if self.given.is_empty() => Prose::from(format!("This is not marked: {why}.")),
            (_, Some(why)) => wrote().text(format_args!(", which is not marked: {why}.")),
            (word, None) => wrote().text(format_args!(", which is {word}.")),
        }
    }

    fn quoted(&self) -> String {
        shorten(&self.given, MAX_QUOTED_COLUMNS).into_owned()
    }
}

impl StudentMarks {
    fn of(key: Key, sheets: &[ReturnedSheet]) -> StudentMarks {
        let questions = key.questions.len();
        let (status, marked) = match sheets {
            [] => (Status::Missing, None),
            [only] => (Status::Marked, Some(only)),
            _ => (Status::Conflicting, None),
        };
        let answers: Vec<MarkedAnswer> = match marked {
            Some(returned) => key
                .questions
                .into_iter()
                .map(|question| MarkedAnswer::of(question, &returned.sheet))
                .collect(),
            None => Vec::new(),
        };
        let total = |word| marked.map(|_| answers.iter().filter(|answer| answer.word == word).count());
        StudentMarks {
            id: key.student.id,
            folder: key.student.folder,
            status,
            file: marked.map(|returned| returned.path.display().to_string()),
            questions,
            right: total(RIGHT),
            wrong: total(WRONG),
            blank: total(BLANK),
            unreadable: total(UNREADABLE),
            answers,
        }
    }

    /// The right, wrong, blank and unreadable answers. They are empty unless a sheet was marked.
    pub(super) fn totals(&self) -> [String; 4] {
        [self.right, self.wrong, self.blank, self.unreadable]
            .map(|total| total.map(|total| total.to_string()).unwrap_or_default())
    }

    /// The right answers as a whole percentage of the questions.
    pub(super) fn percent(&self) -> Option<f64> {
        Some((self.right? as f64 * 100.0 / self.questions.max(1) as f64).round())
    }
}

impl ClassMarks {
    /// Marks the sheets in `paths`, which are files or folders.
    pub(crate) fn of(class: &ClassFolder, paths: &[PathBuf]) -> anyhow::Result<ClassMarks> {
        let keys = class.keys()?;
        let Returned { sheets, problems } = Returned::collect(paths, class, &keys)?;
        let lab = keys.first().map(|key| key.lab.clone()).unwrap_or_default();
        let students =
            keys.into_iter().zip(&sheets).map(|(key, sheets)| StudentMarks::of(key, sheets)).collect();
        Ok(ClassMarks { version: VERSION, lab, students, problems })
    }

    pub(crate) fn marked_count(&self) -> usize {
        self.students.iter().filter(|student| student.status == Status::Marked).count()
    }

    /// The table of marks, and what is left for the teacher to do.
    pub(crate) fn document(&self) -> Document {
        let class_size = counted(self.students.len() as u64, "student");
        let summary = format!("{} of {class_size} marked.", count(self.marked_count() as u64));
        let mut sections = vec![Section::new("Marks", vec![Block::Table(self.table())])];
        for (word, title) in
            [(UNREADABLE, "Answers that could not be read"), (RIGHT, "Answers that had two readings")]
        {
            let items = self.noted_answers(word);
            if !items.is_empty() {
                sections.push(Section::new(title, vec![Block::List(items)]));
            }
        }
        if !self.problems.is_empty() {
            let items =
                self.problems.iter().map(|FileProblem { file, problem }| format!("{file} {problem}.").into());
            sections.push(Section::new("Files to look at", vec![Block::List(items.collect())]));
        }
        Document {
            title: self.lab.as_str().into(),
            subtitle: None,
            lead: vec![Block::paragraph(summary)],
            sections,
        }
    }

    fn table(&self) -> Table {
        let mut headings = vec![Heading::shrinking("Student")];
        headings.extend(["Right", "Wrong", "Blank", "Unreadable", "Of", "Score"].map(Heading::right));
        headings.push(Heading::left("Sheet"));
        let rows = self.students.iter().map(|student| {
            let mut row = vec![student.id.clone()];
            row.extend(student.totals());
            row.push(student.questions.to_string());
            row.push(student.percent().map(|percent| format!("{percent}%")).unwrap_or_default());
            row.push(if student.status == Status::Marked { "" } else { student.status.word() }.to_owned());
            row.into_iter().map(Cell::from).collect()
        });
        Table::new(headings, rows)
    }

    /// A line for each answer that has the mark `word` and a note.
    fn noted_answers(&self, word: &str) -> Vec<Prose> {
        let mut items = Vec::new();
        for student in &self.students {
            for answer in student.answers.iter().filter(|answer| answer.word == word) {
                let Some(note) = &answer.note else { continue };
                let given =
                    if answer.given.is_empty() { String::new() } else { format!(" \"{}\"", answer.quoted()) };
                let note = shorten(note, 2 * MAX_QUOTED_COLUMNS);
                items.push(
                    format!("{}, {}{given}: {note}. The key has {}.", student.id, answer.id, answer.expected)
                        .into(),
                );
            }
        }
        if items.len() > MAX_LISTED_ANSWERS {
            let unlisted = items.len() - MAX_LISTED_ANSWERS;
            items.truncate(MAX_LISTED_ANSWERS);
            items.push(format!("And {} more, which details.csv has.", count(unlisted as u64)).into());
        }
        items
    }
}
