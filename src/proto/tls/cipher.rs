//! Cipher suites: from a logged secret to keys, and from a record to its plaintext.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use ring::aead::{self, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac::{self, HMAC_SHA1_FOR_LEGACY_USE_ONLY as HMAC_SHA1, HMAC_SHA256, HMAC_SHA384};

use super::record::RecordHeader;
use crate::capture::keylog::Secret;

/// The authentication tag of every supported AEAD cipher.
const TAG_LEN: usize = 16;
/// AES's block, which is also the IV at the start of a CBC record.
const BLOCK_LEN: usize = 16;
/// The part of its nonce that a TLS 1.2 GCM record carries.
const EXPLICIT_NONCE_LEN: usize = 8;

const AES_128_KEY_LEN: usize = 16;
const AES_256_KEY_LEN: usize = 32;

/// TLS_AES_128_GCM_SHA256, which also protects QUIC's Initial packets.
pub(crate) const TLS13_AES_128_GCM: u16 = 0x1301;
/// The TLS 1.3 suites that can be decrypted: AES-128-GCM, AES-256-GCM and ChaCha20-Poly1305.
pub(crate) const TLS13_SUITES: [u16; 3] = [TLS13_AES_128_GCM, 0x1302, 0x1303];

/// Whether `suite` is in the range that IANA gives to TLS 1.3.
pub(crate) fn is_tls13_suite(suite: u16) -> bool {
    suite >> 8 == 0x13
}

/// The cipher that encrypts a suite's records.
#[derive(Clone, Copy)]
enum BulkCipher {
    Aead(&'static aead::Algorithm),
    AesCbc { key_len: usize, mac: hmac::Algorithm },
}

/// A cipher suite that can be decrypted.
#[derive(Clone, Copy)]
pub(crate) struct Suite {
    bulk: BulkCipher,
    /// The hash with which keys are derived from secrets.
    hash: hmac::Algorithm,
}

/// What a TLS 1.2 session's keys are derived from.
pub(crate) struct Tls12Secrets<'a> {
    pub master: &'a [u8],
    pub client_random: &'a [u8],
    pub server_random: &'a [u8],
}

fn output_len(hash: hmac::Algorithm) -> usize {
    hash.digest_algorithm().output_len()
}

/// The HMAC of `parts`, laid end to end.
pub(super) fn hmac_of(key: &hmac::Key, parts: &[&[u8]]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(key);
    for part in parts {
        context.update(part);
    }
    context.sign()
}

impl Suite {
    /// The suite with this IANA number, or `None` if it cannot be decrypted. Suites that differ only in their key
    /// exchange share a line, since the key log gives the result of that.
    #[rustfmt::skip]
    pub(crate) fn of(number: u16) -> Option<Suite> {
        let cbc = |key_len, mac| BulkCipher::AesCbc { key_len, mac };
        let (bulk, hash) = match number {
            0x1301 | 0xd001 => (BulkCipher::Aead(&aead::AES_128_GCM), HMAC_SHA256),
            0x1302 | 0xd002 => (BulkCipher::Aead(&aead::AES_256_GCM), HMAC_SHA384),
            // These two ranges alternate between AES-128 and AES-256. AES-128 has the even numbers of the first,
            // and the odd numbers of the second.
            0x9c..=0xad | 0xc02b..=0xc032 if number.is_multiple_of(2) == (number < 0xc000) => (BulkCipher::Aead(&aead::AES_128_GCM), HMAC_SHA256),
            0x9c..=0xad | 0xc02b..=0xc032 => (BulkCipher::Aead(&aead::AES_256_GCM), HMAC_SHA384),
            0x1303 | 0xcca8..=0xccae => (BulkCipher::Aead(&aead::CHACHA20_POLY1305), HMAC_SHA256),
            0x2f..=0x34 | 0x8c | 0x90 | 0x94 | 0xc004 | 0xc009 | 0xc00e | 0xc013 | 0xc018 | 0xc01d..=0xc01f | 0xc035 => (cbc(AES_128_KEY_LEN, HMAC_SHA1), HMAC_SHA256),
            0x35..=0x3a | 0x8d | 0x91 | 0x95 | 0xc005 | 0xc00a | 0xc00f | 0xc014 | 0xc019 | 0xc020..=0xc022 | 0xc036 => (cbc(AES_256_KEY_LEN, HMAC_SHA1), HMAC_SHA256),
            0x3c | 0x3e..=0x40 | 0x67 | 0x6c | 0xae | 0xb2 | 0xb6 | 0xc023 | 0xc025 | 0xc027 | 0xc029 | 0xc037 => (cbc(AES_128_KEY_LEN, HMAC_SHA256), HMAC_SHA256),
            0x3d | 0x68..=0x6b | 0x6d => (cbc(AES_256_KEY_LEN, HMAC_SHA256), HMAC_SHA256),
            0xaf | 0xb3 | 0xb7 | 0xc024 | 0xc026 | 0xc028 | 0xc02a | 0xc038 => (cbc(AES_256_KEY_LEN, HMAC_SHA384), HMAC_SHA384),
            _ => return None,
        };
        Some(Suite { bulk, hash })
    }

