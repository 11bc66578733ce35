//! A stub resolver. It asks over UDP, retries after a timeout, and asks again over TCP if the answer is truncated.

use std::io;
use std::time::Instant;

use dns_parser::{RData, ResponseCode};

use super::client::Client;
use super::dns::{EDNS_UDP_LIMIT, PORT, encode_query, read_tcp_message, write_tcp_message};
use crate::base::units::TimeDelta;
use crate::lab::echo::is_timeout;
use crate::lab::outcome::{LookupAnswer, LookupResult};
use crate::lab::plan::{Lookup, RecordType};

/// Converts a record to text. Returns `None` for a type that the lab's server never sends.
fn to_answer(record: &dns_parser::ResourceRecord<'_>) -> Option<LookupAnswer> {
    let (record_type, data) = match &record.data {
        RData::A(address) => (RecordType::A, address.0.to_string()),
        RData::AAAA(address) => (RecordType::Aaaa, address.0.to_string()),
        RData::CNAME(target) => (RecordType::Cname, target.0.to_string()),
        RData::TXT(text) => (RecordType::Txt, text.iter().map(String::from_utf8_lossy).collect()),
        _ => return None,
    };
    Some(LookupAnswer { name: record.name.to_string(), record_type, data })
}

fn rcode_name(rcode: ResponseCode) -> String {
    match rcode {
        ResponseCode::NoError => "NOERROR".to_owned(),
        ResponseCode::NameError => "NXDOMAIN".to_owned(),
        other => format!("RCODE{}", Into::<u8>::into(other)),
    }
}

/// Asks the lab's server. NXDOMAIN is a result; only getting no response is an error.
pub(super) fn look_up(client: &Client, lookup: &Lookup) -> io::Result<LookupResult> {
    let socket = client.connect_udp(PORT)?;
    let query = encode_query(lookup);
    let mut response = vec![0; EDNS_UDP_LIMIT.into()];
    let mut retries = 0;
    let start = Instant::now();
    let response_len = loop {
        socket.set_read_timeout(Some(lookup.retry_after.duration().min(client.testbed.time_left()?)))?;
        socket.send(&query)?;
        match socket.recv(&mut response) {
            Ok(len) => break len,
            Err(error) if is_timeout(&error) => retries += 1,
            Err(error) => return Err(error),
        }
        if retries == lookup.tries.0 {
            let name = lookup.name.as_str();
            return Err(io::Error::other(format!("no answer for {name}: lower the loss, or raise tries")));
        }
    };
    response.truncate(response_len);

    let is_truncated = dns_parser::Header::parse(&response).is_ok_and(|header| header.truncated);
    if is_truncated {
        let connection = client.connect_tcp(PORT)?;
        write_tcp_message(&connection.stream, &query)?;
        response = read_tcp_message(&connection.stream)?;
    }
    let latency = TimeDelta::from_duration(start.elapsed());

    let response = dns_parser::Packet::parse(&response).map_err(io::Error::other)?;
    Ok(LookupResult {
        client: socket.local_addr()?,
        rcode: rcode_name(response.header.response_code),
        answers: response.answers.iter().filter_map(to_answer).collect(),
        retries,
        over_tcp: is_truncated,
        latency,
    })
}
