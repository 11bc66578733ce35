//! Rewrites a followed stream for people: once it has become WebSocket, each message is a line of its own.

use super::close::{self, CloseCode};
use super::fields::opcode_name;
use super::frame::{self, BINARY, CLOSE, TEXT};
use super::payload::Payload;
use super::reader::FrameReader;
use crate::base::limits::HEAD_BYTES;
use crate::base::text::bytes;
use crate::flow::stream::{Chunk, ChunkSource};
use crate::flow::{Pair, Side};
use crate::proto::http;

/// How the response that opens a session starts.
const SWITCHING: &[u8] = b"HTTP/1.1 101";

/// Receives the bytes of a flow in order, and gives what to show for them.
#[derive(Default)]
pub(crate) struct Transcript {
    /// The start of each side's head that may be switching protocols.
    heads: Pair<Vec<u8>>,
    /// Present once the flow is WebSocket.
    readers: Option<Pair<FrameReader>>,
    /// The analysis has found the flow to be WebSocket, so a session may be joined without its opening.
    pub may_join_late: bool,
}

impl Transcript {
    /// Reads a run of `bytes` that `from` sent, after which the capture lacks `missing`. Gives the text for them, or
    /// `None` if they are to be shown as they are.
    pub(crate) fn on_data(&mut self, from: Side, bytes: &[u8], missing: u64) -> Option<Vec<u8>> {
        let head_len = if self.readers.is_none() { self.find_start(from, bytes)? } else { 0 };
        let reader = &mut self.readers.as_mut()?[from];
        let mut text = bytes[..head_len].to_vec();
        let source = ChunkSource { at: Default::default(), payload_offset: 0, ack: None };
        let mut chunk = Chunk {
            offset: 0,
            bytes: &bytes[head_len..],
            missing,
            source: Some(source),
            due: Default::default(),
            ready: source.at,
        };
        let unframed_before = reader.unframed_bytes;
        let wants_payloads = true;
        while let Some(frame) = reader.next(&mut chunk, wants_payloads) {
            if let Some(payload) = frame.payload {
                write_payload(&payload, &mut text);
            }
        }
        // Bytes in which no frame could be found are better shown raw than not at all.
        let unframed_len = (reader.unframed_bytes - unframed_before).saturating_sub(missing) as usize;
        if unframed_len > 0 {
            text.extend_from_slice(&bytes[bytes.len().saturating_sub(unframed_len)..]);
            text.push(b'\n');
        }
        Some(text)
    }

    /// Starts the readers if frames begin in or right after `bytes`, and gives how many bytes come before that.
    fn find_start(&mut self, from: Side, bytes: &[u8]) -> Option<usize> {
        if self.may_join_late
            && let Some(is_client) = frame::probe_sender(bytes)
        {
            self.start(if is_client { from } else { !from }, true);
            return Some(0);
        }
        let head = &mut self.heads[from];
        let may_be_switching =
            head.iter().chain(bytes).zip(SWITCHING).all(|(byte, expected)| byte == expected);
        if !may_be_switching || head.len() > HEAD_BYTES {
            head.clear();
            return None;
        }
        let end = http::head_end(head, bytes);
        head.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
        let end = end?;
        if !http::names_websocket(&std::mem::take(head)) {
            return None;
        }
        self.start(!from, false);
        Some(end)
    }

    fn start(&mut self, client: Side, is_joined_late: bool) {
        self.readers = Some(Pair(Side::BOTH.map(|side| FrameReader::new(side == client, is_joined_late))));
    }
}

/// Appends a message as a line. What is not the program's own text goes in square brackets.
fn write_payload(payload: &Payload, text: &mut Vec<u8>) {
    let name = opcode_name(payload.opcode);
    match payload.opcode {
        TEXT => text.extend_from_slice(&payload.bytes),
        BINARY => {
            text.extend(format!("[{name}, {}] ", bytes(payload.bytes.len() as u64)).bytes());
            text.extend_from_slice(&payload.bytes);
        }
        CLOSE => {
            let code = CloseCode::of(&payload.bytes).map(|code| format!(" {code}")).unwrap_or_default();
            let reason =
                close::reason(&payload.bytes).map(|reason| format!(": {reason}")).unwrap_or_default();
            text.extend(format!("[{name}{code}{reason}]").bytes());
        }
        _ => text.extend(format!("[{name}]").bytes()),
    }
    if let Some(flaw) = payload.flaw {
        text.extend(format!("[{}]", flaw.explanation()).bytes());
    }
    if payload.bytes.is_empty() || !text.ends_with(b"\n") {
        text.push(b'\n');
    }
}
