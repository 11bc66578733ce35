//! A request with its response, and what their heads say of their bodies.

use std::borrow::Cow;

use super::body::Body;
use super::framing::Framing;
use super::head::{Head, Header, StartLine};
use super::named_times::NamedTimes;
use super::pairing::SeenHead;
use super::upgrade::Upgrade;
use super::{GrpcCall, GrpcStatus, HttpTransaction};
use crate::proto::Turn;
use crate::proto::transaction::{ConnectionContext, RawTransaction, Transaction};

pub(super) const SWITCHING_PROTOCOLS: u16 = 101;
const NO_CONTENT: u16 = 204;
const PARTIAL_CONTENT: u16 = 206;
const NOT_MODIFIED: u16 = 304;

/// Whether another response to the same request will follow in HTTP/1 (RFC 9110 section 15.2).
pub(super) fn is_interim(status: u16) -> bool {
    (100..200).contains(&status) && status != SWITCHING_PROTOCOLS
}

/// The version of HTTP that an exchange used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Version {
    /// HTTP/1.0.
    #[serde(rename = "1.0")]
    Http10,
    /// HTTP/1.1.
    #[default]
    #[serde(rename = "1.1")]
    Http11,
    /// HTTP/2.
    #[serde(rename = "2")]
    Http2,
    /// HTTP/3.
    #[serde(rename = "3")]
    Http3,
}

/// A request and its response in any version of HTTP. Either may be absent from the capture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exchange {
    /// The response's version, or else the request's.
    pub version: Version,
    /// The number of its stream in HTTP/2 or HTTP/3.
    pub stream: Option<u32>,
    /// The server sent the response unasked.
    pub is_pushed: bool,
    /// The error code with which its stream was reset before the response ended.
    pub reset: Option<Cow<'static, str>>,
    /// The server has asked for no more of the request, and may answer it all the same.
    pub is_rest_of_request_declined: bool,
    pub request_body: Body,
    pub response_body: Body,
    /// The response holds only a part of what was asked for.
    pub is_range: bool,
    pub method: Option<String>,
    pub uri: Option<String>,
    pub host: Option<String>,
    /// The final status, not an interim one.
    pub status: Option<u16>,
    pub grpc_status: Option<GrpcStatus>,
    /// Present for a gRPC call in HTTP/2 or HTTP/3.
    pub grpc: Option<Box<GrpcCall>>,
    /// The request's Content-Type could not be decoded, so the start of its body must show whether it is a call.
    pub may_be_grpc: bool,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    /// The length of the request's body. Unknown where its framing was not captured.
    pub request_body_bytes: Option<u64>,
    /// The length of the response's body, without chunk framing and still compressed. Unknown where its framing
    /// was not captured.
    pub body_bytes: Option<u64>,
    /// Bytes of the response that were sent and are not in the capture.
    pub missing_bytes: u64,
    /// The response was seen to end.
    pub is_complete: bool,
    pub turn: Turn,
    pub named_times: NamedTimes,
    /// How much of the server's stream the client had received when it sent the request.
    pub request_ack: Option<i64>,
    /// How much of the client's stream the server had received when it answered.
    pub response_ack: Option<i64>,
    /// The response's Content-Length, kept for when the body's own bytes cannot be counted.
    pub stated_length: Option<u64>,
    /// The Content-Length of an HTTP/1 response whose body is counted against it.
    pub declared_length: Option<u64>,
    /// The client asked whether it may send its body (RFC 9110 section 10.1.1).
    pub expects_continue: bool,
    /// It is an extended CONNECT for a WebSocket (RFC 8441).
    pub asks_for_websocket: bool,
    /// The client stopped in the middle of the request's head.
    pub has_partial_head: bool,
}

/// What a head says of the bytes after it.
#[derive(Default)]
pub(super) struct Declared {
    /// The Content-Length.
    pub length: Option<u64>,
    /// With a Transfer-Encoding, whether its last coding is chunked.
    is_chunked: Option<bool>,
    /// The other transfer codings, in lower case and with commas between.
    transfer_codings: Vec<u8>,
    pub upgrade: Option<Upgrade>,
}

impl Declared {
    /// The framing that the headers state, if any. Transfer-Encoding overrides Content-Length (RFC 9112 section 6.3).
    fn stated_framing(&self) -> Option<Framing> {
        match (self.is_chunked, self.length) {
            (Some(true), _) => Some(Framing::CHUNKED),
            (None, Some(left)) => Some(Framing::Length { left }),
            _ => None,
        }
    }

    /// A response that states no framing runs until the connection closes.
    pub(crate) fn response_framing(&self) -> Framing {
        self.stated_framing().unwrap_or(Framing::UntilClose)
    }

