//! Where the time of a request went, in parts that add up to its total.

use std::ops::Add;

use serde::Serialize;

use super::{Common, Turn};
use crate::base::json::millis;
use crate::base::units::{TimeDelta, Timestamp};
use crate::proto::dns::Resolution;
use crate::view::{Phase, Waterfall};

/// What a client does before a connection's first request. Each may not have happened, or not have been captured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Setup {
    /// The lookup of the server's address.
    pub dns: Option<Resolution>,
    /// The times of the first SYN and of the ACK that ends the TCP handshake.
    pub connect: Option<(Timestamp, Timestamp)>,
    /// The times at which the TLS handshake began and ended.
    pub tls: Option<(Timestamp, Timestamp)>,
    /// The TLS handshake ended with a message from the server, which had yet to reach the client.
    pub is_tls_ended_by_server: bool,
    /// The round trip from the capture point to the client. No reply of the client's can be seen sooner.
    pub client_leg: TimeDelta,
}

/// The time budget of a request. No moment is counted in two parts.
///
/// `network` and `server` are unknown where the capture shows no round trip to the server. `total` counts the
/// wait for the answer even then.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Timing {
    /// The lookup of the server's address.
    #[serde(serialize_with = "millis")]
    pub dns: TimeDelta,
    /// The TCP handshake.
    #[serde(serialize_with = "millis")]
    pub connect: TimeDelta,
    /// The TLS handshake.
    #[serde(serialize_with = "millis")]
    pub tls: TimeDelta,
    /// All the client's pauses between the other parts.
    #[serde(serialize_with = "millis")]
    pub client: TimeDelta,
    /// From the first byte of the request to its last.
    #[serde(serialize_with = "millis")]
    pub send: TimeDelta,
    /// The round trip's share of the wait for the first byte of the answer.
    #[serde(serialize_with = "millis")]
    pub network: Option<TimeDelta>,
    /// The rest of the wait for the first byte of the answer, and the server's pauses inside the answer.
    #[serde(serialize_with = "millis")]
    pub server: Option<TimeDelta>,
    /// From the first byte of the answer to its last, without the server's pauses.
    #[serde(serialize_with = "millis")]
    pub transfer: TimeDelta,
    /// The sum of all the parts.
    #[serde(serialize_with = "millis")]
    pub total: TimeDelta,
    /// The part of `server` that lay inside the answer.
    #[serde(skip)]
    pub(super) paused: TimeDelta,
    /// The longest of the pauses that `client` adds up.
    #[serde(skip)]
    longest_pause: Pause,
}

/// What the client does on the way to a request, in order. It can pause before each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum ClientAction {
    #[default]
    Lookup,
    Connect,
    TlsHandshake,
    Send,
}

/// A time in which the client did nothing. Pauses are ordered by their length, and equal ones by their place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Pause {
    duration: TimeDelta,
    before: ClientAction,
}

/// Hands out the time between one event and the next, so that no moment is counted twice.
#[derive(Default)]
struct Stopwatch {
    latest_event: Option<Timestamp>,
}

impl Stopwatch {
    /// The time from the latest event so far to `time`. It is zero for the first event, and for an earlier one.
    fn lap(&mut self, time: Timestamp) -> TimeDelta {
        let from = self.latest_event.unwrap_or(time);
        self.latest_event = Some(from.max(time));
        (time - from).at_least_zero()
    }
}

