//! The report on one flow: its round trips, findings, figures for each direction, and transactions.

use super::{FINDINGS, ROWS, SERVICE_ROWS, findings, tables, time_budgets};
use crate::analysis::Conclusion;
use crate::base::text::{bytes, count, counted, duration, rate};
use crate::base::units::TimeDelta;
use crate::capture::SourceInfo;
use crate::metrics::flow::{BulkDetails, Delays, Direction, Endpoint, FlowRecord};
use crate::metrics::{Record, Turns};
use crate::proto::delivery::{Delivery, RtpStream};
use crate::proto::registry::TRANSACTION_KINDS;
use crate::report::tables::TableKind;
use crate::report::{Builder, Keep, Report, words};
use crate::tcp::RecoveryStats;
use crate::view::{Block, Cell, Document, Heading, Section, Table, Tone, UNKNOWN, Value, or_unknown};

/// [`one_flow_of_many`] covers this many of a flow's transactions, so that the UI can make it for each draw.
const MAX_TRANSACTIONS: usize = 200;

/// The report on `flow`. `report` should have kept only that flow.
pub(crate) fn one_flow(report: &Report, flow: &FlowRecord) -> Document {
    let mut title = format!("Flow {}: {} {} → {}", flow.id, flow.protocol, flow.client, flow.server);
    if let Some(application) = flow.application {
        title += &format!(" ({application})");
    }
    let mut sections = vec![findings::section(report, FINDINGS), directions(flow)];
    for (direction, sender, _) in flow.directions() {
        if let Some(delivery) = direction.delivery.as_ref().filter(|delivery| !delivery.streams.is_empty()) {
            sections.push(rtp_streams(&delivery.streams, sender));
        }
        if let Some(bulk) = &direction.bulk {
            sections.push(limits(bulk, sender));
        }
    }
    for &kind in TRANSACTION_KINDS {
        sections.extend(tables::sections(TableKind::Transactions(kind), report, usize::MAX));
    }
    sections.extend(tables::sections(TableKind::Services, report, SERVICE_ROWS));
    sections.extend(time_budgets::of_one_flow(report, ROWS));
    Document { title: title.into(), subtitle: None, lead: overview(flow), sections }
}

/// The report on `flow` from a `report` that has kept other flows too. Its findings are about that flow alone.
pub(crate) fn one_flow_of_many(report: &Report, flow: &FlowRecord) -> Document {
    let mut builder = Builder::new(Keep::Flow(flow.id));
    let mut transactions = report.transactions_of_flow(flow.id).fuse();
    for transaction in transactions.by_ref().take(MAX_TRANSACTIONS) {
        builder.add(&Record::Transaction(dyn_clone::clone_box(transaction)));
    }
    builder.add(&Record::Flow(Box::new(flow.clone())));
    let own_report = builder.finish(Conclusion::default(), &SourceInfo::default());

    let mut document = one_flow(&own_report, flow);
    if transactions.next().is_some() {
        let caveat = format!("Only its first {MAX_TRANSACTIONS} messages are judged and listed here.");
        document.lead.insert(0, Block::Notice(Tone::Warning, caveat.into()));
    }
    document
}

/// The flow's size and place in the capture, and its round trips.
fn overview(flow: &FlowRecord) -> Vec<Block> {
    let mut extent = format!("{} in {}", counted(flow.packets(), "packet"), duration(flow.duration));
    if let Some(state) = flow.state {
        extent += &format!(", {}", words::state(state));
    }
    extent +=
        &format!("; frames {} to {}; filter: frame.flow == {}", flow.first_frame, flow.last_frame, flow.id);

    let mut blocks = vec![Block::paragraph(extent)];
    if let Some(sentences) = words::whereabouts(flow) {
        blocks.push(Block::paragraph(sentences));
    }
    if let Some(delays) = &flow.delays {
        blocks.push(Block::paragraph(delay_sentences(flow, delays).join(" ")));
    }
    blocks
}

fn time_or_unknown(time: Option<TimeDelta>) -> String {
    or_unknown(time, duration)
}

fn delay_sentences(flow: &FlowRecord, delays: &Delays) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(rtt) = flow.handshake_rtt {
        sentences.push(format!("The handshake took {}.", duration(rtt)));
    }
    sentences.push(rtt_sentence(flow));
    if let Some(jitter) = delays.jitter {
        let smoothed = time_or_unknown(delays.smoothed_rtt);
        let queueing = time_or_unknown(delays.queueing);
        sentences.push(format!("Smoothed {smoothed}, jitter {}, queueing {queueing}.", duration(jitter)));
    }
    if let (Some(client_leg), Some(server_leg)) = (delays.client_leg, delays.server_leg) {
        sentences.push(format!(
            "From the capture point it is {} to the client and back, and {} to the server.",
            duration(client_leg),
            duration(server_leg)
        ));
    }
    if delays.acked_by_proxy {
        let caveat = "A proxy or a virtual machine's NAT acknowledged data in the server's name, so the RTT is from \
                      the handshake and the server's answers. Loss describes only the path to the proxy.";
        sentences.push(caveat.to_owned());
    }
    if let Some(turns) = &flow.turns {
        sentences.push(turns_sentence(turns));
    }
    sentences
}

