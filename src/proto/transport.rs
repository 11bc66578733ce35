//! The figures of a reliable transport that runs over UDP. They are those of TCP, and the same findings rest on them.

use crate::base::units::{Moment, TimeDelta};
use crate::flow::meters::{RttSamples, Timeline, TurnTimes};
use crate::flow::{EventCount, Pair, Rates, TimeSpan};
use crate::tcp::{CongestionReports, Drops, LimitVerdict, RecoveryStats, Silence};

/// What was measured of the connections in one UDP flow.
#[derive(Clone, Default)]
pub(crate) struct TransportFigures {
    pub rtt: RttSamples,
    /// The shortest round trip from the capture point to each host.
    pub legs: Pair<Option<TimeDelta>>,
    pub turns: TurnTimes,
    /// The server's longest waits, where no parser reads the requests.
    pub slow_turns: Vec<UnreadTurn>,
    /// `None` if the packet numbers and ACKs could not be read.
    pub senders: Option<Box<Pair<SenderFigures>>>,
    /// Some connection could not be read, so the counts in `senders` are not those of the whole flow.
    pub is_partial: bool,
}

/// A request and its answer, of which only the sizes and times show.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnreadTurn {
    /// The request's last packet.
    pub asked: Moment,
    /// The answer's first packet.
    pub answered: Moment,
    pub answer_bytes: u64,
}

/// What became of the packets that one side sent.
#[derive(Clone, Default)]
pub(crate) struct SenderFigures {
    pub stats: RecoveryStats,
    /// The bytes of its streams that were seen, each counted once.
    pub unique_bytes: u64,
    /// The bytes of its streams that the receiver acknowledged and the capture never saw.
    pub missed_bytes: EventCount,
    /// The time from its first data to its last.
    pub data_span: Option<TimeSpan>,
    /// The time from its first loss to its last.
    pub loss_span: Option<TimeSpan>,
    /// The packets that reached the receiver's host and not its program. They are not counted as lost.
    pub host_drops: Option<Drops>,
    /// Present if its last retransmissions drew no ACK.
    pub silence: Option<Silence>,
    pub congestion: Option<CongestionReports>,
    /// The most bytes that flow control ever let it have in flight.
    pub window_max: Option<u64>,
    /// The rates and the limit of the connection in which it sent most.
    pub largest: LargestTransfer,
}

/// How fast one side sent in one connection.
#[derive(Clone, Default)]
pub(crate) struct LargestTransfer {
    pub bytes: u64,
    pub rates: Rates,
    /// What held it back, and the bytes that were acknowledged over time. `None` unless it was a bulk transfer.
    pub bulk: Option<(LimitVerdict, Timeline)>,
}
