//! UDP (RFC 768).

use etherparse::UdpHeaderSlice;

use super::tunnel::{GENEVE_PORT, VXLAN_LINUX_PORT, VXLAN_PORT};
use super::{Fault, Next, Packet, Proto, Rest, Step, Transport};

const HEADER_LEN: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Udp<'a> {
    pub src_port: u16,
    pub dst_port: u16,
    /// The captured part of the `payload_len` bytes that were sent.
    pub payload: &'a [u8],
    pub payload_len: u32,
}

impl Udp<'_> {
    pub fn uses_port(&self, port: u16) -> bool {
        self.src_port == port || self.dst_port == port
    }
}

pub(super) fn step<'a>(rest: Rest<'a>, packet: &mut Packet<'a>) -> Result<Step, Fault> {
    let header = UdpHeaderSlice::from_slice(rest.captured).map_err(|_| rest.shortfall(HEADER_LEN))?;
    let total_len = match usize::from(header.length()) {
        0 => rest.wire_len,
        1..HEADER_LEN => return Err(Fault::Malformed("the UDP length is less than its header's")),
        len => len.min(rest.wire_len),
    };
    let udp = Udp {
        src_port: header.source_port(),
        dst_port: header.destination_port(),
        payload: rest.payload(HEADER_LEN, total_len),
        payload_len: (total_len - HEADER_LEN) as u32,
    };
    packet.set_transport(Transport::Udp(udp));
    // A client may draw a tunnel's port by chance, so replies from well-known ports stay what they are.
    let next = match (udp.src_port, udp.dst_port, udp.payload.first()) {
        (1..1024, ..) => Next::Payload,
        (_, VXLAN_PORT | VXLAN_LINUX_PORT, Some(flags)) if flags & 0x08 != 0 => Next::Layer(Proto::Vxlan),
        (_, GENEVE_PORT, Some(..0x40)) => Next::Layer(Proto::Geneve),
        _ => Next::Payload,
    };
    Ok(Step { header_len: HEADER_LEN, total_len: Some(total_len), next })
}
