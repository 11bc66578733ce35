//! The file that `--html` names.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::UsageError;
use crate::capture::OutputFile;

/// Where to write a page. The path is checked before the work and written after it, so that a refusal costs no
/// results, and a failure neither leaves an empty page nor empties an earlier one.
pub(crate) struct HtmlFile {
    path: PathBuf,
    /// Replace the file if it exists.
    force: bool,
    /// The files being read, which are never replaced.
    inputs: Vec<PathBuf>,
}

impl HtmlFile {
    /// Makes sure that a page could be written to `path`, if one was given.
    pub(crate) fn check(
        path: Option<&Path>,
        force: bool,
        inputs: Vec<PathBuf>,
    ) -> anyhow::Result<Option<HtmlFile>> {
        let Some(path) = path else { return Ok(None) };
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Err(UsageError("the report takes standard output, so --html needs a file".into()).into());
        }
        // The only sure test that a file can be made is to make it. An existing one is not touched by that.
        if path.symlink_metadata().is_err() {
            OutputFile::create(path, false, &inputs)?;
            fs::remove_file(path)?;
        } else if path.is_dir() || path.is_file() {
            OutputFile::create(path, force, &inputs)?;
        }
        Ok(Some(HtmlFile { path: path.to_owned(), force, inputs }))
    }

    pub(crate) fn write(&self, page: &str) -> anyhow::Result<()> {
        let mut out = OutputFile::create(&self.path, self.force, &self.inputs)?;
        out.write_all(page.as_bytes()).with_context(|| format!("cannot write {}", out.name()))?;
        Ok(out.commit()?)
    }
}
