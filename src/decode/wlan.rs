//! 802.11 frames, and the radiotap and PPI headers that capture tools put before them.

use super::packet::FrameChecksum;
use super::reader::array;
use super::{Fault, Next, Packet, Proto, Rest, Step, link};
use crate::capture::LinkType;

const FLAG_FCS_AT_END: u8 = 0x10;
const FLAG_PADDED_HEADER: u8 = 0x20;
const CONTROL_RETRY: u8 = 0x08;

fn stated_len(rest: Rest) -> Result<usize, Fault> {
    let [_, _, low, high, ..] = *rest.fixed::<8>()?;
    match u16::from_le_bytes([low, high]) {
        ..8 => Err(Fault::Malformed("the header length is too small")),
        len => Ok(len.into()),
    }
}

/// The flags field follows the presence words and the 8-aligned timer, when those are present.
fn radiotap_flags(header: &[u8]) -> Option<u8> {
    let present = u32::from_le_bytes(array(header, 4)?);
    let mut at = 8;
    while header.get(at - 1)? & 0x80 != 0 {
        at += 4;
    }
    if present & 1 != 0 {
        at = at.next_multiple_of(8) + 8;
    }
    header.get(at).copied().filter(|_| present & 2 != 0)
}

pub fn radiotap(rest: Rest, packet: &Packet) -> Result<Step, Fault> {
    let header = rest.header(stated_len(rest)?)?;
    let claims_fcs = radiotap_flags(header).is_some_and(|flags| flags & FLAG_FCS_AT_END != 0);
    let has_fcs = claims_fcs && packet.checksum != FrameChecksum::Absent;
    let total_len = has_fcs.then(|| rest.wire_len.saturating_sub(4));
    Ok(Step { header_len: header.len(), total_len, next: Next::Layer(Proto::Wlan) })
}

pub fn ppi(rest: Rest) -> Result<Step, Fault> {
    let header = rest.header(stated_len(rest)?)?;
    let link = LinkType(u16::from_le_bytes([header[4], header[5]]));
    Ok(Step::new(header.len(), link::first_layer(link, &rest.captured[header.len()..])))
}

/// IEEE 802.11-2020 clause 9.3. Only data frames carry other protocols.
pub fn frame(rest: Rest, packet: &mut Packet) -> Result<Step, Fault> {
    let [control, flags] = *rest.fixed::<2>()?;
    let (kind, subtype) = (control >> 2 & 3, control >> 4);
    match kind {
        0 => return Ok(Step::new(rest.header(24)?.len(), Next::Payload)),
        2 => {}
        _ => return Ok(Step::new(rest.wire_len.min(16), Next::Payload)),
    }
    packet.is_link_retry = flags & CONTROL_RETRY != 0;
    let mut len = if flags & 3 == 3 { 30 } else { 24 };
    let mut is_aggregate = false;
    if subtype & 8 != 0 {
        is_aggregate = rest.header(len + 2)?[len] & 0x80 != 0;
        len += if flags & 0x80 != 0 { 6 } else { 2 };
    }
    rest.header(len)?;
    let radio_flags =
        packet.find(Proto::Radiotap).and_then(|layer| radiotap_flags(packet.bytes(layer.header())));
    if radio_flags.is_some_and(|flags| flags & FLAG_PADDED_HEADER != 0) {
        len = len.next_multiple_of(4);
    }
    let (has_no_body, is_protected, more_fragments) = (subtype & 4 != 0, flags & 0x40 != 0, flags & 4 != 0);
    Ok(match () {
        _ if has_no_body => Step::new(len, Next::Nothing),
        _ if is_protected => Step::new(len, Next::Encrypted),
        _ if more_fragments || rest.captured[22] & 0x0f != 0 => Step::new(len, Next::Payload),
        // An A-MSDU's subframes each begin with addresses and a length. The first is decoded.
        _ => Step::new(len + if is_aggregate { 14 } else { 0 }, Next::Layer(Proto::Llc)),
    })
}
