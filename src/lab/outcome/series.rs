//! The parts of the truth that change as a run goes on: each sender's congestion window, and each queue's length.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{LinkDirection, QueueSeries};
use crate::lab::topology::{LinkName, NodeName};

/// Every series of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TruthSeries {
    /// One for each end of a TCP connection that sent data, in the user's programs too.
    pub flows: Vec<SenderSeries>,
    /// One for each direction of each link.
    pub queues: Vec<LinkQueue>,
}

/// The length of one queue over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LinkQueue {
    pub link: LinkName,
    pub direction: LinkDirection,
    pub frames: QueueSeries,
}

/// What the kernel of one TCP sender believed over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SenderSeries {
    pub host: NodeName,
    pub local: SocketAddr,
    pub peer: SocketAddr,
    /// The name of the congestion control algorithm.
    pub congestion: String,
    /// Each holds until the next.
    pub samples: Vec<SenderSample>,
}

/// A sender's variables at one time, with the names of RFC 5681.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SenderSample {
    pub time: Timestamp,
    /// In segments, as Linux counts it.
    pub cwnd: u32,
    /// In segments. It is `None` until slow start first ends.
    pub ssthresh: Option<u32>,
    pub smoothed_rtt: TimeDelta,
    /// The payload of a full segment, in bytes.
    pub mss: u32,
    pub state: CongestionState,
}

/// What Linux's congestion control is reacting to. These are its `tcp_ca_state`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CongestionState {
    /// Nothing.
    Open,
    /// Duplicate ACKs, which may only mean reordering.
    Disorder,
    /// An ECN mark. CWR is Congestion Window Reduced.
    Cwr,
    /// A loss that later ACKs showed: fast recovery.
    Recovery,
    /// A timeout.
    Loss,
}
