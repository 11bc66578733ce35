//! Finds the streams that were bound for the other capture point, and of which no packet got there.
//!
//! A capture also holds traffic that was never meant to pass the other point, or that the other capture's filter left
//! out. A stream that only one capture has is therefore taken as lost only if all of these hold:
//!
//! 1. The streams that both captures have show that its receiver lies beyond the other point.
//! 2. Nothing shows that it arrived, as an answer would.
//! 3. The other capture is known to record such traffic, or has not been caught leaving any out.
//! 4. The other capture has no stream that could be the same one, rewritten on the way.

use std::net::IpAddr;

use foldhash::HashSet;

use super::fingerprint::{Fingerprints, PacketFingerprint, Purpose};
use super::stream_table::{StreamId, StreamKey};
use crate::base::units::TimeDelta;
use crate::decode::ip::TCP;

/// A stream that both captures have, as one of them shows it.
pub(super) struct Crossing {
    pub id: StreamId,
    /// It passed this capture first.
    pub is_outbound: bool,
}

/// One capture, with the streams that it shares with the other.
pub(super) struct CapturePoint<'a> {
    /// Its packets must be sorted by stream.
    pub capture: &'a Fingerprints,
    /// Whether each stream is shared.
    is_shared: Vec<bool>,
    /// The shared streams that passed this capture first.
    outbound: Vec<StreamId>,
    /// The senders and receivers of shared streams, each pair with the host on this side first.
    host_pairs: HashSet<(IpAddr, IpAddr)>,
    /// The hosts whose own packets came from the other capture point.
    far_senders: HashSet<IpAddr>,
    near_hosts: HashSet<IpAddr>,
}

/// A stream's addresses with one of its two ports left out, since the client's is new each time.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Service(StreamKey);

impl Service {
    /// The service of `key` if its receiver is the server, and if its sender is.
    fn both_of(key: StreamKey) -> [Service; 2] {
        let (mut request, mut answer) = (key, key);
        request.from.set_port(0);
        answer.to.set_port(0);
        [Service(request), Service(answer)]
    }
}

