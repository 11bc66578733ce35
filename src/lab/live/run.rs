//! One run, inside the lab's process: builds the network, captures while the steps are taken, and collects the truth.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::loopback::LoopbackWatch;
use super::network::Network;
use super::process::Caller;
use super::recorder::Recorder;
use super::relay::{Relay, RelayControl};
use super::sampler::Sampler;
use super::sockets::SocketRegistry;
use super::steps::IDLE_AFTER_LAST_ACK;
use super::testbed::Testbed;
use super::tls::TlsIdentity;
use super::{command, dhcp, failed, play, refused};
use crate::base::units::Timestamp;
use crate::capture::LiveSettings;
use crate::lab::link::{LaneRecord, LinkDirection, LinkTotals, LogEntry, merge_logs};
use crate::lab::outcome::{LinkQueue, StepOutcome, TruthSeries};
use crate::lab::path_log::flag_corrupted_frames;
use crate::lab::play::TIME_LIMIT;
use crate::lab::topology::{CLIENTS_LINK, LinkName, NodeName, Topology};
use crate::lab::{Commands, Error, Plan, RunOutcome, Task, Truth};

/// Captures are held in memory, so all of a run's together keep no more than this.
const MAX_CAPTURE_BYTES: usize = 1_000_000_000;

/// What came of the steps and the task.
struct Traffic {
    start: Timestamp,
    steps: Vec<StepOutcome>,
    exit_code: Option<u8>,
    loopback: Option<LoopbackWatch>,
}

/// Takes the steps of `plan`, and does `task`.
///
/// The servers' threads never end, so a process can call this only once.
pub(super) fn run(plan: &Plan, task: &Task, caller: Caller) -> Result<RunOutcome, Error> {
    let (topology, hosts) = plan.resolve()?;
    let network = Network::build(topology, &hosts, plan.dhcp_clients().cloned().collect())?;
    let recorders = start_recorders(&network, plan)?;
    let tls = TlsIdentity::new(network.topology.server()).map_err(failed("make a certificate"))?;
    let sampler = Sampler::start(&network);
    // The relay is opened last, so that no frame waits in its ring while the rest is set up.
    let mut relay =
        network.wire.run_inside(|| Relay::open(&network, &hosts)).map_err(refused("open packet sockets"))?;
    let time_limit = if matches!(task, Task::Play) { TIME_LIMIT } else { plan.time_limit.0 };
    let testbed: &'static Testbed = Box::leak(Box::new(Testbed {
        sockets: SocketRegistry::new(hosts.congestion),
        hosts,
        network,
        tls,
        relay: RelayControl::default(),
        deadline: Instant::now() + time_limit.to_duration(),
        echo_server_reads: Mutex::default(),
        discard_source_ports: Mutex::default(),
    }));
    let topology = &testbed.network.topology;
    let reporter = play::Reporter::new(&caller);
    if matches!(task, Task::Play) {
        relay.watch_losses(&reporter.loss_watcher());
    }
    let relay = relay.start(&testbed.relay);

    let traffic = match task {
        Task::StepsOnly => take_steps(testbed, plan, None)?,
        Task::Run(commands) => take_steps(testbed, plan, Some(commands))?,
        Task::Play => {
            let start = reporter.start;
            testbed.relay.start_schedules(topology, start);
            play::run(testbed, &reporter, &caller.commands).map_err(failed("send the messages"))?;
            Traffic { start, steps: Vec::new(), exit_code: None, loopback: None }
        }
    };
    testbed.wait_until_idle(IDLE_AFTER_LAST_ACK, || false);

    testbed.relay.stop();
    let sockets = testbed.sockets.take_truth();
    let client_retransmissions = testbed.network.node(&NodeName::client()).retransmissions();
    let server_retransmissions = testbed.network.server().retransmissions();
    recorders.iter().for_each(Recorder::stop);
    traffic.loopback.iter().for_each(LoopbackWatch::stop);
    let readings = sampler.finish();
    let (records, mut health) = relay.finish()?;
    let (logs, queues) = logs_and_queues(topology, records);
    let mut captures = Vec::new();
    for recorder in recorders {
        let finished = recorder.finish()?;
        health.capture_dropped += finished.missed;
        captures.push(finished.frames);
    }

    let mut network = topology.clone();
    network.links[topology.main_link].settings.schedule.extend(testbed.relay.changes_by_hand());
    let totals = LinkTotals::of(&logs[topology.main_link]);
    let mut notices = readings.notices;
    if let Some(loopback) = traffic.loopback {
        notices.extend(loopback.finish(&testbed.network, &logs[CLIENTS_LINK])?);
    }
    let truth = Truth {
        link: network.main_settings().clone(),
        hosts: testbed.hosts.clone(),
        totals,
        sockets,
        client_retransmissions,
        server_retransmissions,
        steps: traffic.steps,
        exit_code: traffic.exit_code,
        health,
        start: traffic.start,
        other_totals: other_totals(topology, &logs),
        series: TruthSeries { flows: readings.senders, queues },
        network,
        nat: readings.nat,
        notices,
    };
    let mut outcome = RunOutcome { truth, captures, logs, key_log: testbed.tls.key_log() };
    flag_corrupted_frames(&mut outcome);
    Ok(outcome)
}

