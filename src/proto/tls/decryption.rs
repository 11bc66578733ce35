//! Decrypts a connection's records in order, and gives its application data a session of its own.
//!
//! Records queue here, because a key log that is still being written may bring a secret after the records that need it.

use std::collections::VecDeque;

use super::ciphertext::Ciphertext;
use super::key_schedule::{DecryptedRecord, KeySchedule, SessionParameters};
use super::record::{APPLICATION_DATA, MAX_PLAINTEXT_LEN, RecordHeader};
use super::{DecryptError, Handshake};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::{StreamContext, StreamSession};

/// The most that is queued while waiting for a secret: a handshake and a first window of data.
const MAX_QUEUED_BYTES: usize = 256 << 10;
const FULL_RECORD: u64 = MAX_PLAINTEXT_LEN as u64;

/// The decryption of what one side sends.
#[derive(Clone, Default)]
struct Direction {
    /// The record under way.
    record: Ciphertext,
    /// Why the capture lacks some of `record`.
    missing_reason: Option<DecryptError>,
    /// What has gone by since the last record that was decrypted.
    undecrypted: Ciphertext,
    keys: KeySchedule,
    /// A record has held less than its length allows, so the length of a lost one says little about its content.
    has_padded: bool,
    /// The side has closed its stream, and the inner session has yet to be told.
    has_ended: bool,
}

/// Ciphertext that awaits its turn to be decrypted.
#[derive(Clone)]
struct Queued {
    ciphertext: Ciphertext,
    /// Why it is not a whole record, if it is not.
    missing_reason: Option<DecryptError>,
}

/// The decryption of one connection.
#[derive(Clone, Default)]
pub(super) struct Decryption {
    pub parameters: SessionParameters,
    /// The session that reads the application data.
    pub inner: StreamSession,
    client: Side,
    directions: Pair<Direction>,
    /// The ciphertext of both sides, in order.
    queue: VecDeque<Queued>,
    queued_bytes: usize,
    /// The generation of the key log that lacked the secret of the first queued record.
    tried_generation: Option<u64>,
    has_stopped_waiting: bool,
    /// The inner session has read early data, which the server may yet reject.
    has_early_data: bool,
}

impl Decryption {
    pub(crate) fn new(client: Side, inner: StreamSession) -> Decryption {
        Decryption { client, inner, ..Decryption::default() }
    }

    /// About how much memory its unfinished records and the inner session's messages take.
    pub(crate) fn buffered_bytes(&self) -> usize {
        let mut bytes = self.queued_bytes + self.inner.buffered_bytes();
        for direction in &self.directions.0 {
            bytes += direction.record.memory_bytes() + direction.undecrypted.memory_bytes();
        }
        bytes
    }

    /// From here on, a record whose secret is not in the key log is given up at once.
    pub(crate) fn stop_waiting_for_keys(&mut self) {
        self.has_stopped_waiting = true;
    }

    /// Whether no record to come can be decrypted.
    pub(crate) fn is_hopeless(&self, cx: &StreamContext) -> bool {
        let session = &self.parameters.session;
        let has_no_keys =
            !session.may_be_known(cx.keys) || (self.has_stopped_waiting && !session.is_known(cx.keys));
        let has_only_wrong_keys = self.directions.0.iter().all(|direction| direction.keys.has_given_up());
        self.queue.is_empty() && (has_no_keys || has_only_wrong_keys)
    }

    /// Adds the first `count` bytes of `chunk` to the record under way.
    pub(crate) fn append(&mut self, from: Side, chunk: &Chunk, count: u64) {
        let direction = &mut self.directions[from];
        direction.record.append(chunk, count);
        if count > chunk.bytes.len() as u64 {
            let reason = if chunk.source.is_some() { DecryptError::SnapLength } else { DecryptError::Gap };
            direction.missing_reason.get_or_insert(reason);
        }
    }

