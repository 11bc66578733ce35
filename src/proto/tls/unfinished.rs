//! What a connection had under way when it ended: a flight of its handshake, a record, or a request that is not read.

use super::handshake::Handshake;
use super::parser::TlsParser;
use super::record::{ALERT, MAJOR_VERSION, RecordHeader};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::parser::Unfinished;
use crate::proto::{Extent, StreamContext, Turn};

/// An alert, or HTTP/2's GOAWAY, fits in this many bytes with its record's header and any cipher's padding and tag.
const LARGEST_GOODBYE: usize = 100;

impl TlsParser {
    /// Adds `chunk` to the flight that `from` is sending, or starts a new one if the other side has sent since.
    pub(super) fn extend_flight(&mut self, from: Side, chunk: &Chunk) {
        // A goodbye is no step of the handshake.
        if chunk.starts_segment() && chunk.bytes.starts_with(&[ALERT, MAJOR_VERSION]) {
            return;
        }
        let (direction, peer) = self.directions.split(from);
        // Without the TCP handshake, only the other side's ACK shows that this side's first bytes were missed.
        if direction.flight.is_none() && peer.last_ack.is_some_and(|ack| ack < chunk.offset) {
            direction.may_lack_start = true;
        }
        direction.last_ack = chunk.source.and_then(|source| source.ack);
        let peer_last = peer.flight.as_ref().map(|flight| flight.last.frame);
        direction.flight.take_if(|flight| Some(flight.last.frame) < peer_last);
        let flight = direction.flight.get_or_insert_with(|| Extent::starting_with(chunk));
        flight.cover(chunk, chunk.offset + chunk.wire_len() as i64);
    }

    /// The client's last flight, with the server's answer to it. `None` if the handshake's end may have been missed.
    pub(super) fn last_flights(&self, client: Side, handshake: &Handshake) -> Option<Turn> {
        let is_unsure = |side: Side| self.directions[side].has_gap || self.directions[side].is_out_of_sync;
        let answer = self.directions[!client].flight.clone();
        if answer.is_some() && (is_unsure(client) || is_unsure(!client) || handshake.server_hello.is_none()) {
            return None;
        }
        let request = self.directions[client].flight.clone()?;
        let response = answer.filter(|answer| answer.first.frame > request.last.frame);
        Some(Turn { request: Some(request), response, ..Turn::default() })
    }

    /// Deals with the record that `from` had under way when its stream ended.
    ///
    /// If the connection ended there, the inner protocol has missed nothing that its receiver got.
    pub(super) fn queue_cut_record(&mut self, from: Side, cx: &StreamContext) {
        let Some(decryption) = &mut self.decryption else { return };
        let direction = &self.directions[from];
        let has_connection_ended = cx.tcp.is_reset() || cx.tcp.sender(from).fin().is_some();
        if has_connection_ended && !direction.has_gap && !direction.is_out_of_sync {
            decryption.discard_record(from);
        } else {
            decryption.queue_unframed(from);
        }
    }

    /// What the records show each side to have under way.
    #[inline]
    pub(super) fn unfinished(&self) -> Pair<Unfinished> {
        // A failed handshake and a fatal alert have findings of their own.
        let handshake = &self.handshake;
        let is_in_handshake = self.client.is_some() && handshake.finished.is_none();
        if is_in_handshake || handshake.obstacle.is_some() || handshake.stop().is_some() {
            return Unfinished::NOTHING;
        }
        Pair(Side::BOTH.map(|side| Unfinished {
            awaits_answer: self.awaits_answer(side),
            is_mid_record: self.directions[side].ciphertext_left > 0,
        }))
    }

    fn awaits_answer(&self, side: Side) -> bool {
        if let Some(client) = self.client {
            return side == client && self.handshake.awaits_answer();
        }
        // Without the hellos no turns are kept, and only its size tells a request from a goodbye.
        let last_frame = |side: Side| self.directions[side].flight.as_ref().map(|flight| flight.last.frame);
        let record_len = RecordHeader::LEN + usize::from(self.directions[side].ciphertext_len);
        last_frame(side) > last_frame(!side) && record_len > LARGEST_GOODBYE
    }
}
