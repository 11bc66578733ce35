//! `wirelab analyze`: the report.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::{ArgGroup, Args};

use super::UsageError;
use super::gate::Gate;
use super::html::Publication;
use super::input::{InputArgs, parse_duration, print_warnings};
use super::scope::{self, ScopeArgs};
use super::terminal::{self, Progress, unless_reader_left};
use crate::base::units::{FlowId, TimeDelta, Timestamp};
use crate::capture::Source;
use crate::metrics::Record;
use crate::pipeline::{Needs, Pipeline, RecordSink, StoreSink, each_record};
use crate::proto::http::Privacy;
use crate::report::export::{Format, TableWriter};
use crate::report::intervals::{self, IntervalSink};
use crate::report::tables::TableKind;
use crate::report::{self, Builder, Report, ReportSink, document, json};
use crate::scope::{Scope, Selection};
use crate::web_report::{PageReportSink, PageSettings};
use crate::{render, trace, web_report};

/// Report what a capture holds, what went wrong, and why it was slow
#[derive(Args, Default)]
#[command(group(ArgGroup::new("published").args(["html", "figures"]).multiple(true)))]
#[command(group(ArgGroup::new("streamed").args(["table", "every"])))]
#[command(after_help = "Examples:
  wirelab analyze slow.pcap              findings, flows, DNS, HTTP and TLS
  wirelab analyze slow.pcap --flow 3     one flow in detail, with its charts and ladder
  wirelab analyze slow.pcap --html slow.html     also a page with charts, for a ticket
  wirelab analyze slow.pcap --figures post       also Markdown and SVG files, for a blog
  wirelab analyze ring_*.pcap --json     a rotated set as one capture, as JSON
  wirelab analyze web.pcap --table http --format csv > http.csv
  wirelab analyze ring_*.pcap -Y 'tcp.port == 5432' --since 14:05 --until 14:10
  wirelab analyze ci.pcap --fail-on error     exit with 3 if anything failed
  wirelab analyze -i eth0 --duration 30s
  wirelab analyze -i eth0 --every 5s     a line for each five seconds")]
pub(crate) struct AnalyzeArgs {
    /// pcap or pcapng, plain, gzip or zstd; - for standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Print everything as JSON
    #[arg(long)]
    pub json: bool,

    /// Stream one table, with a row for each record as it ends
    #[arg(long, conflicts_with = "json")]
    pub table: Option<TableKind>,

    /// Print a line of figures and findings each time that this much of the capture has passed, such as 5s; with --json, NDJSON
    #[arg(long, value_name = "TIME", value_parser = parse_interval, conflicts_with = "flow")]
    pub every: Option<TimeDelta>,
    /// The table's format [default: csv]
    #[arg(long, value_enum, requires = "streamed")]
    pub format: Option<Format>,
    /// Show this many rows in each table [default: 5, 20 on a page, and 40 with --flow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub top: Option<u32>,
    /// Detail one flow, by its number in the report
    #[arg(long, value_name = "N")]
    pub flow: Option<u32>,

    /// Also write the report as one self-contained web page, with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,

    /// Also write the report into this folder as Markdown, with each chart and diagram as an SVG file
    #[arg(long, value_name = "DIR")]
    pub figures: Option<PathBuf>,

    /// Replace that page or those files if they exist
    #[arg(long, requires = "published")]
    pub force: bool,

    /// Let that page or those files show query values, ids and e-mail addresses in URLs, as the text report does
    #[arg(long, requires = "published")]
    pub show_urls: bool,

    #[command(flatten)]
    pub gate: Gate,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub scope: ScopeArgs,
}

/// Reads the length of an interval. Each costs a look at every open flow, so it cannot be very short.
fn parse_interval(text: &str) -> Result<TimeDelta, String> {
    const SHORTEST: TimeDelta = TimeDelta::millis(100);
    let interval = TimeDelta::from_duration(parse_duration(text)?);
    if interval < SHORTEST { Err("an interval must be 100ms or longer".to_owned()) } else { Ok(interval) }
}

pub(crate) fn run(args: AnalyzeArgs) -> anyhow::Result<()> {
    let scope = args.scope.scope()?;
    if args.every.is_some() && args.format == Some(Format::Csv) {
        bail!(UsageError("--every prints plain lines, or NDJSON with --json".to_owned()));
    }
    let inputs = args.input.paths_read(&args.files);
    let publication = Publication::check(args.html.clone(), args.figures.as_deref(), args.force, inputs)?;

    let result = match Analyze::open(&args, &scope, &publication, false)?.print() {
        Err(error) if error.is::<LateSecrets>() => Analyze::open(&args, &scope, &publication, true)?.print(),
        result => result,
    };
    Ok(args.gate.check(&result?)?)
}

/// Why a reading was given up before anything was printed.
#[derive(Debug, thiserror::Error)]
#[error("the capture has TLS secrets after the packets that need them")]
struct LateSecrets;

