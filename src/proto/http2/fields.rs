//! The fields of HTTP/2 frames, and of the headers that their blocks decode to.

use serde::{Deserialize, Serialize};

use super::frame::{self, ERRORS, FrameHeader, PREFACE, STREAM_ID_LEN, STREAM_MASK, TYPES};
use crate::decode::names::ValueNames;
use crate::decode::reader::{Reader, be32};
use crate::proto::http::Privacy;
use crate::proto::message::Dissect;
use crate::proto::multiplex::header_fields::{HeaderFields, ShownHeaders};
use crate::proto::tls::names::name_or_hex;
use crate::proto::{AppProtocol, MessageContext, SummaryRole};
use crate::walker::prelude::*;

#[rustfmt::skip]
const SETTING_NAMES: ValueNames = &[
    (1, "Header table size"), (2, "Enable push"), (3, "Max concurrent streams"), (4, "Initial window size"),
    (5, "Max frame size"), (6, "Max header list size"), (8, "Enable CONNECT"), (9, "No RFC 7540 priorities"),
];
const STREAM_BITS: u64 = STREAM_MASK as u64;

fields! {
    FRAME_HEADER {
        LENGTH = field("http2.length", "Length", Dec, "Bytes in the frame after this header.").bytes(0..3);
        TYPE = field("http2.type", "Type", Dec, "What the frame holds.").bytes(3..4).with_names(TYPES);
        FLAGS = field("http2.flags", "Flags", Hex(2), "Bits whose meaning depends on the type.").bytes(4..5);
    }
    // In the order of their identifiers, from 1.
    SETTINGS {
        TABLE_SIZE = field("http2.settings.header_table_size", "Header table size", Dec, "Bytes of headers that the sender will remember.");
        ENABLE_PUSH = field("http2.settings.enable_push", "Enable push", Dec, "Whether the server may send responses unasked.");
        MAX_STREAMS = field("http2.settings.max_concurrent_streams", "Max concurrent streams", Dec, "How many requests may be open at once.");
        WINDOW = field("http2.settings.initial_window_size", "Initial window size", Dec, "Bytes that a new stream may be sent before a WINDOW_UPDATE.");
        MAX_FRAME = field("http2.settings.max_frame_size", "Max frame size", Dec, "The largest frame that the sender takes.");
        MAX_LIST = field("http2.settings.max_header_list_size", "Max header list size", Dec, "The most bytes of headers that the sender takes.");
    }
    OTHER {
        HTTP2 = field("http2", "HTTP/2", Protocol, "Carries many requests at once on one connection, as frames of numbered streams.");
        MAGIC = field("http2.magic", "Preface", Text, "The client's first bytes, chosen so that an HTTP/1 server refuses them.");
        STREAM = field("http2.streamid", "Stream", Dec, "The exchange that the frame is part of; 0 is the connection itself.").bytes(5..9).mask(STREAM_BITS);
        END_STREAM = field("http2.flags.end_stream", "End of stream", Bool, "The sender's request or response ends here.").bytes(4..5).mask(0x01).nested();
        END_HEADERS = field("http2.flags.eh", "End of headers", Bool, "No CONTINUATION frame follows.").bytes(4..5).mask(0x04).nested();
        PADDED = field("http2.flags.padded", "Padded", Bool, "Padding hides the content's length.").bytes(4..5).mask(0x08).nested();
        PRIORITY = field("http2.flags.priority", "Priority", Bool, "A priority comes before the headers.").bytes(4..5).mask(0x20).nested();
        SETTINGS_ACK = field("http2.flags.ack.settings", "Acknowledgment", Bool, "The other side's settings are now in force.").bytes(4..5).mask(0x01).nested();
        PING_ACK = field("http2.flags.ack.ping", "Acknowledgment", Bool, "This answers a ping.").bytes(4..5).mask(0x01).nested();
        PAD_LENGTH = field("http2.pad_length", "Padding length", Dec, "Bytes of padding at the frame's end.").bytes(9..10);
        DATA = field("http2.data.data", "Data", Bytes, "A part of a body.");
        BLOCK = field("http2.headers", "Header block", Bytes, "Headers, compressed against those sent before.");
        SETTING = field("http2.settings.id", "Setting", Dec, "A limit or an ability of the sender.").with_names(SETTING_NAMES);
        OTHER_SETTING = field("http2.settings.other_value", "Value", Dec, "The value of a setting that has no field of its own.");
        PROMISED = field("http2.push_promise.promised_stream_id", "Promised stream", Dec, "The stream on which the server will answer a request that it made up.");
        RESET_ERROR = field("http2.rst_stream.error", "Error", Dec, "Why the stream ends early.").bytes(9..13).with_names(ERRORS);
        PING = field("http2.ping", "Ping", Bytes, "Bytes for the other side to send back.").bytes(9..17);
        PONG = field("http2.pong", "Pong", Bytes, "The bytes of the ping that this answers.").bytes(9..17);
        LAST_STREAM = field("http2.goaway.last_stream_id", "Last stream", Dec, "Later streams were not acted on, and can be sent again.").bytes(9..13).mask(STREAM_BITS);
        GOAWAY_ERROR = field("http2.goaway.error", "Error", Dec, "Why the connection ends.").bytes(13..17).with_names(ERRORS);
        INCREMENT = field("http2.window_update.window_size_increment", "Window increment", Dec, "How many more bytes of data may be sent.").bytes(9..13).mask(STREAM_BITS);
        HEADER = field("http2.header", "Header", Presence, "One header, decoded.");
        NAME = field("http2.header.name", "Name", Text, "The name of any header.");
        VALUE = field("http2.header.value", "Value", Text, "The value of any header.");
        UNKNOWN = field("http2.header.unknown", "Headers not decoded", Dec, "They refer to earlier headers that the capture lacks, or are cut short.");
        FULL_URI = field("http2.request.full_uri", "Full URI", Text, "The scheme, host and path together.");
        RESPONSE_IN = field("http2.response_in", "Response in frame", Dec, "The frame with the final response to a request that starts here.").set_by_later_frames();
        REQUEST_IN = field("http2.request_in", "Request in frame", Dec, "The frame where this response's request starts.");
        TIME = field("http2.time", "Time since the request", Seconds, "From the request's first byte to the response's first.");
    }
}

