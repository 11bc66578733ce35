//! A lab as a lesson: its file, its runs as the analysis sees them, and the document that is made of both.
//!
//! ```text
//! lab file ─▶ Lab ─▶ plans ─▶ (the lab network) ─▶ runs ─▶ figures ─▶ template ─▶ Markdown ─▶ sections
//!                                                    └───▶ checks ─────────────────────────────┘
//! ```
//!
//! A [`Lab`] gives an [`Experiment`], which has the plans to run. Each outcome becomes an [`AnalyzedRun`], and [`Lesson::new`] fills the lab's
//! explanation from them. The result is a view, which the shared renderers draw.

pub(crate) mod builtin;
mod checks;
mod compose;
mod echo_figures;
mod experiment;
mod failures;
mod figures;
mod file;
mod frame_queries;
mod functions;
mod glossary;
mod ladder;
mod lateness;
mod link_figures;
mod link_report;
mod markdown;
mod model;
mod page;
mod predictions;
mod questions;
mod run;
mod sender_figures;
mod series;
mod settings;
mod setup;
mod sweep;
mod template;
#[cfg(test)]
mod tests;
mod things_to_try;

pub(crate) use compose::{Introduction, LessonOptions};
pub(crate) use experiment::{Experiment, Variation};
pub(crate) use file::{Lab, NamedPlan};
pub(crate) use link_report::run_sections;
pub(crate) use model::{Lesson, LessonMode};
pub(crate) use page::{lesson_page, run_page};
pub(crate) use predictions::{Guess, Prediction};
pub(crate) use run::{AnalyzedRun, decrypted_source};
pub(crate) use setup::WhyRecorded;
pub(crate) use sweep::Sweep;
