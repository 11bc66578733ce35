//! What the user can ask for, and the one table of keys that serves input, the key bar and the help.

use crossterm::event::KeyCode::{self, Char};
use crossterm::event::{KeyEvent, KeyModifiers};

use crate::view::FrameLink;

/// A move of a cursor, or of text that scrolls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    First,
    Last,
    WheelUp,
    WheelDown,
}

/// Whether to go to the next of something, or to the previous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Forward,
    Backward,
}

impl Way {
    /// The index after or before `index` among `len` items, wrapping round at the ends.
    pub(crate) fn step(self, index: usize, len: usize) -> usize {
        match self {
            _ if len == 0 => 0,
            Way::Forward => (index + 1) % len,
            Way::Backward => (index + len - 1) % len,
        }
    }

    /// Steps from `index` as [`Way::step`] does. With no index, it starts at the first item, or backward at the last.
    pub(crate) fn step_or_start(self, index: Option<usize>, len: usize) -> usize {
        match (index, self) {
            (Some(index), _) => self.step(index, len),
            (None, Way::Forward) => 0,
            (None, Way::Backward) => len.saturating_sub(1),
        }
    }
}

/// What a key or a click asks for. A view ignores the actions that mean nothing in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Move(Motion),
    Left,
    Right,
    Enter,
    /// Cancel, or return to the view that this one was opened from.
    Back,
    /// Show the tab with this index.
    Tab(usize),
    /// Show the next of the tabs that share the digit 2: live input's present, and the overview.
    NextSecondTab,
    /// Show the next of the tabs that share the digit 9.
    NextLastTab,
    NextPane(Way),
    /// Let the pane with the focus fill the view, or shrink it again.
    Maximize,
    /// Edit the display filter.
    Filter,
    ClearFilter,
    /// Start a display filter from the selected field, or else narrow to the selected host, service or flow.
    FilterByField,
    /// Make the time at the cursor the start of the scope's range.
    Since,
    /// Make it the end.
    Until,
    /// Ask for the scope's range of time.
    Range,
    /// Ask for a frame's number, and go there.
    GoTo,
    Search,
    NextMatch(Way),
    NextFinding(Way),
    /// Go to the next frame that the TCP analysis flagged, such as a retransmission.
    NextTrouble(Way),
    Save,
    /// Change how the packet list shows times.
    TimeFormat,
    /// Open the selected flow's ladder and charts.
    Flow,
    /// Open the selected flow's reassembled bytes.
    Stream,
    /// Open the map of an HTTP message's segments.
    Segments,
    /// Sort by the next column.
    Sort,
    /// Flip the sort order.
    Reverse,
    ZoomIn,
    ZoomOut,
    ZoomAll,
    /// Show the flow's other direction.
    Direction,
    /// Switch between text and hex, or between a frame's own bytes and those reassembled or decrypted.
    Bytes,
    Pause,
    /// Stop capturing or reading.
    Stop,
    /// Let the lesson fill the screen, or give the screen back.
    Lesson,
    /// Open another of the lesson's captures.
    NextCapture(Way),
    ScrollLesson(Motion),
    /// Close the capture, and return to the start screen.
    Home,
    Help,
    Quit,
    /// The mouse is on the pane with this number. Each view numbers its own panes.
    Pane(usize),
    /// A click on an item: the pane's number, and the item's index in that pane.
    Pick(usize, usize),
    /// A click on a link to a frame.
    Frame(FrameLink),
}

impl Action {
    /// Whether it moves a view's selection or acts on that, and so must wait for the view's rows.
    pub(crate) fn acts_on_selection(self) -> bool {
        matches!(self, Move(_) | Enter | Flow | Stream | Segments | FilterByField | Since | Until)
    }
}

/// One row of the help: some related keys.
pub(crate) struct Binding {
    /// The keys as the help names them.
    pub label: &'static str,
    pub description: &'static str,
    keys: &'static [(KeyCode, Action)],
}

/// The bindings under one heading of the help.
pub(crate) struct BindingGroup {
    pub title: &'static str,
    pub bindings: &'static [Binding],
}

const fn bind(label: &'static str, description: &'static str, keys: &'static [(KeyCode, Action)]) -> Binding {
    Binding { label, description, keys }
}

use Action::*;
use Way::{Backward, Forward};

