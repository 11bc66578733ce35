//! Compares two captures of the same traffic: what was lost, reordered and delayed between them.
//!
//! Packets are matched by their content, so the two clocks need not agree and a NAT may lie between. The steps are:
//!
//! 1. `fingerprint` reduces each packet to what stays the same along its path.
//! 2. `streams` finds the streams that both captures have, and which capture each passed first.
//! 3. `vanished` finds the streams that only one capture has, though they were bound for the other.
//! 4. `delivery` pairs the packets of one stream, and counts what became of them.

mod delivery;
mod document;
mod fingerprint;
mod model;
mod streams;
mod vanished;

use std::net::SocketAddr;

use foldhash::{HashMap, HashSet};

use self::delivery::{StreamAtCapture, StreamDelivery, track_delivery};
pub(crate) use self::fingerprint::Fingerprints;
use self::fingerprint::StreamKey;
pub(crate) use self::model::{ComparedStream, Comparison, DeliveryCounts, NatMapping, PathDirection};
use self::streams::SharedStream;
use self::vanished::{CapturePoint, Crossing};
use crate::base::units::TimeDelta;
use crate::decode::NextLayer;

/// The error for two captures that share no packet.
#[derive(Debug, thiserror::Error)]
#[error(
    "these captures have no packets in common, so they are not of the same traffic. Capture at both ends at the same \
     time, with no proxy or tunnel between that rewrites the packets. For two runs of the same work, such as \
     before and after a change, use `wirelab diff`"
)]
pub(crate) struct UnrelatedCaptures;

/// Matches the packets of capture A with those of capture B.
pub(crate) fn compare(mut a: Fingerprints, mut b: Fingerprints) -> Result<Comparison, UnrelatedCaptures> {
    let period_of_a = a.period.clone().ok_or(UnrelatedCaptures)?;
    let period_of_b = b.period.clone().ok_or(UnrelatedCaptures)?;
    fingerprint::finish_digests(&mut a, &mut b);
    let shared = streams::find_shared(&a, &b);
    if shared.is_empty() {
        return Err(UnrelatedCaptures);
    }
    a.sort_by_stream();
    b.sort_by_stream();

    let mut comparison = Comparison {
        only_in_a: a.packets.len() as u64,
        only_in_b: b.packets.len() as u64,
        nat: nat_mappings(&shared),
        ..Comparison::default()
    };
    let mut min_delays = MinDelays::default();
    for stream in &shared {
        let at_a = StreamAtCapture { packets: a.packets_of(stream.id_in_a), period: &period_of_a };
        let at_b = StreamAtCapture { packets: b.packets_of(stream.id_in_b), period: &period_of_b };
        comparison.only_in_a -= at_a.packets.len() as u64;
        // Several streams of A may have been matched with the same stream of B.
        comparison.only_in_b = comparison.only_in_b.saturating_sub(at_b.packets.len() as u64);

        let direction = stream.direction(at_a.packets.len(), at_b.packets.len());
        let min_delay = stream.min_delay(direction);
        min_delays.record(direction, min_delay);
        let delivery = match direction {
            PathDirection::AToB => track_delivery(at_a, at_b, min_delay),
            PathDirection::BToA => track_delivery(at_b, at_a, min_delay),
        };
        comparison.add(stream.key, direction, delivery, false);
    }

    let directions = || shared.iter().zip(comparison.streams.iter().map(|compared| compared.direction));
    let crossings_at_a = directions().map(|(stream, direction)| Crossing {
        id: stream.id_in_a,
        is_outbound: direction == PathDirection::AToB,
    });
    let crossings_at_b = directions().map(|(stream, direction)| Crossing {
        id: stream.id_in_b,
        is_outbound: direction == PathDirection::BToA,
    });
    let point_a = CapturePoint::new(&a, crossings_at_a);
    let point_b = CapturePoint::new(&b, crossings_at_b);
    for (direction, upstream, downstream) in
        [(PathDirection::AToB, &point_a, &point_b), (PathDirection::BToA, &point_b, &point_a)]
    {
        comparison.add_vanished(direction, upstream, downstream, min_delays.best_guess(direction));
    }

    if let MinDelays { a_to_b: Some(there), b_to_a: Some(back) } = min_delays {
        // The clocks' offset adds to one delay and takes from the other, as in NTP (RFC 5905, section 8).
        comparison.round_trip = Some(there + back);
        comparison.clock_offset = Some((there - back) / 2);
    }
    Ok(comparison)
}

impl Comparison {
    fn add(&mut self, key: StreamKey, direction: PathDirection, delivery: StreamDelivery, vanished: bool) {
        match direction {
            PathDirection::AToB => self.a_to_b += delivery.counts,
            PathDirection::BToA => self.b_to_a += delivery.counts,
        }
        self.streams.push(ComparedStream {
            protocol: NextLayer::IpProtocol(key.protocol).name(),
            from: key.from,
            to: key.to,
            direction,
            vanished,
            counts: delivery.counts,
            delay_variation: delivery.delay_variation,
            lost_frames: delivery.lost_frames,
        });
    }

    /// Adds the streams that passed `upstream` and never reached `downstream`, where they were due after `delay`.
    fn add_vanished(
        &mut self,
        direction: PathDirection,
        upstream: &CapturePoint,
        downstream: &CapturePoint,
        delay: TimeDelta,
    ) {
        let (Some(upstream_period), Some(downstream_period)) =
            (&upstream.capture.period, &downstream.capture.period)
        else {
            return;
        };
        let mut in_a: HashMap<SocketAddr, SocketAddr> = HashMap::default();
        if direction == PathDirection::BToA {
            in_a.extend(self.nat.iter().map(|mapping| (mapping.in_b, mapping.in_a)));
        }
        let as_a_shows = |end| in_a.get(&end).copied().unwrap_or(end);
        for id in upstream.vanished(downstream, delay) {
            let sent = StreamAtCapture { packets: upstream.capture.packets_of(id), period: upstream_period };
            let arrived = StreamAtCapture { packets: &[], period: downstream_period };
            let key = upstream.capture.key_of(id);
            let key = StreamKey { from: as_a_shows(key.from), to: as_a_shows(key.to), ..key };
            self.add(key, direction, track_delivery(sent, arrived, delay), true);
        }
    }
}

/// Each end of a shared stream that the two captures show under different addresses, once.
fn nat_mappings(shared: &[SharedStream]) -> Vec<NatMapping> {
    let mut seen = HashSet::default();
    let mut mappings = Vec::new();
    for SharedStream { key, key_in_b, .. } in shared {
        for (in_a, in_b) in [(key.from, key_in_b.from), (key.to, key_in_b.to)] {
            let mapping = NatMapping { in_a, in_b };
            if in_a != in_b && seen.insert(mapping) {
                mappings.push(mapping);
            }
        }
    }
    mappings
}

/// The least one-way delay of any stream in each direction. Each includes the offset between the two clocks.
#[derive(Default)]
struct MinDelays {
    a_to_b: Option<TimeDelta>,
    b_to_a: Option<TimeDelta>,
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
