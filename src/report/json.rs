//! A report as JSON, with each item of a list on its own line.

use std::io::{self, IoSlice, Write};
use std::ops::Range;

use super::Report;
use super::model::FORMAT_VERSION;
use crate::base::json::{WriteJson, write_value};
use crate::base::units::FrameNo;
use crate::metrics::Record;
use crate::proto::transaction::PerKind;

/// `IOV_MAX` on Linux and macOS: how many slices one call of `writev` takes.
const MAX_SLICES_PER_WRITE: usize = 1024;
/// The size of each buffer of a list's text. With many buffers, none has to be copied as the list grows.
const BUFFER_BYTES: usize = 4 << 20;
/// A buffer with less room than this takes no more items. A longer item is rare, and only makes its buffer grow.
const ROOM_FOR_AN_ITEM_BYTES: usize = 16 << 10;

/// The report's long lists, turned into text while the analysis is still running.
#[derive(Default)]
pub(crate) struct Lists {
    flows: ListText,
    transactions: PerKind<ListText>,
}

impl Lists {
    /// Adds a record to the list of its kind.
    pub(crate) fn add(&mut self, record: &Record) -> io::Result<()> {
        match record {
            Record::Flow(flow) => self.flows.add(Some(flow.first_frame), flow),
            Record::Transaction(transaction) => {
                let first_frame = transaction.common().first_frame();
                self.transactions[transaction.kind()].add(first_frame, transaction.as_ref())
            }
        }
    }

    /// Writes `report` with these lists in place of its own.
    pub(crate) fn write(self, out: &mut impl Write, report: &Report) -> io::Result<()> {
        write!(out, "{{\"version\":{FORMAT_VERSION},\n\"healthy\":{},\n\"verdict\":", report.is_healthy())?;
        write_value(out, &report.verdict())?;
        out.write_all(b",\n\"checked\":")?;
        write_value(out, &report.checked_sentence())?;
        ListText::of(&report.unchecked)?.write(out, "unchecked")?;
        out.write_all(b",\n\"unexplained\":")?;
        write_value(out, &report.unexplained)?;
        out.write_all(b",\n\"scope\":")?;
        write_value(out, &report.scope)?;
        out.write_all(b",\n\"capture\":")?;
        write_value(out, &report.capture)?;
        ListText::of(&report.findings)?.write(out, "findings")?;
        self.flows.write(out, "flows")?;
        for (kind, list) in self.transactions {
            list.write(out, kind.key)?;
        }
        ListText::of(&report.pings)?.write(out, "pings")?;
        ListText::of(&report.traceroutes)?.write(out, "traceroutes")?;
        ListText::of(&report.services)?.write(out, "services")?;
        ListText::of(&report.statements)?.write(out, "statements")?;
        ListText::of(&report.talkers)?.write(out, "talkers")?;
        out.write_all(b"}\n")
    }
}

/// Writes `report` with the lists that it has kept. The product streams its lists through [`Lists`] instead.
#[cfg(any(test, fuzzing))]
pub(crate) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut lists = Lists { flows: ListText::of(&report.flows)?, transactions: PerKind::default() };
    for (kind, transactions) in report.transactions() {
        for transaction in transactions {
            lists.transactions[kind].add(None, transaction)?;
        }
    }
    lists.write(out, report)
}

/// A JSON array whose items are turned into text as they come, and put in order at the end.
#[derive(Default)]
struct ListText {
    buffers: Vec<Vec<u8>>,
    items: Vec<ItemPlace>,
}

/// Where the text of one item is.
struct ItemPlace {
    /// What items are sorted by. Those with none keep the order in which they came.
    first_frame: Option<FrameNo>,
    /// An index into [`ListText::buffers`].
    buffer: usize,
    /// Its text in that buffer, which starts with a comma and a newline.
    bytes: Range<usize>,
}

impl ListText {
    /// A list of `items` in their own order.
    fn of(items: &[impl WriteJson]) -> io::Result<ListText> {
        let mut list = ListText::default();
        for item in items {
            list.add(None, item)?;
        }
        Ok(list)
    }

    fn add(&mut self, first_frame: Option<FrameNo>, item: &(impl WriteJson + ?Sized)) -> io::Result<()> {
        if self.buffers.last().is_none_or(|last| last.len() + ROOM_FOR_AN_ITEM_BYTES > BUFFER_BYTES) {
            self.buffers.push(Vec::with_capacity(BUFFER_BYTES));
        }
        let buffer = self.buffers.len() - 1;
        let text = &mut self.buffers[buffer];
        let start = text.len();
        text.extend_from_slice(b",\n");
        item.write_json(text)?;
        self.items.push(ItemPlace { first_frame, buffer, bytes: start..text.len() });
        Ok(())
    }

    /// Writes the list as the member `key` of an object that has earlier members.
    fn write(mut self, out: &mut impl Write, key: &str) -> io::Result<()> {
        write!(out, ",\n\"{key}\":[")?;
        self.items.sort_by_cached_key(|item| item.first_frame);
        let text_of = |item: &ItemPlace| IoSlice::new(&self.buffers[item.buffer][item.bytes.clone()]);
        let mut slices: Vec<_> = self.items.iter().map(text_of).collect();
        if let Some(first) = slices.first_mut() {
            // No comma goes before the first item.
            first.advance(1);
        }
        write_all_slices(out, &mut slices)?;
        out.write_all(b"]")
    }
}

/// Writes `slices` without first copying them together, as the unstable `Write::write_all_vectored` would.
fn write_all_slices(out: &mut impl Write, slices: &mut [IoSlice]) -> io::Result<()> {
    for mut unwritten in slices.chunks_mut(MAX_SLICES_PER_WRITE) {
        while !unwritten.is_empty() {
            match out.write_vectored(unwritten) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut unwritten, written),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
