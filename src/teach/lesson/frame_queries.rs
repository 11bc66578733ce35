//! Questions about the frames of a step, which explanations and checks ask.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::Serde;
use minijinja::{Error, Value};
use serde_json::json;

use super::functions::invalid;
use super::run::CapturedStep;
use crate::base::units::FlowId;
use crate::decode::decode;
use crate::fields::filter::Filter;
use crate::fields::{AnnotatedFrame, FieldCollector, Summary, frame_parts, registry};
use crate::lab::Host;
use crate::listing::explain;
use crate::render::page::{Page, StyledText};
use crate::store::StoredFrame;
use crate::tcp::AnalysisFlags;
use crate::trace::charts::{FLOW_CHARTS, WholeFlowCharts};
use crate::trace::layers::{anatomy, role_of};
use crate::view::{CaptureId, Chart, FrameLayers};

/// Bounds the memory that a lab file can ask for. The built-in labs stay far below it.
pub(super) const MAX_FRAMES: usize = 20_000;
/// The bytes of a frame's payload that its `text` shows, which fit in a table's cell.
const TEXT_BYTES: usize = 32;

pub(super) fn parse_filter(text: &str) -> Result<Filter, Error> {
    Filter::parse(text).map_err(|mistake| invalid(format!("in the filter `{text}`: {}", mistake.message)))
}

/// What `frames()` gives: an object for each frame of `step` that passes `filter`.
pub(super) fn frames(step: &CapturedStep, filter: &str) -> Result<Value, Error> {
    let mut filter = parse_filter(filter)?;
    let mut found = Vec::new();
    let visited = step.visit_frames(|view| {
        // One frame past the limit is kept, to show that the limit was passed.
        if found.len() <= MAX_FRAMES && filter.matches(view) {
            found.push(Value::from(Serde(describe_frame(step, view))));
        }
    });
    visited.map_err(invalid)?;
    if found.len() > MAX_FRAMES {
        return Err(invalid(format!("over {MAX_FRAMES} frames match: narrow the filter")));
    }
    Ok(found.into())
}

fn describe_frame(step: &CapturedStep, view: AnnotatedFrame) -> serde_json::Value {
    let summary = Summary::of(view);
    let packet = decode(view.frame);
    let tcp = view.annotations.tcp;
    let layers: Vec<_> = frame_parts(view)
        .into_iter()
        .map(|layer| json!({ "name": layer.name, "bytes": layer.range.len(), "role": role_of(layer.layer).name() }))
        .collect();
    let as_char = |&byte: &u8| if matches!(byte, b' '..=b'~') { char::from(byte) } else { '·' };
    let text: String = packet.bytes(packet.payload()).iter().take(TEXT_BYTES).map(as_char).collect();
    json!({
        "number": view.annotations.number,
        "time_ms": step.time_of(view).as_millis(),
        "sender": step.sender(view),
        "protocol": summary.protocol,
        "info": summary.info,
        "text": text,
        "bytes": view.frame.meta.wire_len,
        "payload_bytes": packet.payload().len(),
        "layers": layers,
        "seq": tcp.map(|tcp| tcp.start),
        "resent": tcp.map(|tcp| tcp.analysis_flags.contains(AnalysisFlags::RETRANSMISSION)),
        "fragment_offset": packet.ip.and_then(|ip| ip.fragment).map(|fragment| fragment.offset_bytes),
    })
}

/// What `values()` gives: every value of the field called `name` in the frames of `step` that pass `filter`.
pub(super) fn field_values(step: &CapturedStep, name: &str, filter: &str) -> Result<Vec<Value>, Error> {
    let mut filter = parse_filter(filter)?;
    let field = registry::find(name).map_err(invalid)?;
    let mut wanted = FieldCollector::default();
    let slot = wanted.add(field);
    let mut found = Vec::new();
    let visited = step.visit_frames(|view| {
        if !filter.matches(view) {
            return;
        }
        wanted.collect(view);
        for value in wanted.values(slot) {
            found.push(match value {
                &crate::fields::Value::Int(number) => Value::from(number),
                other => Value::from(other.to_unescaped_string(field)),
            });
        }
    });
    visited.map_err(invalid)?;
    Ok(found)
}

/// How many frames of `step` pass `filter`.
pub(super) fn count_frames(step: &CapturedStep, filter: &str) -> Result<u64, Error> {
    let mut filter = parse_filter(filter)?;
    let mut count = 0;
    step.visit_frames(|view| count += u64::from(filter.matches(view))).map_err(invalid)?;
    Ok(count)
}

/// What `round_trips()` gives: how often the server answered the client among the frames of `step` that pass `filter`.
/// Unlike a time divided by the link's round trip, it is not changed by a slow host.
pub(super) fn round_trips(step: &CapturedStep, filter: &str) -> Result<u64, Error> {
    let mut filter = parse_filter(filter)?;
    let mut count = 0;
    let mut last_sender = Host::Server;
    let visited = step.visit_frames(|view| {
        if filter.matches(view) {
            let sender = step.sender(view);
            count += u64::from(last_sender == Host::Client && sender == Host::Server);
            last_sender = sender;
        }
    });
    visited.map_err(invalid)?;
    Ok(count)
}

/// What `chart()` draws: the chart called `name` of the flow with the most bytes among the frames of `step` that pass
/// `filter`. `None` if there is no such flow, or the chart has nothing to show for it.
pub(super) fn flow_chart(step: &CapturedStep, name: &str, filter: &str) -> Result<Option<Chart>, Error> {
    let names: Vec<_> = FLOW_CHARTS.iter().map(|chart| chart.name).collect();
    if !names.contains(&name) {
        return Err(invalid(format!("`{name}` is not a chart: use one of {}", names.join(", "))));
    }
    let mut filter = parse_filter(filter)?;
    let mut bytes_by_flow = BTreeMap::<FlowId, u64>::new();
    let visited = step.visit_frames(|view| {
        if let Some(flow) = view.annotations.flow
            && filter.matches(view)
        {
            *bytes_by_flow.entry(flow.id).or_default() += u64::from(view.frame.meta.wire_len);
        }
    });
    visited.map_err(invalid)?;
    let Some((flow, _)) = bytes_by_flow.into_iter().max_by_key(|&(_, bytes)| bytes) else { return Ok(None) };

    let store = &step.capture.store;
    let charts =
        WholeFlowCharts::read(store, flow, &store.frames_of(flow, step.frames.clone())).map_err(invalid)?;
    Ok(charts.into_charts().find(|(kind, _)| kind.name == name).map(|(_, chart)| chart))
}

/// What `explain()` draws.
pub(super) fn frame_layers(stored: StoredFrame, capture: CaptureId) -> FrameLayers {
    let frame = stored.annotations.number;
    let anatomy = stored.with_view(anatomy);
    let lay_out = move |width| {
        let mut page = Page::new(width);
        stored.with_view(|view| explain(&mut page, view));
        page.into_lines()
            .into_iter()
            .map(|line| line.into_iter().map(StyledText::into_parts).collect())
            .collect()
    };
    FrameLayers { frame, capture, anatomy, explain: Arc::new(lay_out) }
}
