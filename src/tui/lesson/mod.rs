//! A lesson that fills the screen, or stands beside the view in a wide window. Its frame numbers are links.
//!
//! ```text
//! ─ Title ───────────────── 3 of 9 ─
//!   The text, as a terminal has it
//!  Space more  ←→ section  Tab frame …
//! ```

mod text;

use ratatui::layout::Rect;

use self::text::{LessonText, PlacedLink};
use super::keys::{self, Action, Motion, Way};
use super::screen::{Cut, Screen, span};
use super::task::Task;
use super::theme::{DIM, STRONG};
use super::{LessonBook, Opened, chrome};
use crate::view::{CaptureId, FrameLink};

/// The pane number by which the mouse wheel finds the lesson.
pub(crate) const PANE: usize = usize::MAX;
/// The view keeps at least this width when the lesson is beside it.
const VIEW_COLUMNS: u16 = 80;
/// Tables and diagrams need the least of these widths, and longer lines than the greatest are hard to read.
const NARROWEST: u16 = 79;
const WIDEST: u16 = 110;
const WHEEL_LINES: usize = 3;

/// How much of the screen the lesson has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Size {
    /// Not drawn yet. It will be beside the view if there is room, and otherwise fill the screen.
    Undecided,
    Full,
    /// In a narrow window, this is as good as hidden.
    Beside,
    Hidden,
}

/// What the session should do about an action that came while the lesson filled the screen.
pub(crate) enum Reply {
    Nothing,
    Open(FrameLink),
    /// The action is for the views, which are on the screen again.
    PassOn,
}

/// The lesson of a session, and how far it has been read.
pub(crate) struct LessonPane {
    pub book: LessonBook,
    /// The capture that the views show.
    pub open_capture: CaptureId,
    size: Size,
    /// Whether, at the last draw, the window was wide enough for both the view and the lesson.
    fits_beside: bool,
    /// Whether the reader left it by a link, so that going back leads here.
    pub was_left_by_link: bool,
    text: LessonText,
    /// The first line on the screen, and the number of lines that there is room for.
    top: usize,
    height: usize,
    selected: Option<PlacedLink>,
    /// A thing to try or another lab, while it runs.
    running: Option<Task<anyhow::Result<Opened>>>,
}

impl LessonPane {
    pub(crate) fn new(book: LessonBook) -> LessonPane {
        LessonPane {
            open_capture: book.captures.first().copied().unwrap_or_default(),
            book,
            size: Size::Undecided,
            fits_beside: false,
            was_left_by_link: false,
            text: LessonText::default(),
            top: 0,
            height: 0,
            selected: None,
            running: None,
        }
    }

    pub(crate) fn fills_screen(&self) -> bool {
        self.size == Size::Full
    }

    pub(crate) fn fill_screen(&mut self) {
        self.size = Size::Full;
        self.was_left_by_link = false;
    }

    /// Gives the screen back to the views, because the reader follows a link or wants one of them.
    pub(crate) fn step_aside(&mut self, is_by_link: bool) {
        if self.fills_screen() {
            self.size = Size::Beside;
            self.was_left_by_link = is_by_link;
        }
    }

    /// Goes round from the whole screen to beside the view, and to hidden.
    pub(crate) fn resize(&mut self) {
        match self.size {
            Size::Full => self.step_aside(false),
            Size::Beside if self.fits_beside => self.size = Size::Hidden,
            _ => self.fill_screen(),
        }
    }

    /// Scrolls the lesson, and shows it if it was hidden.
    pub(crate) fn scroll(&mut self, motion: Motion) {
        if self.size != Size::Beside || !self.fits_beside {
            self.fill_screen();
        }
        let page = self.height.saturating_sub(1).max(1);
        let down = |lines: usize| (self.top + lines).min(self.last_top()).max(self.top);
        self.top = match motion {
            Motion::Up => self.top.saturating_sub(1),
            Motion::WheelUp => self.top.saturating_sub(WHEEL_LINES),
            Motion::PageUp => self.top.saturating_sub(page),
            Motion::First => 0,
            Motion::Down => down(1),
            Motion::WheelDown => down(WHEEL_LINES),
            Motion::PageDown => down(page),
            Motion::Last => self.last_top(),
        };
    }

    /// The first line on the screen when the last is at its foot.
    fn last_top(&self) -> usize {
        self.text.len().saturating_sub(self.height)
    }

    fn is_on_screen(&self, line: usize) -> bool {
        (self.top..self.top + self.height).contains(&line)
    }

    /// Whether the last section, which lists what the keys of the choices do, has been reached.
    fn offers_choices(&self) -> bool {
        let last_start = self.text.section_starts.last().copied().unwrap_or(0);
        !self.book.choices.is_empty() && last_start < self.top + self.height
    }

    fn go_to_section(&mut self, way: Way) {
        let mut starts = self.text.section_starts.iter().copied();
        self.top = match way {
            Way::Forward => starts.find(|&start| start > self.top).unwrap_or(self.top),
            Way::Backward => starts.rfind(|&start| start < self.top).unwrap_or(0),
        };
    }

    /// Selects the next link or the one before, starting with those on the screen, and scrolls to it.
    fn select_link(&mut self, way: Way) {
        let links = &self.text.links;
        let selected = self.selected.filter(|link| self.is_on_screen(link.line));
        let index = match (links.iter().position(|&link| Some(link) == selected), way) {
            (Some(index), _) => Some(way.step(index, links.len())),
            (None, Way::Forward) => links.iter().position(|link| link.line >= self.top),
            (None, Way::Backward) => links.iter().rposition(|link| link.line < self.top + self.height),
        };
        self.selected = index.map(|index| links[index]);
        if let Some(link) = self.selected.filter(|link| !self.is_on_screen(link.line)) {
            self.top = link.line.saturating_sub(self.height / 2);
        }
    }

