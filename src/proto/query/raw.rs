//! A query as a database protocol's parser leaves it.

use super::{ErrorClass, Query, QueryError};
use crate::base::units::TimeDelta;
use crate::proto::transaction::{ConnectionContext, Outcome, RawTransaction, Transaction};
use crate::proto::{AppProtocol, Turn};

/// What a parser must say about a query. Its times and frames are worked out from `turn`.
#[derive(Clone)]
pub(crate) struct RawQuery {
    pub protocol: AppProtocol,
    /// What was asked, without any of its values. `None` if the request was not captured.
    pub command: Option<String>,
    pub error: Option<QueryError>,
    /// What its reply said. For a query without a whole reply it is `Unknown`, and `turn.open` tells the rest.
    pub outcome: Outcome,
    /// The request asked the server to wait for something, so a late reply is no sign of a slow server.
    pub is_blocking: bool,
    /// How many later requests were waiting behind it when its reply began.
    pub pipelined: u32,
    /// How much of its latency an earlier query with the same command was waiting too.
    pub overlap: TimeDelta,
    /// It only leads up to the next query of its pipeline, and its reply was held back for that one's.
    pub is_prelude: bool,
    pub turn: Turn,
}

impl RawQuery {
    /// A query of which nothing is known yet.
    pub(crate) fn new(protocol: AppProtocol) -> RawQuery {
        RawQuery {
            protocol,
            command: None,
            error: None,
            outcome: Outcome::Unknown,
            is_blocking: false,
            pipelined: 0,
            overlap: TimeDelta::ZERO,
            is_prelude: false,
            turn: Turn::default(),
        }
    }
}

impl RawTransaction for RawQuery {
    fn finish(mut self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        if self.is_blocking {
            self.turn.asked_wait = Turn::ENDLESS_WAIT;
        }
        let is_behind_another = self.turn.open.as_ref().is_some_and(|open| open.is_behind_another);
        let times = connection.time_turn(&mut self.turn);
        let has_whole_reply = self.outcome == Outcome::Ok || self.error.is_some();
        let latency = times.latency.filter(|_| has_whole_reply);
        let cost = match (latency, &self.turn.interruption) {
            _ if self.is_blocking => None,
            (Some(_), _) if self.is_prelude => Some(TimeDelta::ZERO),
            (Some(latency), _) => Some((latency - self.overlap).at_least_zero()),
            (None, Some(interruption)) if !is_behind_another => Some(interruption.waited),
            (None, _) => None,
        };
        let is_server_fault = self.error.as_ref().is_some_and(|error| error.class == ErrorClass::ServerFault);
        Box::new(Query {
            flow: connection.flow,
            // Filters have Wireshark's abbreviation.
            protocol: if self.protocol == AppProtocol::PostgreSql {
                "postgresql"
            } else {
                self.protocol.filter_name()
            },
            protocol_name: self.protocol.name(),
            client: connection.client,
            server: connection.server,
            start: times.start,
            latency,
            cost,
            timing: times.timing,
            wait: if is_server_fault || self.is_prelude { None } else { times.wait },
            frames: self.turn.frames(),
            blocking: self.is_blocking,
            pipelined: self.pipelined,
            outcome: self
                .turn
                .interruption
                .as_ref()
                .map_or(self.outcome, |interruption| interruption.outcome()),
            waiting_since: self.turn.waiting_since,
            interruption: self.turn.interruption,
            command: self.command,
            error: self.error.as_ref().map(|error| error.code.clone()),
            error_details: self.error,
        })
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        Some(&mut self.turn)
    }
}
