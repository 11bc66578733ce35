//! The headers that capture tools put before an 802.11 frame: radiotap, PPI, Prism and AVS.

use super::header::{DecodedHeader, LayerBytes};
use super::layout::{ByteRange, ethernet, ppi, prism, radiotap};
use super::packet::FcsClaim;
use super::reader::little_endian;
use super::{DecodeError, NextLayer, Packet, Proto, link};
use crate::capture::LinkType;

/// In one of radiotap's presence words, this says that another follows.
const PRESENT_ANOTHER_WORD: u64 = 1 << 31;
/// The type of PPI's field "802.11-Common".
const PPI_COMMON: u64 = 2;

/// The first of radiotap's optional fields, each numbered by its bit in the presence word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RadiotapField {
    Timer,
    Flags,
    Rate,
    Channel,
    HopPattern,
    Signal,
    Noise,
}

impl RadiotapField {
    const ALL: [RadiotapField; 7] =
        [Self::Timer, Self::Flags, Self::Rate, Self::Channel, Self::HopPattern, Self::Signal, Self::Noise];

    fn len(self) -> usize {
        match self {
            Self::Timer => 8,
            Self::Channel => 4,
            Self::HopPattern => 2,
            Self::Flags | Self::Rate | Self::Signal | Self::Noise => 1,
        }
    }

    /// A field is aligned to its length, except that the channel is two numbers.
    fn alignment(self) -> usize {
        if self == Self::Channel { 2 } else { self.len() }
    }

    /// Where the field lies in `header`, if it is present. The fields follow the presence words in order.
    pub(crate) fn find(self, header: &[u8]) -> Option<ByteRange> {
        let present = little_endian(header, radiotap::PRESENT)?;
        let mut word = radiotap::PRESENT;
        while little_endian(header, word.clone())? & PRESENT_ANOTHER_WORD != 0 {
            word = word.end..word.end + word.len();
        }
        let mut offset = word.end;
        for field in Self::ALL.into_iter().filter(|&field| present & (1 << field as u8) != 0) {
            let start = offset.next_multiple_of(field.alignment());
            offset = start + field.len();
            if field == self {
                return (offset <= header.len()).then_some(start..offset);
            }
        }
        None
    }
}

fn radiotap_flags(header: &[u8]) -> u8 {
    RadiotapField::Flags.find(header).map_or(0, |flags| header[flags.start])
}

impl Packet<'_> {
    /// Whether the frame has a radiotap header in which the flag `bit` is set.
    pub(super) fn has_radiotap_flag(&self, bit: u8) -> bool {
        self.find(Proto::Radiotap).is_some_and(|layer| radiotap_flags(self.bytes(layer.header())) & bit != 0)
    }

    /// The length of `bytes` without the frame's FCS, if a radio header `claims_fcs` and nothing contradicts it.
    fn len_before_fcs(&self, bytes: LayerBytes, claims_fcs: bool) -> Option<usize> {
        let has_fcs = claims_fcs && self.fcs_claim != FcsClaim::Ignored;
        has_fcs.then(|| bytes.wire_len.saturating_sub(ethernet::FCS_LEN))
    }
}

pub(super) fn decode_radiotap(bytes: LayerBytes, packet: &Packet) -> Result<DecodedHeader, DecodeError> {
    let fixed = bytes.fixed_header::<{ radiotap::FIXED_LEN }>()?;
    let stated_len = u16::from_le_bytes(fixed.array(radiotap::HEADER_LEN));
    let header = whole_header(bytes, stated_len.into(), radiotap::FIXED_LEN)?;
    let total_len = packet.len_before_fcs(bytes, radiotap_flags(header) & radiotap::FCS_AT_END_BIT != 0);
    Ok(DecodedHeader { len: header.len(), total_len, next: NextLayer::Layer(Proto::Wlan) })
}

pub(super) fn decode_ppi(bytes: LayerBytes, packet: &Packet) -> Result<DecodedHeader, DecodeError> {
    let fixed = bytes.fixed_header::<{ ppi::FIXED_LEN }>()?;
    let header =
        whole_header(bytes, u16::from_le_bytes(fixed.array(ppi::HEADER_LEN)).into(), ppi::FIXED_LEN)?;
    let link_type = u32::from_le_bytes(fixed.array(ppi::LINK_TYPE));
    let next = link::first_layer(LinkType(link_type as u16), &bytes.captured[header.len()..]);
    let claims_fcs = little_endian(header, ppi::FIRST_FIELD_TYPE) == Some(PPI_COMMON)
        && header.get(ppi::COMMON_FLAGS.start).is_some_and(|flags| flags & ppi::FCS_AT_END_BIT != 0);
    Ok(DecodedHeader { len: header.len(), total_len: packet.len_before_fcs(bytes, claims_fcs), next })
}

/// Decodes a Prism or an AVS header. Prism's is in the capturing host's byte order, and AVS's in network order.
pub(super) fn decode_prism_or_avs(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let length_field = bytes.fixed_header::<{ prism::FIXED_LEN }>()?.array(prism::HEADER_LEN);
    let stated_len = u32::from_le_bytes(length_field).min(u32::from_be_bytes(length_field));
    let header = whole_header(bytes, stated_len as usize, prism::FIXED_LEN)?;
    Ok(DecodedHeader::new(header.len(), NextLayer::Layer(Proto::Wlan)))
}

/// All of a header that states its own length.
fn whole_header(bytes: LayerBytes<'_>, stated_len: usize, min_len: usize) -> Result<&[u8], DecodeError> {
    if stated_len < min_len {
        return Err(DecodeError::Malformed("the header length is too small"));
    }
    bytes.header(stated_len)
}
