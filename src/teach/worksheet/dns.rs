//! Questions on a DNS lookup.

use super::example_frame::ExampleFrame;
use super::question::{Question, paragraph};
use super::records::KeptRecords;
use super::wording::{code, elapsed};
use crate::base::text::counted;
use crate::metrics::flow::FlowRecord;
use crate::proto::dns::DnsTransaction;
use crate::store::Store;
use crate::view::{Block, Prose};

/// An answer lists this many records, and counts the rest.
const MAX_LISTED_RECORDS: usize = 12;

pub(super) fn questions(records: &KeptRecords, store: &Store) -> Vec<Question> {
    let Some(lookup) = choose_lookup(records) else { return Vec::new() };
    let Some(&query_frame) = lookup.frames.first() else { return Vec::new() };
    let Some(query) = ExampleFrame::load(store, query_frame) else { return Vec::new() };

    let mut questions = vec![ask_query(lookup, &query)];
    if let Some(response) = load_response(lookup, store) {
        questions.push(ask_matching(lookup, &query, &response));
        questions.push(ask_records(lookup, &response));
        if let Some(flow) = records.main_flow()
            && leads_to(lookup, flow)
        {
            questions.push(Some(ask_origin_of_address(lookup, &response, flow)));
        }
    }
    questions.into_iter().flatten().collect()
}

/// The lookup that led to the main flow, or else the first ordinary one that was answered.
fn choose_lookup(records: &KeptRecords) -> Option<&DnsTransaction> {
    // A lookup whose query was not captured has a response code and no latency, and is left out.
    let with_query =
        records.lookups.iter().filter(|lookup| lookup.latency.is_some() || lookup.rcode.is_none());
    // The least key wins, so each `true` counts against a lookup, and the earlier ones count the most.
    with_query.min_by_key(|lookup| {
        let is_unrelated = !records.main_flow().is_some_and(|flow| leads_to(lookup, flow));
        let is_multicast = !lookup.is_unicast;
        let is_unanswered = lookup.response_time().is_none();
        (is_unrelated, is_multicast, is_unanswered, lookup.answers.is_empty(), lookup.frames.first())
    })
}

/// Whether the lookup gave the address of the flow's server before the flow began.
fn leads_to(lookup: &DnsTransaction, flow: &FlowRecord) -> bool {
    let server = flow.server.ip.to_string();
    lookup.frames.last() < Some(&flow.first_frame)
        && lookup.answers.iter().any(|answer| answer.data == server)
}

fn load_response(lookup: &DnsTransaction, store: &Store) -> Option<ExampleFrame> {
    let is_answered = lookup.response_time().is_some();
    if is_answered { ExampleFrame::load(store, *lookup.frames.last()?) } else { None }
}

/// The filter for the lookup's protocol, such as `dns` or `mdns`.
fn protocol_filter(lookup: &DnsTransaction) -> String {
    lookup.protocol.to_lowercase()
}

fn ask_query(lookup: &DnsTransaction, query: &ExampleFrame) -> Option<Question> {
    let number = query.number();
    let is_tcp = query.annotations().tcp.is_some();
    let transport = if is_tcp { "TCP" } else { "UDP" };
    // Inside a tunnel, the last port is the query's own.
    let port = query.integers(if is_tcp { "tcp.dstport" } else { "udp.dstport" }).pop()?;
    // A multicast query goes to a group, and not to the server that answers it.
    let destination = code(query.with_packet(|packet| packet.ip)?.dst);
    let text = format!(
        "Frame {number} has a DNS query. Which name and type does it ask for? To which address and port is it \
         sent, over which transport?"
    );
    let answer = format!(
        "{}, type {}. It goes to {destination}, port {port}, over {transport}.",
        code(&lookup.name),
        lookup.kind
    );
    Some(Question::new(&text, &answer, &protocol_filter(lookup), [number]))
}

fn ask_matching(lookup: &DnsTransaction, query: &ExampleFrame, response: &ExampleFrame) -> Option<Question> {
    // A multicast answer need not repeat the question or the id.
    if !lookup.is_unicast {
        return None;
    }
    let id = response.shown("dns.id")?;
    let time = elapsed(query.time(), response.time());
    let text = format!(
        "Which frame answers the query in frame {}? How does the client match the two, and how long did the \
         lookup take?",
        query.number()
    );
    let mut answer = format!(
        "Frame {}, which repeats the question and the transaction id, {id}. It took {time}.",
        response.number()
    );
    if lookup.retries > 0 {
        let retries = counted(lookup.retries.into(), "retry");
        answer += &format!(" That counts from the first try, and includes {retries}.");
    }
    Some(Question::new(&text, &answer, &protocol_filter(lookup), lookup.frames.iter().copied()))
}

fn ask_records(lookup: &DnsTransaction, response: &ExampleFrame) -> Option<Question> {
    let rcode = lookup.rcode.as_ref()?;
    let answer_count = response.integer("dns.count.answers")? as usize;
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
    let text = "What is the code of the response to it, and how many answer records has that? What does each say, \
                and for how long may it be cached?";
    let summary = format!("{rcode}, with {}.", counted(answer_count as u64, "answer"));
    let answer = vec![paragraph(&summary), Block::List(items)];
    Some(Question::with_blocks(text, answer, &protocol_filter(lookup), [response.number()]))
}

fn ask_origin_of_address(lookup: &DnsTransaction, response: &ExampleFrame, flow: &FlowRecord) -> Question {
    let address = code(flow.server.ip);
    let name = code(&lookup.name);
    let text =
        format!("Frame {} starts a flow. Which DNS answer gave its server's address?", flow.first_frame);
    let answer = format!("The one in frame {}, which gives {address} for {name}.", response.number());
    let transport = flow.protocol.to_string().to_lowercase();
    let filter = format!("({} || {transport}.stream == {})", protocol_filter(lookup), flow.stream);
    Question::new(&text, &answer, &filter, [response.number(), flow.first_frame])
}
