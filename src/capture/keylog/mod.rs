//! TLS key logs (RFC 9850): the secrets in their lines.

mod file;

use arrayvec::ArrayVec;
use data_encoding::HEXLOWER_PERMISSIVE;

pub(super) use self::file::KeyLog;

/// Names a session: the random of its ClientHello.
pub type ClientRandom = [u8; 32];
/// As long as the session's hash.
pub type Secret = ArrayVec<u8, 48>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    /// TLS 1.2's one secret.
    Master,
    Early,
    ClientHandshake,
    ServerHandshake,
    ClientTraffic,
    ServerTraffic,
}

impl Label {
    pub const NAMED: [(Label, &str); 6] = [
        (Label::Master, "CLIENT_RANDOM"),
        (Label::Early, "CLIENT_EARLY_TRAFFIC_SECRET"),
        (Label::ClientHandshake, "CLIENT_HANDSHAKE_TRAFFIC_SECRET"),
        (Label::ServerHandshake, "SERVER_HANDSHAKE_TRAFFIC_SECRET"),
        (Label::ClientTraffic, "CLIENT_TRAFFIC_SECRET_0"),
        (Label::ServerTraffic, "SERVER_TRAFFIC_SECRET_0"),
    ];
}

pub enum Line {
    Secret(Label, ClientRandom, Secret),
    /// It has one of our labels, and not the two numbers that belong after it.
    Damaged,
    /// A comment, or a secret that decryption does not need.
    Other,
}

impl Line {
    fn parse(line: &[u8]) -> Line {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let first = words.next().unwrap_or_default();
        let Some(&(label, _)) =
            Label::NAMED.iter().find(|(_, name)| first.eq_ignore_ascii_case(name.as_bytes()))
        else {
            return Line::Other;
        };
        let mut number = || HEXLOWER_PERMISSIVE.decode(words.next()?).ok();
        let random = number().and_then(|bytes| bytes.try_into().ok());
        let is_whole = |bytes: &Vec<u8>| bytes.len() == 48 || (bytes.len() == 32 && label != Label::Master);
        let secret = number().filter(is_whole).map(Secret::from_iter);
        random.zip(secret).map_or(Line::Damaged, |(random, secret)| Line::Secret(label, random, secret))
    }
}

/// Each line of a log, whatever ends it.
pub fn lines(log: &[u8]) -> impl Iterator<Item = Line> {
    log.split(|&byte| byte == b'\n')
        .flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'))
        .map(Line::parse)
}

/// A log is ASCII, so the rest is byte order marks, the zeros of UTF-16 and pasted spaces. This also reads a log to
/// which PowerShell has appended in another encoding.
pub(super) fn ascii(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.iter().filter(|&&byte| byte != 0).map(|&byte| if byte.is_ascii() { byte } else { b' ' })
}
