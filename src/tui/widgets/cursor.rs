//! A place in a list, and the part of the list that is on the screen.

use std::ops::Range;

use ratatui::layout::Rect;

use crate::tui::keys::Motion;
use crate::tui::screen::Screen;
use crate::tui::theme::DIM;

const WHEEL_ROWS: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    /// As last drawn.
    height: usize,
}

impl Cursor {
    pub fn at(at: usize) -> Cursor {
        Cursor { at, ..Cursor::default() }
    }

    fn moved(&self, from: usize, motion: Motion) -> usize {
        match motion {
            Motion::Up => from.saturating_sub(1),
            Motion::Down => from.saturating_add(1),
            Motion::WheelUp => from.saturating_sub(WHEEL_ROWS),
            Motion::WheelDown => from.saturating_add(WHEEL_ROWS),
            Motion::PageUp => from.saturating_sub(self.height.max(1)),
            Motion::PageDown => from.saturating_add(self.height.max(1)),
            Motion::First => 0,
            Motion::Last => usize::MAX,
        }
    }

    pub fn go(&mut self, motion: Motion, len: usize) {
        self.at = self.moved(self.at, motion).min(len.saturating_sub(1));
        if !matches!(motion, Motion::Up | Motion::Down) {
            self.top = self.moved(self.top, motion).min(self.at);
        }
    }

    /// Keeps the cursor on its row of the screen, when the list has changed around it.
    pub fn slide_to(&mut self, at: usize) {
        if self.height > 0 {
            self.top = at.saturating_sub(self.at.saturating_sub(self.top));
        }
        self.at = at;
    }

    /// Puts the cursor on the middle row of the screen, for the next slide.
    pub fn centre(&mut self) {
        self.at = self.top + self.height / 2;
    }

    /// The rows to show. After a jump, the cursor is put in the middle.
    pub fn window(&mut self, len: usize, height: u16) -> Range<usize> {
        let height = usize::from(height);
        self.at = self.at.min(len.saturating_sub(1));
        if self.at + 1 < self.top || self.at > self.top.saturating_add(height) {
            self.top = self.at.saturating_sub(height / 2);
        }
        self.top = self.top.max((self.at + 1).saturating_sub(height)).min(self.at);
        self.page(len, height as u16)
    }

    /// Moves text that has no cursor.
    pub fn scroll(&mut self, motion: Motion) {
        self.top = self.moved(self.top, motion);
    }

    /// The rows of such text to show.
    pub fn page(&mut self, len: usize, height: u16) -> Range<usize> {
        self.height = height.into();
        self.top = self.top.min(len.saturating_sub(self.height));
        self.top..len.min(self.top + self.height)
    }

    /// Shows in `column` where the screen is in a list that does not fit.
    pub fn draw_bar(&self, screen: &mut Screen, column: Rect, len: usize) {
        let height = usize::from(column.height);
        if len > height && height > 0 {
            let thumb = (height * height / len).max(1);
            let start = (self.top * (height - thumb)).div_ceil(len - height);
            column.rows().skip(start).take(thumb).for_each(|cell| screen.fill(cell, DIM, '▕'));
        }
    }
}
