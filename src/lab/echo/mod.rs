//! The echo experiment: the same messages over TCP and UDP, side by side.
//!
//! It needs only ordinary sockets, and serves both real hosts and the lab. A [`Server`] echoes each message, and the
//! client, [`run`], records when each was sent and answered.

mod client;
mod live_chart;
mod replies;
pub(crate) mod report;
mod server;
mod summary;
mod tally;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use socket2::SockRef;

pub(crate) use self::client::run;
pub(crate) use self::live_chart::live_chart;
pub(crate) use self::server::Server;
pub(crate) use self::summary::{EchoSummary, Percentiles};
use super::quantity::{Count, Size, Time};
use crate::base::units::{TimeDelta, Timestamp};
use crate::proto::echo::format::{HEADER_LEN, MAX_COUNT, MAX_SIZE};

pub(crate) const DEFAULT_PORT: u16 = 7007;
/// Room to read any UDP datagram whole.
const READ_BUFFER_BYTES: usize = 1 << 16;

// The fields are flags of `echo run` and keys of a lab's echo step, and their doc comments are the flags' help.
#[derive(Args, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Messages to send over each protocol
    #[arg(short, long, default_value_t = Settings::default().count)]
    pub count: Count<1, MAX_COUNT>,
    /// Bytes in each message
    #[arg(short, long, value_name = "BYTES", default_value_t = Settings::default().size)]
    pub size: Size<{ HEADER_LEN as u64 }, MAX_SIZE>,
    /// Time between messages, whether or not replies have come
    #[arg(short, long, value_name = "TIME", default_value_t = Settings::default().interval)]
    pub interval: Time<0, 10_000>,
    /// What to send them over
    #[arg(long, value_enum, ignore_case = true, default_value_t = Settings::default().protocol)]
    pub protocol: EchoProtocols,
    /// How long to wait for the last replies over UDP; TCP gets at least 15s
    #[arg(long, value_name = "TIME", default_value_t = Settings::default().wait)]
    pub wait: Time<10, 60_000>,
    /// Let TCP hold small messages back while others are unacknowledged (Nagle's algorithm)
    #[arg(long)]
    pub nagle: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            count: Count(200),
            size: Size(100),
            interval: Time::millis(20),
            protocol: EchoProtocols::Both,
            wait: Time::millis(2000),
            nagle: false,
        }
    }
}

/// The protocols that an experiment is to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EchoProtocols {
    Both,
    Tcp,
    Udp,
}

impl EchoProtocols {
    /// TCP comes before UDP.
    fn transports(self) -> &'static [EchoTransport] {
        match self {
            EchoProtocols::Both => &[EchoTransport::Tcp, EchoTransport::Udp],
            EchoProtocols::Tcp => &[EchoTransport::Tcp],
            EchoProtocols::Udp => &[EchoTransport::Udp],
        }
    }
}

/// The protocol of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EchoTransport {
    Tcp,
    Udp,
}

impl EchoTransport {
    pub(crate) fn name(self) -> &'static str {
        match self {
            EchoTransport::Tcp => "TCP",
            EchoTransport::Udp => "UDP",
        }
    }
}

/// What the client recorded of one protocol's part of an experiment. It is saved in a lab's truth.json.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EchoRun {
    pub transport: EchoTransport,
    /// The client's address, or `None` if no connection was made.
    pub client: Option<SocketAddr>,
    /// The times of the messages and reads count from here.
    pub start: Timestamp,
    /// How long the handshake took, which for UDP is zero. It is `None` if no connection was made.
    pub setup: Option<TimeDelta>,
    /// The messages in the order sent. Over TCP each is one write.
    pub messages: Vec<EchoMessage>,
    /// The time and size of each read at the client.
    pub reads: Vec<(TimeDelta, u32)>,
    /// Why the run ended early or got no reply.
    pub error: Option<String>,
}

/// A snapshot of a run that is under way, for a live chart.
#[derive(Clone, Debug)]
pub(crate) struct RunProgress {
    pub transport: EchoTransport,
    /// How many messages have been sent in all.
    pub sent: usize,
    /// The latest messages, oldest first.
    pub latest_messages: Vec<EchoMessage>,
}

impl EchoRun {
    /// A run that starts now.
    fn new(transport: EchoTransport) -> EchoRun {
        EchoRun {
            transport,
            client: None,
            start: Timestamp::now(),
            setup: None,
            messages: Vec::new(),
            reads: Vec::new(),
            error: None,
        }
    }

    fn progress(&self) -> RunProgress {
        /// Enough to fill a wide terminal, at a message to a column.
        const LATEST_MESSAGES: usize = 500;
        let sent = self.messages.len();
        let latest_messages = self.messages[sent.saturating_sub(LATEST_MESSAGES)..].to_vec();
        RunProgress { transport: self.transport, sent, latest_messages }
    }
}

/// What became of one message. Its times count from the start of its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EchoMessage {
    /// When it was written, or when it was due if an earlier write held it up.
    pub sent: TimeDelta,
    /// When its first reply was read.
    pub replied: Option<TimeDelta>,
    /// Whether it reached the server. For an unanswered message this is unknown unless the server could be asked.
    pub reached_server: Option<bool>,
    /// Whether a later message's reply came first.
    pub reordered: bool,
    /// Replies after the first.
    pub duplicates: u32,
}

impl EchoMessage {
    /// The round-trip time, if a reply came.
    pub(crate) fn rtt(&self) -> Option<TimeDelta> {
        self.replied.map(|replied| replied - self.sent)
    }
}

/// Lets a caller watch an experiment and end it early. Its methods are called on the experiment's own threads.
pub(crate) trait Observer: Sync {
    /// The client has made a TCP connection, or the server has accepted one.
    fn on_tcp_connected(&self, _stream: &TcpStream) {}

    /// The client has opened a UDP socket.
    fn on_udp_bound(&self, _socket: &UdpSocket) {}

    /// The server has read `len` bytes from its TCP connection to `client`.
    fn on_server_read(&self, _client: SocketAddr, _len: usize) {}

    /// Receives the client's runs so far, ten times a second.
    fn on_progress(&self, _runs: &[RunProgress]) {}

    /// Once this is true the client sends no more, and waits for the replies still due.
    fn should_stop(&self) -> bool {
        false
    }
}

/// For a caller that has nothing to observe.
impl Observer for () {}

/// Whether a read or write only ran out of time, or was interrupted by a signal.
pub(super) fn is_timeout(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut | Interrupted)
}

/// Makes room for bursts, so that a full socket is not taken for loss in the network. The system may give less.
fn enlarge_buffers(socket: &UdpSocket) {
    const RECEIVE_BUFFER_BYTES: usize = 2 << 20;
    /// macOS refuses datagrams larger than the send buffer, which starts at 9,216 bytes.
    const SEND_BUFFER_BYTES: usize = 256 << 10;
    let _ = SockRef::from(socket).set_recv_buffer_size(RECEIVE_BUFFER_BYTES);
    let _ = SockRef::from(socket).set_send_buffer_size(SEND_BUFFER_BYTES);
}

/// Opens a client's UDP socket to `server`, and shows it to `observer`.
fn connect_udp(server: SocketAddr, observer: &dyn Observer) -> io::Result<UdpSocket> {
    let wildcard: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((wildcard, 0))?;
    socket.connect(server)?;
    enlarge_buffers(&socket);
    observer.on_udp_bound(&socket);
    Ok(socket)
}
