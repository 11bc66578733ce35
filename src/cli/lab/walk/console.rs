//! The terminal that a lesson is walked through on: keys, typed lines, and text a screenful at a time.
//!
//! Text is printed and left, so the whole lesson is in the scrollback afterwards.

use std::io::{self, IsTerminal, Write};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{Clear, ClearType, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};

use crate::base::text::shorten;
use crate::cli::terminal;
use crate::render::page::ACCENT;
use crate::render::text;
use crate::view::Section;

/// The rows of a terminal that does not know its size.
const DEFAULT_ROWS: u16 = 24;
/// A screenful leaves room for the empty line above it and for the prompt.
const RESERVED_ROWS: u16 = 2;
const LEAST_LINES: usize = 4;

/// A key that the student pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Forward,
    Back,
    Quit,
    Letter(char),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Finished,
    Quit,
}

/// Whether a person is there to press keys. A job in the background would be stopped for reading them.
pub(in crate::cli::lab) fn is_available() -> bool {
    let is_in_foreground = rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp());
    let is_capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    io::stdin().is_terminal() && io::stdout().is_terminal() && is_in_foreground && is_capable
}

/// Reads a line after `label`, without the spaces around it. `None` if the student quits, with `q` or Ctrl-D.
pub(super) fn read_line(label: &str) -> io::Result<Option<String>> {
    let mut out = anstream::stdout();
    write!(out, "     {ACCENT}{label}:{ACCENT:#} ")?;
    out.flush()?;
    let mut line = Vec::new();
    let has_ended = io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)? == 0;
    writeln!(out)?;
    let line = String::from_utf8_lossy(&line).trim().to_owned();
    Ok((!has_ended && !line.eq_ignore_ascii_case("q")).then_some(line))
}

/// Shows `prompt` until a key is pressed, and then wipes it.
pub(super) fn read_key(prompt: &str) -> io::Result<Key> {
    let mut out = anstream::stdout();
    let style = ACCENT.invert();
    // Raw mode comes first, so that a key that follows the prompt is never echoed.
    enable_raw_mode()?;
    let prompt = shorten(prompt, terminal::page().width.saturating_sub(3));
    let key = write!(out, "{style} {prompt} {style:#}").and_then(|()| out.flush()).and_then(|()| next_key());
    disable_raw_mode()?;
    execute!(io::stdout(), cursor::MoveToColumn(0), Clear(ClearType::CurrentLine))?;
    key
}

fn next_key() -> io::Result<Key> {
    loop {
        let Event::Key(key) = event::read()? else { continue };
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        return Ok(match key.code {
            _ if key.kind == KeyEventKind::Release => continue,
            KeyCode::Char('c' | 'd') if has_control => Key::Quit,
            // An Enter that was typed ahead of the prompt arrives as Ctrl-J.
            KeyCode::Char('j') if has_control => Key::Forward,
            KeyCode::Char('q' | 'Q') => Key::Quit,
            KeyCode::Enter | KeyCode::Char(' ') | KeyCode::Down | KeyCode::Right | KeyCode::PageDown => {
                Key::Forward
            }
            KeyCode::Char('b') | KeyCode::Up | KeyCode::Left | KeyCode::PageUp => Key::Back,
            KeyCode::Char(letter) => Key::Letter(letter),
            _ => continue,
        });
    }
}

/// Cuts `lines` into screenfuls of at most `height`, between paragraphs, tables and diagrams where it can.
fn screenfuls<'a>(mut lines: &'a [&'a str], height: usize) -> Vec<&'a [&'a str]> {
    let mut screens = Vec::new();
    while lines.len() > height {
        // A cut near the top would leave a heading by itself.
        let blank = (height / 4..=height).rfind(|&index| lines[index].is_empty());
        screens.push(&lines[..blank.unwrap_or(height)]);
        lines = &lines[blank.map_or(height, |index| index + 1)..];
    }
    screens.push(lines);
    screens
}

/// Shows `sections` one at a time, and a long one in parts. The last is left on the screen with no prompt.
pub(super) fn page_through(sections: &[Section]) -> io::Result<Reading> {
    let rows = crossterm::terminal::size().ok().map(|(_, rows)| rows).filter(|&rows| rows > 0);
    let height = usize::from(rows.unwrap_or(DEFAULT_ROWS).saturating_sub(RESERVED_ROWS)).max(LEAST_LINES);
    let mut screens = Vec::new();
    for section in sections {
        let mut page = terminal::page();
        text::sections(&mut page, std::slice::from_ref(section));
        let text = page.into_text();
        let lines: Vec<_> = text.trim_end().lines().collect();
        screens.extend(screenfuls(&lines, height).into_iter().map(|lines| lines.join("\n")));
    }

    let mut index = 0;
    let mut pauses = true;
    while let Some(screen) = screens.get(index) {
        writeln!(anstream::stdout(), "{screen}\n")?;
        index += 1;
        let prompt = format!("{index} of {} · Enter next · b back · a all the rest · q quit", screens.len());
        while pauses && index < screens.len() {
            match read_key(&prompt)? {
                Key::Forward => break,
                Key::Back if index > 1 => {
                    index -= 2;
                    break;
                }
                Key::Letter('a') => pauses = false,
                Key::Quit => return Ok(Reading::Quit),
                Key::Back | Key::Letter(_) => {}
            }
        }
    }
    Ok(Reading::Finished)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_section_is_cut_between_its_blocks_and_loses_no_text() {
        let lines = ["a", "b", "", "c", "d", "e", "", "1", "2", "3", "4", "5", "6"];
        let screens: Vec<_> = super::screenfuls(&lines, 5).iter().map(|screen| screen.concat()).collect();
        assert_eq!(screens, ["ab", "cde", "12345", "6"]);
    }
}
