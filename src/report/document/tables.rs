//! The report's tables as sections of a document, cut to the rows that matter most.

use std::cmp::Reverse;

use crate::base::text::count;
use crate::metrics::probes::{HopRecord, TraceRecord};
use crate::proto::transaction::Rank;
use crate::report::Report;
use crate::report::tables::{TableKind, TableRow};
use crate::view::{Block, Section, Table, Tabulated};

/// Each route is a table of its own, so a short report has room for few.
const MAX_ROUTES: usize = 2;

/// The sections that show at most `limit` rows of `table`. That is one section, or none if the table has no notable
/// rows, except that each route has its own.
pub(crate) fn sections(table: TableKind, report: &Report, limit: usize) -> Vec<Section> {
    if table == TableKind::Routes {
        return route_sections(
            &report.traceroutes,
            if limit > super::ROWS { limit } else { limit.min(MAX_ROUTES) },
        );
    }
    if table == TableKind::Services {
        return Vec::from_iter(super::services::section(report, limit));
    }
    let rows = chosen_rows(table, report, limit);
    if rows.is_empty() {
        return Vec::new();
    }
    let mut blocks = vec![Block::Table(Table::of_records(&table.columns(), &rows))];
    blocks.extend(footnotes(&rows).into_iter().map(Block::aside));

    let total = table.total(report);
    let note = if table == TableKind::Talkers {
        // The report lists only the busiest hosts, and does not count the rest.
        format!("the {} {} over TCP and UDP", rows.len(), table.superlative())
    } else if rows.len() as u64 >= total {
        count(total)
    } else if rows.iter().any(is_ranked_as_failure) {
        format!("{} of {}, failures first and then the slowest", rows.len(), count(total))
    } else {
        format!("the {} {} of {}", rows.len(), table.superlative(), count(total))
    };
    vec![Section::new(table.title(), blocks).with_note(note)]
}

fn is_ranked_as_failure(row: &TableRow) -> bool {
    matches!(row, TableRow::Transaction(transaction) if transaction.rank() >= Rank::Failed)
}

/// The `limit` rows that [`TableKind::superlative`] describes. Flows come largest first, and others in their order.
fn chosen_rows(table: TableKind, report: &Report, limit: usize) -> Vec<TableRow<'_>> {
    let mut indices: Vec<_> = (0..table.notable(report)).collect();
    match table {
        TableKind::Flows => indices.sort_by_key(|&index| Reverse(report.flows[index].bytes())),
        TableKind::Pings => indices.sort_by_key(|&index| Reverse(report.pings[index].lost)),
        TableKind::Transactions(kind) => {
            indices.sort_by_key(|&index| Reverse(report.transaction(kind, index).map(|one| one.rank())));
        }
        // The report has these in order of importance.
        TableKind::Services
        | TableKind::Statements
        | TableKind::Routes
        | TableKind::Talkers
        | TableKind::Findings => {}
    }
    indices.truncate(limit);
    if table != TableKind::Flows {
        indices.sort();
    }
    indices.into_iter().filter_map(|index| table.row(report, index)).collect()
}

/// The footnotes of the transactions among `rows`, each once.
fn footnotes(rows: &[TableRow]) -> Vec<String> {
    let mut notes = Vec::new();
    for row in rows {
        let TableRow::Transaction(transaction) = row else { continue };
        for note in transaction.footnotes(rows.len() == 1) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    notes
}

fn route_sections(routes: &[TraceRecord], limit: usize) -> Vec<Section> {
    let mut sections = Vec::new();
    for (number, route) in (1..).zip(routes.iter().take(limit)) {
        let mut section =
            Section::new(TableKind::Routes.title(), vec![hops(route)]).with_note(route_ends(route));
        if number > 1 {
            section.anchor += &format!("-{number}");
        }
        sections.push(section);
    }
    sections
}

/// Where a route leads, such as "10.0.0.1 to 10.0.9.9, not reached".
pub(crate) fn route_ends(route: &TraceRecord) -> String {
    format!("{} to {}{}", route.client, route.target, if route.reached { "" } else { ", not reached" })
}

/// The table of a route's hops.
pub(crate) fn hops(route: &TraceRecord) -> Block {
    Block::Table(Table::of_records(&HopRecord::columns(), &route.hops))
}
