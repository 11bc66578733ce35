//! How long each end of a connection took to respond to the other.

use serde::{Deserialize, Serialize};

use super::{Distribution, TimeSummary};
use crate::base::units::TimeDelta;
use crate::flow::{Pair, Side};

/// A connection's requests and responses, in any protocol.
///
/// Each time is the host's own: the round trip from the capture point to that host has been taken off.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Turns {
    /// How many times the server responded.
    pub count: u64,
    /// The server's times, from a request's last segment to the first of its response.
    #[serde(rename = "server_ms")]
    pub server: TimeSummary,
    /// The client's times, from a response's last segment to the first of the next request.
    #[serde(rename = "client_ms")]
    pub client: TimeSummary,
    /// How many requests the client sent as soon as it had the answer before. It is 0 if the RTT is unknown.
    #[serde(skip)]
    pub(crate) back_to_back: u64,
    /// The time that the client took before all its other requests.
    #[serde(skip)]
    pub(crate) client_idle: TimeDelta,
}

/// Collects the response times of both ends of a connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnTimes {
    /// The times that each side took to respond, as seen from the capture point.
    times: Pair<Distribution>,
    /// The responses of each side, with those that could not be timed.
    counts: Pair<u32>,
}

impl TurnTimes {
    /// Counts a response by `from`, and records its time if that is known.
    #[inline]
    pub(crate) fn record(&mut self, from: Side, response_time: Option<TimeDelta>) {
        self.counts[from] = self.counts[from].saturating_add(1);
        if let Some(time) = response_time {
            self.times[from].record(time);
        }
    }

    /// Adds the responses of another connection between the same two sides.
    pub(crate) fn merge(&mut self, other: &TurnTimes) {
        for side in Side::BOTH {
            self.counts[side] = self.counts[side].saturating_add(other.counts[side]);
            self.times[side].merge(&other.times[side]);
        }
    }

    /// The figures for the report; `None` if the server never responded.
    ///
    /// `leg_to` gives the round trip from the capture point to a host. A host's times are left empty if that is
    /// unknown, or if they are all below `resolution`, the shortest time that the capture's clock can measure.
    pub(crate) fn summary(
        &self,
        client: Side,
        leg_to: impl Fn(Side) -> Option<TimeDelta>,
        resolution: TimeDelta,
    ) -> Option<Turns> {
        let server = !client;
        let count = u64::from(self.counts[server]);
        if count == 0 {
            return None;
        }
        let own_times = |host: Side| match leg_to(host) {
            Some(leg) if self.times[host].max() >= Some(resolution) => self.times[host].summary().minus(leg),
            _ => TimeSummary::default(),
        };
        let mut turns = Turns {
            count,
            server: own_times(server),
            client: own_times(client),
            back_to_back: 0,
            client_idle: TimeDelta::ZERO,
        };
        if let (Some(client_leg), Some(server_leg)) = (leg_to(client), leg_to(server)) {
            // A client that takes less than half a round trip was only waiting for the answer.
            let prompt = client_leg + (client_leg + server_leg) / 2;
            for (time, requests) in self.times[client].counts() {
                if time <= prompt {
                    turns.back_to_back += requests;
                } else {
                    turns.client_idle += time * requests as i64;
                }
            }
        }
        Some(turns)
    }
}
