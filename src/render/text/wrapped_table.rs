//! A table whose text must be read whole. Where it is too wide, its headings and then its cells take more lines.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::prose;
use crate::base::text::printable;
use crate::render::page::{DIM, GUTTER, Page, StyledText, style_of};
use crate::view::{Fit, Prose, Table};

/// A word is broken rather than make its column wider than this.
const LONGEST_WHOLE_WORD: usize = 22;

/// One column that has any text.
struct Column {
    /// Its index in the table.
    index: usize,
    is_right_aligned: bool,
    width: usize,
    /// The least width at which every cell has one line.
    for_cells: usize,
    /// The least width at which no word and no figure is broken.
    for_words: usize,
}

fn longest_word(text: &str) -> usize {
    let longest = printable(text).split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
    longest.min(LONGEST_WHOLE_WORD)
}

fn measure(table: &Table, index: usize) -> Column {
    let heading = &table.headings[index];
    let is_right_aligned = heading.fit == Fit::Right;
    let mut for_cells = longest_word(&heading.title);
    let mut for_words = for_cells;
    for cell in table.rows.iter().filter_map(|row| row.get(index)) {
        let text = cell.to_string();
        for_cells = for_cells.max(printable(&text).width());
        for_words = for_words.max(longest_word(&text));
    }
    if is_right_aligned {
        for_words = for_cells;
    }
    let width = for_cells.max(printable(&heading.title).width());
    Column { index, is_right_aligned, width, for_cells, for_words }
}

/// Narrows `columns` until they fit `page_width`, but none below the width that `least` gives for it.
fn narrow(columns: &mut [Column], page_width: usize, least: fn(&Column) -> usize) {
    for column in columns.iter_mut() {
        column.width = column.width.min(page_width.max(1));
    }
    let total: usize = columns.iter().map(|column| GUTTER + column.width).sum();
    for _ in page_width..total {
        let with_slack = columns.iter_mut().filter(|column| column.width > least(column));
        match with_slack.max_by_key(|column| column.width - least(column)) {
            Some(loosest) => loosest.width -= 1,
            None => return,
        }
    }
}

pub(super) fn draw(page: &mut Page, table: &Table) {
    let with_text = (0..table.headings.len()).filter(|&index| table.has_text_in(index));
    let mut columns: Vec<_> = with_text.map(|index| measure(table, index)).collect();
    narrow(&mut columns, page.width, |column| column.for_cells);
    narrow(&mut columns, page.width, |column| column.for_words);
    narrow(&mut columns, page.width, |_| 1);

    if table.headings.iter().any(|heading| !heading.title.is_empty()) {
        let title = |column: &Column| (Prose::from(&*table.headings[column.index].title), DIM);
        draw_row(page, &columns, Rest::OnFoot, title);
    }
    for row in &table.rows {
        draw_row(page, &columns, Rest::AtTop, |column| match row.get(column.index) {
            Some(cell) => (cell.to_prose(), style_of(cell.tone)),
            None => Default::default(),
        });
    }
}

/// Where a cell stands in a row that has more lines than it needs.
#[derive(Clone, Copy, PartialEq)]
enum Rest {
    AtTop,
    /// A heading stays next to its column.
    OnFoot,
}

/// Draws what `content` gives for each column, on as many lines as the longest needs.
fn draw_row(page: &mut Page, columns: &[Column], rest: Rest, content: impl Fn(&Column) -> (Prose, Style)) {
    let mut cells = Vec::new();
    for column in columns {
        let (text, style) = content(column);
        cells.push(prose::wrap(&text, style, column.width).into_iter());
    }
    let height = cells.iter().map(ExactSizeIterator::len).max().unwrap_or(0);
    for lines_left in (1..=height).rev() {
        let mut line = Vec::new();
        for (column, lines) in columns.iter().zip(&mut cells) {
            let is_due = rest == Rest::AtTop || lines.len() == lines_left;
            let runs = if is_due { lines.next().unwrap_or_default() } else { Vec::new() };
            let padding = column.width.saturating_sub(runs.iter().map(StyledText::width).sum());
            let padding_before = if column.is_right_aligned { padding } else { 0 };
            line.push(" ".repeat(GUTTER + padding_before).into());
            line.extend(runs);
            line.push(" ".repeat(padding - padding_before).into());
        }
        page.line(line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Heading;

    fn drawn(width: usize) -> String {
        let headings = [Heading::shrinking("Job"), Heading::right("Bytes in all")];
        let table = Table::new(headings, [vec!["Reach the host".into(), "1,448".into()]]);
        let mut page = Page::new(width);
        draw(&mut page, &table);
        page.into_plain_text()
    }

    #[test]
    fn headings_wrap_before_cells_do_and_nothing_is_cut() {
        assert_eq!(drawn(30), "  Job             Bytes in all\n  Reach the host         1,448\n");
        assert_eq!(
            drawn(23),
            "                  Bytes\n                     in\n  Job               all\n  Reach the host  1,448\n"
        );
        assert!(drawn(18).ends_with("  Reach the  1,448\n  host\n"), "{}", drawn(18));
        assert!(!drawn(0).is_empty());
    }
}
