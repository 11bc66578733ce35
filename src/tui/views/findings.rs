//! The findings in full, each with its evidence and what to try next.

use std::ops::Range;

use ratatui::layout::Rect;

use super::{Link, Subject, View};
use crate::base::text::duration;
use crate::base::units::Period;
use crate::findings::{Finding, ServerAddress};
use crate::render::page::style_of;
use crate::report::{Report, words};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Cut, Line, Screen, cells, span, wrap};
use crate::tui::theme::{self, DIM, PLAIN};
use crate::tui::widgets::Cursor;
use crate::view::frame_list;

/// Longer lines are hard to read.
const MAX_TEXT_COLUMNS: u16 = 110;
/// The columns beside a finding's text: its indent, the padding and the scrollbar.
const MARGIN_COLUMNS: u16 = 5;
/// About how many lines one finding takes, which sets how many findings a page is.
const LINES_PER_FINDING: u16 = 5;
/// A view with more rows than this can spare an empty one at its top.
const ROWS_FOR_A_MARGIN: u16 = 12;
/// The view's only pane.
const PANE: usize = 0;

/// A finding's sign, title and cost. One that is over is dim, and says since when in place of its cost.
pub(crate) fn title(finding: &Finding, capture: &Capture) -> Line {
    let (sign, style) = theme::severity(finding.severity);
    let title = format!("{sign} {}", finding.kind.title());
    if let Some(ago) = capture.over_for(finding) {
        return vec![span(DIM, format!("{title}  ended {} ago", duration(ago)))];
    }
    let mut line = vec![span(style.bold(), title)];
    if let Some(cost) = finding.cost {
        line.push(span(DIM, format!("  cost {}", duration(cost))));
    }
    line
}

/// The display filter for the service that `finding` names, or else for the flow of its worst case.
pub(crate) fn filter_for(finding: &Finding) -> Option<String> {
    match finding.server {
        Some(ServerAddress { ip, port: Some(port) }) => Some(Link::service_filter((ip, port).into())),
        Some(ServerAddress { ip, port: None }) => Some(Link::host_filter(ip)),
        None => finding.flows.first().copied().map(Link::flow_filter),
    }
}

/// From when `finding` was first seen to when it was last.
pub(crate) fn period(finding: &Finding) -> Option<Period> {
    Some(Period { start: finding.start?, end: finding.end? })
}

/// The link to the frames that show `finding`, if it names any.
pub(crate) fn evidence(finding: &Finding) -> Option<Link> {
    let first = *finding.frames.first()?;
    let set = FrameSet::Frames(format!("Evidence: {}", finding.kind.title()), finding.frames.clone());
    Some(Link::Packets(set, Some(first)))
}

/// The first frame and the flow of the finding at `index`.
pub(crate) fn subject(index: usize, capture: &Capture) -> Subject {
    capture.report().findings.get(index).map(|finding| subject_of(finding, capture)).unwrap_or_default()
}

/// The first frame and the flow of `finding`.
pub(crate) fn subject_of(finding: &Finding, capture: &Capture) -> Subject {
    let frame = finding.frames.first().copied();
    let flow_of_frame = frame.and_then(|frame| capture.store().entry(frame)?.flow());
    Subject { frame, flow: flow_of_frame.or(finding.flows.first().copied()) }
}

/// The verdict as one line. `None` for a capture that has no packets yet.
pub(crate) fn verdict(capture: &Capture) -> Option<Line> {
    let report = capture.report();
    if report.capture.packets == 0 && report.findings.is_empty() {
        return None;
    }
    let verdict = report.verdict();
    let so_far = if capture.status.is_done { "" } else { " so far" };
    let style = theme::of_page(style_of(verdict.tone()));
    Some(vec![
        span(style.bold(), format!("{}{so_far}: ", verdict.word())),
        span(style, report.verdict_reason()),
    ])
}

/// Draws what the verdict rests on at the bottom of `area`, in at most `max_rows`, and takes those rows off it.
fn draw_coverage(screen: &mut Screen, area: &mut Rect, report: &Report, max_rows: u16) {
    let mut sentences =
        Vec::from_iter(report.unexplained.as_ref().map(|unexplained| unexplained.text.clone()));
    sentences.extend(report.unchecked_sentences());
    sentences.extend(report.checked_sentence());
    let columns = area.width.saturating_sub(MARGIN_COLUMNS).min(MAX_TEXT_COLUMNS);
    let lines: Vec<_> = sentences.iter().flat_map(|sentence| wrap(sentence, columns)).collect();
    for (row, line) in area.cut_bottom(cells(lines.len()).min(max_rows)).rows().zip(&lines) {
        screen.text(row.padded(), DIM, line);
    }
}

