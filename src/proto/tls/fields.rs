//! The fields of TLS records, and of the handshake messages in them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::MESSAGE_HEADER_LEN;
use super::certificate::{self, Certificate};
use super::hello::{self, Extension, Hello};
use super::names::{
    ALERT_LEVELS, ALERTS, CIPHER_SUITES, CONTENT_TYPES, EXTENSIONS, GROUPS, HANDSHAKE_TYPES, VERSIONS,
    name_or_hex,
};
use super::record::{self, RecordHeader};
use super::ssl2::{self, Ssl2Hello};
use crate::capture::keylog::ClientRandom;
use crate::decode::names::name_of;
use crate::decode::reader::Reader;
use crate::proto::message::Dissect;
use crate::proto::quic::{parameter_fields, parameters};
use crate::proto::{AppProtocol, MessageContext, SummaryRole};
use crate::walker::prelude::*;

/// An extension's type and length come before its data.
const EXTENSION_HEADER_LEN: usize = 4;

fields! {
    RECORD_HEADER {
        CONTENT_TYPE = field("tls.record.content_type", "Content type", Dec, "What the record holds. TLS 1.3 labels all that it encrypts as data.").bytes(0..1).selects_next_layer(CONTENT_TYPES);
        RECORD_VERSION = field("tls.record.version", "Version", Hex(4), "Kept at 1.0 or 1.2 for old middleboxes; not the version in use.").bytes(1..3).with_names(VERSIONS);
        RECORD_LENGTH = field("tls.record.length", "Length", Dec, "Bytes after this header, which may take many segments.").bytes(3..5);
    }
    ALERT_BODY {
        LEVEL = field("tls.alert_message.level", "Level", Dec, "A fatal alert ends the connection.").bytes(5..6).with_names(ALERT_LEVELS);
        DESCRIPTION = field("tls.alert_message.desc", "Description", Dec, "What went wrong, or that the sender is closing.").bytes(6..7).with_names(ALERTS);
    }
    MESSAGE_HEADER {
        TYPE = field("tls.handshake.type", "Type", Dec, "The step of the handshake.").bytes(0..1).with_names(HANDSHAKE_TYPES);
        LENGTH = field("tls.handshake.length", "Length", Dec, "Bytes in the message after this field.").bytes(1..4);
    }
    OTHER {
        TLS = field("tls", "TLS", Protocol, "Encrypts a stream and proves who the server is. Sizes and times stay visible.");
        RECORD = field("tls.record", "Record", Presence, "The unit that TLS encrypts and sends.");
        APP_DATA = field("tls.app_data", "Encrypted data", Presence, "The record holds application data, or what looks like it.");
        DECRYPTED = field("tls.decrypted", "Decrypted content", Bytes, "What the record holds, read with a key from the key log.");
        ALERT = field("tls.alert_message", "Alert", Presence, "The record holds an alert, in the clear or not.");
        CHANGE_CIPHER_SPEC = field("tls.change_cipher_spec", "Change cipher spec", Presence, "Up to TLS 1.2, what follows is encrypted; in 1.3 it means nothing.");
        HANDSHAKE = field("tls.handshake", "Handshake message", Protocol, "A step in agreeing on keys.");
        VERSION = field("tls.handshake.version", "Version", Hex(4), "The version, unless supported_versions overrides it.").with_names(VERSIONS);
        RANDOM = field("tls.handshake.random", "Random", Bytes, "Makes this session's keys new. A key log finds a session by the client's.");
        SESSION_ID = field("tls.handshake.session_id", "Session id", Bytes, "Names an earlier session to resume.");
        SUITES = field("tls.handshake.ciphersuites", "Cipher suites", Presence, "The ciphers that the client offers, favourite first.");
        SUITE = field("tls.handshake.ciphersuite", "Cipher suite", Hex(4), "A cipher that the client offers, or the one that the server chose.").with_names(CIPHER_SUITES);
        CIPHER_SPEC = field("tls.handshake.cipherspec", "Cipher spec", Hex(6), "A cipher that a hello in SSL 2's format offers. Those of TLS start with a zero byte.").with_names(CIPHER_SUITES);
        CHALLENGE = field("tls.handshake.challenge", "Challenge", Bytes, "What a hello in SSL 2's format has in place of a random.");
        INNER_HELLO = field("tls.ech.inner_random", "Inner random", Bytes, "The random of the hello inside an Encrypted Client Hello, by which the key log names the session.");
        INNER_NAME = field("tls.ech.inner_server_name", "Inner server name", Text, "The site that the client really wants, read with the key log's ECH_SECRET.");
        EXTENSION = field("tls.handshake.extension.type", "Extension", Dec, "An optional part of a hello.").with_names(EXTENSIONS);
        SERVER_NAME = field("tls.handshake.extensions_server_name", "Server name", Text, "The site that the client wants, which anyone on the path can read.");
        ALPN = field("tls.handshake.extensions_alpn_str", "Protocol", Text, "A protocol to speak inside TLS, offered or chosen.");
        SUPPORTED_VERSION = field("tls.handshake.extensions.supported_version", "Version", Hex(4), "A version that the client offers, or the one in use.").with_names(VERSIONS);
        GROUP = field("tls.handshake.extensions_supported_group", "Group", Hex(4), "A kind of key exchange that the client can do.").with_names(GROUPS);
        KEY_SHARE = field("tls.handshake.extensions_key_share_group", "Key share", Dec, "A kind of key exchange for which a public key is sent.").with_names(GROUPS);
        SIGNATURE = field("tls.handshake.sig_hash_alg", "Signature algorithm", Hex(4), "A kind of signature that the client can check.");
        CERTIFICATE = field("tls.handshake.certificate", "Certificate", Bytes, "Binds a name to a public key, on an issuer's word.");
        SUBJECT = field("tls.handshake.certificate.subject", "Subject", Text, "Whom the certificate is for.");
        ISSUER = field("tls.handshake.certificate.issuer", "Issuer", Text, "Who signed the certificate.");
        NOT_BEFORE = field("tls.handshake.certificate.not_before", "Valid from", Date, "When the certificate starts being valid.");
        NOT_AFTER = field("tls.handshake.certificate.not_after", "Valid until", Date, "When the certificate expires.");
        DNS_NAME = field("tls.handshake.certificate.dns_name", "Name", Text, "A host name that the certificate is good for.");
    }
}

