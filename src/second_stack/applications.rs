//! What the client and the server do with the connection. Only sizes and times matter, so all data is filler.

use anyhow::bail;
use smoltcp::socket::tcp::Socket;

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::Action;
use crate::lab::echo::{self, EchoProtocols};
use crate::lab::link::LinkDirection;
use crate::lab::plan::{Bulk, Fetch};
use crate::lab::quantity::Rate;

/// About the sizes of the lab's own HTTP request and response header.
const REQUEST_LEN: u64 = 80;
const RESPONSE_HEADER_LEN: u64 = 70;
/// An application that keeps to a rate reads or writes this often, as the lab's own does.
const PACE_INTERVAL: TimeDelta = TimeDelta::millis(10);

/// The program at one end of the connection.
pub(crate) trait Application {
    /// Reads and writes what is due. Gives the time at which it wants to run again, if it is waiting for one.
    fn poll(&mut self, now: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp>;
}

pub(crate) struct Applications {
    pub client: Box<dyn Application>,
    pub server: Box<dyn Application>,
}

/// The client and the server that carry out a step of a plan.
pub(crate) fn for_step(step: &Action) -> anyhow::Result<Applications> {
    match step {
        Action::Bulk(settings) => bulk(settings),
        Action::Fetch(settings) if settings.tls.is_none() => Ok(fetch(settings)),
        Action::Echo(settings) if settings.protocol == EchoProtocols::Tcp => Ok(echo(settings)),
        _ => bail!("the step must be a bulk transfer, a fetch without TLS, or an echo over TCP"),
    }
}

fn bulk(settings: &Bulk) -> anyhow::Result<Applications> {
    let Some(size) = settings.size else {
        bail!("the bulk transfer needs a size");
    };
    let pacer = settings.write_rate.map(Pacer::at_rate);
    let sender = Box::new(BulkSender { size: size.0, reply_size: 0, pacer, counts: ByteCounts::default() });
    let pacer = settings.read_rate.map(Pacer::at_rate);
    let receiver = Box::new(BulkReceiver { pacer, counts: ByteCounts::default() });
    Ok(match settings.direction {
        LinkDirection::Up => Applications { client: sender, server: receiver },
        LinkDirection::Down => Applications { client: receiver, server: sender },
    })
}

fn fetch(settings: &Fetch) -> Applications {
    let response_len = RESPONSE_HEADER_LEN + settings.size.0;
    let client = FetchClient {
        requests: settings.requests.0.into(),
        response_len,
        pause: Timer::new(settings.pause.0),
        // The first request waits for no pause.
        requests_sent: 1,
        counts: ByteCounts::default(),
    };
    let think = Timer::new(settings.think.0);
    let server = FetchServer { response_len, think, responses_sent: 0, counts: ByteCounts::default() };
    Applications { client: Box::new(client), server: Box::new(server) }
}

fn echo(settings: &echo::Settings) -> Applications {
    let size = u64::from(settings.count.0) * settings.size.0;
    let pacer = Pacer { chunk_len: settings.size.0, interval: settings.interval.0, start: None };
    let has_interval = pacer.interval > TimeDelta::ZERO;
    let pacer = has_interval.then_some(pacer);
    let client = BulkSender { size, reply_size: size, pacer, counts: ByteCounts::default() };
    Applications { client: Box::new(client), server: Box::new(EchoServer::default()) }
}

/// The bytes that an application has written and read so far.
#[derive(Default)]
struct ByteCounts {
    written: u64,
    read: u64,
}

impl ByteCounts {
    /// Writes until `total` bytes have been written in all, or the send buffer is full.
    fn write_up_to(&mut self, total: u64, socket: &mut Socket<'_>) {
        let room = socket.send_capacity() - socket.send_queue();
        let len = (total - self.written).min(room as u64);
        if len > 0 {
            let filler = vec![b'.'; len as usize];
            self.written += socket.send_slice(&filler).unwrap_or(0) as u64;
        }
    }

    /// Reads until `total` bytes have been read in all, or the receive buffer is empty.
    fn read_up_to(&mut self, total: u64, socket: &mut Socket<'_>) {
        let len = (total - self.read).min(socket.recv_queue() as u64);
        let mut discarded = vec![0; len as usize];
        self.read += socket.recv_slice(&mut discarded).unwrap_or(0) as u64;
    }

