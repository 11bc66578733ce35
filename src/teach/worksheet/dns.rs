//! Questions on a DNS lookup.

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::example_frame::ExampleFrame;
use super::main_traffic::MainTraffic;
use super::records::KeptRecords;
use super::wording::{ask_time, code, typable};
use super::{Offer, Question};
use crate::base::text::counted;
use crate::base::units::FlowId;
use crate::proto::dns::{DnsTransaction, Purpose};
use crate::store::Store;
use crate::teach::answer::{Answer, AnswerUnit};
use crate::view::{Block, Prose};

/// An answer lists this many records, and counts the rest.
const MAX_LISTED_RECORDS: usize = 12;

/// The lookup that the questions are about.
pub(super) struct ChosenLookup<'a> {
    lookup: &'a DnsTransaction,
    /// It led to the main traffic, or lookups are much of what the capture has.
    pub is_main: bool,
}

impl ChosenLookup<'_> {
    pub(super) fn load_query(&self, store: &Store) -> Option<ExampleFrame> {
        ExampleFrame::load(store, *self.lookup.frames.first()?)
    }
}

pub(super) fn questions(records: &KeptRecords, main: &MainTraffic, store: &Store) -> Offer {
    let Some(chosen) = choose_lookup(records, main) else { return Offer::default() };
    let Some(query) = chosen.load_query(store) else { return Offer::default() };
    let lookup = chosen.lookup;
    let filter = lookup.protocol.to_lowercase();

    let mut questions = ask_query(lookup, &query, &filter);
    if let Some(response) = load_response(lookup, store) {
        // A multicast answer need not repeat the question or the id.
        if lookup.is_unicast {
            questions.extend(ask_matching(lookup, &query, &response, &filter));
        }
        let about_records = ask_records(lookup, &query, &response).into_iter().flatten();
        questions.extend(about_records.map(|question| Some(question.shown_by(&filter, [response.number()]))));
    }
    Offer::new(chosen.is_main, questions)
}

/// The lookup that led to the main traffic, or else the first that a program wanted and that was answered.
pub(super) fn choose_lookup<'a>(records: &'a KeptRecords, main: &MainTraffic) -> Option<ChosenLookup<'a>> {
    // A lookup whose query was not captured has a response code and no latency, and is left out.
    let with_query =
        records.lookups.iter().filter(|lookup| lookup.latency.is_some() || lookup.rcode.is_none());
    // The least key wins, so each `true` counts against a lookup, and the earlier ones count the most.
    let lookup = with_query.min_by_key(|lookup| {
        let is_unanswered = lookup.response_time().is_none();
        (
            !leads_to(lookup, main),
            is_incidental(lookup),
            is_unanswered,
            lookup.answers.is_empty(),
            lookup.frames.first(),
        )
    })?;

    let wanted = records.lookups.iter().filter(|lookup| !is_incidental(lookup));
    let flows: BTreeSet<FlowId> = wanted.map(|lookup| lookup.flow).collect();
    let weight = flows.into_iter().map(|flow| records.weight_of(flow)).sum();
    let is_main_flow_dns = records.lookups.iter().any(|lookup| Some(lookup.flow) == main.flow);
    let is_main =
        leads_to(lookup, main) || is_main_flow_dns || (!is_incidental(lookup) && main.is_rivalled_by(weight));
    Some(ChosenLookup { lookup, is_main })
}

/// Whether a system or a tool made the lookup on the side, as ping does for the name of an address.
fn is_incidental(lookup: &DnsTransaction) -> bool {
    !lookup.is_unicast
        || matches!(lookup.purpose, Purpose::Optional | Purpose::Background | Purpose::SearchStep)
}

/// Whether the lookup gave the address of the main traffic's server before that traffic began.
fn leads_to(lookup: &DnsTransaction, main: &MainTraffic) -> bool {
    lookup.frames.last() < Some(&main.first_frame) && addresses(lookup).any(|address| main.is_server(address))
}

fn addresses(lookup: &DnsTransaction) -> impl Iterator<Item = IpAddr> {
    let with_address = lookup.answers.iter().filter(|record| matches!(&*record.kind, "A" | "AAAA"));
    with_address.filter_map(|record| record.data.parse().ok())
}

