//! The whole capture on one screen.
//!
//! ```text
//!  size, time and loss
//!  throughput over time, with retransmissions on its axis
//!  protocols │ top talkers │ round trips
//!  findings
//! ```

mod chart;
mod panels;

use std::cmp::Reverse;

use ratatui::layout::Rect;

use self::chart::ThroughputChart;
use super::{Link, Subject, View, findings};
use crate::base::text::bytes;
use crate::base::units::Period;
use crate::report::tables::TableKind;
use crate::report::{Report, Talker};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Motion, Way};
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Cut, Line, Screen, cells, span, width, wrap};
use crate::tui::theme::{DIM, PLAIN};
use crate::tui::widgets::{Cursor, draw_cut_off};

/// The panes that can have the focus, by their numbers in clicks.
const CHART: usize = 0;
const TALKERS: usize = 1;
const FINDINGS: usize = 2;
const PANE_COUNT: usize = 3;

/// With fewer rows below the totals than this, the row of panels is left out.
const ROWS_FOR_PANELS: u16 = 16;
/// The row of panels gets no more rows than this, however tall the window is.
const MAX_PANEL_ROWS: u16 = 12;
/// With fewer columns than this, the talkers are the only panel.
const COLUMNS_FOR_THREE_PANELS: u16 = 70;
/// The width of each of the two outer panels, in per cent.
const SIDE_PANEL_PERCENT: u32 = 28;
/// A narrower panel of talkers leaves out their names and what they received.
const COLUMNS_FOR_HOST_DETAILS: u16 = 56;
/// With more rows below the totals than this, each finding is offered a second row.
const ROWS_FOR_LONGER_FINDINGS: u16 = 30;
/// No finding takes more rows than this, even if there is room.
const MAX_ROWS_PER_FINDING: u16 = 3;

/// The tab of the overview.
#[derive(Default)]
pub(crate) struct Overview {
    chart: ThroughputChart,
    /// The pane that the keys move in.
    focus: usize,
    talker: Cursor,
    finding: Cursor,
}

/// The report's talkers, with the one that sent most first.
fn by_bytes_sent(report: &Report) -> Vec<&Talker> {
    let mut talkers: Vec<_> = report.talkers.iter().collect();
    talkers.sort_by_key(|talker| Reverse(talker.sent_bytes));
    talkers
}

fn talker_name(talker: &Talker, has_room_for_name: bool) -> Line {
    let mut line = vec![span(PLAIN, talker.ip.to_string())];
    if has_room_for_name && let Some(name) = &talker.name {
        line.push(span(DIM, format!(" {name}")));
    }
    line
}

/// How many of `rows` the pane of findings gets: what it wants, up to about a quarter.
fn findings_height(report: &Report, rows: u16) -> u16 {
    let rows_each = if rows > ROWS_FOR_LONGER_FINDINGS { 2 } else { 1 };
    let heading_and_verdict = 2;
    let wanted = cells(report.findings.len() * rows_each).saturating_add(heading_and_verdict);
    wanted.min(rows / 4 + 1)
}

impl Overview {
    fn draw_panels(&mut self, screen: &mut Screen, mut area: Rect, report: &Report) {
        if area.width >= COLUMNS_FOR_THREE_PANELS {
            let side_width = (u32::from(area.width) * SIDE_PANEL_PERCENT / 100) as u16;
            panels::draw_protocols(screen, area.cut_left(side_width), &report.capture);
            panels::draw_round_trips(screen, area.cut_right(side_width), &report.capture);
        }
        self.draw_talkers(screen, area, report);
    }

    fn draw_talkers(&mut self, screen: &mut Screen, mut area: Rect, report: &Report) {
        screen.on_click(area, Action::Pane(TALKERS));
        let is_wide = area.width >= COLUMNS_FOR_HOST_DETAILS;
        let note = if is_wide { "bytes sent, and received" } else { "bytes sent" };
        screen.heading(&mut area, TableKind::Talkers.title(), note, self.focus == TALKERS);
        let talkers = by_bytes_sent(report);
        let most_sent = talkers.first().map_or(0, |talker| talker.sent_bytes).max(1);
        let shown = self.talker.visible_rows(talkers.len(), area.height);
        let names: Vec<_> = shown.clone().map(|index| talker_name(talkers[index], is_wide)).collect();
        let widest_name = names.iter().map(|name| width(name)).max().unwrap_or(0);
        let name_width = widest_name.min(area.width * 2 / 3);

        for ((row, index), name) in area.rows().zip(shown).zip(&names) {
            let sent = talkers[index].sent_bytes;
            let mut share_area = row.padded();
            if is_wide {
                let received = bytes(talkers[index].received_bytes);
                screen.write_right(&mut share_area, &[span(DIM, format!("  {received:>7}"))]);
            }
            panels::draw_share(
                screen,
                share_area,
                name,
                name_width,
                sent as f64 / most_sent as f64,
                &bytes(sent),
            );
            screen.on_click(row, Action::Pick(TALKERS, index));
            if self.focus == TALKERS && index == self.talker.at {
                screen.select(Rect { width: name_width + 2, ..row }, true);
            }
        }
    }