/// The error for a flow number that a capture with `flow_count` flows does not have.
pub(crate) fn no_such_flow(flow: FlowId, flow_count: u64) -> anyhow::Error {
    match flow_count.checked_sub(1) {
        Some(last) => anyhow!("there is no flow {flow}; this capture's flows are numbered 0 to {last}"),
        None => anyhow!("there is no flow {flow}; this capture has no TCP or UDP flows"),
    }
}

/// The command, with its input open.
struct Analyze<'a> {
    args: &'a AnalyzeArgs,
    scope: &'a Scope,
    publication: &'a Publication,
    source: Source,
    /// What the scope's filter picks from a file. Live input cannot be read twice to find that.
    selection: Option<Selection>,
    /// The flow that `--flow` names.
    only_flow: Option<FlowId>,
}

impl<'a> Analyze<'a> {
    /// Opens the input. With `searches_for_secrets`, its TLS secrets are found before its frames are read.
    fn open(
        args: &'a AnalyzeArgs,
        scope: &'a Scope,
        publication: &'a Publication,
        searches_for_secrets: bool,
    ) -> anyhow::Result<Self> {
        let open = || {
            let mut source = args.input.open(&args.files)?;
            if searches_for_secrets {
                source.search_for_secrets();
            }
            anyhow::Ok(source)
        };
        let (source, selection) = scope::open_within(scope, open)?;
        Ok(Analyze { args, scope, publication, source, selection, only_flow: args.flow.map(FlowId) })
    }

    /// Prints the report in the form that was asked for, and returns it.
    fn print(mut self) -> anyhow::Result<Report> {
        match (self.args.table, self.args.every) {
            (Some(table), _) => self.print_table(table, self.args.format.unwrap_or_default()),
            (None, Some(_)) => self.print_intervals(),
            (None, None) if self.args.json => self.print_json(),
            (None, None) => self.print_text(),
        }
    }

    fn top(&self) -> Option<usize> {
        self.args.top.map(|rows| rows as usize)
    }

    /// Whether the work must go on when the output's reader has gone, as `head` does.
    fn outlasts_reader(&self) -> bool {
        let is_endless = self.source.info().is_live && self.args.input.duration.is_none();
        !self.publication.is_empty() || (self.args.gate.is_set() && !is_endless)
    }

    fn print_text(&mut self) -> anyhow::Result<Report> {
        let frames = match self.only_flow {
            Some(flow) if self.publication.is_empty() => Some(StoreSink::for_flow(&self.source, flow)),
            _ => self.frames_for_page(),
        };
        let store = frames.as_ref().map(StoreSink::store);
        let is_one_flow = self.only_flow.is_some();
        let usual_rows = if is_one_flow { document::ROWS_OF_ONE_FLOW } else { document::ROWS };
        let report = self.read(self.top().unwrap_or(usual_rows), (), frames)?;

        let document = if is_one_flow
            && let Some(flow) = report.flows.first()
            && let Some(store) = store
        {
            let mut document = document::one_flow(&report, flow);
            document.lead.splice(..0, document::capture::narrowing(&report));
            document.sections.extend(trace::diagram_sections(&report, &store, flow)?);
            document
        } else {
            document::summary_with_rows(&report, self.top())
        };
        let mut page = terminal::page();
        render::text::document(&mut page, &document);
        unless_reader_left(terminal::print(page))?;
        Ok(report)
    }

    /// Each record is written as it ends, so the report itself needs no rows. `--top` can lengthen its list of talkers.
    fn print_json(&mut self) -> anyhow::Result<Report> {
        let only_flow = self.only_flow;
        let mut lists = json::Lists::default();
        let add_to_lists = each_record(|record| {
            if is_selected(record, only_flow) {
                lists.add(record).map_err(report::Error::Output)?;
            }
            Ok(())
        });
        let frames = self.frames_for_page();
        let report = self.read(self.top().unwrap_or(0), add_to_lists, frames)?;

        let mut out = terminal::buffered_stdout();
        unless_reader_left(lists.write(&mut out, &report).and_then(|()| out.flush()))?;
        Ok(report)
    }

    fn print_table(&mut self, table: TableKind, format: Format) -> anyhow::Result<Report> {
        let files = self.source.frame_files();
        let out = BufWriter::with_capacity(terminal::STDOUT_BUFFER_BYTES, io::stdout());
        let mut rows = TableSink {
            writer: TableWriter::begin(table, format, files, out)?,
            table,
            only_flow: self.only_flow,
            is_live: self.source.info().is_live,
            outlasts_reader: self.outlasts_reader(),
        };
        let frames = self.frames_for_page();
        let report = self.read(0, &mut rows, frames)?;
        unless_reader_left(rows.writer.findings(&report).and_then(|()| rows.writer.flush()))?;
        Ok(report)
    }

