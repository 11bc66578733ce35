//! The list of keys, in a box over the view.

use ratatui::layout::Rect;

use super::keys::{Action, BINDINGS};
use super::screen::{Cut, Line, Screen, cells, span};
use super::theme::{BOLD, DIM, PLAIN, STRONG};
use super::widgets::Cursor;

const COLUMNS_OF_A_LIST: u16 = 38;

pub fn draw(screen: &mut Screen, mut area: Rect, scroll: &mut Cursor) {
    let group = |(title, bindings): &(&'static str, &[(&'static str, &'static str, _)])| {
        let rows = bindings
            .iter()
            .map(|(keys, does, _)| vec![span(STRONG, format!("{keys:>9}  ")), span(PLAIN, *does)]);
        [vec![span(BOLD, *title)]].into_iter().chain(rows).chain([Line::new()]).collect::<Vec<_>>()
    };
    let columns = if area.width >= 2 * COLUMNS_OF_A_LIST + 2 { 2 } else { 1 };
    let lists: Vec<Vec<Line>> = BINDINGS
        .chunks(BINDINGS.len() / columns)
        .map(|groups| groups.iter().flat_map(group).collect())
        .collect();
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);

    let (wide, high) = (cells(columns) * COLUMNS_OF_A_LIST + 4, cells(longest + 3));
    area.cut_left(area.width.saturating_sub(wide) / 2);
    area.cut_top(area.height.saturating_sub(high) / 2);
    let mut area = area.cut_left(wide).cut_top(high);
    screen.clear(area);
    screen.on_click(area, Action::Help);
    screen.frame(area, " Keys ");
    area.cut_top(1);
    area.cut_bottom(1);
    let mut area = area.padded().padded();
    screen.text(
        area.cut_bottom(1),
        DIM,
        "The mouse clicks and scrolls; with Shift it selects text. Esc closes this.",
    );
    let shown = scroll.page(longest, area.height);
    for list in &lists {
        screen.lines(area.cut_left(COLUMNS_OF_A_LIST), list.get(shown.start..).unwrap_or_default());
    }
}
