//! The line that asks for a filter, a range of time, a frame, a search or a file name.
//!
//! tui-input does the editing. This adds history, completion of field names, and a pointer to any mistake.

use std::ops::Range;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Position, Rect};
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use super::keys::Way;
use super::screen::{Cut, Line, Screen, cells, span, wrap};
use super::theme::{ACCENT, BAD, DIM, GOOD, PLAIN, STRONG};
use super::widgets::Cursor;
use crate::base::text::acts_on_terminal;
use crate::fields::filter::{Filter, MAX_FILTER_BYTES, SyntaxError};
use crate::fields::{Field, registry};

/// The most field names that are offered at once.
const SHOWN_CANDIDATES: usize = 8;
/// The columns that stay free at the right of a line that has scrolled, for the caret.
const CARET_MARGIN: usize = 2;

/// What a prompt asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PromptKind {
    Filter,
    Range,
    Frame,
    Search,
    Save,
}

impl PromptKind {
    /// The key bar's entries: each key, and what it does.
    pub(crate) fn hints(self) -> &'static [(&'static str, &'static str)] {
        let all = &[
            ("Enter", "accept"),
            ("Esc", "cancel"),
            ("↑↓", "history"),
            ("^U", "erase"),
            ("Tab", "complete"),
        ];
        // Only a filter has names to complete.
        if self == PromptKind::Filter { all } else { &all[..all.len() - 1] }
    }

    fn label(self) -> &'static str {
        match self {
            PromptKind::Filter => "Filter",
            PromptKind::Range => "Time range",
            PromptKind::Frame => "Go to frame",
            PromptKind::Search => "Search bytes",
            PromptKind::Save => "Save listed packets as",
        }
    }

    /// What an empty line shows.
    fn placeholder(self) -> &'static str {
        match self {
            PromptKind::Filter => "such as dns, tcp.port == 443 or tcp.analysis.retransmission",
            PromptKind::Range => "such as 90s to 2m, from 14:00:05, or until 30s",
            PromptKind::Frame => "its number",
            PromptKind::Search => "text, or hex such as 16 03 01",
            PromptKind::Save => "a name ending in .pcapng or .pcap",
        }
    }
}

/// The fields that Tab is going through.
#[derive(Clone, Copy)]
struct Completion {
    candidates: &'static [&'static Field],
    /// The index of the one that is in the line.
    chosen: usize,
}

/// A line that is being typed.
pub(crate) struct Prompt {
    pub kind: PromptKind,
    /// Why the line was refused. The next edit clears it.
    pub mistake: Option<SyntaxError>,
    input: Input,
    /// Earlier lines, oldest first, and last the line that was being typed.
    history: Vec<String>,
    /// The entry of `history` that is being edited.
    history_index: usize,
    completion: Option<Completion>,
}

impl Prompt {
    /// A prompt with `text` in it, and `earlier` lines to recall.
    pub(crate) fn new(kind: PromptKind, text: String, earlier: &[String]) -> Prompt {
        let mut history: Vec<_> = earlier.iter().filter(|line| **line != text).cloned().collect();
        let history_index = history.len();
        history.push(String::new());
        Prompt { kind, mistake: None, input: Input::new(text), history, history_index, completion: None }
    }

    pub(crate) fn text(&self) -> &str {
        self.input.value()
    }

    /// The caret's place as a byte offset. tui-input counts characters.
    fn caret(&self) -> usize {
        let text = self.text();
        text.char_indices().nth(self.input.cursor()).map_or(text.len(), |(offset, _)| offset)
    }

