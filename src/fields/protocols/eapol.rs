//! The fields of EAPOL, with the EAP packets and the key messages that it carries, and its summary line.

use super::prelude::*;
use crate::decode::Layer;
use crate::decode::eapol::{Eapol, KeyMessage};
use crate::decode::layout::eapol;
use crate::decode::names::{ValueNames, name_of};

const PACKET_TYPES: ValueNames =
    &[(0, "EAP packet"), (1, "Start"), (2, "Logoff"), (3, "Key"), (5, "MACsec key agreement")];
const DESCRIPTORS: ValueNames = &[(1, "RC4"), (2, "WPA2 or WPA3"), (254, "WPA")];
const EAP_CODES: ValueNames = &[(1, "Request"), (2, "Response"), (3, "Success"), (4, "Failure")];
#[rustfmt::skip]
const EAP_METHODS: ValueNames = &[
    (1, "Identity"), (2, "Notification"), (3, "Method refused"), (4, "MD5 challenge"), (6, "Token card"), (13, "TLS"),
    (17, "LEAP"), (18, "SIM"), (21, "TTLS"), (23, "AKA"), (25, "PEAP"), (26, "MS-CHAPv2"), (43, "FAST"), (50, "AKA'"),
    (52, "Password"), (55, "TEAP"), (254, "Expanded"),
];

fields! {
    LAYERS {
        EAPOL = field("eapol", "EAP over LAN", Protocol, "Lets a station log in to a link, and agree on keys with its access point.");
    }
    HEADER {
        VERSION = field("eapol.version", "Version", Dec, "The edition of IEEE 802.1X that the sender follows.").bytes(eapol::VERSION);
        TYPE = field("eapol.type", "Type", Dec, "Whether this is part of a login or of a key handshake.").bytes(eapol::TYPE).with_names(PACKET_TYPES);
        LEN = field("eapol.len", "Length", Dec, "Bytes after this field.").bytes(eapol::BODY_LEN);
    }
    EAP_HEADER {
        EAP_CODE = field("eap.code", "Code", Dec, "Whether this asks, answers, or gives the login's result.").bytes(eapol::EAP_CODE).with_names(EAP_CODES);
        EAP_ID = field("eap.id", "Id", Dec, "Pairs a response with its request.").bytes(eapol::EAP_ID);
        EAP_LEN = field("eap.len", "Length", Dec, "Bytes in the EAP packet.").bytes(eapol::EAP_LEN);
    }
    KEY_HEADER {
        KEY_INFO = field("wlan_rsna_eapol.keydes.key_info", "Key information", Hex(4), "Flags that tell the messages of a handshake apart.").bytes(eapol::KEY_INFO);
        PAIRWISE = field("wlan_rsna_eapol.keydes.key_info.key_type", "Pairwise", Bool, "The handshake is for one station's own key.").bytes(eapol::KEY_INFO).mask(eapol::PAIRWISE_BIT as u64).nested();
        INSTALL = field("wlan_rsna_eapol.keydes.key_info.install", "Install", Bool, "The station is to start using the key.").bytes(eapol::KEY_INFO).mask(eapol::INSTALL_BIT as u64).nested();
        ACK = field("wlan_rsna_eapol.keydes.key_info.key_ack", "Answer wanted", Bool, "The access point sent this, and expects an answer.").bytes(eapol::KEY_INFO).mask(eapol::ACK_BIT as u64).nested();
        HAS_MIC = field("wlan_rsna_eapol.keydes.key_info.key_mic", "Has a MIC", Bool, "The message proves that its sender knows the secret.").bytes(eapol::KEY_INFO).mask(eapol::MIC_BIT as u64).nested();
        SECURE = field("wlan_rsna_eapol.keydes.key_info.secure", "Secure", Bool, "The sender has the keys that it needs.").bytes(eapol::KEY_INFO).mask(eapol::SECURE_BIT as u64).nested();
        KEY_LEN = field("eapol.keydes.key_len", "Key length", Dec, "Bytes in the key that the cipher takes.").bytes(eapol::KEY_LEN);
        REPLAY_COUNTER = field("eapol.keydes.replay_counter", "Replay counter", Dec, "Rises with each message of the access point; the answer repeats it.").bytes(eapol::REPLAY_COUNTER);
        NONCE = field("wlan_rsna_eapol.keydes.nonce", "Nonce", Bytes, "The sender's random share of the new key.").bytes(eapol::NONCE);
    }
    OTHER {
        EAP_METHOD = field("eap.type", "Method", Dec, "The way of logging in that this packet belongs to.").with_names(EAP_METHODS);
        DESCRIPTOR = field("eapol.keydes.type", "Key descriptor", Dec, "The format of the key message.").with_names(DESCRIPTORS);
        MESSAGE_NUMBER = field("wlan_rsna_eapol.keydes.msgnr", "Message number", Dec, "The message's place in its handshake, from 1.");
        MIC = field("wlan_rsna_eapol.keydes.mic", "MIC", Bytes, "A checksum that only a holder of the secret can compute.");
        DATA_LEN = field("wlan_rsna_eapol.keydes.data_len", "Key data length", Dec, "Bytes of security settings, or of encrypted keys, that follow.");
    }
}

/// Adds the fields of the EAPOL packet that `out` holds.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer) {
    let packet = Eapol(out.data);
    let mut out = out.read_subtree(&EAPOL, 0..layer.header().len(), format_args!("{}", EAPOL.label));
    out.read_fixed(HEADER);
    if packet.eap_code().is_some() {
        out.read_fixed(EAP_HEADER);
    }
    if packet.eap_method().is_some() {
        out.read(&EAP_METHOD, eapol::EAP_METHOD);
    }
    if packet.is_key() {
        out.read(&DESCRIPTOR, eapol::KEY_DESCRIPTOR);
    }
    if packet.key_info().is_none() {
        return;
    }
    if let Some(KeyMessage::Pairwise(number) | KeyMessage::Group(number)) = packet.key_message() {
        out.add_derived(&MESSAGE_NUMBER, number);
    }
    out.read_fixed(KEY_HEADER);
    if let Some(mic) = packet.mic() {
        out.read(&MIC, mic.clone());
        out.read(&DATA_LEN, mic.end..mic.end + eapol::DATA_LEN_WIDTH);
    }
}

/// Writes the summary line of an EAPOL packet, such as "Key (Message 1 of 4)".
pub(crate) fn describe(info: &mut String, packet: Eapol) -> fmt::Result {
    if let Some(code) = packet.eap_code() {
        write!(info, "EAP {}", name_of(EAP_CODES, code).unwrap_or("packet"))?;
        return match packet.eap_method().and_then(|method| name_of(EAP_METHODS, method)) {
            Some(method) => write!(info, ", {method}"),
            None => Ok(()),
        };
    }
    match (packet.key_message(), packet.packet_type()) {
        (Some(KeyMessage::Pairwise(number)), _) => write!(info, "Key (Message {number} of 4)"),
        (Some(KeyMessage::Group(number)), _) => write!(info, "Key (Group Message {number} of 2)"),
        (None, Some(number)) => match name_of(PACKET_TYPES, number) {
            Some(name) => info.write_str(name),
            None => write!(info, "Type {number}"),
        },
        (None, None) => Ok(()),
    }
}
