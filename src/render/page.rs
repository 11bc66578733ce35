//! Lays text out for a terminal of a given width: headings, paragraphs and tables.
//!
//! Everything put on a page is made printable, so text from a packet cannot act on the terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::base::text::{printable, shorten};
use crate::view::{FrameLink, Tone};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();

/// The spaces before each column of a table.
pub(crate) const GUTTER: usize = 2;
/// Text is never wrapped or cut to fewer columns than this, even if it then overflows the page.
pub(crate) const NARROWEST: usize = 10;

/// The terminal's style for a tone.
pub(crate) fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Dim => DIM,
        Tone::Accent => ACCENT,
        Tone::Good => GOOD,
        Tone::Warning => WARN,
        Tone::Bad => BAD,
    }
}

/// Printable text in one style. Anything that has `Display` converts to one in the plain style.
#[derive(Clone, Default)]
pub(crate) struct StyledText {
    text: String,
    style: Style,
    link: Option<FrameLink>,
}

impl StyledText {
    /// Makes it a link, which only the UI can follow.
    pub(crate) fn linked_to(self, link: FrameLink) -> StyledText {
        StyledText { link: Some(link), ..self }
    }

    pub(crate) fn link(&self) -> Option<FrameLink> {
        self.link
    }

    /// The columns that it takes.
    pub(crate) fn width(&self) -> usize {
        self.text.width()
    }

    /// Its style and its text.
    pub(crate) fn into_parts(self) -> (Style, String) {
        (self.style, self.text)
    }
}

impl<T: Display> From<T> for StyledText {
    fn from(text: T) -> StyledText {
        styled(PLAIN, text)
    }
}

/// `text` made printable, in `style`.
pub(crate) fn styled(style: Style, text: impl Display) -> StyledText {
    StyledText { text: printable(&text.to_string()).into_owned(), style, link: None }
}

/// The heading of a column on a page, and how the column is laid out.
#[derive(Clone, Copy)]
pub(crate) enum PageColumn<'a> {
    /// Aligned to the left.
    Left(&'a str),
    /// Aligned to the right.
    Right(&'a str),
    /// Aligned to the left, and cut when the table is too wide. The widest such column is cut first.
    Shrinking(&'a str),
}

impl<'a> PageColumn<'a> {
    /// The text above the column.
    pub(crate) fn heading(self) -> &'a str {
        let (PageColumn::Left(heading) | PageColumn::Right(heading) | PageColumn::Shrinking(heading)) = self;
        heading
    }

    /// `cell` cut to `width`, between the spaces that align it.
    fn padded(self, cell: StyledText, width: usize) -> [StyledText; 3] {
        let text = shorten(&cell.text, width).into_owned();
        // An emoji sequence can be wider than its characters, by which the text was cut.
        let padding = width.saturating_sub(text.width());
        let padding_before = if matches!(self, PageColumn::Right(_)) { padding } else { 0 };
        // Empty text must be plain, or `Page::line` could not trim the padding around it.
        let style = if text.is_empty() { PLAIN } else { cell.style };
        [
            " ".repeat(GUTTER + padding_before).into(),
            StyledText { text, style, link: cell.link },
            " ".repeat(padding - padding_before).into(),
        ]
    }
}

/// Options that wrap at spaces only, so that names, paths and flags stay whole.
pub(crate) fn wrapping<'a>(columns: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(columns)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
}

/// Lines of styled text under way, which the CLI prints and the UI draws.
pub(crate) struct Page {
    lines: Vec<Vec<StyledText>>,
    /// In columns of the terminal.
    pub width: usize,
}

impl Page {
    /// An empty page that is `width` columns wide.
    pub(crate) fn new(width: usize) -> Page {
        Page { lines: Vec::new(), width }
    }

    /// The page as lines, each in runs of one style.
    pub(crate) fn into_lines(self) -> Vec<Vec<StyledText>> {
        self.lines
    }

    /// The page with ANSI colours. `anstream` takes them out where the output is no terminal or NO_COLOR is set.
    pub(crate) fn into_text(self) -> String {
        let mut all = String::new();
        for line in self.lines {
            for StyledText { text, style, .. } in line {
                let _ = write!(all, "{style}{text}{style:#}");
            }
            all.push('\n');
        }
        all
    }

    /// The page without colours.
    pub(crate) fn into_plain_text(self) -> String {
        anstream::adapter::strip_str(&self.into_text()).to_string()
    }

    /// Adds an empty line, unless the page is empty or ends in one.
    pub(crate) fn blank(&mut self) {
        if self.lines.last().is_some_and(|last| !last.is_empty()) {
            self.lines.push(Vec::new());
        }
    }

