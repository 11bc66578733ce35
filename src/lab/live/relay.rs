//! Carries frames across the wire namespace, at the times that the link model decides.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use hdrhistogram::Histogram;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use parking_lot::Mutex;
use pcap::{Active, Capture, Precision};

use super::network::{Network, wire_device};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{
    ETHERNET_HEADER_LEN, LinkChange, LinkDirection, LinkEmulator, LinkRecord, LossWatcher, MAX_LOGGED_FRAMES,
    finish_offload,
};
use crate::lab::outcome::Health;
use crate::lab::settings::HostConfig;
use crate::lab::topology::{InterfaceId, LinkIndex, Topology};

/// Frames that a capture ring holds while the relay waits for a core: 0.2 s at 500 Mbit/s.
const RING_FRAMES: usize = 8192;
/// With offload each place in the ring takes 64 kB, so this leaves it fewer places.
const MAX_RING_BYTES: usize = 128 << 20;
/// The largest IP packet that a host hands over with segmentation offload.
const MAX_OFFLOADED_PACKET_BYTES: usize = 1 << 16;
/// Frames read from one side before those that are due get their turn to be sent.
const FRAMES_PER_READ: usize = 16;
/// The longest that the relay sleeps, and so how soon it sees that it should stop.
const LONGEST_SLEEP: TimeDelta = TimeDelta::millis(10);
/// An idle core takes up to about this long to wake, so a sleep ends this much early and spins for the rest. A sleep
/// of under twice this never spins, or a fast link would take a whole core.
const WAKE_UP_TIME: TimeDelta = TimeDelta::micros(150);
/// Significant figures kept of how late each frame was sent.
const LATENESS_FIGURES: u8 = 2;

/// A change that the relay has yet to hand to its link.
struct PendingChange {
    link: LinkIndex,
    /// What the change's time counts from.
    start: Timestamp,
    change: LinkChange,
}

/// What the relay's thread shares with the rest of the run.
#[derive(Default)]
pub(crate) struct RelayControl {
    stop: AtomicBool,
    /// The latest time at which a frame was on a link, as a [`Timestamp`]'s nanoseconds. It is in the future while one is.
    busy_until: AtomicI64,
    pending_changes: Mutex<Vec<PendingChange>>,
    changes_by_hand: Mutex<Vec<LinkChange>>,
    /// The frames that wait to go down the main link.
    main_queue_len: AtomicUsize,
}

impl RelayControl {
    /// Asks [`Relay::run`] to return.
    pub(crate) fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// How long every link has been empty. It is negative while a frame is on one.
    pub(crate) fn idle_time(&self) -> TimeDelta {
        Timestamp::now() - Timestamp(self.busy_until.load(Relaxed))
    }

    /// Has each link follow its schedule, counting from `start`.
    pub(crate) fn start_schedules(&self, topology: &Topology, start: Timestamp) {
        let mut pending = self.pending_changes.lock();
        for (link, placed) in topology.links.iter().enumerate() {
            let schedule = placed.settings.schedule.iter().cloned();
            pending.extend(schedule.map(|change| PendingChange { link, start, change }));
        }
    }

    /// Makes a change to `link` that its schedule does not have. Its time counts from `start`.
    pub(crate) fn change_by_hand(&self, link: LinkIndex, start: Timestamp, change: LinkChange) {
        self.changes_by_hand.lock().push(change.clone());
        self.pending_changes.lock().push(PendingChange { link, start, change });
    }

    pub(crate) fn changes_by_hand(&self) -> Vec<LinkChange> {
        self.changes_by_hand.lock().clone()
    }

    pub(crate) fn main_queue_len(&self) -> usize {
        self.main_queue_len.load(Relaxed)
    }
}

/// The wire's end of one interface.
struct Port {
    /// A packet socket, which receives what the interface sends, and sends what it is to receive.
    socket: Capture<Active>,
    /// The size to cut TCP packets to, if the interface leaves segmentation to its network card.
    offload_mtu: Option<usize>,
}

