//! The report's tables. Each has its columns declared once, and every output reaches them through [`TableKind`].
//!
//! The columns of a kind of transaction are declared beside its type, in `proto`. The others are in this folder.

mod findings;
mod flows;
mod latencies;
mod talkers;

use super::{Report, Service, Statement, Talker};
use crate::base::units::{FlowId, FrameNo};
use crate::findings::Finding;
use crate::metrics::flow::FlowRecord;
use crate::metrics::probes::{PingRecord, TraceRecord};
use crate::proto::registry::TRANSACTION_KINDS;
use crate::proto::transaction::{Transaction, TransactionKind};
use crate::view::{Cell, Column, Row, Tabulated};

/// Percentiles of fewer latencies than this say no more than the table of the transactions does.
const SAMPLES_FOR_PERCENTILES: u64 = 10;
/// With fewer hosts than this, each received what the other sent, and the flows have said it all.
const HOSTS_FOR_TALKERS: usize = 3;

/// One of the tables of a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TableKind {
    /// TCP and UDP flows.
    Flows,
    /// The transactions of one kind.
    Transactions(&'static TransactionKind),
    /// The latency of each server.
    Services,
    /// Database queries grouped by statement.
    Statements,
    /// The pings between each pair of hosts.
    Pings,
    /// Traceroutes.
    Routes,
    /// The hosts with the most traffic.
    Talkers,
    /// Findings, which are a table only when exported.
    Findings,
}

impl TableKind {
    /// Flows and each kind of transaction: the tables with a row for each record of the analysis.
    pub(crate) fn of_records() -> impl Iterator<Item = TableKind> {
        let transactions = TRANSACTION_KINDS.iter().copied().map(TableKind::Transactions);
        [TableKind::Flows].into_iter().chain(transactions)
    }

    /// The tables that people read, in the order in which every output has them. After them, documents have
    /// [`TableKind::Talkers`], which the UI has in its overview and not as a tab.
    pub(crate) fn shown() -> impl Iterator<Item = TableKind> {
        TableKind::of_records().chain([
            TableKind::Services,
            TableKind::Statements,
            TableKind::Pings,
            TableKind::Routes,
        ])
    }

    /// Its key in the JSON report, which is also its name after `--table`.
    pub(crate) fn key(self) -> &'static str {
        match self {
            TableKind::Flows => "flows",
            TableKind::Transactions(kind) => kind.key,
            TableKind::Services => "services",
            TableKind::Statements => "statements",
            TableKind::Pings => "pings",
            TableKind::Routes => "traceroutes",
            TableKind::Talkers => "talkers",
            TableKind::Findings => "findings",
        }
    }

    /// Its name in a word, for a tab or a heading.
    pub(crate) fn title(self) -> &'static str {
        match self {
            TableKind::Flows => "Flows",
            TableKind::Transactions(kind) => kind.title,
            TableKind::Services => "Services",
            TableKind::Statements => "Statements",
            TableKind::Pings => "Ping",
            TableKind::Routes => "Route",
            TableKind::Talkers => "Top talkers",
            TableKind::Findings => "Findings",
        }
    }

    /// What its rows are called in a sentence.
    pub(crate) fn plural(self) -> &'static str {
        match self {
            TableKind::Transactions(kind) => kind.presentation.plural,
            _ => self.key(),
        }
    }

    /// Which rows are listed when there is no room for all, as in "the 5 largest of 1,200".
    pub(crate) fn superlative(self) -> &'static str {
        match self {
            TableKind::Flows => "largest",
            TableKind::Transactions(_) => "slowest",
            TableKind::Services => "busiest",
            TableKind::Statements => "costliest",
            TableKind::Pings => "lossiest",
            TableKind::Routes => "first",
            TableKind::Talkers => "busiest",
            TableKind::Findings => "worst",
        }
    }

    /// Its columns, by the indices that [`TableRow`] takes.
    pub(crate) fn columns(self) -> Vec<Column> {
        match self {
            TableKind::Flows => FlowRecord::columns(),
            TableKind::Transactions(kind) => (kind.presentation.columns)(),
            TableKind::Services => Service::columns(),
            TableKind::Statements => Statement::columns(),
            TableKind::Pings => PingRecord::columns(),
            TableKind::Routes => TraceRecord::columns(),
            TableKind::Talkers => Talker::columns(),
            TableKind::Findings => Finding::columns(),
        }
    }

    /// How many rows `report` has kept.
    pub(crate) fn kept(self, report: &Report) -> usize {
        match self {
            TableKind::Flows => report.flows.len(),
            TableKind::Transactions(kind) => report.kept_transactions(kind),
            TableKind::Services => report.services.len(),
            TableKind::Statements => report.statements.len(),
            TableKind::Pings => report.pings.len(),
            TableKind::Routes => report.traceroutes.len(),
            TableKind::Talkers => report.talkers.len(),
            TableKind::Findings => report.findings.len(),
        }
    }

    /// How many rows the capture had, kept or not.
    pub(crate) fn total(self, report: &Report) -> u64 {
        let counts = &report.capture.counts;
        match self {
            TableKind::Flows => counts.flows(),
            TableKind::Transactions(kind) => counts.transactions(kind),
            _ => self.kept(report) as u64,
        }
    }

    /// How many rows, from the first, deserve a place in a summary. A table with none is left out of it.
    pub(crate) fn notable(self, report: &Report) -> usize {
        match self {
            TableKind::Services => {
                report.services.partition_point(|service| service.count >= SAMPLES_FOR_PERCENTILES)
            }
            // One statement says no more than its service does, and ones that ran once no more than the queries do.
            TableKind::Statements
                if report.statements.len() < 2
                    || report.statements.iter().all(|statement| statement.count == 1) =>
            {
                0
            }
            TableKind::Talkers if report.talkers.len() < HOSTS_FOR_TALKERS => 0,
            _ => self.kept(report),
        }
    }

    /// The row at `index` among those that `report` has kept.
    pub(crate) fn row(self, report: &Report, index: usize) -> Option<TableRow<'_>> {
        Some(match self {
            TableKind::Flows => TableRow::Flow(report.flows.get(index)?),
            TableKind::Transactions(kind) => TableRow::Transaction(report.transaction(kind, index)?),
            TableKind::Services => TableRow::Service(report.services.get(index)?),
            TableKind::Statements => TableRow::Statement(report.statements.get(index)?),
            TableKind::Pings => TableRow::Ping(report.pings.get(index)?),
            TableKind::Routes => TableRow::Route(report.traceroutes.get(index)?),
            TableKind::Talkers => TableRow::Talker(report.talkers.get(index)?),
            TableKind::Findings => TableRow::Finding(report.findings.get(index)?),
        })
    }

    /// All the rows that `report` has kept, in its order.
    pub(crate) fn rows(self, report: &Report) -> impl Iterator<Item = TableRow<'_>> {
        (0..).map_while(move |index| self.row(report, index))
    }
}