fn rtt_sentence(flow: &FlowRecord) -> String {
    let rtt = &flow.rtt;
    if rtt.samples > 0 {
        let [least, median, p95, most] = [rtt.min, rtt.p50, rtt.p95, rtt.max].map(time_or_unknown);
        let samples = counted(rtt.samples, "sample");
        format!("RTT over {samples}: least {least}, median {median}, 95% {p95}, most {most}.")
    } else if let Some(bound) = flow.rtt_at_most {
        format!("The RTT is at most {}; the capture has no sample of the path alone.", duration(bound))
    } else {
        "The capture shows no whole round trip.".to_owned()
    }
}

fn turns_sentence(turns: &Turns) -> String {
    let how_often = if turns.count == 1 { "once".to_owned() } else { counted(turns.count, "time") };
    let (Some(median), Some(most)) = (turns.server.p50, turns.server.max) else {
        return format!("The server answered {how_often}.");
    };
    let wait = if turns.count == 1 {
        duration(most)
    } else {
        format!("a median of {} and at most {}", duration(median), duration(most))
    };
    format!("The server answered {how_often}, after {wait} of its own time.")
}

/// A row of the table of directions: its label, and the function that gives its figure for one direction.
type DirectionRow = (&'static str, fn(&Direction) -> Option<String>);

const COMMON_ROWS: &[DirectionRow] = &[
    ("Packets", |sent| Some(count(sent.volume.packets))),
    ("Packets with data", |sent| Some(count(sent.volume.data_segments))),
    // The two counts differ only where segmentation offload joined segments into one frame.
    ("Segments on the wire", |sent| {
        (sent.wire_segments != sent.volume.data_segments).then(|| count(sent.wire_segments))
    }),
    ("Payload", |sent| Some(bytes(sent.volume.payload_bytes))),
    ("Throughput", |sent| Some(rate(sent.throughput_bps? as f64))),
];

/// The rows of TCP and of decrypted QUIC.
const RELIABLE_ROWS: &[DirectionRow] = &[
    ("Distinct payload", |sent| Some(bytes(sent.unique_bytes))),
    ("Segment size", |sent| Some(size_range(sent.sizes?.segment_min?, sent.sizes?.segment_max?))),
    ("Full segment (MSS)", |sent| Some(format!("{} B", sent.sizes?.mss?))),
    ("Receiver's window", |sent| Some(size_range(sent.sizes?.window_min?, sent.sizes?.window_max?))),
    ("Goodput", |sent| Some(rate(sent.goodput_bps? as f64))),
    ("Bottleneck", bottleneck),
    ("Lost", words::lost_segments),
    ("  before the capture point", |sent| recovery_count(sent, |stats| stats.lost_before.count)),
    ("  after it", |sent| recovery_count(sent, |stats| stats.lost_after.count)),
    ("Resent", |sent| sent.retransmissions.map(count)),
    ("  fast", |sent| recovery_count(sent, |stats| stats.fast)),
    ("  after a timeout", |sent| recovery_count(sent, |stats| stats.timeouts)),
    ("  as a tail probe", |sent| recovery_count(sent, |stats| stats.tail_probes)),
    ("  of these, needlessly", |sent| recovery_count(sent, |stats| stats.spurious.count)),
    ("Waiting for resends", recovery_time),
    ("Out of order", |sent| sent.out_of_order.map(count)),
    ("Reordered further on", |sent| recovery_count(sent, |stats| stats.reordered_after.count)),
    ("Duplicated", |sent| {
        recovery_count(sent, |stats| stats.duplicated.count + stats.duplicated_after.count)
    }),
    ("Missed by the capture", |sent| sent.missed_bytes.map(bytes)),
];

/// The rows of UDP that numbers its packets.
const NUMBERED_ROWS: &[DirectionRow] = &[
    ("Sent, by their numbers", |sent| Some(count(sent.delivery.as_ref()?.sent))),
    ("Lost", words::lost_segments),
    ("  before the capture point", |sent| delivery_count(sent, |delivery| delivery.lost_before.count)),
    ("  after it", lost_after_capture_point),
    ("Lost, or their echoes", |sent| delivery_count(sent, |delivery| delivery.lost_either_way.count)),
    ("Out of order", |sent| sent.out_of_order.map(count)),
    ("Duplicated", |sent| delivery_count(sent, |delivery| delivery.duplicated.count)),
    ("Missed by the capture", |sent| delivery_count(sent, |delivery| delivery.missed.count)),
    ("Jitter, mean", |sent| sent.jitter().map(duration)),
    ("  highest", |sent| Some(duration(sent.delivery.as_ref()?.jitter?.max))),
    ("  at the end", |sent| Some(duration(sent.delivery.as_ref()?.jitter?.last))),
];

/// The count that `pick` takes from a direction's numbered packets, unless it is zero.
fn delivery_count(direction: &Direction, pick: fn(&Delivery) -> u64) -> Option<String> {
    let packets = pick(direction.delivery.as_ref()?);
    (packets > 0).then(|| count(packets))
}

/// Only the receiver can tell what was lost after the capture point.
fn lost_after_capture_point(direction: &Direction) -> Option<String> {
    if direction.delivery.as_ref()?.is_confirmed {
        delivery_count(direction, |delivery| delivery.lost_after.count)
    } else {
        Some(UNKNOWN.to_owned())
    }
}

fn size_range(least: u32, most: u32) -> String {
    if least == most {
        bytes(least.into())
    } else {
        format!("{} to {}", bytes(least.into()), bytes(most.into()))
    }
}

fn bottleneck(direction: &Direction) -> Option<String> {
    let bulk = direction.bulk.as_ref()?;
    let qualifier = if bulk.had_link_alone { "about" } else { "at least" };
    Some(format!("{qualifier} {}", rate(bulk.bottleneck_bps? as f64)))
}

/// The count that `pick` takes from a direction's recovery, unless it is zero.
fn recovery_count(direction: &Direction, pick: fn(&RecoveryStats) -> u64) -> Option<String> {
    let events = pick(direction.recovery_stats()?);
    (events > 0).then(|| count(events))
}

/// The time that a direction waited for retransmissions, unless it is zero.
fn recovery_time(direction: &Direction) -> Option<String> {
    let waited = direction.recovery_stats()?.recovery_time;
    (waited > TimeDelta::ZERO).then(|| duration(waited))
}

/// The figures of the two directions side by side. A row is left out when neither has its figure.
fn directions(flow: &FlowRecord) -> Section {
    let own_rows = if flow.has_acks() { RELIABLE_ROWS } else { NUMBERED_ROWS };
    let mut rows = Vec::new();
    for &(label, figure_of) in COMMON_ROWS.iter().chain(own_rows) {
        let up = figure_of(&flow.client_to_server);
        let down = figure_of(&flow.server_to_client);
        if up.is_some() || down.is_some() {
            rows.push(vec![label.into(), Cell::from(up).or_blank(), Cell::from(down).or_blank()]);
        }
    }
    let headings =
        [Heading::left(""), Heading::right("Client to server"), Heading::right("Server to client")];
    Section::new("", vec![Block::Table(Table::new(headings, rows))])
}

/// The figures of each source of RTP in one direction.
fn rtp_streams(streams: &[RtpStream], sender: &Endpoint) -> Section {
    let rows = streams.iter().map(|stream| {
        vec![
            format!("{:#010x}", stream.ssrc).into(),
            Value::Number(stream.payload_type.into()).into(),
            stream.clock_rate.map(|hertz| format!("{} Hz", count(hertz.into()))).into(),
            Value::Count(stream.sent).into(),
            Cell::known(stream.lost, Value::Count),
            Value::Count(stream.out_of_order).into(),
            stream.jitter.into(),
        ]
    });
    let figures = ["Type", "Clock", "Sent", "Lost", "Out of order", "Jitter"].map(Heading::right);
    let table = Table::new([[Heading::left("SSRC")].as_slice(), &figures].concat(), rows);
    Section::new("RTP streams", vec![Block::Table(table)]).with_note(format_args!("from {sender}"))
}

/// What held a bulk transfer back, and its rate over time.
fn limits(bulk: &BulkDetails, sender: &Endpoint) -> Section {
    let rows = words::limits(bulk).into_iter().map(|limit| {
        vec![
            Value::Share(bulk.limits.share(limit)).into(),
            bulk.limits.time(limit).into(),
            limit.meaning().into(),
        ]
    });
    let table = Table::new([Heading::right(""), Heading::right(""), Heading::left("")], rows);
    let values: Vec<_> = bulk.series.bits_per_sec().collect();
    let peak = values.iter().copied().fold(0.0, f64::max);
    let rates = Block::Sparkline { values, max_bars: usize::MAX, caption: format!("up to {}", rate(peak)) };
    Section::new("What held it back", vec![Block::Table(table), rates])
        .with_note(format_args!("data from {sender}"))
}
