//! Ends flows, lookups and transactions, and queues them to become records.

use super::Analysis;
use super::ended::{Ended, Finished};
use super::flow::Flow;
use super::tcp::FlowIdentity;
use crate::base::limits::{self, Cap};
use crate::base::units::Timestamp;
use crate::flow::expiry::{Slot, Watermark};
use crate::flow::{Pair, Side};
use crate::proto::RawTransactions;
use crate::proto::dns::Lookup;

impl Analysis {
    /// Ends the flows and lookups whose time is up.
    pub(super) fn expire(&mut self, now: Watermark) {
        while let Some(slot) = self.flows.next_expired(now) {
            self.end_flow_in_slot(slot);
        }
        while let Some(lookup) = self.shared.lookups.take_expired(now) {
            self.end_lookup(lookup);
        }
    }

    /// Ends flows until the table has room for one more.
    pub(super) fn make_room(&mut self) {
        while self.flows.len() >= self.max_flows.unwrap_or(limits::OPEN_FLOWS)
            && let Some(slot) = self.flows.next_to_evict()
        {
            // A closed flow was only waiting for late segments, so ending it early changes no figure.
            if !self.flows[slot].is_finished() {
                self.shared.events.reached.record(Cap::OpenFlows, 1);
            }
            self.end_flow_in_slot(slot);
        }
    }

    fn first_frame_time(&self) -> Timestamp {
        self.totals.start.unwrap_or_default()
    }

    #[inline]
    fn queue_for_records(&mut self, finished: Finished) {
        let is_needed = match finished {
            Finished::Flow(..) => !self.skips_records,
            Finished::Transactions(..) | Finished::Lookup { .. } => !self.skips_transactions,
        };
        if is_needed {
            let capture_start = self.first_frame_time();
            let skips_transactions = self.skips_transactions;
            self.ended.push(Ended { finished, capture_start, now: self.now, skips_transactions });
        }
    }

    pub(super) fn end_lookup(&mut self, lookup: Box<Lookup>) {
        let is_timed = lookup
            .first_query_and_response()
            .is_some_and(|(asked, answered)| !self.totals.clock_steps.may_distort(asked, answered));
        self.queue_for_records(Finished::Lookup { lookup, is_timed });
    }

    /// Ends transactions of the open flow in `slot`.
    pub(super) fn end_transactions(&mut self, slot: Slot, transactions: RawTransactions) {
        let capture_start = self.first_frame_time();
        let flow = &mut self.flows[slot];
        flow.note_site(&transactions);
        if !self.skips_transactions {
            let finished = Finished::Transactions(transactions, flow.context(capture_start));
            self.queue_for_records(finished);
        }
    }

    /// Removes the flow in `slot` from the table and ends it. A closed connection is remembered as in TIME-WAIT.
    pub(super) fn end_flow_in_slot(&mut self, slot: Slot) {
        let closed = self.flows[slot].closed();
        let flow = self.flows.remove(slot, |key| {
            if let Some(closed) = closed {
                self.time_wait.add(key, closed, self.at.time);
            }
        });
        self.end_flow(flow);
    }

    /// Ends a flow that is in no table, with the transactions that it still had open.
    pub(super) fn end_flow(&mut self, mut flow: Box<Flow>) {
        let transactions = self.close_session(&mut flow);
        if !transactions.is_empty() {
            flow.note_site(&transactions);
            self.queue_for_records(Finished::Transactions(
                transactions,
                flow.context(self.first_frame_time()),
            ));
        }
        if !self.skips_records {
            let names = self.host_names_of(&flow);
            let Pair([sender, target]) = flow.ends;
            flow.is_probe = self.probes.is_traceroute_probe(sender.ip(), target, flow.first_ttl);
            self.queue_for_records(Finished::Flow(flow, names));
        }
    }

    /// Reads what a flow's streams still hold, completes its meters, and gives the transactions not yet collected.
    fn close_session(&mut self, flow: &mut Flow) -> RawTransactions {
        let client = flow.client();
        let Some(tcp) = &mut flow.tcp else {
            let transactions = flow.udp_session.on_close(&mut self.shared.buffered_bytes);
            if let Some(figures) = flow.udp_session.transport_figures() {
                self.totals.rtt.merge(figures.rtt.distribution());
            }
            return transactions;
        };
        if Side::BOTH.into_iter().any(|side| tcp.connection.sender(side).has_overflowed()) {
            self.shared.events.reached.record(Cap::Window, 1);
        }
        let identity = FlowIdentity { id: flow.id, ends: &flow.ends, tenant: flow.tenant };
        tcp.close(identity, client, flow.last, &mut self.shared);
        tcp.stop_watching(flow.last, self.now);
        tcp.finish_meters();
        if let Some(samples) = tcp.rtt() {
            self.totals.rtt.merge(samples);
        }
        std::mem::take(&mut tcp.session.parsed.transactions)
    }

    /// The DNS name of each end of a flow. If the client asked for a site, the server gets that name or none.
    fn host_names_of(&self, flow: &Flow) -> Pair<Option<String>> {
        let client = flow.client();
        Pair(Side::BOTH.map(|end| {
            let site = if end == client { None } else { flow.site() };
            self.shared.lookups.host_names.get(flow.ends[end].ip(), site).cloned()
        }))
    }
}
