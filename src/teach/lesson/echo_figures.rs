//! An echo experiment message by message: which were dropped or held back, and which only waited behind those.

use serde_json::{Value, json};

use super::run::CapturedStep;
use crate::base::units::TimeDelta;
use crate::lab::echo::{self, EchoTransport};
use crate::lab::link::{LinkDirection, LogEntry, LoggedPacket, LoggedProtocol};

/// A message that came less than this after its time has not waited enough to notice.
const LEAST_WAIT: TimeDelta = TimeDelta::millis(2);

/// A dropped or held-back message that later ones over TCP must wait for.
#[derive(Clone, Copy)]
struct LateMessage {
    /// The message's number, from 1.
    number: usize,
    /// When its reply came at last.
    replied: TimeDelta,
}

/// The summary of `run` with a list of its messages, which are `message_len` bytes each.
pub(super) fn of_run(step: &CapturedStep, run: &echo::EchoRun, message_len: u64) -> Value {
    let is_tcp = run.transport == EchoTransport::Tcp;
    let dropped = if is_tcp {
        hit_over_tcp(step, run, message_len, |entry| entry.fate.is_loss())
    } else {
        run.messages.iter().map(|message| message.replied.is_none()).collect()
    };
    let held = if is_tcp {
        hit_over_tcp(step, run, message_len, |entry| entry.delivery().is_some_and(|delivery| delivery.held))
    } else {
        Vec::new()
    };
    // A message has waited only if it took longer than jitter alone could make it.
    let link = &step.path.link;
    let least_rtt = run.messages.iter().filter_map(echo::EchoMessage::rtt).min().unwrap_or_default();
    let longest_unhindered_rtt = least_rtt + (link.up.jitter.0 + link.down.jitter.0) * 2 + LEAST_WAIT;
    let first_sent = run.messages.first().map_or(TimeDelta::ZERO, |first| first.sent);

    let mut latest_hit: Option<LateMessage> = None;
    let mut messages = Vec::new();
    for (number, (message, is_dropped)) in (1..).zip(run.messages.iter().zip(dropped)) {
        let is_held = held.get(number - 1).copied();
        let is_hit = is_dropped || is_held == Some(true);
        let can_wait = is_tcp && !is_hit;
        let held_it_up = |earlier: &LateMessage| earlier.replied > message.sent + longest_unhindered_rtt;
        let waited_for =
            latest_hit.filter(|earlier| can_wait && held_it_up(earlier)).map(|earlier| earlier.number);
        messages.push(json!({
            "number": number,
            "sent_ms": (message.sent - first_sent).as_millis(),
            "replied_ms": message.replied.map(|replied| (replied - first_sent).as_millis()),
            "rtt_ms": message.rtt().map(TimeDelta::as_millis),
            "dropped": is_dropped,
            "held": is_held,
            "waited_for": waited_for,
        }));
        if is_hit {
            latest_hit = message.replied.map(|replied| LateMessage { number, replied });
        }
    }
    let mut figures = json!(run.summary());
    figures["messages"] = messages.into();
    figures
}

/// For each message over TCP, whether `is_hit` holds for the first transmission of some of its bytes, either way.
fn hit_over_tcp(
    step: &CapturedStep,
    run: &echo::EchoRun,
    message_len: u64,
    is_hit: fn(&LogEntry) -> bool,
) -> Vec<bool> {
    let is_of_run = |packet: &LoggedPacket| {
        let has_socket = run.client == Some(packet.source) || run.client == Some(packet.destination);
        packet.protocol == LoggedProtocol::Tcp && has_socket
    };
    let mut hit = vec![false; run.messages.len()];
    for direction in LinkDirection::BOTH {
        let mut first_byte_seq = 0;
        let mut bytes_sent = 0;
        for entry in step.link_log().filter(|entry| entry.direction == direction && is_of_run(&entry.packet))
        {
            let packet = &entry.packet;
            if packet.tcp_flags & LoggedPacket::SYN != 0 {
                first_byte_seq = packet.seq.wrapping_add(1);
                continue;
            }
            let offset = u64::from(packet.seq.wrapping_sub(first_byte_seq));
            let new_bytes = offset.max(bytes_sent)..offset + u64::from(packet.payload_len);
            if new_bytes.is_empty() {
                continue;
            }
            bytes_sent = new_bytes.end;
            if is_hit(entry) {
                let end = (new_bytes.end.div_ceil(message_len) as usize).min(hit.len());
                let start = ((new_bytes.start / message_len) as usize).min(end);
                hit[start..end].fill(true);
            }
        }
    }
    hit
}
