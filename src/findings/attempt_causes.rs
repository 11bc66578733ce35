//! Finds why connections were slow to open or never did, by holding each against the others to the same server.
//!
//! One unanswered SYN looks the same whether the path, a firewall or a full accept queue dropped it. What tells them
//! apart is where the capture was taken, whether the path lost anything else, and whether earlier connections were
//! waiting for the server at that moment.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};

use super::connection_attempt::ConnectionAttempt;
use super::flow_direction::FlowDirection;
use crate::base::units::{Period, TimeDelta};
use crate::metrics::flow::{ConnectionState, Direction, FlowRecord};

/// Bounds memory. When this many hosts are known, they are forgotten.
const MAX_HOSTS: usize = 1 << 14;
/// Bounds memory. Only this many of the latest waits for a first answer are kept.
const MAX_WAITS: usize = 4096;
/// A connection that was answered sooner than this after its request was not sitting in a queue.
const MIN_WAIT_IN_QUEUE: TimeDelta = TimeDelta::millis(20);
/// Seen from afar, the path could have dropped a SYN or two just while the server was busy. It takes this many
/// attempts to blame the queue, each with [`MIN_WAITING_FROM_AFAR`] connections ahead of it.
const MIN_ATTEMPTS_FROM_AFAR: usize = 3;
const MIN_WAITING_FROM_AFAR: usize = 2;
/// A queue that overflowed is taken to explain the attempts within this time of that.
const OVERFLOW_MARGIN: TimeDelta = TimeDelta::secs(10);
/// A client that tries this many silent ports of one host is scanning it.
const MIN_PORTS_OF_SCAN: usize = 10;
/// A client that gives up on one service this often, each time before its first retry, has a short timeout.
const MIN_ABANDONED_ATTEMPTS: usize = 3;

/// Why an attempt was slow or failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    AcceptQueue,
    /// The capture was taken on the server's host, which dropped the client's packets.
    ServerHost,
    /// The capture was taken on the client's host, which dropped the SYN-ACK.
    ClientHost,
    Path,
    /// It is one of many probes of a host's ports, most of which are expected to fail.
    Scan,
    /// The client sent one SYN and did not wait for its answer.
    Abandoned,
    Unknown,
}

/// What the flows so far have shown of one host.
#[derive(Clone, Copy, Default)]
struct Host {
    is_capture_host: bool,
    /// It is the capturing host, and has dropped data of connections that were open.
    drops_data: bool,
    /// A connection to it has lost data on the path.
    has_lossy_path: bool,
}

/// What the flows so far have shown of the hosts and their services.
#[derive(Clone, Default)]
pub(super) struct History {
    /// Only the hosts of which something is known.
    hosts: HashMap<IpAddr, Host>,
    /// The times for which connections that opened cleanly waited for their service's first answer.
    waits: VecDeque<(SocketAddr, Period)>,
    has_two_way_flow: bool,
    has_opened_over_ipv4: bool,
}

impl History {
    /// Learns from a TCP flow that has ended.
    pub(super) fn on_flow(&mut self, flow: &FlowRecord) {
        for direction in FlowDirection::both(flow) {
            let metrics = direction.metrics;
            if metrics.is_from_capture_host {
                self.host_mut(direction.sender.ip).is_capture_host = true;
            }
            let Some(causes) = metrics.drop_causes() else { continue };
            if causes.by_capture_host.is_some() {
                self.host_mut(direction.receiver.ip).drops_data = true;
            }
            if causes.opening.is_none()
                && metrics.recovery_stats().is_some_and(|stats| stats.lost_at_least() > 0)
            {
                self.host_mut(flow.server.ip).has_lossy_path = true;
            }
        }
        self.has_two_way_flow |=
            flow.server_to_client.volume.packets > 0 && flow.client_to_server.volume.packets > 0;
        self.has_opened_over_ipv4 |= flow.handshake_rtt.is_some() && flow.server.ip.is_ipv4();
        if let Some(wait) = wait_for_first_answer(flow) {
            if self.waits.len() == MAX_WAITS {
                self.waits.pop_front();
            }
            self.waits.push_back((flow.server.address(), wait));
        }
    }

    fn host_mut(&mut self, ip: IpAddr) -> &mut Host {
        if self.hosts.len() >= MAX_HOSTS {
            self.hosts.clear();
        }
        self.hosts.entry(ip).or_default()
    }

