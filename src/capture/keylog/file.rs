//! A key log on disk, which may still be growing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::{KeyLogLine, lines, to_ascii};
use crate::base::{sudo, text};
use crate::capture::Error;
use crate::capture::input::{FileId, open_to_read};

/// The secrets of about 300,000 TLS 1.3 connections.
const MAX_LOG_BYTES: u64 = 256_000_000;
/// A line of secrets has under 200 bytes.
const MAX_LINE_BYTES: usize = 1024;

/// A key log, and how far it has been read.
pub(in crate::capture) struct KeyLogFile {
    path: PathBuf,
    /// The file that `path` led to when it was last read.
    id: FileId,
    /// How much of that file has been read.
    position: u64,
    /// The bytes read from every file that has had this path, which count against the cap.
    total_read: u64,
    /// The text after the last line break, which its writer may not have finished.
    unfinished_line: Vec<u8>,
}

impl KeyLogFile {
    /// Opens a key log and returns it with its lines so far. Problems that are not fatal go to `warnings`.
    ///
    /// A log that `may_grow` is still being written, so it may be empty or end in half a line.
    pub(crate) fn open(
        path: &Path,
        may_grow: bool,
        warnings: &mut Vec<String>,
    ) -> Result<(KeyLogFile, Vec<u8>), Error> {
        let name = format!("the key log {}", path.display());
        let read_error = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::unusable(
                &name,
                "does not exist. Set SSLKEYLOGFILE to that path before starting the browser or curl; \
                 for a live capture, create it first",
            ),
            _ => Error::reading(&name, error),
        };
        let too_large = || {
            let limit = text::bytes(MAX_LOG_BYTES);
            Error::unusable(&name, format!("is over {limit}. Keep its newest lines, with `tail`"))
        };
        let file = open_to_read(path).map_err(read_error)?;
        let metadata = file.metadata().map_err(read_error)?;
        if metadata.len() > MAX_LOG_BYTES {
            return Err(too_large());
        }
        let mut keylog = KeyLogFile {
            path: path.to_owned(),
            id: FileId::of(&metadata),
            position: 0,
            total_read: 0,
            unfinished_line: Vec::new(),
        };
        let contents = keylog.read_to_end(file).map_err(read_error)?;
        // A pipe has no size to check beforehand.
        if keylog.is_over_cap() {
            return Err(too_large());
        }
        check_contents(&name, &contents, may_grow, warnings)?;
        Ok((keylog, contents))
    }

    /// The lines added since the last read. A log that was emptied or replaced is read again from its start.
    pub(crate) fn read_new_lines(&mut self, warnings: &mut Vec<String>) -> io::Result<Vec<u8>> {
        let metadata = sudo::reading(|| fs::metadata(&self.path))?;
        let id = FileId::of(&metadata);
        if id != self.id || metadata.len() < self.position {
            self.id = id;
            self.position = 0;
            self.unfinished_line.clear();
        }
        if !metadata.is_file() || metadata.len() == self.position || self.is_over_cap() {
            return Ok(Vec::new());
        }
        let mut file = open_to_read(&self.path)?;
        file.seek(SeekFrom::Start(self.position))?;
        let new_lines = self.read_to_end(file)?;
        if self.is_over_cap() {
            warnings.push(format!("only the first {} of the key log were read", text::bytes(MAX_LOG_BYTES)));
        }
        Ok(new_lines)
    }

    fn is_over_cap(&self) -> bool {
        self.total_read > MAX_LOG_BYTES
    }

    /// Reads the rest of `file`, up to one byte past the cap. An unfinished last line is returned now, and again once
    /// its rest has been read.
    fn read_to_end(&mut self, file: File) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.take(MAX_LOG_BYTES + 1 - self.total_read).read_to_end(&mut bytes)?;
        self.position += bytes.len() as u64;
        self.total_read += bytes.len() as u64;

        let mut new_lines = std::mem::take(&mut self.unfinished_line);
        new_lines.extend(to_ascii(&bytes));
        let last_line_start =
            memchr::memrchr2(b'\n', b'\r', &new_lines).map_or(0, |line_break| line_break + 1);
        let last_line = &new_lines[last_line_start..];
        self.unfinished_line = last_line[..last_line.len().min(MAX_LINE_BYTES)].to_vec();
        new_lines.push(b'\n');
        Ok(new_lines)
    }
}

/// Warns of a log that is damaged or empty, and refuses a file that is not a key log at all.
fn check_contents(
    name: &str,
    contents: &[u8],
    may_grow: bool,
    warnings: &mut Vec<String>,
) -> Result<(), Error> {
    if !may_grow && let Some(index) = lines(contents).position(|line| matches!(line, KeyLogLine::Damaged)) {
        let number = index + 1;
        warnings.push(format!(
            "line {number} of {name} is cut or damaged; such lines are left out. \
             Each needs a label and two hex numbers"
        ));
        return Ok(());
    }
    let has_secrets = lines(contents).any(|line| matches!(line, KeyLogLine::Secret(..)));
    // A growing log this short may hold no more than the start of its first line.
    let is_just_starting = may_grow && contents.len() <= MAX_LINE_BYTES;
    if has_secrets || is_just_starting {
        return Ok(());
    }
    let is_blank_or_comment = |line: &[u8]| matches!(line.trim_ascii().first(), None | Some(b'#'));
    if !may_grow && contents.split(|&byte| byte == b'\n').all(is_blank_or_comment) {
        warnings
            .push(format!("{name} is empty. Start the program with SSLKEYLOGFILE set, then capture again"));
        return Ok(());
    }
    let problem = "has no lines such as CLIENT_RANDOM or CLIENT_TRAFFIC_SECRET_0. Give the file that \
                   SSLKEYLOGFILE names; a server's private key cannot be used";
    Err(Error::unusable(name, problem))
}
