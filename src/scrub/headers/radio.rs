//! The radio headers before an 802.11 frame. Their vendors' fields may hold anything, even a position.

use crate::decode::layout::{ByteRange, ppi, prism, radiotap};
use crate::decode::radio::RadiotapField;
use crate::decode::reader::little_endian;
use crate::scrub::header_copy::HeaderCopy;

const RADIOTAP_FIELDS: [RadiotapField; 7] = {
    use RadiotapField::*;
    [Timer, Flags, Rate, Channel, HopPattern, Signal, Noise]
};
/// The bits of those fields, in the first byte of the first presence word.
const RADIOTAP_FIELDS_MASK: u8 = 0x7f;
/// In the last byte of a presence word, this says that another word follows.
const ANOTHER_WORD_BIT: u8 = 0x80;

/// The type and the length of PPI's field "802.11-Common", which has the rate, the channel and the signal.
const PPI_COMMON_START: [u8; 4] = [2, 0, 20, 0];
const PPI_COMMON: ByteRange = ppi::FIXED_LEN..ppi::FIXED_LEN + 24;
const PPI_FIELD_HEADER_LEN: usize = 4;

/// The other fields are no longer marked as present, so that nobody reads their zeros as measurements.
pub(super) fn copy_radiotap(header: &mut HeaderCopy) {
    header.keep(radiotap::HEADER_LEN);
    header.keep_bits(radiotap::PRESENT, RADIOTAP_FIELDS_MASK);
    // The fields start after the last presence word, so the number of words must stay.
    let mut last_byte = radiotap::PRESENT.end - 1;
    while header.original.get(last_byte).is_some_and(|byte| byte & ANOTHER_WORD_BIT != 0) {
        header.write(last_byte, &[ANOTHER_WORD_BIT]);
        last_byte += radiotap::PRESENT.len();
    }
    for field in RADIOTAP_FIELDS {
        if let Some(range) = field.find(header.original) {
            header.keep(range);
        }
    }
}

/// Says in a radiotap header that its frame arrived damaged. A pcap file has no other place for that.
pub(in crate::scrub) fn flag_bad_fcs(header: &mut HeaderCopy) {
    let len = little_endian(header.original, radiotap::HEADER_LEN).unwrap_or(0) as usize;
    if let Some(flags) = RadiotapField::Flags.find(header.captured(0..len)) {
        header.write(flags.start, &[header.byte(flags.clone()).unwrap_or(0) | radiotap::BAD_FCS_BIT]);
    }
}

pub(super) fn copy_ppi(header: &mut HeaderCopy) {
    header.keep(0..ppi::FIXED_LEN);
    let mut rest_start = ppi::FIXED_LEN;
    if header.captured(PPI_COMMON).starts_with(&PPI_COMMON_START) {
        header.keep(PPI_COMMON);
        rest_start = PPI_COMMON.end;
    }
    // The rest becomes one field of the reserved type 0.
    if let Some(value_len) = header.original.len().checked_sub(rest_start + PPI_FIELD_HEADER_LEN) {
        header.write(rest_start + size_of::<u16>(), &(value_len as u16).to_le_bytes());
    }
}

/// Only the magic number and the length are kept. Prism's header goes on with the interface's name.
pub(super) fn copy_prism_or_avs(header: &mut HeaderCopy) {
    header.keep(0..prism::FIXED_LEN);
}
