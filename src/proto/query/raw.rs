//! A query as a database protocol's parser leaves it.

use super::{ErrorClass, Query, QueryError};
use crate::base::units::Timestamp;
use crate::proto::parser::Parsed;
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
            turn: Turn::default(),
        }
    }
}

/// Hands one connection's queries on, and tells each when the one before it ended.
#[derive(Clone, Default)]
pub(crate) struct Reporter {
    previous_end: Option<Timestamp>,
}

impl Reporter {
    pub(crate) fn report(&mut self, mut query: Box<RawQuery>, parsed: &mut Parsed) {
        let turn = &mut query.turn;
        turn.previous_end = self.previous_end;
        let last_message = turn.response.as_ref().or(turn.request.as_ref());
        self.previous_end = self.previous_end.max(last_message.map(|message| message.last.time));
        parsed.transactions.push(query);
    }
}

impl RawTransaction for RawQuery {
    fn finish(mut self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        if self.is_blocking {
            self.turn.asked_wait = Turn::ENDLESS_WAIT;
        }
        let times = connection.time_turn(&mut self.turn);
        let has_whole_reply = self.outcome == Outcome::Ok || self.error.is_some();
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
            latency: if has_whole_reply { times.latency } else { None },
            timing: times.timing,
            wait: if is_server_fault { None } else { times.wait },
            frames: self.turn.frames(),
            blocking: self.is_blocking,
            pipelined: self.pipelined,
            outcome: self
                .turn
                .interruption
                .as_ref()
                .map_or(self.outcome, |interruption| interruption.outcome()),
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
