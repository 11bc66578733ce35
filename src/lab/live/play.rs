//! The traffic of `lab play`: the same numbered lines over TCP and UDP to an echo server (RFC 862), and a download.
//!
//! Each message is a line of text, such as `#41 hello`, so that it can be read in the captures.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use etherparse::{SlicedPacket, TransportSlice};
use socket2::SockRef;

use super::client::Client;
use super::process::{Caller, EventSender};
use super::testbed::Testbed;
use super::{bulk, sys};
use crate::base::units::Timestamp;
use crate::lab::echo::EchoTransport;
use crate::lab::link::{LinkChange, LossWatcher};
use crate::lab::play::{Happening, MAX_LINE_BYTES, MESSAGE_INTERVAL, PlayCommand, PlayEvent};
use crate::lab::quantity::Time;
use crate::lab::topology::NodeName;

const ECHO_PORT: u16 = 7;
/// Room for a line and its number.
const MAX_MESSAGE_BYTES: usize = MAX_LINE_BYTES + 32;
const DOWNLOAD_CHUNK_BYTES: usize = 1 << 14;
/// The download's socket holds no more unsent data than this, so that it stops soon after it is told to.
const MAX_UNSENT_BYTES: u32 = 1 << 16;

/// Tells the caller what happens, with the time.
#[derive(Clone)]
pub(super) struct Reporter {
    pub start: Timestamp,
    events: EventSender,
}

impl Reporter {
    pub(super) fn new(caller: &Caller) -> Reporter {
        Reporter { start: Timestamp::now(), events: caller.events.clone() }
    }

    fn report(&self, what: Happening) {
        self.events.send(&PlayEvent { time: Timestamp::now() - self.start, what });
    }

    /// Reports each message in a frame that the link loses.
    pub(super) fn loss_watcher(&self) -> LossWatcher {
        let reporter = self.clone();
        Arc::new(move |direction, frame| {
            let (transport, ports, payload) =
                match SlicedPacket::from_ethernet(frame).map(|packet| packet.transport) {
                    Ok(Some(TransportSlice::Tcp(tcp))) => {
                        (EchoTransport::Tcp, [tcp.source_port(), tcp.destination_port()], tcp.payload())
                    }
                    Ok(Some(TransportSlice::Udp(udp))) => {
                        (EchoTransport::Udp, [udp.source_port(), udp.destination_port()], udp.payload())
                    }
                    _ => return,
                };
            if ports.contains(&ECHO_PORT) {
                for number in payload.split(|&byte| byte == b'\n').filter_map(number_of) {
                    reporter.report(Happening::Lost { transport, number, direction });
                }
            }
        })
    }
}

/// The number that a message starts with.
fn number_of(message: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(message.strip_prefix(b"#")?);
    let (number, _) = text.split_once(' ')?;
    number.parse().ok()
}

/// Sends messages and follows `commands` until told to stop, or until the time limit.
pub(super) fn run(
    testbed: &'static Testbed,
    reporter: &Reporter,
    commands: &mpsc::Receiver<PlayCommand>,
) -> io::Result<()> {
    testbed.network.server().run_inside(|| start_echo_server(testbed, reporter))?;
    let client = Client::new(testbed, NodeName::client(), None);
    let udp = client.connect_udp(ECHO_PORT)?;
    let tcp = start_tcp_client(testbed, reporter.clone());
    read_udp_echoes(udp.try_clone()?, reporter.clone());

    let mut typed_lines = VecDeque::new();
    let mut download = None;
    let mut number = 0;
    let mut next_due = Timestamp::now();
    while testbed.time_left().is_ok() {
        match commands.recv_timeout((next_due - Timestamp::now()).to_duration()) {
            Ok(PlayCommand::Change(settings)) => {
                let change = LinkChange {
                    at: Time(Timestamp::now() - reporter.start),
                    until: None,
                    direction: None,
                    settings,
                };
                testbed.relay.change_by_hand(testbed.network.topology.main_link, reporter.start, change);
            }
            Ok(PlayCommand::Say(line)) => typed_lines.push_back(line),
            Ok(PlayCommand::StartDownload) => {
                download.get_or_insert_with(|| Download::start(testbed, reporter.clone()));
            }
            Ok(PlayCommand::StopDownload) => download = None,
            Ok(PlayCommand::Stop) | Err(mpsc::RecvTimeoutError::Disconnected) => break,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                let line = typed_lines.pop_front();
                let message = format!("#{number} {}\n", line.as_deref().unwrap_or_default());
                reporter.report(Happening::Sent { line });
                // A datagram that cannot be sent is lost, as UDP allows.
                let _ = udp.send(message.as_bytes());
                let _ = tcp.send(message);
                if let Some(download) = &download {
                    reporter.report(download.state(testbed));
                }
                number += 1;
                // After a pause, as when the job was suspended, the missed messages are not sent in a burst.
                next_due = (next_due + MESSAGE_INTERVAL).max(Timestamp::now());
            }
        }
    }
    Ok(())
}