    /// Its AEAD algorithm, unless it uses CBC.
    pub(crate) fn aead(self) -> Option<&'static aead::Algorithm> {
        match self.bulk {
            BulkCipher::Aead(algorithm) => Some(algorithm),
            BulkCipher::AesCbc { .. } => None,
        }
    }

    /// HKDF-Expand-Label with an empty context (RFC 8446 section 7.1), for at most one hash of output.
    pub(crate) fn expand_label(self, secret: &[u8], label: &str, len: usize) -> Secret {
        const PREFIX: &[u8] = b"tls13 ";
        let wanted_len = (len as u16).to_be_bytes();
        let label_len = [(PREFIX.len() + label.len()) as u8];
        let context_len = [0];
        let block_number = [1];
        let info = [&wanted_len[..], &label_len, PREFIX, label.as_bytes(), &context_len, &block_number];
        let block = hmac_of(&hmac::Key::new(self.hash, secret), &info);
        block.as_ref().iter().copied().take(len).collect()
    }

    /// The secret that follows `secret` after a KeyUpdate (RFC 8446 section 7.2).
    pub(crate) fn updated_secret(self, secret: &[u8]) -> Secret {
        self.expand_label(secret, "traffic upd", secret.len())
    }

    /// The key and IV for a traffic secret. `label_prefix` is empty for TLS, and "quic " for QUIC version 1.
    pub(crate) fn aead_key(self, secret: &[u8], label_prefix: &str) -> Option<AeadKey> {
        let algorithm = self.aead()?;
        if secret.len() != output_len(self.hash) {
            return None;
        }
        let key = self.expand_label(secret, &format!("{label_prefix}key"), algorithm.key_len());
        let iv = self.expand_label(secret, &format!("{label_prefix}iv"), NONCE_LEN);
        AeadKey::new(algorithm, &key, &iv)
    }

    /// The keys for a TLS 1.3 traffic secret.
    pub(crate) fn tls13_cipher(self, secret: &[u8]) -> Option<Cipher> {
        self.aead_key(secret, "").map(Cipher::Tls13)
    }

    /// At least `len` bytes of TLS 1.2's key block, from its pseudorandom function (RFC 5246 sections 5 and 6.3).
    fn key_block(self, secrets: &Tls12Secrets, len: usize) -> Vec<u8> {
        let key = hmac::Key::new(self.hash, secrets.master);
        let seed = [b"key expansion", secrets.server_random, secrets.client_random].concat();
        let mut block = Vec::new();
        let mut chained = hmac_of(&key, &[&seed]);
        while block.len() < len {
            block.extend_from_slice(hmac_of(&key, &[chained.as_ref(), &seed]).as_ref());
            chained = hmac_of(&key, &[chained.as_ref()]);
        }
        block
    }

    /// One side's keys in TLS 1.2.
    pub(crate) fn tls12_cipher(
        self,
        secrets: &Tls12Secrets,
        is_client: bool,
        encrypt_then_mac: bool,
    ) -> Option<Cipher> {
        let (mac_len, key_len, iv_len) = match self.bulk {
            BulkCipher::Aead(algorithm) if algorithm == &aead::CHACHA20_POLY1305 => {
                (0, algorithm.key_len(), NONCE_LEN)
            }
            BulkCipher::Aead(algorithm) => (0, algorithm.key_len(), NONCE_LEN - EXPLICIT_NONCE_LEN),
            BulkCipher::AesCbc { key_len, mac } => (output_len(mac), key_len, 0),
        };
        // The block holds the MAC keys, the encryption keys and the IVs, each the client's first.
        let block = self.key_block(secrets, 2 * (mac_len + key_len + iv_len));
        let mut rest = &block[..];
        let mut own_of_next_pair = |len: usize| {
            let (pair, after) = rest.split_at(2 * len);
            rest = after;
            if is_client { &pair[..len] } else { &pair[len..] }
        };
        let mac_key = own_of_next_pair(mac_len);
        let key = own_of_next_pair(key_len);
        let iv = own_of_next_pair(iv_len);
        Some(match self.bulk {
            BulkCipher::Aead(algorithm) => Cipher::Tls12Aead {
                key: AeadKey::new(algorithm, key, iv)?,
                explicit_nonce_len: NONCE_LEN - iv_len,
            },
            BulkCipher::AesCbc { mac, .. } => Cipher::Tls12Cbc(CbcKey {
                key: key.to_vec(),
                mac: hmac::Key::new(mac, mac_key),
                encrypt_then_mac,
            }),
        })
    }
}

