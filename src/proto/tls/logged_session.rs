//! Finds one session's secrets in the key log, for TLS over TCP and for QUIC.
//!
//! A log names a session by the random of its ClientHello. If the server accepted an Encrypted Client Hello, that is
//! the random of the inner hello (RFC 9850), which a capture does not show. The log's `ECH_SECRET` opens that hello.
//! Most programs log none, and then the session is found by the secret that opens the server's first message.

use super::TlsMessage;
use super::cipher::TLS13_SUITES;
use super::ech::OuterExtension;
use super::hello::{self, Hello};
use crate::capture::keylog::{ClientRandom, EchLabel, Secret, SecretLabel};
use crate::proto::{EventSink, Keys};

/// What is known of the hello inside an Encrypted Client Hello.
#[derive(Clone)]
struct InnerHello {
    random: ClientRandom,
    /// Known only if the hello itself was decrypted.
    server_name: Option<String>,
}

/// The randoms by which a key log may name one session.
#[derive(Clone, Default)]
pub(crate) struct LoggedSession {
    /// The random that was sent in the clear.
    pub random: ClientRandom,
    /// The hello has ECH's extension, whether in earnest or as GREASE.
    offers_ech: bool,
    inner: Option<Box<InnerHello>>,
    /// The generation of the key log that was last searched in vain.
    searched_generation: Option<u64>,
}

impl LoggedSession {
    /// The session that a ClientHello starts. `None` if its random was not captured.
    pub(crate) fn new(hello: &Hello, keys: &Keys, events: &mut EventSink) -> Option<LoggedSession> {
        let random = hello.random.bytes().try_into().ok()?;
        let mut session = LoggedSession { random, ..LoggedSession::default() };
        // Without any secret of TLS 1.3 there is nothing to search, so the hello's extensions need not be read.
        if (keys.may_grow || !keys.tls13_sessions().is_empty())
            && let Some(extension) = OuterExtension::of(hello)
        {
            session.offers_ech = true;
            if let Some(inner) = open_inner_hello(&extension, &random, keys) {
                session.set_inner(inner, events);
            }
        }
        Some(session)
    }

    /// The session's secret with this label.
    pub(crate) fn secret<'a>(&self, keys: &'a Keys, label: SecretLabel) -> Option<&'a Secret> {
        keys.get(&self.random, label).or_else(|| keys.get(&self.inner.as_ref()?.random, label))
    }

    /// Whether the log has any secret that is known to be the session's.
    pub(crate) fn is_known(&self, keys: &Keys) -> bool {
        keys.knows(&self.random) || self.inner.as_ref().is_some_and(|inner| keys.knows(&inner.random))
    }

    /// Whether the log may have the session under a hidden random, and has not been searched for it since it last grew.
    pub(crate) fn needs_search(&self, keys: &Keys) -> bool {
        self.offers_ech
            && self.inner.is_none()
            && self.searched_generation != Some(keys.generation)
            && keys.get(&self.random, SecretLabel::ServerHandshake).is_none()
    }

    /// Whether the log has secrets of the session, or may turn out to.
    pub(crate) fn may_be_known(&self, keys: &Keys) -> bool {
        keys.may_grow || self.is_known(keys) || self.needs_search(keys)
    }

    /// The server name in the inner hello, which is the one that the client really wants.
    pub(crate) fn inner_server_name(&self) -> Option<&str> {
        self.inner.as_ref()?.server_name.as_deref()
    }

    /// The server has chosen a version before TLS 1.3, which has no ECH.
    pub(super) fn rule_out_ech(&mut self) {
        self.offers_ech = false;
    }

    /// Looks for the session by the first `record` that its server encrypted. `suite` is the one in the ServerHello.
    pub(super) fn search_by_record(
        &mut self,
        keys: &Keys,
        suite: Option<u16>,
        record: &[u8],
        events: &mut EventSink,
    ) {
        let mut search = keys.search.lock();
        let mut suites =
            TLS13_SUITES.into_iter().filter(|&number| suite.is_none_or(|chosen| chosen == number));
        let found = suites.find_map(|number| search.by_first_record(keys, number, record));
        self.on_searched(found, keys, events);
    }

    /// Looks for the session, if it [needs that](Self::needs_search). `opens` says whether a server's handshake secret
    /// decrypts a whole packet from this session's server.
    pub(crate) fn search_by_trial(
        &mut self,
        keys: &Keys,
        events: &mut EventSink,
        opens: impl FnMut(&Secret) -> bool,
    ) {
        if self.needs_search(keys) {
            let found = keys.search.lock().by_trial(keys, opens);
            self.on_searched(found, keys, events);
        }
    }

    fn on_searched(&mut self, found: Option<ClientRandom>, keys: &Keys, events: &mut EventSink) {
        match found {
            Some(random) => self.set_inner(InnerHello { random, server_name: None }, events),
            None => self.searched_generation = Some(keys.generation),
        }
    }

    /// Keeps `inner`, and shows it on the current frame, from where `--embed-keys` learns of it too.
    fn set_inner(&mut self, inner: InnerHello, events: &mut EventSink) {
        let InnerHello { random, server_name } = inner.clone();
        events
            .add_in_payload(TlsMessage::InnerHello { outer_random: self.random, random, server_name }, 0..0);
        self.inner = Some(Box::new(inner));
    }
}

/// Decrypts the hello in `extension`, if the log has what that takes for the outer hello with `random`.
fn open_inner_hello(extension: &OuterExtension, random: &ClientRandom, keys: &Keys) -> Option<InnerHello> {
    let secret = keys.ech_value(random, EchLabel::Secret)?;
    let config = keys.ech_value(random, EchLabel::Config)?;
    let message = extension.open(secret, config)?;
    let inner = Hello::parse(&message)?;
    let name = inner.extension(hello::SERVER_NAME).and_then(hello::server_name);
    Some(InnerHello {
        random: inner.random.bytes().try_into().ok()?,
        server_name: name.map(|name| String::from_utf8_lossy(name.bytes()).into_owned()),
    })
}
