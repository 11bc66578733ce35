//! A link's log, which has the fate of each frame.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{LinkDirection, LoggedPacket};
use crate::base::units::{TimeDelta, Timestamp};

/// How a frame got across the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Delivery {
    /// When it is due at the far end.
    pub arrival: Timestamp,
    /// How long it waited in the queue.
    pub queued: TimeDelta,
    /// How long the transmitter took to send its bits.
    pub transmission: TimeDelta,
    /// Whether it was held back to be overtaken. It may be that no other frame came by.
    pub held: bool,
    /// Whether a copy follows it at once.
    pub duplicated: bool,
    /// Whether one of its bits was flipped, so that its checksum fails.
    pub corrupted: bool,
    /// Whether the queue marked it with ECN's Congestion Experienced.
    pub marked: bool,
}

/// What the link did with a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fate {
    Delivered(Delivery),
    /// Dropped by random or burst loss.
    Lost,
    /// Dropped because the queue was full.
    QueueFull,
    /// Dropped by CoDel, after it had waited for `queued`.
    DroppedByAqm {
        queued: TimeDelta,
    },
    /// Dropped because it exceeded the MTU.
    TooBig,
    /// Dropped because a [`DropRule`](super::DropRule) chose it.
    DroppedByRule,
    /// Not passed on by a router. Only the log of a whole path has this fate, and no single link's.
    DroppedByRouter,
    /// Still on the link when the run ended. It counts as neither delivered nor dropped.
    Stranded,
}

impl Fate {
    /// Whether the frame was dropped, for any reason.
    pub(crate) fn is_drop(self) -> bool {
        !matches!(self, Fate::Delivered(_) | Fate::Stranded)
    }

    /// Whether the receiver has to do without the frame: it was dropped, or it fails its checksum.
    pub(crate) fn is_loss(self) -> bool {
        self.is_drop() || matches!(self, Fate::Delivered(Delivery { corrupted: true, .. }))
    }
}

/// One frame in the link's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    /// When the frame entered the link.
    pub time: Timestamp,
    pub direction: LinkDirection,
    pub packet: LoggedPacket,
    pub fate: Fate,
}

impl LogEntry {
    /// How the frame got across, if it did.
    pub(crate) fn delivery(&self) -> Option<Delivery> {
        match self.fate {
            Fate::Delivered(delivery) => Some(delivery),
            _ => None,
        }
    }

    /// The frame's address on the client's side of the link.
    pub(crate) fn client_side(&self) -> SocketAddr {
        let (client_side, _) = self.packet.sides(self.direction);
        client_side
    }

    /// When the frame was due at the far end, if it was delivered.
    pub(crate) fn arrival(&self) -> Option<Timestamp> {
        Some(self.delivery()?.arrival)
    }
}
