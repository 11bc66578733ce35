//! Rows in columns. Only the rows on the screen are measured, and a column never narrows again, so scrolling does
//! not make it jitter.

use std::ops::Range;

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::Cursor;
use crate::tui::keys::Action;
use crate::tui::screen::{Cut, Line, Screen, cells, span, width};
use crate::tui::theme::{DIM, STRONG};

#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Left,
    Right,
    /// Text that may be cut, down to this many columns.
    Shrinks(u16),
    /// The same, for an address, whose two ends say the most.
    Address(u16),
}

#[derive(Clone, Copy)]
pub struct Heading {
    pub title: &'static str,
    pub fit: Fit,
    /// Where there is no room, the column with the highest goes first. One with 0 always stays.
    pub spare: u8,
}

impl Heading {
    pub const fn new(title: &'static str, fit: Fit, spare: u8) -> Heading {
        Heading { title, fit, spare }
    }
}

#[derive(Default)]
pub struct Grid {
    widest: Vec<u16>,
    /// The column that the rows are sorted by, and whether downwards.
    pub sorted: Option<(usize, bool)>,
    /// As last drawn; empty for a column that had no room.
    pub columns: Vec<Rect>,
}

fn without_middle(text: &str, columns: usize) -> String {
    let head = columns.saturating_sub(1) / 2;
    match text.get(..head).zip(text.get((text.len() + head + 1).saturating_sub(columns)..)) {
        Some((head, tail)) if text.is_ascii() && text.len() > columns => format!("{head}…{tail}"),
        _ => text.to_owned(),
    }
}

impl Grid {
    /// Pane numbers for clicks.
    pub const ROWS: usize = 0;
    pub const HEADINGS: usize = 100;

    fn lay_out(&mut self, mut area: Rect, headings: &[Heading], rows: &[Line]) {
        self.widest.resize(headings.len(), 0);
        for (index, (widest, heading)) in self.widest.iter_mut().zip(headings).enumerate() {
            let title = heading.title.width() + usize::from(self.sorted.is_some_and(|(by, _)| by == index));
            let texts = rows.iter().filter_map(|row| row.get(index..=index)).map(width);
            *widest = texts.fold(cells(title), u16::max).max(*widest).min(1000);
        }
        let least = |index: usize| match headings[index].fit {
            Fit::Shrinks(least) | Fit::Address(least) => least.min(self.widest[index]),
            _ => self.widest[index],
        };
        let gap = if area.width >= 110 { 2 } else { 1 };
        let total =
            |widths: &[u16]| widths.iter().filter(|&&width| width > 0).map(|width| width + gap).sum::<u16>();
        let mut widths: Vec<_> = (0..headings.len()).map(least).collect();
        while total(&widths) > area.width + gap {
            let may_go = |&index: &usize| {
                widths[index] > 0
                    && headings[index].spare > 0
                    && self.sorted.is_none_or(|(by, _)| by != index)
            };
            let Some(index) = (0..widths.len()).filter(may_go).max_by_key(|&index| headings[index].spare)
            else {
                break;
            };
            widths[index] = 0;
        }
        while total(&widths) < area.width + gap {
            let is_cut = |&index: &usize| (1..self.widest[index]).contains(&widths[index]);
            let Some(index) = (0..widths.len()).filter(is_cut).min_by_key(|&index| widths[index]) else {
                break;
            };
            widths[index] += 1;
        }
        let mut place = |width: u16| {
            let column = area.cut_left(width);
            area.cut_left(if width > 0 { gap } else { 0 });
            column
        };
        self.columns = widths.into_iter().map(&mut place).collect();
    }

    /// Draws a row of headings and the rows that `read` gives, each a span for a column. Gives the rows shown.
    pub fn draw(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        headings: &[Heading],
        (cursor, len, has_focus): (&mut Cursor, usize, bool),
        read: impl FnOnce(Range<usize>) -> Vec<Line>,
    ) -> Range<usize> {
        screen.on_click(area, Action::Pane(Grid::ROWS));
        let top = area.cut_top(1);
        let shown = cursor.window(len, area.height);
        let rows = read(shown.clone());
        self.lay_out(top.padded(), headings, &rows);
        cursor.draw_bar(screen, area.cut_right(1), len);
        for (index, (heading, &(mut place))) in headings.iter().zip(&self.columns).enumerate() {
            screen.on_click(place, Action::Pick(Grid::HEADINGS, index));
            let title = [match self.sorted.filter(|&(by, _)| by == index) {
                Some((_, is_down)) => {
                    span(STRONG, format!("{}{}", heading.title, if is_down { "▾" } else { "▴" }))
                }
                None => span(DIM, heading.title),
            }];
            if heading.fit == Fit::Right {
                screen.trail(&mut place, &title)
            } else {
                screen.lead(&mut place, &title)
            };
        }

        for ((index, row), texts) in shown.clone().zip(area.rows()).zip(rows) {
            for ((mut text, heading), column) in texts.into_iter().zip(headings).zip(&self.columns) {
                let mut place = Rect { y: row.y, ..*column };
                if let Fit::Address(_) = heading.fit {
                    text.content = without_middle(&text.content, place.width.into()).into();
                }
                if heading.fit == Fit::Right {
                    screen.trail(&mut place, &[text])
                } else {
                    screen.lead(&mut place, &[text])
                };
            }
            screen.on_click(row, Action::Pick(Grid::ROWS, index));
            if index == cursor.at {
                screen.select(row, has_focus);
            }
        }
        shown
    }
}
