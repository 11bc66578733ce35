//! The rows of a table in the order that the user chose.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;
use std::sync::Arc;

use crate::base::units::FrameNo;
use crate::report::Report;
use crate::report::tables::{TableKind, TableRow};
use crate::view::{Row, SortKey};

/// One table of a report, sorted. It holds the report, so its rows stay valid while a newer one is being sorted.
pub(crate) struct SortedRows {
    report: Arc<Report>,
    table: TableKind,
    entries: Vec<Entry>,
}

struct Entry {
    /// The row's index in the report.
    index: u32,
    /// By this the same record is found again in a later report.
    first_frame: Option<FrameNo>,
}

impl SortedRows {
    /// Sorts by the typed values of `column`. Equal rows keep the report's order.
    pub(crate) fn new(
        report: Arc<Report>,
        table: TableKind,
        column: usize,
        is_descending: bool,
    ) -> SortedRows {
        let mut keys = Vec::new();
        let mut entries = Vec::new();
        for (index, row) in (0..).zip(table.rows(&report)) {
            keys.push(row.cell(column).sort_key());
            entries.push(Entry { index, first_frame: row.first_frame() });
        }
        entries.sort_by(|a, b| compare(&keys[a.index as usize], &keys[b.index as usize], is_descending));
        SortedRows { report, table, entries }
    }

    /// Puts the transactions of `table` that failed first, the newest at the top, and then the others, slowest first.
    pub(crate) fn worst_first(report: Arc<Report>, table: TableKind) -> SortedRows {
        let mut ranked = Vec::new();
        for (index, row) in (0..).zip(table.rows(&report)) {
            let TableRow::Transaction(transaction) = row else { continue };
            let failed_at = transaction.common().outcome.is_failure().then(|| transaction.period().end);
            ranked.push((
                Reverse((failed_at, transaction.rank())),
                Entry { index, first_frame: row.first_frame() },
            ));
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        SortedRows { report, table, entries: ranked.into_iter().map(|(_, entry)| entry).collect() }
    }

    /// The report that the rows are from.
    pub(crate) fn report(&self) -> &Report {
        &self.report
    }

    /// How many rows there are.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The row at `position` in the sorted order.
    pub(crate) fn row(&self, position: usize) -> Option<TableRow<'_>> {
        self.table.row(&self.report, self.entries.get(position)?.index as usize)
    }

    /// The rows at `positions` in the sorted order.
    pub(crate) fn range(&self, positions: Range<usize>) -> impl Iterator<Item = TableRow<'_>> {
        positions.filter_map(|position| self.row(position))
    }

    /// The position of the row that starts with `first_frame`. Several rows may, so `likely` is tried first.
    pub(crate) fn position_of(&self, first_frame: FrameNo, likely: usize) -> Option<usize> {
        let is_it = |entry: &Entry| entry.first_frame == Some(first_frame);
        if self.entries.get(likely).is_some_and(is_it) {
            return Some(likely);
        }
        self.entries.iter().position(is_it)
    }
}

/// Orders two keys. A missing value comes last in either direction.
pub(crate) fn compare(a: &SortKey, b: &SortKey, is_descending: bool) -> Ordering {
    match (a, b) {
        (SortKey::Missing, SortKey::Missing) => Ordering::Equal,
        (SortKey::Missing, _) => Ordering::Greater,
        (_, SortKey::Missing) => Ordering::Less,
        _ if is_descending => b.cmp(a),
        _ => a.cmp(b),
    }
}
