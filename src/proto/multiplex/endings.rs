//! How the exchange on a stream ends: in good order, by a reset, or with its connection.

use std::borrow::Cow;

use super::Streams;
use crate::base::units::Moment;
use crate::flow::Side;
use crate::proto::http::Exchange;
use crate::proto::parser::Parsed;
use crate::proto::transaction::{AnswerEnd, Cause, OpenRequest, Stop};

/// How much of a body may be sent before the receiver allows more: HTTP/2's default (RFC 9113 section 6.9.2), and
/// about the least that QUIC's stacks grant.
const INITIAL_WINDOW_BYTES: u64 = 65_535;

/// A frame with which one side gives a stream up.
pub(crate) struct StreamReset {
    pub from: Side,
    pub at: Moment,
    /// The frame's name, such as "RST_STREAM".
    pub message: &'static str,
    /// The name of its error code.
    pub code: Cow<'static, str>,
    /// The code says only that the stream is no longer wanted.
    pub is_cancellation: bool,
}

/// The server's notice that it is closing the connection in good order.
#[derive(Clone, Copy)]
pub(super) struct GoAway {
    at: Moment,
    /// It will not act on this stream, or on any above it.
    first_declined: u64,
}

/// What is known of a stream whose response has not ended.
fn open_request(exchange: &Exchange, stop: Option<Stop>) -> Box<OpenRequest> {
    Box::new(OpenRequest {
        stop,
        is_partial: !is_request_over(exchange) && exchange.request_body_bytes.is_some(),
        answer_end: if exchange.stated_length.is_some() { AnswerEnd::Length } else { AnswerEnd::Mark },
        // A client that has stopped reading a large body stops it by flow control, which is not followed here.
        may_be_held_back: exchange.body_bytes >= Some(INITIAL_WINDOW_BYTES),
        ..OpenRequest::default()
    })
}

fn is_request_over(exchange: &Exchange) -> bool {
    exchange.request_body.has_ended || exchange.is_rest_of_request_declined
}

impl Streams {
    /// Ends the request or the response of `stream`, and reports the exchange once both have ended.
    pub(crate) fn on_end_of_message(&mut self, stream: u32, from: Side, parsed: &mut Parsed) {
        let Some(exchange) = self.open.get_mut(&stream) else { return };
        if self.client == Some(from) {
            exchange.request_body.has_ended = true;
        } else {
            exchange.is_complete = true;
            exchange.body_bytes = exchange.body_bytes.or(exchange.stated_length);
        }
        self.report_if_over(stream, parsed);
    }

    /// The server wants no more of the request on `stream`, and may answer it all the same.
    pub(crate) fn on_rest_of_request_declined(&mut self, stream: u32, parsed: &mut Parsed) {
        let Some(exchange) = self.open.get_mut(&stream) else { return };
        exchange.is_rest_of_request_declined = true;
        self.report_if_over(stream, parsed);
    }

    fn report_if_over(&mut self, stream: u32, parsed: &mut Parsed) {
        if self.get(stream).is_some_and(|exchange| exchange.is_complete && is_request_over(exchange))
            && let Some(exchange) = self.open.remove(&stream)
        {
            parsed.transactions.push(exchange);
        }
    }

    /// Reports the exchange of a stream that the server ended before its response was whole.
    pub(crate) fn on_early_end(&mut self, stream: u32, at: Moment, parsed: &mut Parsed) {
        let Some(mut exchange) = self.open.remove(&stream) else { return };
        exchange.turn.open = Some(open_request(&exchange, Some(Stop { at, cause: Cause::StreamEnded })));
        parsed.has_stopped_request = true;
        parsed.transactions.push(exchange);
    }

    /// Reports the exchange of a stream that either side has reset.
    pub(crate) fn on_reset(&mut self, stream: u32, reset: StreamReset, parsed: &mut Parsed) {
        let cause = match reset {
            StreamReset { from, .. } if self.client == Some(from) => Cause::Cancelled,
            StreamReset { message, ref code, .. } => {
                Cause::Aborted { by_client: false, message, code: code.clone() }
            }
        };
        self.websockets.finish(stream, Stop { at: reset.at, cause }, parsed);
        let Some(mut exchange) = self.open.remove(&stream) else { return };
        if !exchange.is_complete {
            let StreamReset { from, at, message, code, is_cancellation } = reset;
            let by_client = self.client == Some(from);
            // Nobody waits for a push, and a client may have had all that it wanted of a response.
            let has_whole_body =
                exchange.stated_length.is_some() && exchange.body_bytes == exchange.stated_length;
            let cause = if (by_client && is_cancellation) || exchange.is_pushed || has_whole_body {
                Cause::Cancelled
            } else {
                Cause::Aborted { by_client, message, code: code.clone() }
            };
            exchange.reset = Some(code);
            if let Some(call) = &mut exchange.grpc {
                call.is_cancelled = is_cancellation;
            }
            if cause != Cause::Cancelled || self.is_followed(&exchange) {
                exchange.turn.open = Some(open_request(&exchange, Some(Stop { at, cause })));
                parsed.has_stopped_request = true;
            }
        }
        parsed.transactions.push(exchange);
    }

    /// Whether every frame of the server's since the request has been read.
    fn is_followed(&self, exchange: &Exchange) -> bool {
        let first_message = exchange.turn.request.as_ref().or(exchange.turn.response.as_ref());
        first_message.is_some_and(|message| message.first.frame >= self.unsure_until)
    }

    /// The server will not act on streams from `first_declined` up. Those that it has begun go on.
    pub(crate) fn on_goaway(&mut self, first_declined: u64, at: Moment) {
        self.goaway = Some(GoAway { at, first_declined });
    }

    /// One side has given the connection up with an error. The first such error is kept.
    pub(crate) fn on_connection_error(&mut self, stop: Stop) {
        self.failure.get_or_insert_with(|| Box::new(stop));
    }

    /// What was said about the whole connection that ended `stream`.
    fn stop_of(&self, stream: u32) -> Option<Stop> {
        if let Some(failure) = self.failure.as_deref() {
            return Some(failure.clone());
        }
        let GoAway { at, first_declined } = self.goaway?;
        (u64::from(stream) >= first_declined).then_some(Stop { at, cause: Cause::Declined })
    }

    /// Reports every open stream as it is. Unless the server's frames `are_followed`, any may have ended unseen.
    pub(crate) fn finish_all(&mut self, are_followed: bool, parsed: &mut Parsed) {
        self.websockets.finish_all(self.failure.as_deref(), parsed);
        let has_response = |exchange: &Exchange| !exchange.is_complete && exchange.turn.response.is_some();
        let is_any_responding = self.open.values().any(|exchange| has_response(exchange));
        for (stream, mut exchange) in std::mem::take(&mut self.open) {
            if are_followed && self.is_followed(&exchange) && !exchange.is_complete && !exchange.is_pushed {
                let mut open = open_request(&exchange, self.stop_of(stream));
                open.is_behind_another = is_any_responding && !has_response(&exchange);
                exchange.turn.open = Some(open);
            }
            parsed.transactions.push(exchange);
        }
    }
}
