//! `wirelab packets`: a line, a tree or chosen fields for each frame, with tshark's flags.

use std::io::{BufWriter, StdoutLock, Write};
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use anyhow::bail;
use clap::{Args, ValueEnum};

use super::embed::Embedder;
use super::input::{InputArgs, print_warnings};
use super::terminal::{self, Progress};
use super::{UsageError, warn};
use crate::analysis::Analysis;
use crate::capture::{CaptureFile, FileFormat, Frame, Source, SourceInfo};
use crate::fields::filter::Filter;
use crate::fields::{AnnotatedFrame, Field, registry};
use crate::listing::{
    Columns, Form, HttpSpans, Layout, Listing, Occurrence, matches_with_their_parts, write_trees,
};
use crate::pipeline::{FrameSink, Needs, Pipeline, RecordSink, StoreSink, each_frame};
use crate::store::Store;

/// The choices of `-T`.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Output {
    #[default]
    Text,
    Fields,
    Json,
}

/// List frames, with tshark's flags and Wireshark's field names
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab packets web.pcap
  wirelab packets web.pcap -Y 'dns or http' -V
  wirelab packets web.pcap -Y tcp.analysis.retransmission -T fields -e frame.number -e tcp.seq
  wirelab packets web.pcap -Y 'ip.addr == 192.0.2.0/24' -w subset.pcapng
  wirelab packets https.pcap --keylog keys.log -Y http2
  wirelab packets -i eth0 -f 'port 53' -c 10")]
pub(crate) struct PacketsArgs {
    /// pcap or pcapng, plain, gzip or zstd; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The same as naming FILE
    #[arg(short, long, value_name = "FILE")]
    read: Vec<PathBuf>,

    /// Show only frames that pass this display filter
    #[arg(short = 'Y', long, value_name = "FILTER")]
    display_filter: Option<String>,

    /// What to print for each frame
    #[arg(short = 'T', value_name = "FORM", value_enum, default_value_t)]
    form: Output,

    /// A field for -T fields or -T json; `wirelab fields` lists them
    #[arg(short = 'e', value_name = "FIELD", value_parser = registry::find)]
    fields: Vec<&'static Field>,

    /// For -T fields: header=y|n, separator=/t|/s|C, aggregator=/s|C, quote=d|s|n, occurrence=f|l|a
    #[arg(short = 'E', value_name = "OPTION=VALUE")]
    layout: Vec<String>,

    /// Print each frame's whole tree of fields
    #[arg(short = 'V')]
    tree: bool,

    /// Print each frame's bytes in hex
    #[arg(short = 'x')]
    hex: bool,

    /// Stop after reading this many frames
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,

    /// Write the frames to a capture file in place of printing them; - for standard output
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["form", "tree", "hex"])]
    write: Option<PathBuf>,

    /// The format for -w [default: by the file's ending, or pcapng]
    #[arg(short = 'F', value_name = "FORMAT", requires = "write")]
    format: Option<FileFormat>,

    /// Put the keys of the saved TLS sessions in the -w file, so that anyone who has it can decrypt them
    #[arg(long, requires = "write")]
    embed_keys: bool,

    /// Let -w replace an existing file
    #[arg(long, requires = "write")]
    force: bool,

    /// With -Y and -w, also save the other fragments and segments of each match, so that it can be read again
    #[arg(short = '2', action = clap::ArgAction::Count)]
    two_passes: u8,

    /// Accepted from tshark scripts: names are never looked up, and live output is always flushed
    #[arg(short = 'n', short_alias = 'l', action = clap::ArgAction::Count)]
    ignored_tshark_flags: u8,

    #[command(flatten)]
    input: InputArgs,
}

