//! ClientHello and ServerHello (RFC 8446 section 4.1). A hello that is cut short gives the parts before the cut.

use super::MESSAGE_HEADER_LEN;
use super::cipher::is_tls13_suite;
use super::record::MAJOR_VERSION;
use crate::decode::reader::{Reader, be16};

// Types of handshake message.
pub(crate) const CLIENT_HELLO: u8 = 1;
pub(crate) const SERVER_HELLO: u8 = 2;
pub(crate) const ENCRYPTED_EXTENSIONS: u8 = 8;
pub(crate) const CERTIFICATE: u8 = 11;
pub(crate) const FINISHED: u8 = 20;
pub(crate) const COMPRESSED_CERTIFICATE: u8 = 25;

// Types of extension.
pub(crate) const SERVER_NAME: u16 = 0;
pub(crate) const SUPPORTED_GROUPS: u16 = 10;
pub(crate) const SIGNATURE_ALGORITHMS: u16 = 13;
pub(crate) const ALPN: u16 = 16;
pub(crate) const ENCRYPT_THEN_MAC: u16 = 22;
pub(crate) const PRE_SHARED_KEY: u16 = 41;
pub(crate) const EARLY_DATA: u16 = 42;
pub(crate) const SUPPORTED_VERSIONS: u16 = 43;
pub(crate) const KEY_SHARE: u16 = 51;
pub(crate) const ENCRYPTED_CLIENT_HELLO: u16 = 0xfe0d;

pub(crate) const TLS_1_2: u16 = 0x0303;
pub(crate) const TLS_1_3: u16 = 0x0304;
/// The first byte of the version in the drafts of TLS 1.3.
pub(crate) const DRAFT_MAJOR_VERSION: u8 = 0x7f;

pub(crate) const RANDOM_LEN: usize = 32;
/// The start of the fixed random that marks a HelloRetryRequest (RFC 8446 section 4.1.3).
const RETRY_RANDOM: [u8; 8] = [0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11];

/// A ClientHello, a ServerHello or a HelloRetryRequest. Parts after a cut are empty.
#[derive(Clone, Copy)]
pub(crate) struct Hello<'a> {
    pub is_client: bool,
    /// The version outside the extensions, where TLS 1.3 claims to be TLS 1.2.
    legacy_version: u16,
    pub random: Reader<'a>,
    pub session_id: Reader<'a>,
    /// The suites that a client offers, or the one that a server chose.
    pub cipher_suites: Reader<'a>,
    extensions: Reader<'a>,
    /// The capture lacks its end.
    pub is_cut: bool,
}

/// One extension of a hello, or of EncryptedExtensions.
pub(crate) struct Extension<'a> {
    pub kind: u16,
    pub data: Reader<'a>,
}

/// Reads a list that follows its length of `width` bytes, as far as it was captured.
fn read_list<'a>(reader: &mut Reader<'a>, width: usize) -> Reader<'a> {
    reader.length_prefixed_partial(width).unwrap_or_else(|| reader.take_up_to(0))
}

impl<'a> Hello<'a> {
    /// `None` unless `message`, which starts with its handshake header, is a hello.
    pub(crate) fn parse(message: &'a [u8]) -> Option<Hello<'a>> {
        let mut reader = Reader::new(message);
        let is_client = match reader.u8()? {
            CLIENT_HELLO => true,
            SERVER_HELLO => false,
            _ => return None,
        };
        let is_cut = reader.uint(3)? > reader.bytes().len() as u64;
        let legacy_version = reader.u16()?;
        if !matches!(legacy_version.to_be_bytes(), [MAJOR_VERSION | DRAFT_MAJOR_VERSION, _]) {
            return None;
        }
        let random = reader.take_up_to(RANDOM_LEN);
        let session_id = read_list(&mut reader, 1);
        let cipher_suites = if is_client { read_list(&mut reader, 2) } else { reader.take_up_to(2) };
        let _compression_methods = if is_client { read_list(&mut reader, 1) } else { reader.take_up_to(1) };
        let extensions = read_list(&mut reader, 2);
        Some(Hello { is_client, legacy_version, random, session_id, cipher_suites, extensions, is_cut })
    }

    /// The extensions that were captured whole.
    pub(crate) fn extensions(&self) -> impl Iterator<Item = Extension<'a>> + use<'a> {
        extensions_in(self.extensions)
    }

    /// The data of the first extension of this type.
    pub(crate) fn extension(&self, kind: u16) -> Option<Reader<'a>> {
        self.extensions().find(|extension| extension.kind == kind).map(|extension| extension.data)
    }

    /// The cipher suite that a ServerHello chose.
    pub(crate) fn chosen_suite(&self) -> Option<u16> {
        be16(self.cipher_suites.bytes(), 0)
    }

    pub(crate) fn is_retry_request(&self) -> bool {
        !self.is_client && self.random.bytes().starts_with(&RETRY_RANDOM)
    }

    /// The version that a ServerHello settles. If its extensions were cut, its suite tells TLS 1.3 from TLS 1.2.
    pub(crate) fn negotiated_version(&self) -> Option<u16> {
        if let Some(mut chosen) = self.extension(SUPPORTED_VERSIONS) {
            return chosen.u16();
        }
        if self.legacy_version != TLS_1_2 {
            return Some(self.legacy_version);
        }
        Some(if is_tls13_suite(self.chosen_suite()?) { TLS_1_3 } else { TLS_1_2 })
    }
}

/// A ClientHello with this body, which follows the message's header.
pub(super) fn client_hello_with(body: &[u8]) -> Vec<u8> {
    let [_, len @ ..] = (body.len() as u32).to_be_bytes();
    [&[CLIENT_HELLO], &len[..], body].concat()
}

fn extensions_in(mut list: Reader<'_>) -> impl Iterator<Item = Extension<'_>> {
    std::iter::from_fn(move || Some(Extension { kind: list.u16()?, data: list.length_prefixed(2)? }))
}

/// The server's extensions in TLS 1.3, if `message` is EncryptedExtensions.
pub(crate) fn encrypted_extensions(message: &[u8]) -> Option<impl Iterator<Item = Extension<'_>>> {
    if message.first() != Some(&ENCRYPTED_EXTENSIONS) {
        return None;
    }
    // The list follows the message's header and two bytes of its own length.
    Some(extensions_in(Reader::within(message, MESSAGE_HEADER_LEN + 2..message.len())))
}

/// The host name in a server_name extension (RFC 6066 section 3).
pub(crate) fn server_name(mut extension: Reader<'_>) -> Option<Reader<'_>> {
    const HOST_NAME: u8 = 0;
    let mut list = extension.length_prefixed(2)?;
    if list.u8()? == HOST_NAME { list.length_prefixed(2) } else { None }
}

/// The protocol names in an ALPN extension (RFC 7301 section 3.1).
pub(crate) fn protocols(mut extension: Reader<'_>) -> impl Iterator<Item = Reader<'_>> {
    let mut list = extension.length_prefixed(2);
    std::iter::from_fn(move || list.as_mut()?.length_prefixed(1))
}