/// Echoes each line over the protocol that brought it. Call this on the server.
fn start_echo_server(testbed: &'static Testbed, reporter: &Reporter) -> io::Result<()> {
    let listener = TcpListener::bind(testbed.wildcard_address(ECHO_PORT))?;
    let tcp_reporter = reporter.clone();
    thread::spawn(move || -> io::Result<()> {
        let (stream, _) = listener.accept()?;
        let connection = testbed.track_accepted(stream)?;
        for line in BufReader::new(&connection.stream).lines() {
            let message = line? + "\n";
            if let Some(number) = number_of(message.as_bytes()) {
                tcp_reporter.report(Happening::Arrived { transport: EchoTransport::Tcp, number });
            }
            (&connection.stream).write_all(message.as_bytes())?;
        }
        Ok(())
    });

    let socket = UdpSocket::bind(testbed.wildcard_address(ECHO_PORT))?;
    let reporter = reporter.clone();
    thread::spawn(move || {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        while let Ok((len, client)) = socket.recv_from(&mut buffer) {
            if let Some(number) = number_of(&buffer[..len]) {
                reporter.report(Happening::Arrived { transport: EchoTransport::Udp, number });
            }
            let _ = socket.send_to(&buffer[..len], client);
        }
    });
    Ok(())
}

fn read_udp_echoes(socket: UdpSocket, reporter: Reporter) {
    thread::spawn(move || {
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        loop {
            // An error is only an ICMP message about one datagram.
            if let Some(number) = socket.recv(&mut buffer).ok().and_then(|len| number_of(&buffer[..len])) {
                reporter.report(Happening::Echoed { transport: EchoTransport::Udp, number });
            }
        }
    });
}

/// Connects and writes on a thread of its own, so that a stalled TCP holds up nothing else. The connection closes when
/// the returned sender is dropped.
fn start_tcp_client(testbed: &'static Testbed, reporter: Reporter) -> mpsc::Sender<String> {
    let (sender, messages) = mpsc::channel::<String>();
    let echo_reporter = reporter.clone();
    let write_all = move || -> io::Result<()> {
        let connection = Client::new(testbed, NodeName::client(), None).connect_tcp(ECHO_PORT)?;
        let echoes = BufReader::new(connection.stream.try_clone()?);
        thread::spawn(move || {
            for number in echoes.lines().map_while(Result::ok).filter_map(|line| number_of(line.as_bytes())) {
                echo_reporter.report(Happening::Echoed { transport: EchoTransport::Tcp, number });
            }
        });
        messages.iter().try_for_each(|message| (&connection.stream).write_all(message.as_bytes()))
    };
    thread::spawn(move || {
        if let Err(error) = write_all() {
            reporter.report(Happening::Trouble(format!("TCP has given up: {error}")));
        }
    });
    sender
}

/// What the threads of a download share with the one that watches it.
#[derive(Default)]
struct DownloadProgress {
    /// The server's end, once it has been accepted.
    sender: OnceLock<TcpStream>,
    bytes_read: AtomicU64,
    is_stopped: AtomicBool,
}

/// A download from the server, which goes on until this is dropped.
struct Download(Arc<DownloadProgress>);

impl Download {
    fn start(testbed: &'static Testbed, reporter: Reporter) -> Download {
        let progress = Arc::<DownloadProgress>::default();
        let shared = progress.clone();
        thread::spawn(move || {
            if let Err(error) = transfer(testbed, &shared) {
                reporter.report(Happening::Trouble(format!("The download has failed: {error}")));
            }
        });
        Download(progress)
    }

    fn state(&self, testbed: &Testbed) -> Happening {
        let info = self.0.sender.get().and_then(|sender| sys::tcp_info(sender).ok());
        Happening::Download {
            cwnd: info.map(|info| info.tcpi_snd_cwnd),
            queue_frames: testbed.relay.main_queue_len() as u32,
            bytes: self.0.bytes_read.load(Relaxed),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, Relaxed);
    }
}

/// Runs both ends of a download until it is stopped.
fn transfer(testbed: &'static Testbed, progress: &Arc<DownloadProgress>) -> io::Result<()> {
    let listener = testbed.network.server().run_inside(|| bulk::listen(testbed))?;
    let receiver =
        Client::new(testbed, NodeName::client(), None).connect_tcp(listener.local_addr()?.port())?;
    let shared = progress.clone();
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = [0; DOWNLOAD_CHUNK_BYTES];
        while let len @ 1.. = (&receiver.stream).read(&mut buffer)? {
            shared.bytes_read.fetch_add(len as u64, Relaxed);
        }
        drop(receiver);
        Ok(())
    });

    let sender = bulk::accept(testbed, &listener)?;
    SockRef::from(&sender.stream).set_tcp_notsent_lowat(MAX_UNSENT_BYTES)?;
    let _ = progress.sender.set(sender.stream.try_clone()?);
    while !progress.is_stopped.load(Relaxed) {
        (&sender.stream).write_all(&[b'.'; DOWNLOAD_CHUNK_BYTES])?;
    }
    Ok(())
}
