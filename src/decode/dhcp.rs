//! DHCP (RFC 2131) and its options (RFC 2132).

use std::ops::Range;

use super::reader::Reader;
use super::udp::Udp;

pub const SERVER_NAME: Range<usize> = 44..108;
pub const BOOT_FILE: Range<usize> = 108..236;
pub const COOKIE: Range<usize> = 236..240;
const MAGIC_COOKIE: [u8; 4] = [99, 130, 83, 99];

const PAD: u8 = 0;
const OVERLOAD: u8 = 52;
pub const MESSAGE_TYPE: u8 = 53;
const END: u8 = 255;

pub fn is_dhcp(udp: &Udp) -> bool {
    (udp.uses_port(67) || udp.uses_port(68)) && matches!(udp.payload.first(), Some(1 | 2))
}

fn options_in(message: &[u8], area: Range<usize>) -> impl Iterator<Item = (u8, Reader<'_>)> {
    let mut reader = Reader::within(message, area);
    std::iter::from_fn(move || {
        let code =
            std::iter::from_fn(|| reader.u8()).find(|&code| code != PAD).filter(|&code| code != END)?;
        Some((code, reader.sized(1)?))
    })
}

/// Each option's code and value, including those that overflowed into the file and server name fields.
pub fn options(message: &[u8]) -> impl Iterator<Item = (u8, Reader<'_>)> {
    let main = if message.get(COOKIE) == Some(&MAGIC_COOKIE) { COOKIE.end..message.len() } else { 0..0 };
    let overload = options_in(message, main.clone()).find(|(code, _)| *code == OVERLOAD);
    let overload = overload.and_then(|(_, mut value)| value.u8()).unwrap_or(0);
    let areas =
        [Some(main), (overload & 1 != 0).then_some(BOOT_FILE), (overload & 2 != 0).then_some(SERVER_NAME)];
    areas.into_iter().flatten().flat_map(|area| options_in(message, area))
}

pub fn message_type(message: &[u8]) -> Option<u8> {
    options(message).find(|(code, _)| *code == MESSAGE_TYPE)?.1.u8()
}
