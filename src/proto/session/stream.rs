//! Finds out from its bytes what a stream carries, and hands them to that protocol's parser.

use serde::{Deserialize, Serialize};

use super::preamble::Preamble;
use crate::base::ports::PortLayer;
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::reader::be16;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::AppProtocol;
use crate::proto::decode_as::Declared;
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};
use crate::proto::transaction::{ConnectionContext, Transaction};

/// The relative sequence number of a connection's first byte of data.
pub(super) const FIRST_BYTE: i64 = 1;

/// The application layer of a TCP connection, or of the plaintext of a TLS connection.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StreamSession {
    /// While this is `None`, the start of each segment is probed. That finds the protocol of a capture that starts
    /// late, of STARTTLS and of a proxy's tunnel.
    #[serde(skip)]
    pub parser: Option<Box<dyn StreamParser>>,
    pub parsed: Parsed,
    /// How many TLS connections its bytes were decrypted from.
    tls_depth: u8,
    /// When the connection became a tunnel. The request that opened it has accounted for the connection's set-up.
    tunnel_opened: Option<Timestamp>,
    preamble: Preamble,
}

/// The length of the header that a load balancer puts before a stream, in either version of HAProxy's PROXY
/// protocol.
fn proxy_header_len(bytes: &[u8]) -> Option<usize> {
    const V2_SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
    const V2_LENGTH_AT: usize = 14;
    const V2_FIXED_LEN: usize = 16;
    if bytes.starts_with(b"PROXY TCP") {
        return memchr::memchr(b'\n', bytes).map(|line_end| line_end + 1);
    }
    if !bytes.starts_with(V2_SIGNATURE) {
        return None;
    }
    Some(V2_FIXED_LEN + usize::from(be16(bytes, V2_LENGTH_AT)?))
}

impl StreamSession {
    /// A session for plaintext that lies inside `tls_depth` TLS connections.
    pub(crate) fn inside_tls(tls_depth: u8) -> StreamSession {
        StreamSession { tls_depth, ..StreamSession::default() }
    }

    /// How many TLS connections its bytes were decrypted from.
    pub(crate) fn tls_depth(&self) -> u8 {
        self.tls_depth
    }

    /// Starts the parser of the protocol that TLS negotiated, unless data has started one already.
    pub(crate) fn on_alpn(&mut self, id: Option<&str>) {
        let mut entries = AppProtocol::ALL.iter().filter_map(|protocol| protocol.description().alpn.as_ref());
        if self.parser.is_none()
            && let Some(entry) = entries.find(|entry| Some(entry.id) == id)
        {
            self.parser = Some((entry.new_parser)());
        }
    }

    /// Asks each protocol whether `chunk` is its own, after taking a PROXY header off it.
    fn probe(&self, from: Side, chunk: &mut Chunk, cx: &StreamContext) -> Option<Box<dyn StreamParser>> {
        let is_connection_start = chunk.offset == FIRST_BYTE;
        if is_connection_start && let Some(len) = proxy_header_len(chunk.bytes) {
            chunk.advance(len as u64);
        }
        let ports = Pair(cx.ends.0.map(|end| end.port()));
        let declared = self.port_layer().and_then(|layer| cx.decode_as.find(layer, ports));
        let probe = StreamProbe {
            bytes: chunk.bytes,
            from,
            ports,
            tcp_client: cx.tcp.handshake().client(),
            is_stream_start: is_connection_start || self.tls_depth > 0 || self.tunnel_opened.is_some(),
            tls_depth: self.tls_depth,
            declared_server: declared.map(|declared| declared.server),
        };
        let mut candidates = Declared::candidates(&declared).iter();
        candidates.find_map(|protocol| (protocol.description().probe_stream?)(&probe))
    }

    /// The layer whose rules about ports apply to its bytes. None apply to what a tunnel carries.
    fn port_layer(&self) -> Option<PortLayer> {
        match (self.tunnel_opened, self.tls_depth) {
            (None, 0) => Some(PortLayer::Tcp),
            (None, 1) => Some(PortLayer::Tls),
            _ => None,
        }
    }

    /// Reads the next bytes that `from` sent.
    #[inline]
    pub(crate) fn on_data(&mut self, from: Side, mut chunk: Chunk, cx: &mut StreamContext) {
        loop {
            if self.parser.is_none() {
                self.parser = self.probe(from, &mut chunk, cx);
                if self.parser.is_some() {
                    self.preamble.on_end(from, &chunk, cx.tcp, self.tls_depth > 0);
                }
            } else if self.is_negotiating() {
                self.preamble.on_end(from, &chunk, cx.tcp, self.tls_depth > 0);
            }
            let Some(parser) = &mut self.parser else {
                return self.preamble.on_data(from, &chunk, cx.tcp, self.tls_depth > 0);
            };
            let first_new = self.parsed.transactions.len();
            let before = chunk;
            let next = parser.on_data(from, &mut chunk, cx, &mut self.parsed);
            self.place_after_preamble(first_new);
            match next {
                Next::Continue if self.is_negotiating() => {
                    return self.preamble.on_data(from, &before, cx.tcp, self.tls_depth > 0);
                }
                Next::Continue => return,
                Next::Probe => {
                    self.parser = None;
                    return;
                }
                Next::Switch(parser) => self.parser = Some(parser),
                Next::Tunnel => {
                    self.parser = None;
                    self.on_tunnel_opened(chunk.ready.time);
                }
            }
            if chunk.wire_len() == 0 {
                return;
            }
        }
    }

