//! The fields of HTTP/3's streams and frames, and of the headers that they decode to.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::frame::{self, FrameHeader, STREAM_TYPES, TYPES};
use crate::base::text::counted;
use crate::decode::names::{ValueNames, name_or_hex};
use crate::decode::reader::Reader;
use crate::proto::http::Privacy;
use crate::proto::multiplex::header_fields::{HeaderFields, ShownHeaders};
use crate::proto::multiplex::headers::HeaderList;
use crate::proto::quic::packet::read_varint;
use crate::proto::{AppProtocol, Dissect, MessageContext, SummaryRole};
use crate::walker::prelude::*;

#[rustfmt::skip]
const SETTING_NAMES: ValueNames = &[
    (0x01, "Max table capacity"), (0x06, "Max field section size"), (0x07, "Blocked streams"), (0x08, "Extended CONNECT"),
    (0x33, "Datagrams"),
];

fields! {
    FRAME {
        HTTP3 = field("http3", "HTTP/3", Protocol, "Carries each request with its response on a stream of QUIC.");
        STREAM_TYPE = field("http3.stream_type", "Stream type", Dec, "What a stream that runs one way is for.").with_names(STREAM_TYPES);
        PUSH_ID = field("http3.push_id", "Push", Dec, "Ties a response that the server sends unasked to its promise.");
        STREAM = field("http3.frame_streamid", "Stream", Dec, "The QUIC stream that the frame is on.");
        TYPE = field("http3.frame_type", "Type", Dec, "What the frame holds. Reserved types are sent to check that they are ignored.").with_names(TYPES);
        LENGTH = field("http3.frame_length", "Length", Dec, "Bytes in the frame after this field.");
        PAYLOAD = field("http3.frame_payload", "Payload", Bytes, "What follows the frame's length.");
        DATA = field("http3.data", "Data", Bytes, "A part of a body.");
        GOAWAY_ID = field("http3.goaway.id", "First one declined", Dec, "No request or push from this one up will be acted on, so each can be sent again.");
        PRIORITY_ELEMENT = field("http3.priority_update_element_id", "Stream or push", Dec, "What the new priority is for.");
        PRIORITY = field("http3.priority_update_field_value", "Priority", Text, "Its urgency u from 0 to 7, and i if its parts are of use one by one.");
    }
    SETTING_FIELDS {
        SETTINGS = field("http3.settings", "Setting", Presence, "A limit or an ability of the sender.");
        SETTING_ID = field("http3.settings.id", "Identifier", Dec, "Which setting it is.").with_names(SETTING_NAMES);
        SETTING_VALUE = field("http3.settings.value", "Value", Dec, "The value of any setting.");
        TABLE_CAPACITY = field("http3.settings.qpack.max_table_capacity", "Max table capacity", Dec, "Bytes of headers that the sender will remember.");
        MAX_SECTION = field("http3.settings.max_field_section_size", "Max field section size", Dec, "The most bytes of headers that the sender takes.");
        BLOCKED_STREAMS = field("http3.settings.qpack.blocked_streams", "Blocked streams", Dec, "How many streams may wait for entries of the table of headers.");
        EXTENDED_CONNECT = field("http3.settings.extended_connect", "Extended CONNECT", Dec, "Whether a request may open a tunnel for a protocol such as WebSocket.");
    }
    HEADERS {
        NEW_ENTRY = field("http3.qpack.encoder.entry", "New entry", Text, "A header that the sender adds to its table, so that it can name it by a number.");
        HEADER = field("http3.headers.header", "Header", Presence, "One header, decoded.");
        NAME = field("http3.header.header.name", "Name", Text, "The name of any header.");
        VALUE = field("http3.headers.header.value", "Value", Text, "The value of any header.");
        UNKNOWN = field("http3.header.unknown", "Headers not decoded", Dec, "They refer to entries of the table that the capture lacks, or are cut short.");
        BLOCKED = field("http3.header.qpack.blocked", "Had waited for the table", Presence, "These headers came in an earlier frame, before the entries that they refer to.");
        FULL_URI = field("http3.request.full_uri", "Full URI", Text, "The scheme, host and path together.");
        RESPONSE_IN = field("http3.response_in", "Response in frame", Dec, "The frame with the final response to a request that starts here.").set_by_later_frames();
        REQUEST_IN = field("http3.request_in", "Request in frame", Dec, "The frame where this response's request starts.");
        TIME = field("http3.time", "Time since the request", Seconds, "From the request's first byte to the response's first.");
    }
}

