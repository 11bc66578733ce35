//! The whole UI without its terminal: events in, a buffer out.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::keys::{self, Action, Motion};
use super::reader::Status;
use super::screen::Screen;
use super::session::Session;
use super::start::StartScreen;
use super::widgets::Cursor;
use super::{Start, help, lesson, theme};

const LEAST_COLUMNS: u16 = 24;
const LEAST_ROWS: u16 = 6;

pub struct App {
    start: Option<StartScreen>,
    session: Option<Session>,
    /// How far the help is scrolled, while it is open.
    help: Option<Cursor>,
    has_colour: bool,
    targets: Vec<(Rect, Action)>,
    is_waiting: bool,
    has_quit: bool,
}

impl App {
    pub fn new(start: Start, has_colour: bool) -> App {
        let (start, session) = match start {
            Start::Open(opened) => (None, Some(Session::new(*opened))),
            Start::Choose(sections) => (Some(StartScreen::new(sections)), None),
        };
        App { start, session, help: None, has_colour, targets: Vec::new(), is_waiting: true, has_quit: false }
    }

    /// As of the last draw, work in the background has yet to reach the screen.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// Of the open source, as its reader has it now.
    pub(super) fn status(&self) -> Option<Status> {
        Some(self.session.as_ref()?.capture.handle.status().clone())
    }

    /// Gives the place for the terminal's cursor, while a line is being typed.
    pub fn draw(&mut self, buffer: &mut Buffer) -> Option<Position> {
        if let Some(opened) = self.start.as_mut().and_then(StartScreen::opened) {
            self.session = Some(Session::new(opened));
        }
        let area = buffer.area;
        let mut screen = Screen::new(buffer);
        if area.width < LEAST_COLUMNS || area.height < LEAST_ROWS {
            screen.placard(area, theme::PLAIN, &format!("Needs {LEAST_COLUMNS}x{LEAST_ROWS}; q quits"));
        } else {
            match (&mut self.session, &mut self.start) {
                (Some(session), _) => session.draw(&mut screen, area, self.start.is_some()),
                (None, Some(start)) => start.draw(&mut screen, area),
                (None, None) => {}
            }
            if let Some(scroll) = &mut self.help {
                help::draw(&mut screen, area, scroll);
            }
        }
        let caret = screen.caret;
        (self.is_waiting, self.targets) = (screen.is_waiting, screen.targets);
        if !self.has_colour {
            theme::take_colour_out(buffer);
        }
        caret
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(key),
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(text) if let Some(session) = &mut self.session => session.paste(&text),
            _ => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        // A slow link can deliver Esc together with the next key, which then reads as Alt.
        if key.modifiers.contains(KeyModifiers::ALT) {
            self.key(KeyCode::Esc.into());
            return self.key(KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT));
        }
        let is_interrupt = key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
        match &mut self.session {
            Some(session) if session.is_asking() => {
                session.answer(if is_interrupt { KeyCode::Esc.into() } else { key })
            }
            _ if is_interrupt => {
                self.help = None;
                self.act(Action::Quit)
            }
            _ if let Some(action) = keys::action(key) => self.act(action),
            _ => {}
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        if self.session.as_ref().is_some_and(Session::is_asking) {
            return;
        }
        let under =
            self.targets.iter().rev().filter(|(area, _)| area.contains((mouse.column, mouse.row).into()));
        let mut under = under.map(|&(_, action)| action);
        let motion = match mouse.kind {
            MouseEventKind::ScrollUp => Motion::WheelUp,
            MouseEventKind::ScrollDown => Motion::WheelDown,
            MouseEventKind::Down(MouseButton::Left) if let Some(action) = under.next() => {
                return self.act(action);
            }
            MouseEventKind::Down(MouseButton::Right) => return self.act(Action::Back),
            _ => return,
        };
        match under.find(|action| matches!(action, Action::Pane(_))).filter(|_| self.help.is_none()) {
            Some(Action::Pane(lesson::PANE)) => self.act(Action::ScrollLesson(motion)),
            Some(pane) => {
                self.act(pane);
                self.act(Action::Move(motion));
            }
            None => self.act(Action::Move(motion)),
        }
    }

    fn act(&mut self, action: Action) {
        match (action, &mut self.help, &mut self.session) {
            (Action::Move(motion), Some(scroll), _) => scroll.scroll(motion),
            (_, Some(_), _) => self.help = None,
            (Action::Help, ..) => self.help = Some(Cursor::default()),
            (Action::Quit, _, session) => self.has_quit = session.as_mut().is_none_or(Session::may_close),
            (Action::Home, _, session @ Some(_)) if self.start.is_some() => {
                session.take_if(Session::may_close);
            }
            (_, _, Some(session)) => session.act(action),
            _ if let Some(start) = &mut self.start => start.act(action),
            _ => {}
        }
    }
}
