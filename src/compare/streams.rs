//! Finds the streams that both captures have, and which capture each one passed first.
//!
//! A packet's *lag* is its time in B less its time in A. It includes the unknown offset between the two clocks, so it
//! may be negative, and only the difference between two lags is a true time.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;

use super::PathDirection;
use super::fingerprint::{Fingerprints, PacketFingerprint, group_by_digest, unique_pairs};
use super::stream_table::{StreamId, StreamKey};
use crate::base::units::TimeDelta;
use crate::decode::ip::TCP;

/// A stream that both captures have, with what its surely matched packets show.
pub(super) struct SharedStream {
    pub id_in_a: StreamId,
    pub id_in_b: StreamId,
    min_lag: TimeDelta,
    max_lag: TimeDelta,
    /// Its TTL at A against its TTL at B. Routers lower it, so `Greater` means that it passed A first.
    ttl_order: Ordering,
    /// The least lag from its sender to its receiver, against the least lag back. Whatever the clocks' offset,
    /// packets that pass A first have the greater lag. It is `Equal` if nothing came back.
    lag_order: Ordering,
    /// The packets between its two hosts that only A has against those that only B has, with packets that go the
    /// other way counted against their capture. The capture nearer to a sender has more of its packets.
    surplus_order: Ordering,
}

impl SharedStream {
    /// Its addresses as A shows them, and as B does. They differ where a NAT lies between.
    pub(crate) fn keys(&self, a: &Fingerprints, b: &Fingerprints) -> [StreamKey; 2] {
        [a.streams.key_of(self.id_in_a), b.streams.key_of(self.id_in_b)]
    }

    /// Which capture it passed first: by its TTL, or else by time, or else by which capture has more of its packets.
    /// The packets of both must be sorted by stream.
    pub(crate) fn direction(&self, a: &Fingerprints, b: &Fingerprints) -> PathDirection {
        let count_order = || a.packets_of(self.id_in_a).len().cmp(&b.packets_of(self.id_in_b).len());
        match self.ttl_order.then(self.lag_order).then_with(count_order).then(self.surplus_order) {
            Ordering::Greater | Ordering::Equal => PathDirection::AToB,
            Ordering::Less => PathDirection::BToA,
        }
    }

    /// The least of its packets' times at the downstream capture less their times at the upstream one.
    pub(crate) fn min_delay(&self, direction: PathDirection) -> TimeDelta {
        match direction {
            PathDirection::AToB => self.min_lag,
            PathDirection::BToA => TimeDelta::ZERO - self.max_lag,
        }
    }
}

/// The streams that both captures have, with a place for each stream of A.
#[derive(Default)]
pub(super) struct SharedStreams(Vec<Option<SharedStream>>);

impl SharedStreams {
    /// Matches the streams of two captures, whose packets must be sorted by digest.
    pub(super) fn find(a: &Fingerprints, b: &Fingerprints) -> SharedStreams {
        let mut shared = SharedStreams(a.streams.ids().map(|_| None).collect());
        for (in_a, in_b) in unique_pairs(&a.packets, &b.packets) {
            if could_be_one_stream(a.streams.key_of(in_a.stream), b.streams.key_of(in_b.stream)) {
                shared.add_match(in_a, in_b);
            }
        }
        match_by_addresses(&mut shared, a, b);
        set_lag_orders(&mut shared, a);
        set_surplus_orders(&mut shared, a, b);
        shared
    }

    /// The streams in A's order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &SharedStream> {
        self.0.iter().flatten()
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &mut SharedStream> {
        self.0.iter_mut().flatten()
    }

    fn get(&self, id_in_a: StreamId) -> Option<&SharedStream> {
        self.0[id_in_a.index()].as_ref()
    }

    /// Records one packet that both captures saw. A stream's first match decides which stream of B it is.
    fn add_match(&mut self, in_a: &PacketFingerprint, in_b: &PacketFingerprint) {
        let lag = in_b.time - in_a.time;
        let stream = self.0[in_a.stream.index()].get_or_insert(SharedStream {
            id_in_a: in_a.stream,
            id_in_b: in_b.stream,
            min_lag: lag,
            max_lag: lag,
            ttl_order: in_a.ttl.cmp(&in_b.ttl),
            lag_order: Ordering::Equal,
            surplus_order: Ordering::Equal,
        });
        if stream.id_in_b == in_b.stream {
            stream.min_lag = stream.min_lag.min(lag);
            stream.max_lag = stream.max_lag.max(lag);
        }
    }
}

