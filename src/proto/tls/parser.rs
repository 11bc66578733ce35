//! Splits both directions of a TLS connection into records.
//!
//! Without the connection's keys, ciphertext is skipped by its length and never copied.

use super::decryption::Decryption;
use super::handshake::{Alert, Handshake};
use super::hello::{CLIENT_HELLO, COMPRESSED_CERTIFICATE, SERVER_HELLO};
use super::record::{
    self, ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, MAJOR_VERSION, RecordHeader,
};
use super::{DecryptError, Obstacle, TlsMessage, TlsTransaction, ssl2};
use crate::base::limits::HANDSHAKE_BYTES;
use crate::base::units::Moment;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};
use crate::proto::transaction::{ConnectionContext, Transaction};
use crate::proto::{AppProtocol, Extent};

/// How an encrypted record starts in TLS 1.2 and 1.3.
const DATA_RECORD_START: [u8; 3] = [APPLICATION_DATA, MAJOR_VERSION, 3];
/// An alert in the clear is its level and its description.
const CLEAR_ALERT_LEN: u16 = 2;
/// In TLS 1.3 an alert is followed by its content type and a tag of 16 bytes. A Finished is far longer.
const ENCRYPTED_ALERT_LEN: u16 = CLEAR_ALERT_LEN + 1 + 16;

pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    if !record::could_start(probe.bytes) && !ssl2::could_start(probe.bytes, probe.is_stream_start) {
        return None;
    }
    Some(Box::new(TlsParser { depth: probe.tls_depth, ..TlsParser::default() }))
}

/// What one side is sending.
#[derive(Clone, Default)]
pub(super) struct Direction {
    /// The record under way: its header and, if it is in the clear, its content.
    record: MessageBuffer,
    /// That record's header, once all of it has come.
    header: Option<RecordHeader>,
    /// How many bytes of an encrypted record have yet to come.
    pub ciphertext_left: u64,
    /// The length of the latest encrypted record.
    pub ciphertext_len: u16,
    /// The latest encrypted record is part of a request or a response.
    is_in_turn: bool,
    /// A handshake message that an earlier record began.
    pub partial_message: MessageBuffer,
    has_sent_change_cipher_spec: bool,
    /// Its handshake messages and alerts are encrypted from here on, as after ChangeCipherSpec in TLS 1.2.
    is_encrypting: bool,
    has_sent_finished: bool,
    /// Where its records start is unknown.
    pub is_out_of_sync: bool,
    /// The capture lacks some of its bytes.
    pub has_gap: bool,
    pub has_sent_record: bool,
    pub may_lack_start: bool,
    /// How much of the other direction it had received when it last sent, until the handshake has finished.
    pub last_ack: Option<i64>,
    /// What it has sent since the other side last did, until the handshake has finished.
    pub flight: Option<Extent>,
}

/// Reads one TLS connection. What the records hold is dealt with in [`super::content`].
#[derive(Clone, Default)]
pub(super) struct TlsParser {
    pub directions: Pair<Direction>,
    /// Known from the first hello that was read.
    pub client: Option<Side>,
    /// A whole record header has been read, so the connection is TLS.
    pub is_confirmed: bool,
    /// How many TLS connections this one lies inside.
    pub depth: u8,
    pub handshake: Handshake,
    /// The side that sent the first alert in the clear. Without a hello, only the flow can tell which role it has.
    first_to_alert: Option<Side>,
    /// Present only while there are keys for the connection, or may yet be.
    pub decryption: Option<Box<Decryption>>,
}

