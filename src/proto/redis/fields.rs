//! Redis's fields and summary lines.

use serde::{Deserialize, Serialize};

use super::commands::CommandWords;
use super::framing::{Follows, SIMPLE_STRING, tokens_after_attributes};
use super::replies::error_code;
use crate::base::text::{bytes, counted, duration};
use crate::proto::{AppProtocol, Dissect, MessageContext, Reply};
use crate::walker::prelude::*;

fields! {
    ALL {
        RESP = field("resp", "RESP", Protocol, "Wireshark's name for the protocol of Redis.");
        REDIS = field("redis", "Redis", Protocol, "Sends commands to a store of keys and values, which answers them in order.").with_alias(&RESP);
        COMMAND = field("redis.command", "Command", Text, "What the client wants done, in upper case.");
        ARGUMENT = field("redis.argument", "Argument", Text, "A key, value or option in the first 1,024 bytes of a command.");
        REPLY = field("redis.reply", "Reply", Text, "The type of the answer to a command, such as Status, String or Array.");
        PUSHED = field("redis.push", "Push", Presence, "Something that the server sent unasked, such as a published message.");
        ERROR = field("redis.error", "Error", Text, "The code of an error reply, such as WRONGTYPE.");
        VALUE = field("redis.value", "Value", Text, "A string or number in the first 1,024 bytes of a reply or a push.");
        LENGTH = field("redis.length", "Length", Dec, "Bytes in the whole message.");
        RESPONSE_IN = field("redis.response_in", "Reply in frame", Dec, "The frame that answers a command that starts here.").set_by_later_frames();
        REQUEST_IN = field("redis.request_in", "Command in frame", Dec, "The frame where this reply's command starts.");
        TIME = field("redis.time", "Time since the command", Seconds, "From the command's first byte to the reply's first.");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    Command,
    Reply,
    Push,
}

/// A message that a frame shows. Its bytes are those that the parser kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RedisMessage {
    pub(super) role: Role,
    /// The length of the whole message.
    pub(super) len: u64,
    /// For a reply that was paired, its command's frame and the time since then.
    pub(super) command_link: Option<Reply>,
}

impl RedisMessage {
    /// A few words about the message that give away no key or value.
    fn title(&self, message: &[u8]) -> String {
        if self.role == Role::Command {
            return CommandWords(message)
                .known_name()
                .map_or("Other command".to_owned(), |name| name.to_string());
        }
        let Some(value) = tokens_after_attributes(message).next() else { return "Reply".to_owned() };
        match (error_code(&value), value.follows) {
            _ if self.role == Role::Push => format!("Push of {}", bytes(self.len)),
            (Some(code), _) => format!("Error {code}"),
            // Scripts can return data as a status, so only the server's own are quoted.
            _ if value.kind == SIMPLE_STRING && matches!(value.content, b"OK" | b"PONG" | b"QUEUED") => {
                String::from_utf8_lossy(value.content).into_owned()
            }
            (_, Follows::Nothing) => value.type_name.to_owned(),
            (_, Follows::Bytes(len)) => format!("{} of {}", value.type_name, bytes(len)),
            (_, Follows::Values(count)) => format!("{} of {}", value.type_name, counted(count, "value")),
        }
    }
}

impl Dissect for RedisMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Redis
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let message = out.data;
        let title = fmt::from_fn(|f| f.write_str(&self.title(message)));
        let mut out = out.read_subtree(&REDIS, 0..message.len(), format_args!("Redis, {title}"));
        match self.role {
            Role::Command => {
                walk_command(&mut out);
                out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
            }
            Role::Reply | Role::Push => walk_values(&mut out, self.role),
        }
        out.add_derived(&LENGTH, self.len);
        if let Some(link) = self.command_link {
            out.add_derived(&REQUEST_IN, link.to);
            out.add_derived(&TIME, link.after);
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        info.push_str(&self.title(message));
        match self.command_link {
            Some(link) => write!(info, " ({})", duration(link.after)),
            None => Ok(()),
        }
    }
}

fn walk_command(out: &mut FieldWriter) {
    let message = out.data;
    for (index, word) in CommandWords(message).iter().enumerate() {
        // Each word is a part of the message, so their addresses give its place.
        let start = word.as_ptr().addr() - message.as_ptr().addr();
        let range = start..start + word.len();
        if index == 0 {
            out.add(&COMMAND, range, String::from_utf8_lossy(word).to_ascii_uppercase());
        } else {
            out.read(&ARGUMENT, range);
        }
    }
}

fn walk_values(out: &mut FieldWriter, role: Role) {
    let message = out.data;
    let Some(first) = tokens_after_attributes(message).next() else { return };
    if role == Role::Push {
        out.add(&PUSHED, first.range.clone(), Value::Present);
    } else {
        out.add(&REPLY, first.range.clone(), first.type_name);
    }
    if let Some(code) = error_code(&first) {
        out.add(&ERROR, first.range.clone(), code.as_str());
    }
    for token in tokens_after_attributes(message) {
        if !matches!(token.follows, Follows::Values(_)) && token.type_name != "Null" {
            out.add(&VALUE, token.range, String::from_utf8_lossy(token.content));
        }
    }
}
