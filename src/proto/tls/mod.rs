//! TLS 1.2 (RFC 5246) and 1.3 (RFC 8446): records out of a stream, the handshake in them, and their decryption.

pub(crate) mod certificate;
pub(super) mod cipher;
mod ciphertext;
mod columns;
mod content;
mod decrypt_error;
mod decryption;
mod ech;
mod fields;
mod handshake;
pub(super) mod hello;
mod key_schedule;
mod logged_session;
pub(super) mod names;
mod outcome;
mod parser;
pub(crate) mod record;
mod secret_search;
mod ssl2;
mod suite_names;
mod transaction;
mod turns;
mod unfinished;

pub use self::decrypt_error::DecryptError;
pub(crate) use self::fields::TlsMessage;
pub(super) use self::handshake::{Handshake, MESSAGE_HEADER_LEN, message_len};
pub(super) use self::logged_session::LoggedSession;
pub(crate) use self::outcome::Obstacle;
pub(crate) use self::record::could_start;
pub(super) use self::secret_search::SecretSearch;
pub(crate) use self::transaction::HANDSHAKES;
pub use self::transaction::{AlertRecord, CertificateRecord, QuicRecord, TlsTransaction};
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["tls"],
    fields: &[fields::FIELDS, super::quic::parameter_fields::FIELDS],
    probe_stream: Some(parser::probe),
    ..ProtocolDescription::named("TLS")
};
