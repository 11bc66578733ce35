//! Parts that several views share.

mod cursor;
mod grid;
mod ladder;
mod plot;
mod strip;
mod waterfall;
mod zoom;

pub(crate) use cursor::Cursor;
pub(crate) use grid::{Grid, GridRows, Sort};
pub(crate) use ladder::LadderLayout;
pub(crate) use plot::{Plot, draw_legend};
use ratatui::layout::Rect;
use ratatui::style::Style;
pub(crate) use strip::Strip;
pub(crate) use waterfall::{phase_style, waterfall_lines};
pub(crate) use zoom::Zoom;

use super::screen::{Cut, Line, Screen, span};
use super::theme;
use crate::render::page::{Page, StyledText};

/// A bar that fills `share` of `columns`, to an eighth of a cell, padded with spaces. It is empty only for zero.
pub(crate) fn bar(share: f64, columns: u16) -> String {
    /// The last cell of a bar, by the eighths of it that are filled.
    const TIPS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let columns = usize::from(columns);
    let eighths = (share.clamp(0.0, 1.0) * (columns * TIPS.len()) as f64).ceil() as usize;
    let bar = "█".repeat(eighths / TIPS.len()) + TIPS[eighths % TIPS.len()];
    format!("{bar:columns$}")
}

/// What `write` puts on a text page of this width, as lines in the UI's colours.
pub(crate) fn page_lines(columns: u16, write: impl FnOnce(&mut Page)) -> Vec<Line> {
    let mut page = Page::new(columns.into());
    write(&mut page);
    let restyled = |cell: StyledText| {
        let (style, text) = cell.into_parts();
        span(theme::of_page(style), text)
    };
    page.into_lines().into_iter().map(|line| line.into_iter().map(restyled).collect()).collect()
}

/// Draws `lines` that scroll without a cursor, with a margin at the left and a scroll bar at the right.
pub(crate) fn scrolled(screen: &mut Screen, mut area: Rect, lines: &[Line], scroll: &mut Cursor) {
    let shown = scroll.visible_lines(lines.len(), area.height);
    scroll.draw_scrollbar(screen, area.cut_right(1), lines.len());
    area.cut_left(1);
    screen.lines(area, &lines[shown]);
}

/// Draws `lines` in `area`. Those that do not fit are joined to the last row, so that it ends in an ellipsis.
pub(crate) fn draw_cut_off(screen: &mut Screen, area: Rect, style: Style, mut lines: Vec<String>) {
    let last_row = usize::from(area.height).saturating_sub(1);
    if lines.len() > last_row {
        let rest = lines.split_off(last_row).join(" ");
        lines.push(rest);
    }
    for (row, line) in area.rows().zip(lines) {
        screen.text(row, style, &line);
    }
}
