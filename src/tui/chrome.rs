//! What surrounds every view: the tabs, the capture's state, the key bar and notices.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::capture::Capture;
use super::keys::{self, Action};
use super::screen::{Cut, Line, Screen, WorkInProgress, cells, span, width, wrap};
use super::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, STRONG, WARN};
use super::widgets::bar;
use crate::base::text::{count, counted};
use crate::report::{Report, words};
use crate::scope::{Scope, TimePoint};

/// The program's name goes at the right of the tabs if this many columns are left.
const COLUMNS_FOR_TITLE: u16 = 24;
const PROGRESS_BAR_COLUMNS: u16 = 6;

/// Draws the row of tabs, and the program's name if there is room.
pub(crate) fn tabs(screen: &mut Screen, mut row: Rect, current: usize, capture: &Capture) {
    super::views::tabs::draw_row(screen, &mut row, current, capture);
    if row.width >= COLUMNS_FOR_TITLE {
        screen.write_right(&mut row.padded(), &[span(DIM, "wirelab")]);
    }
}

/// The first file's name without its folder, and how many more files there are.
fn source_name(capture: &Capture) -> String {
    let names = &capture.status.info.names;
    let first = names.first().map_or("", |name| name.rsplit('/').next().unwrap_or(name));
    if names.len() > 1 { format!("{first} +{}", names.len() - 1) } else { first.to_owned() }
}

/// A progress bar for the views' work, or else for the reading of a file.
fn progress_bar(screen: &Screen, capture: &Capture) -> Option<Span<'static>> {
    let info = &capture.status.info;
    let work = match (screen.work, info.bytes_total) {
        (Some(work), _) => work,
        (None, Some(total)) if !capture.status.is_done => {
            WorkInProgress { label: "Reading", share_done: info.bytes_read as f64 / total.max(1) as f64 }
        }
        (None, _) => return None,
    };
    let share = work.share_done.clamp(0.0, 1.0);
    let percent = (share * 100.0).floor();
    Some(span(ACCENT, format!("{} {}▏{percent:2.0}%  ", work.label, bar(share, PROGRESS_BAR_COLUMNS))))
}

/// A word or two if the packets are not all those of the file, or may be wrong.
fn problem_label(capture: &Capture) -> Option<Span<'static>> {
    let status = &capture.status;
    let info = &status.info;
    let ended_with_warning = !info.is_live && status.is_done && !info.warnings.is_empty();
    let has_unread_bytes = info.truncated || Some(info.bytes_read) < info.bytes_total;
    let (style, label) = match capture.file_problem {
        Some(problem) => (BAD, problem.label),
        None if status.failure.is_some() => (BAD, "failed"),
        None if ended_with_warning && has_unread_bytes => (WARN, "incomplete"),
        None => return None,
    };
    Some(span(style.bold(), format!("{label}  ")))
}

/// How many packets there are, how many of them a filter lets through, and how many are gone.
fn packet_counts(matching_count: Option<usize>, capture: &Capture) -> Line {
    let held = counted(capture.frames.len() as u64, "packet");
    let mut line = match matching_count {
        Some(matching) => vec![span(BOLD, format!("{} of ", count(matching as u64))), span(DIM, held)],
        None => vec![span(PLAIN, held)],
    };
    let discarded = capture.frames.start.saturating_sub(1);
    if discarded > 0 {
        line.push(span(WARN, format!(" · oldest {} let go", count(discarded.into()))));
    }
    let info = &capture.status.info;
    match info.dropped {
        Some(0) if info.is_live => line.push(span(DIM, " · 0 dropped")),
        Some(dropped @ 1..) => line.push(span(BAD.bold(), format!(" · {} dropped", count(dropped)))),
        None if info.is_live => line.push(span(DIM, " · drops unknown")),
        _ => {}
    }
    line
}

