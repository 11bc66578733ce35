//! A bulk transfer. Both ends know the plan, so the connection carries nothing but the data, one way.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use socket2::SockRef;

use super::client::Client;
use super::testbed::{Testbed, TrackedStream};
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::Host;
use crate::lab::echo::{self, EchoProtocols};
use crate::lab::outcome::BulkResult;
use crate::lab::plan::Bulk;
use crate::lab::quantity::{Count, Rate, Size, Time};

/// The port that iperf 2 uses for the same job.
const PORT: u16 = 5001;
/// Transfers that run at once take the ports after that one. A plan has no more steps than this.
const PORT_COUNT: u16 = 100;
/// The size of each read or write of an application that has no rate.
const MAX_CHUNK_BYTES: u64 = 1 << 16;
/// An application that has a rate reads or writes about this often.
const PACING_INTERVAL: TimeDelta = TimeDelta::millis(10);
/// The receiver's progress is sampled at most this often.
const PROGRESS_INTERVAL: TimeDelta = TimeDelta::millis(10);
/// On a path faster than this, a receiver that has read all there is pauses before it reads again. Otherwise the relay
/// would have to wake it for every segment, and would fall behind.
const FAST_RATE: Rate = Rate(200_000_000);
const FAST_READ_PAUSE: Duration = Duration::from_micros(500);

/// In a timed transfer, the socket holds no more unsent data than the connection carries in this time. Without such a
/// limit, megabytes would still be waiting when the time is up.
const MAX_UNSENT_TIME: TimeDelta = TimeDelta::millis(100);
/// The least that such a limit may be, so that a slow link's sender still has several full segments ready.
const MIN_UNSENT_BYTES: u64 = 16 << 10;

/// Probes are small, so that they add little to the load that they measure.
const PROBE_BYTES: u64 = 64;
/// Enough probes for the longest transfer, ten minutes, at the shortest interval, 1 ms.
const MAX_PROBES: u32 = 600_000;

/// Times, each with the bytes that the receiver had read by then.
type ReadProgress = Vec<(Timestamp, u64)>;

/// Holds an application to a rate, if it has one.
struct Pacer {
    rate: Option<Rate>,
    start: Instant,
}

impl Pacer {
    fn new(rate: Option<Rate>) -> Pacer {
        Pacer { rate, start: Instant::now() }
    }

    /// A buffer for one read or write.
    fn buffer(&self) -> Vec<u8> {
        let len = match self.rate {
            Some(rate) => rate.bytes_in(PACING_INTERVAL).clamp(1, MAX_CHUNK_BYTES),
            None => MAX_CHUNK_BYTES,
        };
        vec![b'.'; len as usize]
    }

    /// Sleeps until the rate allows for `bytes_done`. It fails at the plan's time limit.
    fn wait(&self, testbed: &Testbed, bytes_done: u64) -> io::Result<()> {
        let due = self.rate.map_or(TimeDelta::ZERO, |rate| rate.time_for(bytes_done));
        testbed.sleep(due.to_duration().saturating_sub(self.start.elapsed()))
    }
}

/// Writes until the transfer's size or time is reached.
fn send(client: &Client, bulk: &Bulk, mut stream: &TcpStream) -> io::Result<()> {
    let pacer = Pacer::new(bulk.write_rate);
    let chunk = pacer.buffer();
    let size = bulk.size.map_or(u64::MAX, |size| size.0);
    let has_time = || bulk.time.is_none_or(|time| pacer.start.elapsed() < time.duration());
    let mut sent = 0;
    while sent < size && has_time() {
        pacer.wait(client.testbed, sent)?;
        let mut len = (size - sent).min(chunk.len() as u64);
        if bulk.time.is_some() {
            let limit = unsent_limit(client.path.path(bulk.direction).rate, sent, pacer.start.elapsed());
            SockRef::from(stream).set_tcp_notsent_lowat(limit as u32)?;
            len = len.min(limit);
        }
        stream.write_all(&chunk[..len as usize])?;
        sent += len;
    }
    Ok(())
}

/// How much unsent data a timed transfer may hold, after writing `sent` bytes in `elapsed`. One that shares its link
/// gets far less than `link_rate`.
fn unsent_limit(link_rate: Rate, sent: u64, elapsed: Duration) -> u64 {
    let achieved = TimeDelta::from_duration(elapsed).bits_per_sec(sent);
    let rate = achieved.map_or(link_rate, |achieved| link_rate.min(Rate(achieved as u64)));
    rate.bytes_in(MAX_UNSENT_TIME).max(MIN_UNSENT_BYTES)
}

