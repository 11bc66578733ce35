//! The verdicts on a segment, which `tcp.analysis.*` shows.

use serde::{Deserialize, Serialize};

use crate::units::FrameNo;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Marks: u32 {
        const RETRANSMISSION = 1;
        const FAST = 1 << 1;
        const TIMEOUT = 1 << 2;
        const TAIL_PROBE = 1 << 3;
        /// A resend of data that had arrived.
        const NEEDLESS = 1 << 4;
        const OUT_OF_ORDER = 1 << 5;
        /// Bytes before this segment have not been seen.
        const AFTER_GAP = 1 << 6;
        const ACKS_UNSEEN = 1 << 7;
        const DUPLICATE_ACK = 1 << 8;
        const KEEP_ALIVE = 1 << 9;
        const KEEP_ALIVE_ACK = 1 << 10;
        const ZERO_WINDOW = 1 << 11;
        const WINDOW_PROBE = 1 << 12;
        const WINDOW_PROBE_ACK = 1 << 13;
        const WINDOW_UPDATE = 1 << 14;
        const WINDOW_FULL = 1 << 15;
        const REUSED_PORTS = 1 << 16;
        /// Sent once, and delivered twice.
        const DUPLICATED = 1 << 17;
        /// Dropped after it passed the capture point, as a later frame shows.
        const LOST = 1 << 18;
        /// Larger than the MSS: it stands for several segments on the wire.
        const OFFLOADED = 1 << 19;
    }
}

impl Marks {
    /// Marks that tell of trouble, and not of routine.
    pub const TROUBLE: Marks = Marks::RETRANSMISSION
        .union(Marks::OUT_OF_ORDER)
        .union(Marks::AFTER_GAP)
        .union(Marks::ACKS_UNSEEN)
        .union(Marks::DUPLICATE_ACK)
        .union(Marks::ZERO_WINDOW)
        .union(Marks::WINDOW_FULL)
        .union(Marks::DUPLICATED)
        .union(Marks::LOST);

    /// A few words for each verdict, with the kinds of resend folded into one.
    pub fn labels(self) -> impl Iterator<Item = &'static str> {
        let resend = match () {
            _ if !self.contains(Marks::RETRANSMISSION) => None,
            _ if self.contains(Marks::NEEDLESS) => Some("Needless resend"),
            _ if self.contains(Marks::FAST) => Some("Fast resend"),
            _ if self.contains(Marks::TIMEOUT) => Some("Resent on timeout"),
            _ if self.contains(Marks::TAIL_PROBE) => Some("Tail probe"),
            _ => Some("Resent"),
        };
        const OTHERS: [(Marks, &str); 14] = [
            (Marks::LOST, "Lost later"),
            (Marks::OUT_OF_ORDER, "Out of order"),
            (Marks::AFTER_GAP, "After a gap"),
            (Marks::ACKS_UNSEEN, "ACKs unseen data"),
            (Marks::DUPLICATE_ACK, "Dup ACK"),
            (Marks::KEEP_ALIVE, "Keep-alive"),
            (Marks::KEEP_ALIVE_ACK, "Keep-alive ACK"),
            (Marks::ZERO_WINDOW, "Zero window"),
            (Marks::WINDOW_PROBE, "Window probe"),
            (Marks::WINDOW_PROBE_ACK, "Probe ACK"),
            (Marks::WINDOW_UPDATE, "Window update"),
            (Marks::WINDOW_FULL, "Window full"),
            (Marks::REUSED_PORTS, "Ports reused"),
            (Marks::DUPLICATED, "Duplicated"),
        ];
        resend
            .into_iter()
            .chain(OTHERS.into_iter().filter(move |(mark, _)| self.contains(*mark)).map(|(_, label)| label))
    }
}

/// A change to the verdict on an earlier frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision {
    pub frame: FrameNo,
    pub mark: Marks,
    pub holds: bool,
}
