//! One run from inside: build the network, start its servers, take the steps, and gather the truth.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::network::{HOST_INTERFACE, Network};
use super::relay::{Relay, Signals};
use super::sockets::Sockets;
use super::{bulk, command, dns, failed, http, refused, tls};
use crate::capture::{self, LiveSettings, Source, Stopper};
use crate::lab::echo::{self, now};
use crate::lab::link::{Link, Totals};
use crate::lab::outcome::{Echoed, StepOutcome, Trace};
use crate::lab::quantity::duration;
use crate::lab::settings::Hosts;
use crate::lab::{Commands, Error, Host, Outcome, Plan, Step, StepResult, Truth};
use crate::units::{Span, Timestamp};

const DISCARD_PORT: u16 = 9;
const MAX_CAPTURE_BYTES: usize = 500_000_000;
/// Longer than Linux delays an ACK.
const QUIET: Span = Span::millis(60);
/// Keeps one step's frames apart from the next one's.
const STEP_GAP: Span = Span::millis(5);
/// Time for a lost FIN to be sent again several times, besides a few round trips.
const CLOSING_TIME: Span = Span::secs(3);
const POLL: Duration = Duration::from_millis(5);

/// Nothing that these locks guard is left half-changed by a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What clients and servers share. It lasts as long as the process.
pub struct Session {
    pub link: Link,
    pub hosts: Hosts,
    pub network: Network,
    pub identity: tls::Identity,
    sockets: Sockets,
    relay: Signals,
    deadline: Instant,
    echo_reads: Mutex<Vec<(Timestamp, u32)>>,
    /// Who has sent to the discard port.
    discarded: Mutex<Vec<u16>>,
}

/// A TCP connection that sends its FIN when dropped, although the session still holds the socket.
pub struct Connection(pub TcpStream);

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}

impl echo::Observer for Session {
    fn connected(&self, stream: &TcpStream) {
        // A connection that is already gone has no counters to give.
        let _ = self.sockets.hold(stream);
    }

    fn bound(&self, socket: &UdpSocket) {
        self.sockets.reserve_port(socket);
    }

    fn server_read(&self, len: usize) {
        locked(&self.echo_reads).push((now(), len as u32));
    }

    fn should_stop(&self) -> bool {
        self.time_left().is_err()
    }
}

impl Session {
    pub fn time_left(&self) -> io::Result<Duration> {
        let left = self.deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
        left.ok_or_else(|| io::Error::other("the time limit ran out: send less, or raise time_limit"))
    }

    pub fn pause(&self, time: Duration) -> io::Result<()> {
        thread::sleep(time.min(self.time_left()?));
        self.time_left().map(drop)
    }

    /// Where the client finds a port of the server's.
    pub fn server(&self, port: u16) -> SocketAddr {
        if self.hosts.ipv6 { (Host::Server.ipv6(), port).into() } else { (Host::Server.ipv4(), port).into() }
    }

    /// A port on all of a host's addresses.
    pub fn any(&self, port: u16) -> SocketAddr {
        let any: IpAddr =
            if self.hosts.ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        (any, port).into()
    }

    pub fn adopt(&self, stream: TcpStream) -> io::Result<Connection> {
        stream.set_nodelay(!self.hosts.nagle)?;
        self.sockets.hold(&stream)?;
        Ok(Connection(stream))
    }

    pub fn connect(&self, port: u16) -> io::Result<Connection> {
        self.adopt(TcpStream::connect_timeout(&self.server(port), self.time_left()?)?)
    }

    pub fn connect_udp(&self, port: u16) -> io::Result<UdpSocket> {
        let socket = UdpSocket::bind(self.any(0))?;
        socket.connect(self.server(port))?;
        self.sockets.reserve_port(&socket);
        Ok(socket)
    }

