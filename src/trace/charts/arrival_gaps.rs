//! The chart of the time between the packets of a call or a UDP test.

use super::{FLOW_TIME, FlowChart};
use crate::base::amount::Unit;
use crate::base::text::duration;
use crate::flow::Side;
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::{Chart, Hue, Series, Shape};

/// Each packet's distance from the one before, against time.
pub(crate) const CHART: FlowChart = FlowChart {
    name: "gaps",
    tab: "Gaps",
    heading: "Time between packets",
    needs_acks: false,
    needs_pace: true,
    is_per_direction: true,
    why_empty: "This side sent no stream of packets.",
    build,
    describe,
};

const CAPTION: &str = "An even stream is a flat line, and jitter spreads it. A point far above the rest follows a loss, \
                       a stall or a pause of the sender's.";

fn build(trace: &FlowTrace, sender: Side) -> Chart {
    let mut gaps = Series::new("Packet", Hue::Purple, Shape::Dots);
    for frame in trace.frames_from(sender) {
        if let Some(gap) = frame.gap {
            gaps.push(frame.point(gap.as_millis()));
        }
    }
    Chart {
        title: format!("Time between packets from the {}", trace.role(sender)),
        caption: CAPTION.to_owned(),
        x_title: FLOW_TIME.to_owned(),
        y_title: "Time since the packet before".to_owned(),
        ..Chart::new(Unit::Time, Unit::Time, vec![gaps])
    }
}

fn describe(frame: &TracedFrame) -> String {
    frame.gap.map(|gap| format!("{} after the packet before", duration(gap))).unwrap_or_default()
}
