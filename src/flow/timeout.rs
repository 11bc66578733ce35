//! How long a flow may be silent before it is over. The time is the capture's, whatever the source.

use serde::{Deserialize, Serialize};

use crate::base::units::TimeDelta;

/// The state of a flow, as far as it decides the flow's idle timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Timeout {
    /// A TCP connection whose FINs have both been acknowledged.
    Closed,
    /// A TCP connection that was reset.
    Reset,
    /// A TCP connection that is opening or closing.
    Transitory,
    /// A TCP connection that is open.
    Established,
    /// A UDP flow in which each DNS query has had its answer.
    Answered,
    /// A UDP flow whose QUIC connections have all been closed.
    Draining,
    /// A QUIC connection whose ends have agreed on a long idle timeout.
    LastingUdp,
    /// Any other UDP flow.
    Udp,
}

impl Timeout {
    /// How long a flow in this state may go without a packet.
    pub(crate) fn duration(self) -> TimeDelta {
        match self {
            // If the last ACK is lost, the FIN comes again after RFC 6298's initial RTO of 1 s, and again 2 s later.
            Timeout::Closed => TimeDelta::secs(3),
            // Linux's connection tracking waits this long after a reset. It also covers a resolver's retry after 5 s.
            Timeout::Reset | Timeout::Answered => TimeDelta::secs(10),
            // A closed connection answers late packets for three probe timeouts (RFC 9000 section 10.2), which is less.
            Timeout::Draining => TimeDelta::secs(10),
            // Linux backs off to no more than this between retransmissions.
            Timeout::Transitory => TimeDelta::secs(120),
            // Keep-alives come every two hours by default, and get four minutes to arrive (RFC 5382, REQ-5).
            Timeout::Established => TimeDelta::secs(2 * 3600 + 4 * 60),
            // The longest idle timeout that common QUIC stacks announce.
            Timeout::LastingUdp => TimeDelta::secs(600),
            // The least that a NAT must keep a UDP mapping for (RFC 4787, REQ-5).
            Timeout::Udp => TimeDelta::secs(120),
        }
    }

    /// Whether the flow is complete, and is only kept open for late packets.
    pub(crate) fn is_finished(self) -> bool {
        matches!(self, Timeout::Closed | Timeout::Reset | Timeout::Answered | Timeout::Draining)
    }
}
