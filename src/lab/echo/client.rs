//! The echo client.
//!
//! For each protocol, one thread sends on schedule and another reads. A stall therefore delays replies, where the
//! percentiles show it, and never keeps back the messages that would have met it.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use socket2::Socket;

use super::replies::ReplyTracker;
use super::{
    EchoMessage, EchoRun, EchoTransport, Observer, READ_BUFFER_BYTES, Settings, connect_udp, is_timeout,
    tally,
};
use crate::base::units::TimeDelta;
use crate::proto::echo::format::{ProbeHeader, ProbeKind};

/// The longest that a waiting thread goes without checking whether it should stop.
const TICK: Duration = Duration::from_millis(20);
/// The observer is shown the progress once in this many ticks.
const TICKS_PER_PROGRESS: u64 = 5;
/// Long enough for two lost SYNs.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The silence after which TCP counts as stalled. It loses nothing, but doubles its timeout at each retransmission.
/// From 200 ms, this covers six losses in a row.
const TCP_STALL_TIMEOUT: Duration = Duration::from_secs(15);

/// Runs the experiment over one protocol.
struct EchoClient<'a> {
    transport: EchoTransport,
    server: SocketAddr,
    settings: &'a Settings,
    observer: &'a dyn Observer,
    /// The random id in this run's messages.
    session: u32,
    start: Instant,
    /// What has been recorded so far, which the sending and the receiving thread share.
    run: Mutex<EchoRun>,
}

/// Words an error for the user.
fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::ConnectionRefused => "nothing listens on that port".to_owned(),
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof => {
            "the server hung up; it may have too many clients".to_owned()
        }
        _ if is_timeout(error) => "timed out".to_owned(),
        _ => error.to_string(),
    }
}

impl<'a> EchoClient<'a> {
    fn new(
        transport: EchoTransport,
        server: SocketAddr,
        settings: &'a Settings,
        observer: &'a dyn Observer,
    ) -> Self {
        let run = Mutex::new(EchoRun::new(transport));
        let session = RandomState::new().hash_one(std::process::id()) as u32;
        EchoClient { transport, server, settings, observer, session, start: Instant::now(), run }
    }

    fn elapsed(&self) -> TimeDelta {
        TimeDelta::from_duration(self.start.elapsed())
    }

    /// Records why the run failed, unless it has failed already. That also stops the sending thread.
    fn fail(&self, error: &io::Error) {
        self.run.lock().error.get_or_insert_with(|| explain(error));
    }

