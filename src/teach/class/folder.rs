//! The folder of a class. Its layout is released.
//!
//! ```text
//! students/ID/    capture.pcapng, questions.md and answers.csv: what one student gets
//! keys/           ID.json and ID.md, which only the teacher can read
//! ```

use std::collections::HashSet;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempDir;

use super::assignment::{CAPTURE_FILE, Handout};
use super::key::{KEY_VERSION, Key};
use super::marks_folder::MARKS;
use super::student::{file_name_for, without_case};
use super::{Student, sheet};

const STUDENTS: &str = "students";
const KEYS: &str = "keys";
pub(super) const QUESTIONS_FILE: &str = "questions.md";
/// What `--force` moves an assignment to starts with this, and ends with a number.
pub(super) const REPLACED_PREFIX: &str = "replaced-";
const OWNER_ONLY_FOLDER: u32 = 0o700;
const OWNER_ONLY_FILE: u32 = 0o600;

/// What to do where the folder has an assignment already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Earlier {
    Refuse,
    /// Leave it, and hand out only to the students that it lacks.
    AddTo,
    Replace,
}

pub(crate) struct ClassFolder(pub PathBuf);

/// Handouts that are being made. None is in the class's folder until all are, and dropping this removes them.
pub(crate) struct Draft<'a> {
    class: &'a ClassFolder,
    staging: TempDir,
    earlier: Earlier,
    /// The students to hand out to, each with their place in the class.
    pub students: Vec<(usize, Student)>,
}

impl ClassFolder {
    pub(crate) fn students_folder(&self) -> PathBuf {
        self.0.join(STUDENTS)
    }

    pub(crate) fn keys_folder(&self) -> PathBuf {
        self.0.join(KEYS)
    }

    /// Checks that the students with `ids` can be assigned the lab titled `lab` here. Call this before any run.
    pub(crate) fn begin(&self, ids: &[String], lab: &str, earlier: Earlier) -> anyhow::Result<Draft<'_>> {
        let path = self.0.display();
        let has_earlier = exists(&self.students_folder()) || exists(&self.keys_folder());
        let keys = match earlier {
            Earlier::Refuse if has_earlier => bail!(
                "{path} has an assignment already. Choose another folder, add --add for students who joined late, \
                 or add --force to replace it"
            ),
            Earlier::AddTo if has_earlier => self.keys()?,
            _ => Vec::new(),
        };
        if let Some(other) = keys.iter().find(|key| key.lab != lab) {
            bail!(
                "the class in {path} was assigned another lab ({}): name that one, or choose another folder",
                other.lab
            );
        }

        let unwritable = || format!("cannot write in the folder {path} (choose another)");
        fs::create_dir_all(&self.0).with_context(unwritable)?;
        let staging =
            tempfile::Builder::new().prefix(".assigning-").tempdir_in(&self.0).with_context(unwritable)?;
        fs::create_dir(staging.path().join(STUDENTS)).with_context(unwritable)?;
        create_private_folder(&staging.path().join(KEYS)).with_context(unwritable)?;
        Ok(Draft { class: self, staging, earlier, students: new_students(ids, &keys) })
    }

    /// Every student's key, in the order of the roster.
    pub(crate) fn keys(&self) -> anyhow::Result<Vec<Key>> {
        let folder = self.keys_folder();
        let no_keys = || {
            format!("there are no keys in {}: name the folder that `lab assign --out` made", folder.display())
        };
        let mut keys = Vec::new();
        for entry in fs::read_dir(&folder).with_context(no_keys)? {
            let path = entry?.path();
            // macOS leaves hidden files beside those that it copies.
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            if !is_hidden && path.extension().is_some_and(|extension| extension == "json") {
                keys.push(read_key(&path).with_context(|| format!("cannot use the key {}", path.display()))?);
            }
        }
        if keys.is_empty() {
            bail!(no_keys());
        }
        let mut folders = HashSet::new();
        if let Some(repeat) = keys.iter().find(|key| !folders.insert(without_case(&key.student.folder))) {
            bail!("{} has two keys for {}: move one out", folder.display(), repeat.student);
        }
        keys.sort_by_key(|key| key.position);
        Ok(keys)
    }

    /// Moves an earlier assignment and its marks to a new folder, and returns that. Its sheets may be filled in.
    fn set_earlier_aside(&self) -> io::Result<Option<PathBuf>> {
        let present: Vec<&str> =
            [STUDENTS, KEYS, MARKS].into_iter().filter(|name| exists(&self.0.join(name))).collect();
        let unused =
            (1..).map(|number| self.0.join(format!("{REPLACED_PREFIX}{number}"))).find(|path| !exists(path));
        let Some(aside) = unused.filter(|_| !present.is_empty()) else { return Ok(None) };
        create_private_folder(&aside)?;
        for name in present {
            fs::rename(self.0.join(name), aside.join(name))?;
        }
        Ok(Some(aside))
    }
}