/// One row of any of the report's tables.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TableRow<'a> {
    /// A row of [`TableKind::Flows`].
    Flow(&'a FlowRecord),
    /// A row of [`TableKind::Transactions`].
    Transaction(&'a dyn Transaction),
    /// A row of [`TableKind::Services`].
    Service(&'a Service),
    /// A row of [`TableKind::Statements`].
    Statement(&'a Statement),
    /// A row of [`TableKind::Pings`].
    Ping(&'a PingRecord),
    /// A row of [`TableKind::Routes`].
    Route(&'a TraceRecord),
    /// A row of [`TableKind::Talkers`].
    Talker(&'a Talker),
    /// A row of [`TableKind::Findings`].
    Finding(&'a Finding),
}

impl TableRow<'_> {
    /// The frame with which it starts. That is the same in every report on a growing capture.
    pub(crate) fn first_frame(self) -> Option<FrameNo> {
        match self {
            TableRow::Flow(flow) => Some(flow.first_frame),
            TableRow::Transaction(transaction) => transaction.common().first_frame(),
            TableRow::Service(_) | TableRow::Statement(_) | TableRow::Talker(_) => None,
            TableRow::Ping(ping) => Some(ping.first_frame),
            TableRow::Route(route) => route.hops.iter().flat_map(|hop| &hop.frames).min().copied(),
            TableRow::Finding(finding) => finding.frames.first().copied(),
        }
    }

    /// The flow that it belongs to, if it belongs to just one.
    pub(crate) fn flow(self) -> Option<FlowId> {
        match self {
            TableRow::Flow(flow) => Some(flow.id),
            TableRow::Transaction(transaction) => Some(transaction.common().flow),
            _ => None,
        }
    }
}

impl Row for TableRow<'_> {
    fn cell(&self, index: usize) -> Cell {
        match *self {
            TableRow::Flow(flow) => flow.cell(index),
            TableRow::Transaction(transaction) => transaction.cell(index),
            TableRow::Service(service) => service.cell(index),
            TableRow::Statement(statement) => statement.cell(index),
            TableRow::Ping(ping) => ping.cell(index),
            TableRow::Route(route) => route.cell(index),
            TableRow::Talker(talker) => talker.cell(index),
            TableRow::Finding(finding) => finding.cell(index),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_table_has_two_columns_of_one_name() {
        for table in TableKind::shown().chain([TableKind::Talkers, TableKind::Findings]) {
            let columns = table.columns();
            let names = Column::exported(&columns).map(|(_, name)| name.to_owned());
            let titles = Column::shown(&columns).map(|(_, heading)| heading.title.into_owned());
            let mut seen = HashSet::new();
            for name in names.chain(titles) {
                assert!(seen.insert(name.clone()), "{} has `{name}` twice", table.key());
            }
        }
    }
}