/// Reads the `-E` options.
fn parse_layout(options: &[String]) -> Result<Layout, UsageError> {
    let mut layout = Layout::default();
    let unescape = |value: &str| value.replace("/t", "\t").replace("\\t", "\t").replace("/s", " ");
    for option in options {
        match option.split_once('=').unwrap_or((option, "")) {
            ("header", value @ ("y" | "n")) => layout.header = value == "y",
            ("separator", value) if !value.is_empty() => layout.separator = unescape(value),
            ("aggregator", value) if !value.is_empty() => layout.aggregator = unescape(value),
            ("quote", "d") => layout.quote = Some('"'),
            ("quote", "s") => layout.quote = Some('\''),
            ("quote", "n") => layout.quote = None,
            ("occurrence", "f") => layout.occurrence = Occurrence::First,
            ("occurrence", "l") => layout.occurrence = Occurrence::Last,
            ("occurrence", "a") => layout.occurrence = Occurrence::All,
            _ => {
                let known = "header=y|n, separator=/t|/s|C, aggregator=/s|C, quote=d|s|n or occurrence=f|l|a";
                return Err(UsageError(format!("-E {option} is not understood; use {known}")));
            }
        }
    }
    Ok(layout)
}

impl PacketsArgs {
    fn filter(&self) -> Result<Option<Filter>, UsageError> {
        let Some(text) = &self.display_filter else { return Ok(None) };
        match Filter::parse(text) {
            Ok(filter) => Ok(Some(filter)),
            Err(mistake) => Err(UsageError(mistake.underlined_in(text).to_string())),
        }
    }

    /// What `-T`, `-e`, `-E`, `-V` and `-x` ask for together.
    fn form(&self) -> Result<Form, UsageError> {
        let layout = parse_layout(&self.layout)?;
        let columns = (!self.fields.is_empty()).then(|| Columns::new(&self.fields, layout));
        match (self.form, columns) {
            (Output::Text, None) => Ok(Form::Text { tree: self.tree, hex: self.hex }),
            (Output::Text, Some(_)) => Err(UsageError("-e needs -T fields or -T json".to_owned())),
            (Output::Fields, None) => Err(UsageError("-T fields needs at least one -e FIELD".to_owned())),
            _ if self.hex => Err(UsageError(
                "-x goes with text only; for bytes use -e tcp.payload or -e udp.payload".to_owned(),
            )),
            (Output::Fields, Some(columns)) => Ok(Form::Fields(columns)),
            (Output::Json, columns) => Ok(Form::Json(columns)),
        }
    }

    /// Whether the filter or a column names a field that only later frames can give.
    fn names_later_field(&self, filter: Option<&Filter>) -> bool {
        filter.is_some_and(Filter::needs_later_frames)
            || self.fields.iter().any(|field| field.needs_later_frames)
    }

    /// Whether to read everything before printing, so that each frame is shown with what later frames reveal.
    fn needs_two_passes(&self, filter: Option<&Filter>, form: &Form, source: &SourceInfo) -> bool {
        if self.input.interface.is_some() {
            return false;
        }
        // A pipe may never end, so it is waited for only if such a field is asked for by name.
        self.names_later_field(filter) || (form.shows_trees() && !source.is_live)
    }

    /// Whether to save, besides the matches, the frames that they were joined from.
    fn saves_parts(&self) -> Result<bool, UsageError> {
        let saves_parts = self.two_passes > 0 && self.write.is_some() && self.display_filter.is_some();
        if saves_parts && self.input.interface.is_some() {
            return Err(UsageError(
                "-2 cannot go back in live traffic; capture to a file, and filter that".to_owned(),
            ));
        }
        Ok(saves_parts)
    }

    /// Opens the output. `files` are the captures being read.
    fn destination(&self, form: Form, files: &[PathBuf]) -> anyhow::Result<Destination> {
        let Some(path) = &self.write else {
            let mut out = terminal::buffered_stdout();
            let listing = Box::new(Listing::begin(form, &mut out)?);
            return Ok(Destination::Text { listing, out });
        };
        let format = self.format.unwrap_or_else(|| FileFormat::of_path(path));
        if self.embed_keys && format == FileFormat::Pcap {
            bail!(UsageError("pcap cannot hold keys; give --embed-keys a .pcapng file".to_owned()));
        }
        let file = CaptureFile::create_as(format, path, self.force, &self.input.paths_read(files))?;
        let embedder = self.embed_keys.then(Embedder::new).transpose()?;
        Ok(Destination::File { file: Box::new(file), embedder })
    }
}

