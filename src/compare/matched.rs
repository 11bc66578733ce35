//! Two captures whose streams have been matched.
//!
//! What became of a stream takes ten times the memory of its one or two packets. So it is not kept, and is worked out
//! again for each reader.

use std::net::SocketAddr;
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use serde::{Serialize, Serializer};

use super::delivery::{StreamAtCapture, StreamDelivery, track_delivery};
use super::fingerprint::{Fingerprints, finish_digests};
use super::stream_table::{StreamId, StreamKey};
use super::streams::{SharedStream, SharedStreams};
use super::vanished::{CapturePoint, Crossing};
use super::{ComparedStream, NatMapping, PathDirection, UnrelatedCaptures};
use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::NextLayer;

/// The streams that ran between two capture points. It serializes as the list that [`MatchedStreams::iter`] gives.
pub(crate) struct MatchedStreams {
    a: Capture,
    b: Capture,
    shared: SharedStreams,
    pub(super) min_delays: MinDelays,
    /// The streams that only A has, and that were bound for B.
    vanished_after_a: Vec<StreamId>,
    /// The streams that only B has, and that were bound for A.
    vanished_after_b: Vec<StreamId>,
    /// The address under which A shows an end of `vanished_after_b`, where that is another than B's.
    addresses_in_a: HashMap<SocketAddr, SocketAddr>,
}

/// A capture that has packets, which are sorted by stream.
struct Capture {
    fingerprints: Fingerprints,
    period: RangeInclusive<Timestamp>,
}

impl Capture {
    fn stream(&self, id: StreamId) -> StreamAtCapture<'_> {
        StreamAtCapture { packets: self.fingerprints.packets_of(id), period: &self.period }
    }
}

impl MatchedStreams {
    pub(super) fn new(mut a: Fingerprints, mut b: Fingerprints) -> Result<MatchedStreams, UnrelatedCaptures> {
        let period_of_a = a.period.clone().ok_or(UnrelatedCaptures)?;
        let period_of_b = b.period.clone().ok_or(UnrelatedCaptures)?;
        finish_digests(&mut a, &mut b);
        let shared = SharedStreams::find(&a, &b);
        shared.iter().next().ok_or(UnrelatedCaptures)?;
        a.sort_by_stream();
        b.sort_by_stream();

        let directed = || shared.iter().map(|stream| (stream, stream.direction(&a, &b)));
        let mut min_delays = MinDelays::default();
        for (stream, direction) in directed() {
            min_delays.record(direction, stream.min_delay(direction));
        }
        let crossings_at_a = directed().map(|(stream, direction)| Crossing {
            id: stream.id_in_a,
            is_outbound: direction == PathDirection::AToB,
        });
        let crossings_at_b = directed().map(|(stream, direction)| Crossing {
            id: stream.id_in_b,
            is_outbound: direction == PathDirection::BToA,
        });
        let point_a = CapturePoint::new(&a, crossings_at_a);
        let point_b = CapturePoint::new(&b, crossings_at_b);
        let mut matched = MatchedStreams {
            vanished_after_a: point_a.vanished(&point_b, min_delays.best_guess(PathDirection::AToB)),
            vanished_after_b: point_b.vanished(&point_a, min_delays.best_guess(PathDirection::BToA)),
            a: Capture { fingerprints: a, period: period_of_a },
            b: Capture { fingerprints: b, period: period_of_b },
            shared,
            min_delays,
            addresses_in_a: HashMap::default(),
        };
        if !matched.vanished_after_b.is_empty() {
            let mappings = matched.nat_mappings().into_iter();
            matched.addresses_in_a = mappings.map(|mapping| (mapping.in_b, mapping.in_a)).collect();
        }
        Ok(matched)
    }

    /// The streams that both captures have, in the order of their first packets in A. Then come those that vanished on
    /// their way to B, and on their way to A.
    pub(super) fn iter(&self) -> impl Iterator<Item = ComparedStream> {
        let shared = self.shared.iter().map(|stream| self.follow(stream));
        shared.chain(self.vanished(PathDirection::AToB)).chain(self.vanished(PathDirection::BToA))
    }

