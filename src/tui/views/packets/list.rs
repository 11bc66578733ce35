//! A frame as a row of the packet list.

use std::ops::ControlFlow;

use ratatui::style::Style;

use crate::base::units::FrameNo;
use crate::fields::{AnnotatedFrame, Summary};
use crate::store::Store;
use crate::tui::screen::{Line, span};
use crate::tui::theme::{self, BAD, DIM, PLAIN};
use crate::view::{Fit, Heading};

const COLUMN_COUNT: usize = 7;
/// An address column shrinks no further than the longest IPv4 address.
const ADDRESS: Fit = Fit::Address(15);
/// In a narrower list, times are shown to the millisecond rather than the microsecond.
const COLUMNS_FOR_MICROSECONDS: u16 = 100;

/// The list's columns. In a narrow window Len goes first, then the time, and then the addresses.
pub(crate) fn headings(time_format: TimeFormat) -> [Heading; COLUMN_COUNT] {
    [
        Heading::fixed("No.", Fit::Right, 0),
        Heading::fixed(time_format.title(), Fit::Right, 2),
        Heading::fixed("Source", ADDRESS, 1),
        Heading::fixed("Destination", ADDRESS, 1),
        Heading::fixed("Proto", Fit::Shrinks(6), 0),
        Heading::fixed("Len", Fit::Right, 3),
        Heading::fixed("Info", Fit::Shrinks(20), 0),
    ]
}

/// What the time column shows.
#[derive(Clone, Copy)]
pub(crate) enum TimeFormat {
    SinceFirstFrame,
    SincePreviousFrame,
    Utc,
}

impl TimeFormat {
    pub(crate) fn next(self) -> TimeFormat {
        match self {
            TimeFormat::SinceFirstFrame => TimeFormat::SincePreviousFrame,
            TimeFormat::SincePreviousFrame => TimeFormat::Utc,
            TimeFormat::Utc => TimeFormat::SinceFirstFrame,
        }
    }

    fn title(self) -> &'static str {
        match self {
            TimeFormat::SinceFirstFrame => "Time",
            TimeFormat::SincePreviousFrame => "Gap",
            TimeFormat::Utc => "UTC",
        }
    }

    fn format(self, view: AnnotatedFrame, decimals: usize) -> String {
        let Some(time) = view.frame.meta.time else { return "?".to_owned() };
        match self {
            TimeFormat::SinceFirstFrame => format!("{:.decimals$}", view.annotations.since_first.as_secs()),
            // Most gaps are below a millisecond, so they always get six decimals.
            TimeFormat::SincePreviousFrame => format!("{:.6}", view.annotations.since_previous.as_secs()),
            TimeFormat::Utc => {
                // The time of day, from such as "2024-05-01T12:00:00.000Z".
                format!("{time:.decimals$}").split(['T', 'Z']).nth(1).unwrap_or_default().to_owned()
            }
        }
    }
}

/// The colour of the Info column: for what is wrong with the frame, or else for the protocol of its messages.
fn info_style(view: AnnotatedFrame, summary: &Summary) -> Style {
    let annotations = view.annotations;
    if annotations.copy_of.is_some() {
        DIM
    } else if summary.is_reset || summary.is_malformed {
        BAD
    } else if let Some(style) = theme::trouble(annotations.analysis_flags()) {
        style
    } else if annotations.messages.is_empty() {
        PLAIN
    } else {
        theme::layer(summary.layer)
    }
}

fn row(view: AnnotatedFrame, time_format: TimeFormat, columns: u16) -> Line {
    let summary = Summary::of(view);
    let info_style = info_style(view, &summary);
    let decimals = if columns >= COLUMNS_FOR_MICROSECONDS { 6 } else { 3 };
    vec![
        span(DIM, view.annotations.number.to_string()),
        span(DIM, time_format.format(view, decimals)),
        span(PLAIN, summary.source),
        span(PLAIN, summary.destination),
        span(theme::layer(summary.layer), summary.protocol),
        span(DIM, view.frame.meta.wire_len.to_string()),
        span(info_style, summary.info),
    ]
}

fn unreadable_row(frame: FrameNo) -> Line {
    let mut line = vec![span(DIM, frame.to_string())];
    line.resize(COLUMN_COUNT - 1, span(DIM, ""));
    line.push(span(BAD, "cannot be read"));
    line
}

/// A row for each of `frames`, even one that can no longer be read, in a list that is `columns` wide.
pub(crate) fn rows(frames: &[FrameNo], store: &Store, time_format: TimeFormat, columns: u16) -> Vec<Line> {
    let read_row = |&frame: &FrameNo| match store
        .try_visit_frames(&[frame], |view| ControlFlow::Break(row(view, time_format, columns)))
    {
        Ok(Some(line)) => line,
        Ok(None) | Err(_) => unreadable_row(frame),
    };
    frames.iter().map(read_row).collect()
}