impl StreamParser for TlsParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        self.directions[from].has_gap |= chunk.missing > 0;
        if self.handshake.finished.is_none() {
            self.extend_flight(from, chunk);
        }
        while chunk.wire_len() > 0 {
            let direction = &mut self.directions[from];
            match direction.header {
                _ if direction.is_out_of_sync => self.resync(from, chunk, cx),
                None => self.read_header(from, chunk, cx),
                Some(_) if direction.ciphertext_left > 0 => self.read_ciphertext(from, chunk, cx),
                Some(header) => {
                    if direction.record.fill_to(chunk, header.total_len()) {
                        self.on_clear_record(from, header, chunk.ready, cx);
                    }
                }
            }
        }
        self.pass_on_transactions(parsed);
        if self.is_confirmed {
            parsed.protocol = Some(AppProtocol::Tls);
            parsed.client = parsed.client.or(self.client);
        } else if self.directions[from].is_out_of_sync {
            return Next::Probe;
        }
        Next::Continue
    }

    fn on_end_of_stream(&mut self, from: Side, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.queue_cut_record(from, cx);
        let Some(decryption) = &mut self.decryption else { return };
        decryption.on_end_of_stream(from);
        self.decrypt_queued(from, cx);
        self.pass_on_transactions(parsed);
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        let Some(decryption) = &mut self.decryption else { return };
        decryption.stop_waiting_for_keys();
        self.queue_cut_record(Side::First, cx);
        self.queue_cut_record(Side::Second, cx);
        self.decrypt_queued(Side::First, cx);

        let Some(decryption) = &mut self.decryption else { return };
        if !decryption.parameters.session.is_known(cx.keys) {
            self.handshake.decrypt_error = Some(DecryptError::NoKey);
        }
        decryption.on_close(cx);
        self.pass_on_transactions(parsed);
    }

    fn buffered_bytes(&self) -> usize {
        let mut bytes = self.decryption.as_ref().map_or(0, |decryption| decryption.buffered_bytes());
        for direction in &self.directions.0 {
            bytes += direction.record.bytes.len() + direction.partial_message.bytes.len();
        }
        bytes
    }

    fn can_preview(&self) -> bool {
        true
    }

    fn reading(&self) -> Reading {
        match self.decryption.as_ref().map(|decryption| decryption.inner.reading()) {
            None | Some(Reading::Nothing) => self.handshake.reading(self.unfinished()),
            Some(inner) => inner,
        }
    }

    fn server_name(&self) -> Option<&str> {
        self.handshake.sni.as_deref()
    }

    /// Gives its handshake if a hello or a fatal alert was seen, and then the handshake of a TLS connection inside it.
    fn take_connection_transactions(&mut self, connection: &ConnectionContext) -> Vec<Box<dyn Transaction>> {
        let mut handshake = std::mem::take(&mut self.handshake);
        let outer_wait = handshake.span().map(|(start, end)| end - start).unwrap_or_default();
        let mut handshakes: Vec<Box<dyn Transaction>> = Vec::new();
        if let Some(client) = self.client.take() {
            if handshake.finished.is_none() && handshake.client_hello.is_some() {
                handshake.unfinished_flights = self.last_flights(client, &handshake).map(Box::new);
            }
            handshakes.push(Box::new(TlsTransaction::new(handshake, connection)));
        } else if let Some(alert) = handshake.alerts.first().filter(|alert| alert.is_failure())
            && let Some(end) = &connection.end
        {
            handshake.alerts = vec![Alert { from_client: self.first_to_alert == Some(end.client), ..*alert }];
            handshakes.push(Box::new(TlsTransaction::new(handshake, connection)));
        }
        if let Some(decryption) = &mut self.decryption {
            let setup = connection.setup_with_preamble(outer_wait);
            let connection = ConnectionContext { setup, ..connection.clone() };
            handshakes.extend(decryption.inner.take_connection_transactions(&connection));
        }
        handshakes
    }
}

impl TlsParser {
    /// Moves the transactions that were finished in the plaintext to `parsed`, marked as decrypted.
    #[inline]
    fn pass_on_transactions(&mut self, parsed: &mut Parsed) {
        let Some(decryption) = &mut self.decryption else { return };
        parsed.has_stopped_request |= decryption.inner.parsed.has_stopped_request;
        for mut transaction in decryption.inner.parsed.transactions.drain(..) {
            if let Some(open) = transaction.turn_mut().and_then(|turn| turn.open.as_mut())
                && open.stop.is_none()
            {
                open.stop = self.handshake.stop();
            }
            // With TLS inside TLS, the inner handshake is the one that a request waited for.
            if let Some(turn) = transaction.turn_mut()
                && !turn.is_decrypted
            {
                turn.is_decrypted = true;
                if turn.previous_end.is_none() {
                    turn.tls_handshake = self.handshake.span();
                    turn.is_tls_ended_by_server = self.handshake.is_ended_by_server();
                }
            }
            parsed.transactions.push(transaction);
        }
    }

    /// Where the next record starts in `chunk`, after sync was lost.
    ///
    /// Ciphertext can look like a header, so inside a segment one is believed only where decrypting will check it.
    fn find_record(&self, chunk: &Chunk) -> Option<usize> {
        let starts_record = |at: usize| RecordHeader::parse(&chunk.bytes[at..]).is_some();
        if chunk.starts_segment() && starts_record(0) {
            Some(0)
        } else if self.decryption.is_some() {
            memchr::memmem::find_iter(chunk.bytes, &DATA_RECORD_START).find(|&at| starts_record(at))
        } else {
            None
        }
    }

