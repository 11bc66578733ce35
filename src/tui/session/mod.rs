//! One open capture: its views, the way back from each, and the dialog or notice that lies over them.
//!
//! ```text
//!  1 Packets  2 Overview  3 Findings …     tabs
//!  web.pcap › dns         12 of 400 …      status, or the prompt
//!  the view                                and in a wide window the lesson, if there is one
//!  / filter  f flow …       ? help         key bar
//! ```

mod actions;
mod captures;
mod dialog;
mod scope;

use std::collections::HashMap;
use std::time::Duration;

use ratatui::layout::Rect;
use ratatui::style::Style;

use self::dialog::Dialog;
use super::capture::Capture;
use super::keys::{Action, Way};
use super::lesson::LessonPane;
use super::navigation::{Navigation, PACKETS_TAB};
use super::prompt::PromptKind;
use super::rows::FrameSet;
use super::screen::{Cut, Screen, span};
use super::search::Needle;
use super::task::error_message;
use super::theme::{BAD, DIM, PLAIN, WARN};
use super::user_task::{TaskOutcome, UserTask};
use super::views::{self, Packets, tabs};
use super::{Opened, chrome};
use crate::base::units::FrameNo;

/// How long closing waits for a cancelled save to leave a file that can be read.
const SAVE_GRACE: Duration = Duration::from_secs(2);

const STILL_SAVING: &str = "Packets are still being saved. Wait, stop that with Esc, or quit anyway with q.";

/// A message over the foot of the view. The next action removes it.
struct Notice {
    style: Style,
    text: String,
}

/// Everything that the UI keeps for one open capture.
pub(crate) struct Session {
    pub capture: Capture,
    navigation: Navigation,
    lesson: Option<LessonPane>,
    /// The frame to go to once the capture has been read.
    awaited_frame: Option<FrameNo>,
    /// While there is a dialog, it gets every key.
    dialog: Option<Dialog>,
    /// The lines that each kind of prompt has accepted, oldest first.
    prompt_history: HashMap<PromptKind, Vec<String>>,
    notice: Option<Notice>,
    /// The capture's failures and warnings that have had their notice.
    shown_problems: Vec<String>,
    user_task: Option<UserTask>,
    /// What was last searched for.
    needle: Option<Needle>,
    /// The index in the report of the finding last gone to.
    finding_index: Option<usize>,
}

/// The views of a capture that has just been opened.
fn first_views(capture: &Capture) -> Navigation {
    let home_tab = if capture.status.info.is_live { tabs::now_tab() } else { PACKETS_TAB };
    Navigation::new(Packets::new(FrameSet::All, None, capture), views::views_after_packets(), home_tab)
}

impl Session {
    pub(crate) fn new(Opened { source, lesson }: Opened) -> Session {
        let capture = Capture::start(source);
        Session {
            navigation: first_views(&capture),
            capture,
            awaited_frame: None,
            lesson: lesson.map(LessonPane::new),
            dialog: None,
            prompt_history: HashMap::new(),
            notice: None,
            shown_problems: Vec::new(),
            user_task: None,
            needle: None,
            finding_index: None,
        }
    }

    fn notify(&mut self, style: Style, text: impl Into<String>) {
        self.notice = Some(Notice { style, text: text.into() });
    }

    /// Gives a notice to the gravest of the capture's problems that has not had one.
    fn notify_of_new_problem(&mut self) {
        let status = &self.capture.status;
        let file_advice = self.capture.file_problem.map(|problem| problem.advice);
        let errors = status.failure.as_deref().into_iter().chain(file_advice).map(|text| (BAD, text));
        let warnings = status.info.warnings.iter().map(|text| (WARN, text.as_str()));
        let was_shown = |text: &str| self.shown_problems.iter().any(|shown| shown == text);
        if let Some((style, text)) = errors.chain(warnings).find(|(_, text)| !was_shown(text)) {
            let text = text.to_owned();
            self.shown_problems.push(text.clone());
            self.notify(style, text);
        }
    }

    /// Shows the outcome of a search or a save, if one has ended.
    fn finish_user_task(&mut self) {
        let Some(outcome) = self.user_task.as_ref().and_then(|running| running.task.take_result()) else {
            return;
        };
        self.user_task = None;
        match outcome {
            TaskOutcome::Found { frame, has_wrapped } => {
                self.go_to(frame);
                self.notice = None;
                if has_wrapped {
                    self.notify(PLAIN, "Went on from the other end of the list.");
                }
            }
            TaskOutcome::Done(text) => self.notify(PLAIN, text),
            TaskOutcome::Failed(text) => self.notify(BAD, text),
        }
    }

    /// Takes what was chosen at the end of the lesson, once it has run. It takes this session's place.
    pub(crate) fn take_opened(&mut self) -> Option<Opened> {
        match self.lesson.as_mut()?.take_opened()? {
            Ok(opened) => Some(opened),
            Err(error) => {
                self.notify(BAD, error_message(error));
                None
            }
        }
    }

