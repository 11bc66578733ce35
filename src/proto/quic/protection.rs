//! Removes the protection of one packet's header and payload (RFC 9001 section 5).

use std::sync::Arc;

use ring::aead::quic::{self, HeaderProtectionKey};
use ring::{aead, hmac};
use smallvec::SmallVec;

use super::packet::{DRAFT_29, Packet, PacketType, SPIN_BIT, VERSION_2};
use crate::capture::keylog::Secret;
use crate::decode::reader::uint;
use crate::proto::tls::cipher::{AeadKey, Suite, TLS13_AES_128_GCM};

// The salts from which each version derives its Initial secrets.
const SALT_1: &[u8] = b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a";
const SALT_2: &[u8] = b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9";
const SALT_DRAFT_29: &[u8] =
    b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99";

/// An Initial secret is as long as the output of SHA-256.
const INITIAL_SECRET_LEN: usize = 32;
const MAX_NUMBER_LEN: usize = 4;
// The bits of the first byte that header protection hides.
const PROTECTED_BITS_OF_LONG_HEADER: u8 = 0x0f;
const PROTECTED_BITS_OF_SHORT_HEADER: u8 = 0x1f;
/// The bit of a short header's first byte that flips with each key update.
const KEY_PHASE_BIT: u8 = 0x04;
/// The bits of the first byte that give the packet number's length, less one.
const NUMBER_LEN_BITS: u8 = 0x03;
/// Room for any short header, so that those need no allocation.
const SHORT_HEADER_CAPACITY: usize = 32;

/// A header without its protection. Until its payload has been decrypted, nothing shows that it is right.
pub(super) struct ClearHeader {
    bytes: SmallVec<[u8; SHORT_HEADER_CAPACITY]>,
    pub number: u64,
}

impl ClearHeader {
    /// The key phase of a short header.
    pub(super) fn key_phase(&self) -> bool {
        self.bytes[0] & KEY_PHASE_BIT != 0
    }
}

/// A packet without its protection.
pub(super) struct DecryptedPacket {
    pub number: u64,
    /// `None` for a long header.
    pub key_phase: Option<bool>,
    /// `None` for a long header.
    pub spin_bit: Option<bool>,
    /// The length of the packet as it was sent.
    pub len: usize,
    pub payload: Vec<u8>,
}

/// A traffic secret, and the key for payloads that follows from it.
#[derive(Clone)]
pub(super) struct PayloadKey {
    suite: Suite,
    version: u32,
    secret: Secret,
    key: AeadKey,
}

/// Version 2 has labels of its own (RFC 9369 section 3.3.2).
fn label_prefix(version: u32) -> &'static str {
    if version == VERSION_2 { "quicv2 " } else { "quic " }
}

impl PayloadKey {
    fn new(suite: Suite, version: u32, secret: Secret) -> Option<PayloadKey> {
        Some(PayloadKey { suite, version, key: suite.aead_key(&secret, label_prefix(version))?, secret })
    }

    /// The key after a key update (RFC 9001 section 6.1).
    pub(super) fn updated(&self) -> Option<PayloadKey> {
        let label = format!("{}ku", label_prefix(self.version));
        let secret = self.suite.expand_label(&self.secret, &label, self.secret.len());
        PayloadKey::new(self.suite, self.version, secret)
    }

    /// Decrypts the packet that is all of `bytes`, if it passes its integrity check.
    pub(super) fn decrypt(
        &self,
        kind: PacketType,
        header: &ClearHeader,
        bytes: &[u8],
    ) -> Option<DecryptedPacket> {
        let payload = self.key.decrypt(header.number, &header.bytes, bytes.get(header.bytes.len()..)?)?;
        let key_phase = (kind == PacketType::Short).then(|| header.key_phase());
        let spin_bit = (kind == PacketType::Short).then(|| bytes[0] & SPIN_BIT != 0);
        Some(DecryptedPacket { number: header.number, key_phase, spin_bit, len: bytes.len(), payload })
    }
}

