//! One query of a lookup: why it was sent, and what became of it.

use std::net::{IpAddr, SocketAddr};

use super::lookups::MessageOrigin;
use super::message::Message;
use super::names;
use crate::base::units::{FrameNo, Moment};
use crate::flow::Bounce;
use crate::proto::AppProtocol;

/// A lookup's question, sent once to one server.
#[derive(Clone, Copy, Debug)]
pub(super) struct Query {
    pub at: Moment,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub id: u16,
    pub prompt: Prompt,
    pub fate: Fate,
    /// The frame that showed its fate, unless that is silence.
    pub fate_frame: Option<FrameNo>,
}

/// What made the client send a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prompt {
    /// It is the lookup's first.
    Program,
    /// It went out with the one before it, to another server.
    Parallel,
    /// The client had waited in vain.
    Timeout,
    /// An error or a truncated answer had just come.
    Reply,
}

/// What came back for a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Silence,
    /// An answer that ends the lookup, even if it is that the name does not exist.
    Answered,
    /// A response code after which a resolver may ask again, or ask another server.
    Failed(u16),
    /// An answer whose records cannot be read, although all of it was captured.
    Malformed,
    /// An answer that was too large for UDP.
    Truncated,
    /// The first fragment of an answer, whose rest may yet come or may have been dropped.
    Fragment,
    /// An answer from another address than was asked, which a client must discard (RFC 5452 section 9.1). It counts
    /// until the client shows that it did, since a NAT on the capturing host can make a good answer look like this.
    Stray(IpAddr),
    /// An answer that found the client's socket closed.
    TooLate,
    Bounced(Bounce),
}

impl Fate {
    /// The fate that `response` gives a query to the address that it comes from.
    pub(super) fn of(response: &Message, rcode: u16, origin: &MessageOrigin) -> Fate {
        if origin.is_first_fragment {
            Fate::Fragment
        } else if response.header.truncated && !origin.over_tcp {
            Fate::Truncated
        } else if names::is_failure(rcode) {
            Fate::Failed(rcode)
        } else if origin.protocol == AppProtocol::Dns && !origin.is_cut && !response.has_readable_answers() {
            Fate::Malformed
        } else {
            Fate::Answered
        }
    }

    /// How much a response with this fate is worth to the client. A lookup's result is the best that it got.
    pub(super) fn worth(self) -> u8 {
        match self {
            Fate::Silence | Fate::Bounced(_) | Fate::TooLate => 0,
            Fate::Failed(_) | Fate::Malformed => 1,
            Fate::Truncated | Fate::Fragment | Fate::Stray(_) => 2,
            Fate::Answered => 3,
        }
    }

    /// Whether the server's own whole response is still to come.
    pub(super) fn is_open(self) -> bool {
        matches!(self, Fate::Silence | Fate::Fragment | Fate::Stray(_))
    }
}

impl Query {
    /// Whether it was sent because an earlier one had no usable answer.
    pub(super) fn is_retry(&self) -> bool {
        matches!(self.prompt, Prompt::Timeout | Prompt::Reply)
    }

    /// Whether it has this port and id, by which a client knows the answers to it.
    pub(super) fn is_in_transaction(&self, client: SocketAddr, id: u16) -> bool {
        self.id == id && self.client == client
    }

    /// Whether it was sent to `address`, or to a group that any host may answer for.
    pub(super) fn was_sent_to(&self, address: IpAddr) -> bool {
        self.server.ip() == address || is_group(self.server.ip())
    }
}

/// Whether a datagram to `address` is for many hosts.
pub(super) fn is_group(address: IpAddr) -> bool {
    address.is_multicast() || matches!(address, IpAddr::V4(v4) if v4.is_broadcast())
}
