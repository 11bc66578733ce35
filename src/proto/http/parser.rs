//! Splits both directions of an HTTP/1 connection into heads and bodies.

use super::exchange::{SWITCHING_PROTOCOLS, is_interim};
use super::fields::HttpMessage;
use super::framing::{Framing, Progress};
use super::head::{Head, StartLine, VERSION_PREFIX, could_start, head_end};
use super::pairing::{OpenExchanges, SeenHead};
use super::upgrade::Upgrade;
use crate::base::limits::{self, Cap};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::{Next, Parsed, StreamContext, StreamParser, StreamProbe};
use crate::proto::{AppProtocol, Extent, Reply};

/// A head that arrives a few bytes at a time is checked again until its first line ends, or it is this long.
const RECHECKED_BYTES: usize = 256;
/// Fewer bytes than this look like the start of a message too easily to restore lost framing.
const LEAST_BYTES_TO_RESYNC: usize = 5;

pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    if !could_start(probe.bytes) {
        return None;
    }
    let mut parser = HttpParser::default();
    if probe.tcp_client.is_none() && probe.tls_depth == 0 {
        parser.open.on_late_start();
    }
    Some(Box::new(parser))
}

/// A head whose blank line has not come yet.
#[derive(Clone)]
pub(super) struct PartialHead {
    buffer: MessageBuffer,
    extent: Extent,
}

/// Where one side is in its stream of messages.
#[derive(Clone, Default)]
pub(super) enum State {
    #[default]
    BetweenMessages,
    Head(Box<PartialHead>),
    Body(Framing),
    /// The server has refused a request that asked leave to send its body. The client may send the body all the
    /// same, or go on to its next request.
    RefusedBody(Framing),
    /// The framing is unknown, so the stream is searched for the start of a message.
    OutOfSync,
}

impl State {
    fn new_head(chunk: &Chunk) -> State {
        State::Head(Box::new(PartialHead {
            buffer: MessageBuffer::default(),
            extent: Extent::starting_with(chunk),
        }))
    }
}

#[derive(Clone, Default)]
pub(super) struct HttpParser {
    /// Known from the first head that was read.
    client: Option<Side>,
    pub states: Pair<State>,
    pub open: OpenExchanges,
}

impl StreamParser for HttpParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        let first_new = parsed.transactions.len();
        let upgrade = self.read_messages(from, chunk, cx, parsed);
        let Some(client) = self.client else {
            // Losing sync before the first head shows that the probe was wrong.
            return if matches!(self.states[from], State::OutOfSync) { Next::Probe } else { Next::Continue };
        };
        parsed.identify(AppProtocol::Http, client);
        let Some(upgrade) = upgrade else { return Next::Continue };
        self.on_close(cx, parsed);
        upgrade.next(client, chunk.ready, parsed, first_new)
    }

    fn on_end_of_stream(&mut self, from: Side, cx: &mut StreamContext, parsed: &mut Parsed) {
        let is_whole = false;
        self.finish_head(from, is_whole, cx, parsed);
        if matches!(self.states[from], State::Body(Framing::UntilClose))
            && let Some(exchange) = self.open.responding()
        {
            exchange.is_complete = true;
            self.states[from] = State::BetweenMessages;
            self.open.finish_oldest(parsed);
        }
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        let client = self.client.unwrap_or_default();
        let is_whole = false;
        self.finish_head(client, is_whole, cx, parsed);
        self.finish_head(!client, is_whole, cx, parsed);
        self.mark_open_requests(client, cx);
        self.open.finish_all(parsed);
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        let State::Body(framing) = self.states[from] else { return };
        self.states[from] = State::OutOfSync;
        if self.client == Some(from) {
            if let Some(exchange) = self.open.requesting() {
                exchange.request_body_bytes = None;
            }
        } else if let Some(exchange) = self.open.responding() {
            exchange.response_body.has_gap = true;
            let counted = exchange.body_bytes.take();
            if let Framing::Length { left } = framing {
                exchange.stated_length = counted.map(|counted| counted.saturating_add(left));
            }
        }
    }

    fn buffered_bytes(&self) -> usize {
        let head_bytes = |side: Side| match &self.states[side] {
            State::Head(head) => head.buffer.bytes.len(),
            _ => 0,
        };
        head_bytes(Side::First) + head_bytes(Side::Second) + self.open.buffered_bytes()
    }

    fn can_preview(&self) -> bool {
        true
    }
}

