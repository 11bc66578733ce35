//! What the analysis has finished with, and the records that it becomes.
//!
//! Making records needs nothing of the analysis, so another thread may do it.

use super::flow::Flow;
use crate::base::units::Timestamp;
use crate::flow::Pair;
use crate::metrics::Record;
use crate::proto::RawTransactions;
use crate::proto::dns::{DnsTransaction, Lookup};
use crate::proto::transaction::ConnectionContext;

/// A flow or some transactions that are over, with all that is needed to make their records.
pub(crate) struct Ended {
    pub(super) finished: Finished,
    /// The time of the capture's first frame.
    pub(super) capture_start: Timestamp,
    /// How far the capture's time had come.
    pub(super) now: Timestamp,
    /// Nobody needs the transactions that describe a flow as a whole.
    pub(super) skips_transactions: bool,
}

// Transactions are the most common variant, so a box for them would only add an allocation.
#[allow(clippy::large_enum_variant)]
pub(super) enum Finished {
    /// A flow, with the DNS names of its ends.
    Flow(Box<Flow>, Pair<Option<String>>),
    /// Transactions of one flow.
    Transactions(RawTransactions, ConnectionContext),
    /// A DNS lookup, which may span several flows. `is_timed` says that the capture's clock measured its wait.
    Lookup { lookup: Box<Lookup>, is_timed: bool },
}

impl Ended {
    /// Adds its records to `records`. A flow's record comes after those of its transactions.
    pub(crate) fn make_records(self, records: &mut Vec<Record>) {
        match self.finished {
            Finished::Flow(mut flow, names) => {
                // The flow's record reads the session, which gives up its state with its transactions.
                let record = Box::new(flow.record(names, self.capture_start, self.now));
                let has_transactions = flow.tcp.as_ref().is_some_and(|tcp| tcp.session.has_parser());
                let connection =
                    (has_transactions && !self.skips_transactions).then(|| flow.context(self.capture_start));
                if let (Some(tcp), Some(connection)) = (&mut flow.tcp, connection) {
                    let transactions = tcp.session.take_connection_transactions(&connection);
                    records.extend(transactions.into_iter().map(Record::Transaction));
                }
                records.push(Record::Flow(record));
            }
            Finished::Transactions(transactions, connection) => {
                for mut transaction in transactions {
                    transaction.set_reported_at(self.now);
                    records.push(Record::Transaction(transaction.finish(&connection)));
                }
            }
            Finished::Lookup { lookup, is_timed } => {
                let transaction = DnsTransaction::new(*lookup, is_timed, self.capture_start, self.now);
                records.push(Record::Transaction(Box::new(transaction)));
            }
        }
    }
}
