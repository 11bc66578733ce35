//! The flags that the analysis sets on a segment, which `tcp.analysis.*` shows.

use serde::{Deserialize, Serialize};

use crate::base::units::FrameNo;

bitflags::bitflags! {
    /// Everything notable that the analysis found about one segment.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub(crate) struct AnalysisFlags: u32 {
        /// Its data, SYN or FIN had been sent before, whether or not the capture holds the earlier copy.
        const RETRANSMISSION = 1;
        /// A retransmission that the receiver's duplicate ACKs or SACKs triggered.
        const FAST = 1 << 1;
        /// A retransmission that the retransmission timer triggered.
        const TIMEOUT = 1 << 2;
        /// A retransmission of the last segment as a tail loss probe (RFC 8985).
        const TAIL_PROBE = 1 << 3;
        /// A retransmission of data that had arrived.
        const SPURIOUS = 1 << 4;
        /// A first transmission that a later segment overtook.
        const OUT_OF_ORDER = 1 << 5;
        /// Bytes before this segment have not been seen.
        const AFTER_GAP = 1 << 6;
        /// It acknowledges bytes that have not been seen.
        const ACKS_UNSEEN = 1 << 7;
        /// A bare ACK that repeats the previous one.
        const DUPLICATE_ACK = 1 << 8;
        /// It checks that an idle connection is still alive.
        const KEEP_ALIVE = 1 << 9;
        /// The answer to a keep-alive.
        const KEEP_ALIVE_ACK = 1 << 10;
        /// It advertises a receive window of zero.
        const ZERO_WINDOW = 1 << 11;
        /// It asks whether a zero window has opened.
        const WINDOW_PROBE = 1 << 12;
        /// The answer to a window probe.
        const WINDOW_PROBE_ACK = 1 << 13;
        /// A bare ACK that changes only the window.
        const WINDOW_UPDATE = 1 << 14;
        /// Its data ends exactly at the right edge of the receiver's window.
        const WINDOW_FULL = 1 << 15;
        /// It starts a new connection on the addresses and ports of an earlier one.
        const REUSED_PORTS = 1 << 16;
        /// It was sent once, and the network delivered it twice.
        const DUPLICATED = 1 << 17;
        /// It was dropped after it passed the capture point, as a later frame shows.
        const LOST = 1 << 18;
        /// It is larger than the MSS, so it stands for several segments on the wire.
        const OFFLOADED = 1 << 19;
    }
}

/// The labels of flags that do not describe a retransmission, in the order in which they are shown.
const OTHER_LABELS: [(AnalysisFlags, &str); 14] = [
    (AnalysisFlags::LOST, "Lost later"),
    (AnalysisFlags::OUT_OF_ORDER, "Out of order"),
    (AnalysisFlags::AFTER_GAP, "After a gap"),
    (AnalysisFlags::ACKS_UNSEEN, "ACKs unseen data"),
    (AnalysisFlags::DUPLICATE_ACK, "Dup ACK"),
    (AnalysisFlags::KEEP_ALIVE, "Keep-alive"),
    (AnalysisFlags::KEEP_ALIVE_ACK, "Keep-alive ACK"),
    (AnalysisFlags::ZERO_WINDOW, "Zero window"),
    (AnalysisFlags::WINDOW_PROBE, "Window probe"),
    (AnalysisFlags::WINDOW_PROBE_ACK, "Probe ACK"),
    (AnalysisFlags::WINDOW_UPDATE, "Window update"),
    (AnalysisFlags::WINDOW_FULL, "Window full"),
    (AnalysisFlags::REUSED_PORTS, "Ports reused"),
    (AnalysisFlags::DUPLICATED, "Duplicated"),
];

impl AnalysisFlags {
    /// The flags that point to a problem. The others mark routine events.
    pub(crate) const TROUBLE: AnalysisFlags = AnalysisFlags::RETRANSMISSION
        .union(AnalysisFlags::OUT_OF_ORDER)
        .union(AnalysisFlags::AFTER_GAP)
        .union(AnalysisFlags::ACKS_UNSEEN)
        .union(AnalysisFlags::DUPLICATE_ACK)
        .union(AnalysisFlags::ZERO_WINDOW)
        .union(AnalysisFlags::WINDOW_FULL)
        .union(AnalysisFlags::DUPLICATED)
        .union(AnalysisFlags::LOST);

    /// The part of [`AnalysisFlags::TROUBLE`] that holds a transfer up. The rest are only signs of such a problem.
    pub(crate) const SERIOUS_TROUBLE: AnalysisFlags =
        AnalysisFlags::RETRANSMISSION.union(AnalysisFlags::LOST).union(AnalysisFlags::ZERO_WINDOW);

    /// A short label for each flag that is set, except `OFFLOADED`. A retransmission gets one, which names its kind.
    pub(crate) fn labels(self) -> impl Iterator<Item = &'static str> {
        let others = OTHER_LABELS.into_iter().filter(move |(flag, _)| self.contains(*flag));
        self.retransmission_label().into_iter().chain(others.map(|(_, label)| label))
    }

    fn retransmission_label(self) -> Option<&'static str> {
        if !self.contains(AnalysisFlags::RETRANSMISSION) {
            None
        } else if self.contains(AnalysisFlags::SPURIOUS) {
            Some("Needless resend")
        } else if self.contains(AnalysisFlags::FAST) {
            Some("Fast resend")
        } else if self.contains(AnalysisFlags::TIMEOUT) {
            Some("Resent on timeout")
        } else if self.contains(AnalysisFlags::TAIL_PROBE) {
            Some("Tail probe")
        } else {
            Some("Resent")
        }
    }

    /// Whether the segment is a retransmission or follows a gap, so that its timing reflects a loss.
    #[inline]
    pub(crate) fn follows_loss(self) -> bool {
        self.intersects(AnalysisFlags::RETRANSMISSION | AnalysisFlags::AFTER_GAP)
    }

    /// Whether the receiver already had the segment's data.
    #[inline]
    pub(crate) fn is_redundant(self) -> bool {
        self.intersects(AnalysisFlags::SPURIOUS | AnalysisFlags::DUPLICATED)
    }
}

/// A change to the flags of an earlier frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Revision {
    /// The earlier frame.
    pub frame: FrameNo,
    /// The flag or flags that change.
    pub flag: AnalysisFlags,
    /// Whether `flag` is to be set or cleared.
    pub is_set: bool,
}

impl Revision {
    pub(crate) fn set(frame: FrameNo, flag: AnalysisFlags) -> Revision {
        Revision { frame, flag, is_set: true }
    }

    pub(crate) fn clear(frame: FrameNo, flag: AnalysisFlags) -> Revision {
        Revision { frame, flag, is_set: false }
    }
}
