//! The start screen: things to open, under their headings.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::job::{Job, explain};
use super::keys::{Action, Motion};
use super::screen::{Cut, Screen, cells, span, wrap};
use super::theme::{AMBER, BAD, BOLD, DIM, GOOD, PLAIN, STRONG, VIOLET};
use super::widgets::Cursor;
use super::{Choice, Opened, Section, chrome};

const WIDEST: u16 = 110;

pub struct StartScreen {
    sections: Vec<Section>,
    /// Among the choices, and among the lines that show them.
    cursor: Cursor,
    scroll: Cursor,
    opening: Option<Job<anyhow::Result<Opened>>>,
    failure: Option<String>,
}

fn draw_title(screen: &mut Screen, area: &mut Rect) {
    let wire = [(VIOLET, " ━━"), (STRONG, "━━"), (GOOD, "━━"), (AMBER, "━━━━━━  ")]
        .map(|(style, text)| span(style, text));
    let mut title = area.cut_top(1);
    screen.lead(&mut title, &[span(STRONG, "wirelab")]);
    screen.lead(&mut title, &wire);
    screen.text(title, PLAIN, "what crossed the wire, and why it was slow");
    screen.text(area.cut_top(2), DIM, "Open your own with: wirelab FILE, or wirelab -i INTERFACE");
}

impl StartScreen {
    pub fn new(mut sections: Vec<Section>) -> StartScreen {
        sections.retain(|section| !section.choices.is_empty());
        StartScreen {
            sections,
            cursor: Cursor::default(),
            scroll: Cursor::default(),
            opening: None,
            failure: None,
        }
    }

    fn choices(&self) -> impl Iterator<Item = &Choice> {
        self.sections.iter().flat_map(|section| &section.choices)
    }

    pub fn opened(&mut self) -> Option<Opened> {
        let result = self.opening.as_ref()?.result()?;
        self.opening = None;
        result.map_err(|error| self.failure = Some(explain(error))).ok()
    }

    pub fn act(&mut self, action: Action) {
        self.failure = None;
        match action {
            Action::Back => self.opening = None,
            _ if self.opening.is_some() => {}
            Action::Move(motion) => self.cursor.go(motion, self.choices().count()),
            Action::Pick(_, index) if index != self.cursor.at => self.cursor.at = index,
            Action::Enter | Action::Pick(..) => {
                let open = self.choices().nth(self.cursor.at).map(|choice| choice.open.clone());
                self.opening = open.map(|open| Job::start(move |_| open()));
            }
            _ => {}
        }
    }

    pub fn draw(&mut self, screen: &mut Screen, mut area: Rect) {
        let keys = match self.opening {
            Some(_) => vec![(Action::Back, "cancel")],
            None => vec![(Action::Move(Motion::Down), "choose"), (Action::Enter, "open")],
        };
        chrome::key_bar(screen, area.cut_bottom(1), &keys);
        area.cut_left(area.width.saturating_sub(WIDEST) / 2);
        let mut area = area.cut_left(WIDEST).padded();
        area.cut_top(area.height / 16);
        draw_title(screen, &mut area);

        let chosen = self.choices().nth(self.cursor.at);
        let (style, words) = match (&self.failure, chosen) {
            (Some(failure), _) => (BAD, failure.clone()),
            (_, Some(choice)) if self.opening.is_some() => (STRONG, format!("Opening {}…", choice.title)),
            (_, choice) => (PLAIN, choice.map(|choice| choice.about.clone()).unwrap_or_default()),
        };
        screen.is_waiting |= self.opening.is_some();
        let mut foot = area.cut_bottom(cells(wrap(&words, area.width).len().max(2) + 1).min(area.height / 2));
        screen.fill(foot.cut_top(1), DIM, '─');
        screen.paragraph(&mut foot, style, &words);
        self.draw_choices(screen, area);
    }

    fn draw_choices(&mut self, screen: &mut Screen, area: Rect) {
        let widest = self.choices().map(|choice| choice.title.width()).max().unwrap_or(0);
        let (mut lines, mut numbers) = (Vec::new(), 0..);
        for section in &self.sections {
            lines.push((&section.title[..], None));
            lines.extend(
                section.choices.iter().map(|choice| (&choice.title[..], numbers.next().map(|n| (n, choice)))),
            );
            lines.push(("", None));
        }
        let is_chosen =
            |line: &(_, Option<(usize, _)>)| line.1.is_some_and(|(index, _)| index == self.cursor.at);
        let line = lines.iter().position(is_chosen).unwrap_or(0);
        // The line above is brought in first, since it may be the heading.
        self.scroll.at = line.saturating_sub(1);
        self.scroll.window(lines.len(), area.height);
        self.scroll.at = line;
        self.cursor.window(numbers.start, area.height);
        for (row, &(title, choice)) in area.rows().zip(&lines[self.scroll.window(lines.len(), area.height)]) {
            let Some((index, choice)) = choice else {
                screen.text(row, STRONG, title);
                continue;
            };
            let mut rest = row;
            rest.cut_left(2);
            screen.text(rest.cut_left(cells(widest + 2).min(row.width / 2)), BOLD, title);
            screen.text(rest, DIM, &choice.about);
            screen.on_click(row, Action::Pick(0, index));
            if index == self.cursor.at {
                screen.select(row, true);
            }
        }
    }
}
