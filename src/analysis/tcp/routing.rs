//! Takes a TCP segment to its connection.

use super::FlowIdentity;
use crate::analysis::routing::RoutedPacket;
use crate::analysis::{Analysis, FlowAnnotations, TcpAnnotations};
use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::decode::{NextLayer, Proto};
use crate::flow::copies::CopyVerdict;
use crate::flow::expiry::Slot;
use crate::flow::{ClosedConnection, FlowKey, Side, capture_host_of};
use crate::metrics::capture::TopProtocol;
use crate::metrics::frame::FrameRole;
use crate::tcp::{AnalysisFlags, Arrival, Membership, SegmentVerdict};

impl Analysis {
    /// Returns whether the segment is new to an open connection: neither a copy, nor late for a closed one.
    #[inline(never)]
    pub(in crate::analysis) fn on_tcp(&mut self, routed: &RoutedPacket, segment: &Tcp) -> bool {
        self.flows.park_idle(self.at.time);
        let key = routed.key([segment.src_port, segment.dst_port]);
        let mut reuses_ports = false;
        let (mut slot, mut from) = match self.find_flow(routed, &key) {
            Some(found) => found,
            None => {
                if let Some((closed, from)) = self.time_wait.find(&key, self.at.time) {
                    if closed.owns_late_segment(from, segment) {
                        self.on_late_segment(routed, segment, &closed, from);
                        return false;
                    }
                    reuses_ports = segment.has(Flags::SYN);
                }
                (self.open_connection(routed, segment, key), Side::First)
            }
        };
        let (mut copy_verdict, mut membership) = self.check_segment(routed, segment, slot, from);
        if self.count_if_copy(copy_verdict) {
            if let Some(tcp) = &mut self.flows[slot].tcp {
                // The capturing host passes these packets on, so they do not end there.
                tcp.named_capture_host = None;
            }
            self.annotate_segment(slot, from, segment, &SegmentVerdict::default());
            return false;
        }
        if membership == Membership::NewConnection {
            // The segment opens a new connection on the ports of this one.
            self.end_flow_in_slot(slot);
            reuses_ports = true;
            slot = self.open_connection(routed, segment, key);
            from = Side::First;
            (copy_verdict, membership) = self.check_segment(routed, segment, slot, from);
        }

        let repeat_after = match copy_verdict {
            CopyVerdict::Repeat { after } => Some(after),
            _ => None,
        };
        let is_link_retry = routed.seen.is_link_retry;
        let arrival = Arrival { from, ip: routed.ip, tcp: segment, at: self.at, repeat_after, is_link_retry };
        self.track_segment(routed, arrival, slot, membership, reuses_ports);
        true
    }

    /// Whether the capture has recorded this segment before, and whether its numbers fit the connection in `slot`.
    #[inline(always)]
    fn check_segment(
        &mut self,
        routed: &RoutedPacket,
        segment: &Tcp,
        slot: Slot,
        from: Side,
    ) -> (CopyVerdict, Membership) {
        let flow = &mut self.flows[slot];
        let id = flow.id;
        let is_first_from_side = !flow.has_heard_from(from);
        let Some((tcp, stats)) = flow.tcp_and_copy_stats(from) else {
            return (CopyVerdict::First, Membership::Stray);
        };
        let membership = tcp.connection.membership(from, segment);
        // A segment that moves the connection on cannot be a copy, so most segments need no search.
        if is_first_from_side
            || (membership == Membership::Belongs && tcp.connection.is_advanced_by(from, segment))
        {
            self.copies.add_in_flow((id, from), &routed.seen, stats);
            return (CopyVerdict::First, membership);
        }
        let is_old_data = || tcp.connection.has_only_old_data(from, segment);
        let copy_verdict = self.copies.check_in_flow((id, from), &routed.seen, stats, is_old_data);
        (copy_verdict, membership)
    }

    /// Opens the flow that `segment` starts. For a SYN, finds the DNS lookup that the client waited for.
    fn open_connection(&mut self, routed: &RoutedPacket, segment: &Tcp, key: FlowKey) -> Slot {
        let slot = self.open_flow(routed, key);
        if let Some(tcp) = &mut self.flows[slot].tcp {
            tcp.named_capture_host = capture_host_of(routed.packet, routed.ip);
        }
        if segment.has(Flags::SYN)
            && !segment.has(Flags::ACK)
            && let Some(tcp) = &mut self.flows[slot].tcp
        {
            tcp.dns_wait = self.shared.lookups.claim(routed.ip.src, routed.ip.dst, self.at).map(Box::new);
        }
        slot
    }

