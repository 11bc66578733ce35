//! Acts on what records hold, whether they came in the clear or were decrypted: handshake messages, alerts and data.

use super::ciphertext::Ciphertext;
use super::decryption::Decryption;
use super::hello::{self, Hello};
use super::key_schedule::DecryptedRecord;
use super::outcome::CLOSE_NOTIFY;
use super::parser::TlsParser;
use super::record::{ALERT, APPLICATION_DATA, HANDSHAKE, RecordHeader};
use super::ssl2::Ssl2Hello;
use super::{DecryptError, LoggedSession, MESSAGE_HEADER_LEN, TlsMessage, message_len};
use crate::base::limits::{Cap, HANDSHAKE_BYTES};
use crate::base::units::Moment;
use crate::flow::Side;
use crate::flow::stream::ChunkSource;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::{StreamContext, StreamSession};

/// How many TLS connections inside each other are decrypted: one to a proxy, and one through it to a server.
const MAX_DEPTH: u8 = 2;

impl TlsParser {
    /// Reads the handshake messages in `record`, which ended at `at`. A record in the clear still has its header.
    pub(super) fn on_handshake_record(
        &mut self,
        from: Side,
        record: MessageBuffer,
        is_decrypted: bool,
        at: Moment,
        cx: &mut StreamContext,
    ) {
        let is_cut = record.is_cut();
        let content_at = if is_decrypted { 0 } else { RecordHeader::LEN };
        let partial = std::mem::take(&mut self.directions[from].partial_message);
        let (mut buffer, mut start) = if partial.wire_len > 0 {
            (joined(partial, &record, content_at, at), 0)
        } else {
            (record, content_at)
        };

        while start < buffer.bytes.len() {
            let len = message_len(&buffer.bytes[start..]).unwrap_or(MESSAGE_HEADER_LEN);
            let is_too_long = len > HANDSHAKE_BYTES;
            // After a gap or a late start, the length may be any three bytes from inside a message.
            let is_length_certain = self.client.is_some() && !self.directions[from].has_gap;
            if is_too_long && is_length_certain {
                cx.events.reached.record(Cap::HandshakeBytes, 1);
            }
            let end = start + len;
            if end > buffer.bytes.len() && !is_cut && !is_too_long {
                // The message goes on in the next record.
                buffer.bytes.drain(..start);
                buffer.wire_len = buffer.bytes.len() as u64;
                self.directions[from].partial_message = buffer;
                return;
            }

            let range = start..end.min(buffer.bytes.len());
            let message = &buffer.bytes[range.clone()];
            let shown = TlsMessage::Handshake { is_tls13: self.handshake.is_tls13() };
            cx.events.add_unless_previewed(shown, &buffer, range);
            if is_decrypted {
                self.on_decrypted_message(from, message, cx);
            } else {
                let began = buffer.first.map_or(at, |source| source.at);
                self.on_clear_message(from, message, began, cx);
            }
            start = end;
        }
    }

    /// Acts on a whole `record` that began like a ClientHello in SSL 2's format, and ended at `at`.
    pub(super) fn on_ssl2_hello(
        &mut self,
        from: Side,
        record: &MessageBuffer,
        at: Moment,
        cx: &mut StreamContext,
    ) {
        let Some(hello) = Ssl2Hello::parse(&record.bytes) else {
            self.directions[from].is_out_of_sync = true;
            return;
        };
        self.is_confirmed = true;
        self.directions[from].has_sent_record = true;
        let began = record.first.map_or(at, |source| source.at);
        self.on_clear_message(from, &hello.to_client_hello(), began, cx);
        cx.events.add_unless_previewed(TlsMessage::Ssl2Hello, record, 0..record.bytes.len());
    }

    /// Acts on a handshake message that was sent in the clear, and began at `at`.
    fn on_clear_message(&mut self, from: Side, message: &[u8], at: Moment, cx: &mut StreamContext) {
        let Some(hello) = Hello::parse(message) else {
            if self.client == Some(!from) {
                self.handshake.on_server_message(message);
            }
            return;
        };
        self.client.get_or_insert(if hello.is_client { from } else { !from });
        self.handshake.on_hello(&hello, at);
        if hello.is_client {
            return self.on_client_hello(from, &hello, cx);
        }

        let Some(decryption) = &mut self.decryption else { return };
        decryption.parameters.on_server_hello(&hello);
        if hello.is_retry_request() {
            decryption.on_early_data_rejected();
        } else if self.handshake.has_unsupported_cipher() {
            self.decryption = None;
        } else {
            decryption.inner.on_alpn(self.handshake.alpn.as_deref());
        }
    }

