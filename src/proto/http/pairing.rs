//! Pairs the responses of one connection with its requests.
//!
//! Responses come in the order of their requests (RFC 9112 section 9.3.2). After a gap in the capture, order alone
//! would shift every later pair, so TCP's ACK numbers decide instead: they show what each side had received when it
//! sent a message.

use std::collections::VecDeque;

use super::exchange::Exchange;
use super::framing::Framing;
use super::head::Head;
use crate::base::limits;
use crate::base::units::Timestamp;
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::Extent;
use crate::proto::parser::Parsed;
use crate::tcp::Connection;

/// A head that has been read, with its place in the stream.
pub(super) struct SeenHead<'a> {
    pub head: Head<'a>,
    pub extent: Extent,
    /// How much of the other direction its sender had received.
    pub ack: Option<i64>,
    /// It was captured up to its blank line, so its body's framing is known.
    pub is_whole: bool,
    /// Bytes of it that were sent and not captured.
    pub missing_bytes: u64,
}

/// The exchanges of one connection that are not finished.
#[derive(Clone, Default)]
pub(super) struct OpenExchanges {
    /// Oldest first. A response under way belongs to the first, and a request under way to the last.
    queue: VecDeque<Box<Exchange>>,
    /// The last request is still being read.
    is_request_under_way: bool,
    /// Some of the server's stream has gone by unread since the last response head.
    has_skipped_responses: bool,
    /// A finished response with no request. It is held back, since a capture may record the request after it.
    orphan: Option<Box<Exchange>>,
    /// When the last finished exchange ended.
    previous_end: Option<Timestamp>,
    /// The longest request head so far, which bounds the text that each open exchange holds.
    longest_head: usize,
}

impl OpenExchanges {
    pub(crate) fn len(&self) -> usize {
        self.queue.len()
    }

