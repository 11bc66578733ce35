//! Encrypts TLS 1.3 records and QUIC packets under fixed secrets, without using wirelab's own cryptography.
//!
//! No mutation of ciphertext passes an integrity check, so fuzz targets and tests encrypt their input with this to
//! reach the code behind decryption. The cipher suite is always TLS_AES_128_GCM_SHA256.

use ring::{aead, hmac};

use crate::flow::{Pair, Side};

pub(crate) const CLIENT: Side = Side::First;
pub(crate) const SERVER: Side = Side::Second;

// The content types of TLS records (RFC 8446 section 5.1).
pub(crate) const ALERT: u8 = 21;
pub(crate) const HANDSHAKE: u8 = 22;
pub(crate) const APPLICATION_DATA: u8 = 23;

/// TLS 1.2's number, which TLS 1.3 keeps in its hellos and record headers.
const LEGACY_VERSION: [u8; 2] = [3, 3];

// The first bytes of QUIC headers. The low two bits announce a packet number of four bytes.
const INITIAL_FIRST_BYTE: u8 = 0xc3;
const HANDSHAKE_FIRST_BYTE: u8 = 0xe3;
const SHORT_FIRST_BYTE: u8 = 0x43;
const KEY_PHASE_BIT: u8 = 0x04;

const KEY_LEN: u8 = 16;
const IV_LEN: u8 = 12;
const SECRET_LEN: u8 = 32;
const TAG_LEN: usize = 16;
/// The bytes of ciphertext from which QUIC's header protection makes its mask.
const SAMPLE_LEN: usize = 16;
const RANDOM: [u8; 32] = [1; 32];
const HANDSHAKE_SECRETS: Pair<[u8; 32]> = Pair([[2; 32], [3; 32]]);
const TRAFFIC_SECRETS: Pair<[u8; 32]> = Pair([[4; 32], [5; 32]]);

const QUIC_DESTINATION_ID: &[u8] = b"first-id";
/// The id that the client and the server each choose for themselves.
pub(crate) const QUIC_IDS: Pair<&[u8]> = Pair([b"client", b"server"]);
/// The salt of version 1's initial secrets (RFC 9001 section 5.2).
const QUIC_SALT: &[u8] = b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a";

/// The key log that decrypts whatever this module encrypts.
pub(crate) fn key_log() -> String {
    let hex = |bytes: [u8; 32]| data_encoding::HEXLOWER.encode(&bytes);
    let random = hex(RANDOM);
    let mut log = String::new();
    for (side, name) in [(CLIENT, "CLIENT"), (SERVER, "SERVER")] {
        log += &format!("{name}_HANDSHAKE_TRAFFIC_SECRET {random} {}\n", hex(HANDSHAKE_SECRETS[side]));
        log += &format!("{name}_TRAFFIC_SECRET_0 {random} {}\n", hex(TRAFFIC_SECRETS[side]));
    }
    log
}

pub(crate) fn handshake_message(message_type: u8, body: &[u8]) -> Vec<u8> {
    let len = (body.len() as u32).to_be_bytes();
    [&[message_type], &len[1..], body].concat()
}

/// The ClientHello or ServerHello of the session in [`key_log`].
pub(crate) fn hello(sender: Side) -> Vec<u8> {
    const SELECTS_TLS_13: &[u8] = b"\0\x2b\0\x02\x03\x04";
    hello_with(sender, if sender == SERVER { SELECTS_TLS_13 } else { b"" })
}

/// The same with other extensions.
pub(crate) fn hello_with(sender: Side, extensions: &[u8]) -> Vec<u8> {
    // After the random, each has no session id, the one cipher suite, and no compression.
    let (message_type, after_random): (u8, &[u8]) = match sender {
        CLIENT => (1, b"\0\0\x02\x13\x01\x01\0"),
        SERVER => (2, b"\0\x13\x01\0"),
    };
    let extensions_len = (extensions.len() as u16).to_be_bytes();
    handshake_message(
        message_type,
        &[&LEGACY_VERSION[..], &RANDOM[..], after_random, &extensions_len, extensions].concat(),
    )
}

