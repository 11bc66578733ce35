//! Starts the built-in servers, and runs the steps that the other hosts take against them.

use std::io;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Instant;

use super::client::Client;
use super::testbed::{POLL_INTERVAL, Testbed};
use super::{bulk, congestion, dhcp, dns, fetch, http, ping, resolver, tls, traceroute};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::outcome::{EchoResult, StepOutcome};
use crate::lab::{Action, PlanStep, StepResult, echo};

/// The port of the discard service (RFC 863).
const DISCARD_PORT: u16 = 9;
/// The most that `echo serve --max-clients` allows. A UDP client keeps its place for a while after its step, so a plan
/// of many steps needs many places.
const MAX_ECHO_CLIENTS: usize = 1000;
/// How long the link must be idle before a run ends. It is longer than Linux delays an ACK.
pub(crate) const IDLE_AFTER_LAST_ACK: TimeDelta = TimeDelta::millis(60);
/// How long the link must be idle between steps, to keep one step's frames apart from the next one's.
const IDLE_BETWEEN_STEPS: TimeDelta = TimeDelta::millis(5);
/// How long the link must be idle before a datagram counts as lost. It is generous, so that a starved server thread
/// is not taken for a loss.
const IDLE_BEFORE_DATAGRAM_LOST: TimeDelta = TimeDelta::millis(480);
/// Connections get this long to close, which lets a lost FIN be retransmitted several times.
const CLOSING_TIME: TimeDelta = TimeDelta::secs(3);
/// Round trips added to [`CLOSING_TIME`], for long links.
const CLOSING_ROUND_TRIPS: i64 = 4;
/// While other steps keep the network busy, a step's frames get this many round trips to end, which is enough for a FIN
/// each way.
const CLOSING_ROUND_TRIPS_AMONG_OTHERS: i64 = 2;

impl Testbed {
    /// Starts the DNS, HTTP, HTTPS, echo and discard servers, each on its own threads. Call this on the server.
    pub(crate) fn start_servers(&'static self) -> io::Result<()> {
        dns::start_server(self)?;
        self.serve_tcp(http::PORT, |_, stream| http::serve_connection(stream))?;
        self.serve_tcp(tls::PORT, |testbed, stream| testbed.tls.serve_connection(stream))?;

        let mut echo = echo::Server::bind(self.wildcard_address(echo::DEFAULT_PORT))?;
        echo.nagle = self.hosts.nagle;
        echo.max_clients = MAX_ECHO_CLIENTS;
        thread::spawn(move || echo.serve(self));

        let discard = UdpSocket::bind(self.wildcard_address(DISCARD_PORT))?;
        thread::spawn(move || {
            while let Ok((_, source)) = discard.recv_from(&mut [0]) {
                self.discard_source_ports.lock().push(source.port());
            }
        });
        Ok(())
    }

