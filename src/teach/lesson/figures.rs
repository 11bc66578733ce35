//! A step's figures, for the explanation and for `--json`.
//!
//! The keys are a released format. Every key of a kind of step is always there, and one that is unknown is null.
//! `flow`, `http`, `tls` and `dns` are as `analyze --json` gives them.

use std::net::SocketAddr;

use serde_json::{Map, Value, json};

use super::link_figures::{link_truth, of_hops, of_link};
use super::run::{AnalyzedRun, CapturedStep};
use super::{echo_figures, sender_figures};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::fields::{StackLayer, frame_parts};
use crate::lab::link::LogEntry;
use crate::lab::outcome::{Lease, PingResult, TracedHop};
use crate::lab::{Action, StepResult, echo};
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::proto::dns::DnsTransaction;
use crate::proto::http::HttpTransaction;
use crate::store::Error;
use crate::trace::{FlowTrace, HttpHalf, MappedSegment, SegmentMap};

/// The figures of each step of `run` under the step's name, from the capture of the host that took it.
pub(super) fn of_run(run: &AnalyzedRun) -> Result<Map<String, Value>, Error> {
    let truth = &run.outcome.truth;
    let mut steps = Map::new();
    for step in run.steps() {
        let (Some(name), Some(action), Some(result)) = (step.name(), step.action(), step.result()) else {
            continue;
        };
        let last_frame = step.frames.clone().next_back();
        let last_entry = last_frame.and_then(|last| step.capture.store.entry(FrameNo(last)));
        let skipped = if let StepResult::Skipped(why) = result { Some(why) } else { None };
        let common = json!({
            "run": run.script.name,
            "step": name,
            "host": step.path.host,
            "start_ms": step.run_millis(step.times.start),
            "skipped": skipped,
            "link": of_link(&step.path.link),
            "path": of_hops(&step),
            "nat": truth.nat,
            "hosts": truth.hosts,
            "frames": step.frames.len(),
            "first_frame": step.frames.clone().next(),
            "last_frame": last_frame,
            "duration_ms": last_entry.map(|last| (last.time - step.start).as_millis()),
            "layer_bytes": layer_bytes(&step)?,
            "truth": link_truth(&step, |_| true),
        });
        steps.insert(name.to_owned(), merged(common, of_result(&step, action, result)?));
    }
    Ok(steps)
}

/// The keys of two objects in one. Where both have a key, `more` wins.
fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

/// The figures that only one kind of step has.
fn of_result(step: &CapturedStep, action: &Action, result: &StepResult) -> Result<Value, Error> {
    let report = &step.capture.report;
    Ok(match (action, result) {
        (_, StepResult::Fetch(fetched)) => {
            let flow = find_flow(step, TransportProtocol::Tcp, Some(fetched.client));
            let is_own = |id: FlowId| flow.is_some_and(|flow| flow.id == id);
            let http = report.http.iter().find(|exchange| is_own(exchange.flow));
            let tls = report.tls.iter().find(|handshake| is_own(handshake.flow));
            let response = fetched.responses.first();
            json!({
                "flow": flow,
                "kernel": sender_figures::of_kernel(step),
                "dns": fetched.lookup.as_ref().and_then(|lookup| find_lookup(step, lookup.client)),
                "http": http,
                "tls": tls,
                "timing_ms": http.map(|http| http.timing).or(tls.map(|tls| tls.timing)),
                "request_bytes": response.map(|response| response.request_bytes),
                "head_bytes": response.map(|response| response.header_bytes),
                "body_bytes": response.map(|response| response.body_bytes),
                "flights": http.map(|http| flights(step, http, flow)).transpose()?,
            })
        }
        (_, StepResult::Lookup(lookup)) => {
            json!({ "dns": find_lookup(step, lookup.client), "over_tcp": lookup.over_tcp })
        }
        (Action::Echo(settings), StepResult::Echo(echoed)) => {
            let over = |transport| echoed.runs.iter().find(|run| run.transport == transport);
            json!({
                "count": settings.count.0,
                "size": settings.size.0,
                "interval_ms": settings.interval.0.as_millis(),
                "tcp": of_echo(step, over(echo::EchoTransport::Tcp), settings.size.0),
                "udp": of_echo(step, over(echo::EchoTransport::Udp), settings.size.0),
                "server_reads": echoed.server_reads.iter().map(|(_, len)| len).collect::<Vec<_>>(),
            })
        }
        (_, StepResult::Datagram { size, arrived, .. }) => json!({ "size": size, "arrived": arrived }),
        (_, StepResult::Bulk(bulk)) => {
            let transfer = json!({
                "bytes": bulk.bytes,
                "goodput_bps": bulk.goodput_bps,
                "shared_goodput_bps": sender_figures::shared_goodput(step.run, bulk),
                "kernel": sender_figures::of_kernel(step),
                // Probes go over UDP, and only TCP's figures use the size of a message.
                "probes": of_echo(step, bulk.probes.as_ref(), 1),
            });
            merged(transfer, of_flow(step, TransportProtocol::Tcp, Some(bulk.client)))
        }
        (_, StepResult::Ping(ping)) => of_ping(step, ping),
        (_, StepResult::Traceroute(hops)) => json!({ "hops": of_traced_hops(step, hops) }),
        (_, StepResult::Dhcp(lease)) => of_lease(lease),
        _ => json!({}),
    })
}