    /// Whether the parser knows the client and has yet to name the protocol, as while a database settles whether to
    /// use TLS. What it reads until then is a preamble.
    #[inline]
    fn is_negotiating(&self) -> bool {
        self.parsed.protocol.is_none() && self.parsed.client.is_some()
    }

    /// The latest transaction has made the connection a tunnel, at `now`.
    fn on_tunnel_opened(&mut self, now: Timestamp) {
        self.tunnel_opened = Some(now);
        self.preamble.latest = Some(now);
        self.preamble.is_clients_turn = true;
        let turn = self.parsed.transactions.last_mut().and_then(|transaction| transaction.turn_mut());
        if let Some(request) = turn.and_then(|turn| turn.request.as_ref()) {
            self.preamble.server_wait += (now - request.due).at_least_zero();
        }
    }

    /// Tells the transactions from index `first_new` on what came before their protocol.
    ///
    /// In a tunnel they are later than the request that opened it, so that none of them counts the connection's
    /// set-up a second time.
    #[inline]
    fn place_after_preamble(&mut self, first_new: usize) {
        if self.preamble.latest.is_none() {
            return;
        }
        for transaction in self.parsed.transactions.iter_mut().skip(first_new) {
            if let Some(turn) = transaction.turn_mut() {
                turn.previous_end = turn.previous_end.or(self.tunnel_opened);
                turn.preamble_wait += self.preamble.server_wait;
            }
        }
    }

    /// `from` has closed its stream, and all of it has been read.
    pub(crate) fn on_end_of_stream(&mut self, from: Side, cx: &mut StreamContext) {
        let first_new = self.parsed.transactions.len();
        if let Some(parser) = &mut self.parser {
            parser.on_end_of_stream(from, cx, &mut self.parsed);
        }
        self.place_after_preamble(first_new);
    }

    /// No more bytes will come, so whatever is unfinished is reported as it is.
    pub(crate) fn on_close(&mut self, cx: &mut StreamContext) {
        let first_new = self.parsed.transactions.len();
        if let Some(parser) = &mut self.parser {
            parser.on_close(cx, &mut self.parsed);
        }
        self.place_after_preamble(first_new);
    }

    /// The next chunk from `from` is a gap whose length is only a guess.
    pub(crate) fn on_gap_of_unknown_length(&mut self, from: Side) {
        if let Some(parser) = &mut self.parser {
            parser.on_gap_of_unknown_length(from);
        }
    }

    /// About how much memory its unfinished messages take.
    #[inline]
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.parser.as_ref().map_or(0, |parser| parser.buffered_bytes())
    }

    /// Frees the memory of unfinished messages. Parsing starts again at the next message that opens a segment.
    pub(crate) fn drop_buffers(&mut self, cx: &mut StreamContext) {
        self.on_close(cx);
        self.parser = None;
    }

    /// Whether a segment that arrived out of order may be read by a fresh session, to show it on its own frame.
    pub(crate) fn can_preview(&self) -> bool {
        self.parser.as_ref().is_none_or(|parser| parser.can_preview())
    }

    /// How much of the stream is being read at present.
    #[inline]
    pub(crate) fn reading(&self) -> Reading {
        match &self.parser {
            Some(parser) if self.parsed.protocol.is_some() => parser.reading(),
            _ => Reading::Nothing,
        }
    }

    /// The name by which the client asked for the server when it connected, as in a TLS ClientHello.
    pub(crate) fn server_name(&self) -> Option<&str> {
        self.parser.as_ref()?.server_name()
    }

    /// Gives the transactions that describe the closed connection as a whole, such as its TLS handshake.
    pub(crate) fn take_connection_transactions(
        &mut self,
        connection: &ConnectionContext,
    ) -> Vec<Box<dyn Transaction>> {
        let Some(parser) = &mut self.parser else { return Vec::new() };
        if self.preamble.server_wait == TimeDelta::ZERO {
            return parser.take_connection_transactions(connection);
        }
        let setup = connection.setup_with_preamble(self.preamble.server_wait);
        parser.take_connection_transactions(&ConnectionContext { setup, ..connection.clone() })
    }

    /// Whether a parser has recognised the stream.
    pub(crate) fn has_parser(&self) -> bool {
        self.parser.is_some()
    }
}
