//! Questions on UDP, DHCP and DNS.

use super::markdown::{code, elapsed, list, table};
use super::seen::{Seen, Survey};
use super::{Question, asked};
use crate::decode::Transport;
use crate::metrics::flow::FlowRecord;
use crate::metrics::messages::DnsRecord;
use crate::report::Report;
use crate::store::Store;
use crate::text::counted;

const LISTED_RECORDS: usize = 12;
/// Enough for an exchange and a few retries.
const LISTED_MESSAGES: usize = 8;

pub fn udp(survey: &Survey) -> Vec<Question> {
    let Some(frame) = &survey.udp else { return Vec::new() };
    let number = frame.number();
    let ports = frame.int("udp.srcport").zip(frame.int("udp.dstport")).map(|(src, dst)| {
        Question::new(
            format!("Name the fields of the UDP header in frame {number}, with their sizes. What are \
                 its ports, and what would a reply's be?"),
            format!(
                "Source port, destination port, length and checksum, of 2 bytes each: 4 × 2 = 8 bytes. It goes from \
                 port {src} to port {dst}, so a reply would go from {dst} to {src}."
            ),
            "udp",
            [number],
        )
    });
    let payload = frame.packet(|packet| match packet.transport {
        Some(Transport::Udp(udp)) => Some(i64::from(udp.payload_len)),
        _ => None,
    });
    let length = frame.int("udp.length").filter(|length| Some(length - 8) == payload).map(|length| {
        Question::new(
            format!("What does the UDP length field of frame {number} count? How long is \
                 the payload, and what is the most that the field allows?"),
            format!(
                "It is {length}, and counts header and payload: {length} − 8 = {} bytes of payload. Sixteen bits allow \
                 65,535 − 8 = 65,527 bytes, or 65,507 once a 20-byte IPv4 header has to fit too.",
                length - 8
            ),
            "udp",
            [number],
        )
    });
    asked([ports, length])
}

pub fn dhcp(survey: &Survey) -> Vec<Question> {
    let of_type = |kind| survey.dhcp.iter().find(|message| message.int("dhcp.option.dhcp") == Some(kind));
    let ack = of_type(5);
    let Some(id) = ack.or(survey.dhcp.first()).and_then(|message| message.int("dhcp.id")) else {
        return Vec::new();
    };
    let messages: Vec<_> = survey.dhcp.iter().filter(|message| message.int("dhcp.id") == Some(id)).collect();
    let kind = format!("dhcp.id == {id:#010x}");
    asked([
        steps(&messages[..messages.len().min(LISTED_MESSAGES)], id, &kind),
        ack.and_then(|ack| lease(ack, &kind)),
    ])
}

fn steps(messages: &[&Seen], id: i64, kind: &str) -> Option<Question> {
    let row = |message: &&Seen| {
        let ip = message.packet(|packet| packet.ip)?;
        let end = |ip, port| Some(format!("{} port {}", code(ip), message.ints(port).last()?));
        let (from, to) = (end(ip.src, "udp.srcport")?, end(ip.dst, "udp.dstport")?);
        Some([message.number().to_string(), message.show("dhcp.option.dhcp")?, from, to])
    };
    let rows = messages.iter().map(row).collect::<Option<Vec<_>>>()?;
    let is_new = messages.iter().any(|message| message.raw("ip.src") == ["0.0.0.0"]);
    let why = if is_new { " A client that has no address yet sends from `0.0.0.0`." } else { "" };
    Some(Question::new(
        format!(
            "Frame {} begins a DHCP transaction. List its messages (up to {LISTED_MESSAGES}), with their types, \
             addresses and ports. What ties them together?",
            messages.first()?.number()
        ),
        format!(
            "{}\n\nEach has the transaction id {id:#010x}.{why}",
            table(["Frame", "Type", "From", "To"], rows)
        ),
        kind,
        messages.iter().map(|message| message.number()),
    ))
}

fn lease(ack: &Seen, kind: &str) -> Option<Question> {
    let secs = ack.int("dhcp.option.ip_address_lease_time")?;
    let time = match u32::try_from(secs) {
        Ok(u32::MAX) => "ever".to_owned(),
        _ => format!("{secs} s, and {secs} ÷ 3600 = {:.2} hours", secs as f64 / 3600.0),
    };
    let settings =
        [("Subnet mask", "subnet_mask"), ("Router", "router"), ("DNS servers", "domain_name_server")];
    let settings = settings.map(|(label, option)| match ack.all(&format!("dhcp.option.{option}")) {
        values if values.is_empty() => format!("{label}: not given."),
        values => format!("{label}: {}.", list(values)),
    });
    Some(Question::new(
        format!(
            "Which address does the DHCP server grant in frame {}, and for how long? Which subnet mask, router and \
             DNS servers does it give?",
            ack.number()
        ),
        format!("{}, for {time}. {}", ack.show("dhcp.ip.your")?, settings.join(" ")),
        kind,
        [ack.number()],
    ))
}

