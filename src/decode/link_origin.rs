//! What a frame's link header says of who sent it.

use super::layout::{ByteRange, ethernet, sll, sll2, wlan};
use super::{Packet, Proto};
use crate::capture::{Frame, LinkType};

/// The packet type that a Linux cooked capture gives to what its own host sends.
const PACKET_OUTGOING: u8 = 4;

/// The index of the interface that saw `frame`, if it starts with version 2 of the cooked header.
pub(crate) fn cooked_interface_index(frame: &Frame) -> Option<u32> {
    if frame.meta.link != LinkType::LINUX_SLL2 {
        return None;
    }
    Some(u32::from_be_bytes(frame.data.get(sll2::INTERFACE_INDEX)?.try_into().ok()?))
}

/// [`Packet::is_outgoing`] for a frame that starts with a cooked header, without decoding it.
#[inline]
pub(crate) fn is_cooked_outgoing(frame: &Frame) -> Option<bool> {
    let field = match frame.meta.link {
        LinkType::LINUX_SLL => sll::PACKET_TYPE,
        LinkType::LINUX_SLL2 => sll2::PACKET_TYPE,
        _ => return None,
    };
    is_outgoing_type(frame.data.get(field)?)
}

/// Whether the packet type of a cooked header is that of a packet which the host sent.
fn is_outgoing_type(packet_type: &[u8]) -> Option<bool> {
    Some(*packet_type.last()? == PACKET_OUTGOING)
}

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

    /// [`Packet::link_addresses`], but with the cards beyond the access point where an 802.11 header names them.
    pub(crate) fn link_ends(&self) -> (&'a [u8], &'a [u8]) {
        let (transmitter, receiver) = self.link_addresses();
        let (Some(layer), Some(header)) = (self.find(Proto::Wlan), self.wlan()) else {
            return (transmitter, receiver);
        };
        let address = |field: Option<ByteRange>| self.bytes(layer.header()).get(field?);
        let roles = header.roles();
        (address(roles.source).unwrap_or(transmitter), address(roles.destination).unwrap_or(receiver))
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
        is_outgoing_type(self.bytes(layer.header()).get(field)?)
    }
}