    /// Receives an action while the lesson fills the screen.
    pub(crate) fn on_action(&mut self, action: Action) -> Reply {
        let is_its_key = |key: &char| keys::name(action).chars().eq([*key]);
        match action {
            Action::Back if self.running.is_some() => self.running = None,
            _ if self.running.is_some() => {}
            _ if self.offers_choices()
                && let Some((_, choice)) = self.book.choices.iter().find(|(key, _)| is_its_key(key)) =>
            {
                let open = choice.open.clone();
                self.running = Some(Task::start(move |_| open()));
            }
            Action::Move(motion) | Action::ScrollLesson(motion) => self.scroll(motion),
            Action::Enter
                if let Some(selected) = self.selected.filter(|link| self.is_on_screen(link.line)) =>
            {
                return Reply::Open(selected.link);
            }
            Action::Pause | Action::Enter => self.scroll(Motion::PageDown),
            Action::Left => self.go_to_section(Way::Backward),
            Action::Right => self.go_to_section(Way::Forward),
            Action::NextPane(way) => self.select_link(way),
            Action::Frame(link) => return Reply::Open(link),
            Action::Back | Action::Lesson => self.step_aside(false),
            Action::Tab(_)
            | Action::NextSecondTab
            | Action::Range
            | Action::Filter
            | Action::GoTo
            | Action::Search
            | Action::NextCapture(_) => {
                self.step_aside(false);
                return Reply::PassOn;
            }
            _ => {}
        }
        Reply::Nothing
    }

    /// Takes what a choice has opened, or why it could not, once it has run.
    pub(crate) fn take_opened(&mut self) -> Option<anyhow::Result<Opened>> {
        let result = self.running.as_ref()?.take_result()?;
        self.running = None;
        Some(result)
    }

    /// Tells the lesson how wide the window is. Call it before each draw.
    pub(crate) fn fit_to(&mut self, columns: u16) {
        // A line of one column stands between the two.
        self.fits_beside = columns > VIEW_COLUMNS + NARROWEST;
        if self.size == Size::Undecided {
            self.size = if self.fits_beside { Size::Beside } else { Size::Full };
        }
    }

    /// Draws the lesson on the whole screen, with its own key bar.
    pub(crate) fn draw_alone(&mut self, screen: &mut Screen, mut area: Rect) {
        let keys_row = area.cut_bottom(1);
        self.draw_in(screen, area);
        if self.running.is_some() {
            screen.is_waiting = true;
            return chrome::hints(screen, keys_row, &[("Running…", ""), ("Esc", "cancel")]);
        }
        let mut row = keys_row;
        let mut keys = Vec::new();
        if self.offers_choices() {
            for same in self.book.choices.chunk_by(|(_, a), (_, b)| a.title == b.title) {
                let names: Vec<_> = same.iter().map(|(key, _)| key.to_string()).collect();
                let (_, choice) = &same[0];
                screen.write_left(&mut row, &chrome::key_hint(&names.join(" "), &choice.title));
            }
        } else {
            keys.push((Action::Pause, "more"));
        }
        if self.selected.is_some_and(|link| self.is_on_screen(link.line)) {
            keys.push((Action::Enter, "open it"));
        }
        keys.extend([
            (Action::Lesson, "packets"),
            (Action::NextPane(Way::Forward), "pick a frame"),
            (Action::Right, "section"),
        ]);
        chrome::key_bar(screen, row, &keys);
    }

    /// Draws the lesson at the right of `body` and cuts that part off it, if it belongs there.
    pub(crate) fn draw_beside(&mut self, screen: &mut Screen, body: &mut Rect) {
        if self.size != Size::Beside || !self.fits_beside {
            return;
        }
        let mut area = body.cut_right((body.width / 2).min(WIDEST));
        screen.fill(area.cut_left(1), DIM, '│');
        let mut footer = area.cut_bottom(1);
        self.draw_in(screen, area);
        screen.fill(footer, DIM, '─');
        let more = if self.top < self.last_top() { "J more" } else { "end" };
        screen.write_right(&mut footer, &[span(DIM, format!(" {more} · K back · L hide, then enlarge ─"))]);
    }

    /// Draws the title with the reader's place, and the text under it.
    fn draw_in(&mut self, screen: &mut Screen, mut area: Rect) {
        screen.on_click(area, Action::Pane(PANE));
        let mut heading = area.cut_top(1);
        let columns = area.width.min(WIDEST);
        if self.text.columns != columns {
            self.lay_out(columns);
        }
        self.height = area.height.into();

        let section_count = self.text.section_starts.len();
        if section_count > 1 {
            let section = if self.offers_choices() { section_count } else { self.section_at_top().max(1) };
            screen.write_right(&mut heading, &[span(STRONG, format!(" {section} of {section_count} "))]);
        }
        screen.heading(&mut heading, &self.book.document.title.to_string(), "", false);
        self.text.draw(screen, area, self.top, self.selected);
    }

    /// The number, from 1, of the section that the first line on the screen is in.
    fn section_at_top(&self) -> usize {
        self.text.section_starts.partition_point(|&start| start <= self.top)
    }

    /// Lays the text out anew, and keeps the reader's place in it.
    fn lay_out(&mut self, columns: u16) {
        let section = self.section_at_top().checked_sub(1);
        let start_in = |text: &LessonText| {
            section.and_then(|index| text.section_starts.get(index).copied()).unwrap_or(0)
        };
        let lines_into_section = self.top - start_in(&self.text);
        self.text = LessonText::new(&self.book.document, columns);
        self.top = (start_in(&self.text) + lines_into_section).min(self.text.len().saturating_sub(1));
        self.selected = None;
    }
}