    fn follow(&self, stream: &SharedStream) -> ComparedStream {
        let at_a = self.a.stream(stream.id_in_a);
        let at_b = self.b.stream(stream.id_in_b);
        let direction = stream.direction(&self.a.fingerprints, &self.b.fingerprints);
        let delivery = match direction {
            PathDirection::AToB => track_delivery(at_a, at_b, stream.min_delay(direction)),
            PathDirection::BToA => track_delivery(at_b, at_a, stream.min_delay(direction)),
        };
        compared(self.a.fingerprints.streams.key_of(stream.id_in_a), direction, delivery)
    }

    /// The streams that went in `direction`, and of which no packet arrived.
    pub(super) fn vanished(&self, direction: PathDirection) -> impl Iterator<Item = ComparedStream> {
        let (ids, upstream, downstream) = match direction {
            PathDirection::AToB => (&self.vanished_after_a, &self.a, &self.b),
            PathDirection::BToA => (&self.vanished_after_b, &self.b, &self.a),
        };
        ids.iter().map(move |&id| {
            let mut key = upstream.fingerprints.streams.key_of(id);
            if direction == PathDirection::BToA {
                let as_a_shows = |end| self.addresses_in_a.get(&end).copied().unwrap_or(end);
                key = StreamKey { from: as_a_shows(key.from), to: as_a_shows(key.to), ..key };
            }
            let arrived = StreamAtCapture { packets: &[], period: &downstream.period };
            let delivery =
                track_delivery(upstream.stream(id), arrived, self.min_delays.best_guess(direction));
            ComparedStream { vanished: true, ..compared(key, direction, delivery) }
        })
    }

    /// How many packets of A, and how many of B, are of streams that the other has nothing of.
    pub(super) fn unshared_packets(&self) -> [u64; 2] {
        let mut in_a = self.a.fingerprints.packets.len();
        let mut in_b = self.b.fingerprints.packets.len();
        for stream in self.shared.iter() {
            in_a -= self.a.stream(stream.id_in_a).packets.len();
            // Several streams of A may have been matched with the same stream of B.
            in_b = in_b.saturating_sub(self.b.stream(stream.id_in_b).packets.len());
        }
        [in_a as u64, in_b as u64]
    }

    /// Each end of a shared stream that the two captures show under different addresses, once.
    pub(super) fn nat_mappings(&self) -> Vec<NatMapping> {
        let mut seen = HashSet::default();
        let mut mappings = Vec::new();
        for stream in self.shared.iter() {
            let [key, key_in_b] = stream.keys(&self.a.fingerprints, &self.b.fingerprints);
            for (in_a, in_b) in [(key.from, key_in_b.from), (key.to, key_in_b.to)] {
                let mapping = NatMapping { in_a, in_b };
                if in_a != in_b && seen.insert(mapping) {
                    mappings.push(mapping);
                }
            }
        }
        mappings
    }
}

impl Serialize for MatchedStreams {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter())
    }
}

fn compared(key: StreamKey, direction: PathDirection, delivery: StreamDelivery) -> ComparedStream {
    ComparedStream {
        protocol: NextLayer::IpProtocol(key.protocol).name(),
        from: key.from,
        to: key.to,
        direction,
        vanished: false,
        counts: delivery.counts,
        delay_variation: delivery.delay_variation,
        lost_frames: delivery.lost_frames,
    }
}

/// The least one-way delay of any stream in each direction. Each includes the offset between the two clocks.
#[derive(Clone, Copy, Default)]
pub(super) struct MinDelays {
    pub a_to_b: Option<TimeDelta>,
    pub b_to_a: Option<TimeDelta>,
}

impl MinDelays {
    /// The least delay in `direction`. If nothing went that way, it is what the delay back allows: a round trip of zero.
    fn best_guess(&self, direction: PathDirection) -> TimeDelta {
        let (there, back) = match direction {
            PathDirection::AToB => (self.a_to_b, self.b_to_a),
            PathDirection::BToA => (self.b_to_a, self.a_to_b),
        };
        there.unwrap_or(TimeDelta::ZERO - back.unwrap_or(TimeDelta::ZERO))
    }

    fn record(&mut self, direction: PathDirection, delay: TimeDelta) {
        let least = match direction {
            PathDirection::AToB => &mut self.a_to_b,
            PathDirection::BToA => &mut self.b_to_a,
        };
        if least.is_none_or(|least| delay < least) {
            *least = Some(delay);
        }
    }
}
