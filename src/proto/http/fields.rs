//! The fields of HTTP/1 messages. A message is shown on the frame that ends its head, whereas Wireshark waits for
//! its body.

use serde::{Deserialize, Serialize};

use super::Privacy;
use super::head::{Head, StartLine, could_start};
use crate::base::text::{bytes, counted};
use crate::base::units::FrameNo;
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, Message, MessageContext, Plaintext, Reply};
use crate::walker::prelude::*;

fields! {
    HEADERS {
        HOST = field("http.host", "Host", Text, "Which of the server's sites is wanted.");
        USER_AGENT = field("http.user_agent", "User-Agent", Text, "The client program.");
        ACCEPT = field("http.accept", "Accept", Text, "The kinds of content that the client takes.");
        ACCEPT_ENCODING = field("http.accept_encoding", "Accept-Encoding", Text, "The compressions that the client can undo.");
        ACCEPT_LANGUAGE = field("http.accept_language", "Accept-Language", Text, "The languages that the user prefers.");
        AUTHORIZATION = field("http.authorization", "Authorization", Text, "The user's credentials. Without TLS, anyone on the path can read them.");
        CACHE_CONTROL = field("http.cache_control", "Cache-Control", Text, "Whether and for how long caches may keep the response.");
        CONNECTION = field("http.connection", "Connection", Text, "Whether the connection stays open for another request.");
        CONTENT_ENCODING = field("http.content_encoding", "Content-Encoding", Text, "How the body is compressed.");
        CONTENT_LENGTH_HEADER = field("http.content_length_header", "Content-Length", Text, "Bytes in the body, which is how the receiver finds its end.");
        CONTENT_TYPE = field("http.content_type", "Content-Type", Text, "What the body is.");
        COOKIE = field("http.cookie", "Cookie", Text, "What the server asked the client to remember.");
        DATE = field("http.date", "Date", Text, "The server's clock when it answered.");
        LAST_MODIFIED = field("http.last_modified", "Last-Modified", Text, "When the content last changed.");
        LOCATION = field("http.location", "Location", Text, "Where the client should ask instead.");
        REFERER = field("http.referer", "Referer", Text, "The page that led to this request.");
        WEBSOCKET_ACCEPT = field("http.sec_websocket_accept", "Sec-WebSocket-Accept", Text, "A hash of the client's key, which shows that the server understood the upgrade.");
        WEBSOCKET_EXTENSIONS = field("http.sec_websocket_extensions", "Sec-WebSocket-Extensions", Text, "Extensions offered or agreed, such as compression.");
        WEBSOCKET_KEY = field("http.sec_websocket_key", "Sec-WebSocket-Key", Text, "Random bytes for the server to hash. They are no secret.");
        WEBSOCKET_PROTOCOL = field("http.sec_websocket_protocol", "Sec-WebSocket-Protocol", Text, "The protocol of the messages, offered or agreed.");
        WEBSOCKET_VERSION = field("http.sec_websocket_version", "Sec-WebSocket-Version", Text, "The version of WebSocket, which is 13.");
        SERVER = field("http.server", "Server", Text, "The server program.");
        SET_COOKIE = field("http.set_cookie", "Set-Cookie", Text, "Something for the client to send back with later requests.");
        TRANSFER_ENCODING = field("http.transfer_encoding", "Transfer-Encoding", Text, "If chunked, the body comes in pieces that each give their size.");
        UPGRADE = field("http.upgrade", "Upgrade", Text, "Another protocol to switch this connection to.");
        FORWARDED_FOR = field("http.x_forwarded_for", "X-Forwarded-For", Text, "The client's address, as a proxy saw it.");
    }
    OTHER {
        HTTP = field("http", "HTTP", Protocol, "Asks a server for something by its path, in lines of text, and gets it back.");
        REQUEST = field("http.request", "Request", Bool, "The request line: what to do, to what, in which version.");
        METHOD = field("http.request.method", "Method", Text, "What the client wants done.");
        URI = field("http.request.uri", "URI", Text, "What it wants it done to.");
        FULL_URI = field("http.request.full_uri", "Full URI", Text, "The host and path together.");
        REQUEST_VERSION = field("http.request.version", "Version", Text, "The version that the client speaks.");
        REQUEST_LINE = field("http.request.line", "Header", Text, "One header of a request.");
        RESPONSE = field("http.response", "Response", Bool, "The status line: how the request went.");
        RESPONSE_VERSION = field("http.response.version", "Version", Text, "The version that the server speaks.");
        CODE = field("http.response.code", "Status", Dec, "2xx worked, 3xx look elsewhere, 4xx the client's fault, 5xx the server's.");
        PHRASE = field("http.response.phrase", "Reason", Text, "The status in words.");
        RESPONSE_LINE = field("http.response.line", "Header", Text, "One header of a response.");
        CONTENT_LENGTH = field("http.content_length", "Content length", Dec, "The Content-Length header as a number.");
        RESPONSE_IN = field("http.response_in", "Response in frame", Dec, "The frame with the head of this request's final response.").set_by_later_frames();
        REQUEST_IN = field("http.request_in", "Request in frame", Dec, "The frame where this response's request starts.");
        TIME = field("http.time", "Time since the request", Seconds, "From the request's first byte to the response's first.");
        FRAME_DATA = field("http.frame_data", "Bytes in this frame", Bytes, "The parts of heads and bodies that this frame carries, as they were sent. `http contains` searches these too.");
        HEAD_IN = field("http.body.head_in", "Head in frame", Dec, "The frame where the message that ends here began.");
        BODY_LEN = field("http.body.length", "Body length", Dec, "Bytes in the body that ends here, without chunk framing.");
        BODY_SEGMENTS = field("http.body.segments", "Segments", Dec, "Segments that carried the message that ends here.");
    }
}

