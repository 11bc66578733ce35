//! The packets of one space that the capture has seen and the receiver has not acknowledged.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;

use super::content::{PacketContent, Piece, Pieces};
use super::gaps::Report;
use crate::base::units::{Moment, TimeDelta, Timestamp};

/// How many packets are searched for the one that a retransmission replaces.
const MAX_SEARCHED: usize = 256;

/// A packet that has passed the capture point.
#[derive(Clone, Debug)]
pub(super) struct SentPacket {
    pub number: u64,
    pub at: Moment,
    pub len: u32,
    pub pieces: Pieces,
    /// The connection's position after it.
    pub position: i64,
    /// When its data was sent again.
    pub resent: Option<Moment>,
    pub report: Report,
    /// When an ACK first went past it, and the RTT at that time.
    pub passed: Option<(Timestamp, TimeDelta)>,
    pub is_early: bool,
    pub may_be_mtu_probe: bool,
}

impl SentPacket {
    pub(super) fn new(packet: &PacketContent, position: i64) -> SentPacket {
        SentPacket {
            number: packet.number,
            at: packet.at,
            len: packet.len as u32,
            pieces: packet.pieces.clone(),
            position,
            resent: None,
            report: Report::Nothing,
            passed: None,
            is_early: packet.is_early,
            may_be_mtu_probe: packet.may_be_mtu_probe(),
        }
    }

    fn carried(&self, piece: &Piece) -> bool {
        self.pieces.iter().any(|own| own.overlaps(piece))
    }
}

/// The result of looking for the packet that a retransmission replaces.
pub(super) enum Original<'a> {
    Found(&'a mut SentPacket),
    /// No packet that carried the data is unacknowledged.
    Acknowledged,
    /// There are too many packets to tell.
    Unknown,
}

/// The unacknowledged packets.
#[derive(Clone, Default)]
pub(super) struct SentPackets {
    /// Those above the largest number that has been acknowledged, in order of number.
    in_flight: VecDeque<SentPacket>,
    /// Those below it, by number.
    overtaken: BTreeMap<u64, SentPacket>,
    /// The packet that was last found to be replaced. Senders retransmit in order, so the next is usually close.
    last_replaced: u64,
}

impl SentPackets {
    pub(super) fn len(&self) -> usize {
        self.in_flight.len() + self.overtaken.len()
    }

    /// Adds a packet. `largest_acked` is the largest number that the receiver has acknowledged.
    #[inline]
    pub(super) fn insert(&mut self, packet: SentPacket, largest_acked: Option<u64>) {
        if Some(packet.number) < largest_acked {
            self.overtaken.insert(packet.number, packet);
        } else if self.in_flight.back().is_none_or(|last| last.number < packet.number) {
            self.in_flight.push_back(packet);
        } else {
            let index = self.in_flight.partition_point(|sent| sent.number < packet.number);
            self.in_flight.insert(index, packet);
        }
    }

    /// Takes the next packet in flight, if an ACK of `largest` has reached it.
    #[inline]
    pub(super) fn pop_up_to(&mut self, largest: u64) -> Option<SentPacket> {
        self.in_flight.pop_front_if(|packet| packet.number <= largest)
    }

    pub(super) fn in_flight_mut(&mut self) -> impl Iterator<Item = &mut SentPacket> {
        self.in_flight.iter_mut()
    }

    pub(super) fn lowest_overtaken(&self) -> Option<&SentPacket> {
        self.overtaken.values().next()
    }

    /// The latest of those that are in flight, and of those that have been overtaken.
    pub(super) fn latest(&self) -> impl Iterator<Item = &SentPacket> {
        self.in_flight.iter().rev().take(MAX_SEARCHED).chain(self.overtaken.values().rev().take(MAX_SEARCHED))
    }

    /// Takes the overtaken packets that have one of these numbers.
    pub(super) fn take_overtaken(
        &mut self,
        numbers: RangeInclusive<u64>,
    ) -> impl Iterator<Item = SentPacket> {
        self.overtaken.extract_if(numbers, |_, _| true).map(|(_, packet)| packet)
    }

    /// Takes the packet with the lowest number.
    pub(super) fn pop_lowest(&mut self) -> Option<SentPacket> {
        self.overtaken.pop_first().map(|(_, packet)| packet).or_else(|| self.in_flight.pop_front())
    }

    /// A packet that carried some of `piece`, preferring one that has not been replaced yet.
    pub(super) fn find_original(&mut self, piece: &Piece) -> Original<'_> {
        let is_exhaustive = self.overtaken.len() <= MAX_SEARCHED && self.in_flight.len() <= MAX_SEARCHED;
        let overtaken =
            self.overtaken.range(self.last_replaced..).chain(self.overtaken.range(..self.last_replaced));
        let candidates = overtaken
            .map(|(_, packet)| packet)
            .take(MAX_SEARCHED)
            .chain(self.in_flight.iter().take(MAX_SEARCHED));
        let carriers = candidates.filter(|packet| packet.carried(piece));
        let Some(number) = carriers.min_by_key(|packet| packet.resent.is_some()).map(|packet| packet.number)
        else {
            return if is_exhaustive { Original::Acknowledged } else { Original::Unknown };
        };
        self.last_replaced = number;
        let in_flight = self.in_flight.iter_mut().take(MAX_SEARCHED).find(|packet| packet.number == number);
        self.overtaken.get_mut(&number).or(in_flight).map_or(Original::Unknown, Original::Found)
    }
}
