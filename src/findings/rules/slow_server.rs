//! A server took long to start answering, over and above the network's round trip.
//!
//! The rule reads only what all transactions have in common, so it covers every protocol.

use super::prelude::*;
use crate::base::text::shorten;
use crate::findings::failure::request_name;
use crate::proto::http::HttpTransaction;
use crate::proto::tls::TlsTransaction;
use crate::proto::transaction::Wait;

pub(super) static KIND: FindingKind = FindingKind {
    name: "slow_server",
    title: "Slow server",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Server,
    repeat_noun: "request",
};

/// A wait shorter than this feels instant (Miller, 1968), however short the path.
const NOTICEABLE_WAIT: TimeDelta = TimeDelta::millis(100);
/// If the whole request and response took more than this many times the server's wait, the wait is not what made
/// it slow.
const MAX_TURN_TO_WAIT_RATIO: i64 = 4;
/// The terminal columns that a URL may take in a sentence.
const URL_COLUMNS: usize = 60;

const WEB_ADVICE: &str = "Look at the server's logs and what it waits for. A long poll, or a proxy's wait for \
                          its origin, looks the same.";
const GENERAL_ADVICE: &str = "Look at the server's log of slow requests, and at what else kept it busy.";

/// The rule that reports `slow_server`.
#[derive(Clone, Default)]
pub(super) struct SlowServer;

impl Rule for SlowServer {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let common = transaction.common();
        let Some(wait) = common.wait.filter(is_slow) else { return };
        let case = Case { frames: &wait.frames, ..Case::in_transaction(&KIND, &common) };
        cases.add(Case { cost: Some(wait.server), ..case }, |figures| {
            let server_time = figures.duration("server_time", wait.server);
            let rtt = figures.duration("rtt", wait.rtt);
            let mut wording = describe_wait(transaction, &server_time);
            if wait.paused > TimeDelta::ZERO {
                let paused = figures.duration("paused", wait.paused);
                wording.text = format!(
                    "The server took {server_time} over {}, of which it paused for {paused} in the middle of its \
                     answer, with nothing in flight.",
                    request_name(transaction)
                );
            }
            wording.text += &format!(" That is on top of the network's round trip of {rtt}.");
            wording
        });
    }
}

/// Whether the server's time was noticeable, was at least a round trip, and was a fair part of the whole.
fn is_slow(wait: &Wait) -> bool {
    wait.server >= NOTICEABLE_WAIT
        && wait.server >= wait.rtt
        && wait.server * MAX_TURN_TO_WAIT_RATIO >= wait.turn
}

/// Says who took `time` to answer what. HTTP and TLS have wordings of their own, and all others share one.
fn describe_wait(transaction: &dyn Transaction, time: &str) -> Wording {
    if let Some(exchange) = transaction.downcast::<HttpTransaction>() {
        let text = format!("The server took {time} to start answering {}.", short_request(exchange));
        return Wording { text, advice: WEB_ADVICE };
    }
    if let Some(handshake) = transaction.downcast::<TlsTransaction>() {
        let text = format!(
            "{} took {time} to start answering, judging by the turns of encrypted flow {}.",
            handshake.peer(),
            handshake.flow
        );
        return Wording { text, advice: WEB_ADVICE };
    }
    let server = transaction.common().server;
    let request = transaction.describe();
    let text = format!("The server at {server} took {time} to start answering {request}.");
    Wording { text, advice: GENERAL_ADVICE }
}

/// The method and the URL, cut to fit in a sentence.
pub(super) fn short_request(exchange: &HttpTransaction) -> String {
    let method = exchange.method.as_deref().unwrap_or("?");
    format!("{method} {}", shorten(&exchange.url(), URL_COLUMNS))
}

#[cfg(test)]
mod tests {
    use serde::Serialize;

    use super::*;
    use crate::base::units::FlowId;
    use crate::findings::Finding;
    use crate::proto::query::QUERIES;
    use crate::proto::transaction::{Common, Outcome, Rank, TransactionKind};

    /// A query in a protocol that no rule knows.
    #[derive(Clone, Debug, Serialize)]
    struct MadeUpQuery {
        server_ms: i64,
        rtt_ms: i64,
        turn_ms: i64,
    }

    impl crate::view::Row for MadeUpQuery {
        fn cell(&self, _: usize) -> crate::view::Cell {
            Default::default()
        }
    }

    impl crate::proto::transaction::Present for MadeUpQuery {}

    impl Transaction for MadeUpQuery {
        fn kind(&self) -> &'static TransactionKind {
            &QUERIES
        }

        fn common(&self) -> Common<'_> {
            let wait = Wait {
                paused: TimeDelta::ZERO,
                server: TimeDelta::millis(self.server_ms),
                turn: TimeDelta::millis(self.turn_ms),
                rtt: TimeDelta::millis(self.rtt_ms),
                frames: [FrameNo(4), FrameNo(6)],
            };
            Common {
                protocol: "MadeUp",
                flow: FlowId(0),
                server: ([192, 0, 2, 2], 7000).into(),
                server_name: None,
                frames: &[],
                start: TimeDelta::ZERO,
                latency: Some(wait.turn),
                timing: None,
                wait: Some(wait),
                outcome: Outcome::Ok,
            }
        }

        fn describe(&self) -> String {
            "MadeUp FETCH".to_owned()
        }

        fn rank(&self) -> Rank {
            Rank::Routine
        }
    }

    fn finding(query: MadeUpQuery) -> Option<Finding> {
        let mut cases = Cases::default();
        SlowServer.on_transaction(&query, &mut cases);
        cases.into_findings().pop()
    }

    #[test]
    fn a_slow_answer_in_any_protocol_is_found() {
        let finding = finding(MadeUpQuery { server_ms: 300, rtt_ms: 20, turn_ms: 320 }).unwrap();
        assert_eq!(finding.kind.name(), "slow_server");
        assert_eq!(
            finding.text,
            "The server at 192.0.2.2:7000 took 300 ms to start answering MadeUp FETCH. That is on top of the \
             network's round trip of 20.0 ms."
        );
        assert_eq!(finding.figures.get("server_time"), Some(Quantity::Duration(TimeDelta::millis(300))));
        assert_eq!(finding.figures.get("rtt"), Some(Quantity::Duration(TimeDelta::millis(20))));
        assert_eq!(finding.frames, [FrameNo(4), FrameNo(6)]);
    }

    #[test]
    fn a_wait_must_reach_each_of_three_thresholds() {
        assert!(finding(MadeUpQuery { server_ms: 100, rtt_ms: 100, turn_ms: 400 }).is_some());
        assert!(finding(MadeUpQuery { server_ms: 99, rtt_ms: 1, turn_ms: 100 }).is_none());
        assert!(finding(MadeUpQuery { server_ms: 100, rtt_ms: 101, turn_ms: 201 }).is_none());
        assert!(finding(MadeUpQuery { server_ms: 100, rtt_ms: 1, turn_ms: 401 }).is_none());
    }
}