/// A part of an HTTP/1 message that a frame shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum HttpMessage {
    /// A start line with its headers. A final response has a `reply` if its request was captured.
    Head { reply: Option<Reply> },
    /// The end of a message that took several segments, and began in the frame `head`. It has no bytes of its own.
    BodyEnd { head: FrameNo, body_bytes: Option<u64>, segments: u32 },
}

impl Dissect for HttpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Http
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        match *self {
            HttpMessage::Head { reply } => walk_head(out, &HTTP, reply, context),
            HttpMessage::BodyEnd { head, body_bytes, segments } => {
                let mut out =
                    out.read_subtree(&HTTP, 0..out.data.len(), format_args!("HTTP, end of the body"));
                out.add_derived(&HEAD_IN, head);
                out.add_derived_if_some(&BODY_LEN, body_bytes);
                out.add_derived(&BODY_SEGMENTS, segments);
            }
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        match *self {
            HttpMessage::Head { .. } => summarize_head(message, None, info),
            HttpMessage::BodyEnd { head, body_bytes, segments } => {
                write!(info, "End of the message from frame {head}: ")?;
                if let Some(size) = body_bytes {
                    write!(info, "{} in ", bytes(size))?;
                }
                write!(info, "{}", counted(segments.into(), "segment"))
            }
        }
    }

    fn summarize_for_report(&self, message: &[u8], privacy: Privacy, info: &mut String) -> fmt::Result {
        match self {
            HttpMessage::Head { .. } => summarize_head(message, Some(privacy), info),
            _ => self.summarize(message, info),
        }
    }
}

