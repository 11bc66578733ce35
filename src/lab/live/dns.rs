//! The lab's DNS server, and the messages that it and the resolver write (RFC 1035, section 4).
//!
//! dns-parser cannot do this work: it writes no responses, and refuses queries for types that it does not know, such
//! as HTTPS.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::thread;

use super::testbed::Testbed;
use super::zone::{ZONE, ZoneEntry};
use crate::lab::plan::{Lookup, RecordType};
use crate::lab::topology::Interface;

pub(crate) const PORT: u16 = 53;
/// The largest message over UDP without EDNS (RFC 1035, section 4.2.1).
const PLAIN_UDP_LIMIT: usize = 512;
/// The largest message over UDP that this server offers with EDNS: what fits any IPv6 path without fragments.
pub(super) const EDNS_UDP_LIMIT: u16 = 1232;
const TTL_SECS: u32 = 300;

const HEADER_LEN: usize = 12;
// The header's flags (RFC 1035, section 4.1.1).
const RESPONSE: u16 = 0x8000;
const OPCODE_MASK: u16 = 0x7800;
const AUTHORITATIVE: u16 = 0x0400;
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;
const RCODE_NOERROR: u16 = 0;
const RCODE_NXDOMAIN: u16 = 3;

/// Marks a name as a pointer to an earlier one, whose offset is in the other bits (RFC 1035, section 4.1.4).
const NAME_POINTER: u16 = 0xc000;
const CLASS_IN: u16 = 1;
const TYPE_OPT: u16 = 41;

// Eight TXT records of about 200 bytes are too many for UDP, even with EDNS.
const LONG_TEXT_RECORDS: u32 = 8;
const LONG_TEXT_PADDING: usize = 180;

/// Encodes 16-bit fields in network byte order.
fn encode_u16s(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn read_u16(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Encodes a label, or a string of a TXT record: a length byte and then the text.
fn encode_string(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// Encodes a name as its labels, ending with the root's empty one.
fn encode_name(name: &str) -> Vec<u8> {
    name.split('.').flat_map(encode_string).chain([0]).collect()
}

/// Encodes the header of a message with one question and no authority records.
fn encode_header(id: u16, flags: u16, answer_count: u16, additional_count: u16) -> Vec<u8> {
    encode_u16s(&[id, flags, 1, answer_count, 0, additional_count])
}

/// Encodes an OPT record without options. Its class says how large a UDP message may be (RFC 6891, section 6.1.2).
fn encode_opt_record() -> Vec<u8> {
    let root_name = vec![0];
    // The zeros are a 32-bit TTL, which holds EDNS's flags, and the length of the data.
    [root_name, encode_u16s(&[TYPE_OPT, EDNS_UDP_LIMIT, 0, 0, 0])].concat()
}

/// Encodes a query with a random id.
pub(crate) fn encode_query(lookup: &Lookup) -> Vec<u8> {
    let id = RandomState::new().hash_one(()) as u16;
    let answer_count = 0;
    let mut query = encode_header(id, RECURSION_DESIRED, answer_count, lookup.edns.into());
    query.extend(encode_name(lookup.name.as_str()));
    query.extend(encode_u16s(&[lookup.record_type as u16, CLASS_IN]));
    if lookup.edns {
        query.extend(encode_opt_record());
    }
    query
}

/// What the server needs from a query.
struct ParsedQuery<'a> {
    id: u16,
    flags: u16,
    /// The header and the question, with which the response begins too.
    header_and_question: &'a [u8],
    /// The name asked about, still encoded.
    name: &'a [u8],
    record_type: u16,
    /// The largest UDP message that the client takes, if it uses EDNS.
    edns_udp_limit: Option<u16>,
}

impl ParsedQuery<'_> {
    /// Returns `None` for anything but a complete standard query with one question.
    fn parse(message: &[u8]) -> Option<ParsedQuery<'_>> {
        let id = read_u16(message, 0)?;
        let flags = read_u16(message, 2)?;
        let question_count = read_u16(message, 4)?;
        if flags & (RESPONSE | OPCODE_MASK) != 0 || question_count != 1 {
            return None;
        }
        let mut label_start = HEADER_LEN;
        while let label_len @ 1.. = *message.get(label_start)? {
            label_start += 1 + usize::from(label_len);
        }
        let name_end = label_start + 1;
        // The type and class follow the name, with two bytes each.
        let (header_and_question, additional) = message.split_at_checked(name_end + 4)?;
        // An OPT record is the one byte of the root name, its type, and then the limit in place of a class.
        let has_opt = read_u16(additional, 1) == Some(TYPE_OPT);
        Some(ParsedQuery {
            id,
            flags,
            header_and_question,
            name: &message[HEADER_LEN..name_end],
            record_type: read_u16(message, name_end)?,
            edns_udp_limit: if has_opt { read_u16(additional, 3) } else { None },
        })
    }

    /// The largest response that may be sent over UDP.
    fn udp_limit(&self) -> usize {
        match self.edns_udp_limit {
            Some(offered) => usize::from(offered).clamp(PLAIN_UDP_LIMIT, EDNS_UDP_LIMIT.into()),
            None => PLAIN_UDP_LIMIT,
        }
    }
}

/// The type and encoded data of each record that a name has.
fn records_of(entry: ZoneEntry, server: &Interface) -> Vec<(RecordType, Vec<u8>)> {
    match entry {
        ZoneEntry::ServerAddresses => vec![
            (RecordType::A, server.ipv4.addr().octets().to_vec()),
            (RecordType::Aaaa, server.ipv6.addr().octets().to_vec()),
        ],
        ZoneEntry::Alias(target) => vec![(RecordType::Cname, encode_name(target))],
        ZoneEntry::LongText => {
            let padding = ".".repeat(LONG_TEXT_PADDING);
            let record =
                |part| (RecordType::Txt, encode_string(&format!("part {part} of a long answer {padding}")));
            (1..=LONG_TEXT_RECORDS).map(record).collect()
        }
    }
}