pub(crate) fn hello_record(sender: Side) -> Vec<u8> {
    plaintext_record(HANDSHAKE, &hello(sender))
}

pub(crate) fn plaintext_record(content_type: u8, content: &[u8]) -> Vec<u8> {
    [&record_header(content_type, content.len()), content].concat()
}

fn record_header(content_type: u8, len: usize) -> [u8; 5] {
    let [len_high, len_low] = (len as u16).to_be_bytes();
    let [major, minor] = LEGACY_VERSION;
    [content_type, major, minor, len_high, len_low]
}

/// HKDF-Expand-Label with an empty context (RFC 8446 section 7.1), for outputs that one SHA-256 block holds.
fn expand_label(secret: &[u8], label: &str, len: u8) -> Vec<u8> {
    let label = format!("tls13 {label}");
    let empty_context = 0;
    let block_counter = 1;
    let info = [&[0, len, label.len() as u8], label.as_bytes(), &[empty_context, block_counter]].concat();
    let block = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), &info);
    block.as_ref()[..len.into()].to_vec()
}

fn xor_in_place(bytes: &mut [u8], mask: &[u8]) {
    for (byte, mask_byte) in bytes.iter_mut().zip(mask) {
        *byte ^= mask_byte;
    }
}

/// One sender's AEAD key, and the count of what it has encrypted.
struct AeadState {
    key: aead::LessSafeKey,
    iv: Vec<u8>,
    /// The next record's sequence number, or the next packet's number.
    next_number: u32,
}

impl AeadState {
    fn new(secret: &[u8], key_label: &str, iv_label: &str) -> AeadState {
        let key =
            aead::UnboundKey::new(&aead::AES_128_GCM, &expand_label(secret, key_label, KEY_LEN)).unwrap();
        AeadState {
            key: aead::LessSafeKey::new(key),
            iv: expand_label(secret, iv_label, IV_LEN),
            next_number: 0,
        }
    }

    /// `header`, which is authenticated, and then the ciphertext and its tag.
    fn encrypt(&mut self, header: &[u8], mut payload: Vec<u8>) -> Vec<u8> {
        let mut nonce = self.iv.clone();
        // The number goes into the IV's last four bytes.
        xor_in_place(&mut nonce[8..], &self.next_number.to_be_bytes());
        self.next_number += 1;
        let nonce = aead::Nonce::try_assume_unique_for_key(&nonce).unwrap();
        self.key.seal_in_place_append_tag(nonce, aead::Aad::from(header), &mut payload).unwrap();
        [header, &payload].concat()
    }
}

/// Encrypts one side's TLS records, in order, under its application traffic secret.
pub(crate) struct RecordEncryptor(AeadState);

impl RecordEncryptor {
    pub(crate) fn new(sender: Side) -> RecordEncryptor {
        RecordEncryptor(AeadState::new(&TRAFFIC_SECRETS[sender], "key", "iv"))
    }

    pub(crate) fn for_both_sides() -> Pair<RecordEncryptor> {
        Pair(Side::BOTH.map(RecordEncryptor::new))
    }

    pub(crate) fn record(&mut self, content_type: u8, content: &[u8]) -> Vec<u8> {
        let inner_plaintext = [content, &[content_type]].concat();
        self.0.encrypt(&record_header(APPLICATION_DATA, inner_plaintext.len() + TAG_LEN), inner_plaintext)
    }
}

/// Encrypts one side's QUIC version 1 packets of one type, which it numbers from 0.
pub(crate) struct PacketEncryptor {
    aead: AeadState,
    header_key: aead::quic::HeaderProtectionKey,
    /// The header up to its length field, or to the number of a packet that has no length.
    header_start: Vec<u8>,
    secret: Vec<u8>,
}

