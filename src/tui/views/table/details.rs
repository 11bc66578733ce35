//! The pane under a table that tells of its selected row, and the packets that the row leads to.

use super::tone_style;
use crate::base::text::{count, counted};
use crate::metrics::TimeSummary;
use crate::proto::transaction::Transaction;
use crate::render;
use crate::report::Report;
use crate::report::document::tables::{hops, route_ends};
use crate::report::tables::TableRow;
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Line, span, wrap};
use crate::tui::theme::DIM;
use crate::tui::views::{Link, findings, flows};
use crate::tui::widgets::{page_lines, waterfall_lines};
use crate::view::{Cell, Figure, Tone, Value};

/// The room for a figure's label, with the space after it.
const LABEL_COLUMNS: u16 = 11;

/// The content of the pane of details.
pub(crate) struct RowDetails {
    pub title: String,
    pub lines: Vec<Line>,
}

/// The details of a `row` of `report`, as lines that fit `columns`.
pub(crate) fn of_row(row: TableRow, report: &Report, columns: u16) -> RowDetails {
    match row {
        TableRow::Flow(flow) => RowDetails {
            title: format!(
                "Flow {}: {} {} → {}",
                flow.id,
                flow.protocol,
                flow.client.address(),
                flow.server.address()
            ),
            lines: flows::untitled_summary(flow, report, columns),
        },
        TableRow::Transaction(transaction) => {
            RowDetails { title: transaction.title(), lines: transaction_lines(transaction, columns) }
        }
        TableRow::Statement(statement) => {
            let mut figures = vec![
                Figure::new("Statement", statement.command.clone()),
                Figure::new("Total", Cell::from(statement.total).or_blank()),
            ];
            figures.extend(percentiles(&statement.latency));
            let title = format!("{} at {}", counted(statement.count, "run"), statement.server);
            RowDetails { title, lines: figure_lines(&figures, columns) }
        }
        TableRow::Ping(ping) => {
            let mut figures =
                vec![Figure::new("Answered", format!("{} of {}", count(ping.received), count(ping.sent)))];
            if !ping.unanswered_frames.is_empty() {
                let frames = Cell::from(Value::Frames(ping.unanswered_frames.clone()));
                figures.push(Figure::new("No reply", frames.with_tone(Tone::Warning)));
            }
            figures.extend(percentiles(&ping.rtt));
            let title = format!("{} to {}", ping.client, ping.server);
            RowDetails { title, lines: figure_lines(&figures, columns) }
        }
        TableRow::Route(route) => RowDetails {
            title: route_ends(route),
            lines: page_lines(columns, |page| render::text::block(page, &hops(route))),
        },
        TableRow::Service(service) => RowDetails { title: service.label(), lines: Vec::new() },
        TableRow::Talker(talker) => RowDetails { title: talker.ip.to_string(), lines: Vec::new() },
        TableRow::Finding(finding) => RowDetails {
            title: finding.kind.title().to_owned(),
            lines: figure_lines(&[Figure::new("Found", finding.text.clone())], columns),
        },
    }
}

fn percentiles(times: &TimeSummary) -> [Figure; 5] {
    let labelled = [
        ("Least", times.min),
        ("Median", times.p50),
        ("95%", times.p95),
        ("99%", times.p99),
        ("Most", times.max),
    ];
    labelled.map(|(label, time)| Figure::new(label, Cell::from(time).or_blank()))
}

/// How a transaction went, its waterfall, and the rest, with an empty line between them.
fn transaction_lines(transaction: &dyn Transaction, columns: u16) -> Vec<Line> {
    let details = transaction.details();
    let mut groups = vec![figure_lines(&details.outcome, columns)];
    if let Some(timing) = transaction.common().timing {
        groups.push(waterfall_lines(&timing.waterfall(), columns));
    }
    groups.push(figure_lines(&details.background, columns));
    groups.retain(|lines| !lines.is_empty());
    groups.join(&Line::new())
}

/// Each label with its value wrapped beside it. A value with no text takes no line.
fn figure_lines(figures: &[Figure], columns: u16) -> Vec<Line> {
    let mut lines = Vec::new();
    for figure in figures {
        let style = tone_style(figure.value.tone);
        let mut label = figure.label.as_str();
        for text in wrap(&figure.value.to_string(), columns.saturating_sub(LABEL_COLUMNS)) {
            lines.push(vec![span(DIM, format!("{label:0$}", usize::from(LABEL_COLUMNS))), span(style, text)]);
            label = "";
        }
    }
    lines
}

/// Where Enter leads from `row`.
pub(crate) fn packets_link(row: TableRow) -> Option<Link> {
    match row {
        TableRow::Flow(flow) => Some(Link::Packets(FrameSet::Flow(flow.id), None)),
        TableRow::Transaction(transaction) => {
            let common = transaction.common();
            Some(match transaction.frames_title() {
                Some(title) => Link::Packets(FrameSet::Frames(title, common.frames.to_vec()), None),
                None => Link::Packets(FrameSet::Flow(common.flow), common.first_frame()),
            })
        }
        TableRow::Service(service) => Link::to_filtered_packets(&Link::service_filter(service.server)),
        TableRow::Statement(statement) => {
            Some(Link::Packets(FrameSet::Flow(statement.slowest_flow), statement.slowest_frame))
        }
        TableRow::Ping(ping) => {
            let icmp = if ping.server.is_ipv4() { "icmp" } else { "icmpv6" };
            Link::to_filtered_packets(&format!(
                "{icmp} && {} && {}",
                Link::host_filter(ping.client),
                Link::host_filter(ping.server)
            ))
        }
        TableRow::Route(route) => {
            let mut frames: Vec<_> = route.hops.iter().flat_map(|hop| &hop.frames).copied().collect();
            frames.sort();
            frames.dedup();
            Some(Link::Packets(FrameSet::Frames(format!("Route to {}", route.target), frames), None))
        }
        TableRow::Talker(talker) => Link::to_filtered_packets(&Link::host_filter(talker.ip)),
        TableRow::Finding(finding) => findings::evidence(finding),
    }
}

/// The display filter for what `row` is about. A request is about its service.
pub(crate) fn filter_for(row: TableRow) -> Option<String> {
    Some(match row {
        TableRow::Flow(flow) => Link::flow_filter(flow.id),
        TableRow::Transaction(transaction) => Link::service_filter(transaction.common().server),
        TableRow::Service(service) => Link::service_filter(service.server),
        TableRow::Statement(statement) => Link::service_filter(statement.server),
        TableRow::Ping(ping) => Link::host_filter(ping.server),
        TableRow::Route(route) => Link::host_filter(route.target),
        TableRow::Talker(talker) => Link::host_filter(talker.ip),
        TableRow::Finding(finding) => return findings::filter_for(finding),
    })
}
