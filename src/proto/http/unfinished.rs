//! What is known of the exchanges that an HTTP/1 connection still had open when it ended.

use super::framing::Framing;
use super::parser::{HttpParser, State};
use crate::flow::Side;
use crate::proto::StreamContext;
use crate::proto::transaction::{AnswerEnd, OpenRequest};

impl HttpParser {
    /// Marks the exchanges whose responses had certainly not ended when the connection did.
    pub(super) fn mark_open_requests(&mut self, client: Side, cx: &StreamContext) {
        let last_server_frame = cx.tcp.sender(!client).last_data().map(|at| at.frame);
        let is_sending_body = matches!(self.states[client], State::Body(_));
        let count = self.open.len();
        for (index, exchange) in self.open.iter_mut().enumerate() {
            let request_frame = exchange.turn.request.as_ref().map(|request| request.first.frame);
            let answer_end = match (&self.states[!client], &exchange.turn.response) {
                (State::OutOfSync, None) if last_server_frame > request_frame => continue,
                (_, None) => AnswerEnd::Length,
                // The last chunk has come, so the body is whole even without the empty line after it.
                (State::Body(Framing::Trailer { .. }), _) => {
                    exchange.is_complete = true;
                    continue;
                }
                // With its request unseen, a response without a byte of its body may answer HEAD.
                _ if exchange.method.is_none() && exchange.body_bytes == Some(0) => continue,
                (State::Body(Framing::Length { .. }), _) => AnswerEnd::Length,
                (State::Body(Framing::UntilClose), _) => AnswerEnd::Close,
                (State::Body(_), _) => AnswerEnd::Mark,
                (_, Some(response)) if exchange.stated_length >= Some(response.len()) => AnswerEnd::Length,
                _ => continue,
            };
            let awaits_leave = exchange.expects_continue && exchange.request_body_bytes == Some(0);
            let has_partial_body = is_sending_body && index + 1 == count && !awaits_leave;
            exchange.turn.open = Some(Box::new(OpenRequest {
                stop: None,
                is_partial: exchange.has_partial_head || has_partial_body,
                answer_end,
                may_be_held_back: false,
                may_be_declined: true,
                is_behind_another: index > 0,
            }));
        }
    }
}
