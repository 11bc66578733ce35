//! The input and the output of the analysis of one segment.

use std::ops::Range;

use super::ack::{DuplicateAck, TimedAck};
use super::flags::AnalysisFlags;
use super::rtt::PathRtt;
use super::send_order::{SendOrder, SendStamp};
use super::turns::TurnStart;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::Ip;
use crate::decode::tcp::Tcp;
use crate::flow::Side;

/// A segment's headers as they passed the capture point.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    /// The side that sent it.
    pub from: Side,
    /// Its innermost IP header.
    pub ip: &'a Ip,
    /// Its TCP header and payload.
    pub tcp: &'a Tcp<'a>,
    /// Its frame and time.
    pub at: Moment,
    /// The time since an identical packet passed, if one did and this is not just the capture's copy of it.
    pub repeat_after: Option<TimeDelta>,
    /// Its 802.11 header says that the radio has tried to send it before.
    pub is_link_retry: bool,
}

/// A segment placed in its sender's stream, with the context that loss detection needs.
pub(super) struct Segment<'a> {
    pub from: Side,
    /// The offset of its first byte of data.
    pub start: i64,
    /// The offset after its data, plus one for a FIN.
    pub end: i64,
    pub data_len: u32,
    /// It has the PSH flag, as the end of a write does.
    pub is_pushed: bool,
    /// It is a client's, and the server has sent nothing but its SYN-ACK.
    pub is_in_opening: bool,
    pub at: Moment,
    pub order: SendOrder,
    /// The time since an identical packet passed, if one did.
    pub repeat_after: Option<TimeDelta>,
    /// Its 802.11 header says that the radio has tried to send it before.
    pub is_link_retry: bool,
    /// How many IP ids the sender skipped before this segment. It is negative if the segment was overtaken.
    pub skipped_ids: i32,
    /// The sender had no reason to send a bare ACK since its previous packet, so the skipped ids were not those of
    /// ACKs.
    pub skipped_ids_are_data: bool,
    /// The time since the sender's previous packet of any kind.
    pub since_previous: Option<TimeDelta>,
    /// When the other side last sent data that was not a spurious retransmission or a duplicate.
    pub peer_last_data: Option<Timestamp>,
    pub path: &'a PathRtt,
}

impl Segment<'_> {
    /// The offsets of its data, without a FIN.
    pub(crate) fn data(&self) -> Range<i64> {
        self.start..self.start + i64::from(self.data_len)
    }

    pub(crate) fn stamp(&self) -> SendStamp {
        SendStamp { at: self.at, order: self.order }
    }

    pub(crate) fn has_fin(&self) -> bool {
        self.end > self.data().end
    }

    pub(crate) fn is_captured_beside_receiver(&self) -> bool {
        self.path.is_beside(!self.from)
    }
}

/// What the analysis concluded about one segment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SegmentVerdict {
    /// The flags that it has so far. A later [`Revision`](super::Revision) may change them.
    pub flags: AnalysisFlags,
    /// The offset of its first byte of data.
    pub start: i64,
    /// Whether it has a payload that belongs to the stream. The payload of a keep-alive or a reset does not.
    pub has_data: bool,
    /// The offset that it acknowledges in the other direction.
    pub ack: Option<i64>,
    /// Present if it is a duplicate ACK.
    pub duplicate_ack: Option<DuplicateAck>,
    /// The segment that it acknowledges and the time since then, unless that is ambiguous.
    pub timed_ack: Option<TimedAck>,
    /// A sample of the whole path's RTT.
    pub round_trip: Option<TimeDelta>,
    /// A sample of the leg to its sender, taken while the other leg is still unknown.
    pub unpaired_leg: Option<TimeDelta>,
    /// Present if it is the first data of its sender's turn.
    pub turn_start: Option<TurnStart>,
}