impl Draft<'_> {
    /// Writes one student's files, and returns their key.
    pub(crate) fn write(&self, handout: Handout) -> anyhow::Result<Key> {
        self.try_write(&handout).with_context(|| format!("cannot write in {}", self.class.0.display()))?;
        Ok(handout.key)
    }

    fn try_write(&self, Handout { capture, questions, answers, key }: &Handout) -> io::Result<()> {
        let name = &key.student.folder;
        // These get the usual permissions, so that they can be read wherever they are copied to.
        let own = self.staging.path().join(STUDENTS).join(name);
        fs::create_dir(&own)?;
        fs::write(own.join(CAPTURE_FILE), capture)?;
        fs::write(own.join(QUESTIONS_FILE), questions)?;
        fs::write(own.join(sheet::SHEET_FILE), sheet::blank(key)?)?;

        let keys = self.staging.path().join(KEYS);
        write_private(&keys.join(format!("{name}.md")), answers.as_bytes())?;
        write_private(&keys.join(format!("{name}.json")), &serde_json::to_vec_pretty(key)?)
    }

    /// Moves the handouts into place. Returns where an assignment that they replace has gone.
    pub(crate) fn commit(self) -> anyhow::Result<Option<PathBuf>> {
        self.try_commit().with_context(|| format!("cannot write in {}", self.class.0.display()))
    }

    fn try_commit(&self) -> io::Result<Option<PathBuf>> {
        let aside = if self.earlier == Earlier::Replace { self.class.set_earlier_aside()? } else { None };
        // The students' folders go first. One that is in the way stops this before its key is replaced.
        for name in [STUDENTS, KEYS] {
            let from = self.staging.path().join(name);
            let to = self.class.0.join(name);
            if self.earlier != Earlier::AddTo || !exists(&to) {
                fs::rename(from, to)?;
                continue;
            }
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                fs::rename(entry.path(), to.join(entry.file_name()))?;
            }
        }
        Ok(aside)
    }
}

/// The students among `ids` that have none of `keys`, with the places after those.
pub(super) fn new_students(ids: &[String], keys: &[Key]) -> Vec<(usize, Student)> {
    let assigned: HashSet<String> = keys.iter().map(|key| without_case(&key.student.id)).collect();
    let mut taken: HashSet<String> = keys.iter().map(|key| without_case(&key.student.folder)).collect();
    let first_position = keys.last().map_or(0, |key| key.position.saturating_add(1));
    let mut new_ids: Vec<(usize, &String)> =
        (first_position..).zip(ids.iter().filter(|id| !assigned.contains(&without_case(id)))).collect();
    // An id that can name a folder as it is gets that name, before any that had to be changed could take it.
    new_ids.sort_by_key(|(_, id)| file_name_for(id) != **id);
    new_ids.into_iter().map(|(position, id)| (position, Student::new(id, &mut taken))).collect()
}

fn read_key(path: &Path) -> anyhow::Result<Key> {
    let text = fs::read_to_string(path)?;
    let key: Key = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    if key.version > KEY_VERSION {
        bail!("a newer wirelab made it: update this one");
    }
    if !key.student.has_safe_folder() {
        bail!("its `folder` is not a plain name");
    }
    Ok(key)
}

/// Unlike `Path::exists`, this also finds a symbolic link that leads nowhere.
pub(super) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY_FOLDER).create(path)
}

fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    OpenOptions::new().write(true).create_new(true).mode(OWNER_ONLY_FILE).open(path)?.write_all(content)
}
