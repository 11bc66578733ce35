//! The time-sequence chart: the bytes that one side sent, and what the other acknowledged and allowed.

use std::ops::Range;

use super::{FLOW_TIME, FlowChart};
use crate::base::amount::Unit;
use crate::flow::Side;
use crate::tcp::AnalysisFlags;
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::{Chart, Hue, Point, Series, Shape};

/// Sequence numbers against time.
pub(crate) const CHART: FlowChart = FlowChart {
    name: "sequence",
    tab: "Sequence",
    heading: "Sequence",
    needs_acks: true,
    needs_pace: false,
    is_per_direction: true,
    why_empty: "This side sent no bytes of the stream.",
    build,
    describe: TracedFrame::label,
};

const CAPTION: &str = "Bytes of the stream against time since the flow began. The slope is the rate, and a flat stretch is a wait.";

fn build(trace: &FlowTrace, sender: Side) -> Chart {
    let mut data = Series::new("Data", Hue::Blue, Shape::Ranges).with_short_label("data");
    let mut retransmitted = Series::new("Resent", Hue::Red, Shape::Marks('×')).with_short_label("resent");
    retransmitted.is_counted = true;
    for frame in trace.frames_from(sender) {
        let Some(bytes) = frame.data_range() else { continue };
        data.push(range_point(frame, &bytes));
        if frame.analysis_flags().contains(AnalysisFlags::RETRANSMISSION) {
            retransmitted.push(frame.point(bytes.start as f64));
        }
    }

    let mut acked = Series::new("Acknowledged", Hue::Green, Shape::Steps).with_short_label("ACK");
    let mut sacked =
        Series::new("Selectively acknowledged", Hue::Purple, Shape::Ranges).with_short_label("SACK");
    // A middlebox that rewrites sequence numbers but not SACK blocks leaves the blocks far from the data.
    sacked.sets_scale = false;
    let mut zero_window =
        Series::new("Zero window", Hue::Orange, Shape::Marks('○')).with_short_label("closed");
    let mut window_end =
        Series::new("End of the receiver's window", Hue::Orange, Shape::Limit).with_short_label("window");
    for frame in trace.frames_from(!sender) {
        let Some(ack) = frame.acked_to() else { continue };
        acked.push(frame.point(ack as f64));
        for block in frame.tcp.iter().flat_map(|tcp| &tcp.sack_blocks) {
            sacked.push(range_point(frame, block));
        }
        if let Some(window) = frame.window() {
            window_end.push(frame.point(ack as f64 + window as f64));
        }
        if frame.window() == Some(0) {
            zero_window.push(frame.point(ack as f64));
        }
    }

    Chart {
        title: format!("Time and sequence: data from the {}", trace.role(sender)),
        caption: CAPTION.to_owned(),
        x_title: FLOW_TIME.to_owned(),
        y_title: "Position in the stream".to_owned(),
        y_from_zero: false,
        ..Chart::new(
            Unit::Time,
            Unit::Size,
            vec![data, acked, sacked, retransmitted, zero_window, window_end],
        )
    }
}

fn range_point(frame: &TracedFrame, bytes: &Range<i64>) -> Point {
    Point { height: (bytes.end - bytes.start) as f64, ..frame.point(bytes.start as f64) }
}
