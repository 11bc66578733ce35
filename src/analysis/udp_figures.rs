//! Turns the state of a UDP flow into the figures of its record.

use super::flow::Flow;
use crate::flow::Side;
use crate::metrics::flow::{Direction, DirectionEvidence};

impl Flow {
    /// The figures for the datagrams that `from` sent.
    pub(super) fn udp_direction(&self, from: Side) -> Direction {
        let volume = self.directions[from].volume;
        let mut direction = Direction {
            volume,
            unique_bytes: volume.payload_bytes,
            wire_segments: volume.data_segments,
            is_from_capture_host: self.directions[from].is_from_capture_host,
            ..Direction::default()
        };
        if let Some(meters) = &self.datagrams {
            let datagrams = &meters[from];
            direction.wire_segments += datagrams.sizes.extra_datagrams();
            let throughput = datagrams.rate.rates(None, None).throughput;
            direction.throughput_bps = throughput.map(|bps| bps.round() as u64);
            if let Some((frames, largest_frame)) = datagrams.sizes.batches() {
                let offloaded = frames.clone();
                let evidence = DirectionEvidence { offloaded, largest_frame, ..DirectionEvidence::default() };
                direction.evidence = Some(Box::new(evidence));
            }
        }
        if let Some(delivery) = self.udp_session.delivery(from) {
            direction.lost_segments = delivery.lost();
            direction.out_of_order = Some(delivery.out_of_order.count);
            direction.delivery = Some(Box::new(delivery));
        }
        direction
    }
}
