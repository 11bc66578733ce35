//! One interval as a line for people, and as a line of JSON.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::json::{date, secs, write_value};
use crate::base::text::{count, counted, duration, percent, printable, rate};
use crate::base::units::{TimeDelta, Timestamp};
use crate::findings::{Finding, Severity};
use crate::flow::TimeSpan;
use crate::metrics::TimeSummary;
use crate::report::{Hang, Pulse, Report, Verdict};
use crate::view::or_unknown;

/// The line above the first interval's.
pub(crate) const HEADING: &str =
    "Until UTC          Rate      RTT   Loss  Flows  Requests  Failed      95%  Trouble";

/// The findings that a line names.
const NAMED_FINDINGS: usize = 2;

/// What happened in one interval.
pub(crate) struct IntervalSummary {
    pub(super) span: TimeSpan,
    pub(super) pulse: Pulse,
    pub(super) new_flows: u64,
    /// The requests that were hanging at its end.
    pub(super) hangs: Vec<Hang>,
    /// The report on it, for its verdict and its findings.
    pub(super) report: Report,
}

#[derive(Serialize)]
struct IntervalJson<'a> {
    #[serde(serialize_with = "date")]
    start: Timestamp,
    #[serde(serialize_with = "secs")]
    duration_s: TimeDelta,
    verdict: Verdict,
    packets: u64,
    bytes: u64,
    kernel_drops: Option<u64>,
    throughput_bps: Option<u64>,
    rtt_ms: TimeSummary,
    sent_segments: u64,
    lost_segments: Option<u64>,
    new_flows: u64,
    requests: u64,
    failed: u64,
    latency_ms: TimeSummary,
    hanging: &'a [Hang],
    findings: &'a [Finding],
}

impl IntervalSummary {
    /// Writes it as one line of JSON.
    pub(crate) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let IntervalSummary { span, pulse, new_flows, hangs, report } = self;
        let json = IntervalJson {
            start: span.first,
            duration_s: span.length(),
            verdict: report.verdict(),
            packets: pulse.packets,
            bytes: pulse.bytes,
            kernel_drops: report.capture.kernel_drops,
            throughput_bps: span.length().bits_per_sec(pulse.bytes).map(|rate| rate.round() as u64),
            rtt_ms: pulse.rtt,
            sent_segments: pulse.segments.net_sent(),
            lost_segments: pulse.lost(),
            new_flows: *new_flows,
            requests: pulse.requests,
            failed: pulse.failed,
            latency_ms: pulse.latency,
            hanging: hangs,
            findings: &report.findings,
        };
        write_value(out, &json)?;
        writeln!(out)
    }

    /// Writes it as one line under [`HEADING`].
    pub(crate) fn write_line(&self, out: &mut impl Write) -> io::Result<()> {
        let IntervalSummary { span, pulse, new_flows, .. } = self;
        let line = format!(
            "{:10} {:>12} {:>8} {:>6} {:>6} {:>9} {:>7} {:>8}  {}",
            self.end_time(),
            or_unknown(span.length().bits_per_sec(pulse.bytes), rate),
            or_unknown(pulse.rtt.p50, duration),
            or_unknown(pulse.loss_share(), percent),
            count(*new_flows),
            count(pulse.requests),
            count(pulse.failed),
            or_unknown(pulse.latency.p95, duration),
            self.troubles().join("; "),
        );
        writeln!(out, "{}", printable(line.trim_end()))
    }

    /// The time of day at which it ended. One that is shorter than a second needs tenths to be told from the last.
    fn end_time(&self) -> String {
        let decimals = usize::from(self.span.length() < TimeDelta::secs(1));
        self.span.last.time_of_day_with(decimals)
    }

    /// The worst hang and the worst findings, in a few words each.
    fn troubles(&self) -> Vec<String> {
        let mut troubles = Vec::new();
        if let Some(Hang { server, count, waited, .. }) = self.hangs.first() {
            troubles.push(format!(
                "{} hanging at {server} for {}",
                counted(*count, "request"),
                duration(*waited)
            ));
        }
        // The traffic's troubles come before the capture's.
        let mut findings: Vec<_> =
            self.report.findings.iter().filter(|finding| finding.severity > Severity::Note).collect();
        findings.sort_by_key(|finding| finding.kind.is_about_capture());
        let mut headlines = Vec::new();
        for headline in findings.into_iter().map(Finding::headline) {
            if !headlines.contains(&headline) {
                headlines.push(headline);
            }
        }
        let unnamed = headlines.len().saturating_sub(NAMED_FINDINGS);
        troubles.extend(headlines.into_iter().take(NAMED_FINDINGS));
        if unnamed > 0 {
            troubles.push(format!("{unnamed} more"));
        }
        troubles
    }
}
