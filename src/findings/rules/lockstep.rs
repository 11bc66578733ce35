//! Data moved one piece at a time, and each piece waited a round trip to be asked for.
//!
//! A busy client whose requests do not depend on each other looks the same, and would gain from the same remedy.

use super::prelude::*;
use crate::metrics::Limit;

pub(super) static KIND: FindingKind = FindingKind {
    name: "lockstep",
    title: "Lockstep",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Client,
    repeat_noun: "flow",
};

/// A login or a page's few requests take fewer turns than this, and are no transfer.
const MIN_TURNS: u64 = 16;
/// A request, or the receipt for a piece, takes one segment or two.
const MAX_SEGMENTS_PER_REQUEST: u64 = 2;
/// On a shorter path the round trip is the hosts' own work, which more requests in flight would not hide.
const MIN_RTT: TimeDelta = TimeDelta::millis(1);
/// Waiting for less than this in all is the ordinary price of a few requests.
const MIN_COST: TimeDelta = TimeDelta::millis(500);
/// With smaller pieces than this, the flow is a dialogue in which each request may depend on the last answer.
const MIN_PIECE_BYTES: u64 = 1000;

/// The rule that reports `lockstep`.
#[derive(Clone, Default)]
pub(super) struct Lockstep;

impl Rule for Lockstep {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(turns) = flow.turns.filter(|turns| turns.back_to_back >= MIN_TURNS) else { return };
        let Some(rtt) = flow.rtt.min.filter(|&rtt| rtt >= MIN_RTT) else { return };
        let data = flow.main_direction();
        // Data that flows both ways at once, as a remote desktop's does, has turns only by chance.
        let asking_side =
            flow.client_to_server.volume.data_segments.min(flow.server_to_client.volume.data_segments);
        if asking_side > turns.count * MAX_SEGMENTS_PER_REQUEST {
            return;
        }
        let cost = rtt * turns.back_to_back as i64;
        let is_most_of_busy_time = cost * 2 >= flow.duration - turns.client_idle;
        let set_the_pace = is_most_of_busy_time || data.limited_by == Some(Limit::Requests);
        if cost < MIN_COST || cost > flow.duration || !set_the_pace {
            return;
        }

        let piece_bytes = data.unique_bytes / turns.count;
        let frames = [flow.first_frame, flow.last_frame];
        let case = Case {
            severity: if piece_bytes >= MIN_PIECE_BYTES { Severity::Warning } else { Severity::Note },
            cost: Some(cost),
            ..Case::in_flow(&KIND, flow, &frames)
        };
        cases.add(case, |figures| {
            let FlowRecord { id, client, server, .. } = flow;
            let requests = figures.counted("requests", turns.back_to_back, "request");
            let piece = figures.bytes("piece", piece_bytes);
            let rtt = figures.duration("rtt", rtt);
            let waited = figures.duration("waited", cost);
            Wording {
                text: format!(
                    "{client} sent {requests} to {server} (flow {id}), each only when the answer before it was in. \
                     A turn moved about {piece} and waited a round trip of {rtt}, which came to {waited}."
                ),
                advice: "Keep several requests in flight, or make each one larger. A faster link would not help.",
            }
        });
    }
}
