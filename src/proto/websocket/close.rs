//! What a Close frame says (RFC 6455 sections 5.5.1 and 7.4, and IANA's registry of close codes).

use std::fmt::{self, Display};

use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::be16;
use crate::proto::transaction::Outcome;

/// The code comes before the reason.
pub(super) const CODE_LEN: usize = 2;
pub(crate) const INTERNAL_ERROR: CloseCode = CloseCode(1011);

#[rustfmt::skip]
pub(super) const CLOSE_CODES: ValueNames = &[
    (1000, "normal closure"), (1001, "going away"), (1002, "protocol error"), (1003, "unsupported data"),
    (1005, "no status"), (1006, "abnormal closure"), (1007, "invalid payload"), (1008, "policy violation"),
    (1009, "message too big"), (1010, "extension required"), (1011, "internal error"), (1012, "service restart"),
    (1013, "try again later"), (1014, "bad gateway"), (1015, "TLS handshake failed"), (3000, "unauthorized"),
    (3003, "forbidden"), (3008, "timeout"),
];

/// Why a side closed a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CloseCode(pub u16);

impl CloseCode {
    /// The code at the start of a Close frame's payload, which may have none.
    pub(super) fn of(payload: &[u8]) -> Option<CloseCode> {
        be16(payload, 0).map(CloseCode)
    }

    /// What it means for the session if the client, or else the server, was the first to close.
    pub(super) fn outcome(self, is_from_client: bool) -> Outcome {
        match self.0 {
            1000 | 1001 | 1005 => Outcome::Ok,
            // The sender complains of what it got. As with a 4xx status, a server that does so has not failed.
            1002 | 1003 | 1007..=1010 if is_from_client => Outcome::Error,
            1002 | 1003 | 1007..=1010 | 3000 | 3003 => Outcome::Rejected,
            1006 | 1011..=1015 => Outcome::Error,
            // Applications give their own meanings to the rest, both good and bad.
            _ => Outcome::Unknown,
        }
    }
}

/// The number, with its name if it has one.
impl Display for CloseCode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match name_of(CLOSE_CODES, self.0) {
            Some(name) => write!(out, "{} ({name})", self.0),
            None => write!(out, "{}", self.0),
        }
    }
}

/// The text that follows the code in a Close frame's payload.
pub(super) fn reason(payload: &[u8]) -> Option<String> {
    let text = payload.get(CODE_LEN..).filter(|text| !text.is_empty())?;
    Some(String::from_utf8_lossy(text).into_owned())
}
