//! A server took long to answer, over and above the network's round trip.
//!
//! The waits come from transactions of any protocol, and from the turns of flows that no parser reads. A server that
//! only waited for another is not slow itself, so the rule holds its waits back until it can see them together.

use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use super::mtu_black_hole;
use super::prelude::*;
use crate::base::units::{FlowId, NOTICEABLE_DELAY};
use crate::findings::failure::request_name;
use crate::findings::hops::{self, Hop};
use crate::proto::Reading;
use crate::proto::http::HttpTransaction;
use crate::proto::transaction::{Common, Wait};

pub(super) static KIND: FindingKind = FindingKind {
    name: "slow_server",
    title: "Slow server",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Server,
    repeat_noun: "request",
};

/// If the whole request and response took more than this many times the server's wait, the wait is not what made
/// it slow.
const MAX_TURN_TO_WAIT_RATIO: i64 = 4;
/// No stack repeats a SYN, and no resolver a query, much sooner than this (RFC 6298 section 2.1).
const SHORTEST_RETRY: TimeDelta = TimeDelta::secs(1);
/// Bounds memory. When this many waits are held back, they are reported without waiting for more.
const MAX_PENDING: usize = 32_768;
/// How many of the latest waits are searched for those of a flow that met a black hole. It keeps the search linear.
const WAITS_NEAR_BLACK_HOLE: usize = 1024;
/// A turn may also hold a key exchange, a password check or a delayed ACK, which together take up to this long.
const LEAST_INFERRED_COST: TimeDelta = TimeDelta::millis(250);
/// Long polls and heartbeats use timers of this length or more. Turns alone cannot tell them from slow answers.
const SHORTEST_POLL: TimeDelta = TimeDelta::secs(15);

const WEB_ADVICE: &str = "Look at the server's logs and what it waits for. A long poll, or a proxy's wait for \
                          its origin, looks the same.";
const GENERAL_ADVICE: &str = "Look at the server's log of slow requests, and at what else kept it busy.";

/// A slow answer, with what its sentence needs.
#[derive(Clone)]
struct Answer {
    wait: Wait,
    request: Request,
}

/// What is known of the request that a server was slow to answer.
#[derive(Clone)]
enum Request {
    /// An HTTP request, as its method and URL.
    Web(String),
    /// A request of another protocol that is read, in a few words.
    Other(String),
    /// Only a turn of the flow shows it. `server` is the best name that there is for the server.
    Turn { server: String, is_encrypted: bool, may_be_poll: bool },
}

/// The rule that reports `slow_server`.
#[derive(Clone, Default)]
pub(super) struct SlowServer {
    /// The hops that have not been reported yet. One with no answer has a finding of another kind, and is kept only
    /// to explain the waits of its callers.
    pending: Vec<(Hop, Option<Answer>)>,
    /// The requests of open flows that were slow to cross the network. If the flow's end shows that loss did that, they
    /// explain their callers' waits too.
    slow_in_transit: HashMap<FlowId, Vec<Hop>>,
    slow_in_transit_count: usize,
}

impl Rule for SlowServer {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        self.hold_transaction(transaction, true, cases);
    }

    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        self.hold_turns(flow, true, cases);
    }

    fn on_context(&mut self, record: &Record, cases: &mut Cases) {
        match record {
            Record::Transaction(transaction) => self.hold_transaction(transaction.as_ref(), false, cases),
            Record::Flow(flow) => self.hold_turns(flow, false, cases),
        }
    }

    fn on_direction(&mut self, direction: FlowDirection, _cases: &mut Cases) {
        // Beyond a black hole, an answer whose segments were all dropped looks like one that was late.
        let Some(black_hole) = mtu_black_hole::stuck_segment(direction) else { return };
        let stuck = direction.period_of(Some(black_hole.stuck));
        for (hop, answer) in self.pending.iter_mut().rev().take(WAITS_NEAR_BLACK_HOLE) {
            if hop.flow == direction.flow.id && hop.period.overlaps(stuck) {
                *answer = None;
            }
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.report_pending(cases);
    }
}

impl SlowServer {
    fn hold_transaction(&mut self, transaction: &dyn Transaction, is_in_scope: bool, cases: &mut Cases) {
        let common = transaction.common();
        let Common { client, server, flow, .. } = common;
        if let Some(wait) = common.wait.filter(is_slow) {
            let name = request_name(transaction);
            let is_web = transaction.downcast::<HttpTransaction>().is_some();
            let request = if is_web { Request::Web(name) } else { Request::Other(name) };
            self.hold(
                hop_of(client, server, flow, &wait, is_in_scope),
                Some(Answer { wait, request }),
                cases,
            );
            return;
        }

        let hop = |period: Period| {
            let frames = [*common.frames.first()?, *common.frames.last()?];
            Some(Hop { client, server, flow, period, server_time: period.length(), frames, is_in_scope })
        };
        if is_held_up_otherwise(&common)
            && let Some(hop) = hop(common.period())
        {
            self.hold(hop, None, cases);
        } else if let Some(period) = slow_transit(&common)
            && self.slow_in_transit_count < MAX_PENDING
            && let Some(hop) = hop(period)
        {
            self.slow_in_transit.entry(flow).or_default().push(hop);
            self.slow_in_transit_count += 1;
        }
    }

