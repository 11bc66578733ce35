//! The header of a record (RFC 8446 section 5.1).

// Content types.
pub(crate) const CHANGE_CIPHER_SPEC: u8 = 20;
pub(crate) const ALERT: u8 = 21;
pub(crate) const HANDSHAKE: u8 = 22;
pub(crate) const APPLICATION_DATA: u8 = 23;
const HEARTBEAT: u8 = 24;

/// The first byte of the version, in every version from SSL 3.0 on.
pub(crate) const MAJOR_VERSION: u8 = 3;
/// The second byte of the version runs from 0 for SSL 3.0 to this for TLS 1.3.
pub(super) const MAX_MINOR_VERSION: u8 = 4;
/// The most plaintext that one record holds.
pub(crate) const MAX_PLAINTEXT_LEN: u16 = 1 << 14;
/// The plaintext and the most that TLS 1.2 lets a cipher add to it (RFC 5246 section 6.2.3).
const MAX_LEN: u16 = MAX_PLAINTEXT_LEN + 2048;

/// The five bytes before each record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RecordHeader {
    /// The content type.
    pub kind: u8,
    /// The length of the record after this header.
    pub len: u16,
}

impl RecordHeader {
    pub(crate) const LEN: usize = 5;

    /// `None` unless `bytes` start with a known content type, a known version and a legal length.
    pub(crate) fn parse(bytes: &[u8]) -> Option<RecordHeader> {
        let [kind @ CHANGE_CIPHER_SPEC..=HEARTBEAT, MAJOR_VERSION, 0..=MAX_MINOR_VERSION, len_high, len_low] =
            *bytes.first_chunk()?
        else {
            return None;
        };
        let len = u16::from_be_bytes([len_high, len_low]);
        (len <= MAX_LEN).then_some(RecordHeader { kind, len })
    }

    /// The length of the record with this header.
    pub(crate) fn total_len(&self) -> u64 {
        Self::LEN as u64 + u64::from(self.len)
    }
}

/// Whether `bytes` start with a record's header, or are the first few bytes of a handshake record's.
#[inline]
pub(crate) fn could_start(bytes: &[u8]) -> bool {
    match bytes {
        [HANDSHAKE] | [HANDSHAKE, MAJOR_VERSION] => true,
        [HANDSHAKE, MAJOR_VERSION, 0..=MAX_MINOR_VERSION]
        | [HANDSHAKE, MAJOR_VERSION, 0..=MAX_MINOR_VERSION, _] => true,
        _ => RecordHeader::parse(bytes).is_some(),
    }
}
