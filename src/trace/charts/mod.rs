//! The charts of a flow.
//!
//! To add one, write a file with a [`FlowChart`] and name it in [`FLOW_CHARTS`]. It then has a tab in the UI, a place
//! in each flow's part of the page, and a name for `chart()` in lessons.

mod arrival_gaps;
mod in_flight;
mod round_trip;
mod sequence;
pub(crate) mod throughput;
mod whole_flow;

pub(crate) use whole_flow::WholeFlowCharts;

use super::{FlowTrace, TracedFrame};
use crate::flow::Side;
use crate::view::Chart;

/// Every chart of a flow, in the order of the UI's tabs and of the page.
pub(crate) const FLOW_CHARTS: &[FlowChart] =
    &[sequence::CHART, round_trip::CHART, throughput::CHART, in_flight::CHART, arrival_gaps::CHART];

/// The title of the x axis that a flow's charts share.
const FLOW_TIME: &str = "Time since the flow began";

/// A kind of chart over a flow's time.
pub(crate) struct FlowChart {
    /// Its name in lab files, which is a released format.
    pub name: &'static str,
    /// The name of its tab in the UI.
    pub tab: &'static str,
    /// Its heading in the UI, which shares a line with the legend.
    pub heading: &'static str,
    /// Whether it is drawn from ACKs, which only TCP and decrypted QUIC show.
    pub needs_acks: bool,
    /// Whether it suits only a protocol that sends at a steady pace. Other flows have no tab for it.
    pub needs_pace: bool,
    /// Whether it shows the data of one side. If not, it is about the whole path.
    pub is_per_direction: bool,
    /// Says why it has no points, although the flow is of the right kind and has data.
    pub why_empty: &'static str,
    /// Builds the chart of the data that the given side sent, with a frame for each point of the first series.
    ///
    /// A long flow is charted a stretch at a time and the results are appended. So this must give the same series
    /// for any trace, even if they are empty, and each point must follow from its own frame alone.
    pub build: fn(&FlowTrace, Side) -> Chart,
    /// Says what the chart shows at the frame of one of its points.
    pub describe: fn(&TracedFrame) -> String,
}

/// Builds each of [`FLOW_CHARTS`] for the data that `sender` sent.
pub(crate) fn build_all(trace: &FlowTrace, sender: Side) -> Vec<Chart> {
    FLOW_CHARTS.iter().map(|chart| (chart.build)(trace, sender)).collect()
}
