//! A finished lookup, as reports give it.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::query::Fate;
use super::resolution::Usage;
use super::{Answer, Lookup, Setback, names};
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta, Timestamp};
use crate::proto::transaction::{Common, Outcome, Rank, Transaction, TransactionKind};

pub(crate) static LOOKUPS: TransactionKind =
    TransactionKind { key: "dns", title: "DNS", presentation: super::columns::PRESENTATION };

/// A client that has been silent for longer has given up. It is the default of glibc, and the longest in common use.
const RESOLVER_TIMEOUT: TimeDelta = TimeDelta::secs(5);

/// One lookup: a question with each try at it, and its answer.
#[derive(Clone, Debug, Serialize)]
pub struct DnsTransaction {
    /// The flow of its first message.
    pub flow: FlowId,
    /// "DNS", "mDNS" or "LLMNR".
    pub protocol: &'static str,
    /// The host that asked.
    pub client: IpAddr,
    /// The server that answered, or else the last one that was asked.
    pub server: IpAddr,
    /// "QUERY", or "UPDATE" or "NOTIFY" for a request whose `name` is a zone.
    pub opcode: Cow<'static, str>,
    /// The name that was asked about.
    pub name: String,
    /// The type of record that was asked for, such as "A".
    #[serde(rename = "type")]
    pub kind: Cow<'static, str>,
    /// The response code, such as "NOERROR". `None` if no answer was captured.
    pub rcode: Option<Cow<'static, str>>,
    /// How it ended.
    pub outcome: Outcome,
    /// The records of the answer section.
    pub answers: Vec<Answer>,
    /// How many times it was asked again.
    pub retries: u32,
    /// An answer was too large for UDP.
    pub truncated: bool,
    /// The time of its first message, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the first try to the answer, or else to the last sign that the client was still waiting.
    #[serde(rename = "latency_ms", serialize_with = "millis")]
    pub latency: Option<TimeDelta>,
    /// The frames of its queries and of its answer, in order.
    pub frames: Vec<FrameNo>,
    #[serde(skip)]
    server_port: u16,
    /// It had no answer when the capture ended, and its client had asked lately.
    #[serde(skip)]
    is_awaited: bool,
    /// The records of its answer could not be read.
    #[serde(skip)]
    is_malformed: bool,
    /// It was asked of one server, unlike an mDNS or LLMNR query.
    #[serde(skip)]
    pub(crate) is_unicast: bool,
    #[serde(skip)]
    pub(crate) purpose: Purpose,
    /// A connection was opened as soon as it ended.
    #[serde(skip)]
    pub(crate) led_to_connection: bool,
    #[serde(skip)]
    pub(crate) setback: Option<Box<Setback>>,
    /// The names of a search list that were tried before this one.
    #[serde(skip)]
    pub(crate) search: Option<Box<SearchedNames>>,
}

/// What a lookup was for, which decides how much its failure or its delay matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A program wanted the answer.
    Program,
    /// A name of a search list, after which the resolver tried the next.
    SearchStep,
    /// Nobody waited for it: the client connected without it, or a system was looking for optional services.
    Background,
    /// The name of an address, or an HTTPS record. Many hosts have neither, and programs carry on without them.
    Optional,
    /// A recursive resolver's own query, to one of the several servers that a zone has.
    Iteration,
    ZoneTransfer,
    /// A change to a zone (RFC 2136).
    Update,
    /// Word to a secondary server that a zone has changed (RFC 1996).
    Notify,
}

impl Purpose {
    fn of(lookup: &Lookup) -> Purpose {
        match lookup.opcode {
            names::UPDATE => Purpose::Update,
            names::NOTIFY => Purpose::Notify,
            _ if lookup.is_zone_transfer() => Purpose::ZoneTransfer,
            _ if !lookup.wants_recursion => Purpose::Iteration,
            _ if lookup.usage == Usage::Bypassed || is_background_question(lookup) => Purpose::Background,
            _ if lookup.is_search_step => Purpose::SearchStep,
            _ if matches!(lookup.kind, names::PTR | names::HTTPS | names::SVCB) => Purpose::Optional,
            _ => Purpose::Program,
        }
    }
}

/// Whether it asks for the domains to browse for services (RFC 6763 section 11), for an ISATAP router (RFC 5214), or
/// for a NULL record, which only tunnels use and which their servers hold until they have data.
fn is_background_question(lookup: &Lookup) -> bool {
    let is_browsing = lookup.kind == names::PTR && lookup.name.contains("._dns-sd._udp.");
    is_browsing || lookup.kind == names::NULL || lookup.name.starts_with("isatap.")
}

/// The names that a resolver tried in vain before it came to a lookup's.
#[derive(Clone, Debug)]
pub(crate) struct SearchedNames {
    pub first: String,
    pub count: u32,
    /// From the query for the first of them to the lookup's own.
    pub wait: TimeDelta,
    pub frames: Vec<FrameNo>,
}

