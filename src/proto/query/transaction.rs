//! A finished query, as reports give it.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::{ErrorClass, QueryError};
use crate::base::json::{millis, secs};
use crate::base::text::shorten;
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::proto::transaction::{
    Common, Interruption, Outcome, Rank, Timing, Transaction, TransactionKind, Wait,
};

pub(crate) static QUERIES: TransactionKind =
    TransactionKind { key: "queries", title: "Queries", presentation: super::columns::PRESENTATION };

/// The terminal columns that a statement may take where the rest of its pipeline must be named too.
const PIPELINED_COMMAND_COLUMNS: usize = 28;

/// A request to a database with its reply. It holds none of the data that was stored or fetched.
#[derive(Clone, Debug, Serialize)]
pub struct Query {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that asked.
    #[serde(skip)]
    pub(crate) client: IpAddr,
    /// The protocol's name in lower case.
    pub protocol: &'static str,
    /// The database's address and port.
    pub server: SocketAddr,
    /// What was asked, without its values. `None` if the request was not captured.
    pub command: Option<String>,
    /// The server's code for the error, if it gave one.
    pub error: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// The command asked the server to wait for something, so its latency says nothing of the server's speed.
    pub blocking: bool,
    /// How many later commands were already waiting on the same connection when its reply began. A server may run
    /// them all before it answers any, so the wait may be theirs.
    pub pipelined: u32,
    /// When its time budget starts, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the start of the request to the end of the reply.
    #[serde(rename = "latency_ms", serialize_with = "millis")]
    pub latency: Option<TimeDelta>,
    /// Where the time went.
    #[serde(rename = "timing_ms")]
    pub timing: Timing,
    /// The first and last frames of the request and of the reply, each once.
    pub frames: Vec<FrameNo>,
    /// The protocol's name as people write it.
    #[serde(skip)]
    pub(crate) protocol_name: &'static str,
    /// The wait for the first byte of the reply, unless the command asked the server to wait.
    #[serde(skip)]
    pub(crate) wait: Option<Wait>,
    /// What it adds to its statement's total: how long the client waited for it, answered or not, less the time in
    /// which it waited for an earlier run too.
    #[serde(skip)]
    pub(crate) cost: Option<TimeDelta>,
    /// What `error` means.
    #[serde(skip)]
    pub(crate) error_details: Option<QueryError>,
    /// What ended it before its reply did.
    #[serde(skip)]
    pub(crate) interruption: Option<Box<Interruption>>,
    /// Since when its client was still waiting when the capture ended.
    #[serde(skip)]
    pub(crate) waiting_since: Option<TimeDelta>,
}

impl Query {
    /// Its error, if that is of `class`.
    pub(crate) fn error_of(&self, class: ErrorClass) -> Option<&QueryError> {
        self.error_details.as_ref().filter(|error| error.class == class)
    }
}

impl Transaction for Query {
    fn kind(&self) -> &'static TransactionKind {
        &QUERIES
    }

    fn common(&self) -> Common<'_> {
        Common {
            protocol: self.protocol_name,
            flow: self.flow,
            client: self.client,
            server: self.server,
            server_name: None,
            frames: &self.frames,
            start: self.start,
            latency: if self.blocking { None } else { self.latency },
            timing: Some(&self.timing),
            wait: self.wait,
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        let command = self.command.as_deref().unwrap_or("(request not captured)");
        match self.pipelined {
            0 => format!("{} {command}", self.protocol_name),
            later => {
                let command = shorten(command, PIPELINED_COMMAND_COLUMNS);
                format!("{} {command} and {later} more in its pipeline", self.protocol_name)
            }
        }
    }

    fn rank(&self) -> Rank {
        match self.outcome {
            outcome if outcome.is_failure() => Rank::FailedAfter(self.timing.total),
            _ if self.blocking => Rank::Routine,
            _ => Rank::Took(self.timing.total),
        }
    }

    fn result(&self) -> String {
        super::columns::result(self).to_string()
    }

    fn waiting_since(&self) -> Option<TimeDelta> {
        self.waiting_since
    }

    fn write_endpoint(&self, name: &mut String) {
        name.push_str(self.command.as_deref().unwrap_or_default());
    }

    fn interruption(&self) -> Option<&Interruption> {
        self.interruption.as_deref()
    }
}