fn start_recorders(network: &Network, plan: &Plan) -> Result<Vec<Recorder>, Error> {
    let captured = &network.topology.captured;
    let mut recorders = Vec::new();
    for &interface in captured {
        let mut settings = LiveSettings::new(&network.device(interface));
        if let Some(snap_len) = plan.snap_len {
            settings.snap_len = snap_len.0 as u32;
        }
        recorders.push(Recorder::start(
            network.owner_of(interface),
            settings,
            MAX_CAPTURE_BYTES / captured.len(),
        )?);
    }
    Ok(recorders)
}

/// Starts the servers, and takes the plan's steps. The user's client runs after the steps that have no start of their
/// own, and beside the others.
fn take_steps(testbed: &'static Testbed, plan: &Plan, commands: Option<&Commands>) -> Result<Traffic, Error> {
    let network = &testbed.network;
    for host in plan.dhcp_clients() {
        dhcp::start_server(network, host).map_err(failed("start a DHCP server"))?;
    }
    let mut loopback = commands.map(|_| LoopbackWatch::start(network)).transpose()?;
    let own_server = commands.and_then(|commands| commands.server.as_deref());
    let start_servers = || match own_server.zip(loopback.as_mut()) {
        Some((script, watch)) => command::start_server(testbed, script, watch),
        None => testbed.start_servers(),
    };
    network.server().run_inside(start_servers).map_err(failed("start the server"))?;

    let start = Timestamp::now();
    testbed.relay.start_schedules(&network.topology, start);
    let run_client = || commands.map(|commands| command::run_client(testbed, &commands.client)).transpose();
    let (steps, exit_code) = testbed.run_steps(&plan.steps, start, run_client);
    Ok(Traffic { start, steps, exit_code: exit_code?, loopback })
}

fn other_totals(topology: &Topology, logs: &[Arc<[LogEntry]>]) -> BTreeMap<LinkName, LinkTotals> {
    let mut totals = BTreeMap::new();
    for (index, (link, log)) in topology.links.iter().zip(logs).enumerate() {
        if index != topology.main_link {
            totals.insert(link.name.clone(), LinkTotals::of(log));
        }
    }
    totals
}

/// The log of each link, and the queue of each of its directions.
fn logs_and_queues(
    topology: &Topology,
    records: Vec<[LaneRecord; 2]>,
) -> (Vec<Arc<[LogEntry]>>, Vec<LinkQueue>) {
    let mut logs = Vec::new();
    let mut queues = Vec::new();
    for (link, [up, down]) in topology.links.iter().zip(records) {
        logs.push(merge_logs(up.log, down.log).into());
        for (direction, frames) in LinkDirection::BOTH.into_iter().zip([up.queue, down.queue]) {
            queues.push(LinkQueue { link: link.name.clone(), direction, frames });
        }
    }
    (logs, queues)
}