    pub(crate) fn on_key(&mut self, key: KeyEvent) {
        let has_ctrl = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Tab => self.complete(Way::Forward),
            KeyCode::BackTab => self.complete(Way::Backward),
            KeyCode::Up => self.recall(Way::Backward),
            KeyCode::Down => self.recall(Way::Forward),
            KeyCode::Char('p') if has_ctrl => self.recall(Way::Backward),
            KeyCode::Char('n') if has_ctrl => self.recall(Way::Forward),
            // These two are as in a shell, where tui-input's own bindings differ.
            KeyCode::Char('u') if has_ctrl => self.edit(InputRequest::DeleteFromStart),
            KeyCode::Char('d') if has_ctrl => self.edit(InputRequest::DeleteNextChar),
            KeyCode::Char(character) if !has_ctrl && acts_on_terminal(character) => {
                self.edit(InputRequest::InsertChar(' '));
            }
            _ => {
                if let Some(request) = to_input_request(&Event::Key(key)) {
                    self.edit(request);
                }
            }
        }
    }

    /// Inserts pasted text at the caret. Line breaks and other control characters become spaces.
    pub(crate) fn insert(&mut self, text: &str) {
        let caret = self.caret();
        self.replace(caret..caret, &text.replace(acts_on_terminal, " "));
    }

    fn edit(&mut self, request: InputRequest) {
        let mut edited = self.input.clone();
        edited.handle(request);
        self.set_input(edited);
    }

    /// Replaces a range of bytes, and puts the caret after the new text.
    fn replace(&mut self, range: Range<usize>, with: &str) {
        let before_caret = self.text()[..range.start].to_owned() + with;
        let cursor = before_caret.chars().count();
        self.set_input(Input::new(before_caret + &self.text()[range.end..]).with_cursor(cursor));
    }

    /// Takes on the result of an edit, unless it is too long.
    fn set_input(&mut self, edited: Input) {
        if edited.value().len() > MAX_FILTER_BYTES {
            self.mistake = Some(SyntaxError { range: 0..0, message: "that is too long".to_owned() });
            return;
        }
        if edited.value() != self.text() {
            self.mistake = None;
        }
        self.input = edited;
        self.completion = None;
    }

    /// Moves through the history. The line that is left keeps its edits.
    fn recall(&mut self, way: Way) {
        let index = match way {
            Way::Backward if self.history_index > 0 => self.history_index - 1,
            Way::Forward if self.history_index + 1 < self.history.len() => self.history_index + 1,
            _ => return,
        };
        self.history[self.history_index] = self.text().to_owned();
        self.history_index = index;
        self.set_input(Input::new(self.history[index].clone()));
    }

    /// The bytes of the partial field name that ends at the caret.
    fn word_at_caret(&self) -> Range<usize> {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
        let caret = self.caret();
        self.text()[..caret].trim_end_matches(is_in_name).len()..caret
    }

    /// The fields that Tab would go through.
    fn candidates(&self) -> &'static [&'static Field] {
        if let Some(completion) = self.completion {
            return completion.candidates;
        }
        let word = self.word_at_caret();
        let is_in_string = self.text()[..word.end].matches('"').count() % 2 == 1;
        if self.kind != PromptKind::Filter || word.is_empty() || is_in_string {
            return &[];
        }
        registry::starting_with(&self.text()[word])
    }

    /// Replaces the word at the caret with the next candidate.
    fn complete(&mut self, way: Way) {
        let candidates = self.candidates();
        let Some(first) = candidates.first() else { return };
        let word = self.word_at_caret();
        let current = match self.completion {
            Some(completion) => Some(completion.chosen),
            // A word that is a whole name already, such as `tcp`, counts as the first step.
            None => (first.name == &self.text()[word.clone()]).then_some(0),
        };
        let chosen = way.step_or_start(current, candidates.len());
        self.replace(word, candidates[chosen].name);
        self.mistake = None;
        self.completion = Some(Completion { candidates, chosen });
    }

    /// Draws the line on `row`, and the mistake or the candidates over the top of `below`.
    pub(crate) fn draw(&self, screen: &mut Screen, mut row: Rect, below: Rect) {
        screen.write_left(&mut row, &[span(STRONG, format!(" {}: ", self.kind.label()))]);
        let text = self.text();
        let first_shown = self.first_shown_byte(row.width);
        if text.is_empty() {
            screen.text(row, DIM, self.kind.placeholder());
        } else {
            let is_valid_filter = self.kind == PromptKind::Filter && Filter::parse(text).is_ok();
            screen.text(row, if is_valid_filter { GOOD } else { PLAIN }, &text[first_shown..]);
        }
        let x_of =
            |byte: usize| row.x + cells(text.get(first_shown..byte).map_or(0, str::width)).min(row.width);
        screen.caret = Some(Position::new(x_of(self.caret()), row.y));

        match &self.mistake {
            Some(SyntaxError { range, message }) => {
                let x = x_of(range.start);
                let wrong_part = Rect { x, width: x_of(range.end).saturating_sub(x), ..row };
                draw_mistake(screen, wrong_part, message, below);
            }
            None => self.draw_candidates(screen, below),
        }
    }

    /// Where to start showing the line, so that the caret is within `columns`.
    fn first_shown_byte(&self, columns: u16) -> usize {
        let room = usize::from(columns).saturating_sub(CARET_MARGIN);
        let before_caret = &self.text()[..self.caret()];
        let starts = before_caret.char_indices().rev().map(|(offset, _)| offset);
        starts.take_while(|&start| before_caret[start..].width() <= room).last().unwrap_or(before_caret.len())
    }

    fn draw_candidates(&self, screen: &mut Screen, below: Rect) {
        let candidates = self.candidates();
        if candidates.is_empty() {
            return;
        }
        let chosen = self.completion.map(|completion| completion.chosen);
        let shown = Cursor::at(chosen.unwrap_or(0)).visible_rows(candidates.len(), cells(SHOWN_CANDIDATES));
        let fields = &candidates[shown.clone()];
        let name_width = fields.iter().map(|field| field.name.len()).max().unwrap_or(0);
        let lines: Vec<Line> = fields
            .iter()
            .map(|field| {
                vec![span(ACCENT, format!("{:name_width$}  ", field.name)), span(DIM, field.meaning)]
            })
            .collect();
        let footer = (candidates.len() > SHOWN_CANDIDATES).then(|| format!(" {} fields ─", candidates.len()));
        let panel = draw_panel(screen, below, &lines, footer);
        if let Some(row) = chosen.and_then(|chosen| panel.rows().nth(chosen - shown.start)) {
            screen.select(row, true);
        }
    }
}

