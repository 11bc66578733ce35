//! What reading PostgreSQL and reading MySQL have in common: framing, finding a place in mid-stream, and starting TLS.

use super::reader::{MessageReader, Read};
use super::{Layout, Pending, WireMessage};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};
use crate::proto::{AppProtocol, tls};

/// What a connection is being used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The two sides have yet to settle whether to use TLS. This time counts as connecting.
    Negotiating,
    /// The login, and then queries.
    Queries,
    /// The server sends a replica its changes as they happen.
    Streaming,
    /// The rest is compressed, or encrypted other than by TLS, and cannot be read as it is.
    Opaque,
}

/// A place in the server's stream at which a message seems to start.
#[derive(Clone, Copy)]
pub(crate) struct Foothold {
    /// How many bytes of the chunk come before it.
    pub skipped: usize,
    /// It is the middle or the end of an answer, and not its start.
    pub is_inside_answer: bool,
}

/// The messages of one SQL protocol, and what they mean for a connection's queries.
pub(crate) trait SqlProtocol: Clone + Send + 'static {
    /// How far a query has come.
    type Progress;
    const PROTOCOL: AppProtocol;

    fn new(pending: Pending<Self::Progress>, phase: Phase) -> Self;

    fn pending(&mut self) -> &mut Pending<Self::Progress>;

    fn phase(&self) -> Phase;

    fn memory_bytes(&self) -> usize;

    /// How many bytes give the length of a message that starts with `first_byte`.
    fn header_len(&self, is_request: bool, first_byte: Option<u8>) -> usize;

    /// `None` unless `header` is one that may come next.
    fn layout(&self, is_request: bool, header: &[u8]) -> Option<Layout>;

    /// Whether a segment of the client's starts with a message.
    fn starts_request(bytes: &[u8]) -> bool;

    /// Where the server's messages can be read again in `chunk`.
    fn find_foothold(chunk: &Chunk) -> Option<Foothold>;

    /// Whether the client has more to send of its newest query.
    fn is_request_unfinished(&mut self) -> bool;

    /// The progress of a query whose request could not all be read.
    fn after_unread_request(&mut self) -> Self::Progress;

    /// The progress of a query whose answer is read again from somewhere inside.
    fn after_unread_answer() -> Self::Progress;

    fn on_request(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed);

    fn on_answer(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed);
}

/// Where a probe found the protocol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joined {
    /// At a connection's first message.
    AtStart,
    /// At the first few bytes of a connection to the usual port, which are too few to tell.
    PerhapsAtStart,
    MidStream,
}

/// Reads one connection of the protocol `P`.
#[derive(Clone)]
pub(crate) struct SqlParser<P> {
    pub protocol: P,
    pub client: Side,
    readers: Pair<MessageReader>,
    is_confirmed: bool,
    /// The server's latest bytes were its greeting, or its answer about TLS.
    is_after_greeting: bool,
    /// How many TLS connections its bytes were decrypted from.
    tls_depth: u8,
}

impl<P: SqlProtocol> SqlParser<P> {
    pub(crate) fn new(client: Side, joined: Joined, probe: &StreamProbe) -> SqlParser<P> {
        let (phase, reader) = match joined {
            Joined::AtStart | Joined::PerhapsAtStart => (Phase::Negotiating, MessageReader::default()),
            Joined::MidStream => (Phase::Queries, MessageReader::out_of_sync()),
        };
        SqlParser {
            protocol: P::new(Pending::new(P::PROTOCOL, !client), phase),
            client,
            readers: Pair([reader.clone(), reader]),
            is_confirmed: joined != Joined::PerhapsAtStart,
            is_after_greeting: false,
            tls_depth: probe.tls_depth,
        }
    }

    /// A parser of TLS, if `chunk` starts it. The capture may have missed the messages that agreed on it.
    fn tls_parser(&self, from: Side, chunk: &Chunk, cx: &StreamContext) -> Option<Box<dyn StreamParser>> {
        if self.readers[from].first_byte().is_some()
            || (from == self.client && P::starts_request(chunk.bytes))
        {
            return None;
        }
        tls::PROTOCOL.probe_stream?(&StreamProbe {
            bytes: chunk.bytes,
            from,
            ports: Pair(cx.ends.0.map(|end| end.port())),
            tcp_client: Some(self.client),
            is_stream_start: true,
            tls_depth: self.tls_depth,
            declared_server: None,
        })
    }

    /// Skips to the next message in `chunk`, and returns whether there is one.
    fn resync(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext, parsed: &mut Parsed) -> bool {
        if from == self.client {
            let is_new_request = !self.protocol.pending().is_in_unread_request(chunk);
            return is_new_request && chunk.starts_segment() && P::starts_request(chunk.bytes);
        }
        let Some(foothold) = P::find_foothold(chunk) else { return false };
        let pending = self.protocol.pending();
        if foothold.skipped > 0 {
            pending.on_unread_answer(
                &Chunk { bytes: &chunk.bytes[..foothold.skipped], missing: 0, ..*chunk },
                cx,
                parsed,
            );
            chunk.advance(foothold.skipped as u64);
        }
        if let Some(query) = pending.on_answers_regained(chunk, foothold.is_inside_answer, parsed) {
            query.state = P::after_unread_answer();
        }
        true
    }

