//! Finds what held a bulk transfer back.
//!
//! A transfer is cut into flights as its sender saw them (`flights`). A flight and its ACKs make a round (`round`,
//! `rounds`). Each round's time goes to one [`Limit`] (`classifier`), helped by an estimate of the bottleneck's rate
//! (`bottleneck`). A *response* is the data that a sender sends between two requests from the other side (`responses`).
//!
//! Only `flights` and `transfer` know TCP. QUIC makes flights of its own, and shares the rest.

mod bottleneck;
mod classifier;
mod flights;
mod responses;
mod round;
mod rounds;
mod transfer;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

pub(crate) use self::round::Flight;
pub(crate) use self::rounds::{Rounds, Transfer};
pub(crate) use self::transfer::TransferTracker;
use crate::base::units::TimeDelta;

/// Reports round each share to a thousandth.
const SHARE_STEPS: f64 = 1000.0;

/// What kept a transfer from going faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// Losses kept the congestion window small, or the sender waited to retransmit.
    Loss,
    /// The bottleneck link was kept busy.
    Link,
    /// The receiver's window was full or closed.
    Receiver,
    /// The sender had no more data ready, had a small send buffer, or paced itself.
    Sender,
    /// The congestion window was still growing.
    SlowStart,
    /// ECN congestion marks kept the congestion window small.
    Ecn,
    /// The data came in small responses, each of which waited to be asked for.
    Requests,
}

impl Limit {
    /// Every limit, in the order in which reports list them.
    pub(crate) const ALL: [Limit; 7] = [
        Limit::Loss,
        Limit::Link,
        Limit::Receiver,
        Limit::Sender,
        Limit::SlowStart,
        Limit::Ecn,
        Limit::Requests,
    ];

    /// The limit's name in JSON and tables.
    pub fn name(self) -> &'static str {
        match self {
            Limit::Loss => "loss",
            Limit::Link => "link",
            Limit::Receiver => "receiver",
            Limit::Sender => "sender",
            Limit::SlowStart => "slow_start",
            Limit::Ecn => "ecn",
            Limit::Requests => "requests",
        }
    }

    /// A clause that explains the limit to a reader.
    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Limit::Loss => "losses kept the congestion window small",
            Limit::Link => "the bottleneck link was kept busy",
            Limit::Receiver => "the receiver's window was full",
            Limit::Sender => "the sender had no more ready to send",
            Limit::SlowStart => "the congestion window was still growing",
            Limit::Ecn => "a router's congestion marks kept the congestion window small",
            Limit::Requests => "each piece waited to be asked for",
        }
    }
}

/// The time that a transfer spent under each limit. It is serialized as each limit's share of the total.
#[derive(Clone, Copy, Debug, Default)]
pub struct LimitTimes([TimeDelta; Limit::ALL.len()]);

/// Serializes [`LimitTimes`] as the times themselves, for a connection that is parked.
#[derive(Serialize, Deserialize)]
#[serde(remote = "LimitTimes")]
struct ExactLimitTimes([TimeDelta; Limit::ALL.len()]);

impl LimitTimes {
    fn add(&mut self, limit: Limit, time: TimeDelta) {
        self.0[limit as usize] += time;
    }

    /// The time spent under `limit`.
    pub fn time(&self, limit: Limit) -> TimeDelta {
        self.0[limit as usize]
    }

    /// The time spent under all limits together.
    pub(crate) fn total(&self) -> TimeDelta {
        self.0.into_iter().sum()
    }

    /// The share of the total time that was spent under `limit`, from 0 to 1.
    pub fn share(&self, limit: Limit) -> f64 {
        self.time(limit).as_secs() / self.total().as_secs()
    }

    /// The limit under which the most time was spent.
    pub(crate) fn main(&self) -> Limit {
        Limit::ALL.into_iter().max_by_key(|&limit| self.time(limit)).unwrap_or(Limit::Sender)
    }
}

impl Serialize for LimitTimes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut shares = serializer.serialize_map(Some(Limit::ALL.len()))?;
        for limit in Limit::ALL {
            let rounded = (self.share(limit) * SHARE_STEPS).round() / SHARE_STEPS;
            shares.serialize_entry(limit.name(), &rounded)?;
        }
        shares.end()
    }
}

/// What held one transfer back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LimitVerdict {
    /// The time that it spent under each limit.
    pub limits: LimitTimes,
    /// A lower bound on the bottleneck's rate, in bits of payload a second.
    pub bottleneck_bps: Option<f64>,
    /// The transfer got that rate while the link was busy, so no other traffic took a share of it.
    pub had_link_alone: bool,
}
