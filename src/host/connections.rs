//! Decides, packet by packet, when to ask who holds the sockets of a flow.

use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;

use foldhash::HashMap;

use super::lookup::{Lookup, Request};
use super::question::{Protocol, Question};
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::tcp::{Flags, Seq};
use crate::decode::{Packet, Transport};

/// Once this many flows are remembered, those that have been silent since it last happened are forgotten. That costs
/// only a new question at their next packet.
const FLOWS_PER_GENERATION: usize = 28_000;
/// The wait before an end is asked about again. It doubles each time that no process is found, as none ever is for an
/// end on another host.
const FIRST_WAIT: TimeDelta = TimeDelta::secs(1);
const LONGEST_WAIT: TimeDelta = TimeDelta::secs(64);

/// What a packet shows of its sockets.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    protocol: Protocol,
    /// The source, and then the destination.
    ends: [SocketAddr; 2],
    /// The sequence number, if it is a SYN that opens a connection.
    opening: Option<Seq>,
    /// It shows that the source's port is open.
    is_source_open: bool,
    time: Timestamp,
}

impl Sighting {
    /// `None` unless the packet has a TCP or UDP header of its own.
    pub(super) fn of(packet: &Packet, time: Timestamp) -> Option<Sighting> {
        let ip = packet.ip.as_ref()?;
        let ends =
            |source, destination| [SocketAddr::new(ip.src, source), SocketAddr::new(ip.dst, destination)];
        match packet.transport.as_ref()? {
            Transport::Tcp(tcp) => Some(Sighting {
                protocol: Protocol::Tcp,
                ends: ends(tcp.src_port, tcp.dst_port),
                opening: (tcp.has(Flags::SYN) && !tcp.has(Flags::ACK)).then_some(tcp.seq),
                is_source_open: tcp.has(Flags::SYN) && tcp.has(Flags::ACK),
                time,
            }),
            Transport::Udp(udp) => Some(Sighting {
                protocol: Protocol::Udp,
                ends: ends(udp.src_port, udp.dst_port),
                opening: None,
                is_source_open: true,
                time,
            }),
            Transport::Icmp(_) => None,
        }
    }
}

/// A flow's protocol and its two ends, the lower first.
type Key = (Protocol, [SocketAddr; 2]);

#[derive(Default)]
struct Connection {
    /// The sequence number of the SYN that opened it.
    opening: Option<Seq>,
    /// In the order of its key.
    ends: [End; 2],
}

/// What has been asked about one end of a flow.
#[derive(Default)]
struct End {
    /// The latest lookup.
    lookup: Option<Arc<Lookup>>,
    /// Its place among the requests of the batch in which it was made.
    request_index: usize,
    asked_at: Timestamp,
    wait: TimeDelta,
    is_open: bool,
}

impl End {
    /// Gives the lookup that answers `question`, and adds a request for it if that is new.
    fn look_up(&mut self, mut question: Question, requests: &mut Vec<Request>) -> Arc<Lookup> {
        let has_opened = question.is_open && !self.is_open;
        self.is_open |= question.is_open;
        question.is_open = self.is_open;
        let mut wait = FIRST_WAIT;
        if let Some(lookup) = &self.lookup {
            if let Some(unsent) = requests.get_mut(self.request_index)
                && Arc::ptr_eq(&unsent.lookup, lookup)
            {
                unsent.question.is_open = self.is_open;
                return lookup.clone();
            }
            let is_named = lookup.process().is_some();
            let has_waited = lookup.is_answered() && question.seen_at - self.asked_at >= self.wait;
            // Nothing on the wire tells when a UDP port passes to another process, so a name there is checked again.
            let is_due = if is_named {
                question.protocol == Protocol::Udp && has_waited
            } else {
                has_opened || has_waited
            };
            if !is_due {
                return lookup.clone();
            }
            if !is_named {
                wait = (self.wait * 2).min(LONGEST_WAIT);
            }
        }
        let lookup = Arc::new(Lookup::default());
        self.lookup = Some(lookup.clone());
        self.request_index = requests.len();
        self.asked_at = question.seen_at;
        self.wait = wait;
        requests.push(Request { question, lookup: lookup.clone() });
        lookup
    }
}

