//! Charts a flow of any length in bounded memory, for outputs that do not zoom.

use super::throughput::rate_step;
use super::{FLOW_CHARTS, FlowChart, build_all};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::flow::{Pair, Side};
use crate::store::{self, Store};
use crate::trace::{FlowTrace, TracedFrame};
use crate::view::Chart;

/// The frames that are held at once. Their points are thinned before the next are read.
const FRAMES_AT_A_TIME: usize = 4096;
/// A rate has at most this many steps, so each is a few pixels wide on the page.
const MAX_RATE_STEPS: i64 = 200;

/// The charts of the side of a flow that sent more, thinned and on one time axis.
pub(crate) struct WholeFlowCharts {
    pub sender: Side,
    /// Whether the sender is the server.
    pub is_download: bool,
    /// How many of the sender's packets had a payload.
    pub data_packets: u64,
    /// One for each of [`FLOW_CHARTS`].
    charts: Vec<Chart>,
}

/// What is known so far of the data that one side sent.
#[derive(Default)]
struct SentData {
    charts: Vec<Chart>,
    packets: u64,
    payload_bytes: u64,
    highest_ack: i64,
    /// When data was last sent, acknowledged, or held back by a closed window. The charts end there, since an idle
    /// tail would squeeze the transfer into a corner.
    busy_until: TimeDelta,
}

impl SentData {
    fn on_frames(&mut self, trace: &FlowTrace, sender: Side) {
        for frame in &trace.frames {
            if frame.from == sender {
                self.on_sent(frame);
            } else {
                self.on_reply(frame);
            }
        }
        let later = build_all(trace, sender);
        if self.charts.is_empty() {
            self.charts = later;
        } else {
            for (chart, later) in self.charts.iter_mut().zip(later) {
                chart.append_thinned(later);
            }
        }
    }

    fn on_sent(&mut self, frame: &TracedFrame) {
        if frame.payload_len > 0 {
            self.packets += 1;
            self.payload_bytes += u64::from(frame.payload_len);
            self.busy_until = frame.time;
        }
    }

    fn on_reply(&mut self, frame: &TracedFrame) {
        let Some(ack) = frame.acked_to() else { return };
        // The ACK of a SYN or a FIN advances by one, and acknowledges no data.
        let acknowledges_data = ack > self.highest_ack + 1;
        if acknowledges_data || frame.window() == Some(0) {
            self.busy_until = frame.time;
        }
        self.highest_ack = self.highest_ack.max(ack);
    }
}

impl WholeFlowCharts {
    /// Reads `frames`, which must be of `flow` and in order.
    pub(crate) fn read(
        store: &Store,
        flow: FlowId,
        frames: &[FrameNo],
    ) -> Result<WholeFlowCharts, store::Error> {
        let mut trace = FlowTrace { privacy: None, ..FlowTrace::default() };
        let mut sent = Pair::<SentData>::default();
        let mut least_rtt = None;
        for stretch in frames.chunks(FRAMES_AT_A_TIME) {
            trace.frames.clear();
            store.visit_packets(flow, stretch, |view| trace.on_frame(view))?;
            for side in Side::BOTH {
                sent[side].on_frames(&trace, side);
            }
            let round_trips = trace.frames.iter().filter_map(TracedFrame::round_trip);
            least_rtt = round_trips.chain(least_rtt).min();
        }

        let client = trace.client;
        let sender = if sent[client].payload_bytes > sent[!client].payload_bytes { client } else { !client };
        let SentData { mut charts, packets, busy_until, .. } = std::mem::take(&mut sent[sender]);
        let step = whole_flow_rate_step(busy_until, least_rtt);
        for chart in &mut charts {
            chart.x_end = Some(busy_until.as_millis());
            chart.rate_step_ms = Some(step.as_millis());
        }
        Ok(WholeFlowCharts { sender, is_download: sender != client, data_packets: packets, charts })
    }

    /// "client" or "server".
    pub(crate) fn sender_role(&self) -> &'static str {
        if self.is_download { "server" } else { "client" }
    }

    /// The charts that have something to show, each with its kind.
    pub(crate) fn into_charts(self) -> impl Iterator<Item = (&'static FlowChart, Chart)> {
        FLOW_CHARTS.iter().zip(self.charts).filter(|(_, chart)| !chart.main_points().is_empty())
    }
}

/// The step of a rate on an axis that ends at `end`. It is a multiple of a power of two milliseconds, so the columns
/// of a thinned series never straddle two steps.
fn whole_flow_rate_step(end: TimeDelta, rtt: Option<TimeDelta>) -> TimeDelta {
    let mut bin_width = TimeDelta::millis(1);
    while end.0 / bin_width.0 >= MAX_RATE_STEPS {
        bin_width = bin_width * 2;
    }
    rate_step(bin_width, end.0 / bin_width.0 + 1, rtt)
}
