//! The frames of a firewall's log have the times at which the log was read, well after their packets came.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "late_timestamps",
    title: "Frames were timed late",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "frame",
};

/// The rule that reports `late_timestamps`. It must be the last in the list, because it judges the others' cases.
#[derive(Clone, Default)]
pub(super) struct LateTimestamps {
    longest_lag: Option<TimeDelta>,
}

impl Rule for LateTimestamps {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        let lag = &totals.log_lag;
        if lag.frames.count == 0 {
            return;
        }
        self.longest_lag = Some(lag.longest);
        cases.add(Case::new(&KIND, &lag.frames.frames), |figures| Wording {
            text: format!(
                "The kernel held its log back, so at least {} got the time at which the log was read, up to {} after \
                 the packet came. Any RTT or delay here may be wrong by that much.",
                figures.counted("frames", lag.frames.count, "frame"),
                figures.duration("lag", lag.longest),
            ),
            advice: "Add `queue-threshold 1` to the nftables rule, or `--nflog-threshold 1` to the iptables rule.",
        });
    }

    fn on_end(&mut self, cases: &mut Cases) {
        if let Some(lag) = self.longest_lag {
            // Only received packets show their lag, so a packet that was sent may have waited somewhat longer.
            cases.doubt_delays_up_to(lag + lag, " The capture's late times could account for that.");
        }
    }
}
