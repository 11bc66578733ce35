//! A packet analyzer and network lab for the terminal.
//!
//! The library's API is three steps: open a capture with [`capture::Source`], run [`report::analyze`] on it, and
//! read the [`report::Report`]. `docs/architecture.md` describes the private modules behind them.

mod analysis;
mod base;
pub mod capture;
// Public only so that the binary can call it.
#[doc(hidden)]
pub mod cli;
mod compare;
mod decode;
mod diff;
mod export;
mod fields;
mod findings;
mod flow;
mod history;
mod host;
mod lab;
mod listing;
mod metrics;
mod pipeline;
mod proto;
mod render;
pub mod report;
mod samples;
mod scope;
mod scrub;
mod store;
mod tcp;
mod teach;
mod trace;
mod tui;
mod view;
mod walker;
mod web_report;

// Development tools that need the crate's internals. No ordinary build has them.
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(any(test, feature = "second-stack"))]
#[doc(hidden)]
pub mod second_stack;
#[cfg(test)]
mod tests;
