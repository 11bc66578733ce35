//! WebSocket's opening handshake and frames.

use super::{Client, Peer};

pub(crate) const REQUEST: &str = "GET /live HTTP/1.1\r\nHost: lab.test\r\nUpgrade: websocket\r\n\r\n";
pub(crate) const RESPONSE: &str = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n";

// The first bytes of frames that end their messages.
pub(crate) const TEXT: u8 = 0x81;
pub(crate) const BINARY: u8 = 0x82;
pub(crate) const CLOSE: u8 = 0x88;
pub(crate) const PING: u8 = 0x89;
pub(crate) const PONG: u8 = 0x8a;

/// A frame, which is masked if it is the client's.
pub(crate) fn frame(from: Peer, first_byte: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    let payload = payload.as_ref();
    let mask: &[u8] = if from == Client { &[0x37, 0xfa, 0x21, 0x3d] } else { &[] };
    let mut frame = vec![first_byte];
    match payload.len() {
        len @ ..126 => frame.push(len as u8),
        len @ ..65_536 => frame.extend([&[126], &(len as u16).to_be_bytes()[..]].concat()),
        len => frame.extend([&[127], &(len as u64).to_be_bytes()[..]].concat()),
    }
    frame[1] |= u8::from(from == Client) << 7;
    frame.extend(mask);
    frame.extend(payload.iter().enumerate().map(|(index, byte)| byte ^ mask.get(index % 4).unwrap_or(&0)));
    frame
}

pub(crate) fn close_frame(from: Peer, code: u16, reason: &str) -> Vec<u8> {
    frame(from, CLOSE, [&code.to_be_bytes(), reason.as_bytes()].concat())
}
