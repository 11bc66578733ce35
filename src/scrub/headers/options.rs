//! The list of options in an IPv4 or TCP header, which share a format.

use crate::decode::layout::tcp_option::VALUE_START;
use crate::decode::tcp::option_kind::{END, NOP};
use crate::scrub::header_copy::HeaderCopy;

/// What an option's first two bytes say.
#[derive(Clone, Copy)]
pub(super) struct KindAndLen {
    pub kind: u8,
    /// It counts those two bytes. The snap length may have left fewer.
    pub len: usize,
}

/// Keeps the kind and the length of each option from `start` to `end`, and lets `copy_value` keep more.
///
/// All after the end of the list, or from an option whose length is impossible, becomes zeros.
pub(super) fn copy_options(
    header: &mut HeaderCopy,
    mut start: usize,
    end: usize,
    copy_value: impl Fn(&mut HeaderCopy, KindAndLen),
) {
    header.pad_to(end);
    loop {
        let (kind, len) = match *header.captured(start..end) {
            [] | [END, ..] => return,
            [NOP, ..] => (NOP, 1),
            // The length was not captured.
            [kind] => (kind, VALUE_START),
            [kind, len, ..] if usize::from(len) >= VALUE_START => (kind, len.into()),
            _ => return,
        };
        if start + len > end {
            return;
        }
        let mut option = header.part(start..start + len);
        option.keep(0..VALUE_START);
        copy_value(&mut option, KindAndLen { kind, len });
        start += len;
    }
}
