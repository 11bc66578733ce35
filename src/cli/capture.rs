//! `wirelab capture`: records an interface to a file, a ring of files or a pipe.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, value_parser};
use indicatif::{ProgressBar, ProgressFinish};

use super::input::{InputArgs, parse_duration, parse_size, print_warnings};
use super::{UsageError, warn};
use crate::base::text;
use crate::base::units::TimeDelta;
use crate::capture::{self, FileFormat, Recording, RecordingSettings, Rotation, Source};

const EXAMPLES: &str = "\
Examples:
  wirelab capture -i eth0 -w web.pcapng -f 'tcp port 443' --duration 30s
  wirelab capture -i any -w headers.pcap -s 128 -c 10000
  wirelab capture -i eth0 -w ring.pcapng --rotate-size 100MB --keep 10
  ssh host wirelab capture -i eth0 -f \"'not port 22'\" -w - | wirelab -";

/// Record an interface to a file
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("interface", |arg| arg.required(true)))]
#[command(mut_arg("keylog", |arg| arg.hide(true)))]
#[command(group = ArgGroup::new("rotation").multiple(true))]
pub(crate) struct CaptureArgs {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    write: PathBuf,

    /// The file's format [default: pcap for .pcap, .cap and .dmp, otherwise pcapng]
    #[arg(short = 'F', long)]
    format: Option<FileFormat>,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,

    /// Stop after N packets
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,

    /// The capture filter, for those used to giving it last as with tcpdump
    #[arg(value_name = "BPF", conflicts_with = "capture_filter")]
    filter_words: Vec<String>,

    #[command(flatten)]
    input: InputArgs,

    /// Go on to a new numbered file before one grows past this, such as 100MB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, group = "rotation", help_heading = "Ring buffer")]
    rotate_size: Option<u64>,

    /// Go on to a new numbered file once one covers this long, such as 1h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, group = "rotation")]
    #[arg(help_heading = "Ring buffer")]
    rotate_every: Option<Duration>,

    /// Keep only the newest N files [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), requires = "rotation")]
    #[arg(help_heading = "Ring buffer")]
    keep: Option<u64>,
}

impl CaptureArgs {
    /// Where and how to write, from `-w`, `-F` and the ring buffer's flags.
    fn recording_settings(&self) -> Result<RecordingSettings, UsageError> {
        let format = self.format.unwrap_or_else(|| FileFormat::of_path(&self.write));
        let max_span = self.rotate_every.map(|every| TimeDelta::from_secs_f64(every.as_secs_f64()));
        let rotation = Rotation { max_bytes: self.rotate_size, max_span, keep: self.keep };
        let settings = RecordingSettings { path: self.write.clone(), format, force: self.force, rotation };
        if settings.rotates() && (self.write == *"-" || self.write.is_dir()) {
            return Err(UsageError("a ring needs a file name to number, such as -w ring.pcapng".to_owned()));
        }
        Ok(settings)
    }
}

pub(crate) fn run(mut args: CaptureArgs) -> anyhow::Result<()> {
    if !args.input.keys.decode_as.is_empty() {
        anyhow::bail!(UsageError("capture only saves frames. Give -d when reading the file".to_owned()));
    }
    if args.input.keys.keylog.is_some() {
        let advice = "capture saves no keys. Give --keylog when reading the file, or save both together with \
                      `wirelab packets -i IFACE --keylog LOG -w FILE --embed-keys`";
        return Err(UsageError(advice.to_owned()).into());
    }
    let settings = args.recording_settings()?;
    if !args.filter_words.is_empty() {
        args.input.capture_filter = Some(args.filter_words.join(" "));
    }
    args.input.skips_notes = true;
    let target = target_name(&settings);
    // The interface is opened first, so that a mistake in it or in the filter replaces no file.
    let mut source = args.input.open(&[])?;
    let interface = source.info().interfaces[0].clone();
    let announcement = format!(
        "Capturing on {} ({}) to {target}. Ctrl-C stops.",
        source.info().names.join(", "),
        interface.link
    );
    let mut recording = Recording::start(settings, interface)?;
    print_status(&announcement);

    let recorded = record(&mut source, &mut recording, args.count.unwrap_or(u64::MAX))
        .map_err(|error| explain_write_error(error, &target))?;
    let files = match recording.file_counts() {
        (1, _) => String::new(),
        (made, kept) if made == kept => format!(" in {made} files"),
        (made, kept) => format!(" in {made} files, keeping the last {kept}"),
    };
    print_status(&format!("Wrote {} to {target}{files}.", describe_counts(recorded.packets, &source)));
    print_warnings(source.info());
    if let Some(first) = recording.leftovers().first() {
        warn(&format!("{} and any files after it are left from an earlier capture", first.display()));
    }
    match recorded.interface_error {
        Some(error) => Err(error.into()),
        None => Ok(()),
    }
}

/// What messages call the output.
fn target_name(settings: &RecordingSettings) -> String {
    if settings.rotates() {
        settings.labelled_path("*").display().to_string()
    } else if settings.path == *"-" {
        "standard output".to_owned()
    } else {
        settings.path.display().to_string()
    }
}

/// Adds that the earlier frames are safe. A closed pipe is left as it is, so that `main` ends quietly.
fn explain_write_error(error: capture::Error, target: &str) -> anyhow::Error {
    let is_closed_pipe =
        matches!(&error, capture::Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe);
    let error = anyhow::Error::from(error);
    if is_closed_pipe {
        return error;
    }
    anyhow::anyhow!("{error:#}\nWhat was written to {target} before that is kept.")
}

/// A recording whose file was closed properly.
struct Recorded {
    packets: u64,
    /// Why the interface gave no more, if it failed.
    interface_error: Option<capture::Error>,
}

/// Copies frames until the source ends or `max_packets` are written. The error is a failure to write.
///
/// It uses no pipeline, because nothing is analyzed.
fn record(
    source: &mut Source,
    recording: &mut Recording,
    max_packets: u64,
) -> Result<Recorded, capture::Error> {
    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let mut packets = 0;
    let interface_error = loop {
        let batch = match source.next_batch() {
            Ok(Some(batch)) => batch,
            Ok(None) => break None,
            Err(error) => break Some(error),
        };
        let still_wanted = usize::try_from(max_packets - packets).unwrap_or(usize::MAX);
        for frame in batch.frames().take(still_wanted) {
            recording.write(&frame)?;
            packets += 1;
        }
        recording.flush(source.info().dropped.unwrap_or(0))?;
        if packets == max_packets {
            break None;
        }
        progress.set_message(describe_counts(packets, source));
    };
    recording.close_file()?;
    Ok(Recorded { packets, interface_error })
}

/// Such as "1,204 packets (0 dropped by the kernel)".
fn describe_counts(packets: u64, source: &Source) -> String {
    let dropped = text::count(source.info().dropped.unwrap_or(0));
    format!("{} ({dropped} dropped by the kernel)", text::counted(packets, "packet"))
}

/// Writes a line to stderr, since standard output may be the capture.
fn print_status(message: &str) {
    let _ = writeln!(io::stderr(), "{}", text::printable(message));
}
