//! The built-in HTTP/1.1 server and client, over any stream.
//!
//! `/` is a short page, and `/bytes/SIZE` one of that size. `?think=TIME` delays either.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::thread;
use std::time::Instant;

use super::session::Session;
use super::{dns, tls};
use crate::lab::outcome::{Fetched, Response};
use crate::lab::plan::{Fetch, Lookup, RecordType, TransferSize, Wait};
use crate::lab::quantity::span;

pub const PORT: u16 = 80;
const MAX_HEAD_LEN: u64 = 64 * 1024;
const MAX_HEADERS: usize = 100;
const LINE_LEN: u64 = 64;
const WRITE_LEN: usize = 1 << 16;
const FRONT_PAGE: &str =
    "This is wirelab's server. Try /bytes/100kB, or /bytes/1kB?think=200ms for a slow answer.\n";

/// A message's start line and headers, or nothing at the end of the stream.
fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut stream) = (Vec::new(), stream.take(MAX_HEAD_LEN));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && stream.read_until(b'\n', &mut head)? > 0 {
    }
    Ok(head)
}

fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
}

/// Reads past a body, and gives its length.
fn skip_body(stream: &mut impl BufRead, headers: &[httparse::Header<'_>]) -> io::Result<u64> {
    let len = header(headers, "content-length").map_or(Ok(0), str::parse).map_err(io::Error::other)?;
    if io::copy(&mut stream.take(len), &mut io::sink())? < len {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(len)
}

enum Page {
    Text(&'static str, String),
    /// Lines that each begin with their own offset, so that a segment shows where in the body it belongs.
    Numbered(u64),
}

/// Finds the page at `target`, after the time to think that it asks for.
fn find_page(target: &str) -> Page {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mistake = |why| Page::Text("400 Bad Request", format!("{why}\n"));
    match query.split('&').find_map(|pair| pair.strip_prefix("think=")).map(str::parse::<Wait>) {
        Some(Ok(think)) => thread::sleep(think.duration()),
        Some(Err(why)) => return mistake(why),
        None => {}
    }
    match path.strip_prefix("/bytes/") {
        Some(size) => size.parse::<TransferSize>().map_or_else(mistake, |size| Page::Numbered(size.0)),
        None => Page::Text(if path == "/" { "200 OK" } else { "404 Not Found" }, FRONT_PAGE.to_owned()),
    }
}

/// The head goes in one write with the start of the body, as a good server's does.
fn respond(stream: &mut impl Write, page: &Page, has_body: bool, is_last: bool) -> io::Result<()> {
    let (status, len) = match page {
        Page::Text(status, text) => (*status, text.len() as u64),
        Page::Numbered(len) => ("200 OK", *len),
    };
    let close = if is_last { "Connection: close\r\n" } else { "" };
    let mut out = Vec::with_capacity(WRITE_LEN * 2);
    write!(out, "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len}\r\n{close}\r\n")?;
    match page {
        _ if !has_body => {}
        Page::Text(_, text) => out.extend(text.as_bytes()),
        Page::Numbered(_) => {
            for offset in (0..len).step_by(LINE_LEN as usize) {
                if out.len() >= WRITE_LEN {
                    stream.write_all(&out)?;
                    out.clear();
                }
                writeln!(out, "{offset:010} is where this line starts in the body of the page...")?;
                out.truncate(out.len() - (offset + LINE_LEN).saturating_sub(len) as usize);
            }
        }
    }
    stream.write_all(&out)?;
    stream.flush()
}

/// Answers requests until the client is done.
pub fn converse(stream: impl Read + Write) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let head = read_head(&mut stream)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let refusal = match request.parse(&head) {
            _ if head.is_empty() => return Ok(()),
            Ok(httparse::Status::Complete(_)) => {
                header(request.headers, "transfer-encoding").map(|_| "411 Length Required")
            }
            _ => Some("400 Bad Request"),
        };
        if let Some(status) = refusal {
            return respond(stream.get_mut(), &Page::Text(status, String::new()), false, true);
        }
        let says = |name, value: &str| {
            header(request.headers, name).is_some_and(|found| found.eq_ignore_ascii_case(value))
        };
        if says("expect", "100-continue") {
            stream.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        skip_body(&mut stream, request.headers)?;
        let is_last = request.version == Some(0) || says("connection", "close");
        respond(
            stream.get_mut(),
            &find_page(request.path.unwrap_or("/")),
            request.method != Some("HEAD"),
            is_last,
        )?;
        if is_last {
            return Ok(());
        }
    }
}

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
    let lookup = fetch.lookup.then(|| dns::look_up(session, &question)).transpose()?;
    if lookup.as_ref().is_some_and(|found| found.answers.is_empty()) {
        let names = dns::web_names().join(", ");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_has_the_size_asked_for_and_lines_that_give_their_offset() {
        for size in [0, 1, 64, 65, 200_001] {
            let mut out = Vec::new();
            respond(&mut out, &find_page(&format!("/bytes/{size}")), true, false).unwrap();
            let body = str::from_utf8(&out).unwrap().split_once("\r\n\r\n").unwrap().1;
            assert_eq!(body.len(), size);
            assert!(size < 200_000 || body[128_000..].starts_with("0000128000 "));
        }
    }
}