impl Port {
    /// Opens a non-blocking packet socket. Call this in the wire namespace.
    fn open(network: &Network, interface: InterfaceId, hosts: &HostConfig) -> Result<Port, pcap::Error> {
        // The MSS option holds both directions to the smaller MTU.
        let least_mtu = hosts.client_mtu.min(hosts.server_mtu).0 as usize;
        let offload_mtu = network.has_offload(interface, hosts).then_some(least_mtu);
        let max_packet_len = match offload_mtu {
            Some(_) => MAX_OFFLOADED_PACKET_BYTES,
            None => network.device_mtu(interface.link) as usize,
        };
        let max_frame_len = ETHERNET_HEADER_LEN + max_packet_len;
        let socket = Capture::from_device(wire_device(interface).as_str())?
            .immediate_mode(true)
            .snaplen(max_frame_len as i32)
            .buffer_size((max_frame_len * RING_FRAMES).min(MAX_RING_BYTES) as i32)
            .precision(Precision::Nano)
            .open()?;
        socket.direction(pcap::Direction::In)?;
        Ok(Port { socket: socket.setnonblock()?, offload_mtu })
    }
}

/// When the kernel received a frame. Using this keeps the time that the relay took to read it out of the delay.
#[allow(clippy::useless_conversion, reason = "the fields have 32 bits on some targets")]
fn received_at(header: &pcap::PacketHeader) -> Timestamp {
    // At nanosecond precision, `tv_usec` holds nanoseconds.
    Timestamp(header.ts.tv_usec.into()) + TimeDelta::secs(header.ts.tv_sec.into())
}

/// One link, with the ports at its ends.
struct RelayedLink {
    emulator: LinkEmulator,
    /// Indexed by the direction in which each port's interface sends.
    ports: [Port; 2],
}

impl RelayedLink {
    /// Offers the link a few of the frames that are waiting to go in `direction`, and returns how many.
    fn receive(&mut self, direction: LinkDirection, now: Timestamp) -> Result<usize, pcap::Error> {
        let port = &mut self.ports[direction as usize];
        for count in 0..FRAMES_PER_READ {
            let frame = match port.socket.next_packet() {
                Err(pcap::Error::TimeoutExpired) => {
                    // Every frame that was sent before `now` has entered, so the queue can move on to then.
                    self.emulator.advance(direction, now);
                    return Ok(count);
                }
                result => result?,
            };
            let time = received_at(frame.header);
            match port.offload_mtu {
                None => self.emulator.offer(direction, time, frame.to_vec()),
                Some(mtu) => {
                    for segment in finish_offload(&frame, mtu) {
                        self.emulator.offer(direction, time, segment);
                    }
                }
            }
        }
        Ok(FRAMES_PER_READ)
    }
}

/// Reads each frame that a node sends, and sends it on to the far end of its link when it is due.
pub(crate) struct Relay {
    links: Vec<RelayedLink>,
    main_link: LinkIndex,
    /// How long after its due time each frame was sent.
    lateness_nanos: Histogram<u64>,
    failed_sends: u64,
}

impl Relay {
    /// Opens the packet sockets. Call this in the wire namespace.
    pub(crate) fn open(network: &Network, hosts: &HostConfig) -> io::Result<Relay> {
        let topology = &network.topology;
        let mut links = Vec::new();
        for (link, placed) in topology.links.iter().enumerate() {
            let open =
                |sends| Port::open(network, InterfaceId { link, sends }, hosts).map_err(io::Error::other);
            links.push(RelayedLink {
                emulator: LinkEmulator::new(&placed.settings, MAX_LOGGED_FRAMES / topology.links.len()),
                ports: [open(LinkDirection::Up)?, open(LinkDirection::Down)?],
            });
        }
        let lateness_nanos = Histogram::new(LATENESS_FIGURES).map_err(io::Error::other)?;
        Ok(Relay { links, main_link: topology.main_link, lateness_nanos, failed_sends: 0 })
    }

    pub(crate) fn watch_losses(&mut self, link: LinkIndex, watcher: LossWatcher) {
        self.links[link].emulator.watch_losses(watcher);
    }