/// The lookup that led to the main flow, or else the first that was answered.
pub fn dns(kept: &Report, store: &Store, main: Option<&FlowRecord>) -> Vec<Question> {
    let leads_to_main = |lookup: &DnsRecord| {
        main.is_some_and(|flow| {
            lookup.frames.last() < Some(&flow.first_frame)
                && lookup.answers.iter().any(|answer| answer.data == flow.server.ip.to_string())
        })
    };
    // A lookup whose query was not captured has an answer and no latency.
    let asked_here = kept.dns.iter().filter(|lookup| lookup.latency.is_some() || lookup.rcode.is_none());
    let chosen = asked_here.min_by_key(|lookup| {
        (
            !leads_to_main(lookup),
            !lookup.is_unicast,
            lookup.latency.is_none(),
            lookup.answers.is_empty(),
            lookup.frames.first(),
        )
    });
    let Some((lookup, query)) =
        chosen.and_then(|lookup| Some((lookup, Seen::get(store, *lookup.frames.first()?)?)))
    else {
        return Vec::new();
    };
    let response = lookup.latency.and_then(|_| Seen::get(store, *lookup.frames.last()?));
    let kind = lookup.protocol.to_lowercase();
    let connection = main.filter(|_| leads_to_main(lookup)).zip(response.as_ref()).map(|(flow, response)| {
        Question::new(
            format!("Frame {} starts a flow. Which DNS answer gave its server's address?", flow.first_frame),
            format!(
                "The one in frame {}, which gives {} for {}.",
                response.number(),
                code(flow.server.ip),
                code(&lookup.name)
            ),
            &format!("({kind} || {}.stream == {})", flow.protocol.to_string().to_lowercase(), flow.stream),
            [response.number(), flow.first_frame],
        )
    });
    asked([
        question(lookup, &query, &kind),
        response.as_ref().and_then(|response| reply(lookup, &query, response, &kind)),
        response.as_ref().and_then(|response| records(lookup, response, &kind)),
        connection,
    ])
}

fn question(lookup: &DnsRecord, query: &Seen, kind: &str) -> Option<Question> {
    let (transport, port) =
        if query.0.notes.tcp.is_some() { ("TCP", "tcp.dstport") } else { ("UDP", "udp.dstport") };
    Some(Question::new(
        format!(
            "Frame {} has a DNS query. Which name and type does it ask for? To which address and port is it sent, \
             over which transport?",
            query.number()
        ),
        format!(
            "{}, type {}. It goes to {}, port {}, over {transport}.",
            code(&lookup.name),
            lookup.kind,
            code(query.packet(|packet| packet.ip)?.dst),
            query.ints(port).last()?
        ),
        kind,
        [query.number()],
    ))
}

fn reply(lookup: &DnsRecord, query: &Seen, response: &Seen, kind: &str) -> Option<Question> {
    // A multicast answer need not repeat the question or the id.
    lookup.is_unicast.then_some(())?;
    let retries = match lookup.retries {
        0 => String::new(),
        retries => {
            format!(" That counts from the first try, and includes {}.", counted(retries.into(), "retry"))
        }
    };
    Some(Question::new(
        format!(
            "Which frame answers the query in frame {}? How does the client match the two, and how long \
             did the lookup take?",
            query.number()
        ),
        format!(
            "Frame {}, which repeats the question and the transaction id, {}. It took {}.{retries}",
            response.number(),
            response.show("dns.id")?,
            elapsed(query.time(), response.time())
        ),
        kind,
        lookup.frames.iter().copied(),
    ))
}

fn records(lookup: &DnsRecord, response: &Seen, kind: &str) -> Option<Question> {
    let total = response.int("dns.count.answers")? as usize;
    let shown = &lookup.answers[..lookup.answers.len().min(LISTED_RECORDS).min(total)];
    let mut lines: Vec<_> = shown
        .iter()
        .map(|record| {
            format!("\n- {} {} {}, for {} s", code(&record.name), record.kind, code(&record.data), record.ttl)
        })
        .collect();
    lines.extend((total > shown.len()).then(|| format!("\n- and {} more", total - shown.len())));
    Some(Question::new(
        "What is the code of the response to it, and how many answer records has that? What does each say, \
             and for how long may it be cached?",
        format!("{}, with {}.\n{}", lookup.rcode.as_ref()?, counted(total as u64, "answer"), lines.concat())
            .trim_end(),
        kind,
        [response.number()],
    ))
}