impl Timing {
    /// The budget of the request and response in `turn`, with the `setup` that came before them.
    pub(crate) fn new(setup: Setup, turn: &Turn) -> Timing {
        let lookup = setup.dns.map(|dns| (dns.asked.time, dns.answered.time));
        let response_due = turn.end_of_wait();
        let send = turn.request.as_ref().map(|request| {
            let end = turn.retransmitted_at.unwrap_or(request.last.time);
            // A server may answer before the request has ended.
            (request.due, response_due.map_or(end, |due| due.min(end)))
        });

        let mut tls = setup.tls;
        // The handshake lasts until the client's reply to the server's last message could have been seen.
        if setup.is_tls_ended_by_server
            && let (Some((_, end)), Some((request_start, _))) = (&mut tls, send)
        {
            *end = *end + setup.client_leg.min(request_start - *end).at_least_zero();
        }

        let mut stopwatch = Stopwatch::default();
        let mut timing = Timing::default();
        let actions = [
            (ClientAction::Lookup, lookup, &mut timing.dns),
            (ClientAction::Connect, setup.connect, &mut timing.connect),
            (ClientAction::TlsHandshake, tls, &mut timing.tls),
            (ClientAction::Send, send, &mut timing.send),
        ];
        for (action, times, part) in actions {
            let Some((start, end)) = times else { continue };
            let pause = Pause { duration: stopwatch.lap(start), before: action };
            timing.client += pause.duration;
            timing.longest_pause = timing.longest_pause.max(pause);
            *part = stopwatch.lap(end);
        }

        let wait = response_due.map_or(TimeDelta::ZERO, |due| stopwatch.lap(due));
        // With no wait to divide, the shares are zero and not unknown, so that sums of budgets stay known.
        let lacks_a_half = turn.request.is_none() || response_due.is_none();
        timing.network = if lacks_a_half && wait == TimeDelta::ZERO {
            Some(TimeDelta::ZERO)
        } else {
            turn.network.map(|network| network.min(wait))
        };
        timing.server = timing.network.map(|network| wait - network);
        if let Some(interruption) = &turn.interruption {
            timing.transfer = stopwatch.lap(interruption.at.time);
        } else if let Some(response) = &turn.response {
            timing.transfer = stopwatch.lap(response.last.time);
        }
        timing.total = timing.total_without_wait() + wait;
        if let Some(server) = &mut timing.server {
            timing.paused = turn.paused.min(timing.transfer);
            timing.transfer = timing.transfer - timing.paused;
            *server += timing.paused;
        }
        timing
    }

    /// The sum of every part but the wait for the first byte of the answer.
    fn total_without_wait(&self) -> TimeDelta {
        self.dns + self.connect + self.tls + self.client + self.send + self.transfer
    }

    /// The parts laid end to end. The client's pauses are drawn as one: in the place of the longest if that is
    /// more than half of them, and else just before the request.
    pub(crate) fn waterfall(&self) -> Waterfall {
        let mut phases = vec![
            (Phase::DnsLookup, self.dns),
            (Phase::Connect, self.connect),
            (Phase::TlsHandshake, self.tls),
            (Phase::Send, self.send),
        ];
        let has_one_main_pause = self.longest_pause.duration * 2 > self.client;
        let idle_before = if has_one_main_pause { self.longest_pause.before } else { ClientAction::Send };
        // `phases` is in the order of `ClientAction`.
        phases.insert(idle_before as usize, (Phase::ClientIdle, self.client));
        if let (Some(network), Some(server)) = (self.network, self.server) {
            phases.push((Phase::RoundTrip, network));
            phases.push((Phase::Server, server));
        } else {
            phases.push((Phase::NetworkAndServer, self.total - self.total_without_wait()));
        }
        phases.push((Phase::Transfer, self.transfer));
        Waterfall::new(phases)
    }

    /// The client's pause between connecting and its TLS hello, or zero unless that was its longest pause.
    pub(crate) fn pause_before_tls(&self) -> TimeDelta {
        if self.longest_pause.before == ClientAction::TlsHandshake {
            self.pause_when_connected()
        } else {
            TimeDelta::ZERO
        }
    }

    /// The client's longest pause, if its connection was open by then, and otherwise zero.
    pub(crate) fn pause_when_connected(&self) -> TimeDelta {
        let was_connected =
            self.longest_pause.before > ClientAction::Connect && self.connect > TimeDelta::ZERO;
        if was_connected { self.longest_pause.duration } else { TimeDelta::ZERO }
    }

    /// This budget with `idle` added to the client's pauses.
    pub(crate) fn with_idle(self, idle: TimeDelta) -> Timing {
        Timing { client: self.client + idle, total: self.total + idle, ..self }
    }
}

/// Adds the budget of a later turn on the same connection. The set-up, and so its longest pause, is the first's.
impl Add for Timing {
    type Output = Timing;

    fn add(self, later: Timing) -> Timing {
        let sum_if_known = |a: Option<TimeDelta>, b: Option<TimeDelta>| Some(a? + b?);
        Timing {
            dns: self.dns + later.dns,
            connect: self.connect + later.connect,
            tls: self.tls + later.tls,
            client: self.client + later.client,
            send: self.send + later.send,
            network: sum_if_known(self.network, later.network),
            server: sum_if_known(self.server, later.server),
            transfer: self.transfer + later.transfer,
            total: self.total + later.total,
            paused: self.paused + later.paused,
            longest_pause: self.longest_pause,
        }
    }
}

impl Common<'_> {
    /// The waterfall of a transaction of any protocol. One that is a single round trip has one bar, and one whose
    /// time is unknown has none.
    pub(crate) fn waterfall(&self) -> Waterfall {
        match self.timing {
            Some(timing) => timing.waterfall(),
            None => Waterfall::new([(Phase::NetworkAndServer, self.latency.unwrap_or_default())]),
        }
    }
}
