//! How far a run's figures can be trusted.

use serde::{Deserialize, Serialize};

use crate::base::text::{counted, duration};
use crate::base::units::TimeDelta;

const REMEDY: &str = "close other programs, or lower the rate";

/// How faithfully the machine carried out the link's schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Health {
    /// The median of how long after its due time the relay delivered a frame.
    pub late_p50: TimeDelta,
    /// The 99th percentile of the relay's lateness.
    pub late_p99: TimeDelta,
    /// The relay's greatest lateness.
    pub late_max: TimeDelta,
    /// Frames that the relay itself lost. They are not in the link's totals.
    pub relay_dropped: u64,
    /// Frames that crossed the link but are missing from a capture.
    pub capture_dropped: u64,
    /// Frames past the log's limit. They are not in the link's totals.
    pub unlogged: u64,
}

impl Health {
    /// The most that `late_p99` may be without a warning. An idle machine stays under 0.3 ms.
    const TOLERATED_LATENESS: TimeDelta = TimeDelta::millis(1);

    /// Says that the relay ran late, if it often did.
    pub(super) fn lateness(&self) -> Option<String> {
        (self.late_p99 > Self::TOLERATED_LATENESS).then(|| {
            format!(
                "this computer was busy, and delivered 1 frame in 100 at least {} late, and one {} late: {REMEDY}",
                duration(self.late_p99),
                duration(self.late_max)
            )
        })
    }

    /// Says which frames are missing through no doing of the link.
    pub(super) fn faults(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.relay_dropped > 0 {
            let frames = counted(self.relay_dropped, "frame");
            warnings.push(format!(
                "this computer could not keep up, and lost {frames} that the link did not drop: {REMEDY}"
            ));
        }
        if self.capture_dropped > 0 {
            let frames = counted(self.capture_dropped, "frame");
            warnings.push(format!("the captures lack {frames}: send less, or lower the rate"));
        }
        if self.unlogged > 0 {
            let frames = counted(self.unlogged, "frame");
            warnings.push(format!("the link's log and totals lack the last {frames}: send less"));
        }
        warnings
    }
}
