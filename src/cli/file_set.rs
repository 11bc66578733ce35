//! How a command line names the files of one capture: one by one, by their folder, or by a pattern.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, io};

use anyhow::{Context, bail};

use super::UsageError;
use crate::base::sudo;

const CAPTURE_EXTENSIONS: [&str; 4] = [".pcap", ".pcapng", ".cap", ".dmp"];

/// The files that `name` stands for: the captures in a folder, the matches of a pattern, or else itself.
///
/// A name is taken for a pattern only if no file has it.
pub(super) fn expand(name: &Path) -> anyhow::Result<Vec<PathBuf>> {
    // The files may be in a folder of root's, where the user's shell could not expand a pattern.
    sudo::as_root(|| match name.to_str() {
        _ if name.is_dir() && name != "-" => captures_in(name),
        Some(pattern) if pattern.contains(['*', '?', '[']) && !name.exists() => matches_of(pattern),
        _ => Ok(vec![name.to_owned()]),
    })
}

/// Whether a file is named as a capture is. `tcpdump -C` puts each file's number after the extension.
pub(super) fn has_capture_extension(name: &str) -> bool {
    let uncompressed = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let unnumbered = uncompressed.trim_end_matches(|c: char| c.is_ascii_digit());
    CAPTURE_EXTENSIONS.iter().any(|extension| unnumbered.ends_with(extension))
}

fn captures_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let list = || fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>();
    let mut files = Vec::new();
    for entry in list().with_context(|| format!("cannot list {}", folder.display()))? {
        let name = entry.file_name().to_string_lossy().into_owned();
        if has_capture_extension(&name) && !name.starts_with('.') && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        let example = folder.join("trace*");
        bail!(
            "{} is a folder with no .pcap or .pcapng file. For other names, give a pattern such as '{}'",
            folder.display(),
            example.display()
        );
    }
    files.sort();
    Ok(files)
}

fn matches_of(pattern: &str) -> anyhow::Result<Vec<PathBuf>> {
    // As in a shell, `*` passes over hidden files.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matches = glob::glob_with(pattern, options)
        .with_context(|| format!("{pattern} does not exist, and is not a valid pattern"))?;
    let mut files = matches.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| !file.is_dir());
    if files.is_empty() {
        bail!("{pattern} does not exist, and no file matches it. Check the name and the folder");
    }
    Ok(files)
}

/// Divides the arguments `FILE... LAST`, which clap has read as a `first` and the `rest`.
///
/// clap can put a list before a last argument itself, but then refuses a flag between the two.
pub(super) fn split_last(first: &Path, rest: &[PathBuf]) -> (Vec<PathBuf>, PathBuf) {
    let mut files = vec![first.to_owned()];
    files.extend_from_slice(rest);
    let last = files.pop().unwrap_or_default();
    (files, last)
}

/// Reads the number that follows the files. `expected` says what it is.
pub(super) fn parse_last<N: FromStr>(word: &Path, expected: &str) -> Result<N, UsageError> {
    let number = word.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| UsageError(format!("invalid value '{}': end with {expected}", word.display())))
}
