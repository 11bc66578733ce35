//! Follows the packets of one stream from the upstream capture to the downstream one.
//!
//! A *delay* here is a time at the downstream capture less a time at the upstream one, so it includes the offset
//! between their clocks. Adding a delay to an upstream time gives a time by the downstream clock.

use std::ops::RangeInclusive;

use super::DeliveryCounts;
use super::fingerprint::{PacketFingerprint, Purpose, group_by_digest};
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::flow::EventCount;
use crate::metrics::{Distribution, TimeSummary};

/// What one capture saw of a stream.
#[derive(Clone, Copy)]
pub(super) struct StreamAtCapture<'a> {
    /// The stream's packets, sorted by digest.
    pub packets: &'a [PacketFingerprint],
    /// When the whole capture began and ended.
    pub period: &'a RangeInclusive<Timestamp>,
}

/// What became of a stream's packets.
pub(super) struct StreamDelivery {
    pub counts: DeliveryCounts,
    /// Each packet's delay above the least.
    pub delay_variation: TimeSummary,
    /// The first few lost packets, by their upstream frame numbers.
    pub lost_frames: Vec<FrameNo>,
}

/// Pairs a stream's packets, and counts those that were lost, reordered and duplicated. `known_min_delay` is the
/// least delay of the packets whose match is certain.
pub(super) fn track_delivery(
    upstream: StreamAtCapture,
    downstream: StreamAtCapture,
    known_min_delay: TimeDelta,
) -> StreamDelivery {
    let mut pairing = PacketPairing::default();
    for (sent, arrived) in group_by_digest(upstream.packets, downstream.packets) {
        pairing.add_identical_packets(sent, arrived, known_min_delay);
    }
    let PacketPairing { mut delivered, mut never_arrived, never_sent, duplicated } = pairing;
    delivered.sort_by_key(|packet| capture_order(packet.arrived));
    never_arrived.sort_by_key(|packet| packet.frame);
    let min_delay = delivered.iter().map(DeliveredPacket::delay).min().unwrap_or(known_min_delay);
    // The last delay is the best guess at that of the packets still on their way when a capture ended.
    let last_delay = delivered.last().map_or(min_delay, DeliveredPacket::delay);
    let mut counts =
        DeliveryCounts { sent: upstream.packets.len() as u64, duplicated, ..DeliveryCounts::default() };

    let mut delay_variation = Distribution::default();
    let mut latest_sent = None;
    for packet in &delivered {
        delay_variation.record(packet.delay() - min_delay);
        let sent = capture_order(packet.sent);
        if latest_sent.is_some_and(|latest| sent < latest) {
            counts.reordered += 1;
        } else {
            latest_sent = Some(sent);
        }
    }

    // A packet that never arrived is lost only if the downstream capture was running when it was due. The
    // arrival of a packet that was sent later also shows that the capture had not yet ended.
    let mut lost = EventCount::default();
    for packet in never_arrived {
        let was_due_after_start = packet.time + min_delay >= *downstream.period.start();
        let was_due_before_end = packet.time + last_delay <= *downstream.period.end();
        let was_overtaken = latest_sent.is_some_and(|latest| capture_order(packet) < latest);
        if was_due_after_start && (was_due_before_end || was_overtaken) {
            lost.add(1, [packet.frame]);
            counts.lost_with_data += u64::from(packet.purpose == Purpose::Data);
        } else {
            counts.undecided += 1;
        }
    }
    counts.lost = lost.count;

    for packet in never_sent {
        if upstream.period.contains(&(packet.time - last_delay)) {
            counts.uncaptured += 1;
        }
    }
    StreamDelivery { counts, delay_variation: delay_variation.summary(), lost_frames: lost.frames }
}

/// Orders the packets of one capture by time, and by frame number where their times are equal.
fn capture_order(packet: &PacketFingerprint) -> (Timestamp, FrameNo) {
    (packet.time, packet.frame)
}

/// A packet that both captures saw.
struct DeliveredPacket<'a> {
    sent: &'a PacketFingerprint,
    arrived: &'a PacketFingerprint,
}

impl DeliveredPacket<'_> {
    fn delay(&self) -> TimeDelta {
        self.arrived.time - self.sent.time
    }
}

/// A stream's packets, divided by which captures saw them.
#[derive(Default)]
struct PacketPairing<'a> {
    delivered: Vec<DeliveredPacket<'a>>,
    /// Packets that only the upstream capture has.
    never_arrived: Vec<&'a PacketFingerprint>,
    /// Packets that only the downstream capture has.
    never_sent: Vec<&'a PacketFingerprint>,
    /// Arrivals of a packet beyond the number of times that it was sent.
    duplicated: u64,
}

impl<'a> PacketPairing<'a> {
    /// Pairs packets that have the same digest, such as a segment and its retransmissions. Only their order and their
    /// times can tell them apart.
    ///
    /// While as many arrivals remain as sends, they are paired in order. Where fewer remain, some sends were lost, and
    /// an arrival is paired with the latest send that could have got there in `min_delay`.
    fn add_identical_packets(
        &mut self,
        mut sent: &'a [PacketFingerprint],
        arrived: &'a [PacketFingerprint],
        min_delay: TimeDelta,
    ) {
        if sent.is_empty() {
            self.never_sent.extend(arrived);
            return;
        }
        for (index, arrival) in arrived.iter().enumerate() {
            let remaining_arrivals = arrived.len() - index;
            while let [oldest, next, ..] = sent
                && sent.len() > remaining_arrivals
                && arrival.time - next.time >= min_delay
            {
                self.never_arrived.push(oldest);
                sent = &sent[1..];
            }
            match sent.split_off_first() {
                Some(oldest) => self.delivered.push(DeliveredPacket { sent: oldest, arrived: arrival }),
                None => self.duplicated += 1,
            }
        }
        self.never_arrived.extend(sent);
    }
}