impl HttpParser {
    /// Consumes `chunk`, except for what follows a response that upgrades the connection.
    #[inline]
    fn read_messages(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Upgrade> {
        while chunk.wire_len() > 0 {
            match self.states[from] {
                State::Body(framing) => self.read_body(from, framing, chunk, cx, parsed),
                State::RefusedBody(_) if Head::parse(chunk.bytes).is_some_and(|head| head.is_request()) => {
                    self.states[from] = State::BetweenMessages
                }
                State::RefusedBody(framing) => self.states[from] = State::Body(framing),
                // A recipient ignores empty lines before a message (RFC 9112 section 2.2).
                State::BetweenMessages if matches!(chunk.bytes.first(), Some(b'\r' | b'\n')) => {
                    chunk.advance(1)
                }
                State::BetweenMessages if could_start(chunk.bytes) => {
                    self.states[from] = State::new_head(chunk)
                }
                State::BetweenMessages => self.states[from] = State::OutOfSync,
                State::OutOfSync => self.resync(from, chunk, cx, parsed),
                State::Head(_) => {
                    if let Some(upgrade) = self.read_head(from, chunk, cx, parsed) {
                        return Some(upgrade);
                    }
                }
            }
        }
        None
    }

    /// Where a message starts in `chunk`. With no framing to follow, one is believed only at the start of a segment
    /// or, when several requests await their responses, at a status line inside one.
    fn find_message(&self, from: Side, chunk: &Chunk) -> Option<usize> {
        let starts_message =
            |at: usize| chunk.bytes.len() - at >= LEAST_BYTES_TO_RESYNC && could_start(&chunk.bytes[at..]);
        if chunk.starts_segment() && starts_message(0) {
            return Some(0);
        }
        if self.client == Some(from) || self.open.len() <= 1 {
            return None;
        }
        memchr::memmem::find_iter(chunk.bytes, VERSION_PREFIX).find(|&at| starts_message(at))
    }

    /// Skips to the next message in `chunk`, and counts the skipped bytes toward the message that they must be in.
    fn resync(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext, parsed: &mut Parsed) {
        let message_at = self.find_message(from, chunk);
        let before = *chunk;
        chunk.advance(message_at.map_or(chunk.wire_len(), |at| at as u64));
        if chunk.offset > before.offset {
            if self.client == Some(from) {
                self.open.on_unframed_request(&before, chunk.offset);
            } else {
                self.open.on_unframed_response(from, &before, chunk.offset, cx.tcp, parsed);
            }
        }
        if message_at.is_some() {
            self.states[from] = State::new_head(chunk);
        }
    }

    /// Adds the start of `chunk` to the head under way, and acts on the head if that ends it.
    fn read_head(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Upgrade> {
        let State::Head(head) = &mut self.states[from] else { return None };
        let PartialHead { buffer, extent } = &mut **head;
        let had_first_line = buffer.bytes.iter().take(RECHECKED_BYTES).any(|&byte| byte == b'\n');
        let end = head_end(&buffer.bytes, chunk.bytes);
        let before = *chunk;
        buffer.append(chunk, end.map_or(before.wire_len(), |end| end as u64));
        extent.cover(&before, chunk.offset);

        let is_too_long = end.is_none() && buffer.bytes.len() > limits::HEAD_BYTES;
        if is_too_long {
            cx.events.reached.record(Cap::HeadBytes, 1);
        }
        if end.is_some() || buffer.is_cut() || is_too_long {
            return self.finish_head(from, end.is_some(), cx, parsed);
        }
        if !had_first_line && buffer.bytes.len() <= RECHECKED_BYTES && !could_start(&buffer.bytes) {
            self.states[from] = State::OutOfSync;
        }
        None
    }

    /// Acts on the head that `from` has under way, if any. Unless it `is_whole`, the framing after it is unknown.
    fn finish_head(
        &mut self,
        from: Side,
        is_whole: bool,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Upgrade> {
        let PartialHead { buffer, extent } = match std::mem::replace(&mut self.states[from], State::OutOfSync)
        {
            State::Head(head) => *head,
            other => {
                self.states[from] = other;
                return None;
            }
        };
        let head = Head::parse(&buffer.bytes)?;
        let client = if head.is_request() { from } else { !from };
        // A request from the server, or a response from the client, only looked like a head.
        if *self.client.get_or_insert(client) != client {
            return None;
        }
        let seen = SeenHead {
            head,
            extent,
            ack: buffer.first.and_then(|source| source.ack),
            is_whole,
            missing_bytes: buffer.wire_len - buffer.bytes.len() as u64,
        };
        match seen.head.start {
            StartLine::Request { .. } => {
                show_head(&buffer, None, cx);
                self.on_request_head(from, seen, cx, parsed);
                None
            }
            StartLine::Response { status, .. } if is_interim(status) => {
                show_head(&buffer, None, cx);
                self.states[from] = State::BetweenMessages;
                None
            }
            StartLine::Response { .. } => self.on_response_head(from, seen, &buffer, cx, parsed),
        }
    }

    fn on_request_head(&mut self, client: Side, seen: SeenHead, cx: &mut StreamContext, parsed: &mut Parsed) {
        if self.open.len() >= limits::PENDING_REQUESTS {
            cx.events.reached.record(Cap::PendingRequests, 1);
        }
        let is_whole = seen.is_whole;
        let is_partial = !is_whole && seen.missing_bytes == 0;
        let framing = self.open.on_request_head(seen, parsed);
        if is_partial && let Some(exchange) = self.open.requesting() {
            exchange.has_partial_head = true;
        }
        if is_whole {
            self.states[client] =
                if framing == Framing::EMPTY { State::BetweenMessages } else { State::Body(framing) };
        }
    }

    /// Pairs a final response with its request. Gives what the connection carries next, if that changes.
    fn on_response_head(
        &mut self,
        server: Side,
        seen: SeenHead,
        buffer: &MessageBuffer,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Upgrade> {
        self.open.match_response(&seen, parsed);
        let is_latest_request = self.open.len() == 1;
        let exchange = self.open.responding()?;
        let reply =
            exchange.turn.request.as_ref().map(|request| Reply::new(request.first, seen.extent.first));
        show_head(buffer, reply, cx);
        cx.events.add_answer(reply, seen.extent.last.frame);

        let declared = exchange.read_head(&seen.head);
        exchange.turn.on_response(seen.extent, server, cx.tcp, is_latest_request);
        exchange.response_ack = seen.ack;
        exchange.missing_bytes += seen.missing_bytes;
        exchange.turn.is_open_ended = !matches!(declared.response_framing(), Framing::Length { .. });
        if exchange.expects_continue
            && exchange.request_body_bytes == Some(0)
            && is_latest_request
            && let State::Body(framing) = self.states[!server]
        {
            self.states[!server] = State::RefusedBody(framing);
        }
        let upgrade = match declared.upgrade {
            _ if !exchange.ends_http() => None,
            Some(upgrade) if exchange.status == Some(SWITCHING_PROTOCOLS) => Some(upgrade),
            _ => Some(Upgrade::Tunnel),
        };

        let framing =
            if exchange.has_no_response_body() { Framing::EMPTY } else { declared.response_framing() };
        if framing == Framing::EMPTY {
            exchange.body_bytes = Some(0);
            exchange.is_complete = true;
            self.states[server] = State::BetweenMessages;
            self.open.finish_oldest(parsed);
        } else if seen.is_whole {
            exchange.body_bytes = Some(0);
            exchange.declared_length = declared.length.filter(|_| !exchange.turn.is_open_ended);
            self.states[server] = State::Body(framing);
        } else {
            exchange.stated_length = declared.length;
        }
        upgrade
    }

    /// Consumes the part of `chunk` that belongs to the body under way.
    #[inline]
    fn read_body(
        &mut self,
        from: Side,
        mut framing: Framing,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        cx.events.on_http_body();
        let is_client = self.client == Some(from);
        let exchange = if is_client { self.open.requesting() } else { self.open.responding() };
        let Some(exchange) = exchange else {
            // The exchange has been reported, as when a server answers before the request has ended.
            let progress = framing.read(chunk, |_, _| {});
            self.states[from] = state_after(progress, framing);
            return;
        };

        // With its request unseen, a response to HEAD shows itself by the next response starting in place of a body.
        let answers_unseen_head = !is_client
            && exchange.method.is_none()
            && exchange.body_bytes == Some(0)
            && chunk.bytes.starts_with(VERSION_PREFIX);
        let (body, body_bytes, extent) = if is_client {
            (&mut exchange.request_body, &mut exchange.request_body_bytes, &mut exchange.turn.request)
        } else {
            (&mut exchange.response_body, &mut exchange.body_bytes, &mut exchange.turn.response)
        };
        let before = *chunk;
        let mut content_bytes = 0;
        let progress = if answers_unseen_head {
            Progress::Done
        } else {
            framing.read(chunk, |content, count| {
                content_bytes += count;
                if is_client && let Some(earlier_bytes) = *body_bytes {
                    let piece = &content.bytes[..content.bytes.len().min(count as usize)];
                    exchange.named_times.read_body(piece, earlier_bytes + content_bytes);
                }
                body.append(content, count, &mut cx.events.bodies);
            })
        };
        self.states[from] = state_after(progress, framing);

        body.has_ended = progress == Progress::Done;
        if progress == Progress::Lost {
            body.has_gap = true;
            *body_bytes = None;
        } else if let Some(total) = body_bytes {
            *total += content_bytes;
        }
        if !is_client {
            exchange.missing_bytes += before.missing - chunk.missing;
        }
        let Some(extent) = extent else { return };
        if chunk.offset > before.offset {
            extent.cover(&before, chunk.offset);
        }
        if progress != Progress::Done {
            return;
        }

        if extent.segments > 1 && !answers_unseen_head {
            let end = HttpMessage::BodyEnd {
                head: extent.first.frame,
                body_bytes: *body_bytes,
                segments: extent.segments,
            };
            cx.events.add_in_payload(end, 0..0);
        }
        if is_client {
            self.open.on_request_end();
        } else {
            exchange.is_complete = true;
            self.open.finish_oldest(parsed);
        }
    }
}

/// The state of a side whose body has made `progress`, and has `framing` left.
fn state_after(progress: Progress, framing: Framing) -> State {
    match progress {
        Progress::More => State::Body(framing),
        Progress::Done => State::BetweenMessages,
        Progress::Lost => State::OutOfSync,
    }
}

/// Shows the head in `buffer` on the current frame.
fn show_head(buffer: &MessageBuffer, reply: Option<Reply>, cx: &mut StreamContext) {
    cx.events.add_unless_previewed(HttpMessage::Head { reply }, buffer, 0..buffer.bytes.len());
}
