//! Moves a session among the captures of its lesson.

use super::Session;
use crate::tui::capture::Capture;
use crate::tui::keys::Way;
use crate::tui::task::error_message;
use crate::tui::theme::BAD;
use crate::view::{CaptureId, FrameLink};

impl Session {
    /// Shows a frame that the lesson names, in the capture that it is in.
    pub(super) fn open_link(&mut self, FrameLink { capture, frame }: FrameLink) {
        if let Some(lesson) = &mut self.lesson {
            lesson.step_aside(true);
        }
        if self.switch_to(capture) {
            self.awaited_frame = Some(frame);
        }
    }

    /// Opens the next of the lesson's captures, or the one before. The same frames under other keys keep the selection.
    pub(super) fn open_next_capture(&mut self, way: Way) {
        let Some(lesson) = &self.lesson else { return };
        let open = lesson.open_capture;
        let captures = &lesson.book.captures;
        let index = way.step_or_start(captures.iter().position(|&id| id == open), captures.len());
        let Some(&next) = captures.get(index) else { return };
        let selected = self.navigation.current().subject(&self.capture).frame;
        if self.switch_to(next) && (next.run, next.place) == (open.run, open.place) {
            self.awaited_frame = selected;
        }
    }

    /// Goes to the frame that a link named, once its capture has been read.
    pub(super) fn go_to_awaited_frame(&mut self) {
        if self.capture.status.is_done
            && let Some(frame) = self.awaited_frame.take()
        {
            self.go_to(frame);
        }
    }

    /// Returns whether the views show the capture `id` now.
    fn switch_to(&mut self, id: CaptureId) -> bool {
        if self.lesson.as_ref().is_none_or(|lesson| lesson.open_capture == id) {
            return true;
        }
        if self.warn_if_saving() {
            return false;
        }
        let Some(lesson) = &mut self.lesson else { return false };
        match (lesson.book.open)(id) {
            Ok(source) => {
                lesson.open_capture = id;
                self.capture = Capture::start(source);
                self.navigation = super::first_views(&self.capture);
                self.user_task = None;
                self.finding_index = None;
                true
            }
            Err(error) => {
                self.notify(BAD, error_message(error));
                false
            }
        }
    }
}
