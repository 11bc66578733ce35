//! What a command writes for other people to read: the page that `--html` names, and the folder of `--figures`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::UsageError;
use super::figures::FigureFolder;
use crate::capture::OutputFile;
use crate::render;
use crate::view::Document;

/// The places where a report is to be published. They are checked before the work and written after it, so that a
/// refusal costs no results, and a failure neither leaves an empty file nor empties an earlier one.
pub(crate) struct Publication {
    pages: Vec<PathBuf>,
    figures: Option<FigureFolder>,
    /// Replace files that exist.
    force: bool,
    /// The files being read, which are never replaced.
    inputs: Vec<PathBuf>,
}

impl Publication {
    /// Makes sure that a web page could be written to each of `pages`, and pictures into the folder `figures`.
    pub(crate) fn check(
        pages: impl IntoIterator<Item = PathBuf>,
        figures: Option<&Path>,
        force: bool,
        inputs: Vec<PathBuf>,
    ) -> anyhow::Result<Publication> {
        // The folder is made first, since a page may be meant to go into it.
        let figures = figures.map(|path| FigureFolder::check(path, force, inputs.clone())).transpose()?;
        let pages: Vec<_> = pages.into_iter().collect();
        for path in &pages {
            if path == Path::new("-") || path == Path::new("/dev/stdout") {
                return Err(
                    UsageError("the report takes standard output, so --html needs a file".into()).into()
                );
            }
            check_can_create(path, force, &inputs)?;
        }
        Ok(Publication { pages, figures, force, inputs })
    }

    /// Whether there is nothing to write.
    pub(crate) fn is_empty(&self) -> bool {
        self.pages.is_empty() && self.figures.is_none()
    }

    /// Writes `document` in each form that was asked for.
    pub(crate) fn write(&self, document: &Document) -> anyhow::Result<()> {
        self.write_apart(document, document)
    }

    /// Writes `page` as the web page, and `illustrated` as the Markdown with its pictures.
    pub(crate) fn write_apart(&self, page: &Document, illustrated: &Document) -> anyhow::Result<()> {
        if !self.pages.is_empty() {
            let html = render::html::document(page);
            for path in &self.pages {
                let mut out = OutputFile::create(path, self.force, &self.inputs)?;
                out.write_all(html.as_bytes()).with_context(|| format!("cannot write {}", out.name()))?;
                out.commit()?;
            }
        }
        match &self.figures {
            Some(folder) => folder.write(illustrated),
            None => Ok(()),
        }
    }
}

/// Makes sure that [`OutputFile::create`] would accept `path`, and changes nothing.
pub(super) fn check_can_create(path: &Path, force: bool, inputs: &[PathBuf]) -> anyhow::Result<()> {
    // The only sure test that a file can be made is to make it. An existing one is not touched by that.
    if path.symlink_metadata().is_err() {
        OutputFile::create(path, false, inputs)?;
        fs::remove_file(path)?;
    } else if path.is_dir() || path.is_file() {
        OutputFile::create(path, force, inputs)?;
    }
    Ok(())
}