    /// Takes `steps`, whose times count from `start`. One that fails does not stop the others.
    ///
    /// A step that has a start of its own begins a *chain* with those that follow it. Each chain runs on its own thread.
    /// `afterwards` runs on this one, after the steps that come before the first chain.
    pub(crate) fn run_steps<T>(
        &self,
        steps: &[PlanStep],
        start: Timestamp,
        afterwards: impl FnOnce() -> T,
    ) -> (Vec<StepOutcome>, T) {
        let first_timed = steps.iter().position(|step| step.start.is_some()).unwrap_or(steps.len());
        let (untimed, timed) = steps.split_at(first_timed);
        let running = &AtomicUsize::new(0);
        let run_chain = |chain: &[PlanStep]| {
            self.within_time_limit(|| {
                chain.iter().map(|step| self.run_timed_step(step, start, running)).collect()
            })
        };
        thread::scope(|scope| {
            let chains = timed.chunk_by(|_, next| next.start.is_none());
            let threads: Vec<_> = chains.map(|chain| scope.spawn(move || run_chain(chain))).collect();
            let mut outcomes: Vec<_> = run_chain(untimed);
            let result = afterwards();
            for thread in threads {
                outcomes.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            (outcomes, result)
        })
    }

    /// Does `work` while another thread enforces the time limit.
    fn within_time_limit<T>(&self, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            // Nothing is sent on this channel. Dropping the sender tells the watchdog that the work is over.
            let (_working, finished) = mpsc::channel();
            scope.spawn(move || self.enforce_time_limit(&finished));
            work()
        })
    }

    /// Shuts down every connection at the time limit, which wakes a step that is blocked on one.
    ///
    /// It goes on doing so until `finished` is disconnected, to catch a connection made just as time ran out.
    fn enforce_time_limit(&self, finished: &mpsc::Receiver<()>) {
        let next_check = || self.time_left().unwrap_or(POLL_INTERVAL);
        while finished.recv_timeout(next_check()) == Err(RecvTimeoutError::Timeout) {
            self.sockets.shut_down_all();
        }
    }

    /// Runs `step` at its time, waits for its traffic to end, and records when it began and ended. `running` counts the
    /// steps that are under way.
    fn run_timed_step(&self, step: &PlanStep, run_start: Timestamp, running: &AtomicUsize) -> StepOutcome {
        if let Some(offset) = step.start {
            thread::sleep((run_start + offset.0 - Timestamp::now()).to_duration());
        }
        let client = Client::new(self, step.host.clone(), step.congestion);
        let start = Timestamp::now();
        running.fetch_add(1, SeqCst);
        let result = self.network.node(&step.host).run_inside(|| client.take(step)).unwrap_or_else(|error| {
            // Past the time limit, the step's own error is only a symptom of its socket being shut down.
            let cause = self.time_left().err().unwrap_or(error);
            StepResult::Failed(cause.to_string())
        });
        running.fetch_sub(1, SeqCst);

        let closed_by = Timestamp::now() + client.path.round_trip() * CLOSING_ROUND_TRIPS_AMONG_OTHERS;
        let is_among_others = || running.load(SeqCst) > 0 && Timestamp::now() > closed_by;
        self.wait_until_idle(IDLE_BETWEEN_STEPS, || is_among_others() || self.time_left().is_err());
        StepOutcome { start, end: Timestamp::now(), result }
    }

    /// How long the link has been idle, counting no time before `start`, since a frame sent then may not have
    /// reached the relay yet.
    fn idle_time_since(&self, start: Timestamp) -> TimeDelta {
        self.relay.idle_time().min(Timestamp::now() - start)
    }

    /// Waits until every connection has closed and the link has been idle for `idle`, so that the captures hold the
    /// end of each flow. It gives up after the time allowed for closing, or as soon as `should_give_up` holds.
    pub(crate) fn wait_until_idle(&self, idle: TimeDelta, should_give_up: impl Fn() -> bool) {
        let start = Timestamp::now();
        let topology = &self.network.topology;
        let longest_round_trip =
            topology.clients().map(|host| topology.path_as_link(host).round_trip()).max();
        let closing_time = CLOSING_TIME + longest_round_trip.unwrap_or_default() * CLOSING_ROUND_TRIPS;
        let deadline = Instant::now() + closing_time.to_duration();
        loop {
            let is_idle = self.sockets.all_closed() && self.idle_time_since(start) > idle;
            if is_idle || Instant::now() >= deadline || should_give_up() {
                return;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

impl Client<'_> {
    fn take(&self, step: &PlanStep) -> io::Result<StepResult> {
        self.testbed.time_left()?;
        if let Some(Err(why)) = step.congestion.map(congestion::check_available) {
            return Ok(StepResult::Skipped(why));
        }
        Ok(match &step.action {
            Action::Fetch(fetch) => StepResult::Fetch(fetch::fetch(self, fetch)?),
            Action::Lookup(lookup) => StepResult::Lookup(resolver::look_up(self, lookup)?),
            Action::Echo(settings) => StepResult::Echo(self.run_echo(settings)?),
            Action::Datagram(size) => self.send_datagram(size.0)?,
            Action::Bulk(settings) => StepResult::Bulk(bulk::transfer(self, settings)?),
            Action::Ping(settings) => StepResult::Ping(ping::ping(self, settings)?),
            Action::Traceroute(settings) => StepResult::Traceroute(traceroute::trace(self, settings)?),
            Action::Dhcp(settings) => StepResult::Dhcp(dhcp::lease_address(self, settings)?),
            Action::Pause(time) => {
                self.testbed.sleep(time.duration())?;
                StepResult::Pause
            }
        })
    }

    fn run_echo(&self, settings: &echo::Settings) -> io::Result<EchoResult> {
        let testbed = self.testbed;
        let mut settings = settings.clone();
        settings.nagle |= testbed.hosts.nagle;
        // On a long link, the last replies would otherwise be given up while still on their way.
        settings.wait.0 += self.path.round_trip();
        let runs = echo::run(testbed.server_address(echo::DEFAULT_PORT), &settings, self);
        testbed.time_left()?;
        let over_tcp = runs.iter().find(|run| run.transport == echo::EchoTransport::Tcp);
        let server_reads = match over_tcp.and_then(|run| run.client) {
            Some(socket) => testbed.echo_server_reads.lock().remove(&socket.port()).unwrap_or_default(),
            None => Vec::new(),
        };
        Ok(EchoResult { runs, server_reads })
    }

    /// Sends one datagram of `size` bytes to the discard server, and waits to learn whether it arrived.
    fn send_datagram(&self, size: u64) -> io::Result<StepResult> {
        let testbed = self.testbed;
        let socket = self.connect_udp(DISCARD_PORT)?;
        let client = socket.local_addr()?;
        let sent_at = Timestamp::now();
        socket.send(&vec![b'.'; size as usize])?;
        let has_arrived = || testbed.discard_source_ports.lock().contains(&client.port());
        while !has_arrived() && testbed.idle_time_since(sent_at) < IDLE_BEFORE_DATAGRAM_LOST {
            testbed.sleep(POLL_INTERVAL)?;
        }
        Ok(StepResult::Datagram { client, size, arrived: has_arrived() })
    }
}
