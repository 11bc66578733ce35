//! Puts TLS handshake messages together from CRYPTO frames.

use crate::base::limits::{Cap, CapHits, HANDSHAKE_BYTES};
use crate::base::units::Moment;
use crate::flow::stream::{Chunk, SegmentPayload, StreamReassembler};
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::tls::{MESSAGE_HEADER_LEN, message_len};

/// One side's CRYPTO frames in one packet number space.
#[derive(Clone, Default)]
pub(super) struct CryptoStream {
    /// Puts CRYPTO frames in order, as TCP's segments are.
    reassembler: StreamReassembler,
    /// The memory that `reassembler` holds behind holes.
    held_bytes: usize,
    /// The handshake message under way.
    message: MessageBuffer,
    /// The cap on handshake bytes has been counted for this space, which is done only once.
    has_reached_cap: bool,
}

impl CryptoStream {
    pub(crate) fn buffered_bytes(&self) -> usize {
        self.held_bytes + self.message.bytes.len()
    }

    /// Gives the handshake messages that a CRYPTO frame completes.
    pub(crate) fn on_crypto_frame(
        &mut self,
        offset: u64,
        data: &[u8],
        at: Moment,
        reached: &mut CapHits,
    ) -> Vec<MessageBuffer> {
        let is_in_order = offset as i64 <= self.reassembler.position().unwrap_or(0);
        let is_too_far = offset + data.len() as u64 > HANDSHAKE_BYTES as u64;
        let is_too_much_held = !is_in_order && self.held_bytes > HANDSHAKE_BYTES;
        if is_too_far || is_too_much_held {
            if !std::mem::replace(&mut self.has_reached_cap, true) {
                reached.record(Cap::HandshakeBytes, 1);
            }
            return Vec::new();
        }

        let mut finished = Vec::new();
        let message = &mut self.message;
        let segment =
            SegmentPayload { offset: offset as i64, captured: data, len: data.len() as u32, at, ack: None };
        self.reassembler.start_at(0);
        self.reassembler.on_segment(segment, &mut self.held_bytes, &mut |mut chunk: Chunk| {
            while message.fill_to(&mut chunk, MESSAGE_HEADER_LEN as u64)
                && let Some(len) = message_len(&message.bytes)
                && message.fill_to(&mut chunk, len as u64)
            {
                finished.push(std::mem::take(message));
            }
        });
        finished
    }

    /// Frees what is unfinished. No later CRYPTO frame can be read after that.
    pub(crate) fn drop_buffers(&mut self) {
        *self = CryptoStream { has_reached_cap: true, ..CryptoStream::default() };
        self.reassembler.start_at(i64::MAX);
    }
}
