//! A server said that it had failed: with a 5xx status, or with gRPC's or a database's error for a fault of its own.
//!
//! Errors are counted by server and code, so that one sentence can say how many of the server's requests failed, and
//! at which endpoints.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::SocketAddr;

use foldhash::HashMap;

use super::prelude::*;
use crate::base::text::{count, counted, shorten};
use crate::base::units::FlowId;
use crate::base::units::NOTICEABLE_DELAY;
use crate::proto::http::HttpTransaction;
use crate::proto::query::{ErrorClass, Query};
use crate::proto::transaction::{Common, Outcome};

pub(super) static KIND: FindingKind = FindingKind {
    name: "server_error",
    title: "Server error",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "answer",
};

/// Bounds memory during a scan. Past this many, a server's requests are counted only from its first error.
const MAX_SERVERS: usize = 16_384;
/// The most pairs of a server and a code that are counted. Further errors add nothing to the verdict.
const MAX_TALLIES: usize = 1024;
/// The most endpoints that are counted apart for one code, and the most that a sentence names.
const MAX_ENDPOINTS: usize = 32;
const NAMED_ENDPOINTS: usize = 3;
/// The most errors of one code whose frames and flows are kept.
const MAX_EXAMPLES: u64 = 12;
/// The terminal columns that an endpoint may take in a sentence.
const ENDPOINT_COLUMNS: usize = 60;

/// The rule that reports `server_error`.
#[derive(Clone, Default)]
pub(super) struct ServerError {
    /// How many requests each server was sent.
    requests: HashMap<SocketAddr, u64>,
    errors: BTreeMap<(SocketAddr, String), Tally>,
}

/// The errors with one code from one server.
#[derive(Clone, Default)]
struct Tally {
    count: u64,
    /// How many there were at each endpoint, in the order first seen.
    endpoints: Vec<(String, u64)>,
    /// The longest that one took to come.
    slowest: TimeDelta,
    period: Option<Period>,
    frames: Vec<FrameNo>,
    flows: Vec<FlowId>,
}

impl Rule for ServerError {
    fn on_transaction(&mut self, transaction: &dyn Transaction, _: &mut Cases) {
        if let Some(exchange) = transaction.downcast::<HttpTransaction>() {
            let code = error_code(exchange);
            self.count_request(exchange.server, code.is_some());
            if let Some(code) = code {
                self.count_error(&exchange.common(), code, endpoint_of(exchange));
            }
        } else if let Some(query) = transaction.downcast::<Query>() {
            let code = query.error_of(ErrorClass::ServerFault);
            self.count_request(query.server, code.is_some());
            if let Some(code) = code {
                self.count_error(&query.common(), code.to_string(), endpoint_of(query));
            }
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        for (variant, ((server, code), mut tally)) in (0..).zip(std::mem::take(&mut self.errors)) {
            tally.endpoints.sort_by_key(|&(_, errors)| Reverse(errors));
            let case = Case {
                server: Some(server.into()),
                variant,
                other_flows: &tally.flows,
                period: tally.period,
                magnitude: tally.count,
                count: tally.count,
                ..Case::new(&KIND, &tally.frames)
            };
            let requests = self.requests.get(&server).copied().unwrap_or(tally.count);
            cases.add(case, |figures| tally.describe(server, &code, requests, figures));
        }
    }
}

impl ServerError {
    fn count_request(&mut self, server: SocketAddr, has_failed: bool) {
        if let Some(requests) = self.requests.get_mut(&server) {
            *requests += 1;
        } else if self.requests.len() < MAX_SERVERS || (has_failed && self.errors.len() < MAX_TALLIES) {
            self.requests.insert(server, 1);
        }
    }

    fn count_error(&mut self, transaction: &Common, code: String, endpoint: Option<String>) {
        let key = (transaction.server, code);
        if self.errors.len() < MAX_TALLIES || self.errors.contains_key(&key) {
            self.errors.entry(key).or_default().add(transaction, endpoint);
        }
    }
}

/// The status with which the server said that it had failed, if it did.
fn error_code(exchange: &HttpTransaction) -> Option<String> {
    if exchange.outcome != Outcome::Error {
        return None;
    }
    match exchange.status {
        Some(status @ 500..) => Some(status.to_string()),
        _ => Some(format!("the gRPC status {}", exchange.grpc_status?.name())),
    }
}

/// The endpoint of a request, if that was captured.
fn endpoint_of(transaction: &dyn Transaction) -> Option<String> {
    let mut name = String::new();
    transaction.write_endpoint(&mut name);
    (!name.is_empty()).then(|| shorten(&name, ENDPOINT_COLUMNS).into_owned())
}

impl Tally {
    fn add(&mut self, transaction: &Common, endpoint: Option<String>) {
        self.count += 1;
        self.slowest = self.slowest.max(transaction.latency.unwrap_or_default());
        let period = transaction.period();
        self.period = Some(self.period.unwrap_or(period).joined(period));
        if self.count <= MAX_EXAMPLES {
            self.frames.extend(transaction.frames.first().into_iter().chain(transaction.frames.last()));
            if !self.flows.contains(&transaction.flow) {
                self.flows.push(transaction.flow);
            }
        }
        let Some(endpoint) = endpoint else { return };
        if let Some((_, errors)) = self.endpoints.iter_mut().find(|(known, _)| *known == endpoint) {
            *errors += 1;
        } else if self.endpoints.len() < MAX_ENDPOINTS {
            self.endpoints.push((endpoint, 1));
        }
    }

    fn describe(&self, server: SocketAddr, code: &str, requests: u64, figures: &mut Figures) -> Wording {
        let failed = figures.count("failed", self.count);
        let requests = figures.counted("requests", requests, "request");
        let (reason, advice) = explain(code);
        let mut text =
            format!("{server} answered {failed} of {requests} with {code}{reason}{}.", self.where_seen());
        if self.slowest >= NOTICEABLE_DELAY {
            let subject = if self.count == 1 { "It" } else { "The slowest" };
            text += &format!(" {subject} took {}.", figures.duration("slowest", self.slowest));
        }
        Wording { text, advice }
    }

    /// The endpoints with the most errors, as the end of a sentence.
    fn where_seen(&self) -> String {
        match &self.endpoints[..] {
            [] => return String::new(),
            [(only, errors)] if *errors == self.count => return format!(": {only}"),
            _ => {}
        }
        let named = &self.endpoints[..self.endpoints.len().min(NAMED_ENDPOINTS)];
        let mut parts: Vec<String> =
            named.iter().map(|(endpoint, errors)| format!("{} to {endpoint}", count(*errors))).collect();
        let others = self.count - named.iter().map(|(_, errors)| errors).sum::<u64>();
        if others > 0 {
            parts.push(format!("and {}", counted(others, "other")));
        }
        format!(": {}", parts.join(", "))
    }
}

/// A status's name in RFC 9110 section 15.6, to follow its number, and what to try.
fn explain(code: &str) -> (&'static str, &'static str) {
    const LOGS: &str = "Look in the server's logs at the time of these frames.";
    match code {
        "500" => (" Internal Server Error", LOGS),
        "501" => (" Not Implemented", "Check that the server supports this method."),
        "502" => {
            (" Bad Gateway", "The server is a proxy, and its upstream refused it or broke off. Look there.")
        }
        "503" => {
            (" Service Unavailable", "Check whether the server is overloaded, or has no healthy upstream.")
        }
        "504" => {
            (" Gateway Timeout", "The server is a proxy, and gave up waiting for its upstream. Look there.")
        }
        _ => ("", LOGS),
    }
}
