//! A frame as a row of the packet list.

use std::ops::ControlFlow;

use ratatui::style::Style;

use crate::base::units::FrameNo;
use crate::capture::Interface;
use crate::fields::{AnnotatedFrame, Summary, has_several_interfaces};
use crate::store::Store;
use crate::tui::screen::{Line, span};
use crate::tui::theme::{self, BAD, DIM, PLAIN};
use crate::view::{Fit, Heading};

const COLUMN_COUNT: usize = 9;
/// An address column shrinks no further than the longest IPv4 address.
const ADDRESS: Fit = Fit::Address(15);
/// In a narrower list, times are shown to the millisecond rather than the microsecond, and interfaces are cut short.
const COLUMNS_FOR_DETAIL: u16 = 100;
/// What a narrow list shows of an interface's name. It holds "docker0".
const SHORT_INTERFACE_CHARS: usize = 7;
/// What a wide list shows of it. It holds any name on Linux, while those on Windows have 50 characters.
const LONG_INTERFACE_CHARS: usize = 15;

/// What the list's columns hold, for one capture and one width.
pub(crate) struct Layout<'a> {
    time_format: TimeFormat,
    /// The capture's interfaces, if its frames can differ in theirs.
    interfaces: Option<&'a [Interface]>,
    is_narrow: bool,
}

impl<'a> Layout<'a> {
    /// The layout of a list that is `columns` wide.
    pub(crate) fn new(time_format: TimeFormat, interfaces: &'a [Interface], columns: u16) -> Layout<'a> {
        let interfaces = has_several_interfaces(interfaces).then_some(interfaces);
        Layout { time_format, interfaces, is_narrow: columns < COLUMNS_FOR_DETAIL }
    }

    /// Whether the interface takes its room from Len and Info. The selected frame shows both of those below the list.
    fn is_crowded(&self) -> bool {
        self.is_narrow && self.interfaces.is_some()
    }

    /// The list's columns. In a narrow window Len goes first, then the time, the interface, the direction, and last
    /// the addresses. A column that no frame has filled takes no room.
    pub(crate) fn headings(&self) -> [Heading; COLUMN_COUNT] {
        [
            Heading::fixed("No.", Fit::Right, 0),
            Heading::fixed(self.time_format.title(), Fit::Right, 4),
            Heading::fixed("Iface", Fit::Left, 3).rare(),
            Heading::fixed("Dir", Fit::Left, 2).rare(),
            Heading::fixed("Source", ADDRESS, 1),
            Heading::fixed("Destination", ADDRESS, 1),
            Heading::fixed("Proto", Fit::Shrinks(6), 0),
            Heading::fixed("Len", Fit::Right, 5).rare(),
            Heading::fixed("Info", Fit::Shrinks(if self.is_crowded() { 12 } else { 20 }), 0),
        ]
    }

    /// The frame's interface. A long name keeps both of its ends, since names such as "veth1a2b3c4" differ in the last.
    fn interface(&self, view: AnnotatedFrame) -> String {
        let Some(interfaces) = self.interfaces else { return String::new() };
        let label: Vec<char> = view.interface_label(interfaces).chars().collect();
        let most_chars = if self.is_narrow { SHORT_INTERFACE_CHARS } else { LONG_INTERFACE_CHARS };
        if label.len() <= most_chars {
            return label.into_iter().collect();
        }
        let kept = most_chars / 2;
        label[..kept].iter().chain(&['…']).chain(&label[label.len() - kept..]).collect()
    }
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

fn row(view: AnnotatedFrame, layout: &Layout) -> Line {
    let summary = Summary::of(view);
    let info_style = info_style(view, &summary);
    let decimals = if layout.is_narrow { 3 } else { 6 };
    let len = if layout.is_crowded() { String::new() } else { view.frame.meta.wire_len.to_string() };
    vec![
        span(DIM, view.annotations.number.to_string()),
        span(DIM, layout.time_format.format(view, decimals)),
        span(PLAIN, layout.interface(view)),
        span(DIM, view.direction_label().unwrap_or_default()),
        span(PLAIN, summary.source),
        span(PLAIN, summary.destination),
        span(theme::layer(summary.layer), summary.protocol),
        span(DIM, len),
        span(info_style, summary.info),
    ]
}

fn unreadable_row(frame: FrameNo) -> Line {
    let mut line = vec![span(DIM, frame.to_string())];
    line.resize(COLUMN_COUNT - 1, span(DIM, ""));
    line.push(span(BAD, "cannot be read"));
    line
}

/// A row for each of `frames`, even one that can no longer be read.
pub(crate) fn rows(frames: &[FrameNo], store: &Store, layout: &Layout) -> Vec<Line> {
    let read_row = |&frame: &FrameNo| match store
        .try_visit_frames(&[frame], |view| ControlFlow::Break(row(view, layout)))
    {
        Ok(Some(line)) => line,
        Ok(None) | Err(_) => unreadable_row(frame),
    };
    frames.iter().map(read_row).collect()
}
