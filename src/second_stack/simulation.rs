//! Two hosts and the link between them, moved from one event to the next in simulated time.

use anyhow::bail;

use super::applications;
use super::host::SmoltcpHost;
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::{Lane, LinkDirection, LogEntry, merge_logs};
use crate::lab::outcome::HostCapture;
use crate::lab::{Host, Plan};

/// Any date will do. A fixed one makes a plan's files the same on every run.
const START_TIME: Timestamp = Timestamp(1_700_000_000_000_000_000);
/// Hosts take this long over each step, so that no two frames of a capture share a time.
const PROCESSING_TIME: TimeDelta = TimeDelta::micros(2);

/// What a simulation leaves.
pub(crate) struct Simulated {
    pub client: HostCapture,
    pub server: HostCapture,
    pub log: Vec<LogEntry>,
}

/// Runs `plan` until nothing is left to happen, or its time is up.
pub(crate) fn simulate(plan: &Plan) -> anyhow::Result<Simulated> {
    let mut simulation = Simulation::new(plan)?;
    while simulation.now < START_TIME + plan.time_limit.0 {
        simulation.deliver_one();
        simulation.transmit(LinkDirection::Up);
        simulation.transmit(LinkDirection::Down);
        let Some(next) = simulation.next_event() else { break };
        simulation.now = next.max(simulation.now + PROCESSING_TIME);
    }
    let Simulation { now, client, server, lanes } = simulation;
    let [up, down] = lanes.map(|lane| lane.finish(now).log);
    Ok(Simulated { client: client.capture, server: server.capture, log: merge_logs(up, down) })
}

struct Simulation {
    now: Timestamp,
    client: SmoltcpHost,
    server: SmoltcpHost,
    /// Indexed by direction.
    lanes: [Lane; 2],
}

impl Simulation {
    fn new(plan: &Plan) -> anyhow::Result<Simulation> {
        let (network, _) = plan.resolve()?;
        let ([step], false) = (&plan.steps[..], network.is_routed()) else {
            bail!("the plan must have exactly one step, and no routers");
        };
        let applications = applications::for_step(&step.action)?;
        let settings = network.main_settings();
        let lanes = LinkDirection::BOTH.map(|direction| {
            let mut lane = Lane::new(settings, direction, usize::MAX);
            settings.schedule.iter().for_each(|change| lane.change(START_TIME, change));
            lane
        });
        Ok(Simulation {
            now: START_TIME,
            client: SmoltcpHost::new(Host::Client, plan, applications.client, START_TIME)?,
            server: SmoltcpHost::new(Host::Server, plan, applications.server, START_TIME)?,
            lanes,
        })
    }

    fn next_event(&mut self) -> Option<Timestamp> {
        let of_hosts = [self.client.poll_at(self.now), self.server.poll_at(self.now)];
        let of_link = self.lanes.iter().flat_map(|lane| [lane.next_arrival(), lane.next_decision()]);
        of_hosts.into_iter().chain(of_link).flatten().min()
    }

    /// Hands the earliest frame in flight to its receiver, if it is due.
    fn deliver_one(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.advance(self.now));
        let in_use = self.lanes.iter_mut().filter(|lane| lane.next_arrival().is_some());
        let Some(lane) = in_use.min_by_key(|lane| lane.next_arrival()) else { return };
        let Some(frame) = lane.take_arrived(self.now) else { return };
        let receiver = match lane.direction() {
            LinkDirection::Up => &mut self.server,
            LinkDirection::Down => &mut self.client,
        };
        receiver.on_frame(self.now, &frame.bytes);
    }

    /// Polls the host that sends in `direction`, and puts its frames on the link.
    fn transmit(&mut self, direction: LinkDirection) {
        let sender = if direction == LinkDirection::Up { &mut self.client } else { &mut self.server };
        for frame in sender.poll(self.now) {
            self.now = self.now + PROCESSING_TIME;
            sender.capture_frame(self.now, &frame);
            self.lanes[direction as usize].offer(self.now, frame);
        }
    }
}