    /// The exchanges, oldest first.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Exchange> {
        self.queue.iter_mut().map(|exchange| &mut **exchange)
    }

    /// About how much memory they take.
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.queue.len() * (size_of::<Exchange>() + self.longest_head)
    }

    /// The exchange whose request is being read.
    pub(crate) fn requesting(&mut self) -> Option<&mut Exchange> {
        if !self.is_request_under_way {
            return None;
        }
        self.queue.back_mut().map(|exchange| &mut **exchange)
    }

    /// The exchange whose response is being read, or will be next.
    pub(crate) fn responding(&mut self) -> Option<&mut Exchange> {
        self.queue.front_mut().map(|exchange| &mut **exchange)
    }

    /// Opens an exchange for a request, and gives the framing of the request's body.
    pub(crate) fn on_request_head(&mut self, seen: SeenHead, parsed: &mut Parsed) -> Framing {
        self.longest_head = self.longest_head.max(seen.head.bytes.len());

        // A capture that records packets out of order can put a response before its request.
        let request_start = seen.extent.bytes.start;
        let answers_this = |exchange: &Exchange| {
            exchange.turn.request.is_none() && exchange.response_ack > Some(request_start)
        };
        if let Some(mut orphan) = self.orphan.take_if(|orphan| answers_this(orphan)) {
            let framing = orphan.on_request_head(seen);
            self.is_request_under_way = false;
            parsed.transactions.push(orphan);
            return framing;
        }

        let mut exchange = self.queue.pop_back_if(|last| answers_this(last)).unwrap_or_else(|| {
            if self.queue.len() >= limits::PENDING_REQUESTS {
                self.finish_oldest(parsed);
            }
            Box::default()
        });
        let framing = exchange.on_request_head(seen);
        self.is_request_under_way = !exchange.request_body.has_ended;
        self.queue.push_back(exchange);
        framing
    }

    /// The body of the request under way has ended.
    pub(crate) fn on_request_end(&mut self) {
        self.is_request_under_way = false;
    }

    /// The server's stream was joined late, so the responses to the oldest requests may have gone by unseen.
    pub(crate) fn on_late_start(&mut self) {
        self.has_skipped_responses = true;
    }

    /// Makes the exchange that `response` answers the oldest, opening one if its request was not captured.
    pub(crate) fn match_response(&mut self, response: &SeenHead, parsed: &mut Parsed) {
        if self.queue.front().is_some_and(|oldest| oldest.turn.response.is_some()) {
            self.finish_oldest(parsed);
        }
        if std::mem::take(&mut self.has_skipped_responses) {
            self.finish_answered(response.extent.bytes.start, parsed);
        }
        let oldest_request = self.queue.front().and_then(|oldest| oldest.turn.request.as_ref());
        let had_reached_server =
            oldest_request.is_some_and(|request| response.ack.is_none_or(|ack| request.bytes.start < ack));
        if !had_reached_server {
            self.queue.push_front(Box::default());
        }
    }

    /// Gives the client's bytes in `chunk`, up to `end`, to the request under way, whose framing has been lost.
    pub(crate) fn on_unframed_request(&mut self, chunk: &Chunk, end: i64) {
        if let Some(exchange) = self.requesting()
            && exchange.turn.response.is_none()
            && let Some(request) = &mut exchange.turn.request
        {
            request.cover(chunk, end);
        }
    }

    /// Gives the server's bytes in `chunk`, up to `end`, to the exchange that they must belong to, although no
    /// captured head announced them.
    pub(crate) fn on_unframed_response(
        &mut self,
        server: Side,
        chunk: &Chunk,
        end: i64,
        tcp: &Connection,
        parsed: &mut Parsed,
    ) {
        self.has_skipped_responses = true;
        self.finish_answered(chunk.offset, parsed);
        let is_latest_request = self.queue.len() == 1;
        let Some(exchange) = self.responding() else { return };
        // Bytes that the client had received before it sent the request cannot start the response to it.
        if exchange.turn.response.is_none() && exchange.request_ack <= Some(chunk.offset) {
            exchange.turn.on_response(Extent::starting_with(chunk), server, tcp, is_latest_request);
        }
        let Some(response) = &mut exchange.turn.response else { return };
        response.cover(chunk, end);
        let covers_missing_bytes = end - chunk.offset > chunk.bytes.len() as i64;
        if covers_missing_bytes {
            exchange.missing_bytes += chunk.missing;
        }
    }

    /// Finishes the exchanges whose responses the client had received before the server's stream reached `offset`.
    ///
    /// A request that acknowledges more than the request before it was sent after that one's response.
    fn finish_answered(&mut self, offset: i64, parsed: &mut Parsed) {
        while let (Some(first), Some(second)) = (self.queue.front(), self.queue.get(1))
            && second.request_ack.is_some_and(|ack| ack <= offset && Some(ack) > first.request_ack)
        {
            self.finish_oldest(parsed);
        }
    }

    /// Reports the oldest exchange as it is.
    pub(crate) fn finish_oldest(&mut self, parsed: &mut Parsed) {
        let Some(mut exchange) = self.queue.pop_front() else { return };
        if self.queue.is_empty() {
            self.is_request_under_way = false;
        }
        // A response whose head was cut is complete if the stream has carried more than the length that it stated.
        if let (Some(stated), Some(response)) = (exchange.stated_length, &exchange.turn.response)
            && response.len() > stated
        {
            exchange.body_bytes = Some(stated);
            exchange.is_complete = true;
        }
        exchange.turn.previous_end = self.previous_end;
        let last_message = exchange.turn.response.as_ref().or(exchange.turn.request.as_ref());
        self.previous_end = last_message.map(|message| message.last.time);

        self.finish_orphan(parsed);
        if exchange.turn.request.is_none() {
            self.orphan = Some(exchange);
        } else {
            parsed.transactions.push(exchange);
        }
    }

    fn finish_orphan(&mut self, parsed: &mut Parsed) {
        if let Some(orphan) = self.orphan.take() {
            parsed.transactions.push(orphan);
        }
    }

    /// Reports every exchange as it is.
    pub(crate) fn finish_all(&mut self, parsed: &mut Parsed) {
        while !self.queue.is_empty() {
            self.finish_oldest(parsed);
        }
        self.finish_orphan(parsed);
    }
}
