//! ICMP (RFC 792) and ICMPv6 (RFC 4443).

use super::{Fault, Next, Packet, Proto, Rest, Step, Transport, ip};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Icmp {
    pub is_v6: bool,
    pub kind: u8,
    pub code: u8,
    /// The second word of the header, whose meaning depends on the kind.
    pub rest: [u8; 4],
}

/// What a message means, whichever version carries it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    EchoRequest { id: u16, seq: u16 },
    EchoReply { id: u16, seq: u16 },
    TooBig { mtu: u32 },
    PortUnreachable,
    Unreachable,
    HopLimitExceeded,
    OtherError,
    Other,
}

impl Icmp {
    pub fn parse(is_v6: bool, bytes: &[u8]) -> Option<Icmp> {
        let [kind, code, _, _, rest @ ..] = *bytes.first_chunk::<8>()?;
        Some(Icmp { is_v6, kind, code, rest })
    }

    pub fn meaning(&self) -> Meaning {
        let [a, b, c, d] = self.rest;
        let (id, seq) = (u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d]));
        match (self.is_v6, self.kind, self.code) {
            (false, 8, _) | (true, 128, _) => Meaning::EchoRequest { id, seq },
            (false, 0, _) | (true, 129, _) => Meaning::EchoReply { id, seq },
            (false, 3, 4) => Meaning::TooBig { mtu: seq.into() },
            (true, 2, _) => Meaning::TooBig { mtu: u32::from_be_bytes(self.rest) },
            (false, 3, 3) | (true, 1, 4) => Meaning::PortUnreachable,
            (false, 3, _) | (true, 1, _) => Meaning::Unreachable,
            (false, 11, 0) | (true, 3, 0) => Meaning::HopLimitExceeded,
            (false, 4 | 5 | 11 | 12, _) | (true, 3 | 4, _) => Meaning::OtherError,
            _ => Meaning::Other,
        }
    }

    /// Errors quote the packet that caused them.
    pub fn is_error(&self) -> bool {
        !matches!(self.meaning(), Meaning::EchoRequest { .. } | Meaning::EchoReply { .. } | Meaning::Other)
    }
}

pub(super) fn step(proto: Proto, rest: Rest, packet: &mut Packet) -> Result<Step, Fault> {
    let icmp = Icmp::parse(proto == Proto::Icmpv6, rest.captured).ok_or(rest.shortfall(8))?;
    packet.set_transport(Transport::Icmp(icmp));
    let quotation = ip::by_version(&rest.captured[8..]).filter(|_| icmp.is_error());
    packet.quoting |= quotation.is_some();
    Ok(Step::new(8, quotation.unwrap_or(Next::Payload)))
}
