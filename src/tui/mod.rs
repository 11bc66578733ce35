//! The terminal UI.
//!
//! The UI's thread only draws what is on the screen. The capture is read and analyzed in the background (`reader`), and
//! whatever else takes time in proportion to it, such as a filter, a search or a chart's data, runs as a `Task`.
//! [`App`] takes events and draws into a buffer, so it runs without a terminal too.

mod app;
mod capture;
mod chrome;
mod help;
mod keys;
mod lesson;
mod narrowing;
mod navigation;
pub(crate) mod play;
mod prompt;
mod reader;
mod rows;
mod save;
mod screen;
mod search;
mod session;
mod start;
mod task;
mod terminal;
mod theme;
mod user_task;
mod views;
mod widgets;

use std::sync::Arc;

pub(crate) use app::App;
pub(crate) use terminal::{leave_ui_mode, run};

use crate::capture::Source;
use crate::view::{CaptureId, Document};

/// A capture to show, with the lesson that goes with it, if any.
pub(crate) struct Opened {
    pub source: Source,
    pub lesson: Option<LessonBook>,
}

/// A lesson, and all that can be opened from it.
pub(crate) struct LessonBook {
    pub document: Document,
    /// Every capture that goes with it. The first is the one that it opens with.
    pub captures: Vec<CaptureId>,
    pub open: Box<dyn Fn(CaptureId) -> anyhow::Result<Source> + Send>,
    /// What its last section offers, each with its key. That must be a key that asks for some action.
    pub choices: Vec<(char, Choice)>,
}

impl From<Source> for Opened {
    fn from(source: Source) -> Opened {
        Opened { source, lesson: None }
    }
}

/// A heading of the start screen, with what can be opened under it.
pub(crate) struct Section {
    pub title: String,
    pub choices: Vec<Choice>,
}

/// One entry of the start screen: a lab, a sample, a file or an interface.
pub(crate) struct Choice {
    title: String,
    /// A line that describes it.
    about: String,
    open: Arc<dyn Fn() -> anyhow::Result<Opened> + Send + Sync>,
}

impl Choice {
    /// `open` runs on a thread of its own, so it may take seconds. It must not write to the terminal.
    pub(crate) fn new(
        title: impl Into<String>,
        about: impl Into<String>,
        open: impl Fn() -> anyhow::Result<Opened> + Send + Sync + 'static,
    ) -> Choice {
        Choice { title: title.into(), about: about.into(), open: Arc::new(open) }
    }
}

/// What the UI shows first.
pub(crate) enum Start {
    /// A capture's packets.
    Open(Box<Opened>),
    /// The start screen.
    Choose(Vec<Section>),
}