/// A part of a TLS connection that a frame shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum TlsMessage {
    /// A record. Its bytes are its header and, for an alert or a ChangeCipherSpec in the clear, its content.
    Record { is_encrypted: bool },
    /// The decrypted content of the record before it, whose real content type is `kind`.
    Plaintext { kind: u8 },
    /// One handshake message, from a record or from QUIC's CRYPTO frames.
    Handshake { is_tls13: bool },
    /// A ClientHello in SSL 2's format, with its record's header.
    Ssl2Hello,
    /// What the key log showed of the hello inside an Encrypted Client Hello. It has no bytes of its own.
    InnerHello { outer_random: ClientRandom, random: ClientRandom, server_name: Option<String> },
}

impl Dissect for TlsMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Tls
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        match *self {
            TlsMessage::Record { is_encrypted } => walk_record(out, is_encrypted),
            TlsMessage::Plaintext { kind } => walk_plaintext(out, kind),
            TlsMessage::Handshake { is_tls13 } => walk_handshake(out, is_tls13),
            TlsMessage::Ssl2Hello => walk_ssl2_hello(out),
            TlsMessage::InnerHello { ref random, ref server_name, .. } => {
                let text = format_args!("TLS Encrypted Client Hello, found in the key log");
                let mut out = out.add_subtree(&HANDSHAKE, 0..0, Value::Present, text);
                out.add_derived(&INNER_HELLO, Value::Bytes(random[..].into()));
                out.add_derived_if_some(&INNER_NAME, server_name.as_deref());
            }
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        match (self, bytes) {
            (TlsMessage::Record { is_encrypted }, _) => summarize_record(bytes, *is_encrypted, info),
            (TlsMessage::Plaintext { kind: record::ALERT }, &[_level, description]) => {
                summarize_alert(description, info)
            }
            (TlsMessage::Plaintext { kind }, _) => write!(info, "Decrypted {}", content_type_name(*kind)),
            (TlsMessage::Handshake { .. }, _) => summarize_handshake(bytes, info),
            (TlsMessage::Ssl2Hello, _) => info.write_str("Client Hello (in SSL 2's format)"),
            (TlsMessage::InnerHello { server_name: Some(name), .. }, _) => {
                write!(info, "Inner Hello ({name})")
            }
            (TlsMessage::InnerHello { .. }, _) => Ok(()),
        }
    }

    fn summary_role(&self) -> SummaryRole {
        match self {
            TlsMessage::Record { .. } => SummaryRole::Record,
            TlsMessage::Plaintext { .. } => SummaryRole::Plaintext,
            _ => SummaryRole::Message,
        }
    }
}

fn content_type_name(kind: u8) -> Cow<'static, str> {
    name_or_hex(CONTENT_TYPES, kind.into())
}

fn handshake_message_name(message: &[u8]) -> &'static str {
    if Hello::parse(message).is_some_and(|hello| hello.is_retry_request()) {
        return "Hello Retry Request";
    }
    message.first().and_then(|&kind| name_of(HANDSHAKE_TYPES, kind)).unwrap_or("Handshake")
}

