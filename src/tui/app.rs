//! The whole UI without its terminal: events in, a buffer out.

use std::collections::VecDeque;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::buffer::Buffer;
use ratatui::layout::Position;

use super::keys::{self, Action, Motion};
use super::reader::Status;
use super::screen::{ClickTarget, Screen};
use super::session::Session;
use super::start::StartScreen;
use super::widgets::Cursor;
use super::{Start, help, lesson, theme};

/// In a smaller window there is only a request for a larger one.
const MIN_COLUMNS: u16 = 24;
const MIN_ROWS: u16 = 6;

/// The UI's whole state. It shows the session if there is one, and otherwise the start screen.
pub(crate) struct App {
    /// Present if the UI began with it, so that the user can go back there.
    start_screen: Option<StartScreen>,
    session: Option<Session>,
    /// How far the help is scrolled, while it is open.
    help: Option<Cursor>,
    has_colour: bool,
    /// What the mouse can click on, as of the last draw.
    click_targets: Vec<ClickTarget>,
    /// A key that the view was not ready for, and the events that came after it, oldest first.
    held_events: VecDeque<Event>,
    is_waiting: bool,
    has_quit: bool,
}

impl App {
    pub(crate) fn new(start: Start, has_colour: bool) -> App {
        let mut app = App {
            start_screen: None,
            session: None,
            help: None,
            has_colour,
            click_targets: Vec::new(),
            held_events: VecDeque::new(),
            is_waiting: true,
            has_quit: false,
        };
        match start {
            Start::Open(opened) => app.session = Some(Session::new(*opened)),
            Start::Choose(sections) => app.start_screen = Some(StartScreen::new(sections)),
        }
        app
    }

    /// Whether, as of the last draw, work in the background has yet to reach the screen.
    pub(crate) fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub(crate) fn has_quit(&self) -> bool {
        self.has_quit
    }

    /// How far the open capture has been read by now, which may be further than the last draw showed.
    pub(super) fn status(&self) -> Option<Status> {
        Some(self.session.as_ref()?.capture.handle.status().clone())
    }

    /// Draws the whole screen. Returns the place for the terminal's cursor, while a line is being typed.
    pub(crate) fn draw(&mut self, buffer: &mut Buffer) -> Option<Position> {
        let from_start_screen = self.start_screen.as_mut().and_then(StartScreen::take_opened);
        if let Some(opened) = from_start_screen.or_else(|| self.session.as_mut()?.take_opened()) {
            self.session = Some(Session::new(opened));
        }
        let area = buffer.area;
        let mut screen = Screen::new(buffer);
        screen.is_waiting |= !self.held_events.is_empty();
        self.handle_held_events();
        if area.width < MIN_COLUMNS || area.height < MIN_ROWS {
            // A view that is not drawn never gets ready, and would hold up every later key.
            self.held_events.pop_front();
            screen.centred_message(area, theme::PLAIN, &format!("Needs {MIN_COLUMNS}x{MIN_ROWS}; q quits"));
        } else {
            if let Some(session) = &mut self.session {
                session.draw(&mut screen, area, self.start_screen.is_some());
            } else if let Some(start_screen) = &mut self.start_screen {
                start_screen.draw(&mut screen, area);
            }
            if let Some(scroll) = &mut self.help {
                help::draw(&mut screen, area, scroll);
            }
        }
        let caret = screen.caret;
        self.is_waiting = screen.is_waiting;
        self.click_targets = screen.click_targets;
        if !self.has_colour {
            theme::remove_colour(buffer);
        }
        caret
    }

    /// Receives a key, a mouse event or pasted text.
    ///
    /// Keys may come faster than a view gets its data. They then wait their turn, and so do what they would have done
    /// if typed slowly. Ctrl-C never waits.
    pub(crate) fn on_event(&mut self, event: Event) {
        if matches!(event, Event::Key(key) if is_ctrl_c(key)) {
            self.held_events.clear();
        }
        self.held_events.push_back(event);
        self.handle_held_events();
    }