/// Underlines `wrong_part` of the line, and writes carets and `message` under it.
fn draw_mistake(screen: &mut Screen, wrong_part: Rect, message: &str, below: Rect) {
    screen.restyle(wrong_part, BAD.underlined());
    // The panel's text starts one column in.
    let indent = " ".repeat(wrong_part.x.saturating_sub(1).into());
    let mut lines = vec![vec![span(BAD, indent + &"^".repeat(wrong_part.width.max(1).into()))]];
    for line in wrap(message, below.padded().width) {
        lines.push(vec![span(BAD, line)]);
    }
    draw_panel(screen, below, &lines, None);
}

/// Draws `lines` over the top of `area`, with a rule under them that ends in `footer`. Returns the lines' rows.
fn draw_panel(screen: &mut Screen, mut area: Rect, lines: &[Line], footer: Option<String>) -> Rect {
    let mut panel = area.cut_top(cells(lines.len() + 1));
    screen.clear(panel);
    let mut rule = panel.cut_bottom(1);
    screen.fill(rule, DIM, '─');
    if let Some(footer) = footer {
        screen.write_right(&mut rule, &[span(DIM, footer)]);
    }
    screen.lines(panel.padded(), lines);
    panel
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Types `keys` into a prompt that holds `text`. A capital letter is that letter with Ctrl.
    fn after(text: &str, keys: &str) -> String {
        let mut prompt = Prompt::new(PromptKind::Filter, text.to_owned(), &["old".into(), "new".into()]);
        for key in keys.chars() {
            prompt.on_key(match key {
                '\t' => KeyCode::Tab.into(),
                'A'..='Z' => KeyEvent::new(KeyCode::Char(key.to_ascii_lowercase()), KeyModifiers::CONTROL),
                _ => KeyCode::Char(key).into(),
            });
        }
        prompt.text().to_owned()
    }

    #[test]
    fn the_keys_of_a_shell_edit_the_line() {
        assert_eq!(after("日本語", "BHx"), "日x語");
        assert_eq!(after("abc", "ADFxEy"), "bxcy");
        assert_eq!(after("abcd", "BBU"), "cd");
        assert_eq!(after("abcd", "BBK"), "ab");
        assert_eq!(after("dns or tcp.port", "W"), "dns or ");
        assert_eq!(after("ab", "UYY"), "abab");
    }

    #[test]
    fn the_history_keeps_the_line_that_was_being_typed() {
        assert_eq!(after("mine", "PPP"), "old");
        assert_eq!(after("mine", "PPNNN"), "mine");
    }

    #[test]
    fn tab_completes_the_word_at_the_caret_but_not_inside_a_string() {
        assert_eq!(after("é tcp.srcp == 1", "BBBBB\t!"), "é tcp.srcport! == 1");
        assert_eq!(after("http.host == \"tcp.srcp", "\t"), "http.host == \"tcp.srcp");
    }

    #[test]
    fn a_line_grows_no_longer_than_a_filter_may_be() {
        let longest = "x".repeat(MAX_FILTER_BYTES);
        assert!(after(&longest, "y") == longest);
        assert!(after(&longest, "UYY") == longest);
    }
}