    fn host(&self, ip: IpAddr) -> Host {
        self.hosts.get(&ip).copied().unwrap_or_default()
    }

    /// The cause of each of `attempts`, in the same order.
    pub(super) fn causes(&self, attempts: &[ConnectionAttempt]) -> Vec<Cause> {
        let overflows = self.overflows(attempts);
        let mut silent_ports: HashMap<(IpAddr, IpAddr), HashSet<u16>> = HashMap::default();
        let mut tries: HashMap<(IpAddr, SocketAddr), usize> = HashMap::default();
        for attempt in attempts.iter().filter(|attempt| attempt.is_unanswered()) {
            let FlowRecord { client, server, .. } = attempt.flow;
            silent_ports.entry((client.ip, server.ip)).or_default().insert(server.port);
            *tries.entry((client.ip, server.address())).or_default() += 1;
        }

        let mut causes = Vec::with_capacity(attempts.len());
        for attempt in attempts {
            let FlowRecord { client, server, .. } = attempt.flow;
            let overflow = overflows.get(&server.address()).copied();
            if !attempt.is_unanswered() {
                causes.push(self.cause_of_drop(attempt, overflow));
            } else if silent_ports[&(client.ip, server.ip)].len() >= MIN_PORTS_OF_SCAN {
                causes.push(Cause::Scan);
            } else if self.was_abandoned(attempt, tries[&(client.ip, server.address())]) {
                causes.push(Cause::Abandoned);
            } else {
                causes.push(self.cause_of_drop(attempt, overflow));
            }
        }
        causes
    }

    /// Whether the client may simply have lost interest in `attempt`, one of its unanswered `tries` at that service.
    fn was_abandoned(&self, attempt: &ConnectionAttempt, tries: usize) -> bool {
        if attempt.events.syns.len() > 1 {
            return false;
        }
        // A client races IPv6 against IPv4, and drops the loser each time (RFC 8305).
        let may_have_lost_race = attempt.flow.server.ip.is_ipv6() && self.has_opened_over_ipv4;
        // In a capture of SYNs alone, every SYN that was answered at once looks like this.
        tries < MIN_ABANDONED_ATTEMPTS || may_have_lost_race || !self.has_two_way_flow
    }

    /// `overflow` is when the service's accept queue was full, if it ever was.
    fn cause_of_drop(&self, attempt: &ConnectionAttempt, overflow: Option<Period>) -> Cause {
        let server = self.host(attempt.flow.server.ip);
        let client = self.host(attempt.flow.client.ip);
        let period = attempt.period();
        if was_ignored(attempt) {
            let met_full_queue = overflow.is_some_and(|overflow| {
                period.start <= overflow.end + OVERFLOW_MARGIN
                    && overflow.start <= period.end + OVERFLOW_MARGIN
            });
            if met_full_queue {
                return Cause::AcceptQueue;
            }
            if server.is_capture_host {
                return Cause::ServerHost;
            }
        }
        if attempt.missed_syn_ack() && client.is_capture_host {
            return Cause::ClientHost;
        }
        // A SYN-ACK that passed the capture point shows that the server did its part.
        let was_syn_ack_lost = attempt.missed_syn_ack() || attempt.syn_ack_retry_time().is_some();
        let is_one_of_many_losses = server.has_lossy_path && !attempt.has_failed();
        if (was_syn_ack_lost && server.is_capture_host) || is_one_of_many_losses {
            Cause::Path
        } else {
            Cause::Unknown
        }
    }

    /// For each service whose accept queue `attempts` show to have been full, when that was.
    fn overflows(&self, attempts: &[ConnectionAttempt]) -> HashMap<SocketAddr, Period> {
        let mut by_service: HashMap<SocketAddr, (Vec<&ConnectionAttempt>, Vec<Period>)> = HashMap::default();
        for attempt in attempts.iter().filter(|attempt| was_ignored(attempt)) {
            by_service.entry(attempt.flow.server.address()).or_default().0.push(attempt);
        }
        for (service, wait) in &self.waits {
            if let Some((_, waits)) = by_service.get_mut(service) {
                waits.push(*wait);
            }
        }
        let mut overflows = HashMap::default();
        for (service, (ignored, waits)) in by_service {
            if let Some(period) = overflow(self.host(service.ip()), &ignored, &Queue::of(&waits)) {
                overflows.insert(service, period);
            }
        }
        overflows
    }
}

