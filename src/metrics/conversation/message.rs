//! The messages of a connection that no parser reads, as far as the sizes and times of its segments show them.

use serde::{Deserialize, Serialize};

use crate::base::units::{Moment, TimeDelta};
use crate::flow::Side;
use crate::proto::Reading;
use crate::tcp::{Arrival, Connection, SegmentVerdict};

/// Writes that are further apart than this are separate messages. A program takes less between two calls.
pub(super) const MESSAGE_GAP: TimeDelta = TimeDelta::millis(10);

/// A message of this size or less only acknowledges another. It has no room for a request or a greeting.
pub(super) const LARGEST_RECEIPT: u64 = 8;
/// A client that speaks second, and never sends more than this at a time, only confirms what the server reports.
pub(super) const LARGEST_CONFIRMATION: u64 = 16;
/// A goodbye, which expects no answer, fits in this size outside TLS.
pub(super) const LARGEST_GOODBYE: u64 = 12;
/// A heartbeat, or the last words on an idle TLS connection, fit in this size.
pub(super) const LARGEST_HOUSEKEEPING: u64 = 100;
/// A push, or the session tickets and settings that a TLS server sends before it has an answer, fit in this size.
pub(super) const LARGEST_NOTICE: u64 = 1400;

/// The latest message of one side.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    /// Its latest segment.
    pub last: Moment,
    /// The offset after it.
    pub end: i64,
    pub(super) bytes: u64,
    /// How much of the other side's stream it acknowledged.
    pub(super) ack: i64,
    /// Its latest segment had PSH, and so ended a write.
    pub(super) has_ended_write: bool,
}

/// A segment with data, and all that is known of its connection.
#[derive(Clone, Copy)]
pub(crate) struct DataSegment<'a> {
    pub arrival: &'a Arrival<'a>,
    pub verdict: &'a SegmentVerdict,
    pub connection: &'a Connection,
    pub reading: Reading,
    /// The side that sends the requests.
    pub client: Side,
}

impl DataSegment<'_> {
    pub(super) fn is_from_client(&self) -> bool {
        self.arrival.from == self.client
    }

    pub(super) fn is_encrypted(&self) -> bool {
        matches!(self.reading, Reading::Ciphertext { .. })
    }

    pub(super) fn is_in_first_tls_turn(&self) -> bool {
        matches!(self.reading, Reading::Ciphertext { is_first_turn: true, .. })
    }

    /// Whether `bytes` could be a TLS alert, or one of HTTP/2's acknowledgments, pings and window updates.
    pub(super) fn has_size_of_control(&self, bytes: u64) -> bool {
        matches!(self.reading, Reading::Ciphertext { largest_control, .. } if bytes <= largest_control.into())
    }

    /// How long its sender took to follow `other`, a message from the other side.
    pub(super) fn reaction_time(&self, other: Message) -> TimeDelta {
        let path = self.connection.path();
        let leg = path.min_leg(self.arrival.from).or(path.leg_at_most(self.arrival.from)).unwrap_or_default();
        self.arrival.at.time - other.last.time - leg
    }

    /// How long its sender had been free to send since its own `previous` message. A wait for an ACK is not its choice.
    pub(super) fn idle_time(&self, previous: Message) -> TimeDelta {
        let &Arrival { from, at, .. } = self.arrival;
        let since_previous = at.time - previous.last.time;
        let Some(ack) = self.connection.sender(from).last_new_ack() else { return since_previous };
        let leg = self.connection.path().response_leg(from, at.time).unwrap_or_default();
        let since_ack_arrived = at.time - (ack.time + leg);
        if since_ack_arrived.abs() < MESSAGE_GAP { TimeDelta::ZERO } else { since_previous }
    }
}
