//! Streams and datagrams to messages: DNS, HTTP and TLS.

pub mod coding;
pub mod dns;
mod gather;
pub mod http;
mod keys;
mod message;
mod session;
pub mod tls;
mod turn;

pub use keys::Keys;
pub use message::{Content, Kind, Message, Outlet, Plaintext, Reply};
pub use session::{AppProtocol, Context, Session};
pub use turn::{Extent, Turn};
