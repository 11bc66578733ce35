//! UDP (RFC 768), and the recognition of tunnels that run over it.

use etherparse::UdpHeaderSlice;

use super::header::{DecodedHeader, LayerBytes};
use super::layout::udp::LEN as HEADER_LEN;
use super::layout::{geneve, vxlan};
use super::{DecodeError, NextLayer, Packet, Proto, Transport, gtp};

const VXLAN_PORT: u16 = 4789;
/// Linux's default VXLAN port from before IANA assigned one. Flannel and Cilium still use it.
const VXLAN_LINUX_PORT: u16 = 8472;
const GENEVE_PORT: u16 = 6081;
/// Ports below this belong to well-known services.
const FIRST_USER_PORT: u16 = 1024;

/// A UDP datagram.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Udp<'a> {
    pub src_port: u16,
    pub dst_port: u16,
    /// The captured part of the payload.
    pub payload: &'a [u8],
    /// The payload's length on the wire.
    pub payload_len: u32,
}

impl Udp<'_> {
    /// Whether `port` is the source or the destination port.
    pub(crate) fn uses_port(&self, port: u16) -> bool {
        self.src_port == port || self.dst_port == port
    }

    /// The tunnel header that the payload starts with, going by the ports and the first bytes.
    fn tunnel(&self) -> Option<Proto> {
        // A client may draw a tunnel's port by chance, so a reply from a well-known port is never a tunnel.
        // Source port 0 only says that the sender expects no reply.
        if (1..FIRST_USER_PORT).contains(&self.src_port) {
            return None;
        }
        let first_byte = *self.payload.first()?;
        match self.dst_port {
            VXLAN_PORT | VXLAN_LINUX_PORT if first_byte & vxlan::VNI_VALID_BIT != 0 => Some(Proto::Vxlan),
            GENEVE_PORT if first_byte & geneve::VERSION_MASK == 0 => Some(Proto::Geneve),
            FIRST_USER_PORT.. if self.uses_port(gtp::PORT) && gtp::is_in(self) => Some(Proto::Gtp),
            _ => None,
        }
    }
}

pub(super) fn decode<'a>(
    bytes: LayerBytes<'a>,
    packet: &mut Packet<'a>,
) -> Result<DecodedHeader, DecodeError> {
    let header = UdpHeaderSlice::from_slice(bytes.captured).map_err(|_| bytes.too_short_for(HEADER_LEN))?;
    let total_len = match usize::from(header.length()) {
        // A jumbogram's length does not fit the field (RFC 2675).
        0 => bytes.wire_len,
        1..HEADER_LEN => return Err(DecodeError::Malformed("the UDP length is less than its header's")),
        stated_len => stated_len.min(bytes.wire_len),
    };
    let udp = Udp {
        src_port: header.source_port(),
        dst_port: header.destination_port(),
        payload: bytes.captured_part(HEADER_LEN..total_len),
        payload_len: (total_len - HEADER_LEN) as u32,
    };
    packet.set_transport(Transport::Udp(udp));
    let next = udp.tunnel().map_or(NextLayer::Payload, NextLayer::Layer);
    Ok(DecodedHeader { len: HEADER_LEN, total_len: Some(total_len), next })
}
