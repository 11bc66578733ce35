//! The packet list, with the selected frame's layers and bytes.
//!
//! ```text
//!  No.  Time  Source  Destination  Proto  Info
//!  Ethernet 14 │ IPv4 20 │ TCP 32 │ HTTP 83         each layer's share
//!  tree of fields          │ bytes
//!  what the selected field means
//! ```

mod detail;
mod hex;
mod layer_bar;
mod list;

use ratatui::layout::Rect;

use self::detail::Detail;
use self::list::TimeFormat;
use super::{Link, Subject, View};
use crate::base::text::count;
use crate::base::units::FrameNo;
use crate::tui::capture::Capture;
use crate::tui::chrome::scope_line;
use crate::tui::keys::{Action, Motion, Way};
use crate::tui::rows::{FrameSet, Rows};
use crate::tui::screen::{Cut, Line, Screen, span};
use crate::tui::search::Needle;
use crate::tui::task::error_message;
use crate::tui::theme::{BAD, DIM, GOOD, PLAIN};
use crate::tui::widgets::{Cursor, Grid, GridRows};

/// The numbers of the panes, in the order that Tab goes through them.
const LIST: usize = Grid::ROWS;
const TREE: usize = 1;
/// For the mouse, each of a frame's buffers of bytes has its own number, from this one up.
const BYTES: usize = 2;
const PANE_COUNT: usize = 3;

/// With fewer rows, either the list or the selected frame is shown.
const ROWS_FOR_BOTH: u16 = 15;
/// With fewer rows, the list gives none up: not for the footer, nor for the bar of layers.
const ROWS_FOR_EXTRAS: u16 = 6;
/// A filter that has looked at this share of live input is only keeping up, which is not worth a flickering bar.
const CAUGHT_UP_SHARE: f64 = 0.98;

/// The view of a list of packets.
pub(crate) struct Packets {
    rows: Rows,
    /// The frame that the user chose. The cursor is on it, or on the nearest that is listed.
    chosen: FrameNo,
    /// The cursor stays on the last row as more arrive, whatever was chosen.
    follows_tail: bool,
    /// Whether live input was running at the last draw.
    is_growing: bool,
    cursor: Cursor,
    grid: Grid,
    time_format: TimeFormat,
    /// The pane that the keys act on: [`LIST`], [`TREE`] or [`BYTES`].
    focus: usize,
    /// The pane with the focus fills the view.
    is_maximized: bool,
    detail: Detail,
    /// What was searched for, to be marked in the bytes.
    pub needle: Option<Needle>,
}

impl Packets {
    /// A list of `set`, with the cursor on `frame`. With no frame, a list of all live input follows its tail.
    pub(crate) fn new(set: FrameSet, frame: Option<FrameNo>, capture: &Capture) -> Packets {
        Packets {
            follows_tail: frame.is_none() && capture.status.info.is_live && matches!(set, FrameSet::All),
            is_growing: false,
            rows: Rows::new(set, &capture.handle),
            chosen: frame.unwrap_or_default(),
            cursor: Cursor::default(),
            grid: Grid::default(),
            time_format: TimeFormat::SinceFirstFrame,
            focus: LIST,
            is_maximized: false,
            detail: Detail::default(),
            needle: None,
        }
    }

    pub(crate) fn frame_set(&self) -> &FrameSet {
        &self.rows.set
    }

    /// Lists other rows. Clearing a filter keeps the cursor on the frame that it was on.
    pub(crate) fn set_rows(&mut self, rows: Rows, capture: &Capture) {
        if matches!(rows.set, FrameSet::All) {
            self.chosen = self.selected_frame(capture).unwrap_or(self.chosen);
        }
        self.rows = rows;
        self.focus = LIST;
    }

    fn is_filtered(&self) -> bool {
        !matches!(self.frame_set(), FrameSet::All)
    }

    /// How many packets are listed, or `None` if the set is all of them.
    pub(crate) fn matching_count(&self, capture: &Capture) -> Option<usize> {
        self.is_filtered().then(|| self.rows.len(capture))
    }

