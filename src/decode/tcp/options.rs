//! TCP options (RFC 9293 section 3.1).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::option_kind::{END, MSS, NOP, SACK, SACK_PERMITTED, TIMESTAMPS, WINDOW_SCALE};
use super::Seq;
use crate::decode::layout::tcp_option::{
    SACK_BLOCK_LEN, SACK_EDGE_LEN, TIMESTAMPS_LEN, TSECR, TSVAL, VALUE_START,
};
use crate::decode::reader::{be16, be32};

/// A larger window scale shift is taken as this one (RFC 7323 section 2.3).
pub(crate) const MAX_WINDOW_SHIFT: u8 = 14;

/// The numbers in an option's first byte.
pub(crate) mod option_kind {
    pub(crate) const END: u8 = 0;
    pub(crate) const NOP: u8 = 1;
    pub(crate) const MSS: u8 = 2;
    pub(crate) const WINDOW_SCALE: u8 = 3;
    pub(crate) const SACK_PERMITTED: u8 = 4;
    pub(crate) const SACK: u8 = 5;
    pub(crate) const TIMESTAMPS: u8 = 8;
    pub(crate) const MD5_SIGNATURE: u8 = 19;
    pub(crate) const USER_TIMEOUT: u8 = 28;
    pub(crate) const AUTHENTICATION: u8 = 29;
    pub(crate) const MULTIPATH: u8 = 30;
    pub(crate) const FAST_OPEN: u8 = 34;
    pub(crate) const EXPERIMENT_1: u8 = 253;
    pub(crate) const EXPERIMENT_2: u8 = 254;
}

/// One option of a TCP or IPv4 header, which share a format.
pub(crate) struct RawOption<'a> {
    pub kind: u8,
    /// Where the option lies among the options, kind and length included.
    pub range: Range<usize>,
    /// The bytes after the kind and the length.
    pub value: &'a [u8],
}

/// Each option in `bytes`, up to the first that is cut or has an impossible length.
#[inline]
pub(crate) fn raw_options(bytes: &[u8]) -> impl Iterator<Item = RawOption<'_>> {
    let mut next_start = 0;
    std::iter::from_fn(move || {
        let start = next_start;
        let kind = *bytes.get(start)?;
        let mut value: &[u8] = &[];
        next_start = match kind {
            // Whatever follows the end of the list is padding.
            END => bytes.len(),
            NOP => start + 1,
            _ => {
                let end = start + usize::from(*bytes.get(start + 1)?);
                value = bytes.get(start + VALUE_START..end)?;
                end
            }
        };
        Some(RawOption { kind, range: start..next_start, value })
    })
}

/// The timestamps option (RFC 7323).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timestamps {
    /// TSval: the sender's clock.
    pub value: u32,
    /// TSecr: the latest TSval that the sender has had from its peer.
    pub echo: u32,
}

impl Timestamps {
    /// Reads a whole option, from its kind byte on.
    #[inline(always)]
    fn parse(option: &[u8]) -> Option<Timestamps> {
        Some(Timestamps { value: be32(option, TSVAL.start)?, echo: be32(option, TSECR.start)? })
    }
}

/// The options that the analysis needs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options<'a> {
    pub mss: Option<u16>,
    /// The shift count of the window scale option, at most [`MAX_WINDOW_SHIFT`].
    pub window_shift: Option<u8>,
    pub sack_permitted: bool,
    pub timestamps: Option<Timestamps>,
    /// The window scale is the last option. Stacks order their options differently, so this hints at the stack.
    pub ends_with_window_scale: bool,
    /// The value of the SACK option.
    sack: &'a [u8],
    /// The snap length cut the options, so an absent one may have been sent.
    pub is_truncated: bool,
}

impl<'a> Options<'a> {
    /// Parses the captured part of a header's options.
    #[inline]
    pub(super) fn parse(bytes: &'a [u8], is_truncated: bool) -> Self {
        let mut options = Options { is_truncated, ..Options::default() };
        // Nearly every segment after the handshake has no options, or only the timestamps.
        match bytes {
            [] => return options,
            [NOP, NOP, option @ ..]
                if option.len() == TIMESTAMPS_LEN
                    && option[..VALUE_START] == [TIMESTAMPS, TIMESTAMPS_LEN as u8] =>
            {
                return Options { timestamps: Timestamps::parse(option), ..options };
            }
            _ => {}
        }
        let mut parsed_len = 0;
        for RawOption { kind, value, range } in raw_options(bytes) {
            parsed_len = range.end;
            options.ends_with_window_scale = kind == WINDOW_SCALE && !is_truncated;
            match (kind, value) {
                (MSS, [_, _]) => options.mss = be16(value, 0),
                (WINDOW_SCALE, &[shift]) => options.window_shift = Some(shift.min(MAX_WINDOW_SHIFT)),
                (SACK_PERMITTED, []) => options.sack_permitted = true,
                (SACK, _) => options.sack = value,
                (TIMESTAMPS, _) if range.len() == TIMESTAMPS_LEN => {
                    options.timestamps = Timestamps::parse(&bytes[range]);
                }
                _ => {}
            }
        }
        // The blocks that remain of a truncated SACK option are its newest, and are still valid.
        if is_truncated && let Some([SACK, _length, blocks @ ..]) = bytes.get(parsed_len..) {
            options.sack = blocks;
        }
        options
    }

    /// Whether there is at least one whole SACK block.
    #[inline]
    pub(crate) fn has_sack(&self) -> bool {
        self.sack.len() >= SACK_BLOCK_LEN
    }

    /// The left and right edge of each SACK block, newest first (RFC 2018).
    pub(crate) fn sack_blocks(&self) -> impl Iterator<Item = (Seq, Seq)> + use<'a> {
        self.sack.chunks_exact(SACK_BLOCK_LEN).filter_map(|block| {
            let left = be32(block, 0)?;
            let right = be32(block, SACK_EDGE_LEN)?;
            Some((Seq(left), Seq(right)))
        })
    }
}
