//! The one way in which commands create files: private to their owner, and never over another file by accident.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::Error;
use super::input::{FileId, is_dash, stdio_as_file};
use super::replacement::Replacement;

/// Captures hold passwords and cookies, and so does what is made from them.
pub(super) const OWNER_ONLY: u32 = 0o600;

/// A file, pipe or device to write to. It is not buffered.
///
/// A file that could not be written to its end is removed, so that half of one is never taken for the whole. An
/// existing file stays as it is until [`OutputFile::commit`].
pub(crate) struct OutputFile {
    file: File,
    name: String,
    /// The path, if this is a regular file that we created, and so may also shorten or remove.
    own_path: Option<PathBuf>,
    /// The file that this one is yet to replace.
    replacement: Option<Replacement>,
    /// A write has failed, so the file is incomplete.
    is_incomplete: bool,
}

impl OutputFile {
    /// Creates `path`, or takes standard output for "-".
    ///
    /// An existing file is replaced only with `force`, and never if it is one of `inputs` under any name.
    pub(crate) fn create(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<OutputFile, Error> {
        if is_dash(path) || path == Path::new("/dev/stdout") {
            return OutputFile::stdout(inputs);
        }
        let name = path.display().to_string();
        let existing = fs::metadata(path).ok();
        if let Some(existing) = &existing {
            refuse_input(&name, existing, inputs)?;
        }
        // Writing to a pipe or to /dev/null replaces nothing.
        let is_regular_file = existing.as_ref().is_none_or(Metadata::is_file);
        let own_path = is_regular_file.then(|| path.to_owned());
        if force && is_regular_file && existing.is_some() {
            let (replacement, file) =
                Replacement::begin(path).map_err(|error| creation_error(&name, error))?;
            return Ok(OutputFile {
                file,
                name,
                own_path,
                replacement: Some(replacement),
                is_incomplete: false,
            });
        }
        let file = OpenOptions::new()
            .write(true)
            .mode(OWNER_ONLY)
            .create(is_regular_file)
            .create_new(is_regular_file && !force)
            .open(path)
            .map_err(|error| creation_error(&name, error))?;
        refuse_terminal(&name, &file)?;
        Ok(OutputFile { file, name, own_path, replacement: None, is_incomplete: false })
    }

    fn stdout(inputs: &[PathBuf]) -> Result<OutputFile, Error> {
        let name = "standard output";
        let file = stdio_as_file(io::stdout()).map_err(|error| creation_error(name, error))?;
        if let Ok(metadata) = file.metadata() {
            refuse_input(name, &metadata, inputs)?;
        }
        refuse_terminal(name, &file)?;
        Ok(OutputFile {
            file,
            name: name.to_owned(),
            own_path: None,
            replacement: None,
            is_incomplete: false,
        })
    }

    /// What messages call the output.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether an existing file is yet to be replaced.
    pub(super) fn is_draft(&self) -> bool {
        self.replacement.is_some()
    }

    /// Puts what has been written in the place of the file that it replaces, if any. More may be written afterwards.
    ///
    /// After a failed write this does nothing, since a whole old file is worth more than a part of a new one.
    pub(crate) fn commit(&mut self) -> Result<(), Error> {
        if self.is_incomplete {
            return Ok(());
        }
        if let Some(replacement) = self.replacement.take() {
            let failed = |source| Error::Io { action: "write", name: self.name.clone(), source };
            self.file = replacement.commit(&self.file).map_err(failed)?;
        }
        Ok(())
    }

    /// After a failed write, cuts the file to its first `len` bytes, which are of use by themselves, and keeps it
    /// unless that would cost an existing file.
    pub(super) fn keep_first(&mut self, len: u64) {
        if self.is_draft() {
            self.is_incomplete = true;
            return;
        }
        if self.own_path.is_none() {
            return;
        }
        let is_cut = self.file.set_len(len).is_ok();
        if is_cut && len > 0 {
            self.is_incomplete = false;
        }
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.is_incomplete
            && let Some(path) = &self.own_path
        {
            let _ = self.file.set_len(0);
            // The path is removed only if it is the file itself, and not a link to it or by now another file.
            let written = self.file.metadata().ok().map(|metadata| FileId::of(&metadata));
            let named = path.symlink_metadata().ok().map(|metadata| FileId::of(&metadata));
            if written == named {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.file.write(bytes);
        if let Err(error) = &result
            && error.kind() != io::ErrorKind::Interrupted
        {
            self.is_incomplete = true;
        }
        result
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn creation_error(name: &str, source: io::Error) -> Error {
    match source.kind() {
        io::ErrorKind::AlreadyExists => Error::exists(name),
        io::ErrorKind::PermissionDenied if let Some(denial) = Error::denied_under_sudo(name, "written") => {
            denial
        }
        io::ErrorKind::IsADirectory => Error::unusable(name, "is a folder. Name a file in it"),
        io::ErrorKind::NotFound => {
            Error::unusable(name, "is in a folder that does not exist. Make that first")
        }
        _ => Error::Io { action: "create", name: name.to_owned(), source },
    }
}

fn refuse_terminal(name: &str, file: &File) -> Result<(), Error> {
    if file.is_terminal() {
        return Err(Error::unusable(name, "is a terminal. Name a file, or pipe the output into a program"));
    }
    Ok(())
}

/// Fails if `output` is a regular file that one of `inputs` also leads to.
fn refuse_input(name: &str, output: &Metadata, inputs: &[PathBuf]) -> Result<(), Error> {
    let is_output =
        |input: &PathBuf| input_metadata(input).is_ok_and(|input| FileId::of(&input) == FileId::of(output));
    if output.is_file() && inputs.iter().any(is_output) {
        return Err(Error::unusable(name, "is also the input. Write to another file"));
    }
    Ok(())
}

fn input_metadata(path: &Path) -> io::Result<Metadata> {
    if is_dash(path) { stdio_as_file(io::stdin())?.metadata() } else { fs::metadata(path) }
}
