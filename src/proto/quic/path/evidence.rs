//! What the path shows of the fate of one stream, for those who put streams in order and time their requests.

use std::collections::VecDeque;
use std::ops::Range;

use super::Path;
use super::content::Channel;
use super::gaps::Gap;
use super::offsets::{HoleId, NewHole, Offsets};
use super::sent::SentPacket;
use crate::base::units::{FrameNo, Timestamp};
use crate::flow::Side;
use crate::proto::quic::frame::StreamId;
use crate::proto::quic::number_space::Space;

/// The most holes that wait for an ACK to explain them.
const MAX_UNEXPLAINED: usize = 64;

/// A hole that no gap was put down to, because it shares its packet with another or its gap is gone.
#[derive(Clone, Copy)]
struct UnexplainedHole {
    hole: NewHole,
    shown_by: u64,
}

/// What the receiver has acknowledged of one sender, and the capture lacks.
#[derive(Clone, Default)]
pub(super) struct Missed {
    /// The holes that will never be filled, until [`Path::take_missed`].
    holes: Vec<(StreamId, Range<u64>)>,
    unexplained: VecDeque<UnexplainedHole>,
    /// The highest such number of an application packet.
    last_number: Option<u64>,
    /// The frame that showed the latest.
    last_shown: Option<FrameNo>,
}

impl Missed {
    /// Notes that the application packet `number` was missed.
    pub(super) fn on_number(&mut self, number: u64, shown: FrameNo) {
        self.last_number = self.last_number.max(Some(number));
        self.last_shown = self.last_shown.max(Some(shown));
    }

    /// Gives a hole up as the capture's, and gives its length.
    pub(super) fn give_up(&mut self, (channel, end): HoleId, offsets: &mut Offsets) -> u64 {
        let len = offsets.close((channel, end));
        if let Channel::Stream(id) = channel
            && len > 0
        {
            self.holes.push((id, end - len..end));
        }
        len
    }

    /// Gives up the holes that the missed packets of `gap` left, and gives their length.
    pub(super) fn on_gap(&mut self, gap: &Gap, space: Space, offsets: &mut Offsets) -> u64 {
        let mut len = gap.hole.map_or(0, |hole| self.give_up(hole, offsets));
        if space != Space::Application {
            return len;
        }
        self.on_number(gap.last, gap.shown_at.frame);
        for waiting in std::mem::take(&mut self.unexplained) {
            if waiting.hole.after_packet < Some(gap.first) && gap.last < waiting.shown_by {
                len += self.give_up(waiting.hole.id, offsets);
            } else {
                self.unexplained.push_back(waiting);
            }
        }
        len
    }

    /// Takes a hole that the packet `shown_by` has shown, and that no gap explains. Gives its length if packets that
    /// could have held its bytes are known to have been missed.
    pub(super) fn on_unexplained(&mut self, hole: NewHole, shown_by: u64, offsets: &mut Offsets) -> u64 {
        if !matches!(hole.id.0, Channel::Stream(_)) {
            return 0;
        }
        if self.last_number > hole.after_packet {
            return self.give_up(hole.id, offsets);
        }
        self.unexplained.push_back(UnexplainedHole { hole, shown_by });
        if self.unexplained.len() > MAX_UNEXPLAINED {
            self.unexplained.pop_front();
        }
        0
    }
}

fn carries(packet: &SentPacket, is_wanted: impl Fn(StreamId) -> bool) -> bool {
    packet.pieces.iter().any(|piece| matches!(piece.channel, Channel::Stream(id) if is_wanted(id)))
}

impl Path {
    /// The bytes of streams of `from` that have been found to be missing only from the capture, since the last call.
    #[inline]
    pub(crate) fn take_missed(&mut self, from: Side) -> Vec<(StreamId, Range<u64>)> {
        std::mem::take(&mut self.senders[from].missed.holes)
    }

    /// The latest frame which showed that the capture has missed a packet of `from`.
    pub(crate) fn last_missed(&self, from: Side) -> Option<FrameNo> {
        self.senders[from].missed.last_shown
    }

    /// Whether flow control has ever stopped `from`.
    pub(crate) fn has_reached_limit(&self, from: Side) -> bool {
        self.senders[from].has_reached_limit
    }

    /// When the latest packets of `from` went missing before the capture point, if any still are.
    pub(crate) fn latest_gap(&self, from: Side) -> Option<Timestamp> {
        let [_, handshake, application] = &self.senders[from].series;
        let gap = application.gaps.highest()?;
        // Some stacks number the packets of all spaces in one series.
        let may_be_unused = gap.is_before_first || Some(gap.last) == handshake.largest_seen;
        (!may_be_unused).then_some(gap.shown_at.time)
    }

    fn unacknowledged(&self, from: Side, space: Space) -> impl Iterator<Item = &SentPacket> {
        self.senders[from].series[space as usize].sent.latest()
    }

    /// Whether the receiver has acknowledged all that the capture has seen `from` send on a stream.
    pub(crate) fn is_delivered(&self, from: Side, id: StreamId) -> bool {
        let mut packets = self.unacknowledged(from, Space::Application);
        !packets.any(|packet| packet.resent.is_none() && carries(packet, |carried| carried == id))
    }

    /// When `from` sent data of a stream again whose first packet has not been acknowledged.
    pub(crate) fn retransmissions_of(&self, from: Side, id: StreamId) -> impl Iterator<Item = Timestamp> {
        let packets = self.unacknowledged(from, Space::Application);
        packets
            .filter(move |packet| carries(packet, |carried| carried == id))
            .filter_map(|packet| Some(packet.resent?.time))
    }

    /// The same for what any request may depend on: the handshake, and the streams that run one way.
    pub(crate) fn shared_retransmissions(&self, from: Side) -> impl Iterator<Item = Timestamp> {
        let one_way = self
            .unacknowledged(from, Space::Application)
            .filter(|packet| carries(packet, |id| !id.is_bidirectional()));
        one_way
            .chain(self.unacknowledged(from, Space::Handshake))
            .filter_map(|packet| Some(packet.resent?.time))
    }
}
