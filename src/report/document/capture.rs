//! What a report says of the whole capture: what it is, how large, what it holds, and its round trips.

use crate::base::amount::Unit;
use crate::base::text::{bytes, count, counted, duration, percent, rate};
use crate::report::{CaptureSummary, Report, words};
use crate::view::{Bar, Block, Cell, Diagram, Figure, Prose, Section, StackedBars, Tone, Value};

/// Below this many packets, a rate over time is only noise.
pub(crate) const PACKETS_FOR_A_CHART: u64 = 100;
/// Protocols that are named with their share. As many fit one line.
const NAMED_PROTOCOLS: usize = 6;
/// The sparkline and its caption fit 80 columns.
const SPARKLINE_BARS: usize = 48;
/// The rows of the histogram of round trips: enough to show a tail or a second peak.
const RTT_BINS: usize = 5;
/// Fewer samples than about ten to a bin make no shape.
const SAMPLES_FOR_A_HISTOGRAM: u64 = 50;

/// The opening as sentences and a sparkline, for a terminal.
pub(crate) fn in_sentences(report: &Report) -> Vec<Block> {
    let capture = &report.capture;
    let mut size = format!("{}, {}", counted(capture.packets, "packet"), bytes(capture.bytes));
    let (length, start) = (capture.duration, capture.start);
    let mut blocks = Vec::from_iter(narrowing(report));
    if let Some(scope) = &report.scope {
        size = format!(
            "{} of {}, {}",
            count(capture.packets),
            counted(scope.of_packets, "packet"),
            bytes(capture.bytes)
        );
        size.extend(length.map(|length| format!(" in {}", duration(length))));
    } else if let (Some(length), Some(start)) = (length, start) {
        size += &format!(" in {}, from {}", duration(length), start.to_the_second());
    }
    blocks.push(Block::paragraph(format!("{size} ({})", file_kind(capture))));
    blocks.extend(protocols(capture));
    if capture.packets >= PACKETS_FOR_A_CHART
        && let Some(throughput) = &capture.throughput
        && let Some(mean) = capture.mean_bits_per_sec()
    {
        let values = throughput.bits_per_sec().collect();
        let caption = format!("{} on average", rate(mean));
        blocks.push(Block::Sparkline { values, max_bars: SPARKLINE_BARS, caption });
    }
    blocks
}

/// What the report is narrowed to, if it is.
pub(crate) fn narrowing(report: &Report) -> Option<Block> {
    let scope = report.scope.as_ref()?;
    let mut text = match &scope.filter {
        Some(filter) => Prose::from("Only flows with a frame that matches ").code(filter),
        None => Prose::from("Only traffic"),
    };
    if let Some(range) = words::range(scope.since, scope.until) {
        text = text.text(format_args!(" {range}"));
        if let (Some(start), Some(length)) = (report.capture.start, scope.of_duration) {
            text = text.text(format_args!(
                ", in a capture of {} from {}",
                duration(length),
                start.to_the_second()
            ));
        }
        text = text.text(". A flow's own figures cover its whole life");
    }
    if scope.cut_flows > 0 {
        let flows = counted(scope.cut_flows, "flow");
        text = text.text(format_args!(
            ". The earliest traffic of {flows} is left out, as the match came too long after it"
        ));
    }
    Some(Block::Paragraph(Tone::Accent, text.text(".")))
}

/// When and how the capture was made, in one line.
pub(crate) fn origin(capture: &CaptureSummary) -> Block {
    match capture.start {
        Some(start) => Block::aside(format!("Captured {} · {}", start.to_the_second(), file_kind(capture))),
        None => Block::aside(file_kind(capture)),
    }
}

/// The capture's totals as labelled figures, for a web page.
pub(crate) fn totals(capture: &CaptureSummary) -> Block {
    let counts = &capture.counts;
    let mut figures = vec![
        Figure::new("Packets", Value::Count(capture.packets)),
        Figure::new("Bytes", Value::Bytes(capture.bytes)),
        Figure::new("Duration", Cell::from(capture.duration).or_blank()),
        Figure::new("Flows", Value::Count(counts.flows())),
        Figure::new("Median RTT", Cell::from(capture.rtt.p50).or_blank()),
    ];
    if counts.wire_segments > 0 {
        let share = percent(counts.retransmissions as f64 / counts.wire_segments as f64);
        figures.push(Figure::new("Resent segments", format!("{} ({share})", count(counts.retransmissions))));
    }
    Block::Figures(figures)
}

/// The histogram of all flows' round trips. `None` if they are few, or so alike that the median says it all.
pub(crate) fn round_trips(capture: &CaptureSummary) -> Option<Section> {
    let rtt = &capture.rtt;
    let is_spread = rtt.max? / 2 > rtt.min?;
    if rtt.samples < SAMPLES_FOR_A_HISTOGRAM || !is_spread {
        return None;
    }
    let mut bars = Vec::new();
    for bin in capture.rtt_histogram(RTT_BINS) {
        let label = format!("{} to {}", duration(bin.from), duration(bin.to));
        bars.push(Bar { label, parts: vec![Some(bin.samples as f64)] });
    }
    let histogram = Diagram::Bars(StackedBars { unit: Unit::Count, legend: vec!["Samples".into()], bars });
    let note = format!("{}, median {}", counted(rtt.samples, "sample"), duration(rtt.p50?));
    Some(Section::new("Round trips", vec![histogram.into()]).with_note(note))
}

/// The file's format and link types, such as "pcapng, Ethernet, cut short".
fn file_kind(capture: &CaptureSummary) -> String {
    let mut parts = vec![capture.format.as_str()];
    parts.extend(capture.links.iter().map(String::as_str));
    if capture.truncated {
        parts.push("cut short");
    }
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

/// A line with the [`protocol_shares`].
pub(crate) fn protocols(capture: &CaptureSummary) -> Option<Block> {
    Some(Block::paragraph(format!("By bytes: {}", protocol_shares(capture)?)))
}

/// The largest protocols by bytes, such as "HTTP 95%, DNS 5.0%". `None` if the capture has no bytes.
pub(crate) fn protocol_shares(capture: &CaptureSummary) -> Option<String> {
    let total: u64 = capture.protocols.iter().map(|protocol| protocol.bytes).sum();
    if total == 0 {
        return None;
    }
    let mut parts = Vec::new();
    for protocol in capture.protocols.iter().take(NAMED_PROTOCOLS) {
        parts.push(format!("{} {}", protocol.name, percent(protocol.bytes as f64 / total as f64)));
    }
    if capture.protocols.len() > NAMED_PROTOCOLS {
        parts.push(format!("{} more", capture.protocols.len() - NAMED_PROTOCOLS));
    }
    Some(parts.join(", "))
}