    /// Handles events in order, up to the first that the view is not ready for.
    fn handle_held_events(&mut self) {
        while !self.has_quit
            && let Some(event) = self.held_events.pop_front()
        {
            if self.must_wait(&event) {
                return self.held_events.push_front(event);
            }
            self.handle_event(event);
        }
    }

    /// Whether `event` is a key for a view that is not ready for it.
    fn must_wait(&mut self, event: &Event) -> bool {
        let Event::Key(key) = event else { return false };
        let Some(session) = &mut self.session else { return false };
        if self.help.is_some() || session.has_dialog() {
            return false;
        }
        keys::action(*key).is_some_and(|action| !session.is_ready_for(action))
    }

    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(key),
            Event::Mouse(mouse) => self.on_mouse(mouse),
            Event::Paste(text) if let Some(session) = &mut self.session => session.on_paste(&text),
            _ => {}
        }
    }

    fn on_key(&mut self, key: KeyEvent) {
        // A slow link can deliver Esc together with the next key, which then reads as Alt.
        if key.modifiers.contains(KeyModifiers::ALT) {
            self.on_key(KeyCode::Esc.into());
            self.on_key(KeyEvent::new(key.code, key.modifiers - KeyModifiers::ALT));
            return;
        }
        if let Some(session) = &mut self.session
            && session.has_dialog()
        {
            session.on_dialog_key(if is_ctrl_c(key) { KeyCode::Esc.into() } else { key });
        } else if is_ctrl_c(key) {
            self.help = None;
            self.on_action(Action::Quit);
        } else if let Some(action) = keys::action(key) {
            self.on_action(action);
        }
    }

    fn on_mouse(&mut self, mouse: MouseEvent) {
        if self.session.as_ref().is_some_and(Session::has_dialog) {
            return;
        }
        let position = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::ScrollUp => self.on_wheel(position, Motion::WheelUp),
            MouseEventKind::ScrollDown => self.on_wheel(position, Motion::WheelDown),
            MouseEventKind::Down(MouseButton::Left) => {
                let topmost = self.actions_at(position).next();
                if let Some(action) = topmost {
                    self.on_action(action);
                }
            }
            MouseEventKind::Down(MouseButton::Right) => self.on_action(Action::Back),
            _ => {}
        }
    }

    /// The wheel scrolls the pane under the pointer, and gives it the focus unless it is the lesson.
    fn on_wheel(&mut self, position: Position, motion: Motion) {
        let pane = self.actions_at(position).find(|action| matches!(action, Action::Pane(_)));
        if let Some(pane) = pane
            && self.help.is_none()
        {
            if pane == Action::Pane(lesson::PANE) {
                return self.on_action(Action::ScrollLesson(motion));
            }
            self.on_action(pane);
        }
        self.on_action(Action::Move(motion));
    }

    /// The actions of the click targets at `position`, topmost first.
    fn actions_at(&self, position: Position) -> impl Iterator<Item = Action> {
        let targets = self.click_targets.iter().rev();
        targets.filter(move |target| target.area.contains(position)).map(|target| target.action)
    }

    fn on_action(&mut self, action: Action) {
        if let Some(scroll) = &mut self.help {
            match action {
                Action::Move(motion) => scroll.scroll(motion),
                _ => self.help = None,
            }
            return;
        }
        match (action, &mut self.session) {
            (Action::Help, _) => self.help = Some(Cursor::default()),
            (Action::Quit, None) => self.has_quit = true,
            (Action::Quit, Some(session)) => self.has_quit = session.request_close(),
            (Action::Home, Some(session)) if self.start_screen.is_some() => {
                if session.request_close() {
                    self.session = None;
                }
            }
            (_, Some(session)) => session.on_action(action),
            (_, None) => {
                if let Some(start_screen) = &mut self.start_screen {
                    start_screen.on_action(action);
                }
            }
        }
    }
}

pub(super) fn is_ctrl_c(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}
