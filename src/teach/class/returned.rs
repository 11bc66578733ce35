//! Finds the sheets that came back, and works out whose each is.
//!
//! What a sheet says decides, since files get renamed on the way. Its path counts only where the sheet says nothing, or
//! where two sheets claim one student.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use walkdir::{DirEntry, WalkDir};

use super::ClassFolder;
use super::assignment::CAPTURE_FILE;
use super::folder::{QUESTIONS_FILE, REPLACED_PREFIX};
use super::key::Key;
use super::marks_folder::is_marks_folder;
use super::sheet::{FilledSheet, SHEET, filled_sheets};
use super::spreadsheet::Spreadsheet;
use super::student::without_case;
use crate::base::text::inert;

/// Deeper than any course system nests what students hand in.
const MAX_FOLDER_DEPTH: usize = 8;

/// A sheet, and the file that it is in.
pub(super) struct ReturnedSheet {
    pub path: PathBuf,
    pub sheet: FilledSheet,
}

/// Something about a file that the teacher should look at.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FileProblem {
    pub file: String,
    /// What follows the file's name in a sentence.
    pub problem: String,
}

/// Everything that came back.
pub(super) struct Returned {
    /// For each key, the sheets that count. Where there are several, they disagree.
    pub sheets: Vec<Vec<ReturnedSheet>>,
    pub problems: Vec<FileProblem>,
}

impl Returned {
    /// Reads the files in `paths`, and all the files under those that are folders.
    pub(super) fn collect(paths: &[PathBuf], class: &ClassFolder, keys: &[Key]) -> anyhow::Result<Returned> {
        let owners = Owners::of(keys);
        let mut returned =
            Returned { sheets: keys.iter().map(|_| Vec::new()).collect(), problems: Vec::new() };
        for path in returned.files_under(paths, class)? {
            let sheets = match Spreadsheet::open(&path, SHEET) {
                Ok(table) => filled_sheets(&table),
                Err(why) => {
                    returned.report(&path, why.to_string());
                    continue;
                }
            };
            if sheets.is_empty() {
                returned.report(&path, "has no questions under its headings".to_owned());
            }
            for sheet in sheets {
                match owners.owner_of(&sheet, &path) {
                    Ok(owner) => returned.add(owner, &path, sheet),
                    Err(why) => returned.report(&path, why),
                }
            }
        }
        for owner in 0..keys.len() {
            returned.settle(owner, &owners);
        }
        Ok(returned)
    }

    /// The rows of one student in one file are one sheet, even if the student changed how some of them name their owner.
    fn add(&mut self, owner: usize, path: &Path, sheet: FilledSheet) {
        match self.sheets[owner].last_mut() {
            Some(earlier) if earlier.path == path => earlier.sheet.absorb(sheet),
            _ => self.sheets[owner].push(ReturnedSheet { path: path.to_owned(), sheet }),
        }
    }

    fn report(&mut self, path: &Path, problem: String) {
        self.problems.push(FileProblem { file: path.display().to_string(), problem });
    }

    /// Each file once, in the order of `paths` and then of name.
    fn files_under(&mut self, paths: &[PathBuf], class: &ClassFolder) -> anyhow::Result<Vec<PathBuf>> {
        let keys_folder = fs::canonicalize(class.keys_folder())?;
        let mut seen = HashSet::new();
        let mut files = Vec::new();
        for path in paths {
            // A pipe or a device is read if it is named, and never if it is only found.
            if !fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
                files.push(path.clone());
                continue;
            }
            let walk = WalkDir::new(path).max_depth(MAX_FOLDER_DEPTH).sort_by_file_name().into_iter();
            for entry in
                walk.filter_entry(|entry| entry.depth() == 0 || !is_never_a_sheet(entry, &keys_folder))
            {
                match entry {
                    Ok(entry) if entry.path().is_file() => files.push(entry.into_path()),
                    Ok(_) => {}
                    Err(error) => {
                        self.report(error.path().unwrap_or(path), format!("cannot be read: {error}"))
                    }
                }
            }
        }
        files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
        Ok(files)
    }

    /// Narrows the sheets of one student down to those that count.
    fn settle(&mut self, owner: usize, owners: &Owners) {
        let mut sheets = std::mem::take(&mut self.sheets[owner]);
        let is_misplaced =
            |returned: &ReturnedSheet| owners.named_by(&returned.path).is_some_and(|named| named != owner);
        for returned in sheets.iter().filter(|returned| is_misplaced(returned)) {
            let student = &owners.keys[owner].student;
            self.report(
                &returned.path,
                format!("is named for one student, and holds the sheet of another, {student}"),
            );
        }
        // The blank sheet that was handed out often comes back beside the filled one.
        keep_only_if_any(&mut sheets, |returned| !returned.sheet.is_blank());
        keep_only_if_any(&mut sheets, |returned| !is_misplaced(returned));
        let mut different: Vec<ReturnedSheet> = Vec::new();
        for returned in sheets {
            if different.iter().all(|other| other.sheet.answers != returned.sheet.answers) {
                different.push(returned);
            }
        }
        if different.len() > 1 {
            for returned in &different {
                let student = &owners.keys[owner].student;
                let problem =
                    format!("is one of {} sheets of {student} that disagree: keep one", different.len());
                self.report(&returned.path, problem);
            }
        }
        self.sheets[owner] = different;
    }
}

