//! Reassembles IPv4 and IPv6 datagrams from their fragments, in bounded memory.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::base::limits;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::VirtualNetwork;
use crate::decode::ip::{Fragment, Ip};

/// How long Linux waits for an IPv4 datagram's fragments. After that, the same id belongs to another datagram.
const REASSEMBLY_TIMEOUT: TimeDelta = TimeDelta::secs(30);
/// The fragments of a datagram travel together, so after this long the rest were lost or were not captured.
const MAX_FRAGMENT_SPACING: TimeDelta = TimeDelta::secs(1);
/// What a stored fragment is charged besides its bytes, so that a flood of tiny ones also reaches the cap.
const FRAGMENT_OVERHEAD_BYTES: usize = 64;

/// The payload of a reassembled datagram.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Datagram {
    /// The payload, up to the first byte that a snap length cut.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The length of the whole payload on the wire.
    pub wire_len: u32,
    /// The frames of its fragments, in the order of their offsets.
    pub frames: Vec<FrameNo>,
}

/// What a fragment did for its datagram.
pub(crate) enum FragmentOutcome {
    /// The datagram is still incomplete. This is its fragment at offset 0, which holds the ports.
    First,
    /// The datagram is still incomplete, and this is a later or a repeated fragment.
    Pending,
    /// The fragment completes the datagram.
    Completes {
        datagram: Datagram,
        /// The payload length of the fragment at offset 0, if that came earlier.
        first_fragment_len: Option<u32>,
    },
}

/// What the fragments of one datagram have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DatagramKey {
    src: IpAddr,
    dst: IpAddr,
    protocol: u8,
    id: u32,
    network: VirtualNetwork,
}

struct StoredFragment {
    captured: Vec<u8>,
    /// The offset in the datagram after the fragment's last byte on the wire.
    end: usize,
    frame: FrameNo,
}

/// A datagram of which some fragments have arrived.
struct PartialDatagram {
    first_seen: Moment,
    by_offset: BTreeMap<usize, StoredFragment>,
    /// Every byte below this offset has arrived.
    contiguous_len: usize,
    /// Known once the last fragment has arrived.
    total_len: Option<usize>,
    /// What the fragments count against the memory cap.
    charged_bytes: usize,
}

impl PartialDatagram {
    fn new(first_seen: Moment) -> PartialDatagram {
        PartialDatagram {
            first_seen,
            by_offset: BTreeMap::new(),
            contiguous_len: 0,
            total_len: None,
            charged_bytes: 0,
        }
    }

    fn age(&self, now: Timestamp) -> TimeDelta {
        (now - self.first_seen.time).abs()
    }

    /// Stores the fragment that covers `start..end`, unless one at least as long starts at the same offset.
    fn insert(&mut self, start: usize, end: usize, captured: &[u8], frame: FrameNo) {
        if self.by_offset.get(&start).is_none_or(|stored| stored.end < end) {
            self.by_offset.insert(start, StoredFragment { captured: captured.to_vec(), end, frame });
            self.charged_bytes += captured.len() + FRAGMENT_OVERHEAD_BYTES;
        }
        let extends_contiguous = start <= self.contiguous_len && end > self.contiguous_len;
        if extends_contiguous {
            for (&offset, stored) in self.by_offset.range(start..) {
                if offset > self.contiguous_len {
                    break;
                }
                self.contiguous_len = self.contiguous_len.max(stored.end);
            }
        }
    }

    /// The datagram, if all of it has arrived. Where fragments overlap, the one with the lower offset wins.
    fn assemble(&self) -> Option<Datagram> {
        let total_len = self.total_len?;
        if self.contiguous_len < total_len {
            return None;
        }
        let mut bytes = Vec::new();
        for (&offset, stored) in &self.by_offset {
            // A fragment that starts past the bytes so far follows one that the snap length cut.
            let Some(overlap) = bytes.len().checked_sub(offset) else { break };
            bytes.extend_from_slice(stored.captured.get(overlap..).unwrap_or_default());
        }
        bytes.truncate(total_len);
        let frames = self.by_offset.values().map(|stored| stored.frame).collect();
        Some(Datagram { bytes, wire_len: total_len as u32, frames })
    }
}

