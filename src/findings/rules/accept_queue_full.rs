//! A server's program did not accept connections as fast as they came, so its kernel ignored further clients.
//!
//! Linux drops a SYN while the queue of connections that wait for `accept` is full. If the queue fills during a
//! handshake, it drops the client's ACK and data instead, and repeats its SYN-ACK.

use super::prelude::*;
use crate::findings::connection_attempt::ConnectionAttempt;

pub(super) static KIND: FindingKind = FindingKind {
    name: "accept_queue_full",
    title: "Accept queue full",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Server,
    repeat_noun: "connection",
};

/// The place of `accept_queue_full` among the rules. `unanswered_syn` gathers the attempts, and passes it its own.
#[derive(Clone, Default)]
pub(super) struct AcceptQueueFull;

impl Rule for AcceptQueueFull {}

/// Reports an attempt that the server ignored.
pub(super) fn add(attempt: &ConnectionAttempt, cases: &mut Cases) {
    let frames = attempt.frames();
    cases.add(attempt.delay_case(&KIND, &frames), |figures| {
        let FlowRecord { client, server, .. } = attempt.flow;
        let packets = attempt.describe_ignored_packets(figures);
        let sign = match attempt.opening {
            Some(opening) if opening.repeated_syn_acks.count > 0 => "and repeated its SYN-ACK",
            Some(opening) if opening.is_proven => "though it had answered the SYN",
            _ => "while other connections waited for it",
        };
        let result = attempt.describe_result(figures);
        Wording {
            text: format!(
                "{server} ignored {packets} from {} {sign}, as a server does whose accept queue is full. \
                 {result}.",
                client.ip
            ),
            advice: "Find why the program is slow to accept, or raise its listen backlog and net.core.somaxconn. \
                     `nstat TcpExtListenOverflows` at the server confirms it.",
        }
    });
}
