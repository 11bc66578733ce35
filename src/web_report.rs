//! The report that `--html` writes: findings first, then where the time went, the flows that matter, and the tables.
//!
//! It has the sections of the text report with more rows, and adds charts and diagrams drawn from stored frames.
//!
//! The page goes to other people, so it hides more of each URL than other reports do. [`PageReportSink`] does that
//! before any rule or table sees an exchange, so whatever they quote is safe.

use std::slice;

use crate::analysis::Conclusion;
use crate::base::text::count;
use crate::base::units::{FlowId, Timestamp};
use crate::capture::SourceInfo;
use crate::findings::Severity;
use crate::metrics::Record;
use crate::pipeline::RecordSink;
use crate::proto::http::{HttpTransaction, Privacy, REDACTED};
use crate::report::document::{capture, findings, services, tables, time_budgets};
use crate::report::tables::TableKind;
use crate::report::{Builder, Report, ReportSink, words};
use crate::store::{self, Store};
use crate::trace::charts::throughput;
use crate::trace::flow_section;
use crate::view::{Block, Diagram, Document, Section};

/// Rows in each table, and findings in their list. A report for the page should keep this many.
pub(crate) const ROWS: usize = 20;
/// A page about one flow chooses its waterfalls and its largest response from this many failed and slowest requests.
const REQUESTS_OF_ONE_FLOW: usize = 1000;
/// Flows that get a section of their own. Each adds several charts to the page.
const DETAILED_FLOWS: usize = 3;
/// Requests that get a waterfall.
const WATERFALLS: usize = 3;

/// Services that get charts, which take the room of half a flow's.
const CHARTED_SERVICES: usize = 6;

/// What a page shows, and what it hides.
#[derive(Clone, Copy)]
pub(crate) struct PageSettings {
    /// The one flow that it is about, if it is not about all.
    pub only_flow: Option<FlowId>,
    /// The rows of each table.
    pub rows: usize,
    pub privacy: Privacy,
}

impl PageSettings {
    /// For the usual page about a whole capture.
    pub(crate) fn with_privacy(privacy: Privacy) -> PageSettings {
        PageSettings { only_flow: None, rows: ROWS, privacy }
    }
}

/// Folds a pipeline's records into the report for a page.
pub(crate) struct PageReportSink {
    report: ReportSink,
    privacy: Privacy,
}

impl PageReportSink {
    /// For the page about a whole capture, or about `only_flow`.
    pub(crate) fn new(PageSettings { only_flow, rows, privacy }: PageSettings) -> PageReportSink {
        let rows = if only_flow.is_some() { rows.max(REQUESTS_OF_ONE_FLOW) } else { rows };
        PageReportSink { report: ReportSink::building(Builder::with_rows(only_flow, rows)), privacy }
    }

    /// The report, which is empty until the pipeline has run.
    pub(crate) fn into_report(self) -> Report {
        self.report.into_report()
    }

    /// A copy of `record` with more of its URL hidden, or `None` if the record is fit for the page as it is.
    fn censored(&self, record: &Record) -> Option<Record> {
        let exchange = record.transaction::<HttpTransaction>()?;
        let sent = exchange.uri.as_ref()?;
        let shown = self.privacy.apply(sent.clone());
        if shown == *sent {
            return None;
        }
        Some(Record::Transaction(Box::new(HttpTransaction { uri: Some(shown), ..exchange.clone() })))
    }
}

impl RecordSink for PageReportSink {
    fn on_records(&mut self, records: &[Record], capture_start: Option<Timestamp>) -> anyhow::Result<()> {
        for record in records {
            let censored = self.censored(record);
            self.report.on_records(slice::from_ref(censored.as_ref().unwrap_or(record)), capture_start)?;
        }
        Ok(())
    }

    fn on_context(&mut self, records: &[Record]) {
        for record in records {
            let censored = self.censored(record);
            self.report.on_context(slice::from_ref(censored.as_ref().unwrap_or(record)));
        }
    }

    fn on_end(&mut self, conclusion: &Conclusion, source: &SourceInfo) {
        self.report.on_end(conclusion, source);
    }
}

