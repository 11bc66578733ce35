//! Where each field of each header lies, as byte ranges from the start of the header.
//!
//! The decoders and the field definitions both read through these constants, so that an offset is written once. A
//! constant that ends in `_MASK` or `_BIT` selects bits of the field that it follows, read in network order.

mod link;
mod network;
mod transport;
mod tunnel;
mod wifi;

pub(crate) use link::*;
pub(crate) use network::*;
pub(crate) use transport::*;
pub(crate) use tunnel::*;
pub(crate) use wifi::*;

/// The bytes of one field, counted from the start of its header.
pub(crate) type ByteRange = std::ops::Range<usize>;

/// The bytes in a MAC address.
pub(crate) const MAC_LEN: usize = 6;