pub(super) mod named_headers {
    crate::proto::multiplex::header_fields::named_header_fields!("http3");
}

static HEADER_FIELDS: HeaderFields = HeaderFields {
    protocol: &HTTP3,
    named: named_headers::NAMED,
    header: &HEADER,
    name: &NAME,
    value: &VALUE,
    unknown: &UNKNOWN,
    full_uri: &FULL_URI,
    response_in: &RESPONSE_IN,
    request_in: &REQUEST_IN,
    time: &TIME,
};

/// A part of an HTTP/3 connection that a frame of the capture shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Http3Message {
    /// The first bytes of a stream that runs one way.
    StreamType {
        stream: u64,
    },
    Frame {
        stream: u64,
    },
    /// A decoded header block. If it had to wait, its frame is not before it, so it names its stream.
    Headers {
        headers: Box<ShownHeaders>,
        blocked_stream: Option<u64>,
    },
    /// What was added to the dynamic table. The message's bytes are the list's text.
    NewEntries(Box<HeaderList>),
}

impl Dissect for Http3Message {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Http3
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        match self {
            Http3Message::StreamType { stream } => walk_stream_type(out, *stream),
            Http3Message::Frame { stream } => walk_frame(out, *stream),
            Http3Message::Headers { headers, blocked_stream } => {
                headers.walk(out, &HEADER_FIELDS, context);
                if blocked_stream.is_some() {
                    out.children().read(&BLOCKED, 0..0);
                }
            }
            Http3Message::NewEntries(list) => walk_entries(out, list),
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        match self {
            Http3Message::StreamType { stream } => {
                write!(info, "{} stream {stream}", stream_type_name(bytes))
            }
            Http3Message::Frame { stream } => match FrameHeader::parse(bytes) {
                Some(header) => write!(info, "{}[{stream}]", type_name(TYPES, header.kind)),
                None => Ok(()),
            },
            Http3Message::Headers { headers, blocked_stream } => {
                write_headers(&headers.summary(bytes), *blocked_stream, info)
            }
            Http3Message::NewEntries(list) => write!(info, "QPACK adds {}", counted(list.count(), "header")),
        }
    }

    fn summarize_for_report(&self, bytes: &[u8], privacy: Privacy, info: &mut String) -> fmt::Result {
        let Http3Message::Headers { headers, blocked_stream } = self else {
            return self.summarize(bytes, info);
        };
        write_headers(&headers.summary_for_report(bytes, privacy), *blocked_stream, info)
    }

    fn summary_role(&self) -> SummaryRole {
        match self {
            Http3Message::Headers { blocked_stream: None, .. } => SummaryRole::Detail,
            _ => SummaryRole::Message,
        }
    }
}

fn write_headers(summary: &str, blocked_stream: Option<u64>, info: &mut String) -> fmt::Result {
    if let Some(stream) = blocked_stream {
        write!(info, "Unblocked HEADERS[{stream}]: ")?;
    }
    info.write_str(summary)
}

/// The name of a type or a setting, or else its number in hex.
fn type_name(names: ValueNames, number: u64) -> Cow<'static, str> {
    if frame::is_reserved(number) { "Reserved".into() } else { name_or_hex(names, number) }
}

fn stream_type_name(bytes: &[u8]) -> Cow<'static, str> {
    type_name(STREAM_TYPES, read_varint(&mut Reader::new(bytes)).unwrap_or_default())
}