/// What the header must say about an answer section.
struct AnswerSection {
    count: u16,
    rcode: u16,
}

/// Appends the records that answer `query` to `response`, following aliases to their end.
fn append_answers(response: &mut Vec<u8>, query: &ParsedQuery, server: &Interface) -> AnswerSection {
    let mut name = query.name.to_vec();
    // Each record's name is written as a pointer: first to the question, and then to the last alias's target.
    let mut name_offset = HEADER_LEN;
    let mut count = 0;
    loop {
        let found = ZONE.iter().find(|(known, _)| encode_name(known).eq_ignore_ascii_case(&name));
        let Some(&(_, entry)) = found else { return AnswerSection { count, rcode: RCODE_NXDOMAIN } };
        for (record_type, data) in records_of(entry, server) {
            if record_type as u16 == query.record_type || record_type == RecordType::Cname {
                response.extend(encode_u16s(&[
                    NAME_POINTER | name_offset as u16,
                    record_type as u16,
                    CLASS_IN,
                ]));
                response.extend(TTL_SECS.to_be_bytes());
                response.extend((data.len() as u16).to_be_bytes());
                response.extend(data);
                count += 1;
            }
        }
        match entry {
            ZoneEntry::Alias(target) if query.record_type != RecordType::Cname as u16 => {
                name = encode_name(target);
                // The target is the data of the CNAME record just written, so the response ends with it.
                name_offset = response.len() - name.len();
            }
            _ => return AnswerSection { count, rcode: RCODE_NOERROR },
        }
    }
}

/// The response to `message`, or `None` if it is not a query that this server answers.
fn respond(message: &[u8], over_udp: bool, server: &Interface) -> Option<Vec<u8>> {
    let query = ParsedQuery::parse(message)?;
    let mut response = query.header_and_question.to_vec();
    let mut answers = append_answers(&mut response, &query, server);
    let mut flags = RESPONSE | AUTHORITATIVE | RECURSION_AVAILABLE | answers.rcode;
    flags |= query.flags & RECURSION_DESIRED;

    let uses_edns = query.edns_udp_limit.is_some();
    let additional = if uses_edns { encode_opt_record() } else { Vec::new() };
    if over_udp && response.len() + additional.len() > query.udp_limit() {
        response.truncate(query.header_and_question.len());
        answers.count = 0;
        flags |= TRUNCATED;
    }
    response.extend(additional);
    response[..HEADER_LEN].copy_from_slice(&encode_header(query.id, flags, answers.count, uses_edns.into()));
    Some(response)
}

/// Writes a message with its length in front (RFC 1035, section 4.2.2). One write keeps the two in one segment.
pub(crate) fn write_tcp_message(mut stream: &TcpStream, message: &[u8]) -> io::Result<()> {
    let len = (message.len() as u16).to_be_bytes();
    stream.write_all(&[&len, message].concat())
}

/// Reads a message that has its length in front.
pub(crate) fn read_tcp_message(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 2];
    stream.read_exact(&mut len)?;
    let mut message = vec![0; u16::from_be_bytes(len).into()];
    stream.read_exact(&mut message)?;
    Ok(message)
}

/// Starts answering over UDP and TCP, on threads of their own. Call this on the server.
pub(crate) fn start_server(testbed: &'static Testbed) -> io::Result<()> {
    let socket = UdpSocket::bind(testbed.wildcard_address(PORT))?;
    testbed.serve_tcp(PORT, |testbed, stream| {
        let over_udp = false;
        while let Some(response) =
            respond(&read_tcp_message(stream)?, over_udp, testbed.network.topology.server())
        {
            write_tcp_message(stream, &response)?;
        }
        Ok(())
    })?;
    thread::spawn(move || {
        let over_udp = true;
        let mut query = [0; EDNS_UDP_LIMIT as usize];
        while let Ok((len, client)) = socket.recv_from(&mut query) {
            if let Some(response) = respond(&query[..len], over_udp, testbed.network.topology.server()) {
                // The client sees a failure to send as a loss.
                let _ = socket.send_to(&response, client);
            }
        }
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::Plan;

    fn respond(message: &[u8], over_udp: bool) -> Option<Vec<u8>> {
        let (network, _) = Plan::default().resolve().unwrap();
        super::respond(message, over_udp, network.server())
    }

    #[test]
    fn a_query_cut_short_and_a_response_get_no_answer() {
        let query = encode_query(&Lookup::default());
        let over_udp = true;
        assert!((0..query.len()).all(|len| respond(&query[..len], over_udp).is_none()));
        let response = respond(&query, over_udp).unwrap();
        assert_eq!(respond(&response, over_udp), None);
    }

    #[test]
    fn a_long_answer_is_truncated_over_udp_and_keeps_its_opt_record() {
        let name = "big.lab.test".to_owned().try_into().unwrap();
        let query =
            encode_query(&Lookup { name, record_type: RecordType::Txt, edns: true, ..Lookup::default() });
        for (over_udp, answer_count) in [(true, 0), (false, 8)] {
            let response = respond(&query, over_udp).unwrap();
            let response = dns_parser::Packet::parse(&response).unwrap();
            assert_eq!(response.header.truncated, over_udp);
            assert_eq!(response.answers.len(), answer_count);
            assert_eq!(response.opt.unwrap().udp, EDNS_UDP_LIMIT);
        }
    }
}
