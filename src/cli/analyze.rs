//! `wirelab analyze`: the report.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::PathBuf;

use anyhow::anyhow;
use clap::{ArgGroup, Args};

use super::html::Publication;
use super::input::{InputArgs, print_warnings};
use super::terminal::{self, Progress};
use crate::base::units::{FlowId, Timestamp};
use crate::capture::Source;
use crate::metrics::Record;
use crate::pipeline::{Pipeline, RecordSink, StoreSink, each_record};
use crate::proto::http::Privacy;
use crate::report::export::{Format, TableWriter};
use crate::report::tables::TableKind;
use crate::report::{self, Keep, Report, ReportSink, document, json};
use crate::web_report::PageReportSink;
use crate::{render, trace, web_report};

/// Report what a capture holds, what went wrong, and why it was slow
#[derive(Args, Default)]
#[command(group(ArgGroup::new("published").args(["html", "figures"]).multiple(true)))]
#[command(after_help = "Examples:
  wirelab analyze slow.pcap              findings, flows, DNS, HTTP and TLS
  wirelab analyze slow.pcap --flow 3     one flow in detail, with its charts and ladder
  wirelab analyze slow.pcap --html slow.html     also a page with charts, for a ticket
  wirelab analyze slow.pcap --figures post       also Markdown and SVG files, for a blog
  wirelab analyze ring_*.pcap --json     a rotated set as one capture, as JSON
  wirelab analyze web.pcap --table http --format csv > http.csv
  wirelab analyze -i eth0 --duration 30s")]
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

    /// The table's format
    #[arg(long, value_enum, default_value_t, requires = "table")]
    pub format: Format,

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
    pub input: InputArgs,
}

pub(crate) fn run(args: AnalyzeArgs) -> anyhow::Result<()> {
    let inputs = args.input.paths_read(&args.files);
    let publication = Publication::check(args.html, args.figures.as_deref(), args.force, inputs)?;
    let source = args.input.open(&args.files)?;
    let page_privacy = if args.show_urls { Privacy::Ordinary } else { Privacy::Strict };
    let mut command = Analyze {
        source,
        only_flow: args.flow.map(FlowId),
        publication,
        page_privacy,
        prints_as_it_reads: args.table.is_some(),
    };
    let print = |command: &mut Analyze| match args.table {
        Some(table) => command.print_table(table, args.format),
        None if args.json => command.print_json(),
        None => command.print_text(),
    };
    match print(&mut command) {
        Err(error) if error.is::<LateSecrets>() => {
            command.source = args.input.open(&args.files)?;
            command.source.search_for_secrets();
            print(&mut command)
        }
        result => result,
    }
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
struct Analyze {
    source: Source,
    /// The flow that `--flow` names.
    only_flow: Option<FlowId>,
    publication: Publication,
    page_privacy: Privacy,
    /// It cannot take back what it has printed, and so cannot start again.
    prints_as_it_reads: bool,
}

impl Analyze {
    fn print_text(&mut self) -> anyhow::Result<()> {
        let frames = match self.only_flow {
            Some(flow) if self.publication.is_empty() => Some(StoreSink::for_flow(&self.source, flow)),
            _ => self.frames_for_page(),
        };
        let store = frames.as_ref().map(StoreSink::store);
        let is_one_flow = self.only_flow.is_some();
        let report = self.read(document::ROWS, (), frames)?;
        let document = if is_one_flow
            && let Some(flow) = report.flows.first()
            && let Some(store) = store
        {
            let mut document = document::one_flow(&report, flow);
            document.sections.extend(trace::diagram_sections(&report, &store, flow)?);
            document
        } else {
            document::summary(&report)
        };
        let mut page = terminal::page();
        render::text::document(&mut page, &document);
        Ok(terminal::print(page)?)
    }

    /// Each record is written as it ends, so the report itself needs no rows.
    fn print_json(&mut self) -> anyhow::Result<()> {
        let only_flow = self.only_flow;
        let mut lists = json::Lists::default();
        let add_to_lists = each_record(|record| {
            if is_selected(record, only_flow) {
                lists.add(record).map_err(report::Error::Output)?;
            }
            Ok(())
        });
        let frames = self.frames_for_page();
        let report = self.read(0, add_to_lists, frames)?;
        let mut out = terminal::buffered_stdout();
        lists.write(&mut out, &report)?;
        Ok(out.flush()?)
    }

    fn print_table(&mut self, table: TableKind, format: Format) -> anyhow::Result<()> {
        let files = self.source.frame_files();
        let mut rows = TableSink {
            writer: TableWriter::begin(table, format, files, BufWriter::new(io::stdout()))?,
            only_flow: self.only_flow,
            is_live: self.source.info().is_live,
            outlasts_reader: !self.publication.is_empty(),
        };
        let frames = self.frames_for_page();
        let report = self.read(0, &mut rows, frames)?;
        rows.writer.findings(&report)?;
        Ok(rows.writer.flush()?)
    }

    /// The sink for the frames that diagrams need, if a page or pictures were asked for.
    fn frames_for_page(&self) -> Option<StoreSink> {
        (!self.publication.is_empty()).then(|| StoreSink::for_charts(&self.source))
    }

    /// Reads the capture, passing its records to `sink` and its frames to `frames`, and writes the page and
    /// the pictures that were asked for. Returns a report with up to `rows` rows in each table.
    fn read(
        &mut self,
        rows: usize,
        sink: impl RecordSink,
        mut frames: Option<StoreSink>,
    ) -> anyhow::Result<Report> {
        let mut report = ReportSink::new(self.only_flow.map_or(Keep::Top(rows), Keep::Flow));
        // The page has longer tables and hides more, and so has a report of its own.
        let mut page_report = PageReportSink::new(self.only_flow, self.page_privacy);

        let mut progress = Progress::start();
        let pipeline = Pipeline::new(&mut self.source)
            .records_to(sink)
            .records_to(&mut report)
            .with_progress(|info| progress.update(info));
        match &mut frames {
            Some(frames) if !self.publication.is_empty() => {
                pipeline.frames_to(frames).records_to(&mut page_report).run()?
            }
            Some(frames) => pipeline.frames_to(frames).run()?,
            None => pipeline.run()?,
        }
        drop(progress);
        if self.source.is_worth_reading_again() && !self.prints_as_it_reads {
            return Err(LateSecrets.into());
        }
        print_warnings(self.source.info());

        let report = report.into_report();
        if let Some(flow) = self.only_flow
            && report.flows.is_empty()
        {
            let counts = report.capture.counts;
            return Err(no_such_flow(flow, counts.tcp_flows + counts.udp_flows));
        }
        if !self.publication.is_empty()
            && let Some(frames) = frames
        {
            let page_report = page_report.into_report();
            let document =
                web_report::document(&page_report, &frames.store(), self.only_flow, self.page_privacy)?;
            self.publication.write(&document)?;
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
    only_flow: Option<FlowId>,
    is_live: bool,
    /// Go on when the table's reader has gone, as `head` does, because a page or pictures are still wanted.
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
    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        match self.write_rows(records, capture_start) {
            Err(error) if self.outlasts_reader && error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => Ok(result.map_err(report::Error::Output)?),
        }
    }
}
