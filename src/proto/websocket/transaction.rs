//! A finished session, as reports give it.

use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::session::{Close, Session};
use super::turns::SHORTEST_TIMER;
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, Moment, Period, TimeDelta};
use crate::proto::http::{Privacy, hide_in_message};
use crate::proto::transaction::{
    Cause, Common, ConnectionContext, Interruption, Outcome, Rank, Transaction, TransactionKind, Wait,
};

pub(crate) static SESSIONS: TransactionKind =
    TransactionKind { key: "websockets", title: "WebSockets", presentation: super::columns::PRESENTATION };

/// What one side of a WebSocket session sent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct WebSocketTraffic {
    /// Its messages of text or bytes. One that took several frames counts once.
    pub messages: u64,
    /// The bytes of those messages, without the frames' headers and still compressed.
    pub bytes: u64,
    /// Its pings.
    pub pings: u64,
}

/// One WebSocket session, from the response that opened it to its end.
#[derive(Clone, Debug, Serialize)]
pub struct WebSocketTransaction {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that opened it.
    #[serde(skip)]
    pub(crate) client: IpAddr,
    /// The server's address and port.
    pub server: SocketAddr,
    /// It was decrypted from TLS.
    pub tls: bool,
    /// The host that the opening request named.
    pub host: Option<String>,
    /// Some of its messages were compressed.
    pub compressed: bool,
    /// What the client sent.
    pub client_to_server: WebSocketTraffic,
    /// What the server sent.
    pub server_to_client: WebSocketTraffic,
    /// Every frame since its opening was counted. Otherwise the counts are only the least that there were.
    pub complete: bool,
    /// How many of the client's messages were answered. `None` unless the session was one of requests and answers.
    pub turns: Option<u64>,
    /// The mean time from the end of a request to the start of its answer, with the network's share in it.
    #[serde(rename = "mean_wait_ms", serialize_with = "millis")]
    pub mean_wait: Option<TimeDelta>,
    /// The longest of those times.
    #[serde(rename = "longest_wait_ms", serialize_with = "millis")]
    pub longest_wait: Option<TimeDelta>,
    /// "client" or "server": the side that sent the first Close frame or, without one, that ended the connection.
    pub closed_by: Option<&'static str>,
    /// The code in that Close frame.
    pub close_code: Option<u16>,
    /// The text in that Close frame, up to any secret in it.
    pub close_reason: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// When it was opened or first seen, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From then to its end, or to its last frame if the capture lacks its end.
    #[serde(rename = "duration_s", serialize_with = "secs")]
    pub duration: TimeDelta,
    /// The frames of its start and its end.
    pub frames: Vec<FrameNo>,
    /// It ended with a Close frame.
    #[serde(skip)]
    pub(crate) has_close_frame: bool,
    /// How long the side that closed it had been waiting for a pong.
    #[serde(skip)]
    pub(crate) pong_wait: Option<TimeDelta>,
    /// How its connection ended, if that was without a Close frame.
    #[serde(skip)]
    pub(crate) abrupt_end: Option<Box<Interruption>>,
    /// The client's last message, if it waited in vain for an answer and then left.
    #[serde(skip)]
    pub(crate) unanswered: Option<UnansweredMessage>,
    /// The longest wait that is known to have been for an answer.
    #[serde(skip)]
    pub(crate) wait: Option<Wait>,
}

/// A message that the server had, and did not answer as it had those before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnansweredMessage {
    /// The frames of the message and of the client's leaving.
    pub frames: [FrameNo; 2],
    pub waited: TimeDelta,
}

/// The message for whose answer the client had been waiting when it `left`.
fn unanswered_message(
    session: &Session,
    left: Moment,
    connection: &ConnectionContext,
) -> Option<UnansweredMessage> {
    let request = session.turns.open_request().filter(|_| !session.has_unread_frames)?;
    let end = connection.end.as_deref()?;
    let (asked, left_at) = connection.correct_span((request.last.time, left.time));
    let waited = left_at - asked;
    let has_given_up = end.has_delivered_in_vain(request, waited) && waited < SHORTEST_TIMER;
    has_given_up.then_some(UnansweredMessage { frames: [request.last.frame, left.frame], waited })
}

fn side_name(is_client: bool) -> &'static str {
    if is_client { "client" } else { "server" }
}

fn outcome_of(close: &Close) -> Outcome {
    match close.code {
        Some(code) => code.outcome(close.is_from_client),
        None if close.is_code_missing => Outcome::Unknown,
        None => Outcome::Ok,
    }
}

