//! The fields of a frame. A message's content is on the frame that ends it.

use serde::{Deserialize, Serialize};

use super::close::{CLOSE_CODES, CODE_LEN, CloseCode};
use super::frame::{
    self, COMPRESSED_BIT, FIN_BIT, FIXED_LEN, Header, LENGTH_BITS, MASK_BIT, MASK_LEN, OPCODE_BITS, OPCODES,
    RESERVED_BITS,
};
use super::payload::Payload;
use crate::base::text::bytes;
use crate::decode::names::name_of;
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext};
use crate::walker::prelude::*;

fields! {
    HEADER {
        FIN = field("websocket.fin", "Final fragment", Bool, "This frame ends its message.").bytes(0..1).mask(FIN_BIT as u64);
        RESERVED = field("websocket.rsv", "Reserved", Hex(2), "Bits for extensions. The value 4 marks a compressed message.").bytes(0..1).mask(RESERVED_BITS as u64);
        COMPRESSED = field("websocket.pmc", "Compressed", Bool, "This frame starts a message that is compressed with DEFLATE.").bytes(0..1).mask(COMPRESSED_BIT as u64);
        OPCODE = field("websocket.opcode", "Opcode", Dec, "What the frame holds: a message, more of one, or news of the connection.").bytes(0..1).mask(OPCODE_BITS as u64).with_names(OPCODES);
        MASKED = field("websocket.mask", "Masked", Bool, "The payload is scrambled, as a client's must be so that no proxy takes it for HTTP.").bytes(1..2).mask(MASK_BIT as u64);
        LENGTH = field("websocket.payload_length", "Payload length", Dec, "Bytes in the payload. 126 and 127 say that a longer number follows.").bytes(1..2).mask(LENGTH_BITS as u64);
    }
    OTHER {
        WEBSOCKET = field("websocket", "WebSocket", Protocol, "Carries messages both ways, at any time, on a connection that began as HTTP.");
        LENGTH_16 = field("websocket.payload_length_ext_16", "Extended length", Dec, "Bytes in a payload of up to 65,535.");
        LENGTH_64 = field("websocket.payload_length_ext_64", "Extended length", Dec, "Bytes in a payload of over 65,535.");
        MASKING_KEY = field("websocket.masking_key", "Masking key", Bytes, "What the payload is XORed with. It hides nothing from a capture.");
        MASKED_PAYLOAD = field("websocket.masked_payload", "Masked payload", Bytes, "The payload as it was sent.");
        PAYLOAD = field("websocket.payload", "Payload", Bytes, "The message that this frame ends: unmasked, put together and inflated.");
        TEXT = field("websocket.payload.text", "Text", Text, "A message of text.");
        BINARY = field("websocket.payload.binary", "Binary", Bytes, "A message of bytes.");
        PING = field("websocket.payload.ping", "Ping", Bytes, "Asks whether the other side is still there.");
        PONG = field("websocket.payload.pong", "Pong", Bytes, "Answers a ping, with the same bytes.");
        CLOSE = field("websocket.payload.close", "Close", Presence, "The sender will send no more messages.");
        STATUS_CODE = field("websocket.payload.close.status_code", "Status code", Dec, "Why the sender is closing.").with_names(CLOSE_CODES);
        REASON = field("websocket.payload.close.reason", "Reason", Text, "Why the sender is closing, in its own words.");
    }
}

/// A frame. Its bytes are its header and its payload as that was sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WebSocketMessage {
    /// The message that it ends, or what it holds if it is a control frame.
    pub(super) payload: Option<Payload>,
}

pub(super) fn opcode_name(opcode: u8) -> &'static str {
    name_of(OPCODES, opcode).unwrap_or_default()
}

impl Dissect for WebSocketMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::WebSocket
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        let frame = out.data;
        let Some(header) = Header::parse(frame) else { return };
        let name = opcode_name(header.opcode());
        let mut out = out.read_subtree(&WEBSOCKET, 0..frame.len(), format_args!("WebSocket, {name}"));
        out.read_fixed(HEADER);
        match frame::extended_length_len(frame[1]) {
            0 => {}
            2 => out.read(&LENGTH_16, FIXED_LEN..FIXED_LEN + 2),
            width => out.read(&LENGTH_64, FIXED_LEN..FIXED_LEN + width),
        }
        if header.mask.is_some() {
            out.read(&MASKING_KEY, header.len - MASK_LEN..header.len);
            if frame.len() > header.len {
                out.read(&MASKED_PAYLOAD, header.len..frame.len());
            }
        }
        let Some(payload) = &self.payload else { return };
        if payload.bytes == frame[header.len..] {
            walk_payload(&mut out.within(header.len..frame.len()), payload);
        } else {
            let name = if payload.was_compressed { "Decompressed" } else { "Message" };
            walk_payload(&mut out.in_new_buffer(name, &payload.bytes), payload);
        }
    }

    /// The kind of frame and its size, or why it closes. It never quotes a message.
    fn summarize(&self, frame: &[u8], info: &mut String) -> fmt::Result {
        let Some(header) = Header::parse(frame) else { return Ok(()) };
        info.push_str(opcode_name(header.opcode()));
        if header.opcode() == frame::CLOSE
            && let Some(code) = self.payload.as_ref().and_then(|payload| CloseCode::of(&payload.bytes))
        {
            write!(info, " {code}")?;
        }
        if header.is_control() {
            return Ok(());
        }
        write!(info, " ({}", bytes(header.payload_len))?;
        if header.is_compressed() {
            info.push_str(", compressed");
        }
        info.write_str(if header.is_final() { ")" } else { ", more follows)" })
    }
}

/// Adds what `payload` holds. `out` has its bytes.
fn walk_payload(out: &mut FieldWriter, payload: &Payload) {
    let all = 0..payload.bytes.len();
    let size = bytes(all.len() as u64);
    let flaw = payload.flaw.map(|flaw| format!("; {}", flaw.explanation())).unwrap_or_default();
    let mut out = out.read_subtree(&PAYLOAD, all.clone(), format_args!("Payload: {size}{flaw}"));
    match payload.opcode {
        frame::TEXT => out.add(&TEXT, all, &*String::from_utf8_lossy(&payload.bytes)),
        frame::PING => out.read(&PING, all),
        frame::PONG => out.read(&PONG, all),
        frame::CLOSE => {
            out.add_hidden(&CLOSE, Value::Present);
            out.read(&STATUS_CODE, 0..CODE_LEN);
            if all.end > CODE_LEN {
                out.read(&REASON, CODE_LEN..all.end);
            }
        }
        _ => out.read(&BINARY, all),
    }
}
