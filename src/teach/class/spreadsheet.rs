//! Tables as spreadsheets save them, and as they can safely open them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::base::text::inert;

/// Far more than a roster or the sheets of a whole class take. It keeps a wrong file from being read whole.
const MAX_FILE_BYTES: u64 = 10_000_000;
/// A title, a date and a few empty rows may stand above the headings.
const MAX_ROWS_ABOVE_HEADINGS: usize = 20;
/// Where the decimal mark is a comma, spreadsheets put semicolons between cells.
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
/// How the files of Excel and of LibreOffice begin: as ZIP archives, or in Excel's older format.
const WORKBOOK_SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

/// Why a file gives no table. It displays as what follows the file's name in a sentence.
#[derive(Debug, thiserror::Error)]
pub(super) enum TableError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is over 10 MB, which is too large for a roster or an answer sheet")]
    TooLarge,
    #[error("is a workbook or an archive: save it as CSV, or unpack it")]
    Workbook,
    #[error("has no row of headings with {0}")]
    NoHeadings(&'static str),
}

/// The rows under a table's headings.
pub(super) struct Spreadsheet {
    /// In lower case.
    pub headings: Vec<String>,
    /// None of them is empty.
    pub rows: Vec<Row>,
    pub delimiter: char,
}

pub(super) struct Row {
    /// The line of the file in which it starts.
    pub line: u64,
    pub cells: Vec<String>,
}

impl Row {
    /// A row may end early, and then the rest of its cells are empty.
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.trim())
    }
}

/// The headings by which a table is recognised.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// For each column that it must have, the headings that it may go by.
    pub columns: &'static [&'static [&'static str]],
    /// Names them in an error.
    pub description: &'static str,
}

impl Spreadsheet {
    pub(super) fn open(path: &Path, wanted: Wanted) -> Result<Spreadsheet, TableError> {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(TableError::TooLarge);
        }
        Spreadsheet::parse(&bytes, wanted)
    }

    pub(super) fn parse(bytes: &[u8], wanted: Wanted) -> Result<Spreadsheet, TableError> {
        if WORKBOOK_SIGNATURES.iter().any(|signature| bytes.starts_with(signature)) {
            return Err(TableError::Workbook);
        }
        // This follows a byte order mark, so it reads UTF-16 too.
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let has_columns =
            |table: &Spreadsheet| wanted.columns.iter().all(|names| table.column(names).is_some());
        let as_saved = DELIMITERS.into_iter().map(|delimiter| (delimiter, rows_of(&text, delimiter)));
        let rejoined =
            DELIMITERS.into_iter().map(|delimiter| (delimiter, split_first_cells(rows_of(&text, delimiter))));
        for (delimiter, mut rows) in as_saved.chain(rejoined) {
            for index in 0..rows.len().min(MAX_ROWS_ABOVE_HEADINGS) {
                let headings = rows[index].cells.iter().map(|cell| cell.trim().to_lowercase()).collect();
                let table = Spreadsheet { headings, rows: Vec::new(), delimiter: delimiter.into() };
                if has_columns(&table) {
                    return Ok(Spreadsheet { rows: rows.split_off(index + 1), ..table });
                }
            }
        }
        Err(TableError::NoHeadings(wanted.description))
    }

    /// The column under the first of `names` that is a heading.
    pub(super) fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.headings.iter().position(|heading| heading == name))
    }
}

/// The rows that have any text.
fn rows_of(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    // Text in memory with rows of any length gives the reader nothing to fail on.
    for record in reader.records().map_while(Result::ok) {
        // The reader's own count of lines is one short after a CRLF or an empty line.
        let rest =
            text.get(record.position().map_or(0, |position| position.byte() as usize)..).unwrap_or_default();
        let start = text.len() - rest.trim_start_matches(['\r', '\n']).len();
        line += text.get(counted_to..start).map_or(0, |passed| passed.matches('\n').count() as u64);
        counted_to = start;
        if record.iter().any(|cell| !cell.trim().is_empty()) {
            rows.push(Row { line, cells: record.iter().map(str::to_owned).collect() });
        }
    }
    rows
}

/// Undoes what a spreadsheet that expects semicolons does to a file with commas: it puts each whole line in the first
/// column. What was typed in the next column is then the line's last cell.
fn split_first_cells(mut rows: Vec<Row>) -> Vec<Row> {
    for row in &mut rows {
        let Some(Row { mut cells, .. }) = rows_of(row.cell(0), b',').pop() else { continue };
        let typed_beside = row.cells.iter().skip(1).find(|cell| !cell.trim().is_empty());
        if let (Some(last), Some(typed)) = (cells.last_mut(), typed_beside)
            && last.is_empty()
        {
            last.clone_from(typed);
        }
        row.cells = cells;
    }
    rows
}

/// Writes `rows` as CSV in which no cell is a formula.
pub(super) fn to_csv<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings)?;
    for row in rows {
        writer.write_record(row.map(|cell| inert(&cell).into_owned()))?;
    }
    let mut bytes = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
    // Excel takes a file for UTF-8 only if it has a byte order mark.
    if !bytes.is_ascii() {
        bytes.splice(0..0, "\u{feff}".bytes());
    }
    Ok(bytes)
}