    /// Whether `frame` is in the set, even if the search for rows has not reached it yet.
    pub(crate) fn lists(&self, frame: FrameNo, capture: &Capture) -> bool {
        let found = self.frame_set().find(capture.store(), frame.0..frame.0.saturating_add(1));
        found.is_ok_and(|frames| !frames.is_empty())
    }

    /// Selects `frame`, and scrolls it to the middle of the list.
    pub(crate) fn go_to(&mut self, frame: FrameNo) {
        self.chosen = frame;
        self.follows_tail = false;
        self.cursor.centre();
    }

    /// Gives the focus and its usual size back to the list. Returns whether it lacked either.
    pub(crate) fn back(&mut self) -> bool {
        let had_effect = self.focus != LIST || self.is_maximized;
        self.focus = LIST;
        self.is_maximized = false;
        self.needle = None;
        had_effect
    }

    fn selected_row(&self, capture: &Capture) -> usize {
        let last_row = self.rows.len(capture).saturating_sub(1);
        if self.follows_tail { last_row } else { self.rows.count_before(self.chosen, capture).min(last_row) }
    }

    fn selected_frame(&self, capture: &Capture) -> Option<FrameNo> {
        self.rows.frame(self.selected_row(capture), capture)
    }

    fn select_row(&mut self, row: usize, capture: &Capture) {
        self.chosen = self.rows.frame(row, capture).unwrap_or(self.chosen);
        self.cursor.at = row;
        self.follows_tail = false;
    }

    fn move_in_list(&mut self, motion: Motion, capture: &Capture) {
        self.cursor.slide_to(self.selected_row(capture));
        self.cursor.move_by(motion, self.rows.len(capture));
        self.select_row(self.cursor.at, capture);
        self.follows_tail = motion == Motion::Last && !capture.status.is_done;
    }

    /// What to show in place of a list that has no rows.
    fn empty_message(&self, capture: &Capture) -> String {
        if capture.frames.is_empty() && capture.is_running() {
            capture.waiting_message()
        } else if self.rows.progress(capture).is_some() {
            "Looking…".to_owned()
        } else if self.is_filtered() {
            format!("None of {} packets match. x shows them all.", count(capture.frames.len() as u64))
        } else if capture.status.is_done {
            capture.empty_message("packets")
        } else {
            String::new()
        }
    }

    /// How many of `height` rows go to the list. The selected frame gets the rest.
    fn list_height(&self, height: u16) -> u16 {
        if height >= ROWS_FOR_BOTH && !self.is_maximized {
            height / 2
        } else if self.focus != LIST {
            0
        } else if height >= ROWS_FOR_EXTRAS {
            height - 1
        } else {
            height
        }
    }

    /// Draws the list, and returns the selected frame's Info, which its column may have cut.
    fn draw_list(&mut self, screen: &mut Screen, area: Rect, capture: &Capture) -> String {
        let selected_row = self.selected_row(capture);
        self.cursor.slide_to(selected_row);
        let mut selected_info = String::new();
        let state =
            GridRows { cursor: &mut self.cursor, len: self.rows.len(capture), has_focus: self.focus == LIST };
        let layout = list::Layout::new(self.time_format, &capture.status.info.interfaces, area.width);
        self.grid.draw(screen, area, &layout.headings(), state, |shown| {
            let frames = self.rows.frames(shown.clone(), capture);
            let lines = list::rows(&frames, capture.store(), &layout);
            let selected_line = selected_row.checked_sub(shown.start).and_then(|index| lines.get(index));
            if let Some(info) = selected_line.and_then(|line| line.last()) {
                selected_info = info.to_string();
            }
            lines
        });
        selected_info
    }
}

impl View for Packets {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        self.is_growing = capture.is_running();
        if let Some(share) = self.rows.progress(capture) {
            screen.is_waiting = true;
            if share < CAUGHT_UP_SHARE || !capture.is_running() {
                screen.show_progress("Filtering", share);
            }
        }
        if let Some(failure) = self.rows.failure() {
            screen.paragraph(&mut area, BAD, &format!(" The filter stopped early: {failure}"));
        }
        let Some(frame) = self.selected_frame(capture) else {
            return screen.centred_message(area, DIM, &self.empty_message(capture));
        };
        let loaded = self.detail.load(frame, capture, self.needle.as_ref());

