//! What stood between a client and its server: ICMP errors, and other addresses that had to be tried first.

use std::net::SocketAddr;

use crate::base::units::{FrameNo, Period};
use crate::flow::{Bounce, BounceReason, EventCount};

/// What a flow met with on the way to its server. Few flows meet with anything.
#[derive(Clone, Debug)]
pub(crate) struct Obstacles {
    pub bounces: Option<FlowBounces>,
    pub fallback: Option<Fallback>,
}

/// The ICMP errors about the packets that one end of a flow sent.
#[derive(Clone, Debug)]
pub(crate) struct FlowBounces {
    pub latest: Bounce,
    pub errors: EventCount,
    /// From the first error to the latest.
    pub period: Period,
    /// The packets that bounced were the client's.
    pub about_client: bool,
    /// They were STUN, with which a call tries every path that might work (RFC 8445).
    pub is_stun: bool,
    /// How many packets their sender had sent by the first error.
    pub sent_before: u64,
    /// How many packets their addressee had sent by the first error.
    pub heard_before: u64,
    /// Their addressee sent a packet after the latest error.
    pub was_heard_after: bool,
}

/// The attempts at other addresses of the same service, after which a connection opened.
#[derive(Clone, Debug)]
pub(crate) struct Fallback {
    /// The address that was tried first or, if its SYN was never sent, that of the next hop toward it.
    pub first_server: SocketAddr,
    /// What became of that attempt.
    pub failure: AttemptFailure,
    /// How many addresses were tried in vain.
    pub attempts: usize,
    /// From the first attempt's SYN to that of the connection that opened.
    pub period: Period,
    /// The first SYN of each attempt, and any answer to the first attempt.
    pub frames: Vec<FrameNo>,
}

/// Why an attempt to connect has not succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttemptFailure {
    Silence,
    Reset,
    Bounce(BounceReason),
    /// Its SYN was never sent, because a neighbour solicitation for the next hop had no reply.
    NoNeighbour,
}
