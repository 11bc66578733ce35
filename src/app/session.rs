//! Finds out from its bytes what a TCP connection carries, and hands them to that protocol's reader.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::message::Outlet;
use super::{dns, http, tls};
use crate::flow::stream::Chunk;
use crate::flow::tcp::Connection;
use crate::flow::{Pair, Side};
use crate::units::FlowId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AppProtocol {
    Dns,
    Mdns,
    Llmnr,
    Dhcp,
    Http,
    Tls,
    WebSocket,
}

impl AppProtocol {
    pub fn name(self) -> &'static str {
        match self {
            AppProtocol::Dns => "DNS",
            AppProtocol::Mdns => "mDNS",
            AppProtocol::Llmnr => "LLMNR",
            AppProtocol::Dhcp => "DHCP",
            AppProtocol::Http => "HTTP",
            AppProtocol::Tls => "TLS",
            AppProtocol::WebSocket => "WebSocket",
        }
    }
}

/// What a reader may consult and add to.
pub struct Context<'a> {
    pub flow: FlowId,
    pub ends: &'a Pair<SocketAddr>,
    pub tcp: &'a Connection,
    pub lookups: &'a mut dns::Lookups,
    pub outlet: &'a mut Outlet,
}

#[derive(Clone, Default)]
enum Reader {
    /// Each segment's start is tried, so a late start, STARTTLS and a proxy's tunnel are all found.
    #[default]
    Unknown,
    Http(Box<http::Conversation>),
    Tls(Box<tls::Conversation>),
    Dns(Box<Pair<dns::StreamReader>>),
    Opaque,
}

#[derive(Clone, Default)]
pub struct Session {
    reader: Reader,
    pub protocol: Option<AppProtocol>,
    /// The side that asks, once the bytes have shown it.
    pub client: Option<Side>,
    /// Exchanges that are over, for the caller to take.
    pub exchanges: Vec<http::Exchange>,
}

/// The length of the header that a load balancer puts before a stream (HAProxy's PROXY protocol).
fn proxy_header_len(bytes: &[u8]) -> Option<usize> {
    if bytes.starts_with(b"PROXY TCP") {
        return memchr::memchr(b'\n', bytes).map(|end| end + 1);
    }
    let rest = bytes.strip_prefix(b"\r\n\r\n\0\r\nQUIT\n")?;
    crate::decode::reader::be16(rest, 2).map(|len| 16 + usize::from(len))
}

impl Session {
    fn recognise(&mut self, chunk: &mut Chunk, cx: &Context) {
        if chunk.offset == 1 {
            chunk.advance(proxy_header_len(chunk.bytes).unwrap_or(0) as u64);
        }
        self.reader = if http::could_start(chunk.bytes) {
            Reader::Http(Box::default())
        } else if tls::could_start(chunk.bytes) {
            Reader::Tls(Box::default())
        } else if let Some(protocol) = dns::protocol_on(cx.ends.0.map(|end| end.port())) {
            self.protocol = Some(protocol);
            Reader::Dns(Box::default())
        } else {
            Reader::Unknown
        };
    }

    #[inline]
    pub fn read(&mut self, from: Side, mut chunk: Chunk, cx: &mut Context) {
        if matches!(self.reader, Reader::Unknown) {
            self.recognise(&mut chunk, cx);
        }
        match &mut self.reader {
            Reader::Unknown | Reader::Opaque => {}
            Reader::Dns(readers) => self.client = readers[from].read(from, chunk, cx).or(self.client),
            Reader::Tls(tls) => {
                tls.read(from, chunk, cx);
                if tls.is_confirmed() {
                    (self.protocol, self.client) = (Some(AppProtocol::Tls), self.client.or(tls.client()));
                } else if tls.is_lost(from) {
                    self.reader = Reader::Unknown;
                }
            }
            Reader::Http(http) => {
                let switch = http.read(from, &mut chunk, cx, &mut self.exchanges);
                if let Some(client) = http.client() {
                    (self.protocol, self.client) = (Some(AppProtocol::Http), Some(client));
                } else if http.is_lost(from) {
                    self.reader = Reader::Unknown;
                }
                if let Some(switch) = switch {
                    self.close(cx);
                    self.reader = Reader::Unknown;
                    if switch == http::Switch::WebSocket {
                        (self.reader, self.protocol) = (Reader::Opaque, Some(AppProtocol::WebSocket));
                    } else if chunk.wire_len() > 0 {
                        self.read(from, chunk, cx);
                    }
                }
            }
        }
    }

    /// `from` has closed its stream, and all of it has been read.
    pub fn end(&mut self, from: Side, cx: &mut Context) {
        if let Reader::Http(http) = &mut self.reader {
            http.end(from, cx, &mut self.exchanges);
        }
    }

    /// No more bytes will come: whatever is unfinished is over.
    pub fn close(&mut self, cx: &mut Context) {
        if let Reader::Http(http) = &mut self.reader {
            http.close(cx, &mut self.exchanges);
        }
    }

    pub fn take_tls(&mut self) -> Option<tls::Handshake> {
        match std::mem::take(&mut self.reader) {
            Reader::Tls(tls) => tls.into_handshake(),
            _ => None,
        }
    }
}
