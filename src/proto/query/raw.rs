//! A query as a database protocol's parser leaves it.

use super::Query;
use crate::proto::transaction::{ConnectionContext, Outcome, RawTransaction, Transaction};
use crate::proto::{AppProtocol, Turn};

/// What a parser must say about a query. Its times and frames are worked out from `turn`.
#[derive(Clone)]
pub(crate) struct RawQuery {
    pub protocol: AppProtocol,
    /// What was asked, without any of its values. `None` if the request was not captured.
    pub command: Option<String>,
    /// The server's code for the error, without its message, which may quote values.
    pub error: Option<String>,
    /// What its reply said. For a query without a whole reply it is `Unknown`, and `turn.open` tells the rest.
    pub outcome: Outcome,
    /// The error says that the server cannot do its work, and not that the request was wrong.
    pub is_server_fault: bool,
    /// The request asked the server to wait for something, so a late reply is no sign of a slow server.
    pub is_blocking: bool,
    /// How many later requests were waiting behind it when its reply began.
    pub pipelined: u32,
    pub turn: Turn,
}

impl RawTransaction for RawQuery {
    fn finish(mut self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        if self.is_blocking {
            self.turn.asked_wait = Turn::ENDLESS_WAIT;
        }
        let times = connection.time_turn(&mut self.turn);
        let has_whole_reply = matches!(self.outcome, Outcome::Ok | Outcome::Error | Outcome::Rejected);
        Box::new(Query {
            flow: connection.flow,
            protocol: self.protocol.filter_name(),
            protocol_name: self.protocol.name(),
            client: connection.client,
            server: connection.server,
            start: times.start,
            latency: if has_whole_reply { times.latency } else { None },
            timing: times.timing,
            wait: if self.is_server_fault { None } else { times.wait },
            frames: self.turn.frames(),
            blocking: self.is_blocking,
            pipelined: self.pipelined,
            outcome: self
                .turn
                .interruption
                .as_ref()
                .map_or(self.outcome, |interruption| interruption.outcome()),
            is_server_fault: self.is_server_fault,
            interruption: self.turn.interruption,
            command: self.command,
            error: self.error,
        })
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        Some(&mut self.turn)
    }
}
