//! What the applications saw in each step of a run.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::echo;
use crate::lab::plan::{RecordType, TlsVersion};

/// When one step ran, and what came of it. The times are on the captures' clock, so they select the step's frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StepOutcome {
    pub start: Timestamp,
    /// When its connections had closed and, unless other steps were running, the network was idle.
    pub end: Timestamp,
    pub result: StepResult,
}

/// What the applications saw in one step. There is a variant for each kind of step, and one for failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepResult {
    Fetch(FetchResult),
    Lookup(LookupResult),
    Echo(EchoResult),
    Datagram {
        /// The address that it was sent from.
        client: SocketAddr,
        /// Its payload, in bytes.
        size: u64,
        /// Whether the server's socket received it.
        arrived: bool,
    },
    Bulk(BulkResult),
    Ping(PingResult),
    /// The answer for each TTL from 1, up to the server's. It is `None` where none came.
    Traceroute(Vec<Option<TracedHop>>),
    Dhcp(Lease),
    Pause,
    /// The step asked for a congestion control that this kernel does not have. The text says so, with the remedy.
    Skipped(String),
    /// The link was too bad or the time too short. Later steps still run, if there is time.
    Failed(String),
}

/// What the HTTP client measured on one connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FetchResult {
    /// The client's end of the connection.
    pub client: SocketAddr,
    /// The DNS lookup that came first, if the step asked for one.
    pub lookup: Option<LookupResult>,
    /// How long the TCP handshake took.
    pub connect: TimeDelta,
    /// The TLS version agreed on, and how long its handshake took.
    pub tls: Option<(TlsVersion, TimeDelta)>,
    pub responses: Vec<FetchedResponse>,
}

/// The sizes and times of one HTTP request and its response. The sizes leave out TLS's overhead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FetchedResponse {
    pub status: u16,
    pub request_bytes: u64,
    /// The response's status line and headers.
    pub header_bytes: u64,
    pub body_bytes: u64,
    /// From writing the request to reading the first byte of the response.
    pub first_byte: TimeDelta,
    /// From writing the request to reading the last byte of the body.
    pub last_byte: TimeDelta,
}

/// What the resolver learned from one DNS lookup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LookupResult {
    /// The address that the queries over UDP were sent from.
    pub client: SocketAddr,
    /// The response code, such as `NOERROR` or `NXDOMAIN`.
    pub rcode: String,
    pub answers: Vec<LookupAnswer>,
    /// Queries over UDP after the first.
    pub retries: u32,
    /// Whether the answer over UDP was truncated, so that the query was repeated over TCP.
    pub over_tcp: bool,
    /// From the first query to the complete answer.
    pub latency: TimeDelta,
}

/// One record of a DNS answer, as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LookupAnswer {
    pub name: String,
    pub record_type: RecordType,
    pub data: String,
}

/// What both ends saw of an echo experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EchoResult {
    /// The client's record for each protocol, with TCP before UDP.
    pub runs: Vec<echo::EchoRun>,
    /// The time and size of each TCP read at the server, which show how the client's writes were joined or split.
    pub server_reads: Vec<(Timestamp, u32)>,
}

/// What the receiving application measured of a bulk transfer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BulkResult {
    /// The client's end of the connection, whichever end sent.
    pub client: SocketAddr,
    /// All the bytes that the receiver read.
    pub bytes: u64,
    /// From the receiver's first read to its last.
    pub time: TimeDelta,
    /// The rate of the bytes after the first read over `time`. It is unknown if there was only one read.
    pub goodput_bps: Option<f64>,
    /// Times at least 10 ms apart, and that of the last read, each with the bytes read by then.
    pub progress: Vec<(Timestamp, u64)>,
    /// The UDP probes that measured the round trip meanwhile, if the step asked for them.
    pub probes: Option<echo::EchoRun>,
}

/// What became of each ICMP echo request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PingResult {
    /// The times of the messages count from here.
    pub start: Timestamp,
    pub messages: Vec<echo::EchoMessage>,
}

/// The node that answered one probe of a traceroute.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TracedHop {
    pub address: IpAddr,
    pub rtt: TimeDelta,
}

/// What a DHCP server grants.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// The host's address, with the length of its subnet's prefix.
    pub address: Ipv4Net,
    pub dhcp_server: Ipv4Addr,
    /// `None` where the link leads straight to the server.
    pub router: Option<Ipv4Addr>,
    pub name_server: Ipv4Addr,
    pub seconds: u32,
}
