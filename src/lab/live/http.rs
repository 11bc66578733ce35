//! The built-in HTTP/1.1 server, over any stream.
//!
//! `/` is a short page, and `/bytes/SIZE` one of that size. `?think=TIME` delays either.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::thread;

use crate::lab::plan::{TransferSize, Wait};

pub const PORT: u16 = 80;
const MAX_HEAD_LEN: u64 = 64 * 1024;
pub const MAX_HEADERS: usize = 100;
const LINE_LEN: u64 = 64;
pub const WRITE_LEN: usize = 1 << 16;
const FRONT_PAGE: &str =
    "This is wirelab's server. Try /bytes/100kB, or /bytes/1kB?think=200ms for a slow answer.\n";

/// A message's start line and headers, or nothing at the end of the stream.
pub fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut stream) = (Vec::new(), stream.take(MAX_HEAD_LEN));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && stream.read_until(b'\n', &mut head)? > 0 {
    }
    Ok(head)
}

fn header<'a>(headers: &[httparse::Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?.value).ok()
}

/// Reads past a body, and gives its length.
pub fn skip_body(stream: &mut impl BufRead, headers: &[httparse::Header<'_>]) -> io::Result<u64> {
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