    /// Draws each finding's title, and beside it as much of its text as fits.
    fn draw_findings(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        screen.on_click(area, Action::Pane(FINDINGS));
        screen.heading(&mut area, "Findings", "", self.focus == FINDINGS);
        if let Some(verdict) = findings::verdict(capture) {
            screen.line(area.cut_top(1).padded(), &verdict);
        }
        let all = &capture.report().findings;
        let rows_each = (area.height / cells(all.len()).max(1)).clamp(1, MAX_ROWS_PER_FINDING);
        let title_width =
            all.iter().map(|finding| width(&findings::title(finding, capture))).max().unwrap_or(0);
        let shown = self.finding.visible_rows(all.len(), area.height / rows_each);
        self.finding.draw_scrollbar(screen, area.cut_right(1), all.len());

        for index in shown {
            let mut text_area = area.padded();
            text_area.cut_left(title_width + 2);
            let lines = wrap(&all[index].text, text_area.width);
            let rows = area.cut_top(cells(lines.len()).clamp(1, rows_each));
            screen.line(rows.padded(), &findings::title(&all[index], capture));
            let style = if capture.over_for(&all[index]).is_some() { DIM } else { PLAIN };
            draw_cut_off(screen, text_area.cut_top(rows.height), style, lines);
            screen.on_click(rows, Action::Pick(FINDINGS, index));
            if self.focus == FINDINGS && index == self.finding.at {
                screen.select(rows, true);
            }
        }
    }

    /// Where Enter leads from the pane that has the focus.
    fn link(&self, capture: &Capture) -> Option<Link> {
        let report = capture.report();
        match self.focus {
            CHART => Some(Link::Packets(FrameSet::All, Some(self.chart.frame_at_cursor()?))),
            TALKERS => {
                let host = by_bytes_sent(report).get(self.talker.at)?.ip;
                Link::to_filtered_packets(&Link::host_filter(host))
            }
            _ => findings::evidence(report.findings.get(self.finding.at)?),
        }
    }

    /// A click on `item` of `pane` selects it. A click on what is selected already follows its link.
    fn on_pick(&mut self, pane: usize, item: usize, capture: &Capture) -> Option<Link> {
        let had_focus = self.focus == pane;
        self.focus = pane;
        if pane == CHART {
            if item == self.chart.cursor_column() {
                return self.link(capture);
            }
            self.chart.move_to_column(item as isize, capture);
        } else {
            let cursor = if pane == TALKERS { &mut self.talker } else { &mut self.finding };
            if had_focus && cursor.at == item {
                return self.link(capture);
            }
            cursor.at = item;
        }
        None
    }

    fn on_move(&mut self, motion: Motion, capture: &Capture) {
        /// How far Page Up and Page Down move the chart's cursor.
        const PAGE_COLUMNS: isize = 10;
        let report = capture.report();
        match (self.focus, motion) {
            (TALKERS, _) => self.talker.move_by(motion, report.talkers.len()),
            (FINDINGS, _) => self.finding.move_by(motion, report.findings.len()),
            (_, Motion::First) => self.chart.move_to_start(capture),
            (_, Motion::Last) => self.chart.move_to_end(capture),
            (_, Motion::PageUp) => self.chart.move_by(-PAGE_COLUMNS, capture),
            (_, Motion::PageDown) => self.chart.move_by(PAGE_COLUMNS, capture),
            // The chart has no up or down.
            _ => self.focus = FINDINGS,
        }
    }
}

impl View for Overview {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        let report = capture.report();
        if report.capture.packets == 0 {
            return screen.centred_message(area, DIM, &capture.empty_message("packets"));
        }
        panels::draw_totals(screen, area.cut_top(2).padded(), &report.capture);
        let rows = area.height;
        self.draw_findings(screen, area.cut_bottom(findings_height(report, rows)), capture);
        if rows >= ROWS_FOR_PANELS {
            let panel_rows = (rows * 2 / 7).min(MAX_PANEL_ROWS);
            self.draw_panels(screen, area.cut_bottom(panel_rows), report);
        }
        self.chart.draw(screen, area, capture, self.focus == CHART);
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        if self.focus == CHART && self.chart.zoom(action, capture) {
            return None;
        }
        match action {
            Action::Left | Action::Right => {
                self.focus = CHART;
                self.chart.move_by(if action == Action::Left { -1 } else { 1 }, capture);
            }
            Action::Pick(pane, item) => return self.on_pick(pane, item, capture),
            Action::Enter => return self.link(capture),
            Action::Pane(pane) => self.focus = pane,
            Action::NextPane(way) => self.focus = way.step(self.focus, PANE_COUNT),
            Action::Move(motion) => self.on_move(motion, capture),
            _ => {}
        }
        None
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        let mut keys = vec![
            (Action::Enter, "packets"),
            (Action::NextPane(Way::Forward), "pane"),
            (Action::Right, "cursor"),
        ];
        if self.focus == CHART {
            keys.extend([(Action::Since, "from"), (Action::Until, "to")]);
            keys.extend([(Action::ZoomIn, "zoom in"), (Action::ZoomOut, "out"), (Action::ZoomAll, "all")]);
        } else {
            keys.push((Action::FilterByField, "only this"));
        }
        keys
    }

    fn subject(&self, capture: &Capture) -> Subject {
        if self.focus == FINDINGS {
            return findings::subject(self.finding.at, capture);
        }
        Subject { frame: self.chart.frame_at_cursor(), flow: None }
    }

    fn filter_for_selected(&self, capture: &Capture) -> Option<String> {
        let report = capture.report();
        match self.focus {
            CHART => None,
            TALKERS => Some(Link::host_filter(by_bytes_sent(report).get(self.talker.at)?.ip)),
            _ => findings::filter_for(report.findings.get(self.finding.at)?),
        }
    }

    fn time_at_cursor(&self, capture: &Capture) -> Option<Period> {
        match self.focus {
            FINDINGS => findings::period(capture.report().findings.get(self.finding.at)?),
            _ => self.chart.period_at_cursor(),
        }
    }

    fn is_ready_for(&self, action: Action, capture: &Capture) -> bool {
        let moves_or_picks = matches!(action, Action::Left | Action::Right | Action::Since | Action::Until);
        !moves_or_picks || capture.report().capture.duration.is_none() || self.chart.is_ready(capture)
    }

    fn follows_scope(&self) -> bool {
        true
    }
}
