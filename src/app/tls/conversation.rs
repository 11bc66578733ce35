//! Both directions of a TLS connection: records out of the stream, and handshake messages out of the records.
//!
//! Ciphertext is skipped by its length and never copied.

use super::handshake::{Alert, Handshake};
use super::hello::{self, Hello};
use super::record::{ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, RecordHeader};
use crate::app::gather::Gather;
use crate::app::{Context, Kind};
use crate::decode::reader::uint;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::units::Moment;

/// Browsers refuse certificate chains, the largest messages, well below this.
const MAX_MESSAGE_BYTES: usize = 256 << 10;
const MAX_ALERTS: usize = 8;

#[derive(Clone, Default)]
struct Half {
    /// The record being read: its header and, if it is in the clear, its content.
    record: Gather,
    header: Option<RecordHeader>,
    /// Bytes of an encrypted record still to pass.
    to_skip: u64,
    /// The record belongs to a request or a response.
    is_in_turn: bool,
    /// A handshake message that spans records.
    message: Gather,
    is_encrypting: bool,
    has_sent_finished: bool,
    is_lost: bool,
}

#[derive(Clone, Default)]
pub struct Conversation {
    halves: Pair<Half>,
    client: Option<Side>,
    is_confirmed: bool,
    handshake: Handshake,
}

/// The length of the handshake message at the start of `bytes`, with its header.
fn message_len(bytes: &[u8]) -> Option<usize> {
    bytes.get(1..4).map(|len| 4 + uint(len) as usize)
}

impl Conversation {
    pub fn client(&self) -> Option<Side> {
        self.client
    }

    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn is_lost(&self, side: Side) -> bool {
        self.halves[side].is_lost
    }

    /// `None` unless a hello was seen.
    pub fn into_handshake(self) -> Option<Handshake> {
        self.client.map(|_| self.handshake)
    }

    #[inline]
    pub fn read(&mut self, from: Side, mut chunk: Chunk, cx: &mut Context) {
        let is_client = self.client == Some(from);
        while chunk.wire_len() > 0 {
            let (half, before) = (&mut self.halves[from], chunk);
            if half.is_lost && !(chunk.starts_segment() && RecordHeader::parse(chunk.bytes).is_some()) {
                if half.is_in_turn {
                    self.handshake.cover(is_client, &chunk, chunk.offset + chunk.wire_len() as i64);
                }
                return;
            }
            half.is_lost = false;
            match half.header {
                None if !half.record.fill_to(&mut chunk, RecordHeader::LEN as u64) => return,
                None => self.begin_record(from, &before, cx),
                Some(_) if half.to_skip > 0 => {
                    chunk.advance(half.to_skip);
                    half.to_skip -= (chunk.offset - before.offset) as u64;
                    if let (Some(source), Some(_)) = (before.source, cx.outlet.frame) {
                        half.record.note_frame(source.at.frame);
                    }
                    if half.is_in_turn {
                        self.handshake.cover(is_client, &before, chunk.offset);
                    }
                    if half.to_skip == 0 {
                        cx.outlet.note(
                            Kind::TlsRecord { is_encrypted: true },
                            &half.record,
                            0..RecordHeader::LEN,
                        );
                        half.end_record();
                    }
                }
                Some(header) if half.record.fill_to(&mut chunk, header.total_len()) => {
                    self.take_clear_record(from, header, chunk.ready, cx)
                }
                Some(_) => return,
            }
        }
    }

    fn begin_record(&mut self, from: Side, chunk: &Chunk, cx: &mut Context) {
        let (half, peer) = self.halves.split(from);
        half.header = RecordHeader::parse(&half.record.bytes);
        let Some(header) = half.header else {
            half.end_record();
            (half.is_lost, half.message) = (true, Gather::default());
            return;
        };
        self.is_confirmed = true;
        let is_clear =
            header.kind == CHANGE_CIPHER_SPEC || (header.kind != APPLICATION_DATA && !half.is_encrypting);
        if header.len == 0 {
            return half.end_record();
        } else if is_clear {
            return;
        }
        (half.to_skip, half.is_in_turn) = (header.len.into(), false);
        let (handshake, is_client) = (&mut self.handshake, self.client == Some(from));
        let is_finished_message = match () {
            // In TLS 1.3 it looks like data. What the client sends before the ServerHello is early data.
            _ if handshake.is_tls13() => {
                is_client && !half.has_sent_finished && handshake.server_hello.is_some()
            }
            _ => header.kind == HANDSHAKE && !half.has_sent_finished,
        };
        if is_finished_message {
            half.has_sent_finished = true;
            if handshake.is_tls13() || peer.has_sent_finished {
                handshake.finished.get_or_insert(chunk.ready);
            }
        } else if header.kind == APPLICATION_DATA
            && self.client.is_some()
            && (half.has_sent_finished || peer.has_sent_finished)
        {
            // With False Start, the client's data does not wait for the server's Finished.
            handshake.finished.get_or_insert(chunk.ready);
            half.is_in_turn = handshake.begin_record(header.len, (from, is_client), chunk, cx.tcp);
        }
    }

