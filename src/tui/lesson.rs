//! A lesson beside the view, or above it in a narrow window. Its frame numbers are links.

use ratatui::layout::Rect;

use super::keys::{Action, Motion};
use super::screen::{Cut, Screen, cells, span};
use super::theme::{self, DIM, STRONG};
use super::widgets::Cursor;
use crate::render::page::{Page, StyledText};
use crate::render::text;
use crate::view::Document;

/// The pane number by which the mouse wheel finds the lesson.
pub(crate) const PANE: usize = usize::MAX;
/// The view keeps at least this width when the lesson is beside it.
const VIEW_COLUMNS: u16 = 80;
/// Beside the view, the lesson takes a third of the window, within these widths at which text is easy to read.
const NARROWEST: u16 = 80;
const WIDEST: u16 = 100;
/// The lesson's heading and its footer.
const RULE_ROWS: usize = 2;

/// The pane that shows a lesson, and how far it is scrolled.
pub(crate) struct LessonPane {
    lesson: Document,
    pub is_shown: bool,
    scroll: Cursor,
    /// The lesson as last laid out.
    lines: Vec<Vec<StyledText>>,
    /// The width that `lines` were laid out for.
    columns: Option<u16>,
}

impl LessonPane {
    pub(crate) fn new(lesson: Document) -> LessonPane {
        LessonPane { lesson, is_shown: true, scroll: Cursor::default(), lines: Vec::new(), columns: None }
    }

    /// Scrolls the lesson, and shows it if it was hidden.
    pub(crate) fn scroll(&mut self, motion: Motion) {
        self.is_shown = true;
        self.scroll.scroll(motion);
    }

    /// Draws the lesson, if it is shown, in room that it cuts off `body`.
    pub(crate) fn draw(&mut self, screen: &mut Screen, body: &mut Rect) {
        if !self.is_shown {
            return;
        }
        let mut area = self.cut_area(screen, body);
        let mut footer = area.cut_bottom(1);
        screen.on_click(area, Action::Pane(PANE));
        screen.heading(&mut area, &self.lesson.title.to_string(), "", false);

        let shown = self.scroll.visible_lines(self.lines.len(), area.height);
        screen.fill(footer, DIM, '─');
        let more = if shown.end < self.lines.len() { "J more" } else { "end" };
        screen.write_right(&mut footer, &[span(DIM, format!(" {more} · K back · L hide ─"))]);
        for (mut row, line) in area.padded().rows().zip(&self.lines[shown]) {
            for run in line {
                let (style, text) = run.clone().into_parts();
                let style = if run.link().is_some() { STRONG.underlined() } else { theme::of_page(style) };
                let drawn = screen.write_left(&mut row, &[span(style, text)]);
                if let Some(link) = run.link().filter(|link| link.capture.run == 0 && link.capture.place == 0)
                {
                    screen.on_click(drawn, Action::Frame(link.frame));
                }
            }
        }
    }

    /// Cuts the lesson's room off `body`, and lays the lesson out for it.
    fn cut_area(&mut self, screen: &mut Screen, body: &mut Rect) -> Rect {
        if body.width >= VIEW_COLUMNS + NARROWEST {
            let columns = (body.width - VIEW_COLUMNS).min(body.width / 3).clamp(NARROWEST, WIDEST);
            let mut area = body.cut_right(columns);
            screen.fill(area.cut_left(1), DIM, '│');
            self.lay_out(area.padded().width);
            area
        } else {
            self.lay_out(body.padded().width);
            // The view keeps a little more than half.
            let most_rows = cells(usize::from(body.height) * 10 / 21);
            body.cut_top(cells(self.lines.len() + RULE_ROWS).min(most_rows))
        }
    }

    fn lay_out(&mut self, columns: u16) {
        if self.columns != Some(columns) {
            let mut page = Page::new(columns.into());
            text::blocks(&mut page, &self.lesson.lead);
            text::sections(&mut page, &self.lesson.sections);
            self.lines = page.into_lines();
            self.columns = Some(columns);
        }
    }
}
