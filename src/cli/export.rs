//! `wirelab export`: HTTP bodies to files.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::input::{KeyArgs, parse_size, print_warnings};
use super::{file_set, print_labelled, warn};
use crate::base::text::{bytes, counted, printable};
use crate::export::{self, Flaw, SavedFile, Settings};

/// Save the bodies of HTTP responses as files
#[derive(Args)]
#[command(override_usage = "wirelab export [OPTIONS] <FILE>... <DIR>")]
#[command(after_help = "Examples:
  wirelab export web.pcap bodies
  wirelab export ring_*.pcapng bodies
  wirelab export https.pcapng bodies --keylog keys.log
  wirelab export upload.pcap bodies --requests --max-size 2GB

A file is named for its request's frame and path. No existing file is replaced.")]
pub(crate) struct ExportArgs {
    /// A capture, or each file of a rotated set; - for standard input
    file: PathBuf,

    /// Last, the folder to save them in, which is made if need be
    #[arg(value_name = "DIR", required = true)]
    rest: Vec<PathBuf>,

    /// Also save the bodies of requests, which may hold passwords
    #[arg(long)]
    requests: bool,

    /// Cut each body at this size, after decoding
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "256MB")]
    max_size: u64,

    /// Stop after writing this much in all
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "4GB")]
    max_total: u64,

    #[command(flatten)]
    keys: KeyArgs,
}

/// What the list of saved files says about a flaw.
fn remark(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::NotAllCaptured => "  (incomplete: the capture lacks the rest)",
        Flaw::OverLimit => "  (incomplete: cut at --max-size or --max-total)",
        Flaw::Damaged => "  (incomplete: its compression is damaged)",
        Flaw::Range => "  (only the range that the client asked for)",
        Flaw::Undecodable => "  (saved as sent: its encoding could not be undone)",
    }
}

pub(crate) fn run(args: ExportArgs) -> anyhow::Result<()> {
    let (files, folder) = file_set::split_last(&args.file, &args.rest);
    if folder.is_file() {
        anyhow::bail!("{} is a file. End with the folder to save the bodies in", folder.display());
    }
    let mut source = args.keys.open(&files)?;
    let settings = Settings {
        folder,
        max_file_bytes: args.max_size,
        max_total_bytes: args.max_total,
        includes_requests: args.requests,
    };
    let mut file_count = 0;
    let mut flawed_count = 0;
    let undecrypted_count = export::save_bodies(&mut source, &settings, |file| {
        file_count += 1;
        flawed_count += u64::from(file.flaw.is_some());
        // The files are the result, so a closed pipe does not stop them.
        let _ = print_line(&file);
    })?;
    print_warnings(source.info());
    if undecrypted_count > 0 {
        let connections = counted(undecrypted_count, "TLS connection");
        warn(&format!(
            "{connections} could not be decrypted; `wirelab analyze` says why. Keys go in --keylog"
        ));
    }
    let mut summary = format!("saved {} in {}", counted(file_count, "file"), settings.folder.display());
    if flawed_count > 0 {
        summary += &format!(", {flawed_count} of them marked as not whole");
    }
    print_labelled("done", &summary);
    Ok(())
}

fn print_line(file: &SavedFile) -> io::Result<()> {
    let url = file.transaction.url();
    let remark = file.flaw.map_or("", remark);
    writeln!(io::stdout(), "{}  {}  {}{remark}", file.name, bytes(file.bytes), printable(&url))
}
