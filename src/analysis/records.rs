//! Turns flows, lookups, exchanges and handshakes that are over into records.

use super::Analysis;
use super::flow::Flow;
use crate::app::{dns, tls};
use crate::flow::table::Slot;
use crate::limits::Cap;
use crate::metrics::Record;
use crate::metrics::messages::{DnsRecord, HttpRecord, Setting, TlsRecord};
use crate::units::Timestamp;

impl Analysis {
    /// `kept` is how many ended flows, and as many lookups, stay however old they are.
    pub(super) fn settle(&mut self, now: Timestamp, kept: usize) {
        while let Some(slot) = self.flows.next_to_go(now, kept) {
            self.retire(slot);
        }
        while let Some(lookup) = self.shared.lookups.take_settled(now, kept) {
            self.push_lookup(lookup);
        }
    }

    pub(super) fn push_lookup(&mut self, lookup: dns::Lookup) {
        let record = DnsRecord::new(lookup, self.totals.start.unwrap_or_default(), self.at.time);
        self.records.push(Record::Dns(Box::new(record)));
    }

    pub(super) fn retire(&mut self, slot: Slot) {
        let flow = &mut self.flows.remove(slot);
        let (start, client) = (self.totals.start.unwrap_or_default(), flow.client());
        if let Some(tcp) = &mut flow.tcp {
            let hit_cap = tcp.connection.senders.0.iter().any(|sender| sender.hit_cap());
            self.shared.outlet.reached.note(Cap::Window, hit_cap.into());
            tcp.close((flow.id, &flow.ends), client, flow.last, &mut self.shared);
            take_exchanges(flow, start, &mut self.records);
            if let (Some(setting), Some(tcp)) = (setting(flow, start), &mut flow.tcp) {
                tcp.session.take_tls(&mut |handshake| {
                    note_site(&mut flow.site, handshake.sni.as_deref());
                    self.records.push(Record::Tls(Box::new(TlsRecord::new(handshake, &setting))));
                });
            }
        }
        self.shared.buffered_bytes -= flow.quic.as_ref().map_or(0, |quic| quic.buffered_bytes());
        if let Some(handshake) = flow.quic.as_mut().and_then(|quic| quic.take_handshake()) {
            self.records.push(quic_record(flow, handshake, start));
        }
        if self.skips_records {
            return;
        }
        let (record, copies) = flow.record(&self.shared.lookups.host_names, start, self.at.time);
        self.totals.duplicates.add(copies.count, copies.frames);
        self.totals.count_protocol(flow.top(), record.packets(), record.bytes());
        self.records.push(Record::Flow(Box::new(record)));
    }
}

fn setting(flow: &Flow, capture_start: Timestamp) -> Option<Setting> {
    let tcp = flow.tcp.as_ref()?;
    let server = flow.ends[!tcp.session.client.unwrap_or_else(|| flow.client())];
    Some(Setting {
        flow: flow.id,
        server,
        setup: tcp.setup(),
        capture_start,
        handshake_rtt: tcp.connection.handshake.rtt,
        rtt: tcp.rtt.min(),
    })
}

fn note_site(site: &mut Option<dns::Site>, host: Option<&str>) {
    *site = site.or_else(|| host.map(dns::Site::named));
}

pub(super) fn quic_record(flow: &mut Flow, handshake: tls::Handshake, capture_start: Timestamp) -> Record {
    note_site(&mut flow.site, handshake.sni.as_deref());
    let (server, setup) = (flow.ends[!flow.client()], Default::default());
    let setting = Setting { flow: flow.id, server, setup, capture_start, handshake_rtt: None, rtt: None };
    Record::Tls(Box::new(TlsRecord::new(handshake, &setting)))
}

pub(super) fn take_exchanges(flow: &mut Flow, capture_start: Timestamp, records: &mut Vec<Record>) {
    let (Some(setting), Some(tcp)) = (setting(flow, capture_start), flow.tcp.as_mut()) else { return };
    let exchanges = std::mem::take(&mut tcp.session.exchanges);
    note_site(&mut flow.site, exchanges.first().and_then(|exchange| exchange.host.as_deref()));
    records.extend(
        exchanges.into_iter().map(|exchange| Record::Http(Box::new(HttpRecord::new(exchange, &setting)))),
    );
}
