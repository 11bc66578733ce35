//! The lab's DNS messages, and its server (RFC 1035).

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::thread;

use super::session::Session;
use super::zone::{Node, ZONE};
use crate::lab::Host;
use crate::lab::plan::{Lookup, RecordType};

pub const PORT: u16 = 53;
const HEADER_LEN: usize = 12;
const TTL_SECS: u32 = 300;
pub const PLAIN_UDP_LIMIT: usize = 512;
/// What fits any IPv6 path without fragments.
const EDNS_UDP_LIMIT: u16 = 1232;

const RESPONSE: u16 = 0x8000;
const OPCODE: u16 = 0x7800;
const AUTHORITATIVE: u16 = 0x0400;
const TRUNCATED: u16 = 0x0200;
const RECURSION_DESIRED: u16 = 0x0100;
const RECURSION_AVAILABLE: u16 = 0x0080;
const NXDOMAIN: u16 = 3;
const CLASS_IN: u16 = 1;
const TYPE_OPT: u16 = 41;

fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn counted_text(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

fn wire_name(name: &str) -> Vec<u8> {
    name.split('.').flat_map(counted_text).chain([0]).collect()
}

/// An OPT record without options, which says how large a UDP message may be (RFC 6891).
fn opt_record() -> Vec<u8> {
    [vec![0], words(&[TYPE_OPT, EDNS_UDP_LIMIT, 0, 0, 0])].concat()
}

/// Appends the records that answer the question in `message`, and gives their count and the response code.
fn add_answers(message: &mut Vec<u8>, name: &[u8], asked: u16) -> (u16, u16) {
    // Each owner is written as a pointer: to the question, and then to the last alias's target.
    let (mut name, mut name_at, mut count) = (name.to_vec(), HEADER_LEN, 0);
    loop {
        let Some((_, node)) = ZONE.iter().find(|(known, _)| wire_name(known).eq_ignore_ascii_case(&name))
        else {
            return (count, NXDOMAIN);
        };
        let text =
            |part| (RecordType::Txt, counted_text(&format!("part {part} of a long answer {:.<180}", "")));
        let records = match node {
            Node::Web => vec![
                (RecordType::A, Host::Server.ipv4().octets().to_vec()),
                (RecordType::Aaaa, Host::Server.ipv6().octets().to_vec()),
            ],
            Node::Alias(target) => vec![(RecordType::Cname, wire_name(target))],
            Node::LongText => (1..=8).map(text).collect(),
        };
        for (kind, data) in
            records.into_iter().filter(|(kind, _)| *kind as u16 == asked || *kind == RecordType::Cname)
        {
            message.extend(words(&[0xc000 | name_at as u16, kind as u16, CLASS_IN]));
            message.extend([&TTL_SECS.to_be_bytes()[..], &words(&[data.len() as u16]), &data].concat());
            count += 1;
        }
        match node {
            Node::Alias(target) if asked != RecordType::Cname as u16 => name = wire_name(target),
            _ => return (count, 0),
        }
        name_at = message.len() - name.len();
    }
}

/// The question is read here because dns-parser refuses types that it does not know, such as HTTPS.
fn answer(query: &[u8], over_udp: bool) -> Option<Vec<u8>> {
    let word = |at: usize| Some(u16::from_be_bytes(*query.get(at..)?.first_chunk()?));
    let (id, flags) = (word(0)?, word(2)?);
    if flags & (RESPONSE | OPCODE) != 0 || word(4)? != 1 {
        return None;
    }
    let mut root_at = HEADER_LEN;
    while let len @ 1.. = *query.get(root_at)? {
        root_at += 1 + usize::from(len);
    }
    let question_end = root_at + 5;
    let mut message = query.get(..question_end)?.to_vec();
    let (mut count, rcode) = add_answers(&mut message, &query[HEADER_LEN..=root_at], word(root_at + 1)?);
    let mut flags = RESPONSE | AUTHORITATIVE | flags & RECURSION_DESIRED | RECURSION_AVAILABLE | rcode;

    let edns_limit = word(question_end + 3).filter(|_| word(question_end + 1) == Some(TYPE_OPT));
    let opt = edns_limit.map(|_| opt_record()).unwrap_or_default();
    let limit = PLAIN_UDP_LIMIT.max(edns_limit.unwrap_or(0).min(EDNS_UDP_LIMIT).into());
    if over_udp && message.len() + opt.len() > limit {
        message.truncate(question_end);
        (count, flags) = (0, flags | TRUNCATED);
    }
    message.extend(opt);
    message[..HEADER_LEN].copy_from_slice(&words(&[id, flags, 1, count, 0, edns_limit.is_some().into()]));
    Some(message)
}

pub fn write_framed(mut stream: &TcpStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&words(&[message.len() as u16]), message].concat())
}

pub fn read_framed(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 2];
    stream.read_exact(&mut len)?;
    let mut message = vec![0; u16::from_be_bytes(len).into()];
    stream.read_exact(&mut message).map(|()| message)
}

/// Call this on the server.
pub fn serve(session: &'static Session) -> io::Result<()> {
    let socket = UdpSocket::bind(session.any(PORT))?;
    session.serve_tcp(PORT, |_, stream| {
        while let Some(reply) = answer(&read_framed(stream)?, false) {
            write_framed(stream, &reply)?;
        }
        Ok(())
    })?;
    thread::spawn(move || {
        let mut query = [0; EDNS_UDP_LIMIT as usize];
        while let Ok((len, from)) = socket.recv_from(&mut query) {
            // The client sees a failure to send as a loss.
            let _ = answer(&query[..len], true).map(|reply| socket.send_to(&reply, from));
        }
    });
    Ok(())
}

pub fn query(lookup: &Lookup) -> Vec<u8> {
    let header = words(&[RandomState::new().hash_one(()) as u16, RECURSION_DESIRED, 1, 0, 0, 0]);
    [header, wire_name(lookup.name.as_str()), words(&[lookup.record_type as u16, CLASS_IN])].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_cut_short_and_a_response_get_no_answer() {
        let query = query(&Lookup::default());
        assert!((0..query.len()).all(|len| answer(&query[..len], true).is_none()));
        assert_eq!(answer(&answer(&query, true).unwrap(), true), None);
    }
}
