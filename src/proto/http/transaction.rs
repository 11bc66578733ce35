//! A finished exchange, as reports give it.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::{Body, Exchange, GrpcFigures, GrpcStatus, Privacy, Version, endpoint, long_poll};
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::proto::transaction::{
    Common, ConnectionContext, Interruption, Outcome, Rank, Timing, Transaction, TransactionKind, Turn, Wait,
};

pub(crate) static EXCHANGES: TransactionKind =
    TransactionKind { key: "http", title: "HTTP", presentation: super::columns::PRESENTATION };

/// One HTTP request with its response. Either may be absent from the capture.
#[derive(Clone, Debug, Serialize)]
pub struct HttpTransaction {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that asked.
    #[serde(skip)]
    pub(crate) client: IpAddr,
    /// The server's address and port.
    pub server: SocketAddr,
    /// It was decrypted from TLS.
    pub tls: bool,
    /// The version of HTTP.
    pub version: Version,
    /// The number of its stream in HTTP/2 or HTTP/3.
    pub stream: Option<u32>,
    /// The server sent the response unasked.
    pub pushed: bool,
    /// The error with which its stream was reset before the response ended.
    pub reset: Option<Cow<'static, str>>,
    /// The request's method.
    pub method: Option<String>,
    /// The request's target, with credentials taken out.
    // The web page's report gets a copy without any values, so whatever depends on one is worked out in `new`.
    pub uri: Option<String>,
    /// The host that the request named.
    pub host: Option<String>,
    /// The final status, not an interim one.
    pub status: Option<u16>,
    /// How a gRPC call ended, if its trailers were read.
    pub grpc_status: Option<GrpcStatus>,
    /// The deadline and the messages of a gRPC call.
    pub grpc: Option<GrpcFigures>,
    /// The response's Content-Type.
    pub content_type: Option<String>,
    /// The response's Content-Encoding.
    pub content_encoding: Option<String>,
    /// The length of the request's body.
    pub request_body_bytes: Option<u64>,
    /// The length of the response's body, without chunk framing and still compressed.
    pub body_bytes: Option<u64>,
    /// How many captured segments carried the response.
    pub segments: Option<u32>,
    /// Bytes of the response that were sent and are not in the capture.
    pub missing_bytes: u64,
    /// The response was seen to end.
    pub complete: bool,
    /// How it ended.
    pub outcome: Outcome,
    /// The request asked the server to hold its answer, so its latency says nothing of the server's speed.
    pub long_poll: bool,
    /// When the first part of `timing` began, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the start of the request to the end of the response.
    #[serde(rename = "latency_ms", serialize_with = "millis")]
    pub latency: Option<TimeDelta>,
    /// Where the time went.
    #[serde(rename = "timing_ms")]
    pub timing: Timing,
    /// The first and last frames of the request and of the response, and the frame that cut them short, each once.
    pub frames: Vec<FrameNo>,
    /// Where the request and the response lie in their streams and in time.
    #[serde(skip)]
    pub(crate) turn: Turn,
    /// What exporting needs to know of the request's body.
    #[serde(skip)]
    pub(crate) request_body: Body,
    /// What exporting needs to know of the response's body.
    #[serde(skip)]
    pub(crate) response_body: Body,
    /// The response holds only a part of what was asked for.
    #[serde(skip)]
    pub(crate) is_range: bool,
    /// The response's Content-Length.
    #[serde(skip)]
    pub(crate) stated_length: Option<u64>,
    /// The wait for the first byte of the response.
    #[serde(skip)]
    pub(crate) wait: Option<Wait>,
}

/// A request that is answered sooner than this was not held, so its target need not be searched for a wait.
const LEAST_HELD: TimeDelta = TimeDelta::millis(50);
/// An answer that says there is no news fits in this many bytes.
const LARGEST_EMPTY_ANSWER: u64 = 2048;

/// How long a request that was not answered at once had asked the server to wait.
fn asked_wait(exchange: &Exchange) -> Option<TimeDelta> {
    let turn = &exchange.turn;
    let request = turn.request.as_ref()?;
    let took = turn.response.as_ref().map(|response| response.last.time - request.last.time);
    if turn.open.is_none() && took.is_some_and(|took| took < LEAST_HELD) {
        return None;
    }
    if exchange.content_type.as_ref().is_some_and(|media_type| media_type.starts_with("text/event-stream")) {
        return Some(Turn::ENDLESS_WAIT);
    }
    // A server that fails just at the named time has run into a deadline.
    let took = took.filter(|_| stated_outcome(exchange) != Some(Outcome::Error));
    let target = exchange.uri.as_deref()?;
    if let Some(wait) = long_poll::wait_in_target(target, took) {
        return Some(wait);
    }
    if exchange.body_bytes? > LARGEST_EMPTY_ANSWER {
        return None;
    }
    let mut named_times = exchange.named_times.clone();
    named_times.read_parameters(target.split_once('?').unwrap_or_default().1.as_bytes());
    named_times.matching(took? - turn.network.unwrap_or_default())
}

/// The outcome that the server stated, unless that is success.
fn stated_outcome(exchange: &Exchange) -> Option<Outcome> {
    match exchange.status {
        Some(500..600) => Some(Outcome::Error),
        Some(400..500) => Some(Outcome::Rejected),
        _ => exchange.grpc_status.map(GrpcStatus::outcome).filter(|&outcome| outcome != Outcome::Ok),
    }
}