fn keep_only_if_any<T>(items: &mut Vec<T>, is_preferred: impl Fn(&T) -> bool) {
    if items.iter().any(&is_preferred) {
        items.retain(is_preferred);
    }
}

/// What was handed out beside a sheet, what the teacher keeps, and what systems and editors leave behind.
fn is_never_a_sheet(entry: &DirEntry, keys_folder: &Path) -> bool {
    let name = entry.file_name().to_string_lossy();
    if name.starts_with('.') || name.starts_with("~$") || name.ends_with('~') {
        return true;
    }
    if !entry.file_type().is_dir() {
        return [CAPTURE_FILE, QUESTIONS_FILE, "Thumbs.db", "desktop.ini"].contains(&&*name);
    }
    let is_keys = fs::canonicalize(entry.path()).is_ok_and(|path| path == keys_folder);
    is_keys || name == "__MACOSX" || name.starts_with(REPLACED_PREFIX) || is_marks_folder(entry.path())
}

/// Finds a student's place among the keys.
struct Owners<'a> {
    keys: &'a [Key],
    by_code: HashMap<&'a str, usize>,
    /// By id, as a roster or a sheet has it, and by folder. All are without case.
    by_name: HashMap<String, usize>,
}

impl<'a> Owners<'a> {
    fn of(keys: &'a [Key]) -> Owners<'a> {
        let mut by_name = HashMap::new();
        let spellings: [fn(&Key) -> String; 3] = [
            |key| key.student.id.clone(),
            |key| inert(&key.student.id).into_owned(),
            |key| key.student.folder.clone(),
        ];
        for spelling in spellings {
            for (index, key) in keys.iter().enumerate() {
                by_name.entry(without_case(&spelling(key))).or_insert(index);
            }
        }
        let by_code = keys.iter().enumerate().map(|(index, key)| (key.sheet.as_str(), index)).collect();
        Owners { keys, by_code, by_name }
    }

    /// The student after whom a file, or else the folder that it is in, is named.
    fn named_by(&self, path: &Path) -> Option<usize> {
        let names = [path.file_stem(), path.parent().and_then(Path::file_name)];
        names.into_iter().find_map(|name| self.by_name.get(&without_case(name?.to_str()?)).copied())
    }

    /// The error is what follows the file's name in a sentence.
    fn owner_of(&self, sheet: &FilledSheet, path: &Path) -> Result<usize, String> {
        let named = self.by_name.get(&without_case(&sheet.student)).copied();
        if sheet.code.is_empty() {
            let owner = if sheet.student.is_empty() { self.named_by(path) } else { named };
            return owner.ok_or_else(|| {
                "does not say whose it is: put an id from the roster in its `student` column".to_owned()
            });
        }
        let Some(&owner) = self.by_code.get(sheet.code.as_str()) else {
            let code = &sheet.code;
            return Err(format!(
                "has the sheet code {code}, which this class does not: it is from another assignment"
            ));
        };
        let student = &self.keys[owner].student;
        match named {
            // A spreadsheet turns the id 007 into 7, which may be a classmate's.
            Some(other) if other != owner && sheet.student != student.id.trim_start_matches('0') => {
                Err(format!(
                    "says that it is from {}, and is the sheet that {student} was given",
                    self.keys[other].student
                ))
            }
            _ => Ok(owner),
        }
    }
}
