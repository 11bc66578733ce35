//! What a connection's handshake showed. TLS over TCP and QUIC both fill it in.

use super::certificate::{self, Certificate};
use super::cipher::Suite;
use super::hello::{self, Hello};
use super::turns::FirstAnswer;
use super::{DecryptError, Obstacle, TlsTransaction};
use crate::base::units::{Moment, Timestamp};
use crate::decode::reader::{Reader, uint};
use crate::proto::Turn;
use crate::proto::quic::QuicDetails;
use crate::proto::transaction::{ConnectionContext, RawTransaction, Transaction};

/// A handshake message starts with one byte for its type and three for its length.
pub(crate) const MESSAGE_HEADER_LEN: usize = 4;
/// The most alerts kept of one connection. A sound one has at most two.
const MAX_ALERTS: usize = 8;

/// An alert that was sent in the clear or was decrypted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alert {
    pub from_client: bool,
    pub is_fatal: bool,
    pub description: u8,
    pub at: Moment,
}

/// One connection's handshake so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Handshake {
    /// The server name that the client asked for.
    pub sni: Option<String>,
    /// The server name inside an Encrypted Client Hello, if the key log opened that.
    pub inner_sni: Option<String>,
    /// The application protocols that the client offered.
    pub offered_protocols: Vec<String>,
    /// The application protocol that the server chose.
    pub alpn: Option<String>,
    pub version: Option<u16>,
    pub cipher_suite: Option<u16>,
    /// Whether it resumed an earlier session, if the hellos show it.
    pub resumed: Option<bool>,
    /// The server's own certificate.
    pub certificate: Option<Box<Certificate>>,
    pub alerts: Vec<Alert>,
    /// The first frame of the first ClientHello.
    pub client_hello: Option<Moment>,
    /// The first frame of the ServerHello.
    pub server_hello: Option<Moment>,
    /// When the client could send its data.
    pub finished: Option<Moment>,
    /// What kept it from going on, other than an alert that could be read, and when.
    pub obstacle: Option<(Obstacle, Moment)>,
    /// The client's last flight and the server's answer to it, if the connection ended before the handshake did and
    /// the capture missed none of it.
    pub unfinished_flights: Option<Box<Turn>>,
    /// Requests and responses, as far as the sizes and times of encrypted records show them.
    pub turns: Vec<Turn>,
    pub first_answer: FirstAnswer,
    /// The client's first turn has a second record that is large enough for a request's headers.
    pub has_sent_headers: bool,
    /// `None` over TCP.
    pub quic: Option<QuicDetails>,
    /// What kept a record from being decrypted. Of several causes, only one is kept.
    pub decrypt_error: Option<DecryptError>,
    pub has_decrypted_record: bool,
    pub has_decrypted_application_data: bool,
    /// The session id in the ClientHello, which a TLS 1.2 server repeats if it resumes that session.
    session_id: Vec<u8>,
}

/// The length of the handshake message at the start of `bytes`, with its header.
pub(crate) fn message_len(bytes: &[u8]) -> Option<usize> {
    let stated_len = uint(bytes.get(1..MESSAGE_HEADER_LEN)?);
    Some(MESSAGE_HEADER_LEN + stated_len as usize)
}

fn text(reader: Reader) -> String {
    String::from_utf8_lossy(reader.bytes()).into_owned()
}

impl Handshake {
    /// The level of an alert that ends the connection.
    pub(crate) const FATAL: u8 = 2;

    pub(crate) fn is_tls13(&self) -> bool {
        // Drafts of TLS 1.3 were numbered 0x7fNN, which is above its final number.
        self.version >= Some(hello::TLS_1_3)
    }

    /// Whether the server chose a version or a cipher suite that cannot be decrypted.
    pub(crate) fn has_unsupported_cipher(&self) -> bool {
        self.version.is_some_and(|version| version < hello::TLS_1_2)
            || self.cipher_suite.is_some_and(|suite| Suite::of(suite).is_none())
    }

