//! The built-in HTTP/1.1 client, plain or over TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Instant;

use super::http::{MAX_HEADERS, PORT, WRITE_LEN, read_head, skip_body};
use super::session::Session;
use super::{resolver, tls, zone};
use crate::lab::outcome::{Fetched, Response};
use crate::lab::plan::{Fetch, Lookup, RecordType};
use crate::lab::quantity::span;

fn get_all(session: &Session, fetch: &Fetch, stream: impl Read + Write) -> io::Result<Vec<Response>> {
    let think =
        if fetch.think.duration().is_zero() { String::new() } else { format!("?think={}", fetch.think) };
    let (size, name) = (fetch.size.0, fetch.name.as_str());
    let request = format!("GET /bytes/{size}{think} HTTP/1.1\r\nHost: {name}\r\nUser-Agent: wirelab\r\n\r\n");
    let mut stream = BufReader::with_capacity(WRITE_LEN, stream);
    let get = |index| {
        if index > 0 {
            session.pause(fetch.pause.duration())?;
        }
        let start = Instant::now();
        stream.get_mut().write_all(request.as_bytes())?;
        stream.get_mut().flush()?;
        stream.fill_buf()?;
        let first_byte = span(start.elapsed());
        let head = read_head(&mut stream)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        let is_whole = response.parse(&head).map_err(io::Error::other)?.is_complete();
        Ok(Response {
            status: response.code.filter(|_| is_whole).ok_or(io::ErrorKind::UnexpectedEof)?,
            request_bytes: request.len() as u64,
            header_bytes: head.len() as u64,
            body_bytes: skip_body(&mut stream, response.headers)?,
            first_byte,
            last_byte: span(start.elapsed()),
        })
    };
    (0..fetch.requests.0).map(get).collect()
}

pub fn fetch(session: &Session, fetch: &Fetch) -> io::Result<Fetched> {
    // Made first, so that its cost does not fall between two timed steps.
    let tls_client = fetch.tls.map(|version| session.identity.client(version, &fetch.name)).transpose()?;
    let record_type = if session.hosts.ipv6 { RecordType::Aaaa } else { RecordType::A };
    let question = Lookup { name: fetch.name.clone(), record_type, ..Lookup::default() };
    let lookup = fetch.lookup.then(|| resolver::look_up(session, &question)).transpose()?;
    if lookup.as_ref().is_some_and(|found| found.answers.is_empty()) {
        let names = zone::web_names().join(", ");
        return Err(io::Error::other(format!("{} has no address: use one of {names}", fetch.name.as_str())));
    }
    let start = Instant::now();
    let connection = session.connect(if fetch.tls.is_some() { tls::PORT } else { PORT })?;
    let (connect, mut stream) = (span(start.elapsed()), &connection.0);
    let (tls, responses) = match tls_client {
        None => (None, get_all(session, fetch, stream)?),
        Some(mut client) => {
            let version = tls::shake_hands(&mut client, stream)?;
            let handshake = span(start.elapsed()) - connect;
            let responses = get_all(session, fetch, rustls::Stream::new(&mut client, &mut stream))?;
            client.send_close_notify();
            client.write_tls(&mut stream)?;
            (Some((version, handshake)), responses)
        }
    };
    Ok(Fetched { client: stream.local_addr()?, lookup, connect, tls, responses })
}