impl<'a> CapturePoint<'a> {
    pub(super) fn new(
        capture: &'a Fingerprints,
        crossings: impl Iterator<Item = Crossing>,
    ) -> CapturePoint<'a> {
        let mut point = CapturePoint {
            capture,
            is_shared: vec![false; capture.streams.len()],
            outbound: Vec::new(),
            host_pairs: HashSet::default(),
            far_senders: HashSet::default(),
            near_hosts: HashSet::default(),
        };
        for crossing in crossings {
            point.is_shared[crossing.id.index()] = true;
            let key = capture.streams.key_of(crossing.id);
            let outbound = if crossing.is_outbound { key } else { key.reversed() };
            point.host_pairs.insert((outbound.from.ip(), outbound.to.ip()));
            point.near_hosts.insert(outbound.from.ip());
            if crossing.is_outbound {
                point.outbound.push(crossing.id);
            } else {
                point.far_senders.insert(key.from.ip());
            }
        }
        point
    }

    /// The streams that vanished on their way from here to `other`. Adding `delay` to a time here gives the time by the
    /// other clock at which a packet was due there.
    pub(super) fn vanished(&self, other: &CapturePoint, delay: TimeDelta) -> Vec<StreamId> {
        let was_due_while_other_ran = |packet: &PacketFingerprint| {
            other.capture.period.as_ref().is_some_and(|period| period.contains(&(packet.time + delay)))
        };
        let mut unanswered = Vec::new();
        // The receivers of streams that arrived without the other capture's seeing them.
        let mut partly_recorded = HashSet::default();
        for (id, key) in self.unshared().filter(|&(_, key)| self.is_bound_for_other(key)) {
            if !self.has_arrived(id, key) {
                unanswered.push((id, key));
            } else if self.capture.packets_of(id).iter().all(was_due_while_other_ran) {
                partly_recorded.insert(key.to.ip());
            }
        }

        if unanswered.is_empty() {
            return Vec::new();
        }
        let strays = Strays::of(other);
        let doubtful = unanswered.iter().filter(|(_, key)| partly_recorded.contains(&key.to.ip()));
        let recorded = self.recorded_among(doubtful.flat_map(|&(_, key)| Service::both_of(key)).collect());
        unanswered.retain(|&(id, key)| {
            let is_recorded = Service::both_of(key).iter().any(|service| recorded.contains(service));
            let may_be_left_out = !is_recorded && partly_recorded.contains(&key.to.ip());
            !may_be_left_out && !strays.could_include(key, self.capture.packets_of(id))
        });
        unanswered.into_iter().map(|(id, _)| id).collect()
    }

    /// Those of `services` that the other capture has recorded traffic of from this side.
    fn recorded_among(&self, services: HashSet<Service>) -> HashSet<Service> {
        if services.is_empty() {
            return services;
        }
        let outbound = self.outbound.iter().flat_map(|&id| Service::both_of(self.capture.streams.key_of(id)));
        outbound.filter(|service| services.contains(service)).collect()
    }

    fn unshared(&self) -> impl Iterator<Item = (StreamId, StreamKey)> {
        let streams = &self.capture.streams;
        streams.ids().filter(|id| !self.is_shared[id.index()]).map(|id| (id, streams.key_of(id)))
    }

    fn is_bound_for_other(&self, key: StreamKey) -> bool {
        let (sender, receiver) = (key.from.ip(), key.to.ip());
        let is_between_sides = !self.near_hosts.contains(&receiver) && !self.far_senders.contains(&sender);
        self.host_pairs.contains(&(sender, receiver))
            || (self.far_senders.contains(&receiver) && is_between_sides)
    }

    /// Whether the stream that runs the other way shows that this one arrived.
    fn has_arrived(&self, id: StreamId, key: StreamKey) -> bool {
        let Some(reverse) = self.capture.streams.id_of(key.reversed()) else { return false };
        if !self.is_shared[reverse.index()] {
            return true;
        }
        // The reverse is a request that both captures have, and this is its answer. Only TCP goes on to acknowledge it.
        let first_sent = self.capture.packets_of(id).iter().map(|packet| packet.time).min();
        let goes_on =
            |packet: &PacketFingerprint| packet.purpose != Purpose::Syn && Some(packet.time) > first_sent;
        key.protocol == TCP && self.capture.packets_of(reverse).iter().any(goes_on)
    }
}

/// The streams of a capture that were matched with none of the other's.
#[derive(Default)]
struct Strays {
    /// One packet's digest from each.
    digests: HashSet<u64>,
    marks: HashSet<Mark>,
}

/// What a box that rewrites a stream's contents is likely to leave alone: its ports, and the address of one end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Mark {
    protocol: u8,
    /// `None` stands for any ports.
    ports: Option<(u16, u16)>,
    host: Host,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Host {
    Sender(IpAddr),
    Receiver(IpAddr),
}

/// The ports of a stream of fragments, which show none.
const NO_PORTS: (u16, u16) = (0, 0);

fn marks_of(key: StreamKey, ports: Option<(u16, u16)>) -> [Mark; 2] {
    [Host::Sender(key.from.ip()), Host::Receiver(key.to.ip())].map(|host| Mark {
        protocol: key.protocol,
        ports,
        host,
    })
}

impl Strays {
    fn of(point: &CapturePoint) -> Strays {
        let mut strays = Strays::default();
        for (id, key) in point.unshared() {
            strays.digests.extend(point.capture.packets_of(id).first().map(|packet| packet.digest));
            strays.marks.extend(marks_of(key, Some((key.from.port(), key.to.port()))));
            strays.marks.extend(marks_of(key, None));
        }
        strays
    }

    /// Whether one of them could be the stream with `key` and `packets`: under other addresses, with other contents, or
    /// cut into fragments or joined from them.
    fn could_include(&self, key: StreamKey, packets: &[PacketFingerprint]) -> bool {
        let has_stream_with = |ports| marks_of(key, ports).iter().any(|wanted| self.marks.contains(wanted));
        let ports = (key.from.port(), key.to.port());
        let has_similar_stream = match ports {
            NO_PORTS => has_stream_with(None),
            _ => has_stream_with(Some(ports)) || has_stream_with(Some(NO_PORTS)),
        };
        has_similar_stream || packets.iter().any(|packet| self.digests.contains(&packet.digest))
    }
}
