//! Each server with its endpoints, and the charts of the one that is selected.
//!
//! ```text
//!  Proto Server          Requests Failed  Median     95%     Max
//!  HTTP  10.0.0.2:80        1,200     30 4.10 ms 9.80 ms  1.20 s
//!        · GET /cart/*        400     30 5.00 ms 12.0 ms  1.20 s
//! ─ GET /cart/* ─────────────────────────── ▲ 58.0 s to 60.0 s ─
//!  requests, failures, median and 95% over time
//! ```

mod charts;
mod requests;

use std::net::SocketAddr;
use std::sync::Arc;

use ratatui::layout::Rect;

use self::charts::Charts;
use self::requests::RequestsView;
use super::table::{cell_span, order};
use super::{Link, Subject, View};
use crate::base::text::{count, duration};
use crate::base::units::Period;
use crate::report::tables::TableKind;
use crate::report::{Report, RequestSeries, Service, ServiceEndpoint};
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Way};
use crate::tui::narrowing::ScopeId;
use crate::tui::screen::{Cut, Line, Screen, cells, span};
use crate::tui::task::BackgroundValue;
use crate::tui::theme::{DIM, PLAIN};
use crate::tui::widgets::{Cursor, Grid, GridRows, Sort};
use crate::view::{Column, Heading, SortKey};

/// The pane of the charts. The grid's is [`Grid::ROWS`].
const CHARTS: usize = 1;
/// The charts are left out if they would leave the grid fewer rows than this.
const LEAST_GRID_ROWS: u16 = 4;
/// The rows that the charts take with their heading, at two for each strip and at five.
const CHART_ROWS: u16 = 10;
const TALL_CHART_ROWS: u16 = 22;

/// A service, or one of its endpoints.
#[derive(Clone, Copy)]
struct Row<'a> {
    service: &'a Service,
    endpoint: Option<&'a ServiceEndpoint>,
}

/// By this the same row is found again in a later report.
#[derive(PartialEq)]
struct RowId(SocketAddr, &'static str, Option<Option<String>>);

impl<'a> Row<'a> {
    fn id(self) -> RowId {
        RowId(self.service.server, self.service.protocol, self.endpoint.map(|endpoint| endpoint.name.clone()))
    }

    fn series(self) -> Option<&'a RequestSeries> {
        self.endpoint.map_or(&self.service.series, |endpoint| &endpoint.series).as_ref()
    }

    fn title(self) -> String {
        match self.endpoint {
            Some(endpoint) => self.service.label_of(endpoint),
            None => format!("{} {}", self.service.protocol, self.service.label()),
        }
    }
}

/// The services of one report in order, each followed by its endpoints in the same order.
struct SortedRows {
    report: Arc<Report>,
    /// The index of each row's service, and of its endpoint.
    indices: Vec<(usize, Option<usize>)>,
}

impl SortedRows {
    /// With no `sort`, the services with failures come first, and then the busiest.
    fn new(report: Arc<Report>, sort: Option<Sort>) -> SortedRows {
        let in_order = |rows: Vec<Row>| {
            let key_of = |row: &Row| match sort {
                Some(sort) => row.service.cells(row.endpoint)[sort.column].sort_key(),
                None => SortKey::Number(i64::from(row.service.failed == 0)),
            };
            let keys: Vec<_> = rows.iter().map(key_of).collect();
            let mut indices: Vec<_> = (0..rows.len()).collect();
            indices.sort_by(|&a, &b| {
                order::compare(&keys[a], &keys[b], sort.is_some_and(|sort| sort.is_descending))
            });
            indices
        };

        let mut indices = Vec::new();
        for index in in_order(report.services.iter().map(|service| Row { service, endpoint: None }).collect())
        {
            let service = &report.services[index];
            let endpoints =
                service.endpoints.iter().map(|endpoint| Row { service, endpoint: Some(endpoint) });
            indices.push((index, None));
            indices.extend(in_order(endpoints.collect()).into_iter().map(|endpoint| (index, Some(endpoint))));
        }
        SortedRows { report, indices }
    }

    fn row(&self, position: usize) -> Option<Row<'_>> {
        let &(service, endpoint) = self.indices.get(position)?;
        let service = &self.report.services[service];
        Some(Row { service, endpoint: endpoint.map(|index| &service.endpoints[index]) })
    }
}

/// The tab of services.
pub(crate) struct ServicesView {
    headings: Vec<Heading>,
    sort: Option<Sort>,
    rows: BackgroundValue<(Option<Sort>, ScopeId), SortedRows>,
    cursor: Cursor,
    grid: Grid,
    charts: Charts,
}

impl Default for ServicesView {
    fn default() -> ServicesView {
        ServicesView {
            headings: Column::shown(&TableKind::Services.columns()).map(|(_, heading)| heading).collect(),
            sort: None,
            rows: BackgroundValue::default(),
            cursor: Cursor::default(),
            grid: Grid::default(),
            charts: Charts::default(),
        }
    }
}

