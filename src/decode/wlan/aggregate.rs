//! A-MSDUs: 802.11 frames whose body is a list of subframes, each with a packet of its own (IEEE 802.11-2020 9.3.2.2).
//!
//! A frame decodes to the packet in its first subframe. The others are decoded from that one, and share its outer layers.

use crate::decode::header::{DecodedHeader, LayerBytes};
use crate::decode::layout::{llc, subframe};
use crate::decode::{DecodeError, Layer, NextLayer, Packet, Proto};

/// The most subframes that are decoded. The largest A-MSDU, of 11,454 bytes, has room for 179 TCP segments.
const MAX_SUBFRAMES: usize = 256;

/// Decodes the header of a subframe that lies `start` bytes into `packet`.
pub(in crate::decode) fn decode_subframe(
    bytes: LayerBytes,
    start: usize,
    packet: &mut Packet,
) -> Result<DecodedHeader, DecodeError> {
    let header = bytes.fixed_header::<{ subframe::LEN }>()?;
    let total_len = subframe::LEN + usize::from(header.u16(subframe::PAYLOAD_LEN));
    let padded_len = total_len.next_multiple_of(subframe::ALIGNMENT);
    if padded_len + subframe::LEN + llc::LEN <= bytes.wire_len {
        packet.next_subframe_start = Some((start + padded_len) as u32);
    }
    Ok(DecodedHeader { len: subframe::LEN, total_len: Some(total_len), next: NextLayer::Layer(Proto::Llc) })
}

impl<'a> Packet<'a> {
    /// The packet in the subframe of the same A-MSDU that lies `start` bytes into the frame.
    pub(crate) fn subframe_at(&self, start: u32) -> Packet<'a> {
        let outer_layers = self.layers.iter().take_while(|layer| layer.proto != Proto::Subframe);
        let mut packet = Packet {
            layers: outer_layers.copied().collect(),
            is_wlan: self.is_wlan,
            is_link_retry: self.is_link_retry,
            later_subframe_start: start,
            ..Packet::new(self.data, self.wire_len)
        };
        let start = start as usize;
        let end = packet.payload().end.max(start);
        packet.decode_layers(NextLayer::Layer(Proto::Subframe), start..end);
        packet
    }

    /// The packets in the subframes that follow this packet's.
    pub(crate) fn later_subframes(&self) -> impl Iterator<Item = Packet<'a>> + use<'a> {
        let next = |packet: &Packet<'a>| Some(packet.subframe_at(packet.next_subframe_start?));
        std::iter::successors(next(self), next).take(MAX_SUBFRAMES - 1)
    }

    /// The layers that belong to this packet and to no earlier one of its frame.
    pub(crate) fn own_layers(&self) -> &[Layer] {
        let shared = self.layers.iter().take_while(|layer| layer.start < self.later_subframe_start).count();
        &self.layers[shared..]
    }

    /// How many of the frame's bytes on the wire count toward this packet. That is all, unless the frame is an A-MSDU.
    #[inline(always)]
    pub(crate) fn share_of_frame(&self) -> u32 {
        self.next_subframe_start.unwrap_or(self.wire_len as u32) - self.later_subframe_start
    }
}