/// What ended the connection of a session that certainly had no Close frame.
fn abrupt_end(session: &mut Session, connection: &ConnectionContext) -> Option<Interruption> {
    let open = session.carrier.open.take().filter(|_| !session.may_lack_close)?;
    let mut end = connection.end.as_ref()?.first_departure(open.stop, session.last?)?;
    end.is_proxied |= connection.has_stand_in_server;
    Some(end)
}

/// The side that ended a connection. A middlebox is neither, and an alert has its own record.
fn leaver(end: &Interruption) -> Option<&'static str> {
    match end.cause {
        Cause::Cancelled => Some("client"),
        Cause::Closed | Cause::Reset => Some("server"),
        Cause::Aborted { by_client, .. } => Some(side_name(by_client)),
        _ => None,
    }
}

impl WebSocketTransaction {
    pub(super) fn new(mut session: Session, connection: &ConnectionContext) -> WebSocketTransaction {
        let abrupt_end = abrupt_end(&mut session, connection);
        let close = session.close.as_ref();
        let time_between = |earlier: Moment, later: Moment| {
            let (start, end) = connection.correct_span((earlier.time, later.time));
            (end - start).at_least_zero()
        };
        let first = session.first.unwrap_or_default();
        let last = abrupt_end.as_ref().map(|end| end.at).or(session.last).unwrap_or(first);
        let mut frames = vec![first.frame, last.frame];
        frames.dedup();

        let has_client_left = match close {
            Some(close) => close.is_from_client,
            None => abrupt_end.as_ref().is_some_and(|end| end.cause == Cause::Cancelled),
        };
        let unanswered = unanswered_message(&session, last, connection).filter(|_| has_client_left);

        let turns = &session.turns;
        let has_turns = turns.is_orderly() && !session.has_unread_frames;
        let has_times =
            has_turns && connection.clock_steps.is_empty() && turns.longest_wait >= connection.resolution;
        let slowest = turns.slowest_answer().filter(|_| has_turns).cloned();
        WebSocketTransaction {
            flow: connection.flow,
            client: connection.client,
            server: connection.server,
            tls: session.carrier.is_decrypted,
            host: session.host.map(|host| Privacy::Ordinary.apply(host)),
            compressed: session.is_compressed,
            client_to_server: session.client.traffic,
            server_to_client: session.server.traffic,
            complete: !session.is_joined_late && !session.has_unread_frames,
            turns: has_turns.then_some(turns.answers),
            mean_wait: has_times.then(|| turns.total_wait / turns.answers as i64),
            longest_wait: has_times.then_some(turns.longest_wait),
            closed_by: close
                .map(|close| side_name(close.is_from_client))
                .or(abrupt_end.as_ref().and_then(leaver)),
            close_code: close.and_then(|close| close.code).map(|code| code.0),
            close_reason: close.and_then(|close| close.reason.as_deref()).map(hide_in_message),
            outcome: close
                .map(outcome_of)
                .or(abrupt_end.as_ref().map(Interruption::outcome))
                .unwrap_or(Outcome::Unknown),
            start: connection.clock_steps.correct(first.time) - connection.capture_start,
            duration: time_between(first, last),
            frames,
            has_close_frame: close.is_some(),
            pong_wait: close.and_then(|close| Some(time_between(close.unanswered_ping?, close.at))),
            abrupt_end: abrupt_end.map(Box::new),
            unanswered,
            wait: slowest.and_then(|mut turn| connection.time_turn(&mut turn).wait),
        }
    }

    /// The server's name if the client gave one, and otherwise its address.
    pub(crate) fn peer(&self) -> String {
        self.host.clone().unwrap_or_else(|| self.server.to_string())
    }
}

impl Transaction for WebSocketTransaction {
    fn kind(&self) -> &'static TransactionKind {
        &SESSIONS
    }

    fn common(&self) -> Common<'_> {
        Common {
            protocol: "WebSocket",
            flow: self.flow,
            client: self.client,
            server: self.server,
            server_name: self.host.as_deref(),
            frames: &self.frames,
            start: self.start,
            // How long a session lasts is the programs' choice, and says nothing of the server's speed.
            latency: None,
            timing: None,
            wait: self.wait,
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        format!("a WebSocket message to {}", self.peer())
    }

    fn title(&self) -> String {
        format!("WebSocket session with {}", self.peer())
    }

    fn period(&self) -> Period {
        Period::lasting(self.start, self.duration)
    }

    fn rank(&self) -> Rank {
        if self.outcome.is_failure() {
            Rank::Failed
        } else {
            Rank::Took(self.longest_wait.unwrap_or_default())
        }
    }
}
