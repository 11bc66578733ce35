//! A finished exchange, as reports give it.

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::Serialize;

use super::{Body, Exchange, Privacy, Version};
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::proto::http2;
use crate::proto::transaction::{
    Common, ConnectionContext, Outcome, Rank, Timing, Transaction, TransactionKind, Turn, Wait,
};

pub(crate) static EXCHANGES: TransactionKind =
    TransactionKind { key: "http", title: "HTTP", presentation: super::columns::PRESENTATION };

/// One HTTP request with its response. Either may be absent from the capture.
#[derive(Clone, Debug, Serialize)]
pub struct HttpTransaction {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The server's address and port.
    pub server: SocketAddr,
    /// It was decrypted from TLS.
    pub tls: bool,
    /// The version of HTTP.
    pub version: Version,
    /// The number of its HTTP/2 stream.
    pub stream: Option<u32>,
    /// An HTTP/2 server sent the response unasked.
    pub pushed: bool,
    /// The error with which its HTTP/2 stream was reset before the response ended.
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
    /// When the first part of `timing` began, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the start of the request to the end of the response.
    #[serde(rename = "latency_ms", serialize_with = "millis")]
    pub latency: Option<TimeDelta>,
    /// Where the time went.
    #[serde(rename = "timing_ms")]
    pub timing: Timing,
    /// The first and last frames of the request and of the response, each once.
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
    /// The wait for the first byte of the response.
    #[serde(skip)]
    pub(crate) wait: Option<Wait>,
}

impl HttpTransaction {
    pub(super) fn new(exchange: Exchange, context: &ConnectionContext) -> HttpTransaction {
        let mut turn = exchange.turn;
        let times = context.time_turn(&mut turn);
        HttpTransaction {
            tls: turn.is_decrypted,
            version: exchange.version,
            stream: exchange.stream,
            pushed: exchange.is_pushed,
            reset: exchange.reset.map(http2::frame::error_name),
            request_body: exchange.request_body,
            response_body: exchange.response_body,
            is_range: exchange.is_range,
            flow: context.flow,
            server: context.server,
            method: exchange.method,
            uri: exchange.uri.map(|uri| Privacy::Ordinary.apply(uri)),
            host: exchange.host.map(|host| Privacy::Ordinary.apply(host)),
            status: exchange.status,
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
        let outcome = match self.status {
            Some(500..) => Outcome::Error,
            Some(400..) => Outcome::Rejected,
            Some(_) if self.complete => Outcome::Ok,
            _ if self.reset.is_some() => Outcome::Reset,
            _ => Outcome::Unknown,
        };
        Common {
            protocol: "HTTP",
            flow: self.flow,
            server: self.server,
            server_name: self.host.as_deref(),
            frames: &self.frames,
            start: self.start,
            latency: if self.complete { self.latency } else { None },
            timing: Some(&self.timing),
            // Without a status line, what the server sent may be the rest of an earlier response.
            wait: self.status.and(self.wait),
            outcome,
        }
    }

    fn describe(&self) -> String {
        format!("{} {}", self.method.as_deref().unwrap_or("?"), self.url())
    }

    fn rank(&self) -> Rank {
        Rank::Took(self.timing.total)
    }
}
