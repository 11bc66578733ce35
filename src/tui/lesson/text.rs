//! A lesson as the text report lays it out, with the places of its sections and of its links to frames.

use ratatui::layout::Rect;

use crate::render::page::{Page, StyledText};
use crate::render::text;
use crate::tui::keys::Action;
use crate::tui::screen::{Screen, span};
use crate::tui::theme::{self, STRONG};
use crate::view::{Document, FrameLink};

/// A link, and where it stands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct PlacedLink {
    pub line: usize,
    /// Its index among the runs of that line.
    run: usize,
    pub link: FrameLink,
}

#[derive(Default)]
pub(super) struct LessonText {
    /// The width that it was laid out for.
    pub columns: u16,
    lines: Vec<Vec<StyledText>>,
    /// The first line of each section.
    pub section_starts: Vec<usize>,
    /// In the order of reading.
    pub links: Vec<PlacedLink>,
}

impl LessonText {
    pub(super) fn new(document: &Document, columns: u16) -> LessonText {
        let mut page = Page::new(columns.into());
        text::blocks(&mut page, &document.lead);
        let mut lines = page.into_lines();
        let mut section_starts = Vec::new();
        for section in &document.sections {
            if lines.last().is_some_and(|last| !last.is_empty()) {
                lines.push(Vec::new());
            }
            section_starts.push(lines.len());
            let mut page = Page::new(columns.into());
            text::sections(&mut page, std::slice::from_ref(section));
            lines.extend(page.into_lines());
        }

        let mut links = Vec::new();
        for (line, runs) in lines.iter().enumerate() {
            for (run, text) in runs.iter().enumerate() {
                links.extend(text.link().map(|link| PlacedLink { line, run, link }));
            }
        }
        LessonText { columns, lines, section_starts, links }
    }

    pub(super) fn len(&self) -> usize {
        self.lines.len()
    }

    /// Draws the lines from `top` on, and highlights the link that is `selected`.
    pub(super) fn draw(&self, screen: &mut Screen, area: Rect, top: usize, selected: Option<PlacedLink>) {
        for (mut row, (line, runs)) in area.rows().zip(self.lines.iter().enumerate().skip(top)) {
            for (run, text) in runs.iter().enumerate() {
                let link = text.link();
                let (style, text) = text.clone().into_parts();
                let style = if link.is_some() { STRONG.underlined() } else { theme::of_page(style) };
                let drawn = screen.write_left(&mut row, &[span(style, text)]);
                let Some(link) = link else { continue };
                screen.on_click(drawn, Action::Frame(link));
                if selected == Some(PlacedLink { line, run, link }) {
                    screen.select(drawn, true);
                }
            }
        }
    }
}