/// The status decides, unless it promised a response that the client then did not get.
fn outcome_of(exchange: &Exchange, interruption: Option<&Interruption>) -> Outcome {
    let is_grpc = match &exchange.content_type {
        Some(media_type) => media_type.starts_with("application/grpc"),
        None => exchange.grpc.is_some(),
    };
    let has_status = if is_grpc { exchange.grpc_status.is_some() } else { exchange.status.is_some() };
    match (stated_outcome(exchange), interruption) {
        (_, Some(interruption)) if !interruption.has_answer_begun => interruption.outcome(),
        (Some(stated), _) => stated,
        (None, Some(interruption)) => interruption.outcome(),
        (None, None) if has_status && exchange.is_complete => Outcome::Ok,
        (None, None) => Outcome::Unknown,
    }
}

impl HttpTransaction {
    pub(super) fn new(mut exchange: Exchange, context: &ConnectionContext) -> HttpTransaction {
        let asked_wait = asked_wait(&exchange).or(exchange.named_times.wait);
        let mut turn = std::mem::take(&mut exchange.turn);
        turn.asked_wait = asked_wait.unwrap_or_default();
        turn.may_be_stream = match &exchange.grpc {
            Some(call) => !(call.is_unary() && exchange.is_complete),
            None => exchange.content_type.as_deref().is_some_and(long_poll::is_stream_type),
        };
        let times = context.time_turn(&mut turn);
        if let Some(call) = &exchange.grpc {
            call.judge_cancellation(&mut turn, exchange.request_body.has_ended);
        }
        HttpTransaction {
            outcome: outcome_of(&exchange, turn.interruption.as_deref()),
            long_poll: turn.asked_wait > TimeDelta::ZERO,
            tls: turn.is_decrypted,
            version: exchange.version,
            stream: exchange.stream,
            pushed: exchange.is_pushed,
            reset: exchange.reset,
            request_body: exchange.request_body,
            response_body: exchange.response_body,
            is_range: exchange.is_range,
            stated_length: exchange.stated_length.or(exchange.declared_length),
            flow: context.flow,
            client: context.client,
            server: context.server,
            method: exchange.method,
            uri: exchange.uri.map(|uri| Privacy::Ordinary.apply(uri)),
            host: exchange.host.map(|host| Privacy::Ordinary.apply(host)),
            status: exchange.status,
            grpc_status: exchange.grpc_status,
            grpc: exchange.grpc.map(|call| call.figures()),
            content_type: exchange.content_type,
            content_encoding: exchange.content_encoding,
            request_body_bytes: exchange.request_body_bytes,
            body_bytes: exchange.body_bytes,
            segments: turn.response.as_ref().map(|response| response.segments),
            missing_bytes: exchange.missing_bytes,
            complete: exchange.is_complete,
            start: times.start,
            latency: times.latency,
            timing: times.timing,
            frames: turn.frames(),
            wait: times.wait,
            turn,
        }
    }

    /// The host and the path together, as a person would type them.
    pub(crate) fn url(&self) -> String {
        match (self.uri.as_deref(), self.host.as_deref()) {
            (Some(path), Some(host)) if path.starts_with('/') => format!("{host}{path}"),
            (Some(path), None) if path.starts_with('/') => format!("{}{path}", self.server),
            (Some(uri), _) => uri.to_owned(),
            (None, _) => format!("{} (request not captured)", self.server),
        }
    }
}

impl Transaction for HttpTransaction {
    fn kind(&self) -> &'static TransactionKind {
        &EXCHANGES
    }

    fn common(&self) -> Common<'_> {
        Common {
            protocol: "HTTP",
            flow: self.flow,
            client: self.client,
            server: self.server,
            server_name: self.host.as_deref(),
            frames: &self.frames,
            start: self.start,
            latency: if self.complete && !self.long_poll { self.latency } else { None },
            timing: Some(&self.timing),
            // Without a status line, what the server sent may be the rest of an earlier response.
            // The finding about an error gives its time, so it is no slow answer as well.
            wait: self.status.and(self.wait).filter(|_| self.outcome != Outcome::Error),
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        format!("{} {}", self.method.as_deref().unwrap_or("?"), self.url())
    }

    fn rank(&self) -> Rank {
        match self.outcome {
            outcome if outcome.is_failure() => Rank::FailedAfter(self.timing.total),
            _ if self.long_poll => Rank::Routine,
            _ => Rank::Took(self.timing.total),
        }
    }

    fn result(&self) -> String {
        super::columns::status(self).to_string()
    }

    fn waiting_since(&self) -> Option<TimeDelta> {
        self.turn.waiting_since
    }

    fn write_endpoint(&self, name: &mut String) {
        let (Some(method), Some(target)) = (&self.method, &self.uri) else { return };
        name.push_str(method);
        name.push(' ');
        match &self.host {
            _ if !target.starts_with('/') => {}
            Some(host) => name.push_str(host),
            None => name.push_str(&self.server.to_string()),
        }
        endpoint::write_path_pattern(target, name);
    }

    fn interruption(&self) -> Option<&Interruption> {
        // A status that says the request failed is the whole story, whatever became of the error page.
        let is_told_by_status = matches!(self.outcome, Outcome::Error | Outcome::Rejected);
        if is_told_by_status { None } else { self.turn.interruption.as_deref() }
    }
}
