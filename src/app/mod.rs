//! Streams and datagrams to messages: DNS, HTTP and TLS.

pub mod dns;
mod gather;
pub mod http;
mod message;
mod session;
pub mod tls;
mod turn;

pub use message::{Content, Kind, Message, Outlet, Reply};
pub use session::{AppProtocol, Context, Session};
pub use turn::{Extent, Turn};
