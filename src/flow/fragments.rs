//! Puts IPv4 and IPv6 fragments back together, in bounded memory.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::decode::ip::{Fragment, Ip};
use crate::limits;
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// Linux's wait; after it the same id belongs to another datagram.
const TIMEOUT: Span = Span::secs(30);
/// What a piece costs besides its bytes, so that tiny ones also reach the cap.
const PIECE_OVERHEAD: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Datagram {
    /// The payload, up to the first byte that a snap length cut.
    pub bytes: Vec<u8>,
    pub wire_len: u32,
    /// In the order of their bytes.
    pub frames: Vec<FrameNo>,
}

type Key = (IpAddr, IpAddr, u8, u32);

struct Piece {
    captured: Vec<u8>,
    end: usize,
    frame: FrameNo,
}

struct Partial {
    first: Moment,
    pieces: BTreeMap<usize, Piece>,
    /// Everything below this has arrived.
    whole_to: usize,
    total: Option<usize>,
    held_bytes: usize,
}

impl Partial {
    /// Where pieces overlap, the one that starts first wins.
    fn assemble(&self, total: usize) -> Datagram {
        let mut bytes = Vec::new();
        for (&start, piece) in &self.pieces {
            let Some(known) = bytes.len().checked_sub(start) else { break };
            bytes.extend_from_slice(piece.captured.get(known..).unwrap_or_default());
        }
        bytes.truncate(total);
        Datagram {
            bytes,
            wire_len: total as u32,
            frames: self.pieces.values().map(|piece| piece.frame).collect(),
        }
    }
}

#[derive(Default)]
pub struct Fragments {
    waiting: HashMap<Key, Partial>,
    /// Oldest first. An entry outlives its datagram, which the frame number reveals.
    arrivals: VecDeque<(Key, Moment)>,
    held_bytes: usize,
    abandoned: u64,
    /// The part of `abandoned` that had not timed out.
    pub evicted: u64,
}

impl Fragments {
    /// Gives the datagram when this piece completes it.
    pub fn add(&mut self, ip: &Ip, fragment: Fragment, captured: &[u8], at: Moment) -> Option<Datagram> {
        self.make_room(at.time);
        let key = (ip.src, ip.dst, ip.protocol, fragment.id);
        let partial = self.waiting.entry(key).or_insert_with(|| {
            self.arrivals.push_back((key, at));
            Partial { first: at, pieces: BTreeMap::new(), whole_to: 0, total: None, held_bytes: 0 }
        });
        let start = usize::from(fragment.offset_bytes);
        let end = start + ip.payload_len as usize;
        if !fragment.more {
            partial.total = Some(end);
        }
        if partial.pieces.get(&start).is_none_or(|known| known.end < end) {
            partial.pieces.insert(start, Piece { captured: captured.to_vec(), end, frame: at.frame });
            partial.held_bytes += captured.len() + PIECE_OVERHEAD;
            self.held_bytes += captured.len() + PIECE_OVERHEAD;
        }
        if start <= partial.whole_to && end > partial.whole_to {
            for (&from, piece) in partial.pieces.range(start..) {
                if from > partial.whole_to {
                    break;
                }
                partial.whole_to = partial.whole_to.max(piece.end);
            }
        }
        let datagram = partial.assemble(partial.total.filter(|&total| partial.whole_to >= total)?);
        self.forget(&key);
        Some(datagram)
    }

    /// Datagrams of which only some fragments were seen.
    pub fn incomplete(&self) -> u64 {
        self.abandoned + self.waiting.len() as u64
    }

    fn forget(&mut self, key: &Key) {
        self.held_bytes -= self.waiting.remove(key).map_or(0, |partial| partial.held_bytes);
    }

    fn make_room(&mut self, now: Timestamp) {
        while let Some(&(key, first)) = self.arrivals.front() {
            if self.waiting.get(&key).is_some_and(|partial| partial.first == first) {
                let has_room = self.arrivals.len() < limits::WAITING_DATAGRAMS
                    && self.held_bytes < limits::FRAGMENT_BYTES;
                if has_room && (now - first.time).abs() < TIMEOUT {
                    return;
                }
                self.abandoned += 1;
                self.evicted += u64::from(!has_room);
                self.forget(&key);
            }
            self.arrivals.pop_front();
        }
    }
}