/// The key and IV of an AEAD cipher.
#[derive(Clone)]
pub(crate) struct AeadKey {
    key: LessSafeKey,
    iv: [u8; NONCE_LEN],
}

impl AeadKey {
    /// An `iv` shorter than a nonce is padded with zeros, to leave room for the explicit part of TLS 1.2's nonces.
    pub(super) fn new(algorithm: &'static aead::Algorithm, key: &[u8], iv: &[u8]) -> Option<AeadKey> {
        let iv = std::array::from_fn(|index| iv.get(index).copied().unwrap_or(0));
        Some(AeadKey { key: LessSafeKey::new(UnboundKey::new(algorithm, key).ok()?), iv })
    }

    /// The first bytes that the record with sequence number 0 is XORed with. GCM and ChaCha20 both encrypt that way.
    pub(super) fn first_key_stream<const LEN: usize>(&self) -> Option<[u8; LEN]> {
        let mut zeros = [0; LEN];
        let nonce = Nonce::assume_unique_for_key(self.iv);
        let _tag = self.key.seal_in_place_separate_tag(nonce, Aad::empty(), &mut zeros).ok()?;
        Some(zeros)
    }

    /// The plaintext, if `ciphertext` authenticates with the nonce that is the IV XOR `number` (RFC 8446 section 5.3).
    pub(crate) fn decrypt(&self, number: u64, additional_data: &[u8], ciphertext: &[u8]) -> Option<Vec<u8>> {
        let mut nonce = self.iv;
        for (byte, mask) in nonce[NONCE_LEN - size_of::<u64>()..].iter_mut().zip(number.to_be_bytes()) {
            *byte ^= mask;
        }
        let nonce = Nonce::assume_unique_for_key(nonce);
        let mut plaintext = ciphertext.to_vec();
        let len = self.key.open_in_place(nonce, Aad::from(additional_data), &mut plaintext).ok()?.len();
        plaintext.truncate(len);
        Some(plaintext)
    }
}

/// What TLS 1.2 authenticates besides a record's content: its sequence number, type, version and length
/// (RFC 5246 section 6.2.3.3).
fn tls12_additional_data(number: u64, header: &[u8], content_len: usize) -> Vec<u8> {
    let type_and_version = &header[..3];
    [&number.to_be_bytes(), type_and_version, &(content_len as u16).to_be_bytes()].concat()
}

/// The keys of AES-CBC with an HMAC.
#[derive(Clone)]
pub(crate) struct CbcKey {
    key: Vec<u8>,
    mac: hmac::Key,
    /// The MAC covers the ciphertext instead of the plaintext (RFC 7366).
    encrypt_then_mac: bool,
}

