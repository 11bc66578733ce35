//! A link of the lab network, as a pure function of frames, time and seed.
//!
//! This file describes a link, and a `lane` runs one direction of it. There `path` decides each frame's fate, with the
//! help of `impairment` and `queue`. `log` records those fates, and `totals` adds them up. Nothing here touches the
//! network, so simulations can use it too.

mod change;
mod csv_file;
mod drop_rule;
mod impairment;
mod lane;
mod log;
mod offload;
mod packet;
mod path;
mod queue;
mod queue_series;
mod rewrite;
mod sent_data;
mod totals;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::change::LinkChange;
pub(crate) use self::csv_file::{read_csv, write_csv};
pub(crate) use self::drop_rule::{DropRule, FrameKind};
pub(crate) use self::lane::{Lane, LaneRecord, LossWatcher, MAX_LOGGED_FRAMES, merge_logs};
pub(crate) use self::log::{Delivery, Fate, LogEntry};
pub(crate) use self::offload::finish_offload;
pub(crate) use self::packet::{LoggedPacket, LoggedProtocol};
pub(crate) use self::queue::Aqm;
pub(crate) use self::queue_series::QueueSeries;
pub(crate) use self::totals::{LinkTotals, PathTotals};
use super::Host;
use super::quantity::{Probability, Rate};
use super::settings::{Burst, Delay, Mtu, QueueLength, value_name};
use crate::base::units::TimeDelta;

pub(crate) const ETHERNET_HEADER_LEN: usize = 14;

/// The way that a frame crosses the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LinkDirection {
    /// Towards the server.
    Up,
    /// Away from the server.
    Down,
}

impl LinkDirection {
    /// In this order, so that `direction as usize` indexes an array made from it.
    pub(crate) const BOTH: [LinkDirection; 2] = [LinkDirection::Up, LinkDirection::Down];

    pub(crate) fn reversed(self) -> LinkDirection {
        match self {
            LinkDirection::Up => LinkDirection::Down,
            LinkDirection::Down => LinkDirection::Up,
        }
    }

    /// The side whose frames go this way.
    pub(crate) fn sender(self) -> Host {
        match self {
            LinkDirection::Up => Host::Client,
            LinkDirection::Down => Host::Server,
        }
    }
}

impl fmt::Display for LinkDirection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&value_name(self))
    }
}

/// One direction of the link, with every setting filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LinkPath {
    /// The propagation delay.
    pub delay: Delay,
    /// The most by which a frame's delay varies, either way. Jitter never reorders frames.
    pub jitter: Delay,
    /// The chance that a frame is lost, over the long run.
    pub loss: Probability,
    /// The mean length of a run of losses.
    pub burst: Burst,
    /// The chance that a frame is held back, so that later ones can overtake it.
    pub reorder: Probability,
    /// How long a frame is held back, if it is.
    pub reorder_delay: Delay,
    /// The chance that a frame is delivered twice.
    pub duplicate: Probability,
    /// The chance that one bit of a frame is flipped.
    #[serde(default)]
    pub corrupt: Probability,
    /// The transmitter's speed, counting each frame from its Ethernet header.
    pub rate: Rate,
    /// How many frames may wait for the transmitter.
    pub queue: QueueLength,
    /// How the queue chooses frames to drop.
    #[serde(default)]
    pub aqm: Aqm,
    /// Whether CoDel marks a frame with ECN, where it can, in place of dropping it.
    #[serde(default)]
    pub ecn: bool,
    /// The largest IP packet that gets through. Larger ones vanish, with no ICMP error.
    pub mtu: Mtu,
}

impl LinkPath {
    /// The length of the longest Ethernet frame that gets through.
    pub(crate) fn max_frame_len(&self) -> u64 {
        self.mtu.0 + ETHERNET_HEADER_LEN as u64
    }
}

/// The whole link, with every setting filled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub up: LinkPath,
    pub down: LinkPath,
    /// Particular frames to drop.
    pub drop: Vec<DropRule>,
    /// Whether random loss, reordering, duplication and corruption spare all frames but TCP data and UDP.
    pub data_only: bool,
    /// Starts the random numbers. The same seed gives the nth data segment the same random fate.
    pub seed: u32,
    /// How the settings change during the run, in order of time. `up` and `down` are those that it starts with.
    #[serde(default)]
    pub schedule: Vec<LinkChange>,
}

impl Link {
    pub(crate) fn path(&self, direction: LinkDirection) -> &LinkPath {
        match direction {
            LinkDirection::Up => &self.up,
            LinkDirection::Down => &self.down,
        }
    }

    /// The round trip from propagation alone, without transmission or queueing.
    pub(crate) fn round_trip(&self) -> TimeDelta {
        self.up.delay.0 + self.down.delay.0
    }

    /// The settings of `direction` at the start, and then after each change that the schedule makes to it.
    pub(crate) fn stages(&self, direction: LinkDirection) -> Vec<LinkPath> {
        let mut path = self.path(direction).clone();
        let mut stages = vec![path.clone()];
        for change in self.schedule.iter().filter(|change| change.applies_to(direction)) {
            change.settings.apply_to(&mut path);
            stages.push(path.clone());
        }
        stages
    }
}

#[cfg(test)]
mod tests;
