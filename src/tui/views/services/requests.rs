//! The requests to one service or endpoint: those that failed, and then the slowest.

use std::sync::Arc;

use ratatui::layout::Rect;

use crate::analysis::Conclusion;
use crate::base::units::Period;
use crate::metrics::Record;
use crate::pipeline::each_record;
use crate::report::tables::TableKind;
use crate::report::{Builder, Keep, Report, Service, ServiceEndpoint};
use crate::tui::capture::Capture;
use crate::tui::keys::Action;
use crate::tui::narrowing::Folding;
use crate::tui::screen::{Line, Screen, span};
use crate::tui::task::{BackgroundValue, Progress, error_message};
use crate::tui::theme::{BAD, DIM, PLAIN};
use crate::tui::views::table::TableView;
use crate::tui::views::{Link, Subject, View};

/// Enough of the worst requests to find a pattern in.
const ROWS: usize = 2_000;

/// Whose requests are wanted.
struct Target {
    service: Service,
    endpoint: Option<ServiceEndpoint>,
}

impl Target {
    /// A report that has only its requests.
    fn report(&self, folding: &Folding, progress: &Progress) -> anyhow::Result<Report> {
        let mut builder = Builder::new(Keep::Top(ROWS));
        let add_if_wanted = each_record(|record| {
            if let Record::Transaction(transaction) = record
                && self.service.includes(transaction.as_ref(), self.endpoint.as_ref())
            {
                builder.add(record);
            }
            Ok(())
        });
        drop(folding.replay().run(add_if_wanted, |done, all| progress.report(done, all))?);
        Ok(builder.finish(Conclusion::default(), &folding.status.info))
    }
}

/// A table of the requests, which are picked from all of the scope's and not only from those that its report has kept.
pub(super) struct RequestsView {
    target: Arc<Target>,
    report: BackgroundValue<(), Result<Arc<Report>, String>>,
    /// Rises with each new report.
    version: u64,
    table: TableView,
}

impl RequestsView {
    pub(super) fn new(service: &Service, endpoint: Option<&ServiceEndpoint>) -> RequestsView {
        RequestsView {
            target: Arc::new(Target { service: service.clone(), endpoint: endpoint.cloned() }),
            report: BackgroundValue::default(),
            version: 0,
            table: TableView::worst_first(TableKind::Transactions(service.kind)),
        }
    }
}

impl View for RequestsView {
    fn draw(&mut self, screen: &mut Screen, area: Rect, capture: &Capture) {
        let Some(input_version) = capture.narrowing.input_version(&capture.status) else { return };
        let (target, folding) = (self.target.clone(), capture.folding());
        let find =
            move |progress: &Progress| target.report(&folding, progress).map(Arc::new).map_err(error_message);
        self.version += u64::from(self.report.update(screen, "Finding requests", ((), input_version), find));
        match self.report.get() {
            Some(Ok(report)) => self.table.draw_report(screen, area, capture, report, self.version),
            Some(Err(failure)) => screen.centred_message(area, BAD, failure),
            None => screen.centred_message(area, DIM, "Looking…"),
        }
    }

    fn on_action(&mut self, action: Action, capture: &Capture) -> Option<Link> {
        self.table.on_action(action, capture)
    }

    fn is_ready_for(&self, action: Action, capture: &Capture) -> bool {
        matches!(self.report.get(), Some(Err(_))) || self.table.is_ready_for(action, capture)
    }

    fn keys(&self) -> Vec<(Action, &'static str)> {
        self.table.keys()
    }

    fn subject(&self, capture: &Capture) -> Subject {
        self.table.subject(capture)
    }

    fn time_at_cursor(&self, capture: &Capture) -> Option<Period> {
        self.table.time_at_cursor(capture)
    }

    fn follows_scope(&self) -> bool {
        true
    }

    fn place(&self) -> Line {
        let Target { service, endpoint } = self.target.as_ref();
        let name = endpoint
            .as_ref()
            .map_or_else(|| service.server.to_string(), |endpoint| service.label_of(endpoint));
        let mut line = vec![span(PLAIN, name), span(DIM, " › ")];
        line.extend(self.table.place());
        line
    }
}