/// The flows that have had packets lately.
#[derive(Default)]
pub(super) struct Connections {
    recent: HashMap<Key, Connection>,
    older: HashMap<Key, Connection>,
}

impl Connections {
    /// The lookups for a packet's source and destination. New ones are added to `requests`, which are not yet sent.
    pub(super) fn on_packet(&mut self, seen: Sighting, requests: &mut Vec<Request>) -> [Arc<Lookup>; 2] {
        if self.recent.len() >= FLOWS_PER_GENERATION {
            mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
        }
        let [source, destination] = seen.ends;
        let key = (seen.protocol, [source.min(destination), source.max(destination)]);
        let connection =
            self.recent.entry(key).or_insert_with(|| self.older.remove(&key).unwrap_or_default());
        if seen.opening.is_some() && seen.opening != connection.opening {
            let earlier =
                mem::replace(connection, Connection { opening: seen.opening, ..Connection::default() });
            for lookup in earlier.ends.iter().filter_map(|end| end.lookup.as_ref()) {
                lookup.on_ports_reused(seen.time);
            }
        }
        let mut look_up = |end: SocketAddr, peer: SocketAddr, is_open| {
            let question = Question { protocol: seen.protocol, end, peer, is_open, seen_at: seen.time };
            connection.ends[usize::from(end > peer)].look_up(question, requests)
        };
        [look_up(source, destination, seen.is_source_open), look_up(destination, source, false)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Process;

    fn from_client(protocol: Protocol, port: u16, secs: i64) -> Sighting {
        let ends = [SocketAddr::from(([192, 0, 2, 1], port)), SocketAddr::from(([192, 0, 2, 2], 80))];
        Sighting {
            protocol,
            ends,
            opening: None,
            is_source_open: false,
            time: Timestamp(0) + TimeDelta::secs(secs),
        }
    }

    fn curl() -> Option<Process> {
        Some(Process { pid: 7, name: "curl".to_owned(), container: None })
    }

    /// The seconds at which each end is asked about, of a flow with a packet every second. Only the client is found.
    fn times_asked(protocol: Protocol) -> [Vec<i64>; 2] {
        let mut connections = Connections::default();
        let mut times = [Vec::new(), Vec::new()];
        for secs in 0..8 {
            let mut requests = Vec::new();
            connections.on_packet(from_client(protocol, 5000, secs), &mut requests);
            for request in requests {
                let is_server = request.question.end.port() == 80;
                times[usize::from(is_server)].push(secs);
                request.lookup.set(curl().filter(|_| !is_server), request.question.seen_at);
            }
        }
        times
    }

    #[test]
    fn a_named_tcp_end_is_asked_about_once_and_a_distant_one_ever_less_often() {
        assert_eq!(times_asked(Protocol::Tcp), [vec![0], vec![0, 1, 3, 7]]);
        assert_eq!(times_asked(Protocol::Udp)[0], Vec::from_iter(0..8));
    }

    #[test]
    fn an_answer_that_came_after_the_ports_were_reused_is_void() {
        for (answered_secs, is_kept) in [(1, true), (3, false)] {
            let mut connections = Connections::default();
            let syn =
                |seq, secs| Sighting { opening: Some(Seq(seq)), ..from_client(Protocol::Tcp, 5000, secs) };
            let mut requests = Vec::new();
            let [first, _] = connections.on_packet(syn(100, 0), &mut requests);
            first.set(curl(), Timestamp(0) + TimeDelta::secs(answered_secs));
            let [resent, _] = connections.on_packet(syn(100, 1), &mut Vec::new());
            let [second, _] = connections.on_packet(syn(900, 2), &mut Vec::new());
            assert!(Arc::ptr_eq(&first, &resent));
            assert_eq!(first.process().is_some(), is_kept);
            assert!(second.process().is_none());
        }
    }

    #[test]
    fn silent_flows_are_forgotten() {
        let mut connections = Connections::default();
        for port in 0..=u16::MAX {
            connections.on_packet(from_client(Protocol::Udp, port, 0), &mut Vec::new());
        }
        assert!(connections.recent.len() + connections.older.len() <= 2 * FLOWS_PER_GENERATION);
    }
}
