//! `wirelab scrub`: a copy of a capture that can be given to a vendor.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::input::{InputArgs, print_warnings};
use super::terminal::Progress;
use super::warn;
use crate::base::text::printable;
use crate::capture::{CaptureFile, FileFormat, Source, SourceInfo};
use crate::scrub::{Scrubber, nameless};

/// Write a copy to share: only headers, with every address replaced
///
/// Payload, names, comments and keys are left out. MAC and IP addresses are mapped with a random key that is never
/// saved, and hosts of one subnet stay in one subnet. Times, lengths and ports stay, so TCP's RTT, loss and limits come
/// out the same.
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab scrub incident.pcapng -w for-vendor.pcapng
  wirelab scrub ring-*.pcapng -w for-vendor.pcapng
  tcpdump -n -i eth0 -w - | wirelab scrub - -w - | gzip > for-vendor.pcapng.gz")]
pub(crate) struct ScrubArgs {
    /// pcap or pcapng, plain, gzip or zstd; - for standard input. Several are merged by time
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The copy to write; - for standard output
    #[arg(short, long, value_name = "OUT")]
    write: PathBuf,

    /// The copy's format [default: by the file's ending, or pcapng]
    #[arg(short = 'F', value_name = "FORMAT")]
    format: Option<FileFormat>,

    /// Let -w replace an existing file
    #[arg(long)]
    force: bool,
}

/// Writes the copy of each frame of `source`, and then the count of the packets that its capture dropped.
fn write_copy(source: &mut Source, scrubber: &mut Scrubber, file: &mut CaptureFile) -> anyhow::Result<()> {
    let mut progress = Progress::start();
    while let Some(batch) = source.next_batch()? {
        for frame in batch.frames() {
            file.write(&scrubber.scrub(&frame))?;
        }
        if source.info().is_live {
            file.flush()?;
        }
        progress.update(source.info());
    }
    file.set_source(&nameless(source.info()));
    if let Some(dropped) = source.info().dropped {
        file.write_drops(scrubber.last_time().unwrap_or_default(), dropped)?;
    }
    Ok(())
}

/// Whether the analysis of `source` goes by something that pcap has no place for.
fn needs_pcapng(source: &SourceInfo) -> bool {
    let has_drops = source.dropped.is_some_and(|dropped| dropped > 0);
    has_drops || source.interfaces.len() > 1
}

pub(crate) fn run(args: ScrubArgs) -> anyhow::Result<()> {
    let input = InputArgs::default();
    let mut source = input.open(&args.files)?;
    let mut scrubber = Scrubber::with_random_key()?;
    let format = args.format.unwrap_or_else(|| FileFormat::of_path(&args.write));
    let mut file = CaptureFile::create_as(format, &args.write, args.force, &input.paths_read(&args.files))?;
    let output_name = printable(file.name()).into_owned();

    let written = write_copy(&mut source, &mut scrubber, &mut file);
    // A part of a result replaces no file.
    let finished = if written.is_err() && file.is_draft() { Ok(()) } else { file.finish() };
    written?;
    finished?;

    print_warnings(source.info());
    if format == FileFormat::Pcap && needs_pcapng(source.info()) {
        warn(
            "pcap cannot hold a capture's interfaces or its drops, so figures may differ. Write a .pcapng file",
        );
    }
    // Standard output may be the copy. If stderr is closed, the copy is whole all the same.
    let _ = io::stderr().write_all(scrubber.summary(source.info(), &output_name).as_bytes());
    Ok(())
}
