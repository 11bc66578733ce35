//! Headers whose only job is to carry another packet.

use super::{Fault, Next, Proto, Rest, Step, ethernet, ip};

pub const VXLAN_PORT: u16 = 4789;
/// Linux's default from before IANA assigned one; Flannel and Cilium still use it.
pub const VXLAN_LINUX_PORT: u16 = 8472;
pub const GENEVE_PORT: u16 = 6081;

/// MPLS does not name its payload, so the first nibble must tell (RFC 4928).
pub fn mpls(rest: Rest) -> Result<Step, Fault> {
    let is_bottom = rest.fixed::<4>()?[2] & 1 == 1;
    let inner = &rest.captured[4..];
    Ok(match ip::by_version(inner) {
        _ if !is_bottom => Step::new(4, Next::Layer(Proto::Mpls)),
        Some(next) => Step::new(4, next),
        // An Ethernet pseudowire's control word (RFC 4448).
        None if inner.starts_with(&[0, 0]) => Step::new(8, Next::Layer(Proto::Ethernet)),
        None => Step::new(4, Next::Payload),
    })
}

/// RFC 2784 and 2890, and PPTP's version 1 (RFC 2637).
pub fn gre(rest: Rest) -> Result<Step, Fault> {
    let [flags, version, high, low] = *rest.fixed::<4>()?;
    let has_sequence = flags & 0x10 != 0;
    let optional = [flags & 0xc0 != 0, flags & 0x20 != 0, has_sequence, version & 0x87 == 0x81];
    let header = rest.header(4 + 4 * optional.into_iter().filter(|&present| present).count())?;
    let next = match u16::from_be_bytes([high, low]) {
        _ if header.len() == rest.wire_len => Next::Nothing,
        0x88be if !has_sequence => Next::Layer(Proto::Ethernet),
        0x88be | 0x22eb => Next::Layer(Proto::Erspan),
        0x883e => Next::Layer(Proto::Ipv4),
        other => ethernet::next_for(other),
    };
    Ok(Step::new(header.len(), next))
}

/// A switch's remote mirror: type II is version 1; type III is version 2, with an optional subheader.
pub fn erspan(rest: Rest) -> Result<Step, Fault> {
    let len = match rest.fixed::<8>()?[0] >> 4 {
        2 => 12 + 8 * usize::from(rest.fixed::<12>()?[11] & 1),
        _ => 8,
    };
    Ok(Step::new(rest.header(len)?.len(), Next::Layer(Proto::Ethernet)))
}

pub fn vxlan(rest: Rest) -> Result<Step, Fault> {
    Ok(Step::new(rest.header(8)?.len(), Next::Layer(Proto::Ethernet)))
}

pub fn geneve(rest: Rest) -> Result<Step, Fault> {
    let [first, _, high, low, ..] = *rest.fixed::<8>()?;
    let header = rest.header(8 + 4 * usize::from(first & 0x3f))?;
    Ok(Step::new(header.len(), ethernet::next_for(u16::from_be_bytes([high, low]))))
}
