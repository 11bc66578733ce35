//! ARP (RFC 826).

use std::net::Ipv4Addr;

use super::reader::{array, be16, ipv4};
use super::{Fault, Next, Rest, Step};

/// A message that maps IPv4 addresses to six-byte hardware addresses.
pub struct Arp {
    pub opcode: u16,
    pub sender_mac: [u8; 6],
    pub sender_ip: Ipv4Addr,
    pub target_ip: Ipv4Addr,
}

impl Arp {
    pub fn parse(header: &[u8]) -> Option<Arp> {
        (array(header, 2)? == [0x08, 0x00, 6, 4]).then_some(())?;
        Some(Arp {
            opcode: be16(header, 6)?,
            sender_mac: array(header, 8)?,
            sender_ip: ipv4(header, 14)?,
            target_ip: ipv4(header, 24)?,
        })
    }
}

pub(super) fn step(rest: Rest) -> Result<Step, Fault> {
    let [.., hardware_len, protocol_len, _, _] = *rest.fixed::<8>()?;
    let len = rest.header(8 + 2 * (usize::from(hardware_len) + usize::from(protocol_len)))?.len();
    Ok(Step { header_len: len, total_len: Some(len), next: Next::Nothing })
}
