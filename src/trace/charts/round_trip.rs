//! The chart of the round trip of the whole path, as each ACK measures it.

use super::{FLOW_TIME, FlowChart};
use crate::base::amount::Unit;
use crate::base::text::duration;
use crate::flow::Side;
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::{Chart, Hue, Series, Shape};

/// Samples of the round trip against time.
pub(crate) const CHART: FlowChart = FlowChart {
    name: "rtt",
    tab: "RTT",
    heading: "Round trip",
    needs_acks: true,
    needs_pace: false,
    is_per_direction: false,
    why_empty: "The capture shows no whole round trip.",
    build,
    describe,
};

const CAPTION: &str = "The whole path's round trip, as each ACK measures it. A rise above the least is time in a \
                       queue, or an ACK that was held back.";

fn build(trace: &FlowTrace, _sender: Side) -> Chart {
    let mut samples = Series::new("Sample", Hue::Purple, Shape::Dots);
    for frame in &trace.frames {
        if let Some(rtt) = frame.round_trip() {
            samples.push(frame.point(rtt.as_millis()));
        }
    }
    Chart {
        title: "Round-trip time".to_owned(),
        caption: CAPTION.to_owned(),
        x_title: FLOW_TIME.to_owned(),
        y_title: "Round-trip time".to_owned(),
        ..Chart::new(Unit::Time, Unit::Time, vec![samples])
    }
}

fn describe(frame: &TracedFrame) -> String {
    frame.round_trip().map(|rtt| format!("RTT {}", duration(rtt))).unwrap_or_default()
}