/// The field that a search of `field` covers besides its own values. `http` has only heads, so it needs the bodies.
pub(crate) fn searched_with(field: &'static Field) -> Option<&'static Field> {
    (field == &HTTP).then_some(&FRAME_DATA)
}

/// Adds the bytes of HTTP that a frame carries. `out` holds its TCP payload, and `app` is its flow's protocol.
///
/// Bodies are not kept, so a search sees one frame's part of a body at a time, whereas Wireshark sees all of it.
pub(crate) fn walk_frame_data(
    out: &mut FieldWriter,
    app: Option<AppProtocol>,
    messages: &[Message],
    plaintext: &Plaintext,
) {
    if !out.names_field(&FRAME_DATA) {
        return;
    }
    let has_message = messages.iter().any(|message| message.kind.dissector().protocol() == AppProtocol::Http);
    if plaintext.runs.is_empty() {
        // The start of a head is searched on the frame that ends the head.
        let is_inside_message = app == Some(AppProtocol::Http) && !could_start(out.data);
        if !out.data.is_empty() && (has_message || is_inside_message) {
            let payload = out.data;
            out.add_hidden(&FRAME_DATA, Value::Bytes(payload.into()));
        }
    } else if has_message || plaintext.has_http_body {
        for run in &plaintext.runs {
            let data = plaintext.bytes.get(run.range.clone()).unwrap_or_default();
            out.add_hidden(&FRAME_DATA, Value::Bytes(data.into()));
        }
    }
}

/// Adds the fields of the head in `out`, under `protocol`: HTTP, or one that borrows its messages.
pub(in crate::proto) fn walk_head(
    out: &mut FieldWriter,
    protocol: &'static Field,
    reply: Option<Reply>,
    context: &MessageContext,
) {
    let Some(head) = Head::parse(out.data) else { return };
    let start_line = head.text(&(0..head.headers_at));
    let start_line = start_line.trim_end();
    let mut out =
        out.read_subtree(protocol, 0..head.bytes.len(), format_args!("{}, {start_line}", protocol.label));

    let role = if head.is_request() { &REQUEST } else { &RESPONSE };
    let mut parts = out.add_subtree(role, 0..head.headers_at, true, format_args!("{start_line}"));
    match head.start.clone() {
        StartLine::Request { method, target, version } => {
            parts.read(&METHOD, method);
            parts.read(&URI, target);
            parts.read(&REQUEST_VERSION, version);
        }
        StartLine::Response { version, status, code, reason } => {
            parts.read(&RESPONSE_VERSION, version);
            parts.add(&CODE, code, status);
            parts.read(&PHRASE, reason);
        }
    }
    walk_headers(&mut out, &head, if context.is_decrypted { "https" } else { "http" });

    if head.is_request() {
        out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
    }
    if let Some(reply) = reply {
        out.add_derived(&REQUEST_IN, reply.to);
        out.add_derived(&TIME, reply.after);
    }
}

fn walk_headers(out: &mut FieldWriter, head: &Head, scheme: &str) {
    let any_header = if head.is_request() { &REQUEST_LINE } else { &RESPONSE_LINE };
    let mut has_full_uri = false;
    for header in head.headers() {
        let line = head.text(&header.line);
        let value = String::from_utf8_lossy(header.value);
        if let Some(field) = HEADERS.iter().find(|field| header.is(field.label)) {
            out.add(field, header.line.clone(), &*value);
            out.add_hidden(any_header, &*line);
        } else {
            out.add_subtree(any_header, header.line.clone(), &*line, format_args!("{}", line.trim_end()));
        }

        if header.is("content-length")
            && let Some(length) = header.number()
        {
            out.add_hidden(&CONTENT_LENGTH, length);
        }
        // Only the first Host counts, or a long target would be copied once for each of many.
        if let StartLine::Request { target, .. } = &head.start
            && header.is("host")
            && !has_full_uri
        {
            has_full_uri = true;
            let target = head.text(target);
            if target.starts_with('/') {
                out.add_hidden(&FULL_URI, format!("{scheme}://{value}{target}"));
            } else {
                out.add_hidden(&FULL_URI, target);
            }
        }
    }
}

/// The start line, and the media type without its parameters.
fn summarize_head(message: &[u8], privacy: Option<Privacy>, info: &mut String) -> fmt::Result {
    let Some(head) = Head::parse(message) else { return Ok(()) };
    let mut rest_of_line = 0..head.headers_at;
    if let Some(privacy) = privacy
        && let StartLine::Request { target, .. } = &head.start
    {
        info.push_str(&head.text(&(0..target.start)));
        info.push_str(&privacy.apply(head.text(target).into_owned()));
        rest_of_line.start = target.end;
    }
    info.push_str(head.text(&rest_of_line).trim_end());
    if let Some(content_type) = head.headers().find(|header| header.is("content-type"))
        && let Some(media_type) = content_type.value.split(|&byte| byte == b';').next()
    {
        write!(info, " ({})", String::from_utf8_lossy(media_type))?;
    }
    Ok(())
}
