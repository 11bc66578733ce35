//! A request for the time with its answer, and the delay and offset that the two give (RFC 5905 section 8).
//!
//! The capture's own times stand for the client's, because many clients put random bits in their requests.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::packet::TimePacket;
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, Moment, TimeDelta, Timestamp};
use crate::proto::Turn;
use crate::proto::transaction::{
    Common, ConnectionContext, Outcome, Rank, RawTransaction, Transaction, TransactionKind,
};

pub(crate) static EXCHANGES: TransactionKind =
    TransactionKind { key: "ntp", title: "NTP", presentation: super::columns::PRESENTATION };

/// A request with no answer after this long has none. Clients repeat theirs at this pace when they start.
const ANSWER_TIMEOUT: TimeDelta = TimeDelta::secs(2);

/// A packet, and where the capture has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub packet: TimePacket,
    pub at: Moment,
}

/// A request, an answer or both, as the parser leaves them.
#[derive(Clone, Debug)]
pub(super) struct RawExchange {
    client: SocketAddr,
    server: SocketAddr,
    pub request: Option<Seen>,
    answer: Option<Seen>,
    reported_at: Timestamp,
}

/// What the four times of an exchange show.
#[derive(Clone, Copy)]
struct Measurement {
    delay: TimeDelta,
    offset: TimeDelta,
}

impl RawExchange {
    pub(super) fn new(
        client: SocketAddr,
        server: SocketAddr,
        request: Option<Seen>,
        answer: Option<Seen>,
    ) -> RawExchange {
        RawExchange { client, server, request, answer, reported_at: Timestamp::default() }
    }

    /// An answer repeats its request's transmit time or, in the interleaved mode of RFC 9769, its receive time.
    pub(super) fn is_answered_by(&self, answer: &Seen) -> bool {
        let origin = answer.packet.origin;
        self.request.is_some_and(|Seen { packet, .. }| {
            origin == packet.transmit || (origin == packet.receive && origin.timestamp().is_some())
        })
    }

    fn outcome(&self) -> Outcome {
        match (self.request, self.answer) {
            (_, Some(answer)) if answer.packet.is_refusal() => Outcome::Rejected,
            (_, Some(answer)) if answer.packet.is_synchronized() => Outcome::Ok,
            (_, Some(_)) => Outcome::Error,
            // A request to a group is answered from another address, and so in another flow.
            (Some(_), None) if is_group(self.server.ip()) => Outcome::Unknown,
            (Some(request), None) if self.reported_at - request.at.time >= ANSWER_TIMEOUT => {
                Outcome::Unanswered
            }
            _ => Outcome::Unknown,
        }
    }

    /// `None` unless the answer has the true times of this very exchange.
    fn measure(&self) -> Option<Measurement> {
        let (request, answer) = (self.request?, self.answer?);
        if !answer.packet.is_synchronized() || answer.packet.origin != request.packet.transmit {
            return None;
        }
        let received = answer.packet.receive.timestamp()?;
        let transmitted = answer.packet.transmit.timestamp()?;
        let held = transmitted - received;
        let delay = answer.at.time - request.at.time - held;
        let offset = (received - request.at.time) / 2 + (transmitted - answer.at.time) / 2;
        (held >= TimeDelta::ZERO && delay >= TimeDelta::ZERO).then_some(Measurement { delay, offset })
    }
}

fn is_group(address: IpAddr) -> bool {
    address.is_multicast() || matches!(address, IpAddr::V4(address) if address.is_broadcast())
}

impl RawTransaction for RawExchange {
    fn set_reported_at(&mut self, now: Timestamp) {
        self.reported_at = now;
    }

    fn finish(self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        let first = self.request.or(self.answer);
        let measurement = self.measure();
        let answer = self.answer.as_ref().map(|answer| &answer.packet);
        Box::new(NtpExchange {
            flow: connection.flow,
            client: self.client.ip(),
            server: self.server,
            version: first.map_or(0, |seen| seen.packet.version),
            outcome: self.outcome(),
            stratum: answer.map(|answer| answer.stratum),
            kiss_code: answer.and_then(TimePacket::kiss_code).map(str::to_owned),
            start: first.map_or(TimeDelta::ZERO, |seen| seen.at.time - connection.capture_start),
            latency: self.request.zip(self.answer).map(|(request, answer)| answer.at.time - request.at.time),
            delay: measurement.map(|measured| measured.delay),
            offset: measurement.map(|measured| measured.offset),
            frames: self.request.iter().chain(&self.answer).map(|seen| seen.at.frame).collect(),
        })
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        None
    }
}

/// A request for the time with its answer. Either may be absent from the capture.
#[derive(Clone, Debug, Serialize)]
pub struct NtpExchange {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that asked.
    pub client: IpAddr,
    /// The time server's address and port.
    pub server: SocketAddr,
    /// The version of NTP.
    pub version: u8,
    /// How it ended: `Rejected` for a kiss-of-death, and `Error` if the server's clock was not synchronized.
    pub outcome: Outcome,
    /// The server's distance from a reference clock, in servers.
    pub stratum: Option<u8>,
    /// The code of a kiss-of-death, such as `RATE` or `DENY`.
    pub kiss_code: Option<String>,
    /// The time of its first frame, counted from the capture's.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the request to the answer, at the capture point.
    #[serde(rename = "latency_ms", serialize_with = "millis")]
    pub latency: Option<TimeDelta>,
    /// The latency less the time that the server held the request.
    #[serde(rename = "delay_ms", serialize_with = "millis")]
    pub delay: Option<TimeDelta>,
    /// How far the server's clock is ahead of the capturing host's, to within half the delay.
    #[serde(rename = "offset_ms", serialize_with = "millis")]
    pub offset: Option<TimeDelta>,
    /// The frames of the request and of the answer.
    pub frames: Vec<FrameNo>,
}

impl Transaction for NtpExchange {
    fn kind(&self) -> &'static TransactionKind {
        &EXCHANGES
    }

    fn common(&self) -> Common<'_> {
        Common {
            protocol: "NTP",
            flow: self.flow,
            client: self.client,
            server: self.server,
            server_name: None,
            frames: &self.frames,
            start: self.start,
            latency: self.latency,
            timing: None,
            wait: None,
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        format!("NTP request to {}", self.server.ip())
    }

    fn rank(&self) -> Rank {
        match (self.outcome, self.latency) {
            (Outcome::Ok, Some(latency)) => Rank::Took(latency),
            (Outcome::Ok | Outcome::Unknown, _) => Rank::Routine,
            _ => Rank::Failed,
        }
    }
}