fn of_ping(step: &CapturedStep, ping: &PingResult) -> Value {
    let round_trips: Vec<_> = ping.messages.iter().filter_map(echo::EchoMessage::rtt).collect();
    let describe = |message: &echo::EchoMessage| {
        json!({
            "sent_ms": step.run_millis(ping.start + message.sent),
            "rtt_ms": message.rtt().map(TimeDelta::as_millis),
        })
    };
    json!({
        "sent": ping.messages.len(),
        "delivered": round_trips.len(),
        "lost": ping.messages.len() - round_trips.len(),
        "rtt_ms": echo::Percentiles::of(round_trips),
        "messages": ping.messages.iter().map(describe).collect::<Vec<_>>(),
    })
}

fn of_traced_hops(step: &CapturedStep, hops: &[Option<TracedHop>]) -> Vec<Value> {
    let describe = |(ttl, hop): (u32, &Option<TracedHop>)| {
        let owner = hop.and_then(|hop| step.network().owner_of(hop.address));
        json!({
            "ttl": ttl,
            "address": hop.map(|hop| hop.address),
            "node": owner.map(|interface| &interface.name.node),
            "rtt_ms": hop.map(|hop| hop.rtt.as_millis()),
        })
    };
    (1..).zip(hops).map(describe).collect()
}

fn of_lease(lease: &Lease) -> Value {
    json!({
        "address": lease.address.addr(),
        "subnet": lease.address.trunc(),
        "router": lease.router,
        "name_server": lease.name_server,
        "lease_s": lease.seconds,
    })
}

/// Whether the first of `frames` was captured during `step`.
fn starts_in(step: &CapturedStep, frames: &[FrameNo]) -> bool {
    frames.first().is_some_and(|first| step.frames.contains(&first.0))
}

/// The lookup that began with a query from the socket `client` during `step`.
fn find_lookup<'a>(step: &CapturedStep<'a>, client: SocketAddr) -> Option<&'a DnsTransaction> {
    let flow = find_flow(step, TransportProtocol::Udp, Some(client))?;
    let is_own = |lookup: &&DnsTransaction| lookup.frames.first() == Some(&flow.first_frame);
    step.capture.report.dns.iter().map(Box::as_ref).find(is_own)
}

/// The flow that the client began from the socket `client` during `step`.
fn find_flow<'a>(
    step: &CapturedStep<'a>,
    protocol: TransportProtocol,
    client: Option<SocketAddr>,
) -> Option<&'a FlowRecord> {
    let client = client?;
    let mut flows = step.capture.report.flows.iter().map(Box::as_ref);
    flows.find(|flow| {
        flow.protocol == protocol && flow.client.address() == client && starts_in(step, &[flow.first_frame])
    })
}

/// The estimate and the truth of the flow from the socket `client`.
fn of_flow(step: &CapturedStep, protocol: TransportProtocol, client: Option<SocketAddr>) -> Value {
    let protocol_name = protocol.to_string();
    let is_of_flow = |LogEntry { packet, .. }: &LogEntry| {
        let has_socket = client == Some(packet.source) || client == Some(packet.destination);
        packet.protocol.name().eq_ignore_ascii_case(&protocol_name)
            && (has_socket || packet.is_later_fragment())
    };
    json!({
        "client_port": client.map(|client| client.port()),
        "flow": find_flow(step, protocol, client),
        "truth": link_truth(step, is_of_flow),
    })
}

/// The figures of an echo experiment over one transport, whose messages are `message_len` bytes each.
fn of_echo(step: &CapturedStep, run: Option<&echo::EchoRun>, message_len: u64) -> Value {
    let Some(run) = run else { return Value::Null };
    let protocol = if run.transport == echo::EchoTransport::Tcp {
        TransportProtocol::Tcp
    } else {
        TransportProtocol::Udp
    };
    merged(echo_figures::of_run(step, run, message_len), of_flow(step, protocol, run.client))
}

/// The bytes of the step's frames in each layer.
fn layer_bytes(step: &CapturedStep) -> Result<Value, Error> {
    let mut link = 0;
    let mut network = 0;
    let mut transport = 0;
    let mut payload = 0;
    step.visit_frames(|view| {
        for part in frame_parts(view) {
            let sum = match part.layer {
                StackLayer::Link | StackLayer::Trailer => &mut link,
                StackLayer::Network => &mut network,
                StackLayer::Transport => &mut transport,
                StackLayer::Payload => &mut payload,
            };
            *sum += part.range.len();
        }
    })?;
    let total = link + network + transport + payload;
    Ok(
        json!({ "link": link, "network": network, "transport": transport, "payload": payload, "total": total }),
    )
}

/// Which segments brought which bytes of a response, flight by flight.
fn flights(
    step: &CapturedStep,
    exchange: &HttpTransaction,
    flow: Option<&FlowRecord>,
) -> Result<Vec<Value>, Error> {
    let trace = FlowTrace::read(&step.capture.store, exchange.flow)?;
    let map = SegmentMap::of_http(&trace, exchange, HttpHalf::Response, flow).unwrap_or_default();
    let describe = |segment: &MappedSegment| {
        json!({
            "frame": segment.frame,
            "time_ms": segment.time.as_millis(),
            "offset": segment.bytes.start,
            "bytes": segment.bytes.end - segment.bytes.start,
            "resent": segment.is_retransmission(),
        })
    };
    Ok(map.flights().map(|flight| flight.iter().map(describe).collect()).collect())
}