/// Whether live input is paused, running or over. A file has no such state.
fn live_state(capture: &Capture) -> Option<Span<'static>> {
    if capture.is_paused {
        let unshown = capture.store().frames().end.saturating_sub(capture.frames.end);
        Some(span(WARN.bold(), format!("  ‖ paused, {} new", count(unshown.into()))))
    } else if capture.is_running() {
        Some(span(GOOD.bold(), "  ● live"))
    } else if capture.status.info.is_live {
        Some(span(DIM, "  ■ ended"))
    } else {
        None
    }
}

/// A scope in a few words. `report` is the one on it, whose range may start later because older traffic has been let go.
pub(crate) fn scope_line(scope: &Scope, report: Option<&Report>) -> Line {
    let offset = |point: Option<TimePoint>| match point {
        Some(TimePoint::Offset(offset)) => Ok(Some(offset)),
        Some(_) => Err(scope.range.to_string()),
        None => Ok(None),
    };
    let range = match (
        report.and_then(|report| report.scope.as_ref()),
        offset(scope.range.since),
        offset(scope.range.until),
    ) {
        (Some(summary), ..) => words::range(summary.since, summary.until),
        (None, Ok(since), Ok(until)) => words::range(since, until),
        (None, Err(as_typed), _) | (None, _, Err(as_typed)) => Some(as_typed),
    };
    // The range comes first, since a long filter may be cut.
    let parts: Vec<_> =
        range.into_iter().chain(scope.filter.as_ref().map(|filter| filter.text.clone())).collect();
    if parts.is_empty() { Line::new() } else { vec![span(GOOD, parts.join(", "))] }
}

/// Draws the status line: at the left `place`, which says where the user is, and at the right the capture's state.
/// `matching_count` is how many packets a filter lets through.
pub(crate) fn status(
    screen: &mut Screen,
    row: Rect,
    place: &Line,
    matching_count: Option<usize>,
    capture: &Capture,
) {
    let state: Line = [progress_bar(screen, capture), problem_label(capture)]
        .into_iter()
        .flatten()
        .chain(packet_counts(matching_count, capture))
        .chain(live_state(capture))
        .collect();
    let mut row = row.padded();
    screen.write_right(&mut row, &state);
    row.cut_right(2);
    // Where both do not fit, the place matters more than the capture's name.
    let name = [span(BOLD, source_name(capture)), span(DIM, if place.is_empty() { "" } else { " › " })];
    if place.is_empty() || width(&name).saturating_add(width(place)) <= row.width {
        screen.write_left(&mut row, &name);
    }
    screen.line(row, place);
}

/// One entry of the key bar.
pub(crate) fn key_hint(key: &str, label: &str) -> Line {
    vec![span(STRONG, format!(" {key}")), span(DIM, format!(" {label} "))]
}

/// Shows as many of `keys` as fit, and always the way to the help and out.
pub(crate) fn key_bar(screen: &mut Screen, mut row: Rect, keys: &[(Action, &str)]) {
    for (action, label) in [(Action::Quit, "quit"), (Action::Help, "help")] {
        let place = screen.write_right(&mut row, &key_hint(&keys::name(action), label));
        screen.on_click(place, action);
    }
    for &(action, label) in keys {
        let hint = key_hint(&keys::name(action), label);
        if width(&hint) <= row.width {
            let place = screen.write_left(&mut row, &hint);
            screen.on_click(place, action);
        }
    }
}

/// Draws the key bar of a dialog, from each key's name and what it does.
pub(crate) fn hints(screen: &mut Screen, row: Rect, hints: &[(&str, &str)]) {
    let line: Line = hints.iter().flat_map(|&(key, label)| key_hint(key, label)).collect();
    screen.line(row, &line);
}

/// Draws a message over the foot of `body`.
pub(crate) fn notice(screen: &mut Screen, mut body: Rect, style: Style, text: &str) {
    let lines = wrap(text, body.padded().width);
    let mut area = body.cut_bottom(cells(lines.len() + 1));
    screen.clear(area);
    screen.fill(area.cut_top(1), style, '━');
    screen.paragraph(&mut area.padded(), style, text);
}
