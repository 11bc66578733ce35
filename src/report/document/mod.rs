//! A report as a [`Document`] for people to read.
//!
//! [`summary`] and [`one_flow`] are the text reports. The web page is made of the same sections, with more rows.

pub(crate) mod capture;
pub(crate) mod findings;
mod flow;
pub(crate) mod services;
pub(crate) mod tables;
pub(crate) mod time_budgets;

pub(crate) use self::flow::{one_flow, one_flow_of_many};
use super::tables::TableKind;
use super::{Report, words};
use crate::view::Document;

/// Rows in each table of the summary, which should fit about one screen.
pub(crate) const ROWS: usize = 5;
/// Rows in each table of the report on one flow. A connection with more requests has its failed and slowest listed.
pub(crate) const ROWS_OF_ONE_FLOW: usize = 40;
/// Findings about the network that a text report gives in full.
const FINDINGS: usize = 8;
/// Rows in the summary's table of services, which only adds to the tables above it.
const SERVICE_ROWS: usize = 3;

/// The whole capture on about one screen, findings first. `report` should have kept [`ROWS`] of each list.
pub(crate) fn summary(report: &Report) -> Document {
    summary_with_rows(report, None)
}

/// The [`summary`], with `top` rows in each table if that is given. `report` should have kept as many.
pub(crate) fn summary_with_rows(report: &Report, top: Option<usize>) -> Document {
    let rows = top.unwrap_or(ROWS);
    let title = words::file_list(report.capture.files.iter().map(String::as_str)).unwrap_or_default();
    let mut document = Document {
        title: title.into(),
        subtitle: None,
        lead: capture::in_sentences(report),
        sections: Vec::new(),
    };
    if report.capture.packets == 0 && report.scope.is_none() {
        return document;
    }
    let sections = &mut document.sections;
    sections.push(findings::section(report, rows.max(FINDINGS)));
    for table in TableKind::of_records() {
        for mut section in tables::sections(table, report, rows) {
            if table == TableKind::Flows {
                section.note += "; --flow N details one";
            }
            sections.push(section);
        }
    }
    sections.extend(tables::sections(TableKind::Statements, report, rows));
    let service_rows = top.unwrap_or(SERVICE_ROWS);
    if let Some(mut section) = services::section(report, service_rows) {
        section.blocks.extend(services::sparklines(report, service_rows));
        sections.push(section);
    }
    sections.extend(time_budgets::slowest(report));
    sections.extend(tables::sections(TableKind::Pings, report, rows));
    sections.extend(tables::sections(TableKind::Routes, report, rows));
    sections.extend(tables::sections(TableKind::Talkers, report, rows));
    sections.extend(capture::round_trips(&report.capture));
    document
}
