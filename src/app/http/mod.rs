//! HTTP/1.0 and 1.1 (RFC 9112): messages out of a stream, and requests paired with responses.

mod body;
mod conversation;
mod exchange;
mod head;

pub use conversation::{Conversation, Switch};
pub use exchange::Exchange;
pub use head::{Head, Header, StartLine, could_start};
