//! A report as JSON, with each item of a list on its own line.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use super::Report;
use super::model::FORMAT_VERSION;
use crate::text::acts_on_terminal;

/// JSON requires only the C0 controls to be escaped. The rest could still act on a terminal.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().fold(0, u8::max) < 0x7f {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| {
            if acts_on_terminal(c) { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") }
        })
    }
}

/// Writes one value on one line, without ending it.
pub fn write_value(out: &mut impl Write, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(out, TerminalSafe))?)
}

fn write_list(out: &mut impl Write, key: &str, items: &[impl Serialize]) -> io::Result<()> {
    write!(out, ",\n\"{key}\":[")?;
    for (index, item) in items.iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        write_value(out, item)?;
    }
    out.write_all(b"]")
}

pub fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    write!(out, "{{\"version\":{FORMAT_VERSION},\n\"healthy\":{},\n\"capture\":", report.is_healthy())?;
    write_value(out, &report.capture)?;
    write_list(out, "findings", &report.findings)?;
    write_list(out, "flows", &report.flows)?;
    write_list(out, "dns", &report.dns)?;
    write_list(out, "http", &report.http)?;
    write_list(out, "tls", &report.tls)?;
    write_list(out, "pings", &report.pings)?;
    write_list(out, "traceroutes", &report.traceroutes)?;
    write_list(out, "services", &report.services)?;
    write_list(out, "talkers", &report.talkers)?;
    out.write_all(b"}\n")
}