    /// Whether what the connection carried could be read, at least in part.
    pub(crate) fn is_decrypted(&self) -> bool {
        self.has_decrypted_application_data || (self.has_decrypted_record && self.decrypt_error.is_none())
    }

    /// Why some or all of the connection was not decrypted. `None` if every record was.
    pub(crate) fn undecrypted_reason(&self) -> Option<DecryptError> {
        let was_refused = self.server_hello.is_none() && self.alerts.iter().any(|alert| alert.is_fatal);
        if self.has_unsupported_cipher() {
            Some(DecryptError::UnsupportedCipher)
        } else if self.client_hello.is_none() {
            Some(DecryptError::Gap)
        } else if was_refused || (self.decrypt_error.is_none() && !self.has_decrypted_record) {
            Some(DecryptError::NothingEncrypted)
        } else {
            self.decrypt_error
        }
    }

    /// The times of the first hello and of the last step that was seen.
    pub(crate) fn span(&self) -> Option<(Timestamp, Timestamp)> {
        let first = self.client_hello.or(self.server_hello)?;
        let last = self.finished.or(self.server_hello).unwrap_or(first);
        Some((first.time, last.time))
    }

    /// Whether the server sends the last Finished, as in a full handshake before TLS 1.3 (RFC 5246 section 7.3).
    pub(super) fn is_ended_by_server(&self) -> bool {
        !self.is_tls13() && self.resumed != Some(true)
    }

    pub(crate) fn on_alert(&mut self, from_client: bool, level: u8, description: u8, at: Moment) {
        if self.alerts.len() < MAX_ALERTS {
            self.alerts.push(Alert { from_client, is_fatal: level == Self::FATAL, description, at });
        }
    }

    /// Records a ClientHello, a ServerHello or a HelloRetryRequest that began at `at`.
    pub(crate) fn on_hello(&mut self, hello: &Hello, at: Moment) {
        let mut protocols = hello.extension(hello::ALPN).into_iter().flat_map(hello::protocols).map(text);
        if hello.is_client {
            self.client_hello.get_or_insert(at);
            self.sni = hello.extension(hello::SERVER_NAME).and_then(hello::server_name).map(text);
            self.offered_protocols = protocols.collect();
            self.session_id = hello.session_id.bytes().to_vec();
            return;
        }
        self.version = hello.negotiated_version();
        self.cipher_suite = hello.chosen_suite();
        if !hello.is_retry_request() {
            self.server_hello = Some(at);
            self.alpn = protocols.next();
            self.resumed = self.is_resumed_by(hello);
        }
    }

    /// Whether a ServerHello resumes an earlier session. `None` if the capture lacks what would show it.
    fn is_resumed_by(&self, server_hello: &Hello) -> Option<bool> {
        if server_hello.is_cut {
            None
        } else if self.is_tls13() {
            Some(server_hello.extension(hello::PRE_SHARED_KEY).is_some())
        } else if self.client_hello.is_some() {
            Some(!self.session_id.is_empty() && self.session_id == server_hello.session_id.bytes())
        } else {
            None
        }
    }

    /// Records what matters of a message from the server other than its hello.
    pub(crate) fn on_server_message(&mut self, message: &[u8]) {
        if let Some(mut extensions) = hello::encrypted_extensions(message) {
            let alpn = extensions.find(|extension| extension.kind == hello::ALPN);
            self.alpn = alpn.and_then(|alpn| hello::protocols(alpn.data).next()).map(text);
        } else if self.certificate.is_none()
            && let Some(message) = certificate::uncompressed_message(message)
            && let Some(own) = certificate::chain(&message, self.is_tls13()).next()
        {
            self.certificate = Certificate::parse(own.bytes()).map(Box::new);
        }
    }
}

impl RawTransaction for Handshake {
    fn finish(self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        Box::new(TlsTransaction::new(*self, connection))
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        None
    }

    fn server_name(&self) -> Option<&str> {
        self.sni.as_deref()
    }
}
