//! What a server sends: replies, errors, confirmations and pushes.

use super::commands::{MAX_WORD_LEN, Word, is_subscription, word};
use super::framing::{
    ARRAY, BULK_ERROR, Follows, INTEGER, PUSH, SIMPLE_ERROR, SIMPLE_STRING, Token, tokens_after_attributes,
};

/// The codes of errors which say that the server cannot do its work, whatever it is asked.
pub(super) const SERVER_FAULTS: [&str; 9] =
    ["BUSY", "CLUSTERDOWN", "IOERR", "LOADING", "MASTERDOWN", "MISCONF", "NOREPLICAS", "OOM", "READONLY"];

/// The code of an error reply, which is its first word if that is in capitals, such as "WRONGTYPE". A script may
/// raise an error without one, and that counts as "ERR".
pub(super) fn error_code(reply: &Token) -> Option<Word> {
    if !matches!(reply.kind, SIMPLE_ERROR | BULK_ERROR) {
        return None;
    }
    let first_word = reply.content.split(|&byte| byte == b' ').next().unwrap_or_default();
    let is_code =
        (1..=MAX_WORD_LEN).contains(&first_word.len()) && first_word.iter().all(u8::is_ascii_uppercase);
    word(if is_code { first_word } else { b"ERR" })
}

/// What a message from the server is, by its shape alone.
pub(super) enum ServerMessage {
    /// The answer to one command, with its code if it is an error.
    Reply { error: Option<Word> },
    /// Confirms one channel of the subscription command `name`. `is_last` says that no channels are left.
    Confirmation { name: Word, is_last: bool, is_resp2: bool },
    /// A published message in RESP 2. It looks like the reply to a command that reads a list.
    MessageArray,
    /// Something that the server certainly sent unasked.
    Push,
}

impl ServerMessage {
    pub(super) fn of(message: &[u8]) -> ServerMessage {
        let mut values = tokens_after_attributes(message);
        let Some(first) = values.next() else { return ServerMessage::Reply { error: None } };
        if first.kind == SIMPLE_STRING && is_monitor_line(first.content) {
            return ServerMessage::Push;
        }
        if first.kind != ARRAY && first.kind != PUSH {
            return ServerMessage::Reply { error: error_code(&first) };
        }

        // RESP 3 marks what it pushes, whereas RESP 2 sends a plain array.
        let is_resp2 = first.kind == ARRAY;
        let name = values.next().and_then(|token| word(token.content)).unwrap_or_default();
        match (name.as_str(), first.follows) {
            // A confirmation holds the command, the channel, and how many channels are still subscribed to.
            (_, Follows::Values(3)) if is_subscription(&name) => {
                let channels_left = values.nth(1);
                let is_last =
                    channels_left.is_some_and(|count| count.kind == INTEGER && count.content == b"0");
                ServerMessage::Confirmation { name, is_last, is_resp2 }
            }
            _ if !is_resp2 => ServerMessage::Push,
            // The channel and the payload follow the name. PMESSAGE has the pattern before them.
            ("MESSAGE" | "SMESSAGE", Follows::Values(3)) | ("PMESSAGE", Follows::Values(4)) => {
                ServerMessage::MessageArray
            }
            _ => ServerMessage::Reply { error: None },
        }
    }
}

/// Whether a status is one that MONITOR streams, such as `1700000000.123456 [0 10.0.0.1:5000] "ping"`.
fn is_monitor_line(status: &[u8]) -> bool {
    let time_len = status.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    time_len > 0 && status[time_len..].starts_with(b" [")
}
