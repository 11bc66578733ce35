//! Lets go of flows, lookups, exchanges and handshakes that are over.

use super::Analysis;
use super::ended::{Ended, What};
use crate::app::tls;
use crate::flow::table::Slot;
use crate::flow::{Pair, Side};
use crate::limits::Cap;
use crate::units::Timestamp;

impl Analysis {
    /// `kept` is how many ended flows, and as many lookups, stay however old they are.
    pub(super) fn settle(&mut self, now: Timestamp, kept: usize) {
        while let Some(slot) = self.flows.next_to_go(now, kept) {
            self.retire(slot);
        }
        while let Some(lookup) = self.shared.lookups.take_settled(now, kept) {
            self.end(What::Lookup(lookup));
        }
    }

    #[inline]
    pub(super) fn end(&mut self, what: What) {
        if !self.skips_records {
            self.ended.push(Ended { what, start: self.totals.start.unwrap_or_default(), now: self.at.time });
        }
    }

    pub(super) fn end_exchanges(&mut self, slot: Slot) {
        let flow = &mut self.flows[slot];
        let Some(tcp) = flow.tcp.as_mut().filter(|tcp| !tcp.session.exchanges.is_empty()) else { return };
        let exchanges = std::mem::take(&mut tcp.session.exchanges);
        flow.note_site(exchanges[0].host.as_deref());
        let setting = flow.setting(self.totals.start.unwrap_or_default());
        self.end(What::Exchanges(exchanges, setting));
    }

    pub(super) fn end_quic_handshake(&mut self, slot: Slot, handshake: tls::Handshake) {
        let flow = &mut self.flows[slot];
        flow.note_site(handshake.sni.as_deref());
        let setting = flow.setting(self.totals.start.unwrap_or_default());
        self.end(What::QuicHandshake(Box::new(handshake), setting));
    }

    pub(super) fn retire(&mut self, slot: Slot) {
        let flow = &mut self.flows[slot];
        let client = flow.client();
        if let Some(tcp) = &mut flow.tcp {
            let hit_cap = tcp.connection.senders.0.iter().any(|sender| sender.hit_cap());
            self.shared.outlet.reached.note(Cap::Window, hit_cap.into());
            tcp.close((flow.id, &flow.ends), client, flow.last, &mut self.shared);
            self.end_exchanges(slot);
        } else if let Some(quic) = &mut flow.quic {
            self.shared.buffered_bytes -= quic.buffered_bytes();
            quic.take_handshake().into_iter().for_each(|handshake| self.end_quic_handshake(slot, handshake));
        }
        let flow = self.flows.remove(slot);
        if self.skips_records {
            return;
        }
        let (client, site) = (flow.client(), flow.site());
        let name = |end: Side| {
            self.shared.lookups.host_names.of(flow.ends[end].ip(), site.filter(|_| end != client)).cloned()
        };
        let names = Pair(Side::BOTH.map(name));
        self.end(What::Flow(flow, names));
    }
}
