//! Finds packets that a capture holds more than once, and says whether the capture made the copy.
//!
//! A copy is the capture's when it was seen at another observation point (interface, VLAN, tunnel, link addresses or
//! hop), when Wi-Fi retransmitted the frame, or when the sender's packets all come in copies, as on a mirror port. A
//! lone copy at the same point was made by the network or sent twice, and is left to the flow's own analysis.

mod fingerprint;

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use serde::{Deserialize, Serialize};

pub(crate) use self::fingerprint::{Fingerprint, ObservationPoint};
use super::expiry::Slot;
use super::recent::Recent;
use super::{Hosts, Side};
use crate::base::units::{FlowId, FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::VirtualNetwork;

/// How long a router's queue can hold a packet between two of its interfaces.
const MAX_FORWARDING_DELAY: TimeDelta = TimeDelta::millis(500);
/// A mirror port's copies are at most one switch queue apart.
const MAX_MIRROR_DELAY: TimeDelta = TimeDelta::millis(5);
/// Offload splits no frame into segments shorter than this, so a shorter packet of another length is another packet.
const MIN_OFFLOAD_SEGMENT_LEN: u32 = 256;
/// The cap on the pairs of hosts that have their own [`CopyStats`] for packets outside any flow.
const MAX_HOST_PAIRS: usize = 1 << 16;

/// A sender counts as mirrored while at most this many of its packets came singly: the one that is being copied now.
const MAX_SINGLES_IF_MIRRORED: u8 = 1;
/// The count of single packets stops here, and falls by [`SINGLES_UNDONE_BY_REPEAT`] for each that comes twice. So a
/// mirror that is switched on late is recognised after a few packets in a row have come twice.
const MAX_SINGLES: u8 = 5;
const SINGLES_UNDONE_BY_REPEAT: u8 = 2;

/// Whether a packet has been seen before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CopyVerdict {
    /// It has not been seen lately.
    First,
    /// It is the capture's own copy of the frame `of`.
    Copy { of: FrameNo },
    /// It was on the wire twice, this long apart.
    Repeat { after: TimeDelta },
}

/// One appearance of a packet in the capture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observation {
    pub fingerprint: Fingerprint,
    pub point: ObservationPoint,
    pub ttl: u8,
    /// The frame's 802.11 header marks it as a retransmission.
    pub is_link_retry: bool,
    pub at: Moment,
}

impl Observation {
    /// Whether this is a packet that was seen at `point` with `ttl`, after one host has bridged or routed it.
    fn is_forwarded_from(&self, point: ObservationPoint, ttl: u8) -> bool {
        let is_routed = ttl.abs_diff(self.ttl) == 1;
        let is_bridged = ttl == self.ttl && self.fingerprint.is_unique();
        point != self.point && (is_routed || is_bridged)
    }
}

/// What is remembered of a packet that was not a copy.
#[derive(Clone, Copy)]
struct Original {
    frame: FrameNo,
    point: ObservationPoint,
    payload_len: u32,
    /// How many copies of it the capture has made so far.
    copies: u16,
    ttl: u8,
}

/// A frame that was seen whole, and is now being seen again as the segments that offload split it into.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SplitFrame {
    frame: FrameNo,
    seen_whole_at: ObservationPoint,
    /// When its first segment was seen.
    time: Timestamp,
}

/// How the capture has been copying one sender's packets.
///
/// Its counts are only of packets that the sender would not send twice, since identical ACKs prove nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CopyStats {
    /// How many packets have come singly since the capture last copied one, up to [`MAX_SINGLES`].
    singles: u8,
    /// How many copies the capture made of the last packet that it copied.
    copies_per_packet: u16,
    /// Few senders have one, so it is boxed.
    last_split: Option<Box<SplitFrame>>,
}

/// A flow's first packet, which a NAT on the capturing host will show again with other addresses.
#[derive(Clone, Copy)]
pub(crate) struct FirstPacket {
    /// The flow's place in the table. It may since have ended, so check `id` too.
    pub slot: Slot,
    pub id: FlowId,
    point: ObservationPoint,
    ttl: u8,
}

