//! `--table`: one of the report's tables as CSV or NDJSON, for spreadsheets and databases.
//!
//! Columns are only ever added, at the end. An unknown figure is an empty cell in CSV and `null` in NDJSON.

use std::io::{self, Write};
use std::sync::LazyLock;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::{Serialize, Serializer};

use super::Report;
use super::tables::{TableKind, TableRow};
use crate::base::json::write_value;
use crate::base::text::inert;
use crate::base::units::{FrameNo, Timestamp};
use crate::capture::FrameFiles;
use crate::metrics::Record;
use crate::view::{Column, Row, Value};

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
    encoder: Encoder<W>,
}

impl<W: Write> TableWriter<W> {
    /// Starts a table. Each row begins with the name of its file, so that many captures' tables can be joined.
    pub(crate) fn begin(table: TableKind, format: Format, files: FrameFiles, out: W) -> io::Result<Self> {
        let mut names = vec!["capture".to_owned(), "time".to_owned()];
        let mut columns = Vec::new();
        for (index, name) in Column::exported(&table.columns()) {
            columns.push(index);
            names.push(name.to_owned());
        }
        let encoder = Encoder::begin(format, &names, out)?;
        Ok(TableWriter { table, files, columns, encoder })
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
        if SUMMARIES.contains(&self.table) {
            for row in self.table.rows(report) {
                self.write_row(row, report.capture.start)?;
            }
        }
        Ok(())
    }

    /// Sends all the rows so far to the output.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Csv { out, .. } => out.flush(),
            Encoder::Ndjson { out, .. } => out.flush(),
        }
    }

    fn write_row(&mut self, row: TableRow, time: Option<Timestamp>) -> io::Result<()> {
        let time = time.map_or(Value::Unknown, |time| Value::Text(format!("{time:.6}").into()));
        let frame = match row {
            TableRow::Statement(statement) => statement.slowest_frame,
            _ => row.first_frame(),
        };
        // A row that names no frame is about the whole capture, and goes with the file in which that starts.
        let file = self.files.name_of(frame.unwrap_or(FrameNo(1)))?;
        self.encoder.write_field(0, &Value::Text(file.to_owned().into()))?;
        self.encoder.write_field(1, &time)?;
        for (position, &column) in (2..).zip(&self.columns) {
            self.encoder.write_field(position, &row.cell(column).value)?;
        }
        self.encoder.end_row()
    }
}

/// The output, with what its format keeps from row to row.
enum Encoder<W: Write> {
    Csv {
        out: Box<csv::Writer<W>>,
        /// The text of the field being written. It is kept only for its allocation.
        field: Vec<u8>,
    },
    Ndjson {
        out: W,
        /// What precedes each value of a row, such as `,"flow":`.
        keys: Vec<String>,
    },
}

impl<W: Write> Encoder<W> {
    fn begin(format: Format, names: &[String], out: W) -> io::Result<Self> {
        match format {
            Format::Csv => {
                // A caller may go on after a failed write, which leaves a row short.
                let mut out = csv::WriterBuilder::new().flexible(true).from_writer(out);
                out.write_record(names).map_err(into_io_error)?;
                Ok(Encoder::Csv { out: Box::new(out), field: Vec::new() })
            }
            Format::Ndjson => {
                let key = |(position, name)| format!("{}\"{name}\":", if position == 0 { '{' } else { ',' });
                Ok(Encoder::Ndjson { out, keys: names.iter().enumerate().map(key).collect() })
            }
        }
    }

    fn write_field(&mut self, position: usize, value: &Value) -> io::Result<()> {
        match self {
            Encoder::Csv { out, field } => {
                field.clear();
                write_csv_field(field, value)?;
                out.write_field(&field).map_err(into_io_error)
            }
            Encoder::Ndjson { out, keys } => {
                out.write_all(keys[position].as_bytes())?;
                write_value(out, &Exported::from(value))
            }
        }
    }

    fn end_row(&mut self) -> io::Result<()> {
        match self {
            Encoder::Csv { out, .. } => out.write_record(None::<&[u8]>).map_err(into_io_error),
            Encoder::Ndjson { out, .. } => out.write_all(b"}\n"),
        }
    }
}

/// Unwraps the error of the output itself. csv's own conversion would hide that it was a closed pipe.
fn into_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("cannot write CSV: {other:?}")),
    }
}

/// A value as one of JSON's types.
enum Exported<'a> {
    Null,
    Flag(bool),
    Integer(u64),
    Decimal(f64),
    Text(&'a str),
    /// A value, such as an address, that is exported as people read it.
    Displayed(&'a Value),
}

impl<'a> From<&'a Value> for Exported<'a> {
    fn from(value: &'a Value) -> Exported<'a> {
        match value {
            Value::Blank | Value::Unknown => Exported::Null,
            Value::Flag(is_set) => Exported::Flag(*is_set),
            Value::Number(number) | Value::Count(number) | Value::Bytes(number) | Value::Rate(number) => {
                Exported::Integer(*number)
            }
            Value::Frame(frame) => Exported::Integer(frame.0.into()),
            Value::Flow(flow) => Exported::Integer(flow.0.into()),
            Value::Duration(time) => Exported::Decimal(time.as_millis()),
            Value::Seconds(time) => Exported::Decimal(time.as_secs()),
            Value::Share(share) => Exported::Decimal(*share),
            Value::Text(text) => Exported::Text(text),
            Value::Ip(_) | Value::Socket(_) | Value::Prose(_) | Value::Frames(_) => {
                Exported::Displayed(value)
            }
        }
    }
}

impl Serialize for Exported<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Exported::Null => out.serialize_none(),
            Exported::Flag(is_set) => out.serialize_bool(is_set),
            Exported::Integer(number) => out.serialize_u64(number),
            Exported::Decimal(number) => out.serialize_f64(number),
            Exported::Text(text) => out.serialize_str(text),
            Exported::Displayed(value) => out.collect_str(value),
        }
    }
}

/// Appends the unquoted text of a CSV field. Numbers and flags are spelled as in JSON.
fn write_csv_field(field: &mut Vec<u8>, value: &Value) -> io::Result<()> {
    match Exported::from(value) {
        Exported::Null => {}
        Exported::Text(text) => field.extend_from_slice(inert(text).as_bytes()),
        Exported::Displayed(value) => field.extend_from_slice(inert(&value.to_string()).as_bytes()),
        scalar => write_value(field, &scalar)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    struct ClosedPipe;

    impl Write for ClosedPipe {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_closed_pipe_is_reported_as_one_each_time() {
        let mut encoder = Encoder::begin(Format::Csv, &["text".to_owned()], ClosedPipe).unwrap();
        let longer_than_the_buffer = Value::Text("x".repeat(1 << 20).into());
        for _ in 0..2 {
            let error = encoder.write_field(0, &longer_than_the_buffer).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
        }
    }
}
