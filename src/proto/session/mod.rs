//! A session is the application layer of one flow: it finds the flow's protocol in the registry, and then hands
//! the flow's bytes to that protocol's parser.

mod datagram;
mod preamble;
mod stream;

pub(crate) use self::datagram::DatagramSession;
pub(crate) use self::stream::StreamSession;
