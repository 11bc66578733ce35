//! One run from inside: build the network, capture while the steps are taken, and gather the truth.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::network::{HOST_INTERFACE, Network};
use super::relay::{Relay, Signals};
use super::session::Session;
use super::sockets::Sockets;
use super::steps::QUIET;
use super::{command, failed, refused, tls};
use crate::capture::{self, LiveSettings, Source, Stopper};
use crate::lab::link::Totals;
use crate::lab::outcome::Trace;
use crate::lab::{Commands, Error, Host, Outcome, Plan, Truth};

const MAX_CAPTURE_BYTES: usize = 500_000_000;

/// A host's capture under way. It ends with the frames, and the count of those that it missed.
struct Recorder {
    stopper: Stopper,
    thread: JoinHandle<Result<(Trace, u64), capture::Error>>,
}

impl Recorder {
    fn start(network: &Network, host: Host, plan: &Plan) -> Result<Recorder, Error> {
        let mut settings = LiveSettings { promiscuous: false, ..LiveSettings::new(HOST_INTERFACE) };
        settings.snap_len = plan.snap_len.map_or(settings.snap_len, |len| len.0 as u32);
        let open = || Source::live(&settings).map_err(io::Error::other);
        let mut source = network.host(host).visit(open).map_err(refused("capture"))?;
        let stopper = source.stopper();
        let thread = thread::spawn(move || {
            let (mut trace, mut missed) = (Trace::default(), 0);
            while let Some(batch) = source.next_batch()? {
                for frame in batch.frames() {
                    match frame.meta.time.filter(|_| trace.captured_bytes() < MAX_CAPTURE_BYTES) {
                        Some(time) => trace.push(time, frame.meta.wire_len, frame.data),
                        None => missed += 1,
                    }
                }
            }
            Ok((trace, missed + source.info().dropped.unwrap_or(0)))
        });
        Ok(Recorder { stopper, thread })
    }
}

fn finish<T, E: std::fmt::Display>(thread: JoinHandle<Result<T, E>>, action: &str) -> Result<T, Error> {
    thread.join().map_err(|_| failed(action)("its thread panicked"))?.map_err(failed(action))
}

pub fn run(plan: &Plan, commands: Option<&Commands>) -> Result<Outcome, Error> {
    let (link, hosts) = plan.resolve()?;
    let network = Network::build(&hosts)?;
    let (client, server) =
        (Recorder::start(&network, Host::Client, plan)?, Recorder::start(&network, Host::Server, plan)?);
    let identity = tls::Identity::new().map_err(failed("make a certificate"))?;
    // Last, so that no frame waits in its ring while the rest is set up.
    let relay = network
        .wire
        .visit(|| Relay::open(&link, &hosts, network.mtu))
        .map_err(refused("open packet sockets"))?;
    let session: &Session = Box::leak(Box::new(Session {
        link,
        hosts,
        network,
        identity,
        sockets: Sockets::default(),
        relay: Signals::default(),
        deadline: Instant::now() + plan.time_limit.duration(),
        echo_reads: Mutex::default(),
        discarded: Mutex::default(),
    }));
    let relay = thread::spawn(|| relay.run(&session.relay));

    let start_servers = || match commands.and_then(|commands| commands.server.as_deref()) {
        Some(server) => command::start_server(session, server),
        None => session.start_servers(),
    };
    session.network.server.visit(start_servers).map_err(failed("start the server"))?;
    let steps = session.take_all(&plan.steps);
    let exit_code = commands.map(|commands| command::run_client(session, &commands.client)).transpose()?;
    session.settle(QUIET, Duration::MAX);

    session.relay.stop.store(true, Relaxed);
    let sockets = session.sockets.truth();
    let [client_retransmissions, server_retransmissions] =
        [Host::Client, Host::Server].map(|host| session.network.host(host).retransmissions());
    client.stopper.stop();
    server.stopper.stop();
    let (log, mut health) = finish(relay, "relay frames")?;
    let ((client, client_missed), (server, server_missed)) =
        (finish(client.thread, "capture")?, finish(server.thread, "capture")?);
    health.capture_dropped = client_missed + server_missed;
    let (link, hosts) = (session.link.clone(), session.hosts.clone());
    let truth = Truth {
        link,
        hosts,
        totals: Totals::of(&log),
        sockets,
        client_retransmissions,
        server_retransmissions,
        steps,
        exit_code,
        health,
    };
    Ok(Outcome { truth, client, server, log, key_log: session.identity.key_log() })
}
