//! Takes a database's messages out of a stream, and keeps only the start of each.

use crate::flow::stream::Chunk;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::{Extent, StreamContext};

/// A buffer of more than this is freed after its message, so that idle connections hold little.
const LARGEST_REUSED_BYTES: usize = 2048;

/// A message that is being read, or has just been.
#[derive(Clone)]
pub(crate) struct WireMessage {
    /// Its first bytes. The rest is only counted, so a value of any size costs no memory.
    pub kept: MessageBuffer,
    pub extent: Extent,
    /// Its length so far. Under TLS that differs from the length of its extent.
    pub len: u64,
}

impl WireMessage {
    /// An empty message at the start of `chunk`.
    pub(crate) fn starting_with(chunk: &Chunk) -> WireMessage {
        WireMessage { kept: MessageBuffer::default(), extent: Extent::starting_with(chunk), len: 0 }
    }

    /// Moves up to `count` bytes out of `chunk`, and keeps those among the message's first `kept_len`.
    pub(crate) fn take(&mut self, chunk: &mut Chunk, count: u64, kept_len: u64, cx: &StreamContext) {
        let count = count.min(chunk.wire_len());
        if count == 0 {
            return;
        }
        let mut before = *chunk;
        chunk.advance(count);
        self.extent.cover(&before, chunk.offset);
        // Beyond the kept bytes, only the frames that carry the message are listed.
        if self.len < kept_len {
            self.kept.append(&mut before, count.min(kept_len - self.len));
        } else if cx.events.is_frame_shown()
            && let Some(source) = before.source
        {
            self.kept.add_frame(source.at.frame);
        }
        self.len += count;
    }

    /// All of `chunk`, as a message of which nothing is kept.
    pub(crate) fn unread(chunk: &Chunk) -> WireMessage {
        let mut message = WireMessage::starting_with(chunk);
        message.kept.first = chunk.source;
        message.extent.cover(chunk, chunk.offset + chunk.wire_len() as i64);
        message
    }

    /// How much of the other direction its sender had received.
    pub(crate) fn ack(&self) -> Option<i64> {
        self.kept.first?.ack
    }
}

/// What a message's header says of it.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// Its length with the header.
    pub len: u64,
    /// How much of that is worth keeping.
    pub kept_len: u64,
}

/// How far a message has come.
pub(crate) enum Read {
    More,
    /// It has ended. The capture may lack bytes after its header.
    Whole(WireMessage),
    /// Its header was not captured, or is not the protocol's.
    Lost,
}

/// Reads one side's messages, in a protocol whose headers state their length.
#[derive(Clone, Default)]
pub(crate) struct MessageReader {
    message: Option<WireMessage>,
    /// The memory of the message before.
    spare: MessageBuffer,
    /// Where its messages start is unknown.
    pub is_out_of_sync: bool,
}

impl MessageReader {
    pub(crate) fn out_of_sync() -> MessageReader {
        MessageReader { is_out_of_sync: true, ..MessageReader::default() }
    }

    /// Consumes `chunk` up to the end of the message under way. `layout_of` is given at least `header_len` bytes.
    pub(crate) fn read(
        &mut self,
        chunk: &mut Chunk,
        header_len: usize,
        layout_of: impl FnOnce(&[u8]) -> Option<Layout>,
        cx: &StreamContext,
    ) -> Read {
        let message = self.message.get_or_insert_with(|| WireMessage {
            kept: std::mem::take(&mut self.spare),
            ..WireMessage::starting_with(chunk)
        });
        message.take(chunk, (header_len as u64).saturating_sub(message.len), header_len as u64, cx);
        let has_header = message.kept.bytes.len() >= header_len;
        if !has_header && !message.kept.is_cut() {
            return Read::More;
        }
        let layout = if has_header { layout_of(&message.kept.bytes) } else { None };
        let Some(layout) = layout else {
            *self = MessageReader::out_of_sync();
            return Read::Lost;
        };
        message.take(chunk, layout.len.saturating_sub(message.len), layout.kept_len, cx);
        match self.message.take_if(|message| message.len >= layout.len) {
            Some(message) => Read::Whole(message),
            None => Read::More,
        }
    }

    /// Takes back a message that has been dealt with, to use its memory for the next.
    pub(crate) fn recycle(&mut self, mut message: WireMessage) {
        if message.kept.bytes.capacity() <= LARGEST_REUSED_BYTES {
            message.kept.clear();
            self.spare = message.kept;
        }
    }

    /// Gives up the message under way, if there is one.
    pub(crate) fn take_unfinished(&mut self) -> Option<WireMessage> {
        self.message.take()
    }

    /// The first byte of the message under way, if there is one.
    pub(crate) fn first_byte(&self) -> Option<u8> {
        self.message.as_ref()?.kept.bytes.first().copied()
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.message.as_ref().map_or(0, |message| message.kept.bytes.len())
    }
}
