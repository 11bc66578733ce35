//! The chart of the bytes that one side had in flight, under the other side's receive window.

use super::{FLOW_TIME, FlowChart};
use crate::base::amount::Unit;
use crate::base::text::bytes;
use crate::flow::Side;
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::{Chart, Hue, Series, Shape};

/// Bytes in flight against time.
pub(crate) const CHART: FlowChart = FlowChart {
    name: "in_flight",
    tab: "In flight",
    heading: "In flight",
    needs_acks: true,
    needs_pace: false,
    is_per_direction: true,
    why_empty: "The capture does not show what was in flight.",
    build,
    describe,
};

const CAPTION: &str = "Bytes that had passed the capture point and were not yet acknowledged there. The sender's \
                       own count is higher, unless the capture was made at the sender.";

fn build(trace: &FlowTrace, sender: Side) -> Chart {
    let mut in_flight = Series::new("Unacknowledged", Hue::Blue, Shape::Stems)
        .with_short_label("unacknowledged at the capture point");
    for frame in trace.frames_from(sender) {
        if let Some(bytes) = frame.bytes_in_flight() {
            in_flight.push(frame.point(bytes.into()));
        }
    }

    let mut window =
        Series::new("The receiver's window", Hue::Orange, Shape::Limit).with_short_label("window");
    for frame in trace.frames_from(!sender) {
        if let Some(bytes) = frame.window() {
            window.push(frame.point(bytes as f64));
        }
    }

    Chart {
        title: format!("Bytes in flight from the {}", trace.role(sender)),
        caption: CAPTION.to_owned(),
        x_title: FLOW_TIME.to_owned(),
        y_title: "Bytes in flight".to_owned(),
        ..Chart::new(Unit::Time, Unit::Size, vec![in_flight, window])
    }
}

fn describe(frame: &TracedFrame) -> String {
    frame.bytes_in_flight().map(|len| format!("{} in flight", bytes(len.into()))).unwrap_or_default()
}
