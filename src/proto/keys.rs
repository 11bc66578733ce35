//! The secrets of TLS sessions, found by the random of their ClientHello.

use std::sync::Arc;

use data_encoding::HEXLOWER;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::tls::SecretSearch;
use crate::capture::keylog::{self, ClientRandom, EchLabel, KeyLogLine, Secret, SecretLabel};

/// The most sessions remembered for having lacked their secrets. One is enough to show that a log came too late.
const MAX_MISSED_SESSIONS: usize = 16_384;

/// What the lines of a key log say.
#[derive(Clone, Default)]
struct Log {
    secrets: HashMap<ClientRandom, Vec<(SecretLabel, Secret)>>,
    ech_values: HashMap<(ClientRandom, EchLabel), Vec<u8>>,
    /// The sessions that have a server's handshake secret, in the order of the log.
    tls13_sessions: Vec<ClientRandom>,
}

/// The sessions that were left encrypted because the log did not name them in time.
#[derive(Default)]
struct MissedSessions(Mutex<HashSet<ClientRandom>>);

/// A copy starts empty: a live report closes copies of open connections, whose originals go on waiting for keys.
impl Clone for MissedSessions {
    fn clone(&self) -> MissedSessions {
        MissedSessions::default()
    }
}

/// The key log so far. It is cheap to clone, and has no `Debug`, so that no log or report can print it by accident.
#[derive(Clone, Default)]
pub(crate) struct Keys {
    log: Arc<Log>,
    /// Finds the sessions that the log names by a random which was not sent in the clear.
    pub(super) search: Arc<Mutex<SecretSearch>>,
    missed: MissedSessions,
    /// Rises whenever a secret is added, so that a record is not tried twice with the same keys.
    pub(super) generation: u64,
    /// The log is still being written, so a session's secrets may come after its first records.
    pub may_grow: bool,
    /// Among the lines that were added last is a secret whose session had been left encrypted for lack of it.
    pub has_late_secret: bool,
}

impl Keys {
    /// Adds whole lines of a key log. Of two lines with the same label and session, the later holds.
    pub(crate) fn add(&mut self, lines: &[u8]) {
        self.has_late_secret = false;
        for line in keylog::lines(lines) {
            match line {
                KeyLogLine::Secret(label, session, secret) => self.add_secret(label, session, secret),
                KeyLogLine::Ech(label, session, value) => {
                    Arc::make_mut(&mut self.log).ech_values.insert((session, label), value);
                }
                KeyLogLine::Damaged | KeyLogLine::Other => {}
            }
        }
    }

    fn add_secret(&mut self, label: SecretLabel, session: ClientRandom, secret: Secret) {
        if self.get(&session, label) == Some(&secret) {
            return;
        }
        let log = Arc::make_mut(&mut self.log);
        let secrets = log.secrets.entry(session).or_default();
        secrets.retain(|(known, _)| *known != label);
        secrets.push((label, secret));
        if label == SecretLabel::ServerHandshake {
            log.tls13_sessions.push(session);
        }
        self.generation += 1;
        self.has_late_secret |= self.missed.0.get_mut().contains(&session);
    }

    /// Whether the log has any secret of the session.
    pub(crate) fn knows(&self, session: &ClientRandom) -> bool {
        self.log.secrets.contains_key(session)
    }

    /// The session's secret with this label.
    pub(super) fn get(&self, session: &ClientRandom, label: SecretLabel) -> Option<&Secret> {
        let secrets = self.log.secrets.get(session)?;
        secrets.iter().find(|(known, _)| *known == label).map(|(_, secret)| secret)
    }

    /// One of the values that open the hello inside the one with the random `outer`.
    pub(super) fn ech_value(&self, outer: &ClientRandom, label: EchLabel) -> Option<&[u8]> {
        self.log.ech_values.get(&(*outer, label)).map(Vec::as_slice)
    }

    /// The sessions that have a server's handshake secret, in the order of the log. The list only ever grows.
    pub(super) fn tls13_sessions(&self) -> &[ClientRandom] {
        &self.log.tls13_sessions
    }

    /// Records that a session is being left encrypted, since the log does not name it.
    pub(super) fn on_missed(&self, session: ClientRandom) {
        let mut missed = self.missed.0.lock();
        if missed.len() < MAX_MISSED_SESSIONS {
            missed.insert(session);
        }
    }

    /// The lines of the key log that have this random, as text.
    pub(crate) fn lines_of(&self, session: &ClientRandom) -> String {
        let mut lines = String::new();
        let mut add_line = |name: &str, value: &[u8]| {
            lines += &format!("{name} {} {}\n", HEXLOWER.encode(session), HEXLOWER.encode(value));
        };
        for (label, name) in EchLabel::NAMED {
            if let Some(value) = self.ech_value(session, label) {
                add_line(name, value);
            }
        }
        for (label, name) in SecretLabel::NAMED {
            if let Some(secret) = self.get(session, label) {
                add_line(name, secret);
            }
        }
        lines
    }
}
