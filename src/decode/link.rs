//! The first header of a frame, and the small link headers: Linux cooked, loopback, PPP and HDLC.

use super::{Fault, Next, Proto, Rest, Step, ethernet, ip};
use crate::capture::LinkType;

pub fn first_layer(link: LinkType, data: &[u8]) -> Next {
    Next::Layer(match link {
        LinkType::ETHERNET => Proto::Ethernet,
        LinkType::NULL | LinkType::LOOP => Proto::Null,
        LinkType::RAW | LinkType::IPV4 | LinkType::IPV6 => {
            return ip::by_version(data).unwrap_or(Next::Payload);
        }
        LinkType::PPP_HDLC if matches!(data.first(), Some(0x0f | 0x8f)) => Proto::CiscoHdlc,
        LinkType::PPP | LinkType::PPP_HDLC => Proto::Ppp,
        LinkType::PPP_ETHER => Proto::Pppoe,
        LinkType::C_HDLC => Proto::CiscoHdlc,
        LinkType::IEEE802_11 => Proto::Wlan,
        LinkType::RADIOTAP => Proto::Radiotap,
        LinkType::PPI => Proto::Ppi,
        LinkType::LINUX_SLL => Proto::Sll,
        LinkType::LINUX_SLL2 => Proto::Sll2,
        LinkType(other) => return Next::Link(other),
    })
}

fn cooked_next(hardware: u16, protocol: u16) -> Next {
    const ARPHRD_RADIOTAP: u16 = 803;
    const ARPHRD_NETLINK: u16 = 824;
    match (hardware, protocol) {
        (ARPHRD_RADIOTAP, _) => Next::Layer(Proto::Radiotap),
        (ARPHRD_NETLINK, _) => Next::Payload,
        (_, 0x0003) => Next::Layer(Proto::Ethernet),
        (_, 0x0004) => Next::Layer(Proto::Llc),
        _ => ethernet::next_for(protocol),
    }
}

pub fn cooked_v1(rest: Rest) -> Result<Step, Fault> {
    let [_, _, h0, h1, .., p0, p1] = *rest.fixed::<16>()?;
    Ok(Step::new(16, cooked_next(u16::from_be_bytes([h0, h1]), u16::from_be_bytes([p0, p1]))))
}

pub fn cooked_v2(rest: Rest) -> Result<Step, Fault> {
    let [p0, p1, _, _, _, _, _, _, h0, h1, ..] = *rest.fixed::<20>()?;
    Ok(Step::new(20, cooked_next(u16::from_be_bytes([h0, h1]), u16::from_be_bytes([p0, p1]))))
}

/// The address family is in the byte order of the capturing host, and each BSD numbers IPv6 differently.
pub fn null(rest: Rest) -> Result<Step, Fault> {
    let next = match *rest.fixed::<4>()? {
        [2, 0, 0, 0] | [0, 0, 0, 2] => Next::Layer(Proto::Ipv4),
        [family, 0, 0, 0] | [0, 0, 0, family] if matches!(family, 10 | 23 | 24 | 28 | 30) => {
            Next::Layer(Proto::Ipv6)
        }
        _ => Next::Payload,
    };
    Ok(Step::new(4, next))
}

/// Address and control may be left out, and an odd protocol number cut to one byte (RFC 1661 section 6).
pub fn ppp(rest: Rest) -> Result<Step, Fault> {
    let at = if rest.captured.starts_with(&[0xff, 0x03]) { 2 } else { 0 };
    let header_len = at + if rest.header(at + 1)?[at] & 1 == 1 { 1 } else { 2 };
    let next = match super::reader::uint(&rest.header(header_len)?[at..]) as u16 {
        0x0021 => Next::Layer(Proto::Ipv4),
        0x0057 => Next::Layer(Proto::Ipv6),
        0x0281 | 0x0283 => Next::Layer(Proto::Mpls),
        other => Next::PppProtocol(other),
    };
    Ok(Step::new(header_len, next))
}

pub fn pppoe(rest: Rest) -> Result<Step, Fault> {
    let [_, code, _, _, high, low] = *rest.fixed::<6>()?;
    let next = if code == 0 { Next::Layer(Proto::Ppp) } else { Next::Payload };
    Ok(Step { header_len: 6, total_len: Some(6 + usize::from(u16::from_be_bytes([high, low]))), next })
}

pub fn cisco_hdlc(rest: Rest) -> Result<Step, Fault> {
    let [_, _, high, low] = *rest.fixed::<4>()?;
    Ok(Step::new(4, ethernet::next_for(u16::from_be_bytes([high, low]))))
}