    fn print_intervals(&mut self) -> anyhow::Result<Report> {
        let as_json = self.args.json || self.args.format == Some(Format::Ndjson);
        let outlasts_reader = self.outlasts_reader();
        if !as_json {
            unless_reader_left(writeln!(io::stdout(), "{}", intervals::HEADING))?;
        }
        let mut sink = IntervalSink::new(|interval| {
            // Standard output is flushed at the end of each line, so a reader gets an interval as soon as it ends.
            let mut out = io::stdout().lock();
            let written = if as_json { interval.write_json(&mut out) } else { interval.write_line(&mut out) };
            Ok(if outlasts_reader { unless_reader_left(written) } else { written }?)
        });
        let frames = self.frames_for_page();
        let report = self.read(0, &mut sink, frames)?;
        sink.finish()?;
        Ok(report)
    }

    /// The sink for the frames that diagrams need, if a page or pictures were asked for.
    fn frames_for_page(&self) -> Option<StoreSink> {
        (!self.publication.is_empty()).then(|| StoreSink::for_charts(&self.source))
    }

    /// The sink for a report with up to `rows` rows in each table.
    fn report_sink(&self, rows: usize) -> ReportSink {
        let builder = Builder::with_rows(self.only_flow, rows);
        let is_checked = self.args.gate.is_set() || self.only_flow.is_some() || !self.scope.is_everything();
        match self.args.table {
            Some(table) if !table.is_summary() && !is_checked => ReportSink::default(),
            // After a stream of intervals, the report is needed only for its findings.
            _ if self.args.every.is_some() => ReportSink::building(builder.without_services()),
            _ => ReportSink::building(builder),
        }
    }

    /// Reads the capture, passing its records to `sink` and its frames to `frames`, and writes the page and
    /// the pictures that were asked for. Returns a report with up to `rows` rows in each table.
    fn read(
        &mut self,
        rows: usize,
        sink: impl RecordSink,
        mut frames: Option<StoreSink>,
    ) -> anyhow::Result<Report> {
        let mut report = self.report_sink(rows);
        // The page has longer tables and hides more, and so has a report of its own.
        let page_settings = PageSettings {
            only_flow: self.only_flow,
            rows: self.top().unwrap_or(web_report::ROWS),
            privacy: if self.args.show_urls { Privacy::Ordinary } else { Privacy::Strict },
        };
        let mut page_report = PageReportSink::new(page_settings);

        // Lines that come by themselves show the progress, and a bar would be drawn among them.
        let mut progress = self.args.every.is_none().then(Progress::start);
        let mut pipeline = Pipeline::new(&mut self.source)
            .within(self.scope, self.selection.take())
            .records_to(sink)
            .records_to(&mut report)
            .with_progress(|info| progress.iter_mut().for_each(|progress| progress.update(info)));
        if let Some(interval) = self.args.every {
            pipeline = pipeline.every(interval);
        }
        match &mut frames {
            Some(frames) if !self.publication.is_empty() => {
                pipeline.frames_to(frames).records_to(&mut page_report).run()?
            }
            Some(frames) => pipeline.frames_to(frames).run()?,
            None => pipeline.run()?,
        }
        drop(progress);
        // What has been printed cannot be taken back.
        let has_printed = self.args.table.is_some() || self.args.every.is_some();
        if self.source.is_worth_reading_again() && !has_printed {
            return Err(LateSecrets.into());
        }
        print_warnings(self.source.info());

        let report = report.into_report();
        scope::warn_of_gaps(&report);
        if let Some(flow) = self.only_flow
            && report.flows.is_empty()
        {
            if report.scope.is_some() {
                bail!("there is no flow {flow} within this scope; try without -Y, --since and --until");
            }
            return Err(no_such_flow(flow, report.capture.counts.flows()));
        }
        if !self.publication.is_empty()
            && let Some(frames) = frames
        {
            self.publication.write(&web_report::document(
                &page_report.into_report(),
                &frames.store(),
                page_settings,
            )?)?;
        }
        Ok(report)
    }
}

fn is_selected(record: &Record, only_flow: Option<FlowId>) -> bool {
    only_flow.is_none_or(|flow| flow == record.flow())
}

/// Writes a row of `--table` for each record.
struct TableSink {
    writer: TableWriter<BufWriter<Stdout>>,
    table: TableKind,
    only_flow: Option<FlowId>,
    is_live: bool,
    /// Go on when the table's reader has gone, as `head` does, because a page, pictures or an exit code are still wanted.
    outlasts_reader: bool,
}

impl TableSink {
    fn write_rows(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> io::Result<()> {
        for record in records {
            if is_selected(record, self.only_flow) {
                self.writer.record(record, capture_start)?;
            }
        }
        if self.is_live {
            self.writer.flush()?;
        }
        Ok(())
    }
}

impl RecordSink for TableSink {
    fn needs(&self) -> Needs {
        if self.table == TableKind::Flows { Needs::FLOW_RECORDS } else { Needs::RECORDS }
    }

    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        let mut written = self.write_rows(records, capture_start);
        if self.outlasts_reader {
            written = unless_reader_left(written);
        }
        Ok(written.map_err(report::Error::Output)?)
    }
}