/// Holds the fragments of incomplete datagrams until the rest arrive.
#[derive(Default)]
pub(crate) struct FragmentReassembler {
    waiting: HashMap<DatagramKey, PartialDatagram>,
    /// Each datagram's key and first frame, oldest first. An entry stays when its datagram goes, and is then stale.
    arrivals: VecDeque<(DatagramKey, Moment)>,
    /// What all waiting fragments count against the memory cap.
    charged_bytes: usize,
    /// Datagrams that were given up, at their timeout or at a cap.
    abandoned: u64,
    /// Datagrams that were given up at a cap while they might still have been completed.
    pub evicted: u64,
}

impl FragmentReassembler {
    /// Receives a fragment. `captured` is the captured part of its payload.
    pub(crate) fn on_fragment(
        &mut self,
        ip: &Ip,
        network: VirtualNetwork,
        fragment: Fragment,
        captured: &[u8],
        at: Moment,
    ) -> FragmentOutcome {
        self.make_room(at.time);
        let key = DatagramKey { src: ip.src, dst: ip.dst, protocol: ip.protocol, id: fragment.id, network };
        if self.waiting.get(&key).is_some_and(|partial| partial.age(at.time) >= REASSEMBLY_TIMEOUT) {
            self.abandon(&key);
        }
        let partial = self.waiting.entry(key).or_insert_with(|| {
            self.arrivals.push_back((key, at));
            PartialDatagram::new(at)
        });

        let start = usize::from(fragment.offset_bytes);
        let end = start + ip.payload_len as usize;
        let first_fragment_len = partial.by_offset.get(&0).map(|first| first.end as u32);
        if !fragment.more {
            partial.total_len = Some(end);
        }
        let charged_before = partial.charged_bytes;
        partial.insert(start, end, captured, at.frame);
        self.charged_bytes += partial.charged_bytes - charged_before;

        match partial.assemble() {
            Some(datagram) => {
                self.remove(&key);
                FragmentOutcome::Completes { datagram, first_fragment_len }
            }
            None if start == 0 && first_fragment_len.is_none() => FragmentOutcome::First,
            None => FragmentOutcome::Pending,
        }
    }

    /// The number of datagrams of which only some fragments were seen.
    pub(crate) fn incomplete(&self) -> u64 {
        self.abandoned + self.waiting.len() as u64
    }

    fn remove(&mut self, key: &DatagramKey) {
        if let Some(partial) = self.waiting.remove(key) {
            self.charged_bytes -= partial.charged_bytes;
        }
    }

    fn abandon(&mut self, key: &DatagramKey) {
        self.abandoned += 1;
        self.remove(key);
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= limits::WAITING_DATAGRAMS || self.charged_bytes >= limits::FRAGMENT_BYTES
    }

    /// Abandons the oldest datagrams, for as long as they have timed out or a cap is reached.
    fn make_room(&mut self, now: Timestamp) {
        while let Some(&(key, first_seen)) = self.arrivals.front() {
            if let Some(partial) = self.waiting.get(&key)
                && partial.first_seen == first_seen
            {
                let age = partial.age(now);
                if !self.is_full() && age < REASSEMBLY_TIMEOUT {
                    break;
                }
                if age < MAX_FRAGMENT_SPACING {
                    self.evicted += 1;
                }
                self.abandon(&key);
            }
            self.arrivals.pop_front();
        }
        // Stale entries pile up behind a datagram that is still waiting.
        if self.arrivals.len() >= 2 * limits::WAITING_DATAGRAMS {
            self.arrivals.retain(|(key, first_seen)| {
                self.waiting.get(key).is_some_and(|partial| partial.first_seen == *first_seen)
            });
        }
    }
}
