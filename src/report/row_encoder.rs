//! One row of an exported table, as a line of CSV (RFC 4180) or of NDJSON.

use std::fmt::{self, Write as _};
use std::io;
use std::net::IpAddr;

use super::export::Format;
use crate::base::json::write_value;
use crate::base::text::{inert, write_ip};
use crate::base::units::Timestamp;
use crate::view::Value;

/// A value as one of JSON's types.
#[derive(Clone, Copy)]
pub(super) enum Exported<'a> {
    Null,
    Flag(bool),
    Integer(u64),
    Decimal(f64),
    Text(&'a str),
    Date(Timestamp),
    Ip(IpAddr),
    /// Any other value, which is exported as people read it.
    Displayed(&'a Value),
}

impl<'a> From<&'a Value> for Exported<'a> {
    #[inline]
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
            Value::Ip(address) => Exported::Ip(*address),
            Value::Socket(_) | Value::Prose(_) | Value::Frames(_) => Exported::Displayed(value),
        }
    }
}

/// Builds rows: call `begin_row`, then `add` for each column, and then `end_row`.
pub(super) struct Encoder {
    format: Format,
    /// What precedes each value of a row in NDJSON, such as `,"flow":`.
    keys: Vec<String>,
    row: Vec<u8>,
    next_column: usize,
    /// The text of the value being written. It is kept only for its allocation.
    text: String,
}

impl Encoder {
    /// An encoder for columns with these `names`, which must need no quoting.
    pub(super) fn new(format: Format, names: &[String]) -> Encoder {
        let key = |(position, name)| format!("{}\"{name}\":", if position == 0 { '{' } else { ',' });
        let keys = names.iter().enumerate().map(key).collect();
        Encoder { format, keys, row: Vec::new(), next_column: 0, text: String::new() }
    }

    pub(super) fn begin_row(&mut self) {
        self.row.clear();
        self.next_column = 0;
    }

    /// Adds the value of the next column. Numbers and flags are spelled alike in both formats.
    #[inline]
    pub(super) fn add(&mut self, value: Exported) -> io::Result<()> {
        match self.format {
            Format::Csv if self.next_column == 0 => {}
            Format::Csv => self.row.push(b','),
            Format::Ndjson => self.row.extend_from_slice(self.keys[self.next_column].as_bytes()),
        }
        self.next_column += 1;
        match value {
            Exported::Null if self.format == Format::Csv => Ok(()),
            Exported::Null => write_value(&mut self.row, &()),
            Exported::Flag(is_set) => write_value(&mut self.row, &is_set),
            // Most figures of most rows are one digit, which is not worth a call to copy.
            Exported::Integer(digit @ ..10) => {
                self.row.push(b'0' + digit as u8);
                Ok(())
            }
            Exported::Integer(number) => write_value(&mut self.row, &number),
            Exported::Decimal(number) => write_value(&mut self.row, &number),
            Exported::Text(text) => write_text(&mut self.row, self.format, text),
            Exported::Date(time) => self.add_written(|text| write!(text, "{time:.6}")),
            Exported::Ip(address) => self.add_written(|text| write_ip(text, address)),
            Exported::Displayed(value) => self.add_written(|text| write!(text, "{value}")),
        }
    }

    /// Adds the text that `write` gives.
    fn add_written(&mut self, write: impl FnOnce(&mut String) -> fmt::Result) -> io::Result<()> {
        self.text.clear();
        write(&mut self.text).map_err(io::Error::other)?;
        write_text(&mut self.row, self.format, &self.text)
    }

    /// The row's whole line.
    pub(super) fn end_row(&mut self) -> &[u8] {
        if self.format == Format::Ndjson {
            self.row.push(b'}');
        }
        self.row.push(b'\n');
        &self.row
    }
}

fn write_text(row: &mut Vec<u8>, format: Format, text: &str) -> io::Result<()> {
    if format == Format::Ndjson {
        return write_value(row, text);
    }
    // This escapes line breaks too, so only a comma or a quote needs quoting.
    let text = inert(text);
    if text.bytes().any(|byte| matches!(byte, b',' | b'"')) {
        row.extend_from_slice(format!("\"{}\"", text.replace('"', "\"\"")).as_bytes());
    } else {
        row.extend_from_slice(text.as_bytes());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_csv_reader_gets_back_each_text_with_its_controls_escaped() {
        let texts = ["plain", "a,b", "say \"hi\"", "two\r\nlines", "=1+1", ""];
        let mut encoder = Encoder::new(Format::Csv, &[]);
        encoder.begin_row();
        for text in texts {
            encoder.add(Exported::Text(text)).unwrap();
        }
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(encoder.end_row());
        let rows: Vec<Vec<String>> = reader.deserialize().map(Result::unwrap).collect();
        assert_eq!(rows, [["plain", "a,b", "say \"hi\"", "two\\r\\nlines", "'=1+1", ""]]);
    }
}
