//! A stub resolver: a query over UDP, tried again, and repeated over TCP if its answer is truncated.

use std::io;
use std::time::Instant;

use dns_parser::{RData, ResponseCode};

use super::dns::{PLAIN_UDP_LIMIT, PORT, query, read_framed, write_framed};
use super::session::Session;
use crate::lab::echo::is_timeout;
use crate::lab::outcome::{Answer, LookedUp};
use crate::lab::plan::{Lookup, RecordType};
use crate::lab::quantity::span;

fn describe(record: &dns_parser::ResourceRecord<'_>) -> Option<Answer> {
    let (record_type, data) = match &record.data {
        RData::A(address) => (RecordType::A, address.0.to_string()),
        RData::AAAA(address) => (RecordType::Aaaa, address.0.to_string()),
        RData::CNAME(target) => (RecordType::Cname, target.0.to_string()),
        RData::TXT(text) => (RecordType::Txt, text.iter().map(String::from_utf8_lossy).collect()),
        _ => return None,
    };
    Some(Answer { name: record.name.to_string(), record_type, data })
}

pub fn look_up(session: &Session, lookup: &Lookup) -> io::Result<LookedUp> {
    let (socket, query) = (session.connect_udp(PORT)?, query(lookup));
    let (mut reply, mut retries, start) = (vec![0; PLAIN_UDP_LIMIT], 0, Instant::now());
    let len = loop {
        socket.set_read_timeout(Some(lookup.retry_after.duration().min(session.time_left()?)))?;
        socket.send(&query)?;
        match socket.recv(&mut reply) {
            Err(error) if is_timeout(&error) => retries += 1,
            result => break result?,
        }
        if retries == lookup.tries.0 {
            return Err(io::Error::other(format!(
                "no answer for {}: lower the loss, or raise tries",
                lookup.name.as_str()
            )));
        }
    };
    reply.truncate(len);
    let over_tcp = dns_parser::Header::parse(&reply).is_ok_and(|header| header.truncated);
    if over_tcp {
        let connection = session.connect(PORT)?;
        write_framed(&connection.0, &query)?;
        reply = read_framed(&connection.0)?;
    }
    let latency = span(start.elapsed());
    let reply = dns_parser::Packet::parse(&reply).map_err(io::Error::other)?;
    let rcode = match reply.header.response_code {
        ResponseCode::NoError => "NOERROR".to_owned(),
        ResponseCode::NameError => "NXDOMAIN".to_owned(),
        other => format!("RCODE{}", Into::<u8>::into(other)),
    };
    let answers = reply.answers.iter().filter_map(describe).collect();
    Ok(LookedUp { client: socket.local_addr()?, rcode, answers, retries, over_tcp, latency })
}