    /// Skips to the next record in `chunk`.
    fn resync(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext) {
        let record_at = self.find_record(chunk);
        let before = *chunk;
        chunk.advance(record_at.map_or(chunk.wire_len(), |at| at as u64));
        if self.directions[from].is_in_turn && chunk.offset > before.offset {
            self.handshake.extend_turn(self.client == Some(from), &before, chunk.offset);
        }
        self.keep_for_decryption(from, &before, chunk.offset);
        self.decrypt(from, Decryption::queue_unframed, cx);
        self.directions[from].is_out_of_sync = record_at.is_none();
    }

    /// Consumes `chunk` up to the end of a record's header.
    #[inline]
    fn read_header(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext) {
        let before = *chunk;
        let is_whole = self.directions[from].record.fill_to(chunk, RecordHeader::LEN as u64);
        self.keep_for_decryption(from, &before, chunk.offset);
        if is_whole {
            self.on_header(from, &before, cx);
        }
    }

    /// Consumes `chunk` up to the end of an encrypted record.
    #[inline]
    fn read_ciphertext(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext) {
        let direction = &mut self.directions[from];
        let before = *chunk;
        let count = direction.ciphertext_left.min(chunk.wire_len());
        chunk.advance(count);
        direction.ciphertext_left -= count;
        if cx.events.is_frame_shown()
            && let Some(source) = before.source
        {
            direction.record.add_frame(source.at.frame);
        }
        if direction.is_in_turn {
            self.handshake.extend_turn(self.client == Some(from), &before, chunk.offset);
        }
        self.keep_for_decryption(from, &before, chunk.offset);

        let direction = &mut self.directions[from];
        if direction.ciphertext_left == 0 {
            let message = TlsMessage::Record { is_encrypted: true };
            cx.events.add_unless_previewed(message, &direction.record, 0..RecordHeader::LEN);
            direction.end_record();
            self.decrypt(from, Decryption::queue_record, cx);
        }
    }

    /// Copies the bytes of `chunk` below the sequence number `end`, if there are keys to decrypt them with.
    #[inline]
    fn keep_for_decryption(&mut self, from: Side, chunk: &Chunk, end: i64) {
        if let Some(decryption) = &mut self.decryption {
            decryption.append(from, chunk, (end - chunk.offset) as u64);
        }
    }

    /// Queues the copied bytes with `queue`, and decrypts what can be decrypted by now.
    #[inline]
    fn decrypt(&mut self, from: Side, queue: fn(&mut Decryption, Side), cx: &mut StreamContext) {
        let Some(decryption) = &mut self.decryption else { return };
        queue(decryption, from);
        self.decrypt_queued(from, cx);
        if !self.handshake.has_decrypted_record {
            self.decryption.take_if(|decryption| decryption.is_hopeless(cx));
        }
    }

    /// Acts on the five bytes of a header, the last of which were in `chunk`.
    fn on_header(&mut self, from: Side, chunk: &Chunk, cx: &mut StreamContext) {
        let direction = &mut self.directions[from];
        direction.header = RecordHeader::parse(&direction.record.bytes);
        if !self.is_confirmed
            && let Some(header) = ssl2::header(&direction.record.bytes)
        {
            direction.header = Some(header);
            return;
        }
        let Some(header) = direction.header else {
            // An SSL 2 record starts with its high bit set.
            let is_first_answer = self.client == Some(!from)
                && !direction.has_sent_record
                && !direction.has_gap
                && !direction.may_lack_start;
            if is_first_answer && direction.record.bytes.first().is_some_and(u8::is_ascii) {
                self.handshake
                    .obstacle
                    .get_or_insert((Obstacle::not_tls(&direction.record.bytes), chunk.ready));
            }
            direction.end_record();
            direction.is_out_of_sync = true;
            direction.partial_message = MessageBuffer::default();
            self.decrypt(from, Decryption::queue_unframed, cx);
            return;
        };
        self.is_confirmed = true;
        direction.has_sent_record = true;

        let is_clear = header.kind == CHANGE_CIPHER_SPEC
            || (header.kind != APPLICATION_DATA && !direction.is_encrypting);
        if !is_clear && header.len > 0 {
            direction.ciphertext_left = header.len.into();
            direction.ciphertext_len = header.len;
            self.on_encrypted_header(from, header, chunk, cx);
            return;
        }
        if header.len == 0 {
            direction.end_record();
        }
        if let Some(decryption) = &mut self.decryption {
            decryption.discard_record(from);
        }
    }

