//! Takes a UDP datagram to its flow, and to the parser of whatever it carries.

use super::routing::RoutedPacket;
use super::{Analysis, FlowAnnotations, Shared};
use crate::decode::udp::Udp;
use crate::flow::Side;
use crate::flow::copies::CopyVerdict;
use crate::flow::expiry::Slot;
use crate::metrics::frame::Measures;
use crate::proto::{AppProtocol, Datagram, DatagramContext, DatagramPart, RawTransactions};

impl Analysis {
    /// Returns whether the datagram is new to its flow: neither a copy, nor counted already by its first fragment.
    #[inline(never)]
    pub(super) fn on_udp(&mut self, routed: &RoutedPacket, udp: &Udp) -> bool {
        let key = routed.key([udp.src_port, udp.dst_port]);
        let (slot, from) =
            match self.find_flow(routed, &key).or_else(|| self.find_migrated_flow(routed, udp, &key)) {
                Some(found) => found,
                None => (self.open_flow(routed, key), Side::First),
            };
        let was_counted = routed.part == DatagramPart::Reassembled { was_counted: true };
        let copy_verdict = self.check_datagram_for_copy(routed, slot, from);
        let is_copy = self.count_if_copy(copy_verdict);
        let datagram = Datagram {
            from,
            at: self.at,
            payload: udp.payload,
            wire_len: udp.payload_len as usize,
            part: routed.part,
            is_copy,
        };
        let finished = self.parse_datagram(slot, &datagram);
        if self.flows[slot].app() == Some(AppProtocol::Quic) {
            self.revisions.append(&mut self.shared.events.revisions);
            self.register_connection_ids(slot);
        }
        if !self.shared.events.notices.is_empty() {
            self.deliver_notices(Some(slot));
        }

        let flow = &mut self.flows[slot];
        if self.annotates {
            self.annotations.flow = Some(FlowAnnotations::new(flow, from, self.at));
        }
        if self.measures_frames {
            let quic = self.shared.events.quic.unwrap_or_default();
            self.annotations.measures =
                Measures::new(quic.counts + flow.udp_session.take_new_counts(), quic.round_trip);
        }
        if !is_copy {
            flow.count_datagram(from, routed, udp, was_counted);
            if flow.update_timeout() {
                self.flows.reschedule(slot);
            }
        }
        if !finished.is_empty() {
            self.end_transactions(slot, finished);
        }
        !is_copy && !was_counted
    }

    /// Whether the capture has recorded this datagram before. A reassembled one is what its first fragment was.
    #[inline]
    fn check_datagram_for_copy(&mut self, routed: &RoutedPacket, slot: Slot, from: Side) -> CopyVerdict {
        let flow = &mut self.flows[slot];
        if routed.part == (DatagramPart::Reassembled { was_counted: true }) {
            return flow.first_fragment_verdict(routed);
        }
        if !flow.has_heard_from(from) {
            self.copies.add_in_flow((flow.id, from), &routed.seen, flow.copy_stats(from));
            return CopyVerdict::First;
        }
        // UDP has no sequence numbers to rule out that this is a piece of a larger frame that was already seen.
        let may_be_split = || true;
        let copy_verdict =
            self.copies.check_in_flow((flow.id, from), &routed.seen, flow.copy_stats(from), may_be_split);
        if routed.part == DatagramPart::FirstFragment {
            flow.on_first_fragment(routed, copy_verdict);
        }
        copy_verdict
    }

    /// Hands a datagram to its flow's session, and gives the transactions that it finished.
    #[inline]
    fn parse_datagram(&mut self, slot: Slot, datagram: &Datagram) -> RawTransactions {
        let flow = &mut self.flows[slot];
        let Shared { lookups, events, keys, decode_as, buffered_bytes, .. } = &mut self.shared;
        let mut cx = DatagramContext {
            flow: flow.id,
            ends: &flow.ends,
            tenant: flow.tenant,
            lookups,
            events,
            keys,
            decode_as,
        };
        flow.udp_session.on_datagram(datagram, &mut cx, buffered_bytes)
    }
}