    fn read_transfer_encoding(&mut self, value: &[u8]) {
        if value.eq_ignore_ascii_case(b"identity") {
            return;
        }
        let codings = value.to_ascii_lowercase();
        let before_chunked = codings.strip_suffix(b"chunked");
        self.is_chunked = Some(before_chunked.is_some());
        self.transfer_codings = before_chunked.unwrap_or(&codings).to_vec();
    }
}

fn value_text(header: &Header) -> Option<String> {
    Some(String::from_utf8_lossy(header.value).into_owned())
}

/// Whether a Content-Range is "bytes 0-N/M" with N the last of the M bytes.
fn is_whole_range(range: &[u8]) -> Option<bool> {
    let (last, len) = str::from_utf8(range).ok()?.strip_prefix("bytes 0-")?.split_once('/')?;
    let last: u64 = last.parse().ok()?;
    let len: u64 = len.parse().ok()?;
    Some(len.checked_sub(1) == Some(last))
}

impl Exchange {
    /// Records an HTTP/1 request's head, and gives the framing of its body.
    pub(super) fn on_request_head(&mut self, seen: SeenHead) -> Framing {
        // A request that states no framing has no body.
        let framing = self.read_head(&seen.head).stated_framing().unwrap_or(Framing::EMPTY);
        self.turn.request = Some(seen.extent);
        self.request_ack = seen.ack;
        if seen.is_whole {
            self.request_body_bytes = Some(0);
            self.request_body.has_ended = framing == Framing::EMPTY;
        }
        framing
    }

    /// Copies what reports show from an HTTP/1 head, and gives what it says of the bytes after it.
    pub(super) fn read_head(&mut self, head: &Head) -> Declared {
        let version = match &head.start {
            StartLine::Request { method, target, version } => {
                self.method = Some(head.text(method).into());
                self.uri = Some(head.text(target).into());
                version
            }
            StartLine::Response { status, version, .. } => {
                self.status = Some(*status);
                version
            }
        };
        self.version =
            if head.bytes[version.clone()].ends_with(b"1.0") { Version::Http10 } else { Version::Http11 };

        let is_request = head.is_request();
        let mut declared = Declared::default();
        let mut codings = Vec::new();
        for header in head.headers() {
            if header.is("content-length") {
                declared.length = header.number();
            } else if header.is("transfer-encoding") {
                declared.read_transfer_encoding(header.value);
            } else if header.is("upgrade") {
                declared.upgrade = Upgrade::named(header.value);
            } else if header.is("content-encoding") {
                codings.extend_from_slice(header.value);
                codings.push(b',');
                if !is_request {
                    self.content_encoding = value_text(&header);
                }
            } else if is_request && header.is("host") {
                self.host = value_text(&header);
            } else if !is_request && header.is("content-type") {
                self.content_type = value_text(&header);
            } else if !is_request && header.is("content-range") {
                self.read_content_range(header.value);
            } else if is_request && header.is("expect") {
                self.expects_continue = true;
            } else if is_request {
                self.named_times.read_header(header.name, header.value);
            } else if header.is("grpc-status") {
                self.grpc_status = GrpcStatus::parse(header.value);
            }
        }
        codings.extend_from_slice(&declared.transfer_codings);
        let body = if is_request { &mut self.request_body } else { &mut self.response_body };
        body.codings = String::from_utf8_lossy(&codings).into_owned();
        declared
    }

    /// Records whether the response is only a part. Browsers ask for media as a range from 0, which is all of it.
    pub(crate) fn read_content_range(&mut self, range: &[u8]) {
        self.is_range = self.status == Some(PARTIAL_CONTENT) && is_whole_range(range) != Some(true);
    }

    /// Whether the connection stops being HTTP/1 after the response's head.
    pub(super) fn ends_http(&self) -> bool {
        let opens_tunnel = self.method.as_deref() == Some("CONNECT") && matches!(self.status, Some(200..300));
        opens_tunnel || self.status == Some(SWITCHING_PROTOCOLS)
    }

    /// Whether the response ends with its head, whatever its headers state (RFC 9112 section 6.3).
    pub(crate) fn has_no_response_body(&self) -> bool {
        self.ends_http()
            || matches!(self.status, Some(NO_CONTENT | NOT_MODIFIED))
            || self.method.as_deref() == Some("HEAD")
    }
}

impl RawTransaction for Exchange {
    fn finish(self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        Box::new(HttpTransaction::new(*self, connection))
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        Some(&mut self.turn)
    }

    fn stream(&self) -> Option<u32> {
        self.stream
    }

    fn server_name(&self) -> Option<&str> {
        self.host.as_deref()
    }
}
