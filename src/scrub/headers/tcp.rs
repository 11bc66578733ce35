//! The TCP header. The values of options that hold cookies, signatures, keys or anything unknown become zeros.

use super::options::{KindAndLen, copy_options};
use crate::decode::layout::tcp_option::{
    EXPERIMENT_ID, MULTIPATH_SUBTYPE, SACK_BLOCK_LEN, TIMESTAMPS_LEN, VALUE_START,
};
use crate::decode::layout::{ByteRange, tcp};
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, option_kind};
use crate::scrub::header_copy::HeaderCopy;

/// The experiment id under which Fast Open ran before it had a kind of its own (RFC 7413 section 9).
const FAST_OPEN_EXPERIMENT: u16 = 0xf989;

// Multipath TCP (RFC 8684).
const ADD_ADDR: u8 = 3;
const MP_TCPRST: u8 = 8;
/// In the subtypes up to MP_TCPRST, these bytes hold only the subtype, flags and the id of an address.
const SUBTYPE_AND_FLAGS: ByteRange = 2..4;
const ADDED_ADDRESS_START: usize = 4;

pub(super) fn copy(header: &mut HeaderCopy) {
    header.keep(0..tcp::WINDOW.end);
    // Without its flag the pointer means nothing, and some stacks leave old memory in it.
    if be16(header.original, tcp::FLAGS.start).is_some_and(|flags| flags & Flags::URG.bits() != 0) {
        header.keep(tcp::URGENT_POINTER);
    }
    let header_len = 4 * usize::from(header.byte(tcp::DATA_OFFSET).unwrap_or(0) >> 4);
    copy_options(header, tcp::FIXED_LEN, header_len, copy_option);
}

fn copy_option(option: &mut HeaderCopy, KindAndLen { kind, len }: KindAndLen) {
    use option_kind::*;
    match (kind, len) {
        (MSS | USER_TIMEOUT, 4) | (WINDOW_SCALE, 3) | (TIMESTAMPS, TIMESTAMPS_LEN) => option.keep_all(),
        (SACK, _) => option.keep(0..len - (len - VALUE_START) % SACK_BLOCK_LEN),
        (MULTIPATH, _) => copy_multipath(option, len),
        (EXPERIMENT_1 | EXPERIMENT_2, _)
            if be16(option.original, VALUE_START) == Some(FAST_OPEN_EXPERIMENT) =>
        {
            option.keep(EXPERIMENT_ID);
        }
        _ => {}
    }
}

/// Keys, tokens and HMACs become zeros. So do data sequence numbers, which start at a hash of the key.
fn copy_multipath(option: &mut HeaderCopy, len: usize) {
    let Some(subtype) = option.byte(MULTIPATH_SUBTYPE).map(|byte| byte >> 4) else { return };
    option.keep(if subtype <= MP_TCPRST { SUBTYPE_AND_FLAGS } else { MULTIPATH_SUBTYPE });
    // A port of 2 bytes and an HMAC of 8 may each follow the address, so the length tells its version.
    match (subtype, len) {
        (ADD_ADDR, 8 | 10 | 16 | 18) => option.map_ipv4(ADDED_ADDRESS_START),
        (ADD_ADDR, 20 | 22 | 28 | 30) => option.map_ipv6(ADDED_ADDRESS_START),
        _ => {}
    }
}