    /// Serves each connection to `port` on a thread of its own. Call this on the server.
    pub fn serve_tcp(
        &'static self,
        port: u16,
        converse: fn(&Session, &TcpStream) -> io::Result<()>,
    ) -> io::Result<()> {
        let listener = TcpListener::bind(self.any(port))?;
        thread::spawn(move || {
            for stream in listener.incoming() {
                match stream.and_then(|stream| self.adopt(stream)) {
                    // A client that fails learns so from its own end.
                    Ok(connection) => {
                        drop(thread::Builder::new().spawn(move || converse(self, &{ connection }.0)))
                    }
                    Err(_) => thread::sleep(POLL),
                }
            }
        });
        Ok(())
    }

    fn start_servers(&'static self) -> io::Result<()> {
        dns::serve(self)?;
        self.serve_tcp(http::PORT, |_, stream| http::converse(stream))?;
        self.serve_tcp(tls::PORT, |session, stream| session.identity.converse(stream))?;
        let mut echo = echo::Server::bind(self.any(echo::DEFAULT_PORT))?;
        (echo.nagle, echo.max_clients) = (self.hosts.nagle, 1000);
        thread::spawn(move || echo.serve(self));
        let discard = UdpSocket::bind(self.any(DISCARD_PORT))?;
        thread::spawn(move || {
            while let Ok((_, from)) = discard.recv_from(&mut [0]) {
                locked(&self.discarded).push(from.port());
            }
        });
        Ok(())
    }

    fn send_datagram(&self, size: u64) -> io::Result<StepResult> {
        let socket = self.connect_udp(DISCARD_PORT)?;
        let (client, sent) = (socket.local_addr()?, now());
        locked(&self.discarded).clear();
        socket.send(&vec![b'.'; size as usize])?;
        let arrived = || locked(&self.discarded).contains(&client.port());
        // Generous, so that a starved thread is not taken for a loss.
        while !arrived() && self.relay.quiet_for().min(now() - sent) < QUIET * 8 {
            self.pause(POLL)?;
        }
        Ok(StepResult::Datagram { client, size, arrived: arrived() })
    }

    fn take(&self, step: &Step) -> io::Result<StepResult> {
        self.time_left()?;
        Ok(match step {
            Step::Fetch(fetch) => StepResult::Fetch(http::fetch(self, fetch)?),
            Step::Lookup(lookup) => StepResult::Lookup(dns::look_up(self, lookup)?),
            Step::Echo(settings) => {
                let mut settings = settings.clone();
                settings.nagle |= self.hosts.nagle;
                settings.wait.0 += self.link.round_trip();
                locked(&self.echo_reads).clear();
                let runs = echo::run(self.server(echo::DEFAULT_PORT), &settings, self);
                self.time_left()?;
                StepResult::Echo(Echoed { runs, server_reads: std::mem::take(&mut locked(&self.echo_reads)) })
            }
            Step::Datagram(size) => self.send_datagram(size.0)?,
            Step::Bulk(settings) => StepResult::Bulk(bulk::transfer(self, settings)?),
            Step::Pause(time) => self.pause(time.duration()).map(|()| StepResult::Pause)?,
        })
    }

    fn take_all(&self, steps: &[Step]) -> Vec<StepOutcome> {
        thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                // Again and again, for a connection made just as time ran out.
                while ended.recv_timeout(self.time_left().unwrap_or(POLL))
                    == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    self.sockets.shut_down();
                }
            });
            let outcome = |step| {
                let start = now();
                let explain = |error| StepResult::Failed(self.time_left().err().unwrap_or(error).to_string());
                let result = self.take(step).unwrap_or_else(explain);
                self.settle(STEP_GAP, self.time_left().unwrap_or_default());
                StepOutcome { start, end: now(), result }
            };
            steps.iter().map(outcome).collect()
        })
    }

    /// Waits for connections to close and the link to empty, so that the captures hold each flow's end.
    fn settle(&self, quiet: Span, at_most: Duration) {
        let began = now();
        let limit = Instant::now() + duration(CLOSING_TIME + self.link.round_trip() * 4).min(at_most);
        let is_settled =
            || self.sockets.release_closed() && self.relay.quiet_for().min(now() - began) > quiet;
        while !is_settled() && Instant::now() < limit {
            thread::sleep(POLL);
        }
    }
}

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
