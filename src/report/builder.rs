//! Folds records into a report. With [`Keep::Top`], its memory does not grow with the capture.

use foldhash::HashMap;

use super::coverage::Coverage;
use super::services::Services;
use super::shortlist::Shortlist;
use super::statements::Statements;
use super::talkers::Talkers;
use super::unexplained::SlowestRequest;
use super::{CaptureSummary, Counts, ProtocolShare, Report};
use crate::analysis::Conclusion;
use crate::base::units::FlowId;
use crate::capture::SourceInfo;
use crate::decode::NextLayer;
use crate::fields::StackLayer;
use crate::findings::Findings;
use crate::flow::EventCount;
use crate::metrics::Record;
use crate::metrics::capture::{CaptureTotals, ProtocolTotals, TopProtocol};
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::proto::transaction::{PerKind, Rank, Transaction};

/// How many protocols a report lists. Any more are counted together as plain data.
const MAX_LISTED_PROTOCOLS: usize = 64;

/// Which records a report lists. Its totals and findings cover all of them, except with [`Keep::Flow`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// Every flow and transaction.
    All,
    /// This many of the largest flows, and this many of the failed or slowest transactions of each kind.
    Top(usize),
    /// One flow and its transactions. The findings are about that flow alone.
    Flow(FlowId),
}

/// A report under way.
#[derive(Clone)]
pub(crate) struct Builder {
    keep: Keep,
    flows: Shortlist<FlowRecord, u64>,
    transactions: PerKind<Shortlist<dyn Transaction, Rank>>,
    counts: Counts,
    /// The traffic of flows by protocol. The analysis counts the frames that belong to no flow.
    flow_protocols: ProtocolTotals,
    /// The frames that flows found to be the capture's own copies.
    flow_copies: EventCount,
    findings: Findings,
    coverage: Coverage,
    slowest: SlowestRequest,
    services: Services,
    statements: Statements,
    talkers: Talkers,
}

impl Builder {
    /// Starts an empty report that will list the records that `keep` names.
    pub(crate) fn new(keep: Keep) -> Builder {
        let room = match keep {
            Keep::Top(count) => count,
            Keep::All | Keep::Flow(_) => usize::MAX,
        };
        Builder {
            keep,
            flows: Shortlist::new(room, FlowRecord::bytes),
            transactions: PerKind::from_fn(|_| Shortlist::new(room, <dyn Transaction>::rank)),
            counts: Counts::default(),
            flow_protocols: ProtocolTotals::default(),
            flow_copies: EventCount::default(),
            findings: Findings::default(),
            coverage: Coverage::default(),
            slowest: SlowestRequest::default(),
            services: Services::default(),
            statements: Statements::default(),
            talkers: Talkers::default(),
        }
    }

    /// Folds in one finished record.
    pub(crate) fn add(&mut self, record: &Record) {
        // The capture's totals cover every flow, even in a report on one.
        if let Record::Flow(flow) = record {
            self.count_flow(flow);
        }
        if matches!(self.keep, Keep::Flow(wanted) if wanted != record.flow()) {
            return;
        }
        self.findings.on_record(record);
        match record {
            Record::Flow(flow) => {
                self.coverage.on_flow(flow);
                self.slowest.on_flow(flow);
                self.flows.offer(flow);
            }
            Record::Transaction(transaction) => {
                let kind = transaction.kind();
                self.counts.add_transaction(kind);
                let common = transaction.common();
                self.coverage.on_transaction(kind, &common);
                self.services.add(&common);
                self.statements.add(transaction.as_ref());
                self.slowest.on_transaction(transaction.as_ref());
                self.transactions[kind].offer(transaction.as_ref());
            }
        }
    }

    fn count_flow(&mut self, flow: &FlowRecord) {
        self.flow_protocols.add(flow.top_protocol, flow.packets(), flow.bytes());
        self.flow_copies.merge(&flow.copies);
        self.talkers.add(flow);
        match flow.protocol {
            TransportProtocol::Tcp => self.counts.tcp_flows += 1,
            TransportProtocol::Udp => self.counts.udp_flows += 1,
        }
        if !flow.has_acks() {
            return;
        }
        for direction in [&flow.client_to_server, &flow.server_to_client] {
            self.counts.wire_segments += direction.wire_segments;
            self.counts.retransmissions += direction.retransmissions.unwrap_or(0);
            if let Some(stats) = direction.recovery_stats() {
                let lost = stats.lost_at_least().min(direction.wire_segments);
                self.counts.lost_segments += lost;
                self.counts.undecided_segments += stats.lost_at_most() - lost;
            }
        }
    }

