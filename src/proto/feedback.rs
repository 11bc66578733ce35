//! What one flow says about the packets of another, as RTCP does about RTP's.
//!
//! A parser that reads a stream says so with [`Notice::Listen`]. The analysis then brings it each [`Feedback`] that any
//! parser finds about that stream.

use std::net::{IpAddr, SocketAddr};

use super::DatagramContext;
use super::delivery::Nearness;
use crate::flow::{Pair, Side};

/// A stream of numbered packets, by the name that feedback gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamName {
    pub sender: IpAddr,
    pub receiver: IpAddr,
    /// RTP's SSRC, echo's session, or the port of iperf3's server.
    pub id: u32,
}

/// What one end says about a stream.
#[derive(Clone, Debug)]
pub(crate) enum Feedback {
    /// RTCP's sender report: the packets sent since the stream began.
    Sent { packets: u32 },
    /// RTCP's report block: the packets that the receiver lacks, up to the highest number that it has.
    Received { highest: u16, lost: i32 },
    /// The result of an iperf3 test: the same, once and for all.
    Result { highest: i64, lost: i64, receiver: Nearness },
    /// An iperf3 sender's count, where the receiver's ends long before it. A result has only the gaps up to the
    /// receiver's highest number.
    CutOff { highest: i64, sent: i64, receiver: Nearness },
    /// Echo's tally: a bit for each probe from `first` on, which is set if it arrived.
    Tally { first: u32, arrived: Vec<u8> },
}

/// What a parser asks of the analysis.
#[derive(Clone, Debug)]
pub(crate) enum Notice {
    /// This side of the current flow sends the stream.
    Listen(StreamName, Side),
    Tell(StreamName, Feedback),
}

impl StreamName {
    /// The stream `id` from the host of `sender` to the other of `ends`.
    pub(super) fn new(ends: &Pair<SocketAddr>, sender: Side, id: u32) -> StreamName {
        StreamName { sender: ends[sender].ip(), receiver: ends[!sender].ip(), id }
    }
}

impl DatagramContext<'_> {
    /// Asks for the feedback about the stream `id`, which `sender` sends in this flow.
    pub(super) fn listen(&mut self, sender: Side, id: u32) {
        let name = StreamName::new(self.ends, sender, id);
        self.events.notices.push(Notice::Listen(name, sender));
    }

    /// Passes on feedback about the stream `id`, which the host of `sender` sends to the other host in some flow.
    pub(super) fn tell(&mut self, sender: Side, id: u32, feedback: Feedback) {
        let name = StreamName::new(self.ends, sender, id);
        self.events.notices.push(Notice::Tell(name, feedback));
    }
}
