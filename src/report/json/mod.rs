//! A report as JSON, with each item of a list on its own line.

mod sorted_list;

use std::io::{self, Write};

use self::sorted_list::SortedList;
use super::Report;
use super::model::FORMAT_VERSION;
use crate::base::json::{WriteJson, write_value};
use crate::metrics::Record;
use crate::proto::transaction::PerKind;

/// The report's long lists, turned into text while the analysis is still running. Each is in order of first frame.
#[derive(Default)]
pub(crate) struct Lists {
    flows: SortedList,
    transactions: PerKind<SortedList>,
}

impl Lists {
    /// Adds a record to the list of its kind.
    pub(crate) fn add(&mut self, record: &Record) -> io::Result<()> {
        match record {
            Record::Flow(flow) => self.flows.add(flow.first_frame.0, flow),
            Record::Transaction(transaction) => {
                let first_frame = transaction.common().first_frame().unwrap_or_default();
                self.transactions[transaction.kind()].add(first_frame.0, transaction.as_ref())
            }
        }
    }

    /// Writes `report` with these lists in place of its own.
    pub(crate) fn write(self, out: &mut impl Write, report: &Report) -> io::Result<()> {
        write!(out, "{{\"version\":{FORMAT_VERSION},\n\"healthy\":{},\n\"verdict\":", report.is_healthy())?;
        write_value(out, &report.verdict())?;
        out.write_all(b",\n\"checked\":")?;
        write_value(out, &report.checked_sentence())?;
        write_list(out, "unchecked", in_own_order(&report.unchecked)?)?;
        out.write_all(b",\n\"unexplained\":")?;
        write_value(out, &report.unexplained)?;
        out.write_all(b",\n\"scope\":")?;
        write_value(out, &report.scope)?;
        out.write_all(b",\n\"capture\":")?;
        write_value(out, &report.capture)?;
        write_list(out, "findings", in_own_order(&report.findings)?)?;
        write_list(out, "flows", self.flows)?;
        for (kind, list) in self.transactions {
            write_list(out, kind.key, list)?;
        }
        write_list(out, "pings", in_own_order(&report.pings)?)?;
        write_list(out, "traceroutes", in_own_order(&report.traceroutes)?)?;
        write_list(out, "services", in_own_order(&report.services)?)?;
        write_list(out, "statements", in_own_order(&report.statements)?)?;
        write_list(out, "talkers", in_own_order(&report.talkers)?)?;
        out.write_all(b"}\n")
    }
}

/// Writes `report` with the lists that it has kept. The product streams its lists through [`Lists`] instead.
#[cfg(any(test, fuzzing))]
pub(crate) fn write(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut lists = Lists { flows: in_own_order(&report.flows)?, transactions: PerKind::default() };
    for (kind, transactions) in report.transactions() {
        for transaction in transactions {
            lists.transactions[kind].add(0, transaction)?;
        }
    }
    lists.write(out, report)
}

fn in_own_order(items: &[impl WriteJson]) -> io::Result<SortedList> {
    let mut list = SortedList::default();
    for item in items {
        list.add(0, item)?;
    }
    Ok(list)
}

/// Writes `list` as the member `key` of an object that has earlier members.
fn write_list(out: &mut impl Write, key: &str, list: SortedList) -> io::Result<()> {
    write!(out, ",\n\"{key}\":[")?;
    let mut separator = "\n";
    list.try_for_each(|item| {
        out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        out.write_all(item)
    })?;
    out.write_all(b"]")
}