impl ServicesView {
    fn selected(&self) -> Option<Row<'_>> {
        self.rows.get()?.row(self.cursor.at)
    }

    fn sort_by(&mut self, column: usize) {
        self.sort = Some(Sort::after_choosing(column, self.sort, &self.headings));
        self.cursor = Cursor::default();
    }

    /// Keeps the sorted rows up to date. A cursor on the top row stays there, and any other stays with its row.
    fn update_rows(&mut self, screen: &mut Screen, capture: &Capture) {
        let held = self.selected().filter(|_| self.cursor.at > 0).map(Row::id);
        let (report, sort) = (capture.report().clone(), self.sort);
        let inputs = ((sort, capture.narrowing.id), capture.report_version());
        let has_changed = self.rows.update(screen, "Sorting", inputs, move |_| SortedRows::new(report, sort));
        if let (true, Some(held), Some(rows)) = (has_changed, held, self.rows.get()) {
            let position = (0..rows.indices.len())
                .find(|&position| rows.row(position).is_some_and(|row| row.id() == held));
            self.cursor.slide_to(position.unwrap_or(0));
        }
    }
}

impl View for ServicesView {
    fn draw(&mut self, screen: &mut Screen, mut area: Rect, capture: &Capture) {
        self.update_rows(screen, capture);
        let Some(rows) = self.rows.get() else { return };
        let len = rows.indices.len();
        if len == 0 {
            return screen.centred_message(area, DIM, &capture.empty_message("services"));
        }

        // The charts take what the rows leave, within their limits.
        let spare = area.height.saturating_sub(cells(len + 1));
        let wanted =
            spare.clamp(CHART_ROWS, TALL_CHART_ROWS).min(area.height.saturating_sub(LEAST_GRID_ROWS));
        let mut chart_area = area.cut_bottom(if wanted > charts::LEAST_ROWS { wanted } else { 0 });

        let line_of = |row: Row| -> Line {
            row.service.cells(row.endpoint).iter().map(|cell| cell_span(cell, area.width)).collect()
        };
        self.grid.sorted = self.sort;
        let state = GridRows { cursor: &mut self.cursor, len, has_focus: true };
        self.grid.draw(screen, area, &self.headings, state, |shown| {
            shown.filter_map(|position| rows.row(position)).map(line_of).collect()
        });

        let Some(row) = rows.row(self.cursor.at) else { return };
        let mut rule = screen.heading(&mut chart_area, &row.title(), "", false);
        let Some(series) = row.series() else {
            return screen.centred_message(
                chart_area,
                DIM,
                "Only the first few thousand services are charted. = narrows to this one.",
            );
        };
        let Period { start, end } = self.charts.period_at_cursor(series);
        screen.write_right(
            &mut rule,
            &[span(PLAIN, format!(" ▲ {} to {} ", duration(start), duration(end))), span(DIM, "─")],
        );
        self.charts.draw(screen, chart_area, series);
    }

    fn on_action(&mut self, action: Action, _: &Capture) -> Option<Link> {
        let column_count = self.headings.len();
        let sorted_column = self.sort.unwrap_or_default().column;
        let series = self.rows.get().and_then(|rows| rows.row(self.cursor.at)?.series());
        match action {
            Action::Move(motion) => self.cursor.move_by(motion, self.rows.get()?.indices.len()),
            Action::Left => self.charts.move_by(-1, series?),
            Action::Right => self.charts.move_by(1, series?),
            Action::Pick(CHARTS, step) => self.charts.move_to(step, series?),
            Action::Sort => self.sort_by(Way::Forward.step(sorted_column, column_count)),
            Action::Reverse => self.sort_by(sorted_column),
            Action::Pick(Grid::HEADINGS, column) => self.sort_by(column.min(column_count - 1)),
            Action::Pick(_, row) if row != self.cursor.at => self.cursor.at = row,
            Action::Enter | Action::Pick(..) => {
                let Row { service, endpoint } = self.selected()?;
                return Some(Link::View(Box::new(RequestsView::new(service, endpoint))));
            }
            _ => {}
        }
        None
    }

    fn is_ready_for(&self, action: Action, capture: &Capture) -> bool {
        let needs_rows = action.acts_on_selection() || matches!(action, Action::Left | Action::Right);
        !needs_rows || self.rows.is_for(&(self.sort, capture.narrowing.id))
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Enter, "worst requests"),
            (Action::FilterByField, "only this"),
            (Action::Right, "time"),
            (Action::Since, "from"),
            (Action::Until, "to"),
            (Action::Sort, "sort"),
            (Action::Reverse, "flip"),
        ]
    }

    fn subject(&self, _: &Capture) -> Subject {
        Subject::default()
    }

    fn filter_for_selected(&self, _: &Capture) -> Option<String> {
        Some(Link::service_filter(self.selected()?.service.server))
    }

    fn time_at_cursor(&self, _: &Capture) -> Option<Period> {
        Some(self.charts.period_at_cursor(self.selected()?.series()?))
    }

    fn follows_scope(&self) -> bool {
        true
    }

    fn place(&self) -> Line {
        let Some(len @ 1..) = self.rows.get().map(|rows| rows.indices.len()) else { return Line::new() };
        vec![span(PLAIN, format!("row {} of {}", count(self.cursor.at as u64 + 1), count(len as u64)))]
    }
}
