//! What commands share of the terminal: its width, its colours and a progress bar.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::capture::SourceInfo;
use crate::page::Page;

/// For a pipe or a file, which has no width of its own.
const DEFAULT_COLUMNS: usize = 100;
const COLUMNS: std::ops::RangeInclusive<usize> = 40..=120;
/// A read that is over sooner than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn page() -> Page {
    let columns = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let columns = columns.map(|(columns, _)| usize::from(columns)).filter(|&columns| columns > 0);
    Page::new(columns.map_or(DEFAULT_COLUMNS, |columns| columns.clamp(*COLUMNS.start(), *COLUMNS.end())))
}

pub fn print(page: Page) -> io::Result<()> {
    anstream::stdout().write_all(page.into_text().as_bytes())
}

pub fn buffered_stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(256 << 10, io::stdout().lock())
}

/// Drawn on stderr when that is a terminal, and wiped when dropped.
pub struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn start() -> Progress {
        Progress { started: Instant::now(), bar: None }
    }

    pub fn update(&mut self, source: &SourceInfo) {
        if self.started.elapsed() < PATIENCE {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let (bar, template) = match source.bytes_total {
                Some(total) => (ProgressBar::new(total), "Reading {wide_bar} {percent}%, {eta} left"),
                None => (
                    ProgressBar::no_length(),
                    "Reading: {decimal_bytes} so far. Ctrl-C stops and gives the result.",
                ),
            };
            bar.with_style(
                ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()),
            )
        });
        bar.set_position(source.bytes_read);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
