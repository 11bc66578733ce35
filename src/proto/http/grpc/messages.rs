//! Splits one side's body into messages. Each follows a byte of flags and four bytes of length.

use super::{GrpcMessage, GrpcStatus};
use crate::decode::reader::be32;
use crate::flow::stream::Chunk;
use crate::proto::EventSink;
use crate::proto::message_buffer::MessageBuffer;

pub(super) const PREFIX_LEN: usize = 5;
pub(super) const COMPRESSED: u8 = 0x01;
/// gRPC-Web ends a response with its trailers as text, in a message with this flag.
pub(super) const TRAILERS: u8 = 0x80;
/// The most that is kept of a message in order to show it. Each open call may hold this much.
const MAX_KEPT_BYTES: u64 = 16 << 10;
/// The most messages of one DATA frame that are shown.
const MAX_SHOWN: usize = 256;

/// The length of the message that `bytes` start with, counting its prefix. `None` if they start with none.
pub(super) fn message_len(bytes: &[u8]) -> Option<u64> {
    if bytes.first()? & !(COMPRESSED | TRAILERS) != 0 {
        return None;
    }
    Some(PREFIX_LEN as u64 + u64::from(be32(bytes, 1)?))
}

/// A message, or as much of it as has gone by.
#[derive(Clone, Debug, Default)]
struct Message {
    kept: MessageBuffer,
    /// How many of its bytes have gone by, kept or not.
    position: u64,
    /// It came in more than one piece of the body, so other bytes may lie between its parts in a packet.
    is_split: bool,
}

/// Follows the messages that one side of a call sends.
#[derive(Clone, Debug, Default)]
pub(super) struct MessageReader {
    current: Message,
    whole_messages: u64,
    /// Where its messages start is unknown.
    is_out_of_sync: bool,
    /// Whole messages that wait to be shown after the DATA frame that ended them.
    unshown: Vec<Message>,
}

impl MessageReader {
    /// How many whole messages there have been, unless some may have been missed.
    pub(super) fn count(&self) -> Option<u64> {
        (!self.is_out_of_sync).then_some(self.whole_messages)
    }

    pub(super) fn lose_sync(&mut self) {
        *self = MessageReader { is_out_of_sync: true, ..MessageReader::default() };
    }

    /// Reads the first `count` bytes of `chunk`, and gives the status if gRPC-Web's trailers end there.
    pub(super) fn read(&mut self, mut chunk: Chunk, mut count: u64, is_shown: bool) -> Option<GrpcStatus> {
        let mut status = None;
        self.current.is_split = self.current.position > 0;
        while count > 0 && !self.is_out_of_sync {
            let message = &mut self.current;
            let part_end = message_len(&message.kept.bytes).unwrap_or(PREFIX_LEN as u64);
            let part_len = count.min(part_end - message.position);
            let is_trailers = message.kept.bytes.first() == Some(&TRAILERS);
            let most_kept = if is_shown || is_trailers { MAX_KEPT_BYTES } else { PREFIX_LEN as u64 };
            message.kept.append_prefix(chunk, message.position, part_len, most_kept);
            chunk.advance(part_len);
            message.position += part_len;
            count -= part_len;

            match message_len(&message.kept.bytes) {
                None if message.position == PREFIX_LEN as u64 => self.lose_sync(),
                Some(len) if message.position == len => status = self.on_message(is_shown).or(status),
                _ => {}
            }
        }
        status
    }

    fn on_message(&mut self, is_shown: bool) -> Option<GrpcStatus> {
        let mut status = None;
        match self.current.kept.bytes.split_at_checked(PREFIX_LEN) {
            Some(([TRAILERS, ..], text)) => status = status_in_trailers(text),
            Some(([flags, ..], _)) if flags & TRAILERS == 0 => self.whole_messages += 1,
            _ => {}
        }
        if is_shown && self.unshown.len() < MAX_SHOWN {
            self.unshown.push(self.current.clone());
        }
        self.current.kept.clear();
        self.current.position = 0;
        self.current.is_split = false;
        status
    }

    /// Adds to the current frame the messages that have ended since the last call.
    pub(super) fn show(&mut self, events: &mut EventSink) {
        for Message { kept, is_split, .. } in self.unshown.drain(..) {
            if is_split {
                let frames = kept.frames().collect();
                events.add_joined(GrpcMessage, kept.bytes, frames);
            } else {
                events.add_message(GrpcMessage, &kept);
            }
        }
    }
}

/// Finds `grpc-status` among lines that are written like the headers of HTTP/1.
fn status_in_trailers(text: &[u8]) -> Option<GrpcStatus> {
    let text = String::from_utf8_lossy(text);
    let mut headers = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = headers.find(|(name, _)| name.eq_ignore_ascii_case("grpc-status"))?;
    GrpcStatus::parse(value.trim().as_bytes())
}