/// A line of the view, with the index of the finding that it belongs to.
struct FindingLine {
    finding: usize,
    text: Line,
}

/// All the findings as lines, with their text wrapped to `columns`.
fn lay_out(capture: &Capture, columns: u16) -> Vec<FindingLine> {
    let mut lines = Vec::new();
    for (index, finding) in capture.report().findings.iter().enumerate() {
        let mut push = |text: Line| lines.push(FindingLine { finding: index, text });
        let mut first_line = title(finding, capture);
        first_line.extend(words::when(finding, capture.report()).map(|when| span(DIM, format!("  {when}"))));
        if let Some(place) = finding.blame.place() {
            first_line.push(span(DIM, format!("  {place}")));
        }
        if !finding.frames.is_empty() {
            first_line.push(span(DIM, format!("  {}", frame_list(&finding.frames))));
        }
        push(first_line);
        let style = if capture.over_for(finding).is_some() { DIM } else { PLAIN };
        for text in wrap(&finding.text, columns) {
            push(vec![span(style, format!("  {text}"))]);
        }
        for text in wrap(&format!("Next: {}", finding.advice), columns) {
            push(vec![span(DIM, format!("  {text}"))]);
        }
        push(Line::new());
    }
    lines
}

/// The tab of findings.
#[derive(Default)]
pub(crate) struct FindingsView {
    /// The selected finding.
    cursor: Cursor,
    /// The lines that are on the screen.
    scroll: Cursor,
}

impl FindingsView {
    /// Scrolls the `wanted` lines onto a screen of `height` rows, and returns the lines to show. If not all of them
    /// fit, the first ones do.
    fn scroll_to(&mut self, wanted: Range<usize>, line_count: usize, height: u16) -> Range<usize> {
        // A cursor that moves one line at a time scrolls as little as it can, where a jump would centre it.
        for line in wanted.clone().chain(wanted.rev()) {
            self.scroll.at = line;
            self.scroll.visible_rows(line_count, height);
        }
        self.scroll.visible_rows(line_count, height)
    }
}

impl View for FindingsView {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        let findings = &capture.report().findings;
        let Some(verdict) = verdict(capture) else {
            return screen.centred_message(area, DIM, &capture.empty_message("findings"));
        };
        screen.line(area.cut_top(1).padded(), &verdict);
        let coverage_rows = if findings.is_empty() { area.height } else { area.height / 4 };
        draw_coverage(screen, &mut area, capture.report(), coverage_rows);
        if area.height > ROWS_FOR_A_MARGIN {
            area.cut_top(1);
        }
        self.cursor.visible_rows(findings.len(), area.height / LINES_PER_FINDING);

        let lines = lay_out(capture, area.width.saturating_sub(MARGIN_COLUMNS).min(MAX_TEXT_COLUMNS));
        let selected_start = lines.partition_point(|line| line.finding < self.cursor.at);
        let selected_end = lines.partition_point(|line| line.finding <= self.cursor.at);
        let shown = self.scroll_to(selected_start..selected_end, lines.len(), area.height);
        self.scroll.draw_scrollbar(screen, area.cut_right(1), lines.len());
        for (row, index) in area.rows().zip(shown) {
            screen.line(row.padded(), &lines[index].text);
            screen.on_click(row, Action::Pick(PANE, lines[index].finding));
            if index == selected_start {
                screen.select(row, true);
            }
        }
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        let findings = &capture.report().findings;
        match action {
            Action::Move(motion) => self.cursor.move_by(motion, findings.len()),
            Action::Pick(_, index) if index != self.cursor.at => self.cursor.at = index,
            Action::Enter | Action::Pick(..) => return evidence(findings.get(self.cursor.at)?),
            _ => {}
        }
        None
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Enter, "evidence"),
            (Action::Flow, "its flow"),
            (Action::FilterByField, "only this"),
            (Action::NextFinding(Way::Forward), "each among the packets"),
        ]
    }

    fn subject(&self, capture: &Capture) -> Subject {
        subject(self.cursor.at, capture)
    }

    fn filter_for_selected(&self, capture: &Capture) -> Option<String> {
        filter_for(capture.report().findings.get(self.cursor.at)?)
    }

    fn time_at_cursor(&self, capture: &Capture) -> Option<Period> {
        period(capture.report().findings.get(self.cursor.at)?)
    }

    fn follows_scope(&self) -> bool {
        true
    }
}
