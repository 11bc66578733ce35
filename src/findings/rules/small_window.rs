//! The receive window stayed open, but was too small for the path and held a transfer back.

use super::bufferbloat::NOTICEABLE_QUEUEING;
use super::prelude::*;
use crate::metrics::Limit;
use crate::metrics::flow::TransportProtocol;

pub(super) static KIND: FindingKind = FindingKind {
    name: "small_window",
    title: "Small receive window",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "stream",
};

/// Linux opens its window within this many round trips, so a window that limits for longer is not just starting.
const MIN_ROUND_TRIPS: i64 = 5;

/// The rule that reports `small_window`.
#[derive(Clone, Default)]
pub(super) struct SmallWindow;

impl Rule for SmallWindow {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let FlowDirection { flow, metrics, .. } = direction;
        if metrics.limited_by != Some(Limit::Receiver) {
            return;
        }
        // A window that closed is reported as `zero_window`, and a larger one would not have helped.
        if direction.stalls().is_some_and(|stalls| stalls.zero_windows.count > 0) {
            return;
        }
        let Some(median_rtt) = flow.rtt.p50 else { return };
        let Some(goodput_bps) = metrics.goodput_bps else { return };
        let Some(time_limited) = direction.time_limited_by(Limit::Receiver) else { return };
        // On a very short path, five round trips would pass before anyone noticed.
        if time_limited <= median_rtt.max(NOTICEABLE_QUEUEING) * MIN_ROUND_TRIPS {
            return;
        }
        let frames = [flow.first_frame, flow.last_frame];
        let case = Case {
            blame: direction.receiver_blame(),
            cost: direction.time_lost_to(Limit::Receiver),
            ..direction.case_within(&KIND, &frames, metrics.data_span)
        };
        cases.add(case, |figures| {
            let largest_window = metrics.sizes.and_then(|sizes| sizes.window_max).unwrap_or(0);
            let window = figures.bytes("largest_window", largest_window.into());
            let goodput = figures.rate("goodput", goodput_bps);
            let rtt = figures.duration("median_rtt", median_rtt);
            Wording {
                text: format!(
                    "The receive window, at most {window}, held the transfer {direction} to {goodput} at an \
                     RTT of {rtt}."
                ),
                advice: match flow.protocol {
                    TransportProtocol::Tcp => {
                        "Enlarge the receiver's buffer (net.ipv4.tcp_rmem, SO_RCVBUF), and check that window \
                         scaling is on."
                    }
                    TransportProtocol::Udp => {
                        "Raise the receiving program's QUIC flow control limits (max_data and max_stream_data)."
                    }
                },
            }
        });
    }
}
