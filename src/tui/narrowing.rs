//! The scope that every view shares, and the report on it, which is folded in the background.

use std::sync::Arc;

use parking_lot::Mutex;

use super::reader::{Handle, Status, report_builder};
use super::rows::{FrameSet, Rows};
use super::screen::Screen;
use super::task::{BackgroundValue, Progress, error_message};
use crate::history::Replay;
use crate::report::{Report, ReportSink, now};
use crate::scope::{Scope, Selection};
use crate::store::Store;

/// Counts the scopes that the user has chosen. A value that was made for an earlier one is of no use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ScopeId(u64);

/// All that a background task needs in order to fold the capture's records within the scope. It copies none of them.
pub(crate) struct Folding {
    pub status: Status,
    store: Store,
    scope: Arc<Scope>,
    selection: Arc<Mutex<Selection>>,
}

impl Folding {
    pub(crate) fn replay(&self) -> Replay<'_> {
        Replay {
            history: &self.status.history,
            store: &self.store,
            source: &self.status.info,
            scope: Scope::clone(&self.scope),
            selection: self.selection.lock().clone(),
        }
    }

    fn report(&self, progress: &Progress) -> anyhow::Result<Report> {
        let Status { info, is_done, history, .. } = &self.status;
        let sink = ReportSink::building(report_builder(info, *is_done));
        let mut report = self.replay().run(sink, |done, all| progress.report(done, all))?.into_report();
        if let Some(now) = history.now().filter(|_| info.is_live) {
            now::put_past_findings_last(&mut report, now);
        }
        Ok(report)
    }
}

/// The scope, with what has been worked out for it.
#[derive(Default)]
pub(crate) struct Narrowing {
    pub scope: Arc<Scope>,
    pub id: ScopeId,
    /// The frames that pass its filter within its time.
    pub rows: Rows,
    report: BackgroundValue<(), Result<Arc<Report>, String>>,
    /// Rises with each new report.
    report_count: u64,
    /// Stands in for the report until there is one.
    empty_report: Arc<Report>,
}

impl Narrowing {
    /// Takes on another scope.
    pub(crate) fn set(&mut self, scope: Scope, capture: &Handle) {
        let scope = Arc::new(scope);
        let rows = Rows::new(FrameSet::within(scope.clone()), capture);
        *self = Narrowing { scope, id: ScopeId(self.id.0 + 1), rows, ..Narrowing::default() };
    }

    pub(crate) fn folding(&self, status: &Status, store: &Store) -> Folding {
        Folding {
            status: status.clone(),
            store: store.clone(),
            scope: self.scope.clone(),
            selection: self.rows.selection.clone(),
        }
    }

    /// Rises whenever a folding might give another result. `None` until the filter has been through the frames.
    pub(crate) fn input_version(&self, status: &Status) -> Option<u64> {
        let is_ready = self.scope.filter.is_none() || self.rows.has_caught_up();
        // The filter's last matches, and the end of the reading, may come after the last report.
        is_ready.then(|| status.version + u64::from(self.rows.is_final()) + u64::from(status.is_done))
    }

    /// Keeps the report up to date. Call it before each draw.
    pub(crate) fn refresh(&mut self, screen: &mut Screen, status: &Status, store: &Store) {
        if self.scope.is_everything() {
            return;
        }
        screen.is_waiting |= !self.rows.is_final();
        let Some(version) = self.input_version(status) else { return };
        let folding = self.folding(status, store);
        let fold = move |progress: &Progress| folding.report(progress).map(Arc::new).map_err(error_message);
        self.report_count += u64::from(self.report.update(screen, "Narrowing", ((), version), fold));
    }

    /// The report on the scope, which is empty while it is being made, and how many there have been. `None` if the scope
    /// is everything.
    pub(crate) fn report(&self) -> Option<(&Arc<Report>, u64)> {
        let report = self.report.get().and_then(|result| result.as_ref().ok()).unwrap_or(&self.empty_report);
        (!self.scope.is_everything()).then_some((report, self.report_count))
    }

    /// Whether the first report on the scope is still being made.
    pub(crate) fn is_pending(&self) -> bool {
        !self.scope.is_everything() && self.report.get().is_none()
    }

    /// Why there is no report on the scope, if making it failed.
    pub(crate) fn failure(&self) -> Option<String> {
        self.rows.failure().or_else(|| self.report.get()?.as_ref().err().cloned())
    }
}