    fn read_all(&mut self, socket: &mut Socket<'_>) {
        self.read_up_to(u64::MAX, socket);
    }
}

/// Sends a FIN once the peer's has come and all the data before it has been read.
fn close_after_peer(socket: &mut Socket<'_>) {
    if !socket.may_recv() {
        socket.close();
    }
}

/// Allows one chunk at once, and another after each interval.
struct Pacer {
    chunk_len: u64,
    interval: TimeDelta,
    /// When the first allowance was asked for.
    start: Option<Timestamp>,
}

/// How much an application may have written or read by now.
struct Allowance {
    /// Bytes since the start.
    total: u64,
    grows_at: Option<Timestamp>,
}

impl Pacer {
    fn at_rate(rate: Rate) -> Pacer {
        Pacer { chunk_len: rate.bytes_in(PACE_INTERVAL), interval: PACE_INTERVAL, start: None }
    }
}

/// What `pacer` allows by `now`. The first call starts its clock. Without a pacer there is no limit.
fn allowance(pacer: Option<&mut Pacer>, now: Timestamp) -> Allowance {
    let Some(pacer) = pacer else {
        return Allowance { total: u64::MAX, grows_at: None };
    };
    let start = *pacer.start.get_or_insert(now);
    let chunks = (now - start).0 / pacer.interval.0 + 1;
    Allowance { total: chunks as u64 * pacer.chunk_len, grows_at: Some(start + pacer.interval * chunks) }
}

/// Writes `size` bytes, and closes once `reply_size` bytes have come back.
struct BulkSender {
    size: u64,
    reply_size: u64,
    pacer: Option<Pacer>,
    counts: ByteCounts,
}

impl Application for BulkSender {
    fn poll(&mut self, now: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp> {
        let allowance = allowance(self.pacer.as_mut(), now);
        self.counts.write_up_to(allowance.total.min(self.size), socket);
        self.counts.read_all(socket);
        if self.counts.written < self.size {
            return allowance.grows_at;
        }
        if self.counts.read >= self.reply_size {
            socket.close();
        }
        None
    }
}

/// Reads to the end of the stream.
struct BulkReceiver {
    pacer: Option<Pacer>,
    counts: ByteCounts,
}

impl Application for BulkReceiver {
    fn poll(&mut self, now: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp> {
        let mut poll_at = None;
        if socket.can_recv() {
            let allowance = allowance(self.pacer.as_mut(), now);
            self.counts.read_up_to(allowance.total, socket);
            poll_at = allowance.grows_at;
        }
        close_after_peer(socket);
        poll_at
    }
}

/// Writes back whatever it reads.
#[derive(Default)]
struct EchoServer {
    counts: ByteCounts,
}

impl Application for EchoServer {
    fn poll(&mut self, _: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp> {
        self.counts.read_all(socket);
        self.counts.write_up_to(self.counts.read, socket);
        close_after_peer(socket);
        None
    }
}

/// A timer that starts when it is first checked, and again at the first check after it has expired.
struct Timer {
    length: TimeDelta,
    deadline: Option<Timestamp>,
}

impl Timer {
    fn new(length: TimeDelta) -> Timer {
        Timer { length, deadline: None }
    }

    fn has_expired(&mut self, now: Timestamp) -> bool {
        let deadline = self.deadline.unwrap_or(now + self.length);
        let has_expired = now >= deadline;
        self.deadline = if has_expired { None } else { Some(deadline) };
        has_expired
    }
}

/// Sends each request a pause after the whole of the last response.
struct FetchClient {
    requests: u64,
    response_len: u64,
    pause: Timer,
    requests_sent: u64,
    counts: ByteCounts,
}

impl Application for FetchClient {
    fn poll(&mut self, now: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp> {
        self.counts.read_all(socket);
        let responses_read = self.counts.read / self.response_len;
        if responses_read == self.requests {
            socket.close();
        } else if responses_read == self.requests_sent && self.pause.has_expired(now) {
            self.requests_sent += 1;
        }
        self.counts.write_up_to(self.requests_sent * REQUEST_LEN, socket);
        self.pause.deadline
    }
}

/// Answers each request after its think time.
struct FetchServer {
    response_len: u64,
    think: Timer,
    responses_sent: u64,
    counts: ByteCounts,
}

impl Application for FetchServer {
    fn poll(&mut self, now: Timestamp, socket: &mut Socket<'_>) -> Option<Timestamp> {
        self.counts.read_all(socket);
        let requests_read = self.counts.read / REQUEST_LEN;
        if requests_read > self.responses_sent && self.think.has_expired(now) {
            self.responses_sent += 1;
        }
        self.counts.write_up_to(self.responses_sent * self.response_len, socket);
        close_after_peer(socket);
        self.think.deadline
    }
}
