//! The screen of `lab play`.
//!
//! ```text
//!  TCP against UDP, by hand
//!  d delay 20 ms   l loss 5%   o reorder 0%   r rate 10 Mbit/s      the knobs
//! ─ Round trip of each message ───────────────────────────────
//!    ⡇⡆⡄      ⡇⡆⡄                                                   both protocols on one scale
//!  TCP 412 back in order …                                          a line for each
//! ─ Download ─────────────────────────────────────────────────      while there is one
//!  “hello”   TCP arrived in 20 ms   UDP lost                        the lines that were typed
//!  Enter type a line   g download   q quit                          the keys, or the line being typed
//! ```

mod history;
mod knobs;
mod panels;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthChar;

use self::history::History;
use self::knobs::{Knob, Turn};
use super::app::is_ctrl_c;
use super::chrome;
use super::save::expand_home;
use super::screen::{Cut, Screen, cells, span};
use super::terminal::{self, Interactive};
use super::theme::{self, BAD, BOLD, DIM, INVERSE, PLAIN, STRONG, WARN};
use crate::base::text::{acts_on_terminal, duration};
use crate::lab::link::{Link, LinkChange, LinkDirection, LinkPath};
use crate::lab::play::{MAX_LINE_BYTES, MESSAGE_INTERVAL, PlayCommand, PlayLab};

/// In a smaller window there is only a request for a larger one.
const MIN_COLUMNS: u16 = 60;
const MIN_ROWS: u16 = 16;
/// The most typed lines that are shown.
const TYPED_ROWS: usize = 2;

const PLAYING_KEYS: [(&str, &str); 5] =
    [("d l o r", "more"), ("D L O R", "less"), ("Enter", "type a line"), ("g", "download"), ("q", "quit")];
const TYPING_KEYS: [(&str, &str); 2] = [("Enter", "send over both"), ("Esc", "back to the link's keys")];
const LEAVING_KEYS: [(&str, &str); 2] = [("Enter", "keep them"), ("Esc", "leave without them")];

/// Lets the user keep the captures on leaving.
pub(crate) struct KeepOffer<'a> {
    pub suggested: PathBuf,
    /// Is given the folder that the user names. If it refuses, the user sees why and can name another.
    pub choose: &'a mut dyn FnMut(&Path) -> anyhow::Result<()>,
}

/// Runs the screen until the user leaves. `link` is what `lab` started with.
pub(crate) fn run(lab: &mut dyn PlayLab, link: &Link, offer: Option<KeepOffer>) -> anyhow::Result<()> {
    let mut play = Play {
        lab,
        paths: [link.up.clone(), link.down.clone()],
        schedule: link.schedule.clone().into(),
        history: History::default(),
        selected: 0,
        is_downloading: false,
        mode: Mode::Playing,
        offer,
        has_colour: terminal::has_colour(),
    };
    terminal::interact(&mut play).take_effect()
}

/// What keys do at present.
enum Mode {
    Playing,
    Typing(Input),
    /// The user is asked for a folder for the captures. `refusal` says why the last one would not do.
    Leaving {
        folder: Input,
        refusal: Option<String>,
    },
    Done,
}

/// The state of the screen.
struct Play<'a, 'b> {
    lab: &'a mut dyn PlayLab,
    /// The link's settings at present, indexed by direction.
    paths: [LinkPath; 2],
    /// The changes of `--schedule` that are still to come.
    schedule: VecDeque<LinkChange>,
    history: History,
    /// The index of the knob that the arrow keys turn.
    selected: usize,
    is_downloading: bool,
    mode: Mode,
    offer: Option<KeepOffer<'b>>,
    has_colour: bool,
}

