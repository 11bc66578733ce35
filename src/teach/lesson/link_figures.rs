//! The figures that a step takes from its network: the settings of its path, and what the links' logs say.

use serde_json::{Value, json};

use super::run::CapturedStep;
use crate::base::units::TimeDelta;
use crate::lab::link::{Link, LinkDirection, LinkPath, LinkTotals, LogEntry};
use crate::lab::topology::Interface;

/// The settings of a link.
pub(super) fn of_link(link: &Link) -> Value {
    json!({
        "up": of_path(&link.up),
        "down": of_path(&link.down),
        "rtt_ms": link.round_trip().as_millis(),
        "drop": link.drop,
        "data_only": link.data_only,
        "seed": link.seed,
        "schedule": link.schedule,
    })
}

fn of_path(path: &LinkPath) -> Value {
    json!({
        "delay_ms": path.delay.0.as_millis(),
        "jitter_ms": path.jitter.0.as_millis(),
        "loss": path.loss.0,
        "burst": path.burst.0,
        "duplicate": path.duplicate.0,
        "reorder": path.reorder.0,
        "reorder_delay_ms": path.reorder_delay.0.as_millis(),
        "rate_bps": path.rate.0,
        "corrupt": path.corrupt.0,
        "queue": path.queue.0,
        "aqm": path.aqm,
        "ecn": path.ecn,
        "mtu": path.mtu.0,
    })
}

/// Each link from the step's host to the server, with the interfaces at its ends.
pub(super) fn of_hops(step: &CapturedStep) -> Vec<Value> {
    let network = step.network();
    let of_interface = |interface: &Interface| {
        json!({
            "name": interface.name,
            "node": interface.name.node,
            "mac": interface.mac.map(|byte| format!("{byte:02x}")).join(":"),
            "ipv4": interface.ipv4.addr(),
            "ipv6": step.run.outcome.truth.hosts.ipv6.then(|| interface.ipv6.addr()),
            "mtu": interface.mtu.0,
            "subnet": interface.ipv4.trunc(),
        })
    };
    let mut hops = Vec::new();
    for index in network.path(&step.path.host) {
        let link = &network.links[index];
        let [near, far] = link.ends.each_ref().map(of_interface);
        hops.push(json!({ "name": link.name, "link": of_link(&link.settings), "near": near, "far": far }));
    }
    hops
}

/// The link's own account of those frames of `step` for which `is_wanted` holds.
pub(super) fn link_truth(step: &CapturedStep, is_wanted: impl Fn(&LogEntry) -> bool) -> Value {
    let log: Vec<_> = step.link_log().copied().filter(is_wanted).collect();
    let totals = LinkTotals::of(&log);
    let is_clean = log.iter().all(|entry| {
        entry.delivery().is_some_and(|delivery| !(delivery.held || delivery.duplicated || delivery.corrupted))
    });
    let [up, down] = LinkDirection::BOTH.map(|direction| MeanDelays::of(&log, direction));
    // The means of the two directions together make a round trip.
    let round_trip_ms = |delay: fn(&MeanDelays) -> TimeDelta| {
        Some(delay(up.as_ref()?).as_millis() + delay(down.as_ref()?).as_millis())
    };
    json!({
        "up": totals.up,
        "down": totals.down,
        "clean": is_clean,
        "propagation_ms": round_trip_ms(|mean| mean.propagation),
        "transmission_ms": round_trip_ms(|mean| mean.transmission),
        "queueing_ms": round_trip_ms(|mean| mean.queueing),
    })
}

/// The three parts of the time that the link took to deliver a frame, on average.
struct MeanDelays {
    /// The time on the wire, with any jitter and reordering.
    propagation: TimeDelta,
    /// The time to send the frame's bits at the link's rate.
    transmission: TimeDelta,
    /// The time spent waiting behind other frames.
    queueing: TimeDelta,
}

impl MeanDelays {
    /// The means for one direction of `log`, or `None` if no frame was delivered that way.
    fn of(log: &[LogEntry], direction: LinkDirection) -> Option<MeanDelays> {
        let mut frames = 0;
        let mut whole = TimeDelta::ZERO;
        let mut transmission = TimeDelta::ZERO;
        let mut queueing = TimeDelta::ZERO;
        for entry in log.iter().filter(|entry| entry.direction == direction) {
            if let Some(delivery) = entry.delivery() {
                frames += 1;
                whole += delivery.arrival - entry.time;
                transmission += delivery.transmission;
                queueing += delivery.queued;
            }
        }
        (frames > 0).then(|| MeanDelays {
            propagation: (whole - transmission - queueing) / frames,
            transmission: transmission / frames,
            queueing: queueing / frames,
        })
    }
}
