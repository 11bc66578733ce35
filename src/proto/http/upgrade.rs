//! Hands a connection on when a response switches it to another protocol or makes it a tunnel.

use std::any::Any;

use super::Exchange;
use super::exchange::SWITCHING_PROTOCOLS;
use super::head::Head;
use crate::base::units::Moment;
use crate::flow::Side;
use crate::proto::AppProtocol;
use crate::proto::http2::Http2Parser;
use crate::proto::parser::{Next, Parsed};
use crate::proto::websocket::WebSocketParser;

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

    /// Chooses the next parser. The exchange that asked for the upgrade is in `parsed`, at `first_new` or later,
    /// and its response ended `at` that moment.
    pub(super) fn next(self, client: Side, at: Moment, parsed: &mut Parsed, first_new: usize) -> Next {
        match self {
            Upgrade::WebSocket => {
                parsed.protocol = Some(AppProtocol::WebSocket);
                let host =
                    parsed.transactions[first_new..].iter().find_map(|exchange| exchange.server_name());
                Next::Switch(Box::new(WebSocketParser::opened(client, host.map(str::to_owned), at)))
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

/// Whether the head in `bytes` names WebSocket as the protocol to switch to.
pub(in crate::proto) fn names_websocket(bytes: &[u8]) -> bool {
    let Some(head) = Head::parse(bytes) else { return false };
    head.headers()
        .any(|header| header.is("upgrade") && Upgrade::named(header.value) == Some(Upgrade::WebSocket))
}