    fn take_clear_record(&mut self, from: Side, header: RecordHeader, at: Moment, cx: &mut Context) {
        let half = &mut self.halves[from];
        half.header = None;
        let record = std::mem::take(&mut half.record);
        let content = record.bytes.get(RecordHeader::LEN..).unwrap_or_default();
        // In a capture that starts late, only the content shows that a record is encrypted.
        let is_encrypted = match header.kind {
            ALERT => header.len != 2,
            HANDSHAKE => {
                half.message.wire_len == 0
                    && content.first_chunk().is_some_and(|[kind, high]| *kind > 25 || *high > 3)
            }
            _ => false,
        };
        cx.outlet.note(
            Kind::TlsRecord { is_encrypted },
            &record,
            0..if header.kind == HANDSHAKE { RecordHeader::LEN } else { record.bytes.len() },
        );
        match (header.kind, content) {
            _ if is_encrypted => {}
            // TLS 1.3 sends one only to look like 1.2, perhaps before a second ClientHello.
            (CHANGE_CIPHER_SPEC, _) => {
                half.is_encrypting = !self.handshake.is_tls13()
                    && (self.handshake.server_hello.is_some() || self.client != Some(from))
            }
            (ALERT, &[level, description]) if self.handshake.alerts.len() < MAX_ALERTS => {
                self.handshake.alerts.push(Alert {
                    from_client: self.client == Some(from),
                    is_fatal: level == 2,
                    description,
                    at,
                });
            }
            (HANDSHAKE, _) => self.take_handshake_record(from, record, at, cx),
            _ => {}
        }
    }

    fn take_handshake_record(&mut self, from: Side, record: Gather, at: Moment, cx: &mut Context) {
        let is_cut = record.is_cut();
        let mut pending = std::mem::take(&mut self.halves[from].message);
        let (mut gather, mut start) = (record, RecordHeader::LEN);
        if pending.wire_len > 0 {
            pending.bytes.extend_from_slice(&gather.bytes[start..]);
            gather.frames().for_each(|frame| pending.note_frame(frame));
            // Record headers lie between its parts, so it is no run of any one frame.
            if pending.later_frames.is_empty() {
                pending.later_frames.push(at.frame);
            }
            (gather, start) = (pending, 0);
        }
        while start < gather.bytes.len() {
            let end = start + message_len(&gather.bytes[start..]).unwrap_or(4);
            if end > gather.bytes.len() && !is_cut && end - start <= MAX_MESSAGE_BYTES {
                gather.bytes.drain(..start);
                gather.wire_len = gather.bytes.len() as u64;
                self.halves[from].message = gather;
                return;
            }
            let range = start..end.min(gather.bytes.len());
            self.take_message(
                from,
                &gather.bytes[range.clone()],
                gather.first.map_or(at, |source| source.at),
            );
            cx.outlet.note(Kind::TlsHandshake { is_tls13: self.handshake.is_tls13() }, &gather, range);
            start = end;
        }
    }

    fn take_message(&mut self, from: Side, message: &[u8], at: Moment) {
        if let Some(hello) = Hello::parse(message) {
            self.client.get_or_insert(if hello.is_client { from } else { !from });
            self.handshake.take_hello(&hello, at);
        } else if message.first() == Some(&hello::CERTIFICATE) && self.client == Some(!from) {
            self.handshake.take_certificate(message);
        }
    }
}

impl Half {
    /// Keeps the buffer, since most records need only their header in it.
    fn end_record(&mut self) {
        self.header = None;
        self.record.bytes.clear();
        self.record.later_frames.clear();
        (self.record.wire_len, self.record.first) = (0, None);
    }
}
