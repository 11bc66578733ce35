//! The questions that a session asks, and what it does with the answers.

use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};

use super::Session;
use crate::base::units::FrameNo;
use crate::fields::filter::SyntaxError;
use crate::tui::keys::{Action, Way};
use crate::tui::prompt::{Prompt, PromptKind};
use crate::tui::save;
use crate::tui::search::Needle;
use crate::tui::theme::WARN;

/// A question that the user has yet to answer.
pub(super) enum Dialog {
    /// A line of text is being typed.
    Prompt(Box<Prompt>),
    /// The file to save to exists, and `y` replaces it.
    ConfirmReplace(PathBuf),
}

impl Dialog {
    /// The key bar's entries: each key, and what it does.
    pub(crate) fn hints(&self) -> &'static [(&'static str, &'static str)] {
        match self {
            Dialog::Prompt(prompt) => prompt.kind.hints(),
            Dialog::ConfirmReplace(_) => &[("y", "replace it"), ("Esc", "keep it")],
        }
    }
}

impl Session {
    pub(crate) fn has_dialog(&self) -> bool {
        self.dialog.is_some()
    }

    /// Opens a prompt with `text` already in it.
    pub(super) fn open_prompt(&mut self, kind: PromptKind, text: String) {
        let history = self.prompt_history.entry(kind).or_default();
        self.dialog = Some(Dialog::Prompt(Box::new(Prompt::new(kind, text, history))));
    }

    pub(crate) fn on_paste(&mut self, text: &str) {
        if let Some(Dialog::Prompt(prompt)) = &mut self.dialog {
            prompt.insert(text.trim_end_matches(['\r', '\n']));
        }
    }

    pub(crate) fn on_dialog_key(&mut self, key: KeyEvent) {
        self.notice = None;
        // The dialog closes unless it is put back.
        match (self.dialog.take(), key.code) {
            (None, _) | (_, KeyCode::Esc) => {}
            (Some(Dialog::ConfirmReplace(path)), KeyCode::Char('y' | 'Y')) => self.start_save(path, true),
            (Some(Dialog::ConfirmReplace(_)), _) => {}
            (Some(Dialog::Prompt(mut prompt)), KeyCode::Enter) => {
                match self.accept(prompt.kind, prompt.text()) {
                    Ok(()) => self.add_to_history(prompt.kind, prompt.text()),
                    Err(mistake) => {
                        prompt.mistake = Some(mistake);
                        self.dialog = Some(Dialog::Prompt(prompt));
                    }
                }
            }
            (Some(Dialog::Prompt(mut prompt)), _) => {
                prompt.on_key(key);
                self.dialog = Some(Dialog::Prompt(prompt));
            }
        }
    }

    fn add_to_history(&mut self, kind: PromptKind, text: &str) {
        if !text.trim().is_empty() {
            let history = self.prompt_history.entry(kind).or_default();
            history.retain(|line| line != text);
            history.push(text.to_owned());
        }
    }

    /// Acts on the line that was typed, or says what is wrong with it.
    fn accept(&mut self, kind: PromptKind, text: &str) -> Result<(), SyntaxError> {
        let in_whole_line = |message: String| SyntaxError { range: 0..text.len(), message };
        match kind {
            PromptKind::Filter => self.set_filter(text)?,
            PromptKind::Range => self.set_range(text.parse().map_err(in_whole_line)?),
            // An empty filter or range is no limit. Any other empty answer cancels.
            _ if text.trim().is_empty() => {}
            PromptKind::Frame => {
                let frame = self.parse_frame(text).map_err(in_whole_line)?;
                self.go_to(frame);
            }
            PromptKind::Search => {
                let needle = Needle::new(text).ok_or_else(|| in_whole_line("that is too long".to_owned()))?;
                self.needle = Some(needle);
                self.on_action(Action::NextMatch(Way::Forward));
            }
            PromptKind::Save => {
                let path = save::expand_home(text.trim());
                if path.is_file() {
                    self.notify(WARN, format!("{} exists. Replace it?", path.display()));
                    self.dialog = Some(Dialog::ConfirmReplace(path));
                } else {
                    self.start_save(path, false);
                }
            }
        }
        Ok(())
    }

    /// Reads the number of a frame that the capture holds. It may have commas, as numbers on the screen do.
    fn parse_frame(&self, text: &str) -> Result<FrameNo, String> {
        let frames = &self.capture.frames;
        match text.trim().replace(',', "").parse() {
            Ok(number) if frames.contains(&number) => Ok(FrameNo(number)),
            _ if frames.is_empty() => Err(self.capture.empty_message("packets")),
            _ => Err(format!("expected a number from {} to {}", frames.start, frames.end - 1)),
        }
    }

    fn start_save(&mut self, path: PathBuf, replace: bool) {
        let set = self.navigation.packet_list().frame_set().clone();
        self.user_task = Some(save::start(path, replace, set, &self.capture));
    }
}