fn walk_record(out: &mut FieldWriter, is_encrypted: bool) {
    let Some(header) = RecordHeader::parse(out.data) else { return };
    let name = content_type_name(header.kind);
    let unit = if is_encrypted { "encrypted bytes" } else { "bytes" };
    let mut out = out.read_subtree(
        &TLS,
        0..RecordHeader::LEN,
        format_args!("TLS record, {name}, {} {unit}", header.len),
    );
    out.add_hidden(&RECORD, Value::Present);
    out.read_fixed(RECORD_HEADER);
    match header.kind {
        record::APPLICATION_DATA => out.add_hidden(&APP_DATA, Value::Present),
        record::CHANGE_CIPHER_SPEC => out.add_hidden(&CHANGE_CIPHER_SPEC, Value::Present),
        record::HANDSHAKE if is_encrypted => out.add_hidden(&HANDSHAKE, Value::Present),
        record::ALERT => {
            out.add_hidden(&ALERT, Value::Present);
            if !is_encrypted {
                out.read_fixed(ALERT_BODY);
            }
        }
        _ => {}
    }
}

fn walk_plaintext(out: &mut FieldWriter, kind: u8) {
    let len = out.data.len();
    let mut out = out.read_subtree(
        &DECRYPTED,
        0..len,
        format_args!("TLS decrypted, {}, {len} bytes", content_type_name(kind)),
    );
    if kind != record::APPLICATION_DATA {
        out.add_hidden(&CONTENT_TYPE, kind);
    }
    if kind == record::ALERT {
        out.add_hidden(&ALERT, Value::Present);
        out.read(&LEVEL, 0..1);
        out.read(&DESCRIPTION, 1..2);
    }
}

fn walk_handshake(out: &mut FieldWriter, is_tls13: bool) {
    let message = out.data;
    let mut out = out.read_subtree(
        &HANDSHAKE,
        0..message.len(),
        format_args!("TLS {}", handshake_message_name(message)),
    );
    out.read_fixed(MESSAGE_HEADER);
    if let Some(hello) = Hello::parse(message) {
        walk_hello(&mut out, &hello);
    } else if let Some(extensions) = hello::encrypted_extensions(message) {
        let is_client = false;
        for extension in extensions {
            walk_extension(&mut out, extension, is_client);
        }
    } else if let Some(uncompressed) = certificate::uncompressed_message(message) {
        let mut out = match &uncompressed {
            Cow::Owned(bytes) => out.in_new_buffer("Decompressed", bytes),
            Cow::Borrowed(bytes) => out.within(0..bytes.len()),
        };
        for der in certificate::chain(&uncompressed, is_tls13) {
            walk_certificate(&mut out, der);
        }
    }
}

fn walk_ssl2_hello(out: &mut FieldWriter) {
    let Some(hello) = Ssl2Hello::parse(out.data) else { return };
    let mut out =
        out.read_subtree(&TLS, 0..out.data.len(), format_args!("TLS Client Hello, in SSL 2's format"));
    out.add_hidden(&RECORD, Value::Present);
    out.add_hidden(&HANDSHAKE, Value::Present);
    out.add_derived(&RECORD_VERSION, ssl2::VERSION);
    out.add(&RECORD_LENGTH, ssl2::LENGTH, hello.stated_len);
    out.read(&TYPE, ssl2::MESSAGE_TYPE);
    out.read(&VERSION, ssl2::CLIENT_VERSION);
    let mut specs = hello.cipher_specs;
    let count = specs.bytes().len() / ssl2::CIPHER_SPEC_LEN;
    let mut list = out.read_subtree(&SUITES, specs.range(), format_args!("Cipher specs: {count}"));
    while list.read_next(&CIPHER_SPEC, &mut specs, ssl2::CIPHER_SPEC_LEN).is_some() {}
    if !hello.session_id.is_empty() {
        out.read(&SESSION_ID, hello.session_id.range());
    }
    if let Some(challenge) = hello.challenge {
        out.read(&CHALLENGE, challenge.range());
        out.add_derived(&RANDOM, Value::Bytes(ssl2::random_of(challenge.bytes()).to_vec().into()));
    }
}

/// Adds each two-byte value in `list` as `field`.
fn walk_list(out: &mut FieldWriter, field: &'static Field, list: Option<Reader>) {
    let Some(mut list) = list else { return };
    while out.read_next(field, &mut list, 2).is_some() {}
}