/// Every key. Ctrl-L and Ctrl-Z are listed only for the help, since `terminal` handles them.
#[rustfmt::skip]
pub(crate) const BINDINGS: &[BindingGroup] = &[
    BindingGroup { title: "Move", bindings: &[
        bind("↑↓←→ kjhl", "move, fold, unfold", &[
            (KeyCode::Up, Move(Motion::Up)), (Char('k'), Move(Motion::Up)),
            (KeyCode::Down, Move(Motion::Down)), (Char('j'), Move(Motion::Down)),
            (KeyCode::Left, Left), (Char('h'), Left), (KeyCode::Right, Right), (Char('l'), Right),
        ]),
        bind("PgUp PgDn", "a page; also ^B ^F", &[(KeyCode::PageUp, Move(Motion::PageUp)), (KeyCode::PageDown, Move(Motion::PageDown))]),
        bind("g G", "first, last; Home, End", &[
            (Char('g'), Move(Motion::First)), (KeyCode::Home, Move(Motion::First)),
            (Char('G'), Move(Motion::Last)), (KeyCode::End, Move(Motion::Last)),
        ]),
        bind("1 to 9", "switch view", &[
            (Char('1'), Tab(0)), (Char('2'), NextSecondTab), (Char('3'), Tab(2)), (Char('4'), Tab(3)),
            (Char('5'), Tab(4)), (Char('6'), Tab(5)), (Char('7'), Tab(6)), (Char('8'), Tab(7)),
            (Char('9'), NextLastTab),
        ]),
        bind("Tab", "next pane or chart", &[(KeyCode::Tab, NextPane(Forward)), (KeyCode::BackTab, NextPane(Backward))]),
        bind("Enter", "go to its packets", &[(KeyCode::Enter, Enter)]),
        bind("Esc", "come back, or cancel", &[(KeyCode::Esc, Back), (KeyCode::Backspace, Back)]),
    ] },
    BindingGroup { title: "Narrow and find", bindings: &[
        bind("/ x", "filter all views, undo", &[(Char('/'), Filter), (Char('x'), ClearFilter)]),
        bind("=", "only this field or row", &[(Char('='), FilterByField)]),
        bind("[ ] r", "from here, to here, range", &[(Char('['), Since), (Char(']'), Until), (Char('r'), Range)]),
        bind(":", "go to a frame", &[(Char(':'), GoTo)]),
        bind("s n N", "search bytes, next, back", &[(Char('s'), Search), (Char('n'), NextMatch(Forward)), (Char('N'), NextMatch(Backward))]),
        bind("e E", "next finding, previous", &[(Char('e'), NextFinding(Forward)), (Char('E'), NextFinding(Backward))]),
        bind(". ,", "next TCP trouble, previous", &[(Char('.'), NextTrouble(Forward)), (Char(','), NextTrouble(Backward))]),
        bind("w", "save the listed packets", &[(Char('w'), Save)]),
        bind("z", "enlarge this pane", &[(Char('z'), Maximize)]),
    ] },
    BindingGroup { title: "Flows and messages", bindings: &[
        bind("f", "its flow: ladder, charts", &[(Char('f'), Flow)]),
        bind("t", "follow its stream", &[(Char('t'), Stream)]),
        bind("m", "map an HTTP message", &[(Char('m'), Segments)]),
        bind("o O", "sort by next column, flip", &[(Char('o'), Sort), (Char('O'), Reverse)]),
        bind("+ - 0", "zoom in, out, to all", &[(Char('+'), ZoomIn), (Char('-'), ZoomOut), (Char('0'), ZoomAll)]),
        bind("d", "the other direction", &[(Char('d'), Direction)]),
        bind("v", "text or hex; other bytes", &[(Char('v'), Bytes)]),
        bind("T", "time: elapsed, gap, UTC", &[(Char('T'), TimeFormat)]),
    ] },
    BindingGroup { title: "Session", bindings: &[
        bind("Space", "pause a live view", &[(Char(' '), Pause), (Char('p'), Pause)]),
        bind("S", "stop capturing or reading", &[(Char('S'), Stop)]),
        bind("L J K", "show a lesson, scroll it", &[
            (Char('L'), Lesson), (Char('J'), ScrollLesson(Motion::WheelDown)), (Char('K'), ScrollLesson(Motion::WheelUp)),
        ]),
        bind("c C", "its next capture, previous", &[(Char('c'), NextCapture(Forward)), (Char('C'), NextCapture(Backward))]),
        bind("H", "back to any start screen", &[(Char('H'), Home)]),
        bind("^L ^Z", "redraw, suspend", &[]),
        bind("? q", "this help, quit", &[(Char('?'), Help), (KeyCode::F(1), Help), (Char('q'), Quit)]),
    ] },
];

fn all_keys() -> impl Iterator<Item = &'static (KeyCode, Action)> {
    BINDINGS.iter().flat_map(|group| group.bindings).flat_map(|binding| binding.keys)
}

/// The action that `key` asks for, if any.
pub(crate) fn action(key: KeyEvent) -> Option<Action> {
    match key.code {
        // Ctrl-B, Ctrl-U, Ctrl-F and Ctrl-D page, as in less.
        Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => match letter {
            'b' | 'u' => Some(Move(Motion::PageUp)),
            'f' | 'd' => Some(Move(Motion::PageDown)),
            _ => None,
        },
        code => all_keys().find(|(bound, _)| *bound == code).map(|&(_, action)| action),
    }
}

/// The key bar's name for the first key that asks for `action`. An arrow stands for its pair.
pub(crate) fn name(action: Action) -> String {
    let Some((code, _)) = all_keys().find(|(_, bound)| *bound == action) else { return String::new() };
    match code {
        KeyCode::Right => "←→".to_owned(),
        KeyCode::Down => "↑↓".to_owned(),
        // crossterm calls it Return on macOS.
        KeyCode::Enter => "Enter".to_owned(),
        _ => code.to_string(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_key_has_two_meanings() {
        let mut seen = std::collections::HashSet::new();
        assert_eq!(super::all_keys().find(|(code, _)| !seen.insert(code)), None);
    }
}
