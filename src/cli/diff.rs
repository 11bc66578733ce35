//! `wirelab diff`: two runs of the same work, side by side.

use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::Args;

use super::UsageError;
use super::input::{KeyArgs, print_warnings};
use super::scope::{self, ScopeArgs};
use super::terminal::{self, Progress};
use crate::diff::{self, Run, RunSamples};
use crate::pipeline::Pipeline;
use crate::render::text;
use crate::report::{Builder, Keep, ReportSink};
use crate::scope::Scope;

/// Set two runs of the same work side by side, and say what really changed
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab diff before.pcap after.pcap
  wirelab diff before.pcap after.pcap -Y 'tcp.port == 5432' --since 10s
  wirelab diff before.pcap after.pcap --json")]
pub(crate) struct DiffArgs {
    /// A capture of the work before the change
    before: PathBuf,
    /// A capture of the same work after it
    after: PathBuf,
    /// Print everything as JSON
    #[arg(long)]
    json: bool,
    /// Show this many services
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    #[command(flatten)]
    keys: KeyArgs,
    #[command(flatten)]
    scope: ScopeArgs,
}

/// Reads one of the two captures.
fn read(path: &Path, keys: &KeyArgs, scope: &Scope) -> anyhow::Result<Run> {
    let (mut source, selection) = scope::open_within(scope, || keys.open_set(path))?;
    // The services are compared by their samples, so the report gives only its findings and totals.
    let mut report = ReportSink::building(Builder::new(Keep::Top(0)).without_services());
    let mut samples = RunSamples::default();
    let mut progress = Progress::start();
    Pipeline::new(&mut source)
        .within(scope, selection)
        .records_to(&mut report)
        .records_to(&mut samples)
        .with_progress(move |info| progress.update(info))
        .run()?;
    print_warnings(source.info());

    let report = report.into_report();
    scope::warn_of_gaps(&report);
    Ok(Run { report, samples })
}

pub(crate) fn run(args: DiffArgs) -> anyhow::Result<()> {
    if args.before == *"-" && args.after == *"-" {
        bail!(UsageError("standard input can be only one of the two captures".to_owned()));
    }
    let scope = args.scope.scope()?;
    let diff = diff::diff(&read(&args.before, &args.keys, &scope)?, &read(&args.after, &args.keys, &scope)?);

    if args.json {
        return Ok(terminal::print_json(&diff)?);
    }
    let mut page = terminal::page();
    text::document(&mut page, &diff.document(args.top as usize));
    Ok(terminal::print(page)?)
}
