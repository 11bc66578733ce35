//! The figures that the analysis produces, and the samples and counters that they are made from.
//!
//! The records in [`flow`] and [`probes`] are serialized into the JSON report. In them, `None` means that the capture
//! does not show a figure.

pub(crate) mod capture;
pub(crate) mod clock;
pub(crate) mod conversation;
pub(crate) mod flow;
pub(crate) mod frame;
mod log_lag;
pub(crate) mod lone_bounces;
pub(crate) mod neighbours;
pub(crate) mod probes;
pub(crate) mod scope;
pub(crate) mod wifi;

use crate::base::units::{FlowId, Timestamp};
pub(crate) use crate::flow::meters::{Distribution, RttSamples, TurnTimes};
pub use crate::flow::meters::{TimeSummary, Timeline, Turns};
use crate::proto::transaction::Transaction;
pub(crate) use crate::tcp::Limit;

/// The failures that belong to no flow, which are known only at the capture's end.
#[derive(Clone, Debug, Default)]
pub(crate) struct FlowlessFailures {
    pub bounces: Vec<lone_bounces::LoneBounces>,
    pub neighbours: neighbours::NeighbourFailures,
    pub wifi: Vec<wifi::JoinFailure>,
    /// The capture has some TCP or UDP flow.
    pub has_flows: bool,
    /// The time of the capture's first frame.
    pub capture_start: Timestamp,
}

/// Something that the analysis has finished with, and hands over to be reported.
#[derive(Clone, Debug)]
pub(crate) enum Record {
    /// A TCP or UDP flow that has ended.
    Flow(Box<flow::FlowRecord>),
    /// A request and its response, or a handshake, in one of the application protocols.
    Transaction(Box<dyn Transaction>),
}

impl Record {
    /// The flow that it describes, or that carried it.
    pub(crate) fn flow(&self) -> FlowId {
        match self {
            Record::Flow(flow) => flow.id,
            Record::Transaction(transaction) => transaction.common().flow,
        }
    }

    /// The record as a transaction of the type `T`, if it is one.
    pub(crate) fn transaction<T: Transaction>(&self) -> Option<&T> {
        match self {
            Record::Flow(_) => None,
            Record::Transaction(transaction) => transaction.downcast(),
        }
    }
}