    /// Accounts for bytes in which no message could be found.
    pub(crate) fn skip(&mut self, from: Side, chunk: &Chunk, cx: &mut StreamContext, parsed: &mut Parsed) {
        if from != self.client {
            self.protocol.pending().on_unread_answer(chunk, cx, parsed);
        } else if self.protocol.phase() == Phase::Queries {
            let is_unfinished = self.protocol.is_request_unfinished();
            let progress = self.protocol.after_unread_request();
            self.protocol.pending().on_unread_request(chunk, is_unfinished, progress, cx, parsed);
        }
    }

    /// Reads up to `count` messages from `chunk`, as long as their boundaries are known.
    pub(crate) fn read_at_most(
        &mut self,
        count: usize,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        for _ in 0..count {
            if chunk.wire_len() == 0 || self.readers[from].is_out_of_sync {
                return;
            }
            self.read(from, chunk, cx, parsed);
        }
    }

    /// The connection has ended inside the server's message `answer`.
    pub(crate) fn on_unfinished_answer(
        &mut self,
        answer: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let pending = self.protocol.pending();
        if answer.kept.first.is_some() && pending.awaiting(answer, parsed).is_some() {
            pending.on_answer(answer, cx);
        }
    }

    /// Consumes `chunk` up to the end of the message under way, and acts on that message if it ends.
    fn read(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext, parsed: &mut Parsed) {
        let is_request = from == self.client;
        let before = *chunk;
        let reader = &mut self.readers[from];
        let header_len =
            self.protocol.header_len(is_request, reader.first_byte().or(chunk.bytes.first().copied()));
        match reader.read(chunk, header_len, |header| self.protocol.layout(is_request, header), cx) {
            Read::More => {}
            Read::Whole(message) => {
                self.is_confirmed = true;
                if is_request {
                    self.protocol.on_request(&message, cx, parsed);
                } else {
                    self.protocol.on_answer(&message, cx, parsed);
                }
                self.readers[from].recycle(message);
            }
            Read::Lost => {
                self.skip(from, &before, cx, parsed);
                chunk.advance(u64::MAX);
            }
        }
    }
}

impl<P: SqlProtocol> StreamParser for SqlParser<P> {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        while chunk.wire_len() > 0 && self.protocol.phase() != Phase::Opaque {
            if self.protocol.phase() == Phase::Negotiating
                && let Some(parser) = self.tls_parser(from, chunk, cx)
            {
                return Next::Switch(parser);
            }
            if self.readers[from].is_out_of_sync && !self.resync(from, chunk, cx, parsed) {
                self.skip(from, chunk, cx, parsed);
                break;
            }
            self.readers[from].is_out_of_sync = false;
            self.read(from, chunk, cx, parsed);
        }
        if !self.is_confirmed && self.readers[from].is_out_of_sync {
            return Next::Probe;
        }
        // A flow that may yet turn to TLS is not named, so the session takes its bytes for a preamble. No query covers
        // them, and the flow's turns find a slow greeting.
        parsed.client = Some(self.client);
        if from != self.client {
            self.is_after_greeting = self.protocol.phase() == Phase::Negotiating;
        }
        if self.protocol.phase() != Phase::Negotiating {
            parsed.protocol = Some(P::PROTOCOL);
        }
        Next::Continue
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        self.readers[from] = MessageReader::out_of_sync();
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.is_after_greeting = false;
        if self.is_confirmed {
            parsed.identify(P::PROTOCOL, self.client);
        }
        if let Some(request) = self.readers[self.client].take_unfinished()
            && self.is_confirmed
            && request.kept.bytes.len() > self.protocol.header_len(true, None)
        {
            let was_unfinished = self.protocol.is_request_unfinished();
            let open_before = self.protocol.pending().len();
            self.protocol.on_request(&request, cx, parsed);
            let pending = self.protocol.pending();
            let is_newest = was_unfinished || pending.len() > open_before;
            if let Some(query) = pending.newest().filter(|_| is_newest) {
                query.is_clients_turn = true;
            }
        }
        if let Some(answer) = self.readers[!self.client].take_unfinished() {
            self.on_unfinished_answer(&answer, cx, parsed);
        }
        self.protocol.pending().on_close(parsed);
    }

    fn buffered_bytes(&self) -> usize {
        self.protocol.memory_bytes() + self.readers.0.iter().map(MessageReader::buffered_bytes).sum::<usize>()
    }

    fn reading(&self) -> Reading {
        match self.protocol.phase() {
            // The flow's turns trust a greeting to be an answer only once they have seen the client's reply.
            _ if self.is_after_greeting => Reading::Nothing,
            Phase::Negotiating | Phase::Queries => Reading::Transactions,
            Phase::Streaming => Reading::Messages,
            Phase::Opaque => Reading::Nothing,
        }
    }
}