    /// Drops the record under way, which has turned out to be in the clear.
    pub(crate) fn discard_record(&mut self, from: Side) {
        self.directions[from].record = Ciphertext::default();
        self.directions[from].missing_reason = None;
    }

    /// Queues the record under way, which has ended.
    pub(crate) fn queue_record(&mut self, from: Side) {
        let direction = &mut self.directions[from];
        let mut ciphertext = std::mem::take(&mut direction.record);
        let missing_reason = direction.missing_reason.take();
        if ciphertext.wire_len == 0 {
            return;
        }
        ciphertext.from = from;
        self.queued_bytes += ciphertext.memory_bytes();
        self.has_stopped_waiting |= self.queued_bytes > MAX_QUEUED_BYTES;
        self.queue.push_back(Queued { ciphertext, missing_reason });
    }

    /// Queues the bytes under way as a run that is no whole record, and may be parts of any number of them.
    pub(crate) fn queue_unframed(&mut self, from: Side) {
        let direction = &mut self.directions[from];
        direction.record.bytes = Vec::new();
        direction.missing_reason.get_or_insert(DecryptError::Gap);
        self.queue_record(from);
    }

    /// Gives the next queued record that decrypts, after telling the inner session of data that was lost before it.
    ///
    /// `None` once the queue is empty, or its first record must wait for the key log to grow.
    pub(crate) fn decrypt_next(
        &mut self,
        handshake: &mut Handshake,
        cx: &mut StreamContext,
    ) -> Option<(Ciphertext, DecryptedRecord)> {
        if self.parameters.session.needs_search(cx.keys) {
            let has_searched = self.search_for_session(cx);
            // Early data comes before the server's first record, and must wait for what that shows.
            if !has_searched && !self.has_stopped_waiting {
                return None;
            }
        }
        loop {
            let next = self.queue.front()?;
            let may_wait = cx.keys.may_grow && !self.has_stopped_waiting;
            if may_wait && self.tried_generation == Some(cx.keys.generation) {
                return None;
            }
            let from = next.ciphertext.from;
            let is_client = from == self.client;
            let mut record = None;
            if next.missing_reason.is_none() {
                record = self.directions[from].keys.decrypt(
                    &next.ciphertext.bytes,
                    &self.parameters,
                    cx.keys,
                    is_client,
                );
                if record.is_none() && may_wait && self.parameters.lacks_secret(cx.keys, is_client) {
                    self.tried_generation = Some(cx.keys.generation);
                    return None;
                }
            }

            let next = self.queue.pop_front()?;
            self.queued_bytes -= next.ciphertext.memory_bytes();
            self.tried_generation = None;
            match record {
                Some(record) => {
                    self.on_decrypted(&next.ciphertext, &record, handshake, cx);
                    return Some((next.ciphertext, record));
                }
                None => self.on_undecrypted(&next, handshake, cx),
            }
        }
    }

    /// Looks in the key log for the secret of the server's first queued record. Returns whether there is such a record.
    #[cold]
    fn search_for_session(&mut self, cx: &mut StreamContext) -> bool {
        let Some(first) = self.queue.iter().find(|queued| queued.ciphertext.from != self.client) else {
            return false;
        };
        let SessionParameters { session, suite, .. } = &mut self.parameters;
        session.search_by_record(cx.keys, *suite, &first.ciphertext.bytes, cx.events);
        true
    }

    fn on_decrypted(
        &mut self,
        ciphertext: &Ciphertext,
        record: &DecryptedRecord,
        handshake: &mut Handshake,
        cx: &mut StreamContext,
    ) {
        let direction = &mut self.directions[ciphertext.from];
        if let Some(cipher) = direction.keys.data_cipher() {
            direction.has_padded |= ciphertext.wire_len > record.plaintext.len() as u64 + cipher.overhead();
        }
        self.report_undecrypted(ciphertext.from, Some(record.skipped_before), cx);
        self.has_early_data |= record.is_early_data;
        handshake.has_decrypted_record = true;
        handshake.has_decrypted_application_data |= record.kind == APPLICATION_DATA;
    }