    /// Relays until told to stop. Returns each link's record, and how well the relay kept to them.
    pub(crate) fn run(mut self, control: &RelayControl) -> anyhow::Result<(Vec<LinkRecord>, Health)> {
        // By default the kernel may wake a thread 50 µs late. This asks for 1 ns.
        nix::sys::prctl::set_timerslack(1)?;
        while !control.stop.load(Relaxed) {
            for PendingChange { link, start, change } in control.pending_changes.lock().drain(..) {
                self.links[link].emulator.change(start, &change);
            }
            let frames_moved = self.receive()? + self.send_due();
            self.publish(control, frames_moved);
            if frames_moved == 0 {
                self.sleep()?;
            }
        }
        let mut health = self.health()?;
        let now = Timestamp::now();
        let records: Vec<_> = self.links.into_iter().map(|link| link.emulator.finish(now)).collect();
        health.unlogged = records.iter().map(|record| record.unlogged).sum();
        Ok((records, health))
    }

    /// Reads a few frames from each port, and returns how many in all.
    fn receive(&mut self) -> Result<usize, pcap::Error> {
        let now = Timestamp::now();
        let mut count = 0;
        for link in &mut self.links {
            for direction in LinkDirection::BOTH {
                count += link.receive(direction, now)?;
            }
        }
        Ok(count)
    }

    /// Delivers every frame whose time has come, and returns how many.
    fn send_due(&mut self) -> usize {
        let cutoff = Timestamp::now();
        let mut count = 0;
        for link in &mut self.links {
            while let Some(frame) = link.emulator.take_arrived(cutoff) {
                // The histogram grows as needed, so this cannot fail.
                let _ =
                    self.lateness_nanos.record((Timestamp::now() - frame.arrival).at_least_zero().0 as u64);
                let receiver = &mut link.ports[frame.direction.reversed() as usize];
                self.failed_sends += u64::from(receiver.socket.sendpacket(frame.bytes).is_err());
                count += 1;
            }
        }
        count
    }

    /// Tells the other threads how busy the links are.
    fn publish(&self, control: &RelayControl, frames_moved: usize) {
        if let Some(next) = self.next_arrival().max(self.next_decision()) {
            control.busy_until.store((next + LONGEST_SLEEP).0, Relaxed);
        } else if frames_moved > 0 {
            control.busy_until.store(Timestamp::now().0, Relaxed);
        }
        control
            .main_queue_len
            .store(self.links[self.main_link].emulator.queue_len(LinkDirection::Down), Relaxed);
    }

    fn next_arrival(&self) -> Option<Timestamp> {
        self.links.iter().filter_map(|link| link.emulator.next_arrival()).min()
    }

    fn next_decision(&self) -> Option<Timestamp> {
        self.links.iter().filter_map(|link| link.emulator.next_decision()).min()
    }

    /// Waits until a node sends a frame, a link has work to do, or [`LONGEST_SLEEP`] has passed.
    fn sleep(&self) -> nix::Result<()> {
        let now = Timestamp::now();
        let next_arrival = self.next_arrival();
        let wake_at =
            [next_arrival, self.next_decision()].into_iter().flatten().fold(now + LONGEST_SLEEP, Ord::min);
        let wait = (wake_at - now).at_least_zero();
        let ends_with_delivery = next_arrival == Some(wake_at);
        let spin = if ends_with_delivery && wait > WAKE_UP_TIME * 2 { WAKE_UP_TIME } else { TimeDelta::ZERO };
        let end = Instant::now() + wait.to_duration();

        let ports = self.links.iter().flat_map(|link| &link.ports);
        let mut ports: Vec<_> =
            ports.map(|port| PollFd::new(port.socket.as_fd(), PollFlags::POLLIN)).collect();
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

    /// How late the relay ran and what it lost. What the logs and the captures lack is left for callers to fill in.
    fn health(&mut self) -> Result<Health, pcap::Error> {
        let mut relay_dropped = self.failed_sends;
        for port in self.links.iter_mut().flat_map(|link| &mut link.ports) {
            relay_dropped += u64::from(port.socket.stats()?.dropped);
        }
        let lateness = |quantile| TimeDelta(self.lateness_nanos.value_at_quantile(quantile) as i64);
        Ok(Health {
            late_p50: lateness(0.5),
            late_p99: lateness(0.99),
            late_max: lateness(1.0),
            relay_dropped,
            ..Health::default()
        })
    }
}