/// Remembers the packets of the last half second, to recognise their copies.
pub(crate) struct CopyDetector {
    originals: Recent<Original>,
    first_packets: Recent<FirstPacket>,
    /// The statistics for packets outside any flow, by a hash of their hosts and virtual network.
    stats_by_hosts: HashMap<u64, CopyStats>,
    hasher: RandomState,
    /// The capture is pktmon's, which logs a packet at each component of Windows and does not say at which.
    pub is_logged_by_components: bool,
}

impl Default for CopyDetector {
    fn default() -> Self {
        CopyDetector {
            originals: Recent::new(MAX_FORWARDING_DELAY),
            first_packets: Recent::new(MAX_FORWARDING_DELAY),
            stats_by_hosts: HashMap::default(),
            hasher: RandomState::default(),
            is_logged_by_components: false,
        }
    }
}

impl CopyDetector {
    /// How many packets were forgotten at the cap, while a copy could still have come.
    pub(crate) fn overflowed(&self) -> u64 {
        self.originals.overflowed()
    }

    /// Checks a packet that the side `from` of `flow` sent, and remembers it unless it is a copy.
    ///
    /// `may_be_split` says whether the packet could be a later segment of a frame that was seen whole.
    #[inline(always)]
    pub(crate) fn check_in_flow(
        &mut self,
        (flow, from): (FlowId, Side),
        seen: &Observation,
        stats: &mut CopyStats,
        may_be_split: impl FnOnce() -> bool,
    ) -> CopyVerdict {
        let hash = self.hash_in_flow(flow, from, seen);
        check(&mut self.originals, hash, seen, stats, may_be_split)
    }

    /// Remembers a packet that its flow knows to be new, which spares the search for an original.
    #[inline(always)]
    pub(crate) fn add_in_flow(
        &mut self,
        (flow, from): (FlowId, Side),
        seen: &Observation,
        stats: &mut CopyStats,
    ) {
        let hash = self.hash_in_flow(flow, from, seen);
        add_original(&mut self.originals, hash, seen, stats, None);
    }

    /// Checks a fragment, or a packet of a protocol that has no flows, and remembers it unless it is a copy.
    pub(crate) fn check_outside_flows(
        &mut self,
        hosts: &Hosts,
        network: VirtualNetwork,
        seen: &Observation,
    ) -> CopyVerdict {
        if self.stats_by_hosts.len() == MAX_HOST_PAIRS {
            self.stats_by_hosts.clear();
        }
        let stats = self.stats_by_hosts.entry(self.hasher.hash_one((hosts.0, network))).or_default();
        let hash = self.hasher.hash_one((seen.fingerprint.hash, hosts.0));
        let may_be_split = || false;
        check(&mut self.originals, hash, seen, stats, may_be_split)
    }

    /// Whether `flow` has just had this packet, on its way into the host that it is now leaving.
    pub(crate) fn has_forwarded(&mut self, flow: FlowId, from: Side, seen: &Observation) -> bool {
        let hash = self.hash_in_flow(flow, from, seen);
        let original = self.originals.latest(hash, seen.at.time);
        original.is_some_and(|(original, _)| seen.is_forwarded_from(original.point, original.ttl))
    }

    /// Remembers the first packet of a new flow, for [`CopyDetector::translation_of`] to find.
    pub(crate) fn on_new_flow(&mut self, slot: Slot, id: FlowId, seen: &Observation) {
        let hash = self.hasher.hash_one(seen.fingerprint.hash);
        self.first_packets.add(
            hash,
            seen.at.time,
            FirstPacket { slot, id, point: seen.point, ttl: seen.ttl },
        );
    }

    /// The flow that began with this same packet, on the other side of a NAT.
    pub(crate) fn translation_of(&mut self, seen: &Observation) -> Option<FirstPacket> {
        let hash = self.hasher.hash_one(seen.fingerprint.hash);
        let (&mut first, _) = self.first_packets.latest(hash, seen.at.time)?;
        seen.is_forwarded_from(first.point, first.ttl).then_some(first)
    }