impl CbcKey {
    /// `bytes` without the MAC at their end, if that MAC is right.
    fn without_mac<'a>(&self, number: u64, header: &[u8], bytes: &'a [u8]) -> Option<&'a [u8]> {
        let content_len = bytes.len().checked_sub(output_len(self.mac.algorithm()))?;
        let (content, mac) = bytes.split_at(content_len);
        let expected = hmac_of(&self.mac, &[&tls12_additional_data(number, header, content_len), content]);
        (expected.as_ref() == mac).then_some(content)
    }

    /// Decrypts whole blocks in place.
    fn decrypt_blocks(&self, iv: &[u8], blocks: &mut [u8]) -> Option<()> {
        if self.key.len() == AES_128_KEY_LEN {
            cbc::Decryptor::<aes::Aes128>::new_from_slices(&self.key, iv)
                .ok()?
                .decrypt_padded::<NoPadding>(blocks)
                .ok()?;
        } else {
            cbc::Decryptor::<aes::Aes256>::new_from_slices(&self.key, iv)
                .ok()?
                .decrypt_padded::<NoPadding>(blocks)
                .ok()?;
        }
        Some(())
    }

    /// The content of a record, if its MAC and its padding are right (RFC 5246 section 6.2.3.2).
    fn decrypt(&self, number: u64, header: &[u8], mut ciphertext: &[u8]) -> Option<Vec<u8>> {
        if self.encrypt_then_mac {
            ciphertext = self.without_mac(number, header, ciphertext)?;
        }
        let (iv, blocks) = ciphertext.split_at_checked(BLOCK_LEN)?;
        let mut plaintext = blocks.to_vec();
        self.decrypt_blocks(iv, &mut plaintext)?;

        // With encrypt-then-MAC, the padding is all that shows the encryption key to be right.
        let padding_len = *plaintext.last()?;
        let (mut content, padding) =
            plaintext.split_at(plaintext.len().checked_sub(usize::from(padding_len) + 1)?);
        if padding.iter().any(|&byte| byte != padding_len) {
            return None;
        }
        if !self.encrypt_then_mac {
            content = self.without_mac(number, header, content)?;
        }
        plaintext.truncate(content.len());
        Some(plaintext)
    }
}

/// One side's keys.
#[derive(Clone)]
pub(crate) enum Cipher {
    Tls13(AeadKey),
    Tls12Aead { key: AeadKey, explicit_nonce_len: usize },
    Tls12Cbc(CbcKey),
}

impl Cipher {
    /// The real content type and the content of a whole record, if it has this sequence number under these keys.
    pub(crate) fn decrypt(&self, number: u64, record: &[u8]) -> Option<(u8, Vec<u8>)> {
        let (header, ciphertext) = record.split_at_checked(RecordHeader::LEN)?;
        let stated_type = header[0];
        match self {
            Cipher::Tls13(key) => {
                // The content is followed by its real type, and then by any number of zeros.
                let mut plaintext = key.decrypt(number, header, ciphertext)?;
                let type_at = plaintext.iter().rposition(|&byte| byte != 0)?;
                let real_type = plaintext[type_at];
                plaintext.truncate(type_at);
                Some((real_type, plaintext))
            }
            Cipher::Tls12Aead { key, explicit_nonce_len } => {
                // GCM sends a part of its nonce in each record. ChaCha20 uses the sequence number instead.
                let (explicit_nonce, ciphertext) = ciphertext.split_at_checked(*explicit_nonce_len)?;
                let nonce = explicit_nonce.try_into().map_or(number, u64::from_be_bytes);
                let additional_data =
                    tls12_additional_data(number, header, ciphertext.len().checked_sub(TAG_LEN)?);
                Some((stated_type, key.decrypt(nonce, &additional_data, ciphertext)?))
            }
            Cipher::Tls12Cbc(key) => Some((stated_type, key.decrypt(number, header, ciphertext)?)),
        }
    }

    /// How many bytes a record adds to its content, with its header and the least padding.
    pub(crate) fn overhead(&self) -> u64 {
        // The one byte is TLS 1.3's real content type, or the length of CBC's padding.
        let added = match self {
            Cipher::Tls13(_) => TAG_LEN + 1,
            Cipher::Tls12Aead { explicit_nonce_len, .. } => explicit_nonce_len + TAG_LEN,
            Cipher::Tls12Cbc(key) => BLOCK_LEN + output_len(key.mac.algorithm()) + 1,
        };
        (RecordHeader::LEN + added) as u64
    }

    /// Whether a record's length leaves its content's length in doubt.
    pub(crate) fn always_pads(&self) -> bool {
        matches!(self, Cipher::Tls12Cbc(_))
    }
}