    /// Works out from an encrypted record's place alone whether it ends the handshake, or is part of a turn.
    fn on_encrypted_header(&mut self, from: Side, header: RecordHeader, chunk: &Chunk, cx: &StreamContext) {
        let (direction, peer) = self.directions.split(from);
        let handshake = &mut self.handshake;
        let is_client = self.client == Some(from);
        direction.is_in_turn = false;

        let may_be_finished = if handshake.is_tls13() {
            // Finished looks like data in TLS 1.3. What the client sends before the ServerHello is early data.
            is_client && handshake.server_hello.is_some()
        } else {
            header.kind == HANDSHAKE
        };
        if may_be_finished && !direction.has_sent_finished {
            direction.has_sent_finished = true;
            let is_first_record = handshake.client_hello.is_some() && !direction.has_gap;
            let is_alert = handshake.is_tls13() && header.len == ENCRYPTED_ALERT_LEN && is_first_record;
            if is_alert {
                // With keys, the alert itself says more.
                if !handshake.has_decrypted_record {
                    handshake.obstacle = Some((Obstacle::EncryptedAlert, chunk.ready));
                }
            } else if handshake.is_tls13() || peer.has_sent_finished {
                handshake.finished.get_or_insert(chunk.ready);
            }
            return;
        }

        // With False Start (RFC 7918), the client's data does not wait for the server's Finished.
        let follows_finished = direction.has_sent_finished || peer.has_sent_finished;
        if header.kind == APPLICATION_DATA && self.client.is_some() && follows_finished {
            handshake.finished.get_or_insert(chunk.ready);
            direction.is_in_turn = if is_client {
                handshake.on_client_record(header.len, chunk)
            } else {
                handshake.on_server_record(header.len, from, chunk, cx.tcp)
            };
        }
    }

    /// Acts on a whole record that its header did not show to be encrypted.
    fn on_clear_record(&mut self, from: Side, header: RecordHeader, at: Moment, cx: &mut StreamContext) {
        let direction = &mut self.directions[from];
        direction.header = None;
        let record = std::mem::take(&mut direction.record);
        if header.kind == ssl2::RECORD_KIND {
            return self.on_ssl2_hello(from, &record, at, cx);
        }
        let content = record.bytes.get(RecordHeader::LEN..).unwrap_or_default();
        let is_encrypted = direction.looks_encrypted(header, content);
        // The messages in a handshake record are shown by themselves.
        let shown_len = if header.kind == HANDSHAKE { RecordHeader::LEN } else { record.bytes.len() };
        cx.events.add_unless_previewed(TlsMessage::Record { is_encrypted }, &record, 0..shown_len);
        if is_encrypted {
            return;
        }

        let is_client = self.client == Some(from);
        match (header.kind, content) {
            (CHANGE_CIPHER_SPEC, _) => {
                // TLS 1.3 sends one only to look like TLS 1.2, perhaps before the version has been settled.
                let may_be_tls13 =
                    self.handshake.is_tls13() || (is_client && self.handshake.server_hello.is_none());
                direction.has_sent_change_cipher_spec = true;
                direction.is_encrypting = !may_be_tls13;
            }
            (ALERT, &[level, description]) => {
                self.first_to_alert.get_or_insert(from);
                self.handshake.on_alert(is_client, level, description, at);
            }
            (HANDSHAKE, _) => {
                let is_decrypted = false;
                self.on_handshake_record(from, record, is_decrypted, at, cx);
            }
            _ => {}
        }
    }
}

impl Direction {
    fn end_record(&mut self) {
        self.header = None;
        self.record.clear();
    }

    /// Whether the content of an alert or a handshake record is ciphertext. In a capture that starts after the
    /// ChangeCipherSpec, nothing else shows it.
    fn looks_encrypted(&self, header: RecordHeader, content: &[u8]) -> bool {
        let starts_message = self.partial_message.wire_len == 0;
        match header.kind {
            ALERT => header.len != CLEAR_ALERT_LEN,
            // Only the second hellos of a TLS 1.3 retry can follow a ChangeCipherSpec in the clear.
            HANDSHAKE if starts_message && self.has_sent_change_cipher_spec => {
                !matches!(content.first(), Some(&(CLIENT_HELLO | SERVER_HELLO)))
            }
            // Random bytes seldom start with a known type of message and a plausible length.
            HANDSHAKE if starts_message => content.first_chunk().is_some_and(|&[kind, len_high]| {
                let is_unknown_type = kind > COMPRESSED_CERTIFICATE;
                // `len_high` is the first of the length's three bytes.
                let least_len = usize::from(len_high) << 16;
                is_unknown_type || least_len >= HANDSHAKE_BYTES
            }),
            _ => false,
        }
    }
}
