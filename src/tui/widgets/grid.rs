//! Rows in columns, with a cursor.
//!
//! Only the rows on the screen are measured. A column never narrows again, so scrolling does not make it jitter.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::Cursor;
use crate::tui::keys::Action;
use crate::tui::screen::{Cut, Line, Screen, cells, span, width};
use crate::tui::theme::{DIM, STRONG};
use crate::view::{Fit, Heading};

/// No column is measured as wider than this, so that the sum of all widths fits a `u16`.
const MAX_COLUMN_WIDTH: u16 = 1000;
/// From this width on, two spaces separate the columns instead of one.
const WIDTH_FOR_WIDE_GAPS: u16 = 110;

/// The order of a grid's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sort {
    /// The index of the heading that they are sorted by.
    pub column: usize,
    pub is_descending: bool,
}

impl Sort {
    /// The order by the `column` of `headings`, which is the reverse of the `current` one if that is by the same column.
    pub(crate) fn after_choosing(column: usize, current: Option<Sort>, headings: &[Heading]) -> Sort {
        let is_descending = match current {
            Some(current) if current.column == column => !current.is_descending,
            // Figures start with the largest. The first column only numbers the rows.
            _ => column > 0 && headings[column].fit == Fit::Right,
        };
        Sort { column, is_descending }
    }
}

/// The list that a grid shows a part of.
pub(crate) struct GridRows<'a> {
    pub cursor: &'a mut Cursor,
    /// How many rows the whole list has.
    pub len: usize,
    /// The keys move this cursor, and not another pane's.
    pub has_focus: bool,
}

/// What a grid remembers from one draw to the next.
#[derive(Default)]
pub(crate) struct Grid {
    /// The order to mark in the headings, if the rows can be sorted.
    pub sorted: Option<Sort>,
    /// Each column's place in the row of headings, as last drawn. It is empty for a column that had no room.
    pub columns: Vec<Rect>,
    /// The width of the widest text that each column has had.
    widest: Vec<u16>,
}

impl Grid {
    /// The pane number in clicks on a row.
    pub(crate) const ROWS: usize = 0;
    /// The pane number in clicks on a heading. It is well above those that views give their own panes.
    pub(crate) const HEADINGS: usize = 100;

    /// Draws the headings and the rows that fit, and returns the indices of those rows.
    ///
    /// `read` is given those indices, and returns a line for each, with a span for each column.
    pub(crate) fn draw(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        headings: &[Heading],
        rows: GridRows,
        read: impl FnOnce(Range<usize>) -> Vec<Line>,
    ) -> Range<usize> {
        screen.on_click(area, Action::Pane(Grid::ROWS));
        let heading_row = area.cut_top(1).padded();
        let shown = rows.cursor.visible_rows(rows.len, area.height);
        let lines = read(shown.clone());
        self.measure(headings, &lines);
        self.place_columns(heading_row, headings);
        rows.cursor.draw_scrollbar(screen, area.cut_right(1), rows.len);
        self.draw_headings(screen, headings);

        for ((index, row), line) in shown.clone().zip(area.rows()).zip(lines) {
            for ((text, heading), column) in line.into_iter().zip(headings).zip(&self.columns) {
                draw_cell(screen, Rect { y: row.y, ..*column }, heading.fit, text);
            }
            screen.on_click(row, Action::Pick(Grid::ROWS, index));
            if index == rows.cursor.at {
                screen.select(row, rows.has_focus);
            }
        }
        shown
    }

    /// The screen column just after the last of the grid's, as last drawn.
    pub(crate) fn right_edge(&self) -> u16 {
        self.columns.iter().map(|column| column.right()).max().unwrap_or(0)
    }

    fn is_sorted_by(&self, column: usize) -> bool {
        self.sorted.is_some_and(|sort| sort.column == column)
    }

