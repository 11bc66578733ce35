//! One flow in detail.

use super::words;
use crate::app::PROXIED;
use crate::metrics::Limit;
use crate::metrics::flow::{Direction, FlowRecord, Protocol};
use crate::page::Column::{Left, Right};
use crate::page::{ACCENT, BOLD, PLAIN, Page, or_unknown, sparkline, styled};
use crate::text::{bytes, count, counted, duration, percent, rate};
use crate::units::Span;

pub fn details(page: &mut Page, flow: &FlowRecord) {
    let application = flow.application.map(|name| format!(" ({name})")).unwrap_or_default();
    page.paragraph(
        0,
        BOLD,
        &format!("Flow {}: {} {} → {}{application}", flow.id, flow.protocol, flow.client, flow.server),
    );
    let state = flow.state.map(|state| format!(", {state:?}").to_lowercase()).unwrap_or_default();
    let (frames, filter) =
        (format!("{} to {}", flow.first_frame, flow.last_frame), format!("frame.flow == {}", flow.id));
    page.paragraph(
        2,
        PLAIN,
        &format!(
            "{} in {}{state}; frames {frames}; filter: {filter}",
            counted(flow.packets(), "packet"),
            duration(flow.duration)
        ),
    );
    let Some(delays) = flow.delays else { return };
    let (rtt, time) = (flow.rtt, |time: Option<Span>| or_unknown(time, duration));
    let sentences = [
        flow.handshake_rtt.map(|rtt| format!("The handshake took {}.", duration(rtt))),
        Some(match rtt.samples {
            0 => "The capture shows no whole round trip.".to_owned(),
            samples => format!(
                "RTT over {}: least {}, median {}, 95% {}, most {}.",
                counted(samples, "sample"),
                time(rtt.min),
                time(rtt.p50),
                time(rtt.p95),
                time(rtt.max)
            ),
        }),
        delays.jitter.map(|jitter| {
            format!(
                "Smoothed {}, jitter {}, queueing {}.",
                time(delays.smoothed_rtt),
                duration(jitter),
                time(delays.queueing)
            )
        }),
        delays.client_leg.zip(delays.server_leg).map(|(client, server)| {
            format!(
                "From the capture point it is {} to the client and back, and {} to the server.",
                duration(client),
                duration(server)
            )
        }),
        flow.handshake_rtt.zip(rtt.p50).filter(|&(first, usual)| first > PROXIED.max(usual * 10)).map(|_| {
            "Data was acknowledged far sooner than the handshake was answered. If a proxy or a virtual machine's NAT did \
             that, RTT, loss and limits describe only the path to it."
                .to_owned()
        }),
    ];
    page.paragraph(2, PLAIN, &sentences.into_iter().flatten().collect::<Vec<_>>().join(" "));
}

fn range(low: Option<u32>, high: Option<u32>) -> Option<String> {
    low.zip(high).map(|(low, high)| {
        if low == high {
            bytes(low.into())
        } else {
            format!("{} to {}", bytes(low.into()), bytes(high.into()))
        }
    })
}

/// A label, and the figure for a direction. A row is left out when neither direction has its figure.
type Row = (&'static str, fn(&Direction) -> Option<String>);

fn events(direction: &Direction, pick: fn(&crate::flow::tcp::Trouble) -> u64) -> Option<String> {
    direction.trouble.as_deref().map(pick).filter(|&events| events > 0).map(count)
}

const TCP_ROWS: &[Row] = &[
    ("Distinct payload", |d| Some(bytes(d.unique_bytes))),
    ("Segments on the wire", |d| {
        Some(count(d.wire_segments)).filter(|_| d.wire_segments != d.volume.data_segments)
    }),
    ("Segment size", |d| range(d.sizes?.segment_min, d.sizes?.segment_max)),
    ("Full segment (MSS)", |d| d.sizes?.mss.map(|mss| format!("{mss} B"))),
    ("Receiver's window", |d| range(d.sizes?.window_min, d.sizes?.window_max)),
    ("Goodput", |d| d.goodput_bps.filter(|_| d.wire_segments > 1).map(|bps| rate(bps as f64))),
    ("Bottleneck", |d| {
        let bound = if d.limited_by == Some(Limit::Link) { "about" } else { "at least" };
        d.bulk.as_ref()?.bottleneck_bps.map(|bps| format!("{bound} {}", rate(bps as f64)))
    }),
    ("Lost", |d| Some(format!("{} ({})", count(d.lost_segments?), percent(d.loss_share()?)))),
    ("  before the capture point", |d| events(d, |trouble| trouble.lost_before.count)),
    ("  after it", |d| events(d, |trouble| trouble.lost_after.count)),
    ("Resent", |d| d.retransmissions.map(count)),
    ("  fast", |d| events(d, |trouble| trouble.fast)),
    ("  after a timeout", |d| events(d, |trouble| trouble.timeouts)),
    ("  as a tail probe", |d| events(d, |trouble| trouble.tail_probes)),
    ("  of these, needlessly", |d| events(d, |trouble| trouble.needless.count)),
    ("Waiting for resends", |d| {
        d.trouble.as_ref().map(|trouble| trouble.recovery).filter(|&time| time > Span::ZERO).map(duration)
    }),
    ("Out of order", |d| d.out_of_order.map(count)),
    ("Reordered further on", |d| events(d, |trouble| trouble.reordered_beyond.count)),
    ("Duplicated", |d| events(d, |trouble| trouble.duplicated.count + trouble.duplicated_beyond.count)),
    ("Missed by the capture", |d| d.missed_bytes.map(bytes)),
];

const COMMON_ROWS: &[Row] = &[
    ("Packets", |d| Some(count(d.volume.packets))),
    ("Packets with data", |d| Some(count(d.volume.data_segments))),
    ("Payload", |d| Some(bytes(d.volume.payload_bytes))),
    ("Throughput", |d| d.throughput_bps.map(|bps| rate(bps as f64))),
];

pub fn directions(page: &mut Page, flow: &FlowRecord) {
    page.blank();
    let rows = COMMON_ROWS
        .iter()
        .chain(if flow.protocol == Protocol::Tcp { TCP_ROWS } else { &[] })
        .filter_map(|(label, figure)| {
            let [up, down] = [&flow.client_to_server, &flow.server_to_client].map(figure);
            (up.is_some() || down.is_some())
                .then(|| vec![label.into(), up.unwrap_or_default().into(), down.unwrap_or_default().into()])
        });
    page.table(&[Left(""), Right("Client to server"), Right("Server to client")], rows);

    for (bulk, from) in flow
        .directions()
        .into_iter()
        .filter_map(|(direction, from, _)| Some((direction.bulk.as_ref()?, from)))
    {
        page.heading("What held it back", format_args!("data from {from}"));
        let rows = words::limits(bulk).into_iter().map(|limit| {
            vec![
                percent(bulk.limits.share(limit)).into(),
                duration(bulk.limits.time(limit)).into(),
                limit.meaning().into(),
            ]
        });
        page.table(&[Right(""), Right(""), Left("")], rows);
        let rates: Vec<_> = bulk.series.bits_per_sec().collect();
        let peak = rate(rates.iter().copied().fold(0.0, f64::max));
        page.line([
            "  ".into(),
            styled(ACCENT, sparkline(&rates, page.width.saturating_sub(24))),
            format!("  up to {peak}").into(),
        ]);
    }
}
