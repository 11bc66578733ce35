//! What HTTP/2 and HTTP/3 share. Each carries many exchanges at once on numbered streams, with compressed headers.
//!
//! Their parsers find frames and decompress headers. [`Streams`] then makes the exchanges, alike for both.

mod endings;
pub(super) mod header_fields;
pub(super) mod headers;
mod streams;
mod websockets;

pub(super) use self::endings::StreamReset;
pub(super) use self::streams::{DecodedBlock, Streams, StreamsContext};
