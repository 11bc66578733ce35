//! `wirelab diff`: two runs of the same work, side by side.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::bail;
use clap::Args;

use super::UsageError;
use super::input::{KeyArgs, print_warnings};
use super::scope::{self, ScopeArgs};
use super::terminal::{self, Progress};
use crate::capture::{Source, SourceInfo};
use crate::diff::{self, Run, RunSamples};
use crate::pipeline::Pipeline;
use crate::render::text;
use crate::report::{Builder, Keep, ReportSink};
use crate::scope::{Scope, Selection};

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

/// One of the two captures, open and ready to be read.
struct Reading<'a> {
    source: Source,
    scope: &'a Scope,
    selection: Option<Selection>,
}

impl<'a> Reading<'a> {
    fn open(path: &Path, keys: &KeyArgs, scope: &'a Scope) -> anyhow::Result<Reading<'a>> {
        let (source, selection) = scope::open_within(scope, || keys.open_set(path))?;
        Ok(Reading { source, scope, selection })
    }

    fn run(&mut self, progress: impl FnMut(&SourceInfo)) -> anyhow::Result<Run> {
        // The services are compared by their samples, so the report gives only its findings and totals.
        let mut report = ReportSink::building(Builder::new(Keep::Top(0)).without_services());
        let mut samples = RunSamples::default();
        Pipeline::new(&mut self.source)
            .within(self.scope, self.selection.take())
            .records_to(&mut report)
            .records_to(&mut samples)
            .with_progress(progress)
            .run()?;
        Ok(Run { report: report.into_report(), samples })
    }

    fn print_warnings(&self, run: &Run) {
        print_warnings(self.source.info());
        scope::warn_of_gaps(&run.report);
    }
}

/// Reads both captures at once.
fn read_both(args: &DiffArgs, scope: &Scope) -> anyhow::Result<[Run; 2]> {
    let mut before = Reading::open(&args.before, &args.keys, scope)?;
    let mut after = Reading::open(&args.after, &args.keys, scope)?;
    let stop_after = after.source.stopper();
    let (first, second) = thread::scope(|threads| {
        let other = threads.spawn(|| after.run(|_| {}));
        let mut progress = Progress::start();
        let first = before.run(|info| progress.update(info)).inspect_err(|_| stop_after.stop());
        (first, other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let runs = [first?, second?];
    before.print_warnings(&runs[0]);
    after.print_warnings(&runs[1]);
    Ok(runs)
}

pub(crate) fn run(args: DiffArgs) -> anyhow::Result<()> {
    if args.before == *"-" && args.after == *"-" {
        bail!(UsageError("standard input can be only one of the two captures".to_owned()));
    }
    let scope = args.scope.scope()?;
    let [before, after] = read_both(&args, &scope)?;
    let diff = diff::diff(&before, &after);

    if args.json {
        return Ok(terminal::print_json(&diff)?);
    }
    let mut page = terminal::page();
    text::document(&mut page, &diff.document(args.top as usize));
    Ok(terminal::print(page)?)
}
