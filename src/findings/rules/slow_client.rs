//! Most new web connections sat ready for a long time before the client sent its request or its TLS hello.
//!
//! The rule covers HTTP and TLS only. A database client keeps a pool of idle connections by design.

use std::net::SocketAddr;

use super::prelude::*;
use crate::findings::failure::request_name;
use crate::proto::http::HttpTransaction;
use crate::proto::tls::TlsTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "slow_client",
    title: "Slow client",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Client,
    repeat_noun: "request",
};

/// A pause this long breaks a train of thought (Miller, 1968).
const NOTICEABLE_PAUSE: TimeDelta = TimeDelta::secs(1);
/// The most servers whose unused connections are counted.
const MAX_SERVERS: usize = 32;

/// The rule that reports `slow_client`.
#[derive(Clone, Default)]
pub(super) struct SlowClient {
    /// Connections whose opening and first request are in the capture.
    new_connections: u64,
    /// Cases reported so far.
    long_pauses: u64,
    /// The first few servers of those cases.
    paused_servers: Vec<SocketAddr>,
}

impl Rule for SlowClient {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        if let Some(exchange) = transaction.downcast::<HttpTransaction>() {
            self.check_pause(
                exchange,
                exchange.timing.pause_when_connected(),
                || request_name(exchange),
                cases,
            );
        } else if let Some(handshake) = transaction.downcast::<TlsTransaction>() {
            // The pauses of a decrypted connection count toward the first exchange inside it.
            if !handshake.decrypted && handshake.has_client_hello {
                let hello = || format!("its TLS hello to {}", handshake.peer());
                self.check_pause(handshake, handshake.timing.pause_before_tls(), hello, cases);
            }
        }
    }

    fn on_flow(&mut self, flow: &FlowRecord, _: &mut Cases) {
        // A connection that was opened and never used shows a client that opens them in advance.
        let is_unused = flow.handshake_rtt.is_some() && flow.client_to_server.volume.payload_bytes == 0;
        if is_unused
            && flow.duration >= NOTICEABLE_PAUSE
            && self.paused_servers.contains(&flow.server.address())
        {
            self.new_connections += 1;
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        // Browsers open spare connections before they need them, so a pause on only a few means nothing.
        let affects_most = self.long_pauses * 2 > self.new_connections;
        if !affects_most {
            cases.discard(&KIND);
        }
    }
}

impl SlowClient {
    /// Adds a case if `pause`, the client's wait before its first message, was long and was most of the
    /// transaction's time. `describe_message` names that message.
    fn check_pause(
        &mut self,
        transaction: &impl Transaction,
        pause: TimeDelta,
        describe_message: impl FnOnce() -> String,
        cases: &mut Cases,
    ) {
        let common = transaction.common();
        let Some(timing) = common.timing else { return };
        if timing.connect > TimeDelta::ZERO {
            self.new_connections += 1;
        }
        let is_most_of_total = pause * 2 > timing.total;
        if pause < NOTICEABLE_PAUSE || !is_most_of_total {
            return;
        }
        self.long_pauses += 1;
        if self.paused_servers.len() < MAX_SERVERS && !self.paused_servers.contains(&common.server) {
            self.paused_servers.push(common.server);
        }
        let first_frame = common.first_frame();
        let case = Case {
            flow: Some(common.flow),
            period: Some(transaction.period()),
            cost: Some(pause),
            ..Case::new(&KIND, first_frame.as_slice())
        };
        cases.add(case, |figures| {
            let pause = figures.duration("pause", pause);
            let message = describe_message();
            Wording {
                text: format!("The client waited {pause} before it sent {message}, on a connection that was ready."),
                advice: "Look at the client program. If it opened the connection in advance, nobody was waiting.",
            }
        });
    }
}
