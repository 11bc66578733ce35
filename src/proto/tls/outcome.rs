//! Works out how a handshake ended, over TCP or inside QUIC.

use super::Handshake;
use super::handshake::Alert;
use crate::base::units::{Moment, TimeDelta};
use crate::proto::Turn;
use crate::proto::transaction::{
    AnswerEnd, Cause, ConnectionContext, Interruption, LEAST_TIMEOUT, OpenRequest, Outcome, Stop,
};

/// The alerts with which a side leaves without complaint (RFC 8446 section 6.1).
pub(super) const CLOSE_NOTIFY: u8 = 0;
const USER_CANCELED: u8 = 90;

/// Something other than a readable alert that showed that a handshake could not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// The server answered the hello in another protocol.
    NotTls { looks_like: Option<&'static str> },
    /// The client sent an encrypted alert in place of its Finished.
    EncryptedAlert,
    /// One side closed a QUIC connection with this transport error (RFC 9000 section 20.1).
    QuicError { by_client: bool, code: u64 },
}

impl Obstacle {
    /// The obstacle that a server's first bytes are, when they are no record.
    pub(super) fn not_tls(first_bytes: &[u8]) -> Obstacle {
        let looks_like = match first_bytes {
            [b'H', b'T', b'T', b'P', ..] => Some("HTTP"),
            [b'<', ..] => Some("HTML"),
            [b'S', b'S', b'H', b'-', ..] => Some("SSH"),
            _ => None,
        };
        Obstacle::NotTls { looks_like }
    }
}

impl Alert {
    /// Whether it ends the connection for a fault. Some stacks mark even a goodbye as fatal.
    pub(super) fn is_failure(&self) -> bool {
        self.is_fatal && !self.is_goodbye()
    }

    fn is_goodbye(&self) -> bool {
        matches!(self.description, CLOSE_NOTIFY | USER_CANCELED)
    }
}

/// How a handshake ended.
pub(super) struct HandshakeEnd {
    pub outcome: Outcome,
    /// When it failed or was given up.
    pub stopped: Option<Moment>,
    pub interruption: Option<Box<Interruption>>,
}

impl Handshake {
    /// The first alert that ended the requests on the connection.
    pub(super) fn stop(&self) -> Option<Stop> {
        let alert = self.alerts.iter().find(|alert| alert.is_failure() || alert.is_goodbye())?;
        let cause = match alert.from_client {
            _ if alert.is_failure() => Cause::Alert,
            true => Cause::Cancelled,
            false => Cause::Closed,
        };
        Some(Stop { at: alert.at, cause })
    }

    pub(super) fn end(&self, connection: &ConnectionContext) -> HandshakeEnd {
        let alert = self.alerts.iter().find(|alert| alert.is_failure()).map(|alert| alert.at);
        if let Some(at) = alert.or(self.obstacle.map(|(_, at)| at)) {
            let stopped = if self.finished.is_some() { None } else { Some(at) };
            return HandshakeEnd { outcome: Outcome::Error, stopped, interruption: None };
        }
        if self.finished.is_some() {
            return HandshakeEnd { outcome: Outcome::Ok, stopped: None, interruption: None };
        }
        let interruption = match self.quic {
            Some(_) => self.quic_interruption(connection),
            None => self.tcp_interruption(connection),
        };
        HandshakeEnd {
            outcome: interruption.as_ref().map_or(Outcome::Unknown, |interruption| interruption.outcome()),
            stopped: interruption.as_ref().map(|interruption| interruption.at),
            interruption,
        }
    }

    /// Judges the handshake's last flights as a request and its answer.
    fn tcp_interruption(&self, connection: &ConnectionContext) -> Option<Box<Interruption>> {
        let mut turn = Turn::clone(self.unfinished_flights.as_deref()?);
        if connection.end.as_ref()?.may_lack_request {
            return None;
        }
        // Where the server's flight ends cannot be seen, so after it the client may be the one that owes a message.
        let open = OpenRequest { stop: self.stop(), answer_end: AnswerEnd::Mark, ..OpenRequest::default() };
        turn.open = Some(Box::new(open));
        connection.correct_turn(&mut turn);
        connection.find_interruption(&mut turn);
        let mut interruption = turn.interruption?;
        let was_client_silent = interruption.has_answer_begun && interruption.waited >= LEAST_TIMEOUT;
        // A client that has closed its half of the connection cannot finish a handshake.
        let has_client_left = interruption.has_answer_begun
            && connection.end.as_ref()?.has_client_closed_before(interruption.at.frame);
        if (was_client_silent || has_client_left)
            && matches!(interruption.cause, Cause::Reset | Cause::Closed)
        {
            interruption.cause = Cause::Cancelled;
        }
        Some(interruption)
    }

    /// QUIC has no connection to close before the server answers, so only the client's retransmissions show a wait.
    fn quic_interruption(&self, connection: &ConnectionContext) -> Option<Box<Interruption>> {
        let at = self.quic?.last_unanswered?;
        let waited: TimeDelta = at.time - self.client_hello?.time;
        if waited < LEAST_TIMEOUT {
            return None;
        }
        Some(Box::new(Interruption {
            cause: if connection.has_icmp_error { Cause::Undelivered } else { Cause::GaveUp },
            at,
            waited,
            has_answer_begun: false,
            idle: None,
            stale: None,
            is_secondary: false,
            is_proxied: false,
        }))
    }
}
