//! The fields and the summary of a decoded header block.

use serde::{Deserialize, Serialize};

use super::headers::HeaderList;
use crate::base::text::counted;
use crate::proto::http::{GrpcStatus, Privacy};
use crate::proto::{MessageContext, Reply};
use crate::walker::prelude::*;

/// Defines `FIELDS`, with `NAMED` for the headers that have a field of their own, under a protocol's prefix.
macro_rules! named_header_fields {
    ($prefix:literal) => {
        use $crate::walker::prelude::*;

        fields! {
            NAMED {
                METHOD = field(concat!($prefix, ".headers.method"), ":method", Text, "What the client wants done.");
                SCHEME = field(concat!($prefix, ".headers.scheme"), ":scheme", Text, "http or https.");
                AUTHORITY = field(concat!($prefix, ".headers.authority"), ":authority", Text, "Which of the server's sites is wanted.");
                PATH = field(concat!($prefix, ".headers.path"), ":path", Text, "What is asked for, with its query.");
                STATUS = field(concat!($prefix, ".headers.status"), ":status", Dec, "2xx worked, 3xx look elsewhere, 4xx the client's fault, 5xx the server's.");
                ACCEPT = field(concat!($prefix, ".headers.accept"), "accept", Text, "The kinds of content that the client takes.");
                ACCEPT_ENCODING = field(concat!($prefix, ".headers.accept_encoding"), "accept-encoding", Text, "The compressions that the client can undo.");
                AUTHORIZATION = field(concat!($prefix, ".headers.authorization"), "authorization", Text, "The user's credentials.");
                CACHE_CONTROL = field(concat!($prefix, ".headers.cache_control"), "cache-control", Text, "Whether and for how long caches may keep the response.");
                CONTENT_ENCODING = field(concat!($prefix, ".headers.content_encoding"), "content-encoding", Text, "How the body is compressed.");
                CONTENT_LENGTH = field(concat!($prefix, ".headers.content_length"), "content-length", Dec, "Bytes in the body.");
                CONTENT_TYPE = field(concat!($prefix, ".headers.content_type"), "content-type", Text, "What the body is.");
                COOKIE = field(concat!($prefix, ".headers.cookie"), "cookie", Text, "What the server asked the client to remember.");
                DATE = field(concat!($prefix, ".headers.date"), "date", Text, "The server's clock when it answered.");
                LOCATION = field(concat!($prefix, ".headers.location"), "location", Text, "Where the client should ask instead.");
                REFERER = field(concat!($prefix, ".headers.referer"), "referer", Text, "The page that led to this request.");
                SERVER = field(concat!($prefix, ".headers.server"), "server", Text, "The server program.");
                SET_COOKIE = field(concat!($prefix, ".headers.set_cookie"), "set-cookie", Text, "Something for the client to send back with later requests.");
                USER_AGENT = field(concat!($prefix, ".headers.user_agent"), "user-agent", Text, "The client program.");
            }
        }
    };
}
pub(crate) use named_header_fields;

/// The fields under which one protocol shows its headers.
pub(crate) struct HeaderFields {
    /// The protocol's own field, whose label names it.
    pub protocol: &'static Field,
    /// The headers that have a field of their own, whose label is their name.
    pub named: &'static [&'static Field],
    /// Any other header.
    pub header: &'static Field,
    pub name: &'static Field,
    pub value: &'static Field,
    pub unknown: &'static Field,
    pub full_uri: &'static Field,
    pub response_in: &'static Field,
    pub request_in: &'static Field,
    pub time: &'static Field,
}

/// A decoded header block on a frame. The bytes of its message are the list's text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ShownHeaders {
    pub list: HeaderList,
    /// Present for a final response whose request was captured.
    pub reply: Option<Reply>,
}

impl ShownHeaders {
    pub(crate) fn walk(&self, out: &mut FieldWriter, fields: &HeaderFields, context: &MessageContext) {
        let text = out.data;
        let title = format_args!("{} headers, {}", fields.protocol.label, self.summary(text));
        let mut out = out.read_subtree(fields.protocol, 0..text.len(), title);
        for header in self.list.iter(text) {
            let line = header.name.position()..header.value.range().end;
            let name = String::from_utf8_lossy(header.name.bytes());
            let value = String::from_utf8_lossy(header.value.bytes());
            let own_field = fields.named.iter().find(|field| field.label == name);
            match (own_field, value.parse::<u64>()) {
                (Some(field), Ok(number)) if field.field_type == Dec => out.add(field, line, number),
                (Some(field), _) if field.field_type == Text => out.add(field, line, &*value),
                _ => {
                    out.read_subtree(fields.header, line, format_args!("{name}: {value}"));
                }
            }
            // These two let a filter find a header that has no field of its own.
            out.add_hidden(fields.name, name);
            out.add_hidden(fields.value, value);
        }

        let find = |name| self.list.find(text, name).map(String::from_utf8_lossy);
        if let (Some(scheme), Some(host), Some(path)) = (find(":scheme"), find(":authority"), find(":path")) {
            out.add_hidden(fields.full_uri, format!("{scheme}://{host}{path}"));
        }
        if self.list.unknown > 0 {
            out.add_derived(fields.unknown, self.list.unknown);
        }
        if find(":method").is_some() {
            out.add_derived_if_some(fields.response_in, context.answered_in);
        }
        if let Some(reply) = self.reply {
            out.add_derived(fields.request_in, reply.to);
            out.add_derived(fields.time, reply.after);
        }
    }

    /// The method and path, or the status and gRPC's, or else how many headers there are.
    pub(crate) fn summary(&self, text: &[u8]) -> String {
        let mut words = Vec::new();
        for name in [":method", ":path", ":status"] {
            words.extend(self.list.find(text, name).map(String::from_utf8_lossy));
        }
        if let Some(status) = self.list.find(text, "grpc-status").and_then(GrpcStatus::parse) {
            words.push(format!("gRPC status {}", status.name()).into());
        }
        if words.is_empty() { counted(self.list.count(), "header") } else { words.join(" ") }
    }

    /// The same, with what `privacy` hides taken out of the path.
    pub(crate) fn summary_for_report(&self, text: &[u8], privacy: Privacy) -> String {
        let Some(path) = self.list.find(text, ":path") else { return self.summary(text) };
        let method = String::from_utf8_lossy(self.list.find(text, ":method").unwrap_or(b"?"));
        format!("{method} {}", privacy.apply(String::from_utf8_lossy(path).into_owned()))
    }
}
