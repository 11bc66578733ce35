//! The folder that `--figures` names: a report as Markdown, and each of its diagrams as an SVG file.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pulldown_cmark::{Event, Parser, Tag};

use super::UsageError;
use super::html::check_can_create;
use crate::capture::OutputFile;
use crate::render::markdown::{self, Illustrated};
use crate::render::svg::{FILE_START, is_picture_name};
use crate::view::Document;

const REPORT: &str = "report.md";

/// Where to write pictures. The folder is checked before the work and written after it, so that a refusal costs no
/// results. No file in it changes until all the new ones have been written whole.
pub(crate) struct FigureFolder {
    path: PathBuf,
    /// Replace files that exist.
    force: bool,
    /// The files being read, which are never replaced.
    inputs: Vec<PathBuf>,
    /// The folder did not exist before.
    is_new: bool,
}

impl FigureFolder {
    /// Makes the folder, and makes sure that a report and its pictures could be written in it.
    pub(crate) fn check(path: &Path, force: bool, inputs: Vec<PathBuf>) -> anyhow::Result<FigureFolder> {
        if path == Path::new("-") {
            bail!(UsageError("--figures writes several files, so it needs a folder".to_owned()));
        }
        if path.exists() && !path.is_dir() {
            bail!("{} is not a folder. Give --figures a folder, new or existing", path.display());
        }
        let folder = FigureFolder { path: path.to_owned(), force, inputs, is_new: !path.exists() };
        fs::create_dir_all(path).with_context(|| folder.unwritable())?;
        tempfile::tempfile_in(path).with_context(|| folder.unwritable())?;

        folder.check_file(REPORT)?;
        // The pictures' names follow from the results, so any file that could have one is in the way.
        for entry in fs::read_dir(path).with_context(|| folder.unwritable())? {
            if let Some(name) = entry?.file_name().to_str()
                && is_picture_name(name)
            {
                folder.check_file(name)?;
            }
        }
        Ok(folder)
    }

    fn unwritable(&self) -> String {
        format!("cannot write in the folder {} (choose another)", self.path.display())
    }

    fn check_file(&self, name: &str) -> anyhow::Result<()> {
        let path = self.path.join(name);
        // Unlike `exists`, this also finds a symbolic link that leads nowhere.
        if !self.force && path.symlink_metadata().is_ok() {
            bail!("{} exists. Choose another folder, or add --force", path.display());
        }
        check_can_create(&path, self.force, &self.inputs)
    }

    /// Writes `document` and its pictures, and removes the pictures of the report that it replaces.
    pub(crate) fn write(&self, document: &Document) -> anyhow::Result<()> {
        let Illustrated { markdown, pictures } = markdown::illustrated(document);
        let mut files: Vec<_> = pictures.iter().map(|picture| (&*picture.file_name, &*picture.svg)).collect();
        // The report comes last, so that it never links a picture that is not there yet.
        files.push((REPORT, &markdown));

        let drafts = tempfile::Builder::new().prefix(".wirelab-").tempdir_in(&self.path);
        let drafts = drafts.with_context(|| self.unwritable())?;
        let failed = |name| format!("cannot write {}", self.path.join(name).display());
        for &(name, text) in &files {
            self.check_file(name)?;
            let mut draft =
                OutputFile::create(&drafts.path().join(name), false, &[]).with_context(|| failed(name))?;
            draft.write_all(text.as_bytes()).with_context(|| failed(name))?;
        }

        let mut stale = self.earlier_pictures();
        stale.retain(|earlier| files.iter().all(|(name, _)| name != earlier));
        for &(name, _) in &files {
            fs::rename(drafts.path().join(name), self.path.join(name)).with_context(|| failed(name))?;
        }
        for name in stale {
            let path = self.path.join(name);
            fs::remove_file(&path)
                .with_context(|| format!("cannot remove the old picture {}", path.display()))?;
        }
        Ok(())
    }

    /// The names of the pictures that the folder's report links, and that wirelab drew.
    fn earlier_pictures(&self) -> Vec<String> {
        let path = self.path.join(REPORT);
        let report =
            if path.is_file() { fs::read_to_string(path).unwrap_or_default() } else { String::new() };
        let mut names = Vec::new();
        for event in Parser::new(&report) {
            if let Event::Start(Tag::Image { dest_url: name, .. }) = event
                && is_picture_name(&name)
                && is_drawn_by_wirelab(&self.path.join(&*name))
            {
                names.push(name.to_string());
            }
        }
        names.sort();
        names.dedup();
        names
    }
}

fn is_drawn_by_wirelab(path: &Path) -> bool {
    let mut start = [0; FILE_START.len()];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && start == FILE_START.as_bytes()
}

/// A command that fails leaves no empty folder behind.
impl Drop for FigureFolder {
    fn drop(&mut self) {
        if self.is_new {
            // This fails, as it should, if the folder holds anything.
            let _ = fs::remove_dir(&self.path);
        }
    }
}