    /// Starts keeping ciphertext if the key log has this ClientHello's session, or may come to have it.
    fn on_client_hello(&mut self, client: Side, hello: &Hello, cx: &mut StreamContext) {
        let Some(session) = LoggedSession::new(hello, cx.keys, cx.events) else {
            if self.decryption.is_none() {
                self.handshake.decrypt_error = Some(DecryptError::SnapLength);
            }
            return;
        };
        self.handshake.inner_sni = session.inner_server_name().map(str::to_owned);
        if self.decryption.is_none() && (self.depth >= MAX_DEPTH || !session.may_be_known(cx.keys)) {
            self.handshake.decrypt_error = Some(DecryptError::NoKey);
            return cx.keys.on_missed(session.random);
        }
        let new_decryption = || Box::new(Decryption::new(client, StreamSession::inside_tls(self.depth + 1)));
        self.decryption.get_or_insert_with(new_decryption).parameters.on_client_hello(session);
    }

    /// Acts on a handshake message that was decrypted.
    fn on_decrypted_message(&mut self, from: Side, message: &[u8], cx: &mut StreamContext) {
        let Some(decryption) = &mut self.decryption else { return };
        if let Some(hello) = Hello::parse(message) {
            // This is a renegotiation. The report goes on describing the first handshake.
            if !hello.is_client {
                decryption.parameters.on_server_hello(&hello);
            } else if let Some(session) = LoggedSession::new(&hello, cx.keys, cx.events) {
                decryption.parameters.on_client_hello(session);
            }
            return;
        }
        if self.client != Some(!from) {
            return;
        }
        self.handshake.on_server_message(message);
        if let Some(mut extensions) = hello::encrypted_extensions(message) {
            if !extensions.any(|extension| extension.kind == hello::EARLY_DATA) {
                decryption.on_early_data_rejected();
            }
            decryption.inner.on_alpn(self.handshake.alpn.as_deref());
        }
    }

    /// Reads the queued records that can be decrypted by now. `sender` sent the frame that is being analyzed.
    pub(super) fn decrypt_queued(&mut self, sender: Side, cx: &mut StreamContext) {
        while let Some(decryption) = &mut self.decryption {
            let Some((ciphertext, record)) = decryption.decrypt_next(&mut self.handshake, cx) else {
                decryption.pass_on_ends_of_stream(cx);
                return;
            };
            // A record that had to wait for its key is not shown on a frame of the other direction.
            let current_frame = cx.events.frame;
            if ciphertext.from != sender {
                cx.events.frame = None;
            }
            let outer_record =
                cx.events.enter_plaintext(TlsMessage::Plaintext { kind: record.kind }, &record.plaintext);
            self.on_decrypted_record(&ciphertext, record, cx);
            cx.events.leave_plaintext(outer_record);
            cx.events.frame = current_frame;
        }
    }

    /// Acts on `record`, which `ciphertext` decrypted to.
    fn on_decrypted_record(
        &mut self,
        ciphertext: &Ciphertext,
        record: DecryptedRecord,
        cx: &mut StreamContext,
    ) {
        let Some(decryption) = &mut self.decryption else { return };
        let Some(ended) = ciphertext.ended() else { return };
        let from = ciphertext.from;
        let len = record.plaintext.len();
        if record.skipped_before > 0 {
            self.directions[from].partial_message = MessageBuffer::default();
        }
        match (record.kind, &record.plaintext[..]) {
            (APPLICATION_DATA, plaintext) => {
                let missing = 0;
                cx.events.add_application_data(from, decryption.inner.tls_depth(), len, missing);
                ciphertext
                    .as_chunks(plaintext, len as u64, |chunk| decryption.inner.on_data(from, chunk, cx));
            }
            (ALERT, &[level, description]) => {
                self.handshake.on_alert(self.client == Some(from), level, description, ended);
                if description == CLOSE_NOTIFY {
                    decryption.on_end_of_stream(from);
                }
            }
            (HANDSHAKE, _) => {
                let buffer = MessageBuffer {
                    bytes: record.plaintext,
                    wire_len: len as u64,
                    first: ciphertext
                        .first_source()
                        .map(|source| ChunkSource { payload_offset: 0, ..source }),
                    later_frames: Vec::new(),
                };
                let is_decrypted = true;
                self.on_handshake_record(from, buffer, is_decrypted, ended, cx);
            }
            _ => {}
        }
    }
}

/// The `partial` message of earlier records, followed by the content of `record`, which ended at `at`.
fn joined(
    mut partial: MessageBuffer,
    record: &MessageBuffer,
    content_at: usize,
    at: Moment,
) -> MessageBuffer {
    partial.bytes.extend_from_slice(&record.bytes[content_at..]);
    for frame in record.frames() {
        partial.add_frame(frame);
    }
    // Record headers lie between its parts, so even in one frame it must be shown as put together.
    if partial.later_frames.is_empty() {
        partial.later_frames.push(at.frame);
    }
    partial
}