    /// Opens the socket, and records its address and the handshake's time.
    fn connect(&self) -> io::Result<Socket> {
        let mut setup = TimeDelta::ZERO;
        let socket = match self.transport {
            EchoTransport::Udp => Socket::from(connect_udp(self.server, self.observer)?),
            EchoTransport::Tcp => {
                let timeout = CONNECT_TIMEOUT.max(self.settings.wait.duration());
                let connect_start = Instant::now();
                let stream = TcpStream::connect_timeout(&self.server, timeout)?;
                setup = TimeDelta::from_duration(connect_start.elapsed());
                stream.set_nodelay(!self.settings.nagle)?;
                self.observer.on_tcp_connected(&stream);
                Socket::from(stream)
            }
        };
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(self.silence_limit(TimeDelta::ZERO)))?;
        let mut run = self.run.lock();
        run.client = socket.local_addr()?.as_socket();
        run.setup = Some(setup);
        Ok(socket)
    }

    /// How long a silence must be before the replies still due are given up. It is never less than `settings.wait`.
    fn silence_limit(&self, slowest_rtt: TimeDelta) -> Duration {
        let awaits_retransmissions = self.transport == EchoTransport::Tcp && !self.observer.should_stop();
        let least = if awaits_retransmissions { TCP_STALL_TIMEOUT } else { (slowest_rtt * 2).to_duration() };
        self.settings.wait.duration().max(least)
    }

    /// Whether the run can go on after `error`. Once UDP has worked, an ICMP error or a full interface queue only
    /// costs the message that met it.
    fn is_transient(&self, error: &io::Error) -> bool {
        let is_from_system = error.raw_os_error().is_some();
        self.transport == EchoTransport::Udp && is_from_system && !self.run.lock().reads.is_empty()
    }

    /// Sends each message at its time, until all are sent, the run fails or the observer stops it.
    fn send_all(&self, mut socket: &Socket) -> io::Result<()> {
        let first_due = self.elapsed();
        // How far blocked writes have put us behind the schedule. That time is the network's doing, and so counts in
        // the next messages' round trips. A timer that merely wakes late is not, and does not.
        let mut time_blocked = TimeDelta::ZERO;
        for number in 0..self.settings.count.0 {
            let due = first_due + self.settings.interval.0 * number.into();
            loop {
                if self.observer.should_stop() || self.run.lock().error.is_some() {
                    return Ok(());
                }
                let until_due = due - self.elapsed();
                if until_due <= TimeDelta::ZERO {
                    break;
                }
                // Having time to wait means that we have caught up.
                time_blocked = TimeDelta::ZERO;
                thread::sleep(until_due.to_duration().min(TICK));
            }
            let len = self.settings.size.0 as usize;
            let probe = ProbeHeader { kind: ProbeKind::Probe, len, session: self.session, number }.encode();

            // The message is recorded before it is written, so that its reply always finds it.
            let mut run = self.run.lock();
            let write_start = self.elapsed();
            run.messages
                .push(EchoMessage { sent: due.max(write_start - time_blocked), ..EchoMessage::default() });
            drop(run);
            match socket.write_all(&probe) {
                Err(error) if self.is_transient(&error) => {}
                result => result?,
            }
            time_blocked += self.elapsed() - write_start;
        }
        Ok(())
    }

    /// Reads replies until the sender has finished, and each message is answered or the silence is too long.
    fn receive_all(&self, mut socket: &Socket, is_sending: impl Fn() -> bool) -> io::Result<()> {
        let mut replies = ReplyTracker::new(self.session, self.settings.size.0 as usize);
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        let mut last_activity = Instant::now();
        let mut last_read_attempt = last_activity;
        loop {
            // Silence counts up to the last read, and not to now: replies may be waiting if this thread was held up.
            let silence = last_read_attempt.saturating_duration_since(last_activity);
            if is_sending() {
                last_activity = Instant::now();
            } else if replies.answered() == self.run.lock().messages.len() {
                return Ok(());
            } else if silence > self.silence_limit(replies.slowest_rtt()) {
                return match self.transport {
                    EchoTransport::Tcp => Err(io::Error::other("the connection stalled")),
                    EchoTransport::Udp => Ok(()),
                };
            }

            last_read_attempt = Instant::now();
            let len = match socket.read(&mut buffer) {
                Err(error) if is_timeout(&error) || self.is_transient(&error) => continue,
                result => result?,
            };
            let time = self.elapsed();
            let answered_before = replies.answered();
            replies.on_read(&mut self.run.lock(), time, &buffer[..len])?;
            if replies.answered() > answered_before {
                last_activity = Instant::now();
            }
        }
    }

    /// Sends every message and collects the replies. Whatever goes wrong is recorded in the run.
    fn exchange_messages(&self, socket: &Socket) {
        thread::scope(|scope| {
            let sender = scope.spawn(|| {
                if let Err(error) = self.send_all(socket) {
                    self.fail(&error);
                }
            });
            if let Err(error) = self.receive_all(socket, || !sender.is_finished()) {
                self.fail(&error);
            }
        });
        if self.transport == EchoTransport::Tcp {
            let _ = socket.shutdown(Shutdown::Write);
        } else if self.run.lock().error.is_none() {
            // Without a tally, the direction of each loss stays unknown.
            let _ = self.locate_losses();
        }
        let mut run = self.run.lock();
        let has_no_reply = run.messages.iter().all(|message| message.replied.is_none());
        if has_no_reply && !run.messages.is_empty() {
            run.error.get_or_insert_with(|| "no replies".to_owned());
        }
    }

    /// Asks the server which of the unanswered messages reached it.
    fn locate_losses(&self) -> io::Result<()> {
        // A socket of its own keeps these requests out of the flow that was measured.
        let socket = connect_udp(self.server, self.observer)?;
        // This works on a copy, so that progress can still be shown while it waits.
        let mut messages = self.run.lock().messages.clone();
        tally::mark_arrivals(&socket, self.session, &mut messages)?;
        self.run.lock().messages = messages;
        Ok(())
    }
}

/// Runs the experiment against `server`, over both protocols at once, and returns TCP's run before UDP's.
pub(crate) fn run(server: SocketAddr, settings: &Settings, observer: &dyn Observer) -> Vec<EchoRun> {
    let new_client = |&transport| EchoClient::new(transport, server, settings, observer);
    let clients: Vec<_> = settings.protocol.transports().iter().map(new_client).collect();

    // Both schedules start after TCP's handshake, so that message n of each meets the same network.
    let mut connected = Vec::new();
    for client in &clients {
        match client.connect() {
            Ok(socket) => connected.push((client, socket)),
            Err(error) => client.fail(&error),
        }
    }
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (client, socket) in &connected {
            threads.push(scope.spawn(|| client.exchange_messages(socket)));
        }
        let mut ticks = 0;
        while threads.iter().any(|thread| !thread.is_finished()) {
            if ticks % TICKS_PER_PROGRESS == 0 {
                // The observer gets a copy, so that a slow terminal never holds up a timestamp.
                let progress: Vec<_> = clients.iter().map(|client| client.run.lock().progress()).collect();
                observer.on_progress(&progress);
            }
            thread::sleep(TICK);
            ticks += 1;
        }
    });
    clients.into_iter().map(|client| client.run.into_inner()).collect()
}
