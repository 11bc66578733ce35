//! What a frame's link header says of who sent it.

use super::layout::{ByteRange, ethernet, sll, sll2, wlan};
use super::{Packet, Proto};

/// The packet type that a Linux cooked capture gives to what its own host sends.
const PACKET_OUTGOING: u8 = 4;

impl<'a> Packet<'a> {
    /// The source and destination addresses in the innermost link header that has any. One that is missing is empty.
    pub(crate) fn link_addresses(&self) -> (&'a [u8], &'a [u8]) {
        for layer in self.layers.iter().rev() {
            let address = |field: ByteRange| self.bytes(layer.header()).get(field).unwrap_or_default();
            match layer.proto {
                Proto::Ethernet => return (address(ethernet::SRC), address(ethernet::DST)),
                Proto::Wlan => return (address(wlan::TRANSMITTER), address(wlan::RECEIVER)),
                Proto::Sll => return (address(sll::SRC_MAC), &[]),
                Proto::Sll2 => return (address(sll2::SRC_MAC), &[]),
                _ => {}
            }
        }
        (&[], &[])
    }

    /// Whether the capturing host sent the frame. Only a Linux cooked header and a PKTAP header say so.
    pub(crate) fn is_outgoing(&self) -> Option<bool> {
        let layer = self.layers.first()?;
        let field = match layer.proto {
            Proto::Sll => sll::PACKET_TYPE,
            Proto::Sll2 => sll2::PACKET_TYPE,
            Proto::Pktap => return self.pktap()?.is_outgoing(),
            _ => return None,
        };
        Some(*self.bytes(layer.header()).get(field)?.last()? == PACKET_OUTGOING)
    }
}
