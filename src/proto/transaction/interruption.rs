//! Why a request did not get its whole answer, in terms that suit every protocol.

use std::borrow::Cow;

use super::Outcome;
use crate::base::units::{Moment, TimeDelta};
use crate::tcp::Forgery;

/// What ended a request before its answer did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// A TCP reset came from the server.
    Reset,
    /// A middlebox sent a TCP reset in the name of either side.
    ForgedReset { as_client: bool, evidence: Forgery },
    /// One side ended the request with a message of the protocol, such as HTTP/2's RST_STREAM.
    Aborted { by_client: bool, message: &'static str, code: Cow<'static, str> },
    /// One side sent a fatal TLS alert.
    Alert,
    /// The server closed the connection.
    Closed,
    /// The server ended the request's stream too soon, and left the connection open.
    StreamEnded,
    /// The server closed the connection in good order before it came to this request, which may be sent again.
    Declined,
    /// The client waited for a server that had the request, and gave up.
    GaveUp,
    /// The client waited in vain, since the network did not deliver the request or the answer.
    Undelivered,
    /// The client was still waiting when the capture ended, long after the server had the request.
    Hung,
    /// A gRPC call was cancelled with no answer: at its `deadline` if that is given, and else after a long silence.
    Expired { deadline: Option<TimeDelta> },
    /// The client left without having waited long, or never finished its request.
    Cancelled,
}

impl Cause {
    /// The server's host said that the UDP port of the connection is no longer open.
    pub(crate) const PORT_CLOSED: Cause =
        Cause::Aborted { by_client: false, message: "ICMP", code: Cow::Borrowed("port unreachable") };
}

/// How a connection that had been idle failed as soon as it was used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StaleConnection {
    /// The server closed it at about the time of the request.
    Race,
    /// The server no longer knew it, and had never closed it.
    Forgotten,
    /// The server's FIN had reached the client this long before the request.
    ClosedBefore(TimeDelta),
}

/// The end of a request that did not get its whole answer.
#[derive(Clone, Debug)]
pub(crate) struct Interruption {
    pub cause: Cause,
    /// The frame that ended it. For a request that hung, the time is the capture's end.
    pub at: Moment,
    /// The time since the request or, if the answer had begun, since the answer's latest bytes.
    pub waited: TimeDelta,
    /// Some of the answer had come.
    pub has_answer_begun: bool,
    /// How long the connection had been idle before the request, if it had been used before.
    pub idle: Option<TimeDelta>,
    pub stale: Option<StaleConnection>,
    /// The same close cut off another request, whose finding stands for this one too.
    pub is_secondary: bool,
    /// A proxy sent the ACKs, FINs and resets that bear the server's address.
    pub is_proxied: bool,
}

impl Interruption {
    /// The outcome of the request.
    pub(crate) fn outcome(&self) -> Outcome {
        match self.cause {
            Cause::Reset | Cause::ForgedReset { .. } | Cause::Aborted { .. } | Cause::Alert => Outcome::Reset,
            Cause::Closed | Cause::StreamEnded if self.has_answer_begun => Outcome::Truncated,
            Cause::Closed
            | Cause::StreamEnded
            | Cause::Declined
            | Cause::GaveUp
            | Cause::Undelivered
            | Cause::Hung => Outcome::Unanswered,
            Cause::Expired { .. } | Cause::Cancelled => Outcome::Cancelled,
        }
    }
}

/// A message with which one side gave a request up, inside a connection that may go on.
#[derive(Clone, Debug)]
pub(crate) struct Stop {
    pub at: Moment,
    /// [`Cause::Cancelled`] stands for any client that left, however long it had waited.
    pub cause: Cause,
}

/// What a parser knows of a request whose answer it was following, and did not see end.
///
/// A parser that has lost its place in the server's stream leaves none of this, since it may have missed the answer.
#[derive(Clone, Debug, Default)]
pub(crate) struct OpenRequest {
    /// The protocol's own end of the request, if it had one. Otherwise the connection's end decides.
    pub stop: Option<Stop>,
    /// The client had not sent all of the request.
    pub is_partial: bool,
    /// What shows where the answer ends.
    pub answer_end: AnswerEnd,
    /// The client may have stopped the answer with its stream's flow control.
    pub may_be_held_back: bool,
    /// The protocol lets a server close after any answer, and leave the requests behind it (RFC 9112 section 9.3.2).
    pub may_be_declined: bool,
    /// Another open request on the connection was ahead of it.
    pub is_behind_another: bool,
}

/// What shows where an answer ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AnswerEnd {
    /// A length that was stated in advance, so the server had all of it.
    #[default]
    Length,
    /// A mark after its last piece. The server may be making it up as it goes.
    Mark,
    /// Only the connection's close.
    Close,
}