/// Matches the streams that have no unique pair, because their packets are alike or are like another stream's, as a
/// query and its retry from a new port may be. Each is timed by the first of the packets that are alike.
fn match_by_addresses(shared: &mut SharedStreams, a: &Fingerprints, b: &Fingerprints) {
    let mut counterparts = HashMap::default();
    for id in a.streams.ids().filter(|&id| shared.get(id).is_none()) {
        let key = a.streams.key_of(id);
        // The stream that answers it shows what a NAT makes of its addresses.
        let answer = a.streams.id_of(key.reversed()).and_then(|answer| shared.get(answer));
        let key_in_b = answer.map_or(key, |answer| b.streams.key_of(answer.id_in_b).reversed());
        if let Some(id_in_b) = b.streams.id_of(key_in_b) {
            counterparts.insert(id_in_b, id);
        }
    }
    if counterparts.is_empty() {
        return;
    }
    for (alike_in_a, alike_in_b) in group_by_digest(&a.packets, &b.packets) {
        let mut firsts_in_b = BTreeMap::new();
        for in_b in alike_in_b {
            if let Some(&id) = counterparts.get(&in_b.stream) {
                firsts_in_b.entry(id).or_insert(in_b);
            }
        }
        for in_a in alike_in_a {
            if let Some(in_b) = firsts_in_b.remove(&in_a.stream) {
                shared.add_match(in_a, in_b);
            }
        }
    }
}

/// Whether two streams that have a packet in common may be one, seen on both sides of a NAT.
fn could_be_one_stream(in_a: StreamKey, in_b: StreamKey) -> bool {
    // Random sequence numbers make a TCP segment's digest proof enough. Different hosts often send equal datagrams.
    if in_a.protocol == TCP {
        return true;
    }
    let has_same_addresses = in_a.from == in_b.from && in_a.to == in_b.to;
    // A NAT leaves the server's port alone, which is usually the lower. Multicast does not cross a NAT.
    let server_port = |key: StreamKey| key.from.port().min(key.to.port());
    let could_be_translated = server_port(in_a) == server_port(in_b) && !in_a.to.ip().is_multicast();
    has_same_addresses || could_be_translated
}

/// The addresses of a stream's sender and of its receiver.
fn hosts_of(capture: &Fingerprints, id: StreamId) -> (IpAddr, IpAddr) {
    let key = capture.streams.key_of(id);
    (key.from.ip(), key.to.ip())
}

/// Sets each stream's `lag_order`, from all the streams between its two hosts.
fn set_lag_orders(streams: &mut SharedStreams, a: &Fingerprints) {
    let mut min_lag_between: HashMap<(IpAddr, IpAddr), TimeDelta> = HashMap::default();
    for stream in streams.iter() {
        let min_lag = min_lag_between.entry(hosts_of(a, stream.id_in_a)).or_insert(stream.min_lag);
        *min_lag = stream.min_lag.min(*min_lag);
    }
    for stream in streams.iter_mut() {
        let (sender, receiver) = hosts_of(a, stream.id_in_a);
        if let Some(there) = min_lag_between.get(&(sender, receiver))
            && let Some(back) = min_lag_between.get(&(receiver, sender))
        {
            stream.lag_order = there.cmp(back);
        }
    }
}

/// Sets each stream's `surplus_order`, from all the packets between its two hosts.
fn set_surplus_orders(streams: &mut SharedStreams, a: &Fingerprints, b: &Fingerprints) {
    let is_in_doubt = |stream: &SharedStream| stream.ttl_order.then(stream.lag_order).is_eq();
    if !streams.iter().any(is_in_doubt) {
        return;
    }
    let [in_a, in_b] = [a, b].map(|capture| {
        let mut packets: HashMap<(IpAddr, IpAddr), i64> = HashMap::default();
        for packet in &capture.packets {
            let (sender, receiver) = hosts_of(capture, packet.stream);
            *packets.entry((sender, receiver)).or_default() += 1;
            *packets.entry((receiver, sender)).or_default() -= 1;
        }
        packets
    });
    for stream in streams.iter_mut() {
        let surplus_in_a = in_a.get(&hosts_of(a, stream.id_in_a));
        stream.surplus_order = surplus_in_a.cmp(&in_b.get(&hosts_of(b, stream.id_in_b)));
    }
}
