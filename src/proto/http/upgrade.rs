//! Hands a connection on when a response switches it to another protocol or makes it a tunnel.

use std::any::Any;

use super::Exchange;
use super::exchange::SWITCHING_PROTOCOLS;
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::AppProtocol;
use crate::proto::http2::Http2Parser;
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser};

/// What a connection carries after a 101 response, or after a successful CONNECT.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Upgrade {
    WebSocket,
    Http2,
    Tunnel,
}

impl Upgrade {
    /// The protocol that an Upgrade header names, if wirelab knows it.
    pub(super) fn named(value: &[u8]) -> Option<Upgrade> {
        if value.eq_ignore_ascii_case(b"websocket") {
            Some(Upgrade::WebSocket)
        } else if value.eq_ignore_ascii_case(b"h2c") {
            Some(Upgrade::Http2)
        } else {
            None
        }
    }

    /// Chooses the next parser. The exchange that asked for the upgrade is in `parsed`, at `first_new` or later.
    pub(super) fn next(self, client: Side, parsed: &mut Parsed, first_new: usize) -> Next {
        match self {
            Upgrade::WebSocket => {
                parsed.protocol = Some(AppProtocol::WebSocket);
                Next::Switch(Box::new(SkipAll))
            }
            Upgrade::Http2 => {
                // The real response to that request comes in HTTP/2, so its exchange is not finished after all.
                let parser = match take_upgrade_exchange(parsed, first_new) {
                    Some(exchange) => Http2Parser::upgraded(client, exchange),
                    None => Http2Parser::default(),
                };
                Next::Switch(Box::new(parser))
            }
            Upgrade::Tunnel => Next::Tunnel,
        }
    }
}

/// Takes back the finished exchange whose response was a 101.
fn take_upgrade_exchange(parsed: &mut Parsed, first_new: usize) -> Option<Box<Exchange>> {
    let index = (first_new..parsed.transactions.len()).find(|&index| {
        let transaction: &dyn Any = &*parsed.transactions[index];
        transaction
            .downcast_ref::<Exchange>()
            .is_some_and(|exchange| exchange.status == Some(SWITCHING_PROTOCOLS))
    })?;
    let transaction: Box<dyn Any> = parsed.transactions.remove(index);
    transaction.downcast().ok()
}

/// Stands in for a protocol that is not read, so that its bytes are not probed and mistaken for another.
#[derive(Clone)]
struct SkipAll;

impl StreamParser for SkipAll {
    fn on_data(&mut self, _: Side, _: &mut Chunk, _: &mut StreamContext, _: &mut Parsed) -> Next {
        Next::Continue
    }

    fn buffered_bytes(&self) -> usize {
        0
    }

    fn reading(&self) -> Reading {
        Reading::Messages
    }
}
