//! The terminal UI.
//!
//! The UI's thread only draws what is on the screen. One thread reads and analyzes the capture (`reader`), and
//! whatever else takes time in proportion to it, such as a filter, a search or a chart's data, is a `job`.
//! [`App`] takes events and draws into a buffer, so it runs without a terminal too.

mod app;
mod capture;
mod chrome;
mod errand;
mod help;
mod job;
mod keys;
mod lesson;
mod prompt;
mod reader;
mod rows;
mod save;
mod screen;
mod search;
mod session;
mod start;
mod terminal;
mod theme;
mod trail;
mod views;
mod widgets;

use std::sync::Arc;

pub use app::App;
pub use terminal::run;

use crate::capture::Source;

/// Something to look at.
pub struct Opened {
    pub source: Source,
    pub lesson: Option<Lesson>,
}

impl From<Source> for Opened {
    fn from(source: Source) -> Opened {
        Opened { source, lesson: None }
    }
}

/// Text that is shown beside the packets.
#[derive(Clone, Debug)]
pub struct Lesson {
    pub title: String,
    /// Plain text. Each line is wrapped by itself and keeps its indent. The numbers in "frame 4" and
    /// "frames 4, 5 and 9" become links.
    pub text: String,
}

/// A heading of the start screen, with what can be opened under it.
pub struct Section {
    pub title: String,
    pub choices: Vec<Choice>,
}

pub struct Choice {
    title: String,
    about: String,
    open: Arc<dyn Fn() -> anyhow::Result<Opened> + Send + Sync>,
}

impl Choice {
    /// `open` runs on a thread of its own, so it may take seconds. It must not write to the terminal.
    pub fn new(
        title: impl Into<String>,
        about: impl Into<String>,
        open: impl Fn() -> anyhow::Result<Opened> + Send + Sync + 'static,
    ) -> Choice {
        Choice { title: title.into(), about: about.into(), open: Arc::new(open) }
    }
}

/// What the UI shows first.
pub enum Start {
    Open(Box<Opened>),
    Choose(Vec<Section>),
}
