//! When to give a sink a snapshot of a capture that is still being read.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{EndedInterval, RecordSink};
use crate::analysis::{Analysis, FlowCopy, OpenFlowRecords, SharedStateCopy};
use crate::base::units::TimeDelta;
use crate::capture::SourceInfo;

/// Figures that change more often than this are hard to read.
const SHORTEST_REST: Duration = Duration::from_millis(300);
/// While an interface is silent, charts move on and requests hang. A snapshot shows that after this long.
const NEWSWORTHY_SILENCE: TimeDelta = TimeDelta::millis(500);
/// Resting this many times as long as the work took leaves it a ninth of a core.
const REST_PER_WORK: u32 = 8;

/// How long to wait before repeating work that took `cost`, to keep up with a growing capture cheaply.
pub(crate) fn rest_after(cost: Duration) -> Duration {
    (cost * REST_PER_WORK).max(SHORTEST_REST)
}

/// When the next snapshot may be taken. `None` while the records thread has yet to finish the last one.
type NextDue = Arc<Mutex<Option<Instant>>>;

/// Decides, on the analysis thread, when a snapshot is due.
pub(super) struct SnapshotSchedule {
    next_due: NextDue,
    /// The kernel's count of dropped packets at the last snapshot.
    dropped: Option<u64>,
}

impl SnapshotSchedule {
    pub(crate) fn new() -> SnapshotSchedule {
        let next_due = Some(Instant::now() + SHORTEST_REST);
        SnapshotSchedule { next_due: Arc::new(Mutex::new(next_due)), dropped: None }
    }

    /// The occasion for a snapshot, if the rest after the last one is over and there is something new to show. No other
    /// is due until that one has been served.
    pub(crate) fn take_due(&mut self, analysis: &Analysis, source: &SourceInfo) -> Option<Occasion> {
        let has_time_passed = analysis.time_since_changes_taken() >= NEWSWORTHY_SILENCE;
        let has_news = analysis.has_new_frames() || has_time_passed || source.dropped != self.dropped;
        self.next_due.lock().take_if(|due| has_news && *due <= Instant::now())?;
        self.dropped = source.dropped;
        Some(Occasion::Refresh { source: without_secrets(source), next_due: self.next_due.clone() })
    }
}

/// A copy of `source` without its TLS secrets, which can be megabytes and appear in no report.
fn without_secrets(source: &SourceInfo) -> SourceInfo {
    SourceInfo {
        names: source.names.clone(),
        format: source.format.clone(),
        interfaces: source.interfaces.clone(),
        comments: source.comments.clone(),
        warnings: source.warnings.clone(),
        tls_secrets: Vec::new(),
        ..*source
    }
}

/// Why a snapshot is made.
pub(super) enum Occasion {
    /// To keep a screen up to date.
    Refresh {
        source: SourceInfo,
        next_due: NextDue,
    },
    EndOfInterval(EndedInterval),
}

/// What the records thread needs to make one snapshot.
pub(super) struct SnapshotRequest {
    pub shared: SharedStateCopy,
    /// The analysis thread sends these after the request, a batch at a time.
    pub changed_flows: Receiver<Vec<FlowCopy>>,
    pub occasion: Occasion,
}

impl SnapshotRequest {
    /// Gives `sink` the snapshot, and schedules the next.
    pub(crate) fn serve(
        self,
        open_flows: &mut OpenFlowRecords,
        sink: &mut impl RecordSink,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let snapshot = open_flows.snapshot(self.shared, self.changed_flows.into_iter().flatten());
        match self.occasion {
            Occasion::Refresh { source, next_due } => {
                sink.on_snapshot(&snapshot, &source);
                *next_due.lock() = Some(Instant::now() + rest_after(started.elapsed()));
                Ok(())
            }
            Occasion::EndOfInterval(interval) => sink.on_interval(interval, &snapshot),
        }
    }
}
