//! The flags that narrow a command to a part of its input.

use clap::Args;

use super::terminal::Progress;
use super::{UsageError, warn};
use crate::base::text::{counted, duration};
use crate::capture::Source;
use crate::pipeline;
use crate::report::Report;
use crate::scope::{Scope, ScopeFilter, Selection, TimePoint, TimeRange};

/// A scope as it was typed, to flatten into a command.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct ScopeArgs {
    /// Only the flows that have a frame which passes this display filter
    #[arg(short = 'Y', long, value_name = "FILTER", help_heading = "Scope")]
    display_filter: Option<String>,
    /// Only from this time on: an offset such as 90s, or a time in UTC such as 14:00:05 or 2026-01-31T14:00:05
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Scope")]
    since: Option<TimePoint>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, help_heading = "Scope")]
    until: Option<TimePoint>,
}

impl ScopeArgs {
    pub(crate) fn scope(&self) -> Result<Scope, UsageError> {
        let text = self.display_filter.as_deref().unwrap_or_default();
        let filter = ScopeFilter::parse(text)
            .map_err(|mistake| UsageError(mistake.underlined_in(text).to_string()))?;
        let range = TimeRange { since: self.since, until: self.until };
        if range.is_backward() {
            return Err(UsageError(
                "--until is earlier than --since. Both count from the capture's first frame".to_owned(),
            ));
        }
        Ok(Scope { filter, range })
    }
}

/// Opens a source with `open`. A file is first read once to find what the filter of `scope` picks from it, since a flow's
/// last frame may be the one that matches.
pub(crate) fn open_within(
    scope: &Scope,
    open: impl Fn() -> anyhow::Result<Source>,
) -> anyhow::Result<(Source, Option<Selection>)> {
    let mut source = open()?;
    let Some(ScopeFilter { filter, .. }) = &scope.filter else { return Ok((source, None)) };
    if source.info().is_live {
        if filter.needs_later_frames() {
            let advice = "this filter reads a field that only later frames can give; save the capture to a file, and filter that";
            return Err(UsageError(advice.to_owned()).into());
        }
        return Ok((source, None));
    }

    let mut progress = Progress::start();
    let selection = pipeline::select(&mut source, filter.clone(), |info| progress.update(info))?;
    Ok((open()?, Some(selection)))
}

/// Warns if the scope of `report` holds nothing, or less than it should.
pub(crate) fn warn_of_gaps(report: &Report) {
    let Some(scope) = &report.scope else { return };
    if scope.cut_flows > 0 {
        let flows = counted(scope.cut_flows, "flow");
        warn(&format!(
            "the earliest traffic of {flows} is left out, as the match came too long after it; a file has no such limit"
        ));
    }
    if let (0, Some(start), Some(length)) = (report.capture.packets, report.capture.start, scope.of_duration)
    {
        warn(&format!(
            "no packet is within this scope; the capture lasts {} from {}",
            duration(length),
            start.to_the_second()
        ));
    }
}
