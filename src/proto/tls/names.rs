//! Names from IANA's TLS parameters.

use std::borrow::Cow;

use super::hello::DRAFT_MAJOR_VERSION;
pub(crate) use super::suite_names::CIPHER_SUITES;
use crate::decode::names::{ValueNames, name_of};

#[rustfmt::skip]
pub(crate) const VERSIONS: ValueNames = &[(0x0002, "SSL 2.0"), (0x0300, "SSL 3.0"), (0x0301, "TLS 1.0"), (0x0302, "TLS 1.1"), (0x0303, "TLS 1.2"), (0x0304, "TLS 1.3")];

#[rustfmt::skip]
pub(crate) const CONTENT_TYPES: ValueNames = &[(20, "Change Cipher Spec"), (21, "Alert"), (22, "Handshake"), (23, "Application Data"), (24, "Heartbeat")];

#[rustfmt::skip]
pub(crate) const HANDSHAKE_TYPES: ValueNames = &[
    (0, "Hello Request"), (1, "Client Hello"), (2, "Server Hello"), (4, "New Session Ticket"), (5, "End of Early Data"),
    (8, "Encrypted Extensions"), (11, "Certificate"), (12, "Server Key Exchange"), (13, "Certificate Request"),
    (14, "Server Hello Done"), (15, "Certificate Verify"), (16, "Client Key Exchange"), (20, "Finished"),
    (22, "Certificate Status"), (24, "Key Update"), (25, "Compressed Certificate"),
];

pub(crate) const ALERT_LEVELS: ValueNames = &[(1, "Warning"), (2, "Fatal")];

#[rustfmt::skip]
pub(crate) const ALERTS: ValueNames = &[
    (0, "close_notify"), (10, "unexpected_message"), (20, "bad_record_mac"), (21, "decryption_failed"),
    (22, "record_overflow"), (30, "decompression_failure"), (40, "handshake_failure"), (41, "no_certificate"),
    (42, "bad_certificate"), (43, "unsupported_certificate"), (44, "certificate_revoked"), (45, "certificate_expired"),
    (46, "certificate_unknown"), (47, "illegal_parameter"), (48, "unknown_ca"), (49, "access_denied"),
    (50, "decode_error"), (51, "decrypt_error"), (70, "protocol_version"), (71, "insufficient_security"),
    (80, "internal_error"), (86, "inappropriate_fallback"), (90, "user_canceled"), (100, "no_renegotiation"),
    (109, "missing_extension"), (110, "unsupported_extension"), (112, "unrecognized_name"),
    (113, "bad_certificate_status_response"), (115, "unknown_psk_identity"), (116, "certificate_required"),
    (120, "no_application_protocol"), (121, "ech_required"),
];

#[rustfmt::skip]
pub(crate) const EXTENSIONS: ValueNames = &[
    (0, "server_name"), (1, "max_fragment_length"), (5, "status_request"), (10, "supported_groups"),
    (11, "ec_point_formats"), (13, "signature_algorithms"), (15, "heartbeat"), (16, "alpn"),
    (18, "signed_certificate_timestamp"), (21, "padding"), (22, "encrypt_then_mac"), (23, "extended_master_secret"),
    (27, "compress_certificate"), (28, "record_size_limit"), (35, "session_ticket"), (41, "pre_shared_key"),
    (42, "early_data"), (43, "supported_versions"), (44, "cookie"), (45, "psk_key_exchange_modes"),
    (49, "post_handshake_auth"), (50, "signature_algorithms_cert"), (51, "key_share"),
    (57, "quic_transport_parameters"), (0xfe0d, "encrypted_client_hello"), (0xff01, "renegotiation_info"),
];

#[rustfmt::skip]
pub(crate) const GROUPS: ValueNames = &[
    (23, "secp256r1"), (24, "secp384r1"), (25, "secp521r1"), (29, "x25519"), (30, "x448"), (256, "ffdhe2048"),
    (257, "ffdhe3072"), (0x11eb, "SecP256r1MLKEM768"), (0x11ec, "X25519MLKEM768"), (0x6399, "X25519Kyber768Draft00"),
];

/// The name of `number`, or the number in hex.
pub(crate) fn name_or_hex(names: ValueNames, number: u16) -> Cow<'static, str> {
    match name_of(names, number) {
        Some(name) => name.into(),
        None => format!("{number:#06x}").into(),
    }
}

/// A version as reports give it: "1.2" for TLS 1.2, and "1.3" for any draft of TLS 1.3.
pub(crate) fn short_version(version: u16) -> Cow<'static, str> {
    let [major, _minor] = version.to_be_bytes();
    match name_of(VERSIONS, version) {
        Some(name) => name.trim_start_matches("TLS ").into(),
        None if major == DRAFT_MAJOR_VERSION => "1.3".into(),
        None => format!("{version:#06x}").into(),
    }
}