impl Play<'_, '_> {
    fn on_playing_key(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Char('q') => self.leave(),
            KeyCode::Enter | KeyCode::Char('t') => self.mode = Mode::Typing(Input::default()),
            KeyCode::Char('g') => {
                self.is_downloading = !self.is_downloading;
                self.lab.send(if self.is_downloading {
                    PlayCommand::StartDownload
                } else {
                    PlayCommand::StopDownload
                });
            }
            KeyCode::Left | KeyCode::BackTab => {
                self.selected = (self.selected + Knob::ALL.len() - 1) % Knob::ALL.len()
            }
            KeyCode::Right | KeyCode::Tab => self.selected = (self.selected + 1) % Knob::ALL.len(),
            KeyCode::Up | KeyCode::Char('+') => self.turn(Turn::Up),
            KeyCode::Down | KeyCode::Char('-') => self.turn(Turn::Down),
            KeyCode::Char(letter) => {
                if let Some(index) =
                    Knob::ALL.iter().position(|knob| knob.key() == letter.to_ascii_lowercase())
                {
                    self.selected = index;
                    self.turn(if letter.is_ascii_lowercase() { Turn::Up } else { Turn::Down });
                }
            }
            _ => {}
        }
    }

    fn turn(&mut self, turn: Turn) {
        if let Some(change) = Knob::ALL[self.selected].turn(&self.paths, turn) {
            self.paths.iter_mut().for_each(|path| change.apply_to(path));
            self.lab.send(PlayCommand::Change(change));
        }
    }

    /// Stops the traffic, and offers the captures if their place is not settled.
    fn leave(&mut self) {
        self.lab.send(PlayCommand::Stop);
        self.mode = match &self.offer {
            Some(offer) => {
                Mode::Leaving { folder: offer.suggested.to_string_lossy().as_ref().into(), refusal: None }
            }
            None => Mode::Done,
        };
    }

    fn on_key(&mut self, key: KeyEvent) {
        match (&mut self.mode, key.code) {
            (Mode::Leaving { .. }, code) if code == KeyCode::Esc || is_ctrl_c(key) => self.mode = Mode::Done,
            _ if is_ctrl_c(key) => self.leave(),
            (Mode::Playing, _) => self.on_playing_key(key),
            (Mode::Typing(_), KeyCode::Esc) => self.mode = Mode::Playing,
            (Mode::Typing(line), KeyCode::Enter) => {
                if !line.value().is_empty() {
                    self.lab.send(PlayCommand::Say(line.value().to_owned()));
                }
                self.mode = Mode::Playing;
            }
            (Mode::Leaving { folder, refusal }, KeyCode::Enter) => {
                let chosen =
                    self.offer.as_mut().map(|offer| (offer.choose)(&expand_home(folder.value().trim())));
                match chosen {
                    Some(Err(error)) => *refusal = Some(format!("{error:#}")),
                    _ => self.mode = Mode::Done,
                }
            }
            _ => {
                if let Some(request) = to_input_request(&Event::Key(key)) {
                    self.edit(request);
                }
            }
        }
    }

    /// Changes the line that is being typed, unless that would make it too long or put a control character in it.
    fn edit(&mut self, request: InputRequest) {
        let (Mode::Typing(input) | Mode::Leaving { folder: input, .. }) = &mut self.mode else { return };
        if let InputRequest::InsertChar(character) = request
            && (acts_on_terminal(character) || input.value().len() + character.len_utf8() > MAX_LINE_BYTES)
        {
            return;
        }
        input.handle(request);
    }

    fn draw_knobs(&self, screen: &mut Screen, row: Rect) {
        let mut line = Vec::new();
        for (index, knob) in Knob::ALL.into_iter().enumerate() {
            let style = if index == self.selected { INVERSE } else { PLAIN };
            line.extend([
                span(STRONG, format!("{} ", knob.key())),
                span(style, knob.describe(&self.paths)),
                span(PLAIN, "  "),
            ]);
        }
        screen.line(row, &line);
    }

    /// Draws the keys and any line that is being typed, in rows that it cuts off the foot of `area`.
    fn draw_footer(&self, screen: &mut Screen, area: &mut Rect) {
        let keys_row = area.cut_bottom(1);
        match &self.mode {
            Mode::Playing | Mode::Done => chrome::hints(screen, keys_row, &PLAYING_KEYS),
            Mode::Typing(line) => {
                chrome::hints(screen, keys_row, &TYPING_KEYS);
                draw_input(screen, area.cut_bottom(1).padded(), "Line: ", line);
            }
            Mode::Leaving { folder, .. } => {
                chrome::hints(screen, keys_row, &LEAVING_KEYS);
                draw_input(screen, area.cut_bottom(1).padded(), "Keep the captures in: ", folder);
            }
        }
    }

    fn draw_panels(&self, screen: &mut Screen, mut area: Rect) {
        let note = format!("  the same message over both, every {}", duration(MESSAGE_INTERVAL));
        screen.line(area.cut_top(1).padded(), &[span(BOLD, "TCP against UDP"), span(DIM, note)]);
        self.draw_knobs(screen, area.cut_top(1).padded());
        self.draw_footer(screen, &mut area);
        let body = area;

        if let Some(trouble) = &self.history.trouble {
            screen.text(area.cut_bottom(1).padded(), BAD, trouble);
        }
        let typed_rows = cells(self.history.typed.len().min(TYPED_ROWS));
        panels::draw_typed(screen, area.cut_bottom(typed_rows).padded(), &self.history);
        if !self.history.download.is_empty() {
            let download_area = area.cut_bottom(area.height * 2 / 5);
            panels::draw_download(screen, download_area, &self.history, self.is_downloading);
        }
        let tallies = panels::tallies(&self.history);
        screen.lines(area.cut_bottom(cells(tallies.len())).padded(), &tallies);
        panels::draw_round_trips(screen, area, &self.history);

        if let Mode::Leaving { refusal: Some(refusal), .. } = &self.mode {
            chrome::notice(screen, body, WARN, refusal);
        }
    }
}

