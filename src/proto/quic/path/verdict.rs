//! What the analysis found about the QUIC packets in one frame of the capture.

use serde::{Deserialize, Serialize};

use crate::base::units::TimeDelta;
use crate::flow::SegmentCounts;
use crate::tcp::AnalysisFlags;

/// The findings about one packet, or about all packets of a frame together.
///
/// A *position* counts the bytes of all of a sender's streams, as flow control does.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Verdict {
    /// Those of TCP's flags that have a meaning in QUIC.
    pub flags: AnalysisFlags,
    /// The position of its first byte of stream data.
    pub position: i64,
    /// The bytes of stream data.
    pub data_len: u32,
    /// For data, the bytes of streams that are sent and not acknowledged, with its own.
    pub in_flight: Option<u32>,
    /// For an ACK, the position up to which the other side's data has arrived, with or without holes.
    pub acked_position: Option<i64>,
    /// For an ACK, the position up to which flow control lets the other side send.
    pub window_edge: Option<i64>,
    /// The packets that its ACK is the first to report missing.
    pub newly_missing: u32,
    /// The sample of the whole path's RTT that it completes.
    pub round_trip: Option<TimeDelta>,
    /// The packets that it shows to have been sent and lost.
    pub counts: SegmentCounts,
}

impl Verdict {
    #[inline]
    pub(super) fn add_data(&mut self, position: i64, len: u32) {
        if self.data_len == 0 {
            self.position = position;
        }
        self.data_len = self.data_len.saturating_add(len);
    }

    /// Marks it as a retransmission with the flags of its `cause`, unless an earlier piece has given one.
    pub(super) fn add_retransmission(&mut self, cause: AnalysisFlags) {
        if !self.flags.contains(AnalysisFlags::RETRANSMISSION) {
            self.flags |= AnalysisFlags::RETRANSMISSION | cause;
        } else if !cause.contains(AnalysisFlags::SPURIOUS) {
            self.flags -= AnalysisFlags::SPURIOUS;
        }
    }

    /// Adds a later packet of the same frame.
    pub(crate) fn merge(&mut self, later: Verdict) {
        self.flags |= later.flags;
        self.add_data(later.position, later.data_len);
        self.in_flight = later.in_flight.or(self.in_flight);
        self.acked_position = later.acked_position.or(self.acked_position);
        self.window_edge = later.window_edge.or(self.window_edge);
        self.newly_missing = self.newly_missing.saturating_add(later.newly_missing);
        self.counts = self.counts + later.counts;
        self.round_trip = later.round_trip.or(self.round_trip);
    }
}