    /// Holds those requests of `flow` that were slow in transit while it was losing segments.
    fn hold_delayed_by_loss(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if self.slow_in_transit_count == 0 {
            return;
        }
        let hops = self.slow_in_transit.remove(&flow.id).unwrap_or_default();
        self.slow_in_transit_count -= hops.len();
        let loss_periods =
            flow.directions().map(|(direction, ..)| Some(flow.period_of(direction.drop_causes()?.span?)));
        for hop in hops {
            if loss_periods.iter().flatten().any(|period| period.overlaps(hop.period)) {
                self.hold(hop, None, cases);
            }
        }
    }

    fn hold_turns(&mut self, flow: &FlowRecord, is_in_scope: bool, cases: &mut Cases) {
        self.hold_delayed_by_loss(flow, cases);
        // A poll that has news returns early, so one long wait speaks for all of the flow's.
        let may_be_poll = flow.slow_answers.iter().any(|answer| {
            let could_be_any_protocol = answer.is_encrypted || flow.application.is_none();
            could_be_any_protocol && answer.looks_like_poll && answer.wait.server >= SHORTEST_POLL
        });
        for answer in flow.slow_answers.iter().filter(|answer| is_slow(&answer.wait)) {
            // What came before a flow's TLS, such as a proxy's answer, is not of the protocol that it is named after.
            let is_before_tls = !answer.is_encrypted && matches!(flow.reading, Reading::Ciphertext { .. });
            let server = match (&answer.site, flow.application) {
                (Some(site), _) => site.clone(),
                (None, Some(application)) if !is_before_tls => {
                    format!("The server at {} ({application})", flow.server)
                }
                (None, _) => format!("The server at {}", flow.server),
            };
            let request = Request::Turn { server, is_encrypted: answer.is_encrypted, may_be_poll };
            let is_in_range =
                flow.excerpt.as_ref().is_none_or(|excerpt| excerpt.period.overlaps(answer.wait.period));
            let hop = hop_of(
                flow.client.ip,
                flow.server.address(),
                flow.id,
                &answer.wait,
                is_in_scope && is_in_range,
            );
            self.hold(hop, Some(Answer { wait: answer.wait, request }), cases);
        }
    }

    fn hold(&mut self, hop: Hop, answer: Option<Answer>, cases: &mut Cases) {
        self.pending.push((hop, answer));
        if self.pending.len() >= MAX_PENDING {
            self.report_pending(cases);
        }
    }

    /// Adds a case for each wait that the server's own calls do not explain.
    fn report_pending(&mut self, cases: &mut Cases) {
        self.pending.sort_by_key(|(hop, _)| (hop.period.start, hop.frames));
        let (hops, answers): (Vec<_>, Vec<_>) = self.pending.drain(..).unzip();
        let links = hops::link(&hops);
        for (index, answer) in answers.iter().enumerate() {
            let Some(answer) = answer else { continue };
            let own_time = answer.wait.server - links[index].waited_for_calls;
            if !is_slow(&Wait { server: own_time, ..answer.wait }) {
                continue;
            }
            // A server outside the scope is named if it held up one within.
            let callers = hops::callers(&hops, &links, index);
            if hops[index].is_in_scope || callers.iter().any(|caller| caller.is_in_scope) {
                add_case(&hops[index], answer, own_time, &callers, cases);
            }
        }
    }
}

fn hop_of(client: IpAddr, server: SocketAddr, flow: FlowId, wait: &Wait, is_in_scope: bool) -> Hop {
    Hop {
        client,
        server,
        flow,
        period: wait.period,
        server_time: wait.server,
        frames: wait.frames,
        is_in_scope,
    }
}

/// Whether the server's time was noticeable, was at least a round trip, and was a fair part of the whole.
fn is_slow(wait: &Wait) -> bool {
    wait.server >= NOTICEABLE_DELAY
        && wait.server >= wait.rtt
        && wait.server * MAX_TURN_TO_WAIT_RATIO >= wait.period.length()
}

/// Whether a transaction took long for a reason that another rule reports: it failed, or its lookup or its SYN had to
/// be repeated.
#[inline]
fn is_held_up_otherwise(transaction: &Common) -> bool {
    let length = transaction.period().length();
    let time_to_reach = transaction.timing.map_or(length, |timing| timing.dns + timing.connect);
    (transaction.outcome.is_failure() && length >= NOTICEABLE_DELAY) || time_to_reach >= SHORTEST_RETRY
}

/// The time from a request to the end of its answer, if either took a noticeable time from its first byte to its last.
#[inline]
fn slow_transit(transaction: &Common) -> Option<Period> {
    transaction.timing.filter(|timing| timing.send + timing.transfer >= NOTICEABLE_DELAY)?;
    // A pool may have opened the connection before the caller was asked, so its setup is left out.
    let end = transaction.period().end;
    Some(Period { start: end - transaction.latency?, end })
}

