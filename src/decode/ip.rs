//! IPv4, IPv6 and their extension headers.

use std::net::IpAddr;

use etherparse::err::ipv4::HeaderSliceError;
use etherparse::{Ipv4HeaderSlice, Ipv6HeaderSlice};

use super::reader::{be16, be32, ipv6};
use super::{Fault, Next, Packet, Proto, Rest, Step};

pub const ICMP: u8 = 1;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const ICMPV6: u8 = 58;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ip {
    pub src: IpAddr,
    /// The final destination, which a routing header may hold.
    pub dst: IpAddr,
    /// What the payload is, after any extension headers.
    pub protocol: u8,
    pub ttl: u8,
    /// IPv4's identification; 0 for IPv6.
    pub id: u16,
    pub dont_fragment: bool,
    pub fragment: Option<Fragment>,
    pub payload_start: u32,
    pub payload_len: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub id: u32,
    pub offset_bytes: u16,
    pub more: bool,
}

impl Fragment {
    /// `None` for a whole datagram, even one with a fragment header (RFC 6946).
    fn new(id: u32, offset_bytes: u16, more: bool) -> Option<Fragment> {
        (more || offset_bytes > 0).then_some(Fragment { id, offset_bytes, more })
    }
}

impl Ip {
    #[inline(always)]
    pub(super) fn of_v4(header: &Ipv4HeaderSlice, payload_start: usize, payload_len: usize) -> Ip {
        let id = header.identification();
        Ip {
            src: header.source_addr().into(),
            dst: header.destination_addr().into(),
            protocol: header.protocol().0,
            ttl: header.ttl(),
            id,
            dont_fragment: header.dont_fragment(),
            fragment: Fragment::new(
                id.into(),
                header.fragments_offset().byte_offset(),
                header.more_fragments(),
            ),
            payload_start: payload_start as u32,
            payload_len: payload_len as u32,
        }
    }

    fn next(&self) -> Next {
        if self.fragment.is_some() { Next::Fragment } else { next_for(self.protocol) }
    }
}

pub(super) fn by_version(bytes: &[u8]) -> Option<Next> {
    match bytes.first()? >> 4 {
        4 => Some(Next::Layer(Proto::Ipv4)),
        6 => Some(Next::Layer(Proto::Ipv6)),
        _ => None,
    }
}

#[inline(always)]
pub(super) fn next_for(protocol: u8) -> Next {
    Next::Layer(match protocol {
        TCP => Proto::Tcp,
        UDP => Proto::Udp,
        ICMP => Proto::Icmp,
        ICMPV6 => Proto::Icmpv6,
        0 => Proto::HopByHop,
        4 => Proto::Ipv4,
        41 => Proto::Ipv6,
        43 => Proto::Routing,
        44 => Proto::Fragment,
        47 => Proto::Gre,
        51 => Proto::Ah,
        60 => Proto::DestinationOptions,
        137 => Proto::Mpls,
        143 => Proto::Ethernet,
        59 => return Next::Nothing,
        other => return Next::IpProtocol(other),
    })
}

impl Packet<'_> {
    #[inline(always)]
    fn enter_ip(&mut self, ip: Ip, header_len: usize) -> Step {
        *self.current_ip() = Some(ip);
        if !self.quoting {
            self.transport = None;
        }
        // A quotation cannot be reassembled, but its first fragment still shows the ports.
        let is_quoted_start = self.quoting && ip.fragment.is_some_and(|fragment| fragment.offset_bytes == 0);
        let next = if is_quoted_start { next_for(ip.protocol) } else { ip.next() };
        Step { header_len, total_len: Some(header_len + ip.payload_len as usize), next }
    }
}

#[inline(always)]
pub(super) fn v4(rest: Rest, start: usize, packet: &mut Packet) -> Result<Step, Fault> {
    let header = Ipv4HeaderSlice::from_slice(rest.captured).map_err(|error| match error {
        HeaderSliceError::Len(short) => rest.shortfall(short.required_len),
        HeaderSliceError::Content(_) => Fault::Malformed("the IPv4 version or header length is wrong"),
    })?;
    let header_len = header.slice().len();
    let total_len = match usize::from(header.total_len()) {
        // Segmentation offload leaves the length for the network card to fill in.
        0 => rest.wire_len,
        len if len < header_len => {
            return Err(Fault::Malformed("the total length is less than the header's"));
        }
        len => packet.fit_ip(start, len, rest.wire_len),
    };
    Ok(packet.enter_ip(Ip::of_v4(&header, start + header_len, total_len - header_len), header_len))
}

pub(super) fn v6(rest: Rest, start: usize, packet: &mut Packet) -> Result<Step, Fault> {
    const LEN: usize = 40;
    let header = Ipv6HeaderSlice::from_slice(rest.header(LEN)?)
        .map_err(|_| Fault::Malformed("the IPv6 version is wrong"))?;
    let (room, protocol) = (rest.wire_len - LEN, header.next_header().0);
    let payload_len = match usize::from(header.payload_length()) {
        // A jumbogram (RFC 2675), or segmentation offload.
        0 if matches!(protocol, 0 | TCP | UDP) => room,
        len => packet.fit_ip(start + LEN, len, room),
    };
    let ip = Ip {
        src: header.source_addr().into(),
        dst: header.destination_addr().into(),
        protocol,
        ttl: header.hop_limit(),
        id: 0,
        dont_fragment: true,
        fragment: None,
        payload_start: (start + LEN) as u32,
        payload_len: payload_len as u32,
    };
    Ok(packet.enter_ip(ip, LEN))
}

/// Where a packet with segments left to visit is going in the end (RFC 8200 section 8.1, RFC 8754).
fn final_destination(routing: &[u8]) -> Option<IpAddr> {
    let at = match (routing[2], routing[3]) {
        (_, 0) => return None,
        (0 | 2, _) => routing.len().checked_sub(16)?,
        (4, _) => 8,
        _ => return None,
    };
    ipv6(routing, at).map(IpAddr::from)
}

pub(super) fn extension(proto: Proto, rest: Rest, packet: &mut Packet) -> Result<Step, Fault> {
    let [protocol, stated] = *rest.fixed::<2>()?;
    let header = rest.header(match proto {
        Proto::Fragment => 8,
        Proto::Ah => (usize::from(stated) + 2) * 4,
        _ => (usize::from(stated) + 1) * 8,
    })?;
    let ip = packet.current_ip().as_mut().ok_or(Fault::Malformed("an extension header has no IP header"))?;
    ip.protocol = protocol;
    ip.payload_start += header.len() as u32;
    ip.payload_len = ip.payload_len.saturating_sub(header.len() as u32);
    if proto == Proto::Routing {
        ip.dst = final_destination(header).unwrap_or(ip.dst);
    } else if let (Proto::Fragment, Some(place), Some(id)) = (proto, be16(header, 2), be32(header, 4)) {
        ip.fragment = Fragment::new(id, place & !7, place & 1 == 1);
    }
    Ok(Step::new(header.len(), ip.next()))
}
