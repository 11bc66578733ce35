//! `--table`: one of the report's tables as CSV or NDJSON, for spreadsheets and databases.
//!
//! Columns are only ever added, at the end. An unknown figure is an empty cell in CSV and `null` in NDJSON.

use std::io::{self, Write};
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::Report;
use super::row_encoder::{Encoder, Exported};
use super::tables::{TableKind, TableRow};
use crate::base::units::{FrameNo, Timestamp};
use crate::capture::FrameFiles;
use crate::metrics::Record;
use crate::view::{Column, Row};

/// The tables that are known only at the end of a capture.
const SUMMARIES: [TableKind; 2] = [TableKind::Statements, TableKind::Findings];

/// The tables that `--table` can name.
impl ValueEnum for TableKind {
    fn value_variants<'a>() -> &'a [TableKind] {
        static EXPORTED: LazyLock<Vec<TableKind>> =
            LazyLock::new(|| TableKind::of_records().chain(SUMMARIES).collect());
        &EXPORTED
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.key()))
    }
}

impl TableKind {
    /// Whether its rows come from the report, and not from single records.
    pub(crate) fn is_summary(self) -> bool {
        SUMMARIES.contains(&self)
    }
}

/// How an exported table is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Csv,
    Ndjson,
}

/// Writes the rows of one table as the analysis finishes them.
pub(crate) struct TableWriter<W: Write> {
    table: TableKind,
    files: FrameFiles,
    /// The indices of the table's exported columns.
    columns: Vec<usize>,
    encoder: Encoder,
    out: W,
}

impl<W: Write> TableWriter<W> {
    /// Starts a table. Each row begins with the name of its file, so that many captures' tables can be joined.
    pub(crate) fn begin(table: TableKind, format: Format, files: FrameFiles, mut out: W) -> io::Result<Self> {
        let mut names = vec!["capture".to_owned(), "time".to_owned()];
        let mut columns = Vec::new();
        for (index, name) in Column::exported(&table.columns()) {
            columns.push(index);
            names.push(name.to_owned());
        }
        if format == Format::Csv {
            writeln!(out, "{}", names.join(","))?;
        }
        Ok(TableWriter { table, files, columns, encoder: Encoder::new(format, &names), out })
    }

    /// Writes `record` if it belongs in this table. `capture_start` is the time of the capture's first frame.
    pub(crate) fn record(&mut self, record: &Record, capture_start: Option<Timestamp>) -> io::Result<()> {
        let (row, start) = match record {
            Record::Flow(flow) if self.table == TableKind::Flows => (TableRow::Flow(flow), flow.start),
            Record::Transaction(transaction) if self.table == TableKind::Transactions(transaction.kind()) => {
                (TableRow::Transaction(transaction.as_ref()), transaction.common().start)
            }
            _ => return Ok(()),
        };
        self.write_row(row, capture_start.map(|capture_start| capture_start + start))
    }

    /// Writes the rows of a table that is known only at the end, as the findings are. They carry the capture's start.
    pub(crate) fn findings(&mut self, report: &Report) -> io::Result<()> {
        if self.table.is_summary() {
            for row in self.table.rows(report) {
                self.write_row(row, report.capture.start)?;
            }
        }
        Ok(())
    }

    /// Sends all the rows so far to the output.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn write_row(&mut self, row: TableRow, time: Option<Timestamp>) -> io::Result<()> {
        let frame = match row {
            TableRow::Statement(statement) => statement.slowest_frame,
            _ => row.first_frame(),
        };
        // A row that names no frame is about the whole capture, and goes with the file in which that starts.
        let file = self.files.name_of(frame.unwrap_or(FrameNo(1)))?;
        self.encoder.begin_row();
        self.encoder.add(Exported::Text(file))?;
        self.encoder.add(time.map_or(Exported::Null, Exported::Date))?;
        for &column in &self.columns {
            self.encoder.add(Exported::from(&row.cell(column).value))?;
        }
        self.out.write_all(self.encoder.end_row())
    }
}