/// Adds the case of `hop`, whose server spent `own_time` on its answer while `callers` waited.
fn add_case(hop: &Hop, answer: &Answer, own_time: TimeDelta, callers: &[Hop], cases: &mut Cases) {
    let is_inferred = matches!(answer.request, Request::Turn { .. });
    let may_be_poll = matches!(answer.request, Request::Turn { may_be_poll: true, .. }) && callers.is_empty();
    let frames: Vec<_> = callers.iter().chain([hop]).flat_map(|hop| hop.frames).collect();
    let callers_flows: Vec<_> = callers.iter().map(|caller| caller.flow).collect();
    let case = Case {
        severity: if may_be_poll { Severity::Note } else { Severity::Warning },
        server: Some(hop.server.into()),
        flow: Some(hop.flow),
        other_flows: &callers_flows,
        period: Some(hop.period),
        cost: Some(own_time),
        least_warning_cost: if is_inferred { LEAST_INFERRED_COST } else { NOTICEABLE_DELAY },
        ..Case::new(&KIND, &frames)
    };
    cases.add(case, |figures| {
        let mut wording = describe_wait(hop, answer, figures);
        let rtt = figures.duration("rtt", answer.wait.rtt);
        let at_most = if answer.wait.is_lower_bound { "at most " } else { "" };
        wording.text += &format!(" That is on top of the network's round trip of {at_most}{rtt}.");
        if own_time < hop.server_time {
            let own_time = figures.duration("own_time", own_time);
            wording.text += &format!(" It waited for calls of its own for all but {own_time}.");
        }
        if may_be_poll {
            wording.text += " Its longest wait looks like a long poll, or a push.";
        }
        if !callers.is_empty() {
            wording.text += &describe_chain(callers, hop, figures);
        }
        wording
    });
}

/// Says who took how long to answer what.
fn describe_wait(hop: &Hop, answer: &Answer, figures: &mut Figures) -> Wording {
    let Hop { server, flow, .. } = hop;
    let at_least = if answer.wait.is_lower_bound { "at least " } else { "" };
    let time = format!("{at_least}{}", figures.duration("server_time", hop.server_time));
    let (text, advice) = match &answer.request {
        Request::Web(request) | Request::Other(request) if answer.wait.paused > TimeDelta::ZERO => {
            let paused = figures.duration("paused", answer.wait.paused);
            let text = format!(
                "The server took {time} over {request}, of which it paused for {paused} in the middle of its \
                 answer, with nothing in flight."
            );
            (text, GENERAL_ADVICE)
        }
        Request::Web(request) => {
            (format!("The server took {time} to start answering {request}."), WEB_ADVICE)
        }
        Request::Other(request) => {
            (format!("The server at {server} took {time} to start answering {request}."), GENERAL_ADVICE)
        }
        Request::Turn { server, is_encrypted: true, .. } => (
            format!(
                "{server} took {time} to start answering, judging by the turns of encrypted flow {flow}."
            ),
            WEB_ADVICE,
        ),
        Request::Turn { server, is_encrypted: false, .. } => (
            format!("{server} took {time} to start answering, judging by the turns of flow {flow}."),
            GENERAL_ADVICE,
        ),
    };
    Wording { text, advice }
}

/// Lists each server from the outermost of `callers` to `last`, with the time that it took.
fn describe_chain(callers: &[Hop], last: &Hop, figures: &mut Figures) -> String {
    // The hops differ by little, so their times are given to the millisecond.
    let step = |hop: &Hop| format!("{} {:.3} s", hop.server, hop.server_time.as_secs());
    let steps: Vec<_> = callers.iter().chain([last]).map(step).collect();
    let servers = figures.counted("callers", callers.len() as u64, "server");
    format!(" It held up {servers} in front of it: {}.", steps.join(", then "))
}

#[cfg(test)]
mod tests {
    use serde::Serialize;

    use super::*;
    use crate::findings::Finding;
    use crate::proto::query::QUERIES;
    use crate::proto::transaction::{Outcome, Rank, TransactionKind};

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
                is_lower_bound: false,
                paused: TimeDelta::ZERO,
                server: TimeDelta::millis(self.server_ms),
                period: Period::lasting(TimeDelta::ZERO, TimeDelta::millis(self.turn_ms)),
                rtt: TimeDelta::millis(self.rtt_ms),
                frames: [FrameNo(4), FrameNo(6)],
            };
            Common {
                protocol: "MadeUp",
                flow: FlowId(0),
                client: [192, 0, 2, 1].into(),
                server: ([192, 0, 2, 2], 7000).into(),
                server_name: None,
                frames: &[],
                start: TimeDelta::ZERO,
                latency: Some(wait.period.length()),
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
        let mut rule = SlowServer::default();
        rule.on_transaction(&query, &mut cases);
        rule.on_end(&mut cases);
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
