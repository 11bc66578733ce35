//! The capturing host's clock was set during the capture, or the capture's records are out of order.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "clock_step",
    title: "The clock jumped",
    about: About::Capture,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "step",
};

const ADVICE: &str =
    "Keep the capturing host's clock from being stepped (chrony's makestep), or sort the file (reordercap).";

/// The rule that reports `clock_step`.
#[derive(Clone, Default)]
pub(super) struct ClockJump;

impl Rule for ClockJump {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        for step in totals.clock_steps.all() {
            let case = Case { magnitude: step.size.0.unsigned_abs(), ..Case::new(&KIND, &step.frames) };
            cases.add(case, |figures| {
                let [before, after] = step.frames;
                let jump = if step.size > TimeDelta::ZERO {
                    format!("forward by {}", figures.duration("forward", step.size))
                } else {
                    format!("back by {}", figures.duration("back", step.size.abs()))
                };
                let text = if step.is_measured {
                    format!(
                        "The capture's clock jumped {jump} between frames {before} and {after}, while TCP \
                         timestamps ran on evenly. Connections with timestamps are corrected for it, and \
                         lookups across it have no latency."
                    )
                } else {
                    format!(
                        "The capture's time goes {jump} between frames {before} and {after}: its clock was \
                         set, or its records are out of order. Latencies across that are unknown."
                    )
                };
                Wording { text, advice: ADVICE }
            });
        }
    }
}
