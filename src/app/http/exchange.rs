//! A request with its response, and what their heads say of their bodies.

use super::body::Framing;
use super::head::{Head, StartLine};
use crate::app::Turn;
use crate::units::Timestamp;

/// Either half may be absent from the capture.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub method: Option<String>,
    pub uri: Option<String>,
    pub host: Option<String>,
    /// The final status, not an interim one.
    pub status: Option<u16>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub request_body_bytes: Option<u64>,
    /// Without chunk framing, and still compressed. Unknown where the framing was not captured.
    pub body_bytes: Option<u64>,
    /// Bytes of the response that were sent and are not in the capture.
    pub missing_bytes: u64,
    /// The response was seen to end.
    pub is_complete: bool,
    pub turn: Turn,
    /// It was decrypted from TLS.
    pub is_secure: bool,
    /// The handshake that it had to wait for, if it is its connection's first.
    pub tls: Option<(Timestamp, Timestamp)>,
    /// How much of the server's stream the client had when it sent the request.
    pub(super) request_ack: Option<i64>,
    /// How much of the client's stream the server had when it answered.
    pub(super) response_ack: Option<i64>,
    /// The length that the response stated in a head whose end was not captured.
    pub(super) stated_length: Option<u64>,
}

/// What a head says of the bytes after it.
#[derive(Default)]
pub(super) struct Declared {
    pub length: Option<u64>,
    /// `Some(true)` if the last transfer coding is chunked.
    chunked: Option<bool>,
    pub upgrades_to_websocket: bool,
}

impl Declared {
    /// RFC 9112 section 6.3.
    pub fn framing(&self, is_request: bool) -> Framing {
        match (self.chunked, self.length) {
            (Some(true), _) => Framing::CHUNKED,
            (None, Some(left)) => Framing::Length { left },
            _ if is_request => Framing::Length { left: 0 },
            _ => Framing::UntilClose,
        }
    }
}

impl Exchange {
    pub(super) fn take_head(&mut self, head: &Head) -> Declared {
        let is_request = match &head.start {
            StartLine::Request { method, target, .. } => {
                (self.method, self.uri) = (Some(head.text(method).into()), Some(head.text(target).into()));
                true
            }
            StartLine::Response { status, .. } => {
                self.status = Some(*status);
                false
            }
        };
        let mut declared = Declared::default();
        for header in head.headers() {
            let text = || Some(String::from_utf8_lossy(header.value).into_owned());
            match () {
                _ if header.is("content-length") => declared.length = header.number(),
                _ if header.is("transfer-encoding") && !header.value.eq_ignore_ascii_case(b"identity") => {
                    declared.chunked = Some(header.value.to_ascii_lowercase().ends_with(b"chunked"));
                }
                _ if header.is("upgrade") => {
                    declared.upgrades_to_websocket = header.value.eq_ignore_ascii_case(b"websocket")
                }
                _ if is_request && header.is("host") => self.host = text(),
                _ if !is_request && header.is("content-type") => self.content_type = text(),
                _ if !is_request && header.is("content-encoding") => self.content_encoding = text(),
                _ => {}
            }
        }
        declared
    }

    pub(super) fn opens_tunnel(&self) -> bool {
        self.status == Some(101)
            || (self.method.as_deref() == Some("CONNECT") && matches!(self.status, Some(200..300)))
    }

    pub(super) fn has_no_body(&self) -> bool {
        self.opens_tunnel()
            || matches!(self.status, Some(204 | 304))
            || self.method.as_deref() == Some("HEAD")
    }
}
