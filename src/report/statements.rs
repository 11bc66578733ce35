//! Groups a database's queries by statement, in bounded memory.

use std::cmp::Reverse;
use std::net::SocketAddr;

use foldhash::HashMap;
use serde::Serialize;

use crate::base::json::millis;
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::metrics::{Distribution, TimeSummary};
use crate::proto::query::Query;
use crate::proto::transaction::Transaction;

/// Past this many statements, the cheaper half is forgotten. One that becomes costly later is counted from then on.
const MAX_TRACKED: usize = 4096;
/// How many statements a report lists.
const MAX_LISTED: usize = 256;

/// All the queries to one database that differ only in their values.
#[derive(Clone, Debug, Serialize)]
pub struct Statement {
    /// The protocol's name in lower case.
    pub protocol: &'static str,
    /// The database's address and port.
    pub server: SocketAddr,
    /// What was asked, without its values.
    pub command: String,
    /// How many times it was sent.
    pub count: u64,
    /// How many of those failed.
    pub failed: u64,
    /// How long clients waited for them. Runs that overlap on one connection count once. `None` if no wait is known.
    #[serde(rename = "total_ms", serialize_with = "millis")]
    pub total: Option<TimeDelta>,
    /// The times from the start of a request to the end of its answer.
    #[serde(rename = "latency_ms")]
    pub latency: TimeSummary,
    /// The flow of the slowest.
    pub slowest_flow: FlowId,
    /// The frame in which the slowest starts.
    pub slowest_frame: Option<FrameNo>,
}

/// A statement whose queries are still being counted.
#[derive(Clone)]
struct Tally {
    /// It has no `command` or `latency` yet.
    statement: Statement,
    latencies: Distribution,
}

/// The statements so far, by server and command.
#[derive(Clone, Default)]
pub(super) struct Statements {
    tallies: HashMap<SocketAddr, HashMap<String, Tally>>,
    len: usize,
}

impl Statements {
    /// Counts `transaction` if it is a query whose request was captured.
    pub(super) fn add(&mut self, transaction: &dyn Transaction) {
        let Some(query) = transaction.downcast::<Query>() else { return };
        let Some(command) = &query.command else { return };
        let of_server = self.tallies.entry(query.server).or_default();
        if let Some(tally) = of_server.get_mut(command) {
            return tally.add(query);
        }
        of_server.insert(command.clone(), Tally::starting_with(query));
        self.len += 1;
        if self.len > MAX_TRACKED {
            for (command, tally) in self.take_costliest(MAX_TRACKED / 2) {
                self.tallies.entry(tally.statement.server).or_default().insert(command, tally);
                self.len += 1;
            }
        }
    }

    /// The statements for the report, those that took the most time first.
    pub(super) fn into_list(mut self) -> Vec<Statement> {
        let finish = |(command, tally): (String, Tally)| Statement {
            command,
            latency: tally.latencies.summary(),
            ..tally.statement
        };
        self.take_costliest(MAX_LISTED).into_iter().map(finish).collect()
    }

    /// Empties the table, and gives its `count` costliest statements in order, each with its command.
    fn take_costliest(&mut self, count: usize) -> Vec<(String, Tally)> {
        let mut tallies: Vec<_> = std::mem::take(self).tallies.into_values().flatten().collect();
        let rank = |tally: &Tally| (Reverse(tally.statement.total), tally.statement.server);
        tallies.sort_by(|(a_command, a), (b_command, b)| (rank(a), a_command).cmp(&(rank(b), b_command)));
        tallies.truncate(count);
        tallies
    }
}

impl Tally {
    fn starting_with(query: &Query) -> Tally {
        let statement = Statement {
            protocol: query.protocol,
            server: query.server,
            command: String::new(),
            count: 0,
            failed: 0,
            total: None,
            latency: TimeSummary::default(),
            slowest_flow: query.flow,
            slowest_frame: query.frames.first().copied(),
        };
        let mut tally = Tally { statement, latencies: Distribution::default() };
        tally.add(query);
        tally
    }

    fn add(&mut self, query: &Query) {
        let statement = &mut self.statement;
        statement.count += 1;
        statement.failed += u64::from(query.outcome.is_failure());
        if let Some(cost) = query.cost {
            statement.total = Some(statement.total.unwrap_or_default() + cost);
        }
        let Some(latency) = query.common().latency else { return };
        if Some(latency) > self.latencies.max() {
            statement.slowest_flow = query.flow;
            statement.slowest_frame = query.frames.first().copied();
        }
        self.latencies.record(latency);
    }
}