/// Where the frames that pass the filter go.
enum Destination {
    Text { listing: Box<Listing>, out: BufWriter<StdoutLock<'static>> },
    File { file: Box<CaptureFile>, embedder: Option<Embedder> },
}

/// Prints or saves the frames that pass the filter.
struct Printer {
    filter: Option<Filter>,
    /// The number of the frame to stop at.
    last_frame: Option<u32>,
    destination: Destination,
}

/// Gives `Break` if `view` has the number `last_frame`.
#[inline]
fn stop_at(last_frame: Option<u32>, view: AnnotatedFrame) -> ControlFlow<()> {
    if last_frame == Some(view.annotations.number.0) {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}

impl Printer {
    #[inline]
    fn print(&mut self, view: AnnotatedFrame) -> anyhow::Result<ControlFlow<()>> {
        if self.filter.as_mut().is_none_or(|filter| filter.matches(view)) {
            match &mut self.destination {
                Destination::Text { listing, out } => listing.write(out, view)?,
                Destination::File { file, embedder } => {
                    if let Some(embedder) = embedder {
                        embedder.on_frame(view, file)?;
                    }
                    file.write(view.frame)?;
                }
            }
        }
        Ok(stop_at(self.last_frame, view))
    }

    /// Tells a file of the interfaces seen so far, and flushes the output of live input.
    fn catch_up(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        match &mut self.destination {
            Destination::Text { out, .. } if source.is_live => out.flush()?,
            Destination::Text { .. } => {}
            Destination::File { file, .. } => {
                file.set_source(source);
                if source.is_live {
                    file.flush()?;
                }
            }
        }
        Ok(())
    }

    /// Prints each frame as it is read, with what is known by then.
    fn print_in_one_pass(&mut self, source: &mut Source) -> anyhow::Result<()> {
        Pipeline::new(source).frames_to(self).run()?;
        print_warnings(source.info());
        Ok(())
    }

    /// Reads the frames up to `last_read` into a store, and gives their records to `records`.
    fn store_frames(
        &mut self,
        source: &mut Source,
        last_read: Option<u32>,
        records: impl RecordSink,
    ) -> anyhow::Result<Store> {
        let mut frames = StoreSink::whole_frames(source);
        let mut progress = Progress::start();
        Pipeline::new(source)
            .frames_to(SecretsOnly(self))
            .frames_to(&mut frames)
            .frames_to(each_frame(Needs::HEADERS, |view| Ok(stop_at(last_read, view))))
            .records_to(records)
            .with_progress(move |info| progress.update(info))
            .run()?;
        self.catch_up(source.info())?;
        Ok(frames.store())
    }

    /// The stored frames up to the one to stop at.
    fn frames_to_print(&self, store: &Store) -> Range<u32> {
        let stored = store.frames();
        stored.start..self.last_frame.map_or(stored.end, |last| stored.end.min(last.saturating_add(1)))
    }

    /// Stores all the frames, and then saves the matches with the frames that they need.
    fn save_with_parts(&mut self, source: &mut Source, mut filter: Filter) -> anyhow::Result<()> {
        let mut spans = HttpSpans::default();
        let store = self.store_frames(source, None, &mut spans)?;
        let range = self.frames_to_print(&store);
        let frames = matches_with_their_parts(&store, range, &mut filter, &spans)?;
        let early_end = store.try_visit_frames(&frames, |view| self.print_or_break(view))?;
        print_warnings(source.info());
        early_end.unwrap_or(Ok(()))
    }

    /// [`Printer::print`] for a visit of a store, which ends with the first error.
    fn print_or_break(&mut self, view: AnnotatedFrame) -> ControlFlow<anyhow::Result<()>> {
        match self.print(view) {
            Ok(next) => next.map_break(Ok),
            Err(error) => ControlFlow::Break(Err(error)),
        }
    }

    /// Stores the frames up to `last_read`, and then prints them from the store.
    fn print_in_two_passes(&mut self, source: &mut Source, last_read: Option<u32>) -> anyhow::Result<()> {
        let store = self.store_frames(source, last_read, ())?;
        let frames = self.frames_to_print(&store);
        let printed = match &mut self.destination {
            Destination::Text { listing, out } if listing.shows_trees() => {
                write_trees(listing, out, &store, frames, self.filter.as_ref())
            }
            _ => store.try_visit_range(frames, |view| self.print_or_break(view))?.unwrap_or(Ok(())),
        };
        print_warnings(source.info());
        printed
    }

    /// Closes the output, even if the reading `has_failed`. A part of a result replaces no file, though.
    fn finish(self, has_failed: bool) -> anyhow::Result<()> {
        match self.destination {
            Destination::File { file, .. } if has_failed && file.is_draft() => Ok(()),
            Destination::Text { listing, mut out } => Ok(listing.end(&mut out)?),
            Destination::File { file, embedder } => {
                if embedder.is_some_and(|embedder| !embedder.has_written) {
                    warn("no keys were embedded: the saved frames hold no ClientHello that has any");
                }
                Ok(file.finish()?)
            }
        }
    }
}

impl FrameSink for Printer {
    fn needs(&self) -> Needs {
        let of_output = match &self.destination {
            Destination::Text { listing, .. } => listing.needs(),
            Destination::File { embedder: Some(_), .. } => Needs::MESSAGES,
            Destination::File { embedder: None, .. } => Needs::HEADERS,
        };
        of_output | self.filter.as_ref().map_or(Needs::empty(), Filter::needs)
    }

    fn on_batch_start(&mut self, source: &SourceInfo) {
        match &mut self.destination {
            Destination::Text { listing, .. } => listing.set_interfaces(&source.interfaces),
            Destination::File { file, .. } => file.set_source(source),
        }
    }

    fn on_start(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        self.catch_up(source)
    }

    fn on_tls_secrets(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        if let Destination::File { file, embedder: Some(embedder) } = &mut self.destination {
            embedder.on_secrets(lines, file)?;
        }
        Ok(())
    }

    #[inline]
    fn on_frame(&mut self, frame: &Frame, analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        self.print(AnnotatedFrame { frame, annotations: analysis.annotations() })
    }

    fn on_batch_end(&mut self, source: &SourceInfo) -> anyhow::Result<()> {
        self.catch_up(source)
    }
}

/// The printer during the first of two passes. A store keeps no TLS secrets, so it needs those at once.
struct SecretsOnly<'a>(&'a mut Printer);

impl FrameSink for SecretsOnly<'_> {
    fn on_batch_start(&mut self, source: &SourceInfo) {
        self.0.on_batch_start(source);
    }

    fn on_tls_secrets(&mut self, lines: &[u8]) -> anyhow::Result<()> {
        self.0.on_tls_secrets(lines)
    }
}

pub(crate) fn run(args: PacketsArgs) -> anyhow::Result<()> {
    let filter = args.filter()?;
    let form = args.form()?;
    let saves_parts = args.saves_parts()?;
    let files = [&args.read[..], &args.files].concat();
    let mut source = args.input.open(&files)?;
    let needs_two_passes = args.needs_two_passes(filter.as_ref(), &form, source.info());
    let mut printer =
        Printer { filter, last_frame: args.count, destination: args.destination(form, &files)? };
    let printed = if saves_parts && let Some(filter) = printer.filter.take() {
        printer.save_with_parts(&mut source, filter)
    } else if needs_two_passes {
        // A field that was asked for by name is worth reading past the count for.
        let last_read = if args.names_later_field(printer.filter.as_ref()) { None } else { args.count };
        printer.print_in_two_passes(&mut source, last_read)
    } else {
        printer.print_in_one_pass(&mut source)
    };
    let finished = printer.finish(printed.is_err());
    printed.and(finished)
}
