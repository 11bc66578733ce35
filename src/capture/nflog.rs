//! The list of attributes in a frame of Linux's firewall log (`LINKTYPE_NFLOG`).
//!
//! Each attribute starts with a length and a type, in the byte order of the host that made the capture. Other tools take
//! that order from the file's header, so a frame must be converted when it moves to a file of the other order.

use std::ops::Range;

/// The address family, the version and the log group, which come before the attributes.
pub(crate) const FIXED_LEN: usize = 4;
/// An attribute's length and type.
pub(crate) const ATTRIBUTE_HEADER_LEN: usize = 4;
const ALIGNMENT: usize = 4;
/// The two highest bits of a type are netlink's flags.
const TYPE_MASK: u16 = 0x3fff;

/// One attribute. A snap length may have cut its value.
#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub kind: u16,
    /// Where it lies in the frame, with its length and type and without its padding.
    pub range: Range<usize>,
}

impl Attribute {
    /// Where its value lies in the frame.
    pub(crate) fn value(&self) -> Range<usize> {
        self.range.start + ATTRIBUTE_HEADER_LEN..self.range.end
    }

    /// Where the attribute after it would start.
    pub(crate) fn next_start(&self) -> usize {
        self.range.end.next_multiple_of(ALIGNMENT)
    }
}

/// Every type is from 1 to 255, so the first attribute shows the byte order.
fn is_big_endian(frame: &[u8]) -> bool {
    let Some(&[_, _, first, second]) = frame.get(FIXED_LEN..FIXED_LEN + ATTRIBUTE_HEADER_LEN) else {
        return false;
    };
    u16::from_be_bytes([first, second]) & TYPE_MASK <= u8::MAX.into()
}

/// The attributes whose length and type were captured, up to the first whose length is impossible.
pub(crate) fn attributes(frame: &[u8]) -> impl Iterator<Item = Attribute> {
    let read = if is_big_endian(frame) { u16::from_be_bytes } else { u16::from_le_bytes };
    let mut start = FIXED_LEN;
    std::iter::from_fn(move || {
        let header: &[u8; ATTRIBUTE_HEADER_LEN] = frame.get(start..)?.first_chunk()?;
        let len = usize::from(read([header[0], header[1]]));
        if len < ATTRIBUTE_HEADER_LEN {
            return None;
        }
        let attribute =
            Attribute { kind: read([header[2], header[3]]) & TYPE_MASK, range: start..start + len };
        start = attribute.next_start();
        Some(attribute)
    })
}

/// The frame as a little-endian host would have logged it. `None` if it is so already.
pub(super) fn to_little_endian(frame: &[u8]) -> Option<Vec<u8>> {
    if !is_big_endian(frame) {
        return None;
    }
    let mut converted = frame.to_vec();
    for attribute in attributes(frame) {
        let header = &mut converted[attribute.range.start..];
        header.swap(0, 1);
        header.swap(2, 3);
    }
    Some(converted)
}
