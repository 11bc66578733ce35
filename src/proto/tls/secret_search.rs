//! Finds a session in the key log by what its server encrypted, when the random that names it is hidden.
//!
//! Trying every secret on every session would take too long with a large log, so both searches here do an amount of
//! work that follows the sum of the two, and not their product.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::cipher::Suite;
use super::hello::ENCRYPTED_EXTENSIONS;
use super::record::RecordHeader;
use crate::capture::keylog::{ClientRandom, Secret, SecretLabel};
use crate::decode::reader::array;
use crate::proto::Keys;

/// The start of a key stream. Among a million secrets, few share this many bytes.
type KeyStreamStart = [u8; 3];
/// Only a log that repeats one secret has more than this many with the same start.
const MAX_WITH_SAME_START: usize = 8;
/// The third byte of EncryptedExtensions counts its length in units of 256 bytes, and real ones have far fewer than this.
const MAX_LENGTH_UNITS: u8 = 8;

/// Each search by trial may try this many secrets, whatever earlier ones have used.
const OWN_TRIALS: usize = 64;
/// Beyond their own, all searches by trial share this many, which take about a second, and a few for each secret.
const SHARED_TRIALS: usize = 200_000;
const SHARED_TRIALS_PER_SECRET: usize = 4;

/// The servers' handshake secrets by the start of the key stream that each gives under one suite.
#[derive(Default)]
struct KeyStreamIndex {
    /// Places in [`Keys::tls13_sessions`].
    places: HashMap<KeyStreamStart, SmallVec<[u32; 2]>>,
    /// How many of those sessions have been added.
    len: usize,
}

/// What the searches of one key log have worked out so far. It stays empty until one is needed.
#[derive(Default)]
pub(crate) struct SecretSearch {
    /// An index for each suite that a server chose.
    indexes: HashMap<u16, KeyStreamIndex>,
    /// Where in the log the latest search by trial succeeded. A log is in order of time, so the next session is near.
    latest_place: usize,
    shared_trials_used: usize,
}

/// The session at `place` in the log, and its server's handshake secret.
fn session_at(keys: &Keys, place: usize) -> Option<(ClientRandom, &Secret)> {
    let session = keys.tls13_sessions().get(place)?;
    Some((*session, keys.get(session, SecretLabel::ServerHandshake)?))
}

impl KeyStreamIndex {
    /// Adds the sessions that the log has gained.
    fn update(&mut self, keys: &Keys, suite: Suite) {
        while let Some((_, secret)) = session_at(keys, self.len) {
            if let Some(key) = suite.aead_key(secret, "")
                && let Some(start) = key.first_key_stream()
            {
                let places = self.places.entry(start).or_default();
                if places.len() < MAX_WITH_SAME_START {
                    places.push(self.len as u32);
                }
            }
            self.len += 1;
        }
    }
}

impl SecretSearch {
    /// The session whose secret opens `record`, the first that a TLS 1.3 server encrypted.
    ///
    /// That record always starts with the header of EncryptedExtensions, so its ciphertext gives away the start of
    /// the key stream, which depends on nothing but the secret and the suite.
    pub(super) fn by_first_record(
        &mut self,
        keys: &Keys,
        suite_number: u16,
        record: &[u8],
    ) -> Option<ClientRandom> {
        let suite = Suite::of(suite_number)?;
        let [kind, len_high, len_middle] = array(record, RecordHeader::LEN)?;
        let index = self.indexes.entry(suite_number).or_default();
        index.update(keys, suite);
        for length_units in 0..MAX_LENGTH_UNITS {
            let start = [kind ^ ENCRYPTED_EXTENSIONS, len_high, len_middle ^ length_units];
            for &place in index.places.get(&start).into_iter().flatten() {
                if let Some((session, secret)) = session_at(keys, place as usize)
                    && let Some(cipher) = suite.tls13_cipher(secret)
                    && cipher.decrypt(0, record).is_some()
                {
                    return Some(session);
                }
            }
        }
        None
    }

    /// The session whose server's handshake secret `opens` a packet, as far as the allowance of trials reaches.
    ///
    /// This is for QUIC, where the key stream also depends on a packet number that is itself encrypted.
    pub(super) fn by_trial(
        &mut self,
        keys: &Keys,
        mut opens: impl FnMut(&Secret) -> bool,
    ) -> Option<ClientRandom> {
        let count = keys.tls13_sessions().len();
        let shared_trials = SHARED_TRIALS + SHARED_TRIALS_PER_SECRET * count;
        for trial in 0..count {
            if trial >= OWN_TRIALS {
                if self.shared_trials_used >= shared_trials {
                    return None;
                }
                self.shared_trials_used += 1;
            }
            // The places after and before the latest one take turns, nearest first.
            let distance = trial.div_ceil(2);
            let step = if trial % 2 == 1 { distance } else { count - distance };
            let place = (self.latest_place + step) % count;
            let (session, secret) = session_at(keys, place)?;
            if opens(secret) {
                self.latest_place = place;
                return Some(session);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A log in which the random and the secret of each session both end in its number.
    fn log_of(sessions: u32) -> Keys {
        let line = |number| format!("SERVER_HANDSHAKE_TRAFFIC_SECRET {number:064x} {number:064x}\n");
        let mut keys = Keys::default();
        keys.add((0..sessions).map(line).collect::<String>().as_bytes());
        keys
    }

    /// Searches for the session with this number, and gives whether it was found and after how many trials.
    fn look_for(number: u32, search: &mut SecretSearch, keys: &Keys) -> (bool, usize) {
        let mut trials = 0;
        let found = search.by_trial(keys, |secret| {
            trials += 1;
            secret.ends_with(&number.to_be_bytes())
        });
        (found.is_some_and(|session| session.ends_with(&number.to_be_bytes())), trials)
    }

    #[test]
    fn a_search_by_trial_reaches_every_session_from_any_start() {
        for count in [1, 2, 7, 8] {
            let keys = log_of(count);
            for latest_place in 0..count as usize {
                for number in 0..count {
                    let mut search = SecretSearch { latest_place, ..SecretSearch::default() };
                    assert!(look_for(number, &mut search, &keys).0);
                }
            }
        }
    }

    #[test]
    fn sessions_that_are_not_in_the_log_cannot_use_up_the_trials_of_those_that_are() {
        let keys = log_of(5000);
        let mut search = SecretSearch::default();
        assert!(look_for(3000, &mut search, &keys).0);
        let wasted: usize = (0..1000).map(|_| look_for(u32::MAX, &mut search, &keys).1).sum();
        assert!(wasted <= SHARED_TRIALS + SHARED_TRIALS_PER_SECRET * 5000 + OWN_TRIALS * 1000);
        assert_eq!(look_for(3001, &mut search, &keys), (true, 2));
    }
}