/// Reads to the end of the stream. The progress returned always includes the first read and the last.
fn receive(client: &Client, bulk: &Bulk, mut stream: &TcpStream) -> io::Result<ReadProgress> {
    let testbed = client.testbed;
    // A small, fixed buffer would fill during a pause.
    let may_pause =
        client.path.path(bulk.direction).rate > FAST_RATE && testbed.hosts.receive_buffer.is_none();
    let mut pacer = Pacer::new(bulk.read_rate);
    let mut buffer = pacer.buffer();
    let mut progress = ReadProgress::new();
    let mut received = 0;
    // The latest read, if it came too soon after the one before to be sampled.
    let mut unsampled = None;
    while let len @ 1.. = stream.read(&mut buffer)? {
        let now = Timestamp::now();
        received += len as u64;
        if progress.is_empty() {
            pacer.start = Instant::now();
        }
        if progress.last().is_none_or(|&(sampled_at, _)| now - sampled_at >= PROGRESS_INTERVAL) {
            progress.push((now, received));
            unsampled = None;
        } else {
            unsampled = Some((now, received));
        }
        pacer.wait(testbed, received)?;
        if may_pause && len < buffer.len() {
            thread::sleep(FAST_READ_PAUSE);
        }
    }
    if let Some(last_read) = unsampled {
        progress.push(last_read);
    }
    // The time limit shuts the socket down, which reads like the true end of the stream.
    testbed.time_left()?;
    Ok(progress)
}

/// Does the part of `host`, and closes its side of the connection. Only the receiver returns any progress.
fn run_end(client: &Client, bulk: &Bulk, host: Host, connection: TrackedStream) -> io::Result<ReadProgress> {
    if host == bulk.direction.sender() {
        send(client, bulk, &connection.stream)?;
        Ok(ReadProgress::new())
    } else {
        receive(client, bulk, &connection.stream)
    }
}

/// Listens on the first port that no other transfer has. Call this on the server.
pub(super) fn listen(testbed: &Testbed) -> io::Result<TcpListener> {
    let addresses: Vec<_> = (PORT..PORT + PORT_COUNT).map(|port| testbed.wildcard_address(port)).collect();
    TcpListener::bind(&addresses[..])
}

/// Accepts the client's connection, waiting no longer than the plan's time limit.
pub(super) fn accept(testbed: &Testbed, listener: &TcpListener) -> io::Result<TrackedStream> {
    SockRef::from(listener).set_read_timeout(Some(testbed.time_left()?))?;
    let (stream, _) = listener.accept()?;
    testbed.track_accepted(stream)
}

/// Set when the transfer ends, to stop the probes.
#[derive(Default)]
struct TransferEnded(AtomicBool);

impl echo::Observer for TransferEnded {
    fn should_stop(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Measures the round trip with a UDP echo every `interval`, until the transfer ends.
fn probe_round_trips(testbed: &Testbed, interval: TimeDelta, ended: &TransferEnded) -> Option<echo::EchoRun> {
    let settings = echo::Settings {
        protocol: EchoProtocols::Udp,
        size: Size(PROBE_BYTES),
        count: Count(MAX_PROBES),
        interval: Time(interval),
        ..Default::default()
    };
    echo::run(testbed.server_address(echo::DEFAULT_PORT), &settings, ended).pop()
}

/// Runs both ends of a transfer, and its probes if it has any.
pub(super) fn transfer(client: &Client, bulk: &Bulk) -> io::Result<BulkResult> {
    let testbed = client.testbed;
    let listener = testbed.network.server().run_inside(|| listen(testbed))?;
    let connection = client.connect_tcp(listener.local_addr()?.port())?;
    let address = connection.stream.local_addr()?;

    let ended = &TransferEnded::default();
    let (progress, probes) = thread::scope(|scope| {
        let prober =
            bulk.probe_every.map(|every| scope.spawn(move || probe_round_trips(testbed, every.0, ended)));
        let server = scope.spawn(|| run_end(client, bulk, Host::Server, accept(testbed, &listener)?));
        let at_client = run_end(client, bulk, Host::Client, connection);
        let at_server =
            server.join().unwrap_or_else(|_| Err(io::Error::other("the server's thread panicked")));
        ended.0.store(true, Relaxed);
        let probes = prober.and_then(|prober| prober.join().ok()?);
        io::Result::Ok(([at_client?, at_server?].concat(), probes))
    })?;

    // The first read starts the clock, so its bytes are left out of the goodput.
    let (first_read_at, first_read_bytes) = progress.first().copied().unwrap_or_default();
    let (last_read_at, bytes) = progress.last().copied().unwrap_or_default();
    let time = last_read_at - first_read_at;
    let goodput_bps = time.bits_per_sec(bytes - first_read_bytes);
    Ok(BulkResult { client: address, bytes, time, goodput_bps, progress, probes })
}
