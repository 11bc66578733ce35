//! Any of the report's tables, sortable, with the selected row in detail under it.
//!
//! ```text
//!  Frame▴ Request         Status  Total   from 0 ms ····· +621 ms     the grid, and each row's timeline
//!       6 GET example.com    200 621 ms   ━━━━━━━━━━━━━━━
//! ─ GET example.com ──────────────────────────────────────────────    the details of the selected row
//!  Response   200, 19.5 kB in 20 segments
//! ```
//!
//! A table may have a million rows. They are sorted in the background, and only those on the screen become text.

pub(super) mod details;
pub(super) mod order;
mod timeline;

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use self::order::SortedRows;
use super::{Link, Subject, View};
use crate::base::text::count;
use crate::base::units::{Period, TimeDelta};
use crate::render::page;
use crate::report::Report;
use crate::report::tables::{TableKind, TableRow};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::narrowing::ScopeId;
use crate::tui::screen::{Cut, Line, Screen, cells, span};
use crate::tui::task::BackgroundValue;
use crate::tui::theme::{self, DIM, PLAIN, WARN};
use crate::tui::widgets::{Cursor, Grid, GridRows, Sort, scrolled};
use crate::view::{Cell, Column, Heading, Row, Tone, Value};

/// The pane of details. The grid's is [`Grid::ROWS`].
const DETAILS_PANE: usize = 1;
const PANE_COUNT: usize = 2;
/// A view with fewer rows than this shows only the pane that has the focus.
const ROWS_FOR_TWO_PANES: u16 = 12;
/// In a tall window the grid may grow until the details are left with this many rows.
const DETAIL_ROWS: u16 = 20;
/// Longer lines of details are hard to read.
const MAX_DETAIL_COLUMNS: u16 = 120;

/// The tab of one table.
pub(crate) struct TableView {
    table: TableKind,
    headings: Vec<Heading>,
    /// For each heading, the index that [`Row::cell`] takes.
    columns: Vec<usize>,
    /// `None` puts failed and slow requests first.
    sort: Option<Sort>,
    rows: BackgroundValue<(Option<Sort>, ScopeId), SortedRows>,
    cursor: Cursor,
    grid: Grid,
    /// The pane that the keys move in.
    focus: usize,
    /// The pane with the focus fills the view.
    is_maximized: bool,
    details_scroll: Cursor,
}

impl TableView {
    /// A view of `table`, sorted by its first column.
    pub(crate) fn new(table: TableKind) -> TableView {
        let (columns, headings) = Column::shown(&table.columns()).unzip();
        TableView {
            table,
            headings,
            columns,
            sort: Some(Sort::default()),
            rows: BackgroundValue::default(),
            cursor: Cursor::default(),
            grid: Grid::default(),
            focus: Grid::ROWS,
            is_maximized: false,
            details_scroll: Cursor::default(),
        }
    }

    /// A view of a table of transactions that starts with those that failed, and goes on with the slowest.
    pub(super) fn worst_first(table: TableKind) -> TableView {
        TableView { sort: None, ..TableView::new(table) }
    }

    fn selected(&self) -> Option<TableRow<'_>> {
        self.rows.get()?.row(self.cursor.at)
    }

    /// Sorts by `column`, or reverses the order if it is that column's already.
    fn sort_by(&mut self, column: usize) {
        self.sort = Some(Sort::after_choosing(column, self.sort, &self.headings));
        self.cursor = Cursor::default();
    }

    /// Keeps the sorted rows up to date. A cursor on the top row stays there, and any other stays with its record.
    fn update_rows(&mut self, screen: &mut Screen, report: &Arc<Report>, (scope, version): (ScopeId, u64)) {
        let held = if self.cursor.at > 0 { self.selected().and_then(TableRow::first_frame) } else { None };
        let report = report.clone();
        let table = self.table;
        let order = self.sort.map(|sort| (self.columns[sort.column], sort.is_descending));
        let sort_rows = move |_: &_| match order {
            Some((column, is_descending)) => SortedRows::new(report, table, column, is_descending),
            None => SortedRows::worst_first(report, table),
        };
        let has_changed = self.rows.update(screen, "Sorting", ((self.sort, scope), version), sort_rows);

        let Some(rows) = self.rows.get() else { return };
        if has_changed
            && let Some(first_frame) = held
            && let Some(position) = rows.position_of(first_frame, self.cursor.at)
        {
            self.cursor.slide_to(position);
        }
        self.cursor.at = self.cursor.at.min(rows.len().saturating_sub(1));
    }

    /// How many of the view's `height` rows the grid gets.
    fn grid_height(&self, row_count: usize, height: u16) -> u16 {
        if self.is_maximized || height < ROWS_FOR_TWO_PANES {
            return if self.focus == DETAILS_PANE { 0 } else { height };
        }
        // The headings take one row, and another stays empty.
        let wanted = cells(row_count + 2);
        wanted.min((height / 2).max(height.saturating_sub(DETAIL_ROWS)))
    }

    /// Draws the table of `report`, which is at this `version` within the present scope.
    pub(super) fn draw_report(
        &mut self,
        screen: &mut Screen,
        mut area: Rect,
        capture: &Capture,
        report: &Arc<Report>,
        version: u64,
    ) {
        self.update_rows(screen, report, (capture.narrowing.id, version));
        let Some(rows) = self.rows.get() else { return };
        let Some(selected) = rows.row(self.cursor.at) else {
            return screen.centred_message(area, DIM, &capture.empty_message(self.table.plural()));
        };
        let columns = area.width.saturating_sub(3).min(MAX_DETAIL_COLUMNS);
        let details = details::of_row(selected, rows.report(), columns);

        let grid_area = area.cut_top(self.grid_height(rows.len(), area.height));
        self.draw_grid(screen, grid_area);
        screen.on_click(area, Action::Pane(DETAILS_PANE));
        screen.heading(&mut area, &details.title, "", self.focus == DETAILS_PANE);
        scrolled(screen, area, &details.lines, &mut self.details_scroll);
    }

    /// Draws the grid, and each row's timeline in the room that its columns leave.
    fn draw_grid(&mut self, screen: &mut Screen, area: Rect) {
        let Some(rows) = self.rows.get() else { return };
        let line_of = |row: TableRow| -> Line {
            self.columns.iter().map(|&column| cell_span(&row.cell(column), area.width)).collect()
        };
        self.grid.sorted = self.sort;
        let state =
            GridRows { cursor: &mut self.cursor, len: rows.len(), has_focus: self.focus != DETAILS_PANE };
        let shown = self
            .grid
            .draw(screen, area, &self.headings, state, |shown| rows.range(shown).map(line_of).collect());

        let mut spare = area.padded();
        spare.cut_left(self.grid.right_edge().saturating_sub(spare.x) + 2);
        timeline::draw(screen, spare, rows.range(shown));
    }
}