pub(super) mod named_headers {
    crate::proto::multiplex::header_fields::named_header_fields!("http2");
}

static HEADER_FIELDS: HeaderFields = HeaderFields {
    protocol: &HTTP2,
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

/// A part of an HTTP/2 connection that a frame of the capture shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Http2Message {
    /// An HTTP/2 frame, or the client's preface.
    Frame,
    /// A decoded header block.
    Headers(Box<ShownHeaders>),
}

impl Dissect for Http2Message {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Http2
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        match self {
            Http2Message::Frame => walk_frame(out),
            Http2Message::Headers(headers) => headers.walk(out, &HEADER_FIELDS, context),
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        match self {
            Http2Message::Frame => summarize_frame(bytes, info),
            Http2Message::Headers(headers) => info.write_str(&headers.summary(bytes)),
        }
    }

    fn summarize_for_report(&self, bytes: &[u8], privacy: Privacy, info: &mut String) -> fmt::Result {
        match self {
            Http2Message::Frame => summarize_frame(bytes, info),
            Http2Message::Headers(headers) => info.write_str(&headers.summary_for_report(bytes, privacy)),
        }
    }

    fn summary_role(&self) -> SummaryRole {
        match self {
            Http2Message::Frame => SummaryRole::Message,
            Http2Message::Headers(_) => SummaryRole::Detail,
        }
    }
}

