//! Finds the keys and the sequence number that decrypt one side's next record.
//!
//! Both are found by trying: the keys in use, and then those that can follow them. A record authenticates under only
//! one pair, so this is exact, and it needs none of the messages that announce a change, which a capture may lack.

use std::ops::RangeInclusive;

use super::cipher::{Cipher, Suite, TLS13_SUITES, Tls12Secrets, is_tls13_suite};
use super::hello::{self, Hello, RANDOM_LEN};
use super::record::MAX_PLAINTEXT_LEN;
use super::{DecryptError, LoggedSession};
use crate::capture::keylog::{ClientRandom, Secret, SecretLabel};
use crate::proto::Keys;

/// The most sequence numbers tried for a record after a gap, under the keys in use.
const MAX_SKIPPED: u64 = 512;
/// The most sequence numbers tried under each set of keys that may follow those in use.
const MAX_SKIPPED_IN_NEW_KEYS: u64 = 32;
/// A side is given up after this many failed tries, so that wrong keys cannot cost much time.
const MAX_FAILED_TRIES: u32 = 4096;
/// How many failed tries are forgiven for each record that decrypts.
const TRIES_FORGIVEN: u32 = 16;
/// A record's least size on the wire: its header and a tag.
const SMALLEST_RECORD_BYTES: u64 = 21;
/// A record's greatest size on the wire, near enough for any cipher.
const LARGEST_RECORD_BYTES: u64 = MAX_PLAINTEXT_LEN as u64 + 384;

/// What the latest hellos settled.
#[derive(Clone, Default)]
pub(super) struct SessionParameters {
    pub session: LoggedSession,
    server_random: Option<[u8; RANDOM_LEN]>,
    pub suite: Option<u16>,
    encrypt_then_mac: bool,
}

impl SessionParameters {
    pub(crate) fn on_client_hello(&mut self, session: LoggedSession) {
        self.session = session;
        self.server_random = None;
    }

    pub(crate) fn on_server_hello(&mut self, hello: &Hello) {
        let Ok(random) = hello.random.bytes().try_into() else { return };
        self.server_random = Some(random);
        self.suite = hello.chosen_suite();
        self.encrypt_then_mac = hello.extension(hello::ENCRYPT_THEN_MAC).is_some();
        if self.suite.is_some_and(|suite| !is_tls13_suite(suite)) {
            self.session.rule_out_ech();
        }
    }

    /// Without the ServerHello, the kind of secret in the key log shows the version.
    fn is_tls12(&self, keys: &Keys) -> bool {
        match self.suite {
            Some(suite) => !is_tls13_suite(suite),
            None => self.session.secret(keys, SecretLabel::Master).is_some(),
        }
    }

    /// Whether the key log lacks a secret that this side needs. That of early data does not count, since most sessions
    /// have none.
    pub(crate) fn lacks_secret(&self, keys: &Keys, is_client: bool) -> bool {
        let labels = if self.is_tls12(keys) { &[SecretLabel::Master] } else { tls13_labels(is_client) };
        labels.iter().any(|&label| label != SecretLabel::Early && self.session.secret(keys, label).is_none())
    }
}

/// The labels of a TLS 1.3 side's secrets, in the order of their use.
fn tls13_labels(is_client: bool) -> &'static [SecretLabel] {
    if is_client {
        &[SecretLabel::Early, SecretLabel::ClientHandshake, SecretLabel::ClientTraffic]
    } else {
        &[SecretLabel::ServerHandshake, SecretLabel::ServerTraffic]
    }
}

/// One set of keys, with the sequence number of the next record under them.
#[derive(Clone)]
struct Epoch {
    cipher: Cipher,
    suite: Suite,
    label: SecretLabel,
    secret: Secret,
    /// Tells a renegotiated session from the one before it, which may have the same secret.
    session: ClientRandom,
    next_number: u64,
}

