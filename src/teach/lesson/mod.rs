//! A lab as a lesson: its file, its runs as the analysis sees them, and the document that is made of both.
//!
//! ```text
//! lab file ─▶ Lab ─▶ plans ─▶ (the lab network) ─▶ runs ─▶ figures ─▶ template ─▶ Markdown ─▶ sections
//!                                                    └───▶ checks ─────────────────────────────┘
//! ```
//!
//! [`Lab`] gives the plans to run. Each outcome becomes an [`AnalyzedRun`], and [`Lesson::new`] fills the lab's
//! explanation from them. The result is a view, which the shared renderers draw.

pub(crate) mod builtin;
mod checks;
mod compose;
mod echo_figures;
mod figures;
mod file;
mod frame_queries;
mod functions;
mod ladder;
mod link_figures;
mod link_report;
mod markdown;
mod model;
mod page;
mod run;
mod sender_figures;
mod series;
mod settings;
mod sweep;
mod template;

pub(crate) use compose::introduction;
pub(crate) use file::{Lab, NamedPlan};
pub(crate) use link_report::run_sections;
pub(crate) use model::{Lesson, LessonMode};
pub(crate) use page::{lesson_page, run_page};
pub(crate) use run::{AnalyzedRun, decrypted_source};
pub(crate) use sweep::Sweep;
