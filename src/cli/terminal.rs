//! What commands share of the terminal: its width, its colours and a progress bar.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::capture::SourceInfo;
use crate::render::page::Page;

/// The width of text for a pipe or a file, which has no width of its own.
const DEFAULT_COLUMNS: usize = 100;
/// Tables do not fit in less, and longer lines are hard to read.
const MIN_COLUMNS: usize = 40;
const MAX_COLUMNS: usize = 120;
/// A read that is over sooner than this shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
/// Large, so that a long listing takes few system calls.
pub(crate) const STDOUT_BUFFER_BYTES: usize = 256 * 1024;

/// The width of the terminal, if standard output is one that knows its size.
fn terminal_columns() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let (columns, _rows) = crossterm::terminal::size().ok()?;
    (columns > 0).then_some(columns.into())
}

/// An empty page that is as wide as standard output.
pub(crate) fn page() -> Page {
    Page::new(terminal_columns().map_or(DEFAULT_COLUMNS, |columns| columns.clamp(MIN_COLUMNS, MAX_COLUMNS)))
}

/// Writes `page` to standard output, with colours only where they are wanted.
pub(crate) fn print(page: Page) -> io::Result<()> {
    anstream::stdout().write_all(page.into_text().as_bytes())
}

/// Prints `value` as one line of JSON.
pub(crate) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    let mut out = buffered_stdout();
    crate::base::json::write_value(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// `written`, except that a reader that has had all it wanted is no error. The exit code may yet depend on the report.
pub(crate) fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub(crate) fn buffered_stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(STDOUT_BUFFER_BYTES, io::stdout().lock())
}

/// Shows how far a source has been read, on stderr when that is a terminal. Dropping it wipes it.
pub(crate) struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub(crate) fn start() -> Progress {
        Progress { started: Instant::now(), bar: None }
    }

    pub(crate) fn update(&mut self, source: &SourceInfo) {
        if self.started.elapsed() < PROGRESS_DELAY {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| new_bar(source.bytes_total));
        bar.set_position(source.bytes_read);
    }
}

/// A bar for input of a known size, or a counter for live input.
fn new_bar(total_bytes: Option<u64>) -> ProgressBar {
    let template = match total_bytes {
        Some(_) => "Reading {wide_bar} {percent}%, {eta} left",
        None => "Reading: {decimal_bytes} so far. Ctrl-C stops and gives the result.",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    total_bytes.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
