//! Charts of throughput: the payload of one side of a flow, or any timeline of bytes.

use super::{FLOW_TIME, FlowChart};
use crate::base::amount::Unit;
use crate::base::units::TimeDelta;
use crate::flow::Side;
use crate::metrics::Timeline;
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::{Chart, Hue, Point, Series, Shape};

/// The rate of payload against time.
pub(crate) const CHART: FlowChart = FlowChart {
    name: "throughput",
    tab: "Throughput",
    heading: "Throughput",
    needs_acks: false,
    needs_pace: false,
    is_per_direction: true,
    why_empty: "This side sent no data.",
    build,
    describe: TracedFrame::label,
};

const Y_TITLE: &str = "Throughput";
/// Steps are not made longer once a chart has so few, as it would no longer show a shape.
const FEWEST_STEPS: i64 = 10;

fn build(trace: &FlowTrace, sender: Side) -> Chart {
    let mut payload =
        Series::new("Payload, resends included", Hue::Blue, Shape::Rate).with_short_label("payload");
    for frame in trace.frames_from(sender).filter(|frame| frame.payload_len > 0) {
        payload.push(frame.point(frame.payload_len.into()));
    }
    Chart {
        title: format!("Throughput from the {}", trace.role(sender)),
        x_title: FLOW_TIME.to_owned(),
        y_title: Y_TITLE.to_owned(),
        ..Chart::new(Unit::Time, Unit::Rate, vec![payload])
    }
}

/// The chart of `timeline`, whose bytes `label` names. `rtt` is the round trip of its traffic.
pub(crate) fn of_timeline(label: &str, timeline: &Timeline, rtt: Option<TimeDelta>) -> Chart {
    let mut series = Series::new(label, Hue::Blue, Shape::Rate);
    for (bin, &bytes) in (0..).zip(&timeline.bins) {
        // In the middle of its bin, where rounding cannot move it to another step.
        let time = timeline.step * bin + timeline.step / 2;
        series.push(Point::new(time.as_millis(), bytes as f64));
    }
    let bins = timeline.bins.len() as i64;
    Chart {
        x_title: "Time since the capture began".to_owned(),
        y_title: Y_TITLE.to_owned(),
        x_end: Some((timeline.step * bins).as_millis()),
        rate_step_ms: Some(rate_step(timeline.step, bins, rtt).as_millis()),
        ..Chart::new(Unit::Time, Unit::Rate, vec![series])
    }
}

/// The time to average a rate over, given that the chart is `bins` times `bin_width` long. It is a whole number
/// of bins that covers a round trip, where there are enough, because a shorter one shows only bursts.
pub(super) fn rate_step(bin_width: TimeDelta, bins: i64, rtt: Option<TimeDelta>) -> TimeDelta {
    let bins_per_rtt = rtt.map_or(1, |rtt| (rtt.as_secs() / bin_width.as_secs()).ceil() as i64);
    bin_width * bins_per_rtt.min(bins / FEWEST_STEPS).max(1)
}
