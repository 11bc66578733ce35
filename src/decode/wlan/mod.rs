//! 802.11 frames (IEEE 802.11-2020 clause 9).

mod aggregate;
pub(crate) mod codes;
mod fcs;
mod header;
pub(crate) mod management;

pub(super) use aggregate::decode_subframe;
pub(crate) use header::{FrameType, WlanHeader};

use super::ethernet::starts_with_snap;
use super::header::{DecodedHeader, LayerBytes};
use super::layout::{ethernet, radiotap, subframe, wlan};
use super::reader::be16;
use super::{DecodeError, NextLayer, Packet, Proto, ethernet::next_for_ether_type, ip};

/// Decodes a MAC header.
pub(super) fn decode(bytes: LayerBytes, packet: &mut Packet) -> Result<DecodedHeader, DecodeError> {
    packet.is_wlan = true;
    bytes.header(wlan::FRAME_CONTROL_LEN)?;
    let Some(header) = WlanHeader::new(bytes.captured) else {
        // Another version of the protocol has another header.
        return Ok(DecodedHeader::new(wlan::FRAME_CONTROL_LEN, NextLayer::Payload));
    };
    packet.is_link_retry = header.has(wlan::RETRY_BIT);
    let mut len = bytes.header(header.len())?.len();
    if header.frame_type() == FrameType::Data && packet.has_radiotap_flag(radiotap::PADDED_HEADER_BIT) {
        len = len.next_multiple_of(4);
    }
    let body = bytes.captured_part(len..bytes.wire_len);
    let next = match header.frame_type() {
        FrameType::Control | FrameType::Extension => NextLayer::Payload,
        FrameType::Data if !header.carries_data() => NextLayer::Nothing,
        // Windows and some drivers decrypt a frame and leave its flag set. No cipher's header looks like SNAP.
        _ if header.has(wlan::PROTECTED_BIT) && !is_plaintext(header, body) => NextLayer::Encrypted,
        // 802.11 fragments are not reassembled.
        _ if header.is_fragment() => NextLayer::Payload,
        FrameType::Management => NextLayer::Layer(Proto::WlanManagement),
        // Some cards split an A-MSDU themselves, and leave its flag set in each part.
        FrameType::Data if header.is_aggregate() && !starts_with_snap(body) => {
            NextLayer::Layer(Proto::Subframe)
        }
        FrameType::Data => NextLayer::Layer(Proto::Llc),
    };
    Ok(DecodedHeader::new(len, next))
}

/// Whether `body` is that of a data frame, and starts as unencrypted data does.
fn is_plaintext(header: WlanHeader, body: &[u8]) -> bool {
    let first_subframe = body.get(subframe::LEN..).unwrap_or_default();
    header.carries_data()
        && (starts_with_snap(body) || (header.is_aggregate() && starts_with_snap(first_subframe)))
}

/// Whether a frame that its file calls Ethernet is an 802.11 data frame, as Windows's pktmon writes them.
///
/// It must have a SNAP header exactly where 802.11 would, and must not read as IP over Ethernet. That last test matters
/// because the six bytes of the SNAP header would there be part of an address, which can hold anything.
#[inline]
pub(super) fn is_labelled_ethernet(frame: &[u8]) -> bool {
    let Some(header) = WlanHeader::new(frame) else { return false };
    header.carries_data()
        && is_plaintext(header, frame.get(header.len()..).unwrap_or_default())
        && !is_ip_over_ethernet(frame)
}

fn is_ip_over_ethernet(frame: &[u8]) -> bool {
    let Some(ether_type) = be16(frame, ethernet::TYPE_OR_LENGTH.start) else { return false };
    ip::next_for_version(&frame[ethernet::LEN..]) == Some(next_for_ether_type(ether_type))
}

impl<'a> Packet<'a> {
    /// The frame's 802.11 header, if it has a whole one.
    pub(crate) fn wlan(&self) -> Option<WlanHeader<'a>> {
        let bytes = self.bytes(self.find(Proto::Wlan)?.header());
        WlanHeader::new(bytes).filter(|header| header.len() <= bytes.len())
    }

    /// Whether the frame only serves to run a Wi-Fi link, and so has no traffic in it to be decoded.
    pub(crate) fn is_wifi_signalling(&self) -> bool {
        match self.wlan() {
            Some(header) => !header.carries_data() || self.eapol().is_some(),
            None => self.eapol().is_some_and(|eapol| eapol.key_message().is_some()),
        }
    }
}
