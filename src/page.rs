//! Lays text out for a terminal of a given width: headings, paragraphs and tables.
//!
//! Everything put on a page is sanitised. Colour is always written; `anstream` takes it out again where the output
//! is not a terminal or NO_COLOR is set.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::text::{printable, shorten};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Stands for a figure that the capture cannot give.
pub const UNKNOWN: &str = "?";
const GUTTER: usize = 2;
/// A column is never squeezed below this.
const NARROWEST: usize = 10;

pub fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

#[derive(Clone, Default)]
pub struct Cell {
    text: String,
    style: Style,
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Cell {
        styled(PLAIN, text)
    }
}

pub fn styled(style: Style, text: impl Display) -> Cell {
    Cell { text: printable(&text.to_string()).into_owned(), style }
}

/// A column's heading and how it is laid out.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Left(&'a str),
    Right(&'a str),
    /// Shortened when the table is too wide, widest first.
    Shrinking(&'a str),
}

pub struct Page {
    text: String,
    pub width: usize,
}

impl Page {
    pub fn new(width: usize) -> Page {
        Page { text: String::new(), width }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn blank(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, cells: impl IntoIterator<Item = Cell>) {
        for Cell { text, style } in cells {
            let _ = write!(self.text, "{style}{text}{style:#}");
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn heading(&mut self, title: &str, note: impl Display) {
        self.blank();
        let note = note.to_string();
        self.line([
            styled(BOLD, title),
            (if note.is_empty() { "" } else { "  " }).into(),
            styled(if note.is_empty() { PLAIN } else { DIM }, note),
        ]);
    }

    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str) {
        let options = textwrap::Options::new(self.width.saturating_sub(indent).max(NARROWEST))
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&printable(text), options) {
            self.line([" ".repeat(indent).into(), styled(style, line)]);
        }
    }

    /// Columns with nothing in them are left out, and so is the row of headings if it is empty.
    pub fn table(&mut self, columns: &[Column], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let headings = columns
            .iter()
            .map(|(Column::Left(name) | Column::Right(name) | Column::Shrinking(name))| styled(DIM, name));
        let headings: Vec<_> = headings.collect();
        let widest = |index: usize| {
            rows.iter()
                .filter_map(|row| row.get(index))
                .map(|cell| cell.text.width())
                .max()
                .filter(|&width| width > 0)
        };
        let mut widths: Vec<_> = (0..columns.len())
            .map(|index| {
                widest(index).map_or(0, |width| width.max(headings[index].text.width()).min(self.width))
            })
            .collect();
        while widths.iter().filter(|&&width| width > 0).map(|width| width + GUTTER).sum::<usize>()
            > self.width
        {
            let shrinking = widths
                .iter_mut()
                .zip(columns)
                .filter(|(width, column)| matches!(column, Column::Shrinking(_)) && **width > NARROWEST);
            let Some(width) = shrinking.map(|(width, _)| width).max() else { break };
            *width -= 1;
        }
        let has_headings = headings.iter().any(|heading| !heading.text.is_empty());
        for row in has_headings.then_some(headings).into_iter().chain(rows) {
            let cells = row.into_iter().zip(columns).zip(&widths).filter(|(_, width)| **width > 0).flat_map(
                |((cell, column), &width)| {
                    let text = shorten(&cell.text, width).into_owned();
                    let (padding, is_right) = (width - text.width(), matches!(column, Column::Right(_)));
                    let (before, after) = if is_right { (GUTTER + padding, 0) } else { (GUTTER, padding) };
                    let style = if text.is_empty() { PLAIN } else { cell.style };
                    [" ".repeat(before).into(), Cell { text, style }, " ".repeat(after).into()]
                },
            );
            self.line(cells.collect::<Vec<_>>());
        }
    }
}

/// `values` as a row of at most `width` bars, each the mean of those that it covers.
pub fn sparkline(values: &[f64], width: usize) -> String {
    let means: Vec<_> = values
        .chunks(values.len().div_ceil(width.max(1)).max(1))
        .map(|run| run.iter().sum::<f64>() / run.len() as f64)
        .collect();
    let peak = means.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    means
        .iter()
        .map(|mean| {
            [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][(mean / peak * 8.0).ceil().min(8.0) as usize]
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_fits_its_page_and_keeps_its_numbers_whole() {
        let mut page = Page::new(30);
        let columns = [Column::Shrinking("Name"), Column::Left("Empty"), Column::Right("Bytes")];
        page.table(
            &columns,
            [
                vec!["a-very-long-name.example.com\x1b".into(), "".into(), "1,234,567".into()],
                vec!["b".into(), "".into(), 7.into()],
            ],
        );
        let text = anstream::adapter::strip_str(&page.into_text()).to_string();
        assert_eq!(
            text,
            "  Name                   Bytes\n  a-very-long-name…  1,234,567\n  b                          7\n"
        );
    }
}
