//! A *bounce* is an ICMP error which says that a packet could not be delivered at all.

use std::net::IpAddr;

use crate::base::units::Moment;
use crate::decode::icmp::{Icmp, IcmpKind};

/// An ICMP error that came back in place of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounce {
    pub reason: BounceReason,
    /// The host or router that sent the error.
    pub from: IpAddr,
    pub at: Moment,
}

/// Why a packet was not delivered, in terms that hold for both versions of ICMP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BounceReason {
    PortClosed,
    NoRoute,
    /// The last router got no answer to ARP or to neighbour discovery.
    HostSilent,
    /// A firewall's rule rejected it.
    Prohibited,
    /// The host does not speak the packet's IP protocol.
    UnknownProtocol,
    HopLimitExceeded,
    Other,
}

impl BounceReason {
    /// `None` for a message that is no error, and for one after which the sender can carry on, such as "too big".
    pub(crate) fn of(icmp: Icmp) -> Option<BounceReason> {
        match icmp.kind() {
            IcmpKind::PortUnreachable => Some(BounceReason::PortClosed),
            IcmpKind::HopLimitExceeded => Some(BounceReason::HopLimitExceeded),
            IcmpKind::Unreachable if icmp.is_v6 => Some(BounceReason::of_v6_code(icmp.code())),
            IcmpKind::Unreachable => Some(BounceReason::of_v4_code(icmp.code())),
            _ => None,
        }
    }

    /// The codes of RFC 1812 section 5.2.7.1.
    fn of_v4_code(code: u8) -> BounceReason {
        match code {
            0 | 6 | 11 => BounceReason::NoRoute,
            1 | 7 | 12 => BounceReason::HostSilent,
            2 => BounceReason::UnknownProtocol,
            9 | 10 | 13 => BounceReason::Prohibited,
            _ => BounceReason::Other,
        }
    }

    /// The codes of RFC 4443 section 3.1.
    fn of_v6_code(code: u8) -> BounceReason {
        match code {
            0 | 6 => BounceReason::NoRoute,
            1 | 5 => BounceReason::Prohibited,
            3 => BounceReason::HostSilent,
            _ => BounceReason::Other,
        }
    }

    /// What tools call the error.
    pub(crate) fn name(self) -> &'static str {
        match self {
            BounceReason::PortClosed => "port unreachable",
            BounceReason::NoRoute => "network unreachable",
            BounceReason::HostSilent => "host unreachable",
            BounceReason::Prohibited => "administratively prohibited",
            BounceReason::UnknownProtocol => "protocol unreachable",
            BounceReason::HopLimitExceeded => "time exceeded",
            BounceReason::Other => "destination unreachable",
        }
    }
}
