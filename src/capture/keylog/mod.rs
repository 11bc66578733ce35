//! Parses TLS key logs (RFC 9850), the files that `SSLKEYLOGFILE` names.

mod file;

use arrayvec::ArrayVec;
use data_encoding::HEXLOWER_PERMISSIVE;

pub(super) use self::file::KeyLogFile;

const SHA256_LEN: usize = 32;
const SHA384_LEN: usize = 48;
/// TLS 1.2's master secret has this length whatever the cipher suite (RFC 5246 section 8.1).
const MASTER_SECRET_LEN: usize = 48;

/// The random of a ClientHello, by which a key log identifies a session.
pub(crate) type ClientRandom = [u8; 32];
/// A TLS 1.2 master secret, or a TLS 1.3 secret, which is as long as the session's hash.
pub(crate) type Secret = ArrayVec<u8, SHA384_LEN>;

/// Which of a session's secrets a line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SecretLabel {
    /// TLS 1.2's master secret. All the others are TLS 1.3's.
    Master,
    /// The secret of 0-RTT data.
    Early,
    ClientHandshake,
    ServerHandshake,
    ClientTraffic,
    ServerTraffic,
}

impl SecretLabel {
    /// Each label, with the word that stands for it in a key log.
    pub(crate) const NAMED: [(SecretLabel, &str); 6] = [
        (SecretLabel::Master, "CLIENT_RANDOM"),
        (SecretLabel::Early, "CLIENT_EARLY_TRAFFIC_SECRET"),
        (SecretLabel::ClientHandshake, "CLIENT_HANDSHAKE_TRAFFIC_SECRET"),
        (SecretLabel::ServerHandshake, "SERVER_HANDSHAKE_TRAFFIC_SECRET"),
        (SecretLabel::ClientTraffic, "CLIENT_TRAFFIC_SECRET_0"),
        (SecretLabel::ServerTraffic, "SERVER_TRAFFIC_SECRET_0"),
    ];

    fn allows_secret_len(self, len: usize) -> bool {
        match self {
            SecretLabel::Master => len == MASTER_SECRET_LEN,
            _ => len == SHA256_LEN || len == SHA384_LEN,
        }
    }
}

/// Which of the two values that open an Encrypted Client Hello a line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum EchLabel {
    /// The shared secret of HPKE's key exchange.
    Secret,
    /// The ECHConfig that the server published.
    Config,
}

impl EchLabel {
    /// Each label, with the word that stands for it in a key log.
    pub(crate) const NAMED: [(EchLabel, &str); 2] =
        [(EchLabel::Secret, "ECH_SECRET"), (EchLabel::Config, "ECH_CONFIG")];
}

/// The label that `word` stands for among `named`.
fn find_label<Label: Copy>(named: &[(Label, &str)], word: &[u8]) -> Option<Label> {
    let &(label, _) = named.iter().find(|(_, name)| word.eq_ignore_ascii_case(name.as_bytes()))?;
    Some(label)
}

/// One line of a key log.
pub(crate) enum KeyLogLine {
    Secret(SecretLabel, ClientRandom, Secret),
    /// Its random is that of the outer hello, whereas the session's secrets go by that of the inner one.
    Ech(EchLabel, ClientRandom, Vec<u8>),
    /// It has a known label, but not the client random and the secret that belong after it.
    Damaged,
    /// A comment, or a secret that decryption does not need.
    Other,
}

impl KeyLogLine {
    fn parse(line: &[u8]) -> KeyLogLine {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let first_word = words.next().unwrap_or_default();
        let mut read_values = || {
            let random = HEXLOWER_PERMISSIVE.decode(words.next()?).ok()?;
            let value = HEXLOWER_PERMISSIVE.decode(words.next()?).ok()?;
            Some((ClientRandom::try_from(random).ok()?, value))
        };
        if let Some(label) = find_label(&SecretLabel::NAMED, first_word) {
            match read_values() {
                Some((random, secret)) if label.allows_secret_len(secret.len()) => {
                    KeyLogLine::Secret(label, random, Secret::from_iter(secret))
                }
                _ => KeyLogLine::Damaged,
            }
        } else if let Some(label) = find_label(&EchLabel::NAMED, first_word) {
            match read_values() {
                Some((random, value)) => KeyLogLine::Ech(label, random, value),
                None => KeyLogLine::Damaged,
            }
        } else {
            KeyLogLine::Other
        }
    }
}

/// Parses each line of a key log, whether LF, CR LF or CR ends it.
pub(crate) fn lines(log: &[u8]) -> impl Iterator<Item = KeyLogLine> {
    log.split(|&byte| byte == b'\n')
        .flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'))
        .map(KeyLogLine::parse)
}

/// Drops NULs, and turns any other byte that is not ASCII into a space.
///
/// A key log is ASCII, so such bytes are byte order marks, the zeros of UTF-16 or pasted spaces. This also reads a log
/// to which PowerShell has appended in another encoding.
pub(super) fn to_ascii(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().filter(|&&byte| byte != 0).map(|&byte| if byte.is_ascii() { byte } else { b' ' })
}
