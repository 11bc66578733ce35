//! Follows a QUIC connection to new addresses, and turns what was measured of it into the figures of its record.

use thin_vec::ThinVec;

use super::Analysis;
use super::flow::Flow;
use super::routing::RoutedPacket;
use crate::base::units::{Period, TimeDelta, Timestamp};
use crate::decode::udp::Udp;
use crate::flow::expiry::{Expires, Slot};
use crate::flow::{FlowKey, Side};
use crate::metrics::flow::{BulkDetails, Delays, Direction, FlowRecord, Recovery, Sizes, SlowAnswer};
use crate::proto::transaction::Wait;
use crate::proto::transport::{SenderFigures, TransportFigures, UnreadTurn};
use crate::tcp::DropCauses;

/// The bit of a QUIC packet's first byte that is clear in a short header. Only those are sent on a new path.
const LONG_HEADER: u8 = 0x80;
/// An answer that only says that there is no news fits in this size.
const LARGEST_EMPTY_ANSWER: u64 = 300;
/// Without keys a lost answer leaves no trace. It is sent again within about this many round trips (RFC 9002 section 6.2).
const ROUND_TRIPS_TO_RESEND: i64 = 4;
/// Only a time of zero is too short to measure.
const RESOLUTION: TimeDelta = TimeDelta(1);

impl Analysis {
    /// Finds the flow of a QUIC connection that has moved to this datagram's addresses (RFC 9000 section 9).
    ///
    /// The datagram must be sent to an id of that connection, and one of the two ends must have stayed where it was.
    #[inline]
    pub(super) fn find_migrated_flow(
        &mut self,
        routed: &RoutedPacket,
        udp: &Udp,
        key: &FlowKey,
    ) -> Option<(Slot, Side)> {
        let (first_byte, after_first_byte) = udp.payload.split_first()?;
        let (slot, owner) =
            self.flows.find_by_connection_id(after_first_byte).filter(|_| first_byte & LONG_HEADER == 0)?;
        let flow = &self.flows[slot];
        let from = !owner;
        let mut ends = flow.latest_ends();
        let source = (routed.ip.src, udp.src_port).into();
        let destination = (routed.ip.dst, udp.dst_port).into();
        // A client that changes between IPv4 and IPv6 reaches the server at another address, but at the same port.
        let is_other_family =
            ends[owner].is_ipv4() != routed.ip.dst.is_ipv4() && ends[owner].port() == udp.dst_port;
        let has_one_end_stayed =
            ends[from].ip() == routed.ip.src || ends[owner] == destination || is_other_family;
        if !has_one_end_stayed || self.at.time > flow.deadline().at || !self.flows.add_alias(*key, slot, from)
        {
            return None;
        }
        ends[from] = source;
        ends[owner] = destination;
        self.flows[slot].on_migration(ends, self.at.frame);
        Some((slot, from))
    }

    /// Makes the connection ids that the last datagram announced lead to the flow in `slot`.
    pub(super) fn register_connection_ids(&mut self, slot: Slot) {
        for (owner, id) in self.shared.events.connection_ids.drain(..) {
            self.flows.add_connection_id(id, slot, owner);
        }
    }
}

impl Flow {
    /// Adds what was measured of the flow's QUIC connections to its `record`.
    pub(super) fn add_transport_figures(
        &self,
        figures: &TransportFigures,
        capture_start: Timestamp,
        record: &mut FlowRecord,
    ) {
        let client = self.client();
        record.rtt = figures.rtt.distribution().summary();
        record.delays =
            Some(Delays::new(&figures.rtt, &record.rtt, figures.legs[client], figures.legs[!client]));
        record.turns = figures.turns.summary(client, |host| figures.legs[host], RESOLUTION);
        record.slow_answers = slow_answers(figures, client, capture_start);
        let Some(senders) = &figures.senders else { return };
        add_sender_figures(&senders[client], figures.is_partial, &mut record.client_to_server);
        add_sender_figures(&senders[!client], figures.is_partial, &mut record.server_to_client);
        if record.main_direction().bulk.is_some() {
            record.events.get_or_insert_default().slowest_ack = figures.rtt.slowest_frame();
        }
    }
}

fn slow_answers(figures: &TransportFigures, client: Side, capture_start: Timestamp) -> ThinVec<SlowAnswer> {
    let Some((client_leg, server_leg)) = figures.legs[client].zip(figures.legs[!client]) else {
        return ThinVec::new();
    };
    let to_answer = |turn: &UnreadTurn| {
        let waited = turn.answered.time - turn.asked.time;
        let wait = Wait {
            server: (waited - server_leg).at_least_zero(),
            paused: TimeDelta::ZERO,
            period: Period::lasting(turn.asked.time - capture_start, waited),
            rtt: client_leg + server_leg,
            is_lower_bound: false,
            frames: [turn.asked.frame, turn.answered.frame],
        };
        SlowAnswer {
            wait,
            is_encrypted: true,
            looks_like_poll: turn.answer_bytes <= LARGEST_EMPTY_ANSWER,
            site: None,
        }
    };
    let is_too_long_for_loss =
        |answer: &SlowAnswer| answer.wait.server >= answer.wait.rtt * ROUND_TRIPS_TO_RESEND;
    figures.slow_turns.iter().map(to_answer).filter(is_too_long_for_loss).collect()
}

/// Completes a direction, which so far has only what UDP shows. If `is_partial`, some connection was not read.
fn add_sender_figures(sender: &SenderFigures, is_partial: bool, direction: &mut Direction) {
    let stats = &sender.stats;
    let whole_bps = |bps: f64| bps.round() as u64;
    direction.unique_bytes = sender.unique_bytes;
    direction.retransmissions = Some(stats.retransmissions);
    direction.out_of_order = Some(stats.out_of_order.count);
    direction.lost_segments = stats.lost_segments().filter(|_| !is_partial);
    direction.missed_bytes = Some(sender.missed_bytes.count);
    direction.throughput_bps = sender.largest.rates.throughput.map(whole_bps);
    direction.goodput_bps = sender.largest.rates.goodput.map(whole_bps);
    direction.data_span = sender.data_span;
    let window_max = sender.window_max.map(|window| window.try_into().unwrap_or(u32::MAX));
    direction.sizes =
        Some(Sizes { mss: None, segment_min: None, segment_max: None, window_min: None, window_max });
    if let Some((verdict, series)) = &sender.largest.bulk {
        direction.limited_by = Some(verdict.limits.main());
        direction.bulk = Some(Box::new(BulkDetails::new(verdict, series.clone())));
    }
    let has_trouble = stats.has_events() || sender.host_drops.is_some();
    direction.recovery = Recovery::boxed_if_any(has_trouble.then(|| stats.clone()), None);

    let mut evidence = direction.evidence.take().map(|evidence| *evidence).unwrap_or_default();
    evidence.missed = sender.missed_bytes.clone();
    evidence.congestion = sender.congestion.clone();
    evidence.drops = has_trouble.then(|| {
        let by_capture_host = sender.host_drops.clone();
        Box::new(DropCauses {
            by_capture_host,
            silence: sender.silence,
            span: sender.loss_span,
            ..DropCauses::default()
        })
    });
    direction.evidence = evidence.boxed_if_any();
}