fn walk_hello(out: &mut FieldWriter, hello: &Hello) {
    out.read(&VERSION, MESSAGE_HEADER_LEN..hello.random.position());
    out.read(&RANDOM, hello.random.range());
    if !hello.session_id.is_empty() {
        out.read(&SESSION_ID, hello.session_id.range());
    }
    let suites = hello.cipher_suites;
    if hello.is_client {
        let count = suites.bytes().len() / 2;
        let mut list = out.read_subtree(&SUITES, suites.range(), format_args!("Cipher suites: {count}"));
        walk_list(&mut list, &SUITE, Some(suites));
    } else {
        walk_list(out, &SUITE, Some(suites));
    }
    for extension in hello.extensions() {
        walk_extension(out, extension, hello.is_client);
    }
}

/// Adds one extension. For versions and key shares, a client sends a list of offers, and a server its one choice with
/// no length before it.
fn walk_extension(out: &mut FieldWriter, Extension { kind, mut data }: Extension, is_client: bool) {
    out.add(&EXTENSION, data.position() - EXTENSION_HEADER_LEN..data.range().end, kind);
    let out = &mut out.children();
    match kind {
        hello::SERVER_NAME => {
            if let Some(name) = hello::server_name(data) {
                out.read(&SERVER_NAME, name.range());
            }
        }
        hello::ALPN => {
            for name in hello::protocols(data) {
                out.read(&ALPN, name.range());
            }
        }
        hello::SUPPORTED_VERSIONS if is_client => walk_list(out, &SUPPORTED_VERSION, data.length_prefixed(1)),
        hello::SUPPORTED_VERSIONS => walk_list(out, &SUPPORTED_VERSION, Some(data)),
        hello::SUPPORTED_GROUPS => walk_list(out, &GROUP, data.length_prefixed(2)),
        hello::SIGNATURE_ALGORITHMS => walk_list(out, &SIGNATURE, data.length_prefixed(2)),
        hello::KEY_SHARE => {
            let shares = if is_client { data.length_prefixed(2) } else { Some(data) };
            let Some(mut shares) = shares else { return };
            // Each share is a group and then a public key, which is skipped.
            while out.read_next(&KEY_SHARE, &mut shares, 2).is_some() && shares.length_prefixed(2).is_some() {
            }
        }
        kind if parameters::EXTENSIONS.contains(&kind) => parameter_fields::walk(out, data),
        _ => {}
    }
}

fn walk_certificate(out: &mut FieldWriter, der: Reader) {
    let certificate = Certificate::parse(der.bytes());
    let subject = certificate.as_ref().map_or("unreadable", |certificate| &certificate.subject);
    let mut out = out.read_subtree(&CERTIFICATE, der.range(), format_args!("Certificate: {subject}"));
    let Some(certificate) = certificate else { return };
    for (field, date) in [(&NOT_BEFORE, certificate.not_before), (&NOT_AFTER, certificate.not_after)] {
        let text = date.to_the_second();
        out.add_subtree(
            field,
            der.range(),
            Value::Date(date.timestamp()),
            format_args!("{}: {text}", field.label),
        );
    }
    out.add(&SUBJECT, der.range(), certificate.subject);
    out.add(&ISSUER, der.range(), certificate.issuer);
    for name in certificate.dns_names {
        out.add(&DNS_NAME, der.range(), name);
    }
}

fn summarize_alert(description: u8, info: &mut String) -> fmt::Result {
    write!(info, "Alert: {}", name_or_hex(ALERTS, description.into()))
}

fn summarize_record(bytes: &[u8], is_encrypted: bool, info: &mut String) -> fmt::Result {
    let kind = RecordHeader::parse(bytes).map_or(0, |header| header.kind);
    let alert_description = bytes.get(RecordHeader::LEN + 1);
    match (kind, alert_description) {
        (record::HANDSHAKE, _) if is_encrypted => info.write_str("Encrypted Handshake"),
        // The messages in the record are summarized instead.
        (record::HANDSHAKE, _) => Ok(()),
        (record::ALERT, Some(&description)) if !is_encrypted => summarize_alert(description, info),
        (record::ALERT, _) => info.write_str("Encrypted Alert"),
        _ => info.write_str(&content_type_name(kind)),
    }
}

/// The message's name, with the server name of a ClientHello or the version of a ServerHello.
fn summarize_handshake(message: &[u8], info: &mut String) -> fmt::Result {
    info.push_str(handshake_message_name(message));
    let Some(hello) = Hello::parse(message) else { return Ok(()) };
    if hello.is_client {
        if let Some(name) = hello.extension(hello::SERVER_NAME).and_then(hello::server_name) {
            write!(info, " ({})", String::from_utf8_lossy(name.bytes()))?;
        }
    } else if let Some(version) = hello.negotiated_version() {
        write!(info, " ({})", name_or_hex(VERSIONS, version))?;
    }
    Ok(())
}