/// The UI's style for a tone.
fn tone_style(tone: Tone) -> Style {
    theme::of_page(page::style_of(tone))
}

/// A cell as text for a view that is `width` columns wide.
pub(super) fn cell_span(cell: &Cell, width: u16) -> Span<'static> {
    let style = match cell.value {
        Value::Frame(_) | Value::Flow(_) => DIM,
        _ => tone_style(cell.tone),
    };
    span(style, cell.text_for_width(width.into()))
}

impl View for TableView {
    fn draw(&mut self, screen: &mut Screen, area: Rect, capture: &Capture) {
        self.draw_report(screen, area, capture, capture.report(), capture.report_version());
    }

    fn on_action(&mut self, action: Action, _: &Capture) -> Option<Link> {
        let column_count = self.headings.len();
        let sorted_column = self.sort.unwrap_or_default().column;
        let row_before = self.cursor.at;
        match action {
            Action::Move(motion) if self.focus == DETAILS_PANE => self.details_scroll.scroll(motion),
            Action::Move(motion) => self.cursor.move_by(motion, self.rows.get()?.len()),
            Action::NextPane(way) => self.focus = way.step(self.focus, PANE_COUNT),
            Action::Pane(pane) => self.focus = pane,
            Action::Maximize => self.is_maximized = !self.is_maximized,
            Action::Sort | Action::Right => self.sort_by(Way::Forward.step(sorted_column, column_count)),
            Action::Left => self.sort_by(Way::Backward.step(sorted_column, column_count)),
            Action::Reverse => self.sort_by(sorted_column),
            Action::Pick(Grid::HEADINGS, column) => self.sort_by(column.min(column_count - 1)),
            Action::Pick(_, row) if row != self.cursor.at => {
                self.cursor.at = row;
                self.focus = Grid::ROWS;
            }
            Action::Enter | Action::Pick(..) => return details::packets_link(self.selected()?),
            _ => {}
        }
        if self.cursor.at != row_before {
            self.details_scroll = Cursor::default();
        }
        None
    }

    fn is_ready_for(&self, action: Action, capture: &Capture) -> bool {
        !action.acts_on_selection() || self.rows.is_for(&(self.sort, capture.narrowing.id))
    }

    fn filter_for_selected(&self, _: &Capture) -> Option<String> {
        details::filter_for(self.selected()?)
    }

    fn time_at_cursor(&self, capture: &Capture) -> Option<Period> {
        match self.selected()? {
            TableRow::Flow(flow) => Some(flow.period()),
            TableRow::Transaction(transaction) => Some(transaction.period()),
            row => Some(Period::lasting(capture.time_of(row.first_frame()?)?, TimeDelta::ZERO)),
        }
    }

    fn follows_scope(&self) -> bool {
        true
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        let mut keys = vec![(Action::Enter, "packets")];
        match self.table {
            TableKind::Flows => keys.extend([(Action::Flow, "ladder, charts"), (Action::Stream, "stream")]),
            TableKind::Transactions(kind) => {
                if kind.presentation.has_segment_map {
                    keys.push((Action::Segments, "segments"));
                }
                keys.push((Action::Flow, "flow"));
                if kind.presentation.has_stream {
                    keys.push((Action::Stream, "stream"));
                }
            }
            _ => {}
        }
        keys.extend([
            (Action::Sort, "sort"),
            (Action::FilterByField, "only this"),
            (Action::Reverse, "flip"),
            (Action::NextPane(Way::Forward), "pane"),
            (Action::Maximize, "enlarge"),
        ]);
        keys
    }

    fn subject(&self, _: &Capture) -> Subject {
        match self.selected() {
            None => Subject::default(),
            Some(TableRow::Flow(flow)) => Subject { flow: Some(flow.id), frame: None },
            Some(row) => Subject { flow: row.flow(), frame: row.first_frame() },
        }
    }

    fn place(&self) -> Line {
        let Some(rows) = self.rows.get() else { return Line::new() };
        let kept = rows.len() as u64;
        if kept == 0 {
            return Line::new();
        }
        let mut line =
            vec![span(PLAIN, format!("row {} of {}", count(self.cursor.at as u64 + 1), count(kept)))];
        let total = self.table.total(rows.report());
        if kept < total {
            let newest = if rows.report().lists_newest { "newest and " } else { "" };
            line.push(span(WARN, format!(", the {newest}{} of {}", self.table.superlative(), count(total))));
        }
        line
    }
}