impl Epoch {
    /// `None` if the secret's length does not suit the suite.
    fn tls13(suite: Suite, label: SecretLabel, secret: Secret, session: ClientRandom) -> Option<Epoch> {
        Some(Epoch { cipher: suite.tls13_cipher(&secret)?, suite, label, secret, session, next_number: 0 })
    }

    /// `None` until both hellos and the master secret are known.
    fn tls12(parameters: &SessionParameters, keys: &Keys, is_client: bool) -> Option<Epoch> {
        let session = parameters.session.random;
        let suite = Suite::of(parameters.suite?)?;
        let master = keys.get(&session, SecretLabel::Master)?;
        let secrets =
            Tls12Secrets { master, client_random: &session, server_random: &parameters.server_random? };
        let cipher = suite.tls12_cipher(&secrets, is_client, parameters.encrypt_then_mac)?;
        Some(Epoch {
            cipher,
            suite,
            label: SecretLabel::Master,
            secret: master.clone(),
            session,
            next_number: 0,
        })
    }

    /// Tries to decrypt `record` as if each number of records in `skips` had gone by before it.
    fn try_decrypt(
        &mut self,
        record: &[u8],
        skips: RangeInclusive<u64>,
        failed_tries: &mut u32,
    ) -> Option<DecryptedRecord> {
        for skipped in skips {
            if *failed_tries >= MAX_FAILED_TRIES {
                break;
            }
            if let Some((kind, plaintext)) = self.cipher.decrypt(self.next_number + skipped, record) {
                self.next_number += skipped + 1;
                let is_early_data = self.label == SecretLabel::Early;
                return Some(DecryptedRecord { kind, plaintext, is_early_data, skipped_before: skipped });
            }
            *failed_tries += 1;
        }
        None
    }
}

/// What has gone by since the last record that was decrypted.
#[derive(Clone, Copy, Default)]
pub(super) struct Skipped {
    /// Whole records that no keys decrypted.
    pub rejected_records: u64,
    /// Records with bytes missing.
    pub cut_records: u64,
    /// Bytes in which the records could not be told apart.
    pub unframed_bytes: u64,
}

/// A record's content.
pub(super) struct DecryptedRecord {
    /// The real content type, which TLS 1.3 encrypts too.
    pub kind: u8,
    pub plaintext: Vec<u8>,
    pub is_early_data: bool,
    /// How many records before it were not decrypted and may have held application data.
    pub skipped_before: u64,
}

/// The keys of one side.
#[derive(Clone, Default)]
pub(super) struct KeySchedule {
    /// The keys that decrypted the last record.
    epoch: Option<Epoch>,
    pub skipped: Skipped,
    failed_tries: u32,
}

impl KeySchedule {
    /// Whether so many tries have failed that no more will be made.
    pub(crate) fn has_given_up(&self) -> bool {
        self.failed_tries >= MAX_FAILED_TRIES
    }

    /// The cipher in use, if application data can come under it.
    pub(crate) fn data_cipher(&self) -> Option<&Cipher> {
        let epoch = self.epoch.as_ref()?;
        let is_for_handshake =
            matches!(epoch.label, SecretLabel::ClientHandshake | SecretLabel::ServerHandshake);
        (!is_for_handshake).then_some(&epoch.cipher)
    }

