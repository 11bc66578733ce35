//! The built-in HTTP/1.1 client, plain or over TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Instant;

use super::client::Client;
use super::http::{self, CHUNK_BYTES, MAX_HEADERS};
use super::testbed::Testbed;
use super::{resolver, tls, zone};
use crate::base::units::TimeDelta;
use crate::lab::outcome::{FetchResult, FetchedResponse, LookupResult};
use crate::lab::plan::{Fetch, Lookup, RecordType};

/// The GET request that asks the built-in server for the size and think time of `fetch`.
fn request_for(fetch: &Fetch) -> String {
    let size = fetch.size.0;
    let query =
        if fetch.think.duration().is_zero() { String::new() } else { format!("?think={}", fetch.think) };
    let name = fetch.name.as_str();
    format!("GET /bytes/{size}{query} HTTP/1.1\r\nHost: {name}\r\nUser-Agent: wirelab\r\n\r\n")
}

/// Sends one request, and reads and times its response.
fn get(stream: &mut BufReader<impl Read + Write>, request: &str) -> io::Result<FetchedResponse> {
    let start = Instant::now();
    stream.get_mut().write_all(request.as_bytes())?;
    stream.get_mut().flush()?;
    // This waits for the response's first byte, and consumes nothing.
    stream.fill_buf()?;
    let first_byte = TimeDelta::from_duration(start.elapsed());

    let head = http::read_head(stream)?;
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let is_complete = response.parse(&head).map_err(io::Error::other)?.is_complete();
    let status = match response.code {
        Some(code) if is_complete => code,
        _ => return Err(io::ErrorKind::UnexpectedEof.into()),
    };
    let body_bytes = http::skip_body(stream, response.headers)?;
    Ok(FetchedResponse {
        status,
        request_bytes: request.len() as u64,
        header_bytes: head.len() as u64,
        body_bytes,
        first_byte,
        last_byte: TimeDelta::from_duration(start.elapsed()),
    })
}

/// Makes each request of `fetch` in turn on `stream`.
fn get_all(testbed: &Testbed, fetch: &Fetch, stream: impl Read + Write) -> io::Result<Vec<FetchedResponse>> {
    let request = request_for(fetch);
    let mut stream = BufReader::with_capacity(CHUNK_BYTES, stream);
    let mut responses = Vec::new();
    for index in 0..fetch.requests.0 {
        if index > 0 {
            testbed.sleep(fetch.pause.duration())?;
        }
        responses.push(get(&mut stream, &request)?);
    }
    Ok(responses)
}

/// Asks DNS for the address of the name to fetch from, and fails if it has none.
fn look_up_server(client: &Client, fetch: &Fetch) -> io::Result<LookupResult> {
    let record_type = if client.testbed.hosts.ipv6 { RecordType::Aaaa } else { RecordType::A };
    let lookup = Lookup { name: fetch.name.clone(), record_type, ..Lookup::default() };
    let result = resolver::look_up(client, &lookup)?;
    if result.answers.is_empty() {
        let names = zone::server_names().join(", ");
        return Err(io::Error::other(format!("{} has no address: use one of {names}", fetch.name.as_str())));
    }
    Ok(result)
}

/// Runs a fetch step: the lookup if it has one, the handshakes, and the requests.
pub(super) fn fetch(client: &Client, fetch: &Fetch) -> io::Result<FetchResult> {
    let testbed = client.testbed;
    // The TLS client is made first, so that its cost does not fall between two timed phases.
    let tls_client = match fetch.tls {
        Some(version) => Some(testbed.tls.new_client(version, &fetch.name)?),
        None => None,
    };
    let lookup = if fetch.lookup { Some(look_up_server(client, fetch)?) } else { None };

    let start = Instant::now();
    let port = if fetch.tls.is_some() { tls::PORT } else { http::PORT };
    let connection = client.connect_tcp(port)?;
    let connect = TimeDelta::from_duration(start.elapsed());

    let mut stream = &connection.stream;
    let mut tls = None;
    let responses = match tls_client {
        None => get_all(testbed, fetch, stream)?,
        Some(mut client) => {
            let version = tls::complete_handshake(&mut client, stream)?;
            let handshake_time = TimeDelta::from_duration(start.elapsed()) - connect;
            tls = Some((version, handshake_time));
            let responses = get_all(testbed, fetch, rustls::Stream::new(&mut client, &mut stream))?;
            client.send_close_notify();
            client.write_tls(&mut stream)?;
            responses
        }
    };
    Ok(FetchResult { client: stream.local_addr()?, lookup, connect, tls, responses })
}