impl DnsTransaction {
    /// `is_timed` says that the capture's clock measured the wait for the answer, and `now` is when the lookup ended.
    pub(crate) fn new(
        lookup: Lookup,
        is_timed: bool,
        capture_start: Timestamp,
        now: Timestamp,
    ) -> DnsTransaction {
        let response = lookup.response;
        let moments =
            || lookup.queries.iter().map(|query| query.at).chain(response.map(|response| response.at));
        let first = moments().next().unwrap_or_default().time;
        let mut frames: Vec<FrameNo> = moments().map(|at| at.frame).collect();
        frames.sort_unstable();

        let outcome = lookup.outcome(now);
        let latency = match response {
            Some(_) if !is_timed => None,
            // The client went on waiting for other servers after an error.
            Some(_) if outcome == Outcome::Error => Some(lookup.last_seen - first),
            Some(response) => Some(response.at.time - first),
            None if outcome == Outcome::Unanswered && lookup.last_seen > first => {
                Some(lookup.last_seen - first)
            }
            None => None,
        };
        let last_asked = lookup.queries.last().map(|query| query.server);
        let server = response.map(|response| response.from).or(last_asked);
        let server = server.unwrap_or(SocketAddr::new(lookup.client, super::PORT));
        let retries = lookup.queries.iter().filter(|query| query.is_retry());
        DnsTransaction {
            flow: lookup.flow,
            protocol: lookup.protocol.name(),
            client: lookup.client,
            server: server.ip(),
            opcode: names::opcode_name(lookup.opcode),
            kind: names::type_name(lookup.kind),
            rcode: response.map(|response| names::rcode_name(response.rcode)),
            outcome,
            retries: retries.count() as u32,
            truncated: lookup.was_truncated,
            start: first - capture_start,
            latency,
            frames,
            server_port: server.port(),
            is_awaited: response.is_none()
                && lookup.is_unicast()
                && outcome != Outcome::Cancelled
                && now - lookup.last_seen <= RESOLVER_TIMEOUT,
            is_malformed: response.is_some_and(|response| response.fate == Fate::Malformed),
            is_unicast: lookup.is_unicast(),
            purpose: Purpose::of(&lookup),
            led_to_connection: lookup.usage == Usage::Awaited,
            setback: if lookup.is_unicast() { lookup.setback() } else { None },
            search: lookup.search.map(|search| {
                Box::new(SearchedNames {
                    first: search.first_name,
                    count: search.misses,
                    wait: (first - search.began.time).at_least_zero(),
                    frames: search.frames,
                })
            }),
            name: lookup.name,
            answers: lookup.answers.to_records(),
        }
    }

    /// The time from its first query to its response, if both were captured.
    pub(crate) fn response_time(&self) -> Option<TimeDelta> {
        self.rcode.as_ref().and(self.latency)
    }

    /// The request as a sentence names it, such as "the lookup of example.com (A)".
    pub(crate) fn subject(&self) -> String {
        match self.purpose {
            Purpose::Update | Purpose::Notify => format!("the {} for the zone {}", self.opcode, self.name),
            _ => format!("the lookup of {} ({})", self.name, self.kind),
        }
    }

    /// The answer in a few words.
    pub(crate) fn answer_summary(&self) -> String {
        let wanted = self.answers.iter().find(|answer| answer.kind == self.kind).or(self.answers.first());
        match (self.rcode.as_deref(), wanted) {
            (None, _) if self.outcome == Outcome::Unanswered => "unanswered".to_owned(),
            (None, _) => "no answer".to_owned(),
            (Some(_), _) if matches!(self.outcome, Outcome::Unanswered | Outcome::Cancelled) => {
                format!("{}: came too late", self.outcome.name())
            }
            (Some(_), _) if self.is_malformed => "malformed answer".to_owned(),
            (Some(rcode), _) if self.opcode != "QUERY" => format!("{}: {rcode}", self.opcode),
            (Some("NOERROR"), None) => "no records".to_owned(),
            (Some("NOERROR"), Some(answer)) if self.answers.len() > 1 => {
                format!("{} +{}", answer.data, self.answers.len() - 1)
            }
            (Some("NOERROR"), Some(answer)) => answer.data.clone(),
            (Some(rcode), _) => rcode.to_owned(),
        }
    }
}

impl Transaction for DnsTransaction {
    fn kind(&self) -> &'static TransactionKind {
        &LOOKUPS
    }

    fn common(&self) -> Common<'_> {
        // Any host may answer a multicast query, and a wait for a dead server says nothing of the one that answered.
        let waited_for_other =
            self.setback.as_ref().is_some_and(|setback| setback.server.ip() != self.server);
        let describes_server = self.is_unicast && !waited_for_other;
        Common {
            protocol: "DNS",
            flow: self.flow,
            client: self.client,
            server: SocketAddr::new(self.server, self.server_port),
            server_name: None,
            frames: &self.frames,
            start: self.start,
            latency: if describes_server { self.response_time() } else { None },
            timing: None,
            wait: None,
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    fn result(&self) -> String {
        self.answer_summary()
    }

    fn period(&self) -> Period {
        Period::lasting(self.start, self.latency.unwrap_or_default())
    }

    fn waiting_since(&self) -> Option<TimeDelta> {
        self.is_awaited.then_some(self.start)
    }

    fn rank(&self) -> Rank {
        if !self.is_unicast {
            return Rank::Routine;
        }
        match self.outcome {
            Outcome::Ok | Outcome::Rejected | Outcome::Cancelled => {
                Rank::Took(self.latency.unwrap_or_default())
            }
            _ => Rank::Failed,
        }
    }
}