/// Whether packets of the client's passed the capture point, and the server did not take them.
fn was_ignored(attempt: &ConnectionAttempt) -> bool {
    attempt.ignored_syns() > 0 || attempt.opening.is_some()
}

/// When the accept queue of a service on `host` was full, if its `ignored` attempts show that it was.
fn overflow(host: Host, ignored: &[&ConnectionAttempt], queue: &Queue) -> Option<Period> {
    // An accept queue never touches a connection that is open.
    if host.drops_data {
        return None;
    }
    let (min_waiting, min_attempts) =
        if host.is_capture_host { (1, 1) } else { (MIN_WAITING_FROM_AFAR, MIN_ATTEMPTS_FROM_AFAR) };
    let mut proven = Vec::new();
    let mut behind_others = Vec::new();
    let mut queue_lengths = Vec::new();
    for attempt in ignored {
        let period = attempt.period();
        let waiting = queue.waiting_at(period.start);
        if attempt.opening.is_some_and(|opening| opening.is_proven) {
            proven.push(period);
        } else if waiting >= min_waiting {
            behind_others.push(period);
            queue_lengths.push(waiting);
        }
    }
    if host.has_lossy_path && !host.is_capture_host {
        // Among many connections, a lossy path is bound to imitate a full queue now and then.
        if proven.len() < MIN_ATTEMPTS_FROM_AFAR {
            return None;
        }
        behind_others.clear();
    }
    // Random drops fall as often when nobody waits, and spare most of those who come while many do.
    let are_most_behind_others = behind_others.len() * 2 > ignored.len();
    if behind_others.len() >= min_attempts && are_most_behind_others {
        queue_lengths.sort_unstable();
        let full_length = queue_lengths[queue_lengths.len() / 2];
        if queue.admitted_behind(full_length) * 2 < behind_others.len() {
            proven.append(&mut behind_others);
        }
    }
    proven.into_iter().reduce(Period::joined)
}

/// The connections that were waiting for one service's first answer, over time.
struct Queue {
    starts: Vec<TimeDelta>,
    ends: Vec<TimeDelta>,
}

impl Queue {
    fn of(waits: &[Period]) -> Queue {
        let mut starts: Vec<_> = waits.iter().map(|wait| wait.start).collect();
        let mut ends: Vec<_> = waits.iter().map(|wait| wait.end).collect();
        starts.sort_unstable();
        ends.sort_unstable();
        Queue { starts, ends }
    }

    fn waiting_at(&self, time: TimeDelta) -> usize {
        let started = self.starts.partition_point(|&start| start < time);
        started.saturating_sub(self.ends.partition_point(|&end| end < time))
    }

    /// How many connections were let in while at least `others` were waiting.
    fn admitted_behind(&self, others: usize) -> usize {
        self.starts.iter().filter(|&&start| self.waiting_at(start) >= others).count()
    }
}

/// The time from a flow's SYN to the server's first data, if it opened cleanly and the server then kept it waiting.
#[inline]
fn wait_for_first_answer(flow: &FlowRecord) -> Option<Period> {
    let handshake_rtt = flow.handshake_rtt?;
    let first_data = |direction: &Direction| Some(flow.period_of(direction.data_span?).start);
    let request = first_data(&flow.client_to_server);
    let answer = match first_data(&flow.server_to_client) {
        Some(answer) => answer,
        // A connection on which neither side speaks may be a spare that a browser opened.
        None if request.is_none() => return None,
        None if flow.state == Some(ConnectionState::Open) => TimeDelta(i64::MAX),
        None => flow.period().end,
    };
    let ready = request.filter(|&request| request < answer).unwrap_or(flow.start + handshake_rtt);
    let server_leg = flow.delays?.server_leg.unwrap_or(handshake_rtt);
    if answer - ready - server_leg < MIN_WAIT_IN_QUEUE {
        return None;
    }
    let had_trouble = ConnectionAttempt::of(flow).is_some_and(|attempt| was_ignored(&attempt));
    (!had_trouble).then_some(Period { start: flow.start, end: answer })
}
