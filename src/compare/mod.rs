//! Compares two captures of the same traffic: what was lost, reordered and delayed between them.
//!
//! Packets are matched by their content, so the two clocks need not agree and a NAT may lie between. The steps are:
//!
//! 1. `fingerprint` reduces each packet to what stays the same along its path.
//! 2. `streams` finds the streams that both captures have, and which capture each passed first.
//! 3. `vanished` finds the streams that only one capture has, though they were bound for the other.
//! 4. `delivery` pairs the packets of one stream, and counts what became of them.
//!
//! `matched` runs these steps, and holds their result.

mod delivery;
mod document;
mod fingerprint;
mod matched;
mod model;
mod stream_table;
mod streams;
mod vanished;

use std::cmp::Reverse;

pub(crate) use self::fingerprint::Fingerprints;
use self::matched::{MatchedStreams, MinDelays};
pub(crate) use self::model::{ComparedStream, Comparison, DeliveryCounts, NatMapping, PathDirection};

/// The text lists this many streams, so that the whole comparison fits one screen. JSON has them all.
const MAX_LISTED_STREAMS: usize = 10;

/// The error for two captures that share no packet.
#[derive(Debug, thiserror::Error)]
#[error(
    "these captures have no packets in common, so they are not of the same traffic. Capture at both ends at the same \
     time, with no proxy or tunnel between that rewrites the packets. For two runs of the same work, such as \
     before and after a change, use `wirelab diff`"
)]
pub(crate) struct UnrelatedCaptures;

/// Matches the packets of capture A with those of capture B.
pub(crate) fn compare(a: Fingerprints, b: Fingerprints) -> Result<Comparison, UnrelatedCaptures> {
    let streams = MatchedStreams::new(a, b)?;
    let mut a_to_b = DeliveryCounts::default();
    let mut b_to_a = DeliveryCounts::default();
    let mut stream_count = 0;
    let mut worst_streams = Vec::new();
    for stream in streams.iter() {
        match stream.direction {
            PathDirection::AToB => a_to_b += stream.counts,
            PathDirection::BToA => b_to_a += stream.counts,
        }
        stream_count += 1;
        keep_if_among_worst(&mut worst_streams, stream);
    }

    let mut round_trip = None;
    let mut clock_offset = None;
    if let MinDelays { a_to_b: Some(there), b_to_a: Some(back) } = streams.min_delays {
        // The clocks' offset adds to one delay and takes from the other, as in NTP (RFC 5905, section 8).
        round_trip = Some(there + back);
        clock_offset = Some((there - back) / 2);
    }
    let [only_in_a, only_in_b] = streams.unshared_packets();
    let nat = streams.nat_mappings();
    Ok(Comparison {
        a_to_b,
        b_to_a,
        clock_offset,
        round_trip,
        only_in_a,
        only_in_b,
        streams,
        nat,
        stream_count,
        worst_streams,
    })
}

/// `worst` has the streams that lost most, and then those that sent most. Of equal ones, the earliest stay.
fn keep_if_among_worst(worst: &mut Vec<ComparedStream>, stream: ComparedStream) {
    let rank = |stream: &ComparedStream| Reverse((stream.counts.lost, stream.counts.sent));
    let place = worst.partition_point(|listed| rank(listed) <= rank(&stream));
    if place < MAX_LISTED_STREAMS {
        worst.insert(place, stream);
        worst.truncate(MAX_LISTED_STREAMS);
    }
}
