//! TLS records and handshakes (RFC 5246, RFC 8446).

pub mod certificate;
mod conversation;
mod handshake;
pub mod hello;
pub mod names;
pub mod record;
mod turns;

pub use conversation::Conversation;
pub use handshake::{Alert, Handshake};
pub use record::{RecordHeader, could_start};
