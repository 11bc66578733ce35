//! What a connection's handshake showed.

use super::certificate::{self, Certificate};
use super::hello::{self, Hello};
use crate::app::Turn;
use crate::decode::reader::{Reader, be16};
use crate::units::Moment;

#[derive(Clone, Copy, Debug)]
pub struct Alert {
    pub from_client: bool,
    pub is_fatal: bool,
    pub description: u8,
    pub at: Moment,
}

#[derive(Clone, Debug, Default)]
pub struct Handshake {
    pub sni: Option<String>,
    pub offered_protocols: Vec<String>,
    pub alpn: Option<String>,
    pub version: Option<u16>,
    pub cipher_suite: Option<u16>,
    pub resumed: Option<bool>,
    pub was_retried: bool,
    pub certificate: Option<Box<Certificate>>,
    pub alerts: Vec<Alert>,
    /// The first frame of each hello.
    pub client_hello: Option<Moment>,
    pub server_hello: Option<Moment>,
    /// When the client could send its data.
    pub finished: Option<Moment>,
    /// Requests and responses, as far as the sizes and times of encrypted records show them.
    pub turns: Vec<Turn>,
    session_id: Vec<u8>,
}

fn text(reader: Reader) -> String {
    String::from_utf8_lossy(reader.bytes()).into_owned()
}

impl Handshake {
    pub fn is_tls13(&self) -> bool {
        // Drafts of 1.3 were numbered 0x7fNN.
        self.version >= Some(hello::TLS_1_3)
    }

    pub(super) fn take_hello(&mut self, hello: &Hello, at: Moment) {
        let mut protocols = hello.extension(hello::ALPN).into_iter().flat_map(hello::protocols).map(text);
        if hello.is_client {
            self.client_hello.get_or_insert(at);
            self.sni = hello.extension(hello::SERVER_NAME).and_then(hello::server_name).map(text);
            self.offered_protocols = protocols.collect();
            self.session_id = hello.session_id.bytes().to_vec();
            return;
        }
        (self.version, self.cipher_suite) =
            (hello.negotiated_version(), be16(hello.cipher_suites.bytes(), 0));
        if hello.is_retry_request() {
            self.was_retried = true;
            return;
        }
        (self.server_hello, self.alpn) = (Some(at), protocols.next());
        self.resumed = match () {
            _ if hello.is_cut => None,
            _ if self.is_tls13() => Some(hello.extension(hello::PRE_SHARED_KEY).is_some()),
            _ => self
                .client_hello
                .map(|_| !self.session_id.is_empty() && self.session_id == hello.session_id.bytes()),
        };
    }

    pub(super) fn take_certificate(&mut self, message: &[u8]) {
        let own = certificate::chain(message, self.is_tls13()).next();
        self.certificate = own.and_then(|der| Certificate::parse(der.bytes())).map(Box::new);
    }
}
