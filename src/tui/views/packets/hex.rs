//! Bytes as offset, hex and text.

use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::listing::hex::glyph;
use crate::tui::keys::{Action, Motion};
use crate::tui::screen::{Cut, Screen};
use crate::tui::theme::{DIM, PLAIN};
use crate::tui::widgets::Cursor;

#[derive(Default)]
pub struct Hex {
    rows: Cursor,
    /// As last drawn.
    per_row: usize,
}

impl Hex {
    /// The offset, the digits in groups of eight, the text, and the scroll bar.
    pub const fn columns_for(per_row: u16) -> u16 {
        6 + 3 * per_row + per_row.div_ceil(8) + per_row + 1
    }

    /// The byte that `motion` leads to from `byte`.
    pub fn go(&mut self, motion: Motion, byte: usize, len: usize) -> usize {
        let per_row = self.per_row.max(1);
        self.rows.at = byte / per_row;
        self.rows.go(motion, len.div_ceil(per_row));
        self.rows.at * per_row + byte % per_row
    }

    /// Keeps `byte` in sight.
    pub fn draw(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        pane: usize,
        (bytes, byte): (&[u8], Option<usize>),
        style: impl Fn(usize) -> Style,
    ) {
        screen.on_click(area, Action::Pane(pane));
        let per_row =
            [32, 16, 8].into_iter().find(|&count| Hex::columns_for(count) <= area.width).unwrap_or(4);
        self.per_row = per_row.into();
        self.rows.at = byte.unwrap_or(0) / self.per_row;
        let len = bytes.len().div_ceil(self.per_row);
        let shown = self.rows.window(len, area.height);
        self.rows.draw_bar(screen, area.cut_right(1), len);
        for (mut row, line) in area.rows().zip(shown) {
            let start = line * self.per_row;
            screen.text(row.cut_left(6), DIM, &format!("{:>5}", format!("{start:04x}")));
            let mut digits = row.cut_left(3 * per_row + per_row.div_ceil(8));
            for (at, &value) in bytes.iter().enumerate().skip(start).take(self.per_row) {
                let (own, is_last) = (style(at), (at + 1) % self.per_row == 0);
                let (pair, gap, letter) =
                    (digits.cut_left(2), digits.cut_left(if at % 8 == 7 { 2 } else { 1 }), row.cut_left(1));
                screen.text(pair, own, &format!("{value:02x}"));
                screen.fill(gap, if !is_last && style(at + 1) == own { own } else { PLAIN }, ' ');
                screen.fill(letter, own, glyph(value));
                screen.on_click(pair, Action::Pick(pane, at));
                screen.on_click(letter, Action::Pick(pane, at));
            }
        }
    }
}
