//! The built-in ping: ICMP echo requests (RFCs 792 and 4443) at even intervals.

use std::io::{self, Read};
use std::os::fd::AsFd;

use etherparse::{IcmpEchoHeader, Icmpv4Header, Icmpv4Type, Icmpv6Header, Icmpv6Type};
use nix::poll::{PollFd, PollFlags, ppoll};
use socket2::{Domain, Protocol, Socket, Type};

use super::client::Client;
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::echo::EchoMessage;
use crate::lab::outcome::PingResult;
use crate::lab::plan::Ping;

/// The header of an echo request or reply is as long in both versions of IP, and ends with the sequence number.
const HEADER_LEN: usize = 8;

/// The request with the number `seq`. A ping socket fills in the identifier and the checksum.
fn echo_request(is_ipv6: bool, seq: u16, data_len: usize) -> Vec<u8> {
    let echo = IcmpEchoHeader { id: 0, seq };
    let mut request = if is_ipv6 {
        Icmpv6Header::new(Icmpv6Type::EchoRequest(echo)).to_bytes().to_vec()
    } else {
        Icmpv4Header::new(Icmpv4Type::EchoRequest(echo)).to_bytes().to_vec()
    };
    request.resize(HEADER_LEN + data_len, b'.');
    request
}

/// Sends every request on time, whether or not replies have come, and then waits for the last.
pub(super) fn ping(client: &Client, settings: &Ping) -> io::Result<PingResult> {
    let testbed = client.testbed;
    let server = testbed.server_address(0);
    let protocol = if server.is_ipv6() { Protocol::ICMPV6 } else { Protocol::ICMPV4 };
    let mut socket = Socket::new(Domain::for_address(server), Type::DGRAM, Some(protocol))?;
    // Left unconnected, the socket reports no ICMP errors, so one costs only the request that met it.
    let server = server.into();

    let start = Timestamp::now();
    let count = settings.count.0 as usize;
    let due = |number: usize| settings.interval.0 * number as i64;
    // A queue can hold replies for far longer than an idle round trip, so the wait follows the slowest so far.
    let mut slowest_rtt = client.path.round_trip();
    let mut last_activity = due(count - 1);
    let mut messages = Vec::<EchoMessage>::new();
    let mut answered = 0;
    while answered < count {
        let now = Timestamp::now() - start;
        let give_up_at = last_activity + slowest_rtt + settings.wait.0;
        let is_sending = messages.len() < count;
        let next_event = if is_sending { due(messages.len()) } else { give_up_at };
        if now >= next_event {
            if !is_sending {
                break;
            }
            // Like the ping command, this counts from 1.
            let seq = messages.len() as u16 + 1;
            socket.send_to(&echo_request(testbed.hosts.ipv6, seq, settings.size.0 as usize), &server)?;
            messages.push(EchoMessage { sent: now, ..EchoMessage::default() });
            continue;
        }

        let wait = (next_event - now).to_duration().min(testbed.time_left()?);
        // A read's own timeout counts in the kernel's ticks, which would make requests up to 10 ms late.
        if ppoll(&mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)], Some(wait.into()), None) == Ok(1) {
            let mut header = [0; HEADER_LEN];
            socket.read_exact(&mut header)?;
            let time = Timestamp::now() - start;
            if let Some(rtt) = record_reply(&mut messages, header, time) {
                answered += 1;
                slowest_rtt = slowest_rtt.max(rtt);
                last_activity = last_activity.max(time);
            }
        }
    }
    Ok(PingResult { start, messages })
}

/// Notes the reply that has `header`, and returns its round trip if it is the first to its request.
fn record_reply(
    messages: &mut [EchoMessage],
    header: [u8; HEADER_LEN],
    time: TimeDelta,
) -> Option<TimeDelta> {
    let [.., high, low] = header;
    let index = usize::from(u16::from_be_bytes([high, low])).wrapping_sub(1);
    let message = messages.get_mut(index)?;
    if message.replied.is_some() {
        message.duplicates += 1;
        return None;
    }
    message.replied = Some(time);
    message.reached_server = Some(true);
    message.rtt()
}