    /// Records why `queued` could not be decrypted, and counts it toward the sequence number of the next record.
    fn on_undecrypted(&mut self, queued: &Queued, handshake: &mut Handshake, cx: &StreamContext) {
        let ciphertext = &queued.ciphertext;
        let direction = &mut self.directions[ciphertext.from];
        let is_known = self.parameters.session.is_known(cx.keys);
        if !is_known {
            cx.keys.on_missed(self.parameters.session.random);
        }
        handshake.decrypt_error.get_or_insert_with(|| match queued.missing_reason {
            // Without any key, missing bytes are not what the user should mend first.
            Some(reason) if is_known => reason,
            _ => direction.keys.why_undecrypted(&self.parameters, cx.keys, ciphertext.from == self.client),
        });
        let skipped = &mut direction.keys.skipped;
        if queued.missing_reason.is_none() {
            skipped.rejected_records += 1;
        } else if ciphertext.bytes.len() >= RecordHeader::LEN {
            skipped.cut_records += 1;
        } else {
            skipped.unframed_bytes += ciphertext.wire_len;
        }
        direction.undecrypted.append_places_of(ciphertext);
    }

    /// Tells the inner session how many bytes of application data it has missed.
    ///
    /// `records` is how many records held them, if the sequence number of a later record has shown it.
    fn report_undecrypted(&mut self, from: Side, records: Option<u64>, cx: &mut StreamContext) {
        let direction = &mut self.directions[from];
        let undecrypted = std::mem::take(&mut direction.undecrypted);
        let Some(cipher) = direction.keys.data_cipher() else { return };
        let skipped = direction.keys.skipped;
        let records = records.unwrap_or_else(|| {
            let unframed_records = skipped.unframed_bytes.div_ceil(FULL_RECORD + cipher.overhead());
            skipped.rejected_records + skipped.cut_records + unframed_records
        });
        let most_content = records * FULL_RECORD;
        let len = undecrypted.wire_len.saturating_sub(records * cipher.overhead()).min(most_content);
        if len == 0 {
            return;
        }
        // Padding hides the content's length, unless the records were full, as a sender of bulk data makes them.
        let may_be_padded = direction.has_padded || cipher.always_pads();
        let decrypted_len = 0;
        cx.events.add_application_data(from, self.inner.tls_depth(), decrypted_len, len);
        if may_be_padded && len < most_content {
            self.inner.on_gap_of_unknown_length(from);
        }
        undecrypted.as_chunks(&[], len, |chunk| self.inner.on_data(from, chunk, cx));
    }

    /// The server did not accept the client's early data, so the client will send it again.
    pub(crate) fn on_early_data_rejected(&mut self) {
        if std::mem::take(&mut self.has_early_data) {
            self.inner = StreamSession::inside_tls(self.inner.tls_depth());
        }
    }

    /// `from` will send no more. The inner session is told once no records are queued.
    pub(crate) fn on_end_of_stream(&mut self, from: Side) {
        self.directions[from].has_ended = true;
    }

    /// Tells the inner session of each side that has ended, if no records are queued.
    pub(crate) fn pass_on_ends_of_stream(&mut self, cx: &mut StreamContext) {
        for side in [self.client, !self.client] {
            if self.queue.is_empty() && std::mem::take(&mut self.directions[side].has_ended) {
                self.report_undecrypted(side, None, cx);
                self.inner.on_end_of_stream(side, cx);
            }
        }
    }

    /// Closes the inner session, after telling it what it has missed.
    pub(crate) fn on_close(&mut self, cx: &mut StreamContext) {
        self.report_undecrypted(self.client, None, cx);
        self.report_undecrypted(!self.client, None, cx);
        self.inner.on_close(cx);
    }
}
