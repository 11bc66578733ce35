//! Carries frames across the wire namespace, at the times that the link model decides.
//!
//! One thread runs a single link. With routers a frame must be handled once for each link, so each direction has a
//! thread. A frame then stays with one thread along its whole path.

mod control;
mod forwarding;
mod port;
mod worker;

use std::io;
use std::thread::{self, JoinHandle};

use hdrhistogram::Histogram;

pub(crate) use self::control::RelayControl;
use self::port::Port;
use self::worker::{WiredLane, WorkDone, Worker};
use super::network::Network;
use super::{failed, join};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::Error;
use crate::lab::link::{Lane, LaneRecord, LinkDirection, LossWatcher, MAX_LOGGED_FRAMES};
use crate::lab::outcome::Health;
use crate::lab::settings::HostConfig;
use crate::lab::topology::InterfaceId;

/// Significant figures kept of how late each frame was sent.
const LATENESS_FIGURES: u8 = 2;

/// A relay whose sockets are open.
pub(super) struct Relay {
    workers: Vec<Worker>,
    link_count: usize,
}

impl Relay {
    /// Opens the packet sockets. Call this in the wire namespace.
    pub(super) fn open(network: &Network, hosts: &HostConfig) -> io::Result<Relay> {
        let topology = &network.topology;
        let mut workers = Vec::new();
        for number in 0..if topology.is_routed() { 2 } else { 1 } {
            workers.push(Worker {
                number,
                lanes: Vec::new(),
                main_link: topology.main_link,
                lateness_nanos: Histogram::new(LATENESS_FIGURES).map_err(io::Error::other)?,
                failed_sends: 0,
                deliveries: Default::default(),
                last_host_delivery: Timestamp::default(),
            });
        }
        let worker_count = workers.len();
        for (link, placed) in topology.links.iter().enumerate() {
            let open =
                |sends| Port::open(network, InterfaceId { link, sends }, hosts).map_err(io::Error::other);
            let [lower, upper] = [open(LinkDirection::Up)?, open(LinkDirection::Down)?];
            let [to_lower, to_upper] = [lower.sender()?, upper.sender()?];
            for (direction, from, to) in
                [(LinkDirection::Up, lower, to_upper), (LinkDirection::Down, upper, to_lower)]
            {
                let is_router = |sends| topology.interface(InterfaceId { link, sends }).is_routers();
                let mut lane =
                    Lane::new(&placed.settings, direction, MAX_LOGGED_FRAMES / topology.links.len());
                lane.reserve_log();
                workers[direction as usize % worker_count].lanes.push(WiredLane {
                    link,
                    lane,
                    from,
                    to,
                    is_from_router: is_router(direction),
                    is_to_router: is_router(direction.reversed()),
                    latest_entry: Timestamp::default(),
                });
            }
        }
        Ok(Relay { workers, link_count: topology.links.len() })
    }

    /// Shows `watcher` what the main link loses.
    pub(super) fn watch_losses(&mut self, watcher: &LossWatcher) {
        for worker in &mut self.workers {
            for wired in worker.lanes.iter_mut().filter(|wired| wired.link == worker.main_link) {
                wired.lane.watch_losses(watcher.clone());
            }
        }
    }

    /// Relays until `control` says to stop.
    pub(super) fn start(self, control: &'static RelayControl) -> RunningRelay {
        let start = |worker: Worker| thread::spawn(move || worker.run(control));
        RunningRelay { threads: self.workers.into_iter().map(start).collect(), link_count: self.link_count }
    }
}

/// The relay's threads.
pub(super) struct RunningRelay {
    threads: Vec<JoinHandle<anyhow::Result<WorkDone>>>,
    link_count: usize,
}

impl RunningRelay {
    /// Waits for a relay that has been told to stop. Returns the records of each link, indexed by direction, and how
    /// well the relay kept to them. What the captures lack is left for the caller to fill in.
    pub(super) fn finish(self) -> Result<(Vec<[LaneRecord; 2]>, Health), Error> {
        let mut records: Vec<[LaneRecord; 2]> = (0..self.link_count).map(|_| Default::default()).collect();
        let mut health = Health::default();
        let mut lateness_nanos = Histogram::<u64>::new(LATENESS_FIGURES).map_err(failed("time the relay"))?;
        for thread in self.threads {
            let done = join(thread, "relay frames")?;
            lateness_nanos.add(&done.lateness_nanos).map_err(failed("time the relay"))?;
            health.relay_dropped += done.dropped;
            for (InterfaceId { link, sends }, record) in done.records {
                health.unlogged += record.unlogged;
                records[link][sends as usize] = record;
            }
        }
        let lateness = |quantile| TimeDelta(lateness_nanos.value_at_quantile(quantile) as i64);
        Ok((
            records,
            Health { late_p50: lateness(0.5), late_p99: lateness(0.99), late_max: lateness(1.0), ..health },
        ))
    }
}
