//! GTP-U (3GPP TS 29.281), which carries subscribers' packets through a mobile network.

use super::header::{DecodedHeader, FixedHeader, LayerBytes};
use super::layout::{ByteRange, gtp};
use super::udp::Udp;
use super::{DecodeError, NextLayer, ip};

pub(super) const PORT: u16 = 2152;
/// The type of a message that carries a subscriber's packet.
const G_PDU: u8 = 0xff;
const VERSION_1: u8 = 0x20;
const NO_MORE_EXTENSIONS: u8 = 0;

/// Whether a datagram holds GTP-U. A client may draw the port by chance, so the header must agree.
pub(super) fn is_in(udp: &Udp) -> bool {
    let Some(header) = FixedHeader::<{ gtp::FIXED_LEN }>::new(udp.payload) else { return false };
    let kind = header.u8(gtp::FLAGS) & (gtp::VERSION_MASK | gtp::PROTOCOL_TYPE_BIT);
    let fills_datagram = gtp::FIXED_LEN + usize::from(header.u16(gtp::LENGTH)) == udp.payload_len as usize;
    let is_sent_to_tunnel = udp.dst_port == PORT && header.u8(gtp::MESSAGE_TYPE) == G_PDU;
    kind == VERSION_1 | gtp::PROTOCOL_TYPE_BIT && (fills_datagram || is_sent_to_tunnel)
}

/// One extension header.
pub(crate) struct Extension {
    pub kind: u8,
    /// Where it lies in the GTP header. Its end may not have been captured.
    pub range: ByteRange,
}

/// The extension headers of the message that `bytes` start with. One that is empty or cut is the last.
pub(crate) fn extensions(bytes: &[u8]) -> impl Iterator<Item = Extension> {
    let mut has_more = bytes.first().is_some_and(|flags| flags & gtp::EXTENSION_BIT != 0);
    let mut start = gtp::LEN_WITH_OPTIONS;
    std::iter::from_fn(move || {
        let kind = *bytes.get(start - 1)?;
        if !has_more || kind == NO_MORE_EXTENSIONS {
            return None;
        }
        // An extension whose length was not captured takes at least one unit.
        let units = bytes.get(start).copied().unwrap_or(1);
        let range = start..start + usize::from(units) * gtp::EXTENSION_UNIT;
        has_more = !range.is_empty();
        start = range.end;
        Some(Extension { kind, range })
    })
}

pub(super) fn decode(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let fixed = bytes.fixed_header::<{ gtp::FIXED_LEN }>()?;
    let has_options = fixed.u8(gtp::FLAGS) & (gtp::EXTENSION_BIT | gtp::SEQUENCE_BIT | gtp::N_PDU_BIT) != 0;
    let mut len = if has_options { gtp::LEN_WITH_OPTIONS } else { gtp::FIXED_LEN };
    for extension in extensions(bytes.captured) {
        if extension.range.is_empty() {
            return Err(DecodeError::Malformed("a GTP extension header has no length"));
        }
        len = extension.range.end;
    }
    bytes.header(len)?;
    let next = match ip::next_for_version(&bytes.captured[len..]) {
        Some(ip) if fixed.u8(gtp::MESSAGE_TYPE) == G_PDU => ip,
        _ => NextLayer::Payload,
    };
    Ok(DecodedHeader::new(len, next))
}