/// Adds the next variable-length integer of `reader` as `field`.
fn add_varint(out: &mut FieldWriter, field: &'static Field, reader: &mut Reader) {
    let start = reader.position();
    if let Some(value) = read_varint(reader) {
        out.add(field, start..reader.position(), value);
    }
}

fn walk_stream_type(out: &mut FieldWriter, stream: u64) {
    let bytes = out.data;
    let title = format_args!("HTTP/3, {} stream {stream}", stream_type_name(bytes));
    let mut out = out.read_subtree(&HTTP3, 0..bytes.len(), title);
    let mut reader = Reader::new(bytes);
    add_varint(&mut out, &STREAM_TYPE, &mut reader);
    add_varint(&mut out, &PUSH_ID, &mut reader);
}

fn walk_frame(out: &mut FieldWriter, stream: u64) {
    let bytes = out.data;
    let Some(header) = FrameHeader::parse(bytes) else { return };
    let name = type_name(TYPES, header.kind);
    let title = format_args!("HTTP/3 {name}, stream {stream}, {} bytes", header.payload_len);
    let mut out = out.read_subtree(&HTTP3, 0..bytes.len(), title);
    out.add_derived(&STREAM, stream);
    out.add(&TYPE, 0..header.length_at, header.kind);
    out.add(&LENGTH, header.length_at..header.payload_at, header.payload_len);
    let mut payload = header.payload(bytes);
    if payload.is_empty() {
        return;
    }
    if header.kind == frame::DATA {
        out.add_hidden(&PAYLOAD, Value::Bytes(payload.bytes().into()));
        return out.read(&DATA, payload.range());
    }
    out.read(&PAYLOAD, payload.range());
    match header.kind {
        frame::SETTINGS => walk_settings(&mut out, payload),
        frame::GOAWAY => add_varint(&mut out, &GOAWAY_ID, &mut payload),
        frame::PUSH_PROMISE | frame::CANCEL_PUSH | frame::MAX_PUSH_ID => {
            add_varint(&mut out, &PUSH_ID, &mut payload)
        }
        frame::REQUEST_PRIORITY_UPDATE | frame::PUSH_PRIORITY_UPDATE => {
            add_varint(&mut out, &PRIORITY_ELEMENT, &mut payload);
            out.read(&PRIORITY, payload.range());
        }
        _ => {}
    }
}

/// Each setting is an identifier and a value.
fn walk_settings(out: &mut FieldWriter, mut list: Reader) {
    loop {
        let start = list.position();
        let Some(id) = read_varint(&mut list) else { return };
        let value_at = list.position();
        let Some(value) = read_varint(&mut list) else { return };
        let title = format_args!("{}: {value}", type_name(SETTING_NAMES, id));
        let mut out = out.read_subtree(&SETTINGS, start..list.position(), title);
        out.add(&SETTING_ID, start..value_at, id);
        out.add(&SETTING_VALUE, value_at..list.position(), value);
        let own_field = match id {
            frame::QPACK_MAX_TABLE_CAPACITY => &TABLE_CAPACITY,
            frame::MAX_FIELD_SECTION_SIZE => &MAX_SECTION,
            frame::QPACK_BLOCKED_STREAMS => &BLOCKED_STREAMS,
            frame::ENABLE_CONNECT_PROTOCOL => &EXTENDED_CONNECT,
            _ => continue,
        };
        out.add_hidden(own_field, value);
    }
}

fn walk_entries(out: &mut FieldWriter, list: &HeaderList) {
    let text = out.data;
    let title = format_args!("HTTP/3, QPACK adds {}", counted(list.count(), "header"));
    let mut out = out.read_subtree(&HTTP3, 0..text.len(), title);
    for header in list.iter(text) {
        out.read(&NEW_ENTRY, header.name.position()..header.value.range().end);
    }
}