fn load_response(lookup: &DnsTransaction, store: &Store) -> Option<ExampleFrame> {
    let is_answered = lookup.response_time().is_some();
    if is_answered { ExampleFrame::load(store, *lookup.frames.last()?) } else { None }
}

fn ask_query(lookup: &DnsTransaction, query: &ExampleFrame, filter: &str) -> Vec<Option<Question>> {
    let number = query.number();
    let name = typable(&lookup.name).map(|name| {
        Question::new("dns.name", format!("Which name does the DNS query in frame {number} ask about?"), name)
    });
    let record_type = query.integer("dns.qry.type").map(|type_number| {
        let answer = Answer::Text { answer: lookup.kind.to_string(), also: vec![type_number.to_string()] };
        Question::new(
            "dns.type",
            format!("Which type of record does the query in frame {number} ask for?"),
            answer,
        )
    });
    // A multicast query goes to a group, and not to the server that answers it.
    let destination = query.with_packet(|packet| packet.ip).map(|ip| {
        Question::new(
            "dns.server",
            format!("To which IP address is the query in frame {number} sent?"),
            Answer::ip(ip.dst),
        )
    });
    [name, record_type, destination].map(|question| Some(question?.shown_by(filter, [number]))).into()
}

fn ask_matching(
    lookup: &DnsTransaction,
    query: &ExampleFrame,
    response: &ExampleFrame,
    filter: &str,
) -> [Option<Question>; 3] {
    let mut matching = "A response repeats the question and the transaction id.".to_owned();
    if lookup.retries > 0 {
        matching += &format!(" This one came after {}.", counted(lookup.retries.into(), "retry"));
    }
    if lookup.truncated {
        matching += " An earlier one was truncated, since it did not fit UDP.";
    }
    let which_frame = format!("Which frame has the final response to the query in frame {}?", query.number());
    [
        query.ask_field(
            "dns.id",
            "dns.id",
            format!("What is the transaction id of the query in frame {}?", query.number()),
        ),
        Some(
            Question::new("dns.response_frame", which_frame, Answer::frame(response.number()))
                .because(matching),
        ),
        ask_time(
            "dns.time",
            format!("How long after the query in frame {} does the final response come?", query.number()),
            query.time(),
            response.time(),
        ),
    ]
    .map(|question| Some(question?.shown_by(filter, lookup.frames.iter().copied())))
}

fn ask_records(
    lookup: &DnsTransaction,
    query: &ExampleFrame,
    response: &ExampleFrame,
) -> Option<Vec<Question>> {
    let subject = format!("the final response to frame {}", query.number());
    let answer_count = response.integer("dns.count.answers")? as usize;
    let rcode = Answer::Code {
        answer: response.integer("dns.flags.rcode")? as u64,
        name: Some(lookup.rcode.as_ref()?.to_string()),
        is_hex: false,
    };
    let mut count = Question::new(
        "dns.answer_count",
        format!("How many answer records are in {subject}?"),
        Answer::whole(answer_count as i64),
    );
    if answer_count > 0 {
        count = count.with_block(record_list(lookup, answer_count));
    }
    let mut questions =
        vec![Question::new("dns.rcode", format!("What is the response code of {subject}?"), rcode), count];
    if answer_count == 0 {
        return Some(questions);
    }
    if let Some(address) = addresses(lookup).next() {
        questions.push(Question::new(
            "dns.address",
            format!("What is the first address among the answers in {subject}?"),
            Answer::ip(address),
        ));
    }
    if let Some(first) = lookup.answers.first() {
        let ttl = Answer::number(first.ttl.into(), AnswerUnit::Seconds, 0.0);
        let question = Question::new(
            "dns.ttl",
            format!("For how long may the first answer record in {subject} be cached?"),
            ttl,
        );
        questions.push(question.because("That is the record's time to live."));
    }
    Some(questions)
}

fn record_list(lookup: &DnsTransaction, answer_count: usize) -> Block {
    let mut items = Vec::new();
    for record in lookup.answers.iter().take(answer_count.min(MAX_LISTED_RECORDS)) {
        let item =
            format!("{} {} {}, for {} s", code(&record.name), record.kind, code(&record.data), record.ttl);
        items.push(Prose::with_backticks(&item));
    }
    let unlisted = answer_count - items.len();
    if unlisted > 0 {
        items.push(format!("and {unlisted} more").into());
    }
    Block::List(items)
}
