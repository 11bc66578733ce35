//! Opens an Encrypted Client Hello (RFC 9849) with the `ECH_SECRET` and `ECH_CONFIG` of a key log (RFC 9850).
//!
//! The client encrypts its real hello with HPKE (RFC 9180), and sends that in an extension of an outer hello.

use ring::aead::{self, NONCE_LEN};
use ring::hmac;

use super::MESSAGE_HEADER_LEN;
use super::cipher::{AeadKey, hmac_of};
use super::hello::{self, Hello};
use crate::decode::reader::{Reader, be16};

/// The first byte of the extension in an outer hello.
const OUTER: u8 = 0;
/// In an ECHConfig, the id of the key exchange follows a version, a length and the config's own id.
const KEM_ID_AT: usize = 5;
/// HPKE's mode without a pre-shared key or a sender's key.
const MODE_BASE: u8 = 0;
const VERSION_LABEL: &[u8] = b"HPKE-v1";

/// The extension of an outer hello. Clients that do not use ECH fill one with random bytes, which looks the same.
pub(super) struct OuterExtension<'a> {
    kdf_id: u16,
    aead_id: u16,
    /// The encrypted inner hello.
    payload: Reader<'a>,
}

impl<'a> OuterExtension<'a> {
    pub(super) fn of(hello: &Hello<'a>) -> Option<OuterExtension<'a>> {
        let mut data = hello.extension(hello::ENCRYPTED_CLIENT_HELLO)?;
        if data.u8()? != OUTER {
            return None;
        }
        let kdf_id = data.u16()?;
        let aead_id = data.u16()?;
        let _config_id = data.u8()?;
        let _encapsulated_key = data.length_prefixed(2)?;
        Some(OuterExtension { kdf_id, aead_id, payload: data.length_prefixed(2)? })
    }

    /// The inner ClientHello, with a header and still with its padding. Extensions that it shares with the outer hello
    /// are left out, but its random and its server name are never among those.
    pub(super) fn open(&self, shared_secret: &[u8], config: &[u8]) -> Option<Vec<u8>> {
        let key = self.key(shared_secret, config)?;
        // The outer hello is authenticated too, with zeros in place of the payload.
        let mut outer = self.payload.whole().to_vec();
        outer[self.payload.range()].fill(0);
        let additional_data = &outer[MESSAGE_HEADER_LEN..];
        // The hello after a HelloRetryRequest is the second message under the same key.
        let body = (0..2).find_map(|number| key.decrypt(number, additional_data, self.payload.bytes()))?;
        Some(hello::client_hello_with(&body))
    }

    /// HPKE's key schedule (RFC 9180 section 5.1).
    fn key(&self, shared_secret: &[u8], config: &[u8]) -> Option<AeadKey> {
        let cipher = match self.aead_id {
            1 => &aead::AES_128_GCM,
            2 => &aead::AES_256_GCM,
            3 => &aead::CHACHA20_POLY1305,
            _ => return None,
        };
        let hash = match self.kdf_id {
            1 => hmac::HMAC_SHA256,
            2 => hmac::HMAC_SHA384,
            3 => hmac::HMAC_SHA512,
            _ => return None,
        };
        let ids = [be16(config, KEM_ID_AT)?, self.kdf_id, self.aead_id].map(u16::to_be_bytes);
        let kdf = LabeledKdf { hash, suite_id: [b"HPKE", ids.as_flattened()].concat() };

        let psk_id_hash = kdf.extract(b"", b"psk_id_hash", b"");
        let info_hash = kdf.extract(b"", b"info_hash", &[b"tls ech\0", config].concat());
        let context = [&[MODE_BASE], psk_id_hash.as_ref(), info_hash.as_ref()].concat();
        let secret = kdf.extract(shared_secret, b"secret", b"");
        let key = kdf.expand(secret.as_ref(), b"key", &context, cipher.key_len());
        let base_nonce = kdf.expand(secret.as_ref(), b"base_nonce", &context, NONCE_LEN);
        AeadKey::new(cipher, &key, &base_nonce)
    }
}

/// HKDF with HPKE's labels (RFC 9180 section 4).
struct LabeledKdf {
    hash: hmac::Algorithm,
    suite_id: Vec<u8>,
}

impl LabeledKdf {
    fn extract(&self, salt: &[u8], label: &[u8], input: &[u8]) -> hmac::Tag {
        hmac_of(&hmac::Key::new(self.hash, salt), &[VERSION_LABEL, &self.suite_id, label, input])
    }

    /// Gives at most one hash of output.
    fn expand(&self, secret: &[u8], label: &[u8], info: &[u8], len: usize) -> Vec<u8> {
        let wanted_len = (len as u16).to_be_bytes();
        let block_number = [1];
        let parts = [&wanted_len[..], VERSION_LABEL, &self.suite_id, label, info, &block_number];
        let block = hmac_of(&hmac::Key::new(self.hash, secret), &parts);
        block.as_ref().iter().copied().take(len).collect()
    }
}