    /// Catches up with the background, and draws. `has_start_screen` says whether there is one to go back to.
    pub(crate) fn draw(&mut self, screen: &mut Screen, mut area: Rect, has_start_screen: bool) {
        self.capture.refresh(screen);
        if self.notice.is_none() {
            self.notify_of_new_problem();
        }
        self.finish_user_task();
        self.go_to_awaited_frame();
        screen.is_waiting |= !self.capture.status.is_done || self.user_task.is_some();
        if let Some(running) = &self.user_task {
            screen.show_progress(running.label(), running.task.share_done());
        }

        if let Some(lesson) = &mut self.lesson {
            lesson.fit_to(area.width);
            if lesson.fills_screen() {
                lesson.draw_alone(screen, area);
                area.cut_bottom(1);
                if let Some(notice) = &self.notice {
                    chrome::notice(screen, area, notice.style, &notice.text);
                }
                return;
            }
        }

        let tabs_row = area.cut_top(1);
        let status_row = area.cut_top(1);
        let keys_row = area.cut_bottom(1);
        chrome::tabs(screen, tabs_row, self.navigation.tab(), &self.capture);
        let mut view_area = area;
        if let Some(lesson) = &mut self.lesson {
            lesson.draw_beside(screen, &mut view_area);
        }
        self.draw_view(screen, view_area);
        if let Some(notice) = &self.notice {
            chrome::notice(screen, area, notice.style, &notice.text);
        }

        // The status line comes after the view, which may have asked for a progress bar in it.
        match &self.dialog {
            Some(Dialog::Prompt(prompt)) => prompt.draw(screen, status_row, area),
            _ => self.draw_status(screen, status_row),
        }
        match &self.dialog {
            Some(dialog) => chrome::hints(screen, keys_row, dialog.hints()),
            None => chrome::key_bar(screen, keys_row, &self.offered_keys(has_start_screen)),
        }
    }

    /// Draws the view, unless it must wait for the report on a new scope.
    fn draw_view(&mut self, screen: &mut Screen, area: Rect) {
        let narrowing = &self.capture.narrowing;
        let view = self.navigation.current();
        match narrowing.failure() {
            Some(failure) if view.follows_scope() => screen.centred_message(area, BAD, &failure),
            _ if view.follows_scope() && narrowing.is_pending() => {
                if let Some(share) = narrowing.rows.progress(&self.capture) {
                    screen.show_progress("Filtering", share);
                }
                screen.centred_message(area, DIM, "Narrowing…");
            }
            _ => view.draw(screen, area, &self.capture),
        }
    }

    fn draw_status(&mut self, screen: &mut Screen, row: Rect) {
        let matching_count = if self.navigation.shows_packets() {
            self.navigation.packet_list().matching_count(&self.capture)
        } else {
            None
        };
        let view = self.navigation.current();
        let mut place = view.place();
        if view.follows_scope() {
            let mut scope = chrome::scope_line(&self.capture.narrowing.scope, Some(self.capture.report()));
            scope.extend((!scope.is_empty() && !place.is_empty()).then(|| span(DIM, " › ")));
            place.splice(..0, scope);
        }
        chrome::status(screen, row, &place, matching_count, &self.capture);
    }

    /// The key bar's entries, the most useful first: the session's own, around those of the view.
    fn offered_keys(&mut self, has_start_screen: bool) -> Vec<(Action, &'static str)> {
        let capture = &self.capture;
        let mut keys = Vec::new();
        if self.user_task.is_some() {
            keys.push((Action::Back, "cancel"));
        } else if self.navigation.can_pop() {
            keys.push((Action::Back, "back"));
        }
        if capture.is_paused {
            keys.push((Action::Pause, "resume"));
        } else if capture.is_running() {
            keys.push((Action::Pause, "pause"));
        }
        let is_reading_file = !capture.status.is_done && !capture.is_running();
        if is_reading_file {
            keys.push((Action::Stop, "stop reading"));
        }
        if let Some(lesson) = &self.lesson {
            keys.push((Action::Lesson, "lesson"));
            if lesson.book.captures.len() > 1 {
                keys.push((Action::NextCapture(Way::Forward), "capture"));
            }
        }
        if self.navigation.current().follows_scope() && !capture.narrowing.scope.is_everything() {
            keys.push((Action::ClearFilter, "everything"));
        }
        keys.extend(self.navigation.current().keys());
        if capture.is_running() {
            keys.push((Action::Stop, "stop"));
        }
        if has_start_screen {
            keys.push((Action::Home, "start screen"));
        }
        keys
    }

    /// Whether the view on the screen has the data that `action` works on.
    pub(crate) fn is_ready_for(&mut self, action: Action) -> bool {
        if self.awaited_frame.is_some() {
            return action == Action::Quit;
        }
        if self.lesson.as_ref().is_some_and(LessonPane::fills_screen) {
            return true;
        }
        let view = self.navigation.current();
        let needs_report =
            (view.follows_scope() && action.acts_on_selection()) || matches!(action, Action::NextFinding(_));
        if self.capture.narrowing.is_pending() {
            return !needs_report && (view.follows_scope() || view.is_ready_for(action, &self.capture));
        }
        self.capture.narrowing.failure().is_some() || view.is_ready_for(action, &self.capture)
    }

    /// Returns whether the session may close. During a save, the first request only warns, and the second is granted.
    pub(crate) fn request_close(&mut self) -> bool {
        let was_warned = self.notice.as_ref().is_some_and(|notice| notice.text == STILL_SAVING);
        was_warned || !self.warn_if_saving()
    }

    /// Returns whether a save is running, and if so tells the user. No other search or save may start meanwhile.
    fn warn_if_saving(&mut self) -> bool {
        let is_saving = self.user_task.as_ref().is_some_and(UserTask::is_save);
        if is_saving {
            self.notify(WARN, STILL_SAVING);
        }
        is_saving
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(running) = &self.user_task
            && running.is_save()
        {
            running.task.cancel();
            running.task.wait_for_result(SAVE_GRACE);
        }
    }
}