        let footer_height = if area.height >= ROWS_FOR_EXTRAS { 1 } else { 0 };
        let footer = area.cut_bottom(footer_height).padded();
        let list_area = area.cut_top(self.list_height(area.height));
        let selected_info =
            if list_area.height > 0 { self.draw_list(screen, list_area, capture) } else { String::new() };
        if let Err(error) = loaded {
            return screen.centred_message(area.union(footer), BAD, &error_message(error));
        }
        self.detail.draw(screen, area, self.focus, self.is_maximized);
        if self.focus == LIST {
            screen.text(footer, DIM, &selected_info);
        } else {
            screen.line(footer, &self.detail.field_meaning(self.focus));
        }
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        // Several keys may come between two draws. If the frame cannot be read, the next draw says so.
        if let Some(frame) = self.selected_frame(capture) {
            let _ = self.detail.load(frame, capture, self.needle.as_ref());
        }
        match (action, self.focus) {
            (Action::NextPane(way), _) => self.focus = way.step(self.focus, PANE_COUNT),
            (Action::Pane(pane), _) => self.focus = pane.min(BYTES),
            (Action::Maximize, _) => self.is_maximized = !self.is_maximized,
            (Action::TimeFormat, _) => {
                self.time_format = self.time_format.next();
                // A grid remembers its widest cells, which were those of the old format.
                self.grid = Grid::default();
            }
            (Action::FilterByField, _) => return self.detail.field_as_filter().map(Link::Filter),
            (Action::Pick(Grid::HEADINGS, _), _) => {}
            (Action::Pick(LIST, row), _) => {
                self.focus = LIST;
                self.select_row(row, capture);
            }
            (Action::Move(motion), LIST) => self.move_in_list(motion, capture),
            (Action::Enter | Action::Right, LIST) => self.focus = TREE,
            (Action::Left, LIST) => {}
            (Action::Pick(pane, _), _) => {
                self.focus = pane.min(BYTES);
                self.detail.on_action(action, self.focus);
            }
            _ => return self.detail.on_action(action, self.focus),
        }
        if self.focus != LIST {
            // The user is reading this frame, so the cursor stops following the tail.
            self.select_row(self.selected_row(capture), capture);
        }
        None
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        let next_pane = Action::NextPane(Way::Forward);
        let mut keys = match self.focus {
            LIST => vec![(Action::Filter, "filter"), (next_pane, "fields")],
            TREE => vec![(next_pane, "bytes"), (Action::Right, "fold"), (Action::FilterByField, "filter by")],
            _ => vec![(next_pane, "list"), (Action::FilterByField, "filter by")],
        };
        if self.focus != LIST {
            if self.detail.has_other_buffers() {
                keys.push((Action::Bytes, "other bytes"));
            }
            keys.push((Action::Maximize, if self.is_maximized { "shrink" } else { "enlarge" }));
        }
        if self.is_filtered() {
            keys.push((Action::ClearFilter, "all packets"));
        }
        if self.focus == LIST && self.is_growing && !self.follows_tail {
            keys.push((Action::Move(Motion::Last), "follow"));
        }
        if self.needle.is_some() {
            keys.push((Action::NextMatch(Way::Forward), "next match"));
        }
        keys.extend([
            (Action::Flow, "flow"),
            (Action::Stream, "stream"),
            (Action::NextFinding(Way::Forward), "finding"),
            (Action::Search, "search"),
            (Action::Save, "save"),
            (Action::GoTo, "go to"),
            (Action::Segments, "segments"),
            (Action::NextTrouble(Way::Forward), "next trouble"),
            (Action::Since, "from here"),
            (Action::Until, "to here"),
        ]);
        keys
    }

    fn subject(&self, capture: &Capture) -> Subject {
        let frame = self.selected_frame(capture);
        Subject { frame, flow: frame.and_then(|frame| capture.store().entry(frame)?.flow()) }
    }

    fn place(&self) -> Line {
        match self.frame_set() {
            FrameSet::All => Line::new(),
            FrameSet::Frames(title, _) => vec![span(PLAIN, title.clone())],
            FrameSet::Within(scope) => scope_line(scope, None),
            set => vec![span(GOOD, set.text())],
        }
    }
}