    /// Adds one line, without the plain spaces at its end.
    pub(crate) fn line(&mut self, cells: impl IntoIterator<Item = StyledText>) {
        let mut line: Vec<_> = cells.into_iter().collect();
        while let Some(last) = line.last_mut()
            && last.style == PLAIN
        {
            last.text.truncate(last.text.trim_end_matches(' ').len());
            if !last.text.is_empty() {
                break;
            }
            line.pop();
        }
        self.lines.push(line);
    }

    /// Adds an empty line and a heading, with a dim `note` beside it.
    pub(crate) fn heading(&mut self, title: &str, note: impl Display) {
        self.blank();
        let mut line = vec![styled(BOLD, title)];
        let note = note.to_string();
        if !note.is_empty() {
            line.extend(["  ".into(), styled(DIM, note)]);
        }
        self.line(line);
    }

    /// Adds `text`, wrapped to the page, with `indent` spaces before each line.
    pub(crate) fn paragraph(&mut self, indent: usize, style: Style, text: &str) {
        let options = wrapping(self.width.saturating_sub(indent).max(NARROWEST));
        for line in textwrap::wrap(&printable(text), options) {
            self.line([" ".repeat(indent).into(), styled(style, line)]);
        }
    }

    /// Adds a table. Columns with nothing in them are left out, and so is the row of headings if it is empty.
    pub(crate) fn table(&mut self, columns: &[PageColumn], rows: impl IntoIterator<Item = Vec<StyledText>>) {
        let mut rows: Vec<_> = rows.into_iter().collect();
        let widths = self.column_widths(columns, &rows);
        if columns.iter().any(|column| !column.heading().is_empty()) {
            rows.insert(0, columns.iter().map(|column| styled(DIM, column.heading())).collect());
        }
        for row in rows {
            let mut line = Vec::new();
            for ((cell, column), &width) in row.into_iter().zip(columns).zip(&widths) {
                if width > 0 {
                    line.extend(column.padded(cell, width));
                }
            }
            self.line(line);
        }
    }

    /// The width of each column, which is zero for one with nothing in it.
    fn column_widths(&self, columns: &[PageColumn], rows: &[Vec<StyledText>]) -> Vec<usize> {
        let mut widths = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let cells = rows.iter().filter_map(|row| row.get(index));
            widths.push(match cells.map(|cell| cell.text.width()).max() {
                None | Some(0) => 0,
                Some(widest) => widest.max(printable(column.heading()).width()).min(self.width),
            });
        }
        let total: usize = widths.iter().filter(|&&width| width > 0).map(|width| GUTTER + width).sum();
        for _ in self.width..total {
            let may_shrink = |&index: &usize| {
                matches!(columns[index], PageColumn::Shrinking(_)) && widths[index] > NARROWEST
            };
            match (0..widths.len()).filter(may_shrink).max_by_key(|&index| widths[index]) {
                Some(widest) => widths[widest] -= 1,
                None => break,
            }
        }
        widths
    }
}

/// The character whose bar fills this many eighths of its height, or all of it.
pub(crate) fn upright_bar(eighths: usize) -> char {
    [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][eighths.min(8)]
}

/// `values` as a row of at most `width` bars. Each bar is the mean of the values that it covers.
pub(crate) fn sparkline(values: &[f64], width: usize) -> String {
    let values_per_bar = values.len().div_ceil(width.max(1)).max(1);
    let mean = |run: &[f64]| run.iter().sum::<f64>() / run.len() as f64;
    let means: Vec<_> = values.chunks(values_per_bar).map(mean).collect();
    let peak = means.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    means.iter().map(|mean| upright_bar((mean / peak * 8.0).ceil() as usize)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_fits_its_page_and_keeps_its_numbers_whole() {
        let mut page = Page::new(30);
        let columns = [PageColumn::Shrinking("Name"), PageColumn::Left("Empty"), PageColumn::Right("Bytes")];
        page.table(
            &columns,
            [
                vec!["a-very-long-name.example.com\x1b".into(), "".into(), "1,234,567".into()],
                vec!["b".into(), "".into(), 7.into()],
            ],
        );
        assert_eq!(
            page.into_plain_text(),
            "  Name                   Bytes\n  a-very-long-name…  1,234,567\n  b                          7\n"
        );
    }

    #[test]
    fn a_cell_of_emoji_sequences_is_cut_like_any_other() {
        let mut page = Page::new(20);
        page.table(
            &[PageColumn::Shrinking(""), PageColumn::Right("")],
            [vec!["\u{2764}\u{fe0f}".repeat(40).into(), 200.into()]],
        );
        let text = page.into_plain_text();
        assert!(text.contains('…') && text.ends_with(" 200\n"), "{text}");
    }
}