    /// A hash of a packet and its sender. The flow stands in for the addresses, which a NAT changes.
    #[inline(always)]
    fn hash_in_flow(&self, flow: FlowId, from: Side, seen: &Observation) -> u64 {
        let sender = u64::from(flow.0) << 1 | from as u64;
        self.hasher.hash_one((seen.fingerprint.hash, sender))
    }
}

/// Looks for the original of a packet, and remembers the packet unless it is the capture's copy.
#[inline(always)]
fn check(
    originals: &mut Recent<Original>,
    hash: u64,
    seen: &Observation,
    stats: &mut CopyStats,
    may_be_split: impl FnOnce() -> bool,
) -> CopyVerdict {
    let mut repeated_after = None;
    if let Some((original, delay)) = originals.latest(hash, seen.at.time) {
        if stats.count_if_copy(original, delay, seen) {
            return CopyVerdict::Copy { of: original.frame };
        }
        if original.payload_len == seen.fingerprint.payload_len {
            repeated_after = Some(delay);
        }
    } else if let Some(split) = &stats.last_split
        && split.seen_whole_at != seen.point
        && (seen.at.time - split.time).abs() <= MAX_FORWARDING_DELAY
        && may_be_split()
    {
        // Only the first segment of a split frame has the frame's fingerprint. This is one of the others.
        return CopyVerdict::Copy { of: split.frame };
    }
    add_original(originals, hash, seen, stats, repeated_after);
    match repeated_after {
        Some(after) => CopyVerdict::Repeat { after },
        None => CopyVerdict::First,
    }
}

/// Remembers a packet that the capture did not copy. `repeated_after` is the time since the same bytes were last seen.
#[inline(always)]
fn add_original(
    originals: &mut Recent<Original>,
    hash: u64,
    seen: &Observation,
    stats: &mut CopyStats,
    repeated_after: Option<TimeDelta>,
) {
    if seen.fingerprint.is_unique_for_sender {
        let may_be_mirrored = repeated_after.is_some_and(|delay| delay <= MAX_MIRROR_DELAY);
        stats.singles = if may_be_mirrored {
            stats.singles.saturating_sub(SINGLES_UNDONE_BY_REPEAT)
        } else {
            MAX_SINGLES.min(stats.singles + 1)
        };
    }
    let original = Original {
        frame: seen.at.frame,
        point: seen.point,
        payload_len: seen.fingerprint.payload_len,
        copies: 0,
        ttl: seen.ttl,
    };
    originals.add(hash, seen.at.time, original);
}

impl CopyStats {
    /// Decides whether the capture made `seen` from `original`, which came `delay` earlier, and if so counts it.
    fn count_if_copy(&mut self, original: &mut Original, delay: TimeDelta, seen: &Observation) -> bool {
        let Fingerprint { payload_len, is_unique_for_sender, .. } = seen.fingerprint;
        let is_elsewhere = original.point != seen.point;
        if payload_len != original.payload_len {
            // Only offload changes a packet's length, and only between two observation points.
            let is_offload = is_elsewhere && payload_len.min(original.payload_len) >= MIN_OFFLOAD_SEGMENT_LEN;
            if is_offload && payload_len < original.payload_len {
                let frame = original.frame;
                self.last_split =
                    Some(Box::new(SplitFrame { frame, seen_whole_at: original.point, time: seen.at.time }));
            }
            return is_offload;
        }
        // A packet that its sender may repeat, such as a duplicate ACK, gets only as many copies as the others had.
        let expects_copy = is_unique_for_sender || original.copies < self.copies_per_packet;
        let is_mirrored =
            self.singles <= MAX_SINGLES_IF_MIRRORED && delay <= MAX_MIRROR_DELAY && expects_copy;
        if !is_elsewhere && !is_mirrored {
            // Nothing shows that the capture made it, unless Wi-Fi retransmitted the frame.
            return seen.is_link_retry;
        }
        original.copies = original.copies.saturating_add(1);
        if is_unique_for_sender && !seen.is_link_retry {
            self.singles = 0;
            self.copies_per_packet = original.copies;
        }
        true
    }
}