/// The page about a capture. `report` should come from a [`PageReportSink`] with the same settings.
pub(crate) fn document(
    report: &Report,
    store: &Store,
    PageSettings { only_flow, rows, privacy }: PageSettings,
) -> Result<Document, store::Error> {
    let mut title = words::title(report);
    let mut lead = vec![capture::origin(&report.capture)];
    lead.extend(capture::narrowing(report));
    match only_flow {
        Some(flow) => title += &format!(", flow {flow}"),
        None => lead.push(capture::totals(&report.capture)),
    }

    let mut sections = vec![findings_section(report, store, rows)];
    sections.extend(time_budgets::several_slowest(report, WATERFALLS));
    if let Some(flow) = only_flow {
        sections.push(flow_section(report, store, flow, privacy)?);
    } else {
        for flow in flows_worth_detail(report) {
            sections.push(flow_section(report, store, flow, privacy)?);
        }
        match all_traffic(report) {
            Some(section) => sections.push(section),
            // That section would have named the protocols.
            None => lead.extend(capture::protocols(&report.capture)),
        }
        sections.extend(capture::round_trips(&report.capture));
    }
    for table in TableKind::shown() {
        // The one flow's own section has all of its row.
        if table != TableKind::Flows || only_flow.is_none() {
            for mut section in tables::sections(table, report, rows) {
                if table == TableKind::Services {
                    section.blocks.extend(services::charts(
                        report,
                        rows,
                        if rows > ROWS { rows } else { CHARTED_SERVICES },
                    ));
                }
                sections.push(section);
            }
        }
    }
    if only_flow.is_none() {
        sections.extend(tables::sections(TableKind::Talkers, report, rows));
    }
    if privacy == Privacy::Strict && report.http.iter().any(|exchange| exchange.url().contains(REDACTED)) {
        lead.push(Block::aside(format!(
            "{REDACTED} stands for a part of a URL that could be private, such as a parameter's value."
        )));
    }
    Ok(Document { title: title.into(), subtitle: None, lead, sections })
}

/// The findings, with a caveat if `store` holds only a part of the capture.
fn findings_section(report: &Report, store: &Store, rows: usize) -> Section {
    let mut section = findings::section(report, rows.max(ROWS));
    let stored_frames = store.frames().len() as u64;
    if stored_frames < report.scope.as_ref().map_or(report.capture.packets, |scope| scope.of_packets) {
        section.blocks.push(Block::aside(format!(
            "A flow's charts and diagrams cover the capture's first {} frames. Figures cover all.",
            count(stored_frames)
        )));
    }
    section
}

/// The worst case of each of the worst findings, and always the largest flow.
fn flows_worth_detail(report: &Report) -> Vec<FlowId> {
    let mut flows = Vec::new();
    for finding in &report.findings {
        let is_trouble = finding.severity > Severity::Note && !finding.kind.is_about_capture();
        if is_trouble
            && let Some(&worst) = finding.flows.first()
            && !flows.contains(&worst)
        {
            flows.push(worst);
        }
    }
    flows.truncate(DETAILED_FLOWS);
    if let Some(largest) = report.flows.iter().max_by_key(|flow| flow.bytes())
        && !flows.contains(&largest.id)
    {
        flows.truncate(DETAILED_FLOWS - 1);
        flows.push(largest.id);
    }
    flows
}

/// The throughput of the whole capture, unless it has too few packets or is one flow, which has its own chart.
fn all_traffic(report: &Report) -> Option<Section> {
    let totals = &report.capture;
    if totals.packets < capture::PACKETS_FOR_A_CHART || report.flows.len() == 1 {
        return None;
    }
    let timeline = totals.throughput.as_ref()?;
    let mut chart = throughput::of_timeline("Whole frames in both directions", timeline, totals.rtt.min);
    if let Some(since) = report.scope.as_ref().and_then(|scope| scope.since) {
        chart.x_title = words::time_axis_title(since.at_least_zero());
    }
    let shares = capture::protocol_shares(totals).unwrap_or_default();
    Some(Section::new("All traffic", vec![Diagram::Chart(chart).into()]).with_note(shares))
}
