//! The fields of a DNS message's header, questions and records.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lookups::Pairing;
use super::message::{Entry, Message, Section};
use super::names::{self, CLASSES, OPCODES, RCODES, TYPES, type_name};
use super::parser::LENGTH_PREFIX_LEN;
use super::rdata;
use super::record_fields::{self, shown_name};
use crate::base::text::{duration, shorten};
use crate::decode::names::name_of;
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext};
use crate::walker::prelude::*;

/// How many answers a summary line names, and how many characters it gives to each.
const SUMMARY_ANSWERS: usize = 4;
const SUMMARY_ANSWER_WIDTH: usize = 60;

// Where the fixed parts of an entry lie, counted from the end of its name (RFC 1035 section 4.1.3).
const TYPE_BYTES: Range<usize> = 0..2;
const CLASS_BYTES: Range<usize> = 2..4;
const TTL_BYTES: Range<usize> = 4..8;
const DATA_LENGTH_BYTES: Range<usize> = 8..10;
// An OPT record uses its class for a payload size, and its TTL for these (RFC 6891 section 6.1.3).
const EDNS_VERSION_BYTES: Range<usize> = 5..6;
const EDNS_FLAGS_BYTES: Range<usize> = 6..8;
const DNSSEC_OK_BIT: u32 = 0x8000;
/// mDNS uses the top bit of the class as a flag (RFC 6762 section 10.2).
const MDNS_FLAG_BIT: u16 = 0x8000;

fields! {
    QUERY_HEADER {
        ID = field("dns.id", "Transaction", Hex(4), "Chosen by the asker and repeated in the answer, to pair the two.").bytes(0..2);
        FLAGS = field("dns.flags", "Flags", Hex(4), "What kind of message this is, and how it went.").bytes(2..4);
        RESPONSE = field("dns.flags.response", "Response", Bool, "Set in an answer, clear in a query.").bytes(2..4).mask(0x8000).nested();
        OPCODE = field("dns.flags.opcode", "Opcode", Dec, "The kind of request.").bytes(2..4).mask(0x7800).nested().with_names(OPCODES);
        TRUNCATED = field("dns.flags.truncated", "Truncated", Bool, "The answer did not fit; ask again over TCP.").bytes(2..4).mask(0x0200).nested();
        RECDESIRED = field("dns.flags.recdesired", "Recursion desired", Bool, "The server should find the answer itself.").bytes(2..4).mask(0x0100).nested();
    }
    RESPONSE_FLAGS {
        AUTHORITATIVE = field("dns.flags.authoritative", "Authoritative", Bool, "The answer is from the zone's own server, not a cache.").bytes(2..4).mask(0x0400).nested();
        RECAVAIL = field("dns.flags.recavail", "Recursion available", Bool, "The server will find answers for its clients.").bytes(2..4).mask(0x0080).nested();
        AUTHENTICATED = field("dns.flags.authenticated", "Authenticated", Bool, "The server checked the answer with DNSSEC.").bytes(2..4).mask(0x0020).nested();
        RCODE = field("dns.flags.rcode", "Reply code", Dec, "Whether the lookup worked.").bytes(2..4).mask(0x000f).nested().with_names(RCODES);
    }
    COUNTS {
        QUERIES = field("dns.count.queries", "Questions", Dec, "How many questions follow.").bytes(4..6);
        ANSWERS = field("dns.count.answers", "Answers", Dec, "How many records answer them.").bytes(6..8);
        AUTHORITY = field("dns.count.auth_rr", "Authority records", Dec, "How many records name the zone's servers.").bytes(8..10);
        ADDITIONAL = field("dns.count.add_rr", "Additional records", Dec, "How many other records follow.").bytes(10..12);
    }
    OTHER {
        DNS = field("dns", "DNS", Protocol, "Turns names into addresses and other records.");
        MDNS = field("mdns", "Multicast DNS", Protocol, "DNS with no server: hosts on a link answer for their own .local names.");
        LLMNR = field("llmnr", "LLMNR", Protocol, "Windows' way to ask the hosts on a link for a name.");
        LENGTH = field("dns.length", "Length", Dec, "Over TCP, where the message ends.");
        QUESTION = field("dns.qry", "Question", Presence, "A name, and the kind of record wanted for it.");
        QRY_NAME = field("dns.qry.name", "Name", Text, "The name asked about.");
        QRY_NAME_LEN = field("dns.qry.name.len", "Name length", Dec, "Characters in the name asked about.");
        QRY_TYPE = field("dns.qry.type", "Type", Dec, "The kind of record wanted.").with_names(TYPES);
        QRY_CLASS = field("dns.qry.class", "Class", Hex(4), "Almost always IN, the Internet.").with_names(CLASSES);
        RECORD = field("dns.resp", "Record", Presence, "One fact about a name.");
        NAME = field("dns.resp.name", "Name", Text, "The name that the record is about.");
        TYPE = field("dns.resp.type", "Type", Dec, "The kind of record.").with_names(TYPES);
        CLASS = field("dns.resp.class", "Class", Hex(4), "Almost always IN, the Internet.").with_names(CLASSES);
        CACHE_FLUSH = field("dns.resp.cache_flush", "Cache flush", Bool, "In mDNS, this record replaces older ones.");
        TTL = field("dns.resp.ttl", "Time to live", Dec, "Seconds for which the record may be cached.");
        LEN = field("dns.resp.len", "Data length", Dec, "Bytes in the record's data.");
        PAYLOAD_SIZE = field("dns.rr.udp_payload_size", "UDP payload size", Dec, "The largest answer that the sender takes over UDP.");
        EDNS_VERSION = field("dns.resp.edns0_version", "EDNS version", Dec, "The version of DNS's extension mechanism.");
        DNSSEC_OK = field("dns.resp.z.do", "DNSSEC OK", Bool, "The sender wants signatures with its answers.");
        RESPONSE_IN = field("dns.response_in", "Answer in frame", Dec, "The frame that answers this query.").set_by_later_frames();
        RESPONSE_TO = field("dns.response_to", "Query in frame", Dec, "The first try of the query that this answers.");
        TIME = field("dns.time", "Time since the query", Seconds, "From the first try to this answer: what the program waited.");
        RETRANSMISSION = field("dns.retransmission", "Repeat", Bool, "Another try of a query, or another answer to one.");
        REPEATS = field("dns.retransmit_request_in", "Repeats frame", Dec, "The earlier frame with the same query or answer.");
    }
}