    /// Widens each column to hold its heading and its text in `lines`.
    fn measure(&mut self, headings: &[Heading], lines: &[Line]) {
        self.widest.resize(headings.len(), 0);
        for (column, heading) in headings.iter().enumerate() {
            let arrow_width = usize::from(self.is_sorted_by(column));
            let mut widest = self.widest[column];
            for text in lines.iter().filter_map(|line| line.get(column)) {
                widest = widest.max(width(std::slice::from_ref(text)));
            }
            if widest > 0 || !heading.is_rare || self.is_sorted_by(column) {
                widest = widest.max(cells(heading.title.width() + arrow_width));
            }
            self.widest[column] = widest.min(MAX_COLUMN_WIDTH);
        }
    }

    /// Divides `row` among the columns.
    fn place_columns(&mut self, mut row: Rect, headings: &[Heading]) {
        let gap = if row.width >= WIDTH_FOR_WIDE_GAPS { 2 } else { 1 };
        let widths = self.fit_widths(headings, row.width, gap);
        self.columns.clear();
        for width in widths {
            self.columns.push(row.cut_left(width));
            if width > 0 {
                row.cut_left(gap);
            }
        }
    }

    /// The width of each column in a row of `room`, or 0 for one that is left out.
    fn fit_widths(&self, headings: &[Heading], room: u16, gap: u16) -> Vec<u16> {
        let used = |widths: &[u16]| {
            let with_gaps: u16 = widths.iter().filter(|&&width| width > 0).map(|width| width + gap).sum();
            with_gaps.saturating_sub(gap)
        };
        // Start with each column as narrow as it may be.
        let mut widths = self.widest.clone();
        for (width, heading) in widths.iter_mut().zip(headings) {
            if let Fit::Shrinks(least) | Fit::Address(least) = heading.fit {
                *width = least.min(*width);
            }
        }
        // Leave out the least important columns until the others fit.
        while used(&widths) > room {
            let may_go = |&column: &usize| {
                widths[column] > 0 && headings[column].drop_order > 0 && !self.is_sorted_by(column)
            };
            match (0..widths.len()).filter(may_go).max_by_key(|&column| headings[column].drop_order) {
                Some(column) => widths[column] = 0,
                None => break,
            }
        }
        // Hand out what is left to the columns that are cut, narrowest first.
        while used(&widths) < room {
            let is_cut = |&column: &usize| (1..self.widest[column]).contains(&widths[column]);
            match (0..widths.len()).filter(is_cut).min_by_key(|&column| widths[column]) {
                Some(column) => widths[column] += 1,
                None => break,
            }
        }
        widths
    }

    fn draw_headings(&self, screen: &mut Screen, headings: &[Heading]) {
        for (column, (heading, &place)) in headings.iter().zip(&self.columns).enumerate() {
            screen.on_click(place, Action::Pick(Grid::HEADINGS, column));
            let title = match self.sorted {
                Some(sort) if sort.column == column => {
                    span(STRONG, format!("{}{}", heading.title, if sort.is_descending { '▾' } else { '▴' }))
                }
                _ => span(DIM, heading.title.clone()),
            };
            draw_aligned(screen, place, heading.fit, title);
        }
    }
}

fn draw_cell(screen: &mut Screen, place: Rect, fit: Fit, mut text: Span) {
    if let Fit::Address(_) = fit
        && let Some(shorter) = without_middle(&text.content, place.width.into())
    {
        text.content = shorter.into();
    }
    draw_aligned(screen, place, fit, text);
}

fn draw_aligned(screen: &mut Screen, mut place: Rect, fit: Fit, text: Span) {
    if fit == Fit::Right {
        screen.write_right(&mut place, &[text]);
    } else {
        screen.write_left(&mut place, &[text]);
    }
}

/// `text` cut to `columns` by an ellipsis in its middle. `None` if it fits, or is not ASCII and so no address.
fn without_middle(text: &str, columns: usize) -> Option<String> {
    if !text.is_ascii() || text.len() <= columns {
        return None;
    }
    let kept = columns.checked_sub(1)?;
    let head = &text[..kept / 2];
    let tail = &text[text.len() - (kept - head.len())..];
    Some(format!("{head}…{tail}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_address_keeps_both_of_its_ends() {
        assert_eq!(without_middle("2001:db8::1234:5678", 10).as_deref(), Some("2001…:5678"));
        assert_eq!(without_middle("10.0.0.1", 10), None);
        assert_eq!(without_middle("10.0.0.1", 0), None);
    }
}