    /// Passes a segment through its connection's clock, TCP tracking, meters and streams, in that order.
    #[inline(always)]
    fn track_segment(
        &mut self,
        routed: &RoutedPacket,
        mut arrival: Arrival,
        slot: Slot,
        membership: Membership,
        reuses_ports: bool,
    ) {
        let Arrival { from, tcp: segment, .. } = arrival;
        let flow = &mut self.flows[slot];
        let Some(tcp) = flow.tcp.as_deref_mut() else { return };
        let mut verdict;
        if membership == Membership::Stray {
            verdict = tcp.connection.on_stray(from, segment);
        } else {
            let (corrected_at, clock_check) = tcp.clock.on_segment(&arrival, routed.interface);
            arrival.at = corrected_at;
            // How a connection ended matters to its record, and to the parsers of its streams.
            if !self.skips_streams {
                tcp.teardown.before_segment(&arrival, &tcp.connection);
            }
            let losses_before = self.measures_frames.then(|| tcp.proven_losses());
            verdict = tcp.connection.on_segment(&arrival, &tcp.clock, &mut self.revisions);
            if !self.skips_streams {
                tcp.teardown.on_segment(&arrival, &verdict, &tcp.connection);
            }
            if verdict.has_data
                && tcp.connection.needs_checksums_verified(from)
                && !verdict.flags.contains(AnalysisFlags::OFFLOADED)
                && checksum::transport(routed.ip, routed.packet.ip_payload(routed.ip)) == ChecksumStatus::Bad
            {
                tcp.connection.on_damaged_data(from);
            }
            verdict.flags.set(AnalysisFlags::REUSED_PORTS, reuses_ports);
            if let Some(step) = tcp.clock.steps().iter().last() {
                self.totals.clock_steps.add(*step);
                // An RTT sample across a step of the clock would measure the step.
                verdict.round_trip.take_if(|sample| tcp.clock.steps().any_since(arrival.at.time - *sample));
            }
            if let Some(losses_before) = losses_before {
                self.annotations.measures = tcp.measures(from, segment.payload_len, &verdict, losses_before);
            }
            if !self.skips_records {
                tcp.meters.on_segment(&arrival, &verdict, &tcp.connection, &tcp.clock, clock_check);
                if tcp.session.has_parser() {
                    tcp.pauses.on_segment(&arrival, &verdict, &tcp.connection);
                }
            }
            if !self.skips_streams {
                let identity = FlowIdentity { id: flow.id, ends: &flow.ends, tenant: flow.tenant };
                tcp.deliver(identity, &arrival, &verdict, &mut self.shared);
            }
        }
        // While the clock may have stepped, the times of finished transactions are not final.
        let has_transactions = !tcp.session.parsed.transactions.is_empty() && !tcp.clock.has_pending_step();

        self.annotate_segment(slot, from, segment, &verdict);
        let flow = &mut self.flows[slot];
        flow.count_packet(from, routed, if verdict.has_data { segment.payload_len } else { 0 });
        if verdict.has_data && !self.skips_records {
            flow.follow_conversation(&arrival, &verdict);
        }
        if flow.update_timeout() {
            self.flows.reschedule(slot);
        }
        if has_transactions && let Some(tcp) = &mut self.flows[slot].tcp {
            let transactions = std::mem::take(&mut tcp.session.parsed.transactions);
            self.end_transactions(slot, transactions);
        }
    }

    #[inline(always)]
    fn annotate_segment(&mut self, slot: Slot, from: Side, segment: &Tcp, verdict: &SegmentVerdict) {
        if self.annotates {
            let flow = &self.flows[slot];
            self.annotations.tcp = flow.tcp.as_ref().map(|tcp| tcp.annotations(from, segment, verdict));
            self.annotations.flow = Some(FlowAnnotations::new(flow, from, self.at));
        }
    }

    /// Shows a segment as part of a connection that has been reported already. It changes none of its figures.
    #[cold]
    fn on_late_segment(
        &mut self,
        routed: &RoutedPacket,
        segment: &Tcp,
        closed: &ClosedConnection,
        from: Side,
    ) {
        self.totals.protocols.add(
            TopProtocol::Header(NextLayer::Layer(Proto::Tcp)),
            routed.frames,
            routed.bytes,
        );
        let relative = |seq: Seq, side: Side| i64::from(seq.0.wrapping_sub(closed.isns[side].0));
        let takes_sequence_space = segment.payload_len > 0 || segment.has(Flags::SYN | Flags::FIN);
        let mut analysis_flags = AnalysisFlags::empty();
        analysis_flags.set(AnalysisFlags::RETRANSMISSION, takes_sequence_space && !segment.has(Flags::RST));
        self.annotations.tcp = Some(TcpAnnotations {
            analysis_flags,
            start: relative(segment.seq, from) + i64::from(segment.has(Flags::SYN)),
            ack: segment.has(Flags::ACK).then(|| relative(segment.ack, !from)),
            seq_base: closed.isns[from],
            ack_base: closed.isns[!from],
            // The connection's MSS is no longer known, so the segment stands for a full one.
            mss: segment.payload_len.max(1),
            ..TcpAnnotations::default()
        });
        self.annotations.role = Some(FrameRole::Other);
        self.annotations.flow = Some(FlowAnnotations {
            id: closed.id,
            stream: closed.stream,
            from,
            from_client: from == closed.client,
            app: None,
            since_first: self.at.time - closed.first,
            since_previous: self.at.time - closed.last,
        });
    }
}