/// The keys with which one side protects its packets of one type.
#[derive(Clone)]
pub(super) struct Protection {
    /// A key update leaves this one as it is.
    header_key: Arc<HeaderProtectionKey>,
    pub payload_key: PayloadKey,
}

impl Protection {
    /// The keys that follow from a secret of the key log.
    pub(super) fn new(suite: Suite, version: u32, secret: &Secret) -> Option<Protection> {
        let algorithm = match suite.aead()? {
            cipher if cipher == &aead::AES_128_GCM => &quic::AES_128,
            cipher if cipher == &aead::AES_256_GCM => &quic::AES_256,
            _ => &quic::CHACHA20,
        };
        let payload_key = PayloadKey::new(suite, version, secret.clone())?;
        let key = suite.expand_label(secret, &format!("{}hp", label_prefix(version)), algorithm.key_len());
        Some(Protection {
            header_key: Arc::new(HeaderProtectionKey::new(algorithm, &key).ok()?),
            payload_key,
        })
    }

    /// The keys of Initial packets. They need no key log: they follow from `initial_id`, the connection id that the
    /// client made up for the server (RFC 9001 section 5.2).
    pub(super) fn initial(version: u32, initial_id: &[u8], from_client: bool) -> Option<Protection> {
        let salt = match version {
            VERSION_2 => SALT_2,
            DRAFT_29 => SALT_DRAFT_29,
            _ => SALT_1,
        };
        let suite = Suite::of(TLS13_AES_128_GCM)?;
        let initial_secret = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, salt), initial_id);
        let label = if from_client { "client in" } else { "server in" };
        Protection::new(
            suite,
            version,
            &suite.expand_label(initial_secret.as_ref(), label, INITIAL_SECRET_LEN),
        )
    }

    /// Removes a header's protection, with a mask that is made from a sample of the ciphertext (RFC 9001 section 5.4).
    ///
    /// `expected_number` is one more than the sender's largest packet number so far.
    pub(super) fn clear_header(&self, packet: &Packet, expected_number: u64) -> Option<ClearHeader> {
        let protected = packet.bytes();
        let number_at = packet.rest.position();
        let sample =
            protected.get(number_at + MAX_NUMBER_LEN..)?.get(..self.header_key.algorithm().sample_len())?;
        let mask = self.header_key.new_mask(sample).ok()?;

        let is_short = packet.kind == PacketType::Short;
        let protected_bits =
            if is_short { PROTECTED_BITS_OF_SHORT_HEADER } else { PROTECTED_BITS_OF_LONG_HEADER };
        let first_byte = protected[0] ^ (mask[0] & protected_bits);
        let number_len = usize::from(first_byte & NUMBER_LEN_BITS) + 1;
        let mut bytes = SmallVec::from_slice(&protected[..number_at + number_len]);
        bytes[0] = first_byte;
        for (byte, mask) in bytes[number_at..].iter_mut().zip(&mask[1..]) {
            *byte ^= mask;
        }
        Some(ClearHeader { number: full_packet_number(&bytes[number_at..], expected_number), bytes })
    }

    /// Decrypts a packet whose length is known, and that no key update applies to.
    pub(super) fn decrypt(&self, packet: &Packet, expected_number: u64) -> Option<DecryptedPacket> {
        let header = self.clear_header(packet, expected_number)?;
        self.payload_key.decrypt(packet.kind, &header, packet.bytes())
    }
}

/// The packet number that ends in `low_bytes` and is nearest to the expected one (RFC 9000 appendix A.3).
fn full_packet_number(low_bytes: &[u8], expected_number: u64) -> u64 {
    let window = 1 << (8 * low_bytes.len());
    let lowest_candidate = expected_number.saturating_sub(window / 2 - 1);
    lowest_candidate + (uint(low_bytes).wrapping_sub(lowest_candidate) & (window - 1))
}
