//! The three series in which each side numbers its packets (RFC 9000 section 12.3).

use super::packet::PacketType;

/// A packet number space. An ACK frame speaks of the space that its own packet is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Space {
    Initial,
    Handshake,
    /// 0-RTT and 1-RTT packets.
    Application,
}

impl Space {
    pub(super) const COUNT: usize = 3;
    pub(super) const ALL: [Space; Space::COUNT] = [Space::Initial, Space::Handshake, Space::Application];

    /// `None` for a type of packet that has no number.
    pub(super) fn of(kind: PacketType) -> Option<Space> {
        match kind {
            PacketType::Initial => Some(Space::Initial),
            PacketType::Handshake => Some(Space::Handshake),
            PacketType::ZeroRtt | PacketType::Short => Some(Space::Application),
            PacketType::Retry | PacketType::VersionNegotiation | PacketType::UnknownVersion => None,
        }
    }
}