impl PacketEncryptor {
    pub(crate) fn initial(sender: Side) -> PacketEncryptor {
        let initial_secret = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, QUIC_SALT), QUIC_DESTINATION_ID);
        let label = if sender == CLIENT { "client in" } else { "server in" };
        let secret = expand_label(initial_secret.as_ref(), label, SECRET_LEN);
        let mut encryptor = PacketEncryptor::with_long_header(&secret, INITIAL_FIRST_BYTE, sender);
        // An Initial packet alone has a token, which here is empty.
        encryptor.header_start.push(0);
        encryptor
    }

    pub(crate) fn handshake(sender: Side) -> PacketEncryptor {
        PacketEncryptor::with_long_header(&HANDSHAKE_SECRETS[sender], HANDSHAKE_FIRST_BYTE, sender)
    }

    pub(crate) fn one_rtt(sender: Side) -> PacketEncryptor {
        PacketEncryptor::new(&TRAFFIC_SECRETS[sender], [&[SHORT_FIRST_BYTE], QUIC_IDS[!sender]].concat())
    }

    /// `first_byte` gives the packet type.
    fn with_long_header(secret: &[u8], first_byte: u8, sender: Side) -> PacketEncryptor {
        // The four bytes after the first are the version, 1.
        let mut header_start = vec![first_byte, 0, 0, 0, 1];
        let destination_id = if sender == CLIENT { QUIC_DESTINATION_ID } else { QUIC_IDS[CLIENT] };
        for id in [destination_id, QUIC_IDS[sender]] {
            header_start.push(id.len() as u8);
            header_start.extend(id);
        }
        PacketEncryptor::new(secret, header_start)
    }

    /// The header must announce a packet number of four bytes.
    fn new(secret: &[u8], header_start: Vec<u8>) -> PacketEncryptor {
        let header_key = expand_label(secret, "quic hp", KEY_LEN);
        PacketEncryptor {
            aead: AeadState::new(secret, "quic key", "quic iv"),
            header_key: aead::quic::HeaderProtectionKey::new(&aead::quic::AES_128, &header_key).unwrap(),
            header_start,
            secret: secret.to_vec(),
        }
    }

    /// Changes to the next 1-RTT keys (RFC 9001 section 6.1).
    pub(crate) fn update_keys(&mut self) {
        self.secret = expand_label(&self.secret, "quic ku", SECRET_LEN);
        let next_number = self.aead.next_number;
        self.aead = AeadState { next_number, ..AeadState::new(&self.secret, "quic key", "quic iv") };
        self.header_start[0] ^= KEY_PHASE_BIT;
    }

    /// The next packet, which carries the QUIC `frames`.
    pub(crate) fn packet(&mut self, frames: &[u8]) -> Vec<u8> {
        let number = self.aead.next_number.to_be_bytes();
        let length = varint(number.len() + frames.len() + TAG_LEN);
        let is_long = self.header_start[0] & 0x80 != 0;
        let header = [&self.header_start[..], if is_long { &length } else { &[] }, &number].concat();
        let mut packet = self.aead.encrypt(&header, frames.to_vec());

        // Header protection masks the first byte's low bits and the packet number (RFC 9001 section 5.4.1).
        let mask = self.header_key.new_mask(&packet[header.len()..][..SAMPLE_LEN]).unwrap();
        packet[0] ^= mask[0] & if is_long { 0x0f } else { 0x1f };
        xor_in_place(&mut packet[header.len() - number.len()..], &mask[1..]);
        packet
    }
}

/// A CRYPTO frame with the hello of `sender`.
pub(crate) fn hello_frame(sender: Side) -> Vec<u8> {
    let hello = hello(sender);
    [&[6, 0][..], &varint(hello.len()), &hello].concat()
}

/// A QUIC variable-length integer in its four-byte form.
pub(crate) fn varint(value: usize) -> [u8; 4] {
    (0x8000_0000 | value as u32).to_be_bytes()
}