/// Draws a line that is being typed after its `label`, scrolled so that its caret shows.
fn draw_input(screen: &mut Screen, mut row: Rect, label: &'static str, input: &Input) {
    screen.write_left(&mut row, &[span(STRONG, label)]);
    let scroll = input.visual_scroll(row.width.saturating_sub(1).into());
    let mut skipped_columns = 0;
    let is_scrolled_off = |character: &char| {
        let is_off = skipped_columns < scroll;
        skipped_columns += character.width().unwrap_or(0);
        is_off
    };
    screen.text(row, PLAIN, &input.value().chars().skip_while(is_scrolled_off).collect::<String>());
    screen.caret = Some(Position::new(row.x + cells(input.visual_cursor().saturating_sub(scroll)), row.y));
}

impl Interactive for Play<'_, '_> {
    fn draw(&mut self, buffer: &mut Buffer) -> Option<Position> {
        while let Some(event) = self.lab.next_event() {
            self.history.add(event);
        }
        while let Some(change) = self.schedule.pop_front_if(|change| change.at.0 <= self.history.now) {
            for direction in LinkDirection::BOTH.into_iter().filter(|&way| change.applies_to(way)) {
                change.settings.apply_to(&mut self.paths[direction as usize]);
            }
        }
        if self.lab.has_ended() && matches!(self.mode, Mode::Playing | Mode::Typing(_)) {
            self.leave();
        }
        let area = buffer.area;
        let mut screen = Screen::new(buffer);
        if area.width < MIN_COLUMNS || area.height < MIN_ROWS {
            screen.centred_message(
                area,
                PLAIN,
                &format!("Needs {MIN_COLUMNS}x{MIN_ROWS}; Ctrl-C twice quits"),
            );
        } else {
            self.draw_panels(&mut screen, area);
        }
        let caret = screen.caret;
        if !self.has_colour {
            theme::remove_colour(buffer);
        }
        caret
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.on_key(key),
            Event::Paste(text) => {
                text.chars().for_each(|character| self.edit(InputRequest::InsertChar(character)))
            }
            _ => {}
        }
    }

    fn is_waiting(&self) -> bool {
        true
    }

    fn has_quit(&self) -> bool {
        matches!(self.mode, Mode::Done)
    }
}
