//! Folds records into a report. With [`Keep::Top`], its memory does not grow with the capture.

use foldhash::HashMap;

use super::coverage::Coverage;
use super::services::Services;
use super::shortlist::Shortlist;
use super::statements::Statements;
use super::talkers::Talkers;
use super::unexplained::SlowestRequest;
use super::{CaptureSummary, Counts, ProtocolShare, Report, ScopeSummary};
use crate::analysis::Conclusion;
use crate::base::units::{FlowId, TimeDelta, Timestamp};
use crate::capture::SourceInfo;
use crate::decode::NextLayer;
use crate::fields::StackLayer;
use crate::findings::Findings;
use crate::flow::EventCount;
use crate::metrics::Record;
use crate::metrics::capture::{CaptureTotals, ProtocolTotals, TopProtocol};
use crate::metrics::flow::{Excerpt, FlowRecord, TransportProtocol};
use crate::metrics::frame::Measures;
use crate::metrics::scope::ScopeTotals;
use crate::proto::registry::TRANSACTION_KINDS;
use crate::proto::transaction::{PerKind, Rank, Transaction};
use crate::tcp::RecoveryStats;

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
    /// The shortest RTT sample that any of the flows has kept.
    least_rtt: Option<TimeDelta>,
    findings: Findings,
    coverage: Coverage,
    slowest: SlowestRequest,
    /// `None` in a report that lists no services.
    services: Option<Services>,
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
        Builder::with_room(keep, room)
    }

    /// Starts a report on the whole capture or on `only_flow`, with room for `rows` of the records of each kind.
    pub(crate) fn with_rows(only_flow: Option<FlowId>, rows: usize) -> Builder {
        match only_flow {
            Some(flow) => Builder::with_room(Keep::Flow(flow), rows.max(1)),
            None => Builder::new(Keep::Top(rows)),
        }
    }

    fn with_room(keep: Keep, room: usize) -> Builder {
        Builder {
            keep,
            flows: Shortlist::new(room, FlowRecord::bytes, |flow| Some(flow.first_frame)),
            transactions: PerKind::from_fn(|_| {
                Shortlist::new(room, <dyn Transaction>::rank, |transaction| {
                    transaction.common().first_frame()
                })
            }),
            counts: Counts::default(),
            flow_protocols: ProtocolTotals::default(),
            flow_copies: EventCount::default(),
            least_rtt: None,
            findings: Findings::default(),
            coverage: Coverage::default(),
            slowest: SlowestRequest::default(),
            services: Some(Services::default()),
            statements: Statements::default(),
            talkers: Talkers::default(),
        }
    }

    /// Has each list also keep its `count` newest records, however small or quick they are.
    pub(crate) fn with_newest(mut self, count: usize) -> Builder {
        self.flows.keep_newest(count);
        for &kind in TRANSACTION_KINDS {
            self.transactions[kind].keep_newest(count);
        }
        self
    }

    /// Has it list no services. Each busy one holds a histogram, which a report that is only judged can do without.
    pub(crate) fn without_services(self) -> Builder {
        Builder { services: None, ..self }
    }

    /// Takes note of a record outside the report's scope, which may explain those within.
    pub(crate) fn add_context(&mut self, record: &Record) {
        if let Record::Flow(flow) = record {
            self.flow_copies.merge(&flow.copies);
        }
        if !matches!(self.keep, Keep::Flow(_)) {
            self.findings.on_context(record);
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
                if let Some(services) = &mut self.services {
                    services.add(transaction.as_ref(), &common);
                }
                self.statements.add(transaction.as_ref());
                self.slowest.on_transaction(transaction.as_ref());
                self.transactions[kind].offer(transaction.as_ref());
            }
        }
    }

    fn count_flow(&mut self, flow: &FlowRecord) {
        let packets = flow.excerpt.as_ref().map_or_else(|| flow.packets(), |excerpt| excerpt.packets);
        self.flow_protocols.add(flow.top_protocol, packets, flow.bytes_in_scope());
        self.flow_copies.merge(&flow.copies);
        self.talkers.add(flow);
        self.least_rtt = self.least_rtt.into_iter().chain(flow.rtt.min).min();
        match flow.protocol {
            TransportProtocol::Tcp => self.counts.tcp_flows += 1,
            TransportProtocol::Udp => self.counts.udp_flows += 1,
        }
        if !flow.has_acks() {
            return;
        }
        if let Some(excerpt) = &flow.excerpt {
            return self.count_excerpt(flow, excerpt);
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

    /// Counts the segments of the part of `flow` that lies within the report's range of time.
    fn count_excerpt(&mut self, flow: &FlowRecord, excerpt: &Excerpt) {
        let stats = || flow.directions().into_iter().filter_map(|(direction, ..)| direction.recovery_stats());
        // Only the flow's end shows that some of its drops were the capturing host's, and none of the network's.
        let lost = excerpt.segments.net_lost().min(stats().map(RecoveryStats::lost_at_least).sum());
        self.counts.wire_segments += excerpt.segments.net_sent();
        self.counts.retransmissions += excerpt.retransmissions;
        self.counts.lost_segments += lost;
        if !excerpt.troubles.is_empty() {
            self.counts.undecided_segments += stats().map(|stats| stats.undecided.count).sum::<u64>();
        }
    }

    /// Completes the report with what the analysis knows only at the end, and with what `source` says of itself.
    pub(crate) fn finish(mut self, conclusion: Conclusion, source: &SourceInfo) -> Report {
        let Conclusion { mut totals, pings, traces, flowless, scope, .. } = conclusion;
        totals.duplicates.add(self.flow_copies.count, self.flow_copies.frames);
        self.findings.on_totals(&totals, source.dropped);

        let earliest = totals.time_range.map(|(earliest, _)| earliest);
        let mut report = Report::default();
        report.scope = scope.map(|scope| narrow_totals(&mut totals, *scope, self.least_rtt));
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
        report.lists_newest = self.flows.keeps_newest();
        report.flows = self.flows.in_order();
        // The packets of one A-MSDU may start several flows in the same frame.
        report.flows.sort_by_key(|flow| flow.id);
        for (kind, shortlist) in self.transactions {
            report.set_transactions(kind, shortlist.in_order());
        }
        report.services = self.services.map(Services::into_list).unwrap_or_default();
        report.statements = self.statements.into_list();
        report.talkers = self.talkers.into_list(if let Keep::Top(rows) = self.keep { rows } else { 0 });
        let protocols = largest_protocols(totals.protocols.iter().chain(self.flow_protocols.iter()));
        report.capture = capture_summary(source, earliest, totals, self.counts, protocols);
        report
    }
}

/// Narrows `totals` to those of `scope`, and describes that. `least_rtt` is the shortest sample of its flows.
fn narrow_totals(
    totals: &mut CaptureTotals,
    scope: ScopeTotals,
    least_rtt: Option<TimeDelta>,
) -> ScopeSummary {
    let ScopeTotals { filter, since, until, mut traffic, cut_flows } = scope;
    let summary = ScopeSummary {
        filter,
        since,
        until,
        of_packets: totals.packets,
        of_duration: totals.duration(),
        cut_flows,
    };
    // The analysis knows more than the figures of single frames do, so its totals stay if they cover the same frames.
    if traffic.packets < totals.packets {
        // A flow gives up its samples if the capture's clock turns out to be too coarse for them.
        traffic.rtt = least_rtt
            .map(|least| traffic.rtt.without_below(least - Measures::RTT_ROUNDING))
            .unwrap_or_default();
        totals.replace_traffic(traffic);
    }
    summary
}

/// `start` is the time of the whole capture's earliest frame, which narrowed `totals` no longer have.
fn capture_summary(
    source: &SourceInfo,
    start: Option<Timestamp>,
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
        start,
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