/// The flags that a type of frame has.
fn flags_of(header: FrameHeader) -> &'static [&'static Field] {
    match header.kind {
        frame::DATA => const { &[&END_STREAM, &PADDED] },
        frame::HEADERS => const { &[&END_STREAM, &END_HEADERS, &PADDED, &PRIORITY] },
        frame::PUSH_PROMISE => const { &[&END_HEADERS, &PADDED] },
        frame::CONTINUATION => const { &[&END_HEADERS] },
        frame::SETTINGS => const { &[&SETTINGS_ACK] },
        frame::PING => const { &[&PING_ACK] },
        _ => &[],
    }
}

/// The fields that lie at fixed places in a frame's payload.
fn fixed_payload_of(header: FrameHeader) -> &'static [&'static Field] {
    match header.kind {
        frame::DATA | frame::HEADERS | frame::PUSH_PROMISE if header.has(frame::PADDED) => {
            const { &[&PAD_LENGTH] }
        }
        frame::PING if header.has(frame::ACK) => const { &[&PONG] },
        frame::PING => const { &[&PING] },
        frame::RST_STREAM => const { &[&RESET_ERROR] },
        frame::GOAWAY => const { &[&LAST_STREAM, &GOAWAY_ERROR] },
        frame::WINDOW_UPDATE => const { &[&INCREMENT] },
        _ => &[],
    }
}

fn walk_frame(out: &mut FieldWriter) {
    let bytes = out.data;
    if bytes == PREFACE {
        let mut out = out.read_subtree(&HTTP2, 0..bytes.len(), format_args!("HTTP/2 preface"));
        out.read(&MAGIC, 0..bytes.len());
        return;
    }
    let Some(header) = FrameHeader::parse(bytes) else { return };
    let name = name_or_hex(TYPES, header.kind.into());
    let title = format_args!("HTTP/2 {name}, stream {}, {} bytes", header.stream, header.len);
    let mut out = out.read_subtree(&HTTP2, 0..bytes.len(), title);
    out.read_fixed(FRAME_HEADER);
    out.read_fixed(flags_of(header));
    out.read_fixed(&[&STREAM]);
    out.read_fixed(fixed_payload_of(header));
    if let Some(promised) = header.promised_stream(bytes) {
        // The promised stream's id is the last thing before the header block.
        let end = FrameHeader::LEN + header.prefix_len();
        out.add(&PROMISED, end - STREAM_ID_LEN..end, promised);
    }

    let content = header.content(bytes);
    if content.is_empty() {
        return;
    }
    match header.kind {
        frame::DATA => out.read(&DATA, content.range()),
        frame::HEADERS | frame::PUSH_PROMISE | frame::CONTINUATION => out.read(&BLOCK, content.range()),
        frame::SETTINGS => walk_settings(&mut out, content),
        _ => {}
    }
}

/// Each setting is an identifier of two bytes and a value of four.
fn walk_settings(out: &mut FieldWriter, mut list: Reader) {
    while let Some(id) = out.read_next(&SETTING, &mut list, 2)
        && let Some(value) = list.take(4)
    {
        let field = SETTINGS.get((id as usize).wrapping_sub(1)).copied().unwrap_or(&OTHER_SETTING);
        out.children().read(field, value.range());
    }
}

/// The frame's type and stream, and its error if it has one.
fn summarize_frame(bytes: &[u8], info: &mut String) -> fmt::Result {
    if bytes == PREFACE {
        return info.write_str("Preface");
    }
    let Some(header) = FrameHeader::parse(bytes) else { return Ok(()) };
    write!(info, "{}[{}]", name_or_hex(TYPES, header.kind.into()), header.stream)?;
    let error = match header.kind {
        frame::RST_STREAM => be32(bytes, FrameHeader::LEN),
        frame::GOAWAY => be32(bytes, FrameHeader::LEN + STREAM_ID_LEN),
        _ => None,
    };
    if let Some(error) = error {
        write!(info, " {}", frame::error_name(error))?;
    }
    Ok(())
}