/// A query or a response that a frame shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DnsMessage {
    /// DNS, mDNS or LLMNR.
    pub(super) protocol: AppProtocol,
    pub(super) pairing: Pairing,
    /// Its bytes start with the length that precedes a message over TCP.
    pub(super) has_length_prefix: bool,
}

impl DnsMessage {
    /// A message that an ICMP error quotes, and that is therefore part of no lookup.
    pub(crate) fn quoted(protocol: AppProtocol) -> DnsMessage {
        DnsMessage { protocol, pairing: Pairing::default(), has_length_prefix: false }
    }

    /// Where the header starts in the message's bytes.
    fn header_at(&self) -> usize {
        if self.has_length_prefix { LENGTH_PREFIX_LEN } else { 0 }
    }

    fn parse<'a>(&self, bytes: &'a [u8]) -> Option<Message<'a>> {
        Message::parse(bytes.get(self.header_at()..)?)
    }
}

impl Dissect for DnsMessage {
    fn protocol(&self) -> AppProtocol {
        self.protocol
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let protocol_field = match self.protocol {
            AppProtocol::Mdns => &MDNS,
            AppProtocol::Llmnr => &LLMNR,
            _ => &DNS,
        };
        let len = out.data.len();
        let message = self.parse(out.data);
        let role = match message {
            Some(message) if message.is_response() => " response",
            Some(_) => " query",
            None => "",
        };
        let mut out =
            out.read_subtree(protocol_field, 0..len, format_args!("{}{role}", protocol_field.label));
        if self.has_length_prefix {
            out.read(&LENGTH, 0..LENGTH_PREFIX_LEN);
        }
        let Some(message) = message else { return };

        let mut out = out.within(self.header_at()..len);
        out.read_fixed(QUERY_HEADER);
        if message.is_response() {
            out.read_fixed(RESPONSE_FLAGS);
        }
        out.read_fixed(COUNTS);
        for entry in message.entries() {
            walk_entry(&mut out, &entry, self.protocol == AppProtocol::Mdns);
        }

        let Pairing { reply, repeats } = self.pairing;
        if !message.is_response() {
            out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
        }
        if let Some(reply) = reply {
            out.add_derived(&RESPONSE_TO, reply.to);
            if repeats.is_none() {
                out.add_derived(&TIME, reply.after);
            }
        }
        if let Some(earlier) = repeats {
            out.add_derived(&RETRANSMISSION, true);
            out.add_derived(&REPEATS, earlier);
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let Some(message) = self.parse(bytes) else { return Ok(()) };
        if let Some(earlier) = self.pairing.repeats {
            write!(info, "[Repeats {earlier}] ")?;
        }
        let opcode = message.opcode();
        info.push_str(if message.is_response() {
            "Answer"
        } else {
            name_of(OPCODES, opcode).unwrap_or("Request")
        });
        if let Some(question) = message.question() {
            write!(info, " {} {}", type_name(question.kind), question.name)?;
        }
        if message.is_response() {
            summarize_answers(&message, info)?;
            if let Some(reply) = self.pairing.reply {
                write!(info, " ({})", duration(reply.after))?;
            }
        }
        Ok(())
    }
}

/// Adds a question or a record.
fn walk_entry(out: &mut FieldWriter, entry: &Entry, is_mdns: bool) {
    let name = shown_name(entry.name.text());
    let name_bytes = entry.range.start..entry.kind_at;
    let kind = type_name(entry.kind);
    let class = if is_mdns { entry.class & !MDNS_FLAG_BIT } else { entry.class };
    let after_name = |part: Range<usize>| entry.kind_at + part.start..entry.kind_at + part.end;
    if entry.section == Section::Question {
        let mut out =
            out.read_subtree(&QUESTION, entry.range.clone(), format_args!("Question: {name} {kind}"));
        out.add(&QRY_NAME, name_bytes, name.as_str());
        out.add_hidden(&QRY_NAME_LEN, name.len());
        out.read(&QRY_TYPE, after_name(TYPE_BYTES));
        out.add(&QRY_CLASS, after_name(CLASS_BYTES), class);
        return;
    }

    // The data is turned into text only if the tree is being built.
    let data = fmt::from_fn(|f| f.write_str(&rdata::text(entry)));
    let mut out = out.read_subtree(
        &RECORD,
        entry.range.clone(),
        format_args!("{}: {name} {kind} {data}", entry.section.name()),
    );
    out.add(&NAME, name_bytes, name.as_str());
    out.read(&TYPE, after_name(TYPE_BYTES));
    if entry.kind == names::OPT {
        out.read(&PAYLOAD_SIZE, after_name(CLASS_BYTES));
        out.read(&EDNS_VERSION, after_name(EDNS_VERSION_BYTES));
        out.add(&DNSSEC_OK, after_name(EDNS_FLAGS_BYTES), entry.ttl & DNSSEC_OK_BIT != 0);
    } else {
        out.add(&CLASS, after_name(CLASS_BYTES), class);
        if is_mdns {
            out.add(&CACHE_FLUSH, after_name(CLASS_BYTES), entry.class & MDNS_FLAG_BIT != 0);
        }
        out.read(&TTL, after_name(TTL_BYTES));
    }
    out.read(&LEN, after_name(DATA_LENGTH_BYTES));
    record_fields::walk_data(&mut out, entry);
}

/// A response's first few answers, or why it has none.
fn summarize_answers(response: &Message, info: &mut String) -> fmt::Result {
    info.push(':');
    let mut has_answers = false;
    for (index, answer) in response.answers().enumerate() {
        has_answers = true;
        if index == SUMMARY_ANSWERS {
            info.push_str(" …");
            break;
        }
        match answer.address() {
            Some(address) => write!(info, " {address}")?,
            None => write!(
                info,
                " {} {}",
                type_name(answer.kind),
                shorten(&rdata::text(&answer), SUMMARY_ANSWER_WIDTH)
            )?,
        }
    }
    match response.rcode() {
        names::NOERROR if response.header.truncated => info.push_str(" truncated"),
        names::NOERROR if !has_answers => info.push_str(" no records"),
        names::NOERROR => {}
        rcode => write!(info, " {}", names::rcode_name(rcode))?,
    }
    Ok(())
}
