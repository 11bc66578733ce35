//! Asks the server, after a UDP run, which probes reached it. That tells loss on the way there from loss on the way
//! back.

use std::io;
use std::net::UdpSocket;

use super::EchoMessage;
use crate::base::units::TimeDelta;
use crate::proto::echo::format::{HEADER_LEN, ProbeHeader, ProbeKind, is_bit_set};

/// The messages that one request asks about. Their bitmap of 512 bytes fits any link's MTU.
const MESSAGES_PER_REQUEST: usize = 4096;
/// Requests cross the same lossy link as the probes, so each is sent up to this many times.
const MAX_TRIES: u32 = 8;
// The wait for each answer is twice the run's slowest round trip, within these bounds.
const MIN_TIMEOUT: TimeDelta = TimeDelta::millis(100);
const MAX_TIMEOUT: TimeDelta = TimeDelta::secs(2);

/// Sets `reached_server` in as many of a session's `messages` as the server can account for.
pub(crate) fn mark_arrivals(
    socket: &UdpSocket,
    session: u32,
    messages: &mut [EchoMessage],
) -> io::Result<()> {
    let slowest_rtt = messages.iter().filter_map(EchoMessage::rtt).max().unwrap_or(MIN_TIMEOUT);
    let timeout = (slowest_rtt * 2).clamp(MIN_TIMEOUT, MAX_TIMEOUT);
    socket.set_read_timeout(Some(timeout.to_duration()))?;

    for (batch_index, batch) in messages.chunks_mut(MESSAGES_PER_REQUEST).enumerate() {
        if batch.iter().all(|message| message.replied.is_some()) {
            continue;
        }
        let request = ProbeHeader {
            kind: ProbeKind::TallyRequest,
            len: HEADER_LEN + batch.len().div_ceil(8),
            session,
            number: (batch_index * MESSAGES_PER_REQUEST) as u32,
        };
        let Some(arrived) = request_bitmap(socket, request) else { break };
        if denies_an_answered_probe(&arrived, batch) {
            // The server has been restarted since, and knows nothing.
            break;
        }
        for (index, message) in batch.iter_mut().enumerate() {
            message.reached_server = Some(is_bit_set(&arrived, index));
        }
    }
    Ok(())
}

/// Sends `request` until it is answered, and returns the tally's bitmap.
fn request_bitmap(socket: &UdpSocket, request: ProbeHeader) -> Option<Vec<u8>> {
    let expected = ProbeHeader { kind: ProbeKind::Tally, ..request };
    let mut reply = vec![0; request.len];
    for _ in 0..MAX_TRIES {
        if socket.send(&request.encode()).is_ok()
            && socket.recv(&mut reply).is_ok_and(|len| len == request.len)
            && ProbeHeader::parse(&reply) == Some(expected)
        {
            return Some(reply.split_off(HEADER_LEN));
        }
    }
    None
}

/// Whether the bitmap `arrived` lacks a probe that was echoed, and so cannot be trusted.
fn denies_an_answered_probe(arrived: &[u8], batch: &[EchoMessage]) -> bool {
    batch.iter().enumerate().any(|(index, message)| message.replied.is_some() && !is_bit_set(arrived, index))
}
