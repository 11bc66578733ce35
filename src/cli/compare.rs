//! `wirelab compare`: what happened to packets between two captures.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::Args;

use super::input::{KeyArgs, read_frames};
use super::{UsageError, file_set, terminal};
use crate::compare::{Fingerprints, compare};
use crate::pipeline::Needs;
use crate::render::text;

/// Match two captures of the same traffic, and report what was lost or delayed between them
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab compare client.pcap server.pcap
  wirelab compare client.pcap server.pcap --json
  wirelab compare 'client_*.pcapng' server/    rotated sets, by a pattern in quotes or by folder")]
pub(crate) struct CompareArgs {
    /// A capture from one point on the path: a file, a folder of files, or a pattern in quotes
    a: PathBuf,

    /// A capture from another, taken at the same time; the clocks need not agree
    b: PathBuf,

    /// Print everything as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    keys: KeyArgs,
}

/// Reads one of the two captures.
fn read(path: &Path, keys: &KeyArgs) -> anyhow::Result<Fingerprints> {
    let mut fingerprints = Fingerprints::default();
    read_frames(keys.open_set(path)?, Needs::HEADERS, |view| {
        fingerprints.on_frame(view);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(fingerprints)
}

pub(crate) fn run(args: CompareArgs) -> anyhow::Result<()> {
    if args.a == args.b {
        bail!(UsageError("name two different captures".to_owned()));
    }
    let files_of_a = file_set::expand(&args.a)?;
    if let Some(shared) = file_set::expand(&args.b)?.iter().find(|file| files_of_a.contains(file)) {
        bail!(UsageError(format!("{} is in both sets; name two different captures", shared.display())));
    }
    let comparison = compare(read(&args.a, &args.keys)?, read(&args.b, &args.keys)?)?;
    if args.json {
        return Ok(terminal::print_json(&comparison)?);
    }
    let mut page = terminal::page();
    text::document(&mut page, &comparison.document(&args.a.to_string_lossy(), &args.b.to_string_lossy()));
    Ok(terminal::print(page)?)
}
