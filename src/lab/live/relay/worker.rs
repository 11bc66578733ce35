//! One thread of the relay, which runs some of the lanes.

use std::os::fd::AsFd;
use std::time::Instant;

use hdrhistogram::Histogram;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use socket2::Socket;

use super::control::{RelayControl, TimedChange};
use super::forwarding::RouterDeliveries;
use super::port::Port;
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{Lane, LaneRecord, LinkDirection};
use crate::lab::topology::{InterfaceId, LinkIndex};

/// Frames read from one side before those that are due get their turn to be sent.
const FRAMES_PER_READ: usize = 16;
/// The longest that the relay sleeps, and so how soon it sees that it should stop.
const LONGEST_SLEEP: TimeDelta = TimeDelta::millis(10);
/// An idle core takes up to about this long to wake, so a sleep ends this much early and spins for the rest. A sleep
/// of under twice this spins only if no host has had a frame for [`QUIET_TIME`], or a fast link would take a whole core.
const WAKE_UP_TIME: TimeDelta = TimeDelta::micros(150);
const QUIET_TIME: TimeDelta = TimeDelta::millis(2);

/// One direction of a link, with the ports at its ends.
pub(super) struct WiredLane {
    pub link: LinkIndex,
    pub lane: Lane,
    pub from: Port,
    pub to: Socket,
    pub is_from_router: bool,
    pub is_to_router: bool,
    /// When its latest frame entered.
    pub latest_entry: Timestamp,
}

impl WiredLane {
    /// Offers the lane a few of the frames that wait at its port, and returns how many.
    fn receive(&mut self, now: Timestamp, deliveries: &RouterDeliveries) -> Result<usize, pcap::Error> {
        for count in 0..FRAMES_PER_READ {
            let offer = |mut time, bytes| {
                if self.is_from_router {
                    time = deliveries.time_without_lateness(time).max(self.latest_entry);
                }
                self.latest_entry = time;
                self.lane.offer(time, bytes);
            };
            if !self.from.receive(offer)? {
                // Every frame that was sent before `now` has entered, so the queue can move on to then.
                self.lane.advance(now);
                return Ok(count);
            }
        }
        Ok(FRAMES_PER_READ)
    }
}

/// Reads each frame that enters its lanes, and sends it on when it is due.
pub(super) struct Worker {
    /// Its number among the relay's threads.
    pub number: usize,
    pub lanes: Vec<WiredLane>,
    pub main_link: LinkIndex,
    /// How long after its due time each frame was sent.
    pub lateness_nanos: Histogram<u64>,
    pub failed_sends: u64,
    pub deliveries: RouterDeliveries,
    pub last_host_delivery: Timestamp,
}

/// What a [`Worker`] ends with.
pub(super) struct WorkDone {
    /// The record of each lane, by the interface that sends into it.
    pub records: Vec<(InterfaceId, LaneRecord)>,
    pub lateness_nanos: Histogram<u64>,
    /// Frames that the worker itself lost.
    pub dropped: u64,
}

impl Worker {
    /// Relays until told to stop.
    pub(super) fn run(mut self, control: &RelayControl) -> anyhow::Result<WorkDone> {
        // By default the kernel may wake a thread 50 µs late. This asks for 1 ns.
        nix::sys::prctl::set_timerslack(1)?;
        let mut known_changes = 0;
        while !control.is_stopped() {
            for TimedChange { link, start, change } in control.changes_after(known_changes) {
                known_changes += 1;
                for wired in self.lanes.iter_mut().filter(|wired| wired.link == link) {
                    wired.lane.change(start, &change);
                }
            }
            let (received, more_may_wait) = self.receive()?;
            let sent = self.send_due();
            self.publish(control, received + sent);
            if !more_may_wait {
                self.sleep()?;
            }
        }
        let end = Timestamp::now();
        let mut done =
            WorkDone { records: Vec::new(), lateness_nanos: self.lateness_nanos, dropped: self.failed_sends };
        for WiredLane { link, lane, mut from, .. } in self.lanes {
            done.dropped += from.dropped()?;
            done.records.push((InterfaceId { link, sends: lane.direction() }, lane.finish(end)));
        }
        Ok(done)
    }

    /// Reads a few frames from each port. Returns how many in all, and whether more may wait.
    fn receive(&mut self) -> Result<(usize, bool), pcap::Error> {
        let now = Timestamp::now();
        let mut total = 0;
        let mut more_may_wait = false;
        for wired in &mut self.lanes {
            let count = wired.receive(now, &self.deliveries)?;
            total += count;
            more_may_wait |= count == FRAMES_PER_READ;
        }
        Ok((total, more_may_wait))
    }

    /// Delivers every frame whose time has come, and returns how many.
    fn send_due(&mut self) -> usize {
        let cutoff = Timestamp::now();
        let mut now = cutoff;
        let mut count = 0;
        for wired in &mut self.lanes {
            while let Some(frame) = wired.lane.take_arrived(cutoff) {
                let start = now;
                // The histogram grows as needed, so this cannot fail.
                let _ = self.lateness_nanos.record((start - frame.arrival).at_least_zero().0 as u64);
                self.failed_sends += u64::from(wired.to.send(&frame.bytes).is_err());
                now = Timestamp::now();
                if wired.is_to_router {
                    self.deliveries.add(start..=now, frame.arrival);
                } else {
                    self.last_host_delivery = now;
                }
                count += 1;
            }
        }
        count
    }

    /// Tells the other threads how busy the lanes are.
    fn publish(&self, control: &RelayControl, frames_moved: usize) {
        if let Some(next) = self.next_arrival().max(self.next_decision()) {
            control.set_busy_until(self.number, next + LONGEST_SLEEP);
        } else if frames_moved > 0 {
            control.set_busy_until(self.number, Timestamp::now());
        }
        for WiredLane { link, lane, .. } in &self.lanes {
            if *link == self.main_link && lane.direction() == LinkDirection::Down {
                control.set_main_queue_len(lane.queue_len());
            }
        }
    }

    fn next_arrival(&self) -> Option<Timestamp> {
        self.lanes.iter().filter_map(|wired| wired.lane.next_arrival()).min()
    }

    fn next_decision(&self) -> Option<Timestamp> {
        self.lanes.iter().filter_map(|wired| wired.lane.next_decision()).min()
    }

    /// Waits until a node sends a frame, a lane has work to do, or [`LONGEST_SLEEP`] has passed.
    fn sleep(&self) -> nix::Result<()> {
        let now = Timestamp::now();
        let next_arrival = self.next_arrival();
        let wake_at =
            [next_arrival, self.next_decision()].into_iter().flatten().fold(now + LONGEST_SLEEP, Ord::min);
        let wait = (wake_at - now).at_least_zero();
        let ends_with_delivery = next_arrival == Some(wake_at);
        let is_quiet = now - self.last_host_delivery > QUIET_TIME;
        let may_spin = ends_with_delivery && (is_quiet || wait > WAKE_UP_TIME * 2);
        let spin = if may_spin { WAKE_UP_TIME.min(wait) } else { TimeDelta::ZERO };
        let end = Instant::now() + wait.to_duration();

        let mut ports: Vec<_> =
            self.lanes.iter().map(|wired| PollFd::new(wired.from.as_fd(), PollFlags::POLLIN)).collect();
        match ppoll(&mut ports, Some((wait - spin).to_duration().into()), None) {
            // No port became readable, so the wait timed out.
            Ok(0) => {
                while Instant::now() < end {
                    std::hint::spin_loop();
                }
                Ok(())
            }
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