    /// The keys that can follow those in use.
    fn successors(&self, parameters: &SessionParameters, keys: &Keys, is_client: bool) -> Vec<Epoch> {
        let session = parameters.session.random;
        if parameters.is_tls12(keys) {
            // TLS 1.2 changes its keys only by renegotiating, which starts a new session.
            let is_new_session = self.epoch.as_ref().is_none_or(|current| current.session != session);
            return if is_new_session {
                Vec::from_iter(Epoch::tls12(parameters, keys, is_client))
            } else {
                Vec::new()
            };
        }

        let mut later_labels = tls13_labels(is_client);
        if let Some(current) = &self.epoch
            && let Some(index) = later_labels.iter().position(|&label| label == current.label)
        {
            later_labels = &later_labels[index + 1..];
            if later_labels.is_empty() {
                let updated = current.suite.updated_secret(&current.secret);
                return Vec::from_iter(Epoch::tls13(current.suite, current.label, updated, session));
            }
        }
        let mut epochs = Vec::new();
        for &label in later_labels {
            let Some(secret) = parameters.session.secret(keys, label) else { continue };
            for number in TLS13_SUITES {
                // Early data has the suite of an earlier session, and the ServerHello may be in a gap.
                let is_possible =
                    label == SecretLabel::Early || parameters.suite.is_none_or(|chosen| chosen == number);
                if is_possible
                    && let Some(suite) = Suite::of(number)
                    && let Some(epoch) = Epoch::tls13(suite, label, secret.clone(), session)
                {
                    epochs.push(epoch);
                }
            }
        }
        epochs
    }

    /// Decrypts a whole record with the keys in use, or else with keys that can follow them.
    pub(crate) fn decrypt(
        &mut self,
        record: &[u8],
        parameters: &SessionParameters,
        keys: &Keys,
        is_client: bool,
    ) -> Option<DecryptedRecord> {
        let Skipped { rejected_records, cut_records, unframed_bytes } = self.skipped;
        // Each record that went by used up a sequence number. Unframed bytes only bound how many records they held.
        let counted = rejected_records + cut_records;
        let fewest_unframed = unframed_bytes / LARGEST_RECORD_BYTES;
        let most_unframed = unframed_bytes / SMALLEST_RECORD_BYTES;

        let mut decrypted = None;
        if let Some(epoch) = &mut self.epoch {
            let skips =
                counted + fewest_unframed..=counted + most_unframed.min(fewest_unframed + MAX_SKIPPED);
            decrypted = epoch.try_decrypt(record, skips, &mut self.failed_tries);
        }
        let decrypted = match decrypted {
            Some(decrypted) => decrypted,
            None => {
                let successors = self.successors(parameters, keys, is_client);
                // New keys start at sequence number 0, but their first records may have been cut or missed.
                self.change_keys(
                    record,
                    successors,
                    (cut_records + most_unframed).min(MAX_SKIPPED_IN_NEW_KEYS),
                )?
            }
        };
        self.skipped = Skipped::default();
        self.failed_tries = self.failed_tries.saturating_sub(TRIES_FORGIVEN);
        Some(decrypted)
    }

    /// Changes to the first of `candidates` that decrypts `record` after at most `most_skipped` other records.
    fn change_keys(
        &mut self,
        record: &[u8],
        candidates: Vec<Epoch>,
        most_skipped: u64,
    ) -> Option<DecryptedRecord> {
        for mut epoch in candidates {
            if let Some(mut decrypted) = epoch.try_decrypt(record, 0..=most_skipped, &mut self.failed_tries) {
                // The first record under TLS 1.2's keys is Finished, which holds no application data.
                if epoch.label == SecretLabel::Master {
                    decrypted.skipped_before = decrypted.skipped_before.saturating_sub(1);
                }
                self.epoch = Some(epoch);
                return Some(decrypted);
            }
        }
        None
    }

    /// Why a whole record did not decrypt.
    pub(crate) fn why_undecrypted(
        &self,
        parameters: &SessionParameters,
        keys: &Keys,
        is_client: bool,
    ) -> DecryptError {
        let is_tls12 = parameters.is_tls12(keys);
        let lacks_server_hello = parameters.server_random.is_none();
        let may_be_early_data = is_client && lacks_server_hello && !is_tls12;
        let lacks_early_secret =
            may_be_early_data && parameters.session.secret(keys, SecretLabel::Early).is_none();
        if parameters.lacks_secret(keys, is_client) || lacks_early_secret {
            DecryptError::NoKey
        } else if is_tls12 && lacks_server_hello {
            DecryptError::Gap
        } else if self.data_cipher().is_some() {
            DecryptError::Damaged
        } else {
            DecryptError::WrongKey
        }
    }
}
