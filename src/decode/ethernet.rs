//! Ethernet, 802.1Q tags and LLC/SNAP.

use etherparse::{Ethernet2HeaderSlice, SingleVlanHeaderSlice};

use super::{Fault, Next, Proto, Rest, Step};

/// Up to here the type field is a length, and LLC follows (IEEE 802.3 clause 3.2.6).
const MAX_LENGTH: u16 = 1500;

#[inline(always)]
pub fn next_for(ether_type: u16) -> Next {
    Next::Layer(match ether_type {
        0x0800 => Proto::Ipv4,
        0x86dd => Proto::Ipv6,
        0x0806 | 0x8035 => Proto::Arp,
        0x8100 | 0x9100 => Proto::Vlan,
        0x88a8 => Proto::ServiceVlan,
        0x8847 | 0x8848 => Proto::Mpls,
        0x8863 => Proto::PppoeDiscovery,
        0x8864 => Proto::Pppoe,
        0x6558 => Proto::Ethernet,
        0x880b => Proto::Ppp,
        0x8870 => Proto::Llc,
        other => return Next::EtherType(other),
    })
}

#[inline(always)]
fn after_type_field(header_len: usize, type_or_length: u16) -> Step {
    match type_or_length {
        1..=MAX_LENGTH => Step {
            header_len,
            total_len: Some(header_len + usize::from(type_or_length)),
            next: Next::Layer(Proto::Llc),
        },
        _ => Step::new(header_len, next_for(type_or_length)),
    }
}

#[inline(always)]
pub fn frame(rest: Rest) -> Result<Step, Fault> {
    let header =
        Ethernet2HeaderSlice::from_slice(rest.captured).map_err(|e| rest.shortfall(e.required_len))?;
    Ok(after_type_field(header.slice().len(), header.ether_type().0))
}

pub fn vlan(rest: Rest) -> Result<Step, Fault> {
    let tag = SingleVlanHeaderSlice::from_slice(rest.captured).map_err(|e| rest.shortfall(e.required_len))?;
    Ok(after_type_field(tag.slice().len(), tag.ether_type().0))
}

pub fn llc(rest: Rest) -> Result<Step, Fault> {
    match *rest.fixed::<3>()? {
        [0xaa, 0xaa, 0x03] => {
            let [_, _, _, oui @ .., high, low] = *rest.fixed::<8>()?;
            // Under any other organisation's code the last two bytes are private (RFC 1042, IEEE 802.1H).
            let is_ether_type = matches!(oui, [0, 0, 0] | [0, 0, 0xf8]);
            Ok(Step::new(
                8,
                if is_ether_type { next_for(u16::from_be_bytes([high, low])) } else { Next::Sap(0xaa) },
            ))
        }
        [0x06, _, 0x03] => Ok(Step::new(3, Next::Layer(Proto::Ipv4))),
        // Only unnumbered frames have a one-byte control field.
        [sap, _, control] => Ok(Step::new(if control & 3 == 3 { 3 } else { 4 }, Next::Sap(sap & 0xfe))),
    }
}
