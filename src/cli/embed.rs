//! `--embed-keys`: copies into a saved capture the secrets of its own TLS sessions, and no others.

use foldhash::HashSet;

use crate::capture::keylog::{self, ClientRandom, KeyLogLine};
use crate::capture::{CaptureFile, Error};
use crate::fields::{AnnotatedFrame, FieldCollector, Value, registry};
use crate::proto::tls::TlsMessage;
use crate::proto::{Keys, MessageKind};

/// Sessions remembered in case their secrets come later. At this many, all are forgotten, to bound memory.
const MAX_SESSIONS: usize = 1 << 20;

/// Watches the frames that are saved for TLS hellos, and writes those sessions' secrets to the same file.
pub(crate) struct Embedder {
    /// Every secret seen so far.
    keys: Keys,
    /// Collects `tls.handshake.random` from a frame, into `random_slot`.
    collector: FieldCollector,
    random_slot: usize,
    /// The sessions whose hellos have been saved.
    saved: HashSet<ClientRandom>,
    /// At least one secret has gone into the file.
    pub has_written: bool,
}

impl Embedder {
    pub(crate) fn new() -> anyhow::Result<Embedder> {
        let mut collector = FieldCollector::default();
        let random_slot = collector.add(registry::find("tls.handshake.random")?);
        Ok(Embedder {
            keys: Keys::default(),
            collector,
            random_slot,
            saved: HashSet::default(),
            has_written: false,
        })
    }

    /// Receives new lines of a key log, and writes those that belong to sessions already saved.
    pub(crate) fn on_secrets(&mut self, log: &[u8], file: &mut CaptureFile) -> Result<(), Error> {
        self.keys.add(log);
        let mut sessions = HashSet::default();
        for line in keylog::lines(log) {
            if let KeyLogLine::Secret(_, session, _) | KeyLogLine::Ech(_, session, _) = line
                && self.saved.contains(&session)
            {
                sessions.insert(session);
            }
        }
        self.write_secrets(sessions, file)
    }

    /// Receives a frame that is to be saved. Call it before writing the frame: readers need a secret before its use.
    pub(crate) fn on_frame(&mut self, view: AnnotatedFrame, file: &mut CaptureFile) -> Result<(), Error> {
        if self.saved.len() >= MAX_SESSIONS {
            self.saved.clear();
        }
        self.collector.collect(view);
        let mut sessions = Vec::new();
        for value in self.collector.values(self.random_slot) {
            if let Value::Bytes(bytes) = value
                && let Ok(session) = ClientRandom::try_from(&bytes[..])
                && self.saved.insert(session)
            {
                sessions.push(session);
            }
        }
        // With Encrypted Client Hello, the secrets go by the random of the hello inside the saved one.
        for message in &view.annotations.messages {
            if let MessageKind::Tls(TlsMessage::InnerHello { outer_random, random, .. }) = &message.kind
                && self.saved.contains(outer_random)
                && self.saved.insert(*random)
            {
                sessions.push(*random);
            }
        }
        self.write_secrets(sessions, file)
    }

    fn write_secrets(
        &mut self,
        sessions: impl IntoIterator<Item = ClientRandom>,
        file: &mut CaptureFile,
    ) -> Result<(), Error> {
        let lines: String = sessions.into_iter().map(|session| self.keys.lines_of(&session)).collect();
        if lines.is_empty() {
            return Ok(());
        }
        self.has_written = true;
        file.write_tls_secrets(lines.as_bytes())
    }
}
