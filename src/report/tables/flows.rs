//! The columns of the table of flows.

use std::sync::LazyLock;

use crate::base::process::Process;
use crate::base::text::duration;
use crate::metrics::flow::{ConnectionState, Direction, Endpoint, FlowRecord, TransportProtocol};
use crate::report::words;
use crate::view::{Cell, ColumnDef, Fit, Heading, Tabulated, Tone, Value};

type Def = ColumnDef<FlowRecord>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = shown_columns();
    columns.extend(first_exported_columns());
    columns.extend(direction_columns("c2s_", |flow| &flow.client_to_server));
    columns.extend(direction_columns("s2c_", |flow| &flow.server_to_client));
    columns.extend(last_exported_columns());
    columns.extend(process_columns("client_", |flow| &flow.client_process));
    columns.extend(process_columns("server_", |flow| &flow.server_process));
    columns
});

impl Tabulated for FlowRecord {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// The columns for people. Most sum up both directions, which the export gives apart.
fn shown_columns() -> Vec<Def> {
    vec![
        Def::shown(Heading::right("N"), |flow| flow.id).exported_as("flow"),
        Def::shown(Heading::new("Client", Fit::Address(15)).drop_order(1), |flow| {
            endpoint(&flow.client).abbreviated_as(flow.client.ip)
        }),
        Def::shown(Heading::new("Server", Fit::Address(21)), |flow| endpoint(&flow.server)),
        Def::shown(Heading::left("Proto").drop_order(3), words::protocol),
        Def::shown(Heading::new("Process", Fit::Shrinks(10)).drop_order(2).rare(), |flow| {
            words::processes(flow).map(Cell::from).unwrap_or_default()
        }),
        Def::shown(Heading::left("Container").drop_order(5).rare().extra(), containers),
        Def::shown(Heading::right("Packets").drop_order(6).extra(), |flow| Value::Count(flow.packets())),
        Def::shown(Heading::right("Bytes"), |flow| Value::Bytes(flow.bytes())),
        Def::shown(Heading::right("Lasted").drop_order(5).extra(), |flow| flow.duration),
        Def::shown(Heading::right("RTT").drop_order(2), rtt),
        Def::shown(Heading::right("Rate").drop_order(2), rate),
        Def::shown(Heading::right("Loss").drop_order(2), loss),
        Def::shown(Heading::right("Jitter").drop_order(3).rare(), jitter),
        Def::shown(Heading::left("Limit").drop_order(4), limit),
    ]
}

/// The exported columns that come before those of the directions.
fn first_exported_columns() -> Vec<Def> {
    vec![
        Def::exported("first_frame", |flow| flow.first_frame),
        Def::exported("protocol", |flow| match flow.protocol {
            TransportProtocol::Tcp => "tcp",
            TransportProtocol::Udp => "udp",
        }),
        Def::exported("application", |flow| flow.application),
        Def::exported("client_ip", |flow| flow.client.ip),
        Def::exported("client_port", |flow| Value::Number(flow.client.port.into())),
        Def::exported("server_ip", |flow| flow.server.ip),
        Def::exported("server_port", |flow| Value::Number(flow.server.port.into())),
        Def::exported("server_name", |flow| flow.server.name.clone()),
        Def::exported("state", |flow| flow.state.map(words::state)),
        Def::exported("duration_s", |flow| Value::Seconds(flow.duration)),
        Def::exported("handshake_rtt_ms", |flow| flow.handshake_rtt),
        Def::exported("rtt_min_ms", |flow| flow.rtt.min),
        Def::exported("rtt_p50_ms", |flow| flow.rtt.p50),
        Def::exported("rtt_p95_ms", |flow| flow.rtt.p95),
        Def::exported("rtt_p99_ms", |flow| flow.rtt.p99),
        Def::exported("rtt_max_ms", |flow| flow.rtt.max),
        Def::exported("rtt_samples", |flow| Value::Count(flow.rtt.samples)),
    ]
}

/// The exported columns of one direction, whose names start with `prefix`.
fn direction_columns(prefix: &str, direction_of: fn(&FlowRecord) -> &Direction) -> Vec<Def> {
    let column =
        |name, cell: fn(&Direction) -> Cell| ColumnDef::exported(name, cell).within(prefix, direction_of);
    vec![
        column("packets", |sent| Value::Count(sent.volume.packets).into()),
        column("bytes", |sent| Value::Bytes(sent.volume.bytes).into()),
        column("data_segments", |sent| Value::Count(sent.volume.data_segments).into()),
        column("wire_segments", |sent| Value::Count(sent.wire_segments).into()),
        column("payload_bytes", |sent| Value::Bytes(sent.volume.payload_bytes).into()),
        column("unique_bytes", |sent| Value::Bytes(sent.unique_bytes).into()),
        column("retransmissions", |sent| Cell::known(sent.retransmissions, Value::Count)),
        column("out_of_order", |sent| Cell::known(sent.out_of_order, Value::Count)),
        column("lost_segments", |sent| Cell::known(sent.lost_segments, Value::Count)),
        column("missed_bytes", |sent| Cell::known(sent.missed_bytes, Value::Bytes)),
        column("goodput_bps", |sent| Cell::known(sent.goodput_bps, Value::Rate)),
        column("limited_by", |sent| sent.limited_by.map(|limit| limit.name()).into()),
    ]
}

/// The exported columns that come after those of the directions, and before those of each end's process.
fn last_exported_columns() -> Vec<Def> {
    vec![
        Def::exported("rtt_at_most_ms", |flow| flow.rtt_at_most),
        Def::exported("turns", |flow| flow.turns.map(|turns| Value::Count(turns.count))),
        Def::exported("server_p50_ms", |flow| flow.turns.and_then(|turns| turns.server.p50)),
        Def::exported("server_max_ms", |flow| flow.turns.and_then(|turns| turns.server.max)),
        Def::exported("vni", |flow| Some(Value::Number(flow.tenant?.vni()?.into()))),
        Def::exported("vlans", |flow| Cell::spaced(flow.tenant.iter().flat_map(|tenant| tenant.vlans()))),
        Def::exported("translated_client", |flow| flow.translated.as_ref().map(|nat| nat.client.to_string())),
        Def::exported("translated_server", |flow| flow.translated.as_ref().map(|nat| nat.server.to_string())),
        Def::exported("process", |flow| flow.process.as_ref().map(|process| process.name.clone())),
        Def::exported("pid", |flow| Some(Value::Number(flow.process.as_ref()?.pid.into()))),
        Def::exported("c2s_jitter_ms", |flow| flow.client_to_server.jitter()),
        Def::exported("s2c_jitter_ms", |flow| flow.server_to_client.jitter()),
        Def::exported("container", |flow| flow.process.as_ref()?.container.clone()),
    ]
}

/// The exported columns of the process at one end, whose names start with `prefix`.
fn process_columns(prefix: &str, process_of: fn(&FlowRecord) -> &Option<Box<Process>>) -> Vec<Def> {
    type ProcessDef = ColumnDef<Option<Box<Process>>>;
    let columns = [
        ProcessDef::exported("process", |process| Some(process.as_ref()?.name.clone())),
        ProcessDef::exported("pid", |process| Some(Value::Number(process.as_ref()?.pid.into()))),
        ProcessDef::exported("container", |process| process.as_ref()?.container.clone()),
    ];
    columns.into_iter().map(|column| column.within(prefix, process_of)).collect()
}

/// The containers that the flow's processes run in, the client's first.
fn containers(flow: &FlowRecord) -> Cell {
    let processes = [&flow.client_process, &flow.server_process].into_iter().flatten();
    let mut containers: Vec<_> = processes.filter_map(|process| process.container.as_deref()).collect();
    containers.dedup();
    if containers.is_empty() { Cell::default() } else { containers.join(" → ").into() }
}

/// An end of a flow by name where it has one. It sorts by its address.
fn endpoint(endpoint: &Endpoint) -> Cell {
    Cell::from(endpoint.address()).shown_as(endpoint.to_string())
}

/// The median RTT, or else its upper bound. It is blank for UDP that shows none.
fn rtt(flow: &FlowRecord) -> Cell {
    if flow.protocol == TransportProtocol::Udp && flow.rtt.samples == 0 {
        return Cell::default();
    }
    match (flow.rtt.p50, flow.rtt_at_most) {
        (None, Some(bound)) => Cell::from(bound).shown_as(format!("≤{}", duration(bound))),
        (median, _) => median.into(),
    }
}

/// The goodput of the direction that carried more, or else its throughput.
fn rate(flow: &FlowRecord) -> Cell {
    let main = flow.main_direction();
    Cell::known(main.goodput_bps.or(main.throughput_bps), Value::Rate).or_blank()
}

/// The share lost in the direction that lost more segments.
fn loss_share(flow: &FlowRecord) -> Option<f64> {
    let directions = [&flow.client_to_server, &flow.server_to_client];
    let with_share = directions.into_iter().filter(|direction| direction.loss_share().is_some());
    with_share.max_by_key(|direction| direction.lost_segments)?.loss_share()
}

/// The flow's [`loss_share`], unless the capture cannot tell it.
fn loss(flow: &FlowRecord) -> Cell {
    let is_unknown = |direction: &Direction| {
        let is_numbered = flow.protocol == TransportProtocol::Tcp || direction.delivery.is_some();
        is_numbered && direction.lost_segments.is_none()
    };
    if is_unknown(flow.main_direction()) {
        return Value::Unknown.into();
    }
    match loss_share(flow) {
        Some(share) if share > 0.0 => Cell::from(Value::Share(share)).with_tone(Tone::Warning),
        // "0%" would speak for both directions.
        _ if is_unknown(&flow.client_to_server) || is_unknown(&flow.server_to_client) => {
            Value::Unknown.into()
        }
        share => Cell::known(share, Value::Share).or_blank(),
    }
}

/// The mean jitter of the worse direction. It is blank unless the flow is UDP that numbers and times its packets.
fn jitter(flow: &FlowRecord) -> Cell {
    Cell::from(flow.client_to_server.jitter().max(flow.server_to_client.jitter())).or_blank()
}

/// Why the flow never opened, or else what held it back most.
fn limit(flow: &FlowRecord) -> Cell {
    match (flow.state, flow.main_direction().limited_by) {
        (Some(ConnectionState::Refused), _) => Cell::from("refused").with_tone(Tone::Bad),
        (Some(ConnectionState::Unanswered), _) => Cell::from("no answer").with_tone(Tone::Bad),
        (_, Some(limit)) => limit.name().replace('_', " ").into(),
        (_, None) => Cell::default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Keep, analyze};
    use crate::samples::SAMPLES;

    #[test]
    fn a_lost_request_does_not_stand_for_the_loss_of_a_long_download() {
        let mut report = analyze(&mut SAMPLES[0].open().unwrap(), Keep::All, |_| {}).unwrap();
        let direction = |wire_segments, lost| Direction {
            wire_segments,
            lost_segments: Some(lost),
            ..Direction::default()
        };
        let flow = &mut report.flows[0];
        flow.client_to_server = direction(2, 1);
        flow.server_to_client = direction(1000, 20);
        assert_eq!(loss_share(flow), Some(0.02));
    }
}