    /// Completes the report with what the analysis knows only at the end, and with what `source` says of itself.
    pub(crate) fn finish(mut self, conclusion: Conclusion, source: &SourceInfo) -> Report {
        let Conclusion { mut totals, pings, traces, flowless } = conclusion;
        totals.duplicates.add(self.flow_copies.count, self.flow_copies.frames);
        self.findings.on_totals(&totals, source.dropped);

        let mut report = Report::default();
        if !matches!(self.keep, Keep::Flow(_)) {
            self.coverage.on_totals(&totals);
            for ping in &pings {
                self.findings.on_ping(ping);
            }
            self.findings.on_flowless(&flowless);
            report.pings = pings;
            report.traceroutes = traces;
        }
        let (findings, not_lost) = self.findings.into_ranked();
        report.findings = findings;
        self.counts.lost_segments = self.counts.lost_segments.saturating_sub(not_lost.lost);
        self.counts.undecided_segments = self.counts.undecided_segments.saturating_sub(not_lost.undecided);
        report.unexplained = self.slowest.unexplained_by(&report.findings);
        (report.checked, report.unchecked) = self.coverage.finish();
        report.flows = self.flows.in_order(|flow| flow.id);
        for (kind, shortlist) in self.transactions {
            report
                .set_transactions(kind, shortlist.in_order(|transaction| transaction.common().first_frame()));
        }
        report.services = self.services.into_list();
        report.statements = self.statements.into_list();
        report.talkers = self.talkers.into_list();
        let protocols = largest_protocols(totals.protocols.iter().chain(self.flow_protocols.iter()));
        report.capture = capture_summary(source, totals, self.counts, protocols);
        report
    }
}

fn capture_summary(
    source: &SourceInfo,
    totals: CaptureTotals,
    counts: Counts,
    protocols: Vec<ProtocolShare>,
) -> CaptureSummary {
    let mut links: Vec<_> = source.interfaces.iter().map(|interface| interface.link.to_string()).collect();
    links.sort();
    links.dedup();
    CaptureSummary {
        files: source.names.clone(),
        format: source.format.clone(),
        links,
        comments: source.comments.clone(),
        packets: totals.packets,
        bytes: totals.bytes,
        start: totals.time_range.map(|(earliest, _)| earliest),
        duration: totals.duration(),
        truncated: source.truncated,
        duplicate_frames: totals.duplicates.count,
        snapped_frames: totals.snapped.count,
        malformed_frames: totals.malformed.count,
        incomplete_datagrams: totals.incomplete_datagrams,
        kernel_drops: source.dropped,
        counts,
        protocols,
        rtt: totals.rtt.summary(),
        rtt_samples: totals.rtt,
        throughput: totals.series,
    }
}

/// Adds up counts of packets and bytes by the protocol's name, and lists the sums, largest first.
fn largest_protocols(counts: impl Iterator<Item = (TopProtocol, u64, u64)>) -> Vec<ProtocolShare> {
    let mut by_name = HashMap::default();
    for (protocol, packets, bytes) in counts {
        let name = protocol.name();
        let layer = StackLayer::of_innermost(protocol);
        let share =
            by_name.entry(name.clone()).or_insert(ProtocolShare { name, layer, packets: 0, bytes: 0 });
        share.packets += packets;
        share.bytes += bytes;
    }
    let mut shares: Vec<_> = by_name.into_values().collect();
    sort_largest_first(&mut shares);
    if shares.len() > MAX_LISTED_PROTOCOLS {
        let name = TopProtocol::Header(NextLayer::Payload).name();
        let mut merged = shares.split_off(MAX_LISTED_PROTOCOLS - 1);
        merged.extend(shares.extract_if(.., |share| share.name == name));
        let packets = merged.iter().map(|share| share.packets).sum();
        let bytes = merged.iter().map(|share| share.bytes).sum();
        shares.push(ProtocolShare { name, layer: StackLayer::Payload, packets, bytes });
        sort_largest_first(&mut shares);
    }
    shares
}

fn sort_largest_first(shares: &mut [ProtocolShare]) {
    shares.sort_by(|a, b| b.bytes.cmp(&a.bytes).then_with(|| a.name.cmp(&b.name)));
}
